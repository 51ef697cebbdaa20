"""The generator's stages of gpu-check. A kernel that hangs is stopped by the stage's time limit."""

import csv
import json
import os
import statistics
import sys

from stage import GEN_TEST, KPROF, ROOT

CLOCKS = ["nvidia-smi", "--query-gpu=clocks.sm,clocks.mem,power.draw", "--format=csv,noheader"]


def environment(s):
    """kprof looks for NVRTC, cuBLASLt and cuDNN in $VIRTUAL_ENV, and a machine may have only PyTorch's."""
    return {"KPROF_CACHE_DIR": s.folder / "cache", "VIRTUAL_ENV": sys.prefix, "KPROF_PYTHON": sys.executable}


def run_tests(s, pattern):
    variables = environment(s) | {"KPROF_TEST_RESULTS": s.folder}
    output = s.run([GEN_TEST, f"--gtest_filter={pattern}"], variables).stdout
    s.check("the tests ran, and none was skipped", "[       OK ]" in output and "SKIPPED" not in output)


def race_suite(s, suite, budget, goal):
    options = f"--suite {suite} --target gpu --budget {budget} -o {suite}.csv"
    if rival := {"memory": "copy", "rows": "copy", "low_bit": "dense"}.get(suite):
        options += f" --against {rival}"
    s.run(
        [KPROF, "bench", *options.split()], environment(s) | {"KPROF_TUNING_TABLE": s.folder / "tuning.json"}
    )
    with (s.folder / f"{suite}.csv").open() as file:
        rows = list(csv.DictReader(file))
    speedups = [float(row["speedup"]) for row in rows if row["speedup"]]
    s.check(f"each row of {suite} is verified and raced", len(speedups) == len(rows))
    mean = statistics.geometric_mean(speedups)
    s.figures[suite] = {"mean": mean, "least": min(speedups)}
    if goal:
        s.check(f"{suite} reaches {goal}", mean >= goal)
    s.figures[suite]["clocks"] = s.run(CLOCKS).stdout.strip()


def race(s, budget, goals):
    """`goals` has each suite's least geometric mean, or None."""
    for suite, goal in goals.items():
        with s.part(suite):
            race_suite(s, suite, budget, goal)


def intrinsics(s):
    """Each instruction that kernels use gives the same bytes as the emulator. They are kept as .npy files."""
    run_tests(s, "OnGpu.EachInstruction*")


def kernels(s):
    """Every op, drawn schedules and large problems equal the interpreter."""
    run_tests(s, "OnGpu.*-OnGpu.EachInstruction*")


def fused_kernels(s):
    """Rows, attention and low-bit weights equal the interpreter, under drawn schedules and at full size."""
    run_tests(s, "FusedOnGpu.*")


def loaded_kernels(s):
    """Kernels from kprof.load equal PyTorch, also on another stream and in graphs."""
    paths = filter(None, [str(ROOT / "src/python"), os.environ.get("PYTHONPATH")])
    variables = environment(s) | {"KPROF": KPROF, "PYTHONPATH": os.pathsep.join(paths)}
    output = s.run([sys.executable, "-B", ROOT / "tests/gpu/loaded_kernels.py"], variables).stdout
    for claim, holds in json.loads(output).items():
        s.check(claim, holds)


def race_products(s):
    """Matrix products are tuned, and raced against cuBLASLt."""
    race(s, 8, {"square": 0.95, "prefill": None, "decode": None, "fused": None})


def race_fused(s):
    """Attention, row ops, 4-bit weights and SwiGLU are tuned, and raced against their baselines."""
    race(s, 6, {"attention": 0.9, "rows": 0.85, "low_bit": 3, "swiglu": None})


def race_others(s):
    """Convolutions are tuned and raced against cuDNN, and memory-bound ops against a copy."""
    race(s, 6, {"resnet": 0.85, "memory": 0.8})
