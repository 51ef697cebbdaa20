"""The Python package, with pandas."""

import os
import typing
import unittest
import warnings
from unittest import mock

import kprof
import pandas as pd
from harness import JOB, KPROF, SAMPLE, VIEWS, CommandTest, kineto

os.environ["KPROF"] = KPROF


class Package(CommandTest):
    def setUp(self):
        super().setUp()
        warnings.filterwarnings("ignore", ".*synthetic", kprof.KprofWarning)

    def test_rows_go_straight_into_pandas(self):
        frame = pd.DataFrame(kprof.report(SAMPLE, by="launch", family="gemm"))
        self.assertEqual((frame.flops.dtype, frame.efficiency.dtype), ("int64", "float64"))
        self.assertEqual(
            frame.groupby("direction").flops.sum().to_dict(),
            {"forward": 824633720832, "backward": 1649267441664},
        )

    def test_the_types_are_those_of_the_programs_columns(self):
        leak = SAMPLE.with_name("cpu_memory.sqlite.gz")
        kinds = {
            kprof.MemoryRow: [
                row for view in ("site", "op", "step", "rank") for row in kprof.memory(leak, view)
            ],
            kprof.MemoryFinding: kprof.memory_advice(leak),
            kprof.Row: [row for view in (*VIEWS, "launch") for row in kprof.report(JOB, by=view)],
            kprof.Finding: kprof.advice(JOB),
            kprof.Idle: kprof.idle(JOB),
            kprof.Change: kprof.diff(JOB, SAMPLE),
        }
        for kind, rows in kinds.items():
            types = typing.get_type_hints(kind)
            self.assertEqual({name for row in rows for name in row}, set(types))
            for row in rows:
                for name, value in row.items():
                    allowed = types[name] | int if isinstance(0.5, types[name]) else types[name]
                    self.assertIsInstance(value, allowed, name)

    def test_options_take_pythons_values(self):
        rows = kprof.report(
            [JOB / "rank3.json.gz", str(JOB / "rank1.json.gz")],
            "timeline",
            step=range(1, 3),
            rank=[1, 3],
            columns=["rank", "step"],
            sort="step:desc",
            top=3,
            module=None,
        )
        self.assertEqual(rows, [{"rank": 1, "step": 2}, {"rank": 3, "step": 2}, {"rank": 1, "step": 1}])

    def test_names_that_look_like_flags_are_names(self):
        path = self.folder / self.write("--top", kineto(["-k"]))
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        self.assertEqual(kprof.report(path.name, "kernel", kernel="-k", columns="kernel"), [{"kernel": "-k"}])

    def test_errors_and_warnings_are_the_programs(self):
        with self.assertRaisesRegex(kprof.KprofError, "^there is no view") as caught:
            kprof.report(SAMPLE, by="layer")
        self.assertEqual(caught.exception.status, 2)
        with self.assertRaisesRegex(kprof.KprofError, "step is empty"):
            kprof.report(SAMPLE, step=[])
        with self.assertRaisesRegex(kprof.KprofError, "there is no output"):
            kprof.report(SAMPLE, output=self.folder / "rows.csv")
        with self.assertWarnsRegex(kprof.KprofWarning, "cut short") as warned:
            kprof.report(self.folder / self.write("t.json", kineto(["k", "k"])[:-30]))
        self.assertEqual(warned.filename, __file__)
        with (
            mock.patch.dict(os.environ, KPROF="no-such-program"),
            self.assertRaisesRegex(kprof.KprofError, "set KPROF"),
        ):
            kprof.report(SAMPLE)

    def test_a_regression_is_raised_with_its_rows(self):
        with self.assertRaisesRegex(kprof.Regression, "above 5%") as caught:
            kprof.diff(SAMPLE, JOB, fail_above="5%")
        self.assertEqual(caught.exception.rows[0]["verdict"], "slower")


if __name__ == "__main__":
    unittest.main()
