"""Allocator snapshots as PyTorch lays them out. No GPU made them."""

import itertools

MB = 1_000_000
PACKAGES = "/home/someone/lib/python3.12/site-packages"


def python(file, line, name):
    return {"filename": file, "line": line, "name": name}


def native(name):
    return {"filename": "??", "line": 0, "name": name}


def op(name):
    return [native("at::_ops::empty_memory_format::call(c10::ArrayRef)"), native(f"at::_ops::{name}::call()")]


LOOP = python("/home/someone/project/train.py", 30, "<module>")
MOVE = [*op("to_device"), python(f"{PACKAGES}/torch/nn/modules/module.py", 900, "_apply"), LOOP]
CALL = [python("/home/someone/project/model.py", 7, "forward"), LOOP]
ENGINE = [native("torch::autograd::Engine::thread_main(std::shared_ptr)")]
ADAM = [python(f"{PACKAGES}/torch/optim/adam.py", 200, "step"), LOOP]


class Allocator:
    """One segment, which is reserved before the history begins."""

    def __init__(self, reserved=2000 * MB, older=0):
        self.reserved, self.history = reserved, []
        self.addresses = itertools.count(1 << 40, 1 << 32)
        self.live = {next(self.addresses): (older, [])} if older else {}

    def note(self, action, size, frames, **more):
        time = 1_800_000_000_000_000 + 10 * len(self.history)
        entry = {"action": action, **more, "size": size, "stream": 0, "time_us": time}
        self.history.append({**entry, "frames": list(frames)})

    def allocate(self, size, frames):
        address = next(self.addresses)
        self.live[address] = size, frames
        self.note("alloc", size, frames, addr=address)
        return address

    def free(self, address, frames):
        size, _ = self.live.pop(address)
        for action in ("free_requested", "free_completed"):
            self.note(action, size, frames, addr=address)

    def snapshot(self):
        blocks = [
            {"address": address, "size": size, "state": "active_allocated", "frames": list(frames)}
            for address, (size, frames) in self.live.items()
        ]
        unused = self.reserved - sum(block["size"] for block in blocks)
        blocks.append({"address": 0, "size": unused, "state": "inactive", "frames": []})
        segment = {"device": 0, "total_size": self.reserved, "segment_pool_id": (0, 0), "blocks": blocks}
        settings = {"PYTORCH_CUDA_ALLOC_CONF": "", "threshold": 0.0, "expandable_segments": False}
        return {"segments": [segment], "device_traces": [self.history], "allocator_settings": settings}


def training(steps, activations=300 * MB, leak=0, older=0):
    """The weights have 100 MB. The peak is in the backward pass, with 10 MB of temporaries."""
    gpu = Allocator(older=older)
    gpu.allocate(100 * MB, MOVE)
    for step in range(steps):
        scratch = gpu.allocate(5 * MB, [*op("pow_Tensor_Scalar"), *CALL])
        kept = gpu.allocate(activations, [*op("linear"), *CALL])
        gpu.free(scratch, CALL)
        if leak:
            gpu.allocate(leak, [*op("sum_dim_IntList"), LOOP])
        scratch = gpu.allocate(10 * MB, [*op("mul_Tensor"), *ENGINE])
        gradient = gpu.allocate(100 * MB, [*op("mm"), *ENGINE])
        gpu.free(scratch, ENGINE)
        gpu.free(kept, ENGINE)
        if step == 0:
            gpu.allocate(200 * MB, [*op("zeros_like"), *ADAM])
        gpu.free(gpu.allocate(20 * MB, [*op("sqrt"), *ADAM]), ADAM)
        gpu.free(gradient, ADAM)
    return gpu
