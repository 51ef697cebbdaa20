"""The NVTX sink and the marker header, with real clients."""

import json
import unittest
from pathlib import Path

from recording import CUPTI, HELPERS, RecorderTest, needs_cuda_headers, needs_no_driver


@needs_cuda_headers
class Nvtx(RecorderTest):
    def test_every_form_of_range_arrives_with_its_domain_and_parent(self):
        run = self.record([f"{HELPERS}/nvtx_client"])
        self.assertEqual(run.stdout, "-1 0 0 1 0 1 0\n")
        self.assertEqual(
            self.query(
                "SELECT kind, name, domain, parent_id FROM ranges WHERE kind != 'op' AND duration_ns >= 0"
            ),
            [
                ("range", "outer", None, None),
                ("range", "registered", "mine", 1),
                ("range", "wide é中😀", None, 2),
                ("mark", "mark", None, 3),
                ("range", "extended", None, 1),
                ("range", "ended elsewhere", None, 1),
                ("range", "not \ufffd UTF-8", None, 1),
            ],
        )

    def test_the_marker_header_writes_what_the_report_reads(self):
        self.record([f"{HELPERS}/nvtx_client"])
        arguments = dict(self.query("SELECT name, arguments FROM ranges WHERE kind = 'op'"))
        self.assertEqual(
            json.loads(arguments['my::"op"']), [-(2**63), [8, 16], 0.1, {"float": "-inf"}, "a\\b\n", None]
        )
        self.assertIsNone(arguments["my::too_long"])
        self.assertEqual(
            self.rows("run.sqlite", "params,flops", "--op", "mm"), ["m=8,n=4,k=16,tb=1,dtype=bf16|1024"]
        )

    def test_the_markers_of_emit_nvtx_and_pyprof_become_ops(self):
        self.record("""
            init()
            with label("aten::mm, seq = 8, op_id = 58, sizes = [[2, 3], [3, 4]]"):
                launch("first")
            tensor = {"name": "", "type": "tensor", "shape": (4, 4), "dtype": "float16"}
            with label(str({"mod": "torch", "op": "mm", "args": [tensor, tensor]})):
                launch("second")
        """)
        self.assertEqual(self.rows("run.sqlite", "op,flops"), ["aten::mm|48", "mm|128"])

    def test_a_marker_of_a_later_version_or_with_bad_json_is_a_plain_range(self):
        texts = ['{"kprof":2,"op":"aten::mm"}', '{"kprof":1,"op":"aten::mm', '{"kprof":1}']
        self.record(f"for text in {texts!r}:\n with label(text): pass")
        self.assertEqual(self.query("SELECT kind, name FROM ranges"), [("range", text) for text in texts])

    def vendor_library(self, name):
        folder = Path(CUPTI).parent
        for place in (folder, folder / "../../nccl/lib", folder / "../../../lib64"):
            for library in place.glob(f"{name}.so.*"):
                return str(library)
        self.skipTest(f"{name} is not installed")

    def test_nccl_ranges_arrive_and_do_not_hide_the_users(self):
        self.record(f"""
            nccl = ctypes.CDLL({self.vendor_library("libnccl")!r})
            nccl.ncclGroupStart(), nccl.ncclGroupEnd()
            init()
            with label("mine"):
                nccl.ncclAllReduce(None, None, c_size_t(0), 0, 0, None, None)
                launch("kernel")
        """)
        self.assertIn(("ncclAllReduce", "NCCL"), self.query("SELECT name, domain FROM ranges"))
        self.assertEqual(self.rows("run.sqlite", "range"), ["mine"])

    def test_the_real_nccls_payloads_give_bytes_and_peers(self):
        self.record(f"""
            nccl, float32 = ctypes.CDLL({self.vendor_library("libnccl")!r}), 7
            nccl.ncclAllReduce(None, None, c_size_t(100), float32, 0, None, None)
            nccl.ncclSend(None, c_size_t(5), float32, 3, None, None)
            nccl.ncclBroadcast(None, None, c_size_t(6), float32, 1, None, None)
        """)
        self.assertEqual(
            self.query("SELECT name, bytes, peer FROM collectives"),
            [("ncclAllReduce", 400, None), ("ncclSend", 20, 3), ("ncclBroadcast", 24, 1)],
        )

    def test_the_range_of_a_new_communicator_ends_and_tells_its_group(self):
        program = [f"{HELPERS}/nccl_ranges"]
        if self.unrecorded(program).returncode == 77:
            self.skipTest("this toolkit's NVTX has no payloads")
        self.record(program)
        self.assertEqual(
            self.query("SELECT name, parent_id FROM ranges"),
            [
                ("ncclCommInitRankConfig", None),
                ("step 1", None),
                ("ncclSend", 2),
                ("cut short", 2),
                (None, 4),
            ],
        )
        for options in (["--force"], ["--force", "--steps=1"]):
            self.record(program, *options)
            self.assertEqual(
                [row[1:] for row in self.query("SELECT * FROM collectives")],
                [("ncclSend", 5 << 30, "0xfedcba9876543210", 4, 3, 2)],
            )

    def test_cublas_ranges_arrive(self):
        code = f"ctypes.CDLL({self.vendor_library('libcublas')!r}).cublasGemmEx(*[None] * 19)"
        self.record(code, env={"CUBLAS_NVTX_LEVEL": "2"})
        self.assertIn(("cublasGemmEx", "cuBLAS"), self.query("SELECT name, domain FROM ranges"))

    @needs_no_driver
    def test_the_cuda_example_without_a_driver_fails_as_it_does_alone(self):
        example = Path(HELPERS, "marker_example")
        if not example.exists():
            self.skipTest("built without nvcc")
        run = self.record([example], status=1, warns="no NVIDIA driver")
        self.assertEqual(run.stdout, self.unrecorded([example]).stdout)
        self.assertEqual(self.rows("run.sqlite", "calls,flops", by="op"), [f"10|{10 * 2 * 1024 * 512 * 256}"])


if __name__ == "__main__":
    unittest.main()
