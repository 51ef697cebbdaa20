"""No path or name from a trace reaches a shell, SQL or a compiler as anything but data."""

import json
import shutil
import sqlite3
import unittest
from contextlib import closing

from harness import ROOT, CommandTest, kineto

NAME = """x'"); DROP TABLE raw_strings; -- $(touch ran) `touch ran` ; touch ran ?mode=memory#%41"""


class NamesAreData(CommandTest):
    def tearDown(self):
        self.assertEqual(list(self.folder.rglob("ran")), [])

    def test_they_pass_through_an_exported_database_unchanged(self):
        trace = self.write(f"{NAME}.json", kineto([NAME]).replace(b'"aten::mm"', json.dumps(NAME).encode()))
        self.kprof("export", trace, "-o", f"{NAME}.sqlite")
        self.assertEqual(self.rows(f"{NAME}.sqlite", "kernel,op"), [f"{NAME}|{NAME}"])
        with closing(sqlite3.connect(self.folder / f"{NAME}.sqlite")) as database:
            self.assertEqual(database.execute("SELECT kernel, op FROM launches").fetchall(), [(NAME, NAME)])

    def test_a_recording_may_have_any_path(self):
        original = ROOT / "tests/record/data/format_1.sqlite"
        shutil.copy(original, self.folder / NAME)
        self.assertEqual(self.rows(NAME, "kernel"), self.rows(original, "kernel"))

    def test_tables_and_columns_may_have_any_name(self):
        kernel = {"start": 5, "end": 7, "demangledName": 1, NAME: NAME}
        tables = {"StringIds": [{"id": 1, "value": NAME}], "CUPTI_ACTIVITY_KIND_KERNEL": [kernel]}
        export = self.database("nsys.sqlite", **tables, **{f"[CUPTI_ACTIVITY_KIND_{NAME}]": [kernel]})
        self.assertEqual(self.rows(export, "kernel"), [NAME])

    def test_bench_compiles_only_the_sizes_of_a_trace(self):
        spy = self.folder / self.write(
            "spy", '#!/bin/sh\nfor a; do case $a in *.cpp) cat "$a";; esac; done >>seen\nexec c++ "$@"'
        )
        spy.chmod(0o755)
        trace = self.write(
            f"{NAME}.json", kineto([f"sgemm {NAME}"], deviceProperties=[{"id": 0, "name": NAME}])
        )
        env = {"CXX": str(spy), "KPROF_CACHE_DIR": str(self.folder / NAME)}
        rows = self.json("bench", "--from", trace, "--budget", 0, "--threads", 1, env=env)["rows"]
        self.assertEqual(rows[0]["verified"], "yes")
        self.assertIn("kprof_matmul", (self.folder / "seen").read_text())
        self.assertNotIn("touch ran", (self.folder / "seen").read_text())


if __name__ == "__main__":
    unittest.main()
