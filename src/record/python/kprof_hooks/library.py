"""The functions of libkprof.so; see entry_points.cpp."""

from __future__ import annotations

import ctypes
from pathlib import Path
from typing import Any

# PyDLL keeps the GIL: these calls are too short to be worth a switch of threads.
_library = ctypes.PyDLL(str(Path(__file__).parents[3] / "libkprof.so"))


def _function(name: str, result: Any, *parameters: Any) -> Any:
    function = _library[f"kprof_{name}"]
    function.restype = result
    function.argtypes = parameters
    return function


is_enabled = _function("is_enabled", ctypes.c_bool)
attach_to_torch = _function("attach_to_torch", ctypes.c_char_p)
begin_range = _function("begin_range", ctypes.c_uint64, ctypes.c_char_p)
end_range = _function("end_range", None, ctypes.c_uint64)
set_property = _function("set_property", None, ctypes.c_char_p, ctypes.c_char_p)
flush = _function("flush", None)
discard = _function("discard", None)
warn = _function("warn", None, ctypes.c_char_p)
