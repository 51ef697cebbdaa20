"""Tells the recorder its rank where no launcher has put that in the environment."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from typing import Any

from . import library

_SPAWNED = "KPROF_INTERNAL_SPAWNED"


def hook_process_groups(c10d: Any) -> None:
    """`init_process_group` ends in this, under whatever name the program has imported it."""
    update = c10d._update_default_pg

    @functools.wraps(update)
    def update_and_join(group: Any) -> None:
        update(group)
        if hasattr(group, "rank"):  # None after `destroy_process_group`
            library.join(group.rank(), group.size(), False)

    c10d._update_default_pg = update_and_join


def hook_spawn(spawn: Any) -> None:
    """The index of a process of `mp.spawn` stands for its rank, until a process group tells better."""
    start, run = spawn.start_processes, spawn._wrap
    signature = inspect.signature(start)

    @functools.wraps(start)
    def start_and_count(*args: Any, **kwargs: Any) -> Any:
        os.environ[_SPAWNED] = str(signature.bind(*args, **kwargs).arguments.get("nprocs", 1))
        try:
            return start(*args, **kwargs)
        finally:
            os.environ.pop(_SPAWNED, None)

    @functools.wraps(run)
    def join_and_run(function: Any, index: int, *args: Any, **kwargs: Any) -> Any:
        count = os.environ.pop(_SPAWNED, "")
        library.join(index, int(count) if count.isdecimal() and int(count) > index else 0, True)
        return run(function, index, *args, **kwargs)

    spawn.start_processes, spawn._wrap = start_and_count, join_and_run
    package = sys.modules["torch.multiprocessing"]
    if package.start_processes is start:
        package.start_processes = start_and_count  # type: ignore[attr-defined]
