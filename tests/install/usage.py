"""What the tests of help, suggestions and completion share."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

from harness import ENVIRONMENT, JOB, KPROF, ROOT, SAMPLE, CommandTest

__all__ = ["ENVIRONMENT", "JOB", "KPROF", "ROOT", "SAMPLE", "UsageTest"]


class UsageTest(CommandTest):
    def offered(self, line):
        """The kind of the last word of `line`, and the names that it could become."""
        kind, *names = self.kprof("__complete", *line.split(" ")).stdout.splitlines()
        return [kind, *(name.split("\t")[0] for name in names)]

    def without_tools(self):
        """Variables with which a kernel is generated, but neither compiled nor timed."""
        return {"CXX": "/withheld", "KPROF_CUDA_DRIVER": "/withheld", "KPROF_CACHE_DIR": str(self.folder)}
