"""Runs the program, and turns its options, errors and warnings into Python's."""

import inspect
import itertools
import json
import os
import pathlib
import shutil
import subprocess
import traceback
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Option: TypeAlias = Path | float | range | Iterable[Path | int] | None

FAILED_CHECK = 3


class KprofError(Exception):
    """The program's own message. `status` is 1 for unusable input and 2 for wrong usage."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Regression(KprofError):
    """A diff was above `fail_above`. `rows` is what it would have returned."""

    def __init__(self, message: str, rows: Sequence[Any] = ()) -> None:
        super().__init__(message, FAILED_CHECK)
        self.rows = list(rows)


class KprofWarning(UserWarning):
    """Something was wrong with a trace that could still be reported, or makes a kernel slow."""


def _own_program() -> str | None:
    """The program that was installed with this package, whether or not its environment is active."""
    packages = pathlib.Path(__file__).absolute().parents[1]
    is_under_prefix = packages.name in ("site-packages", "dist-packages")  # and not put there by --target
    prefix = packages.parent.parent.parent if is_under_prefix else packages
    return shutil.which(prefix / "bin/kprof")


def find_program() -> str:
    program = shutil.which(os.environ.get("KPROF") or _own_program() or "kprof")
    if program is None:
        raise KprofError("the kprof program is not found; put it on PATH, or set KPROF to its path")
    return program


def flags(options: Mapping[str, Option]) -> list[str]:
    """A list repeats its flag, as on the command line."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, range) and value.step == 1 and value:
            words.append(f"{flag}={value[0]}-{value[-1]}")
        elif value is not None and value is not False:
            items = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
            if not items:
                raise KprofError(f"{name} is empty; leave it out to set no limit", 2)
            words += [
                f"{flag}={os.fspath(item) if isinstance(item, os.PathLike) else item}" for item in items
            ]
    return words


def error_of(process: subprocess.CompletedProcess[bytes]) -> KprofError:
    lines = process.stderr.decode(errors="replace").splitlines()
    if process.returncode < 0 or not lines:
        return KprofError(f"kprof died with status {process.returncode}", process.returncode)
    message = lines[-1].removeprefix("kprof: ")
    if process.returncode == FAILED_CHECK:
        return Regression(message, rows_in(process.stdout))
    return KprofError(message, process.returncode)


def run(
    command: str, paths: Sequence[Path], options: Mapping[str, Option], folder: str | None = None
) -> bytes:
    words = [os.path.abspath(find_program()), command, *flags(options), "--", *paths]
    process = subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if process.returncode != 0:
        raise error_of(process)
    return process.stdout


def warn(message: str) -> None:
    """Points at the line that called into this package."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    own = itertools.takewhile(lambda frame: frame.f_globals.get("__package__") == __package__, frames)
    warnings.warn(message, KprofWarning, stacklevel=1 + len(list(own)))


def rows_in(output: bytes) -> list[Any]:
    result = json.loads(output)
    for warning in result["warnings"]:
        warn(f"{warning['file']}: {warning['message']}")
    rows: list[Any] = result["rows"]
    return rows


def rows_of(command: str, paths: Sequence[Path], options: Mapping[str, Option]) -> list[Any]:
    for name in ("output", "format"):
        if options.get(name) is not None:
            raise KprofError(f"the rows are returned, so there is no {name}; the program writes files", 2)
    return rows_in(run(command, paths, {**options, "format": "json"}))
