"""Keeps PyTorch away from the libraries of NVIDIA's that need a card: cuDNN, CUPTI and NCCL."""

from __future__ import annotations

from typing import Any

import torch


def avoid_cudnn() -> None:
    """Batch norms, recurrent layers and others would choose operators that only cuDNN has. Programs often
    switch it on, so the switch is cut off from what PyTorch's C++ reads."""
    torch._C._set_cudnn_enabled(False)
    torch._C._set_cudnn_enabled = lambda enabled: None
    vars(type(torch.backends.cudnn))["enabled"].setter = torch._C._set_cudnn_enabled


def avoid_cupti() -> None:
    """The profiler then times the card's work with events, as it does wherever CUPTI is missing."""
    profiler = torch.autograd.profiler
    activities = profiler._supported_activities() - {profiler.ProfilerActivity.CUDA}
    profiler._supported_activities = lambda: activities
    initialize = profiler.profile.__init__

    def initialize_with_cpu(profile: Any, *arguments: Any, **options: Any) -> None:
        """Those events hang on the records of the CPU's calls."""
        initialize(profile, *arguments, **options | {"use_cpu": True})

    profiler.profile.__init__ = initialize_with_cpu


def broadcast(tensor: torch.Tensor, devices: list[int]) -> list[torch.Tensor]:
    return [tensor.detach().to(device) for device in devices]


def avoid_nccl() -> None:
    """DataParallel copies between devices instead, and Gloo stands in as the backend "nccl"."""
    torch.cuda.nccl.is_available = lambda tensors: False
    torch._C._broadcast = broadcast
    torch._C._broadcast_coalesced = lambda tensors, devices, buffer_size: [
        [tensor.detach().to(device) for tensor in tensors] for device in devices
    ]
    if torch.distributed.is_available():
        groups = torch.distributed.distributed_c10d
        groups._create_nccl_process_group = groups._create_nccl2_process_group = (
            lambda group_options, nccl_options: groups._create_gloo_process_group(group_options, None)
        )


def install() -> None:
    avoid_cudnn()
    avoid_cupti()
    avoid_nccl()
