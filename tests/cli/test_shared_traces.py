"""The checks on public GPU traces, which lie in ../shared and are no part of the project."""

import subprocess
import sys
import unittest

from harness import KPROF, ROOT

CHECK = ROOT.parent / "shared/bin/check"


class SharedChecks(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        if not CHECK.exists():
            raise unittest.SkipTest("../shared is absent")

    def test_all_hold(self):
        for check in (["traces"], ["ops"], ["coverage"], ["tensor-cores"], ["damage"]):
            with self.subTest(check[0]):
                command = [sys.executable, CHECK, *check, "--kprof", KPROF]
                run = subprocess.run(command, capture_output=True, text=True, check=False)
                self.assertEqual(run.returncode, 0, run.stdout + run.stderr)


if __name__ == "__main__":
    unittest.main()
