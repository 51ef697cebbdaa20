"""What the recorder's tests share: running a program under it, and looking into what it wrote."""

import ctypes
import os
import sqlite3
import subprocess
import sys
import textwrap
import time
import unittest
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "cli"))

from harness import ENVIRONMENT, KPROF, CommandTest  # noqa: E402

ROOT = HERE.parents[1]
LIBRARY = Path(KPROF).with_name("libkprof.so")
HELPERS, CUPTI, TORCH, WHEELS, OTHER_WHEELS = (
    os.environ.get(f"KPROF_TEST_{name}", "")
    for name in ("HELPERS", "CUPTI", "TORCH", "WHEELS", "OTHER_WHEELS")
)
TORCH_PYTHON = f"{TORCH}/bin/python"

needs_cuda_headers = unittest.skipUnless(HELPERS, "built without the CUDA headers")
needs_torch = unittest.skipUnless(TORCH, "scripts/test installs PyTorch")
needs_wheels = unittest.skipUnless(WHEELS and OTHER_WHEELS, "scripts/test installs nvdisasm and other CUPTIs")

# A test that is started in the background inherits an ignored SIGINT.
INTERRUPTIBLE = "signal.signal(signal.SIGINT, signal.default_int_handler)\n"

# Three times what the channel to the writer holds.
FLOOD = "for n in range(3000):\n with label(f'{n:8000}'): pass\n"

BASE = {
    **ENVIRONMENT,
    "KPROF_CACHE_DIR": os.environ.get("KPROF_CACHE_DIR", ""),
    "KPROF_TEST_HELPERS": HELPERS,
    "FAKE_CUPTI_REAL": CUPTI,
    "PYTHONPATH": f"{HERE / 'fake'}:{HERE / 'programs'}",
    "PYTHONDONTWRITEBYTECODE": "1",
    "OMP_NUM_THREADS": "1",
}


def has_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


needs_no_driver = unittest.skipIf(has_driver(), "this machine has an NVIDIA driver")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def warnings_of(run):
    return [line for line in run.stderr.splitlines() if line.startswith("kprof: warning")]


class RecorderTest(CommandTest):
    python = sys.executable
    prelude = "import os, signal, sys, time\nfrom fake_cuda import *\n" + INTERRUPTIBLE

    def script(self, code):
        return [self.python, self.write("train.py", self.prelude + textwrap.dedent(code))]

    def start(self, command, *options, env=None, **keywords):
        """`command` is a list, or the text of a script. Without `options`, it is preloaded by hand."""
        command = self.script(command) if isinstance(command, str) else command
        preload = {} if options else {"LD_PRELOAD": str(LIBRARY), "KPROF_OUTPUT": "run.sqlite"}
        if options:
            command = [KPROF, "record", "-o", "run.sqlite", *options, *command]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = {**BASE, **preload, **(env or {})}
        process = subprocess.Popen(command, cwd=self.folder, env=environment, text=True, **pipes, **keywords)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0, timeout=240):
        """The writer shares standard error, so this waits for it too."""
        stdout, stderr = process.communicate(timeout=timeout)
        process.stdin = process.stdout = process.stderr = None
        self.assertEqual(process.returncode, status, stderr)
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def record(self, command, *options, status=0, warns=None, **keywords):
        run = self.finish(self.start(command, *options, **keywords), status)
        self.assertEqual(len(warnings_of(run)), 1 if warns else 0, run.stderr)
        if warns:
            self.assertRegex(warnings_of(run)[0], warns)
        return run

    def unrecorded(self, command, env=None):
        environment = {**BASE, **(env or {})}
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)

    def recordings(self):
        return sorted(path.name for path in self.folder.glob("*.sqlite*"))

    def query(self, sql, file="run.sqlite"):
        with closing(sqlite3.connect(f"file:{self.folder / file}?mode=ro", uri=True, timeout=30)) as database:
            return database.execute(sql).fetchall()

    def column(self, sql, file="run.sqlite"):
        return [value for (value,) in self.query(sql, file)]

    def range_names(self, file="run.sqlite"):
        return self.column("SELECT name FROM ranges ORDER BY range_id", file)

    def properties(self, file="run.sqlite"):
        return dict(self.query("SELECT name, value FROM properties", file))

    def assert_complete(self, file="run.sqlite"):
        self.assertEqual(
            (self.properties(file)["status"], self.query("SELECT * FROM problems", file)), ("complete", [])
        )

    def assert_lacks(self, problem, count):
        self.assertEqual(self.query("SELECT name, count FROM problems"), [(problem, count)])
        self.assertEqual(self.properties()["status"], "incomplete")

    def so_far(self, sql):
        """For a recording that may not have begun."""
        try:
            return self.column(sql)
        except sqlite3.OperationalError:
            return []

    def report_warnings(self, file="run.sqlite"):
        return self.kprof("report", file).stderr


class TorchTest(RecorderTest):
    python = TORCH_PYTHON
    prelude = "import os, signal, sys\nimport torch\nfrom torch import nn\n" + INTERRUPTIBLE
