"""Computes an operator on tensors of the CPU's, with the types and shapes that a card's kernel gives."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from ptxemu_hooks.torch import attention, batch_norm, layouts, recurrent, runtime, seeding
from ptxemu_hooks.torch.mismatch import FINDING_ERROR, FINDING_UNSUPPORTED
from ptxemu_hooks.torch.operator import Arguments, Operator
from ptxemu_hooks.torch.runtime import WRITES

Kernel = Callable[[Operator, Arguments], Any]

SCALED_BLOCK = 128
NORMS = ("native_layer_norm", "native_batch_norm", "_native_batch_norm_legit", "_batch_norm_with_update")
# Their results are PyTorch's deprecated quantized tensors, which hold more than their elements.
QUANTIZING = (
    "quantize_per_tensor",
    "quantize_per_tensor_dynamic",
    "quantize_per_channel",
    "_make_per_tensor_quantized_tensor",
    "_make_per_channel_quantized_tensor",
)
WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}


def is_narrow(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype in WIDER


def widen(value: Any) -> Any:
    if isinstance(value, list):
        return [widen(item) for item in value]
    return value.to(WIDER[value.dtype]) if is_narrow(value) else value


def as_it_is(operator: Operator, arguments: Arguments) -> Any:
    for parameter in () if operator.takes_numbers else operator.parameters:
        # A number that C++ wrapped as a tensor arrives as a number, which another overload may have to take.
        if isinstance(arguments.get(parameter.name), (int, float, complex)):
            return operator.overload.overloadpacket(**arguments)
    return operator.overload._op(**arguments)


def in_float32(operator: Operator, arguments: Arguments, narrowed: int | None = None) -> Any:
    """As a card computes with 16-bit numbers. The first `narrowed` results, or all, get that type back."""
    types = [value.dtype for value in arguments.values() if is_narrow(value)]
    if not types:
        return as_it_is(operator, arguments)
    wide = {name: widen(value) for name, value in arguments.items()}
    results = as_it_is(operator, wide)
    written = {}
    for parameter in operator.parameters:
        if parameter.access & WRITES and is_narrow(arguments.get(parameter.name)):
            source, target = wide[parameter.name], arguments[parameter.name]
            written[id(source)] = target.resize_(source.shape).copy_(source)
    real = types[0].to_real()

    def narrow(result: Any) -> Any:
        if id(result) in written:
            return written[id(result)]
        if not isinstance(result, torch.Tensor) or result.dtype not in WIDER.values():
            return result
        return result.to(real.to_complex() if result.is_complex() else real)

    if not isinstance(results, tuple):
        return narrow(results)
    count = len(results) if narrowed is None else narrowed
    return (*map(narrow, results[:count]), *results[count:])


def into(out: torch.Tensor | None, result: torch.Tensor) -> torch.Tensor:
    return result if out is None else out.resize_(result.shape).copy_(result)


def product(operator: Operator, arguments: Arguments) -> Any:
    if "out_dtype" in arguments:
        wide = {name: widen(value) for name, value in arguments.items() if name not in ("out", "out_dtype")}
        return into(arguments.get("out"), operator.overload.overloadpacket(**wide).to(arguments["out_dtype"]))
    # The CPU's kernel refuses mixed types, as a card's does.
    types = {arguments[p.name].dtype for p in operator.parameters if arguments.get(p.name) is not None}
    is_narrow_type = len(types) == 1 and types.pop() in WIDER
    return in_float32(operator, arguments) if is_narrow_type else as_it_is(operator, arguments)


def scaled_product(operator: Operator, arguments: Arguments) -> Any:
    """The CPU's kernel has no scales for blocks of 128 along the inner dimension."""
    a, b, scale_a, scale_b = (arguments[name] for name in operator.names[:4])
    is_in_blocks = scale_a.dim() == scale_b.dim() == 2 and len(scale_b) == -(-len(b) // SCALED_BLOCK)
    if not is_in_blocks or scale_a.dtype != torch.float32 or scale_a.shape[1] != len(scale_b):
        return as_it_is(operator, arguments)

    def scaled(matrix: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
        for axis, size in enumerate(matrix.shape):
            if scales.shape[axis] not in (1, size):
                scales = scales.repeat_interleave(SCALED_BLOCK, axis).narrow(axis, 0, size)
        return matrix.float() * scales

    result, bias = scaled(a, scale_a) @ scaled(b, scale_b), arguments.get("bias")
    result = result if bias is None else result + bias
    return into(arguments.get("out"), result.to(arguments.get("out_dtype") or a.dtype))


def softmax(operator: Operator, arguments: Arguments) -> Any:
    if arguments["half_to_float"]:
        arguments = arguments | {"self": arguments["self"].float(), "half_to_float": False}
    return as_it_is(operator, arguments)


def softmax_backward(operator: Operator, arguments: Arguments) -> Any:
    gradient, output, dim, input_type = (arguments[name] for name in operator.names[:4])
    result = operator.overload.overloadpacket(gradient, output, dim, gradient.dtype).to(input_type)
    return into(arguments.get(operator.names[-1]) if len(operator.names) > 4 else None, result)


def norm_backward(operator: Operator, arguments: Arguments) -> Any:
    return in_float32(operator, arguments, narrowed=None if is_narrow(arguments["weight"]) else 1)


def lu(operator: Operator, arguments: Arguments) -> Any:
    """Only a card factors without pivoting."""
    if arguments.get("pivot", True):
        return as_it_is(operator, arguments)
    factors = arguments["A"].mT.clone(memory_format=torch.contiguous_format).mT
    steps = min(factors.shape[-2:])
    for k in range(steps):
        below, pivot = factors[..., k + 1 :, k, None], factors[..., k, k, None, None]
        below /= pivot.where(pivot != 0, 1)
        factors[..., k + 1 :, k + 1 :] -= below * factors[..., k, None, k + 1 :]
    rows = torch.arange(1, steps + 1, dtype=torch.int32).repeat(*factors.shape[:-2], 1)
    if operator.name == "linalg_lu":
        results = torch.lu_unpack(factors, rows, unpack_pivots=False)
    else:
        is_zero = factors.diagonal(0, -2, -1) == 0
        results = factors, rows, (rows * (is_zero & (is_zero.cumsum(-1) == 1))).sum(-1, dtype=torch.int32)
    outs = [arguments.get(parameter.name) for parameter in operator.parameters[1:]] or [None] * len(results)
    return tuple(map(into, outs, results))


def by_formula(function: Callable[..., Any]) -> Kernel:
    return lambda operator, arguments: function(**arguments)


def fused_dropout(
    self: torch.Tensor, p: float, generator: torch.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """`p` is the chance that an element is kept."""
    mask = torch.empty_like(self, dtype=torch.uint8).bernoulli_(p, generator=generator)
    return self * mask / p, mask


def masked_scale(self: torch.Tensor, mask: torch.Tensor, scale: float) -> torch.Tensor:
    return self * mask * scale


def unsupported(operator: Operator, arguments: Arguments) -> Any:
    message = f"PyTorch's operator aten::{operator.name} is not supported"
    reason = "its CUDA kernel holds no PTX, and nothing on the CPU can stand in for it"
    runtime.report(FINDING_UNSUPPORTED, FINDING_ERROR, message.encode(), reason.encode())
    raise NotImplementedError(f"ptxemu: {message}: {reason}")


def decomposed(operator: Operator, arguments: Arguments) -> Any:
    """For an operator that only a card has."""
    from torch._decomp import decomposition_table

    if operator.overload not in decomposition_table:
        return unsupported(operator, arguments)
    positional = [
        argument.name for argument in operator.overload._schema.arguments if not argument.kwarg_only
    ]
    named = {name: value for name, value in arguments.items() if name not in positional}
    given = (arguments[name] for name in positional if name in arguments)
    return decomposition_table[operator.overload](*given, **named)


FORMULAS = {
    "_fused_dropout": fused_dropout,
    "_masked_scale": masked_scale,
    **attention.FORMULAS,
    **batch_norm.FORMULAS,
    **recurrent.FORMULAS,
}
KERNELS: dict[str, Kernel] = {
    **dict.fromkeys(("addbmm", "addmm", "addmv", "baddbmm", "bmm", "mm"), product),
    **dict.fromkeys(("convolution", "convolution_backward"), product),
    **dict.fromkeys(("_softmax", "_log_softmax"), softmax),
    **dict.fromkeys(("_softmax_backward_data", "_log_softmax_backward_data"), softmax_backward),
    **dict.fromkeys(QUANTIZING, unsupported),
    **dict.fromkeys(("linalg_lu", "linalg_lu_factor_ex"), lu),
    "_scaled_mm": scaled_product,
    **dict.fromkeys(NORMS, functools.partial(in_float32, narrowed=1)),  # the statistics stay float32
    **dict.fromkeys(
        ("batch_norm_backward", "native_batch_norm_backward", "native_layer_norm_backward"), norm_backward
    ),
    "log_sigmoid_backward": decomposed,  # the CPU's kernel wants a buffer that a card leaves empty
    **{name: by_formula(f) for name, f in (FORMULAS).items()},
}


def general(operator: Operator, arguments: Arguments) -> Any:
    try:
        return as_it_is(operator, arguments)
    except RuntimeError as error:
        if not any(map(is_narrow, arguments.values())) or not is_about_type(str(error)):
            raise
    return in_float32(operator, arguments)


def is_about_type(message: str) -> bool:
    return any(
        words in message
        for words in (
            "not implemented for",
            "Unsupported dtype",
            "unsupported dtype",
            "support tensors of type",
        )
    )


@functools.cache
def kernel_for(operator: Operator) -> Kernel:
    if operator.family in KERNELS:
        return KERNELS[operator.family]
    keys = ("CPU", "SparseCPU", "SparseCsrCPU", "NestedTensorCPU")
    name = operator.overload.name()
    has_kernel = any(torch._C._dispatch_has_computed_kernel_for_dispatch_key(name, key) for key in keys)
    return general if has_kernel else decomposed


def compute(operator: Operator, arguments: Arguments) -> Any:
    kernel = kernel_for(operator)
    if operator.is_random and arguments.get("dropout_p") != 0:
        return seeding.with_card_seed(kernel, operator, arguments)
    results, correct = kernel(operator, arguments), layouts.CORRECTIONS.get(operator.name)
    return correct(arguments, results) if correct else results
