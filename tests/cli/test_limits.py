"""Past each limit of docs/inputs.md the answer is quick and clear, with little memory and time to spare."""

import gzip
import json
import os
import resource
import struct
import subprocess
import unittest

from harness import ENVIRONMENT, KPROF, CommandTest, kineto

MIB = 1 << 20
MEMORY_MIB, CPU_SECONDS = 768, 10
IS_SANITIZED = (
    b"AddressSanitizer"
    in subprocess.run(
        [KPROF, "--version"], env={"ASAN_OPTIONS": "verbosity=1"}, capture_output=True, check=False
    ).stderr
)


def cap_memory_and_time():
    """On one core, since each thread reserves addresses. ASan reserves terabytes of them, and is slow."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS * (20 if IS_SANITIZED else 1),) * 2)
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_MIB * MIB,) * 2)


def zstd_run(start, byte, size):
    """A frame that gives `start`, and then one byte up to `size`."""
    frame = b"\x28\xb5\x2f\xfd\xc0\x38" + struct.pack("<Q", len(start) + size)
    frame += struct.pack("<I", len(start) << 3)[:3] + start
    block = 128 << 10
    return frame + (struct.pack("<I", block << 3 | 2)[:3] + byte) * (size // block) + b"\x01\0\0"


def npy(header):
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(header)) + header.encode()


class LimitTest(CommandTest):
    def assert_told(self, message, *arguments, status=1, stdin=subprocess.DEVNULL, env=None):
        run = subprocess.run(
            [KPROF, *arguments],
            cwd=self.folder,
            env={**ENVIRONMENT, **(env or {})},
            stdin=stdin,
            capture_output=True,
            preexec_fn=cap_memory_and_time,
            check=False,
        )
        self.assertEqual(run.returncode, status, run.stderr)
        self.assertIn(message, run.stderr.decode())
        self.assertLess(len(run.stderr), 1000)
        return run.stdout.decode()

    def endless(self, start):
        """A pipe that gives `start`, and then zeros for ever."""
        command = ["cat", self.write("start", start), "/dev/zero"]
        writer = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE)
        self.addCleanup(writer.wait)
        self.addCleanup(writer.stdout.close)
        return writer.stdout


class Traces(LimitTest):
    def test_decompression(self):
        for content in (
            gzip.compress(b"[{},") + gzip.compress(b" " * MIB) * 4096,
            gzip.compress(b"[") + gzip.compress(b"{}," * MIB) * 4096,
            zstd_run(b"[{},", b" ", 64 << 30),
        ):
            self.assert_told("more than the limit of 500 times its size", "report", self.write("t", content))

    def test_more_events_than_memory_holds(self):
        if IS_SANITIZED:
            self.skipTest("memory cannot be capped")
        events = (b'{"cat":"kernel"},' + b" " * 100) * 60_000
        content = gzip.compress(b"[") + gzip.compress(events) * 1024
        told = "t: there is not enough memory to read it; "
        self.write("t", content)
        self.assert_told(told + "trace fewer steps", "report", "t")
        self.assert_told(told + "trace fewer steps", "export", "t", "-o", "t.sqlite")
        small = self.write("small", kineto(["k"]))
        self.assert_told(told + "read fewer files at once with --jobs 1", "report", small, "t")

    def test_the_zstd_window(self):
        frame = b"\x28\xb5\x2f\xfd\x00\xb0" + b"\x09\0\0["
        self.assert_told("window is larger than the limit of 2 GiB", "report", self.write("t", frame))

    def test_nesting(self):
        for start in ("[", '{"a":', '{"traceEvents":[{"args":'):
            self.assert_told("deeper than the limit of 1000", "report", self.write("t", start + "[" * MIB))

    def test_the_length_of_a_record(self):
        message = "longer than the limit of 64 MiB"
        self.assert_told(message, "report", "-", stdin=self.endless("{'kDuration"))
        self.assert_told(message, "report", self.write("t", '[{"name":"' + "k" * 65 * MIB))
        self.assert_told(
            message, "report", self.database("d", StringIds=[{"id": 1, "value": "k" * 65 * MIB}])
        )

    def test_arguments_cost_only_their_op(self):
        trace = kineto(["a"]).replace(b"[[10, 10], [10, 10]]", b"[" + b"1," * 20 * MIB + b"1]")
        rows = self.assert_told(
            "1 argument list not understood", "report", self.write("t", trace), "-c", "op_class", status=0
        )
        self.assertIn("mm", rows)

    def test_a_marker_costs_only_its_arguments(self):
        for number, arguments in enumerate(("1," * 20 * MIB + "1", "[" * 10 * MIB + "]" * 10 * MIB)):
            text = '{"kprof":1,"op":"aten::mm","args":[' + arguments + "]}"
            path = self.database(
                str(number), StringIds=[{"id": 1}], NVTX_EVENTS=[{"start": 1, "end": 9, "text": text}]
            )
            self.assert_told("1 argument list not understood", "report", path, status=0)

    def test_damage_in_every_event_takes_linear_time(self):
        event = '{"id":1,"cat":"kernel","name":"a"b","ts":1,"dur":1}'
        path = self.write("t", "[" + ",".join([event] * 20_000) + "]")
        self.assert_told("20000 malformed events repaired", "report", path, status=0)

    def test_a_summary(self):
        for message, frame in (
            ("more than the limit of 1 GiB or 500 times its size", zstd_run(b"[", b" ", 1000 * MIB)),
            ("deeper than the limit of 1000", zstd_run(b"[", b"[", 60 * MIB)),
        ):
            self.assert_told(message, "report", self.write("s", b"kprof summary 1\n" + frame))
        os.truncate(self.folder / "s", 2 << 30)
        self.assert_told("larger than the limit of 1 GiB", "report", "s")


class UserFiles(LimitTest):
    def assert_refused(self, message, option, content):
        self.assert_told(message, "report", self.write("t", kineto(["a"])), option, self.write("f", content))

    def test_size(self):
        for option in ("--costs", "--peaks", "--tensor-core-rules"):
            self.assert_told("larger than the limit of 16 MiB", "report", "t", option, "/dev/zero")
            self.assert_refused("f:2: the line is longer than the limit of 64 KiB", option, "\n" + "x" * MIB)
        self.assert_told("larger than the limit of 16 MiB", "gen", "/dev/zero")

    def test_entries(self):
        devices = "".join(f"[GPU {n}]\nfp32 = 1\nmemory = 1\n" for n in range(400_000))
        self.assert_refused("f:30001: the file has more names than the limit of 10000", "--peaks", devices)
        self.assert_refused(
            "more rules than the limit of 10000", "--tensor-core-rules", "no any full a\n" * MIB
        )

    def test_formulas_and_patterns(self):
        self.assert_refused("limit of 2000 characters", "--costs", "[a]\nflops = " + "(" * 60_000)
        self.assert_refused(
            "too large to compile", "--tensor-core-rules", "no any full (a|bc){1000}\n" * 9000
        )

    def test_ops(self):
        axes = ",".join(f"i{n} in ones" for n in range(64))
        for message, text in (
            ("over 200000 words and symbols", "(" * 15 * MIB),
            ("over 200 levels deep", "let a = " + "(" * 100_000),
            ("a list has over 64 items", "param " + "a," * 40_000 + "a = [" + "1," * 40_000 + "]"),
            ("over 64 axes", f"let ones = [{'1,' * 64}] output Y[{axes}]: f32 = 0"),
            ("over 2^50 elements", "input X: f32[0, 1000000000, 1000000000] output Y[]: f32 = 0"),
        ):
            self.assert_told(message, "gen", self.write("my.op", text))

    def test_the_tuning_table_is_only_left_unused(self):
        deep = json.dumps({"a": None, "b": 1, "c": 2}).replace("null", "[" * 4 * MIB + "]" * 4 * MIB)
        table = {"KPROF_TUNING_TABLE": self.write("tuning.json", deep)}
        self.assert_told("deeper than the limit of 1000", "gen", "add", "shape=8", status=0, env=table)

    def test_arrays(self):
        def header(shape):
            return npy(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")

        for message, start in (
            ("calls for 8 bytes of data, and it has more", header((2,))),
            ("more axes than the limit of 64", header((1,) * 65)),
            ("header is longer than the limit of 64 KiB", b"\x93NUMPY\x02\x00\xff\xff\xff\xff"),
        ):
            self.assert_told(message, "eval", "elemany", "--input", "-", "-o", "y", stdin=self.endless(start))
        os.truncate(self.folder / self.write("x.npy", header((1 << 40,))), 8 << 30)
        self.assert_told("calls for 4398046511104 bytes", "eval", "elemany", "--input", "x.npy", "-o", "y")


if __name__ == "__main__":
    unittest.main()
