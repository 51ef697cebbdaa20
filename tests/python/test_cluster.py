"""The Python package on a real Dask cluster of local processes."""

import logging
import os
import shutil
import unittest
import warnings
from unittest import mock

import dask
import kprof
from distributed import Client, LocalCluster
from harness import JOB, KPROF, VIEWS, CommandTest

os.environ["KPROF"] = KPROF

# Stands in for the program on the workers. It kills the worker that runs it, once or every time.
KILLER = """#!/bin/sh
case "$*" in
export*rank7.json.gz) mkdir '{folder}/killed' 2>/dev/null && kill -9 $PPID ;;
export*poison*) kill -9 $PPID ;;
esac
exec '{kprof}' "$@"
"""


class Cluster(CommandTest):
    def setUp(self):
        super().setUp()
        warnings.filterwarnings("ignore", ".*synthetic", kprof.KprofWarning)
        killer = self.folder / self.write("killer", KILLER.format(folder=self.folder, kprof=KPROF))
        killer.chmod(0o755)
        self.enterContext(dask.config.set({"distributed.scheduler.allowed-failures": 1}))
        self.enterContext(mock.patch.dict(os.environ, KPROF=str(killer)))
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address=None,
            silence_logs=logging.CRITICAL,
            local_directory=str(self.folder / "dask"),
        )
        self.client = self.enterContext(Client(self.enterContext(cluster)))

    def test_the_rows_are_exactly_the_direct_ones(self):
        for view in VIEWS:
            self.assertEqual(kprof.report(JOB, view, client=self.client), kprof.report(JOB, view))
        peaks = self.folder / self.write("my.peaks", "[NVIDIA H100 80GB HBM3]\nbf16 = 800\n")
        options = {
            "family": "gemm",
            "step": range(2, 4),
            "rank": [0, 2],
            "top": 3,
            "sort": "flops",
            "peaks": os.path.relpath(peaks),
        }
        self.assertEqual(kprof.report(JOB, client=self.client, **options), kprof.report(JOB, **options))
        self.assertEqual(kprof.advice(JOB, client=self.client), kprof.advice(JOB))
        self.assertEqual(kprof.critical_path(JOB, client=self.client), kprof.critical_path(JOB))
        for change in (None, "data=0", ["graphs", "family:gemm=0.5", "advice:unfused_attention"]):
            self.assertEqual(kprof.whatif(JOB, change, client=self.client), kprof.whatif(JOB, change))
        with self.assertRaisesRegex(kprof.KprofError, "matches nothing.*op:aten::addmm=F"):
            kprof.whatif(JOB, "op:conv2d=0", client=self.client)
        with self.assertRaisesRegex(kprof.KprofError, "the families are"):
            kprof.report(JOB, client=self.client, family="matmul")

    def test_an_archive_goes_to_one_worker(self):
        archive = shutil.make_archive(self.folder / "job", "zip", JOB)
        for path in (archive, os.path.relpath(archive)):
            self.assertEqual(kprof.report(path, client=self.client), kprof.report(JOB))

    def test_a_worker_that_is_killed_midway_costs_nothing(self):
        job = self.folder / self.job("job", [1] * 10 + [1.1, 1], layers=1)
        rows = kprof.report(job, "rank", client=self.client)
        self.assertTrue((self.folder / "killed").exists())
        self.assertEqual(rows, kprof.report(job, "rank"))
        self.assertEqual([row["rank"] for row in rows if row["straggler"] == "yes"], [10])

    def test_a_bad_file_and_one_that_kills_every_worker_cost_only_themselves(self):
        bad = [self.folder / self.write(name, "hello") for name in ("notes.txt", "poison.json")]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", kprof.KprofWarning)
            rows = kprof.report([JOB, *bad], "rank", client=self.client)
        self.assertEqual(rows, kprof.report(JOB, "rank"))
        messages = "\n".join(str(warning.message) for warning in caught)
        self.assertIn("notes.txt: left out of the report (it is not a trace", messages)
        self.assertIn("poison.json: left out of the report (each worker that read it died)", messages)


if __name__ == "__main__":
    unittest.main()
