"""The stages of gpu-check, the most valuable first. To add one, write its function and give it a line."""

import sys

import generator_stages as generator
import race_stages as races
import recorder_stages as recorder
from check_run import Planned
from stage import KPROF

PROBE = "import torch; print(torch.cuda.get_device_name(), 'with PyTorch', torch.__version__)"


def machine(s):
    """There is a GPU, and kprof starts."""
    probe = s.run([sys.executable, "-c", PROBE], status=None)
    if probe.returncode != 0:
        s.skipped = f"{sys.executable} has no PyTorch that sees a GPU"
        return
    s.figures["gpu"] = probe.stdout.strip()
    s.check("kprof starts", s.run([KPROF, "--version"]).stdout)


GATE = Planned(machine, 120)
STAGES = [
    # The taps come first, since a fault that they hold can be mended without a GPU.
    Planned(recorder.taps, 150),
    Planned(recorder.injection, 120),
    Planned(recorder.same_as_profiler, 60),
    Planned(recorder.graphs, 90),
    Planned(recorder.modules, 90),
    Planned(recorder.streams, 45),
    Planned(recorder.full_queue, 45),
    Planned(recorder.memory, 45),
    Planned(recorder.reduce_overhead, 120),
    Planned(recorder.exit, 120),
    Planned(recorder.windows, 90),
    Planned(recorder.torchrun, 60),
    Planned(recorder.workers, 60),
    Planned(recorder.nccl, 90),
    Planned(recorder.beside_profiler, 45),
    Planned(recorder.cuda_first, 45),
    Planned(recorder.shim, 120),
    Planned(recorder.overhead, 150),
    # However slow the recorder's stages are, one call tells if the kernels are right.
    Planned(generator.intrinsics, 90, goes_first_from_half_time=True),
    Planned(generator.kernels, 300, goes_first_from_half_time=True),
    Planned(generator.hopper_kernels, 300, goes_first_from_half_time=True),
    Planned(generator.fused_kernels, 300, goes_first_from_half_time=True),
    Planned(generator.loaded_kernels, 120),
    Planned(recorder.soak, 180),
    Planned(races.race_products, 240),
    Planned(races.race_others, 240),
    Planned(races.race_fused, 240),
]
