#!/usr/bin/env python3
"""Write synthetic_serving/: a prompt and six decode steps of a small Llama, as vLLM would run it on an H100.

The decode steps replay a CUDA graph, so their kernels have no ops. No GPU ran this. Each kernel's time is
invented here, and the files say so.
"""

import gzip
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

CONFIG = {
    "model_type": "llama",
    "torch_dtype": "bfloat16",
    "num_hidden_layers": 8,
    "hidden_size": 4096,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "intermediate_size": 14336,
    "vocab_size": 128256,
}
H100 = {"id": 0, "name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "computeMinor": 0, "numSms": 132}


@dataclass(frozen=True)
class Kernel:
    name: str
    microseconds: float
    op: str = ""
    shapes: tuple[tuple[int, ...], ...] = ()
    blocks: int = 264


def product(m: int, n: int, k: int) -> Kernel:
    time = 3 + max(2 * n * k / 2.6e6, 2 * m * n * k / 650e6)
    blocks = ceil(n / 64) * ceil(m / 16)
    return Kernel("nvjet_tst_64x16_64x16_1x1_v_bz_TNT", time, "aten::mm", ((m, k), (k, n)), blocks)


def forward(tokens: int, sampled: int, keys: int, gpus: int = 1) -> list[Kernel]:
    """One GPU's kernels for one step."""
    hidden, queries, cached, width = 4096, 4096 // gpus, 1024 // gpus, 14336 // gpus
    rows, heads, kv_heads = (tokens, hidden), (tokens, 32 // gpus, 128), (tokens, 8 // gpus, 128)
    norm = Kernel(
        "fused_add_rms_norm_kernel", 3 + tokens / 80, "_C::fused_add_rms_norm", (rows, rows, (hidden,))
    )
    gated = ((tokens, width), (tokens, 2 * width))
    add_up = [Kernel("ncclDevKernel_AllReduce_Sum_bf16_RING_LL", 20)] if gpus > 1 else []
    layer = [
        norm,
        product(tokens, queries + 2 * cached, hidden),
        Kernel("vllm::reshape_and_cache_flash_kernel", 2 + tokens / 300, blocks=tokens),
        Kernel(
            "flash_fwd_kernel",
            5 + cached * keys / 5e5 + tokens**2 / 6e4,
            "vllm::unified_attention",
            (heads, kv_heads, kv_heads),
        ),
        product(tokens, hidden, queries),
        *add_up,
        norm,
        product(tokens, 2 * width, hidden),
        Kernel("vllm::act_and_mul_kernel", 3 + tokens / 30, "_C::silu_and_mul", gated),
        product(tokens, hidden, width),
        *add_up,
    ]
    return [*8 * layer, norm, product(sampled, 128256 // gpus, hidden)]


def mark(prompt: int = 0, requests: int = 0, keys: int = 0) -> str:
    """vLLM's name for a step with one prompt, or none, and some requests that decode."""
    context = f"{min(prompt, 1)}(sq{prompt}sk{prompt}sqsq{prompt**2}sqsk{prompt**2})"
    generation = f"{requests}(sq{requests}sk{keys}sqsq{requests}sqsk{keys})"
    return f"execute_{prompt + requests}_context_{context}_generation_{generation}"


@dataclass
class Engine:
    """Times are in microseconds."""

    events: list[dict[str, Any]] = field(default_factory=list)
    host_time: float = 1000
    gpu_time: float = 0

    @contextmanager
    def span(self, category: str, name: str, **arguments: object) -> Iterator[None]:
        event = {
            "ph": "X",
            "cat": category,
            "name": name,
            "pid": 1,
            "tid": 1,
            "ts": self.host_time,
            "args": arguments,
        }
        self.events.append(event)
        start = self.host_time
        self.host_time += 1
        yield
        self.host_time += 1
        event["dur"] = self.host_time - start

    def call(self, function: str, **arguments: object) -> int:
        correlation = len(self.events) + 1
        with self.span("cuda_runtime", function, correlation=correlation, **arguments):
            return correlation

    def run_on_gpu(self, kernel: Kernel, correlation: int) -> None:
        start, duration = max(self.gpu_time + 1, self.host_time + 3), round(kernel.microseconds, 1)
        self.gpu_time = round(start + duration, 1)
        geometry = {"grid": [kernel.blocks, 1, 1], "block": [128, 1, 1]}
        arguments = {"correlation": correlation, "device": 0, "stream": 7, **geometry}
        place = {"pid": 0, "tid": 7, "ts": start, "dur": duration}
        self.events.append({"ph": "X", "cat": "kernel", "name": kernel.name, **place, "args": arguments})

    def launch_record(self, kernel: Kernel, /, **arguments: object) -> int:
        if not kernel.op:
            return self.call("cudaLaunchKernel", **arguments)
        shapes = {"Input Dims": kernel.shapes, "Input type": ["c10::BFloat16"] * len(kernel.shapes)}
        with self.span("cpu_op", kernel.op, **shapes):
            return self.call("cudaLaunchKernel", **arguments)

    def launch(self, kernels: list[Kernel]) -> None:
        for kernel in kernels:
            self.run_on_gpu(kernel, self.launch_record(kernel))

    def capture(self, kernels: list[Kernel], names_kernels: bool = False) -> None:
        """ROCm's profiler names the kernel of each launch."""
        self.call("cudaStreamBeginCapture")
        for kernel in kernels:
            self.launch_record(kernel, **({"kernel": kernel.name} if names_kernels else {}))
        self.call("cudaStreamEndCapture")

    def replay(self, kernels: list[Kernel]) -> None:
        correlation = self.call("cudaGraphLaunch")
        for kernel in kernels:
            self.run_on_gpu(kernel, correlation)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        with self.span("user_annotation", name):
            yield
            with self.span("cuda_runtime", "cudaStreamSynchronize"):
                self.host_time = max(self.host_time, self.gpu_time)
        self.host_time += 150

    def text(self, **metadata: object) -> str:
        return json.dumps({"deviceProperties": [H100], **metadata, "traceEvents": self.events})


def main() -> None:
    folder = Path(__file__).with_suffix("")
    folder.mkdir(exist_ok=True)
    run, start_up = Engine(), Engine()
    with run.step(mark(prompt=2048)):
        run.launch(forward(2048, 1, 2048))
    for keys in range(32_000, 32_096, 16):
        with run.step(mark(requests=16, keys=keys)):
            run.replay(forward(16, 16, keys))
    with start_up.span("user_annotation", "capture_16_FULL"):
        start_up.capture(forward(16, 16, 0))
    for name, engine in [("run", run), ("capture", start_up)]:
        (folder / f"{name}.json.gz").write_bytes(
            gzip.compress(engine.text(kprofSynthetic=True).encode(), mtime=0)
        )
    (folder / "config.json").write_text(json.dumps(CONFIG, indent=2) + "\n")


if __name__ == "__main__":
    main()
