"""What `kprof.load` returns: an op as a function of tensors, which compiles a kernel for each new shape."""

import dataclasses
import hashlib
import os
import threading
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from kprof import _compiler, _operator, _tensors
from kprof._compiler import Interface, Library, Offers, Op, Shape, Target
from kprof._launch import GpuLaunch, Launch

MOST_LAUNCHES = 4096
_PLAIN = (torch.Tensor, torch.nn.Parameter)

_is_compiling = torch.compiler.is_compiling
_has_dispatch_mode = torch._C._len_torch_dispatch_stack
_has_transform = torch._C._are_functorch_transforms_active
_is_tracing = torch._C._is_tracing
_is_profiling = torch.autograd._profiler_enabled
_IS_RECORDED = any("libkprof" in os.environ.get(name, "") for name in ("LD_PRELOAD", "CUDA_INJECTION64_PATH"))


@dataclasses.dataclass(frozen=True)
class Options:
    threads: int | None
    schedule: str
    target: str | None
    is_frozen: bool


class Kernel:
    """Takes the op's inputs in their order, and returns its output, or a tuple of several."""

    def __init__(self, op: Op, options: Options, name: str) -> None:
        self._op, self._options = op, options
        self._lock = threading.RLock()
        self._interfaces: list[Interface] = []
        self._libraries: dict[tuple[Interface, Target], Library] = {}
        self._tuned: dict[Target, set[Offers]] = {}
        self._launches: dict[Hashable, Launch] = {}
        self._places = tuple(op.inputs.index(written) if written else -1 for _, written in op.outputs)
        self._is_in_place = max(self._places) >= 0
        self._has_one_new_output = self._places == (-1,)
        self.operator = _operator.register(name, op, self._run, self._interface)

    def __repr__(self) -> str:
        return f"<kprof kernel {self._op.name}({', '.join(self._op.inputs)})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return kernel_for, (self._op, self._options)

    def __call__(self, *tensors: torch.Tensor) -> Any:
        # PyTorch's dispatcher takes longer than a small kernel, so it is passed by when nothing is looking.
        if (
            _is_compiling()
            or _has_dispatch_mode()
            or _is_profiling()
            or _IS_RECORDED
            or _has_transform()
            or _is_tracing()
            or forward_ad._current_level >= 0
        ):
            return self._dispatch(tensors)
        for tensor in tensors:
            if type(tensor) not in _PLAIN or (tensor.requires_grad and torch.is_grad_enabled()):
                return self._dispatch(tensors)
        outputs = self._run(tensors)
        return outputs[0] if self._has_one_new_output else self._results(tensors, outputs)

    def _dispatch(self, tensors: Sequence[torch.Tensor]) -> Any:
        _tensors.check_arguments(self._op, tensors)
        for tensor in tensors:
            has_tangent = (
                forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None
            )
            cannot_defer = self._is_in_place or (not _is_compiling() and _has_transform())
            if has_tangent or (cannot_defer and tensor.requires_grad and torch.is_grad_enabled()):
                _operator.refuse_gradient(self._op.name)
        outputs = self.operator(*tensors)
        return self._results(tensors, [outputs] if isinstance(outputs, torch.Tensor) else outputs or [])

    def _results(self, tensors: Sequence[torch.Tensor], outputs: Sequence[torch.Tensor]) -> Any:
        new = iter(outputs)
        results = [next(new) if place < 0 else tensors[place] for place in self._places]
        return results[0] if len(results) == 1 else tuple(results)

    def _run(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        key: list[Hashable] = [torch.get_num_threads()]
        try:
            for each in tensors:
                key += each.shape, each.dtype, each.device, each.layout, each.is_contiguous(), each.is_neg()
        except RuntimeError:
            _tensors.check_arguments(self._op, tensors)
            raise
        launch = self._launches.get(tuple(key)) or self._new_launch(tuple(key), tensors)
        return launch(tensors)

    def _interface(self, tensors: Sequence[torch.Tensor], shapes: Sequence[Shape]) -> Interface:
        with self._lock:
            for known in self._interfaces:
                if _tensors.fits(known, tensors, shapes):
                    return known
            interface = _compiler.interface_for(self._op, _tensors.offers_of(tensors, shapes), True)
            _tensors.check_types(self._op, interface, tensors)
            self._interfaces.append(interface)
            return interface

    def _target(self, device: torch.device) -> Target:
        named = self._options.target
        if device.type == "cpu" and (named or "cpu").startswith("cpu"):
            return Target(named or "cpu", self._options.threads or torch.get_num_threads())
        if device.type == "cuda" and torch.version.cuda and (named or "sm_").startswith("sm_"):
            gpu = torch.cuda.get_device_properties(device)
            best = f"sm_{gpu.major}{gpu.minor}" + "a" * ((gpu.major, gpu.minor) == (9, 0))
            return Target(named or best, gpu.multi_processor_count, gpu.name)
        which = f"code for {named}" if named else "kernel"
        _tensors.refuse(self._op, f"{self._op.inputs[0]} is on {device}, where no {which} runs")

    def _is_tuned(self, offers: Offers, target: Target) -> bool:
        """A schedule was tuned for one number of rows, so that number gets a kernel of its own."""
        if target not in self._tuned:
            self._tuned[target] = (
                set() if self._options.schedule else _compiler.tuned_offers(self._op, target)
            )
        return offers in self._tuned[target]

    def _new_launch(self, key: Hashable, tensors: Sequence[torch.Tensor]) -> Launch:
        _tensors.check_kinds(self._op, tensors)
        shapes = [tuple(tensor.shape) for tensor in tensors]
        target = self._target(tensors[0].device)
        with self._lock:
            interface = self._interface(tensors, shapes)
            offers = _tensors.offers_of(tensors, shapes)
            if interface.row_axes > 0 and self._is_tuned(offers, target):
                interface = _compiler.interface_for(self._op, offers, False)
            if (interface, target) not in self._libraries:
                self._libraries[interface, target] = _compiler.build(
                    self._op, interface, target, self._options.schedule
                )
            if len(self._launches) == MOST_LAUNCHES:
                self._launches.clear()
            library = self._libraries[interface, target]
            kind = GpuLaunch if tensors[0].is_cuda else Launch
            launch = kind(self._op, interface, library, tensors, self._options.is_frozen)
            self._launches[key] = launch
            return launch


_kernels: dict[str, Kernel] = {}
_kernels_lock = threading.Lock()


def kernel_for(op: Op, options: Options) -> Kernel:
    """Its operator's name follows from all that it does, so graphs that name it can be cached and saved."""
    digest = hashlib.sha256(repr((op.source["text"], op.params, options)).encode()).hexdigest()
    name = f"{op.name}_{digest[:12]}"
    with _kernels_lock:
        if name not in _kernels:
            _kernels[name] = Kernel(op, options, name)
        return _kernels[name]
