"""What a stage of gpu-check works with."""

import csv
import io
import json
import os
import shlex
import sqlite3
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# A tree that was built here is fresher than its pack.
DEFAULT_KPROF = "build/kprof" if (ROOT / "build/CMakeCache.txt").exists() else "build/gpu-check/bin/kprof"
KPROF = Path(os.environ.get("KPROF", ROOT / DEFAULT_KPROF)).resolve()
IS_PACKED = not KPROF.with_name("CMakeCache.txt").exists()
HELPERS = KPROF.parent if IS_PACKED else KPROF.parent / "tests/record"
GEN_TEST = (KPROF.parent if IS_PACKED else KPROF.parent / "tests/gen") / "gen_test"
COMMON = "common"


def workload(name, *python_options):
    return [sys.executable, *python_options, Path(__file__).with_name("workloads.py"), name]


def read_findings(folder):
    """What the stage in `folder` has found so far. Any process may ask, at any time."""
    file = folder.with_suffix(".json")
    return json.loads(file.read_text()) if file.exists() else Stage(folder).findings()


class Stage:
    """Every file that it leaves at the top of `folder` or `common_folder` goes into the archive."""

    def __init__(self, folder):
        self.folder = folder
        self.common_folder = folder.parent / COMMON  # for what several stages add to
        self.checks = {}
        self.figures = {}
        self.skipped = None  # or the reason
        self.is_finished = False

    def perform(self, function):
        try:
            with self.part("the stage"):
                function(self)
            self.is_finished = True
        except KeyboardInterrupt:
            self.log(f"stopped at:\n{traceback.format_exc()}")
        self.save_findings()

    @contextmanager
    def part(self, name):
        """An exception in it fails the stage, which goes on after it."""
        try:
            yield
        except Exception as error:
            self.log(traceback.format_exc())
            self.check(f"{name} runs to its end ({error!r:.300})", False)

    def findings(self):
        return {name: getattr(self, name) for name in ("checks", "figures", "skipped", "is_finished")}

    def save_findings(self):
        draft = self.folder.with_suffix(".part")
        draft.write_text(json.dumps(self.findings(), default=str))
        draft.replace(self.folder.with_suffix(".json"))

    def log(self, text):
        with (self.folder / "log.txt").open("a") as log:
            log.write(text)

    def check(self, claim, holds):
        self.checks[claim] = bool(holds) and self.checks.get(claim, True)
        self.save_findings()
        self.log(f"{'holds' if holds else 'DOES NOT HOLD'}: {claim}\n")

    def read_to_end(self, pipe, is_logged):
        chunks = []
        while chunk := pipe.read1():
            chunks.append(chunk)
            if is_logged:
                self.log(chunk.decode(errors="replace"))
        return b"".join(chunks).decode(errors="replace")

    def run(self, command, env=None, status=0, logs_stdout=True):
        """Logs output as it comes. A recording's writer shares standard error, so this waits for it too.

        Raises unless the command ends with `status`, or that is None.
        """
        self.save_findings()
        variables = {name: str(value) for name, value in (env or {}).items()}
        self.log(f"$ {shlex.join([*map('='.join, variables.items()), *map(str, command)])}\n")
        environment = {**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1", **variables}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with (
            subprocess.Popen(command, cwd=self.folder, env=environment, **pipes) as process,
            ThreadPoolExecutor(2) as pool,
        ):
            stdout, stderr = pool.map(self.read_to_end, [process.stdout, process.stderr], [logs_stdout, True])
        if status not in (None, process.returncode):
            raise RuntimeError(f"{Path(command[0]).name} ended with {process.returncode}: {stderr[-200:]}")
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def record(self, name, command, *options, **keywords):
        return self.run([KPROF, "record", "-o", f"{name}.sqlite", *options, "--", *command], **keywords)

    def tap(self, name, command, env=None):
        """The raw stream of CUPTI's callbacks and records, as lists of fields. See cupti_tap.cpp."""
        tap = {"CUDA_INJECTION64_PATH": HELPERS / "libcupti_tap.so", "CUPTI_TAP_OUTPUT": f"{name}.tsv"}
        self.run(command, tap | (env or {}))
        return [line.split("\t") for line in (self.folder / f"{name}.tsv").read_text().splitlines()]

    def recordings(self, name):
        """The names of the files of each process that `record(name, ...)` recorded."""
        return sorted(file.stem for file in self.folder.glob(f"{name}.*sqlite"))

    def query(self, name, sql):
        with closing(sqlite3.connect(f"file:{self.folder / name}.sqlite?mode=ro", uri=True)) as database:
            return database.execute(sql).fetchall()

    def value(self, name, sql):
        return self.query(name, sql)[0][0]

    def launches(self, file, *filters):
        command = [KPROF, "report", file, "--by", "launch", "--format", "csv", *filters]
        report = self.run(command, logs_stdout=False)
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
