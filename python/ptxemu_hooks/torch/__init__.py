"""PyTorch's wheels hold its kernels only as machine code. So its operators run on the CPU, beneath the CUDA
dispatch key and on tensors that stay in emulated memory, while the program's own kernels are emulated."""

from __future__ import annotations

import sys
from typing import Any

TESTED_RELEASES = "2.15 and 2.16"


def install() -> None:
    from ptxemu_hooks.torch import allocator, capture, closed_libraries, registration

    allocator.install()
    registration.install()
    capture.install()
    closed_libraries.install()


def adjust(torch: Any) -> None:
    if torch.version.cuda is None:
        return
    try:
        install()
    except Exception as error:  # the hook rests on private names, which can change in any way
        print(
            f"ptxemu: warning: this ptxemu cannot run the operators of PyTorch {torch.__version__}\n"
            f"  its hook failed with {type(error).__name__}: {error}\n"
            f"  it is tested with PyTorch {TESTED_RELEASES}; install one of those, or a newer ptxemu",
            file=sys.stderr,
        )
