"""`kprof export`: databases, timelines and stored summaries."""

import ctypes
import gzip
import json
import re
import sqlite3
import unittest
from collections import Counter, defaultdict
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from harness import JOB, ROOT, SAMPLE, VIEWS, CommandTest, kineto

DATA = ROOT / "tests/cli/data"
RANK = JOB / "rank2.json.gz"


def content_of(summary):
    frame = summary.read_bytes().partition(b"\n")[2]
    text = ctypes.create_string_buffer(1 << 24)
    sizes = ctypes.c_size_t(len(text)), ctypes.c_size_t(len(frame))
    size = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(text, sizes[0], frame, sizes[1])
    return json.loads(text[:size])


class Database(CommandTest):
    def query(self, sql, name="t.sqlite"):
        with closing(sqlite3.connect(self.folder / name)) as db, db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(sql)]

    def test_its_views_are_the_reports(self):
        self.kprof("export", RANK, "-o", "t.sqlite")
        choices = {f"by_{view}": ["--by", view] for view in VIEWS}
        choices |= {"launches": ["--by", "launch"], "advice": ["--advice"], "idle": ["--idle"]}
        for view, choice in choices.items():
            self.assertEqual(
                self.query(f"SELECT * FROM {view}"), self.json("report", RANK, *choice)["rows"], view
            )

    def test_every_format_warns_of_lost_work_and_names_a_wrong_step_range(self):
        trace = json.loads(kineto(["kept", "lost"]))
        trace["traceEvents"] = [event for event in trace["traceEvents"] if event["name"] != "lost"]
        path = self.write("trace.json", json.dumps(trace))
        for output in ("t.sqlite", "t.json", "t.summary"):
            self.assertEqual(self.kprof("export", path, "-o", output).stderr.count("1 kernel launched"), 1)
            refused = self.kprof("export", path, "-o", output, "--step-range", "loop", status=1)
            self.assertIn('trace.json: it has no range named "loop"', refused.stderr)

    def test_report_reads_it_as_it_read_the_trace(self):
        for trace in [RANK, *(ROOT / "sample_traces").glob("cpu_*.[js][sq]*")]:
            self.kprof("export", trace, "-o", "t.sqlite")
            for choice in (["--by", "launch"], ["--by", "timeline"], ["--idle"]):
                ours, theirs = (
                    self.kprof("report", path, *choice, "--format", "json").stdout.replace(
                        Path(path).name, ""
                    )
                    for path in ("t.sqlite", trace)
                )
                self.assertEqual(ours, theirs)

    def test_it_keeps_no_metadata(self):
        self.kprof(
            "export", self.write("t.json", kineto(["k"], environment="TOKEN=hunter2")), "-o", "t.sqlite"
        )
        self.assertNotIn(b"hunter2", (self.folder / "t.sqlite").read_bytes())

    def test_edited_tables_cost_only_their_rows(self):
        self.kprof("export", SAMPLE, "-o", "t.sqlite")
        self.query("DELETE FROM trace_threads")
        self.query("UPDATE trace_spans SET name = 99999, arguments = 99999, kind = id % 7 WHERE id % 2")
        self.query("UPDATE trace_activities SET capture = 99999, kind = 77")
        self.assertEqual(self.rows("t.sqlite", "kernel,duration_ns"), self.rows(SAMPLE, "kernel,duration_ns"))


def with_stakes(summary):
    for merged in summary["findings"]:
        merged["best_stake"] = merged.pop("best_saving")
        merged["finding"]["stake"] = merged["finding"].pop("saving")


def with_type_apart(summary):
    """Older summaries have a piece of work's type and transpositions among its params."""
    for name, _ in summary["step_costs"]:
        params = dict(re.findall(r"(\w+)=([^=]*?)(?=,\w+=|$)", name["params"]))
        name["dtype"] = params.pop("dtype", "")
        name["params"] = ",".join(
            f"{key}={value}" for key, value in params.items() if key not in ("ta", "tb")
        )


