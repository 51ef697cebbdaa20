"""The generator's stages of gpu-check. A kernel that hangs is stopped by the stage's time limit."""

import csv
import io
import statistics

from stage import GEN_TEST, KPROF, stage


def run_tests(s, pattern):
    environment = {"KPROF_CACHE_DIR": s.folder / "cache", "KPROF_TEST_RESULTS": s.folder}
    output = s.run([GEN_TEST, f"--gtest_filter={pattern}"], environment).stdout
    s.check("the tests ran, and none was skipped", "[       OK ]" in output and "SKIPPED" not in output)


def race(s, budget, goals):
    """`goals` has each suite's least geometric mean, or None."""
    environment = {"KPROF_CACHE_DIR": s.folder / "cache", "KPROF_TUNING_TABLE": s.folder / "tuning.json"}
    clocks = ["nvidia-smi", "--query-gpu=clocks.sm,clocks.mem,power.draw", "--format=csv,noheader"]
    for suite, goal in goals.items():
        command = [
            KPROF,
            "bench",
            "--suite",
            suite,
            "--target",
            "gpu",
            "--budget",
            str(budget),
            "--format",
            "csv",
        ]
        output = s.run(command, environment).stdout
        (s.folder / f"{suite}.csv").write_text(output)
        rows = list(csv.DictReader(io.StringIO(output)))
        speedups = [float(row["speedup"]) for row in rows if row["speedup"]]
        s.check(f"each row of {suite} is verified and raced", len(speedups) == len(rows))
        mean = statistics.geometric_mean(speedups)
        s.figures[suite] = {"mean": mean, "least": min(speedups), "clocks": s.run(clocks).stdout.strip()}
        if goal:
            s.check(f"{suite} reaches {goal}", mean >= goal)


@stage
def intrinsics(s):
    """Each instruction that kernels use gives the same bytes as the emulator. They are kept as .npy files."""
    run_tests(s, "OnGpu.EachInstruction*")


@stage
def kernels(s):
    """Every op, drawn schedules and large problems equal the interpreter."""
    run_tests(s, "OnGpu.*-OnGpu.EachInstruction*")


@stage
def race_products(s):
    """Matrix products are tuned, and raced against cuBLASLt."""
    race(s, 8, {"square": 0.95, "prefill": None, "decode": None, "fused": None})


@stage
def race_others(s):
    """Convolutions are tuned and raced against cuDNN, and memory-bound ops against a copy."""
    race(s, 6, {"resnet": 0.85, "memory": 0.8})
