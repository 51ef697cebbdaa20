"""`kprof bench` on the CPU. Faults are planted by a compiler that edits the source that it is given."""

import csv
import io
import json
import os
import re
import shutil
import signal
import subprocess
import unittest

from harness import ENVIRONMENT, KPROF, ROOT, SAMPLE, CommandTest, kineto

SMALL = ["matmul", "m=48,n=64,k=32"]
IMAGE = "n=2,h=9,w=9,c=16,f=16,kh=3,kw=3,pad=1"
ENTRY = "void kprof_matmul("

COMPILER = """#!/usr/bin/env python3
import os, sys
path = next(argument for argument in sys.argv if argument.endswith(".cpp"))
text = open(path).read()
if {condition!r} in text and {entry!r} in text:
    body = text.index("{{", text.index({entry!r})) + 1
    end = text.index("\\n}}", body)
    open(path, "w").write(text[:end] + {code!r} + text[end:])
os.execvp("c++", ["c++", *sys.argv[1:]])
"""


class BenchTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.table = self.folder / "tuning.json"
        self.env = {"KPROF_TUNING_TABLE": str(self.table), "KPROF_CACHE_DIR": str(self.folder / "cache")}
        self.env["KPROF_PYTHON"] = "/no/python"

    def bench(self, *arguments, budget=0, status=0):
        run = self.kprof(
            "bench",
            *arguments,
            "--budget",
            budget,
            "--threads",
            1,
            "--format",
            "csv",
            status=status,
            env=self.env,
        )
        self.stderr = run.stderr
        return list(csv.DictReader(io.StringIO(run.stdout)))

    def plant(self, code, condition=""):
        """Each kernel whose source has `condition` ends by running `code`."""
        self.env["CXX"] = str(
            self.folder / self.write("planter", COMPILER.format(code=code, condition=condition, entry=ENTRY))
        )
        os.chmod(self.env["CXX"], 0o755)

    def assert_raced(self, row, vendor):
        self.assertEqual(row["verified"], "yes", row)
        self.assertTrue(row["vendor"].startswith(vendor), row)
        self.assertTrue(0 < float(row["speedup_low"]) <= float(row["speedup"]) <= float(row["speedup_high"]))
        self.assertGreater(min(int(row["generated_ns"]), int(row["vendor_ns"])), 0)

    def test_onednn_computes_each_problem_as_the_interpreter_does(self):
        versions = {"oneDNN": "", "oneDNN 3": os.environ.get("KPROF_TEST_ONEDNN_3")}
        for op in [
            "matmul m=9,n=20,k=33,tb=1,bias=1,act=gelu,residual=1",
            "bmm batch_a=2,1,batch_b=3,m=9,n=20,k=33,ta=1,act=silu",
            "addmm m=9,n=20,k=33,c_shape=9,20,alpha=2,beta=2,act=gelu_tanh",
            "addmm m=9,n=20,k=33,alpha=0.5",
            "sliced_matmul m=16,n=16,k=16,box=1,8,2,8,3,8",
            f"conv {IMAGE},stride=2,1,dilation=2,groups=2,weights=hwio,bias=1,act=relu",
            f"conv2d_grad {IMAGE},stride=2",
            f"conv2d_grad {IMAGE},of=weights",
        ]:
            for vendor, library in versions.items():
                with self.subTest(op=op, vendor=vendor):
                    if library is None:
                        self.skipTest("needs oneDNN 3, which scripts/test installs")
                    self.env["KPROF_ONEDNN"] = library
                    self.assert_raced(*self.bench(*op.split()), vendor)

    def test_a_memory_bound_op_races_a_copy(self):
        self.assert_raced(*self.bench("gather", "shape=100,64,count=30"), "copy")
        self.assert_raced(*self.bench("mul", "shape=100,64,inplace=1"), "copy")

    def test_a_users_product_races_the_vendors_dense_one(self):
        (row,) = self.bench(
            self.write("mine.op", self.kprof("gen", "matmul", "--emit", "op").stdout), SMALL[1]
        )
        self.assert_raced(row, "dense products in oneDNN")
        self.assertEqual(row["dense_speedup"], row["speedup"])
        self.assertIn("give --reference FILE.py", row["note"])

    def test_integers_are_verified_even_where_onednn_saturates(self):
        (row,) = self.bench("matmul", "m=16,n=32,k=256,dtype=i8")
        self.assertEqual(row["verified"], "yes")
        self.assertTrue(row["speedup"] or "does not sum i8 exactly" in row["note"], row)

    def test_an_op_that_any_kernel_would_pass_is_refused(self):
        op = self.write("nan.op", "input X: f32[9]  output Y[i in 9]: f32 = sqrt(-1 - X[i] * X[i])")
        self.assert_fails(1, "cannot be checked on made-up data", "bench", op)

    def test_people_are_told_what_the_race_was_against(self):
        arguments = ["bench", "add", "shape=8", "--budget", 0, "--threads", 1]
        self.assertIn(
            "1 thread, against a copy of the same bytes.", self.kprof(*arguments, env=self.env).stdout
        )
        self.assertIn("against a copy", self.kprof(*arguments, "--format", "html", env=self.env).stdout)

    def test_a_wrong_kernel_shows_no_speed(self):
        for code, message in [
            ("Y_out[100] += 1;", "Y[1,36] is"),
            ("Y_out[48 * 64] = 0;", "memory beside Y was overwritten"),
            ("const_cast<float*>(A_in)[0] = 9;", "the input A was changed"),
            ("if (A_in[0] != (int)A_in[0]) Y_out[0] += 0.01f;", "Y[0,0] is"),
        ]:
            self.plant(code)
            (row,) = self.bench(*SMALL, status=3)
            self.assertEqual(
                [row[name] for name in ["verified", "generated_ns", "vendor_ns", "speedup"]],
                ["no", "", "", ""],
            )
            self.assertIn(message, self.stderr)

    def test_a_fault_outside_the_interpreters_sample_is_found_by_the_vendor(self):
        self.plant("Y_out[12345] += 1;")
        self.bench("matmul", "m=512,n=512,k=512", status=3)
        self.assertIn("element 12345 is", self.stderr)

    def test_a_slow_kernel_loses(self):
        self.plant("for (volatile int i = 0; i < 3000000; i = i + 1);")
        (row,) = self.bench(*SMALL)
        self.assertLess(float(row["speedup_high"]), 0.5)

    def test_a_candidate_that_fails_is_dropped_and_tuning_goes_on(self):
        first = self.kprof("gen", *SMALL, "--threads", 1, env=self.env).stdout.splitlines()[1] + "\n"
        self.env["KPROF_HANG_SECONDS"] = "3"
        for code, reason in [
            ("syntax error", "could not compile"),
            ('for (;;) asm volatile("");', "it hangs"),
            ("__builtin_trap();", "it crashed"),
            ("Y_out[0] += 1;", "Y[0,0] is"),
        ]:
            self.plant(code, first)
            (row,) = self.bench(*SMALL)
            self.assertEqual((row["verified"], row["candidates"], row["dropped"]), ("yes", "2", "1"))
            self.assertIn(reason, row["note"])

    def test_a_wrong_candidate_never_leads_and_its_trial_says_why(self):
        first = self.kprof("gen", *SMALL, "--threads", 1, env=self.env).stdout.splitlines()[1] + "\n"
        self.plant("Y_out[0] += 1;", first)
        (row,) = self.bench(*SMALL, "--trials", "trials.csv")
        wrong, right = csv.DictReader(io.StringIO((self.folder / "trials.csv").read_text()))
        self.assertEqual((wrong["led"], wrong["measured_ns"]), ("no", ""))
        self.assertIn("Y[0,0] is", wrong["failure"])
        self.assertEqual((right["led"], right["schedule"], right["failure"]), ("yes", row["schedule"], ""))

    def test_a_suite_is_listed_without_a_device_as_bench_takes_it(self):
        lines = self.kprof("bench", "--suite", "fp8", "--target", "sm_90a", "--list").stdout.splitlines()
        self.assertIn("scaled_matmul m=4096,n=7168,k=2048,dtype=f8e4m3", lines)
        for line in lines:
            self.assertIn(f"// {line}\n", self.kprof("gen", *line.split(), "--target", "sm_90a").stdout)

    def test_without_a_kernel_the_vendor_is_still_timed(self):
        self.plant("syntax error")
        (row,) = self.bench(*SMALL, status=1)
        self.assertEqual((row["verified"], row["generated_ns"]), ("no", ""))
        self.assertGreater(int(row["vendor_ns"]), 0)

    def test_later_runs_and_gen_use_the_tuning_table(self):
        (tuned,) = self.bench(*SMALL, budget=3)
        table = json.loads(self.table.read_text())
        self.assertEqual([entry["schedule"] for entry in table["entries"]], [tuned["schedule"]])

        other = (
            self.kprof("gen", *SMALL, "--threads", 1, "--schedule", "micro_m=2", env=self.env)
            .stdout.splitlines()[1]
            .split()[-1]
        )
        table["entries"][0]["schedule"] = other
        self.table.write_text("\ufeff" + json.dumps(table, indent=2))
        (again,) = self.bench(*SMALL, budget=100)
        self.assertEqual((again["schedule"], again["candidates"]), (other, "1"))
        self.assertIn(other, self.kprof("gen", *SMALL, "--threads", 1, env=self.env).stdout)

        self.table.write_text(
            self.table.read_text(encoding="utf-8").replace("micro_m=2", "micro_m=99"), encoding="utf-8"
        )
        self.assertIn("is not legal", self.kprof("gen", *SMALL, "--threads", 1, env=self.env).stderr)

    def test_a_table_of_version_1_is_read_and_kept(self):
        shutil.copy(ROOT / "tests/bench/tuning_1.json", self.table)
        before = json.loads(self.table.read_text())["entries"]
        source = self.kprof("gen", *SMALL, "--threads", 1, "--target", "cpu-portable", env=self.env).stdout
        self.assertIn(before[0]["schedule"] + "\n", source)
        self.bench("add", "shape=8", budget=0.01)
        self.assertEqual(json.loads(self.table.read_text())["entries"][:-1], before)

    def test_a_damaged_table_is_set_aside_and_a_newer_one_is_left_alone(self):
        for number, content in enumerate(
            ['{"kprof_tuning_table": 1, "entr', '{"kprof_tuning_table": 1, "entries": [7]}']
        ):
            self.table.write_text(content)
            self.bench("add", "shape=8", budget=0.01)
            self.assertIn("is damaged, and was set aside", self.stderr)
            self.assertEqual(sorted(self.folder.glob("*.damaged*"))[number].read_text(), content)
            self.assertEqual(len(json.loads(self.table.read_text())["entries"]), 1)
        self.table.write_text(newer := '{"kprof_tuning_table": 2}')
        self.bench("add", "shape=8", budget=0.01)
        self.assertIn("it has version 2, and this kprof reads version 1", self.stderr)
        self.assertEqual(self.table.read_text(), newer)

    def test_ctrl_c_keeps_what_was_found(self):
        # The third kernel to be compiled is in the second round, so the first round's have been timed.
        self.env["CXX"] = str(
            self.folder / self.write("counter", '#!/bin/sh\necho >>"$0.fifo"\nexec c++ "$@"\n')
        )
        os.chmod(self.env["CXX"], 0o755)
        os.mkfifo(self.folder / "counter.fifo")
        fifo = os.open(self.folder / "counter.fifo", os.O_RDWR)
        self.addCleanup(os.close, fifo)
        command = [
            "taskset",
            "-c",
            str(min(os.sched_getaffinity(0))),
            KPROF,
            "bench",
            *SMALL,
            "--budget",
            "1000",
        ]
        with subprocess.Popen(
            command, env=ENVIRONMENT | self.env, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            for _ in range(3):
                os.read(fifo, 1)
            os.killpg(process.pid, signal.SIGINT)
            self.assertIn("interrupted", process.stderr.read())
        self.assertEqual(process.returncode, 130)
        self.assertEqual(
            [entry["complete"] for entry in json.loads(self.table.read_text())["entries"]], [False]
        )

    def test_a_trace_gives_its_costliest_products(self):
        rows = self.bench("--from", SAMPLE, "--top", 2)
        self.assertEqual(len([row for row in rows if row["traced_ns"]]), 2)
        for row in rows:
            self.assertEqual("padded" in row["note"], row["traced_ns"] == "")
            self.assertEqual(row["saving_ns"], "")
            self.assertTrue(row["verified"] == "yes" or "cannot be generated" in row["note"], row)

    def test_a_trace_is_read_with_the_users_files_and_steps(self):
        for option, variable in [
            ("--costs", "KPROF_COSTS"),
            ("--peaks", "KPROF_PEAKS"),
            ("--tensor-core-rules", "KPROF_TENSOR_CORE_RULES"),
        ]:
            bad = self.write("bad", "nonsense")
            self.assert_fails(1, "bad:1", "bench", "--from", SAMPLE, option, bad)
            self.assertIn(
                "bad:1", self.kprof("bench", "--from", SAMPLE, status=1, env={variable: bad}).stderr
            )
        trace = self.write("t.json", kineto(["k"]))
        self.assertEqual(self.bench("--from", trace)[0]["calls"], "1")
        costs = self.write("my.costs", "[aten::mm]\narguments = a b\nflops = 1\nbytes = 1\n")
        self.assert_fails(1, "no matrix product", "bench", "--from", trace, "--costs", costs)
        self.assert_fails(1, "nowhere", "bench", "--from", trace, "--step-range", "nowhere")

    def test_rows_can_be_sorted_and_columns_named_in_any_case(self):
        sized = kineto(["a", "b"]).replace(b"[10, 10]", b"[8, 8]", 2).replace(b"[10, 10]", b"[4, 4]")
        trace = self.write("t.json", sized)
        for order, sizes in (("PARAMS", "48"), ("Params:desc", "84")):
            rows = self.bench("--from", trace, "-c", "Params", "--sort", order)
            self.assertEqual([re.search(r"\bm=(\d)", row["params"])[1] for row in rows], list(sizes))

    def test_bad_input_is_named(self):
        for status, message, arguments in [
            (2, "there is no op gemm; give one of matmul,", ["gemm"]),
            (2, "matmul has no parameter q; it has: batch,", ["matmul", "q=1"]),
            (2, "there is no suite big; give one of square,", ["--suite", "big"]),
            (2, "give one of an op, --suite NAME and --from TRACE", []),
            (2, "emulated runs are never timed", [*SMALL, "--emulate"]),
            (2, 'there is no column "speed"', [*SMALL, "-c", "speed"]),
            (2, "--list goes with --suite", [*SMALL, "--list"]),
            (2, "--trials takes a FILE.csv of its own", [*SMALL, "--trials", "-"]),
            (2, "--trials takes a FILE.csv of its own", [*SMALL, "--trials", "a.csv", "-o", "a.csv"]),
            (1, "GB free", ["matmul", "m=1000000,n=1000000,k=1000000"]),
            (1, "nothing to time", ["matmul", "m=0,n=4,k=4"]),
        ]:
            self.assert_fails(status, message, "bench", *arguments)
        self.env["KPROF_ONEDNN"] = "/no/onednn"
        self.bench(*SMALL, status=1)
        self.assertRegex(self.stderr, "oneDNN does not load.*apt install libdnnl-dev")


if __name__ == "__main__":
    unittest.main()
