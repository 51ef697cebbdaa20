"""One function for each kind of row."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from kprof._program import KprofError, Option, Path, rows_of
from kprof.rows import Change, Finding, Idle, MemoryFinding, MemoryRow, PathRow, Prediction, Row

if TYPE_CHECKING:
    from distributed import Client


def report(
    traces: Path | Iterable[Path], by: str = "op", *, client: Client | None = None, **options: Option
) -> list[Row]:
    """The rows of `kprof report TRACES --by VIEW`."""
    if client is not None and by == "launch":
        raise KprofError("a cluster sends back summaries, which have no launches; leave out client", 2)
    return _rows(traces, client, {"by": by, **options})


def advice(
    traces: Path | Iterable[Path], *, client: Client | None = None, **options: Option
) -> list[Finding]:
    """What to change, from the greatest saving down."""
    return _rows(traces, client, {"advice": True, **options})


def idle(traces: Path | Iterable[Path], *, client: Client | None = None, **options: Option) -> list[Idle]:
    """Idle time, by cause and culprit."""
    return _rows(traces, client, {"idle": True, **options})


def critical_path(
    traces: Path | Iterable[Path], *, client: Client | None = None, **options: Option
) -> list[PathRow]:
    """What sets a step's length, from the longest part down."""
    return _rows(traces, client, {"critical_path": True, **options})


def memory(
    traces: Path | Iterable[Path], by: str = "site", *, client: Client | None = None, **options: Option
) -> list[MemoryRow]:
    """The rows of `kprof report TRACES --memory --by VIEW`."""
    return _rows(traces, client, {"memory": True, "by": by, **options})


def memory_advice(
    traces: Path | Iterable[Path], *, client: Client | None = None, **options: Option
) -> list[MemoryFinding]:
    """What would lower the peak of memory."""
    return _rows(traces, client, {"memory": True, "advice": True, **options})


def whatif(
    traces: Path | Iterable[Path],
    change: str | Iterable[str] | None = None,
    *,
    client: Client | None = None,
    **options: Option,
) -> Prediction:
    """What a step would take after a change such as `"graphs"`, or after all of a list of them."""
    changes = [change] if isinstance(change, str) else list(change or ())
    row: Prediction = _rows(traces, client, {"change": changes or None, **options}, "whatif")[0]
    return row


def diff(before: Path, after: Path, by: str = "op", **options: Option) -> list[Change]:
    """The rows of `kprof diff`. With `fail_above="5%"`, a slower run raises Regression."""
    return rows_of("diff", [before, after], {"by": by, **options})


def _rows(
    traces: Path | Iterable[Path],
    client: Client | None,
    options: Mapping[str, Option],
    command: str = "report",
) -> list[Any]:
    paths = [traces] if isinstance(traces, str | os.PathLike) else list(traces)
    if not paths:
        raise KprofError("no trace is given", 2)
    if client is None:
        return rows_of(command, paths, options)
    from kprof._cluster import rows_from_cluster  # only this needs Dask

    return rows_from_cluster(client, command, paths, options)
