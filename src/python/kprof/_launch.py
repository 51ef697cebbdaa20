"""Runs a compiled kernel on tensors of known shapes. What can be worked out once is, to keep a call short."""

import ctypes
import math
import threading
from collections.abc import Sequence
from typing import Any

import torch

from kprof import _packing
from kprof._compiler import Interface, Library, Op
from kprof._tensors import DTYPES, address_of, check_apart, refuse, row_sizes, shape_of

_of_thread = threading.local()


class CpuLaunch:
    alignment = 1

    def __init__(
        self, op: Op, interface: Interface, library: Library, tensors: Sequence[torch.Tensor], is_frozen: bool
    ) -> None:
        self.op, self.interface, self.library, self.is_frozen = op, interface, library, is_frozen
        self.device = tensors[0].device
        rows = row_sizes(interface, [tensor.shape for tensor in tensors])
        self.rows = [] if interface.row_axes is None else [math.prod(rows)]
        self.outputs = [
            (shape_of(each, rows), DTYPES[each.dtype]) for each in interface.outputs if not each.overwrites
        ]
        self.sizes = [tensor.nbytes for tensor in tensors]
        self.written = [op.inputs.index(name) for _, name in op.outputs if name]
        self.constants = [i for i, each in enumerate(interface.inputs) if each.is_constant]
        self.prepare_entry, self.run_entry = map(self._entry_point, ("prepare", "run"))

    def _entry_point(self, step: str) -> Any:
        function = self.library.handle[f"kprof_{self.op.name}" + ("_prepare" if step == "prepare" else "")]
        pointers = len(self.sizes) + len(self.outputs) + bool(self.interface.guards)
        function.argtypes = [ctypes.c_void_p] * (pointers + len(self.rows) + 1)
        return function

    def __call__(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Returns the outputs that have memory of their own."""
        arguments = list(map(address_of, tensors))
        if 0 in arguments:
            self._check_memory(arguments)
        if self.written:
            self._before_writing(tensors, arguments)
        outputs = [tensors[0].new_empty(shape, dtype=dtype) for shape, dtype in self.outputs]
        arguments += map(address_of, outputs)
        if self.interface.guards:
            fault = tensors[0].new_zeros((), dtype=torch.int64)
            arguments.append(address_of(fault))
        arguments += self.rows
        packed = (
            self._packed(tensors, arguments) if self.constants else self._allocate(self.library.packed_bytes)
        )
        self.run_entry(*arguments, address_of(packed))
        if self.interface.guards:
            self._check_fault(int(fault))
        return outputs

    def _allocate(self, size: int) -> torch.Tensor:
        return torch.empty(size, dtype=torch.uint8, device=self.device)

    def _packed(self, tensors: Sequence[torch.Tensor], arguments: Sequence[int]) -> torch.Tensor:
        constants = [tensors[i] for i in self.constants]
        key = (self.library, *[arguments[i] for i in self.constants])
        memory = _packing.find(key, constants, self.is_frozen)
        if memory is not None:
            return memory
        names = [self.op.inputs[i] for i in self.constants]
        return _packing.make(key, constants, names, self.is_frozen, lambda: self._pack(arguments))

    def _pack(self, arguments: Sequence[int]) -> torch.Tensor:
        memory = self._allocate(self.library.packed_bytes)
        self.prepare_entry(*arguments, address_of(memory))
        return memory

    def _check_memory(self, addresses: Sequence[int]) -> None:
        for name, address, size in zip(self.op.inputs, addresses, self.sizes, strict=True):
            if size > 0 and address == 0:
                refuse(self.op, f"{name} has no memory")

    def _before_writing(self, tensors: Sequence[torch.Tensor], addresses: list[int]) -> None:
        for i in self.written:
            addresses[i] = tensors[i].data_ptr()
        check_apart(self.op, self.written, addresses, self.sizes)
        for i in self.written:
            torch.autograd.graph.increment_version(tensors[i])

    def _check_fault(self, fault: int) -> None:
        if fault != 0:
            name, axis, size = self.interface.guards[(fault >> 32) - 1]
            index = ctypes.c_int32(fault).value
            refuse(self.op, f"index {index} is out of range for axis {axis} of {name}, which has size {size}")
