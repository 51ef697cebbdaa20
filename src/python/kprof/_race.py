"""Races a kernel against PyTorch for `kprof bench`. The other side is src/bench/pytorch/pytorch_race.cpp.

Both sides run in this process, so they share the inputs, the allocator and the threads. Each side keeps its
last result for every set of inputs, so that its outputs rotate through memory beyond the cache as those do.
"""

import ctypes
import fcntl
import importlib
import json
import os
import pathlib
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages, as in the other races

import torch
from torch import Tensor

from kprof import KprofError, load
from kprof._rivals import Rival, let_compiler_vectorise, rivals_of
from kprof._tensors import DTYPES

QUICK = (0.15, 2, 9)
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Otherwise each large output is mapped anew, and the race is one of page faults."""
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)


def take_gpu_turn(lock: str) -> None:
    """Other runs of `kprof bench` keep off the GPU until this process ends, so what is slow comes first."""
    importlib.import_module("torch._inductor.compile_fx")
    torch.cuda.init()
    fcntl.flock(os.open(lock, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_EX)


class Track:
    """The sets of inputs that both sides run on."""

    def __init__(self, request: Any) -> None:
        self.originals = [self._read(each) for each in request["inputs"]]
        self.sets = [[tensor.clone() for tensor in self.originals] for _ in range(request["sets"])]
        self.batch_ns = request["batch_ns"]
        self.written: list[int] = []
        self.next_set = 0

    @staticmethod
    def _read(described: Any) -> Tensor:
        data = torch.frombuffer(bytearray(pathlib.Path(described["file"]).read_bytes()), dtype=torch.uint8)
        return (
            data.view(DTYPES[described["dtype"]]).reshape(described["shape"]).to(torch.get_default_device())
        )

    def results_of(self, rival: Rival) -> list[Tensor]:
        """It also learns which inputs are written in place."""
        inputs = [tensor.clone() for tensor in self.originals]
        results = rival.function(*rival.prepare(inputs))
        for i, (now, before) in enumerate(zip(inputs, self.originals, strict=True)):
            if i not in self.written and not now.flatten().view(torch.uint8).equal(
                before.flatten().view(torch.uint8)
            ):
                self.written.append(i)
        return list(results) if isinstance(results, tuple | list) else [results]

    def copies_of(self, inputs: Sequence[Tensor]) -> list[list[Tensor]]:
        """For each set, its own tensors in place of the originals, and new copies of any others."""
        places = {id(tensor): i for i, tensor in enumerate(self.originals)}
        return [[own[places[id(x)]] if id(x) in places else x.clone() for x in inputs] for own in self.sets]

    def restore(self, first: int, count: int) -> None:
        for number in range(first, first + min(count, len(self.sets))):
            for i in self.written:
                self.sets[number % len(self.sets)][i].copy_(self.originals[i])


class Entrant:
    def __init__(self, track: Track, rival: Rival) -> None:
        self.track, self.rival = track, rival
        self.inputs = track.copies_of(rival.prepare(track.originals))
        self.kept: list[Any] = [None] * len(self.inputs)
        self.graphs: dict[tuple[int, int], Any] = {}
        self.rough_ns = self._time_on_host(0, 1)
        if self.rough_ns < 50 * track.batch_ns or self.inputs[0][0].is_cuda:
            self.run(0, len(self.inputs))
        self.rough_ns = self.time(1)

    def run(self, first: int, count: int) -> None:
        function, inputs, kept = self.rival.function, self.inputs, self.kept
        for number in range(first, first + count):
            number %= len(inputs)
            kept[number] = function(*inputs[number])

    def time(self, count: int) -> float:
        """The nanoseconds of one run, in a batch on the sets that have waited longest."""
        first = self.track.next_set
        self.track.next_set = (first + count) % len(self.inputs)
        ns = (self._time_on_gpu if self.inputs[0][0].is_cuda else self._time_on_host)(first, count)
        self.track.restore(first, count)
        return max(ns, 1) / count

    def _time_on_host(self, first: int, count: int) -> float:
        start = time.perf_counter_ns()
        self.run(first, count)
        return time.perf_counter_ns() - start

    def _time_on_gpu(self, first: int, count: int) -> float:
        if (first, count) not in self.graphs:
            pool = next(iter(self.graphs.values())).pool() if self.graphs else None
            with torch.cuda.graph(self.graphs.setdefault((first, count), torch.cuda.CUDAGraph()), pool):
                self.run(first, count)
            self.graphs[first, count].replay()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        self.graphs[first, count].replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e6


def pair(sides: Sequence[Entrant], duration: Sequence[float]) -> list[list[float]]:
    """Each side's times, from batches in ABBA order."""
    seconds, least, most = duration
    track = sides[0].track
    for entrant in sides:
        entrant.run(0, len(track.sets))
        track.restore(0, len(track.sets))
    most_runs = 4 * len(track.sets) if track.written else 1024
    runs = min(max(int(track.batch_ns / max(side.rough_ns for side in sides)), 1), most_runs)
    times: list[list[float]] = [[], []]
    end = time.monotonic() + seconds
    while (count := len(times[0])) < most and (count < least or time.monotonic() < end):
        for side in (count % 2, 1 - count % 2):
            times[side].append(sides[side].time(runs))
    return times


