"""The pack of gpu-check must need nothing of another machine but its C and C++ runtimes."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

from harness import KPROF, ROOT, SAMPLE

# glibc keeps empty libdl, libpthread and librt for programs that ask for them.
RUNTIME = re.compile(r"lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+)\.so")


def run(*command, **keywords):
    return subprocess.run(command, capture_output=True, text=True, check=False, **keywords)


def is_elf(path):
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


class Pack(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        made = Path(scratch.name).resolve() / "made"
        subprocess.run([ROOT / "scripts/lib/gpu-pack", Path(KPROF).parent, made], check=True)
        cls.pack = made.rename(made.with_name("moved"))
        cls.files = [path for path in cls.pack.rglob("*") if path.is_file()]
        cls.programs = {
            path.name: path for path in cls.files if is_elf(path) and path.parent.name != "libraries"
        }

    def test_every_other_library_is_found_inside_it(self):
        self.assertCountEqual(
            self.programs,
            [
                "kprof",
                "libkprof.so",
                "kprof-writer",
                "allocator-tap.so",
                "gen_test",
                "marker_example",
                "libcupti_tap.so",
            ],
        )
        for name, program in self.programs.items():
            with self.subTest(name):
                found = dict(re.findall(r"(\S+) => (.*?)(?: \(0x\w+\))?\n", run("ldd", program).stdout))
                self.assertIn("libc.so.6", found)
                outside = {
                    library: path
                    for library, path in found.items()
                    if not RUNTIME.match(library) and not Path(path).resolve().is_relative_to(self.pack)
                }
                self.assertEqual(outside, {})

    def test_its_programs_start(self):
        self.assertIn("addmm", run(self.programs["kprof"], "report", SAMPLE).stdout)
        library = run(self.programs["kprof"], "record", "--print-preload").stdout
        self.assertEqual(library, f"{self.programs['libkprof.so']}\n")
        self.assertIn("only for libkprof.so to start", run(self.programs["kprof-writer"]).stderr)
        self.assertIn("OnGpu.", run(self.programs["gen_test"], "--gtest_list_tests").stdout)
        without_gpu = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        self.assertIn("CUDA", run(self.programs["marker_example"], env=without_gpu).stdout)

    def test_it_is_small_enough_to_send_along_with_the_sources(self):
        if any(path.name.startswith("libasan") for path in self.files):
            self.skipTest("a build with sanitizers is not for sending")
        self.assertLess(sum(path.stat().st_size for path in self.files), 48 << 20)


if __name__ == "__main__":
    unittest.main()
