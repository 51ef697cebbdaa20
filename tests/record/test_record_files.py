"""A recording as a file: its name, reading it while it grows or after a crash, and its format."""

import hashlib
import random
import re
import shutil
import sqlite3
import time
import unittest
from contextlib import closing

from recording import FLOOD, HERE, KPROF, ROOT, RecorderTest, needs_cuda_headers, wait_until

VERSION_1, VERSION_2 = (HERE / f"data/format_{version}.sqlite" for version in (1, 2))


@needs_cuda_headers
class Names(RecorderTest):
    def test_an_earlier_recording_is_kept_unless_forced(self):
        self.record("with label('first'): pass")
        before = (self.folder / "run.sqlite").read_bytes()
        self.record("with label('second'): pass", warns="run.sqlite exists, so the recording goes to run")
        [other] = set(self.recordings()) - {"run.sqlite"}
        self.assertEqual(self.range_names(other), ["second"])
        self.assert_fails(2, "run.sqlite exists", "record", "-o", "run.sqlite", "--", "true")
        self.assertEqual((self.folder / "run.sqlite").read_bytes(), before)

        self.record("with label('third'): pass", env={"KPROF_FORCE": "1"})
        self.assertEqual(self.range_names(), ["third"])

    def test_the_files_of_ranks_stop_a_launcher_but_not_another_rank(self):
        work = "with label('work'): pass"
        self.write("run.ranking.sqlite", "of no rank")
        self.record(["env", "RANK=1", "WORLD_SIZE=2", *self.script(work)], "--")
        self.assert_fails(2, "run.rank1.sqlite exists", "record", "-o", "run.sqlite", "--", "true")
        self.record(work, "--", env={"RANK": "0", "WORLD_SIZE": "2"})
        self.record(["env", "RANK=1", "WORLD_SIZE=2", *self.script(work)], "--force")
        self.assertEqual(self.recordings(), ["run.rank0.sqlite", "run.rank1.sqlite", "run.ranking.sqlite"])

    def test_a_forced_run_that_records_nothing_says_that_the_file_is_old(self):
        self.record("with label('first'): pass")
        self.record("pass", "--force", warns="no recording was made.*run.sqlite is from an earlier run")
        self.assertEqual(self.range_names(), ["first"])
        self.record(
            ["bash", "-c", '"$@"; exec true', "-", *self.script("with label('second'): pass")], "--force"
        )
        self.assertEqual(self.range_names(), ["second"])

    def test_names_and_paths_are_data(self):
        name = """x'"); DROP TABLE raw_ranges; -- $(touch ran) ?mode=memory#%41"""
        self.record(f"with label({name!r}): pass", env={"KPROF_OUTPUT": name, "CUDA_VISIBLE_DEVICES": name})
        (self.folder / name).rename(self.folder / "run.sqlite")
        self.assertEqual((self.range_names(), self.properties()["visible_devices"]), ([name], name))
        self.assertFalse((self.folder / "ran").exists())

    def test_an_empty_file_is_free(self):
        self.write("run.sqlite", "")
        self.record("with label('work'): pass", "--")
        self.assertEqual(self.range_names(), ["work"])


