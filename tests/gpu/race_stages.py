"""The stages of gpu-check that tune and race kernels.

Each shape has a `kprof bench` of its own. They run at once, and take turns on the GPU.
"""

import csv
import math
import os
import re
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass

from generator_stages import environment
from stage import KPROF

TARGET = "gpu"
CLOCKS = ["nvidia-smi", "--query-gpu=clocks.sm,clocks.mem,power.draw", "--format=csv,noheader"]
# PyTorch's compiler would hold the GPU for many seconds a shape.
RIVALS = {"memory": "copy", "rows": "copy", "low_bit": "dense", "swiglu": "dense"}
HANG_SECONDS = 4  # all the other shapes wait for a kernel that hangs


@dataclass(frozen=True)
class Goal:
    """For the speedups of some suites together. Without a `mean`, they are only measured."""

    suites: str
    mean: float | None = None
    least: float | None = None


def read_rows(file):
    if not file.exists():
        return []
    with file.open(newline="") as stream:
        return list(csv.DictReader(stream))


def append_rows(file, rows):
    if not rows:
        return
    is_new = not file.exists()
    with file.open("a", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0])
        if is_new:
            writer.writeheader()
        writer.writerows(rows)


def tuning_table(s):
    """All stages add to one, which starts as a copy of $GPU_CHECK_TABLE."""
    table = s.common_folder / "tuning.json"
    s.common_folder.mkdir(exist_ok=True)
    if not table.exists() and (earlier := os.environ.get("GPU_CHECK_TABLE")):
        shutil.copyfile(earlier, table)
    return table


class Shape:
    def __init__(self, s, suite, job, number):
        self.s, self.suite, self.job = s, suite, job
        self.files = {kind: s.folder / f"{number}-{kind}.csv" for kind in ("results", "trials")}
        self.errors = s.folder / f"{number}-errors.txt"
        self.process = None
        self.row = {}

    @property
    def speedup(self):
        return float(self.row.get("speedup") or 0)

    def start(self, options, variables):
        command = [KPROF, "bench", *self.job.split(), "--target", TARGET, "--retune", *options]
        command += ["-o", self.files["results"], "--trials", self.files["trials"]]
        if self.suite in RIVALS:
            command += ["--against", RIVALS[self.suite]]
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                command, cwd=self.s.folder, env=variables, stdin=subprocess.DEVNULL, stderr=errors
            )

    def finish(self):
        """Moves its rows to the stage's results.csv and trials.csv, and logs a line."""
        status = self.process.returncode
        self.row = next(iter(read_rows(self.files["results"])), {})
        for kind, file in self.files.items():
            append_rows(
                self.s.folder / f"{kind}.csv", [{"suite": self.suite} | row for row in read_rows(file)]
            )
            file.unlink(missing_ok=True)
        words = self.errors.read_text(errors="replace").strip().rpartition("\n")[2]
        if status == 0:
            self.errors.unlink()
        self.s.log(f"{self.job}: {self.summary() if self.row else f'status {status}, {words:.300}'}\n")

    def summary(self):
        ours, theirs = (f"{int(self.row[side] or 0) / 1e3:.1f}" for side in ("generated_ns", "vendor_ns"))
        parts = [f"{ours} us against {theirs}, {self.speedup:.3f}x, {self.row['candidates']} tried"]
        return " | ".join(filter(None, [*parts, self.row["schedule"], self.row["note"][:300]]))


def shapes_of(s, goals):
    shapes = []
    for suite in " ".join(goal.suites for goal in goals).split():
        listed = s.run([KPROF, "bench", "--suite", suite, "--target", TARGET, "--list"], logs_stdout=False)
        for job in listed.stdout.splitlines():
            shapes.append(Shape(s, suite, job, len(shapes)))
    return shapes


def finish_ended(running):
    """After a moment, takes those that have ended out of the list, and returns them."""
    time.sleep(0.1)
    ended = [shape for shape in running if shape.process.poll() is not None]
    for shape in ended:
        running.remove(shape)
        shape.finish()
    return ended


def run_together(s, shapes, seconds):
    """If not all may run at once, they share the seconds."""
    cores = len(os.sched_getaffinity(0))
    jobs = min(int(os.environ.get("GPU_CHECK_JOBS", 2 * cores)), len(shapes))
    budget = float(os.environ.get("GPU_CHECK_BUDGET", seconds)) / math.ceil(len(shapes) / jobs)
    options = ["--budget", str(budget), "--compilers", str(min(max(cores // jobs, 1), 4))]
    variables = {"KPROF_HANG_SECONDS": HANG_SECONDS, **os.environ, **environment(s)}
    variables = {name: str(value) for name, value in variables.items()}
    variables["KPROF_TUNING_TABLE"] = str(tuning_table(s))
    s.log(f"{len(shapes)} shapes, {jobs} at a time, each with {' '.join(options)}\n")

    waiting, running = list(shapes), []
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                waiting[0].start(options, variables)
                running.append(waiting.pop(0))
            if finish_ended(running) and "clocks" not in s.figures:  # while the others still load the GPU
                s.figures["clocks"] = s.run(CLOCKS, logs_stdout=False).stdout.strip()
    except KeyboardInterrupt:  # which has reached them too
        while running:
            finish_ended(running)
        raise


def judge(s, goal, shapes):
    """A goal is checked only if all its shapes were chosen."""
    own = [shape for shape in shapes if shape.suite in goal.suites.split()]
    speedups = [shape.speedup for shape in own if shape.process]
    if not speedups:
        return
    name = goal.suites.replace(" ", "+")
    s.check(f"each shape of {name} is verified and raced", all(speedups))
    if not (measured := list(filter(None, speedups))):
        return
    mean = statistics.geometric_mean(measured)
    s.figures[name] = {"shapes": len(measured), "mean": round(mean, 3), "least": round(min(measured), 3)}
    if goal.mean and len(measured) == len(own):
        s.check(f"{name} reaches {goal.mean}", mean >= goal.mean)
    if goal.least and len(measured) == len(own):
        s.check(f"no shape of {name} is under {goal.least}", min(measured) >= goal.least)


def race(s, seconds, *goals):
    shapes = shapes_of(s, goals)
    pattern = os.environ.get("GPU_CHECK_SHAPES", "")
    if not (chosen := [shape for shape in shapes if re.search(pattern, f"{shape.suite} {shape.job}")]):
        s.skipped = f"no shape matches {pattern}"
        return
    run_together(s, chosen, seconds)
    for goal in goals:
        judge(s, goal, shapes)


def race_products(s):
    """Matrix products, plain, fused and in fp8, are tuned and raced against cuBLASLt."""
    race(s, 50, Goal("square prefill decode", 1.0, 0.9), Goal("fused", 1.1), Goal("fp8", 0.95))


def race_others(s):
    """Convolutions are tuned and raced against cuDNN, and memory-bound ops against a copy."""
    race(s, 30, Goal("resnet", 0.95), Goal("memory", 0.8))


def race_fused(s):
    """Attention, row ops, 4-bit weights and SwiGLU are tuned, and raced against their baselines."""
    race(s, 35, Goal("attention", 0.9), Goal("rows", 0.85), Goal("low_bit", 3), Goal("swiglu"))
