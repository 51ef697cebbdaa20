"""Keeps what a kernel has made of its constant inputs, for as long as they live and stay the same.

A tensor's version counter misses writes through `.data`, and an inference tensor has none. So the storage is
also marked as copy-on-write. No copy is ever made, but PyTorch takes the mark off whenever it hands the
memory out for writing.
"""

import threading
import weakref
from collections.abc import Callable, Hashable, Sequence

import torch

from kprof._program import warn

_is_marked = torch._C._is_cow_tensor
_lock = threading.RLock()  # a storage can die, and its watch end, on a thread that holds this


class _Pack:
    def __init__(self, memory: torch.Tensor, versions: list[int], watches: list["_Watch"]) -> None:
        self.memory, self.versions, self.watches = memory, versions, watches


class _Watch:
    """Of one storage: the keys of the packs that were made from it."""

    def __init__(self, storage: torch.UntypedStorage) -> None:
        self.keys: set[Hashable] = set()
        weakref.finalize(storage, _end_watch, id(storage)).atexit = False


_packs: dict[Hashable, _Pack] = {}
_watches: dict[int, _Watch] = {}


def _drop(keys: Sequence[Hashable]) -> None:
    for key in keys:
        pack = _packs.pop(key, None)
        for watch in pack.watches if pack else ():
            watch.keys.discard(key)


def _end_watch(storage_id: int) -> None:
    with _lock:
        _drop(list(_watches.pop(storage_id).keys))


def _watch_of(tensor: torch.Tensor) -> _Watch:
    storage = tensor.untyped_storage()
    if id(storage) not in _watches:
        _watches[id(storage)] = _Watch(storage)
    return _watches[id(storage)]


def _mark(tensor: torch.Tensor) -> bool:
    """False for memory that PyTorch does not own. Without the mark it may have changed, for any kernel."""
    if _is_marked(tensor):
        return True
    _drop([key for key in _watch_of(tensor).keys.copy() if not key[0]])  # type: ignore[index]
    try:
        torch._lazy_clone(tensor.detach())
    except RuntimeError:
        return False
    return True


def _version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def find(key: Hashable, constants: Sequence[torch.Tensor], is_frozen: bool) -> torch.Tensor | None:
    """`key` stands for the kernel and the constants' addresses."""
    pack = _packs.get((is_frozen, key))
    if pack is None or is_frozen:
        return pack and pack.memory
    for tensor, version in zip(constants, pack.versions, strict=True):
        if not _is_marked(tensor) or _version_of(tensor) != version:
            return None
    return pack.memory


def make(
    key: Hashable,
    constants: Sequence[torch.Tensor],
    names: Sequence[str],
    is_frozen: bool,
    pack: Callable[[], torch.Tensor],
) -> torch.Tensor:
    """Calls `pack`, unless another thread just has, and keeps its result if a change would be seen."""
    with _lock:
        if (memory := find(key, constants, is_frozen)) is not None:
            return memory
        _drop([(is_frozen, key)])
        for name, tensor in zip(names, constants, strict=True):
            if not is_frozen and not _mark(tensor):
                warn(
                    f"{name} is packed in every call: it lies in a NumPy array, a mapped file or shared "
                    "memory, where kprof cannot see it change. Pass a .clone(), or load with frozen=True."
                )
                return pack()
        made = _Pack(pack(), list(map(_version_of, constants)), list(map(_watch_of, constants)))
        _packs[is_frozen, key] = made
        for watch in made.watches:
            watch.keys.add((is_frozen, key))
        return made.memory
