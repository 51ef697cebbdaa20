"""The release wheel: what it asks of a system, and whether it works. scripts/release runs this."""

import io
import os
import re
import sys
import unittest
import zipfile
from pathlib import Path, PurePath

from elftools.elf.elffile import ELFFile
from installed import ROOT, TORCH, TRAINING, Installed, rows, run

WHEEL = Path(os.environ["KPROF_TEST_WHEEL"])
TOOLCHAIN = Path(os.environ["KPROF_TEST_TOOLCHAIN"])

LIBC = {"ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"}
SYSTEM = LIBC | {"libgcc_s.so.1", "libstdc++.so.6"}
# Those of manylinux_2_28.
NEWEST_VERSIONS = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
COMPILE = ["gen", "matmul", "m=64,n=64,k=64,dtype=f16", "--target", "sm_80", "--emit", "ptx"]


def tags(elf, kind):
    return list(elf.get_section_by_name(".dynamic").iter_tags(kind))


def needed(elf):
    return {tag.needed for tag in tags(elf, "DT_NEEDED")}


class Contents(unittest.TestCase):
    def setUp(self):
        with zipfile.ZipFile(WHEEL) as wheel:
            self.files = {PurePath(name): wheel.read(name) for name in wheel.namelist()}
        self.binaries = {
            path.name: ELFFile(io.BytesIO(data))
            for path, data in self.files.items()
            if data[:4] == b"\x7fELF"
        }
        self.bundled = set(self.binaries) - {"kprof", "kprof-writer", "libkprof.so", "allocator-tap.so"}

    def test_no_symbol_is_too_new(self):
        newest = {}
        for name, elf in self.binaries.items():
            for library, versions in elf.get_section_by_name(".gnu.version_r").iter_versions():
                for version in () if library.name in self.bundled else versions:
                    family, number = version.name.split("_", 1)
                    number = tuple(map(int, number.split(".")))
                    self.assertLessEqual(number, NEWEST_VERSIONS[family], f"{name} needs {version.name}")
                    newest[family] = max(number, newest.get(family, ()))
        self.assertIn("GLIBC", newest)
        print(f"{WHEEL.stat().st_size:,} bytes; newest symbols: {newest}", file=sys.stderr)

    def test_it_bundles_just_what_a_system_may_lack(self):
        self.assertEqual(set().union(*map(needed, self.binaries.values())) - SYSTEM, self.bundled)

    def test_it_bundles_none_of_what_the_shared_libarchive_would_bring(self):
        """LZO is under the GPL, and the others are large. libcsv's licence wants it to be replaceable."""
        self.assertEqual([name for name in self.bundled if re.search("archive|crypto|icu|lzo|xml", name)], [])
        self.assertIn("libcsv.so.3", self.bundled)

    def test_the_recorder_needs_only_libc(self):
        for name in ("libkprof.so", "allocator-tap.so"):
            self.assertLessEqual(needed(self.binaries[name]), LIBC)

    def test_libraries_are_sought_only_by_relative_paths(self):
        for name, elf in self.binaries.items():
            paths = [tag.rpath for tag in tags(elf, "DT_RPATH")] + [
                t.runpath for t in tags(elf, "DT_RUNPATH")
            ]
            for folder in filter(None, ":".join(paths).split(":")):
                self.assertRegex(folder, r"^\$ORIGIN", name)

    def test_each_bundled_library_has_its_licence_and_is_no_vendors(self):
        licences = {path.stem for path in self.files if path.parent.name == "licenses"}
        self.assertLessEqual({re.match(r"lib(\w+)", name)[1] for name in self.bundled}, licences)

    def test_auditwheel_agrees_with_the_tag(self):
        """On symbol versions only: it cannot follow search paths that hold once pip has moved the files."""
        self.assertRegex(WHEEL.name, r"-py3-none-manylinux_2_28_x86_64\.whl$")
        environment = {**os.environ, "AUDITWHEEL_LD_LIBRARY_PATH": str(TOOLCHAIN / "lib")}
        verdict = run(sys.executable, "-m", "auditwheel", "show", WHEEL, env=environment).stdout
        self.assertRegex(
            " ".join(verdict.split()), r'constrains the platform tag to "manylinux_2_(1\d|2[0-8])_x86_64"'
        )


