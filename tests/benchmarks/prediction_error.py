"""The table of errors in docs/what-if.md.

It replays each public trace unchanged, predicts each public pair, and then makes pairs of its own: it
records a small PyTorch job on the CPU before and after a change. Run it on an idle machine, with a Python
that has PyTorch.

    python tests/benchmarks/prediction_error.py build/kprof ../shared/traces
"""

import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STEPS, REPEATS = 24, 3
# What each is called, its ranks, the job's settings before and after, and the change that stands for that.
CPU_PAIRS = (
    ("A slow loader, made 4 times as fast", 1, {"load_ms": 40}, {"load_ms": 10}, "data=0.25"),
    ("A slow op, called half as often", 1, {"sorts": 4}, {"sorts": 2}, "op:sort=0.5"),
    (
        "The same op, behind a loader's slow worker",
        1,
        {"sorts": 4, "load_ms": 150, "workers": 1},
        {"sorts": 2, "load_ms": 150, "workers": 1},
        "op:sort=0.5",
    ),
    ("A straggler's loader, on 2 ranks", 2, {"late_ms": 40}, {}, "data=0"),
    ("An op on the rank that waits for it", 2, {"late_ms": 80, "sorts": 2}, {"late_ms": 80}, "op:sort=0"),
)


def train(load_ms=0, late_ms=0, sorts=0, workers=0):
    """The last rank loads for `late_ms` longer, and only the first one sorts."""
    import torch

    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    torch.set_num_threads(1)
    batch, keys = torch.randn(256, 512), torch.randn(100_000)

    class Batches(torch.utils.data.Dataset):
        def __len__(self):
            return STEPS

        def __getitem__(self, _):
            time.sleep((load_ms + (late_ms if rank == ranks - 1 else 0)) / 1000)
            return batch

    model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(4)))
    if ranks > 1:
        torch.distributed.init_process_group("gloo", os.environ["MEETING"], rank=rank, world_size=ranks)
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    for inputs in torch.utils.data.DataLoader(Batches(), batch_size=None, num_workers=workers):
        for _ in range(sorts if rank == 0 else 0):
            keys.sort()
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()


def whatif(kprof, *arguments):
    run = subprocess.run([kprof, "whatif", *arguments, "--format=json"], capture_output=True, check=False)
    return json.loads(run.stdout)["rows"][0] if run.returncode == 0 else None


def record(kprof, folder, ranks, settings):
    folder.mkdir()
    shared = {"WORLD_SIZE": str(ranks), "MEETING": f"file://{folder}/.meeting", "GLOO_SOCKET_IFNAME": "lo"}
    files = [folder / f"rank{rank}.sqlite" for rank in range(ranks)]
    runs = [
        subprocess.Popen(
            [kprof, "record", "-o", file, "--", sys.executable, __file__, "--train", json.dumps(settings)],
            env={**os.environ, **shared, "RANK": str(rank)},
            stderr=subprocess.DEVNULL,
        )
        for rank, file in enumerate(files)
    ]
    if any(run.wait() for run in runs):
        sys.exit(f"the job failed with {settings}")
    return folder


def print_row(name, change, predicted, measured):
    print(
        f"| {name} | `{change}` | {predicted:.2f} | {measured:.2f} | {100 * (predicted - measured):+.1f}% |"
    )


def main(kprof, traces):
    with open(traces / "sources.tsv") as file:
        names = [row["file"] for row in csv.DictReader(file, delimiter="\t") if "capture_" not in row["file"]]
    rows = {name: row for name in names if (row := whatif(kprof, traces / name))}
    errors = {name: abs(row["replayed_ns"] / row["measured_ns"] - 1) for name, row in rows.items()}
    refused = [name for name, row in rows.items() if row["predicted_ns"] is None]
    print(f"{len(rows)} traces; worst error {max(errors[n] for n in rows if n not in refused):.2%}, without")
    for name in refused:
        print(f"  {name}: {errors[name]:.0%}")

    with open(traces / "pairs.tsv") as file:
        for pair in csv.DictReader(file, delimiter="\t"):
            row = whatif(kprof, traces / pair["before"], "--change", pair["change"])
            measured = int(pair["after_ns"]) / int(pair["before_ns"])
            print_row(pair["before"], pair["change"], row["predicted_ns"] / row["replayed_ns"], measured)

    for name, ranks, before, after, change in CPU_PAIRS:
        ratios = []
        for _ in range(REPEATS):
            with tempfile.TemporaryDirectory() as scratch:
                old = whatif(kprof, record(kprof, Path(scratch, "old"), ranks, before), "--change", change)
                new = whatif(kprof, record(kprof, Path(scratch, "new"), ranks, after))
            ratios.append((old["predicted_ns"] / old["replayed_ns"], new["measured_ns"] / old["measured_ns"]))
        print_row(name, change, *map(statistics.median, zip(*ratios, strict=True)))


if __name__ == "__main__":
    if sys.argv[1] == "--train":
        train(**json.loads(sys.argv[2]))
    else:
        main(sys.argv[1], Path(sys.argv[2]))
