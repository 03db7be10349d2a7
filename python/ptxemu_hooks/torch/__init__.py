"""PyTorch's wheels hold its kernels only as machine code. So its operators run on the CPU, beneath the CUDA
dispatch key and on tensors that stay in emulated memory, while the program's own kernels are emulated."""

from __future__ import annotations

import functools
from typing import Any

from ptxemu_hooks.torch import mismatch


def install() -> None:
    from ptxemu_hooks.torch import allocator, capture, closed_libraries, entry, layouts, registration

    allocator.install()
    registration.install()
    entry.place_warnings()
    capture.install()
    layouts.install()
    closed_libraries.install()


def adjust(torch: Any) -> None:
    if torch.version.cuda is None:
        return
    try:
        install()
    except Exception as error:
        # Only a program that uses the card is affected.
        torch.cuda._lazy_call(functools.partial(mismatch.report, torch, error))
