#!/usr/bin/env python3
"""Hide some of a PyTorch trace's launch records, and see whether kprof infers the ops that they gave.

A trace with several steps loses its first step's records. One with a single step loses a tenth from its
middle, where a model's layers repeat.
"""

import argparse
import gzip
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

LAUNCH_CATEGORIES = ("cuda_runtime", "cuda_driver", "Runtime")


class Score(NamedTuple):
    inferred: float
    """Of the hidden time."""
    right: float
    """Of the inferred time."""


def kernels(kprof: Path, trace: Path) -> list[dict[str, Any]]:
    command = [str(kprof), "report", str(trace), "--by", "launch", "--format", "json"]
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["rows"]
    return [row for row in rows if row["kind"] == "kernel"]


def hidden_period(events: list[dict[str, Any]]) -> tuple[float, float]:
    steps = sorted(
        (e["ts"], e["ts"] + e["dur"])
        for e in events
        if e["name"].startswith("ProfilerStep#") and e["cat"] != "gpu_user_annotation"
    )
    if len(steps) > 1:
        return steps[0]
    launches = sorted(e["ts"] for e in events if e.get("cat") in LAUNCH_CATEGORIES and "Launch" in e["name"])
    return launches[len(launches) * 45 // 100], launches[len(launches) * 55 // 100]


def score(kprof: Path, path: Path) -> Score:
    trace = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    start, end = hidden_period(trace["traceEvents"])
    trace["traceEvents"] = [
        e for e in trace["traceEvents"] if not (e.get("cat") in LAUNCH_CATEGORIES and start <= e["ts"] < end)
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(trace, file)
        file.flush()
        pairs = list(zip(kernels(kprof, path), kernels(kprof, Path(file.name)), strict=True))

    hidden = [(truth, row) for truth, row in pairs if truth["attribution"] == "launch" != row["attribution"]]
    inferred = [(truth, row) for truth, row in hidden if row["attribution"] == "inferred"]
    # Which kernel of a call is the longest, and so carries its cost, can vary. Calls are compared whole.
    truths, guesses = call_totals([t for t, _ in pairs]), call_totals([r for _, r in pairs])
    right = [(truth, row) for truth, row in inferred if truths[truth["call_id"]] == guesses[row["call_id"]]]
    hidden_ns, inferred_ns, right_ns = (
        sum(truth["duration_ns"] for truth, _ in rows) for rows in (hidden, inferred, right)
    )
    return Score(inferred_ns / hidden_ns, right_ns / max(inferred_ns, 1))


def call_totals(rows: list[dict[str, Any]]) -> dict[int, list[Any]]:
    calls: dict[int, list[Any]] = {}
    for row in rows:
        call = calls.setdefault(row["call_id"], [row["op"], row["params"], 0, 0])
        call[2] += row["flops"] or 0
        call[3] += row["bytes"] or 0
    return calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="+", type=Path)
    parser.add_argument("--kprof", type=Path, default=Path(__file__).resolve().parents[2] / "build/kprof")
    options = parser.parse_args()
    for trace in options.traces:
        result = score(options.kprof, trace)
        print(f"{trace.name:42}{result.inferred:7.1%} inferred,{result.right:8.2%} of that right")


if __name__ == "__main__":
    main()
