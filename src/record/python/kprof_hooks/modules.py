"""Puts a marker with the module's path, such as "GPT.blocks.0.mlp", around each call of a module.

It wraps `Module.__call__`. Forward hooks would be simpler, but PyTorch takes other code paths where it finds
any, and the results would change.
"""

from __future__ import annotations

import functools
import sys
import weakref
from types import FrameType, MethodType
from typing import Any

from . import module_paths
from .imports import after_import
from .library import NO_MORE_RANGES, begin_range, end_range
from .module_paths import markers

_torch: Any = None
_call: Any = None  # PyTorch's own
_is_traced: Any = None
_set_frame_hook: Any = None
_jit_traces = 0  # under way
_is_over = False
_has_left = False


def _recorded_call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _is_traced() or _is_over:
        return _call(self, *args, **kwargs)
    marker = markers.get(id(self))
    if marker is None:
        # After a graph break Dynamo would compile all that the search calls, as if it were the model's code.
        frame_hook = _set_frame_hook(None)
        try:
            marker = _first_marker(self)
        finally:
            _set_frame_hook(frame_hook)
    opened = begin_range(marker)
    if opened == NO_MORE_RANGES:
        _end()
    try:
        return _call(self, *args, **kwargs)
    finally:
        end_range(opened)


_RECORDING_CODE = _recorded_call.__code__


def hook(torch: Any) -> None:
    global _torch, _call, _is_traced, _set_frame_hook
    _torch, _call, _is_traced = torch, torch.nn.Module.__call__, torch.compiler.is_dynamo_compiling
    _set_frame_hook = torch._C._dynamo.eval_frame.set_eval_frame
    torch.nn.Module.__call__ = functools.update_wrapper(_recorded_call, _call)
    after_import("torch._dynamo.eval_frame", _hide_from_dynamo)
    for suffix in ("", "_with_dict"):
        for owner, kind in ((torch._C, "function"), (torch._C.ScriptModule, "method")):
            name = f"_create_{kind}_from_trace{suffix}"
            if hasattr(owner, name):
                setattr(owner, name, _JitTracer(getattr(owner, name)))


def _hide_from_dynamo(frames: Any) -> None:
    for function in (_is_traced, _end, _choose_code, _end_jit_trace, module_paths.Owner.forget):
        frames.skip_code(function.__code__)
    frames.skip_code(_RECORDING_CODE)


def _choose_code() -> None:
    """Gives the wrapper PyTorch's own code while it must leave no frame on the stack.

    The function stays in place, since Dynamo and others have taken it for PyTorch's, and compare with it.
    """
    theirs = _call.__code__
    stands_alone = not theirs.co_freevars and _call.__globals__.keys().isdisjoint(theirs.co_names)
    _recorded_call.__code__ = theirs if stands_alone and (_has_left or _jit_traces) else _RECORDING_CODE


def _end() -> None:
    """The wrapper stays if Dynamo has run: its guards may check the wrapper's code, and would recompile."""
    global _is_over, _has_left
    dynamo = sys.modules.get("torch._dynamo.convert_frame")
    _is_over, _has_left = True, dynamo is None or getattr(dynamo, "FRAME_COUNTER", None) == 0
    _choose_code()


class _JitTracer:
    """Stands for a function behind `torch.jit.trace`, which saves the Python stack with each node.

    Even a wrapper's frame would be in the model. So each call gets a new callable, which has no frame, and
    which is freed as the call returns or raises.
    """

    def __init__(self, trace: Any) -> None:
        self._trace = trace

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    @property
    def __call__(self) -> Any:
        global _jit_traces
        call = functools.partial(self._trace)
        _jit_traces += 1
        weakref.finalize(call, _end_jit_trace).atexit = False
        _choose_code()
        return call


def _end_jit_trace() -> None:
    global _jit_traces
    _jit_traces -= 1
    _choose_code()


def _first_marker(module: Any) -> bytes:
    call = sys._getframe(1)
    try:
        module_paths.name_module(module, _calling_module(call), call, _torch)
        return markers[id(module)]
    except (AttributeError, KeyError, TypeError, RuntimeError):  # half built, or changed by another thread
        return b""


def _calling_module(call: FrameType) -> Any:
    frame = call.f_back
    while frame is not None and frame.f_code is not call.f_code:
        frame = frame.f_back
    return None if frame is None else frame.f_locals["self"]
