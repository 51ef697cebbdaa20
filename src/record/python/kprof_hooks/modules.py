"""Puts a marker with the module's path, such as "GPT.blocks.0.mlp", around each call of a module.

It wraps `Module.__call__`. Forward hooks would be simpler, but PyTorch takes other code paths where it finds
any, and the results would change.
"""

from __future__ import annotations

import functools
import sys
import weakref
from types import FrameType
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


def _recorded_call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _is_traced():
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
    after_import("torch.jit._trace", _step_aside_for_jit)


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
    _recorded_call.__code__ = theirs if stands_alone and (_is_over or _jit_traces) else _RECORDING_CODE


def _end() -> None:
    global _is_over
    _is_over = True
    _choose_code()


def _step_aside_for_jit(tracer: Any) -> None:
    """`torch.jit.trace` saves the Python stack with each node, so even a wrapper of it would be in the model.

    But each trace first makes a helper, which lives as long as the tracing does.
    """
    make_helper = tracer._create_interpreter_name_lookup_fn

    @functools.wraps(make_helper)
    def begin_trace(*args: Any, **kwargs: Any) -> Any:
        global _jit_traces
        helper = make_helper(*args, **kwargs)
        _jit_traces += 1
        weakref.finalize(helper, _end_jit_trace).atexit = False
        _choose_code()
        return helper

    tracer._create_interpreter_name_lookup_fn = begin_trace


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
