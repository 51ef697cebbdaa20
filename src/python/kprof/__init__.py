"""Rows from the kprof program, as dicts that `pandas.DataFrame` takes as they are.

Keyword options are the program's, with `_` for `-`: `family="gemm"`, `step=range(3, 6)`, `top=10`,
`columns=["op", "flops"]`, `peaks="my.peaks"`. With `client`, a Dask cluster reads the files.

`load` gives a generated kernel as a function of PyTorch tensors.
"""

from kprof._load import load
from kprof._program import KprofError, KprofWarning, Regression
from kprof._reports import advice, critical_path, diff, idle, memory, memory_advice, report, whatif
from kprof.rows import Change, Finding, Idle, MemoryFinding, MemoryRow, PathRow, Prediction, Row

__all__ = [
    "Change",
    "Finding",
    "Idle",
    "KprofError",
    "KprofWarning",
    "MemoryFinding",
    "MemoryRow",
    "PathRow",
    "Prediction",
    "Regression",
    "Row",
    "advice",
    "critical_path",
    "diff",
    "idle",
    "load",
    "memory",
    "memory_advice",
    "report",
    "whatif",
]
