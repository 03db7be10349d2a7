"""Sparse and nested tensors, which keep their data in ordinary tensors."""

from __future__ import annotations

from collections.abc import Callable

import torch

aten = torch.ops.aten

# The operators that have CUDA kernels of their own, by dispatch key. The others call dense operators.
WITH_KERNELS = {
    "SparseCUDA": {
        *("_coalesce", "_sparse_log_softmax", "_sparse_log_softmax_backward_data", "_sparse_mask_projection"),
        *(
            "_sparse_softmax",
            "_sparse_softmax_backward_data",
            "_sparse_sparse_matmul",
            "_sparse_sum_backward",
        ),
        *(
            "_to_dense",
            "_to_sparse_bsc",
            "_to_sparse_bsr",
            "_to_sparse_csc",
            "_to_sparse_csr",
            "add",
            "addmm",
        ),
        *("addmm_", "bmm", "hspmm", "index_select", "mm", "mul", "mv", "sparse_mask", "sspaddmm"),
    },
    "SparseCsrCUDA": {
        *(
            "_sparse_csr_prod",
            "_sparse_csr_sum",
            "_to_dense",
            "_to_sparse",
            "_to_sparse_bsc",
            "_to_sparse_bsr",
        ),
        *("_to_sparse_csc", "_to_sparse_csr", "add", "addmm", "addmv", "baddbmm", "bmm", "mm", "mul"),
        *("sparse_mask", "sparse_sampled_addmm", "triangular_solve"),
    },
    "NestedTensorCUDA": {
        *("_native_multi_head_attention", "_nested_tensor_softmax_with_shape", "_transform_bias_rescale_qkv"),
        *("_transformer_encoder_layer_fwd", "bmm", "to_padded_tensor"),
    },
}


def is_compound(tensor: torch.Tensor) -> bool:
    return tensor.layout is not torch.strided or bool(tensor.is_nested)


def map_members(function: Callable[[torch.Tensor], torch.Tensor], tensor: torch.Tensor) -> torch.Tensor:
    """The same tensor, made of what `function` gives for each member. It runs no operator on them."""
    if tensor.is_nested:
        shapes = tensor._nested_tensor_size(), tensor._nested_tensor_strides()
        offsets = tensor._nested_tensor_storage_offsets()
        return torch._nested_view_from_buffer(function(tensor.values()), *shapes, offsets)
    values = function(tensor._values() if tensor.is_sparse else tensor.values())
    options = {"dtype": tensor.dtype, "layout": tensor.layout, "device": values.device}
    if tensor.is_sparse:
        indices, is_coalesced = function(tensor._indices()), tensor.is_coalesced()
        return aten._sparse_coo_tensor_unsafe(
            indices, values, tensor.shape, is_coalesced=is_coalesced, **options
        )
    by_rows = tensor.layout in (torch.sparse_csr, torch.sparse_bsr)
    compressed = function(tensor.crow_indices() if by_rows else tensor.ccol_indices())
    plain = function(tensor.col_indices() if by_rows else tensor.row_indices())
    return aten._sparse_compressed_tensor_unsafe(compressed, plain, values, tensor.shape, **options)


def replace_contents(tensor: torch.Tensor, contents: torch.Tensor) -> None:
    if tensor.is_sparse:
        tensor.sparse_resize_and_clear_(contents.shape, contents.sparse_dim(), contents.dense_dim())
    else:
        tensor.resize_as_sparse_(contents)
    tensor.copy_(contents)
