"""Saves the copy of a large result. Once a call has shown its shape, later calls like it allocate the result
on the card, and have the operator's `out` form write there."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

import torch

from ptxemu_hooks.torch import runtime
from ptxemu_hooks.torch.dispatch import call_operator
from ptxemu_hooks.torch.operator import Arguments, Operator
from ptxemu_hooks.torch.run import empty_on_card

LARGE_BYTES = 128 << 10
MOST_SIGNATURES = 1024  # of each operator
# With the pointwise ones, the operators whose result's shape and type follow from those of the arguments.
FAMILIES = {"_log_softmax", "_softmax", "addmm", "baddbmm", "bmm", "cat", "gather", "index_select", "mm"}

results: dict[Operator, dict[Hashable, tuple[tuple[int, ...], tuple[int, ...], torch.dtype]]] = {}


@functools.cache
def out_form(operator: Operator) -> Operator | None:
    if torch.Tag.pointwise not in operator.overload.tags and operator.name not in FAMILIES:
        return None
    packet = operator.overload.overloadpacket
    wanted = [(a.name, str(a.type)) for a in operator.overload._schema.arguments] + [("out", "Tensor")]
    for form in (getattr(packet, name) for name in packet.overloads()):
        is_same = [(a.name, str(a.type)) for a in form._schema.arguments] == wanted
        if is_same and torch._C._dispatch_has_kernel_for_dispatch_key(form.name(), "CUDA"):
            return Operator(form.name())
    return None


def signature_of(value: Any) -> tuple[Any, ...]:
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype, value.get_device()
    if isinstance(value, list):
        return tuple(map(signature_of, value))
    return type(value), None if isinstance(value, (float, complex)) else value


def signature(arguments: Arguments) -> Hashable:
    defaults = torch.get_default_dtype(), torch._C._cuda_getDevice()
    return defaults, tuple(arguments), tuple(map(signature_of, arguments.values()))


def is_worth_learning(operator: Operator, result: Any) -> bool:
    if (
        not operator.makes_results
        or not isinstance(result, torch.Tensor)
        or result.layout is not torch.strided
    ):
        return False
    is_here = result.get_device() == torch._C._cuda_getDevice()
    return bool(is_here and result.numel() * result.itemsize >= LARGE_BYTES and out_form(operator))


def call_dense_operator(operator: Operator, arguments: Arguments) -> Any:
    known = results.get(operator)
    layout = known.get(signature(arguments)) if known else None
    if layout and (form := out_form(operator)):
        out = empty_on_card(*layout)
        runtime.accept_allocation(out)
        return call_operator(form, arguments | {"out": out})
    result = call_operator(operator, arguments)
    if is_worth_learning(operator, result):
        known = results.setdefault(operator, {})
        if len(known) == MOST_SIGNATURES:
            known.clear()
        known[signature(arguments)] = tuple(result.shape), result.stride(), result.dtype
    return result
