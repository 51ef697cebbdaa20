"""What kprof says to a mistyped command, option or name."""

import shutil
import unittest

from usage import SAMPLE, UsageTest


class Suggestions(UsageTest):
    def setUp(self):
        super().setUp()
        shutil.copy(SAMPLE, self.folder / "t.gz")

    def complaint(self, line):
        result = self.kprof(*line.split(), status=2, env=self.without_tools())
        self.assertEqual(result.stdout, "")
        return result.stderr.splitlines()[-1]

    def test_commands_and_options(self):
        for line, message in {
            "reprot t.gz": "there is no command reprot; did you mean report?",
            "benchmark": "there is no command benchmark; did you mean bench?",
            "pyprof prase x": "there is no command prase; did you mean parse?",
            "help": "there is no command help; did you mean --help?",
            "t.gz": "there is no command t.gz; did you mean kprof report t.gz?",
            "--verison": "there is no option --verison; did you mean --version?",
            "report --fromat=csv": "there is no option --fromat; did you mean --format?",
            "report t.gz -by op": "there is no option -by; did you mean --by?",
            "report t.gz --col op": "there is no option --col; did you mean --columns?",
            "diff a b --fail_above 5%": "there is no option --fail_above; did you mean --fail-above?",
            "record --step 3 -- true": "there is no option --step; did you mean --steps?",
            "frobnicate": "there is no command frobnicate; see kprof --help",
            "pyprof prof --zzz": "there is no option --zzz; see kprof pyprof prof --help",
            "bench --emulat": "there is no option --emulat; see kprof bench --help",
            "report": "TRACE is required; see kprof report --help",
        }.items():
            with self.subTest(line):
                self.assertEqual(self.complaint(line), f"kprof: {message}")

    def test_names(self):
        for line, name in {
            "report t.gz --by modul": "module",
            "report t.gz -c op,flop": "flops",
            "report t.gz --sort=duration:asc": "duration_ns",
            "report t.gz --advice -c evidnce": "evidence",
            "report t.gz --family gemm,atention": "attention",
            "report t.gz --format jsno": "json",
            "diff t.gz t.gz --by opclass": "op_class",
            "diff t.gz t.gz -c verdikt": "verdict",
            "export t.gz -o x --format perfeto": "perfetto",
            "pyprof prof -c kernal": "kernel",
            "gen matmull": "matmul",
            "gen matmul m=1,n=1,k=1,dtpye=f16": "dtype",
            "gen add shape=4 --target sm80": "sm_80",
            "gen add shape=4 --emit sorce": "source",
            "gen matmul m=8,n=8,k=8 --schedule tilem=4": "tile_m",
            "bench --suite resent": "resnet",
            "bench add shape=4 -c speed": "speedup",
            "completion bahs": "bash",
        }.items():
            with self.subTest(line):
                self.assertRegex(self.complaint(line), f"; did you mean {name}\\?$")

    def test_nothing_is_suggested_without_a_likely_name(self):
        for line in (
            "report t.gz --by zebra",
            "gen matmul m=1 n=1 k=1 q=1",
            "report t.gz --format CSV --step x",
        ):
            with self.subTest(line):
                self.assertNotIn("did you mean", self.complaint(line))

    def test_odd_words_are_shown_safely(self):
        self.assertIn("command \\x1b[2J;", self.complaint("\x1b[2J"))
        self.assertIn("see kprof --help", self.complaint("x" * 100_000))


if __name__ == "__main__":
    unittest.main()
