"""`cmake --install` from the build under test."""

import os
import shutil
import unittest
from pathlib import Path

from installed import Installed, run

BUILD = Path(os.environ["KPROF"]).parent


class CMakeInstall(Installed, unittest.TestCase):
    has_pip = False

    @classmethod
    def install(cls):
        run("cmake", "--install", BUILD, "--prefix", cls.prefix)

    def test_a_staged_install_stays_in_its_stage_and_can_be_moved(self):
        stage, moved = self.folder / "stage", self.folder / "moved"
        prefix = self.folder / "never-made"
        run("cmake", "--install", BUILD, "--prefix", prefix, env={**os.environ, "DESTDIR": stage})
        self.assertFalse(prefix.exists())
        shutil.move(stage / prefix.relative_to("/"), moved)
        self.assertEqual([path for path in stage.rglob("*") if path.is_file()], [])
        library = self.user(moved / "bin/kprof", "record", "--print-preload").stdout.strip()
        self.assertTrue(Path(library).is_relative_to(moved), library)

    def test_it_finds_the_nvrtc_of_its_own_environment(self):
        [packages] = self.prefix.glob("lib/python*/site-packages")
        library = packages / "nvidia/cu13/lib/libnvrtc.so.13"
        library.parent.mkdir(parents=True)
        run("c++", "-shared", "-x", "c++", "/dev/null", "-o", library)
        result = self.user(
            self.program, *["gen", "add", "shape=4", "--target", "sm_80", "--emit", "ptx"], status=1
        )
        self.assertIn(f"{library} has no nvrtc", result.stderr)


if __name__ == "__main__":
    unittest.main()
