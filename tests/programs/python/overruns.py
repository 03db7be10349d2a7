"""Writes past the end of an array, with the package that is named. The lines that tests expect have tags."""

import sys

import numpy as np

DEBUG = "debug" in sys.argv
KERNEL = r"""
__device__ void put(float *values, int i)
{
    values[i] = 1;  // @string-write
}

extern "C" __global__ void fill(float *values)
{
    put(values, blockIdx.x * blockDim.x + threadIdx.x);  // @string-call
}
"""


def with_numba():
    from numba import cuda

    @cuda.jit(device=True)
    def put(values, i):
        values[i] = 1  # @numba-write

    @cuda.jit(debug=DEBUG, opt=not DEBUG)
    def fill(values):
        i = cuda.grid(1)
        put(values, i)  # @numba-call

    values = cuda.device_array(1000, np.float32)  # @numba-allocation
    fill[4, 256](values)
    cuda.synchronize()


def with_cupy():
    import cupy

    values = cupy.empty(1000, np.float32)  # @cupy-allocation
    cupy.RawKernel(KERNEL, "fill", options=("-G",) if DEBUG else ())((4,), (256,), (values,))
    cupy.cuda.Device().synchronize()


def with_pycuda():
    import pycuda.autoinit
    from pycuda import compiler, gpuarray

    values = gpuarray.empty(1000, np.float32)  # @pycuda-allocation
    compiler.SourceModule(KERNEL).get_function("fill")(values, grid=(4, 1), block=(256, 1, 1))
    pycuda.autoinit.context.synchronize()


def with_core():
    from cuda import core

    device = core.Device()
    device.set_current()
    code = core.Program(KERNEL, "c++", core.ProgramOptions(name="fill.cu", arch="sm_90")).compile("cubin")
    stream = device.create_stream()
    values = device.allocate(4000, stream=stream)  # @core-allocation
    core.launch(stream, core.LaunchConfig(grid=4, block=256), code.get_kernel("fill"), values)
    stream.sync()


def with_warp():
    import warp as wp

    @wp.kernel
    def fill(values: wp.array(dtype=float)):
        values[wp.tid()] = 1.0  # @warp-write

    values = wp.empty(1000, dtype=float, device="cuda")
    wp.launch(fill, 1024, [values], device="cuda")
    wp.synchronize()


def with_pallas():
    import jax
    from jax.experimental import pallas as pl
    from jax.experimental.pallas import triton

    def fill(values):
        values[pl.ds(256 * pl.program_id(0), 256)] = jax.numpy.ones(256)

    shape = jax.ShapeDtypeStruct((1000,), np.float32)
    pl.pallas_call(fill, shape, grid=4, compiler_params=triton.CompilerParams())().block_until_ready()


def with_mosaic():
    import jax
    from jax.experimental.pallas import mosaic_gpu

    def fill(values):
        values[jax.lax.axis_index("x")] = np.float32(1)  # @mosaic-write

    shape = jax.ShapeDtypeStruct((1000,), np.float32)
    mosaic_gpu.kernel(fill, out_shape=shape, grid=(1024,), grid_names=("x",))().block_until_ready()


globals()["with_" + sys.argv[1]]()
