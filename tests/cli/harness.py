"""What the tests of the command line share: a scratch folder, the program, and small traces."""

import csv
import io
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KPROF = os.environ.get("KPROF", str(ROOT / "build/kprof"))
SAMPLE = ROOT / "sample_traces/synthetic_gpu_training.json.gz"
JOB = ROOT / "sample_traces/synthetic_job"
ENVIRONMENT = {
    k: v for k, v in os.environ.items() if k not in ("COLUMNS", "NO_COLOR") and not k.startswith("KPROF_")
}

VIEWS = ("op", "kernel", "family", "module", "range", "step", "phase", "rank", "timeline", "source")

sys.path.append(str(ROOT / "sample_traces"))
from synthetic_job import write_job  # noqa: E402


def rerun_with_torch():
    """Where scripts/test has installed a Python with PyTorch, it takes this one's place."""
    home = os.environ.get("KPROF_TEST_TORCH")
    if home and sys.prefix != home:
        os.execv(f"{home}/bin/python", [f"{home}/bin/python", "-B", *sys.argv])


def kineto(kernels, **metadata):
    """A PyTorch trace in which one aten::mm of 2,000 FLOPs launches each of the named kernels."""
    events = []
    shapes = {"Input Dims": [[10, 10], [10, 10]], "Input type": ["float", "float"]}
    for n, kernel in enumerate(kernels, 1):
        host, link = {"ph": "X", "pid": 1, "tid": 1}, {"correlation": n}
        events += [
            {**host, "cat": "cpu_op", "name": "aten::mm", "ts": 100 * n, "dur": 9, "args": shapes},
            {
                **host,
                "cat": "cuda_runtime",
                "name": "cudaLaunchKernel",
                "ts": 100 * n + 2,
                "dur": 3,
                "args": link,
            },
            {
                "ph": "X",
                "pid": 0,
                "tid": 7,
                "cat": "kernel",
                "name": kernel,
                "ts": 100 * n + 9,
                "dur": 4,
                "args": link,
            },
        ]
    return json.dumps({**metadata, "traceEvents": events}).encode()


class CommandTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def database(self, name, **tables):
        """Each table is a list of rows, and each row a dict."""
        with closing(sqlite3.connect(self.folder / name)) as db, db:
            for table, rows in tables.items():
                columns = list(dict.fromkeys(column for row in rows for column in row))
                db.execute(f"CREATE TABLE {table} ({', '.join(f'[{c}]' for c in columns)})")
                marks = ", ".join("?" * len(columns))
                db.executemany(
                    f"INSERT INTO {table} VALUES ({marks})", ([r.get(c) for c in columns] for r in rows)
                )
        return name

    def kprof(self, *arguments, status=0, env=None, stdin=b""):
        command = [KPROF, *map(str, arguments)]
        environment = {**ENVIRONMENT, **(env or {})}
        run = subprocess.run(
            command, cwd=self.folder, input=stdin, capture_output=True, env=environment, check=False
        )
        run.stdout, run.stderr = run.stdout.decode(), run.stderr.decode()
        self.assertEqual(run.returncode, status, run.stderr)
        return run

    def rows(self, trace, columns, *options, by="launch", **keywords):
        """Each row's cells, joined by "|"."""
        run = self.kprof("report", trace, "--by", by, "--format", "csv", "-c", columns, *options, **keywords)
        return ["|".join(row) for row in csv.reader(io.StringIO(run.stdout))][1:]

    def json(self, *arguments, **keywords):
        return json.loads(self.kprof(*arguments, "--format", "json", **keywords).stdout)

    def job(self, name, slowdowns, **options):
        """A folder with a synthetic trace for each rank."""
        write_job(self.folder / name, slowdowns, **options)
        return name

    def assert_fails(self, status, message, *arguments):
        run = self.kprof(*arguments, status=status)
        self.assertIn(message, run.stderr)
        self.assertEqual(run.stdout, "")
