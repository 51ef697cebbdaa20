"""Files as users really save them give the same result as clean ones, or a message that names the cause."""

import gzip
import json
import os
import unittest

from harness import ROOT, SAMPLE, CommandTest, kineto

CASES = ROOT / "tests/fuzz/cases"
NOT_UTF8 = "this is not UTF-8 text; save the file as UTF-8"


def as_windows_saves(text):
    """By Notepad and by PowerShell's `>`."""
    text = text.replace("\n", "\r\n")
    yield text.encode()
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        yield ("\ufeff" + text).encode(encoding)


def with_numbers(value, spell):
    if isinstance(value, dict):
        return {key: with_numbers(item, spell) for key, item in value.items()}
    if isinstance(value, list):
        return [with_numbers(item, spell) for item in value]
    return spell(value) if isinstance(value, int) else value


class SavedFileTest(CommandTest):
    def launches(self, *arguments, **keywords):
        """Every cell but the file's name, and the warnings' counters."""
        report = self.json("report", *arguments, "--by", "launch", **keywords)
        self.assertTrue(report["rows"])
        return [{**row, "file": None} for row in report["rows"]], [w["counter"] for w in report["warnings"]]


class Traces(SavedFileTest):
    def test_saved_on_windows_renamed_compressed_or_piped(self):
        trace = gzip.decompress(SAMPLE.read_bytes()).decode().replace("Conv2d", "Faltung é 卷积 🙂" * 2000)
        for text in (trace, (CASES / "literal/read_pyprof_dict").read_text()):
            expected = self.launches(self.write("clean", text))
            for content in as_windows_saves(text):
                self.assertEqual(self.launches(self.write("my trace (1).SQLITE", content)), expected)
                self.assertEqual(self.launches("-", stdin=gzip.compress(content, 1)), expected)

    def test_utf16_without_a_mark_is_refused(self):
        for encoding in ("utf-16-le", "utf-16-be"):
            for text in ("\r\n" + kineto(["a"]).decode(), '[\r\n    {"ph": "X"}]'):
                self.assert_fails(
                    1, f"t.json: {NOT_UTF8}", "report", self.write("t.json", text.encode(encoding))
                )

    def test_a_mark_that_is_not_true_is_refused(self):
        content = kineto(["a€b"]).decode().replace("\\u20ac", "\ud800").encode("utf-16", "surrogatepass")
        self.assert_fails(
            1, "byte order mark declares; save it as UTF-8", "report", self.write("t.json", content)
        )

    def test_a_devices_name_that_is_not_utf8_keeps_the_device(self):
        content = kineto(["a"], deviceProperties=[{"id": 0, "name": "GPU?", "numSms": 10**30}])
        path = self.write("t.json", content.replace(b"GPU?", b"GPU\xff"))
        self.assertIn("GPU\ufffd", self.kprof("report", path).stdout)

    def test_reformatted(self):
        trace = json.loads((CASES / "trace/read_every_category").read_text().replace("t.py", "src/t.py"))
        expected = self.launches(self.write("clean", json.dumps(trace)))
        for text in (
            json.dumps(trace, indent="\t", sort_keys=True),
            json.dumps(trace, separators=(" , ", " : ")).replace("/", "\\/"),
            json.dumps({**trace, "traceEvents": trace["traceEvents"][::-1]}),
            json.dumps(with_numbers(trace, float)),
            json.dumps(with_numbers(trace, str)),
            json.dumps(with_numbers(trace, lambda n: f"<{n:e}>")).replace('"<', "").replace('>"', ""),
        ):
            self.assertEqual(self.launches(self.write("t.json", text)), expected, text)

    def test_compressed_twice(self):
        twice = self.write("t.gz", gzip.compress(SAMPLE.read_bytes()))
        self.assert_fails(1, "t.gz: it is compressed twice", "report", twice)

    def test_sqlite_compressed_or_piped(self):
        recording = ROOT / "sample_traces/cpu_recording.sqlite"
        self.kprof("export", SAMPLE, "-o", "export.sqlite")
        scratch = {"TMPDIR": str((self.folder / self.write("tmp/.keep", "")).parent)}
        for plain in (recording, self.folder / "export.sqlite"):
            expected, packed = self.rows(plain, "op,duration_ns"), gzip.compress(plain.read_bytes())
            for limit in ("4GiB", "200KiB"):
                options = ("op,duration_ns", "--memory-limit", limit)
                self.assertEqual(
                    self.rows(self.write("run/t.sqlite.gz", packed), *options, env=scratch), expected
                )
            self.assertEqual(self.rows("run", "op,duration_ns", env=scratch), expected)
            for content in (plain.read_bytes(), packed):
                self.assertEqual(self.rows("-", "op,duration_ns", stdin=content, env=scratch), expected)
        self.assertEqual([path.name for path in (self.folder / "tmp").iterdir()], [".keep"])
        self.assertIn("cut short", self.kprof("report", self.write("cut.gz", packed[:-9])).stderr)
        run = self.kprof("report", "run/t.sqlite.gz", env={"TMPDIR": "/missing"}, status=1)
        self.assertIn("TMPDIR", run.stderr)

    def test_in_a_folder_among_other_files(self):
        expected, _ = self.launches(self.write("run/logs/trace.json", kineto(["a"])))
        for hidden in (".DS_Store", "__MACOSX/._trace.json", ".git/config", "capture_traces/bs_8.json"):
            self.write(f"run/{hidden}", kineto(["hidden"]))
        os.mkfifo(self.folder / "run/pipe")
        (self.folder / "run/latest").symlink_to("logs/trace.json")
        (self.folder / "run/loop").symlink_to("loop")
        (self.folder / "run/rank1.json").symlink_to("unmounted/rank1.json")
        self.write("run/config.json", '{"lr": 0.1}')
        self.write("run/desktop.ini", "[.ShellClassInfo]\r\n".encode("utf-16"))
        self.write("run/events.out.tfevents", b"\x18" + bytes(7))
        self.write("run/train.log", '[rank0]: {"loss": 0.3}\n')
        self.assertEqual(self.launches("run")[0], expected)
        causes = {
            "config.json": "it is JSON, but no PyTorch profiler trace",
            "desktop.ini": "it is not a trace",
            "events.out.tfevents": "it is not a trace",
            "loop": "cannot open it: Too many levels",
            "rank1.json": "cannot open it: No such file",
            "train.log": "it is not a trace",
        }
        warnings = self.kprof("report", "run").stderr.splitlines()
        for warning, (name, cause) in zip(warnings, causes.items(), strict=True):
            self.assertIn(f"run/{name}: left out of the report ({cause}", warning)


