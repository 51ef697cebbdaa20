"""What the tests of help, suggestions and completion share."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

from examples import ExampleTest
from harness import ENVIRONMENT, JOB, KPROF, ROOT, SAMPLE

__all__ = ["ENVIRONMENT", "JOB", "KPROF", "ROOT", "SAMPLE", "UsageTest"]


class UsageTest(ExampleTest):
    def offered(self, line):
        """The kind of the last word of `line`, and the names that it could become."""
        kind, *names = self.kprof("__complete", *line.split(" ")).stdout.splitlines()
        return [kind, *(name.split("\t")[0] for name in names)]
