"""The ways in which a PyTorch user could compute an op, for `kprof bench` to race the fastest."""

import ctypes
import dataclasses
import importlib
import inspect
import os
import pathlib
import runpy
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from kprof._program import KprofError
from kprof._references import REFERENCES, Function, Params, unpack_codes


@dataclasses.dataclass
class Rival:
    name: str
    function: Function
    prepare: Callable[[Sequence[Tensor]], Sequence[Tensor]] = list  # of the inputs, outside the timing
    precision: torch.dtype | None = None  # if it computes in a narrower type than the op's


def let_compiler_vectorise() -> bool:
    """Returns whether torch.compile will write vector code for this CPU.

    Conda's PyTorch has SLEEF as a library of its own, which compiled code is not linked with. The compiler's
    trial of vector code then fails to load, and it silently writes scalar code, several times slower.
    """
    from torch._inductor import config, cpu_vec_isa

    mapped = (line.split(maxsplit=5)[-1] for line in pathlib.Path("/proc/self/maps").read_text().splitlines())
    if sleef := next((path for path in mapped if os.path.basename(path).startswith("libsleef.so")), None):
        ctypes.CDLL(sleef, ctypes.RTLD_GLOBAL)
        os.environ["LD_PRELOAD"] = sleef  # the trial runs in another process
        config.fx_graph_cache = False  # it may hold scalar code
    return bool(cpu_vec_isa.pick_vec_isa())


def _only_function(path: str, names: dict[str, Any], op: str) -> Any:
    own = {
        name: value
        for name, value in names.items()
        if inspect.isfunction(value) and value.__module__ == names["__name__"] and not name.startswith("_")
    }
    for name in ("reference", op):
        if callable(names.get(name)):
            return names[name]
    if len(own) != 1:
        raise KprofError(
            f"{path} has {len(own)} functions, and none is called reference; give {path}:FUNCTION"
        )
    return next(iter(own.values()))


def users_function(reference: str, op: str) -> Function:
    """Of FILE.py, FILE.py:FUNCTION or MODULE:FUNCTION."""
    where, name = (reference, "") if reference.endswith(".py") else reference.rsplit(":", 1)
    if where.endswith(".py"):
        sys.path.insert(1, os.path.dirname(os.path.abspath(where)))
        names = runpy.run_path(where, run_name="kprof_reference")
    else:
        sys.path.append(os.getcwd())
        names = vars(importlib.import_module(where))
    function: Function = names.get(name) if name else _only_function(where, names, op)  # type: ignore[assignment]
    if not callable(function):
        raise KprofError(f"{where} has no function {name}")
    return function


def _int4_product(params: Params, dtype: torch.dtype) -> Rival:
    """PyTorch's own takes a weight as (code - 8) * scale + offset, in the type of the activations."""
    group = int(params["group"])

    def prepare(inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        x, packed, scales, *more = inputs
        codes = unpack_codes(params, packed)
        zeros = more.pop(0).float() if params["zeros"] == "1" else 8.0
        if x.is_cuda:
            weights = torch._convert_weight_to_int4pack((codes[:, ::2] << 4 | codes[:, 1::2]).byte(), 8)
        else:
            weights = torch._convert_weight_to_int4pack_for_cpu(codes, 1)
        pairs = torch.stack((scales.float(), (8 - zeros) * scales.float()), -1)
        return [x, weights, pairs.transpose(0, 1).contiguous().to(dtype), *more]

    def function(x: Tensor, weights: Tensor, pairs: Tensor, bias: Tensor | None = None) -> Tensor:
        multiply = torch._weight_int4pack_mm if x.is_cuda else torch._weight_int4pack_mm_for_cpu
        y: Tensor = multiply(x.reshape(-1, x.shape[-1]).to(dtype), weights, group, pairs).to(x.dtype)
        return y if bias is None else y + bias

    return Rival(f"int4 product in {str(dtype).removeprefix('torch.')}", function, prepare, dtype)


def _on_cudnn(function: Function) -> Rival:
    def attend(*inputs: Tensor) -> Any:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return function(*inputs)

    return Rival("cuDNN's attention", attend)


def rivals_of(op: str, params: Params, reference: str, first_input: Tensor) -> list[list[Rival]]:
    """In ranks: a later one is raced only if none of an earlier one runs."""
    if not reference and op not in REFERENCES:
        return []
    function = users_function(reference, op) if reference else REFERENCES[op](params)
    plain = [Rival("eager", function), Rival("torch.compile", torch.compile(function, dynamic=False))]
    if not reference and op == "quantized_matmul" and params["format"] == "int4":
        return [
            [_int4_product(params, each) for each in dict.fromkeys((torch.bfloat16, first_input.dtype))],
            plain,
        ]
    if not reference and op == "attention" and first_input.is_cuda:
        plain.append(_on_cudnn(function))
    return [plain]
