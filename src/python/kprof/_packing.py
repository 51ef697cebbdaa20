"""Keeps what a kernel has made of its constant inputs, for as long as they live and stay the same.

A tensor's version counter misses writes through `.data`, and an inference tensor has none. So the storage is
also marked as copy-on-write. No copy is ever made, but PyTorch takes the mark off whenever it hands the
memory out for writing.
"""

import threading
import weakref
from collections.abc import Callable, Iterable, Sequence

import torch

from kprof._program import warn

# Whether the constants are frozen, and then all that tells the kernel, their storages and their addresses.
Key = tuple[object, ...]

SUSPICIOUS_MARKINGS = 20

_is_marked = torch._C._is_cow_tensor
_lock = threading.RLock()  # a storage can die, and its watch end, on a thread that holds this


class _Watch:
    """Of one storage: the keys of the packs that were made from it."""

    def __init__(self, storage: torch.UntypedStorage) -> None:
        self.keys: set[Key] = set()
        self.version = self.markings = 0  # how often it was marked at that version
        weakref.finalize(storage, _end_watch, id(storage)).atexit = False


class _Pack:
    def __init__(self, constants: Sequence[torch.Tensor], pack: Callable[[], torch.Tensor]) -> None:
        self.versions = list(map(_version_of, constants))
        self.watches = list(map(_watch_of, constants))
        self.memory = pack()


_packs: dict[Key, _Pack] = {}
_watches: dict[int, _Watch] = {}


def _drop(keys: Iterable[Key]) -> None:
    for key in keys:
        pack = _packs.pop(key, None)
        for watch in pack.watches if pack else ():
            watch.keys.discard(key)


def _end_watch(storage_id: int) -> None:
    with _lock:
        _drop(_watches.pop(storage_id).keys.copy())


def _watch_of(tensor: torch.Tensor) -> _Watch:
    storage = tensor.untyped_storage()
    if id(storage) not in _watches:
        _watches[id(storage)] = _Watch(storage)
    return _watches[id(storage)]


def _mark(tensor: torch.Tensor, name: str) -> bool:
    """False for memory that PyTorch does not own. Without the mark it may have changed, for any kernel."""
    if _is_marked(tensor):
        return True
    watch, version = _watch_of(tensor), _version_of(tensor)
    _drop(key for key in watch.keys.copy() if not key[0])
    try:
        torch._lazy_clone(tensor.detach())
    except RuntimeError:
        warn(
            f"{name} is packed in every call: it lies in a NumPy array, a mapped file or shared memory, "
            "where kprof cannot see it change. Pass a .clone(), or load with frozen=True."
        )
        return False
    watch.version, watch.markings = version, 1 + watch.markings * (version == watch.version)
    if watch.markings == SUSPICIOUS_MARKINGS:
        warn(
            f"{name} is packed again and again, as other code asks to write to it. Code from torch.compile "
            "does so even to read. If it never changes, load with frozen=True."
        )
    return True


def _version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def find(key: Key, constants: Sequence[torch.Tensor]) -> torch.Tensor | None:
    pack = _packs.get(key)
    if pack is None:
        return None
    if key[0] or (all(map(_is_marked, constants)) and list(map(_version_of, constants)) == pack.versions):
        return pack.memory if _packs.get(key) is pack else None  # another thread may have renewed the marks
    return None


def make(
    key: Key, constants: Sequence[torch.Tensor], names: Sequence[str], pack: Callable[[], torch.Tensor]
) -> torch.Tensor:
    """Calls `pack`, unless another thread just has, and keeps its result if a change would be seen."""
    with _lock:
        if (memory := find(key, constants)) is not None:
            return memory
        _drop([key])
        if not key[0] and not all(map(_mark, constants, names)):
            return pack()
        made = _packs[key] = _Pack(constants, pack)
        for watch in made.watches:
            watch.keys.add(key)
        return made.memory
