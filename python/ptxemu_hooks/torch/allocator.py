"""Gives each tensor a buffer of its own, and answers what PyTorch would ask of its caching allocator."""

from __future__ import annotations

import os
import weakref
from typing import Any, NoReturn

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
    replace("_accelerator_isAllocatorInitialized", torch.cuda.is_initialized)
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

    owns, free = torch._C._has_Standard_Deleter, torch._C._free_And_Remove_DeleterFn

    def free_if_owned(storage: int) -> None:
        """A restoration would have made the outputs of a replay own their memory. It stays the pool's."""
        if owns(storage):
            free(storage)

    replace("_has_Standard_Deleter", lambda storage: True)
    replace("_free_And_Remove_DeleterFn", free_if_owned)
    replace("_cuda_cudaCachingAllocator_raw_alloc", allocate)
    replace("_cuda_cudaCachingAllocator_raw_delete", delete)
    replace("_cuda_getCheckpointState", lambda device, pool: pool)
    replace("_cuda_setCheckpointPoolState", lambda device, state, stale, live: None)
    replace("_cuda_checkPoolLiveAllocations", lambda device, pool, expected: True)


def answer_for_limits() -> None:
    fractions: dict[int, float] = {}

    def set_fraction(fraction: float, device: int) -> None:
        fractions[device] = fraction
        total = torch.cuda.get_device_properties(device).total_memory
        statistics_of(device).byte_limit = max(1, int(fraction * total))

    replace("_cuda_setMemoryFraction", set_fraction)
    replace("_cuda_getMemoryFraction", lambda device: fractions.get(device, 1.0))


def needs_native(feature: str) -> NoReturn:
    raise RuntimeError(
        f"ptxemu's allocator does not support {feature}. PYTORCH_ALLOC_CONF=backend:native brings back "
        "PyTorch's own, which hides an overrun from one tensor into the next."
    )


class MemPool:
    """Stands for torch.cuda.MemPool. The options only say how PyTorch's allocator would reuse memory."""

    allocator_device = None

    def __init__(self, allocator: object = None, use_on_oom: bool = False, no_split: bool = False) -> None:
        if allocator is not None:
            needs_native("a MemPool with an allocator of its own")
        self.id, device = torch.cuda.graph_pool_handle(), torch.cuda.current_device()
        torch._C._cuda_beginAllocateToPool(device, self.id)
        torch._C._cuda_endAllocateToPool(device, self.id)
        weakref.finalize(self, torch._C._cuda_releasePool, device, self.id)


def answer_for_the_rest() -> None:
    torch.cuda.MemPool = torch.cuda.memory.MemPool = MemPool
    torch.UntypedStorage._share_cuda_ = lambda storage: needs_native("sharing tensors between processes")
    replace("_cuda_memorySnapshot", lambda pool: needs_native("memory snapshots"))
    replace(
        "_cuda_record_memory_history", lambda enabled, *rest: enabled and needs_native("a memory history")
    )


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
    answer_for_limits()
    answer_for_the_rest()
