#!/usr/bin/env python3
"""Follows the advice on checkpointing for three small models, and compares its figures with the outcome.

Run it with a Python that has PyTorch. Times are medians of several pairs of recordings.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KPROF = os.environ.get("KPROF", str(ROOT / "build/kprof"))
PAIRS = 3


def rows(recording, *options):
    command = [KPROF, "report", recording, *options, "--format=json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["rows"]


def record(recording, *arguments):
    program = [sys.executable, ROOT / "tests/record/programs/sized_models.py", *arguments]
    command = [KPROF, "record", "--memory", "--force", "-o", recording, "--", *program]
    subprocess.run(command, check=True, capture_output=True)
    return rows(recording, "--memory", "--by=rank")[0]["peak_bytes"]


def pair(recording, model):
    before = record(recording, model, "6")
    [advice] = rows(recording, "--memory", "--advice")
    after = record(recording, model, "6", "checkpoint=" + advice["module"].removeprefix("Net."))
    recomputed = statistics.median(step["recompute_ns"] for step in rows(recording, "--by=step", "--step=1-"))
    return advice, before, after, recomputed


def main():
    print("| Model | Advice | Peak | Predicted | Measured | Predicted cost | Measured |")
    with tempfile.TemporaryDirectory() as folder:
        for model in ("mlp", "cnn", "transformer"):
            pairs = [pair(f"{folder}/run.sqlite", model) for _ in range(PAIRS)]
            advice, before, after, _ = pairs[0]
            sizes = [f"{size / 1e6:.2f} MB" for size in (before, before - advice["saving_bytes"], after)]
            costs = zip(*((each["cost_ns"], recomputed) for each, _, _, recomputed in pairs), strict=True)
            times = [f"{statistics.median(cost) / 1e6:.1f} ms" for cost in costs]
            print("|", " | ".join([model, f"`{advice['module']}`", *sizes, *times]), "|")


if __name__ == "__main__":
    main()
