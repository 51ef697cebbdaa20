"""Attaches the recorder to PyTorch, right after the program has imported it."""

from __future__ import annotations

import atexit
import functools
import os
from typing import Any

from . import inductor, library, modules, ranks, shapes_only
from .imports import after_import

_WARNED = "KPROF_INTERNAL_TORCH_WARNED"


def hook(torch: Any) -> None:
    if not library.is_enabled() or not hasattr(torch, "_C"):
        return
    library.set_property(b"torch_version", str(torch.__version__).encode())
    atexit.register(library.flush)  # after Ctrl-C Python runs this, but none of C's exit handlers
    after_import("torch.utils.data._utils.worker", _leave_out_data_workers)
    after_import("torch.distributed.distributed_c10d", ranks.hook_process_groups)
    after_import("torch.multiprocessing.spawn", ranks.hook_spawn)

    if failure := library.attach_to_torch():
        if not torch.version.cuda:
            _warn_once(failure + b", so PyTorch's ops are not recorded")
            return
        _warn_once(failure + b", so ops are recorded through emit_nvtx: shapes, but no types or scalars")
        shapes_only.enable(torch)
    after_import("torch._inductor.runtime.triton_heuristics", functools.partial(inductor.hook, torch))
    modules.hook(torch)


def _warn_once(message: bytes) -> None:
    if _WARNED not in os.environ:
        os.environ[_WARNED] = "1"  # for the processes that this one starts
        library.warn(message + b"; `kprof doctor` says more")


def _leave_out_data_workers(worker: Any) -> None:
    """Each epoch's workers would each leave a file that holds nothing but collation."""
    loop = worker._worker_loop

    @functools.wraps(loop)
    def unrecorded_loop(*args: Any, **kwargs: Any) -> Any:
        library.discard()
        return loop(*args, **kwargs)

    worker._worker_loop = unrecorded_loop
