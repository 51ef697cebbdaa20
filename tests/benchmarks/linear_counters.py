#!/usr/bin/env python3
"""Set kprof's counted FLOPs and bytes beside Nsight Compute's, for linear layers whose shapes are known.

It writes the PyTorch trace that the measured program would have left, and gives it the CSV with --counters.
"""

import argparse
import csv
import gzip
import io
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

# These finish the product before them.
REDUCTIONS = ("splitKreduce_kernel", "reduce_1Block_kernel")


def measured_kernels(counters: Path) -> list[tuple[str, str, int]]:
    """The ID, name and nanoseconds of each."""
    with gzip.open(counters, "rt", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["Metric Name"] == "gpu__time_duration.sum"]
    return [(row["ID"], row["Kernel Name"], int(row["Metric Value"].replace(",", ""))) for row in rows]


def trace_of(shapes: Path, counters: Path) -> str:
    """Each product is an aten::mm. The kernels that add a bias are outside any op."""
    with shapes.open(newline="") as file:
        sizes = {
            row["id"]: [int(row[size]) for size in "mnk"] for row in csv.DictReader(file, delimiter="\t")
        }
    host = {"ph": "X", "pid": 1, "tid": 1}
    events: list[dict[str, object]] = []
    product: dict[str, object] = {}
    now, product_start = 100, 0
    for correlation, (kernel_id, name, ns) in enumerate(measured_kernels(counters), 1):
        if kernel_id in sizes:
            m, n, k = sizes[kernel_id]
            arguments = {"Input Dims": [[m, k], [k, n]], "Input type": ["float", "float"]}
            product, product_start = {**host, "cat": "cpu_op", "name": "aten::mm", "ts": now}, now
            product["args"] = arguments
            events.append(product)
        if kernel_id in sizes or any(reduction in name for reduction in REDUCTIONS):
            product["dur"] = now + 5 - product_start
        link = {"correlation": correlation, "device": 0, "stream": 7}
        launch = {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": now + 1, "dur": 3, "args": link}
        kernel = {"cat": "kernel", "name": name, "ts": now + 5, "dur": ns / 1000, "args": link}
        events += [host | launch, host | kernel | {"pid": 0, "tid": 7}]
        now += 6 + ns // 1000
    gpu = {"id": 0, "name": "NVIDIA A100-SXM4-80GB", "computeMajor": 8, "computeMinor": 0, "numSms": 108}
    return json.dumps({"deviceProperties": [gpu], "traceEvents": events})


def products(kprof: Path, shapes: Path, counters: Path, by: str) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch) / "linears.json"
        trace.write_text(trace_of(shapes, counters))
        options = ["--counters", str(counters), "--op", "mm", "--by", by, "--format", "csv"]
        output = subprocess.check_output([str(kprof), "report", str(trace), *options], text=True)
    return list(csv.DictReader(io.StringIO(output)))


def comparison(kprof: Path, shapes: Path, counters: Path) -> str:
    """The rows of the table in docs/counters.md."""
    (whole,) = products(kprof, shapes, counters, "family")
    launches = products(kprof, shapes, counters, "launch")
    lines = []
    for title, column in ("FLOPs", "flops_ratio"), ("Bytes", "bytes_ratio"):
        ratios = [float(row[column]) for row in launches if row[column]]
        low, *_, high = statistics.quantiles(ratios, n=20)
        cells = f"{float(whole[column]):.3f} | {statistics.median(ratios):.3f} | {low:.2f} to {high:.2f}"
        lines.append(f"| {title} | {len(ratios):,} | {cells} |\n")
    return "".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shapes", type=Path, help="a TSV with the id of each product's kernel, and m, n and k"
    )
    parser.add_argument("counters", type=Path, help="Nsight Compute's details page, gzipped")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    options = parser.parse_args()
    print("| Measured over counted | Layers | Total | Median | 5% to 95% |")
    print(comparison(options.build / "kprof", options.shapes, options.counters), end="")


if __name__ == "__main__":
    main()
