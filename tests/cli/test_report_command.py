"""`kprof report` as its users meet it: options, outputs, terminals and mistakes."""

import contextlib
import fcntl
import json
import os
import pty
import struct
import subprocess
import termios
import unittest

from harness import ENVIRONMENT, KPROF, ROOT, SAMPLE, CommandTest, kineto


class Summary(CommandTest):
    def test_fits_one_screen_of_any_usual_width(self):
        for sample in (ROOT / "sample_traces").glob("*.json.gz"):
            for width in (60, 80, 132):
                lines = self.kprof("report", sample, env={"COLUMNS": str(width)}).stdout.splitlines()
                self.assertLessEqual(max(map(len, lines)), width)
                self.assertLessEqual(len(lines), 32)

    def test_calls_a_synthetic_trace_synthetic_in_every_format(self):
        for options in ([], ["--format", "json"], ["--format", "markdown"]):
            run = self.kprof("report", SAMPLE, *options)
            self.assertIn("synthetic", run.stdout.lower().replace(SAMPLE.name, ""))
        self.assertIn("is synthetic", self.kprof("report", SAMPLE, "--format", "csv").stderr)

    def test_says_when_a_graph_hides_the_ops(self):
        path = self.write("t.json", kineto(["k"]).replace(b"cudaLaunchKernel", b"cudaGraphLaunch"))
        self.assertRegex(self.kprof("report", path).stdout, r"100% +unattributed: replayed by a graph")

    def test_says_how_to_record_missing_shapes(self):
        path = self.write("t.json", kineto(["k"]).replace(b"Input", b"Other"))
        self.assertRegex(
            self.kprof("report", path).stdout, r"100% +unmodelled: no shapes.*record_shapes=True"
        )


class Output(CommandTest):
    def test_the_extension_implies_the_format(self):
        for name, start in (
            ("o.csv", "op,params,direction,"),
            ("o.JSON", '{"schema":1,"view":"op"'),
            ("o.md", "| Op |"),
        ):
            self.assertEqual(self.kprof("report", SAMPLE, "-o", name).stdout, "")
            self.assertEqual((self.folder / name).read_text()[: len(start)], start)

    def test_every_view_adds_up_to_the_same_totals(self):
        totals = set()
        for view in ("launch", "op", "kernel", "family", "module", "range", "step", "rank"):
            rows = json.loads(self.kprof("report", SAMPLE, "--by", view, "--format", "json").stdout)["rows"]
            totals.add(tuple(sum(row[key] or 0 for row in rows) for key in ("duration_ns", "flops", "bytes")))
        self.assertEqual(len(totals), 1)

    def test_never_overwrites_an_input(self):
        path = self.write("t.json", kineto(["k"]))
        os.symlink(path, self.folder / "link.json")
        self.assert_fails(2, "would overwrite an input", "report", path, "-o", "link.json")
        self.assertEqual((self.folder / path).read_bytes(), kineto(["k"]))

    def test_a_failed_report_leaves_the_old_file(self):
        self.assert_fails(
            1, "it is empty", "report", self.write("empty", ""), "-o", self.write("o.csv", "old")
        )
        self.assertEqual((self.folder / "o.csv").read_text(), "old")

    def test_names_a_place_that_cannot_be_written(self):
        self.assert_fails(1, "no/o.csv: cannot write it: No such file", "report", SAMPLE, "-o", "no/o.csv")
        self.assert_fails(1, "No space left", "report", SAMPLE, "-o", "/dev/full")

    def test_a_closed_pipe_ends_quietly(self):
        command = [
            KPROF,
            "report",
            self.write("t.json", kineto(["k"] * 5000)),
            "--by",
            "launch",
            "--format",
            "csv",
        ]
        with subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            process.stdout.readline()
            process.stdout.close()
            self.assertEqual((process.stderr.read(), process.wait()), (b"", 0))


