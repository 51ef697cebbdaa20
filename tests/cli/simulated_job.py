"""A small model of hosts and GPUs, which writes what it runs as PyTorch traces. Its times are invented.

It shares nothing with kprof's replay, so running a changed program tells what a prediction should be.
Times are in microseconds.
"""

import json
from collections import defaultdict
from contextlib import contextmanager

MAIN, AUTOGRAD, OUTPUT = 100, 101, 102
COMPUTE, SIDE = 7, 20
QUEUE_DEPTH = 1024
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
WORKERS = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"


class Rank:
    """`arrivals` has when each collective could begin on every rank, as far as that is known."""

    def __init__(self, arrivals, records_waits):
        self.arrivals, self.records_waits = arrivals, records_waits
        self.now, self.thread, self.correlation = 1000.0, MAIN, 0
        self.free = defaultdict(float)  # by stream
        self.events, self.queue, self.collective_starts, self.step_ends = [], [], {}, []
        self.batches = 0

    def add(self, category, name, start, end, thread=None, **arguments):
        on_host = thread is None
        self.events.append(
            {
                "ph": "X",
                "cat": category,
                "name": name,
                "pid": 1 if on_host else 0,
                "tid": self.thread if on_host else thread,
                "ts": start,
                "dur": end - start,
                "args": arguments,
            }
        )

    def work(self, time):
        self.now += time

    @contextmanager
    def span(self, name, category="user_annotation", **arguments):
        start = self.now
        yield
        self.add(category, name, start, self.now, **arguments)

    @contextmanager
    def on(self, thread):
        before, self.thread = self.thread, thread
        yield
        self.thread = before

    def call(self, name, until=0.0, **dependency):
        start, self.correlation = self.now, self.correlation + 1
        self.now = max(self.now, until) + 4
        self.add("cuda_runtime", name, start, self.now, correlation=self.correlation)
        if dependency and self.records_waits:
            self.add("cuda_sync", name, start, self.now, -1, correlation=self.correlation, **dependency)

    def run(self, op, time, stream=COMPUTE, dispatch=10, kernel=None, category="kernel", **shapes):
        with self.span(op, "cpu_op", **shapes):
            self.work(dispatch)
            room = self.queue[-QUEUE_DEPTH] if len(self.queue) >= QUEUE_DEPTH else 0
            self.call("cudaLaunchKernel" if category == "kernel" else "cudaMemcpyAsync", room)
            self.work(1)
        start = max(self.now + 4, self.free[stream] + 1)
        end = time(start) if callable(time) else start + time
        self.free[stream] = end
        self.queue.append(end)
        self.add(category, kernel or op[6:], start, end, stream, correlation=self.correlation, stream=stream)

    def record(self, stream):
        self.call("cudaEventRecord")
        return stream, self.correlation, self.free[stream]

    def stream_waits(self, stream, event):
        source, record, time = event
        self.call(
            "cudaStreamWaitEvent",
            stream=stream,
            wait_on_stream=source,
            wait_on_cuda_event_record_corr_id=record,
        )
        self.free[stream] = max(self.free[stream], time)

    def host_waits(self, event):
        source, record, time = event
        self.call(
            "cudaEventSynchronize", time, wait_on_stream=source, wait_on_cuda_event_record_corr_id=record
        )

    def item(self):
        with self.span("aten::item", "cpu_op"):
            self.call("cudaStreamSynchronize", self.free[COMPUTE], stream=COMPUTE)

    def upload(self, time):
        """A pageable copy, whose call returns only when it is done."""
        with self.span("aten::to", "cpu_op"):
            start = max(self.now + 9, self.free[COMPUTE] + 3)
            self.free[COMPUTE] = start + time
            self.call("cudaMemcpyAsync", start + time)
        name, link = "Memcpy HtoD (Pageable -> Device)", {"correlation": self.correlation, "stream": COMPUTE}
        self.add("gpu_memcpy", name, start, start + time, COMPUTE, **link)

    def all_reduce(self, transfer, group=None):
        """After what has been computed so far. Gives the event of its end."""

        def end(start):
            key = len(self.collective_starts), group
            self.collective_starts[key] = start
            return max(start, self.arrivals.get(key, 0)) + transfer

        self.stream_waits(SIDE, self.record(COMPUTE))
        self.run("record_param_comms", end, SIDE, kernel="ncclDevKernel_AllReduce_Sum_bf16_RING_LL")
        return self.record(SIDE)

    def load(self, time):
        with self.span(LOADER):
            self.work(time)

    def take_from_workers(self, period):
        self.batches += 1
        with self.span(WORKERS):
            self.now = max(self.now, 1000 + self.batches * period) + 50


class Job:
    """Runs `step(rank, number of the rank)` some times on each rank."""

    def __init__(self, step, ranks=1, steps=6, records_waits=False):
        arrivals = {}
        while True:
            self.ranks = [Rank(arrivals, records_waits) for _ in range(ranks)]
            for number, rank in enumerate(self.ranks):
                for i in range(steps):
                    with rank.span(f"ProfilerStep#{i}"):
                        rank.work(5)
                        step(rank, number)
                        rank.work(5)
                    rank.step_ends.append(max(rank.free.values()))
            later = defaultdict(float)
            for rank in self.ranks:
                for key, start in rank.collective_starts.items():
                    later[key] = max(later[key], start)
            if later == arrivals:
                break
            arrivals = later

    def step_ns(self):
        """Of the last step, by which the host's lead has settled."""
        ends = self.ranks[0].step_ends
        return 1000 * (ends[-1] - ends[-2])

    def skew(self, offset, drift=0.0):
        """Puts the GPUs' clocks ahead of their hosts'."""
        for event in (event for rank in self.ranks for event in rank.events):
            if event["pid"] == 0 and event["cat"] != "cuda_sync":
                event["ts"] += offset + drift * event["ts"]
                event["dur"] *= 1 + drift
        return self

    def write(self, folder, clock_offset=0, ranks_per_host=1):
        """Each host's clock is ahead of the one before by `clock_offset`."""
        folder.mkdir(exist_ok=True)
        for number, rank in enumerate(self.ranks):
            trace = {
                "deviceProperties": [{"id": 0, "name": "NVIDIA A100-SXM4-80GB"}],
                "distributedInfo": {"rank": number, "world_size": len(self.ranks)},
                "traceEvents": [
                    {**event, "ts": event["ts"] + number // ranks_per_host * clock_offset}
                    for event in rank.events
                ],
            }
            (folder / f"rank{number}.json").write_text(json.dumps(trace))
        return folder
