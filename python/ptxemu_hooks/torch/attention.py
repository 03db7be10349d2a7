"""The three fused kernels beneath scaled_dot_product_attention, which the CPU lacks. PyTorch chooses among
them as on a card. Their results have a card's layouts, since compiled code asserts those. Parameters have the
names of PyTorch's schemas."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ptxemu_hooks.torch.attention_formula import Formula, Window

# The values of custom_mask_type.
CAUSAL_FROM_BOTTOM = 2
# The memory-efficient kernel pads the rows of these.
LOGSUMEXP_ALIGNMENT, BIAS_ALIGNMENT = 32, 16


class Sequence(NamedTuple):
    """Indices into tensors that are [batch, position, head, feature]."""

    queries: tuple[int, slice]
    keys: tuple[int, slice]


def sequences_of(
    query: Tensor, query_starts: Tensor | None, key_starts: Tensor | None, key_counts: Tensor | None = None
) -> list[Sequence]:
    """With starts, sequences of several lengths are packed into a batch of one."""
    if query_starts is None or key_starts is None or not query_starts.numel():
        return [Sequence((i, slice(None)), (i, slice(None))) for i in range(len(query))]
    keys = list(itertools.pairwise(key_starts.tolist()))
    if key_counts is not None:
        keys = [(start, start + count) for (start, _), count in zip(keys, key_counts.tolist(), strict=True)]
    queries = itertools.pairwise(query_starts.tolist())
    return [Sequence((0, slice(*q)), (0, slice(*k))) for q, k in zip(queries, keys, strict=True)]


def batched(*tensors: Tensor) -> list[Tensor]:
    return [tensor if tensor.dim() == 4 else tensor.unsqueeze(0) for tensor in tensors]


def bias_of(bias: Tensor | None, sequence: Sequence) -> Tensor | None:
    if bias is None:
        return None
    return bias if bias.dim() < 4 else bias[sequence.queries[0] % len(bias)]


def new_seed(dropout: float) -> int:
    return int(torch.randint(2**62, ())) if dropout else 0


def forward(
    formula: Formula, sequences: list[Sequence], inputs: list[Tensor], bias: Tensor | None, output: Tensor
) -> list[Tensor]:
    """Fills in the output, and returns the logsumexp of each sequence."""
    query, key, value = inputs
    logsumexps = []
    for each in sequences:
        result = formula.forward(query[each.queries], key[each.keys], value[each.keys], bias_of(bias, each))
        output[each.queries] = result[0]
        logsumexps.append(result[1])
    return logsumexps


def backward(
    formula: Formula,
    sequences: list[Sequence],
    inputs: list[Tensor],
    bias: Tensor | None,
    gradients: list[Tensor],
    d_logsumexp: Tensor | None = None,
) -> list[Tensor]:
    """Fills in the gradients of the query, key and value, and returns those of each sequence's bias."""
    d_output, query, key, value = inputs
    d_biases = []
    for each in sequences:
        queries, keys = each
        d_lse = None if d_logsumexp is None else d_logsumexp[queries[0], :, queries[1]]
        result = formula.backward(
            d_output[queries], query[queries], key[keys], value[keys], bias_of(bias, each), d_lse
        )
        gradients[0][queries], gradients[1][keys], gradients[2][keys] = result[:3]
        if bias is not None:
            d_biases.append(result[3])
    return d_biases


def refuse_given(options: dict[str, Any], *names: str) -> None:
    for name in names:
        if options.get(name) is not None and options[name] is not False:
            raise NotImplementedError(f"ptxemu does not support the argument '{name}' of fused attention")


def output_like(query: Tensor, value: Tensor) -> Tensor:
    """With its axes in the order in which the query's lie in memory."""
    order = sorted(range(query.dim()), key=lambda axis: -query.stride(axis))
    if query.shape[-1] == value.shape[-1]:
        return torch.zeros_like(query)
    return torch.empty_permuted((*query.shape[:-1], value.shape[-1]), order, dtype=query.dtype).zero_()


# FlashAttention


def flash_formula(options: dict[str, Any], seed: int) -> Formula:
    left, right = (options.get(f"window_size_{side}") for side in ("left", "right"))
    right = 0 if options["is_causal"] else right
    window = Window(*(None if size is None or size < 0 else size for size in (left, right)))  # type: ignore[arg-type]
    window.from_bottom = True
    return Formula(options.get("scale"), window, options["dropout_p"], seed)


def flash_forward(query: Tensor, key: Tensor, value: Tensor, **options: Any) -> tuple[Tensor, ...]:
    refuse_given(options, "alibi_slopes", "block_table", "return_debug_mask", "q_descale")
    seed, output = new_seed(options["dropout_p"]), output_like(query, value)
    sequences = sequences_of(query, options["cum_seq_q"], options["cum_seq_k"], options.get("seqused_k"))
    sums = forward(
        flash_formula(options, seed), sequences, batched(query, key, value), None, *batched(output)
    )
    logsumexp = torch.stack(sums) if query.dim() == 4 else torch.cat(sums, 1)
    state, unused = torch.tensor((seed, 0), dtype=torch.uint64), torch.zeros((), dtype=torch.uint64)
    return output, logsumexp, state, unused, query.new_empty(0)


def flash_forward_in_place(out: Tensor, **options: Any) -> Tensor:
    output, logsumexp, *_ = flash_forward(**options)
    out.copy_(output)
    return logsumexp


