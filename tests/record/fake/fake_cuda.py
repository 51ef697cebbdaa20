"""A GPU that runs nothing, for programs under test: `from fake_cuda import *`. See fake_cupti.h."""

import ctypes
import itertools
import json
import os
import time
from contextlib import contextmanager
from ctypes import c_bool, c_int64, c_size_t, c_uint32, c_uint64
from dataclasses import dataclass, field, replace
from pathlib import Path

HELPERS = Path(os.environ["KPROF_TEST_HELPERS"])
KERNEL_NS = 5000
DEFAULT_STREAM = 7

# Of cupti_callbacks.h, cuda.h and cupti_activity.h.
NODE_CREATED, NODE_DESTROYED, EDGE_CREATED, NODE_CLONED, NODE_UPDATED = 13, 14, 15, 20, 22
KERNEL_NODE, MEMCPY_NODE, MEMSET_NODE, CONDITIONAL_NODE = 0, 1, 2, 13
BUFFER_FLUSH, FUNCTION_LOADING, COMMAND_BUFFER_FULL = 1 << 16, 5 << 16, 6 << 16

cupti = ctypes.CDLL(str(HELPERS / os.environ.get("FAKE_CUPTI_NAME", "libcupti.so.13")))
cupti.fake_is_tracing.restype = c_bool
correlations = itertools.count(int(os.environ.get("FAKE_FIRST_CORRELATION", "1")))
node_ids = itertools.count(1 << 32)
handles = itertools.count(0x7000, 0x10)
capture = None
busy_until = {}  # by stream
event_times = {}


class Work(ctypes.Structure):
    _fields_ = [(name, c_uint64) for name in ("start", "end", "node", "bytes")] + [
        (name, c_uint32) for name in ("correlation", "graph", "device", "stream")
    ]


@dataclass
class Node:
    id: int
    type: int
    record: object
    details: tuple
    fields: dict


@dataclass
class Graph:
    nodes: list = field(default_factory=list)
    handle: int = 0  # if it is executable
    frontier: dict = field(default_factory=dict)  # the nodes that the next one follows, by stream or event


def init():
    """CUDA starts inside a runtime call, whose exit is then reported without its entry."""
    cupti.fake_inject()
    cupti.fake_inject()
    cupti.fake_call(b"cudaMalloc_v3020", True, c_uint32(next(correlations)), 0, None)
    cupti.fake_device(0, 9)


def shift_clock(seconds):
    cupti.fake_shift_clock(c_int64(seconds * 10**9))
    busy_until.clear()


def gpu_time():
    now = c_uint64()
    cupti.fake_own_time(ctypes.byref(now))
    return now.value


@contextmanager
def label(text):
    cupti.fake_push(text.encode())
    yield
    cupti.fake_pop()


def op(name, *shapes, dtype="f16"):
    arguments = [{"dtype": dtype, "shape": shape} for shape in shapes]
    return label(json.dumps({"kprof": 1, "op": name, "args": arguments}))


@contextmanager
def call(*functions, result=0, parameters=()):
    """Nested calls under one correlation id, the outermost first."""
    correlation, words = next(correlations) % 2**32, (c_uint64 * 2)(*parameters)
    for function in functions:
        cupti.fake_call(function.encode(), False, c_uint32(correlation), 0, words)
    yield correlation
    for function in reversed(functions):
        cupti.fake_call(function.encode(), True, c_uint32(correlation), result, words)
    cupti.fake_api_record()


def api(*functions, **keywords):
    with call(*functions, **keywords):
        pass


def work(correlation, duration=KERNEL_NS, stream=DEFAULT_STREAM, **fields):
    """It starts when its stream is free."""
    start = max(gpu_time() + 1000, busy_until.get(stream, 0))
    busy_until[stream] = start + duration
    timing = {"start": start, "end": start + duration}
    return ctypes.byref(Work(**{**timing, "correlation": correlation, "stream": stream, **fields}))


def node_callback(callback, node, other=0, kind=KERNEL_NODE):
    cupti.fake_node(callback, c_uint64(node), c_uint64(other), kind)


def enqueue(functions, kind, record, *details, **fields):
    with call(*functions) as correlation:
        if capture is None:
            return record(work(correlation, **fields), *details)
        node, stream = next(node_ids), fields.get("stream", DEFAULT_STREAM)
        capture.nodes.append(Node(node, kind, record, details, fields))
        node_callback(NODE_CREATED, node, kind=kind)
        for earlier in capture.frontier.get(stream, ()):
            # The header does not say which end is which.
            node_callback(EDGE_CREATED, *((node, earlier) if node % 2 else (earlier, node)))
        capture.frontier[stream] = {node}


