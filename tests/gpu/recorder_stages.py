"""The recorder's stages of gpu-check."""

import json
import signal
import struct
import sys
from collections import Counter

from stage import HELPERS, KPROF, ROOT, workload

KERNELS = "SELECT {} FROM launches WHERE kind = 'kernel'"
PRODUCTS = KERNELS.format("count(DISTINCT op_id)") + " AND op = 'aten::mm'"
HOST_PRODUCTS = "SELECT count(*) FROM ranges WHERE name = 'aten::mm'"
TWO_RANKS = [
    *("-m", "torch.distributed.run", "--nproc-per-node=2"),
    *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
]
GPU_BOUND = "--device cuda --width 2048 --heads 16 --layers 4 --batch 16 --length 512 --steps 5 --rounds 9"
# As under CuPy or Numba. It comes before any import of the workload's.
CUDA_FIRST = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": 1}


def kernels_of(s, file, *filters):
    return [row for row in s.launches(file, *filters) if row["kind"] == "kernel"]


def share_of_kernels_with_a_call(stream):
    concurrent_kernel, correlation_offset = 10, 92
    called = {int(fields[3]) for fields in stream if fields[0] == "call"} - {0}
    records = [bytes.fromhex(fields[1]) for fields in stream if fields[0] == "record"]
    ids = [struct.unpack_from("I", r, correlation_offset)[0] for r in records if r[0] == concurrent_kernel]
    return sum(correlation in called for correlation in ids) / len(ids) if ids else None


def taps(s):
    """CUPTI's raw streams are kept, for replay without a GPU. Kernels carry their calls' correlation ids."""
    for name in ("train", "graph", "libraries"):
        with s.part(name):
            share = share_of_kernels_with_a_call(s.tap(name, workload(name)))
            s.figures[f"matched_in_{name}"] = share
            s.check(f"{name} has kernels, and each has a call", share == 1)
    stream = s.tap("without_api_records", workload("train"), {"CUPTI_TAP_NO_API_RECORDS": 1})
    s.figures["matched_without_api_records"] = share_of_kernels_with_a_call(stream)


def injection(s):
    """A preload alone records kernels, through the one CUPTI that PyTorch loads, and changes no result."""
    with s.part("doctor"):
        s.run([KPROF, "doctor", "--python", sys.executable])
    library = s.run([KPROF, "record", "--print-preload"]).stdout.strip()
    recorded = json.loads(
        s.run(workload("train"), {"LD_PRELOAD": library, "KPROF_OUTPUT": "train.sqlite"}).stdout
    )
    plain = json.loads(s.run(workload("train")).stdout)
    s.figures |= {"cupti": recorded["cupti"], "losses": [recorded["loss"], plain["loss"]]}
    s.figures["devices"] = s.query("train", "SELECT * FROM devices")
    s.check_whole("train")
    s.check("there is one CUPTI", len(recorded["cupti"]) == 1)
    s.check("the loss is unchanged", abs(recorded["loss"] / plain["loss"] - 1) < 1e-3)
    described = (
        "SELECT min(multiprocessors > 0 AND clock_hz > 1e8 AND memory_bytes_per_s > 1e10) FROM devices"
    )
    s.check("the device has its clock and bandwidth", s.value("train", described))
    gradients = "SELECT DISTINCT grad_enabled FROM ranges JOIN launches ON op_id = range_id ORDER BY 1"
    s.check("kernels run with gradients on and off", s.query("train", gradients) == [(0,), (1,)])
    s.check("each kernel has an op", s.value("train", KERNELS.format("min(op IS NOT NULL)")))
    s.check(
        "each kernel has its geometry", s.value("train", KERNELS.format("min(grid_x * block_x * registers)"))
    )

    s.record("example", [HELPERS / "marker_example"], env={"KPROF_CUPTI": recorded["cupti"][0]})
    flops = [row["flops"] for row in kernels_of(s, "example.sqlite")]
    s.check("the CUDA example's kernels have their FLOPs", flops == [str(2 * 1024 * 512 * 256)] * 10)


def cuda_first(s):
    """If CUDA starts before PyTorch is imported, the recorder takes PyTorch's CUPTI, and the import works."""
    python, script, name = workload("train")
    run = f"runpy.run_path({str(script)!r}, run_name='__main__')"
    code = f"{CUDA_FIRST}; import runpy, sys; sys.argv[1:] = [{name!r}]; {run}"
    s.figures["cupti"] = json.loads(s.record("first", [python, "-c", code]).stdout)["cupti"]
    s.check_whole("first")
    s.check("there is one CUPTI", len(s.figures["cupti"]) == 1)


