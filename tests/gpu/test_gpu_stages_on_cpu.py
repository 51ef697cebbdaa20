"""Runs some stages of gpu-check with their workloads on the CPU, so that no slip in them waits for a GPU.

What they claim of the host must hold, and what they claim of the GPU must not.
"""

import os
import sys
import unittest
from pathlib import Path
from unittest.mock import patch

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

import recorder_stages
from harness import CommandTest, rerun_with_torch
from stage import Stage

rerun_with_torch()


@unittest.skipUnless(os.environ.get("KPROF_TEST_TORCH"), "scripts/test installs PyTorch")
@patch.dict(os.environ, WORKLOAD_DEVICE="cpu", OMP_NUM_THREADS="1", PYTHONDONTWRITEBYTECODE="1")
class OnCpu(CommandTest):
    def claims_that_hold(self, function):
        stage = Stage(self.folder / "stage")
        stage.folder.mkdir()
        stage.perform(function)
        self.assertNotIn("Traceback", (stage.folder / "log.txt").read_text())
        self.assertIn(False, stage.checks.values())
        return [claim for claim, holds in stage.checks.items() if holds and "is complete" not in claim]

    def test_streams(self):
        self.assertEqual(self.claims_that_hold(recorder_stages.streams), ["the host ran 30 products"])

    def test_workers(self):
        self.assertEqual(
            self.claims_that_hold(recorder_stages.workers),
            ["the loader's workers leave no file", "each worker has its ops"],
        )

    def test_torchrun(self):
        self.assertEqual(
            self.claims_that_hold(recorder_stages.torchrun),
            [
                "ddp has a file for each rank, and no other",
                "ddp.rank0 has three steps",
                "ddp.rank1 has three steps",
            ],
        )

    def test_nccl_with_gloo_in_its_place(self):
        self.assertEqual(
            self.claims_that_hold(recorder_stages.nccl), ["pair has a file for each rank, and no other"]
        )


if __name__ == "__main__":
    unittest.main()