def launch(name, through=("cudaLaunchKernel_v7000", "cuLaunchKernel"), **fields):
    enqueue(through, KERNEL_NODE, cupti.fake_kernel, name and name.encode(), **fields)


def copy_to_device(size, **fields):
    functions = ("cudaMemcpyAsync_v3020", "cuMemcpyHtoDAsync_v2")
    enqueue(functions, MEMCPY_NODE, cupti.fake_copy_to_device, bytes=size, **fields)


def copy_to_peer(size):
    enqueue(("cudaMemcpyPeerAsync_v4000",), MEMCPY_NODE, cupti.fake_copy_to_peer, bytes=size)


def memset(size):
    enqueue(("cudaMemsetAsync_v3020", "cuMemsetD8Async"), MEMSET_NODE, cupti.fake_memset, bytes=size)


def overhead(kind, correlation, start, end):
    cupti.fake_overhead(ctypes.byref(Work(start=start, end=end, correlation=correlation)), kind)


def sleep_until(moment):
    time.sleep(max(moment - gpu_time(), 0) / 1e9)


def record_event(event, stream=0):
    """Here and below, the stream 0 is the default one."""
    api("cudaEventRecord_v3020", "cuEventRecord", parameters=(event, stream))
    event_times[event] = busy_until.get(stream or DEFAULT_STREAM, 0)
    if capture is not None:
        capture.frontier[event] = capture.frontier.get(stream or DEFAULT_STREAM, set())


def wait_for_event(stream, event):
    api("cudaStreamWaitEvent_v3020", "cuStreamWaitEvent", parameters=(stream, event))
    stream = stream or DEFAULT_STREAM
    busy_until[stream] = max(busy_until.get(stream, 0), event_times.get(event, 0))
    if capture is not None:
        capture.frontier[stream] = capture.frontier.get(stream, set()) | capture.frontier[event]


def sync_event(event):
    with call("cudaEventSynchronize_v3020", "cuEventSynchronize", parameters=(event,)):
        sleep_until(event_times.get(event, 0))


def sync_stream(stream=0):
    with call("cudaStreamSynchronize_v3020", "cuStreamSynchronize", parameters=(stream,)):
        sleep_until(busy_until.get(stream or DEFAULT_STREAM, 0))


def sync_device():
    with call("cudaDeviceSynchronize_v3020", "cuCtxSynchronize"):
        sleep_until(max(busy_until.values(), default=0))


def load_module(cubin):
    cupti.fake_module(ctypes.create_string_buffer(cubin), c_size_t(len(cubin)))


@contextmanager
def capturing():
    global capture
    api("cudaStreamBeginCapture_v10000", "cuStreamBeginCapture_v2")
    capture = Graph()
    yield capture
    capture = None
    api("cudaStreamEndCapture_v10000", "cuStreamEndCapture")


def instantiate(graph):
    """Each node is reported twice: as created, and as cloned (Proton, CuptiProfiler.cpp)."""
    made, handle = (
        Graph([replace(node, id=next(node_ids)) for node in graph.nodes], next(handles)),
        c_uint64(),
    )
    functions = ("cudaGraphInstantiateWithFlags_v11040", "cuGraphInstantiateWithFlags")
    with call(*functions, parameters=(ctypes.addressof(handle),)):
        for clone, original in zip(made.nodes, graph.nodes, strict=True):
            node_callback(NODE_CREATED, clone.id, kind=clone.type)
            node_callback(NODE_CLONED, clone.id, original.id, clone.type)
        handle.value = made.handle
    return made


def destroy(graph):
    if graph.handle:
        api("cudaGraphExecDestroy_v10000", "cuGraphExecDestroy", parameters=(graph.handle,))
    for node in graph.nodes:
        node_callback(NODE_DESTROYED, node.id)


def replay(graph, only=slice(None)):
    """`only` picks the nodes that get records."""
    with call("cudaGraphLaunch_v10000", "cuGraphLaunch", parameters=(graph.handle,)) as correlation:
        for node in graph.nodes[only]:
            node.record(work(correlation, node=node.id, graph=graph.handle, **node.fields), *node.details)


def replay_stream(lines):
    """Plays back what tests/gpu/cupti_tap.cpp wrote."""
    cupti.fake_inject()
    for line in lines:
        kind, *words = line.rstrip("\n").split("\t")
        if kind == "call":
            correlation, result, event, stream, graph = map(int, words[2:])
            handle = c_uint64(graph)
            first = ctypes.addressof(handle) if "Instantiate" in words[0] else graph
            in_order = (stream, event) if "Stream" in words[0] else (first or event, stream)
            parameters = (c_uint64 * 2)(*in_order)
            cupti.fake_call(words[0].encode(), words[1] == "exit", c_uint32(correlation), result, parameters)
        elif kind == "node":
            node_callback(*map(int, words))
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
