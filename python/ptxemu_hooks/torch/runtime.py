"""The private calls of ptxemu's runtime, which runtime/abi/tensors.h and routine.h describe."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])

# enum routine_access
READS, MAY_READ, WRITES = 1, 2, 4
# enum finding_kind
FINDING_ASSERT, FINDING_UNSUPPORTED = 6, 14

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
    _fields_ = tuple((name, Statistic) for name in ("allocations", "requested_bytes", "rounded_bytes"))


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


def describe(tensor: torch.Tensor) -> None:
    _describe(tensor.data_ptr(), layout(tensor.dtype, tensor.shape, tensor.stride()))


def check(error: int) -> None:
    if error:
        failure = torch.AcceleratorError(f"CUDA error: {_error_string(error).decode()}")
        failure.error_code = error
        raise failure


def current_stream() -> int:
    return int(torch._C._cuda_getCurrentRawStream(torch._C._cuda_getDevice()))


def entry_point(function: Function) -> Function:
    """For a function that PyTorch calls. Findings are placed at the program's line, also in calls that give
    up the interpreter's lock; and Dynamo, the profiler and __torch_function__ do not see the inside."""

    @functools.wraps(function)
    def enter(*arguments: Any, **options: Any) -> Any:
        pin_place()
        is_profiled = torch._C._autograd._profiler_enabled()
        if is_profiled:
            torch._C._autograd._enable_record_function(False)
        try:
            with torch._C.DisableTorchFunction():
                return function(*arguments, **options)
        finally:
            if is_profiled:
                torch._C._autograd._enable_record_function(True)
            unpin_place()

    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(enter.__code__, frames._FrameExecStrategy(skip, skip))
    return enter  # type: ignore[return-value]
