"""Pallas kernels, through Triton and through Mosaic GPU."""

import functools

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu, triton
from jax.experimental.pallas.ops.gpu import attention, hopper_matmul_mgpu
from scenarios import floats, main, scenario


def add_in_blocks(compiler_params):
    def add(x, y, out):
        out[...] = x[...] + y[...]

    x, y = floats(512), floats(512)
    block = pl.BlockSpec((128,), lambda i: (i,))
    call = pl.pallas_call(
        add,
        jax.ShapeDtypeStruct(x.shape, x.dtype),
        grid=(4,),
        in_specs=[block, block],
        out_specs=block,
        compiler_params=compiler_params,
    )
    np.testing.assert_array_equal(call(x, y), x + y)


@scenario
def triton_add():
    add_in_blocks(triton.CompilerParams())


@scenario
def triton_attention():
    q, k, v = (floats(1, 64, 1, 32, dtype=np.float16) for _ in range(3))
    result = attention.mha(q, k, v, None, sm_scale=0.25)
    weights = np.exp(0.25 * q[0, :, 0].astype(float) @ k[0, :, 0].T)
    np.testing.assert_allclose(
        result[0, :, 0], weights / weights.sum(1, keepdims=True) @ v[0, :, 0], atol=1e-2
    )


@scenario
def mosaic_add():
    add_in_blocks(mosaic_gpu.CompilerParams())


@scenario
def mosaic_matmul():
    a, b = floats(128, 128, dtype=np.float16), floats(128, 128, dtype=np.float16)
    config = hopper_matmul_mgpu.TuningConfig(tile_m=64, tile_n=64, tile_k=64, max_concurrent_steps=2)
    result = jax.jit(functools.partial(hopper_matmul_mgpu.matmul, c=None, config=config))(a, b)
    np.testing.assert_allclose(result, a.astype(float) @ b, atol=5e-2)


main()
