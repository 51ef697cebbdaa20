"""What must hold of kprof however it was installed. Each way has a fresh virtual environment."""

import csv
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/cli"))

from harness import SAMPLE  # noqa: E402

TORCH = os.environ.get("KPROF_TEST_TORCH", "")
VERSION = re.search(r"project\(kprof VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
TRAINING = """
import torch
torch.nn.Linear(32, 48)(torch.ones(16, 32)).sum().backward()
"""
KERNEL_TRACE = """Kind,Agent_Id,Queue_Id,Kernel_Name,Start_Timestamp,End_Timestamp
KERNEL_DISPATCH,1,1,scale,1000,5000
"""


def run(*command, status=0, **keywords):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **keywords)
    assert result.returncode == status, f"{command} gave {result.returncode}:\n{result.stdout}{result.stderr}"
    return result


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def files_in(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


class Installed:
    """A mixin. Its `install` puts kprof into `prefix`, and leaves no build tree if it can."""

    has_pip = True

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name).resolve()
        cls.prefix = cls.folder / "venv"
        cls.program, cls.python = cls.prefix / "bin/kprof", cls.prefix / "bin/python"
        run(sys.executable, "-m", "venv", cls.prefix, *([] if cls.has_pip else ["--without-pip"]))
        shutil.copy(SAMPLE, cls.folder / "trace.json.gz")
        cls.install()

    @classmethod
    def pip(cls, *arguments, **keywords):
        return run(cls.python, "-m", "pip", *arguments, cwd=cls.folder, **keywords)

    def user(self, *command, status=0, **variables):
        """Runs a command outside the checkout. The environment is not active, and names no library."""
        cache = os.environ.get("KPROF_CACHE_DIR", self.folder / "cache")
        environment = {"PATH": "/usr/bin:/bin", "HOME": self.folder, "KPROF_CACHE_DIR": cache, **variables}
        return run(*command, status=status, cwd=self.folder, env=environment)

    def recorder(self):
        return Path(self.user(self.program, "record", "--print-preload").stdout.strip())

    def assert_has_the_training(self, recording):
        report = self.user(self.program, "report", recording, "--op", "aten::addmm", "--format", "csv")
        found = [(row["params"], int(row["flops"])) for row in rows(report)]
        self.assertEqual(found, [("m=16,n=48,k=32,tb=1,dtype=f32", 2 * 16 * 48 * 32)])

    def test_it_tells_its_version(self):
        self.assertEqual(self.user(self.program, "--version").stdout, f"kprof {VERSION}\n")

    def test_it_has_every_part(self):
        self.assertTrue(self.recorder().is_relative_to(self.prefix), self.recorder())
        helpers = self.recorder().with_name("kprof-recorder")
        self.assertEqual(files_in(helpers / "python"), files_in(ROOT / "src/record/python"))
        self.assertTrue((helpers / "allocator-tap.so").is_file())
        shim = ("shim.cpp", "shim_host.h", "op_encoder.h", "op_encoding.h")
        copies = {
            **{helpers / name: f"record/torch/{name}" for name in shim},
            "include/kprof_marker.h": "record/marker/kprof_marker.h",
            "share/bash-completion/completions/kprof": "cli/usage/shells/kprof.bash",
            "share/fish/vendor_completions.d/kprof.fish": "cli/usage/shells/kprof.fish",
            "share/zsh/site-functions/_kprof": "cli/usage/shells/kprof.zsh",
        }
        for copy, source in copies.items():
            self.assertEqual((self.prefix / copy).read_bytes(), (ROOT / "src" / source).read_bytes())
        [package] = self.prefix.glob("lib/python*/site-packages/kprof")
        self.assertEqual(files_in(package), files_in(ROOT / "src/python/kprof"))

    def test_it_has_the_licences(self):
        [own] = [
            path for path in self.prefix.rglob("LICENSE") if "/kprof" in str(path.relative_to(self.prefix))
        ]
        self.assertIn("Apache License", own.read_text())
        self.assertEqual(files_in(own.with_name("licenses")), files_in(ROOT / "licenses"))

    def test_it_looks_for_no_library_in_the_checkout(self):
        for file in (
            self.program,
            self.recorder(),
            self.recorder().with_name("kprof-recorder") / "kprof-writer",
        ):
            self.assertNotIn(f"{ROOT}/", run("readelf", "--dynamic", file).stdout)

    @unittest.skipUnless(TORCH, "scripts/test installs PyTorch")
    def test_it_records_and_reports_pytorch(self):
        record = self.user(self.program, "record", "-o", "run.sqlite", f"{TORCH}/bin/python", "-c", TRAINING)
        self.assertNotIn("shim", record.stderr)
        self.assert_has_the_training("run.sqlite")

    def test_it_reads_archives_and_csv_files(self):
        table = self.folder / "tables/é_kernel_trace.csv"
        table.parent.mkdir()
        table.write_text(KERNEL_TRACE)
        for kind in ("zip", "gztar", "bztar", "xztar"):
            archive = shutil.make_archive(self.folder / "tables", kind, table.parent)
            [row] = rows(self.user(self.program, "report", archive, "--by", "launch", "--format", "csv"))
            self.assertEqual((row["file"], row["duration_ns"]), (table.name, "4000"))

    def test_it_benchmarks_an_op(self):
        words = ["bench", "matmul", "m=16,n=48,k=32", "--threads", "1", "--budget", "0", "--format", "csv"]
        [row] = rows(self.user(self.program, *words))
        self.assertEqual(row["verified"], "yes")
        self.assertIn("oneDNN", row["vendor"])
        self.assertGreater(float(row["speedup"]), 0)

    def test_the_package_runs_the_program_that_it_came_with(self):
        script = "import kprof; print(kprof.report('trace.json.gz', 'family')[0]['family'])"
        (self.folder / "others").mkdir()
        (self.folder / "others/kprof").symlink_to("/bin/false")
        self.assertEqual(self.user(self.python, "-c", script, PATH=self.folder / "others").stdout, "gemm\n")
        chosen = self.user(self.python, "-c", script, KPROF="/bin/false", status=1)
        self.assertIn("kprof died with status 1", chosen.stderr)
