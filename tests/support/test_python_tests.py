"""What ctest says of unittest files, in a small project of their own."""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

FILES = {
    "CMakeLists.txt": f"""
cmake_minimum_required(VERSION 3.22)
project(sample NONE)
enable_testing()
add_executable(kprof IMPORTED)
set_target_properties(kprof PROPERTIES IMPORTED_LOCATION /nowhere/kprof)
set(Python3_EXECUTABLE "{sys.executable}")
include("{Path(__file__).resolve().with_name("python_tests.cmake")}")
foreach(name mixed good absent broken)
  kprof_python_test(${{name}}.py)
endforeach()
""",
    "mixin.py": """
class Mixin:
    def test_inherited(self): self.skipTest("no shell")
""",
    "mixed.py": """
import unittest
from mixin import Mixin
class A(Mixin, unittest.TestCase):
    def test_passes(self): pass
    def test_fails(self): self.fail("skipped: not at all")
    @unittest.skip("no GPU")
    def test_passes_not(self): pass
    def test_skips_and_fails(self):
        with self.subTest(): self.skipTest("no oneDNN")
        with self.subTest(): self.fail()
""",
    "good.py": """
import unittest
class A(unittest.TestCase):
    def test_passes(self): pass
    def test_skips_a_part(self):
        with self.subTest(): self.skipTest("no nvcc")
""",
    "absent.py": """
import unittest
class A(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("no traces")
    def test_any(self): pass
""",
    "broken.py": """
import unittest, no_such_module
class A(unittest.TestCase):
    def test_any(self): pass
""",
}


class Outcomes(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        for name, text in FILES.items():
            (self.folder / name).write_text(text)
        subprocess.run(["cmake", "-B", "build", "."], cwd=self.folder, capture_output=True, check=True)

    def ctest(self, *options):
        """Each test's status, and whether the run succeeded."""
        command = ["ctest", "--parallel", "4", *options]
        run = subprocess.run(command, cwd=self.folder / "build", capture_output=True, text=True, check=False)
        return dict(re.findall(r"Test +#\d+: (\S+) [ .*]+(\w+)", run.stdout)), run.returncode == 0

    def test_each_test_has_its_own_status_and_a_skip_its_reason(self):
        expected = {
            "mixed": "Failed",
            "mixed.A.test_passes": "Passed",
            "mixed.A.test_fails": "Failed",
            "mixed.A.test_passes_not": "Skipped",
            "mixed.A.test_inherited": "Skipped",
            "mixed.A.test_skips_and_fails": "Failed",
            "good": "Passed",
            "good.A.test_passes": "Passed",
            "good.A.test_skips_a_part": "Skipped",
            "absent": "Skipped",
            "absent.A.test_any": "Skipped",
            "broken": "Failed",
            "broken.A.test_any": "Skipped",
        }
        self.assertEqual(self.ctest(), (expected, False))
        log = (self.folder / "build/Testing/Temporary/LastTest.log").read_text()
        for reason in ("no GPU", "no shell", "no nvcc", "no traces"):
            self.assertIn(f"skipped: {reason}\n", log)

    def test_a_file_brings_its_tests_and_no_outcome_is_told_twice(self):
        expected = {"good": "Passed", "good.A.test_passes": "Passed", "good.A.test_skips_a_part": "Skipped"}
        self.assertEqual(self.ctest("-R", "^good$"), (expected, True))
        self.assertEqual(self.ctest("-R", "good.A.test_passes")[0], {"good.A.test_passes": "Skipped"})

    def test_a_skip_that_ctest_could_not_show_fails_its_file(self):
        (self.folder / "good.py").write_text(FILES["good.py"] + "    def test_new(self): self.skipTest('x')")
        self.assertEqual(self.ctest("-R", "^good$")[0]["good"], "Failed")


if __name__ == "__main__":
    unittest.main()
