"""One made-up run, written as each of rocprofv3's formats, with the fields that its source names."""

import csv
import io
import json
from dataclasses import dataclass, field

SECRETS = ("node-17.example", "--token=hunter2", "/home/alice")
GEMM = "Cijk_Ailk_Bljk_BBS_BH_MT128x128x64_MI16x16x1_SN"
MI300X = {
    "gfx_target_version": 90402,
    "cu_count": 304,
    "wave_front_size": 64,
    "max_engine_clk_fcompute": 2100,
}
# Each is a node, its type, its index among those of that type, and its name.
AGENTS = [
    (0, "CPU", 0, "AMD EPYC"),
    (1, "GPU", 0, "AMD Instinct MI300X"),
    (2, "GPU", 1, "AMD Instinct MI300X"),
]
UUID = "_0199aa00_7b2c_7000_8000_00000000{:04x}"


@dataclass
class Run:
    pid: int = 900
    agent: int = 2
    host: list = field(default_factory=list)  # domain, text, id, start, end
    kernels: list = field(default_factory=list)  # name, id, start, end, queue, stream
    copies: list = field(default_factory=list)  # direction, id, start, end, source, destination

    def call(self, domain, text, start, end):
        self.host.append((domain, text, len(self.host) + 1, start, end))
        return len(self.host)


def training(steps=3, start=8_819_330_200_000_001, **fields):
    """In each step, a copy and then an aten::mm of 2 x 1024 x 512 x 256 FLOPs, and an op without shapes."""
    run = Run(**fields)
    for step in range(steps):
        t = start + 1_000_000 * step
        run.call("MARKER_CORE_RANGE_API", f"ProfilerStep#{step}", t, t + 900_000)
        run.call("MARKER_CORE_RANGE_API", "a mark", t + 10, t + 10)
        copy = run.call("HIP_RUNTIME_API", "hipMemcpyAsync", t + 1000, t + 3000)
        run.copies.append(("MEMORY_COPY_HOST_TO_DEVICE", copy, t + 5000, t + 9000, 0, run.agent))
        run.call("MARKER_CORE_RANGE_API", "forward", t + 9000, t + 90_000)
        product = f"aten::mm, seq = {step}, op_id = 7, sizes = [[1024, 512], [512, 256]]"
        run.call("MARKER_CORE_RANGE_API", product, t + 10_000, t + 20_000)
        run.call("HIP_COMPILER_API", "__hipPushCallConfiguration", t + 10_500, t + 10_600)
        launch = run.call("HIP_RUNTIME_API_EXT", "hipExtModuleLaunchKernel", t + 11_000, t + 15_000)
        run.kernels.append((GEMM, launch, t + 20_000, t + 70_001, 1, 3))
        run.call("MARKER_CORE_RANGE_API", "aten::relu, op_id = 8", t + 30_000, t + 40_000)
        run.call("HIP_RUNTIME_API", "hipLaunchKernel", t + 31_000, t + 35_000)
        doorbell = run.call("HSA_CORE_API", "hsa_signal_store_screlease", t + 33_000, t + 34_000)
        run.kernels.append(("relu(float*, int)", doorbell, t + 71_000, t + 74_000, 1, 3))
    return run


def as_json(*runs):
    return json.dumps({"rocprofiler-sdk-tool": [json_process(run) for run in runs]})


def json_process(run):
    operations = {"NONE": []}
    names = list(dict.fromkeys(kernel[0] for kernel in run.kernels))

    def record(domain, operation, link, start, end):
        known = operations.setdefault(domain, [])
        known += [] if operation in known else [operation]
        return {
            "kind": list(operations).index(domain),
            "operation": known.index(operation),
            "thread_id": run.pid,
            "correlation_id": {"internal": link, "external": 0},
            "start_timestamp": start,
            "end_timestamp": end,
        }

    records = {"kernel_dispatch": [], "hip_api": [], "hsa_api": [], "marker_api": [], "memory_copy": []}
    for name, *when, queue, stream in run.kernels:
        info = {"agent_id": {"handle": 500 + run.agent}, "queue_id": {"handle": queue}}
        info |= {"kernel_id": names.index(name) + 1, "group_segment_size": 512}
        info |= {"workgroup_size": {"x": 256, "y": 1, "z": 1}, "grid_size": {"x": 1000, "y": 2, "z": 1}}
        own = {"dispatch_info": info, "stream_id": {"handle": stream}}
        records["kernel_dispatch"].append(record("KERNEL_DISPATCH", "COMPLETE", *when) | own)
    for domain, text, *when in run.host:
        api = domain.split("_")[0].lower()
        records[f"{api}_api"].append(record(domain, "roctxThreadRangeA" if api == "marker" else text, *when))
    for direction, *when, source, destination in run.copies:
        own = {"src_agent_id": {"handle": 500 + source}, "dst_agent_id": {"handle": 500 + destination}}
        own |= {"bytes": 4096, "stream_id": {"handle": 3}}
        records["memory_copy"].append(record("MEMORY_COPY", direction, *when) | own)
    return {
        "metadata": {"node": {"hostname": SECRETS[0]}, "pid": run.pid, "command": list(SECRETS[1:])},
        "agents": [
            {"id": {"handle": 500 + node}, "gpu_index": index if kind == "GPU" else -1, "product_name": name}
            | MI300X
            for node, kind, index, name in AGENTS
        ],
        "strings": {
            "buffer_records": [{"kind": kind, "operations": known} for kind, known in operations.items()],
            "marker_api": [{"key": link, "value": text} for d, text, link, *_ in run.host if "MARKER" in d],
        },
        "code_objects": [{"uri": f"file://{SECRETS[2]}/lib.so"}],
        "kernel_symbols": [
            {"kernel_id": number, "kernel_name": "mangled.kd", "formatted_kernel_name": name}
            for number, name in enumerate(names, 1)
        ],
        "buffer_records": records,
    }


