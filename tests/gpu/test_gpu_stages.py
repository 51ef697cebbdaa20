"""Runs every stage of gpu-check against the stand-in, so that no slip in one waits for a GPU.

Each test lists the claims that the stand-in cannot make true. All others must hold, except that no recording
was measured.
"""

import json
import os
import sys
import unittest
from pathlib import Path
from unittest.mock import patch

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "cli"))

import generator_stages as generator  # noqa: E402
import plan  # noqa: E402
import race_stages as races  # noqa: E402
import recorder_stages as recorder  # noqa: E402
from harness import KPROF, CommandTest, rerun_with_torch  # noqa: E402
from stage import HELPERS, Stage  # noqa: E402

rerun_with_torch()

STAND_IN = {
    "WORKLOAD_GPU": "stand-in",
    "FAKE_CUPTI_REAL": os.environ.get("KPROF_TEST_CUPTI", ""),
    "PYTHONPATH": f"{HERE}:{HERE.parent / 'record/fake'}",
    "PYTHONDONTWRITEBYTECODE": "1",
    "OMP_NUM_THREADS": "1",
}
# The stand-in loads a real CUPTI beside itself.
ONE_CUPTI = "there is one CUPTI"


@unittest.skipUnless(os.environ.get("KPROF_TEST_TORCH"), "scripts/test installs PyTorch")
@unittest.skipUnless((HELPERS / "libcupti.so.13").exists(), "built without the CUDA headers")
@patch.dict(os.environ, STAND_IN)
class Stages(CommandTest):
    def assert_holds(self, function, *but, either_way=()):
        stage = Stage(self.folder / "stage")
        stage.folder.mkdir()
        stage.perform(function)
        log = (stage.folder / "log.txt").read_text()
        self.assertNotIn("Traceback", log)
        self.assertTrue(stage.is_finished and stage.checks)
        failed = {claim for claim, holds in stage.checks.items() if not holds}
        measured = {claim for claim in stage.checks if claim.endswith(" was measured")}
        self.assertEqual(failed - set(either_way), {*but, *measured}, log)

    def program(self, name, text):
        path = self.folder / self.write(name, text)
        path.chmod(0o755)
        return path

    def test_every_stage_has_a_test(self):
        self.assertEqual(
            [s.name for s in [plan.GATE, *plan.STAGES] if not hasattr(self, f"test_{s.function.__name__}")],
            [],
        )

    def test_machine(self):
        with patch.object(plan, "PROBE", "print('a stand-in')"):
            self.assert_holds(plan.machine)

    def test_taps(self):
        self.assert_holds(recorder.taps)

    def test_injection(self):
        example = "for _ in range(10):\n with op('aten::mm', [1024, 256], [256, 512]): launch('matmul')"
        self.program("marker_example", f"#!{sys.executable}\nfrom fake_cuda import *\ninit()\n{example}")
        with patch.object(recorder, "HELPERS", self.folder):
            self.assert_holds(recorder.injection, ONE_CUPTI)

    def test_same_as_profiler(self):
        self.assert_holds(
            recorder.same_as_profiler, "the same kernels have the same ops", "the total time is within 10%"
        )

    def test_graphs(self):
        self.assert_holds(recorder.graphs)

    def test_modules(self):
        products = [f"tensor cores in a product of {verdict}" for verdict in ("bf16: yes", "f32: no")]
        self.assert_holds(recorder.modules, "each kernel was scanned", *products)

    def test_streams(self):
        self.assert_holds(recorder.streams)

    def test_full_queue(self):
        self.assert_holds(recorder.full_queue)

    def test_memory(self):
        self.assert_holds(recorder.memory, "it is on the GPU", "it is the step's peak")

    def test_reduce_overhead(self):
        self.assert_holds(recorder.reduce_overhead)

    def test_exit(self):
        self.assert_holds(recorder.exit)

    def test_windows(self):
        self.assert_holds(recorder.windows)

    def test_torchrun(self):
        self.assert_holds(recorder.torchrun)

    def test_workers(self):
        self.assert_holds(recorder.workers)

    def test_nccl(self):
        """Gloo takes NCCL's place, and launches nothing."""
        ranks = ["pair.rank0", "pair.rank1"]
        self.assert_holds(
            recorder.nccl,
            *(f"{file} has each ncclAllReduce with its bytes and group" for file in ["alone", *ranks]),
            *(f"{file} has a kernel for each of three collectives" for file in ranks),
        )

    def test_beside_profiler(self):
        self.assert_holds(recorder.beside_profiler)

    def test_cuda_first(self):
        with patch.object(recorder, "CUDA_FIRST", "import fake_cuda; fake_cuda.init()"):
            self.assert_holds(recorder.cuda_first, ONE_CUPTI)

    def test_shim(self):
        """A CPU build of PyTorch has no NVTX to fall back on."""
        self.assert_holds(recorder.shim, "shapes has shapes arguments", "shapes has FLOPs for addmm")

    def test_overhead(self):
        with patch.object(recorder, "GPU_BOUND", "--device cpu --steps 2 --rounds 1"):
            self.assert_holds(recorder.overhead, either_way=["kprof adds under 1%"])

    def test_soak(self):
        self.assert_holds(recorder.soak)

    @patch.dict(os.environ, CUDA_VISIBLE_DEVICES="")
    def test_intrinsics(self):
        self.assert_holds(generator.intrinsics, "the tests ran, and none was skipped")

    @patch.dict(os.environ, CUDA_VISIBLE_DEVICES="")
    def test_kernels(self):
        self.assert_holds(generator.kernels, "the tests ran, and none was skipped")

    @patch.dict(os.environ, CUDA_VISIBLE_DEVICES="")
    def test_hopper_kernels(self):
        self.assert_holds(generator.hopper_kernels, "the tests ran, and none was skipped")

    @patch.dict(os.environ, CUDA_VISIBLE_DEVICES="")
    def test_fused_kernels(self):
        self.assert_holds(generator.fused_kernels, "the tests ran, and none was skipped")

    def test_loaded_kernels(self):
        self.assert_holds(generator.loaded_kernels)

    def assert_races(self, function, *goals, **variables):
        """One small product on the CPU stands for each suite."""
        kprof = f'#!/bin/sh\n[ $2 = --suite ] && exec echo matmul m=16,n=16,k=16\nexec "{KPROF}" "$@"'
        with (
            patch.multiple(races, KPROF=self.program("kprof", kprof), CLOCKS=["echo"], TARGET="cpu"),
            patch.dict(os.environ, GPU_CHECK_BUDGET="0.1", KPROF_HANG_SECONDS="60", **variables),
        ):
            self.assert_holds(function, either_way=goals)

    def test_race_products(self):
        name = "square+prefill+decode"
        goals = [f"{name} reaches 1.0", f"no shape of {name} is under 0.9"]
        self.assert_races(races.race_products, *goals, "fused reaches 1.1", "fp8 reaches 0.95")

    def test_races_bring_back_their_rows_their_trials_and_one_table(self):
        earlier = str(HERE.parent / "bench/tuning_1.json")
        goals = ("resnet reaches 0.95", "memory reaches 0.8")
        self.assert_races(races.race_others, *goals, GPU_CHECK_TABLE=earlier, GPU_CHECK_JOBS="1")
        files = sorted(file.name for file in (self.folder / "stage").glob("*.*"))
        self.assertEqual(files, ["log.txt", "results.csv", "trials.csv"])
        results, trials = (races.read_rows(self.folder / "stage" / name) for name in files[1:])
        self.assertEqual([row["suite"] for row in results], ["resnet", "memory"])
        self.assertEqual(len(trials), sum(int(row["candidates"]) for row in results))
        entries = json.loads((self.folder / "common/tuning.json").read_text())["entries"]
        self.assertEqual([entry["params"][:4] for entry in entries], ["m=48", "m=16"])

    def test_a_race_judges_only_the_chosen_shapes(self):
        self.assert_races(races.race_products, "fp8 reaches 0.95", GPU_CHECK_SHAPES="^fp8 ")
        self.assertEqual(
            [row["suite"] for row in races.read_rows(self.folder / "stage/results.csv")], ["fp8"]
        )

    def test_race_fused(self):
        self.assert_races(races.race_fused, "attention reaches 0.9", "rows reaches 0.85", "low_bit reaches 3")

    def test_race_others(self):
        self.assert_races(races.race_others, "resnet reaches 0.95", "memory reaches 0.8")


if __name__ == "__main__":
    unittest.main()
