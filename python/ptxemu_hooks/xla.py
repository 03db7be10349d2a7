"""Has JAX compute on the emulated card."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any

from ptxemu_hooks.packages import CORE_LIBRARY

# The program's own flags come later, and so win.
FLAGS = (
    "--xla_gpu_experimental_disable_binary_libraries=true",  # XLA then writes its own convolutions
    "--xla_gpu_autotune_level=0",
    "--xla_gpu_generate_line_info=true",
)
VARIABLES = {
    "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",  # it asks CUPTI, which needs a real driver
    # The other allocators put arrays side by side, which would hide overruns.
    "XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


def prepare() -> None:
    """For the moment before JAX loads its CUDA plugin. Until then the program may assign to the variables."""
    for name, value in VARIABLES.items():
        os.environ.setdefault(name, value)
    os.environ["XLA_FLAGS"] = " ".join((*FLAGS, os.environ.get("XLA_FLAGS", "")))
    # XLA stops using a stream for good after one error.
    ctypes.CDLL(CORE_LIBRARY).ptxemu_test_contain_faults()
    hardware: Any = sys.modules["jax._src.hardware_utils"]
    hardware.has_visible_nvidia_gpu = lambda: True  # it looks for /dev/nvidia0
