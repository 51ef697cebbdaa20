#!/usr/bin/env python3
"""Write synthetic_gpu_training.json.gz: two training steps of a vision transformer block.

It is laid out as the PyTorch profiler would record it on an H100, but no GPU ran this. Each kernel's time is
invented here, and the file says so.
"""

import gzip
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any

Shape = tuple[int, ...]  # a contiguous bf16 tensor; any other argument is given as its text
Argument = Shape | str

BATCH, TOKENS, WIDTH, HEADS = 64, 256, 1024, 16
ROWS = BATCH * TOKENS
MAIN_THREAD, AUTOGRAD_THREAD = 100, 101
DEVICE = {"id": 0, "name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "computeMinor": 0, "numSms": 132}
GEMM = "nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNT"
ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<8, at::native::{}<c10::BFloat16> >(int)"


def argument_fields(arguments: tuple[Argument, ...]) -> dict[str, Any]:
    shapes = [() if isinstance(argument, str) else argument for argument in arguments]
    return {
        "Input Dims": shapes,
        "Input Strides": [[prod(shape[i + 1 :]) for i in range(len(shape))] for shape in shapes],
        "Input type": [("Scalar" if a else "") if isinstance(a, str) else "c10::BFloat16" for a in arguments],
        "Concrete Inputs": [argument if isinstance(argument, str) else "" for argument in arguments],
    }


@dataclass
class Recorder:
    """Keeps a host clock and a GPU clock, in microseconds."""

    events: list[dict[str, Any]] = field(default_factory=list)
    host_time: float = 1000
    gpu_time: float = 1000
    thread: int = MAIN_THREAD
    sequence: int = 0
    tape: list[tuple[str, int, Callable[[], None]]] = field(default_factory=list)

    @contextmanager
    def span(self, category: str, name: str, args: dict[str, Any] | None = None) -> Iterator[None]:
        event = {"ph": "X", "cat": category, "name": name, "pid": MAIN_THREAD, "tid": self.thread}
        start = self.host_time
        self.host_time += 2
        yield
        self.host_time += 2
        self.events.append({**event, "ts": start, "dur": self.host_time - start, "args": args or {}})
        self.host_time += 1

    def op(self, name: str, arguments: tuple[Argument, ...], kernel: str, microseconds: float) -> None:
        link = {"Sequence number": self.sequence, "Fwd thread id": 0} if self.thread == MAIN_THREAD else {}
        correlation = {"correlation": len(self.events) + 1}
        with (
            self.span("cpu_op", name, argument_fields(arguments) | link),
            self.span("cuda_runtime", "cudaLaunchKernel", correlation),
        ):
            self.gpu_time = max(self.gpu_time, self.host_time + 5)
        shape = {"grid": [528, 1, 1], "block": [256, 1, 1], "registers per thread": 64, "shared memory": 0}
        times = {"ts": round(self.gpu_time, 3), "dur": round(microseconds, 3)}
        args = {"device": 0, "stream": 7, **correlation, **shape}
        self.events.append(
            {"ph": "X", "cat": "kernel", "name": kernel, "pid": 0, "tid": 7, **times, "args": args}
        )
        self.gpu_time += microseconds + 1

    def module(self, name: str) -> Any:
        return self.span("python_function", f"nn.Module: {name}")

    def on_backward(self, node: str, work: Callable[[], None]) -> None:
        self.tape.append((node, self.sequence, work))
        self.sequence += 1

    def backward(self) -> None:
        self.thread = AUTOGRAD_THREAD
        while self.tape:
            node, sequence, work = self.tape.pop()
            link = {"Sequence number": sequence, "Fwd thread id": 1}
            with (
                self.span("cpu_op", f"autograd::engine::evaluate_function: {node}", link),
                self.span("cpu_op", node, link),
            ):
                work()
        self.thread = MAIN_THREAD


def compute_time(flops: float, tflops: float) -> float:
    return 3 + flops / tflops / 1e6


def memory_time(elements: float) -> float:
    return 2 + 2 * elements / 2.5e6


def patch_embedding(r: Recorder) -> None:
    image, weight = (BATCH, 3, 256, 256), (WIDTH, 3, 16, 16)
    time = compute_time(2 * ROWS * prod(weight), 90)
    kernel = (
        "sm90_xmma_{}_implicit_gemm_bf16bf16_bf16f32_f32_tilesize128x128x64_warpgroupsize1x1x1_kernel__cudnn"
    )
    with r.module("Conv2d_0"):
        r.op(
            "aten::cudnn_convolution",
            (image, weight, "[0, 0]", "[16, 16]", "[1, 1]", "1", "False", "False", "True"),
            kernel.format("fprop"),
            time,
        )
    geometry = ("[0]", "[16, 16]", "[0, 0]", "[1, 1]", "False", "[0, 0]", "1", "[False, True, False]")
    arguments = ((BATCH, WIDTH, 16, 16), image, weight, *geometry)
    r.on_backward(
        "ConvolutionBackward0",
        lambda: r.op("aten::convolution_backward", arguments, kernel.format("wgrad"), time),
    )


def linear(r: Recorder, index: int, k: int, n: int) -> None:
    time = compute_time(2 * ROWS * n * k, 680)
    with (
        r.module(f"Linear_{index}"),
        r.span("cpu_op", "aten::linear", argument_fields(((ROWS, k), (n, k), (n,)))),
    ):
        r.op("aten::addmm", ((n,), (ROWS, k), (k, n), "1", "1"), GEMM, time)

    def gradients() -> None:
        r.op("aten::mm", ((ROWS, n), (n, k)), GEMM, time)
        r.op("aten::mm", ((n, ROWS), (ROWS, k)), GEMM, 1.1 * time)

    r.on_backward("AddmmBackward0", gradients)


def attention(r: Recorder) -> None:
    qkv = ((BATCH, TOKENS, HEADS, WIDTH // HEADS),) * 3
    time = compute_time(4 * BATCH * TOKENS**2 * WIDTH, 210)
    kernel = "void pytorch_flash::flash_{}_kernel<Flash_traits<64, cutlass::bfloat16_t> >(Params)"
    options = ("", "", str(TOKENS), str(TOKENS), "0.", "False")
    r.op("aten::_flash_attention_forward", (*qkv, *options), kernel.format("fwd"), time)
    arguments = (qkv[0], *qkv, qkv[0], (BATCH, HEADS, TOKENS), *options)
    r.on_backward(
        "FlashAttentionBackward0",
        lambda: r.op("aten::_flash_attention_backward", arguments, kernel.format("bwd"), 3 * time),
    )


def layer_norm(r: Recorder, index: int) -> None:
    x, scale, size = (ROWS, WIDTH), (WIDTH,), f"[{WIDTH}]"
    kernel = "void at::native::{}<c10::BFloat16, float>(int)"
    with r.module(f"LayerNorm_{index}"):
        r.op(
            "aten::native_layer_norm",
            (x, size, scale, scale, "1e-05"),
            kernel.format("vectorized_layer_norm_kernel"),
            memory_time(3 * prod(x)),
        )
    arguments = (x, x, size, (ROWS, 1), (ROWS, 1), scale, scale, "[True, True, True]")
    r.on_backward(
        "NativeLayerNormBackward0",
        lambda: r.op(
            "aten::native_layer_norm_backward",
            arguments,
            kernel.format("layer_norm_grad_input_kernel"),
            memory_time(5 * prod(x)),
        ),
    )


def gelu(r: Recorder) -> None:
    x = (ROWS, 4 * WIDTH)
    with r.module("GELU_0"):
        r.op("aten::gelu", (x, ""), ELEMENTWISE.format("GeluCUDAKernelImpl"), memory_time(2 * prod(x)))
    kernel = ELEMENTWISE.format("GeluBackwardCUDAKernelImpl")
    r.on_backward(
        "GeluBackward0", lambda: r.op("aten::gelu_backward", (x, x, ""), kernel, memory_time(3 * prod(x)))
    )


def training_step(r: Recorder) -> None:
    with r.module("VisionTransformer_0"):
        patch_embedding(r)
        with r.module("Attention_0"):
            layer_norm(r, 0)
            linear(r, 0, WIDTH, 3 * WIDTH)
            attention(r)
            linear(r, 1, WIDTH, WIDTH)
        with r.module("MLP_0"):
            layer_norm(r, 1)
            linear(r, 2, WIDTH, 4 * WIDTH)
            gelu(r)
            linear(r, 3, 4 * WIDTH, WIDTH)
    r.backward()
    with r.span("user_annotation", "Optimizer.step#SGD.step"):
        for weight in ((3 * WIDTH, WIDTH), (WIDTH, WIDTH), (4 * WIDTH, WIDTH), (WIDTH, 4 * WIDTH)):
            r.op(
                "aten::add_",
                (weight, weight, "-0.01"),
                ELEMENTWISE.format("CUDAFunctor_add"),
                memory_time(3 * prod(weight)),
            )
    r.host_time = max(r.host_time, r.gpu_time)


def main() -> None:
    recorder = Recorder()
    for step in range(2):
        with recorder.span("user_annotation", f"ProfilerStep#{step}"):
            training_step(recorder)
    trace = {
        "schemaVersion": 1,
        "kprofSynthetic": True,
        "deviceProperties": [DEVICE],
        "traceEvents": recorder.events,
    }
    Path(__file__).with_suffix(".json.gz").write_bytes(gzip.compress(json.dumps(trace).encode(), mtime=0))


if __name__ == "__main__":
    main()
