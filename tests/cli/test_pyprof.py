"""`kprof pyprof parse` and `prof`, as PyProf's scripts use them."""

import ast
import unittest

from harness import CommandTest

GEMM = "void cutlass::Kernel<cutlass_80_tensorop_f16_s16816gemm_f16_64x64>(Params)"
ADD = "void at::native::(anonymous namespace)::elementwise_kernel<128>(int)"


def marker(mod, op, *shapes):
    return repr(
        {
            "mod": mod,
            "op": op,
            "args": [{"name": "", "type": "tensor", "shape": s, "dtype": "float16"} for s in shapes],
        }
    )


class PyProf(CommandTest):
    def setUp(self):
        super().setUp()
        ranges = [
            (1, 0, 99, "layer:fc1"),
            (1, 1, 98, repr({"traceMarker": ["/home/a/it's.py:7", "/x/torch/nn/modules/linear.py:80"]})),
            (1, 2, 97, marker("torch.nn.functional", "linear", (128, 64), (256, 64), (256,))),
            (1, 5, 30, "aten::mm, seq = 4, op_id = 9"),
            (1, 40, 60, marker("Tensor", "__iadd__", (128, 256), (256,))),
            (2, 100, 190, "MmBackward1, seq = 4, op_id = 20"),
            (2, 105, 125, "aten::mm, op_id = 21"),
            (2, 135, 155, "aten::mm, op_id = 22"),
        ]
        launches = [(1, 10, 1), (1, 20, 3), (1, 50, 2), (2, 110, 1), (2, 140, 1), (None, 200, 2)]
        geometry = {
            "gridX": 4,
            "gridY": 2,
            "gridZ": 1,
            "blockX": 128,
            "blockY": 1,
            "blockZ": 1,
            "deviceId": 0,
            "streamId": 7,
        }
        self.database(
            "net.sqlite",
            StringIds=[
                {"id": n, "value": v}
                for n, v in enumerate([GEMM, ADD, "void splitKreduce_kernel<float>(int)"], 1)
            ],
            NVTX_EVENTS=[{"globalTid": t, "start": s, "end": e, "text": text} for t, s, e, text in ranges],
            CUPTI_ACTIVITY_KIND_RUNTIME=[
                {"globalTid": t, "start": s, "end": s + 2, "correlationId": s} for t, s, _ in launches if t
            ],
            CUPTI_ACTIVITY_KIND_KERNEL=[
                {"start": 1000 + s, "end": 1008 + s, "correlationId": s, "demangledName": k, **geometry}
                for _, s, k in launches
            ],
            CUPTI_ACTIVITY_KIND_MEMSET=[{"start": 2000, "end": 2001, "bytes": 64}],
        )
        self.dict = self.kprof("pyprof", "parse", "net.sqlite").stdout

    def prof(self, *options):
        return self.kprof("pyprof", "prof", *options, stdin=self.dict.encode()).stdout.splitlines()

    def test_parse_writes_a_python_literal_for_each_kernel(self):
        lines = [ast.literal_eval(line) for line in self.dict.splitlines()]
        self.assertEqual(len(lines), 6)
        self.assertEqual(
            lines[0],
            {
                "kShortName": "cutlass::Kernel",
                "kDuration": 8,
                "layer": ["fc1"],
                "trace": ["/home/a/it's.py:7"],
                "reprMarkers": [],
                "marker": [marker("torch.nn.functional", "linear", (128, 64), (256, 64), (256,))],
                "seqMarker": ["aten::mm, seq = 4, op_id = 9"],
                "seqId": [4],
                "subSeqId": 0,
                "altSeqId": [],
                "dir": "fprop",
                "mod": ["torch.nn.functional"],
                "op": ["linear"],
                "tid": 1,
                "device": 0,
                "stream": 7,
                "grid": (4, 2, 1),
                "block": (128, 1, 1),
                "kLongName": GEMM,
            },
        )

    def test_prof_has_pyprofs_labels_and_none_of_its_faults(self):
        self.assertEqual(
            self.prof("-c", "dir,sub,layer,op,kernel,params,tc,flops"),
            [
                "Direction Sub Layer Op Kernel Params TC FLOPs",
                "fprop 0 fc1 linear cutlass::Kernel M=256,N=128,K=64,fp16, 1 4194304",
                "fprop 1 fc1 linear splitKreduce_kernel M=256,N=128,K=64,fp16, - 0",
                "fprop 0 fc1 bias elementwise_kernel [128,256]fp16 - 32768",
                "bprop 0 fc1 linear cutlass::Kernel M=256,N=128,K=64,fp16, 1 4194304",
                "bprop 1 fc1 linear cutlass::Kernel M=256,N=128,K=64,fp16, 1 4194304",
                "fprop 0 - na elementwise_kernel na=na, na -",
            ],
        )

    def test_csv_quotes_every_field(self):
        lines = self.prof("--csv", "-c", "idx,seq,sil,grid,bytes")
        self.assertEqual(
            lines[:2], ['"Idx","SeqId","Sil(ns)","Grid","Bytes"', '"1","4","8","4,2,1","115200"']
        )
        self.assertEqual(lines[-1], '"6","-","8","4,2,1",""')

    def test_fixed_widths_cut_text_and_refuse_too_few_columns(self):
        self.assertEqual(
            self.prof("-w", "52", "-c", "idx,kernel,params,trace")[1],
            "      1 cutlass::K M=256,N=12 " + "it's.py:7".ljust(25),
        )
        self.assert_fails(
            1, "minimum width to print idx,trace is 32", "pyprof", "prof", "-w", "9", "-c", "idx,trace"
        )

    def test_reads_a_file_as_it_reads_a_pipe(self):
        from_file = self.kprof("pyprof", "prof", self.write("net.dict", self.dict)).stdout.splitlines()
        self.assertEqual(from_file, self.prof())
        self.assertEqual(from_file[0], "Idx Direction Sub Module Op Kernel Params Sil(ns)")

    def test_copies_are_there_on_request(self):
        self.dict = self.kprof("pyprof", "parse", "--copies", "net.sqlite").stdout
        self.assertEqual(self.prof("-c", "kernel,bytes")[-1], "Memset 64")

    def test_the_wrong_file_is_named(self):
        self.assert_fails(
            1, "net.dict: it is no SQLite file", "pyprof", "parse", self.write("net.dict", self.dict)
        )
        self.assert_fails(1, "net.sqlite: it holds no kernels", "pyprof", "prof", "net.sqlite")
        self.assert_fails(2, 'there is no column "flop"', "pyprof", "prof", "-c", "flop")


if __name__ == "__main__":
    unittest.main()
