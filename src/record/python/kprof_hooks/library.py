"""The functions of libkprof.so; see entry_points.cpp."""

from __future__ import annotations

import ctypes
import os

TYPE_CHECKING = False  # any Python process that forks imports this
if TYPE_CHECKING:
    from typing import Any

# PyDLL keeps the GIL: these calls are too short to be worth a switch of threads.
_library = ctypes.PyDLL(os.path.normpath(f"{__file__}/../../../../libkprof.so"))


def _function(name: str, result: Any, *parameters: Any) -> Any:
    function = _library[f"kprof_{name}"]
    function.restype = result
    function.argtypes = parameters
    return function


# What `intake` answers.
RECORDING, OVER = 1, 2
# What `begin_range` answers once nothing more will be recorded.
NO_MORE_RANGES = -1

intake = _function("intake", ctypes.c_uint8)
join = _function("join", None, ctypes.c_int64, ctypes.c_int64, ctypes.c_bool)
finish = _function("finish", None)
is_enabled = _function("is_enabled", ctypes.c_bool)
attach_to_torch = _function("attach_to_torch", ctypes.c_char_p)
begin_range, end_range = map(
    _function("builtin", ctypes.py_object, ctypes.c_char_p), (b"begin_range", b"end_range")
)
set_property = _function("set_property", None, ctypes.c_char_p, ctypes.c_char_p)
flush = _function("flush", None)
discard = _function("discard", None)
warn = _function("warn", None, ctypes.c_char_p)
