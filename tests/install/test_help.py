"""Each command's --help, and its examples."""

import re
import unittest
from pathlib import Path

from usage import UsageTest


class Help(UsageTest):
    def pages(self, *command):
        page = self.kprof(*command, "--help").stdout
        yield command, page
        listing = re.search(r"^Subcommands:\n(.*?)\n\n", page, re.MULTILINE | re.DOTALL | re.IGNORECASE)
        for name in re.findall(r"^  (\w+)", listing[1] if listing else "", re.MULTILINE):
            yield from self.pages(*command, name)

    def test_every_command_has_examples_that_run(self):
        self.make_the_files_that_examples_name()
        pages = dict(self.pages())
        self.assertIn(("pyprof", "prof"), pages)
        for command, page in pages.items():
            self.assertEqual(page.count("Example"), 1, command)
            examples = [line.strip() for line in page.split("\nExamples:\n")[1].splitlines()]
            self.assertTrue(examples, command)
            for example in examples:
                with self.subTest(example):
                    self.assertIn(" ".join(("kprof", *command)), example)
                    self.run_example(example, self.without_tools())

    def test_a_page_has_its_usage_and_keeps_its_tables(self):
        self.assertIn("kprof pyprof prof [OPTIONS]", self.kprof("pyprof", "prof", "-h").stdout)
        self.assertRegex(self.kprof("report", "--help").stdout, r"\nViews:\n  op {20}\S")

    def test_pythons_types_of_rows_are_up_to_date(self):
        rows = Path(__file__).parents[2] / "src/python/kprof/rows.py"
        self.assertEqual(self.kprof("__rows").stdout, rows.read_text(), "run docs/write_reference.py")

    def test_without_a_command_it_gives_help_and_fails(self):
        self.assertEqual(self.kprof(status=2).stderr, self.kprof("--help").stdout)


if __name__ == "__main__":
    unittest.main()
