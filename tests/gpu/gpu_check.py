"""Runs the checks that need a GPU. Each stage leaves OUTDIR/STAGE.tar.gz, whose result.json has its figures.

Exit status: 0 if every stage passed, 1 if one failed, and 77 if there is no GPU to run them on.
"""

import argparse
import json
import subprocess
import sys
import tarfile
import tempfile
import time
import traceback
from pathlib import Path

import generator_stages  # noqa: F401 (registers its stages)
import recorder_stages  # noqa: F401 (registers its stages)
from stage import STAGES, Stage

MAX_ARCHIVE_BYTES = 16 << 20
SKIPPED = 77


def describe_gpu():
    probe = "import torch; print(torch.cuda.get_device_name(), 'with PyTorch', torch.__version__)"
    run = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=False)
    return run.stdout.strip() if run.returncode == 0 else None


def archive(folder, result, path):
    """The largest files are left out until the rest fits."""
    files = sorted(
        (file for file in folder.iterdir() if file.is_file()), key=lambda file: file.stat().st_size
    )
    while True:
        (folder / "result.json").write_text(json.dumps(result, indent=2))
        with tarfile.open(path, "w:gz", compresslevel=6) as tar:
            for file in [folder / "result.json", *files]:
                tar.add(file, file.name)
        if path.stat().st_size < MAX_ARCHIVE_BYTES:
            return
        result.setdefault("left_out", []).append(files.pop().name)


def run_stage(name, gpu, output):
    with tempfile.TemporaryDirectory() as folder:
        stage, start = Stage(Path(folder)), time.monotonic()
        try:
            STAGES[name](stage)
        except Exception:
            stage.check(traceback.format_exc(), False)
        result = {"stage": name, "gpu": gpu, "seconds": round(time.monotonic() - start)}
        archive(
            Path(folder),
            result | {"checks": stage.checks, "figures": stage.figures},
            output / f"{name}.tar.gz",
        )
    failures = [check for check, holds in stage.checks.items() if not holds]
    print(
        "FAILED" if failures else "PASSED", name, json.dumps(stage.figures), *failures, sep="\n  ", flush=True
    )
    return not failures


def main():
    parser = argparse.ArgumentParser("gpu-check", description=__doc__)
    parser.add_argument("outdir", type=Path, nargs="?", metavar="OUTDIR")
    parser.add_argument("stages", nargs="*", metavar="STAGE", help="all of them by default")
    parser.add_argument("--list", action="store_true", help="name the stages")
    options = parser.parse_args()
    if options.list:
        print(*(f"{name:<18}{function.__doc__}" for name, function in STAGES.items()), sep="\n")
        return 0
    if options.outdir is None or not set(options.stages) <= set(STAGES):
        parser.error(f"give a folder, and any of these stages: {', '.join(STAGES)}")

    names, gpu = options.stages or list(STAGES), describe_gpu()
    if gpu is None:
        print(
            *(f"SKIPPED {name}: {sys.executable} has no PyTorch that sees a GPU" for name in names), sep="\n"
        )
        return SKIPPED
    options.outdir.mkdir(parents=True, exist_ok=True)
    passed = [run_stage(name, gpu, options.outdir) for name in names]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
