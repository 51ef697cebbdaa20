"""The built-in ops as a PyTorch user writes them. Each gives a function for the op's parameters."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from kprof._tensors import DTYPES

Params = Mapping[str, str]
Function = Callable[..., Any]

ACTIVATIONS: dict[str, Function] = {
    "none": lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}
BITS = {"int2": 2, "int4": 4, "int8": 8, "nf4": 4, "fp4": 4}
# fmt: off
LEVELS = {
    "nf4": [-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635,
            -0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725,
            0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941,
            0.7229568362236023, 1.0],
    "fp4": [sign * level for sign in (1, -1) for level in (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)],
}
# fmt: on


def _optional(params: Params, flags: tuple[str, ...], given: tuple[Tensor, ...]) -> list[Tensor | None]:
    """The inputs that the flags ask for, with None for the others."""
    rest = iter(given)
    return [next(rest) if params[flag] == "1" else None for flag in flags]


def matmul(params: Params) -> Function:
    act, ta, tb = ACTIVATIONS[params["act"]], params["ta"] == "1", params["tb"] == "1"

    def function(a: Tensor, b: Tensor, *more: Tensor) -> Any:
        bias, residual = _optional(params, ("bias", "residual"), more)
        a, b = a.mT if ta else a, b.mT if tb else b
        if b.dim() == 2:
            y = act(functional.linear(a, b.mT, bias))
        else:
            y = act(a @ b if bias is None else a @ b + bias)
        return y if residual is None else y + residual

    return function


def gather(params: Params) -> Function:
    axis = int(params["axis"])
    return lambda table, indices: torch.index_select(table, axis, indices)


def elemany(params: Params) -> Function:
    return lambda x: (x.max() > 0).to(x.dtype).reshape(1)


def nc1hwc0_to_nchw(params: Params) -> Function:
    return lambda x: x.permute(0, 1, 4, 2, 3).contiguous().flatten(1, 2)


def add(params: Params) -> Function:
    forms: list[Function] = [torch.add, lambda a, b: a.add_(b), lambda a, b: b.add_(a)]
    return forms[int(params["inplace"])]


def mul(params: Params) -> Function:
    forms: list[Function] = [torch.mul, lambda a, b: a.mul_(b), lambda a, b: b.mul_(a)]
    return forms[int(params["inplace"])]


def softmax(params: Params) -> Function:
    return lambda x: torch.softmax(x, -1)


def rms_norm(params: Params) -> Function:
    eps = float(params["eps"])
    return lambda x, weight=None: functional.rms_norm(x, x.shape[-1:], weight, eps)


def layer_norm(params: Params) -> Function:
    eps = float(params["eps"])
    if params["weight"] == "0":
        return lambda x, bias=None: functional.layer_norm(x, x.shape[-1:], None, bias, eps)
    return lambda x, weight, bias=None: functional.layer_norm(x, x.shape[-1:], weight, bias, eps)


def gated(params: Params) -> Function:
    act = ACTIVATIONS[params["act"]]
    return lambda gate, up: act(gate) * up


def swiglu(params: Params) -> Function:
    act = ACTIVATIONS[params["act"]]
    return lambda x, gate, up: act(functional.linear(x, gate)) * functional.linear(x, up)


def rotary(params: Params) -> Function:
    """Without `tables`, they are made once, on the default device, as a model does."""
    is_interleaved, size, start = params["interleaved"] == "1", int(params["d"]), int(params["start"])
    speeds = float(params["base"]) ** (-torch.arange(0, size, 2, dtype=torch.float64) / size)
    angles = torch.arange(start, start + int(params["seq"]))[:, None] * speeds
    angles = angles.repeat_interleave(2, -1) if is_interleaved else angles.repeat(1, 2)
    own_cos, own_sin = (table.to(DTYPES[params["dtype"]]) for table in (angles.cos(), angles.sin()))

    def function(x: Tensor, cos: Tensor = own_cos, sin: Tensor = own_sin) -> Tensor:
        if is_interleaved:
            turned = torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
        else:
            turned = torch.cat((-x[..., size // 2 :], x[..., : size // 2]), -1)
        return x * cos + turned * sin

    return function


def attention_mask(params: Params) -> Tensor:
    """Which keys each query sees."""
    queries, keys, window = (int(params[name]) for name in ("queries", "keys", "window"))
    behind = (
        torch.arange(queries)[:, None] + (keys - queries) * (params["align"] == "end") - torch.arange(keys)
    )
    return ((behind >= 0) | (params["causal"] == "0")) & ((behind.abs() < window) | (window == 0))


def attention(params: Params) -> Function:
    """The mask is made once, on the default device, and only if `is_causal` cannot say the same."""
    queries, keys = int(params["queries"]), int(params["keys"])
    is_top_left = params["align"] == "start" or queries == keys
    hides_future = params["causal"] == "1" and (is_top_left or queries > 1)
    needs_mask = params["window"] != "0" or (hides_future and not is_top_left)
    mask = (
        torch.where(attention_mask(params), 0.0, -torch.inf).to(DTYPES[params["dtype"]])
        if needs_mask
        else None
    )
    options: dict[str, Any] = {
        "scale": float(params["scale"]),
        "enable_gqa": params["heads"] != params["kv_heads"],
        "is_causal": hides_future and not needs_mask,
    }

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        bias = None if mask is None else mask.to(q.dtype)
        return functional.scaled_dot_product_attention(q, k, v, bias, **options)

    if params["layout"] == "bhsd":
        return attend
    return lambda *inputs: attend(*(each.transpose(1, 2) for each in inputs)).transpose(1, 2)


def unpack_codes(params: Params, codes: Tensor) -> Tensor:
    """[n, k], from bytes whose lowest bits come first."""
    bits = BITS[params["format"]]
    parts = [codes >> shift & (1 << bits) - 1 for shift in range(0, 8, bits)]
    return torch.stack(parts, -1).flatten(1)[:, : int(params["k"])].int()


def quantized_matmul(params: Params) -> Function:
    depth, middle = int(params["k"]), 1 << BITS[params["format"]] - 1
    group = int(params["group"])
    levels = torch.tensor(LEVELS[params["format"]]) if params["format"] in LEVELS else None

    def spread(of_groups: Tensor) -> Tensor:
        return of_groups.repeat_interleave(group, 1)[:, :depth]

    def function(x: Tensor, codes: Tensor, scales: Tensor, *more: Tensor) -> Tensor:
        zeros, bias = _optional(params, ("zeros", "bias"), more)
        values = unpack_codes(params, codes)
        if levels is not None:
            values = levels[values]
        else:
            values = values - (middle if zeros is None else spread(zeros))
        return functional.linear(x, (values * spread(scales)).to(x.dtype), bias)

    return function


REFERENCES: dict[str, Callable[[Params], Function]] = {
    each.__name__: each
    for each in (
        *(matmul, gather, elemany, nc1hwc0_to_nchw, add, mul, softmax, rms_norm, layer_norm),
        *(gated, swiglu, rotary, attention, quantized_matmul),
    )
}
