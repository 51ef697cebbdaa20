"""What a source build says when it lacks something."""

import json
import os
import re
import shlex
import shutil
import tempfile
import unittest
from pathlib import Path

from installed import ROOT, run

CMAKE = shutil.which("cmake")


class Configure(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def configure(self, *options, status=0, **variables):
        environment = {**os.environ, **variables}
        return run(CMAKE, "-S", ROOT, "-B", self.folder / "build", *options, status=status, env=environment)

    def test_all_missing_libraries_are_named_at_once_and_found_later(self):
        hide = "-DCMAKE_DISABLE_FIND_PACKAGE_simdjson="
        errors = self.configure(
            hide + "ON", status=1, PKG_CONFIG_LIBDIR=self.folder, PKG_CONFIG_PATH=""
        ).stderr
        self.assertIn(
            "apt-get install libsimdjson-dev libisal-dev libzstd-dev libutf8proc-dev libxxhash-dev "
            "libre2-dev libarchive-dev libprotobuf-dev\n",
            errors,
        )
        self.assertIn(
            "conda install -c conda-forge simdjson isa-l zstd libutf8proc xxhash re2 libarchive "
            "libprotobuf\n",
            errors,
        )
        self.configure(hide + "OFF")

    def test_a_missing_compiler_is_named_and_found_later(self):
        errors = self.configure(status=1, CXX=self.folder / "none").stderr
        self.assertIn("apt-get install g++\n", errors)
        self.assertIn("the recorder will see CPU ops only", self.configure("-DKPROF_CUDA=OFF").stdout)
        commands = (self.folder / "build/compile_commands.json").read_text()
        self.assertIn("no_gpu_device.cpp", commands)
        self.assertNotIn("cupti/gpu_source.cpp", commands)

    def test_without_libcsv_it_builds_a_refusal(self):
        self.assertIn("kprof will refuse CSV files", self.configure("-Dcsv_LIBRARY=OFF").stderr)
        commands = json.loads((self.folder / "build/compile_commands.json").read_text())
        [table] = [each for each in commands if each["file"].endswith("input/csv_table.cpp")]
        self.assertIn("without_libcsv", table["command"])
        words = shlex.split(table["command"])
        run(*words[: words.index("-o")], "-fsyntax-only", table["file"])

    def test_each_library_has_a_licence_and_is_in_the_scripts(self):
        text = (ROOT / "cmake/dependencies.cmake").read_text().split("if(KPROF_TESTS)")[0]
        libraries = re.findall(
            r"^kprof_require\w*\((?:\w+_FOUND )?(\S+) .*?(\S+) (\S+)\)$", text, re.MULTILINE
        )
        self.assertIn(("isal", "libisal-dev", "isa-l"), libraries)
        for name, debian, conda in libraries:
            self.assertIn(debian, (ROOT / "scripts/lib/packages.sh").read_text())
            self.assertIn(f"\n{conda}", (ROOT / "scripts/lib/release-packages.txt").read_text())
            licence = ROOT / f"licenses/{name.lower().replace('.', '_')}.txt"
            self.assertTrue(name == "PkgConfig" or licence.exists(), licence)

    def test_the_source_includes_what_fmt_11_needs_for_join(self):
        sources = [
            path for name in ("ops", "parsers", "reports", "src") for path in (ROOT / name).rglob("*.cpp")
        ]
        texts = {path: path.read_text() for path in sources}
        self.assertEqual(
            [p for p, text in texts.items() if "fmt::join" in text and "fmt/ranges.h" not in text], []
        )


if __name__ == "__main__":
    unittest.main()
