"""PyTorch runs ops of seeded random shapes on the CPU, and kprof's figures are set against the real tensors.

Where the two must differ, the case says why.
"""

import random
import unittest
from collections import defaultdict
from dataclasses import dataclass

from harness import CommandTest, rerun_with_torch

try:
    import torch
    import torch.nn.functional as F
    from torch.utils.flop_counter import FlopCounterMode
except ImportError:
    rerun_with_torch()
    torch = None

MATRIX = ("gemm", "conv", "attention")
ROUNDS = 25
draw = random.Random(1)


@dataclass
class Case:
    family: str
    function: object
    inputs: tuple
    counted_as: object = None
    """For ops that flop_counter does not know: the same arithmetic, in ops that it does."""
    bytes_differ: str = ""


def size(most=6):
    return draw.randint(2, most)


def shape(rank):
    return [size() for _ in range(rank)]


def tensor(*dims, dtype=None):
    return torch.rand(*dims).mul(3).add(1).to(dtype or torch.float32)


def any_dtype():
    return draw.choice(
        [torch.float32, torch.float64, torch.bfloat16, torch.float16, torch.int32, torch.int64]
    )


def broadcastable(dims):
    return [1 if draw.random() < 0.3 else n for n in dims[draw.randint(0, len(dims) - 1) :]]


def matrix_cases():
    b, m, n, k = shape(4)
    yield Case("gemm", torch.mm, (tensor(k, m).t(), tensor(k, n)))
    yield Case("gemm", torch.bmm, (tensor(b, m, k), tensor(b, k, n)))
    yield Case("gemm", torch.addmm, (tensor(*broadcastable([m, n])), tensor(m, k), tensor(k, n)))
    yield Case("gemm", torch.baddbmm, (tensor(b, m, n), tensor(b, m, k), tensor(b, k, n)))
    yield Case("gemm", F.linear, (tensor(b, m, k), tensor(n, k), tensor(n)))
    yield Case("gemm", torch.mv, (tensor(m, k), tensor(k)), counted_as=lambda a, x: a @ x[:, None])
    batch = shape(2)
    yield Case(
        "gemm",
        torch.matmul,
        (tensor(*batch, m, k), tensor(*broadcastable(batch), k, n)),
        bytes_differ="PyTorch expands a broadcast operand into a copy, which the product reads",
    )

    rank, groups, kernel = draw.randint(1, 3), draw.randint(1, 2), draw.randint(2, 3)
    options = {
        "stride": draw.randint(1, 2),
        "padding": draw.randint(0, 1),
        "dilation": draw.randint(1, 2),
        "groups": groups,
    }
    image = tensor(b, 2 * groups, *(5 + size() for _ in range(rank)))
    conv, transposed = getattr(F, f"conv{rank}d"), getattr(F, f"conv_transpose{rank}d")
    in_pieces = "the CPU splits groups or unfolds, and a stride skips input"
    yield Case(
        "conv",
        lambda x, w: conv(x, w, **options),
        (image, tensor(3 * groups, 2, *[kernel] * rank)),
        bytes_differ=in_pieces if options["stride"] > 1 or groups > 1 else "",
    )
    yield Case(
        "conv", lambda x, w: transposed(x, w, **options), (image, tensor(2 * groups, 3, *[kernel] * rank))
    )

    query, key = tensor(b, 2, m, 8), tensor(b, 2, n, 8)
    yield Case(
        "attention",
        F.scaled_dot_product_attention,
        (query, key, key + 1),
        counted_as=lambda q, k, v: q @ k.mT @ v,
    )


def streaming_cases():
    dims = shape(draw.randint(1, 4))
    dim, keep = draw.randrange(-len(dims), len(dims)), draw.random() < 0.5
    x = tensor(*dims)
    pair = (tensor(*dims, dtype=any_dtype()), tensor(*broadcastable(dims), dtype=any_dtype()))
    for function in (torch.add, torch.mul, torch.div, torch.lt, torch.maximum):
        yield Case("pointwise", function, pair)
    for function in (torch.sqrt, torch.sigmoid, torch.neg, lambda t: t * 0.5, lambda t: t + 1):
        yield Case("pointwise", function, pair[:1])
    yield Case("pointwise", torch.where, (x > 2, x, tensor(*broadcastable(dims))))
    yield Case("pointwise", F.gelu, (x,))

    for function in (torch.sum, torch.amax, torch.argmax, torch.max, torch.any):
        yield Case("reduction", lambda t, f=function: f(t, dim, keep), (x,))
    yield Case("reduction", lambda t: t.cumsum(dim), pair[:1])
    yield Case("reduction", lambda t: t.topk(2, dim), (x,))
    yield Case("reduction", lambda t: t.sort(dim), (x,))
    yield Case("softmax", lambda t: t.log_softmax(dim), (x,))
    yield Case(
        "norm", lambda t, w, b: F.layer_norm(t, dims[-1:], w, b), (x, tensor(dims[-1]), tensor(dims[-1]))
    )

    image, channels = tensor(size(), 4, 5 + size(), 5 + size()), tensor(4)
    yield Case("norm", lambda t, w, b: F.group_norm(t, 2, w, b), (image, channels, channels + 1))
    yield Case(
        "norm",
        lambda t, w, b: F.batch_norm(t, None, None, w, b, training=True),
        (image, channels, channels + 1),
    )
    window = {
        "kernel_size": 3,
        "stride": draw.randint(1, 4),
        "padding": draw.randint(0, 1),
        "ceil_mode": keep,
    }
    skips = "windows can miss some input" if window["stride"] > 1 else ""
    yield Case("pooling", lambda t: F.max_pool2d(t, **window), (image,), bytes_differ=skips)
    yield Case("pooling", lambda t: F.avg_pool2d(t, **window), (image,), bytes_differ=skips)
    smaller, larger, dtype = (size(4), size(4)), (11 + size(), 11 + size()), any_dtype()
    yield Case("pooling", lambda t: F.adaptive_avg_pool2d(t, smaller), (image,))
    yield Case("pooling", lambda t: F.interpolate(t, larger, mode="bilinear"), (image,))

    order = torch.randperm(dims[dim])
    yield Case("index", lambda t, i: t.index_select(dim, i), (x, order))
    yield Case("index", lambda t, i: t.gather(dim, i), (x, x.argsort(dim)))
    yield Case(
        "index",
        F.embedding,
        (torch.tensor([[0, 1]]), tensor(9, size())),
        bytes_differ="only the rows that are looked up are read",
    )
    yield Case("copy", lambda t: t.to(dtype, copy=True), (x,))
    yield Case("copy", lambda t: t.flip(dim), (x,))
    yield Case("copy", lambda *ts: torch.cat(ts, dim), (x, x + 1))


