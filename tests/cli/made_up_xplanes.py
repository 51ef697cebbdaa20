"""Writes profiles as XLA does on an NVIDIA GPU, going by its .proto files and cupti_collector.cc."""

import json
import re

TYPES = {"s8": 2, "s32": 4, "u8": 6, "f32": 11, "bf16": 16, "f8": 20, "s4": 21}
H100 = {
    "device_vendor": "Nvidia",
    "gpu_device_name": "NVIDIA H100 80GB HBM3",
    "compute_cap_major": 9,
    "core_count": 132,
    "memory_size": 85 * 10**9,
}


def varint(number):
    number %= 1 << 64
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def message(*numbered):
    """Of pairs of a field's number and its value: an integer, a list of them, text or bytes."""
    parts = []
    for number, value in numbered:
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
            continue
        content = b"".join(map(varint, value)) if isinstance(value, list) else value
        content = content.encode() if isinstance(content, str) else content
        parts += [varint(number << 3 | 2), varint(len(content)), content]
    return b"".join(parts)


def fields(data):
    """The pairs of a message that has only strings and messages."""
    place = 0
    while place < len(data):
        size = re.compile(b"[\x80-\xff]*.", re.DOTALL).match(data, place + 1)
        end = size.end() + sum((byte & 127) << 7 * i for i, byte in enumerate(size[0]))
        yield data[place] >> 3, data[size.end() : end]
        place = end


def shape(text):
    """Of "f32[8,4]", "f32[8,4]{0,1}" with its layout, or several of those for a tuple."""
    if " " in text:
        return message((2, 13), *((4, shape(part)) for part in text.split()))
    dtype, sizes, order = re.fullmatch(r"(\w+)\[(.*)\](?:\{(.*)\})?", text).groups()
    sizes = json.loads(f"[{sizes}]")
    order = json.loads(f"[{order}]") if order else list(reversed(range(len(sizes))))
    return message((2, TYPES[dtype]), (3, sizes), (5, message((1, order))))


class Computation:
    """Its last instruction is its root."""

    def __init__(self, program):
        self.instructions, self.parameters = [], 0
        program.computations.append(self)
        self.id = len(program.computations)

    def add(self, opcode, result, *operands, name="", op_name="", more=(), metadata=()):
        """An operand is an earlier instruction, or the shape of a new parameter."""
        operands = [self.parameter(each) if isinstance(each, str) else each for each in operands]
        own = self.id << 32 | len(self.instructions)
        head = (1, name or f"{opcode}.{own}"), (2, opcode), (3, shape(result))
        self.instructions.append(
            message(*head, (7, message((2, op_name), *metadata)), (35, own), (36, operands), *more)
        )
        return own

    def parameter(self, result):
        self.parameters += 1
        return self.add("parameter", result, more=[(9, self.parameters - 1)])

    def call(self, target, result, *operands, config=None, more=(), **keywords):
        more = [(28, target), (43, json.dumps(config or {})), *more]
        return self.add("custom-call", result, *operands, more=more, **keywords)

    def fuse(self, body, result, *operands, **keywords):
        return self.add("fusion", result, *operands, more=[(38, [body.id])], **keywords)

    def bytes(self):
        root = self.id << 32 | len(self.instructions) - 1
        return message(*((2, each) for each in self.instructions), (5, self.id), (6, root))


class Plane:
    def __init__(self, name, stats=None):
        self.name, self.stats = name, stats or {}
        self.lines, self.names, self.stat_names, self.more = {}, {}, {}, []

    def stat(self, name, value):
        kind = {int: 4, str: 7, bytes: 6}[type(value)]
        ids = self.stat_names
        value = ids.setdefault(value, len(ids) + 1) if kind == 7 else value
        return message((1, ids.setdefault(name, len(ids) + 1)), (kind, value))

    def event(self, line, event, start_us, us, **stats):
        times = (2, start_us * 10**6), (3, us * 10**6)
        name = self.names.setdefault(event, len(self.names) + 1)
        self.lines.setdefault(line, []).append(
            message((1, name), *times, *((4, self.stat(*stat)) for stat in stats.items()))
        )

    def bytes(self):
        stats = [(6, self.stat(*stat)) for stat in self.stats.items()]
        lines = [
            (3, message((1, number), (2, name), (3, 1000), *((4, event) for event in events)))
            for (number, name), events in self.lines.items()
        ]
        tables = [
            (number, message((1, key), (2, message((1, key), (2, name)))))
            for number, names in ((4, self.names), (5, self.stat_names))
            for name, key in names.items()
        ]
        return message((2, self.name), *lines, *self.more, *tables, *stats)


class Profile:
    """Of one program, jit_f, on one GPU. Each kernel takes 100 us."""

    THREAD, STREAM = (4100, "python"), (13, "Stream #13(Compute)")

    def __init__(self):
        self.computations = []
        self.entry = Computation(self)
        self.host, self.gpu = Plane("/host:CPU"), Plane("/device:GPU:0", H100)
        self.now = self.correlation = 0

    def launch(self, function, **stats):
        self.now += 2
        self.correlation += 1
        self.host.event(self.THREAD, function, self.now, 1, correlation_id=self.correlation, **stats)

    def work(self, name, op, **stats):
        stats = stats or {
            "kernel_details": "regs:32 static_shared:16 dynamic_shared:32 grid:264,2,1 block:128,1,1"
        }
        program = {"hlo_op": op, "hlo_module": "jit_f", "program_id": 7} if op else {}
        self.gpu.event(
            self.STREAM, name, self.now + 2, 100, correlation_id=self.correlation, **program, **stats
        )
        self.now += 102

    def run(self, op, *kernels):
        start = self.now + 1
        for kernel in kernels or ["kernel"]:
            self.launch(kernel)
            self.work(kernel, op)
        self.host.event(self.THREAD, op, start, self.now - start)

    def replay(self, *kernels, op="command_buffer_1"):
        self.launch("cuGraphLaunch (CudaGraph:3)")
        for kernel in kernels:
            self.work(kernel, op, cuda_graph_id=3)

    def bytes(self, module=None):
        module = module or message((1, "jit_f"), *((3, each.bytes()) for each in self.computations))
        programs = Plane("/host:metadata")
        hlo = programs.stat("Hlo Proto", message((1, module)))
        programs.more = [(4, message((1, 7), (2, message((1, 7), (2, "jit_f(7)"), (5, hlo)))))]
        return message(*((1, plane.bytes()) for plane in (programs, self.gpu, self.host)))
