"""Chooses which of PyTorch's CUDA kernels are replaced, and by what."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ptxemu_hooks.torch import compound, runtime, transfers
from ptxemu_hooks.torch.dispatch import call_operator
from ptxemu_hooks.torch.entry import entry_point
from ptxemu_hooks.torch.operator import Arguments, Operator
from ptxemu_hooks.torch.preallocation import call_dense_operator

# These launch no kernel themselves, and nor do views. PyTorch's code for them stays.
NATIVE = {
    "_efficientzerotensor",
    "_fused_sdp_choice",
    "_nested_compute_contiguous_strides_offsets",
    "_scaled_dot_product_cudnn_attention",
    "_scaled_dot_product_cudnn_attention_backward",
    "_scaled_dot_product_efficient_attention",
    "_scaled_dot_product_efficient_attention_backward",
    "_scaled_dot_product_flash_attention",
    "_scaled_dot_product_flash_attention_backward",
    "_use_cudnn_ctc_loss",
    "_use_miopen_ctc_loss",
    "empty",
    "empty_strided",
    "is_set_to",
    "record_stream",
    "resize_",
    "set_",
}
# These have no entry under the CUDA key, but choose a kernel or a library inside.
UNLISTED = ("aten::convolution", "aten::_convolution")

# A kernel lasts as long as its library.
libraries: list[torch.library.Library] = []


def base_name(name: str) -> str:
    """ "add" for "aten::add.Tensor"."""
    return name.removeprefix("aten::").partition(".")[0]


def is_view(name: str) -> bool:
    packet, _, overload = name.partition(".")
    results = torch._C._get_schema(packet, overload).returns
    return any(result.alias_info and not result.alias_info.is_write for result in results)


def operators_under(key: str) -> Iterator[str]:
    names = torch._C._dispatch_get_registrations_for_dispatch_key(key)
    return (name for name in names if name.startswith("aten::"))


operator_named = functools.cache(Operator)


@entry_point
def run_on_cpu(
    call: Callable[[Operator, Arguments], Any], name: str, /, *arguments: Any, **options: Any
) -> Any:
    operator = operator_named(name)
    return call(operator, operator.bind(arguments, options))


def replacements() -> Iterator[tuple[str, str, Callable[..., Any]]]:
    for name in (*operators_under("CUDA"), *UNLISTED):
        if base_name(name) not in NATIVE and not is_view(name):
            yield name, "CUDA", functools.partial(run_on_cpu, call_dense_operator, name)
    for key, with_kernels in compound.WITH_KERNELS.items():
        for name in operators_under(key):
            if base_name(name) in with_kernels:
                yield name, key, functools.partial(run_on_cpu, call_operator, name)
    for name, kernel in transfers.kernels().items():
        yield name, "CUDA", kernel


def install() -> None:
    """At import rather than at the first use of CUDA, so that kernels which the program registers win."""
    library = torch.library.Library("aten", "IMPL")
    libraries.append(library)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # "Overriding a previously registered kernel"
        for name, key, kernel in list(replacements()):
            # Library.impl would refuse the program a kernel of its own for the same operator.
            library.m.impl(name.removeprefix("aten::"), key, kernel, False)
    transfers.describe_compiled_buffers()
    # Its kernel only passes time, which means nothing here.
    torch._C._cuda_sleep = entry_point(
        lambda cycles: runtime.wait_unseen(runtime.immortal("torch.cuda._sleep"))
    )
