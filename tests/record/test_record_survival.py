"""Whatever befalls the recorder, each file that it leaves opens. scripts/stress-recorder sets $KILLS."""

import array
import collections
import itertools
import os
import random
import shutil
import signal
import sqlite3
import sys
import time
import unittest
from contextlib import closing, suppress
from pathlib import Path

from recording import FLOOD, HELPERS, KPROF, LIBRARY, RecorderTest, needs_cuda_headers, warnings_of

from small_disk import FAULTS, on_small_disk  # isort: skip

KILLS = int(os.environ.get("KILLS", "6"))
THREADS = 4
DANGLING = """
    SELECT (SELECT count(*) FROM ranges WHERE name IS NULL)
         + (SELECT count(*) FROM api_calls WHERE op_id NOT IN (SELECT range_id FROM ranges))"""


def busy(rounds, microseconds=0):
    return [f"{HELPERS}/busy_threads", str(THREADS), str(rounds), str(microseconds)]


class SurvivalTest(RecorderTest):
    def setUp(self):
        super().setUp()
        self.out = self.folder / "out"
        self.env = {"KPROF_OUTPUT": str(self.out / "run.sqlite"), "LD_PRELOAD": str(LIBRARY)}
        self.clear()

    def clear(self):
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        (self.folder / "progress").unlink(missing_ok=True)

    def opened(self):
        """The number of ops and the status, as both SQLite and kprof find them. None if there is no file."""
        left = {path.name for path in self.out.iterdir() if not path.name.startswith(".")}
        if not left:
            return None
        self.assertEqual(left - {"run.sqlite-journal"}, {"run.sqlite"})
        report = self.unrecorded([KPROF, "report", "out/run.sqlite", "--by", "launch", "--format", "csv"])
        with closing(sqlite3.connect(self.out / "run.sqlite")) as database:  # which plays a journal back
            self.assertEqual(database.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
            self.assertEqual(database.execute(DANGLING).fetchall(), [(0,)])
            status = dict(database.execute("SELECT name, value FROM properties"))["status"]
            ops = database.execute(
                "SELECT thread, arguments FROM ranges ORDER BY thread, range_id"
            ).fetchall()
            [(kernels,)] = database.execute("SELECT count(*) FROM launches")
        for _, own in itertools.groupby(ops, lambda op: op[0]):
            rounds = [arguments for _, arguments in own]
            self.assertEqual(rounds, [f"[{n}]" for n in range(len(rounds))])
        if ops:
            self.assertEqual(report.returncode, 0, report.stderr)
            self.assertEqual(report.stdout.count("\nkernel,"), kernels)
        else:
            self.assertIn("holds no kernels and no ops", report.stderr)
        self.assertEqual("is incomplete" in report.stderr, status == "incomplete", report.stderr)
        return len(ops), status

    def assert_went_on(self, run):
        self.assertEqual((run.returncode, run.stdout), (0, "went on\n"), run.stderr)
        self.assertLessEqual(len(warnings_of(run)), 1, run.stderr)


@needs_cuda_headers
class RandomKills(SurvivalTest):
    def kill_writer(self):
        """Ours is the one that was given our file."""
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cmdline").read_bytes().split(b"\0")[1:2] == [bytes(self.out / "run.sqlite")]:
                    os.kill(int(process.name), signal.SIGKILL)
                    return True
        return False

    def kill(self, victims, moment):
        """What came of it. Nothing if the moment found no victim."""
        self.clear()
        process = self.start(busy(1000, 1000), env=self.env)
        while not (self.folder / "progress").exists() and process.poll() is None:
            time.sleep(0.001)
        time.sleep(moment)
        hit_writer = victims != "program" and self.kill_writer()
        if victims != "writer":
            process.kill()
        run = self.finish(process, process.wait(timeout=120))
        has_journal = (self.out / "run.sqlite-journal").exists()
        outcome = self.opened()
        if victims == "writer":
            self.assert_went_on(run)
        if not hit_writer:
            ended = sum(array.array("q", (self.folder / "progress").read_bytes()))
            self.assertGreaterEqual(outcome[0] if outcome else 0, ended)
        if hit_writer != (victims != "program") or (victims != "writer" and run.returncode == 0):
            return None
        if not outcome:
            return "no file"
        return f"{outcome[1]}, {'with' if outcome[0] else 'no'} ops{', a journal' * has_journal}"

    def test_every_file_opens_and_a_writer_that_lives_saves_every_op(self):
        dice, tally = random.Random(1), collections.Counter()
        while tally.total() < KILLS:
            victims = ("program", "writer", "both")[tally.total() % 3]
            moment = dice.uniform(0, dice.choice([0.05, 1.4, 1.4]))
            with self.subTest(victims=victims, moment=moment):
                outcome = "failed"
                outcome = self.kill(victims, moment)
            tally[victims, outcome] += outcome is not None
        for (victims, outcome), count in sorted((+tally).items()):
            print(f"{count:4} kills of {victims}: {outcome}", file=sys.stderr)


@needs_cuda_headers
class FaultAtEachStep(SurvivalTest):
    """A preload does not reach the writer, so a copy of the recorder has a script in the writer's place."""

    def setUp(self):
        super().setUp()
        writer = LIBRARY.with_name("kprof-recorder") / "kprof-writer"
        script = (
            f"#!/bin/sh\nASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD='{FAULTS}' exec '{writer}' \"$@\""
        )
        (self.folder / self.write("kprof-recorder/kprof-writer", script)).chmod(0o755)
        self.env |= {"LD_PRELOAD": shutil.copy(LIBRARY, self.folder), "FAULT_FOLDER": str(self.out)}

    def runs(self, fault, before=None, **env):
        """One for each call that changes a file, with the fault at that call."""
        for step in itertools.count(1):
            self.clear()
            if before:
                before()
            run = self.unrecorded(busy(3), {**self.env, **env, "FAULT": fault, "FAULT_AT": str(step)})
            self.assert_went_on(run)
            if "fault injected" not in run.stderr:
                self.assertGreater(step, 10)
                self.assertEqual(self.opened(), (3 * THREADS, "complete"))
                return
            yield run

    def test_a_kill_leaves_no_file_or_one_that_opens(self):
        for _ in self.runs("kill"):
            self.assertEqual(list(self.out.glob(".*")), [])
            self.opened()

    def test_a_full_disk_is_told_once_and_leaves_no_file_or_one_that_opens(self):
        for run in self.runs("full", FAULT_PLAIN_FOLDER="1"):
            self.assertRegex(
                warnings_of(run)[0], "cannot write .*run.sqlite: (the disk is full|No space left)"
            )
            self.assertEqual(list(self.out.glob(".*")), [])
            self.opened()

    def test_a_file_system_without_hard_links_is_recorded_to(self):
        self.assert_went_on(self.unrecorded(busy(3), {**self.env, "FAULT_PLAIN_FOLDER": "2"}))
        self.assertEqual((self.opened(), os.listdir(self.out)), ((3 * THREADS, "complete"), ["run.sqlite"]))

    def test_force_on_a_full_disk_keeps_the_old_recording(self):
        self.unrecorded(busy(2), self.env)
        self.unrecorded(busy(3), {**self.env, "KPROF_FORCE": "1", "FAULT": "full", "FAULT_AT": "1"})
        self.assertEqual(self.opened(), (2 * THREADS, "complete"))

    def test_a_writer_that_dies_at_once_is_not_waited_for(self):
        self.write("kprof-recorder/kprof-writer", "#!/bin/sh\n")
        start = time.monotonic()
        self.record(busy(3), env=self.env, warns="kprof-writer did not start")
        self.assertLess(time.monotonic() - start, 9)


@needs_cuda_headers
class Leftovers(SurvivalTest):
    def test_the_journal_of_a_crash_is_not_played_into_a_new_recording(self):
        crash = """
import os, sqlite3
database = sqlite3.connect("out/run.sqlite", isolation_level=None)
database.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM raw_packed_ranges;")
database.executemany("INSERT INTO raw_strings (value) VALUES (?)", [["x" * 4000]] * 200)
os._exit(0)
"""
        for removes in (False, True):
            self.record(busy(200), env={**self.env, "KPROF_FORCE": "1"})
            self.unrecorded([self.python, "-c", crash])
            self.assertTrue((self.out / "run.sqlite-journal").exists())
            if removes:
                (self.out / "run.sqlite").unlink()
            self.record(busy(3), env={**self.env, "KPROF_FORCE": "1"})
            self.assertEqual(self.opened(), (3 * THREADS, "complete"))

    def test_a_link_is_followed_also_to_a_file_that_is_yet_to_be(self):
        (self.folder / "run.sqlite").symlink_to("out/run.sqlite")
        for rounds in (2, 3):
            self.record(busy(rounds), "--force")
            self.assertEqual(self.opened(), (rounds * THREADS, "complete"))

    def test_a_real_disk_fills_up(self):
        code = f"""
import sqlite3
with op("aten::mm"): pass
wait_until(lambda: sqlite3.connect("out/run.sqlite", timeout=30).execute("SELECT * FROM ranges").fetchall())
{FLOOD}print("went on")"""
        command = [KPROF, "record", "-o", "out/run.sqlite", *self.script(code)]
        run = self.unrecorded(on_small_disk(self, "out", "256k", command))
        self.assert_went_on(run)
        self.assertIn("run.sqlite: the disk is full", warnings_of(run)[0])
        self.assertEqual(self.rows("out/run.sqlite", "op"), ["aten::mm"])
        self.assertEqual(self.query("PRAGMA integrity_check", "out/run.sqlite"), [("ok",)])


if __name__ == "__main__":
    unittest.main()
