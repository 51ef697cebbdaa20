"""Puts a marker with the module's path, such as "GPT.blocks.0.mlp", around each call of a module.

It wraps `Module.__call__`. Forward hooks would be simpler, but PyTorch takes other code paths where it finds
any, and the results would change.
"""

from __future__ import annotations

import functools
import json
import sys
import weakref
from types import FrameType
from typing import Any

from .imports import after_import
from .library import begin_range, end_range

# Wrappers that are left out of a path, with the attribute that holds what they wrap.
_WRAPPERS = {"DistributedDataParallel": "module", "DataParallel": "module", "OptimizedModule": "_orig_mod"}

# By the module's id, since a module can define its own equality.
_paths: dict[int, str] = {}
_markers: dict[int, bytes] = {}


def hook(torch: Any) -> None:
    call = torch.nn.Module.__call__
    is_traced = torch.compiler.is_dynamo_compiling

    @functools.wraps(call)
    def recorded_call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_traced():
            return call(self, *args, **kwargs)
        opened = begin_range(_markers.get(id(self)) or _first_marker(self))
        try:
            return call(self, *args, **kwargs)
        finally:
            end_range(opened)

    def hide_from_dynamo(frames: Any) -> None:
        """After a graph break, Dynamo would try to compile these as if they were the model's code."""
        functions: list[Any] = [recorded_call, _first_marker, _calling_module, _name_tree, _forget]
        for function in functions:
            frames.skip_code(function.__code__)

    torch.nn.Module.__call__ = recorded_call
    after_import("torch._dynamo.eval_frame", hide_from_dynamo)


def _first_marker(module: Any) -> bytes:
    """Names a module that is new: after its caller if that holds it, and otherwise after its class."""
    caller = _calling_module(sys._getframe(1))
    try:
        path = _paths.get(id(caller))
        if path is not None:
            _name_tree(caller, path)
        if id(module) not in _markers:
            inner = module
            while type(inner).__name__ in _WRAPPERS:
                inner = inner._modules[_WRAPPERS[type(inner).__name__]]
            _name_tree(module, type(inner).__name__ if path is None else f"{path}.{type(inner).__name__}")
        return _markers[id(module)]
    except (AttributeError, KeyError, TypeError):  # a module that is not fully built; its call will say so
        return b""


def _calling_module(call: FrameType) -> Any:
    frame = call.f_back
    while frame is not None and frame.f_code is not call.f_code:
        frame = frame.f_back
    return None if frame is None else frame.f_locals["self"]


def _name_tree(root: Any, root_path: str) -> None:
    """A module that is held in two places is named after the first."""
    seen = set()
    pending = [(root, root_path)]
    while pending:
        module, path = pending.pop()
        key = id(module)
        if module is None or key in seen:
            continue
        seen.add(key)
        if key not in _paths:
            weakref.finalize(module, _forget, key).atexit = False
        _paths[key] = path
        _markers[key] = b'{"kprof":1,"module":%s}' % json.dumps(path).encode()
        wrapped = _WRAPPERS.get(type(module).__name__)
        for name, child in reversed(list(module._modules.items())):
            pending.append((child, path if name == wrapped else f"{path}.{name}"))


def _forget(key: int) -> None:
    _paths.pop(key, None)
    _markers.pop(key, None)
