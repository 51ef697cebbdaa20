"""Finds the models that the running program holds, and what it calls them.

It runs none of the program's code: types are asked, never objects, and only plain attributes are read.
"""

from __future__ import annotations

import inspect
import itertools
import sys
from collections.abc import Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any

_MOST_DEPTH = 3
_MOST_ITEMS = 256  # of one list or dict
_MOST_OBJECTS = 20_000


def program_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """From this one outwards, without PyTorch's and the recorder's."""
    while frame is not None:
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in ("torch", __package__):
            yield frame
        frame = frame.f_back


def held_modules(frames: list[FrameType], torch: Any) -> list[tuple[str, Any]]:
    """Each with its best label, such as "Trainer.teacher" or "critic". Those inside them are not listed.

    An attribute of the nearest `self` is the best. Then comes the outermost variable, since a parameter or a
    loop's variable stands for one model after another.
    """
    scopes = [(frame.f_globals, _variables(frame)) for frame in frames]
    starts = [(type(local["self"]).__name__, local["self"]) for _, local in scopes if "self" in local]
    for scope in reversed(scopes):
        for variables in scope:
            starts += [(name, value) for name, value in list(variables.items()) if not name.startswith("_")]

    found = []
    seen: dict[int, int] = {}  # the least depth of each
    pending = [(label, value, 0) for label, value in reversed(starts)]
    while pending:
        label, value, depth = pending.pop()
        kind = type(value)
        if issubclass(kind, (str, int, float, torch.Tensor, type, ModuleType, FunctionType)):
            continue
        if issubclass(kind, torch.nn.Module) and id(value) not in seen:
            found.append((label, value))
        if depth < seen.get(id(value), _MOST_DEPTH + 1):
            seen[id(value)] = depth
            if depth < _MOST_DEPTH and len(seen) < _MOST_OBJECTS:
                pending += [(f"{label}.{key}", item, depth + 1) for key, item in reversed(_parts(value))]
    return found


def _variables(frame: FrameType) -> dict[str, Any]:
    view = frame.f_locals
    variables = dict(view)
    # Before Python 3.13 the frame keeps this snapshot, which would keep tensors alive after their `del`.
    is_snapshot = type(view) is dict and frame.f_code.co_flags & inspect.CO_OPTIMIZED
    if is_snapshot and sys.getrefcount(view) <= 3:  # the frame's, ours and the argument
        for name in (*frame.f_code.co_varnames, *frame.f_code.co_cellvars, *frame.f_code.co_freevars):
            view.pop(name, None)
    return variables


def _parts(value: Any) -> list[tuple[str | int, Any]]:
    kind = type(value)
    if issubclass(kind, list):
        return list(enumerate(list.__getitem__(value, slice(_MOST_ITEMS))))
    if issubclass(kind, tuple):
        return list(enumerate(tuple.__getitem__(value, slice(_MOST_ITEMS))))
    if not issubclass(kind, dict):
        if not kind.__dictoffset__ or type(inspect.getattr_static(kind, "__dict__", None)) is property:
            return []
        value = object.__getattribute__(value, "__dict__")
    items = list(itertools.islice(dict.items(value), _MOST_ITEMS))
    return [(key, item) for key, item in items if type(key) is int or (type(key) is str and key[:1] != "_")]
