#!/usr/bin/env python3
"""Write cpu_training.json.gz: PyTorch's profile of a small vision transformer training on the CPU."""

import gzip
import json
import re
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import nn


class Classifier(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, 64, kernel_size=8, stride=8)
        self.block = nn.TransformerEncoderLayer(64, nhead=4, dim_feedforward=256, dropout=0, batch_first=True)
        self.head = nn.Linear(64, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.block(self.patches(images).flatten(2).transpose(1, 2)).mean(1))


def is_kept(event: dict[str, Any]) -> bool:
    """Of the Python calls only modules and this file's functions are kept, which keeps the sample small."""
    is_python = event.get("cat") == "python_function"
    return not is_python or bool(re.match(r"nn\.Module: |cpu_training\.py", event["name"]))


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = Classifier()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images, labels = torch.randn(8, 3, 64, 64), torch.randint(10, (8,))

    schedule = torch.profiler.schedule(wait=0, warmup=1, active=2, repeat=1)
    with torch.profiler.profile(schedule=schedule, record_shapes=True, with_stack=True) as profiler:
        for _ in range(3):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            profiler.step()

    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        text = Path(folder, "trace.json").read_text()
    # The rest of the file, and the folders in it, describe the machine that ran this.
    events = json.loads(text.replace(f"{Path(__file__).resolve().parent}/", ""))["traceEvents"]
    trace = {"schemaVersion": 1, "traceEvents": [event for event in events if is_kept(event)]}
    Path(__file__).with_suffix(".json.gz").write_bytes(gzip.compress(json.dumps(trace).encode(), mtime=0))


if __name__ == "__main__":
    main()
