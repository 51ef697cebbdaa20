"""Predictions, against what a simulated job takes once it is really changed."""

import gzip
import json
import random
import shutil
import sqlite3
import unittest
from contextlib import closing
from functools import partial

import made_up_recordings
from harness import JOB, ROOT, SAMPLE, CommandTest
from simulated_job import AUTOGRAD, COMPUTE, OUTPUT, SIDE, Job

CPU_RECORDING = ROOT / "sample_traces/cpu_recording.sqlite"
F32_PRODUCT = {"Input Dims": [[4096, 4096], [4096, 4096]], "Input type": ["float", "float"]}


def training(r, number, mm=1.0, data=1.0, comm=1.0, syncs=True, dispatch=10, slow_rank=None):
    r.load(data * (6000 if number == slow_rank else 1000))
    for _ in range(20):
        r.run("aten::mm", 200 * mm, dispatch=dispatch)
        r.run("aten::relu", 20, dispatch=dispatch)
    with r.on(AUTOGRAD):
        for _ in range(4):
            for _ in range(5):
                r.run("aten::mm", 400 * mm, dispatch=dispatch)
            reduced = r.all_reduce(1200 * comm)
        r.stream_waits(COMPUTE, reduced)
    r.run("aten::add_", 300, dispatch=dispatch)
    if syncs:
        r.item()


class SimulatedTest(CommandTest):
    def whatif(self, trace, *changes, options=()):
        (row,) = self.json("whatif", trace, *(f"--change={change}" for change in changes), *options)["rows"]
        return row

    def assert_predicts(self, step, changes, changed, within=0.02, clocks=(), **settings):
        """`changed` has the keywords that make those changes to the step."""
        before, after = Job(step, **settings), Job(partial(step, **changed), **settings)
        shutil.rmtree(self.folder / "job", ignore_errors=True)
        row = self.whatif(before.write(self.folder / "job", *clocks), *changes)
        self.assertAlmostEqual(row["replayed_ns"] / before.step_ns(), 1, delta=0.02)
        self.assertAlmostEqual(row["predicted_ns"] / after.step_ns(), 1, delta=within, msg=changes)
        return row

    def path(self, trace, *options):
        rows = self.json("report", trace, "--critical-path", *options)["rows"]
        self.assertEqual(
            sum(row["path_ns"] for row in rows), self.whatif(trace, options=options)["replayed_ns"]
        )
        return {(row["kind"], row["name"]): row for row in rows}


