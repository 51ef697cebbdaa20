"""Gives each module a path, once. docs/recording.md has the rules."""

from __future__ import annotations

import itertools
import json
import weakref
from dataclasses import dataclass
from types import FrameType
from typing import Any

from .holders import held_modules, program_frames

# Wrappers that are left out of a path, with the attribute that holds what they wrap.
_WRAPPERS = {"DistributedDataParallel": "module", "DataParallel": "module", "OptimizedModule": "_orig_mod"}
_MOST_NAMESAKES = 256
_MOST_SITES = 1 << 16

# By the module's id, since a module can define its own equality.
markers: dict[int, bytes] = {}
_paths: dict[int, str] = {}
_owners: dict[int, Owner] = {}

# The paths that no parent gave, each with the variable or the line that it came from, and its last owner.
_roots: dict[str, tuple[object, weakref.ref[Any]]] = {}


class Owner(weakref.ref):  # type: ignore[type-arg]
    """Refers to a module that has a path."""

    __slots__ = ("key",)
    key: int

    def forget(self) -> None:
        for table in self.tables:
            table.pop(self.key, None)

    tables = (markers, _paths, _owners)  # globals are gone before the last modules are


@dataclass
class _Site:
    """What the last search found for the new modules that one call, in one caller, meets."""

    path: str
    module: weakref.ref[Any]
    caller: weakref.ref[Any] | None
    makes_them_anew: bool

    def is_of(self, caller: Any) -> bool:
        """A caller may have taken over the path of one that is gone, but not of one that lives."""
        earlier = self.caller and self.caller()
        return earlier is None or earlier is caller


_sites: dict[tuple[object, ...], _Site] = {}


def name_module(module: Any, caller: Any, frame: FrameType, torch: Any) -> None:
    """`caller` is the module whose call is under way, or None.

    A search can walk the whole model. So once it has twice given one site the same path, the site keeps that.
    """
    outer = _paths.get(id(caller))
    where = next(program_frames(frame), frame)
    key = (outer, where.f_code, where.f_lasti, type(module).__name__)
    site = _sites.get(key)
    if site and not site.is_of(caller):
        site = None
    if site and site.makes_them_anew and (outer or site.module() is None or not _has_parameters(module)):
        children = _children(caller).items() if outer else ()
        attached = next((f"{outer}.{name}" for name, child in children if child is module), None)
        _name_tree(module, _known_path(module) or attached or site.path, only_new=True)
        site.module = weakref.ref(module)
        return

    if outer is not None:
        _name_tree(caller, outer)
    is_part = False
    if path := _known_path(module):
        _name_tree(module, path)
    else:
        is_part = _name_from_program(module, caller, list(program_frames(frame)), torch)
    # The first part of one model after another also gets the same path, and is no temporary.
    has_same_caller = site is not None and site.caller is not None and site.caller() is caller
    repeats = site is not None and site.path == _paths[id(module)] and (has_same_caller or not is_part)
    if len(_sites) >= _MOST_SITES:
        _sites.clear()
    _sites[key] = _Site(
        _paths[id(module)], weakref.ref(module), None if caller is None else weakref.ref(caller), repeats
    )


def _known_path(module: Any) -> str | None:
    """A wrapper has the path of what it wraps, and a slice of a Sequential that of the whole."""
    inner = _unwrapped(module)
    if id(inner) in _paths or type(inner).__name__ != "Sequential":
        return _paths.get(id(inner))
    parents = set()
    for key, child in inner._modules.items():
        parent, _, last = _paths.get(id(child), "").rpartition(".")
        if not parent:
            return None
        if last == key:  # else it is used twice, and has the path of its first place
            parents.add(parent)
    return parents.pop() if len(parents) == 1 else None