def flash_backward(
    grad_out: Tensor, query: Tensor, key: Tensor, value: Tensor, **options: Any
) -> tuple[Tensor, ...]:
    formula = flash_formula(options, options["rng_state"].tolist()[0] if options["dropout_p"] else 0)
    gradients = tuple(torch.zeros_like(tensor) for tensor in (query, key, value))
    sequences = sequences_of(query, options["cum_seq_q"], options["cum_seq_k"])
    d_logsumexp = options.get("grad_logsumexp")
    if d_logsumexp is not None and query.dim() == 3:
        d_logsumexp = d_logsumexp.unsqueeze(0)
    backward(formula, sequences, batched(grad_out, query, key, value), None, batched(*gradients), d_logsumexp)
    return gradients


# The memory-efficient kernel


def efficient_formula(options: dict[str, Any], seed: int) -> Formula:
    mask_type, size = options["custom_mask_type"], options.get("window_size")
    window = Window(size - 1 if size else None, 0 if mask_type else None, mask_type == CAUSAL_FROM_BOTTOM)
    return Formula(options.get("scale"), window, options["dropout_p"], seed)


def aligned(count: int, alignment: int) -> int:
    return count + -count % alignment


def efficient_forward(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, **options: Any) -> Any:
    seed, output = new_seed(options["dropout_p"]), query.new_zeros(*query.shape[:3], value.shape[3])
    sequences = sequences_of(query, options["cu_seqlens_q"], options["cu_seqlens_k"], options.get("seqlen_k"))
    sums = forward(efficient_formula(options, seed), sequences, [query, key, value], bias, output)
    longest_query = options["max_seqlen_q"] or query.shape[1]
    row = aligned(longest_query, LOGSUMEXP_ALIGNMENT) if options.get("compute_log_sumexp") else 0
    logsumexp = torch.full((len(sums), query.shape[2], row), torch.inf, dtype=torch.float32)
    for target, source in zip(logsumexp, sums, strict=True) if row else ():
        target[:, : source.shape[1]] = source
    longest_key = options["max_seqlen_k"] or key.shape[1]
    return output, logsumexp, torch.tensor(seed), torch.tensor(0), longest_query, longest_key


def efficient_backward(
    grad_out_: Tensor, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, **options: Any
) -> tuple[Tensor | None, ...]:
    formula = efficient_formula(options, int(options["philox_seed"]) if options["dropout_p"] else 0)
    gradients = [tensor.new_zeros(tensor.shape) for tensor in (query, key, value)]
    sequences = sequences_of(query, options["cu_seqlens_q"], options["cu_seqlens_k"])
    d_biases = backward(formula, sequences, [grad_out_, query, key, value], bias, gradients)
    if bias is None or not options["bias_requires_grad"]:
        return *gradients, None
    *rows, keys = bias.shape
    padded = bias.new_zeros(*rows, aligned(keys, BIAS_ALIGNMENT))
    return *gradients, padded[..., :keys].copy_(torch.stack(d_biases))


# cuDNN's, whose tensors are [batch, head, position, feature] unless they are packed


def by_position(*tensors: Tensor) -> list[Tensor]:
    return [tensor.transpose(1, 2) if tensor.dim() == 4 else tensor.unsqueeze(0) for tensor in tensors]


def cudnn_formula(options: dict[str, Any], seed: int) -> Formula:
    window = Window(right=0 if options.get("is_causal") else None)
    return Formula(options.get("scale"), window, options.get("dropout_p", 0), seed)


def cudnn_forward(query: Tensor, key: Tensor, value: Tensor, attn_bias: Tensor | None, **options: Any) -> Any:
    refuse_given(options, "block_table", "return_debug_mask")
    seed, output = new_seed(options.get("dropout_p", 0)), output_like(query, value)
    starts = options["cum_seq_q"], options["cum_seq_k"]
    sequences = sequences_of(query, *starts, options.get("seqused_k"))
    inputs = by_position(query, key, value)
    sums = forward(cudnn_formula(options, seed), sequences, inputs, attn_bias, *by_position(output))
    logsumexp = torch.stack(sums).unsqueeze(-1) if query.dim() == 4 else torch.cat(sums, 1)
    lengths = options["max_q"], options["max_k"]
    return output, logsumexp, *starts, *lengths, torch.tensor(seed), torch.tensor(0), None


def cudnn_backward(
    grad_out: Tensor, query: Tensor, key: Tensor, value: Tensor, **options: Any
) -> tuple[Tensor, ...]:
    formula = cudnn_formula(options, int(options["philox_seed"]) if options["dropout_p"] else 0)
    gradients = tuple(torch.zeros_like(tensor) for tensor in (query, key, value))
    sequences = sequences_of(query, options["cum_seq_q"], options["cum_seq_k"])
    inputs = by_position(grad_out, query, key, value)
    backward(formula, sequences, inputs, options["attn_bias"], by_position(*gradients))
    return gradients


FORMULAS: dict[str, Callable[..., Any]] = {
    "_cudnn_attention_backward": cudnn_backward,
    "_cudnn_attention_forward": cudnn_forward,
    "_efficient_attention_backward": efficient_backward,
    "_efficient_attention_forward": efficient_forward,
    "_flash_attention_backward": flash_backward,
    "_flash_attention_forward": flash_forward,
    "_flash_attention_forward_no_dropout_inplace": flash_forward_in_place,
}
