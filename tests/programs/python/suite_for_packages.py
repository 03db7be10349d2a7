"""A user's suite, in which each package must go on after a fault with the array and kernel that it had.

PACKAGES names them. A package's function gives two: one numbers some of 100 elements, and one reads all.
"""

import os
import threading

import numpy as np
import pytest

threading.Thread(target=threading.Event().wait, daemon=True).start()  # as under xdist

KERNEL = 'extern "C" __global__ void number(int *values) { values[threadIdx.x] = threadIdx.x; }'


def with_numba():
    from numba import cuda

    @cuda.jit
    def number(values):
        values[cuda.threadIdx.x] = cuda.threadIdx.x

    values = cuda.to_device(np.zeros(100, np.int32))
    return lambda count: number[1, count](values), values.copy_to_host


def with_cupy():
    import cupy

    values, number = cupy.zeros(100, np.int32), cupy.RawKernel(KERNEL, "number")
    return lambda count: number((1,), (count,), (values,)), lambda: (values + 0).get()


def with_pycuda():
    import pycuda.autoprimaryctx  # noqa: F401
    from pycuda import compiler, gpuarray

    values = gpuarray.to_gpu(np.zeros(100, np.int32))
    number = compiler.SourceModule(KERNEL).get_function("number")
    return lambda count: number(values, block=(count, 1, 1)), values.get


def with_warp():
    import warp as wp

    @wp.kernel
    def number(values: wp.array(dtype=int)):
        values[wp.tid()] = wp.tid()

    values = wp.zeros(100, dtype=int, device="cuda")
    return lambda count: wp.launch(number, count, [values], device="cuda"), values.numpy


def with_torch():
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def number(values):
        tl.store(values + tl.program_id(0), tl.program_id(0))

    values = torch.zeros(100, dtype=torch.int32, device="cuda")
    return lambda count: number[(count,)](values), lambda: (values + 0).cpu().numpy()


def with_jax():
    import jax
    from jax.experimental import pallas as pl
    from jax.experimental.pallas import triton

    def number(values):
        values[pl.program_id(0)] = pl.program_id(0)

    zeros, results = jax.numpy.zeros(100, np.int32), []

    def launch(count):
        results.append(pl.pallas_call(number, zeros, grid=count, compiler_params=triton.CompilerParams())())

    return launch, lambda: np.asarray(results[-1] + zeros)


@pytest.fixture(scope="module", params=os.environ["PACKAGES"].split())
def package(request):
    return globals()["with_" + request.param]()


def test_fails_with_an_exception(package):
    number, read = package
    number(101)
    read()


def test_fails_without_waiting(package):
    number, _ = package
    number(101)


def test_passes_after_a_fault(package):
    number, read = package
    number(100)
    assert read().tolist() == list(range(100))


@pytest.mark.ptxemu_expect("out-of-bounds")
def test_passes_as_expected(package):
    number, read = package
    number(101)
    read()
