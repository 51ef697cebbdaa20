"""Has a Dask cluster reduce each trace to its summary, and merges the summaries here."""

import os
import pathlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from distributed import Client, KilledWorker, as_completed

from kprof._program import KprofError, Option, Path, rows_of, run, warn

# These act on a trace as it is read. The rest choose among the merged rows.
FILTERS = (
    *("op", "kernel", "family", "module", "range", "within"),
    *("step", "phase", "rank", "device", "step_range", "tensor_parallel"),
)
KNOWLEDGE = ("costs", "peaks", "tensor_core_rules")


class File(NamedTuple):
    """A trace, with the folder in which the program finds it by the name that outputs give it."""

    folder: str
    name: str


def summarise(file: File, options: Mapping[str, Option]) -> bytes | KprofError:
    """Runs on a worker. A file that is bad, or that kills the program, costs only itself."""
    try:
        return run(
            "export", [file.name], {**options, "format": "summary", "output": "-", "jobs": 1}, file.folder
        )
    except KprofError as error:
        if error.status is not None and (error.status < 0 or str(error).startswith(f"{file.name}: ")):
            return error
        raise


def summaries(
    client: Client, files: list[File], options: Mapping[str, Option]
) -> Iterator[tuple[int, bytes | KprofError]]:
    """Each with its file's position, as soon as it is done, so a worker that dies takes little with it."""
    futures = client.map(summarise, files, options=options, pure=False)
    positions = {future.key: position for position, future in enumerate(futures)}
    finished = as_completed(futures)
    del futures  # lets Dask drop each result once it is here
    suspects = []
    for future in finished:
        try:
            yield positions[future.key], future.result()
        except KilledWorker:
            suspects.append(positions[future.key])
    # Dask gives up on all the tasks of a worker that keeps dying. Only a run alone shows which is to blame.
    for position in suspects:
        try:
            yield position, client.submit(summarise, files[position], options, pure=False).result()
        except KilledWorker:
            yield position, KprofError("each worker that read it died")


def absolute(paths: Option) -> list[str] | None:
    """Workers have working folders of their own."""
    if paths is None:
        return None
    items = paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    return [os.path.abspath(str(item)) for item in items]


def argument_of(file: str, paths: Sequence[Path]) -> int:
    """The position of the first path that names the file or a folder above it."""
    folders = (os.path.join(path, "") for path in paths)
    return next(i for i, folder in enumerate(folders) if os.path.join(file, "").startswith(folder))


def whole_file(path: str, name: str) -> tuple[str, File]:
    """A member of an archive cannot be opened by itself, so one worker takes the archive."""
    whole = os.path.dirname(path)
    while whole and not os.path.exists(whole):
        whole = os.path.dirname(whole)
    if not os.path.isfile(whole):
        return path, File(path.removesuffix(name) or os.getcwd(), name)
    return whole, File(*os.path.split(whole)) if os.path.isabs(whole) else File(os.getcwd(), whole)


def rows_from_cluster(
    client: Client, command: str, paths: Sequence[Path], options: Mapping[str, Option]
) -> list[Any]:
    listed = dict(whole_file(row["file"], row["name"]) for row in rows_of("report", paths, {"files": True}))
    files, places = list(listed.values()), list(listed)
    for_workers: dict[str, Option] = {name: options.get(name) for name in FILTERS}
    for name in KNOWLEDGE:
        for_workers[name] = absolute(options.get(name) or os.environ.get(f"KPROF_{name.upper()}") or None)
    for name in ("model", "capture", "counters"):
        for_workers[name] = absolute(options.get(name))
    for_merge = {name: value for name, value in options.items() if name not in for_workers}
    if command == "whatif":  # each replays the changes, and the merge picks that replay
        for_workers["change"] = options.get("change")
        for_merge["peaks"] = for_workers["peaks"]

    with tempfile.TemporaryDirectory(prefix="kprof-") as scratch:
        # The summaries lie as their traces were named, since that bears on which are of one run.
        folders = {}
        for position, summary in summaries(client, files, for_workers):
            name = files[position].name
            if isinstance(summary, bytes):
                argument = argument_of(places[position], paths)
                folder = folders[argument] = pathlib.Path(scratch, str(argument))
                folder.mkdir(exist_ok=True)
                (folder / f"{position}.summary").write_bytes(summary)
            else:
                warn(f"{name}: left out of the report ({str(summary).removeprefix(f'{name}: ')})")
        if not folders:
            raise KprofError(f"none of the {len(files)} files is a trace that can be read", 1)
        # The program reads a folder in the order of the numbers.
        return rows_of(command, [folders[argument] for argument in sorted(folders)], for_merge)
