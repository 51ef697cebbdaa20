"""Compares kernels from `kprof.load` with PyTorch, and prints as JSON which claims hold.

With WORKLOAD_GPU=stand-in it runs on the CPU, and leaves out streams, graphs and exported kernels.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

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


def exported_claims():
    """A library from kprof, and one that nvcc builds from the source, each called on a new thread."""
    a, b = random(1000, 2048), random(520, 2048)
    target = "sm_{}{}".format(*torch.cuda.get_device_capability()).replace("sm_90", "sm_90a")
    job = [os.environ["KPROF"], "gen", "matmul", "m=1000,n=520,k=2048,tb=1,dtype=f16", "--target", target]
    job += ["--schedule", "cluster=2,stream_k=2"] if target == "sm_90a" else []
    builds = {"library": [[*job, "-o", "library.so"]]}
    if shutil.which("nvcc"):
        nvcc = f"nvcc -std=c++17 -gencode arch=compute_{target[3:]},code={target} -shared -Xcompiler -fPIC"
        builds["source"] = [
            [*job, "-o", "source.cu"],
            [*nvcc.split(), "source.cu", "-o", "source.so", "-lcuda"],
        ]
    for name, commands in builds.items():
        for command in commands:
            subprocess.run(command, check=True, stdout=sys.stderr)
        library = ctypes.CDLL(f"./{name}.so")
        size = ctypes.c_size_t.in_dll(library, "kprof_matmul_workspace_bytes").value
        y, workspace = random(1000, 520), random(size // 2 + 1)
        torch.cuda.synchronize()
        pointers = [ctypes.c_void_p(each.data_ptr()) for each in (a, b, y, workspace)]
        with ThreadPoolExecutor(1) as new_thread:
            status = new_thread.submit(library.kprof_matmul, *pointers, None).result()
        yield f"the exported {name} is right", status == 0 and is_close(y, a.float() @ b.float().T)


if __name__ == "__main__":
    torch.manual_seed(1)
    print(json.dumps(dict([*op_claims(), *call_claims(), *(exported_claims() if DEVICE == "cuda" else [])])))
