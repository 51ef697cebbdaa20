"""workloads.py NAME: the programs that the stages record.

With WORKLOAD_GPU=stand-in they run on the CPU, against stand_in_gpu.py, and wait less.
"""

import ctypes
import faulthandler
import json
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "record/programs"))
from models import Transformer, cnn, train_step

IS_STAND_IN = os.environ.get("WORKLOAD_GPU") == "stand-in"
if IS_STAND_IN:
    sys.path.append(str(Path(__file__).parent))  # which python -I leaves out
    import stand_in_gpu as cuda

    DEVICE, NCCL, compile_function = "cpu", "gloo", cuda.compile
else:
    cuda, DEVICE, NCCL, compile_function = torch.cuda, "cuda", "nccl", torch.compile
named_range = cuda.nvtx.range

# Longer than the recorder takes to turn tracing off, where it would, until its window opens.
SECONDS_AFTER_CAPTURE = 1.5
BUSY_SECONDS = 4 if IS_STAND_IN else 12


def loaded_cuptis():
    return sorted(
        {
            line.split()[-1]
            for line in Path("/proc/self/maps").read_text().splitlines()
            if "/libcupti." in line
        }
    )


def trainer():
    torch.manual_seed(0)
    model, batch = (
        Transformer(width=32 if IS_STAND_IN else 256).to(DEVICE),
        torch.randint(50, (8, 128), device=DEVICE),
    )
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        with torch.autocast(DEVICE, torch.bfloat16):
            return train_step(model, optimizer, batch)

    return step


def train():
    step = trainer()
    for number in range(6):
        if number == 2:
            cuda.profiler.start()
        loss = step()
        if number == 3:
            cuda.profiler.stop()
    print(json.dumps({"loss": loss.item(), "cupti": loaded_cuptis()}))


def profiled():
    """The same steps as `train`, with 2 and 3 under torch.profiler."""
    step = trainer()
    step(), step(), cuda.synchronize()
    with torch.profiler.profile(record_shapes=True) as profiler:
        step(), step(), cuda.synchronize()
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
    compile_function(lambda x: (x.relu() + 1).softmax(-1))(a).sum().item()


def capture_on_two_streams():
    """A product and a negation run side by side, between two ReLUs."""
    a, b = torch.randn(256, 128, device=DEVICE), torch.randn(128, 64, device=DEVICE)
    other, side = torch.randn(64, device=DEVICE), cuda.Stream()

    def work():
        first = a.relu()
        side.wait_stream(cuda.current_stream())
        with cuda.stream(side):
            other.neg_()
        product = first @ b
        cuda.current_stream().wait_stream(side)
        return product.relu()

    work()
    captured = cuda.CUDAGraph()
    with cuda.graph(captured):
        result = work()
    captured.tensors = (a, b, other, result)
    return captured


def graph():
    captured = capture_on_two_streams()
    time.sleep(SECONDS_AFTER_CAPTURE)
    for number in range(1, 4):
        with named_range(f"step {number}"):
            captured.replay()
    cuda.synchronize()


def graph_of_rank(_):
    graph()


def spawned_graphs():
    torch.multiprocessing.spawn(graph_of_rank, nprocs=2)


def soak():
    """Tens of millions of records from a graph, with little room for them on the GPU, and then step 1."""
    x, captured = torch.ones(1, device=DEVICE), cuda.CUDAGraph()
    x.neg_()
    if not IS_STAND_IN:
        pool_limit, buffers = 2, ctypes.c_size_t(8)  # CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT
        size = ctypes.c_size_t(ctypes.sizeof(buffers))
        ctypes.CDLL(loaded_cuptis()[0]).cuptiActivitySetAttribute(
            pool_limit, *map(ctypes.byref, (size, buffers))
        )
    with cuda.graph(captured):
        for _ in range(1000):
            x.neg_()
    for _ in range(3 if IS_STAND_IN else 30_000):
        captured.replay()
    cuda.synchronize()
    for number in (1, 2):
        with named_range(f"step {number}"):
            captured.replay()
    cuda.synchronize()


def reduce_overhead():
    """Step 0 compiles and warms up, step 1 captures, and the rest replay."""
    a, b = torch.randn(256, 128, device=DEVICE), torch.randn(128, 64, device=DEVICE)
    compiled = compile_function(lambda a, b: (a @ b).relu(), mode="reduce-overhead")
    for number in range(7):
        if number == 3:
            time.sleep(SECONDS_AFTER_CAPTURE)
        with named_range(f"step {number}"):
            torch.compiler.cudagraph_mark_step_begin()
            compiled(a, b).sum().item()


def streams():
    """Each stream multiplies a shape of its own, and halfway waits for its neighbour."""
    queues = [cuda.Stream() for _ in range(3)]
    operands = [torch.randn(size, size, device=DEVICE) for size in (256, 384, 512)]
    cuda.synchronize()
    for number in range(10):
        for index, (queue, a) in enumerate(zip(queues, operands, strict=True)):
            if number == 5:
                queue.wait_stream(queues[index - 1])
            with cuda.stream(queue):
                a @ a
    done = cuda.Event()
    done.record(queues[0])
    done.synchronize(), queues[1].synchronize(), cuda.synchronize()