def shim(s):
    """The shim builds and loads from inside CUDA's start; without a compiler, shapes still arrive."""
    s.record("isolated", workload("train", "-I"), env={"KPROF_CACHE_DIR": s.folder / "cache"})
    s.record("shapes", workload("train"), env={"KPROF_CACHE_DIR": s.folder / "empty", "CXX": "no-compiler"})
    for name, level in [("isolated", "full"), ("shapes", "shapes")]:
        s.check(
            f"{name} has {level} arguments",
            ("torch_arguments", level) in s.query(name, "SELECT * FROM properties"),
        )
        products = kernels_of(s, f"{name}.sqlite", "--op", "addmm")
        s.check(f"{name} has FLOPs for addmm", products and all(row["flops"] for row in products))


def same_as_profiler(s):
    """Kernels, their ops and their times match those of a separate run under torch.profiler."""
    s.record("steps", workload("train"), "--steps", "2-3")
    s.run(workload("profiled"))
    ours, theirs = kernels_of(s, "steps.sqlite"), kernels_of(s, "profiler.json.gz")
    counts = [
        Counter((row["kernel"][:40], row["op"], row["direction"]) for row in rows) for rows in (ours, theirs)
    ]
    our_time, their_time = (sum(int(row["duration_ns"]) for row in rows) for rows in (ours, theirs))
    ratio = our_time / max(their_time, 1)
    s.figures |= {"kernels": [len(ours), len(theirs)], "time_ratio": ratio}
    s.figures["differences"] = list((counts[0] - counts[1]) + (counts[1] - counts[0]))[:20]
    s.check_whole("steps")
    s.check("the same kernels have the same ops", counts[0] == counts[1])
    s.check("the backward thread is seen", any(row["direction"] == "backward" for row in ours))
    s.check("the total time is within 10%", abs(ratio - 1) < 0.1)


def modules(s):
    """The code of cuBLAS, cuDNN, attention and Triton kernels is scanned, and Triton's have arguments."""
    s.record("libraries", workload("libraries"))
    found = s.query("libraries", KERNELS.format("DISTINCT substr(name, 1, 60), matrix_instruction"))
    s.figures["not_scanned"] = [name for name, instruction in found if instruction is None]
    s.check_whole("libraries")
    s.check("each kernel was scanned", found and not s.figures["not_scanned"])
    for dtype, verdict in [("bf16", "yes"), ("f32", "no")]:
        rows = [r for r in kernels_of(s, "libraries.sqlite", "--op", "mm") if r["flops"] == str(2 * 1024**3)]
        verdicts = [(r["tensor_core"], r["tensor_core_evidence"]) for r in rows if r["dtype"] == dtype]
        s.check(f"tensor cores in a product of {dtype}: {verdict}", verdicts == [(verdict, "instructions")])
    triton = KERNELS.format("min(op IS name AND arguments IS NOT NULL)") + " AND name LIKE 'triton%'"
    s.check("each Triton kernel has its arguments", s.value("libraries", triton))
    accesses = (
        "SELECT DISTINCT json_extract(value, '$.access') FROM ranges, json_each(parameters) "
        "WHERE name LIKE 'triton%'"
    )
    found = {access for (access,) in s.query("libraries", accesses)}
    s.check("Triton's buffers are read and written", {"read", "write"} <= found)
    per_op = "SELECT max(n) FROM (SELECT count(*) AS n FROM launches WHERE op LIKE 'triton%' GROUP BY op_id)"
    s.check("no launch of autotuning is a Triton op's", s.value("libraries", per_op) == 1)


def check_replays(s, name, steps):
    s.check_whole(name)
    replayed = [row for row in kernels_of(s, f"{name}.sqlite") if row["attribution"] == "graph"]
    products = [row["step"] for row in replayed if row["flops"] == str(2 * 256 * 128 * 64)]
    s.figures[f"{name}_steps_with_a_product"] = products
    s.check(f"{name} has one product in each replay", products == steps)


def graphs(s):
    """A replayed kernel has its captured op and its edges, also in a late window, and in two processes."""
    with s.part("graph"):
        s.record("graph", workload("graph"))
        check_replays(s, "graph", ["1", "2", "3"])
        ends = "JOIN launches AS a ON a.graph_node = from_node JOIN launches AS b ON b.graph_node = to_node"
        edges = set(s.query("graph", f"SELECT a.op, b.op FROM graph_edges {ends} WHERE a.op_id != b.op_id"))
        s.figures["edges"] = sorted(edges)
        branches = {"aten::mm", "aten::neg_"}
        forks, joins = ({edge[end] for edge in edges if edge[1 - end] not in branches} for end in (1, 0))
        s.check("two branches fork and join", len(edges) == 4 and forks == joins == branches)
        backwards = (
            f"SELECT count(*) FROM graph_edges {ends} WHERE a.capture_correlation > b.capture_correlation"
        )
        s.check("each edge leads to a later capture", s.value("graph", backwards) == 0)
    s.record("late", workload("spawned_graphs"), "--steps", "2")
    s.check("each spawned process has its rank's file", s.recordings("late") == ["late.rank0", "late.rank1"])
    for file in s.recordings("late"):
        check_replays(s, file, ["2"])


