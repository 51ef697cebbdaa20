"""Makes a kernel an operator of `torch.library`, which compilers and tracers can keep in a graph."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch

from kprof._compiler import Interface, Op, Shape
from kprof._program import KprofError
from kprof._tensors import DTYPES, check_kinds, row_sizes, shape_of

Tensors = Sequence[torch.Tensor]

_library = torch.library.Library("kprof", "DEF")


def refuse_gradient(name: str) -> NoReturn:
    raise KprofError(
        f"{name}: a generated kernel has no gradient; call it under torch.no_grad(), or detach its inputs", 1
    )


# The backward pass is an operator too, so that it fails when it runs, and not when torch.compile traces it.
_library.define("no_gradient(Tensor gradient, SymInt[] shape, ScalarType dtype, str name) -> Tensor")
_library.impl("no_gradient", lambda *arguments: refuse_gradient(arguments[-1]), "CompositeExplicitAutograd")
torch.library.register_fake(
    "kprof::no_gradient",
    lambda gradient, shape, dtype, _: gradient.new_empty(shape, dtype=dtype),
    lib=_library,
)


def _schema(op: Op) -> str:
    written = [name for _, name in op.outputs if name]
    arguments = [f"Tensor{f'(a{i}!)' * (name in written)} in_{name}" for i, name in enumerate(op.inputs)]
    results = ["Tensor" for _, name in op.outputs if not name]
    return f"({', '.join(arguments)}) -> ({', '.join(results)})"


def _as_returned(outputs: Tensors) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs) or None


def _example_of(size: Any) -> int:
    """Unlike int(), it does not tie a compiled graph to this size. A size that is data has no example."""
    hint = size if isinstance(size, int) else size.node.hint
    return 2 if hint is None else int(hint)


def _fake_outputs(op: Op, describe: Callable[[Tensors, Sequence[Shape]], Interface], tensors: Tensors) -> Any:
    check_kinds(op, tensors)
    interface = describe(tensors, [tuple(map(_example_of, tensor.shape)) for tensor in tensors])
    rows = row_sizes(interface, [tensor.shape for tensor in tensors])
    for operand, tensor in zip(interface.inputs, tensors, strict=True):
        for size, wanted in zip(tensor.shape, shape_of(operand, rows), strict=True):
            torch._check(size == wanted)
    fresh = [each for each in interface.outputs if not each.overwrites]
    return _as_returned(
        [tensors[0].new_empty(shape_of(each, rows), dtype=DTYPES[each.dtype]) for each in fresh]
    )


def _register_backward(op: Op, qualified: str) -> None:
    def remember(ctx: Any, inputs: Tensors, output: Any) -> None:
        ctx.inputs = [(tensor.shape, tensor.dtype) for tensor in inputs]

    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        given = next(each for each in gradients if each is not None)
        return tuple(
            torch.ops.kprof.no_gradient(given, shape, dtype, op.name) if is_needed else None
            for (shape, dtype), is_needed in zip(ctx.inputs, ctx.needs_input_grad, strict=True)
        )

    torch.library.register_autograd(qualified, backward, setup_context=remember, lib=_library)


def register(
    name: str,
    op: Op,
    run: Callable[[Tensors], Tensors],
    describe: Callable[[Tensors, Sequence[Shape]], Interface],
) -> Any:
    """Returns `torch.ops.kprof.NAME.default`, which gives the outputs that overwrite no input."""
    _library.define(
        name + _schema(op), tags=[torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order]
    )
    _library.impl(name, lambda *tensors: _as_returned(run(tensors)), "CompositeExplicitAutograd")
    torch.library.register_fake(
        f"kprof::{name}", lambda *tensors: _fake_outputs(op, describe, tensors), lib=_library
    )
    if not any(written for _, written in op.outputs):
        _register_backward(op, f"kprof::{name}")
    return getattr(torch.ops.kprof, name).default
