"""Starts kprof's hooks in a Python process. libkprof.so puts this folder first on PYTHONPATH."""

import os
import sys


def _leave_the_path() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]


def _run_the_sitecustomize_that_this_one_hides() -> None:
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if sys.version_info >= (3, 9):  # noqa: UP036 (any Python on the machine may get here)
    import kprof_hooks

    kprof_hooks.install()
_leave_the_path()
_run_the_sitecustomize_that_this_one_hides()
