"""The host's side of the GPU path, on stand-ins for NVIDIA's libraries. No GPU runs; times are made up."""

import csv
import fcntl
import io
import os
import struct
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from harness import ROOT, CommandTest, kineto

STAND_IN = os.environ.get("KPROF_GPU_STAND_IN", str(ROOT / "build/tests/bench/stand_ins/libgpu_stand_in.so"))
LIBRARIES = dict.fromkeys(("KPROF_CUDA_DRIVER", "KPROF_NVRTC", "KPROF_CUBLASLT", "KPROF_CUDNN"), STAND_IN)


def npy(rows, columns):
    """A matrix of small integers, in f16."""
    header = f"{{'descr': '<f2', 'fortran_order': False, 'shape': ({rows}, {columns}), }}".ljust(117) + "\n"
    values = [i * i % 7 - 3 for i in range(rows * columns)]
    return b"\x93NUMPY\x01\x00" + struct.pack(f"<H118s{len(values)}e", 118, header.encode(), *values)


class GpuPath(CommandTest):
    def on_stand_in(self, *arguments, status=0, **env):
        env = {**LIBRARIES, "KPROF_CACHE_DIR": str(self.folder / "cache"), **env}
        run = self.kprof(*arguments, "--target", "gpu", status=status, env=env)
        self.assertNotIn("the stand-in refuses", run.stderr)
        return run

    def bench(self, *arguments, budget=0, **env):
        run = self.on_stand_in("bench", *arguments, "--budget", budget, "--format", "csv", **env)
        return list(csv.DictReader(io.StringIO(run.stdout)))

    def assert_verified(self, job, vendor):
        with self.subTest(job):
            [row] = self.bench(*job.split())
            self.assertEqual((row["verified"], row["vendor"], row["note"]), ("yes", vendor, ""))

    def test_eval_equals_the_interpreter_under_each_main_loop(self):
        inputs = ("--input", self.write("a.npy", npy(200, 136)), self.write("b.npy", npy(136, 72)))
        self.kprof("eval", "matmul", *inputs, "-o", "wanted.npy", "--target", "interpreter")
        for schedule in (
            "loop=wgmma,tile_m=128,tile_n=64,stages=4",
            "loop=mma,split=3,tile_m=256",
            "cluster=2",
            "stream_k=2",
        ):
            with self.subTest(schedule):
                self.on_stand_in("eval", "matmul", *inputs, "-o", "y.npy", "--schedule", schedule)
                self.assertEqual(
                    (self.folder / "y.npy").read_bytes(), (self.folder / "wanted.npy").read_bytes()
                )

    def test_a_kernel_with_too_few_registers_to_trade_is_refused(self):
        inputs = ("--input", self.write("a.npy", npy(200, 136)), self.write("b.npy", npy(136, 72)))
        options = ("-o", "y.npy", "--schedule", "ping_pong=1")
        run = self.on_stand_in("eval", "matmul", *inputs, *options, status=1, STAND_IN_REGISTERS="160")
        self.assertIn("160 registers a thread, and would wait for ever without 168", run.stderr)

    def test_a_row_has_the_times_of_the_work_alone_and_the_best_heuristic(self):
        [row] = self.bench("matmul", "m=24,n=16,k=8,dtype=bf16")
        self.assertEqual((row["device"], row["target"]), ("Stand-in for a GPU", "sm_90a"))
        times = [int(row[name]) for name in ("generated_ns", "vendor_ns", "vendor_first_ns")]
        self.assertEqual(times, [4_000_000, 8_000_000, 12_000_000])
        self.assertEqual(float(row["speedup"]), 2)

    def test_cublaslt_gets_each_product_rightly(self):
        for job in (
            "matmul m=24,n=16,k=8,ta=1,bias=1,act=relu,dtype=f16",
            "matmul m=5,n=7,k=3,tb=1,bias=1,residual=1",
            "matmul batch=2,3,m=8,n=16,k=24,ta=1,tb=1,bias=1,act=gelu_tanh,dtype=bf16",
            "matmul batch_a=3,m=5,n=8,k=12,tb=1,residual=1,dtype=tf32",
            "matmul batch_b=3,m=1,n=7,k=5,ta=1",
            "matmul m=8,n=4,k=16,tb=1,dtype=i8",
            "matmul m=5,n=8,k=32,tb=1,bias=1,act=relu,dtype=f8e4m3,out=bf16",
            "matmul m=5,n=8,k=32,dtype=f8e4m3",
            "scaled_matmul m=4,n=136,k=144",
            "scaled_matmul m=8,n=8,k=512,out=f32",
            "addmm m=5,n=7,k=3,c_shape=5,7,alpha=2,beta=-0.5,act=relu",
            "sliced_matmul m=9,n=10,k=11,box=1,8,2,7,2,9",
        ):
            self.assert_verified(job, "cuBLASLt 13.0.0, heuristic 2")

    def test_i8_reaches_cublaslt_as_tn_or_the_row_says_why_not(self):
        [fair] = self.bench("matmul", "m=8,n=4,k=16,dtype=i8")
        self.assertEqual((fair["verified"], fair["vendor_ns"], fair["note"]), ("yes", "8000000", ""))
        [uneven] = self.bench("matmul", "m=8,n=4,k=16,dtype=i8,constant_b=0")
        self.assertEqual(uneven["vendor_ns"], "80000000")
        self.assertIn("fast kernels for i8 need", uneven["note"])

    def test_fp8_that_cublaslt_cannot_take_is_timed_alone(self):
        for job, reason in (
            ("matmul m=4,n=8,k=16,tb=1,dtype=f8e5m2", "cannot multiply f8e5m2 by f8e5m2"),
            ("matmul m=4,n=8,k=16,ta=1,dtype=f8e4m3", "only with ta=0"),
            ("matmul m=4,n=8,k=24,tb=1,dtype=f8e4m3", "a multiple of 16 bytes"),
            ("scaled_matmul m=3,n=8,k=16", "m is a multiple of 4"),
        ):
            with self.subTest(job):
                [row] = self.bench(*job.split())
                self.assertEqual((row["verified"], row["speedup"]), ("yes", ""))
                self.assertIn(reason, row["note"])

    def test_an_invalid_argument_is_an_error_and_no_lack_of_kernels(self):
        for jobs in (["matmul", "m=8,n=8,k=8"], ["--suite", "square", "m=8,n=8,k=8"]):
            run = self.on_stand_in("bench", *jobs, "--budget", 0, status=1, STAND_IN_FAULT="invalid value")
            self.assertIn("cuBLASLt could not start", run.stderr)

    def test_an_approximate_activation_is_raced_and_told_but_a_wrong_one_fails(self):
        job = ("matmul", "m=8,n=16,k=8,act=gelu_tanh")
        [row] = self.bench(*job, STAND_IN_FAULT="rough gelu")
        self.assertEqual((row["verified"], float(row["speedup"])), ("yes", 2))
        self.assertIn("the vendor's activation is less exact", row["note"])
        run = self.on_stand_in("bench", *job, "--budget", 0, status=3, STAND_IN_FAULT="no gelu")
        self.assertIn("cuBLASLt 13.0.0 is wrong: Y[", run.stderr)

    def test_an_activation_that_the_vendor_lacks_is_left_out_and_told(self):
        for job in ("matmul m=5,n=7,k=3", "conv2d n=1,h=3,w=3,c=4,f=5,kh=1,kw=1"):
            with self.subTest(job):
                [row] = self.bench(*job.split(), "bias=1,act=gelu,residual=1")
                self.assertEqual((row["verified"], float(row["speedup"]) > 0), ("yes", True))
                self.assertIn("cannot fuse the activation", row["note"])

    def test_cudnn_gets_each_convolution_rightly_and_only_fair_engines_race(self):
        for job, plan in (
            ("conv2d n=2,h=5,w=4,c=8,f=8,kh=3,kw=2,pad=1,0,bias=1,act=relu,residual=1,dtype=f16", 2),
            ("conv2d n=1,h=7,w=6,c=3,f=5,kh=2,kw=3,stride=2,1,dilation=1,2,weights=hwio,act=silu", 3),
            ("conv2d n=1,h=4,w=4,c=4,f=6,kh=3,kw=3,groups=2,weights=hwio,dtype=tf32", 2),
            ("conv2d_grad of=input,n=2,h=5,w=4,c=8,f=16,kh=3,kw=2,stride=2,1,pad=1,dtype=f16", 2),
            ("conv2d_grad of=weights,n=2,h=5,w=4,c=8,f=16,kh=3,kw=2,stride=2,1,pad=1,dtype=f16", 2),
        ):
            self.assert_verified(job, f"cuDNN 0.0.0, mode A, plan {plan}")

    def test_memory_bound_ops_race_a_copy(self):
        self.assert_verified("gather shape=9,16,count=5 --against copy", "copy")
        self.assert_verified("mul shape=6,16,other=6,1,inplace=1,dtype=f16 --against copy", "copy")

    def test_tuning_tries_several_schedules_and_is_kept(self):
        [tuned] = self.bench("add", "shape=6,16", budget=30)
        [kept] = self.bench("add", "shape=6,16", budget=30)
        self.assertEqual((tuned["candidates"], tuned["dropped"]), ("3", "0"))
        self.assertEqual((kept["candidates"], kept["schedule"]), ("1", tuned["schedule"]))

    def trials(self, *arguments, **env):
        [row] = self.bench("add", "shape=6,16", "--against", "copy", "--trials", "t.csv", *arguments, **env)
        return row, list(csv.DictReader(io.StringIO((self.folder / "t.csv").read_text())))

    def test_each_trial_is_kept_with_its_modelled_and_measured_time(self):
        row, trials = self.trials(budget=60)
        self.assertEqual(len({trial["schedule"] for trial in trials}), int(row["candidates"]))
        self.assertEqual([trial["schedule"] for trial in trials if trial["led"] == "yes"], [row["schedule"]])
        for trial in trials:
            self.assertEqual((trial["params"], trial["measured_ns"]), (row["params"], "4000000"))
            self.assertGreater(int(trial["modelled_ns"]), 0)

    def test_a_kernel_that_spills_wins_only_if_all_do(self):
        favourite = self.trials()[0]["schedule"]
        cache = {"KPROF_CACHE_DIR": str(self.folder / "second")}
        row, trials = self.trials(STAND_IN_SPILLS=f"{favourite}\n", **cache)
        self.assertEqual([trial["spilled_bytes"] for trial in trials], ["12", ""])
        self.assertEqual((row["schedule"], row["note"]), (trials[1]["schedule"], ""))
        row, trials = self.trials(STAND_IN_SPILLS="schedule", KPROF_CACHE_DIR=str(self.folder / "third"))
        self.assertEqual((row["schedule"], row["verified"]), (favourite, "yes"))
        self.assertIn("spills registers", row["note"])

    def test_a_run_waits_for_its_turn_on_the_gpu(self):
        job = ("add", "shape=6,16", "--against", "copy")
        self.bench(*job)
        [lock] = (self.folder / "cache/locks").iterdir()
        with ThreadPoolExecutor() as pool, lock.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            run = pool.submit(self.bench, *job)
            self.assertFalse(wait([run], timeout=3).done)
        [row] = run.result()
        self.assertEqual((row["verified"], row["dropped"]), ("yes", "0"))

    def test_a_saving_is_projected_only_on_the_traced_device(self):
        trace = kineto(["ampere_sgemm_128x64_nn"] * 3, deviceProperties=[{"id": 0, "name": "Traced"}])
        self.write("trace.json", trace)
        rows = self.bench("--from", "trace.json")
        self.assertEqual([(row["verified"], row["saving_ns"]) for row in rows], [("yes", "")] * 2)
        rows = self.bench("--from", "trace.json", STAND_IN_NAME="Traced")
        self.assertEqual(rows[0]["saving_ns"], "6000")  # half of three calls of 4 us

    def test_a_missing_library_is_named(self):
        run = self.on_stand_in("bench", "matmul", "m=8,n=8,k=8", status=1, KPROF_CUBLASLT="/nowhere.so")
        self.assertIn("cuBLASLt", run.stderr)


if __name__ == "__main__":
    unittest.main()
