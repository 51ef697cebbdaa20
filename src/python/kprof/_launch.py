"""Runs a compiled kernel on tensors of known shapes. What can be worked out once is, to keep a call short."""

import contextlib
import ctypes
import math
import mmap
import struct
import threading
from collections.abc import Sequence

import torch

from kprof import _packing
from kprof._compiler import Interface, Library, Op
from kprof._tensors import DTYPES, address_of, check_apart, refuse, row_sizes, shape_of

Tensors = Sequence[torch.Tensor]

RUN, PREPARE = 0, 1
HUGE_PAGE = 2 << 20
MOST_KEPT_SCRATCH = 64 << 20
GPU_ALIGNMENT = 16


class _OfThread(threading.local):
    """A thread's kernels share one scratch space, so that it stays in the cache and has no page faults."""

    scratch: tuple[int, int, torch.Tensor | None] = (0, 0, None)  # its size, its address and its owner


_of_thread = _OfThread()


class Launch:
    """On the CPU."""

    def __init__(
        self, op: Op, interface: Interface, library: Library, tensors: Tensors, is_frozen: bool
    ) -> None:
        self.op, self.library, self.is_frozen = op, library, is_frozen
        self.guards = interface.guards
        self.device = tensors[0].device
        rows = row_sizes(interface, [tensor.shape for tensor in tensors])
        self.rows = math.prod(rows)
        self.outputs = [
            (shape_of(each, rows), DTYPES[each.dtype]) for each in interface.outputs if not each.overwrites
        ]
        # PyTorch reads plain sizes sooner than a tuple and a type.
        is_usual = [dtype for _, dtype in self.outputs] == [tensors[0].dtype]
        self.only_shape = self.outputs[0][0] if is_usual else ()
        self.sizes = [tensor.nbytes for tensor in tensors]
        self.written = [op.inputs.index(name) for _, name in op.outputs if name]
        self.constants = [i for i, each in enumerate(interface.inputs) if each.is_constant]
        # One argument is quicker for ctypes than many. Its layout is `Call` in shared_library.h.
        self.request = struct.Struct(f"{5 + len(tensors) + len(self.outputs) + bool(self.guards)}Q").pack
        self.entry = library.handle.run_loaded_kernel

    def __call__(self, tensors: Tensors) -> list[torch.Tensor]:
        """Returns the outputs that have memory of their own."""
        addresses = [*map(address_of, tensors)]
        if 0 in addresses:
            self._check_memory(addresses)
        if self.written:
            self._before_writing(tensors, addresses)
        if self.only_shape:
            outputs = [tensors[0].new_empty(*self.only_shape)]
        else:
            outputs = [tensors[0].new_empty(shape, dtype=dtype) for shape, dtype in self.outputs]
        addresses += map(address_of, outputs)
        if not self.guards:
            self._run(tensors, addresses)
            return outputs
        fault = tensors[0].new_zeros((), dtype=torch.int64)
        self._run(tensors, [*addresses, address_of(fault)])
        self._check_fault(fault)
        return outputs

    def _run(self, tensors: Tensors, addresses: Sequence[int]) -> None:
        size, scratch, _owner = _of_thread.scratch
        if size < self.library.scratch_bytes:
            _owner = self._allocate(self.library.scratch_bytes)
            scratch = address_of(_owner)
            if _owner.nbytes <= MOST_KEPT_SCRATCH:
                _of_thread.scratch = _owner.nbytes, scratch, _owner
        if self.library.packed_bytes == 0:
            self.entry(self.request(RUN, self.rows, 0, 0, scratch, *addresses))
            return
        packed = self._packed(tensors, addresses, scratch)
        self.entry(self.request(RUN, self.rows, 0, address_of(packed), scratch, *addresses))

    def _allocate(self, size: int) -> torch.Tensor:
        if size < HUGE_PAGE:
            return torch.empty(size, dtype=torch.uint8, device=self.device)
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        with contextlib.suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
        return torch.frombuffer(pages, dtype=torch.uint8)

    def _packed(self, tensors: Tensors, addresses: Sequence[int], scratch: int) -> torch.Tensor:
        constants = [tensors[i] for i in self.constants]
        places = [(id(tensors[i].untyped_storage()), addresses[i]) for i in self.constants]
        key = (self.is_frozen, self.library, *places)
        memory = _packing.find(key, constants)
        if memory is not None:
            return memory
        names = [self.op.inputs[i] for i in self.constants]
        return _packing.make(key, constants, names, lambda: self._pack(addresses, scratch))

    def _pack(self, addresses: Sequence[int], scratch: int) -> torch.Tensor:
        memory = self._allocate(self.library.packed_bytes)
        self.entry(self.request(PREPARE, self.rows, 0, address_of(memory), scratch, *addresses))
        return memory

    def _check_memory(self, addresses: Sequence[int]) -> None:
        for name, address, size in zip(self.op.inputs, addresses, self.sizes, strict=True):
            if size > 0 and address == 0:
                refuse(self.op, f"{name} has no memory")

    def _before_writing(self, tensors: Tensors, addresses: list[int]) -> None:
        for i in self.written:
            addresses[i] = tensors[i].data_ptr()
        check_apart(self.op, self.written, addresses, self.sizes)
        for i in self.written:
            torch.autograd.graph.increment_version(tensors[i])

    def _check_fault(self, fault: torch.Tensor) -> None:
        if (word := int(fault)) != 0:
            name, axis, size = self.guards[(word >> 32) - 1]
            index = ctypes.c_int32(word).value
            refuse(self.op, f"index {index} is out of range for axis {axis} of {name}, which has size {size}")