def full_queue():
    """Far more launches than the driver queues, behind products that take a while."""
    a, x = torch.randn(8192, 8192, device=DEVICE), torch.ones(1, device=DEVICE)
    for _ in range(20):
        a @ a
    for _ in range(200 if IS_STAND_IN else 20_000):
        x.neg_()
    cuda.synchronize()


def allocations():
    with named_range("step 1"):
        megabyte = torch.empty(1 << 18, device=DEVICE)
        megabyte.neg_()
        del megabyte
    cuda.synchronize()


def unfinished():
    """Ends with work still queued."""
    a = torch.randn(4096, 4096, device=DEVICE)
    for _ in range(50):
        a @ a


def terminated():
    step, deadline = trainer(), time.monotonic() + BUSY_SECONDS
    while time.monotonic() < deadline:
        step().item()
    print(time.time_ns(), flush=True)
    os.kill(os.getpid(), signal.SIGTERM)


def terminated_while_busy(size=4096):
    """Never waits for the GPU, so CUPTI always holds records that are incomplete."""
    a, deadline = torch.randn(size, size, device=DEVICE), time.monotonic() + BUSY_SECONDS
    while time.monotonic() < deadline:
        a @ a
    print(time.time_ns(), flush=True)
    os.kill(os.getpid(), signal.SIGTERM)


def terminated_amid_long_kernels():
    terminated_while_busy(8192)


def late_step():
    """Step 1 is queued in a moment, long after CUDA started, and the GPU takes seconds over it."""
    a = torch.randn(8192, 8192, device=DEVICE)
    (a @ a).sum().item()
    time.sleep(BUSY_SECONDS)
    for number, products in enumerate([1, 100, 1]):
        with named_range(f"step {number}"):
            for _ in range(products):
                a @ a
    cuda.synchronize()


def loader():
    weight = torch.randn(64, 64, device=DEVICE)
    batches = torch.utils.data.DataLoader(
        torch.randn(128, 64), 16, num_workers=2, multiprocessing_context="fork", pin_memory=DEVICE == "cuda"
    )
    for batch in batches:
        (batch.to(DEVICE, non_blocking=True) @ weight).sum().item()


def multiply(rank):
    store = torch.distributed.FileStore(f"store{os.getppid()}", 2)
    torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
    a = torch.randn(256, 256, device=DEVICE)
    for _ in range(10 * (rank + 1)):
        a @ a
    cuda.synchronize()


def forked_workers():
    """As an inference server does: the parent never starts CUDA, and its workers end in os._exit."""
    torch.ones(1)
    workers = [multiprocessing.get_context("fork").Process(target=multiply, args=(n,)) for n in (0, 1)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))


def join_ranks(backend):
    """For a process of torchrun's. Ranks share a GPU where there are too few."""
    signal.alarm(90)  # torchrun gives it a session of its own, which stopping the stage does not reach
    rank, devices = int(os.environ["RANK"]), cuda.device_count()
    cuda.set_device(rank % devices)
    if devices < int(os.environ["WORLD_SIZE"]):
        os.environ["NCCL_HOSTID"] = f"host{rank}"  # NCCL refuses two ranks on one GPU of one host
    torch.distributed.init_process_group(backend)


def data_parallel():
    join_ranks("gloo")
    model = torch.nn.parallel.DistributedDataParallel(Transformer().to(DEVICE))
    optimizer, batch = torch.optim.SGD(model.parameters()), torch.randint(50, (4, 16), device=DEVICE)
    for _ in range(3):
        train_step(model, optimizer, batch).item()
    torch.distributed.destroy_process_group()


def reduce_three_times():
    values = torch.ones(1024, device=DEVICE).relu()
    for _ in range(3):
        torch.distributed.all_reduce(values)
    assert values[0].item() == torch.distributed.get_world_size() ** 3
    torch.distributed.destroy_process_group()


def collective_alone():
    torch.distributed.init_process_group(NCCL, store=torch.distributed.HashStore(), rank=0, world_size=1)
    reduce_three_times()


def collective():
    join_ranks(NCCL)
    reduce_three_times()


def tiny_launches():
    x, count, times = torch.ones(1, device=DEVICE), 200 if IS_STAND_IN else 20000, []
    for _ in range(5):
        start = time.perf_counter()
        for _ in range(count):
            x.neg_()
        x.item()
        times.append((time.perf_counter() - start) / count * 1e6)
    print(min(times))


def tiny_launches_after_window():
    for number in range(2):
        with named_range(f"step {number}"):
            torch.ones(1, device=DEVICE).neg_().item()
    time.sleep(SECONDS_AFTER_CAPTURE)
    tiny_launches()


if __name__ == "__main__":
    faulthandler.register(signal.SIGINT, chain=True)  # tells where a hang is, also inside a library
    globals()[sys.argv[1]]()
