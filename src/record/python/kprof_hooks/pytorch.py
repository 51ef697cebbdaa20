"""Attaches the recorder to PyTorch, right after the program has imported it."""

from __future__ import annotations

import atexit
import functools
import os
from typing import Any

from . import library, modules, shapes_only
from .imports import after_import

_WARNED = "KPROF_INTERNAL_TORCH_WARNED"


def hook(torch: Any) -> None:
    if not library.is_enabled() or not hasattr(torch, "_C"):
        return
    library.set_property(b"torch_version", str(torch.__version__).encode())
    atexit.register(library.flush)  # after Ctrl-C Python runs this, but none of C's exit handlers
    after_import("torch.utils.data._utils.worker", _leave_out_data_workers)

    failure = library.attach_to_torch()
    if failure is None:
        after_import("torch._inductor.runtime.triton_heuristics", functools.partial(_hook_inductor, torch))
    elif torch.version.cuda:
        _warn_once(failure + b", so ops are recorded through emit_nvtx: shapes, but no types or scalars")
        shapes_only.enable(torch)
    else:
        _warn_once(failure + b", so PyTorch's ops are not recorded")
        return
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


def _hook_inductor(torch: Any, heuristics: Any) -> None:
    """Makes an op of each Triton launch. Inductor does that itself only for PyTorch's own profiler."""
    run = heuristics.CachingAutotuner.run
    begin = torch._C._autograd._record_function_with_args_enter
    end = torch._C._autograd._record_function_with_args_exit
    recordable = (torch.Tensor, int, float)

    @functools.wraps(run)
    def recorded_run(self: Any, *args: Any, **kwargs: Any) -> Any:
        name = self.inductor_meta.get("kernel_name", "triton_kernel")
        try:
            handle = begin(name, *[value if isinstance(value, recordable) else None for value in args])
        except RuntimeError:  # an integer beyond 64 bits, say
            handle = begin(name)
        try:
            return run(self, *args, **kwargs)
        finally:
            end(handle)

    heuristics.CachingAutotuner.run = recorded_run