def as_csv(run, agent="Agent {}".format):
    """The text of each table, by the end of its file's name."""

    def table(header, rows):
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows([header.split(), *rows])
        return text.getvalue()

    when = "Correlation_Id Start_Timestamp End_Timestamp"
    sizes = " ".join(f"{what}_Size_{axis}" for what in ("Workgroup", "Grid") for axis in "XYZ")
    tables = {
        "agent_info": table(
            f"Node_Id Logical_Node_Id Agent_Type Product_Name {' '.join(key.title() for key in MI300X)}",
            [(node, node, kind, name, *MI300X.values()) for node, kind, _, name in AGENTS],
        ),
        "kernel_trace": table(
            f"Kind Agent_Id Kernel_Name {when} Queue_Id Stream_Id Group_Segment_Size {sizes}",
            [("KERNEL_DISPATCH", agent(run.agent), *k, 512, 256, 1, 1, 1000, 2, 1) for k in run.kernels],
        ),
        "memory_copy_trace": table(
            f"Direction {when} Source_Agent_Id Destination_Agent_Id Stream_Id",
            [(*copy, agent(source), agent(destination), 3) for *copy, source, destination in run.copies],
        ),
        "kernel_stats": table("Name Calls TotalDurationNs", [(GEMM, 3, 150_003)]),
    }
    for api in "hip", "hsa", "marker":
        rows = [(*call, run.pid, run.pid) for call in run.host if call[0].startswith(api.upper())]
        tables[f"{api}_api_trace"] = table(f"Domain Function {when} Process_Id Thread_Id", rows)
    return {f"{name}.csv": text for name, text in tables.items()}


def as_rocpd(run, has_tracks=False):
    """The rows of each table. With tracks, times and categories have tables of their own too."""
    tables = {}

    def add(table, **row):
        rows = tables.setdefault(f"rocpd_{table}{UUID.format(run.pid)}", [])
        rows.append({"id": len(rows) + 1} | row)
        return len(rows)

    def common(domain, link, start, end, extras="{}", **place):
        category = add("info_category", name=domain) if has_tracks else add("string", string=domain)
        event = {
            "event_id": add("event", category_id=category, stack_id=link, correlation_id=0, extdata=extras)
        }
        place |= {"pid": run.pid, "tid": run.pid}
        if not has_tracks:
            return event | place | {"start": start, "end": end}
        times = {"start_id": add("timestamp", value=start), "end_id": add("timestamp", value=end)}
        return event | times | {"track_id": add("track", **place)}

    add("info_node", hostname=SECRETS[0])
    add("info_process", pid=run.pid, command=SECRETS[1], environment=json.dumps({"HOME": SECRETS[2]}))
    for node, kind, index, name in AGENTS:
        add("info_agent", id=node, type=kind, type_index=index, product_name=name, extdata=json.dumps(MI300X))
    for domain, text, *when in run.host:
        extras = json.dumps({"message": text} if "MARKER" in domain else {})
        name = add("string", string="roctxThreadRangeA" if "MARKER" in domain else text)
        add("region", name_id=name, **common(domain, *when, extras))
    sizes = {f"workgroup_size_{axis}": size for axis, size in zip("xyz", (256, 1, 1), strict=True)}
    sizes |= {f"grid_size_{axis}": size for axis, size in zip("xyz", (1000, 2, 1), strict=True)}
    for name, *when, queue, stream in run.kernels:
        shared = common("KERNEL_DISPATCH", *when, agent_id=run.agent, queue_id=queue, stream_id=stream)
        symbol = add("info_kernel_symbol", kernel_name="mangled.kd", display_name=name)
        add("kernel_dispatch", kernel_id=symbol, group_segment_size=512, **shared, **sizes)
    for direction, *when, source, destination in run.copies:
        own = {
            "name_id": add("string", string=direction),
            "src_agent_id": source,
            "dst_agent_id": destination,
        }
        add("memory_copy", size=4096, **own, **common("MEMORY_COPY", *when, stream_id=3))
    return tables