class WithExtras(Installed, unittest.TestCase):
    @classmethod
    def install(cls):
        cls.pip("install", f"{WHEEL}[dask,nvrtc,onednn]")

    def libraries_loaded_by(self, *words, **variables):
        log = self.user(self.program, *words, LD_DEBUG="libs", **variables).stderr
        return {Path(path).name: Path(path) for path in re.findall(r"calling init: (.*)", log)}

    def test_it_was_built_with_each_vendors_headers(self):
        for name in b"libcuda.so.1", b"cublasLtMatmul", b"cudnnGetVersion":
            self.assertTrue(name in self.program.read_bytes(), name)
        self.assertTrue(b"cuptiActivityEnable" in self.recorder().read_bytes())

    def test_the_bundled_libraries_win_over_the_systems(self):
        loaded = self.libraries_loaded_by("--version", LD_LIBRARY_PATH=TOOLCHAIN / "lib")
        self.assertIn("libsqlite3.so", "".join(loaded))
        for name in set(loaded) - SYSTEM:
            self.assertTrue(loaded[name].resolve().is_relative_to(self.prefix), loaded[name])

    def test_it_uses_the_libraries_of_its_extras(self):
        loaded = self.libraries_loaded_by(*COMPILE, "-o", "kernel.ptx")
        self.assertIn("mma.sync", (self.folder / "kernel.ptx").read_text())
        loaded |= self.libraries_loaded_by("bench", "matmul", "m=8,n=8,k=8", "--budget", "0")
        for name in "libnvrtc.so.13", "libdnnl.so.3":
            self.assertTrue(loaded[name].is_relative_to(self.prefix), loaded[name])

    def test_dask_reads_a_trace(self):
        script = (
            "import distributed, kprof\n"
            "with distributed.Client(processes=False, dashboard_address=None) as client:\n"
            " print(kprof.report('trace.json.gz', 'family', client=client)[0]['family'])"
        )
        self.assertEqual(self.user(self.python, "-c", script).stdout, "gemm\n")

    def test_it_records_and_benchmarks_on_glibc_2_28(self):
        """The sysroot has a real one. The compiler and kprof-writer still run on this machine's."""
        glibc = TOOLCHAIN / "x86_64-conda-linux-gnu/sysroot/lib64"
        on_glibc = [glibc / "ld-2.28.so", "--library-path", f"{glibc}:{TORCH}/lib:{TOOLCHAIN}/lib"]
        variables = {
            "CXX": TOOLCHAIN / "bin/x86_64-conda-linux-gnu-g++",
            "KPROF_CACHE_DIR": self.folder / "old",
        }
        script = TRAINING + "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
        record = [self.program, "record", "-o", "old.sqlite", "--", *on_glibc, f"{TORCH}/bin/python"]
        self.assertEqual(self.user(*record, "-c", script, **variables).stdout, "glibc 2.28\n")
        self.assert_has_the_training("old.sqlite")

        words = ["bench", "--from", "old.sqlite", "--top", "1", "--budget", "0", "--format", "csv"]
        onednn = self.prefix / "lib/libdnnl.so.3"
        [row] = rows(self.user(*on_glibc, self.program, *words, KPROF_ONEDNN=onednn, **variables))
        self.assertEqual(row["verified"], "yes")

    def test_it_works_in_a_target_folder_with_nvrtc_12(self):
        target = self.folder / "target"
        self.pip("install", "--target", target, f"{WHEEL}[nvrtc-cu12]")
        script = "from kprof._program import find_program; print(find_program())"
        program = Path(self.user(self.python, "-S", "-c", script, PYTHONPATH=target).stdout.strip())
        self.assertEqual(program, target / "bin/kprof")
        self.assertIn(f"{target}/", self.user(program, "record", "--print-preload").stdout)
        driver = self.folder / "driver.so"
        source = self.folder / "driver.c"
        source.write_text("int cuDriverGetVersion(int* version) { *version = 12080; return 0; }")
        run("cc", "-shared", "-fPIC", source, "-o", driver)
        self.assertIn("release 12.", self.user(program, *COMPILE, KPROF_CUDA_DRIVER=driver).stdout)

    def test_its_help_and_completion_pass_their_tests(self):
        for name in "completion", "help", "suggestions":
            test = ROOT / f"tests/install/test_{name}.py"
            run(sys.executable, "-B", test, env={**os.environ, "KPROF": self.program})


if __name__ == "__main__":
    unittest.main()