def disagreement(ours: Sequence[Tensor], theirs: Sequence[Any], types: Sequence[torch.dtype | None]) -> str:
    """PyTorch rounds between its ops, so the bound is wider than the interpreter's, which ours has passed."""
    if len(theirs) != len(ours) or not all(isinstance(each, Tensor) for each in theirs):
        return f"it does not return {len(ours)} tensor{'s' * (len(ours) != 1)}"
    floats = [torch.finfo(each).eps for each in types if each is not None and each.is_floating_point]
    for mine, other in zip(ours, theirs, strict=True):
        if mine.squeeze().shape != other.squeeze().shape:
            return f"it returns the shape {list(other.shape)}, and the kernel {list(mine.shape)}"
        a, b = mine.flatten().double(), other.flatten().double()
        share = max([2e-4, *(4 * eps for eps in floats)]) if mine.is_floating_point() else 0
        typical = a.nan_to_num(0, 0, 0).square().mean().sqrt()
        is_right = ((a - b).abs() <= share * (a.abs() + typical)) | (a == b)
        is_right |= a.isnan() & (b.isnan() | (b == 0))  # PyTorch's attention gives 0 for a row without keys
        if not is_right.all():
            at = int(is_right.logical_not().nonzero()[0])
            return f"element {at} is {float(b[at]):.9g}, and the kernel's is {float(a[at]):.9g}"
    return ""


def first_line(error: BaseException) -> str:
    words = str(error).strip().partition("\n")[0]
    return words if isinstance(error, KprofError) else f"{type(error).__name__}: {words}"


class Contest:
    """Finds the fastest rival that is right."""

    def __init__(self, track: Track, check: Callable[[Rival], str]) -> None:
        self.track, self.check = track, check
        self.best: Entrant | None = None
        self.first_choice_ratio = 1.0
        self.mistakes: list[str] = []
        self.failures: list[str] = []

    def admit(self, rival: Rival) -> None:
        try:
            mistake = self.check(rival)
        except Exception as error:
            self.failures.append(f"{rival.name} failed with {first_line(error)}")
            return
        if mistake:
            self.mistakes.append(f"{rival.name} differs: {mistake}")
            return
        entrant = Entrant(self.track, rival)
        if self.best is None:
            self.best = entrant
        elif entrant.rough_ns < 4 * self.best.rough_ns:
            own, best = pair((entrant, self.best), QUICK)
            ratio = statistics.median(b / a for a, b in zip(own, best, strict=True))
            if ratio > 1:
                self.best, self.first_choice_ratio = entrant, self.first_choice_ratio * ratio


def race(request: Any) -> dict[str, Any]:
    is_gpu, params = request["target"].startswith("sm_"), request["all_params"]
    if is_gpu and not torch.cuda.is_available():
        return {"unsupported": "PyTorch was not raced, as this build of it has no GPU"}
    if request["gpu_lock"]:
        take_gpu_turn(request["gpu_lock"])
    if is_gpu:
        torch.set_default_device("cuda")
        torch.backends.cuda.matmul.allow_tf32 = params.get("dtype") == "tf32"
    else:
        torch.set_num_threads(request["threads"])
    caveats = [] if is_gpu or let_compiler_vectorise() else ["compiler writes no vector code on this machine"]
    track = Track(request)
    ranks = rivals_of(request["name"], params, request["reference"], track.originals[0])
    if not ranks:
        return {"unsupported": f"to race {request['name']} against PyTorch, give --reference FILE.py"}
    torch.set_default_device(None)  # or each op pays for a mode

    # Frozen, since the compiled rival would make the weights that it shares look changed.
    options = {name: request[name] for name in ("schedule", "target")}
    generated = Rival("generated", load(request["op"], frozen=True, **options, **dict(request["params"])))
    wanted = track.results_of(generated)
    types = [tensor.dtype for tensor in (*track.originals, *wanted)]
    types += [torch.float16] * (params.get("dtype") == "tf32")
    contest = Contest(
        track, lambda each: disagreement(wanted, track.results_of(each), [*types, each.precision])
    )
    for rank in ranks:
        for rival in rank if contest.best is None else ():
            contest.admit(rival)

    library = f"PyTorch {torch.__version__}"
    if contest.best is None and not contest.mistakes:
        return {"error": f"PyTorch was not raced, as {contest.failures[0]}"}
    if contest.best is None:
        return {"rival": library, "mistake": f"PyTorch's {contest.mistakes[0]}", "note": ""}
    ours, theirs = pair((Entrant(track, generated), contest.best), request["duration"])
    return {
        "rival": f"{library}, {contest.best.rival.name}",
        "mistake": "",
        "note": "; ".join(f"PyTorch's {each}" for each in caveats + contest.failures + contest.mistakes),
        "generated_ns": ours,
        "rival_ns": theirs,
        "first_choice_ratio": contest.first_choice_ratio,
    }


def main(request_file: str, answer_file: str) -> None:
    keep_freed_memory()
    try:
        with torch.inference_mode():
            answer = race(json.loads(pathlib.Path(request_file).read_text(encoding="utf-8")))
    except Exception as error:
        answer = {"error": f"the race against PyTorch failed: {first_line(error)}"}
    pathlib.Path(answer_file).write_text(json.dumps(answer), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
