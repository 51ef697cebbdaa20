"""Installs the last commit from source in each way. scripts/release runs this."""

import os
import shutil
import unittest

from installed import ROOT, Installed, run

# These make each build compile as scripts/test does, so that ccache has its objects.
AS_TESTED = {
    **os.environ,
    "CXX": "c++",
    "CMAKE_BUILD_PARALLEL_LEVEL": str(len(os.sched_getaffinity(0))),
    "SKBUILD_BUILD_DIR": "build",
    "SKBUILD_CMAKE_DEFINE": "KPROF_WERROR=ON",
}


class FromGit(Installed, unittest.TestCase):
    @classmethod
    def install(cls):
        commit = run("git", "-C", ROOT, "rev-parse", "HEAD").stdout.strip()
        cls.pip("install", "--no-cache-dir", f"git+{ROOT.as_uri()}@{commit}", env=AS_TESTED)


class FromAWheelOfTheSourceArchive(Installed, unittest.TestCase):
    @classmethod
    def install(cls):
        run("git", "clone", ROOT, cls.folder / "source")
        cls.pip("install", "build")
        run(cls.python, "-m", "build", cls.folder / "source", "--outdir", cls.folder, env=AS_TESTED)
        shutil.rmtree(cls.folder / "source")
        cls.pip("install", "--no-index", *cls.folder.glob("kprof-*.whl"))


class WithCMakeAndWithoutCuda(Installed, unittest.TestCase):
    has_pip = False

    @classmethod
    def install(cls):
        source = cls.folder / "source"
        run("git", "clone", ROOT, source)
        for words in "-B build -G Ninja -DKPROF_WERROR=ON -DKPROF_CUDA=OFF", "--build build":
            run("cmake", *words.split(), cwd=source, env=AS_TESTED)
        run("cmake", "--install", source / "build", "--prefix", cls.prefix)
        shutil.rmtree(source)

    def test_it_says_what_it_lacks(self):
        self.assertIn("built without CUDA's headers", self.user(self.program, "doctor").stdout)


if __name__ == "__main__":
    unittest.main()
