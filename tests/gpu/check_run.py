"""One call of gpu-check: stages in turn, within a deadline, with the archive kept up to date."""

import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from stage import COMMON, Stage, read_findings
from stage_process import GRACE_SECONDS, StageProcess

SAVE_SECONDS = 0.5
# Of the deadline, this much is kept for stopping a stage and saving its files.
CLOSING_SECONDS = GRACE_SECONDS + 2


@dataclass(frozen=True)
class Planned:
    function: Callable[[Stage], None]
    seconds: float  # after which it makes way for the next stage
    goes_first_from_half_time: bool = False

    @property
    def name(self):
        return self.function.__name__.replace("_", "-")


def verdict(findings):
    if not all(findings["checks"].values()):
        return "failed"
    if findings["skipped"]:
        return "skipped"
    return "passed" if findings["checks"] and findings["is_finished"] else "failed"


class CheckRun:
    def __init__(self, archive, scratch, seconds):
        self.archive = archive
        self.scratch = scratch
        self.half_time = time.monotonic() + seconds / 2
        self.end = time.monotonic() + seconds - CLOSING_SECONDS
        self.results = {}
        (scratch / COMMON).mkdir()

    def run(self, gate, stages):
        """Returns each stage's result. If `gate` is skipped, so are all of them."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self.end_now)
        self.results = {stage.name: {"status": "not run"} for stage in [gate, *stages]}
        self.save()
        self.run_stage(gate, gate.seconds)
        if self.results[gate.name]["status"] == "skipped":
            reason = self.results[gate.name]["skipped"]
            self.results |= {stage.name: {"status": "skipped", "skipped": reason} for stage in stages}
            self.save()
            return self.results

        waiting = list(stages)
        while waiting and time.monotonic() < self.end:
            is_late = time.monotonic() > self.half_time
            stage = next((s for s in waiting if is_late and s.goes_first_from_half_time), waiting[0])
            waiting.remove(stage)
            self.run_stage(stage, stage.seconds if waiting else float("inf"))
        return self.results

    def end_now(self, *_):
        self.end = 0

    def save(self):
        self.archive.save({"stages": self.results})

    def run_stage(self, stage, seconds):
        folder, start = self.scratch / stage.name, time.monotonic()
        folder.mkdir()
        print(f"== {stage.name}", flush=True)
        with (folder / "log.txt").open("w+", errors="replace") as log:

            def publish(status):
                self.results[stage.name] = {
                    "status": status,
                    "seconds": round(time.monotonic() - start, 1),
                    **read_findings(folder),
                }
                news = log.read()  # before saving, so that all that has been shown is in the archive
                self.archive.take(folder, is_in_use=status == "running")
                self.archive.take(self.scratch / COMMON, is_in_use=False)
                self.save()
                sys.stdout.write(news)
                sys.stdout.flush()

            def seconds_left():
                return min(start + seconds, self.end) - time.monotonic()

            process = StageProcess(stage.function, folder)
            try:
                while not (has_ended := process.ends_within(min(SAVE_SECONDS, seconds_left()))):
                    publish("running")
                    if seconds_left() <= 0:
                        break
            finally:
                process.stop()
            stopped = "timed out" if start + seconds <= self.end else "cut off"
            publish(verdict(read_findings(folder)) if has_ended else stopped)
        print(f"== {stage.name}: {self.results[stage.name]['status']}", flush=True)
