"""workloads.py NAME: the programs that the stages record."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "record/programs"))
from models import Transformer, cnn, train_step

DEVICE = "cuda"


def trainer():
    torch.manual_seed(0)
    model, batch = Transformer(width=256).to(DEVICE), torch.randint(50, (8, 128), device=DEVICE)
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        with torch.autocast(DEVICE, torch.bfloat16):
            return train_step(model, optimizer, batch)

    return step


def train():
    step = trainer()
    for number in range(6):
        if number == 2:
            torch.cuda.profiler.start()
        loss = step()
        if number == 3:
            torch.cuda.profiler.stop()
    maps = Path("/proc/self/maps").read_text().splitlines()
    print(
        json.dumps({"loss": loss.item(), "cupti": sorted({m.split()[-1] for m in maps if "/libcupti." in m})})
    )


def profiled():
    """The same steps as `train`, with 2 and 3 under torch.profiler."""
    step = trainer()
    step(), step(), torch.cuda.synchronize()
    with torch.profiler.profile(record_shapes=True) as profiler:
        step(), step(), torch.cuda.synchronize()
    profiler.export_chrome_trace("profiler.json.gz")
    step()
    print(json.dumps({"loss": step().item()}))


def libraries():
    """cuBLAS, cuDNN, fused attention and Triton, all loaded lazily."""
    a = torch.randn(1024, 1024, device=DEVICE, dtype=torch.bfloat16)
    a @ a, a.float() @ a.float()
    cnn().to(DEVICE).half()(torch.randn(8, 3, 64, 64, device=DEVICE).half()).sum().backward()
    heads = a.view(4, 8, 512, 64)
    torch.nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
    torch.compile(lambda x: (x.relu() + 1).softmax(-1))(a).sum().item()


def graph():
    a, b = torch.randn(256, 128, device=DEVICE), torch.randn(128, 64, device=DEVICE)
    (a @ b).relu()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        (a @ b).relu()
    for number in range(1, 4):
        with torch.cuda.nvtx.range(f"step {number}"):
            captured.replay()
    torch.cuda.synchronize()


def unfinished():
    """Ends with work still queued."""
    a = torch.randn(4096, 4096, device=DEVICE)
    for _ in range(50):
        a @ a


def terminated():
    step, deadline = trainer(), time.monotonic() + 8
    while time.monotonic() < deadline:
        step().item()
    print(time.time_ns(), flush=True)
    os.kill(os.getpid(), signal.SIGTERM)


def terminated_while_busy():
    """Never waits for the GPU, so CUPTI always holds records that are incomplete."""
    a, deadline = torch.randn(4096, 4096, device=DEVICE), time.monotonic() + 20
    while time.monotonic() < deadline:
        a @ a
    print(time.time_ns(), flush=True)
    os.kill(os.getpid(), signal.SIGTERM)


def late_step():
    """Step 1 is queued in a moment, long after CUDA started, and the GPU takes seconds over it."""
    a = torch.randn(8192, 8192, device=DEVICE)
    (a @ a).sum().item()
    time.sleep(12)
    for number, products in enumerate([1, 100, 1]):
        with torch.cuda.nvtx.range(f"step {number}"):
            for _ in range(products):
                a @ a
    torch.cuda.synchronize()


def collective():
    torch.distributed.init_process_group(
        "nccl", torch.distributed.FileStore("store", 1), rank=0, world_size=1
    )
    torch.distributed.all_reduce(torch.ones(1024, device=DEVICE))
    torch.distributed.destroy_process_group()


def tiny_launches():
    x, count, times = torch.ones(1, device=DEVICE), 20000, []
    for _ in range(5):
        start = time.perf_counter()
        for _ in range(count):
            x.add_(1)
        x.item()
        times.append((time.perf_counter() - start) / count * 1e6)
    print(min(times))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