def _name_from_program(module: Any, caller: Any, frames: list[FrameType], torch: Any) -> bool:
    """Says whether it is part of a larger model, list or object."""
    inner = _unwrapped(module)
    place = (frames[0].f_code.co_filename, frames[0].f_code.co_name, frames[0].f_lineno) if frames else None
    held = [(label, _unwrapped(model)) for label, model in held_modules(frames, torch)]
    if id(caller) in _paths:  # the model around it has been searched as far as is worthwhile
        held = [(label, model) for label, model in held if id(model) not in _paths]
    members = {id(model): _members(model) for _, model in held}

    layers = set(map(id, inner._modules.values())) if type(inner).__name__ == "Sequential" else set()
    holders = [
        (label, model)
        for label, model in held
        if id(inner) in members[id(model)] or (layers and layers <= members[id(model)])
    ]
    is_part = False
    if holders:
        label, model = max(holders, key=lambda holder: len(members[id(holder[1])]))
        is_part = model is not inner or "." in label
        has_twin = any(_are_twins(model, other, members) for _, other in held)
        _name_tree(model, _paths.get(id(model)) or _path_of_held(model, label, has_twin, caller))
    _name_tree(module, _known_path(module) or _path_of_loose(inner, caller, place))
    return is_part


def _are_twins(model: Any, other: Any, members: dict[int, set[int]]) -> bool:
    """Is `other` a model of the same class, and no part or slice of any model?"""
    if other is model or type(other).__name__ != type(model).__name__:
        return False
    layers = members[id(other)] - {id(other)}
    trees = [tree for key, tree in members.items() if key != id(other)]
    return not any(id(other) in tree or (layers and layers < tree) for tree in trees)


def _path_of_held(model: Any, label: str, has_twin: bool, caller: Any) -> str:
    """Its class names it, unless that would not tell it from another."""
    holder, _, attribute = label.partition(".")
    if attribute and holder == type(caller).__name__:  # as in a plain list of layers
        return _claim(_inside(caller, attribute), model, None)
    kind = type(model).__name__
    path = _inside(caller, kind)
    if not _has_parameters(model):
        return path
    is_taken = path in _roots and _roots[path][1]() is not None and caller is None
    if has_twin or is_taken or kind in ("ModuleList", "ModuleDict"):
        path = _inside(caller, label)
    return _claim(path, model, label, is_heir=caller is not None and not attribute)


def _path_of_loose(model: Any, caller: Any, place: object) -> str:
    """No variable holds it. Inside a module's call it is made anew each time, so only its place counts."""
    path = _inside(caller, type(model).__name__)
    return _claim(path, model, place, is_heir=caller is not None) if _has_parameters(model) else path


def _inside(caller: Any, name: str) -> str:
    return f"{_paths[id(caller)]}.{name}" if id(caller) in _paths else name


def _claim(wanted: str, model: Any, place: object, is_heir: bool = False) -> str:
    """Numbers a path that is taken. A model takes over that of one from the same place that is gone."""
    for number in itertools.count(1):
        path = wanted if number == 1 else f"{wanted}#{number}"
        if path not in _roots or number == _MOST_NAMESAKES:
            break
        first_place, owner = _roots[path]
        if first_place == place and (is_heir or owner() is None):
            break
    _roots[path] = (place, weakref.ref(model))
    return path


def _unwrapped(module: Any) -> Any:
    while (attribute := _WRAPPERS.get(type(module).__name__)) in _children(module):
        module = module._modules[attribute]
    return module


def _children(module: Any) -> Any:
    """A module whose construction is under way may have no attributes yet."""
    return vars(module).get("_modules", {})


def _walk(root: Any) -> list[Any]:
    found = {id(root): root}
    pending = [root]
    while pending:
        for child in list(_children(pending.pop()).values()):
            if child is not None and id(child) not in found:
                found[id(child)] = child
                pending.append(child)
    return list(found.values())


def _members(root: Any) -> set[int]:
    return set(map(id, _walk(root)))


def _has_parameters(root: Any) -> bool:
    return any(vars(module).get("_parameters") for module in _walk(root))


def _name_tree(root: Any, root_path: str, only_new: bool = False) -> None:
    """Names those that have no path. A module that is held in two places is named after the first.

    With `only_new`, it does not look inside those that have one.
    """
    seen = set()
    pending = [(root, root_path)]
    while pending:
        module, path = pending.pop()
        key = id(module)
        if module is None or key in seen or (only_new and key in _paths):
            continue
        seen.add(key)
        if key not in _paths:
            _owners[key] = Owner(module, Owner.forget)
            _owners[key].key = key
            _paths[key] = path
            markers[key] = b'{"kprof":1,"module":%s}' % json.dumps(path).encode()
        wrapped = _WRAPPERS.get(type(module).__name__)
        for name, child in reversed(list(_children(module).items())):
            pending.append((child, _paths[key] if name == wrapped else f"{_paths[key]}.{name}"))
