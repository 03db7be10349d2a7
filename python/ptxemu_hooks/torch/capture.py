"""An operator in a CUDA graph is a node that calls back into Python at each replay."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

import torch

from ptxemu_hooks.torch import compound, finalizers, runtime
from ptxemu_hooks.torch.entry import entry_point
from ptxemu_hooks.torch.operator import Arguments, Operator
from ptxemu_hooks.torch.run import (
    ABOVE_KERNELS,
    Run,
    alias_in,
    empty_on_card,
    map_tensors,
    resize,
    storage_at,
)
from ptxemu_hooks.torch.runtime import WRITES

REPLAY = runtime.immortal("CUDAGraph.replay")


class Node(NamedTuple):
    operator: Operator
    arguments: Arguments
    results: Any
    device: int


nodes: list[Node] = []


def by_address(tensor: torch.Tensor) -> torch.Tensor:
    """A graph keeps no tensor alive, and takes the numbers that the CPU's have when it is captured."""
    if not tensor.is_cuda:
        return tensor.clone()
    storage = tensor.untyped_storage()
    return alias_in(storage_at(storage.data_ptr(), tensor.device, storage.nbytes()), tensor)


def allocate_results(operator: Operator, arguments: Arguments) -> Any:
    """PyTorch's meta kernels know their shapes."""
    originals: dict[int, torch.Tensor] = {}

    def to_meta(tensor: torch.Tensor) -> torch.Tensor:
        if not tensor.is_cuda:
            return tensor
        meta = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
        originals[id(meta)] = tensor
        return meta

    def to_card(meta: torch.Tensor) -> torch.Tensor:
        tensor = originals.get(id(meta))
        if tensor is None:
            tensor = empty_on_card(tuple(meta.shape), meta.stride(), meta.dtype)
            runtime.accept_allocation(tensor)
        elif tensor.shape != meta.shape:
            resize(tensor, meta)
        return tensor

    metas = {name: map_tensors(to_meta, value) for name, value in arguments.items() if name != "generator"}
    if "device" in metas:
        metas["device"] = torch.device("meta")
    if "generator" in arguments:
        metas["generator"] = None
    return map_tensors(to_card, operator.overload(**metas))


def results_of(operator: Operator, arguments: Arguments) -> Any:
    """Many operators that work in place have no meta kernel, and need none."""
    written: list[Any] = [
        arguments.get(parameter.name) for parameter in operator.parameters if parameter.access & WRITES
    ]
    written = written[: len(operator.overload._schema.returns)]
    if operator.makes_results or not all(tensor.numel() for tensor in written):
        return allocate_results(operator, arguments)
    return tuple(written) if len(written) > 1 else next(iter(written), None)


def replay(handle: int, job: Any) -> None:
    """On a thread of the runtime's."""
    node = nodes[job[0]]
    try:
        with torch.cuda.device(node.device), torch._C._ExcludeDispatchKeyGuard(ABOVE_KERNELS):
            Run(handle, node.operator, node.arguments).compute(node.results)
    except Exception as error:  # on a card a bad index fails an assertion in the kernel
        message = f"aten::{node.operator.name} failed in a graph"
        runtime.fault(handle, runtime.FINDING_ASSERT, message.encode(), str(error).encode())


REPLAY_NODE = runtime.Compute(replay)


def record(operator: Operator, arguments: Arguments, stream: int) -> Any:
    if operator.synchronizes(arguments):
        torch.cuda.current_stream().synchronize()  # fails, and invalidates the capture, as on a card
    if any(isinstance(value, torch.Tensor) and compound.is_compound(value) for value in arguments.values()):
        raise NotImplementedError("ptxemu cannot capture an operator on sparse or nested tensors in a graph")
    results = results_of(operator, arguments)
    kept = {name: map_tensors(by_address, value) for name, value in arguments.items()}
    nodes.append(Node(operator, kept, map_tensors(by_address, results), torch._C._cuda_getDevice()))
    job = ctypes.c_uint64(len(nodes) - 1)
    routine = runtime.Routine(operator.c_name, REPLAY_NODE, ctypes.pointer(job), ctypes.sizeof(job))
    runtime.check(runtime.submit(stream, routine))
    return results


def install() -> None:
    launch = torch.cuda.CUDAGraph.replay

    @entry_point
    def replay_and_wait(graph: torch.cuda.CUDAGraph) -> None:
        """The nodes need the interpreter's lock, which the program's next wait might not give up."""
        with finalizers.postponed:
            launch(graph)
            runtime.wait_unseen(REPLAY)

    torch.cuda.CUDAGraph.replay = replay_and_wait