class UserFiles(SavedFileTest):
    def each_way_of_saving(self, text):
        yield from as_windows_saves(text)
        yield text.replace(" ", "\u00a0").encode()  # copied from a web page
        yield text.replace("\n", "\n\ufeff").encode()  # joined by `cat`
        yield text.encode("cp1252")

    def test_costs_peaks_and_rules(self):
        trace = self.write("t.json", kineto(["a"], deviceProperties=[{"id": 0, "name": "Tesla T4"}]))
        for option, text in (
            ("--costs", "# für mich\n[aten::mm]\nflops = 7\nbytes = 8\n"),
            ("--peaks", "# für mich\n[Tesla T4]\nfp32 = 0.001\n"),
            ("--tensor-core-rules", "# für mich\nyes any function ^a$\n"),
        ):
            expected = self.launches(trace, option, self.write("clean", text))
            self.assertNotEqual(expected, self.launches(trace))
            for content in self.each_way_of_saving(text):
                self.assertEqual(self.launches(trace, option, self.write("my file.txt", content)), expected)
            self.assertEqual(self.launches(trace, option, "-", stdin=text.encode("utf-16")), expected)
            ansi = text.replace(" ", "\u00a0").encode("cp1252") + b"\xa0="
            for content in (ansi, text.encode("utf-16-le"), text.encode("utf-16-be")):
                self.assert_fails(1, NOT_UTF8, "report", trace, option, self.write("other", content))

    def test_an_op(self):
        text = "# für mich\n" + (CASES / "op/read_reshape").read_text()
        expected = self.kprof("gen", self.write("clean.op", text), "--emit", "ir").stdout
        for content in self.each_way_of_saving(text):
            self.assertEqual(self.kprof("gen", "-", "--emit", "ir", stdin=content).stdout, expected)

    def test_the_tuning_table(self):
        table = json.loads((ROOT / "tests/bench/tuning_1.json").read_text())
        command = ["gen", "matmul", "m=48,n=64,k=32", "--target=cpu-portable", "--threads=1", "--emit=ir"]
        for content in as_windows_saves(json.dumps(table, indent=4, sort_keys=True)):
            run = self.kprof(*command, env={"KPROF_TUNING_TABLE": self.write("tuning.json", content)})
            self.assertEqual(run.stderr, "")
            self.assertIn(table["entries"][0]["schedule"], run.stdout)


if __name__ == "__main__":
    unittest.main()
