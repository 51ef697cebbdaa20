"""`kprof bench` against PyTorch. Its compiler is switched off but in one test, since that takes long."""

import csv
import io
import os
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from harness import ENVIRONMENT, KPROF, ROOT, CommandTest

TORCH = os.environ.get("KPROF_TEST_TORCH")
SCALED = "op scaled  param m, n  input X: f32[m, n]  output Y[i in m, j in n]: f32 = 3 * X[i, j]"
QUICKLY = ("--budget", 0, "--threads", 1)


class RaceTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.op = (self.write("my 'op\".op", SCALED), "m=40,n=64")
        self.env = {
            "KPROF_PYTHON": f"{TORCH}/bin/python",
            "KPROF_TUNING_TABLE": str(self.folder / "tuning.json"),
            "TORCHDYNAMO_DISABLE": "1",
        }

    def bench(self, *arguments, status=0):
        run = self.kprof("bench", *arguments, *QUICKLY, "--format", "csv", status=status, env=self.env)
        self.stderr = run.stderr
        return next(csv.DictReader(io.StringIO(run.stdout)), None)


class WithoutPyTorch(RaceTest):
    def test_the_row_says_how_to_get_it_unless_it_was_asked_for(self):
        for python in "/no/python", "false":
            self.env["KPROF_PYTHON"] = python
            row = self.bench("softmax", "outer=4,n=64")
            self.assertEqual((row["verified"], row["vendor"]), ("yes", "copy"))
            self.assertIn("set KPROF_PYTHON", row["note"])
            self.bench("softmax", "outer=4,n=64", "--against", "torch", status=1)
            self.assertIn("set KPROF_PYTHON", self.stderr)

    def test_wrong_options_are_told_before_any_tuning(self):
        for status, message, options in [
            (2, "there is no rival numpy; --against takes torch, copy, dense", ["--against", "numpy"]),
            (2, "give --reference FILE.py", ["--against", "torch"]),
            (2, "--reference takes FILE.py", ["--reference", "function"]),
            (1, "nowhere.py", ["--reference", "nowhere.py:f"]),
            (2, "not against copy", ["--reference", "a.py", "--against", "copy"]),
        ]:
            self.assert_fails(status, message, "bench", *self.op, *options)
        self.assert_fails(
            2, "--reference goes with one op", "bench", "--suite", "rows", "--reference", "a.py"
        )


@unittest.skipUnless(TORCH, "needs PyTorch, which scripts/test installs")
class WithPyTorch(RaceTest):
    def test_each_kind_of_op_races_it_and_keeps_its_yardstick(self):
        for job, rival, yardstick in [
            ("mul shape=64,64,inplace=1", "", "copy_speedup"),
            ("attention batch=1,heads=2,kv_heads=1,queries=40,d=16,causal=1,window=9", "", "dense_speedup"),
            ("quantized_matmul outer=2,n=64,k=256,zeros=1,bias=1", "int4 product", "dense_speedup"),
        ]:
            with self.subTest(job):
                row = self.bench(*job.split())
                self.assertEqual((row["verified"], row["note"]), ("yes", ""))
                self.assertRegex(row["vendor"], f"^PyTorch .*, {rival}")
                self.assertGreater(min(float(row["speedup"]), float(row[yardstick])), 0)

    def test_the_faster_of_eager_and_compiled_is_the_rival(self):
        del self.env["TORCHDYNAMO_DISABLE"]
        slow = "import time, torch\ndef f(x):\n"
        slow += "    torch.compiler.is_compiling() or time.sleep(0.002)\n    return 3 * x"
        row = self.bench(*self.op, "--reference", self.write("slow.py", slow))
        self.assertTrue(row["vendor"].endswith(", torch.compile"), row)
        self.assertEqual(row["note"], "")  # such as that the compiler writes no vector code
        self.assertGreater(int(row["vendor_first_ns"]), 2 * int(row["vendor_ns"]))

    def test_a_reference_that_differs_or_fails_gives_no_speed(self):
        self.write("mine.py", "def wrong(x): return 3.01 * x\ndef broken(x): return x.nothing")
        row = self.bench(*self.op, "--reference", "mine:wrong", status=3)
        self.assertEqual((row["verified"], row["speedup"]), ("no", ""))
        self.assertIn("PyTorch's eager differs: element", self.stderr)
        for reference, message in [("mine.py:broken", "AttributeError"), ("mine.py", "has 2 functions")]:
            self.bench(*self.op, "--reference", reference, status=1)
            self.assertIn(message, self.stderr)

    def test_a_loss_is_told_and_the_last_line_loads_the_winner(self):
        # It remembers its answer, which no kernel can beat.
        cached = "known = []\ndef f(x):\n    known or known.append(3 * x)\n    return known[0]"
        reference = ("--reference", self.write("cached.py", cached))
        text = self.kprof("bench", *self.op, *reference, *QUICKLY, env=self.env).stdout
        self.assertIn("Row 1: slower than PyTorch", text)
        line = text.splitlines()[-1]
        self.assertRegex(line, r"^kprof\.load\(.*threads=1, schedule=.*\)  # slower than PyTorch")
        script = f"import kprof, torch\nf = {line}\nprint(f(torch.ones(40, 64)).sum().item())"
        variables = ENVIRONMENT | {"KPROF": KPROF, "PYTHONPATH": str(ROOT / "src/python")}
        output = subprocess.check_output(
            [f"{TORCH}/bin/python", "-Bc", script], cwd=self.folder, env=variables
        )
        self.assertEqual(float(output), 3 * 40 * 64)


if __name__ == "__main__":
    unittest.main()
