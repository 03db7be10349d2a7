"""One run of an operator. The CPU's kernel reads and writes emulated memory in place, through tensors of the
CPU's that alias the card's. Only results that it allocates itself are copied."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch

from ptxemu_hooks.torch import compound, cpu_kernels, definedness, runtime
from ptxemu_hooks.torch.operator import Arguments, Operator
from ptxemu_hooks.torch.runtime import WRITES

CPU = torch.device("cpu")
RESULT = runtime.immortal("result")
# The caller has been through these already.
ABOVE_KERNELS = functools.reduce(
    lambda keys, name: keys.add(getattr(torch._C.DispatchKey, name)),
    (
        "AutogradFunctionality",
        "AutogradOther",
        "AutogradNestedTensor",
        "AutocastCPU",
        "AutocastCUDA",
        "Python",
    ),
    torch._C.DispatchKeySet(torch._C.DispatchKey.ADInplaceOrView),
)

# On the current device, and with no trip through the dispatcher.
empty_on_card = torch._C._dynamo.guards._empty_strided_cuda
storage_at = torch._C._construct_storage_from_data_pointer


def map_tensors(function: Callable[..., Any], value: Any, *extra: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value, *extra)
    if isinstance(value, (list, tuple)):
        return type(value)(map_tensors(function, item, *extra) for item in value)
    return value


def with_signs_of(model: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    """Conjugation and negation may be pending, as bits of the tensor."""
    if model.is_conj():
        torch._C._set_conj(tensor, True)
    if model.is_neg():
        torch._C._set_neg(tensor, True)
    return tensor


def alias_in(storage: torch.UntypedStorage, model: torch.Tensor) -> torch.Tensor:
    alias = torch.empty(0, dtype=model.dtype, device=storage.device)
    return with_signs_of(model, alias.set_(storage, model.storage_offset(), model.shape, model.stride()))


class Run:
    def __init__(self, handle: int, operator: Operator, arguments: Arguments) -> None:
        self.handle, self.operator, self.arguments = handle, operator, arguments
        self.storages: dict[
            int, torch.UntypedStorage
        ] = {}  # one for each of the card's keeps overlaps visible
        self.written: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}  # by the id of the first, the CPU's
        self.replaced: list[tuple[torch.Tensor, torch.Tensor]] = []  # compound tensors and their new contents

    def reach(self, tensor: torch.Tensor, name: int, access: int) -> int:
        layout = runtime.layout(tensor.dtype, tensor.shape, tensor.stride())
        address: int | None = runtime.reach(self.handle, name, tensor.data_ptr(), layout, access)
        if address is None:
            raise RuntimeError(f"aten::{self.operator.name} was given a tensor whose memory it cannot reach")
        return address

    def alias(self, tensor: torch.Tensor, name: int, access: int) -> torch.Tensor:
        if not tensor.numel():
            return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=CPU)
        start = self.reach(tensor, name, access) - tensor.storage_offset() * tensor.itemsize
        size = tensor.untyped_storage().nbytes()
        if start not in self.storages or self.storages[start].nbytes() < size:
            self.storages[start] = storage_at(start, CPU, size)
        return alias_in(self.storages[start], tensor)

    def to_cpu(self, tensor: torch.Tensor, name: int, access: int, may_grow: bool) -> torch.Tensor:
        if not tensor.is_cuda:
            return tensor
        if compound.is_compound(tensor):
            on_cpu = compound.map_members(lambda member: self.alias(member, name, access & ~WRITES), tensor)
            may_grow = True
        else:
            on_cpu = self.alias(tensor, name, access)
        if access & WRITES:
            on_cpu = on_cpu.clone() if may_grow else on_cpu
            self.written[id(on_cpu)] = on_cpu, tensor
        return on_cpu

    def arguments_on_cpu(self, may_grow: bool) -> Arguments:
        operator, arguments = self.operator, self.arguments.copy()
        for parameter in operator.parameters:
            if parameter.name in arguments:
                access, value = operator.access(parameter, arguments), arguments[parameter.name]
                arguments[parameter.name] = map_tensors(
                    self.to_cpu, value, parameter.c_name, access, may_grow
                )
        if "device" in arguments:
            arguments["device"] = CPU
        return arguments

    def store(self, target: torch.Tensor, source: torch.Tensor) -> None:
        self.alias(target, RESULT, WRITES).copy_(source)

    def to_card(self, result: torch.Tensor) -> torch.Tensor:
        if id(result) in self.written:
            return self.written[id(result)][1]
        if compound.is_compound(result):
            return compound.map_members(self.to_card, result)
        shape, strides = tuple(result.shape), result.stride()
        tensor = empty_on_card(shape, strides, result.dtype)
        size = runtime.elements_spanned(shape, strides) * result.itemsize
        if size:
            runtime.accept_allocation(tensor)
            ctypes.memmove(self.reach(tensor, RESULT, WRITES), result.data_ptr(), size)
        return with_signs_of(result, tensor)

    def write_back(self, on_cpu: torch.Tensor, tensor: torch.Tensor) -> None:
        """For an argument that the operator may have resized, restrided or moved."""
        if compound.is_compound(tensor):
            self.replaced.append((tensor, compound.map_members(self.to_card, on_cpu)))
            return
        is_in_place = on_cpu.untyped_storage().data_ptr() in self.storages
        if on_cpu.shape != tensor.shape or on_cpu.stride() != tensor.stride():
            before = tensor.as_strided((tensor.storage_offset(),), (1,), 0)
            kept = self.alias(before, RESULT, 0)  # a free waits for this run
            if resize(tensor, on_cpu):
                self.store(before, kept)
        elif is_in_place:
            return
        self.store(tensor, on_cpu)

    def compute_on_cpu(self) -> tuple[Arguments, Any]:
        try:
            arguments = self.arguments_on_cpu(may_grow=False)
            return arguments, cpu_kernels.compute(self.operator, arguments)
        except RuntimeError as error:
            if "not resizable" not in str(error):
                raise
        self.written.clear()
        arguments = self.arguments_on_cpu(may_grow=True)
        return arguments, cpu_kernels.compute(self.operator, arguments)

    def compute(self, targets: Any = None) -> Any:
        """A graph has allocated its results already, if there are any, and gives them as `targets`."""
        arguments, on_cpu = self.compute_on_cpu()
        for pair in self.written.values():
            self.write_back(*pair)
        result = map_tensors(self.to_card, on_cpu) if targets is None else self.fill(targets, on_cpu)
        if self.operator.moves:
            definedness.pass_on(self.handle, self.operator, self.arguments, arguments, result)
        return result

    def fill(self, targets: Any, results: Any) -> Any:
        if isinstance(targets, (list, tuple)):
            for pair in zip(targets, results, strict=True):
                self.fill(*pair)
        elif isinstance(targets, torch.Tensor) and targets.numel() and id(results) not in self.written:
            # A card returns some statistics that the CPU leaves out, since nothing uses them.
            self.store(targets, results if results is not None and results.numel() else torch.zeros(()))
        return targets

    def finish(self) -> None:
        """After the turn, since this runs other operators."""
        for pair in self.replaced:
            compound.replace_contents(*pair)


def resize(tensor: torch.Tensor, model: torch.Tensor) -> bool:
    """True if that took a new buffer. Tensor.resize_ would fill it by a copy, which would follow this run."""
    offset, shape, strides = tensor.storage_offset(), model.shape, model.stride()
    storage, elements = tensor.untyped_storage(), offset + runtime.elements_spanned(shape, strides)
    grows = bool(storage.nbytes() < elements * tensor.itemsize)
    if grows:
        storage.resize_(0)
        storage.resize_(elements * tensor.itemsize)
    tensor.set_(storage, offset, shape, strides)
    if grows:
        runtime.accept_allocation(tensor)
    return grows
