#!/usr/bin/env python3
"""Train a small model for five steps, and keep each step's predictions by mistake.

cpu_memory.sqlite.gz is that run, recorded in this folder with:

    kprof record -o cpu_memory.sqlite --memory -- python cpu_memory.py && gzip -n cpu_memory.sqlite
"""

from collections import OrderedDict

import torch
from torch import nn


def block() -> nn.Module:
    return nn.Sequential(
        OrderedDict(
            norm=nn.LayerNorm(256), up=nn.Linear(256, 1024), gelu=nn.GELU(), down=nn.Linear(1024, 256)
        )
    )


torch.manual_seed(0)
torch.set_num_threads(1)
model = nn.Sequential(
    OrderedDict(blocks=nn.Sequential(*(block() for _ in range(4))), head=nn.Linear(256, 100))
)
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
tokens, labels = torch.randn(4096, 256), torch.randint(100, (4096,))

predictions = []
for _ in range(5):
    optimizer.zero_grad()
    logits = model(tokens)
    nn.functional.cross_entropy(logits, labels).backward()
    optimizer.step()
    predictions.append(logits.detach())
