"""Ordinary JAX on the emulated card, against JAX's CPU backend."""

import os

import jax
import jax.numpy as jnp
import numpy as np
from scenarios import floats, main, rng, scenario

os.environ["XLA_FLAGS"] = "--xla_cpu_enable_fast_min_max=false"  # must not displace ptxemu's
CPU = jax.devices("cpu")[0]


def agree(function, *inputs, tolerance=1e-4):
    results = jax.jit(function)(*inputs)
    with jax.default_device(CPU):
        expected = jax.jit(function)(*inputs)
    for result, wanted in zip(jax.tree.leaves(results), jax.tree.leaves(expected), strict=True):
        assert (result.device.platform, wanted.device.platform) == ("gpu", "cpu")
        result, wanted = (np.asarray(each).astype(np.complex128) for each in (result, wanted))
        np.testing.assert_allclose(result, wanted, rtol=tolerance, atol=tolerance)


TF32 = 3e-2  # a card's default precision for products


@scenario
def elementwise_and_reductions():
    agree(lambda x: (jax.nn.softmax(x), jnp.cumsum(x, 1), x.argmax(0), jnp.tanh(x).sum()), floats(20, 300))


@scenario
def products():
    agree(jnp.matmul, floats(64, 96), floats(96, 48), tolerance=TF32)
    agree(lambda a, b: jnp.matmul(a, b, precision="highest"), floats(3, 33, 20), floats(3, 20, 17))
    agree(jnp.matmul, floats(64, 64, dtype=jnp.bfloat16), floats(64, 64, dtype=jnp.bfloat16), tolerance=TF32)
    agree(jnp.matmul, floats(9, 8) + 1j * floats(9, 8), floats(8, 7) + 0j, tolerance=TF32)


@scenario
def gradient_of_a_convolutional_net():
    def loss(weights, images):
        features = jax.nn.relu(jax.lax.conv(images, weights["filters"], (2, 2), "SAME"))
        pooled = jax.lax.reduce_window(features, -jnp.inf, jax.lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
        return -jax.nn.log_softmax(pooled.reshape(2, -1) @ weights["dense"])[:, 0].mean()

    weights = {"filters": floats(4, 3, 3, 3) / 5, "dense": floats(36, 5) / 6}
    agree(jax.value_and_grad(loss, (0, 1)), weights, floats(2, 3, 12, 12), tolerance=TF32)


@scenario
def attention():
    agree(jax.nn.dot_product_attention, *(floats(1, 16, 2, 16) for _ in range(3)), tolerance=TF32)


@scenario
def loops_and_branches():
    def step(state, x):
        state = jax.lax.cond(x.sum() > 0, jnp.tanh, jnp.cos, state + x)
        return state, state.sum()

    agree(jax.grad(lambda xs: jax.lax.scan(step, jnp.zeros(8), xs)[1].sum()), floats(6, 8))
    agree(lambda x: jax.lax.while_loop(lambda x: x.sum() < 100, lambda x: 2 * x, x * x), floats(5))


@scenario
def random_numbers():
    def draw(seed):
        first, second = jax.random.split(jax.random.key(seed))
        return jax.random.normal(first, (500,)), jax.random.permutation(second, 50)

    agree(draw, 7)


@scenario
def sorting_and_indexing():
    def rearrange(x, at):
        return jnp.sort(x), jax.lax.top_k(x, 3), x[at], jnp.zeros(10).at[at].add(1)

    agree(rearrange, floats(40000), rng.integers(0, 10, 50))


@scenario
def fourier_transforms():
    agree(lambda x: (jnp.fft.rfft(x), jnp.fft.ifft2(x)), floats(8, 16))


SQUARE = floats(12, 12)
POSITIVE = SQUARE @ SQUARE.T + 12 * np.eye(12, dtype=np.float32)


@scenario
def linear_systems():
    agree(lambda a, b: (jnp.linalg.solve(a, b), jnp.linalg.slogdet(a)[1]), POSITIVE, floats(12, 3))
    agree(jnp.linalg.inv, np.stack([POSITIVE, 2 * POSITIVE]))


@scenario
def factorisations():
    agree(jnp.linalg.cholesky, POSITIVE)
    agree(lambda a: jnp.abs(jnp.linalg.qr(a)[1]), SQUARE)


@scenario
def spectra():
    agree(jnp.linalg.eigvalsh, POSITIVE)
    agree(jnp.linalg.svdvals, SQUARE)


main()
