"""What the recorder needs from inside Python. Next to nothing is imported until the program imports torch."""

from __future__ import annotations

from types import ModuleType

from .imports import after_import


def install() -> None:
    after_import("torch", _hook_torch)


def _hook_torch(torch: ModuleType) -> None:
    from . import pytorch

    pytorch.hook(torch)