class OneRank(SimulatedTest):
    def test_changes_alone_and_together_with_and_without_records_of_the_waits(self):
        cases = [
            (["op:mm=0.5"], {"mm": 0.5}),
            (["op:aten::mm=0.1"], {"mm": 0.1}),
            (["kernel:mm=2"], {"mm": 2}),
            (["family:communication=0"], {"comm": 0}),
            (["family:communication=3"], {"comm": 3}),
            (["data=0"], {"data": 0}),
            (["data=20"], {"data": 20}),
            (["no-syncs"], {"syncs": False}),
            (["no-syncs", "op:mm=0.25", "data=8"], {"syncs": False, "mm": 0.25, "data": 8}),
            (["op:mm=0.5", "op:mm=0.5"], {"mm": 0.25}),
        ]
        for records_waits in (False, True):
            for changes, changed in cases:
                row = self.assert_predicts(training, changes, changed, records_waits=records_waits)
                self.assertEqual(row["inferred_share"], 0 if records_waits else 1)

    def test_a_host_bound_job_gains_from_graphs_and_not_from_kernels(self):
        def step(r, _, mm=1.0, dispatch=100):
            for _ in range(200):
                r.run("aten::mm", 30 * mm, dispatch=dispatch)

        row = self.assert_predicts(step, ["op:mm=0.1"], {"mm": 0.1})
        self.assertEqual((row["change_ns"], row["bound_after"]), (0, "host"))
        row = self.assert_predicts(step, ["graphs"], {"dispatch": 0})
        self.assertEqual((row["bound_before"], row["bound_after"]), ("host", "gpu"))
        self.assert_predicts(step, ["host=0.5"], {"dispatch": 47.5})

    def test_the_lead_that_the_host_has_does_not_hide_that_it_would_be_the_limit(self):
        step = partial(training, syncs=False, dispatch=60)
        row = self.assert_predicts(
            step, ["op:mm=0.05", "family:communication=0"], {"mm": 0.05, "comm": 0}, steps=4
        )
        self.assertEqual(row["bound_after"], "host")

    def test_a_launch_that_waits_for_room_is_not_the_hosts_work(self):
        def step(r, _, mm=1.0):
            for _ in range(1500):
                r.run("aten::mm", 100 * mm)

        self.assert_predicts(step, ["op:mm=0.3"], {"mm": 0.3})
        self.assert_predicts(step, ["op:mm=0"], {"mm": 0}, within=0.1)

    def test_a_wait_that_no_call_shows(self):
        def step(r, _, mm=1.0):
            r.run("aten::mm", 9000 * mm)
            r.now = r.free[COMPUTE] + 2
            r.load(1000)

        self.assertEqual(self.assert_predicts(step, ["op:mm=0.5"], {"mm": 0.5})["inferred_share"], 1)

    def test_a_pageable_copy_holds_the_host(self):
        def step(r, _, mm=1.0):
            r.run("aten::mm", 9000 * mm)
            r.upload(500)
            r.work(3000)

        for factor in (0.2, 2):
            self.assert_predicts(step, [f"op:mm={factor}"], {"mm": factor})

    def test_workers_that_are_behind_take_up_what_the_gpu_gains(self):
        def step(r, _, mm=1.0, period=20_000):
            r.take_from_workers(period)
            r.run("aten::mm", 12_000 * mm)
            r.item()

        self.assertEqual(self.assert_predicts(step, ["op:mm=0.5"], {"mm": 0.5})["bound_after"], "data")
        self.assert_predicts(step, ["op:mm=1.5"], {"mm": 1.5})
        self.assert_predicts(step, ["data=0.5"], {"period": 16_040})  # which halves the wait
        self.assert_predicts(step, ["data=0", "op:mm=0.5"], {"period": 0, "mm": 0.5})

    def test_work_that_is_left_from_before_an_only_step_is_not_the_steps(self):
        def step(r, _):
            for _ in range(10):
                r.run("aten::mm", 1000)

        job = Job(step, steps=2)
        second = next(e["ts"] for e in job.ranks[0].events if e["name"] == "ProfilerStep#1")
        job.ranks[0].events = [e for e in job.ranks[0].events if e["ts"] >= second]
        trace = job.write(self.folder / "job")
        self.assertAlmostEqual(self.whatif(trace, "kernel:*=3")["predicted_ns"], 30e6, delta=3e4)
        self.assertEqual(self.path(trace)["kernel", "aten::mm"]["path_ns"], 10e6)

    def test_an_op_around_others_and_one_between_steps(self):
        def step(r, _, mm=1.0):
            with r.span("autograd::engine::evaluate_function: MmBackward0", "cpu_op"):
                r.run("aten::mm", 4000 * mm)
            with r.span("work"):
                r.run("aten::relu", 1000)

        self.assert_predicts(step, ["op:MmBackward0=0.5"], {"mm": 0.5})
        row = self.whatif("job", "op:mm=0.5", options=("--step-range", "work"))
        self.assertEqual(row["change_ns"], -2_000_000)

    def test_an_engine_that_prepares_a_step_while_the_last_one_runs(self):
        def step(r, _, mm=1.0, thread=None):
            r.run("aten::mm", 9000 * mm, dispatch=3000)
            r.pending = [*getattr(r, "pending", [])[-1:], r.record(COMPUTE)]
            if len(r.pending) == 2:
                with r.on(thread or r.thread):
                    r.host_waits(r.pending[0])

        for thread in (None, OUTPUT):
            for factor in (0.1, 0.5):
                self.assert_predicts(
                    partial(step, thread=thread), [f"op:mm={factor}"], {"mm": factor}, steps=12
                )

    def test_a_recorded_wait_counts_even_if_it_delayed_nothing(self):
        def step(r, _, side=1.0):
            r.run("aten::sort", 1000 * side, SIDE)
            sorted_ = r.record(SIDE)
            r.run("aten::mm", 2000)
            r.run("aten::cumsum", 100, SIDE + 1)
            r.stream_waits(COMPUTE, sorted_)
            r.run("aten::relu", 3000)
            r.item()

        self.assert_predicts(step, ["op:sort=4"], {"side": 4}, records_waits=True)
        self.kprof("export", "job/rank0.json", "-o", "t.sqlite")
        self.assertEqual(self.whatif("t.sqlite", "op:sort=4"), self.whatif("job", "op:sort=4"))

    def assert_predicts_on_two_gpus(self, step):
        """The side stream is moved to a second GPU, where it has the id of the first one's stream."""
        job = Job(step, records_waits=True)
        for event in job.ranks[0].events:
            if event["tid"] == SIDE:
                event.update(pid=1, tid=COMPUTE)
            for key in ("stream", "wait_on_stream"):
                if key in event["args"]:
                    event["args"][key] = COMPUTE
        row = self.whatif(job.write(self.folder / "job"), "op:sort=0.5")
        self.assertAlmostEqual(row["predicted_ns"] / Job(partial(step, sort=0.5)).step_ns(), 1, delta=0.01)

    def test_a_sync_with_a_stream_whose_id_two_gpus_use(self):
        def step(r, _, sort=1.0):
            r.run("aten::mm", 1000)
            r.run("aten::sort", 5000 * sort, SIDE)
            r.work(50)
            r.call("cudaStreamSynchronize", r.free[SIDE], stream=SIDE)
            r.work(2000)

        self.assert_predicts_on_two_gpus(step)

    def test_a_gpu_that_waits_for_another(self):
        def step(r, _, sort=1.0):
            r.run("aten::sort", 5000 * sort, SIDE)
            r.stream_waits(COMPUTE, r.record(SIDE))
            r.run("aten::relu", 3000)
            r.item()

        self.assert_predicts_on_two_gpus(step)

    def test_random_programs(self):
        def step(r, _, seed, mm=1.0):
            chance, events = random.Random(seed), []
            r.run("aten::mm", 500 * mm)
            for _ in range(40):
                stream, what = chance.choice((COMPUTE, COMPUTE, SIDE)), chance.random()
                if what < 0.6:
                    op = chance.choice(("aten::mm", "aten::relu"))
                    r.run(op, chance.randint(50, 900) * (mm if op == "aten::mm" else 1), stream)
                    events.append(r.record(stream))
                elif what < 0.8 and events:
                    r.stream_waits(stream, chance.choice(events[-3:]))
                    r.run("aten::neg", 50, stream)
                elif what < 0.85:
                    r.item()
                else:
                    r.work(chance.randint(100, 1500))

        for seed in range(12):
            factor = (0, 0.5, 3)[seed % 3]
            program = partial(step, seed=seed)
            self.assert_predicts(
                program, [f"op:mm={factor}"], {"mm": factor}, 0.03, records_waits=True, steps=12
            )

    def test_the_path_and_the_slack_of_what_is_hidden(self):
        def step(r, _):
            r.run("aten::mm", 6000)
            r.run("aten::sort", 4000, SIDE)
            r.call("cudaDeviceSynchronize", r.free[COMPUTE])
            r.load(1000)

        job = Job(step).write(self.folder / "job")
        path = self.path(job)
        self.assertEqual(path["kernel", "aten::mm"]["path_ns"], 6_000_000)
        self.assertEqual([row["path_ns"] for (kind, _), row in path.items() if kind == "data"], [1_000_000])
        self.assertNotIn(("kernel", "aten::sort"), path)
        self.assertEqual(
            self.rows(job, "op,slack_ns", "--step", "2", by="op"), ["aten::mm|0", "aten::sort|1985000"]
        )
        self.assertEqual(self.rows(job, "slack_ns", "--step", "2"), ["0", "1985000"])

    def test_changes_of_the_roofline(self):
        def step(r, _):
            r.run("aten::mm", 14_096, kernel="ampere_sgemm_128x64_nn", **F32_PRODUCT)  # half of 19.5 TFLOP/s

        job = Job(step).write(self.folder / "job")
        for changes, speedup, rough in (
            (["roofline"], 2, "no"),
            (["amp"], 312 / 19.5, "yes"),
            (["amp", "roofline"], 2 * 312 / 19.5, "yes"),
            (["device=a100-sxm4-80gb"], 1, "yes"),
            (["device=V100S"], 16.4 / 19.5, "yes"),
        ):
            row = self.whatif(job, *changes)
            self.assertAlmostEqual(row["speedup"] / speedup, 1, delta=0.01, msg=changes)
            self.assertEqual(row["rough"], rough)
        self.assertRegex(
            self.kprof("whatif", job, "--change", "device=H200").stdout, r"(?s)~\d.*By a rough guess"
        )

    def test_a_slow_op_on_the_host(self):
        def step(r, _, cat=1.0):
            with r.span("aten::cat", "cpu_op"):
                r.work(5000 * cat)
            r.run("aten::mm", 2000)
            r.item()

        self.assert_predicts(step, ["op:cat=0.2"], {"cat": 0.2})
        self.assertEqual(self.path("job")["host", "aten::cat"]["path_ns"], 5_000_000)


