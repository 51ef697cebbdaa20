"""Writes recordings of made-up training and inference runs, of any length. Their times are invented."""

import json
import random
import sqlite3
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

SCHEMA = Path(__file__).resolve().parents[2] / "src/trace/recording_schema.sql"
VERSION_1 = Path(__file__).resolve().parents[1] / "record/data/format_1.sqlite"
RANGE, OP, MODULE = 0, 1, 2
MAIN, AUTOGRAD = 100, 101
COMPUTE, COMMUNICATION = 7, 9


def schema_of(version):
    if version > 1:
        return SCHEMA.read_text()
    with closing(sqlite3.connect(f"file:{VERSION_1}?mode=ro", uri=True)) as database:
        return ";".join(
            sql for (sql,) in database.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
        )


def tensors(*shapes, dtype="f16"):
    return json.dumps([{"dtype": dtype, "shape": shape} for shape in shapes])


class Run:
    """A host clock, and a clock for each stream. Rows are written as the recorder writes them."""

    def __init__(self, seed, gpu=True):
        self.random = random.Random(seed)
        self.gpu = gpu
        self.now = 1_800_000_000_000_000_000
        self.streams = {}
        self.thread = MAIN
        self.stacks = {MAIN: [], AUTOGRAD: []}
        self.strings = {}
        self.ranges, self.calls, self.launches, self.steps = [], [], [], []
        self.sequence = 0
        self.graph = None  # its nodes, while it is captured
        self.problems, self.allocations = [], []
        self.status = "complete"

    def text(self, text):
        return text and self.strings.setdefault(text, len(self.strings) + 1)

    def wait(self, nanoseconds):
        self.now += int(nanoseconds * self.random.uniform(0.9, 1.1))

    @contextmanager
    def span(self, kind, name, arguments=None, sequence=None, source=None):
        stack = self.stacks[self.thread]
        self.wait(2000)
        row = [
            len(self.ranges) + 1,
            stack[-1] if stack else None,
            kind,
            self.text(name),
            self.thread,
            self.now,
        ]
        row += [
            None,
            self.text(arguments),
            sequence,
            None if sequence is None else 1,
            self.text(source),
            None,
        ]
        self.ranges.append(row)
        stack.append(row[0])
        yield
        stack.pop()
        self.wait(2000)
        row[6] = self.now - row[5]

    def call(self, function, until=0):
        start, stack = self.now + 1, self.stacks[self.thread]
        self.now = max(self.now, until)
        self.wait(4000)
        correlation = 3 * len(self.calls) + 1
        inner = stack[-1] if stack else None
        self.calls.append(
            (correlation, self.text(function), self.thread, start, self.now - start, inner, inner)
        )
        return correlation

    def enqueue(self, kernel, duration, stream, correlation, graph=(None, None, None), size=None):
        start = max(self.streams.get(stream, 0), self.now + 3000)
        duration = int(duration * self.random.uniform(0.95, 1.05))
        self.streams[stream] = start + duration
        geometry = (None,) * 8 if size else (400, 1, 1, 128, 1, 1, 40, 0)
        kind = 1 if size else 0
        row = (
            kind,
            self.text(kernel),
            start,
            duration,
            0,
            stream,
            correlation,
            *graph,
            size,
            *geometry,
            None,
        )
        self.launches.append(row)

    def launch(self, kernel, duration, stream=COMPUTE):
        if not self.gpu:
            return self.wait(duration)
        correlation = self.call("cudaLaunchKernel")
        if self.graph is not None:
            return self.graph.append((kernel, duration, stream, correlation))
        return self.enqueue(kernel, duration, stream, correlation)

    def op(self, name, arguments, kernel, duration, differentiated=False, source=None):
        self.sequence += differentiated
        with self.span(OP, name, arguments, self.sequence if differentiated else None, source):
            self.launch(kernel, duration)
        return self.sequence

    def sync(self):
        with self.span(OP, "aten::item", tensors([]), source="/home/job/train.py:40"):
            if self.gpu:
                self.call("cudaStreamSynchronize", self.streams.get(COMPUTE, 0))

    def load_batch(self, duration):
        with self.span(RANGE, "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
            self.wait(duration)
        with self.span(OP, "aten::copy_", tensors([64, 512], [64, 512])):
            if self.gpu:
                copy = "Memcpy HtoD (Pageable -> Device)"
                self.enqueue(copy, 30_000, COMPUTE, self.call("cudaMemcpyAsync"), size=65536)

    def forward(self, layers, rows=64, trains=True, model="Net"):
        """Returns the nodes of its backward pass."""
        nodes = []
        with self.span(MODULE, model):
            for layer in range(layers):
                source = f"/home/job/{'ab'[layer % 2]}/layers.py:7"
                product, activation = tensors([rows, 512], [512, 1001]), tensors([rows, 1001])
                with self.span(MODULE, f"{model}.layers.{layer}"):
                    number = self.op("aten::mm", product, "sm90_xmma_gemm_f16f16", 60_000, trains, source)
                    nodes.append(
                        ("MmBackward0", number, "aten::mm", product, "sm90_xmma_gemm_f16f16", 90_000)
                    )
                    for name in ("relu", "sigmoid"):
                        kernel = f"at::native::vectorized_elementwise_kernel<{name}>"
                        number = self.op(f"aten::{name}", activation, kernel, 8000, trains, source)
                        nodes.append(
                            (f"{name.title()}Backward0", number, "aten::neg", activation, kernel, 8000)
                        )
        return nodes

    def backward(self, nodes):
        self.thread = AUTOGRAD
        for node, number, *op in reversed(nodes):
            with self.span(OP, node, sequence=number):
                self.op(*op)
        self.thread = MAIN

    def update(self):
        with self.span(RANGE, "Optimizer.step#SGD.step"):
            for _ in range(3):
                self.op("aten::add_", tensors([512, 1001], [512, 1001]), "at::native::add_kernel", 9000)

    def replay(self, nodes):
        correlation = self.call("cudaGraphLaunch")
        for node, (kernel, duration, stream, capture) in enumerate(nodes):
            self.enqueue(kernel, duration, stream, correlation, (5, node + 1, capture))

    def packed_ranges(self):
        """The tables of format 2. Starts need no blocks to be right, only to be small."""
        sites, rows, origin = {}, [], self.ranges[0][5] if self.ranges else 0
        for number, parent, kind, name, thread, start, duration, arguments, sequence, *rest in self.ranges:
            page = None if sequence is None else sequence & ~255
            site = (
                kind,
                name,
                thread,
                arguments,
                *rest,
                None,
                None,
                None,
                parent and number - parent,
                None,
                page,
            )
            offset = start - origin if sequence is None else (start - origin) * 256 + sequence % 256
            rows.append(
                (sites.setdefault(site, len(sites) + 1), offset, -1 << 40 if duration is None else duration)
            )
        return {
            "sites": [(number, *site) for site, number in sites.items()],
            "blocks": [(block, origin, 0) for block in range(len(rows) // 256 + 1)],
            "packed_ranges": rows,
        }

    def write(self, path, version=2):
        launches = list(self.launches)
        for first in range(0, len(launches), 256):  # CUPTI hands its buffers over in no order
            buffer = launches[first : first + 256]
            launches[first : first + 256] = self.random.sample(buffer, len(buffer))
        properties = {"pid": MAIN, "status": self.status, "torch_arguments": "full", "synthetic": 1, "run": 1}
        tables = {
            "strings": [(number, text) for text, number in self.strings.items()],
            "properties": list({**properties, **({"cupti_version": 130001} if self.gpu else {})}.items()),
            "problems": self.problems,
            "devices": [
                (0, "NVIDIA H100 80GB HBM3", 9, 0, 132, None, None, None, 32, 2048, 32, 65536, 233472)
            ],
            "steps": self.steps,
            **(
                {"ranges": self.ranges}
                if version == 1
                else {**self.packed_ranges(), "allocations": self.allocations}
            ),
            "calls": self.calls,
            "launches": [(number + 1, *row) for number, row in enumerate(launches)],
        }
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(f"PRAGMA application_id = {0x4B505246}; PRAGMA user_version = {version};")
            database.executescript(schema_of(version))
            for name, rows in tables.items():
                if rows:
                    database.executemany(
                        f"INSERT INTO raw_{name} VALUES ({','.join('?' * len(rows[0]))})", rows
                    )
        return path


def training(steps, seed=0, gpu=True, layers=2, mark=None, slow=(), evaluates=None, syncs=3, graph=False):
    """`mark` names a step's range, by its number. `evaluates` is after how many steps it validates."""
    run = Run(seed, gpu)
    run.op("aten::zero_", tensors([512, 1001]), "at::native::fill_kernel", 5000)
    nodes = None
    with run.span(RANGE, "fit"):
        start = run.now
        for step in range(steps):
            with run.span(RANGE, mark(step)) if mark else nullcontext():
                start = run.now if mark else start
                run.load_batch(9_000_000 if step == 0 or step in slow else 50_000)
                if graph and step == 2:
                    run.graph = []
                    run.backward(run.forward(layers))
                    nodes, run.graph = run.graph, None
                if nodes:
                    run.replay(nodes)
                else:
                    run.backward(run.forward(layers, rows=run.random.choice([64, 64, 96])))
                with run.span(OP, "c10d::allreduce_", tensors([512, 1001])):
                    run.launch("ncclDevKernel_AllReduce_Sum_f16_RING_LL", 250_000, COMMUNICATION)
                if syncs and step % syncs == 0:
                    run.sync()
                run.update()
            run.steps.append((step, start, run.now - start))
            start = run.now
            if evaluates and step % evaluates == evaluates - 1:
                for _ in range(3):
                    run.forward(layers, trains=False)
    return run


def inference(calls, seed=0, models=("Net",)):
    run = Run(seed)
    for _ in range(calls):
        for model in models:
            run.forward(2, trains=False, model=model)
        run.sync()
    return run


def bare_launches(count, seed=0):
    """A CUDA program without markers, and so without steps."""
    run = Run(seed)
    for _ in range(count):
        stream = run.random.choice([COMPUTE, COMPUTE, COMMUNICATION])
        run.launch(
            run.random.choice(["sm90_xmma_gemm_f16f16", "stencil"]), run.random.choice([2000, 9000]), stream
        )
        if run.random.random() < 0.05:
            run.call("cudaDeviceSynchronize", max(run.streams.values()))
    return run
