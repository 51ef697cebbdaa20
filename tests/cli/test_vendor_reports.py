"""Reports of Nsight Systems and Nsight Compute are read through their exporters, which are stand-ins here."""

import gzip
import os
import select
import shlex
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

from harness import ENVIRONMENT, KPROF, CommandTest, kineto
from test_archives import zipped

NSYS_MAGIC, NCU_MAGIC = b"NVIDIA Tegra Profiler Report 1\0", b"NVR\0"
NCU_CSV = b""""ID","Process ID","Kernel Name","Block Size","Grid Size","Device","gpu__time_duration.sum"
"","","","","","","ns"
"0","7","scale(float *)","(256, 1, 1)","(8, 1, 1)","0","4000"
"""

# A report of theirs is a magic number, and then its export. They talk as the real ones do.
NSYS = f"""#!{sys.executable} -S
import os, sys
*options, export, report = sys.argv[1:]
assert options == ["export", "--type", "sqlite", "--output"] and report.endswith((".nsys-rep", ".qdrep"))
content = open(report, "rb").read()[{len(NSYS_MAGIC)}:]
print("Processing 9 events:")
print("\\r[=5%   ]\\r[==100%]", file=sys.stderr)
open(os.environ["TMPDIR"] + "/litter", "w")
if not content:
    sys.exit("Exportation error: magic number mismatch.")
open(export, "xb").write(content)
"""
NCU = f"""#!{sys.executable} -S
import sys
assert sys.argv[1] == "--import" and sys.argv[3:] == "--csv --page raw --print-units base".split()
content = open(sys.argv[2], "rb").read()[{len(NCU_MAGIC)}:]
print(content.decode() or "==ERROR== Failed to load report file.")
sys.exit(not content)
"""