class Terminal(CommandTest):
    def start(self, *arguments, env=None):
        """Runs a report on a terminal of 24 rows by 70 columns."""
        self.screen, terminal = pty.openpty()
        self.addCleanup(os.close, self.screen)
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 70, 0, 0))
        environment = {**ENVIRONMENT, "TERM": "xterm", **(env or {})}
        streams = {"stdin": subprocess.PIPE, "stdout": terminal, "stderr": terminal}
        process = subprocess.Popen([KPROF, "report", *arguments], cwd=self.folder, env=environment, **streams)
        os.close(terminal)
        return process

    def shown(self, process):
        text = b""
        with process, contextlib.suppress(OSError):
            process.stdin.close()
            while chunk := os.read(self.screen, 4096):
                text += chunk
        return text.decode()

    def test_cuts_rows_and_names_and_honours_no_color(self):
        path = self.write("t.json", kineto([f"{'long_' * 30}{n}" for n in range(50)]))
        self.assertIn("\x1b[1m", self.shown(self.start(path, "--by", "kernel")))
        lines = self.shown(self.start(path, "--by", "kernel", env={"NO_COLOR": "1"})).splitlines()
        self.assertNotIn("\x1b", "".join(lines))
        self.assertLessEqual(max(map(len, lines)), 70)
        self.assertEqual(lines[-1], "… and 30 more rows; --top 0 shows all")
        self.assertEqual(len(self.shown(self.start(path, "--by", "kernel", "--top", "0")).splitlines()), 51)

    def test_a_long_read_shows_progress_and_wipes_it(self):
        process = self.start("-")
        os.set_blocking(self.screen, False)
        text = b""
        process.stdin.write(kineto(["k"])[:-2])
        while b"Read " not in text and process.poll() is None:
            process.stdin.write(b',{"ph": "i"}' * 100)
            with contextlib.suppress(BlockingIOError):
                text += os.read(self.screen, 4096)
        process.stdin.write(b"]}")
        os.set_blocking(self.screen, True)
        self.assertIn("\r\x1b[K\x1b[1mstandard input: PyTorch profiler", self.shown(process))


class Inputs(CommandTest):
    def test_a_folder_is_read_in_rank_order_and_a_bad_file_costs_only_itself(self):
        for rank in (10, 2):
            self.write(f"run/rank{rank}.json", kineto(["k"], distributedInfo={"rank": rank}))
        self.write("run/notes.txt", "hello")
        self.assertEqual(self.rows("run", "rank,call_id"), ["2|0", "10|1"])
        self.assertEqual(self.rows("run", "rank", "--rank", "5-"), ["10"])
        self.assertIn("run/notes.txt: left out of the report", self.kprof("report", "run").stderr)

    def test_a_mistyped_name_among_several_is_an_error(self):
        self.assert_fails(1, "typo.json: cannot open it", "report", SAMPLE, "typo.json")

    def test_a_folder_without_traces_is_an_error(self):
        self.write("run/a.txt", "hello")
        self.write("run/b.txt", "hello")
        self.assert_fails(1, "none of the 2 files is a trace", "report", "run")

    def test_users_can_add_tensor_core_rules(self):
        path, rules = (
            self.write("t.json", kineto(["my_gemm"])),
            self.write("my.rules", "yes any function ^my_\n"),
        )
        self.assertEqual(self.rows(path, "tensor_core"), ["unknown"])
        self.assertEqual(self.rows(path, "tensor_core", "--tensor-core-rules", rules), ["yes"])
        self.assertEqual(self.rows(path, "tensor_core", env={"KPROF_TENSOR_CORE_RULES": rules}), ["yes"])
        self.assert_fails(
            1, "bad.rules:1", "report", path, "--tensor-core-rules", self.write("bad.rules", "maybe")
        )

    def test_users_can_add_costs(self):
        path = self.write("t.json", kineto(["k"]).replace(b"aten::mm", b"my::op"))
        costs = self.write("my.costs", "[my::op]\narguments = a b\nflops = numel(a)\nbytes = bytes(b)\n")
        self.assertIn("no model for my::op; see --costs", self.kprof("report", path).stdout)
        self.assertEqual(self.rows(path, "flops,bytes", "--costs", costs), ["100|400"])
        self.assertEqual(self.rows(path, "flops", env={"KPROF_COSTS": costs}), ["100"])
        self.assert_fails(
            1, "bad.costs:2: ", "report", path, "--costs", self.write("bad.costs", "[a]\nflops = x")
        )

    def test_an_unknown_device_says_how_to_supply_peaks(self):
        path = self.write(
            "t.json", kineto(["ampere_sgemm_32x32_nn"], deviceProperties=[{"id": 0, "name": "New GPU"}])
        )
        self.assertIn("--peaks FILE", self.kprof("report", path).stdout)
        self.assertIn('no peaks are known for "New GPU"', self.kprof("report", path, "--by", "op").stderr)
        peaks = self.write("my.peaks", "[New GPU]\nfp32 = 0.00025\nmemory = 9\n")
        self.assertEqual(self.rows(path, "efficiency,above_limit", "--peaks", peaks), ["2|peak"])
        table = self.kprof("report", path, "--by", "op", env={"KPROF_PEAKS": peaks})
        self.assertRegex(table.stdout, r"200%!(.|\n)*! is above the device's limit")
        self.assertEqual(table.stderr, "")


