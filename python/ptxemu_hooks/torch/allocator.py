"""Gives each tensor a buffer of its own, and answers what PyTorch would ask of its caching allocator."""

from __future__ import annotations

import os
from typing import Any

import torch

from ptxemu_hooks.torch import runtime

FIGURES = ("current", "peak", "allocated", "freed")
# PyTorch's statistics, by ours that stand for them. Nothing is cached, so what is reserved is allocated.
STATISTICS = {
    "allocation": "allocations",
    "segment": "allocations",
    "active": "allocations",
    "allocated_bytes": "rounded_bytes",
    "reserved_bytes": "rounded_bytes",
    "active_bytes": "rounded_bytes",
    "requested_bytes": "requested_bytes",
    "inactive_split": None,
    "inactive_split_bytes": None,
}
NEVER_COUNTED = ("num_alloc_retries", "num_ooms", "num_oom_rejections", "num_sync_all_streams")


def statistics_of(device: int) -> runtime.Statistics:
    torch.cuda.init()
    found = runtime.statistics(device)
    if not found:
        raise RuntimeError(f"Invalid device argument {device}")
    statistics: runtime.Statistics = found.contents
    return statistics


def memory_stats(device: int) -> dict[str, Any]:
    ours, zeros = statistics_of(device), dict.fromkeys(FIGURES, 0)
    stats: dict[str, Any] = dict.fromkeys(NEVER_COUNTED, 0)
    for name, source in STATISTICS.items():
        figures = {figure: getattr(getattr(ours, source), figure) for figure in FIGURES} if source else zeros
        stats[name] = {"all": figures, "large_pool": figures, "small_pool": zeros}
    return stats | {
        "max_split_size": -1,
        "oversize_allocations": zeros,
        "oversize_segments": zeros,
        "num_device_alloc": ours.allocations.allocated,
        "num_device_free": ours.allocations.freed,
    }


def each_statistic(device: int) -> list[runtime.Statistic]:
    ours = statistics_of(device)
    return [ours.allocations, ours.requested_bytes, ours.rounded_bytes]


def reset_peaks(device: int) -> None:
    for statistic in each_statistic(device):
        statistic.peak = statistic.current


def reset_totals(device: int) -> None:
    for statistic in each_statistic(device):
        statistic.allocated = statistic.freed = 0


def replace(name: str, function: Any) -> None:
    getattr(torch._C, name)  # a release that has dropped the name would not call ours
    setattr(torch._C, name, function)


def answer_for_statistics() -> None:
    replace("_cuda_memoryStats", memory_stats)
    replace("_cuda_resetPeakMemoryStats", reset_peaks)
    replace("_cuda_resetAccumulatedMemoryStats", reset_totals)
    replace("_accelerator_getDeviceStats", memory_stats)
    replace("_accelerator_resetPeakStats", reset_peaks)
    replace("_accelerator_resetAccumulatedStats", reset_totals)


def answer_for_graph_trees() -> None:
    """mode="reduce-overhead" saves and restores the state of a pool, so that a new graph does not take the
    addresses of live tensors. Our pools never give an address twice, and so have no such state."""
    raw_alloc, raw_delete = (
        torch._C._cuda_cudaCachingAllocator_raw_alloc,
        torch._C._cuda_cudaCachingAllocator_raw_delete,
    )
    raw_addresses: set[int] = set()

    def allocate(size: int, stream: int) -> int:
        address: int = raw_alloc(size, stream)
        raw_addresses.add(address)
        return address

    def delete(address: int) -> None:
        """After a restoration, PyTorch also deletes what it takes to have come back to life."""
        if address in raw_addresses:
            raw_addresses.remove(address)
            raw_delete(address)

    replace("_cuda_cudaCachingAllocator_raw_alloc", allocate)
    replace("_cuda_cudaCachingAllocator_raw_delete", delete)
    replace("_cuda_getCheckpointState", lambda device, pool: pool)
    replace("_cuda_setCheckpointPoolState", lambda device, state, stale, live: None)
    replace("_cuda_checkPoolLiveAllocations", lambda device, pool, expected: True)


def program_chooses_allocator() -> bool:
    return any(
        "backend:" in os.environ.get(name, "") for name in ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF")
    )


def install() -> None:
    if program_chooses_allocator():
        return
    address_of = runtime.address_of
    allocator = torch._C._cuda_customAllocator(
        address_of("ptxemu_tensor_allocate"), address_of("ptxemu_tensor_free")
    )
    allocator.set_begin_allocate_to_pool(address_of("ptxemu_tensor_open_pool"))
    allocator.set_end_allocate_to_pool_fn(address_of("ptxemu_tensor_close_pool"))
    allocator.set_release_pool(address_of("ptxemu_tensor_release_pool"))
    torch._C._cuda_changeCurrentAllocator(allocator)
    answer_for_statistics()
    answer_for_graph_trees()