class Clocks(SimulatedTest):
    def test_a_gpu_clock_that_is_off_or_drifts_changes_no_prediction(self):
        def host_bound(r, _, dispatch=100):
            r.work(600)
            for _ in range(200):
                r.run("aten::mm", 30, dispatch=dispatch)

        def uploading(r, _, mm=1.0):
            r.run("aten::mm", 9000 * mm)
            r.upload(500)
            r.work(3000)

        for step, change, changed, ranks in (
            (training, "op:mm=0.3", {"mm": 0.3}, 1),
            (uploading, "op:mm=0.3", {"mm": 0.3}, 1),
            (host_bound, "graphs", {"dispatch": 0}, 1),
            (partial(training, slow_rank=1), "data=0", {"data": 0}, 2),
        ):
            after = Job(partial(step, **changed), ranks).step_ns()
            for skew in ((-60,), (60,), (-500,), (500,), (-20_000,), (20_000,), (0, 4e-4), (0, -4e-4)):
                row = self.whatif(
                    Job(step, ranks, steps=40).skew(*skew).write(self.folder / f"{ranks}"), change
                )
                self.assertAlmostEqual(row["predicted_ns"] / after, 1, delta=0.01, msg=(change, skew))

    def test_a_sync_shows_a_late_clock_in_a_single_step(self):
        def step(r, _):
            r.run("aten::mm", 9000)
            r.item()
            r.work(3000)

        for offset in (0, 500, 2000):
            row = self.whatif(Job(step, steps=1).skew(offset).write(self.folder / "job"), "op:mm=0.5")
            self.assertAlmostEqual(row["change_ns"], -4.5e6, delta=2e4, msg=offset)

    def test_a_long_copy_call_waited_even_if_its_copy_seems_to_start_just_after(self):
        def step(r, _):
            r.run("aten::mm", 9000)
            r.upload(2)
            r.work(3000)

        row = self.whatif(Job(step).skew(15).write(self.folder / "job"), "op:mm=0.5")
        self.assertAlmostEqual(row["change_ns"], -4.5e6, delta=2e4)

    def test_one_kernel_that_starts_too_early_does_not_set_the_clock(self):
        job = Job(training, steps=12)
        next(event for event in job.ranks[0].events if event["cat"] == "kernel")["ts"] -= 900
        row = self.whatif(job.write(self.folder / "job"), "op:mm=0.3")
        self.assertAlmostEqual(row["predicted_ns"] / Job(partial(training, mm=0.3)).step_ns(), 1, delta=0.01)

    def test_a_steady_lead_of_the_host_is_not_taken_for_a_late_clock(self):
        def step(r, _, mm=1.0):
            r.free[COMPUTE] += 60  # as between two graphs
            r.run("aten::mm", 9000 * mm, dispatch=3000)
            r.pending = [*getattr(r, "pending", [])[-1:], r.record(COMPUTE)]
            if len(r.pending) == 2:
                r.host_waits(r.pending[0])

        job = Job(step, steps=12)
        job.ranks[0].events = [e for e in job.ranks[0].events if e["ts"] > job.ranks[0].step_ends[1]]
        after = Job(partial(step, mm=0.5), steps=12).step_ns()
        row = self.whatif(job.write(self.folder / "job"), "op:mm=0.5")
        self.assertAlmostEqual(row["predicted_ns"] / after, 1, delta=0.01)


