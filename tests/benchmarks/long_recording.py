#!/usr/bin/env python3
"""The CPU time and memory of reports on a long recording, and on one that is ten times as long.

Run it with a Python that has PyTorch. It records a small transformer's training on the CPU. With --gpu
it makes up a GPU job instead.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from report_speed import measure

TESTS = Path(__file__).resolve().parents[1]
TRAINING = """
import sys, torch
from models import Transformer, train_step
torch.set_num_threads(1)
model = Transformer(32, 4, 4)
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randint(50, (2, 8))
for _ in range(int(sys.argv[1])):
    train_step(model, optimizer, batch)
"""


def record(kprof: Path, path: Path, steps: int, on_gpu: bool) -> None:
    if on_gpu:
        program = (
            f"from made_up_recordings import training; training({steps}, layers=160).write({str(path)!r})"
        )
        subprocess.run([sys.executable, "-B", "-c", program], cwd=TESTS / "cli", check=True)
    else:
        command = [
            str(kprof),
            "record",
            "-o",
            str(path),
            "--",
            sys.executable,
            "-B",
            "-c",
            TRAINING,
            str(steps),
        ]
        subprocess.run(command, cwd=TESTS / "record/programs", check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the recordings, which are kept and used again")
    parser.add_argument("--kprof", type=Path, default=TESTS.parent / "build/kprof")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--gpu", action="store_true")
    options = parser.parse_args()

    kprof, name = options.kprof.resolve(), f"{'gpu' if options.gpu else 'cpu'}{options.steps}"
    short, long = (options.folder.resolve() / f"{name}{suffix}.sqlite" for suffix in ("", "x10"))
    if not short.exists():
        record(kprof, short, options.steps, options.gpu)
    if not long.exists():
        record(kprof, long, 10 * options.steps, options.gpu)

    step = ["--step", str(options.steps - 100)]
    for path in (short, long):
        print(f"{path.name}, {path.stat().st_size / 1e6:.0f} MB")
        for arguments in ([], step, [*step, "-c", "op,params,duration_ns"]):
            run = measure([str(kprof), "report", str(path), *arguments])
            print(
                f"  {run.seconds:7.2f} s{run.user_seconds:7.2f} user s{run.mib:6.0f} MiB  report", *arguments
            )


if __name__ == "__main__":
    main()