class VendorReports(CommandTest):
    def setUp(self):
        super().setUp()
        self.temporary = self.folder / ".temporary %p"
        self.temporary.mkdir()
        self.install(".bin/nsys", NSYS)
        self.install(".bin/ncu", NCU)
        self.environment = {"TMPDIR": str(self.temporary), "PATH": ".bin"}

    def install(self, name, script):
        (self.folder / self.write(name, script)).chmod(0o755)

    def kprof(self, *arguments, **keywords):
        run = super().kprof(*arguments, env=self.environment, **keywords)
        self.assertNotIn(".temporary", run.stdout + run.stderr)
        self.assertEqual(list(self.temporary.iterdir()), [])
        return run

    def export(self, kernel="gemm"):
        (self.folder / ".export").unlink(missing_ok=True)
        self.database(
            ".export",
            StringIds=[{"id": 1, "value": kernel}],
            CUPTI_ACTIVITY_KIND_KERNEL=[{"start": 500, "end": 4500, "correlationId": 5, "demangledName": 1}],
        )
        return (self.folder / ".export").read_bytes()

    def test_every_command_reads_a_report_as_its_export(self):
        report = self.write("run.nsys-rep", NSYS_MAGIC + self.export())
        for command in ("report --format csv -c kernel,duration_ns {}", "pyprof parse {}", "diff {} {}"):
            of_report, of_export = (
                self.kprof(*command.replace("{}", name).split()) for name in (report, ".export")
            )
            self.assertEqual((of_report.stdout, of_report.stderr), (of_export.stdout, of_export.stderr))
        self.kprof("export", report, "-o", "run.sqlite")
        self.assertEqual(self.rows("run.sqlite", "kernel"), ["gemm"])
        self.assertEqual(self.rows(".", "kernel,file"), ["gemm|./run.nsys-rep"])

    def test_any_name_and_any_packing(self):
        report = NSYS_MAGIC + self.export()
        for name in ("f/my run.nsys-rep", "f/-o %p $(id).qdrep", "f/no extension"):
            for content in (report, gzip.compress(report), zipped({"r.nsys-rep": report})):
                self.assertEqual(self.rows(self.write(name, content), "kernel"), ["gemm"])
            self.assertEqual(os.listdir(self.folder / "f"), [Path(name).name])
            (self.folder / name).unlink()
        self.assertEqual(self.rows("-", "kernel", stdin=report), ["gemm"])

    def test_a_report_of_nsight_compute(self):
        report, export = self.write("k.ncu-rep", NCU_MAGIC + NCU_CSV), self.write("k.csv", NCU_CSV)
        for path in (report, export, "."):
            self.assertEqual(self.rows(path, "duration_ns"), ["4000"])

    def test_counters_come_from_a_report(self):
        table = NCU_CSV.replace(b'.sum"', b'.sum","dram__bytes.sum"').replace(b'"ns"', b'"ns","byte"')
        report = self.write("k.ncu-rep", NCU_MAGIC + table.replace(b'"4000"', b'"4000","640"'))
        trace = self.write("t.json", kineto(["scale(float *)"]))
        self.assertEqual(self.rows(trace, "measured_bytes", "--counters", report), ["640"])

    def test_beside_its_export_the_newer_counts(self):
        report = self.folder / self.write("f/run.nsys-rep", NSYS_MAGIC + self.export("of_report"))
        export = self.folder / self.write("f/run.sqlite", self.export("of_export"))
        self.assertEqual(self.rows("f", "kernel"), ["of_export"])
        self.assertEqual(self.rows(report, "kernel", export), ["of_export"])
        os.utime(export, (0, 0))
        self.assertEqual(self.rows("f", "kernel"), ["of_report"])
        self.environment["KPROF_NSYS"] = "none"
        self.assertEqual(self.rows("f", "kernel"), ["of_export"])
        self.assertIn("Export it with", self.kprof("report", "f").stderr)

    def test_where_the_exporter_is_found(self):
        report = self.write("run.nsys-rep", NSYS_MAGIC + self.export())
        self.install("cuda/bin/nsys", NSYS)
        for variables in ({"CUDA_HOME": "cuda"}, {"KPROF_NSYS": "cuda/bin/nsys"}):
            self.environment = {"TMPDIR": self.temporary.name, "PATH": "", **variables}
            self.assertEqual(self.rows(report, "kernel"), ["gemm"])

    def test_a_failure_is_quoted(self):
        for content, message in (
            (NSYS_MAGIC, 'r: nsys failed with status 1: "Exportation error: magic number mismatch."'),
            (NCU_MAGIC, 'r: ncu failed with status 1: "==ERROR== Failed to load report file."'),
        ):
            self.assert_fails(1, message, "report", self.write("r", content))
        self.install(".bin/ncu", "#!/bin/sh")
        self.assert_fails(1, "ncu exported nothing", "report", "r")

    def test_without_the_exporter_it_prints_a_command_that_works(self):
        self.environment |= {"KPROF_NSYS": "none", "KPROF_NCU": "none"}
        for name, content in (("-it's.nsys-rep", NSYS_MAGIC + self.export()), ("a b", NCU_MAGIC + NCU_CSV)):
            message = self.kprof("report", "--", self.write(name, content), status=1).stderr
            command = message.partition("Export it with: ")[2]
            subprocess.run(
                command,
                shell=True,
                cwd=self.folder,
                env={"PATH": ".bin", "TMPDIR": ".bin"},
                check=True,
                capture_output=True,
            )
            [export] = [word for word in shlex.split(command) if word.endswith((".sqlite", ".csv"))]
            self.assertEqual(self.rows(export, "duration_ns"), ["4000"])
        archive = self.write("a.zip", zipped({"r.ncu-rep": NCU_MAGIC}))
        self.assert_fails(1, "ncu --import 'a.zip/r.ncu-rep' --csv", "report", archive)

    def test_a_signal_ends_the_exporter_and_its_children(self):
        self.install(
            ".bin/nsys", f"#!/bin/sh\n/bin/sleep 60 &\necho $! > p; /bin/mv p {self.folder}/pid; wait"
        )
        command = [KPROF, "report", self.write("r", NSYS_MAGIC)]
        with subprocess.Popen(command, cwd=self.folder, env={**ENVIRONMENT, **self.environment}) as process:
            while process.poll() is None and not (self.folder / "pid").exists():
                time.sleep(0.01)
            sleeper = os.pidfd_open(int((self.folder / "pid").read_text()))
            self.addCleanup(os.close, sleeper)
            process.terminate()
        self.assertEqual((process.returncode, list(self.temporary.iterdir())), (-signal.SIGTERM, []))
        self.assertEqual(select.select([sleeper], [], [], 20)[0], [sleeper])


if __name__ == "__main__":
    unittest.main()
