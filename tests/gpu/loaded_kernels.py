"""Compares kernels from `kprof.load` with PyTorch, and prints as JSON which claims hold.

With WORKLOAD_GPU=stand-in it runs on the CPU, and leaves out streams and graphs.
"""

import json
import os

import kprof
import torch
import torch.nn.functional as F

DEVICE = "cpu" if os.environ.get("WORKLOAD_GPU") == "stand-in" else "cuda"


def random(*shape):
    return torch.randn(shape, device=DEVICE).half()


def is_close(result, expected):
    """f16 has three digits."""
    return bool((result.float() - expected).abs().max() <= 4e-3 * expected.abs().max())


def norm_of(x, weight):
    x = x.float()
    return x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * weight


def op_claims():
    q, k, v = (random(2, 4, 200, 64) for _ in range(3))
    expected = F.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    yield "attention is right", is_close(kprof.load("attention", causal=1)(q, k, v), expected)

    codes = torch.randint(256, (96, 256), dtype=torch.uint8, device=DEVICE)
    scales = random(96, 4)
    levels = torch.stack([codes & 15, codes >> 4], -1).flatten(1).float() - 8
    weights = levels * scales.repeat_interleave(128, 1)
    product = kprof.load("quantized_matmul")
    for rows in (1, 300):
        x = random(rows, 512)
        yield (
            f"4-bit weights are right for {rows} rows",
            is_close(product(x, codes, scales), x.float() @ weights.T),
        )


def call_claims():
    norm, x, weight = kprof.load("rms_norm"), random(70, 1024), random(1024)
    compiled = torch.compile(lambda x: norm(x, weight) * 2, fullgraph=True, backend="aot_eager")
    yield "a norm is right in a compiled graph", is_close(compiled(x), 2 * norm_of(x, weight))
    if DEVICE == "cpu":
        return

    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)  # a kernel on another stream would read x too early
        x.neg_()
        result = norm(x, weight)
    torch.cuda.synchronize()
    yield "it runs on the current stream", is_close(result, norm_of(x, weight))

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = norm(x, weight)
    x.neg_()
    graph.replay()
    yield "a CUDA graph replays it", is_close(result, norm_of(x, weight))


if __name__ == "__main__":
    torch.manual_seed(1)
    print(json.dumps(dict([*op_claims(), *call_claims()])))
