"""Writes Nsight Compute's CSV for made-up kernels, and the PyTorch trace of the same program."""

import csv
import io
import json
from dataclasses import dataclass, field

RANGES = "thread Domain:Push/Pop_Range:PL_Type:PL_Value:CLR_Type:Color:Msg_Type:Msg"
SGEMM = "ampere_sgemm_128x64_nn"


def instructions(opcode):
    return f"sm__sass_thread_inst_executed_op_{opcode}_pred_on.sum"


@dataclass
class Kernel:
    name: str = SGEMM
    ns: int = 50_000
    flops: int = 2_000_000
    dram: int = 3_000_000
    grid: int = 108
    mnk: tuple | None = None  # of the aten::mm that launches it
    ranges: tuple = ()
    more: dict = field(default_factory=dict)  # further counts; None leaves a metric out

    def metrics(self):
        counts = {instructions(t + op): 0 for t in "dfh" for op in ("add", "mul", "fma")}
        counts |= {instructions("ffma"): self.flops // 2, "sm__inst_executed_pipe_tensor.sum": 0}
        values = {name: ("inst", count) for name, count in counts.items()}
        values |= {"dram__bytes.sum": ("byte", self.dram), "gpu__time_duration.sum": ("nsecond", self.ns)}
        values |= {name: (values.get(name, [""])[0], count) for name, count in self.more.items()}
        return {name: (unit, f"{count:,}") for name, (unit, count) in values.items() if count is not None}

    def cells(self, number):
        stack = "".join(f' "<default domain>:{name}:none:none:none:none:none:none" ' for name in self.ranges)
        return {
            "ID": number,
            "Process ID": 4100,
            "Process Name": "secret-program",
            "Host Name": "secret-host",
            RANGES: stack and f"4100 {stack}",
            "Kernel Name": self.name,
            "Context": 1,
            "Stream": 7,
            "Block Size": "(128, 1, 1)",
            "Grid Size": f"({self.grid}, 1, 1)",
            "Device": 0,
            "CC": "8.0",
        }


def text_of(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"quoting": csv.QUOTE_ALL, "lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def details_rows(kernels):
    header = [*kernels[0].cells(0), "Section Name", "Metric Name", "Metric Unit", "Metric Value", "Rule Name"]
    return [header] + [
        [*kernel.cells(number).values(), "Command line profiler metrics", name, *value]
        for number, kernel in enumerate(kernels)
        for name, value in kernel.metrics().items()
    ]


def details_page(kernels):
    return text_of(details_rows(kernels))


def raw_page(kernels):
    """They all have the same metrics."""
    cells, metrics = kernels[0].cells(0), kernels[0].metrics()
    rows = [[*cells, *metrics], [""] * len(cells) + [unit for unit, _ in metrics.values()]]
    for number, kernel in enumerate(kernels):
        rows.append([*kernel.cells(number).values(), *(value for _, value in kernel.metrics().values())])
    return text_of(rows)


def pytorch_trace(steps, dtype="float"):
    """Each step is a list of kernels, which run on an A100 one after another."""
    host, events, now = {"ph": "X", "pid": 1, "tid": 1}, [], 100
    for number, kernels in enumerate(steps):
        start = now
        for kernel in kernels:
            if kernel.mnk:
                m, n, k = kernel.mnk
                shapes = {"Input Dims": [[m, k], [k, n]], "Input type": [dtype, dtype]}
                events.append(
                    host | {"cat": "cpu_op", "name": "aten::mm", "ts": now, "dur": 4, "args": shapes}
                )
            link = {"correlation": len(events) + 1, "device": 0, "stream": 7}
            launch = {
                "cat": "cuda_runtime",
                "name": "cudaLaunchKernel",
                "ts": now + 1,
                "dur": 2,
                "args": link,
            }
            work = {"cat": "kernel", "name": kernel.name, "ts": now + 4, "dur": kernel.ns / 1000}
            work["args"] = link | {"grid": [kernel.grid, 1, 1], "block": [128, 1, 1]}
            events += [host | launch, host | work | {"pid": 0, "tid": 7}]
            now += 5 + kernel.ns // 1000
        label = {"cat": "user_annotation", "name": f"ProfilerStep#{number}"}
        events.append(host | label | {"ts": start - 0.5, "dur": now - start})
    gpu = {"id": 0, "name": "NVIDIA A100-SXM4-80GB", "computeMajor": 8, "computeMinor": 0, "numSms": 108}
    return json.dumps({"deviceProperties": [gpu], "traceEvents": events})
