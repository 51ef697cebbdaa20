"""Generated kernels as functions of PyTorch tensors. PyTorch is imported only when one is loaded."""

import os
from collections.abc import Callable
from typing import Any

from kprof._compiler import find_op
from kprof._program import KprofError, Path


def load(
    op: Path,
    /,
    *,
    threads: int | None = None,
    schedule: str | None = None,
    target: str | None = None,
    frozen: bool = False,
    **params: object,
) -> Callable[..., Any]:
    """Returns `op`, a built-in op's name or an op file's path, as a function of PyTorch tensors.

    `params` are the op's own. Sizes and types that are left out come from the tensors, and the number of rows
    can then vary without a new compile. `threads` is `torch.get_num_threads()` unless it is given. `schedule`
    and `target` are as on the command line. `frozen` promises that no constant input changes once it is used.
    """
    if threads is not None and (type(threads) is not int or not 1 <= threads <= 4096):
        raise KprofError(f"threads must be a whole number from 1 to 4096, and not {threads!r}", 2)
    found = find_op(os.fspath(op), params)
    if not found.inputs:
        raise KprofError(f"{found.name} has no input to take its device from", 2)
    try:
        from kprof._kernel import Options, kernel_for
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise KprofError("kprof.load needs PyTorch: pip install torch", 1) from None
    return kernel_for(
        found, Options(threads, schedule or "", None if target == "gpu" else target, bool(frozen))
    )
