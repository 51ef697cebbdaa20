"""What the recorder needs from inside Python. Next to nothing is imported until the program imports torch."""

from __future__ import annotations

import os
import sys
from types import ModuleType

from .imports import after_import

_WHEELS = "KPROF_INTERNAL_WHEELS"


def install() -> None:
    _name_the_packages_cupti()
    _finish_before_exit()
    after_import("torch", _hook_torch)


def _name_the_packages_cupti() -> None:
    """If CUDA starts before `import torch`, another copy would take the soname and break that import."""
    folders = [f"{entry}/nvidia/{package}/lib" for entry in sys.path for package in ("cu13", "cuda_cupti")]
    if os.path.isdir(f"{sys.prefix}/conda-meta"):
        folders.append(f"{sys.prefix}/lib")
    if found := [folder for folder in folders if os.path.isdir(folder)]:
        os.environ[_WHEELS] = ":".join(found)
    else:
        os.environ.pop(_WHEELS, None)  # another Python's


def _finish_before_exit() -> None:
    """Each worker that multiprocessing forks ends in `os._exit`, which runs no exit handler."""
    exit_at_once, first_process = os._exit, os.getpid()

    def _exit(status: int) -> None:
        try:
            if os.getpid() == first_process:
                _load_library()
            if isinstance(status, int):
                sys.modules[f"{__name__}.library"].finish()
        finally:
            exit_at_once(status)

    _exit.__module__, _exit.__qualname__, _exit.__doc__ = "os", "_exit", exit_at_once.__doc__
    os._exit = _exit  # type: ignore[assignment]
    # A child must import nothing: it would wait for ever for a module that another thread was importing.
    os.register_at_fork(before=_load_library)


def _load_library() -> None:
    try:  # noqa: SIM105 (contextlib would slow down the start of every Python process)
        __import__(f"{__name__}.library")
    except (ImportError, OSError):  # a Python without ctypes
        pass


def _hook_torch(torch: ModuleType) -> None:
    from . import pytorch

    pytorch.hook(torch)
