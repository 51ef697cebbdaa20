"""What the workloads use of `torch.cuda`, on top of the stand-in for CUPTI.

Tensors stay on the CPU. A few ops also launch a kernel, which takes as long as it would on a slow GPU.
"""

import collections
import functools
import itertools
import math
import os
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "record/fake"))
import fake_cuda

FLOPS_PER_NS = 50_000
QUEUE_DEPTH = 64
LARGEST_COMPUTED_PRODUCT = 10**8

_handles = itertools.count(20)
_current = threading.local()
_queue = collections.deque()  # when each launch ends
_started_in = None


def start():
    """As CUDA does, at its first use in a process."""
    global _started_in
    if _started_in != os.getpid():
        _started_in = os.getpid()
        fake_cuda.init()
        fake_cuda.cupti.fake_set_lateness(0)


def _stream():
    return getattr(_current, "stream", fake_cuda.DEFAULT_STREAM)


def _launch(name, duration=fake_cuda.KERNEL_NS):
    start()
    if fake_cuda.capture is not None:
        return fake_cuda.launch(name, duration=duration, stream=_stream())
    with fake_cuda.call("cudaLaunchKernel_v7000", "cuLaunchKernel") as correlation:
        if len(_queue) == QUEUE_DEPTH and (free_at := _queue.popleft()) > (now := fake_cuda.gpu_time()):
            fake_cuda.sleep_until(free_at)
            fake_cuda.overhead(fake_cuda.COMMAND_BUFFER_FULL, correlation, now, free_at)
        fake_cuda.cupti.fake_kernel(fake_cuda.work(correlation, duration, _stream()), name.encode())
        _queue.append(fake_cuda.busy_until[_stream()])
    return None


def _run_product(original, keys, *arguments, **keywords):
    a, b = arguments[-2:]
    flops = 2 * a.numel() * b.size(-1)
    _launch("gemm", max(flops // FLOPS_PER_NS, fake_cuda.KERNEL_NS))
    if flops > LARGEST_COMPUTED_PRODUCT:
        return a.new_zeros(()).expand(*a.shape[:-1], b.size(-1))
    return original.call_boxed(keys, *arguments, **keywords)


def _run_pointwise(original, keys, *arguments, **keywords):
    _launch("elementwise")
    return original.call_boxed(keys, *arguments, **keywords)


def _run_item(original, keys, tensor):
    if _started_in == os.getpid() and fake_cuda.capture is None:
        fake_cuda.sync_stream(_stream())
    return original.call_boxed(keys, tensor)


_library = torch.library.Library("aten", "IMPL")
for _names, _run in [
    ("mm addmm bmm", _run_product),
    ("relu neg_", _run_pointwise),
    ("_local_scalar_dense", _run_item),
]:
    for _name in _names.split():
        _original = torch.library.get_kernel(f"aten::{_name}", "CPU")
        _library.impl(_name, functools.partial(_run, _original), "CPU", with_keyset=True)


class Stream:
    def __init__(self, handle=None):
        self.handle = handle or next(_handles)

    def wait_stream(self, other):
        event = Event()
        event.record(other)
        fake_cuda.wait_for_event(self.handle, event.handle)

    def synchronize(self):
        fake_cuda.sync_stream(self.handle)


class Event:
    def __init__(self):
        self.handle = 1000 + next(_handles)

    def record(self, queue):
        start()
        fake_cuda.record_event(self.handle, queue.handle)

    def synchronize(self):
        fake_cuda.sync_event(self.handle)


class CUDAGraph:
    def replay(self):
        fake_cuda.replay(self.instance)


def current_stream():
    return Stream(_stream())


@contextmanager
def stream(queue):
    before, _current.stream = _stream(), queue.handle
    yield
    _current.stream = before


@contextmanager
def graph(captured):
    start()
    with fake_cuda.capturing() as nodes:
        yield
    captured.instance = fake_cuda.instantiate(nodes)
    fake_cuda.destroy(nodes)


def synchronize():
    start()
    fake_cuda.sync_device()


def device_count():
    return 1


def set_device(_):
    start()


def _profiler_call(function):
    start()
    fake_cuda.api(function)


profiler = SimpleNamespace(
    start=functools.partial(_profiler_call, "cudaProfilerStart_v4000"),
    stop=functools.partial(_profiler_call, "cudaProfilerStop_v4000"),
)
nvtx = SimpleNamespace(range=fake_cuda.label)


def compile(function, mode=None):
    """Under "reduce-overhead" it warms up, captures and replays. Otherwise it ends in one Triton kernel."""
    calls, captured = itertools.count(), CUDAGraph()

    def with_graphs(*arguments):
        if (number := next(calls)) == 0:
            return function(*arguments)
        if number == 1:
            with graph(captured):
                captured.result = function(*arguments)
        captured.replay()
        return captured.result

    def with_triton(tensor):
        from torch._inductor.runtime.triton_heuristics import CachingAutotuner

        result, kernel = function(tensor), object.__new__(CachingAutotuner)
        kernel.inductor_meta = {"kernel_name": "triton_poi_fused_0"}
        kernel.triton_meta = {"signature": {"in_ptr0": "*bf16", "out_ptr0": "*bf16", "xnumel": "i32"}}
        kernel._cached_launcher = lambda *_, stream: _launch("triton_poi_fused_0")
        kernel.run(tensor, result, math.prod(tensor.shape), stream=0)
        return result

    return with_graphs if mode else with_triton
