#!/usr/bin/env python3
"""snapshot_speed.py SNAPSHOT.json.gz times kprof on that history, repeated, as a pickle and as JSON."""

import gzip
import json
import os
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

KPROF = os.environ.get("KPROF", str(Path(__file__).resolve().parents[2] / "build/kprof"))


def write(original, repeats, path):
    """As in PyTorch's pickles, each entry has its own list of frames, and equal frames are one object."""
    snapshot = json.loads(gzip.decompress(Path(original).read_bytes()))
    history, frames = snapshot["device_traces"][0], {}
    for entry in history:
        entry["frames"] = [frames.setdefault(tuple(frame.values()), frame) for frame in entry["frames"]]
    length = history[-1]["time_us"] - history[0]["time_us"] + 1
    snapshot["device_traces"][0] = [
        {**entry, "time_us": entry["time_us"] + n * length, "frames": list(entry["frames"])}
        for n in range(repeats)
        for entry in history
    ]
    path.write_bytes(pickle.dumps(snapshot) if path.suffix == ".pickle" else json.dumps(snapshot).encode())


def main():
    with tempfile.TemporaryDirectory() as folder:
        for name, repeats in (("a.pickle", 20), ("a.pickle", 200), ("a.json", 2), ("a.json", 20)):
            path = Path(folder, name)
            with ProcessPoolExecutor(1) as pool:  # a child's peak would start from this process's
                pool.submit(write, sys.argv[1], repeats, path).result()
            process = subprocess.Popen([KPROF, "report", path], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            figures = f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss / 1024:.0f} MiB"
            print(f"{path.suffix} x {repeats}, {path.stat().st_size / 1e6:.0f} MB: {figures}")


if __name__ == "__main__":
    main()
