"""A recording that is read a stretch at a time gives what it gives when it is read whole."""

import json
import sqlite3
import unittest
from contextlib import closing

from harness import ROOT, VIEWS, CommandTest
from made_up_recordings import bare_launches, inference, training

IN_STRETCHES = ("--memory-limit", "300KB")
REPORTS = [
    (),
    ("--advice", "--format", "json"),
    ("--idle", "--format", "csv"),
    ("--critical-path", "--format", "json"),
    *(("--by", view, "--format", "json") for view in (*VIEWS, "launch")),
]


def damaged(run):
    del run.launches[700]
    kind, name, _, *rest = run.launches[1100]
    run.launches[1100] = (kind, name, None, *rest)
    kind, name, start, *rest = run.launches[1300]
    run.launches[1300] = (kind, name, start + 10**12, *rest)
    run.status = "incomplete"
    run.ranges[1][6] = None  # the range around all steps
    return run


class LongRecordings(CommandTest):
    maxDiff = 2000

    def assert_same(self, path, *options):
        whole = self.kprof("report", path, *options)
        in_stretches = self.kprof("report", path, *options, *IN_STRETCHES)
        self.assertEqual(in_stretches.stderr, whole.stderr)
        lines = in_stretches.stdout.splitlines()
        for line, expected in zip(lines, whole.stdout.splitlines(), strict=False):
            self.assertEqual(line, expected)
        self.assertEqual(len(lines), len(whole.stdout.splitlines()))

    def assert_all_same(self, run, reports=REPORTS):
        path = run.write(self.folder / "run.sqlite")
        for options in reports:
            with self.subTest(options):
                self.assert_same(path, *options)
        return path

    def test_steps_of_the_optimizer_with_one_that_is_slow(self):
        path = self.assert_all_same(training(80, slow={41}))
        self.assertIn("warm-up step 0 and slow step 41", self.kprof("report", path, *IN_STRETCHES).stdout)
        self.assert_same(path, "--format", "html")
        changes = ("whatif", path, "--change=family:gemm=0.3", "--change=graphs")
        self.assertEqual(self.json(*changes, *IN_STRETCHES), self.json(*changes))
        self.assert_same(path, "--within", "fit", "--op", "mm", "--by", "step", "--format", "csv")

    def test_slow_steps_that_recur(self):
        self.assert_all_same(training(80, seed=1, slow={20, 45, 70}))

    def test_marked_steps_that_start_again_with_each_epoch(self):
        self.assert_all_same(training(80, mark=lambda step: f"step {step % 30}", evaluates=30))

    def test_evaluation_within_the_optimizers_steps(self):
        self.assert_all_same(training(80, evaluates=17))

    def test_validation_after_every_step(self):
        self.assert_all_same(training(50, evaluates=1))

    def test_graphs_keep_the_ops_of_their_capture(self):
        path = self.assert_all_same(training(120, graph=True))
        rows = self.kprof(
            "report", path, "--step", "110", "--op", "mm", "-c", "op,calls", "--format", "csv", *IN_STRETCHES
        )
        self.assertEqual(rows.stdout.split(), ["op,calls", "aten::mm,2", "aten::mm,2"])

    def test_a_host_that_runs_far_ahead(self):
        run = training(80, syncs=None, layers=4)
        self.assertGreater(run.streams[7] - run.now, 5 * run.steps[-1][2])
        self.assert_all_same(run)

    def test_the_cpu_alone(self):
        self.assert_all_same(training(80, gpu=False, slow={60}))

    def test_inference(self):
        self.assert_all_same(inference(150, models=("Encoder", "Decoder")))

    def test_format_1_gives_what_format_2_gives(self):
        run = training(100, graph=True)
        old, new = (run.write(self.folder / f"{version}.sqlite", version) for version in (1, 2))
        columns = "start_ns,duration_ns,op,params,module,range,source,direction,step"
        self.assertEqual(self.rows(old, columns, *IN_STRETCHES), self.rows(new, columns))

    def test_the_peaks_of_memory(self):
        run = training(100)
        run.allocations = [
            (call[3], 100, 0, 0, 1, n % 977, 1024, None, None) for n, call in enumerate(run.calls)
        ]
        path = self.assert_all_same(run, [("--by", "step", "--format", "json")])
        self.assertIn("976", self.rows(path, "peak_allocated_bytes", by="step"))

    def test_no_steps(self):
        self.assert_all_same(bare_launches(1500))

    def test_damage_is_counted_once(self):
        path = self.assert_all_same(damaged(training(100)), REPORTS[:-1])
        # A launch without a true start has no place in the order of time.
        columns = "start_ns,duration_ns,op,step,reason"
        self.assertCountEqual(self.rows(path, columns, *IN_STRETCHES), self.rows(path, columns))
        warnings = json.loads(self.kprof("report", path, "--format", "json", *IN_STRETCHES).stdout)[
            "warnings"
        ]
        counts = {warning["counter"]: warning["count"] for warning in warnings}
        for counter in ("missing_kernels", "missing_time", "impossible_start", "unclosed_range"):
            self.assertEqual(counts[counter], 1)

    def test_launches_without_their_calls(self):
        for number, lost in enumerate((slice(200, 400), slice(300, None), slice(250), slice(None))):
            run = training(60)
            del run.calls[lost]
            path = run.write(self.folder / f"{number}.sqlite")
            with self.subTest(lost):
                self.assertEqual(len(self.rows(path, "kind", *IN_STRETCHES)), len(run.launches))
                self.assert_same(
                    path, "--by", "kernel", "-c", "kernel,launches,duration_ns", "--format", "csv"
                )

    def test_all_stretches_find_their_steps_in_the_same_way(self):
        two_models = inference(60, models=("Small",))
        for _ in range(80):
            two_models.forward(3, trains=False, model="Large")
        two_marks = training(80, mark=lambda step: f"step {step}" if step < 20 else f"ProfilerStep#{step}")
        for number, run in enumerate((two_models, two_marks)):
            path = run.write(self.folder / f"{number}.sqlite")
            self.assert_same(path, "--by", "step", "-c", "step,launches,duration_ns", "--format", "csv")

    def test_a_long_evaluation_after_training(self):
        run = training(10)
        for _ in range(400):
            run.forward(2, trains=False)
            run.sync()
        self.assert_all_same(run)

    def test_a_file_that_is_cut_short(self):
        path = training(100).write(self.folder / "run.sqlite")
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 4096 * 9 // 10 * 4096])
        self.assert_same(path, "--by", "kernel", "-c", "kernel,launches,duration_ns", "--format", "csv")

    def test_named_steps(self):
        path = training(80, mark=lambda _: "iteration").write(self.folder / "run.sqlite")
        self.assert_same(path, "--step-range", "iteration", "--by", "step", "--format", "csv")
        self.assert_same(path, "--step-range", "iteration", "--step", "60-62", "--format", "csv")
        self.assert_fails(1, 'no range named "epoch"', "report", path, "--step-range", "epoch", *IN_STRETCHES)

    def test_some_steps(self):
        columns = "start_ns,duration_ns,kernel,op,params,direction,module,source,range,step,exposed_ns"
        for gpu in (True, False):
            path = training(400, gpu=gpu).write(self.folder / f"{gpu}.sqlite")
            for steps in ("0", "350", "3,200-230,398-", "999"):
                with self.subTest(gpu=gpu, steps=steps):
                    self.assert_same(path, "--step", steps, "--by", "op", "--format", "csv")
                    self.assert_same(
                        path, "--step", steps, "--by", "launch", "-c", columns, "--format", "csv"
                    )

    def test_other_steps_are_not_read(self):
        run = training(900)
        next(row for row in run.ranges if row[5] > run.steps[300][1])[6] = -1
        path = run.write(self.folder / "run.sqlite")
        self.assertIn("no valid end", self.kprof("report", path, "--step", "299-301", *IN_STRETCHES).stderr)
        for steps in ("100", "800"):
            self.assertNotIn(
                "no valid end", self.kprof("report", path, "--step", steps, *IN_STRETCHES).stderr
            )

    def exported(self, path, name, *options):
        self.kprof("export", path, "-o", self.folder / name, *options)
        return self.folder / name

    def test_exports(self):
        run = training(100, graph=True, evaluates=40)
        run.status, run.ranges[1][6] = "incomplete", None
        path = run.write(self.folder / "run.sqlite")
        for suffix in ("sqlite", "summary"):
            whole, parts = (self.exported(path, f"{len(o)}.{suffix}", *o) for o in ((), IN_STRETCHES))
            for options in REPORTS[:-1]:
                texts = [
                    self.kprof("report", file, *options).stdout.replace(file.name, "")
                    for file in (whole, parts)
                ]
                self.assertEqual(*texts)

        def views(file):
            with closing(sqlite3.connect(file)) as database:
                names = database.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall()
                return {name: database.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}

        self.assertTrue(views(self.folder / "0.sqlite") == views(self.folder / "2.sqlite"))

    def test_timeline(self):
        def slices(*options):
            events = json.loads(self.exported(path, "timeline.json", *options).read_text())["traceEvents"]
            names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
            kept = (e for e in events if e["ph"] != "M")
            return sorted(
                (e["ts"], e["ph"], e["name"], e.get("dur", 0), names[e["pid"], e["tid"]]) for e in kept
            )

        path = training(100, graph=True).write(self.folder / "run.sqlite")
        self.assertEqual(slices(*IN_STRETCHES), slices())
        self.assertEqual(slices("--step", "40-70", *IN_STRETCHES), slices("--step", "40-70"))

    def test_several_files(self):
        for rank in range(2):
            training(60, seed=rank).write(self.folder / f"{rank}.sqlite")
            with closing(sqlite3.connect(self.folder / f"{rank}.sqlite")) as database, database:
                database.execute("INSERT INTO raw_properties VALUES ('rank', ?), ('world_size', 2)", (rank,))
        for view in ("rank", "launch"):
            self.assert_same(self.folder, "--by", view, "--format", "json")

    def test_a_real_recording(self):
        self.assert_same(ROOT / "sample_traces/cpu_recording.sqlite", "--by", "op", "--format", "csv")


if __name__ == "__main__":
    unittest.main()
