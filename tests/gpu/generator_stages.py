"""The generator's stages of gpu-check. A kernel that hangs is stopped by the stage's time limit."""

import json
import os
import sys

from stage import GEN_TEST, KPROF, ROOT

NO_WGMMA = "this GPU has no wgmma"


def environment(s):
    """kprof looks for NVRTC, cuBLASLt and cuDNN in $VIRTUAL_ENV, and a machine may have only PyTorch's."""
    return {"KPROF_CACHE_DIR": s.folder / "cache", "VIRTUAL_ENV": sys.prefix, "KPROF_PYTHON": sys.executable}


def run_tests(s, pattern):
    variables = environment(s) | {"KPROF_TEST_RESULTS": s.folder}
    output = s.run([GEN_TEST, f"--gtest_filter={pattern}"], variables).stdout
    if NO_WGMMA in output:
        s.skipped = NO_WGMMA
        return
    s.check("the tests ran, and none was skipped", "[       OK ]" in output and "SKIPPED" not in output)


def intrinsics(s):
    """Each instruction that kernels use gives the same bytes as the emulator. They are kept as .npy files."""
    run_tests(s, "OnGpu.EachInstruction*")


def kernels(s):
    """Every op, drawn schedules and large problems equal the interpreter."""
    run_tests(s, "OnGpu.PlainKernels*")


def hopper_kernels(s):
    """Ping-pong, stream-K, clusters, im2col, stores by TMA and fp8 equal the interpreter."""
    run_tests(s, "OnGpu.HopperKernels*")


def fused_kernels(s):
    """Rows, attention and low-bit weights equal the interpreter, under drawn schedules and at full size."""
    run_tests(s, "OnGpu.FusedKernels*")


def loaded_kernels(s):
    """Kernels from kprof.load equal PyTorch, also on another stream and in graphs. So do exported ones."""
    paths = filter(None, [str(ROOT / "src/python"), os.environ.get("PYTHONPATH")])
    variables = environment(s) | {"KPROF": KPROF, "PYTHONPATH": os.pathsep.join(paths)}
    output = s.run([sys.executable, "-B", ROOT / "tests/gpu/loaded_kernels.py"], variables).stdout
    for claim, holds in json.loads(output).items():
        s.check(claim, holds)
