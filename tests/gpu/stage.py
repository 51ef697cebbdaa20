"""What a stage of gpu-check works with. To add one, decorate a function with @stage."""

import csv
import io
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD, PACK = ROOT / "build", ROOT / "build/gpu-check/bin"
# A tree that was built here is fresher than its pack.
IS_BUILT_HERE = (BUILD / "CMakeCache.txt").exists()
KPROF = (BUILD if IS_BUILT_HERE else PACK) / "kprof"
HELPERS = BUILD / "tests/record" if IS_BUILT_HERE else PACK
GEN_TEST = (BUILD / "tests/gen" if IS_BUILT_HERE else PACK) / "gen_test"

SECONDS_PER_STAGE = 7 * 60
STAGES = {}


def stage(function):
    STAGES[function.__name__.replace("_", "-")] = function
    return function


def workload(name, *python_options):
    return [sys.executable, "-B", *python_options, Path(__file__).with_name("workloads.py"), name]


class Stage:
    """Every file that it leaves at the top of `folder` goes into the archive."""

    def __init__(self, folder):
        self.folder = folder
        self.checks = {}
        self.figures = {}
        self.deadline = time.monotonic() + SECONDS_PER_STAGE

    def check(self, claim, holds):
        self.checks[claim] = bool(holds)

    def run(self, command, env=None, status=0):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
        with subprocess.Popen(
            command, cwd=self.folder, env=environment, text=True, start_new_session=True, **pipes
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=self.deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        with (self.folder / "log.txt").open("a") as log:
            print("$", *command, f"\n{stdout[-20000:]}{stderr[-20000:]}", file=log)
        if process.returncode != status:
            raise RuntimeError(f"{command} ended with {process.returncode}: {stderr[-1000:]}")
        return subprocess.CompletedProcess(command, status, stdout, stderr)

    def record(self, name, command, *options, **keywords):
        return self.run([KPROF, "record", "-o", f"{name}.sqlite", *options, "--", *command], **keywords)

    def tap(self, name, command, env=None):
        """The raw stream of CUPTI's callbacks and records, as lists of fields. See cupti_tap.cpp."""
        tap = {"CUDA_INJECTION64_PATH": HELPERS / "libcupti_tap.so", "CUPTI_TAP_OUTPUT": f"{name}.tsv"}
        self.run(command, tap | (env or {}))
        return [line.split("\t") for line in (self.folder / f"{name}.tsv").read_text().splitlines()]

    def query(self, name, sql):
        with closing(sqlite3.connect(f"file:{self.folder / name}.sqlite?mode=ro", uri=True)) as database:
            return database.execute(sql).fetchall()

    def value(self, name, sql):
        return self.query(name, sql)[0][0]

    def launches(self, file, *filters):
        report = self.run([KPROF, "report", file, "--by", "launch", "--format", "csv", *filters])
        return list(csv.DictReader(io.StringIO(report.stdout)))

    def check_whole(self, name):
        properties = dict(self.query(name, "SELECT * FROM properties"))
        self.figures[f"{name}_problems"] = problems = self.query(name, "SELECT * FROM problems")
        self.check(
            f"{name} is complete and has no problems", properties["status"] == "complete" and not problems
        )
        self.check(f"{name} was measured", "synthetic" not in properties and "cupti_version" in properties)
        self.check(
            f"{name} has a time for each launch",
            self.value(name, "SELECT min(duration_ns IS NOT NULL) FROM launches"),
        )
