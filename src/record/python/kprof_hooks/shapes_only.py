"""The fallback where the shim cannot be built: the NVTX ranges of `emit_nvtx(record_shapes=True)`."""

from __future__ import annotations

import functools
from typing import Any

from . import library


def enable(torch: Any) -> None:
    """Covers this thread and autograd's.

    Entering `emit_nvtx` itself would start CUDA, which fixes the visible devices and breaks fork.
    """
    profiler = torch.autograd.profiler
    off = [False] * 4  # memory, stacks, FLOPs, modules
    config = profiler.ProfilerConfig(profiler.ProfilerState.NVTX, True, *off, profiler._ExperimentalConfig())
    profiler._enable_profiler(config, set())
    library.set_property(b"torch_arguments", b"shapes")
    _give_way_to_the_programs_profiler(profiler)


def _give_way_to_the_programs_profiler(profiler: Any) -> None:
    """A thread can have only one, and starting a second is an error."""
    originals = {name: getattr(profiler, name) for name in ("_prepare_profiler", "_enable_profiler")}

    def give_way(name: str, *args: Any, **kwargs: Any) -> Any:
        if profiler.torch.autograd._profiler_enabled():
            profiler._disable_profiler()
            vars(profiler).update(originals)
        return originals[name](*args, **kwargs)

    for name in originals:
        setattr(profiler, name, functools.partial(give_way, name))