class Ranks(SimulatedTest):
    def test_a_straggler_sets_the_step_whatever_the_clocks(self):
        step = partial(training, slow_rank=2)
        for clocks in ((), (7e6,), (3000, 2)):
            for changes, changed in (
                (["data=0"], {"data": 0}),
                (["family:communication=0"], {"comm": 0}),
                (["op:mm=0.3"], {"mm": 0.3}),
                (["no-syncs"], {"syncs": False}),
            ):
                self.assert_predicts(step, changes, changed, ranks=4, clocks=clocks)
        loading = next(row for (kind, _), row in self.path("job").items() if kind == "data")
        self.assertEqual(loading["rank"], 2)
        self.assertAlmostEqual(loading["path_ns"], 6e6, delta=6e4)

    def test_ranks_that_are_late_in_turn_both_count(self):
        def step(r, number, sort=1.0):
            for late in (0, 1):
                r.run(
                    ("aten::sort", "aten::topk")[late],
                    (5000 if number == late else 1000) * (1 if late else sort),
                )
                r.stream_waits(COMPUTE, r.all_reduce(200))
            r.run("aten::add_", 50)

        self.assert_predicts(step, ["op:sort=0.1"], {"sort": 0.1}, ranks=2)
        path = self.path("job")
        self.assertEqual([path["kernel", op]["rank"] for op in ("aten::sort", "aten::topk")], [0, 1])
        self.assertAlmostEqual(path["collective", "all_reduce"]["path_ns"], 400_000, delta=4000)

    def test_groups_stay_apart(self):
        def step(r, number, data=1.0):
            r.item()
            r.load(data * (6000 if number == 3 else 100))
            for _ in range(4):
                r.run("aten::mm", 800)
                r.stream_waits(COMPUTE, r.all_reduce(100, ("tensor", number // 2)))
            r.stream_waits(COMPUTE, r.all_reduce(900, ("data", number % 2)))
            r.run("aten::add_", 50)

        for clocks in ((), (7e6, 2)):
            self.assert_predicts(step, ["data=0"], {"data": 0}, ranks=4, clocks=clocks)

    def test_what_bounds_the_step_is_that_of_all_ranks_together(self):
        def step(r, number):
            r.steps = getattr(r, "steps", 0) + 1
            r.load(9000 if r.steps % 3 == number else 100)
            r.run("aten::mm", 4000)
            r.stream_waits(COMPUTE, r.all_reduce(300))
            r.run("aten::add_", 50)
            r.item()

        job = Job(step, ranks=3, steps=7).write(self.folder / "job")
        notes = self.json("whatif", job, "--change=op:mm=0.5")["notes"]
        self.assertRegex(notes[0], r"6[67]\.\d% of its critical path is data loading")
        self.assertRegex(notes[1], r"7[89]\.\d% of its critical path is data loading")

    def test_the_figures_are_those_of_the_steps_that_ranks_share(self):
        def step(r, number):
            r.steps = getattr(r, "steps", 0) + 1
            r.load(1500 if number == 1 and r.steps < 30 else 100)
            r.run("aten::mm", 4000)
            r.all_reduce(300)
            r.call("cudaDeviceSynchronize", r.free[SIDE])

        job = Job(step, ranks=2, steps=100)
        row = self.whatif(job.write(self.folder / "job"), "data=0")
        self.assertEqual(
            (row["steps"], row["measured_ns"], row["change_ns"]), (2 * 64, job.step_ns(), -100_000)
        )

    def test_the_advice_on_a_straggler_is_its_cause_and_not_the_wait(self):
        job = Job(partial(training, slow_rank=2), ranks=4).write(self.folder / "job")
        rows = {row["rule"]: row for row in self.json("report", job, "--advice")["rows"]}
        self.assertAlmostEqual(rows["data_loading"]["saving_ns"], 6e6, delta=1e5)
        self.assertAlmostEqual(rows["exposed_collectives"]["saving_ns"], 1.2e6, delta=1e5)

    def test_summaries_give_the_same_and_do_not_grow_with_the_launches(self):
        def step(r, number, kernels):
            for _ in range(12):
                r.item()
                for _ in range(kernels):
                    r.run("aten::mm", (9000 + 900 * number) / kernels, dispatch=1)
                r.stream_waits(COMPUTE, r.all_reduce(500))
            r.run("aten::add_", 50)

        sizes = []
        for kernels in (100, 700):
            job = Job(partial(step, kernels=kernels), ranks=2).write(self.folder / "job")
            for rank in (0, 1):
                self.write(f"summaries/{rank}.summary", "")
                self.kprof(
                    "export", job / f"rank{rank}.json", "--change=op:MM=.5", "-o", f"summaries/{rank}.summary"
                )
            self.assertEqual(self.whatif("summaries", " op:MM = 0.50"), self.whatif(job, "op:MM=0.5"))
            for view in ("--critical-path", "--advice"):
                self.assertEqual(self.json("report", "summaries", view), self.json("report", job, view))
            sizes.append((self.folder / "summaries/0.summary").stat().st_size)
        self.assertLess(sizes[1], 1.5 * sizes[0])
        self.assert_fails(2, "that it was exported with", "whatif", "summaries", "--change=graphs")
        self.assert_fails(
            2, "that it was exported with", "export", "summaries", "--change=amp", "-o", "t.summary"
        )

    def unmatched(self, step, other):
        job = Job(step).write(self.folder / "job")
        trace = json.loads((Job(other).write(self.folder / "other") / "rank0.json").read_text())
        (job / "rank1.json").write_text(json.dumps({**trace, "distributedInfo": {"rank": 1}}))
        return job

    def test_collectives_that_do_not_match_make_a_prediction_rough(self):
        slight = partial(training, comm=0.3, data=3)
        for other in (partial(slight, mm=3), lambda r, n: (slight(r, n), r.all_reduce(10))):
            job = self.unmatched(slight, other)
            row = self.whatif(job, "data=0")
            self.assertAlmostEqual(row["change_ns"], -3e6, delta=1e4)
            self.assertEqual(row["rough"], "yes")
            self.assertIn("do not match", row["reason"])
            self.assertIn("up to ~3.00 ms", self.kprof("report", job, "--advice").stdout)

    def test_long_waits_for_ranks_that_do_not_match_leave_only_the_path(self):
        job = self.unmatched(training, lambda r, _: r.all_reduce(9000))
        row = self.whatif(job, "op:mm=0.5")
        self.assertIsNone(row["predicted_ns"])
        self.assertIn("pipeline", row["reason"])
        self.assertIn(("collective", "all_reduce"), self.path(job))


class Advice(SimulatedTest):
    def test_each_saving_is_what_its_change_predicts(self):
        for trace in (JOB, Job(partial(training, dispatch=300, data=4)).write(self.folder / "job")):
            rows = self.json("report", trace, "--advice")["rows"]
            self.assertGreater(len(rows), 2)
            self.assertEqual(rows, sorted(rows, key=lambda row: -row["saving_ns"]))
            for count, row in enumerate(rows, 1):
                alone = self.whatif(trace, row["whatif"])
                together = self.whatif(trace, *(each["whatif"] for each in rows[:count]))
                self.assertAlmostEqual(row["saving_ns"], -alone["change_ns"], delta=2, msg=row["rule"])
                self.assertAlmostEqual(row["cumulative_ns"], -together["change_ns"], delta=2, msg=row["rule"])

    def test_a_summary_from_before_replays_keeps_its_savings(self):
        old = ROOT / "tests/cli/data/format_1.summary"
        rows = self.json("report", old, "--advice")["rows"]
        self.assertTrue(rows and all(row["saving_ns"] > 0 and row["cumulative_ns"] is None for row in rows))
        self.assert_fails(2, "older than the replay", "report", old, "--critical-path")
        self.assert_fails(2, "older than the replay", "whatif", old)


class Formats(SimulatedTest):
    """In each trace, a kernel on stream 7 waits for one on stream 20 that has long ended."""

    CALLS = (
        (1, "cudaLaunchKernel"),
        (2, "cudaEventRecord"),
        (3, "cudaLaunchKernel"),
        (4, "cudaStreamWaitEvent"),
    )
    CALLS += ((5, "cudaLaunchKernel"), (6, "cudaLaunchKernel"))
    # The correlation, name, stream, start and duration.
    KERNELS = (
        (1, "side", 20, 20, 1000),
        (3, "a", 7, 40, 2000),
        (5, "later", 20, 1021, 500),
        (6, "b", 7, 2041, 3000),
    )

    def assert_follows_the_wait(self, trace):
        row = self.whatif(trace, "kernel:side=4")
        self.assertEqual(row["inferred_share"], 0)
        self.assertAlmostEqual(row["change_ns"], 1_980_000, delta=2000)

    def test_nsys_of_either_age(self):
        names = sorted({name for _, name in self.CALLS} | {kernel[1] for kernel in self.KERNELS})
        for use in (None, 9):
            event = {"globalPid": 1 << 24, "eventId": 3, "eventSyncId": use}
            calls = [
                {
                    "start": 10_000 * n,
                    "end": 10_000 * n + 4000,
                    "correlationId": n,
                    "nameId": names.index(name),
                }
                for n, name in self.CALLS
            ]
            kernels = [
                {
                    "correlationId": n,
                    "demangledName": names.index(name),
                    "streamId": stream,
                    "start": 1000 * start,
                }
                | {"end": 1000 * (start + time), "deviceId": 0, "globalPid": 1 << 24}
                for n, name, stream, start, time in self.KERNELS
            ]
            trace = self.database(
                f"{use}.sqlite",
                StringIds=[{"id": i, "value": name} for i, name in enumerate(names)],
                CUPTI_ACTIVITY_KIND_RUNTIME=[call | {"globalTid": (1 << 24) + 1} for call in calls],
                CUPTI_ACTIVITY_KIND_KERNEL=kernels,
                CUPTI_ACTIVITY_KIND_CUDA_EVENT=[event | {"correlationId": 2, "streamId": 20}],
                CUPTI_ACTIVITY_KIND_SYNCHRONIZATION=[event | {"correlationId": 4, "streamId": 7}],
            )
            self.assert_follows_the_wait(trace)
            self.assert_follows_the_wait(
                self.write("t.gz", gzip.compress((self.folder / trace).read_bytes()))
            )

    def recording(self, calls, kernels, dependencies=(), graph_edges=()):
        """A kernel's place in the list, from 1, is its node in a graph."""
        (self.folder / "r.sqlite").unlink(missing_ok=True)
        with closing(sqlite3.connect(self.folder / "r.sqlite")) as db, db:
            db.executescript(made_up_recordings.schema_of(2) + "PRAGMA application_id = 0x4B505246;")
            db.execute("PRAGMA user_version = 2")
            db.execute("INSERT INTO raw_properties VALUES ('status', 'complete')")

            def text(value):
                return db.execute("INSERT INTO raw_strings (value) VALUES (?)", [value]).lastrowid

            for n, name in calls:
                db.execute(
                    "INSERT INTO raw_calls VALUES (?, ?, 1, ?, 4000, NULL, NULL)", [n, text(name), 10_000 * n]
                )
            for node, (n, name, stream, start, time) in enumerate(kernels, 1):
                db.execute(
                    "INSERT INTO raw_launches (kind, device, correlation, name, stream, start, duration, "
                    "graph, graph_node) VALUES (0, 0, ?, ?, ?, ?, ?, ?, ?)",
                    [n, text(name), stream, 1000 * start, 1000 * time, 1 if graph_edges else None, node],
                )
            db.executemany("INSERT INTO raw_dependencies VALUES (?, ?, 0, ?, 1, ?, 0)", dependencies)
            db.executemany("INSERT INTO raw_graph_edges VALUES (?, ?)", graph_edges)
        return "r.sqlite"

    def test_a_recording_and_its_export(self):
        self.assert_follows_the_wait(
            self.recording(self.CALLS, self.KERNELS, [(2, 0, 20, None), (4, 1, 7, 2)])
        )
        self.kprof("export", "r.sqlite", "-o", "e.sqlite")
        self.assert_follows_the_wait("e.sqlite")

    def test_a_graphs_edges_lead_through_empty_nodes_and_their_cycles_end(self):
        nodes = [(1, *kernel[1:]) for kernel in self.KERNELS]
        edges = [(1, 90), (90, 4), (2, 4), (1, 3), (91, 1), (91, 2), (90, 91), (91, 90), (4, 4)]
        row = self.whatif(
            self.recording([(1, "cudaGraphLaunch")], nodes, graph_edges=edges[:6]), "kernel:side=4"
        )
        self.assertAlmostEqual(row["change_ns"], 1_980_000, delta=2000)
        row = self.whatif(self.recording([(1, "cudaGraphLaunch")], nodes, graph_edges=edges), "kernel:side=4")
        self.assertGreaterEqual(row["change_ns"], 1_978_000)

    def test_waits_for_each_other_and_for_nothing_end(self):
        dependencies = [(2, 1, 20, 4), (4, 1, 7, 2), (6, 2, 7, 99), (99, 0, 7, None)]
        row = self.whatif(self.recording(self.CALLS, self.KERNELS, dependencies), "kernel:b=0.5")
        self.assertEqual(row["change_ns"], -1_500_000)

    def test_on_the_cpu_an_op_takes_those_inside_it_along(self):
        path = self.path(CPU_RECORDING)
        row = self.whatif(CPU_RECORDING, "op:aten::linear=0")
        self.assertAlmostEqual(-row["change_ns"] / path["host", "aten::linear"]["path_ns"], 1, places=3)


class BadInput(SimulatedTest):
    def test_a_trace_that_lost_much_of_each_step_gets_no_prediction(self):
        job = Job(partial(training, data=9, syncs=True))
        job.ranks[0].events = [e for e in job.ranks[0].events if e["name"] != "mm" or e["dur"] < 300]
        trace = job.write(self.folder / "job")
        row = self.whatif(trace, "data=0")
        self.assertEqual((row["predicted_ns"], row["speedup"]), (None, None))
        self.assertLess(row["replayed_ns"], 0.9 * row["measured_ns"])
        self.assertIn("more than 2% off in 5 of 5 steps", row["reason"])
        self.assertIn("Nothing is predicted", self.kprof("whatif", trace, "--format=csv").stderr)
        self.assertEqual(self.json("report", trace, "--critical-path")["rows"], [])
        findings = self.json("report", trace, "--advice")["rows"]
        self.assertEqual({(row["saving_ns"], row["reason"]) for row in findings}, {(None, row["reason"])})
        self.assertIn("the advice has no savings", self.kprof("report", trace).stdout)

    def test_a_change_that_matches_nothing_lists_what_would(self):
        job = Job(partial(training, syncs=False)).write(self.folder / "job")
        for change, listed in (
            ("op:matmul=0.5", "these would: op:aten::mm=F, op:all_reduce=F, "),
            ("kernel:gemm=0", "these would: kernel:mm=F, kernel:ncclDevKernel_AllReduce"),
            ("family:conv=0", "these would: family:gemm=F, family:communication=F"),
            ("module:blocks=0", "family:gemm=F"),
            ("no-syncs", "data=F"),
            ("amp", "graphs"),
            ("advice:misaligned", "these would: advice:exposed_collectives"),
        ):
            run = self.kprof("whatif", job, "--change=data=0", f"--change={change}", status=2)
            self.assertRegex(run.stderr, f"--change {change} matches nothing.*{listed}")

    def test_mistakes_are_told_before_anything_is_read(self):
        for change, message in (
            ("graph", "graphs"),
            ("", "--change takes op:NAME=F, "),
            ("graphs=2", "is not of the form graphs"),
            ("op:mm", "is not of the form op:NAME=F"),
            ("op:=2", "is not of the form op:NAME=F"),
            ("data", "is not of the form data=F"),
            ("family:matmul=0", "the families are"),
            ("device=Abacus", "give them with --peaks"),
            ("device=A100", "could be several devices: NVIDIA A100"),
            *(
                (f"host={factor}", "from 0 to a million")
                for factor in ("-1", "nan", "inf", "1e7", "50%", "0,5", "")
            ),
        ):
            self.assert_fails(2, message, "whatif", "missing.json", "--change", change)
        self.assert_fails(2, "only once", "whatif", SAMPLE, "--change=device=T4", "--change=device=L4")
        self.assert_fails(2, "only a summary takes", "export", SAMPLE, "--change=amp", "-o", "t.sqlite")
        self.assert_fails(1, "no chosen step", "whatif", SAMPLE, "--step=99")


if __name__ == "__main__":
    unittest.main()