def soak(s):
    """After 30 million records from a graph, kernels still have their times."""
    s.record("soak", workload("soak"), "--steps", "1")
    s.check_whole("soak")
    s.check("the last replay has its 1,000 kernels", s.value("soak", KERNELS.format("count(*)")) == 1000)


def reduce_overhead(s):
    """The same holds for the graphs that torch.compile captures."""
    s.record("compiled", workload("reduce_overhead"), "--steps", "3-5")
    check_replays(s, "compiled", ["3", "4", "5"])
    steps = s.query("compiled", "SELECT step FROM steps ORDER BY step")
    s.check("the window has its three steps", steps == [(3,), (4,), (5,)])


def streams(s):
    """Work on three streams, which wait for each other, keeps its ops, its streams and its waits."""
    s.record("streams", workload("streams"))
    s.check("the host ran 30 products", s.value("streams", HOST_PRODUCTS) == 30)
    s.check_whole("streams")
    columns = "count(DISTINCT op_id), count(DISTINCT stream), min(stream)"
    by_shape = s.query("streams", KERNELS.format(columns) + " AND op = 'aten::mm' GROUP BY arguments")
    s.check("each shape has 10 products on one stream", [row[:2] for row in by_shape] == [(10, 1)] * 3)
    s.check("no two shapes share a stream", len({row[2] for row in by_shape}) == 3)
    first, second, third = (row[2] for row in by_shape)  # by the size of their products
    waits = s.query(
        "streams", "SELECT kind, stream, record_stream FROM dependencies WHERE kind != 'event_record'"
    )
    s.figures["waits"] = waits
    neighbours = {("stream_wait", *pair) for pair in [(first, third), (second, first), (third, second)]}
    s.check("each stream waits for its neighbour", neighbours <= set(waits))
    syncs = [("event_sync", None, first), ("stream_sync", second, None), ("device_sync", None, None)]
    s.check("each sync tells what it waited for", set(syncs) <= set(waits))


def full_queue(s):
    """Launches that a full queue held up have that time."""
    s.record("full", workload("full_queue"))
    s.check_whole("full")
    held_up = (
        "SELECT count(*), total(o.duration_ns) / 1e6 FROM overheads AS o JOIN launches USING (correlation)"
    )
    [(count, s.figures["ms_held_up"])] = s.query("full", f"{held_up} WHERE o.kind = 'queue_full'")
    s.check("some launch was held up", count > 0)


def memory(s):
    """--memory sees the GPU's allocator, and the report has its peak."""
    s.record("memory", workload("allocations"), "--memory")
    s.check_whole("memory")
    megabytes = s.query("memory", "SELECT bytes, device FROM allocations WHERE abs(bytes) = 1 << 20")
    s.check("a megabyte is allocated and freed", [size for size, _ in megabytes] == [1 << 20, -1 << 20])
    s.check("it is on the GPU", {device for _, device in megabytes} == {0})
    report = s.run([KPROF, "report", "memory.sqlite", "--by=step", "-cpeak_allocated_bytes", "--format=csv"])
    s.check("it is the step's peak", str(1 << 20) in report.stdout.split())


def exit(s):
    """The flush at exit gets work that is still queued, and SIGTERM loses under 2 seconds."""
    s.record("unfinished", workload("unfinished"))
    s.check_whole("unfinished")
    products = s.value("unfinished", PRODUCTS)
    s.check("all 50 products arrived", products == 50)
    for name in ("terminated", "terminated_while_busy", "terminated_amid_long_kernels"):
        end = int(s.record(name, workload(name), status=-signal.SIGTERM).stdout)
        last = s.value(name, KERNELS.format("max(start_ns + duration_ns)"))
        s.figures[f"{name}_seconds_lost"] = lost = (end - last) / 1e9 if last else None
        s.check(f"{name} loses under 2 seconds", lost is not None and lost < 2)


def beside_profiler(s):
    """A program that starts torch.profiler trains on, and one of the two keeps the GPU's records."""
    run = s.record("beside", workload("profiled"))
    reason = s.value("beside", "SELECT value FROM properties WHERE name = 'stop_reason'")
    theirs = len(kernels_of(s, "profiler.json.gz"))
    s.figures |= {"stop_reason": reason, "kernels_of_the_profiler": theirs}
    if reason == "takeover":
        s.check("the takeover is told once", run.stderr.count("kprof: warning") == 1)
        s.check("the profiler has its kernels", theirs > 0)
    else:
        s.check_whole("beside")
    lags = (
        "SELECT max(abs(l.start_ns - c.start_ns)) FROM launches AS l JOIN api_calls AS c USING (correlation)"
    )
    s.check("our kernels are on our clock", (s.value("beside", lags) or 1e99) < 10e9)


