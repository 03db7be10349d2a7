"""Attention over one sequence, by the plain formula in float32. Tensors are [position, head, feature]."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass
class Window:
    """How far a query sees to each side of its diagonal. None is no limit."""

    left: int | None = None
    right: int | None = None
    from_bottom: bool = False  # the diagonal ends at the last key, rather than starting at the first

    def hide(self, scores: Tensor) -> None:
        queries, keys = scores.shape[1:]
        diagonal = keys - queries if self.from_bottom else 0
        distance = torch.arange(keys) - torch.arange(diagonal, diagonal + queries).unsqueeze(1)
        if self.left is not None:
            scores.masked_fill_(distance < -self.left, -math.inf)
        if self.right is not None:
            scores.masked_fill_(distance > self.right, -math.inf)


def by_head(tensor: Tensor, heads: int) -> Tensor:
    """A head of keys or values may serve a group of query heads."""
    tensor = tensor.transpose(0, 1).float()
    return tensor if len(tensor) == heads else tensor.repeat_interleave(heads // len(tensor), 0)


def by_position(gradient: Tensor, heads: int) -> Tensor:
    return gradient.unflatten(0, (heads, -1)).sum(1).transpose(0, 1)


@dataclass
class Formula:
    scale: float | None
    window: Window
    dropout: float
    seed: int

    def __post_init__(self) -> None:
        self.generator = torch.Generator("cpu").manual_seed(self.seed) if self.dropout else None

    def scale_for(self, q: Tensor) -> float:
        return 1 / math.sqrt(q.shape[-1]) if self.scale is None else self.scale

    def scores(self, q: Tensor, k: Tensor, bias: Tensor | None) -> Tensor:
        scores = (q @ k.mT).mul_(self.scale_for(q))
        if bias is not None:
            scores += bias
        self.window.hide(scores)
        return scores

    def kept(self, weights: Tensor) -> Tensor | None:
        """What dropout multiplies by. The backward pass draws the same numbers, in the same order."""
        if not self.dropout:
            return None
        chance = 1 - self.dropout
        return torch.empty(weights.shape).bernoulli_(chance, generator=self.generator).div_(chance or 1)

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The output, and the logsumexp as [head, position]. A query that sees no key gives zeros."""
        q, k, v = (by_head(tensor, query.shape[1]) for tensor in (query, key, value))
        scores = self.scores(q, k, bias)
        logsumexp = scores.logsumexp(-1)
        weights = weights_from(scores, logsumexp)
        kept = self.kept(weights)
        return ((weights if kept is None else weights * kept) @ v).transpose(0, 1), logsumexp

    def backward(
        self,
        d_output: Tensor,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None,
        d_lse: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The gradients of the query, key, value and bias."""
        d_o, q, k, v = (by_head(tensor, query.shape[1]) for tensor in (d_output, query, key, value))
        scores = self.scores(q, k, bias)
        weights = weights_from(scores, scores.logsumexp(-1))
        kept = self.kept(weights)
        dropped = weights if kept is None else weights * kept
        d_scores = dropped * (d_o @ v.mT)
        row_terms = d_scores.sum(-1) if d_lse is None else d_scores.sum(-1) - d_lse
        d_scores -= weights * row_terms.unsqueeze(-1)
        scale, groups = self.scale_for(q), key.shape[1]
        d_q, d_k, d_v = d_scores @ k * scale, d_scores.mT @ q * scale, dropped.mT @ d_o
        return d_q.transpose(0, 1), by_position(d_k, groups), by_position(d_v, groups), d_scores


def weights_from(scores: Tensor, logsumexp: Tensor) -> Tensor:
    return scores.sub_(logsumexp.masked_fill(logsumexp == -math.inf, 0).unsqueeze(-1)).exp_()
