"""Calls the runtime as the PyTorch hook does, without PyTorch. Needs only the standard library."""

import ctypes
from ctypes import byref, c_int64, c_size_t, c_uint64, c_void_p

READS, WRITES, NON_BLOCKING = 1, 4, 1
NAME = b"operator"
runtime = ctypes.CDLL(None)
runtime.ptxemu_tensor_allocate.restype = runtime.ptxemu_tensor_layout.restype = c_void_p
runtime.ptxemu_operator_reach.restype = c_void_p
pool = 0, c_uint64(1), c_uint64(2)


def layout(sizes, strides):
    numbers = c_int64 * len(sizes)
    return c_void_p(runtime.ptxemu_tensor_layout(b"int32", 4, len(sizes), numbers(*sizes), numbers(*strides)))


def allocate(sizes, strides):
    tensor = c_void_p(runtime.ptxemu_tensor_allocate(c_size_t(48), 0, None))
    runtime.ptxemu_tensor_describe(tensor, layout(sizes, strides))
    return tensor


def operate(tensor, count, access, stream=None):
    run = c_void_p()
    assert runtime.ptxemu_operator_begin(NAME, stream, byref(run)) == 0
    elements = runtime.ptxemu_operator_reach(run, NAME, tensor, layout([count], [1]), access)
    if elements and access & WRITES:
        ctypes.memset(elements, 0, 4 * count)
    return runtime.ptxemu_operator_end(run, True)


by_columns = allocate([3, 4], [1, 3])  # @allocate
operate(by_columns, 7, WRITES)
operate(by_columns, 7, READS)
operate(by_columns, 12, READS)  # @unwritten

side = c_void_p()
runtime.cudaStreamCreateWithFlags(byref(side), NON_BLOCKING)
operate(by_columns, 1, WRITES, side)  # @unordered

runtime.ptxemu_tensor_open_pool(*pool)
pooled = allocate([12], [1])
runtime.ptxemu_tensor_close_pool(*pool)
runtime.ptxemu_tensor_free(pooled, c_size_t(48), 0, None)
print(operate(pooled, 12, WRITES))
runtime.ptxemu_tensor_release_pool(*pool)
print(operate(pooled, 12, WRITES))  # @freed
runtime.ptxemu_tensor_free(by_columns, c_size_t(48), 0, None)
