"""Each kind of file that kprof reads, whole and damaged."""

import gzip
import json
import struct
import unittest

from harness import CommandTest, kineto

PYPROF_MM = repr(
    {
        "mod": "torch",
        "op": "mm",
        "args": [{"name": "", "type": "tensor", "shape": (10, 10), "dtype": "float16"}] * 2,
    }
)


def zstd_frame(content):
    """One uncompressed block, which needs no library."""
    return (
        b"\x28\xb5\x2f\xfd\xa0"
        + struct.pack("<I", len(content))
        + struct.pack("<I", len(content) << 3 | 1)[:3]
        + content
    )


def global_id(process, thread=0):
    return 1 << 48 | process << 24 | thread


class Recognition(CommandTest):
    def test_text_with_the_id_of_a_database_in_its_place_is_no_database(self):
        for mark in (b"KPRF", b"KPXE"):
            content = b'{"note": "'.ljust(68) + mark + b'",' + kineto(["a"])[1:]
            self.assertEqual(self.rows(self.write("trace.json", content), "kernel,flops"), ["a|2000"])


class Compression(CommandTest):
    def test_is_recognised_by_content(self):
        text = kineto(["a", "b"])
        for content in (
            b"\xef\xbb\xbf" + text,
            gzip.compress(text),
            gzip.compress(text[:99]) + gzip.compress(text[99:]),
            zstd_frame(text),
            zstd_frame(text[:99]) + zstd_frame(text[99:]),
            json.dumps(json.loads(text)["traceEvents"]).encode(),
        ):
            self.assertEqual(
                self.rows(self.write("trace.bin", content), "kernel,flops"), ["a|2000", "b|2000"]
            )
            self.assertEqual(self.rows("-", "kernel", stdin=content), ["a", "b"])

    def test_a_cut_stream_gives_its_rows_and_says_what_it_lost(self):
        packed = gzip.compress(kineto([f"k{n}" for n in range(2000)]))
        run = self.kprof(
            "report", self.write("cut.gz", packed[: len(packed) // 2]), "--by", "launch", "--format", "json"
        )
        report = json.loads(run.stdout)
        self.assertGreater(len(report["rows"]), 900)
        self.assertEqual(
            [warning["counter"] for warning in report["warnings"]], ["cut_short", "missing_kernels"]
        )
        self.assertRegex(run.stderr, r"^kprof: warning: cut.gz: the trace is cut short.*ends early\)\n")

    def test_a_wrong_checksum_is_told(self):
        packed = bytearray(gzip.compress(kineto(["a"])))
        packed[-6] ^= 1
        self.assertIn("compressed data is damaged", self.kprof("report", self.write("t.gz", packed)).stderr)


class NsightSystems(CommandTest):
    def export(self, kernels=1, **more):
        kernel = {
            "start": 500,
            "end": 507,
            "deviceId": 0,
            "streamId": 7,
            "correlationId": 5,
            "demangledName": 1,
        }
        tables = {
            "StringIds": [
                {"id": 1, "value": "ampere_sgemm_32x32_nn"},
                {"id": 2, "value": "aten::relu, op_id = 3"},
            ],
            "CUPTI_ACTIVITY_KIND_KERNEL": [{**kernel, "globalPid": global_id(p)} for p in (10, 20)] * kernels,
            "CUPTI_ACTIVITY_KIND_RUNTIME": [
                {"start": 110, "end": 120, "correlationId": 5, "globalTid": global_id(p, 3)} for p in (10, 20)
            ],
            "NVTX_EVENTS": [
                {
                    "start": -100,
                    "end": 200,
                    "eventType": 59,
                    "globalTid": global_id(10, 3),
                    "text": "aten::mm, op_id = 1, sizes = [[10, 10], [10, 10]]",
                },
                {"start": 100, "end": 200, "eventType": 59, "globalTid": global_id(20, 3), "textId": 2},
                {
                    "start": 105,
                    "end": 150,
                    "eventType": 59,
                    "globalTid": global_id(20, 3),
                    "text": "cub::DeviceScan",
                },
                {"start": 0, "end": None, "eventType": 75, "globalTid": global_id(20, 3), "text": "TensorRT"},
            ],
        }
        return self.database("run #1.sqlite", **{**tables, **more})

    def test_joins_each_process_on_its_own(self):
        self.assertEqual(
            self.rows(self.export(), "process,op,start_ns,duration_ns,accuracy")[0],
            "10|aten::mm|600|7|assumed",
        )
        self.assertEqual(self.rows("run #1.sqlite", "op"), ["aten::mm", "aten::relu"])

    def test_keeps_copies_memsets_and_whole_graphs(self):
        row = {"start": 900, "end": 910, "bytes": 64}
        path = self.export(
            CUPTI_ACTIVITY_KIND_MEMCPY=[{**row, "copyKind": 1, "srcKind": 1, "dstKind": 2}],
            CUPTI_ACTIVITY_KIND_MEMSET=[row],
            CUPTI_ACTIVITY_KIND_GRAPH_TRACE=[{"start": 900, "end": 990, "graphId": 2}],
        )
        expected = ["memcpy|Memcpy HtoD (Pinned -> Device)|64", "memset|Memset (Device)|64", "graph|Graph 2|"]
        self.assertEqual(self.rows(path, "kind,kernel,bytes")[2:], expected)
        self.assertIn("--cuda-graph-trace=node", self.kprof("report", path).stdout)

    def test_a_bad_page_costs_only_its_rows(self):
        path = self.folder / self.export(kernels=3000)
        content = bytearray(path.read_bytes())
        content[20 * 4096 : 21 * 4096] = b"\xff" * 4096
        path.write_bytes(content)
        self.assertIn(len(self.rows(path, "kernel")), range(5500, 6000))
        self.assertIn("1 table damaged", self.kprof("report", path).stderr)

    def test_a_file_cut_inside_a_page_has_no_blank_rows(self):
        path = self.folder / self.export(kernels=3000)
        path.write_bytes(path.read_bytes()[: 20 * 4096 + 2000])
        self.assertEqual(set(self.rows(path, "kernel")), {"ampere_sgemm_32x32_nn"})

    def test_leaves_a_read_only_folder_as_it_was(self):
        path = self.folder / self.export()
        before = path.read_bytes()
        self.folder.chmod(0o555)
        self.addCleanup(self.folder.chmod, 0o755)
        self.assertEqual(len(self.rows(path, "kernel")), 2)
        self.assertEqual((list(self.folder.iterdir()), path.read_bytes()), ([path], before))


class Nvprof(CommandTest):
    def test_demangles_and_matches_signed_thread_ids(self):
        thread = struct.pack("<IiI", 77, -354666688, 0)
        path = self.database(
            "run.nvvp",
            StringTable=[
                {"_id_": n, "value": v} for n, v in enumerate(["-- null --", "_Z4gemmPf", PYPROF_MM])
            ],
            CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL=[{"start": 50, "end": 58, "correlationId": 1, "name": 1}],
            CUPTI_ACTIVITY_KIND_RUNTIME=[
                {"start": 20, "end": 22, "correlationId": 1, "processId": 77, "threadId": -354666688}
            ],
            CUPTI_ACTIVITY_KIND_MARKER=[
                {"flags": 4, "timestamp": 30, "id": 1, "objectId": thread, "name": 0},
                {"flags": 2, "timestamp": 10, "id": 1, "objectId": thread, "name": 2},
            ],
        )
        self.assertEqual(
            self.rows(path, "kernel,op,flops,bytes,accuracy"), ["gemm(float*)|mm|2000|600|exact"]
        )


class PyProfDict(CommandTest):
    def test_tells_calls_apart_and_survives_a_bad_line(self):
        line = {
            "kShortName": "k",
            "kLongName": "sgemm",
            "kDuration": 8,
            "marker": [PYPROF_MM],
            "tid": 1,
            "grid": (2, 1, 1),
        }
        lines = [
            repr({**line, "subSeqId": 0}),
            repr({**line, "subSeqId": 1, "kLongName": "splitKreduce_kernel"}),
            "{'broken",
            repr({**line, "subSeqId": 0}),
        ]
        path = self.write("net.dict", "\r\n".join(lines) + "\r\n")
        self.assertEqual(
            self.rows(path, "call_id,flops,start_ns,grid"), ["0|2000||2,1,1", "0|0||2,1,1", "1|2000||2,1,1"]
        )
        self.assertIn("line 3", self.kprof("report", path).stderr)


class NoTrace(CommandTest):
    def test_is_refused_with_its_name_and_the_cause(self):
        for content, cause in (
            (b"", "it is empty"),
            (b"epoch 1 loss 0.3\n", "it is not a trace"),
            (b'{"lr": 0.1}', "it is JSON, but no PyTorch profiler trace"),
            (b'{"traceEvents": []}', "read as PyTorch profiler output, it holds no kernels"),
            (b"[" * 100_000, "its JSON nests deeper than the limit"),
            (b"SQLite format 3\0" + bytes(range(256)) * 64, "it is a damaged SQLite file"),
            (b"version https://git-lfs.github.com/spec/v1\n", "it is a Git LFS pointer"),
        ):
            self.assert_fails(1, f"träce.json: {cause}", "report", self.write("träce.json", content))
        self.assert_fails(1, "other.db: it is SQLite, but", "report", self.database("other.db", t=[{"a": 1}]))
        self.assert_fails(1, "missing.json: cannot open it: No such file", "report", "missing.json")


if __name__ == "__main__":
    unittest.main()
