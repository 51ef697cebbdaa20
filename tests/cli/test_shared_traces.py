"""The checks on public GPU traces, which lie in ../shared and are no part of the project."""

import csv
import io
import subprocess
import sys
import unittest

from harness import KPROF, ROOT, CommandTest

CHECK = ROOT.parent / "shared/bin/check"
TRACES = ROOT.parent / "shared/traces"


class SharedChecks(CommandTest):
    @classmethod
    def setUpClass(cls):
        if not CHECK.exists():
            raise unittest.SkipTest("../shared is absent")

    def test_all_hold(self):
        for check in (["traces"], ["ops"], ["coverage"], ["tensor-cores"], ["damage"]):
            with self.subTest(check[0]):
                command = [sys.executable, CHECK, *check, "--kprof", KPROF]
                run = subprocess.run(command, capture_output=True, text=True, check=False)
                self.assertEqual(run.returncode, 0, run.stdout + run.stderr)

    def test_hidden_launch_records_are_inferred(self):
        sys.path.append(str(ROOT / "tests/benchmarks"))
        from inference_accuracy import score

        for name in ("h100_qwen_flash", "rtx3060_compile_effattn", "v100_resnet50_train_oldschema"):
            result = score(KPROF, TRACES / f"kineto/{name}.json.gz")
            self.assertGreaterEqual(result.inferred, 0.9, name)
            self.assertGreaterEqual(result.right, 0.99, name)

    def test_pyprofs_own_output_is_matched(self):
        lines = self.kprof("pyprof", "parse", TRACES / "nvprof/pyprof_transformer_160.sql").stdout
        columns = "kernel,sil,device,stream,block,grid,mod,op,dir,flops"
        ours = self.kprof("pyprof", "prof", "--csv", "-c", columns, stdin=lines.encode()).stdout
        theirs = (TRACES / "pyprof/pyprof_transformer_160.csv").read_text()
        for row, real in zip(*(csv.DictReader(io.StringIO(text)) for text in (ours, theirs)), strict=True):
            keys = ["Kernel", "Sil(ns)", "Device", "Stream", "Block", "Grid"]
            keys += ["Module", "Op", "Direction"] * (real["Module"] != "na") + ["FLOPs"] * (
                real["Op"] == "linear"
            )
            self.assertEqual([row[key] for key in keys], [real[key] for key in keys])


if __name__ == "__main__":
    unittest.main()
