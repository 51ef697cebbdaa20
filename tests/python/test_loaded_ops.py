"""Ops of seeded random sizes and options, through `kprof.load`, against PyTorch in f64."""

import random
import unittest

import kprof
from harness import CommandTest, rerun_with_torch

try:
    import torch
    from kprof import _references as references
    from torch.testing import assert_close
except ImportError:
    rerun_with_torch()
    torch = None

ACTIVATIONS = ("silu", "gelu", "gelu_tanh", "relu")


@unittest.skipUnless(torch, "needs PyTorch, which scripts/test installs")
class AgainstPyTorch(CommandTest):
    def setUp(self):
        super().setUp()
        torch.manual_seed(1)
        self.draw = random.Random(self.id())
        self.floats = (torch.float32, torch.bfloat16, torch.float16)

    def rows(self):
        return [self.draw.randint(1, 9) for _ in range(self.draw.randint(1, 3))]

    def size(self):
        return self.draw.choice([1, 7, 64, self.draw.randint(2, 300), self.draw.randint(2, 300)])

    def check(self, op, inputs, params=None, **sizes):
        """`sizes` are those that the kernel infers, and the reference is told."""
        params = params or {}
        with self.subTest(op, **params, inputs=[(list(each.shape), each.dtype) for each in inputs]):
            texts = {name: str(value) for name, value in {**params, **sizes, "dtype": "f32"}.items()}
            wide = [each.double() if each.is_floating_point() else each for each in inputs]
            wanted = references.REFERENCES[op](texts)(*wide)
            if op == "attention":  # where PyTorch gives 0, the op and its interpreter give NaN
                is_blind = ~references.attention_mask(texts).any(-1)
                (wanted if params["layout"] == "bhsd" else wanted.transpose(1, 2))[:, :, is_blind] = torch.nan
            got = kprof.load(op, **params)(*inputs)
            self.assertEqual(got.dtype, inputs[0].dtype)
            error = max(2 * torch.finfo(got.dtype).eps, 2e-5)
            largest = float(wanted.nan_to_num(0).abs().max())
            assert_close(got.double(), wanted, rtol=error, atol=error * largest, equal_nan=True)

    def test_softmax(self):
        for dtype in self.floats:
            self.check("softmax", [(30 * torch.randn(*self.rows(), self.size())).to(dtype)])
        masked = torch.randn(4, 37)
        masked[0], masked[1, 3:], masked[2, 9] = -torch.inf, -torch.inf, torch.nan
        self.check("softmax", [masked])

    def test_norms(self):
        for dtype, weight, bias in zip(self.floats, (1, 1, 0), (1, 0, 1), strict=True):
            n = self.size() + 1
            x, *vectors = (torch.randn(shape).to(dtype) for shape in ([*self.rows(), n], [n], [n]))
            self.check("rms_norm", [x, *vectors[:weight]], {"eps": 0.01, "weight": weight})
            params = {"eps": 1e-5, "weight": weight, "bias": bias}
            self.check("layer_norm", [x + 10, *vectors[: weight + bias]], params)

    def test_gates(self):
        for dtype, act in zip((*self.floats, torch.float32), ACTIVATIONS, strict=True):
            rows, n, k = self.rows(), self.size(), self.size()
            self.check("gated", list(torch.randn(2, *rows, n).to(dtype)), {"act": act})
            self.check(
                "swiglu", [torch.randn(*rows, k).to(dtype), *torch.randn(2, n, k).to(dtype)], {"act": act}
            )

    def test_rotary(self):
        for number, (interleaved, tables) in enumerate([(0, 0), (1, 0), (0, 1), (1, 1)]):
            seq, d = self.draw.randint(1, 40), 2 * self.draw.randint(1, 40)
            angles = torch.randn(seq, d // 2)
            angles = angles.repeat_interleave(2, -1) if interleaved else angles.repeat(1, 2)
            inputs = [torch.randn(2, 3, seq, d), angles.cos(), angles.sin()][: 1 + 2 * tables]
            params = {"interleaved": interleaved, "tables": tables, "base": 500, "start": 7 * (1 - tables)}
            self.check("rotary", [each.to(self.floats[number % 3]) for each in inputs], params, seq=seq, d=d)

    def check_attention(self, dtype, queries, keys, **params):
        params = {"causal": 0, "window": 0, "align": "end", "layout": "bhsd", "scale": 0.2} | params
        kv_heads, d, dv = (
            self.draw.randint(1, 2),
            self.draw.choice([8, 20, 64]),
            self.draw.choice([8, 20, 64]),
        )
        heads = kv_heads * self.draw.randint(1, 3)
        shapes = (2, heads, queries, d), (2, kv_heads, keys, d), (2, kv_heads, keys, dv)
        inputs = [torch.randn(shape).to(dtype) for shape in shapes]
        if params["layout"] == "bshd":
            inputs = [each.transpose(1, 2).contiguous() for each in inputs]
        self.check("attention", inputs, params, heads=heads, kv_heads=kv_heads, queries=queries, keys=keys)

    def test_attention(self):
        for number in range(8):
            queries = self.draw.choice([1, self.draw.randint(2, 150)])
            self.check_attention(
                self.floats[number % 3],
                queries,
                queries + self.draw.choice([0, self.draw.randint(1, 150)]),
                causal=number % 2,
                window=self.draw.randint(1, 60) * (number // 4),
                align=self.draw.choice(["start", "end"]),
                layout=self.draw.choice(["bhsd", "bshd"]),
            )

    def test_queries_that_see_no_key(self):
        self.check_attention(torch.float32, 70, 20, causal=1)
        self.check_attention(torch.float32, 70, 20, causal=1, window=5, align="start")

    def test_quantized_matmul(self):
        for number, (name, zeros) in enumerate(
            [("int4", 0), ("int4", 1), ("int2", 1), ("int8", 0), ("nf4", 0), ("fp4", 0), ("int2", 0)]
        ):
            dtype, bits, bias = self.floats[number % 3], references.BITS[name], number % 2
            n, group, groups = self.size(), self.draw.choice([32, 64, 128]), self.draw.randint(1, 4)
            k = group * groups
            inputs = [
                torch.randn(*self.rows(), k).to(dtype),
                torch.randint(256, (n, k * bits // 8), dtype=torch.uint8),
                (torch.randn(n, groups) / 16).to(dtype),
                *[torch.randint(1 << bits, (n, groups), dtype=torch.uint8)] * zeros,
                *[torch.randn(n).to(dtype)] * bias,
            ]
            self.check(
                "quantized_matmul",
                inputs,
                {"format": name, "group": group, "zeros": zeros, "bias": bias},
                k=k,
            )

    def map(self, value, out):
        text = f"param n  param dtype: type  input X: dtype[n]  output Y[i in n]: {out} = {value}"
        return kprof.load(self.folder / self.write("map.op", text))

    def test_fp8_is_read_and_rounded_as_in_pytorch(self):
        for name, dtype in ("f8e4m3", torch.float8_e4m3fn), ("f8e5m2", torch.float8_e5m2):
            every = torch.arange(256, dtype=torch.uint8).view(dtype)
            assert_close(self.map("X[i]", "f32")(every), every.float(), rtol=0, atol=0, equal_nan=True)
            finite = every.float()[every.float().isfinite()].sort().values
            values = torch.cat([finite, (finite[1:] + finite[:-1]) / 2, torch.randn(999)])
            assert_close(self.map("X[i]", name)(values).float(), values.to(dtype).float(), rtol=0, atol=0)

    def test_unsigned_types_and_bits(self):
        for dtype, bits in (torch.uint8, 8), (torch.uint16, 16), (torch.uint32, 32):
            wide = torch.cat([torch.randint(1 << bits, (99,)), torch.tensor([0, (1 << bits) - 1])])
            got = self.map("((X[i] >> 3) ^ (X[i] << 1)) | (X[i] & 5)", "dtype")(wide.to(dtype))
            self.assertEqual(got.dtype, dtype)
            assert_close(got.long(), ((wide >> 3 ^ wide << 1) | wide & 5) % (1 << bits))

    def test_sine_and_cosine(self):
        x = 100 * torch.randn(999)
        assert_close(self.map("sin(X[i]) - 2 * cos(X[i])", "f32")(x), x.sin() - 2 * x.cos())


if __name__ == "__main__":
    unittest.main()
