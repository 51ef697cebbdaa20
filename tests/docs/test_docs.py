"""The manual's commands run, its outputs and links are right, and its reference is up to date."""

import os
import re
import sqlite3
import sys
import unittest
from contextlib import closing
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

from examples import ExampleTest
from harness import KPROF, ROOT, SAMPLE

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "sample_traces/README.md", *sorted(DOCS.glob("*.md"))]
TORCH, PYTHON = os.environ.get("KPROF_TEST_TORCH"), os.environ.get("KPROF_TEST_PYTHON")

# These install, build or measure. Of the project's own, only that they exist is checked.
PACKAGE_MANAGER = re.compile("(apt-get|conda|pip) install ")
OWN_SCRIPT = re.compile(r"(?:python )?((?:scripts|tests)/\S+)")

# It runs the first two tasks of a job array.
SBATCH = """#!/bin/bash
for task in 0 1; do SLURM_ARRAY_TASK_ID=$task bash -c "${@: -1}" || exit; done
"""


def blocks(page, language):
    return re.findall(rf"^```({language})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def first_block(page, language):
    return blocks(DOCS / page, language)[0][1]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def commands(page):
    """Each with the output that the page shows, or None."""
    for language, text in blocks(page, "sh|console"):
        if language == "console":
            yield from re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", text, re.MULTILINE)
        else:
            yield from ((line, None) for line in text.replace("\\\n", "").splitlines() if line)


class Examples(ExampleTest):
    def run_page(self, page, variables):
        for line, shown in commands(page):
            with self.subTest(page=page.name, line=line):
                if script := OWN_SCRIPT.match(line):
                    self.assertTrue((ROOT / script[1]).is_file())
                elif not PACKAGE_MANAGER.match(line):
                    output = self.run_example(line, {"COLUMNS": "120", **variables})
                    if shown is not None:
                        self.assertEqual(output, shown)

    def test_the_commands_run_and_print_what_is_shown(self):
        self.make_the_files_that_examples_name()
        self.kprof("export", "traces", "-o", "baseline.summary")
        (self.folder / self.write("build/sbatch", SBATCH)).chmod(0o755)
        self.write("my.costs", first_block("counting.md", "ini"))
        self.write("my.peaks", first_block("roofline.md", "ini"))
        self.write("my.rules", first_block("roofline.md", "text"))
        for page in PAGES:
            if page.name != "walkthrough.md":
                self.run_page(page, self.without_tools())

    @unittest.skipUnless(TORCH, "scripts/test installs PyTorch")
    def test_the_walk_through_takes_the_wasted_work_away(self):
        self.make_the_files_that_examples_name(python=f"{TORCH}/bin/python")
        self.run_page(DOCS / "walkthrough.md", {"KPROF_CACHE_DIR": os.environ.get("KPROF_CACHE_DIR", "")})
        before, after = (
            int(self.rows(name, "flops", "--module", "head", "--family", "gemm", by="family")[0])
            for name in ("before.sqlite", "after.sqlite")
        )
        self.assertEqual(before, 64 * after)

    def test_the_exports_query_finds_rows(self):
        self.kprof("export", ROOT / "sample_traces/synthetic_job/rank0.json.gz", "-o", "run.sqlite")
        with closing(sqlite3.connect(self.folder / "run.sqlite")) as database:
            self.assertTrue(database.execute(first_block("export.md", "sql")).fetchall())

    @unittest.skipUnless(PYTHON, "scripts/test installs pandas")
    def test_the_python_example_prints_gemms(self):
        self.write("trace.json.gz", (ROOT / "sample_traces/synthetic_job/rank0.json.gz").read_bytes())
        self.write("example.py", first_block("export.md", "python"))
        variables = {"KPROF": KPROF, "PYTHONPATH": ROOT / "src/python"}
        self.assertIn("aten::", self.run_example(f"{PYTHON} -B example.py", variables))

    def test_the_reference_is_up_to_date(self):
        self.run_example(f"{sys.executable} {DOCS}/write_reference.py reference.md", {"KPROF": KPROF})
        written = (self.folder / "reference.md").read_text()
        self.assertEqual(written, (DOCS / "reference.md").read_text(), "run docs/write_reference.py")
        for column in self.kprof("report", SAMPLE, "--format", "csv").stdout.split()[0].split(","):
            self.assertIn(f"| `{column}` |", written)


class Pages(unittest.TestCase):
    def test_each_link_leads_to_a_file_and_a_heading(self):
        for page in PAGES:
            for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
                with self.subTest(page=page.name, link=f"{name}#{anchor}"):
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall("^#+ (.*)", prose(target).lower(), re.MULTILINE)
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings])

    def test_the_readme_leads_to_each_page(self):
        readme = (ROOT / "README.md").read_text()
        self.assertEqual([page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme], [])

    def test_each_block_names_its_language(self):
        for page in PAGES:
            self.assertNotIn("", re.findall("^```(.*)", page.read_text(), re.MULTILINE)[::2], page.name)


if __name__ == "__main__":
    unittest.main()
