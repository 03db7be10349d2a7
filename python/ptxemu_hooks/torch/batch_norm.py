"""The steps of SyncBatchNorm, which the CPU lacks. Parameters have the names of PyTorch's schemas."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def by_channel(tensor: Tensor) -> Tensor:
    """Channels last, so that their statistics broadcast, and in float32 at least."""
    return tensor.movedim(1, -1).to(torch.promote_types(tensor.dtype, torch.float32))


def like(model: Tensor, channels_last: Tensor) -> Tensor:
    return torch.empty_like(model).copy_(channels_last.movedim(-1, 1))


def stats(input: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(by_channel(input).flatten(0, -2), 0, correction=0)
    return mean, (variance + eps).rsqrt()


def gather_stats(
    mean: Tensor, invstd: Tensor, counts: Tensor, eps: float, **options: Any
) -> tuple[Tensor, Tensor]:
    total = counts.float().sum()
    shares = counts.unsqueeze(1) / total
    joint_mean = (shares * mean).sum(0)
    variance = (shares * (invstd**-2 - eps + (mean - joint_mean) ** 2)).where(shares > 0, 0).sum(0)
    for name, value in ("running_mean", joint_mean), ("running_var", variance * total / (total - 1)):
        if options[name] is not None:
            options[name].lerp_(value.to(options[name].dtype), options["momentum"])
    return joint_mean, (variance + eps).rsqrt()


def normalize(input: Tensor, weight: Tensor | None, bias: Tensor | None, **options: Any) -> Tensor:
    scaled = (by_channel(input) - options["mean"]) * options["invstd"] * (1 if weight is None else weight)
    result = like(input, scaled if bias is None else scaled + bias)
    return options["out"].resize_as_(result).copy_(result) if "out" in options else result


def backward_reduce(grad_out: Tensor, input: Tensor, mean: Tensor, invstd: Tensor, **options: Any) -> Any:
    d_y, centred = by_channel(grad_out).flatten(0, -2), by_channel(input).flatten(0, -2) - mean
    sum_dy, sum_dy_xmu = d_y.sum(0), (d_y * centred).sum(0)
    dtype = mean.dtype if options["weight"] is None else options["weight"].dtype
    sums = (sum_dy, sum_dy_xmu) if options["input_g"] else (None, None)
    d_weight = (sum_dy_xmu * invstd).to(dtype) if options["weight_g"] else None
    return *sums, d_weight, sum_dy.to(dtype) if options["bias_g"] else None


def backward(grad_out: Tensor, input: Tensor, mean: Tensor, invstd: Tensor, **options: Any) -> Tensor:
    count, weight = options["count"].sum(), options["weight"]
    projection = (by_channel(input) - mean) * invstd**2 * options["sum_dy_xmu"] / count
    d_x = (by_channel(grad_out) - options["sum_dy"] / count - projection) * invstd
    return like(input, d_x if weight is None else d_x * weight)


FORMULAS: dict[str, Callable[..., Any]] = {
    "batch_norm_stats": stats,
    "batch_norm_gather_stats_with_counts": gather_stats,
    "batch_norm_elemt": normalize,
    "batch_norm_backward_reduce": backward_reduce,
    "batch_norm_backward_elemt": backward,
}
