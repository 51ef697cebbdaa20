#!/usr/bin/env python3
"""Time `kprof report` on 64 ranks beside 640, made by giving one PyTorch trace each rank's number."""

import argparse
import gzip
import re
import statistics
import tempfile
from pathlib import Path

from report_speed import measure


def write_ranks(trace: Path, folder: Path, count: int) -> list[str]:
    """Gzip members can be joined, so only the start of the file is compressed again for each rank."""
    text = gzip.decompress(trace.read_bytes())
    rank = re.search(rb'"distributedInfo":\s*{[^}]*?"rank":\s*(\d+)', text)
    if rank is None:
        raise SystemExit(f"{trace} has no rank")
    rest = gzip.compress(text[rank.end(1) :], 1)
    files = [folder / f"rank{i}.json.gz" for i in range(count)]
    for i, file in enumerate(files):
        file.write_bytes(gzip.compress(text[: rank.start(1)] + str(i).encode()) + rest)
    return [str(file) for file in files]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="one rank's trace, gzipped")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        files = write_ranks(options.trace, Path(scratch), 640)
        report = [str(options.build / "kprof"), "report"]
        rounds = [[measure([*report, *files[:count]]) for count in (64, 640)] for _ in range(options.rounds)]
    for count, runs in zip((64, 640), zip(*rounds, strict=True), strict=True):
        seconds, _, mib = (statistics.median(column) for column in zip(*runs, strict=True))
        print(f"{count:4} ranks {seconds:7.2f} s {mib:6.1f} MiB")
    print(
        f"ratio of times, paired by round: {statistics.median(b.seconds / a.seconds for a, b in rounds):.2f}"
    )


if __name__ == "__main__":
    main()