class Launches(CommandTest):
    def test_many_rows_of_several_files_come_whole_in_order_and_without_a_copys(self):
        names = [f"k{i}_{'x' * 1500}" for i in range(12_000)]
        first = self.write("run/a.json", kineto(names, distributedInfo={"rank": 0}))
        self.write("run/b.json", kineto(["last"], distributedInfo={"rank": 1}))
        self.write("run/copy.json", (self.folder / first).read_bytes())
        self.assertEqual(self.rows("run", "kernel"), [*names, "last"])
        self.assertEqual(self.rows("run", "call_id", "--top", 10_001), [str(i) for i in range(10_001)])
        self.assertEqual(
            self.rows("run", "call_id", "--sort", "call_id:desc", "--top", 2), ["12000", "11999"]
        )

    def test_a_pipe_among_several_files_is_read_once(self):
        other = self.write("b.json", kineto(["b"], distributedInfo={"rank": 1}))
        piped = kineto(["a"], distributedInfo={"rank": 0})
        self.assertEqual(self.rows("-", "kernel", other, stdin=piped), ["a", "b"])


class Columns(CommandTest):
    def test_the_mean_time_of_a_call(self):
        path = self.write("t.json", kineto(["a", "b", "c"]))
        self.assertEqual(self.rows(path, "duration_ns,mean_call_ns", by="op"), ["12000|4000"])

    def test_launch_bound_time_goes_to_the_launches_that_ended_it(self):
        steps = self.json("report", SAMPLE, "--by", "step")["rows"]
        ops = self.json("report", SAMPLE, "--by", "op")["rows"]
        waited = sum(op["launch_wait_ns"] for op in ops)
        self.assertTrue(0 < waited <= sum(step["idle_launch_ns"] for step in steps))

    def test_a_sum_that_a_summary_lacks_is_unknown_also_after_merging(self):
        self.kprof("export", ROOT / "tests/cli/data/format_2.summary", "-o", "again.summary")
        self.assertEqual(set(self.rows("again.summary", "launch_wait_ns", by="family")), {""})

    def test_a_view_that_a_summary_lacks_is_refused(self):
        old = ROOT / "tests/cli/data/format_2.summary"
        self.assert_fails(2, "a summary is older than --by source", "report", old, "--by", "source")


class Mistakes(CommandTest):
    def test_exit_2_and_name_what_is_valid(self):
        for options, message in (
            (["--by", "layer"], "--by takes op, kernel, family"),
            (["-c", "op,flop"], 'there is no column "flop"'),
            (["--sort", "start_ns"], "only in --by launch"),
            (["--family", "matmul"], "the families are gemm, conv"),
            (["--step", "5-3"], "--step takes a number or a range"),
            (["--top", "-1"], "it takes a whole number"),
            (["--format", "xml"], "--format takes table, csv"),
            (["-o", "o.xlsx"], "names no format"),
            (["--frobnicate"], "--frobnicate"),
        ):
            self.assert_fails(2, message, "report", SAMPLE, *options)
        self.assert_fails(2, "TRACE is required", "report")
        self.assert_fails(2, "Subcommands")


if __name__ == "__main__":
    unittest.main()
