"""Takes an operator's call to the right device and stream, and waits for its turn there."""

from __future__ import annotations

import ctypes
from typing import Any

import torch

from ptxemu_hooks.torch import capture, finalizers, runtime
from ptxemu_hooks.torch.operator import Arguments, Operator
from ptxemu_hooks.torch.run import ABOVE_KERNELS, Run


def devices_of(operator: Operator, arguments: Arguments) -> set[int]:
    """The CPU is -1. Its tensors of no dimensions are numbers, which any device can read."""
    devices = set()
    for parameter in operator.parameters:
        value = arguments.get(parameter.name)
        for tensor in value if isinstance(value, list) else (value,):
            if not isinstance(tensor, torch.Tensor):
                continue
            device = tensor.get_device()
            if device >= 0 or (
                not parameter.may_be_on_cpu and (tensor.dim() or parameter.access & runtime.WRITES)
            ):
                devices.add(device)
    if "device" in arguments:  # of a factory
        index = arguments["device"].index
        devices.add(torch._C._cuda_getDevice() if index is None else index)
    return devices


def call_on_several_devices(operator: Operator, arguments: Arguments, devices: set[int]) -> Any:
    if operator.name.startswith("_foreach_"):  # PyTorch's loop over the tensors
        return operator.overload._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, **arguments)
    names = " and ".join(
        "cpu" if device < 0 else f"cuda:{device}" for device in sorted(devices, reverse=True)[:2]
    )
    raise RuntimeError(
        f"Expected all tensors to be on the same device, but found at least two devices, {names}! "
        f"(when checking the arguments of aten::{operator.name})"
    )


def call_in_turn(operator: Operator, arguments: Arguments) -> Any:
    stream, handle, is_complete = runtime.current_stream(), ctypes.c_void_p(), False
    with finalizers.postponed:
        try:
            runtime.check(runtime.begin(operator.c_name, stream, handle))
            if not handle.value:
                return capture.record(operator, arguments, stream)
            run = Run(handle.value, operator, arguments)
            result = run.compute()
            is_complete = True
        finally:
            if handle.value:
                runtime.check(runtime.end(handle, is_complete))
    run.finish()
    if operator.synchronizes(arguments):
        torch.cuda.current_stream().synchronize()
    return result


def call_operator(operator: Operator, arguments: Arguments) -> Any:
    devices = devices_of(operator, arguments)
    if len(devices) > 1:
        return call_on_several_devices(operator, arguments, devices)
    previous = torch._C._cuda_exchangeDevice(devices.pop() if devices else -1)
    try:
        with torch._C._ExcludeDispatchKeyGuard(ABOVE_KERNELS):
            return call_in_turn(operator, arguments)
    finally:
        torch._C._cuda_maybeExchangeDevice(previous)