class Versions(CommandTest):
    def stored(self):
        database = gzip.decompress((DATA / "format_1.sqlite.gz").read_bytes())
        return self.write("1.sqlite", database), self.write(
            "1.summary", (DATA / "format_1.summary").read_bytes()
        )

    def test_a_database_of_version_1_still_opens(self):
        path, _ = self.stored()
        self.assertEqual(
            self.rows(path, "family,calls,flops", "--top", "1", by="family"), ["gemm|24|2473901162496"]
        )
        self.assertEqual(
            self.rows(path, "step,launches,compute_ns", by="step"), ["0|26|3368160", "1|26|3368160"]
        )
        self.assertIn("SYNTHETIC", self.kprof("report", path).stdout)

    def test_a_summary_of_version_1_still_opens(self):
        _, path = self.stored()
        text = self.kprof("report", path).stdout
        for part in ("MFU 24.3%", "Straggler: rank 2", "sequence length, 257: up to 2.58 ms per step"):
            self.assertIn(part, text)

    def assert_has_all_of(self, new, old, place="summary"):
        if isinstance(old, dict):
            for name in old:
                self.assertIn(name, new, place)
                self.assert_has_all_of(new[name], old[name], f"{place}.{name}")
        elif isinstance(old, list):
            self.assertGreaterEqual(len(new), len(old), place)
            for i, item in enumerate(old):
                self.assert_has_all_of(new[i], item, f"{place}[{i}]")
        else:
            self.assertEqual(new, old, place)

    def test_no_field_of_a_summary_of_version_1_is_lost(self):
        _, path = self.stored()
        self.kprof("export", path, "-o", "again.summary")
        new, old = content_of(self.folder / "again.summary"), content_of(self.folder / path)
        for new_file, old_file in zip(new["files"], old["files"], strict=True):
            self.assertEqual([step["step"] for step in new_file["left_out"]], old_file.pop("warm_up_steps"))

        with_type_apart(old)
        with_stakes(old)
        by_step, by_kernel = Counter(), Counter()
        for name, cost in new["step_costs"]:
            kernel = name.pop("kernel")
            for step, time in cost["duration_by_step"]:
                by_step[str(sorted(name.items())), step] += time
                by_kernel[str(sorted(name.items())), kernel] += time
        for name, cost in old.pop("step_costs"):
            for step, time in cost["duration_by_step"]:
                self.assertEqual(by_step[str(sorted(name.items())), step], time)
            for kernel, time in cost["duration_by_kernel"].items():
                self.assertAlmostEqual(by_kernel[str(sorted(name.items())), kernel], time, delta=3)

        old["groupings"]["steady_ops"] = old["groupings"].pop("op_or_kernel")
        groups = [group for grouping in old["groupings"].values() for group in grouping]
        for group in (*groups, *old["modules"], old["overview"]):
            for time in ("matrix_duration", "unrated_matrix_duration"):
                group["totals"]["steady"][time] = group["totals"].pop(time)
        self.assert_has_all_of(new, old)

    def test_a_summary_of_version_2_opens_and_no_field_is_lost_or_renamed(self):
        path = DATA / "format_2.summary"
        text = self.kprof("report", path).stdout
        for part in ("MFU 24.3%", "Straggler: rank 2", "median of 3, without warm-up step 0", "Time/step"):
            self.assertIn(part, text)
        self.kprof("export", path, "-o", "again.summary")
        new, old = content_of(self.folder / "again.summary"), content_of(path)
        with_type_apart(old)
        with_stakes(old)
        for summary in (new, old):
            summary["step_costs"].sort(key=lambda entry: sorted(entry[0].items()))
        self.assert_has_all_of(new, old)

    def test_a_summary_of_version_2_keeps_its_replays(self):
        path = DATA / "format_2_replays.summary"
        self.kprof("export", path, "-o", "again.summary")
        self.assert_has_all_of(content_of(self.folder / "again.summary"), content_of(path))
        self.assertIn("It would take 9.45 ms", self.kprof("whatif", path, "--change=data=0").stdout)

    def test_a_later_version_is_refused_by_name(self):
        database, summary = self.stored()
        with closing(sqlite3.connect(self.folder / database)) as db:
            db.execute("PRAGMA user_version = 2")
        self.assert_fails(
            1,
            "1.sqlite: it is an export in format version 2, and this kprof reads version 1",
            "report",
            database,
        )
        self.write(summary, (self.folder / summary).read_bytes().replace(b"summary 1", b"summary 3", 1))
        self.assert_fails(1, "1.summary: it is a summary in format version 3", "report", summary)

    def test_a_damaged_summary_is_refused(self):
        whole = (DATA / "format_1.summary").read_bytes()
        flipped = whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]
        for content in (whole[:14], whole[:-5], flipped, whole.replace(b"summary 1", b"summary x", 1)):
            self.assert_fails(1, "damaged", "report", self.write("bad.summary", content))


class Timeline(CommandTest):
    def events(self, trace, *options):
        self.kprof("export", trace, "-o", "out.json", *options)
        return json.loads((self.folder / "out.json").read_text(), parse_float=Decimal)["traceEvents"]

    def test_each_kernel_has_its_time_its_op_and_its_figures(self):
        launches = [event for event in self.events(RANK) if event.get("cat") == "launch"]
        rows = self.json("report", RANK, "--by", "launch")["rows"]
        self.assertEqual(
            [
                (
                    1000 * e["ts"],
                    1000 * e["dur"],
                    e["args"]["op"],
                    e["args"].get("flops"),
                    float(e["args"].get("efficiency", 0)),
                )
                for e in launches
            ],
            [(r["start_ns"], r["duration_ns"], r["op"], r["flops"], r["efficiency"] or 0) for r in rows],
        )

    def test_slices_on_a_track_nest_as_perfetto_needs(self):
        overlapping = self.write("t.json", kineto(["a", "b", "c"]).replace(b'"dur": 4', b'"dur": 150'))
        for trace in (overlapping, RANK):
            open_ends = defaultdict(list)
            for event in self.events(trace):
                if event["ph"] == "X":
                    ends = open_ends[event["pid"], event["tid"]]
                    ends[:] = [end for end in ends if end > event["ts"]] + [event["ts"] + event["dur"]]
                    self.assertEqual(ends, sorted(ends, reverse=True))

    def test_a_filter_cuts_the_host_too(self):
        events = self.events(RANK, "--step", "2")
        self.assertEqual(
            [e["name"] for e in events if e["name"].startswith("ProfilerStep")], ["ProfilerStep#2"]
        )
        counts = {
            kind: sum(e["ph"] == kind or e.get("cat") == kind for e in events)
            for kind in ("launch", "s", "f")
        }
        self.assertEqual(set(counts.values()), {len(self.rows(RANK, "kernel", "--step", "2"))})


class Mistakes(CommandTest):
    def test_leave_no_file(self):
        self.assert_fails(2, "add --format", "export", SAMPLE, "-o", "out.csv")
        self.assert_fails(2, "one at a time", "export", JOB, "-o", "out.sqlite")
        self.assert_fails(2, "takes no filters", "export", SAMPLE, "-o", "out.sqlite", "--step", "1")
        self.assert_fails(1, "no launch passes", "export", SAMPLE, "-o", "out.json", "--step", "99")
        self.kprof("export", SAMPLE, "-o", "out.sqlite", env={"TMPDIR": str(self.folder / "none")}, status=1)
        self.assertEqual(list(self.folder.iterdir()), [])


if __name__ == "__main__":
    unittest.main()
