"""Disks that fill up: a real one, and tests/support/file_faults.cpp."""

import subprocess
from pathlib import Path

from harness import KPROF

FAULTS = Path(KPROF).parent / "tests/support/libfile_faults.so"


def on_small_disk(test, folder, size, command):
    """A command that runs `command` with a tmpfs over `folder`, and then leaves its files in `folder`."""
    mount = f"mount -t tmpfs -o size={size} tmpfs {folder}"
    probe = subprocess.run(["sh", "-c", f"unshare -rm {mount}"], cwd=test.folder, capture_output=True)
    if probe.returncode != 0:
        test.skipTest("this machine lets no process mount a tmpfs of its own")
    keep = f"cp -a {folder} kept && umount -l {folder} && cp -a kept/. {folder}"
    return ["unshare", "-rm", "sh", "-c", f'{mount} && "$@"; status=$?; {keep}; exit $status', "-", *command]
