"""Whether PyTorch's tensors suit a kernel, and what is wrong with those that do not."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch

from kprof._compiler import Interface, Offers, Op, Operand, Shape
from kprof._program import KprofError

DTYPES = {
    "f32": torch.float32,
    "tf32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "i8": torch.int8,
    "i32": torch.int32,
    "u8": torch.uint8,
    "u16": torch.uint16,
    "u32": torch.uint32,
}
_NAMES = {dtype: name for name, dtype in DTYPES.items() if name != "tf32"}


def _address_before_const_data_ptr(tensor: torch.Tensor) -> int:
    return int(torch._C._data_address(tensor) + tensor.storage_offset() * tensor.element_size())


# Unlike data_ptr(), this does not count as a write.
address_of: Callable[[torch.Tensor], int] = getattr(
    torch.Tensor, "const_data_ptr", _address_before_const_data_ptr
)


def refuse(op: Op, problem: str) -> NoReturn:
    raise KprofError(f"{op.name}: {problem}", 1)


def check_arguments(op: Op, tensors: Sequence[Any]) -> None:
    if len(tensors) != len(op.inputs):
        names = ", ".join(op.inputs)
        refuse(
            op, f"with these parameters it takes {len(op.inputs)} tensors ({names}), and not {len(tensors)}"
        )
    for name, tensor in zip(op.inputs, tensors, strict=True):
        if not isinstance(tensor, torch.Tensor):
            refuse(op, f"{name} must be a torch.Tensor, and not {type(tensor).__name__}")
        if tensor.is_nested or tensor.layout != torch.strided:
            refuse(op, f"{name} must be dense, but is {'nested' if tensor.is_nested else tensor.layout}")


def check_kinds(op: Op, tensors: Sequence[torch.Tensor]) -> None:
    """All that does not depend on the op's sizes, or on addresses."""
    check_arguments(op, tensors)
    for name, tensor in zip(op.inputs, tensors, strict=True):
        if tensor.device != tensors[0].device:
            refuse(op, f"{name} is on {tensor.device}, but {op.inputs[0]} is on {tensors[0].device}")
        if tensor.dtype not in _NAMES:
            refuse(op, f"{name} is {tensor.dtype}, and the types are {', '.join(map(str, _NAMES))}")
        if not tensor.is_contiguous():
            refuse(op, f"{name} must be contiguous, but has the strides {tensor.stride()}; use .contiguous()")
        if tensor.is_neg():
            refuse(op, f"{name} is a negated view; use .resolve_neg()")


def check_types(op: Op, interface: Interface, tensors: Sequence[torch.Tensor]) -> None:
    for operand, tensor in zip(interface.inputs, tensors, strict=True):
        if tensor.dtype != DTYPES[operand.dtype]:
            refuse(op, f"{operand.name} must be {DTYPES[operand.dtype]}, but is {tensor.dtype}")


def check_apart(op: Op, written: Sequence[int], addresses: Sequence[int], sizes: Sequence[int]) -> None:
    for i in written:
        for j, (start, size) in enumerate(zip(addresses, sizes, strict=True)):
            if i != j and max(start, addresses[i]) < min(start + size, addresses[i] + sizes[i]):
                refuse(op, f"{op.inputs[i]} is written in place, and overlaps {op.inputs[j]}")


def offers_of(tensors: Sequence[torch.Tensor], shapes: Sequence[Shape]) -> Offers:
    return tuple((_NAMES[tensor.dtype], shape) for tensor, shape in zip(tensors, shapes, strict=True))


def row_sizes(interface: Interface, shapes: Sequence[Shape]) -> Shape:
    """Empty if the rows do not vary."""
    with_rows = (shape for shape, each in zip(shapes, interface.inputs, strict=True) if each.has_rows)
    return tuple(next(with_rows, ())[: interface.row_axes])


def shape_of(operand: Operand, rows: Shape) -> Shape:
    return rows + operand.shape[len(rows) :] if operand.has_rows else operand.shape


def fits(interface: Interface, tensors: Sequence[torch.Tensor], shapes: Sequence[Shape]) -> bool:
    rows = row_sizes(interface, shapes)
    return len(rows) == interface.row_axes and all(
        tensor.dtype == DTYPES[operand.dtype] and shape == shape_of(operand, rows)
        for operand, tensor, shape in zip(interface.inputs, tensors, shapes, strict=True)
    )
