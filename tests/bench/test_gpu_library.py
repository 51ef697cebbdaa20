"""Libraries for CUDA, launched on the stand-in for the driver, which runs their kernels in the emulator."""

import contextlib
import ctypes
import os
import struct
import sys
import unittest
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "src/python"))
from harness import KPROF, ROOT, CommandTest
from kprof import _compiler

STAND_IN = os.environ.get("KPROF_GPU_STAND_IN", str(ROOT / "build/tests/bench/stand_ins/libgpu_stand_in.so"))
N, K = 24, 64


def halves(values):
    return struct.pack(f"{len(values)}e", *values)


def matrix(rows, columns, seed):
    return [(i * i + i // columns + seed) % 5 - 2 for i in range(rows * columns)]


def product(a, b):
    """`b` is stored as [N, K]."""
    rows = [[each[at : at + K] for at in range(0, len(each), K)] for each in (a, b)]
    return [sum(x * y for x, y in zip(left, right, strict=True)) for left in rows[0] for right in rows[1]]


class OnStandIn(CommandTest):
    def setUp(self):
        super().setUp()
        self.env = dict.fromkeys(("KPROF_CUDA_DRIVER", "KPROF_NVRTC"), STAND_IN)
        self.env |= {"KPROF_CACHE_DIR": str(self.folder / "cache"), "KPROF": KPROF}
        self.enterContext(patch.dict(os.environ, self.env))
        self.enterContext(contextlib.chdir(self.folder))
        self.cuda, self.context, self.stream = ctypes.CDLL(STAND_IN), c_void_p(), c_void_p()
        self.cuda.cuInit(0)
        self.cuda.cuDevicePrimaryCtxRetain(byref(self.context), 0)
        self.cuda.cuCtxSetCurrent(self.context)
        self.cuda.cuStreamCreate(byref(self.stream), 0)

    def on_device(self, data):
        """The stand-in's memory is the host's."""
        address = c_void_p()
        self.assertEqual(self.cuda.cuMemAlloc_v2(byref(address), c_size_t(max(len(data), 1))), 0)
        ctypes.memmove(address, data, len(data))
        return address

    def assert_holds(self, address, values):
        self.assertEqual(self.cuda.cuStreamSynchronize(self.stream), 0)
        self.assertEqual(
            list(struct.unpack(f"{len(values)}e", ctypes.string_at(address, 2 * len(values)))), values
        )

    def test_each_entry_point_launches_on_the_callers_stream(self):
        a, b = matrix(40, K, 1), matrix(N, K, 2)
        for number, schedule in enumerate(["loop=wgmma", "loop=mma"]):
            with self.subTest(schedule):
                job = ["matmul", f"m=40,n={N},k={K},tb=1,dtype=f16", "--target", "sm_90a"]
                self.kprof("gen", *job, "--schedule", schedule, "-o", f"{number}.so", env=self.env)
                library = ctypes.CDLL(self.folder / f"{number}.so")
                size = c_size_t.in_dll(library, "kprof_matmul_workspace_bytes").value
                for entries in [""], ["_prepare", "_run"]:
                    buffers = [
                        self.on_device(each) for each in (halves(a), halves(b), bytes(80 * N), bytes(size))
                    ]
                    self.cuda.cuCtxSetCurrent(None)  # as on a new thread
                    for entry in entries:
                        self.assertEqual(library[f"kprof_matmul{entry}"](*buffers, self.stream), 0)
                    self.assert_holds(buffers[2], product(a, b))

    def run_convolution(self, image, weights):
        """Every other pixel of two 16x18 images, by im2col in a cluster. Returns the status and Y."""
        job = ["conv2d", f"n=2,h=16,w=18,c={K},f={N},kh=1,kw=1,stride=2,dtype=f16", "--target", "sm_90a"]
        self.kprof(
            "gen", *job, "--schedule", "cluster=2,tile_m=128,tile_n=128", "-o", "conv.so", env=self.env
        )
        buffers = [self.on_device(each) for each in (halves(image), halves(weights), bytes(288 * N), b"")]
        return ctypes.CDLL(self.folder / "conv.so").kprof_conv2d(*buffers, self.stream), buffers[2]

    def test_windows_and_clusters_are_described_to_the_driver(self):
        image, weights = matrix(2 * 16 * 18, K, 1), matrix(N, K, 2)
        status, result = self.run_convolution(image, weights)
        self.assertEqual(status, 0)
        taken = [value for i, value in enumerate(image) if i // K % 2 == 0 and i // K // 18 % 2 == 0]
        self.assert_holds(result, product(taken, weights))

    def test_a_kernel_with_too_few_registers_to_trade_is_not_launched(self):
        with patch.dict(os.environ, STAND_IN_REGISTERS="160"):
            status, result = self.run_convolution([1] * (2 * 16 * 18 * K), [1] * (N * K))
        out_of_resources = 701
        self.assertEqual(status, out_of_resources)
        self.assert_holds(result, [0] * (144 * N))

    def test_a_loaded_kernel_packs_once_and_takes_any_rows(self):
        op = _compiler.find_op("quantized_matmul", {"group": K})
        offers = ("f16", (3, K)), ("u8", (N, K // 2)), ("f16", (N, 1))
        interface = _compiler.interface_for(op, offers, rows_vary=True)
        library = _compiler.build(op, interface, _compiler.Target("sm_80", 2), "")
        weights = matrix(N, K, 3)
        codes = bytes(low + 8 | high + 8 << 4 for low, high in zip(weights[::2], weights[1::2], strict=True))
        constants = self.on_device(codes), self.on_device(halves([1] * N))
        packed, scratch = (
            self.on_device(bytes(size)) for size in (library.packed_bytes, library.scratch_bytes)
        )
        capacity = interface.inputs[0].shape[0]
        for prepares, rows in (1, 1), (0, 1), (0, capacity + 3):
            a = matrix(rows, K, rows)
            x, y = self.on_device(halves(a)), self.on_device(bytes(2 * rows * N))
            pointers = [each.value for each in (self.stream, packed, scratch, x, *constants, y)]
            self.assertEqual(
                library.handle.run_loaded_kernel(struct.pack("9Q", prepares, rows, *pointers)), 0
            )
            self.assert_holds(y, [0] * N if prepares else product(a, weights))
            ctypes.memset(constants[0], 0, len(codes))


if __name__ == "__main__":
    unittest.main()