def tensors_in(result):
    return list(result) if isinstance(result, tuple) else [result]


def counted_flops(function, *inputs):
    with FlopCounterMode(display=False) as counter:
        function(*inputs)
    return counter.get_total_flops()


class AgainstPyTorch(CommandTest):
    @classmethod
    def setUpClass(cls):
        if torch is None:
            raise unittest.SkipTest("PyTorch is not installed")
        torch.manual_seed(1)
        torch.set_num_threads(1)

    def profile(self, functions, columns):
        """Each function's result, and its rows."""
        results = []
        with torch.profiler.profile(record_shapes=True) as profiler:
            for n, function in enumerate(functions):
                with torch.profiler.record_function(f"case {n}"):
                    results.append(function())
        profiler.export_chrome_trace(str(self.folder / "trace.json"))
        rows = defaultdict(list)
        for row in self.rows("trace.json", f"range,{columns}"):
            name, *cells = row.split("|")
            rows[name].append(dict(zip(columns.split(","), cells, strict=True)))
        return [(result, rows[f"case {n}"]) for n, result in enumerate(results)]

    def test_output_shapes_bytes_and_matrix_flops(self):
        cases = [case for _ in range(ROUNDS) for case in (*matrix_cases(), *streaming_cases())]
        runs = self.profile(
            [lambda c=case: c.function(*c.inputs) for case in cases], "op,family,output,flops,bytes"
        )
        for case, (result, rows) in zip(cases, runs, strict=True):
            own = [row for row in rows if row["family"] == case.family]
            with self.subTest(op=rows[0]["op"], inputs=[(*t.shape, t.dtype) for t in case.inputs]):
                self.assertEqual(own[0]["output"], str(list(tensors_in(result)[0].shape)).replace(" ", ""))
                if not case.bytes_differ:
                    real = sum(t.numel() * t.element_size() for t in (*case.inputs, *tensors_in(result)))
                    self.assertEqual(sum(int(row["bytes"]) for row in own), real)
                if case.family in MATRIX:
                    flops = sum(int(row["flops"]) for row in rows if row["family"] in MATRIX)
                    self.assertEqual(flops, counted_flops(case.counted_as or case.function, *case.inputs))

    def test_a_residual_networks_backward_flops_and_modules(self):
        class Block(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.conv, self.norm = torch.nn.Conv2d(8, 8, 3, padding=1), torch.nn.BatchNorm2d(8)

            def forward(self, x):
                return x + self.norm(self.conv(x)).relu()

        stem, head = torch.nn.Conv2d(3, 8, 7, 2, 3), torch.nn.Linear(8, 10)
        model = torch.nn.Sequential(
            stem, Block(), Block(), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), head
        )
        image = tensor(2, 3, 32, 32)
        [(_, rows)] = self.profile([lambda: model(image).sum().backward()], "family,direction,flops")
        flops = {
            d: sum(int(r["flops"]) for r in rows if r["family"] in MATRIX and r["direction"] == d)
            for d in ("forward", "backward")
        }
        self.assertEqual(flops["forward"], counted_flops(model, image))
        self.assertEqual(sum(flops.values()), counted_flops(lambda: model(image).sum().backward()))
        self.assertEqual(flops["backward"], 2 * flops["forward"] - counted_flops(stem, image))

    def test_checkpointed_ops_are_recomputed_in_their_own_modules(self):
        from torch.utils.checkpoint import checkpoint

        model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Linear(16, 4), torch.nn.Sigmoid())
        for reentrant in (True, False):
            with torch.profiler.profile(record_shapes=True, with_stack=True) as profiler:
                checkpoint(model, tensor(2, 8).requires_grad_(), use_reentrant=reentrant).sum().backward()
            profiler.export_chrome_trace(str(self.folder / "trace.json"))
            rows = [
                row
                for row in self.rows("trace.json", "direction,module,flops", "--family", "gemm")
                if not row.endswith("|0")
            ]
            first, second = "Sequential_0.Linear_0|512", "Sequential_0.Linear_1|256"
            expected = [f"{d}|{layer}" for d in ("forward", "recompute") for layer in (first, second)]
            self.assertEqual(
                rows, expected + [f"backward|{layer}" for layer in (second, second, first, first)]
            )


if __name__ == "__main__":
    unittest.main()
