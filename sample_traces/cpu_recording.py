#!/usr/bin/env python3
"""Train the model of cpu_training.py for three steps, as a script that knows nothing of profilers.

cpu_recording.sqlite is its last two, recorded in this folder with:

    kprof record -o cpu_recording.sqlite --force --steps 1-2 --source-lines -- python cpu_recording.py
"""

import torch
from cpu_training import Classifier

torch.manual_seed(0)
torch.set_num_threads(1)
model = Classifier()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
images, labels = torch.randn(8, 3, 64, 64), torch.randint(10, (8,))

for _ in range(3):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
