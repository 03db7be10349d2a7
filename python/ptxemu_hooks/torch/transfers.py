"""Allocations and copies, which PyTorch mostly does through the CUDA runtime and so can do here too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from ptxemu_hooks.torch import runtime
from ptxemu_hooks.torch.dispatch import call_operator
from ptxemu_hooks.torch.entry import entry_point
from ptxemu_hooks.torch.operator import Operator

CUDA = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)


def native_kernel(name: str) -> Callable[..., Any]:
    kernel = torch.library.get_kernel(name, "CUDA")
    return lambda *arguments, **options: kernel.call_boxed(CUDA, *arguments, **options)


def describing(allocate: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    def allocate_and_describe(*arguments: Any, **options: Any) -> torch.Tensor:
        tensor = allocate(*arguments, **options)
        runtime.accept_allocation(tensor)
        return tensor

    return entry_point(allocate_and_describe)


def is_memcpy(target: torch.Tensor, source: torch.Tensor) -> bool:
    return bool(
        target.dtype == source.dtype
        and target.shape == source.shape
        and target.is_contiguous()
        and source.is_contiguous()
        and (target.is_conj(), target.is_neg()) == (source.is_conj(), source.is_neg())
    )


def copying(native_copy: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    on_cpu = Operator("aten::copy_")

    def copy(target: torch.Tensor, source: Any, non_blocking: bool = False) -> torch.Tensor:
        if not isinstance(source, torch.Tensor):
            return target.fill_(source)
        # To or from the host, PyTorch converts by other copies and then calls cudaMemcpyAsync.
        if not (target.is_cuda and source.is_cuda) or source._is_zerotensor():
            return native_copy(target, source, non_blocking)
        if target.device != source.device:
            if is_memcpy(target, source):
                return native_copy(target, source, non_blocking)
            packed = source.resolve_conj().resolve_neg().contiguous()
            source = native_copy(torch.empty_like(packed, device=target.device), packed, non_blocking)
        call_operator(on_cpu, {"self": target, "src": source})
        return target

    return entry_point(copy)


def kernels() -> dict[str, Callable[..., torch.Tensor]]:
    allocations = ("aten::empty.memory_format", "aten::empty_strided", "aten::resize_")
    return {name: describing(native_kernel(name)) for name in allocations} | {
        "aten::copy_": copying(native_kernel("aten::copy_"))
    }


def describe_compiled_buffers() -> None:
    """The code that torch.compile generates allocates without the dispatcher."""
    guards = torch._C._dynamo.guards
    guards._empty_strided_cuda = describing(guards._empty_strided_cuda)
