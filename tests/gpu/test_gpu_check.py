"""How gpu-check runs its stages and keeps their results, shown with stages that need no GPU."""

import json
import os
import signal
import subprocess
import sys
import tarfile
import textwrap
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "record"))

from recording import ROOT, CommandTest, wait_until  # noqa: E402

PROGRAM = """
import os, random, sys, time
from check_run import Planned
from gpu_check import main

def machine(s):
    s.check("there is a machine", True)

def good(s):
    s.run(["sh", "-c", "echo fixture > stream.tsv"])
    s.figures["answer"] = 42
    s.check("it is good", True)

def later(s):
    s.check("it is reached", True)

def hangs(s):
    s.check("it began", True)
    s.run(["sh", "-c", "trap '' INT; echo $$ > pid; printf 'fall%s asleep\\\\n' ing; exec sleep 600"])

def sleeps(s):
    time.sleep(600)

{}

sys.exit(main(Planned(machine, 60), [{}]))
"""


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class GpuCheck(CommandTest):
    def start(self, plan, *options, functions=""):
        self.write("check.py", PROGRAM.format(textwrap.dedent(functions), plan))
        return self.start_command([sys.executable, "-B", "check.py", "out", *options], PYTHONPATH=str(HERE))

    def start_command(self, command, **variables):
        environment = {**os.environ, "TMPDIR": str(self.folder), **variables}
        process = subprocess.Popen(
            command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, text=True
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status):
        output = process.communicate(timeout=120)[0]
        self.assertEqual(process.returncode, status, output)
        self.unpack()
        return output

    def unpack(self):
        [self.archive] = (self.folder / "out").glob("*.tar.gz")
        subprocess.run(["tar", "tzf", self.archive], check=True, stdout=subprocess.DEVNULL)
        with tarfile.open(self.archive) as tar:
            self.files = {member.name: tar.extractfile(member).read() for member in tar}
        self.result = json.loads(self.files["result.json"])
        self.statuses = {name: stage["status"] for name, stage in self.result["stages"].items()}
        del self.statuses["machine"]

    def start_and_await_the_hang(self):
        process = self.start("Planned(good, 60), Planned(hangs, 600), Planned(later, 60)")
        self.assertIn("falling asleep\n", iter(process.stdout.readline, ""))
        return process

    def assert_the_hang_is_kept_and_over(self):
        self.assertEqual(self.files["good/stream.tsv"], b"fixture\n")
        self.assertIn(b"falling asleep", self.files["hangs/log.txt"])
        self.assertEqual(self.result["stages"]["hangs"]["checks"], {"it began": True})
        wait_until(lambda: has_ended(int(self.files["hangs/pid"])))

    def test_stages_that_pass_leave_one_archive(self):
        self.finish(self.start("Planned(good, 60), Planned(later, 60)"), 0)
        self.assertEqual(list((self.folder / "out").iterdir()), [self.archive])
        self.assertEqual(self.statuses, {"good": "passed", "later": "passed"})
        self.assertEqual(self.result["stages"]["good"]["figures"], {"answer": 42})

    def test_a_stage_that_hangs_makes_way_for_the_next(self):
        self.finish(self.start("Planned(good, 60), Planned(hangs, 3), Planned(later, 60)"), 1)
        self.assertEqual(self.statuses, {"good": "passed", "hangs": "timed out", "later": "passed"})
        self.assert_the_hang_is_kept_and_over()

    def test_the_deadline_cuts_a_stage_off_and_names_what_is_left(self):
        start = time.monotonic()
        output = self.finish(self.start("Planned(sleeps, 600), Planned(later, 60)", "--deadline", "9"), 3)
        self.assertLess(time.monotonic() - start, 20)  # a busy machine is slow to start Python
        self.assertEqual(self.statuses, {"sleeps": "cut off", "later": "not run"})
        self.assertIn("Left for another call: sleeps later\n", output)
        self.assertIn(b"time.sleep(600)", self.files["sleeps/log.txt"])

    def test_after_a_kill_the_archive_has_all_that_was_shown(self):
        process = self.start_and_await_the_hang()
        process.kill()
        self.finish(process, -signal.SIGKILL)
        self.assertEqual(self.statuses, {"good": "passed", "hangs": "running", "later": "not run"})
        self.assert_the_hang_is_kept_and_over()

    def test_sigterm_is_an_early_deadline(self):
        process = self.start_and_await_the_hang()
        process.terminate()
        self.finish(process, 3)
        self.assertEqual(self.statuses, {"good": "passed", "hangs": "cut off", "later": "not run"})
        self.assert_the_hang_is_kept_and_over()

    def test_from_half_time_the_marked_stages_go_first(self):
        plan = "Planned(sleeps, 9), Planned(good, 60), Planned(later, 60, goes_first_from_half_time=True)"
        output = self.finish(self.start(plan, "--deadline", "18"), 1)
        self.assertRegex(output, r"(?s)== sleeps: timed out\n== later\n")

    def test_a_stage_passes_only_by_checks_that_hold_and_by_reaching_its_end(self):
        functions = """
            def empty(s): pass
            def crashes(s): later(s); os._exit(0)
            def wrong(s): s.check("twice", False); s.check("twice", True)
            def goes_on(s):
                with s.part("a command"):
                    s.run(["false"])
                later(s)
        """
        plan = "*(Planned(f, 60) for f in (empty, crashes, wrong, goes_on))"
        self.finish(self.start(plan, functions=functions), 1)
        self.assertEqual(self.statuses, dict.fromkeys(["empty", "crashes", "wrong", "goes-on"], "failed"))
        self.assertEqual(list(self.result["stages"]["goes-on"]["checks"].values()), [False, True])

    def test_a_full_archive_keeps_small_files_and_early_ones(self):
        functions = """
            def first(s): (s.folder / "big").write_bytes(random.randbytes(10 << 20)); later(s)
            def second(s): (s.folder / "big").write_bytes(random.randbytes(7 << 20)); good(s)
        """
        self.finish(self.start("Planned(first, 60), Planned(second, 60)", functions=functions), 0)
        self.assertLess(self.archive.stat().st_size, 16 << 20)
        self.assertEqual(self.result["left_out"], ["second/big"])
        self.assertEqual(len(self.files["first/big"]), 10 << 20)
        self.assertIn("second/stream.tsv", self.files)

    def test_without_a_gpu_every_stage_is_skipped_and_none_passes(self):
        process = self.start_command([ROOT / "scripts/gpu-check", "out"], CUDA_VISIBLE_DEVICES="")
        self.assertNotIn("PASSED", self.finish(process, 77))
        self.assertEqual(set(self.statuses.values()), {"skipped"})
        order = list(self.statuses)
        self.assertEqual(order[0], "taps")
        self.assertEqual(order[-4:], ["soak", "race-products", "race-others", "race-fused"])


if __name__ == "__main__":
    unittest.main()