class GpuLaunch(Launch):
    """On the current stream of the tensors' device. Its memory comes from PyTorch, in that stream's order."""

    def _run(self, tensors: Tensors, addresses: Sequence[int]) -> None:
        for name, address in zip(self.op.inputs, addresses, strict=False):
            if address % GPU_ALIGNMENT != 0:
                refuse(self.op, f"{name} must start at a multiple of {GPU_ALIGNMENT} bytes; use .clone()")
        with torch.cuda.device(self.device):
            scratch = self._allocate(self.library.scratch_bytes)
            if self.library.packed_bytes == 0:
                packed = scratch
            elif torch.cuda.is_current_stream_capturing() and not self.is_frozen:
                packed = self._pack(addresses, address_of(scratch))  # a replay could not notice a change
            else:
                packed = self._packed(tensors, addresses, address_of(scratch))
                packed.record_stream(torch.cuda.current_stream())
            self._start(RUN, address_of(packed), address_of(scratch), addresses)

    def _allocate(self, size: int) -> torch.Tensor:
        return torch.empty(size, dtype=torch.uint8, device=self.device)

    def _pack(self, addresses: Sequence[int], scratch: int) -> torch.Tensor:
        is_capturing = torch.cuda.is_current_stream_capturing()
        if is_capturing and self.is_frozen:
            refuse(self.op, "with frozen=True, call it on these weights once before capturing a graph")
        memory = self._allocate(self.library.packed_bytes)
        self._start(PREPARE, address_of(memory), scratch, addresses)
        if not is_capturing:
            torch.cuda.current_stream().synchronize()  # from now on any stream can read it
        return memory

    def _check_fault(self, fault: torch.Tensor) -> None:
        if torch.cuda.is_current_stream_capturing():  # a graph cannot wait for the host
            torch._assert_async(fault == 0, f"{self.op.name}: an index is out of range")
        else:
            super()._check_fault(fault)

    def _start(self, step: int, packed: int, scratch: int, addresses: Sequence[int]) -> None:
        stream = torch.cuda.current_stream().cuda_stream
        status = self.entry(self.request(step, self.rows, stream, packed, scratch, *addresses))
        if status != 0:
            refuse(self.op, f"CUDA could not launch it, with the driver's error {status}")