@needs_cuda_headers
class WhileRecording(RecorderTest):
    BUSY = """
        import select
        count = 0
        with label("epoch"):
            while not select.select([sys.stdin], [], [], 0.001)[0]:
                with op("aten::mm", [2, 2], [2, 2]):
                    count += 1
        print(count)
    """

    def ops(self):
        return sum(self.so_far("SELECT count(*) FROM ranges WHERE kind = 'op'"))

    def test_the_report_reads_a_growing_file(self):
        process = self.start(self.BUSY)
        committed = wait_until(self.ops)
        ranges = self.rows("run.sqlite", "range")
        self.assertGreaterEqual(len(ranges), committed)
        self.assertEqual(set(ranges), {"epoch"})
        self.assertIn("still being written", self.report_warnings())
        self.assertEqual(self.column("PRAGMA journal_mode"), ["delete"])
        self.assertEqual(int(self.finish(process).stdout), self.ops())
        self.assertEqual(self.recordings(), ["run.sqlite"])

    def test_a_query_that_holds_the_file_costs_no_record(self):
        process = self.start(f"with op('aten::mm'): input()\n{FLOOD}print(flush=True)")
        wait_until(self.ops)
        with closing(sqlite3.connect(self.folder / "run.sqlite", isolation_level=None, timeout=30)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM ranges").fetchall()
            print(file=process.stdin, flush=True)
            process.stdout.readline()
        self.finish(process)
        self.assertEqual(self.column("SELECT count(*) FROM ranges"), [3001])

    def test_a_query_that_holds_the_file_does_not_hold_up_the_exit(self):
        process = self.start("with op('aten::mm'): input()")
        wait_until(self.ops)
        with closing(sqlite3.connect(self.folder / "run.sqlite", isolation_level=None, timeout=30)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM ranges").fetchall()
            print(file=process.stdin, flush=True)
            process.wait(timeout=20)
        self.assertIn("another program is reading", self.finish(process).stderr)
        self.assertEqual(self.properties()["status"], "complete")


class Format(RecorderTest):
    def copy(self):
        return shutil.copy(VERSION_1, self.folder / "run.sqlite")

    def test_each_version_reads_as_it_always_has(self):
        for file in (VERSION_1, VERSION_2):
            self.assert_gemms(file)

    def assert_gemms(self, file):
        self.assertEqual(
            self.rows(
                file,
                "kernel,op,flops,step,module,source,attribution,tensor_core_evidence",
                "--kernel",
                "gemm",
            ),
            [
                "gemm|aten::mm|65536|0|Net.head|train.py:7|launch|instructions",
                "gemm|aten::mm|128|1|||graph|instructions",
            ],
        )

    @needs_cuda_headers
    def test_packed_ranges_come_back_as_they_were_also_from_a_vacuumed_copy(self):
        dice = random.Random(1)
        edges = [None, 0, 127, 128, 255, 256, 2**31, 2**63 - 1]
        sequences = [dice.choice([*edges, 1000 + n, 1000 - n // 8]) for n in range(5000)]
        self.record(f"""
            init(), launch("from now on, some ops are left out")
            with label("outer"):
                for n, sequence in enumerate({sequences}):
                    with op("my::left_out"):
                        time.sleep(0.02 if n % 1000 == 0 else 0)
                    number = {{}} if sequence is None else {{"sequence": sequence}}
                    with label(json.dumps({{"kprof": 1, "module": "m", **number}})):
                        pass
        """)
        with closing(sqlite3.connect(self.folder / "run.sqlite")) as database:
            before = database.execute("SELECT * FROM ranges").fetchall()
            database.execute("VACUUM")
        self.assertEqual(self.query("SELECT * FROM ranges"), before)
        inner = self.query(
            "SELECT parent_id, sequence, start_ns, start_ns + duration_ns FROM ranges WHERE kind = 'module'"
        )
        self.assertEqual([row[:2] for row in inner], [(1, sequence) for sequence in sequences])
        [(start, end)] = self.query(
            "SELECT start_ns, start_ns + duration_ns FROM ranges WHERE name = 'outer'"
        )
        times = [start, *(time for row in inner for time in row[2:]), end]
        self.assertEqual(times, sorted(times))
        self.assertLess(abs(end - time.time_ns()), 100e9)

    def test_a_join_finds_a_range_by_its_id(self):
        plan = self.query(
            "EXPLAIN QUERY PLAN SELECT * FROM launches LEFT JOIN ranges ON range_id = op_id", VERSION_2
        )
        self.assertEqual(
            len([step for *_, step in plan if step.startswith(("SCAN", "MATERIALIZE"))]), 1, plan
        )

    def views(self, file):
        names = self.column(
            "SELECT name FROM sqlite_master WHERE type = 'view' AND name NOT LIKE 'raw%'", file
        )
        return {name: self.column(f"SELECT name FROM pragma_table_info('{name}')", file) for name in names}

    def test_the_views_keep_every_column_of_version_1_and_all_are_documented(self):
        with closing(sqlite3.connect(self.folder / "new.sqlite")) as database:
            database.executescript((ROOT / "src/trace/recording_schema.sql").read_text())
        views = self.views("new.sqlite")
        for view, columns in self.views(VERSION_1).items():
            self.assertEqual(views[view][: len(columns)], columns)
        manual = (ROOT / "docs/export.md").read_text()
        for view, columns in views.items():
            section = manual.split(f"### `{view}`")[1].split("\n#")[0]
            self.assertEqual([column for column in columns if f"`{column}`" not in section], [], view)

    def test_the_manuals_queries_find_rows(self):
        section = (ROOT / "docs/export.md").read_text().split("## Query a recording")[1]
        queries = re.findall(r"```sql\n(.*?)```", section, re.DOTALL)
        self.assertTrue(queries)
        for sql in queries:
            self.assertTrue(self.query(sql, VERSION_2), sql)

    def test_the_sample_recording_has_the_flops_of_the_profilers_trace_of_that_model(self):
        def flops(sample):
            return self.rows(
                ROOT / "sample_traces" / sample, "family,flops", "--family", "gemm,conv", by="family"
            )

        self.assertEqual(len(flops("cpu_recording.sqlite")), 2)
        self.assertCountEqual(flops("cpu_recording.sqlite"), flops("cpu_training.json.gz"))

    def test_markers_are_understood_in_an_nsight_systems_export(self):
        marker = re.search(r"```json\n(.*)\n", (ROOT / "docs/recording.md").read_text())[1]
        link = {"correlationId": 1, "globalTid": 1}
        export = self.database(
            "nsys.sqlite",
            StringIds=[{"id": 1, "value": "gemm"}],
            NVTX_EVENTS=[{"start": 1, "end": 9, "text": marker, "globalTid": 1}],
            CUPTI_ACTIVITY_KIND_RUNTIME=[{"start": 2, "end": 3, **link}],
            CUPTI_ACTIVITY_KIND_KERNEL=[{"start": 5, "end": 7, "demangledName": 1, **link}],
        )
        self.assertEqual(
            self.rows(export, "op,params,flops"), ["aten::mm|m=64,n=16,k=32,tb=1,dtype=f16|65536"]
        )

    def test_a_file_of_each_version_is_kept_and_read(self):
        latest = re.search(r"format_version = (\d+)", (ROOT / "src/trace/recording_schema.h").read_text())[1]
        for version in range(1, int(latest) + 1):
            file = HERE / f"data/format_{version}.sqlite"
            self.assertEqual(self.column("PRAGMA user_version", file), [version])
            self.assertTrue(self.rows(file, "kernel"))

    def test_every_command_refuses_a_later_version_by_number_whatever_its_tables(self):
        with closing(sqlite3.connect(self.copy())) as database:
            database.executescript("PRAGMA user_version = 3; DROP TABLE raw_ranges")
        for command in ("report", "diff run.sqlite", "export -o out.json", "bench --from"):
            self.assert_fails(
                1, "format version 3, and this kprof reads versions 1 to 2", *command.split(), "run.sqlite"
            )

    def test_a_crash_in_mid_commit_is_read_as_of_the_last_commit_and_left_alone(self):
        expected = self.rows(self.copy(), "kernel,duration_ns")
        crash = """
import os, sqlite3
database = sqlite3.connect("run.sqlite", isolation_level=None)
database.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM raw_launches;")
database.executemany("INSERT INTO raw_strings (value) VALUES (?)", [["x" * 4000]] * 200)
os._exit(0)
"""
        self.unrecorded([self.python, "-c", crash])

        def digests():
            return {
                name: hashlib.sha256((self.folder / name).read_bytes()).digest() for name in self.recordings()
            }

        before = digests()
        self.assertIn("run.sqlite-journal", before)
        self.assertEqual(self.rows("run.sqlite", "kernel,duration_ns"), expected)
        self.assertEqual(digests(), before)

    def test_damage_gives_a_report_or_a_plain_error(self):
        dice = random.Random(1)
        for case in range(60):
            whole = (VERSION_1, VERSION_2)[case % 2].read_bytes()
            data = bytearray(whole[: dice.randrange(200, len(whole))] if case % 3 == 0 else whole)
            used = [position for position in range(100, len(data)) if data[position]]
            for position in dice.choices(used, k=case // 4):
                data[position] ^= 1 << dice.randrange(8)
            run = self.unrecorded([KPROF, "report", self.write("run.sqlite", bytes(data))])
            self.assertIn(run.returncode, (0, 1), f"case {case}: {run.stderr}")
            self.assertNotRegex(run.stderr, "a bug in kprof|Sanitizer|runtime error")


if __name__ == "__main__":
    unittest.main()
