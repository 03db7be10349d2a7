"""An operator that only moves elements leaves unwritten ones unwritten. To learn where they go, it is run
again on masks that hold 1 for each of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from ptxemu_hooks.torch import compound, runtime
from ptxemu_hooks.torch.operator import Arguments, Operator
from ptxemu_hooks.torch.runtime import WRITES


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)


def elements_spanned(tensor: torch.Tensor) -> int:
    return runtime.elements_spanned(tensor.shape, tensor.stride())


def may_be_unwritten(tensor: torch.Tensor) -> bool:
    if not tensor.is_cuda or compound.is_compound(tensor) or not tensor.numel():
        return False
    return bool(runtime.find_unwritten(tensor.data_ptr(), elements_spanned(tensor) * tensor.itemsize, None))


def byte_mask_for(tensor: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Zeros for all the bytes that it spans; and a view of those, in its shape with an axis for bytes."""
    size = tensor.itemsize
    mask = torch.zeros(elements_spanned(tensor) * size, dtype=torch.bool)
    return mask, mask.as_strided((*tensor.shape, size), (*(stride * size for stride in tensor.stride()), 1))


def mask_of(value: Any) -> Any:
    if isinstance(value, list):
        return [mask_of(item) for item in value]
    if not isinstance(value, torch.Tensor):
        return 0
    mask, by_element = byte_mask_for(value)
    if may_be_unwritten(value):
        runtime.find_unwritten(value.data_ptr(), len(mask), mask.data_ptr())
    return by_element.all(-1).float()


def leave_unwritten(run: int, tensor: torch.Tensor, elements: torch.Tensor) -> None:
    mask, by_element = byte_mask_for(tensor)
    by_element.copy_(elements.unsqueeze(-1))
    runtime.leave_unwritten(run, tensor.data_ptr(), len(mask), mask.data_ptr())


def pass_on(run: int, operator: Operator, arguments: Arguments, on_cpu: Arguments, result: Any) -> None:
    moved = [parameter.name for parameter in operator.parameters if parameter.is_moved]
    sources = [tensor for name in moved for tensor in tensors_in(arguments.get(name))]
    if not any(map(may_be_unwritten, sources)) or any(map(compound.is_compound, sources)):
        return
    written = [parameter.name for parameter in operator.parameters if parameter.access & WRITES]
    masks = {name: mask_of(arguments[name]) for name in (*moved, *written, "value") if name in arguments}
    result_masks = operator.overload(**on_cpu | masks)
    if written:
        result, result_masks = [arguments[name] for name in written], [masks[name] for name in written]
    for tensor, elements in zip(tensors_in(result), tensors_in(result_masks), strict=True):
        if elements.any():
            leave_unwritten(run, tensor, elements)
