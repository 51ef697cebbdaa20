"""Each command's --help, and its examples."""

import math
import re
import shutil
import subprocess
import sys
import unittest

from usage import ENVIRONMENT, JOB, KPROF, ROOT, SAMPLE, UsageTest


def npy(*shape):
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    return b"\x93NUMPY\1\0\x76\0" + header.encode() + bytes(4 * math.prod(shape))


class Help(UsageTest):
    def pages(self, *command):
        page = self.kprof(*command, "--help").stdout
        yield command, page
        listing = re.search(r"^Subcommands:\n(.*?)\n\n", page, re.MULTILINE | re.DOTALL | re.IGNORECASE)
        for name in re.findall(r"^  (\w+)", listing[1] if listing else "", re.MULTILINE):
            yield from self.pages(*command, name)

    def make_the_files_that_examples_name(self):
        for name in "trace", "before", "after":
            shutil.copy(SAMPLE, self.folder / f"{name}.json.gz")
        shutil.copytree(JOB, self.folder / "traces")
        shutil.copy(ROOT / "sample_traces/cpu_recording.sqlite", self.folder / "run.sqlite")
        for name, shape in {"a": (2, 3), "b": (3, 4), "x": (1, 4, 4, 8), "w": (8, 3, 3, 8)}.items():
            self.write(f"{name}.npy", npy(*shape))
        self.database(
            "net.sqlite",
            StringIds=[{"id": 1, "value": "kernel"}],
            CUPTI_ACTIVITY_KIND_KERNEL=[{"start": 1, "end": 9, "correlationId": 1, "demangledName": 1}],
        )
        self.write("net.dict", self.kprof("pyprof", "parse", "net.sqlite").stdout)
        self.write("train.py", "")
        (self.folder / ".config/fish/completions").mkdir(parents=True)
        programs = self.folder / ".venv/bin"
        programs.mkdir(parents=True)
        for name, target in {"kprof": KPROF, "python": sys.executable, "torchrun": "/bin/true"}.items():
            (programs / name).symlink_to(target)
        return {"HOME": self.folder, "PATH": f"{programs}:/usr/bin:/bin"}

    def test_every_command_has_examples_that_run(self):
        environment = {**ENVIRONMENT, **self.without_tools(), **self.make_the_files_that_examples_name()}
        pages = dict(self.pages())
        self.assertIn(("pyprof", "prof"), pages)
        for command, page in pages.items():
            self.assertEqual(page.count("Example"), 1, command)
            examples = [line.strip() for line in page.split("\nExamples:\n")[1].splitlines()]
            self.assertTrue(examples, command)
            for example in examples:
                with self.subTest(example):
                    self.assertIn(" ".join(("kprof", *command)), example)
                    result = subprocess.run(
                        ["bash", "-o", "pipefail", "-c", example],
                        cwd=self.folder,
                        env={**environment, "KPROF_FORCE": "1"},
                        capture_output=True,
                        text=True,
                    )
                    # Those that would tune or emulate go as far as the compiler or the driver.
                    has_stopped = result.returncode == 1 and re.search(
                        "/withheld|without CUDA", result.stderr
                    )
                    self.assertTrue(result.returncode == 0 or has_stopped, result.stderr)

    def test_a_page_has_its_usage_and_keeps_its_tables(self):
        self.assertIn("kprof pyprof prof [OPTIONS]", self.kprof("pyprof", "prof", "-h").stdout)
        self.assertRegex(self.kprof("report", "--help").stdout, r"\nViews:\n  op {20}\S")

    def test_without_a_command_it_gives_help_and_fails(self):
        self.assertEqual(self.kprof(status=2).stderr, self.kprof("--help").stdout)


if __name__ == "__main__":
    unittest.main()
