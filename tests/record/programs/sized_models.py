"""Trains small models on the CPU, for tests that know their sizes.

sized_models.py MODEL STEPS [OPTION...] runs for a recording. With `profile` it writes trace.json instead.
`checkpoint=PATTERN` checkpoints each module of that name, `leak` keeps each step's logits, and `infer` only
runs the model. `validate` keeps the logits of an evaluation after each step, and `ddp` wraps the model.
It prints the bytes of each kind, as PyTorch itself tells them.
"""

import contextlib
import fnmatch
import json
import sys
from functools import partial

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

WIDTH, TOKENS = 48, 512


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x):
        return x + self.mlp(self.norm(x))


class Net(nn.Module):
    def __init__(self, make_block, head):
        super().__init__()
        self.blocks = nn.Sequential(*(make_block() for _ in range(4)))
        self.head = head

    def forward(self, x):
        return self.head(self.blocks(x))


def convolutions():
    layers = [nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())


def attention():
    return nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)


MODELS = {
    "mlp": lambda: (Net(Block, nn.Linear(WIDTH, 10)), (TOKENS, WIDTH)),
    "cnn": lambda: (Net(convolutions, nn.Conv2d(8, 2, 1)), (8, 8, 32, 32)),
    "transformer": lambda: (Net(attention, nn.Linear(WIDTH, 10)), (4, 128, WIDTH)),
    "wide": lambda: (Net(lambda: nn.Linear(300, 300), nn.Linear(300, 10)), (2, 300)),
}


def size_of(tensors):
    return sum({t.untyped_storage().data_ptr(): t.untyped_storage().nbytes() for t in tensors}.values())


def run(name, steps, options):
    model, shape = MODELS[name]()
    for path, module in model.named_modules():
        pattern = options.get("checkpoint", "")
        if fnmatch.fnmatch(path, pattern) and path.count(".") == pattern.count(".") and pattern:
            module.forward = partial(checkpoint, module.forward, use_reentrant=False)
    if "ddp" in options:
        torch.distributed.init_process_group(
            "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
        )
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters(), foreach="foreach" in options)
    kept = []
    for _ in range(steps):
        with torch.set_grad_enabled("infer" not in options):
            logits = model(torch.rand(shape))
        if "leak" in options:
            kept.append(logits.detach())
        if "infer" not in options:
            optimizer.zero_grad()
            logits.square().mean().backward()
            optimizer.step()
        del logits
        if "validate" in options:
            with torch.no_grad():
                kept.append(model(torch.rand(shape)))
    return {
        "weights": size_of(model.parameters()),
        "gradients": size_of(p.grad for p in model.parameters() if p.grad is not None),
        "optimizer_state": size_of(t for state in optimizer.state.values() for t in state.values()),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    given = dict(word.partition("=")[::2] for word in sys.argv[3:])
    profiler = torch.profiler.profile(profile_memory=True, record_shapes=True, with_stack="stack" in given)
    with profiler if "profile" in given else contextlib.nullcontext():
        sizes = run(sys.argv[1], int(sys.argv[2]), given)
    if "profile" in given:
        profiler.export_chrome_trace("trace.json")
    print(json.dumps(sizes))
