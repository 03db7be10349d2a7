"""Operators whose results a card lays out otherwise than the CPU. Code from torch.compile asserts the card's
shapes and strides, and so may a program's kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from ptxemu_hooks.torch.operator import Arguments

MODE_MAX = 2  # of an embedding bag


def convolution_format(images: Tensor, weight: Tensor) -> torch.memory_format:
    """As cuDNN has it: channels go last if they do in either operand."""
    formats = {suggest_memory_format(images), suggest_memory_format(weight)} - {torch.contiguous_format}
    return formats.pop() if formats and images.dtype != torch.double else torch.contiguous_format


def convolution(arguments: Arguments, result: Tensor) -> Tensor:
    return result.contiguous(memory_format=convolution_format(arguments["input"], arguments["weight"]))


def convolution_backward(arguments: Arguments, results: tuple[Tensor | None, ...]) -> Any:
    return *(result if result is None else convolution(arguments, result) for result in results[:2]), results[
        2
    ]


def svd(arguments: Arguments, results: tuple[Tensor, ...]) -> Any:
    return results if "Vh" in arguments else (*results[:2], results[2].contiguous())


def embedding_bag(arguments: Arguments, results: tuple[Tensor, ...]) -> Any:
    output, _, sizes, max_indices = results
    indices, offsets = arguments["indices"], arguments["offsets"]
    bags = torch.bucketize(torch.arange(len(indices)), offsets.contiguous(), right=True).sub_(1)
    all_sizes = indices.new_zeros(len(offsets))
    all_sizes[: len(sizes)] = sizes
    is_max = arguments.get("mode") == MODE_MAX
    return output, bags.to(indices.dtype), all_sizes, max_indices if is_max else indices.new_empty(0)


CORRECTIONS: dict[str, Callable[[Arguments, Any], Any]] = {
    "convolution": convolution,
    "convolution_backward": convolution_backward,
    "_linalg_svd": svd,
    "_embedding_bag": embedding_bag,
    "_embedding_bag_forward_only": embedding_bag,
}


def install() -> None:
    """Fake tensors would take it that a card without cuDNN never puts channels last."""
    without_cudnn = torch._C._conv_determine_backend_memory_format

    def memory_format(images: Tensor, weight: Tensor, backend: Any) -> Any:
        return (
            convolution_format(images, weight) if images.is_cuda else without_cudnn(images, weight, backend)
        )

    torch._C._conv_determine_backend_memory_format = memory_format
