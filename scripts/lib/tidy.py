"""tidy.py BUILD CACHE [PATH...]: run clang-tidy on the sources that have changed since they last passed."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"
# The compiler itself checks these. Clang reports deprecations inside GCC 12's own headers.
FLAGS = ["--quiet", "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-deprecated-declarations"]
ROOT = Path(__file__).resolve().parents[2]


def output_of(command: list[str], folder: str | Path = ROOT) -> bytes:
    return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout


def fingerprint(entry: dict[str, str], version: bytes) -> str:
    """Covers the checks, the flags and all included text, comments too, but not where the checkout lies."""
    command = shlex.split(entry["command"])
    command[command.index("-o") + 1] = "-"
    source = output_of([*command, "-E", "-fdirectives-only"], entry["directory"])
    checks = output_of([TIDY, "--dump-config", entry["file"], "--"])
    return hashlib.sha256(
        (version + checks + entry["command"].encode() + source).replace(bytes(ROOT), b"")
    ).hexdigest()


def main(build: Path, cache: Path, paths: list[Path]) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    version = output_of([TIDY, "--version"])

    def passes(entry: dict[str, str]) -> bool:
        stamp = cache / fingerprint(entry, version)
        if stamp.exists():
            return True
        command = [TIDY, *FLAGS, "-p", str(build), entry["file"]]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode == 0:
            stamp.touch()
        else:
            print(run.stdout or run.stderr, flush=True)
        return run.returncode == 0

    entries = {entry["file"]: entry for entry in json.loads((build / "compile_commands.json").read_text())}
    sources = [entry for file, entry in entries.items() if file.endswith((".c", ".cpp"))]
    sources = [entry for entry in sources if any(Path(entry["file"]).is_relative_to(path) for path in paths)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(passes, sources))
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return 0 if clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(
        main(Path(sys.argv[1]), Path(sys.argv[2]), [Path(p).resolve() for p in sys.argv[3:] or [str(ROOT)]])
    )
