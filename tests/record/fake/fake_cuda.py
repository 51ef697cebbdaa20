"""A GPU that runs nothing, for programs under test: `from fake_cuda import *`. See fake_cupti.h."""

import ctypes
import itertools
import json
import os
import time
from contextlib import contextmanager
from ctypes import c_bool, c_int64, c_size_t, c_uint32, c_uint64
from pathlib import Path

HELPERS = Path(os.environ["KPROF_TEST_HELPERS"])
KERNEL_NS = 5000

cupti = ctypes.CDLL(str(HELPERS / "libcupti.so.13"))
cupti.fake_is_tracing.restype = c_bool
correlations = itertools.count(int(os.environ.get("FAKE_FIRST_CORRELATION", "1")))
nodes = itertools.count(1 << 32)
capture = None


class Work(ctypes.Structure):
    _fields_ = [(name, c_uint64) for name in ("start", "end", "node", "bytes")] + [
        (name, c_uint32) for name in ("correlation", "graph", "device", "stream")
    ]


def init():
    """CUDA starts inside a runtime call, whose exit is then reported without its entry."""
    cupti.fake_inject()
    cupti.fake_inject()
    cupti.fake_call(b"cudaMalloc_v3020", True, c_uint32(next(correlations)), 0)
    cupti.fake_device(0)


def shift_clock(seconds):
    cupti.fake_shift_clock(c_int64(seconds * 10**9))


@contextmanager
def label(text):
    cupti.fake_push(text.encode())
    yield
    cupti.fake_pop()


def op(name, *shapes, dtype="f16"):
    arguments = [{"dtype": dtype, "shape": shape} for shape in shapes]
    return label(json.dumps({"kprof": 1, "op": name, "args": arguments}))


@contextmanager
def call(*functions, result=0):
    """Nested calls under one correlation id, the outermost first."""
    correlation = next(correlations) % 2**32
    for function in functions:
        cupti.fake_call(function.encode(), False, c_uint32(correlation), 0)
    yield correlation
    for function in reversed(functions):
        cupti.fake_call(function.encode(), True, c_uint32(correlation), result)
    cupti.fake_api_record()


def api(*functions, result=0):
    with call(*functions, result=result):
        pass


def work(correlation, **fields):
    now = c_uint64()
    cupti.cuptiGetTimestamp(ctypes.byref(now))
    timing = {"start": now.value + 1000, "end": now.value + 1000 + KERNEL_NS}
    return ctypes.byref(Work(**{**timing, "correlation": correlation, "stream": 7, **fields}))


def enqueue(functions, record, *details, **fields):
    with call(*functions) as correlation:
        if capture is None:
            record(work(correlation, **fields), *details)
        else:
            capture.append((next(nodes), record, details, fields))
            cupti.fake_node(c_uint64(capture[-1][0]), c_uint64(0))


def launch(name, through=("cudaLaunchKernel_v7000", "cuLaunchKernel"), **fields):
    enqueue(through, cupti.fake_kernel, name and name.encode(), **fields)


def copy_to_device(size):
    enqueue(("cudaMemcpyAsync_v3020", "cuMemcpyHtoDAsync_v2"), cupti.fake_copy_to_device, bytes=size)


def copy_to_peer(size):
    enqueue(("cudaMemcpyPeerAsync_v4000",), cupti.fake_copy_to_peer, bytes=size)


def memset(size):
    enqueue(("cudaMemsetAsync_v3020", "cuMemsetD8Async"), cupti.fake_memset, bytes=size)


def load_module(cubin):
    cupti.fake_module(ctypes.create_string_buffer(cubin), c_size_t(len(cubin)))


@contextmanager
def capturing():
    global capture
    api("cudaStreamBeginCapture_v10000", "cuStreamBeginCapture_v2")
    capture = []
    yield capture
    capture = None
    api("cudaStreamEndCapture_v10000", "cuStreamEndCapture")


def instantiate(graph):
    """Each node is reported twice: as created, and as cloned."""
    clones = [(next(nodes), *rest) for _, *rest in graph]
    with call("cudaGraphInstantiateWithFlags_v11040"):
        for (clone, *_), (original, *_) in zip(clones, graph, strict=True):
            cupti.fake_node(c_uint64(clone), c_uint64(0))
            cupti.fake_node(c_uint64(clone), c_uint64(original))
    return clones


def replay(graph):
    with call("cudaGraphLaunch_v10000", "cuGraphLaunch") as correlation:
        for node, record, details, fields in graph:
            record(work(correlation, node=node, graph=graph[0][0] % 1000 + 1, **fields), *details)


def replay_stream(lines):
    """Plays back what tests/gpu/cupti_tap.cpp wrote."""
    cupti.fake_inject()
    for line in lines:
        kind, *words = line.rstrip("\n").split("\t")
        if kind == "call":
            cupti.fake_call(words[0].encode(), words[1] == "exit", c_uint32(int(words[2])), int(words[3]))
        elif kind == "node":
            cupti.fake_node(c_uint64(int(words[0])), c_uint64(int(words[1])))
        elif kind == "module" and words[2]:
            load_module(bytes.fromhex(words[2]))
        elif kind == "record":
            record = bytes.fromhex(words[0])
            cupti.fake_replay(ctypes.create_string_buffer(record), c_size_t(len(record)), words[1].encode())


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
