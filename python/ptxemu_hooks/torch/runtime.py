"""The private calls of ptxemu's runtime, which runtime/abi/tensors.h and routine.h describe."""

from __future__ import annotations

import ctypes
import functools
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

import torch

from ptxemu_hooks.torch import finalizers

# enum routine_access
READS, MAY_READ, WRITES = 1, 2, 4
# enum finding_kind
FINDING_ASSERT = 6

Compute = ctypes.CFUNCTYPE(None, c_void_p, POINTER(c_uint64))


class Routine(ctypes.Structure):
    _fields_ = (
        ("call", c_void_p),
        ("compute", Compute),
        ("job", POINTER(c_uint64)),
        ("job_bytes", c_size_t),
        ("is_awaited", c_bool),
    )


class Statistic(ctypes.Structure):
    _fields_ = tuple((name, c_int64) for name in ("current", "peak", "allocated", "freed"))


class Statistics(ctypes.Structure):
    _fields_ = (
        ("allocations", Statistic),
        ("requested_bytes", Statistic),
        ("rounded_bytes", Statistic),
        ("byte_limit", c_uint64),
    )


# Calls through the first keep the interpreter's lock. Those that may wait go through the second.
QUICK, SLOW = ctypes.PyDLL(None), ctypes.CDLL(None)


def declare(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library[name]
    function.restype, function.argtypes = result, parameters
    return function


def address_of(name: str) -> int | None:
    return ctypes.cast(SLOW[name], c_void_p).value


statistics = declare(QUICK, "ptxemu_tensor_statistics", POINTER(Statistics), c_int)
pin_place = declare(QUICK, "ptxemu_tensor_pin_place", None)
unpin_place = declare(QUICK, "ptxemu_tensor_unpin_place", None)
begin = declare(SLOW, "ptxemu_operator_begin", c_int, c_void_p, c_void_p, POINTER(c_void_p))
end = declare(SLOW, "ptxemu_operator_end", c_int, c_void_p, c_bool)
reach = declare(QUICK, "ptxemu_operator_reach", c_void_p, c_void_p, c_void_p, c_void_p, c_void_p, c_uint32)
find_unwritten = declare(QUICK, "ptxemu_operator_find_unwritten", c_bool, c_void_p, c_uint64, c_void_p)
leave_unwritten = declare(
    QUICK, "ptxemu_operator_leave_unwritten", None, c_void_p, c_void_p, c_uint64, c_void_p
)
submit = declare(SLOW, "ptxemu_math_submit", c_int, c_void_p, POINTER(Routine))
report = declare(QUICK, "ptxemu_math_report", None, c_int, c_int, c_char_p, c_char_p)
fault = declare(QUICK, "ptxemu_routine_fault", None, c_void_p, c_int, c_char_p, c_char_p)
_describe = declare(QUICK, "ptxemu_tensor_describe", None, c_void_p, c_void_p)
_layout = declare(QUICK, "ptxemu_tensor_layout", c_void_p, c_char_p, c_uint32, c_uint32, c_void_p, c_void_p)
_strdup = declare(QUICK, "strdup", c_void_p, c_char_p)
_error_string = declare(QUICK, "cudaGetErrorString", c_char_p, c_int)


@functools.cache
def immortal(name: str) -> int:
    """Findings may come after Python has ended."""
    return int(_strdup(name.encode()))


@functools.cache
def layout(dtype: torch.dtype, shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    numbers, name = c_int64 * len(shape), str(dtype).removeprefix("torch.")
    return int(_layout(name.encode(), dtype.itemsize, len(shape), numbers(*shape), numbers(*strides)))


@functools.cache
def elements_spanned(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    return 0 if 0 in shape else 1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))


def accept_allocation(tensor: torch.Tensor) -> None:
    """Gives findings its shape. PyTorch does not notice by itself when our allocator has failed."""
    address = tensor.data_ptr()
    if address:
        _describe(address, layout(tensor.dtype, tensor.shape, tensor.stride()))
    elif tensor.numel():
        free, total = torch.cuda.mem_get_info(tensor.device)
        raise torch.OutOfMemoryError(
            f"CUDA out of memory. Tried to allocate {tensor.untyped_storage().nbytes()} bytes. "
            f"GPU {tensor.get_device()} has a total capacity of {total} bytes, of which {free} are free."
        )


def check(error: int) -> None:
    if error:
        failure = torch.AcceleratorError(f"CUDA error: {_error_string(error).decode()}")
        failure.error_code = error
        raise failure


def current_stream() -> int:
    return int(torch._C._cuda_getCurrentRawStream(torch._C._cuda_getDevice()))


def wait_unseen(call: int) -> None:
    """Waits for the current stream, in a way that orders nothing for the race check."""
    handle = c_void_p()
    with finalizers.postponed:
        check(begin(call, current_stream(), handle))
        if handle.value:
            end(handle, False)