def overhead(s):
    """A GPU-bound step slows by under 1%. Also the cost of one launch, in a window and after it."""
    benchmark = [
        sys.executable,
        ROOT / "tests/benchmarks/record_overhead.py",
        "--kprof",
        KPROF,
        *GPU_BOUND.split(),
    ]
    s.figures |= json.loads(s.run(benchmark).stdout)
    s.check("kprof adds under 1%", s.figures["kprof_adds_in_loop"] < 0.01)
    s.figures["us_per_launch"] = {
        "plain": float(s.run(workload("tiny_launches")).stdout),
        "kprof": float(s.record("tiny", workload("tiny_launches")).stdout),
        "after_window": float(s.record("after", workload("tiny_launches_after_window"), "--steps=0").stdout),
    }
    s.check_whole("after")
    s.check_whole("tiny")
    (s.folder / "tiny.sqlite").unlink()
    s.run(workload("train"), {"CUBLASLT_LOG_LEVEL": 2, "CUBLASLT_LOG_FILE": "cublaslt.log"})


def windows(s):
    """cudaProfilerStart and Stop select the same kernels as --steps does. A short, late window is whole."""
    s.record("api", workload("train"), "--cuda-profiler-api")
    s.record("steps", workload("train"), "--steps", "2-3")
    s.check_whole("api")
    by_api, by_steps = (
        s.query(name, KERNELS.format("name") + " ORDER BY correlation") for name in ("api", "steps")
    )
    s.check("both windows hold the same kernels", by_api and by_api == by_steps)
    s.record("late", workload("late_step"), "--steps", "1")
    s.check_whole("late")
    products = s.value("late", PRODUCTS)
    s.check("all 100 products of the late window arrived", products == 100)


def record_two_ranks(s, name, program):
    s.record(name, workload(program, *TWO_RANKS), env=LOOPBACK)
    files = s.recordings(name)
    s.check(f"{name} has a file for each rank, and no other", files == [f"{name}.rank0", f"{name}.rank1"])
    for file in files:
        s.check_whole(file)
    return files


def torchrun(s):
    """Each of two ranks, which gloo joins, has a whole file whose kernels have ops."""
    for file in record_two_ranks(s, "ddp", "data_parallel"):
        s.check(f"{file} has three steps", s.value(file, "SELECT count(*) FROM steps") == 3)
        s.check(f"{file} has the kernels of products", s.value(file, PRODUCTS) > 0)


def workers(s):
    """Forked workers have whole files with their ranks. A DataLoader's workers have no files."""
    with s.part("loader"):
        s.record("loader", workload("loader"))
        s.check("the loader's workers leave no file", s.recordings("loader") == ["loader"])
        s.check_whole("loader")
        s.check("the kernels of all 8 batches arrived", s.value("loader", PRODUCTS) == 8)
    s.record("forked", workload("forked_workers"), env=LOOPBACK)
    files = ["forked.rank0", "forked.rank1"]
    s.check("each worker has its rank's file", s.recordings("forked") == ["forked", *files])
    s.check("each worker has its ops", [s.value(file, HOST_PRODUCTS) for file in files] == [10, 20])
    s.check("each worker has its kernels", [s.value(file, PRODUCTS) for file in files] == [10, 20])
    for file in files:
        s.check_whole(file)


def nccl(s):
    """Collectives have bytes and groups, from PyTorch and from NCCL, and with two ranks their kernels."""

    def check_range(file, ranks):
        calls = Counter(s.query(file, "SELECT name, bytes, group_size FROM collectives"))
        for name in ("c10d::allreduce_", "ncclAllReduce"):
            s.check(f"{file} has each {name} with its bytes and group", calls[name, 4096, ranks] == 3)
        inside = (
            "SELECT count(*) FROM ranges AS r JOIN ranges AS p ON r.parent_id = p.range_id "
            "WHERE r.kind = 'op'"
        )
        s.check(
            f"no op of {file} is inside NCCL's start",
            s.value(file, f"{inside} AND p.name LIKE 'ncclCommInit%'") == 0,
        )

    with s.part("one rank"):
        s.record("alone", workload("collective_alone"), env=LOOPBACK)
        s.check_whole("alone")
        check_range("alone", 1)
    for file in record_two_ranks(s, "pair", "collective"):
        check_range(file, 2)
        kernels = s.value(file, KERNELS.format("count(*)") + " AND name LIKE '%nccl%'")
        s.check(f"{file} has a kernel for each of three collectives", kernels >= 3)
