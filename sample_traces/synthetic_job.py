#!/usr/bin/env python3
"""Write synthetic_job/: four ranks of a data-parallel job that has several things wrong with it.

Its attention is unfused and misaligned, it loads data in the training process, and rank 2's GPU is slow. No
GPU ran this. Each kernel's time is invented here, and the files say so.
"""

import gzip
import json
import random
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

import synthetic_gpu_training as model
from synthetic_gpu_training import BATCH, ELEMENTWISE, HEADS, WIDTH, Argument, compute_time, memory_time

LENGTH = 257
MISALIGNED_GEMM = "cutlass_80_tensorop_bf16_s16816gemm_bf16_128x128_32x5_nn_align1"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


@dataclass
class Rank(model.Recorder):
    """Its kernels take `slowdown` times as long as they should, give or take a percent."""

    slowdown: float = 1
    jitter: random.Random = field(default_factory=random.Random)

    def op(self, name: str, arguments: tuple[Argument, ...], kernel: str, microseconds: float) -> None:
        super().op(name, arguments, kernel, microseconds * self.slowdown * self.jitter.uniform(0.99, 1.01))

    def all_reduce(self, until: float) -> None:
        """It ends at the same moment on every rank."""
        fields = {"Collective name": "allreduce", "In msg nelems": 12 * WIDTH**2, "dtype": "BFloat16"}
        with self.span("cpu_op", "torch::autograd::AccumulateGrad"):
            super().op(
                "record_param_comms", (), "ncclDevKernel_AllReduce_Sum_bf16_RING_LL", until - self.gpu_time
            )
            self.events[-2]["args"] |= fields


def unfused_attention(r: Rank) -> None:
    heads, depth = BATCH * HEADS, WIDTH // HEADS
    scores, values, keys = (heads, LENGTH, LENGTH), (heads, LENGTH, depth), (heads, depth, LENGTH)
    product = compute_time(2 * prod(scores) * depth, 65)
    one_pass = memory_time(2 * prod(scores))

    def products(*operands: tuple[Argument, Argument]) -> None:
        for pair in operands:
            r.op("aten::bmm", pair, MISALIGNED_GEMM, product)

    with r.span("python_function", "model.py(41): attend"):
        products((values, keys))
        r.on_backward("BmmBackward0", lambda: products((scores, values), (keys, scores)))
        r.op("aten::mul", (scores, "0.125"), ELEMENTWISE.format("MulFunctor"), one_pass)
        r.op("aten::_softmax", (scores, "-1", "False"), "softmax_warp_forward", 2 * one_pass)
        r.on_backward(
            "SoftmaxBackward0",
            lambda: r.op(
                "aten::_softmax_backward_data",
                (scores, scores, "-1", "15"),
                "softmax_warp_backward",
                2 * one_pass,
            ),
        )
        products((scores, values))
        r.on_backward("BmmBackward0", lambda: products((values, keys), (scores, values)))


def forward_and_backward(r: Rank, layers: int) -> None:
    with r.span("user_annotation", LOADER):
        r.host_time += 1500
    with r.module("VisionTransformer_0"):
        model.patch_embedding(r)
        for layer in range(layers):
            with r.module(f"Attention_{layer}"):
                model.layer_norm(r, 2 * layer)
                model.linear(r, 4 * layer, WIDTH, 3 * WIDTH)
                unfused_attention(r)
                model.linear(r, 4 * layer + 1, WIDTH, WIDTH)
            with r.module(f"MLP_{layer}"):
                model.layer_norm(r, 2 * layer + 1)
                model.linear(r, 4 * layer + 2, WIDTH, 4 * WIDTH)
                model.gelu(r)
                model.linear(r, 4 * layer + 3, 4 * WIDTH, WIDTH)
    r.backward()


def write_job(folder: Path, slowdowns: list[float], steps: int = 4, layers: int = 2, seed: int = 0) -> None:
    """One file for each slowdown. The first step is a warm-up, and no two hosts' clocks agree."""
    ranks = [
        Rank(slowdown=slowdown, jitter=random.Random(f"{seed} {i}")) for i, slowdown in enumerate(slowdowns)
    ]
    for step in range(steps):
        with ExitStack() as open_steps:
            for r in ranks:
                open_steps.enter_context(r.span("user_annotation", f"ProfilerStep#{step}"))
                r.host_time += 5000 if step == 0 else 0
                forward_and_backward(r, layers)
            end = max(r.gpu_time for r in ranks) + 250
            for r in ranks:
                r.all_reduce(end)
                r.host_time = r.gpu_time

    folder.mkdir(parents=True, exist_ok=True)
    for rank, r in enumerate(ranks):
        offset = 1000 * r.jitter.randrange(10_000)
        trace = {
            "kprofSynthetic": True,
            "deviceProperties": [model.DEVICE],
            "distributedInfo": {"rank": rank, "world_size": len(ranks)},
            "traceEvents": [{**event, "ts": round(event["ts"] + offset, 3)} for event in r.events],
        }
        (folder / f"rank{rank}.json.gz").write_bytes(gzip.compress(json.dumps(trace).encode(), mtime=0))


if __name__ == "__main__":
    write_job(Path(__file__).with_suffix(""), [1, 1, 1.12, 1])
