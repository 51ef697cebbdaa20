"""Asks the program what an op takes, and for its kernels. The other side is src/cli/load_request.cpp."""

import ctypes
import dataclasses
import hashlib
import json
import os
import pathlib
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from kprof._program import KprofError, error_of, find_program, warn

Shape = tuple[int, ...]
Offers = tuple[tuple[str, Shape], ...]  # the type and shape of each input


@dataclasses.dataclass(frozen=True)
class Op:
    """An op with the given parameters. Its text is kept, so a later edit of its file changes nothing."""

    name: str
    source: Mapping[str, Any]
    params: Sequence[tuple[str, str]]
    inputs: Sequence[str]
    outputs: Sequence[tuple[str, str]]  # each with the input that it overwrites, if any


@dataclasses.dataclass(frozen=True)
class Operand:
    name: str
    dtype: str
    shape: Shape
    has_rows: bool
    is_constant: bool
    overwrites: str


@dataclasses.dataclass(frozen=True)
class Interface:
    """An op's tensors. Of those that have rows, the first `row_axes` sizes are free."""

    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    row_axes: int
    guards: tuple[tuple[str, int, int], ...]  # the tensor, the axis and its size
    offers: Offers  # what it was made for


@dataclasses.dataclass(frozen=True)
class Target:
    name: str
    processors: int  # threads, or multiprocessors
    device: str = ""


@dataclasses.dataclass(frozen=True, eq=False)
class Library:
    handle: ctypes.CDLL
    packed_bytes: int
    scratch_bytes: int


_libraries: dict[bytes, Library] = {}


def _ask(wanted: str, **request: Any) -> Any:
    process = subprocess.run(
        [os.path.abspath(find_program()), "__load"],
        input=json.dumps({"wanted": wanted, **request}).encode(),
        capture_output=True,
        check=False,
    )
    if process.returncode != 0:
        raise error_of(process)
    for line in process.stderr.decode(errors="replace").splitlines():
        warn(line.removeprefix("kprof: warning: "))
    return json.loads(process.stdout)


def _text_of(value: object) -> str:
    """As on the command line."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(str, value))}]"
    return str(int(value) if isinstance(value, bool) else value)


def find_op(name: str, params: Mapping[str, object]) -> Op:
    texts = sorted((key, _text_of(value)) for key, value in params.items() if value is not None)
    answer = _ask("signature", op=list(os.fsencode(name)), params=texts)
    return Op(answer["name"], answer["source"], texts, answer["inputs"], list(map(tuple, answer["outputs"])))


def _about(op: Op, offers: Offers, rows_vary: bool) -> dict[str, Any]:
    tensors = [
        {"name": name, "dtype": dtype, "shape": shape}
        for name, (dtype, shape) in zip(op.inputs, offers, strict=True)
    ]
    return {"source": op.source, "params": op.params, "tensors": tensors, "rows_vary": rows_vary}


def _on(target: Target) -> dict[str, Any]:
    return {"target": target.name, "processors": target.processors, "device": target.device}


def tuned_offers(op: Op, target: Target) -> set[Offers]:
    """Those that the tuning table has a schedule for."""
    answer = _ask("tuned", name=op.name, source=op.source, params=op.params, **_on(target))
    return {tuple((dtype, tuple(shape)) for dtype, shape in each) for each in answer}


def interface_for(op: Op, offers: Offers, rows_vary: bool) -> Interface:
    """It compiles nothing."""
    answer = _ask("interface", **_about(op, offers, rows_vary))
    inputs, outputs = (
        tuple(Operand(**each | {"shape": tuple(each["shape"])}) for each in answer[role])
        for role in ("inputs", "outputs")
    )
    if [(each.name, each.overwrites) for each in outputs] != op.outputs:
        raise KprofError(f"{op.name}: which outputs it has depends on a size or type; give that to load", 2)
    return Interface(inputs, outputs, answer["row_axes"], tuple(map(tuple, answer["guards"])), offers)


def build(op: Op, interface: Interface, target: Target, schedule: str) -> Library:
    """Equal libraries are loaded once, so they share what they pack, and none is ever unloaded."""
    with tempfile.TemporaryDirectory(prefix="kprof-") as folder:
        path = os.path.join(folder, f"{op.name}.so")
        about = _about(op, interface.offers, interface.row_axes > 0)
        answer = _ask("library", **about, **_on(target), schedule=schedule, path=path)
        digest = hashlib.sha256(pathlib.Path(path).read_bytes() + repr(answer).encode()).digest()
        try:
            return _libraries.get(digest) or _libraries.setdefault(
                digest, Library(ctypes.CDLL(path), **answer)
            )
        except OSError as error:
            raise KprofError(f"the compiled kernel does not load (see TMPDIR): {error}", 1) from None
