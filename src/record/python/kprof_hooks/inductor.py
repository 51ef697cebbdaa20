"""Makes an op of each launch of a Triton kernel. Inductor itself does that only for PyTorch's profiler."""

from __future__ import annotations

import functools
import json
import math
import weakref
from collections.abc import Callable
from typing import Any

from .library import OVER, RECORDING, begin_range, end_range, intake

# They launch a kernel many times before its first real run.
_TUNERS = ("autotune_to_one_config", "coordinate_descent_tuning", "_combo_sequential_autotune")
_TUNING = b'{"kprof":1,"op":"inductor::autotune"}'
_UNDESCRIBED = b'{"kprof":1,"op":"triton_kernel"}'
_MOST_MARKERS = 4096

# By the prefix that Inductor gives a parameter's name.
_ACCESS = {
    "in_out_ptr": "read_write",
    "in_ptr": "read",
    "arg_": "read",
    "out_ptr": "write",
    "ws_ptr": "read_write",
}
_DTYPES = {
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "uint8": "u8",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
}


def hook(torch: Any, heuristics: Any) -> None:
    autotuner, tensor = heuristics.CachingAutotuner, torch.Tensor
    run = autotuner.run
    markers: dict[tuple[Any, ...], bytes] = {}

    def marker_of(kernel: Any, args: tuple[Any, ...]) -> bytes:
        values = [
            (value.dtype, value.shape, value.stride())
            if isinstance(value, tensor)
            else (value if type(value) is int or type(value) is float else None)
            for value in args
        ]
        grad_enabled = torch.is_grad_enabled()
        key = (weakref.ref(kernel), grad_enabled, *values)
        if (marker := markers.get(key)) is None:
            if len(markers) >= _MOST_MARKERS:
                markers.clear()
            marker = markers[key] = _marker(kernel, values, grad_enabled)
        return marker

    @functools.wraps(run)
    def recorded_run(self: Any, *args: Any, **kwargs: Any) -> Any:
        opened = 0
        state = intake()
        if state == RECORDING:
            try:
                marker = marker_of(self, args)
            except (AttributeError, RuntimeError, TypeError):  # a tensor without strides, say
                marker = _UNDESCRIBED
            opened = begin_range(marker)
        elif state == OVER and autotuner.run is recorded_run:
            autotuner.run = run
        try:
            return run(self, *args, **kwargs)
        finally:
            if opened:
                end_range(opened)

    autotuner.run = recorded_run
    for name in _TUNERS:
        if hasattr(autotuner, name):
            setattr(autotuner, name, _as_tuning(getattr(autotuner, name)))


def _as_tuning(tune: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(tune)
    def recorded_tune(*args: Any, **kwargs: Any) -> Any:
        opened = begin_range(_TUNING)
        try:
            return tune(*args, **kwargs)
        finally:
            end_range(opened)

    return recorded_tune


def _marker(kernel: Any, values: list[Any], grad_enabled: bool) -> bytes:
    marker = {
        "kprof": 1,
        "op": kernel.inductor_meta.get("kernel_name", "triton_kernel"),
        "grad_enabled": grad_enabled,
        "args": [_argument(value) for value in values],
        "parameters": _parameters(kernel, values),
    }
    return json.dumps(marker, separators=(",", ":")).encode()


def _argument(value: Any) -> Any:
    if isinstance(value, tuple):
        dtype = str(value[0]).removeprefix("torch.")
        return {"dtype": _DTYPES.get(dtype, dtype), "shape": value[1], "strides": value[2]}
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _parameters(kernel: Any, values: list[Any]) -> list[dict[str, str | None]] | None:
    """One for each argument. None if they cannot be lined up."""
    declared = list(getattr(kernel, "triton_meta", {}).get("signature", {}).items())
    # A constant may or may not be passed. Those that are not come last in Inductor's own kernels.
    for passed in (declared[: len(values)], [entry for entry in declared if entry[1] != "constexpr"]):
        is_pointer = [str(kind).startswith("*") for _, kind in passed]
        if is_pointer == [isinstance(value, tuple) for value in values]:
            return [
                {
                    "name": str(name),
                    "type": str(kind).lstrip("*"),
                    "access": _access(kernel, str(name)) if points else None,
                }
                for (name, kind), points in zip(passed, is_pointer)  # noqa: B905 (Python 3.9)
            ]
    return None


def _access(kernel: Any, name: str) -> str | None:
    """A user's own kernel has names that tell nothing."""
    access = next((access for prefix, access in _ACCESS.items() if name.startswith(prefix)), None)
    if getattr(kernel, "custom_kernel", False):
        access = None
    if name not in getattr(kernel, "mutated_arg_names", ()):
        return access
    return "write" if access == "write" and not kernel.inductor_meta.get("atomic_add_found") else "read_write"
