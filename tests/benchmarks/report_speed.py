#!/usr/bin/env python3
"""Time `kprof report` beside one bare simdjson pass over the same uncompressed PyTorch traces."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    user_seconds: float
    mib: float


def measure(command: list[str]) -> Run:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return Run(time.perf_counter() - start, usage.ru_utime, usage.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="+", type=Path)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    print(
        f"{'':14}{'seconds':>9}{'user s':>8}{'MiB':>7}{'ratio':>7}  (medians; the ratio is paired by round)"
    )
    for trace in options.traces:
        report = [str(options.build / "kprof"), "report", str(trace)]
        commands = {
            "bare pass": [str(options.build / "tests/benchmarks/bare_pass"), str(trace)],
            "summary": report,
            "--by op, CSV": [*report, "--by", "op", "--format", "csv"],
            "whatif": [report[0], "whatif", str(trace), "--change", "family:gemm=0.5"],
        }
        measure(report)  # fills the page cache
        rounds = [
            {name: measure(command) for name, command in commands.items()} for _ in range(options.rounds)
        ]
        print(f"{trace.name}, {trace.stat().st_size / 1e6:.0f} MB")
        for name in commands:
            seconds, user_seconds, mib = (
                statistics.median(column) for column in zip(*(r[name] for r in rounds), strict=True)
            )
            ratio = statistics.median(r[name].seconds / r["bare pass"].seconds for r in rounds)
            print(f"  {name:12}{seconds:9.3f}{user_seconds:8.2f}{mib:7.0f}{ratio:7.2f}")


if __name__ == "__main__":
    main()
