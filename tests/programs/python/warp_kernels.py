"""NVIDIA Warp, from its wheel."""

import numpy as np
import warp as wp
from scenarios import floats, main, rng, scenario

wp.config.log_level = wp.LOG_WARNING
wp.set_device("cuda")


@wp.kernel
def sum_of_squares(values: wp.array(dtype=float), total: wp.array(dtype=float)):
    wp.atomic_add(total, 0, values[wp.tid()] ** 2.0)


@wp.kernel
def row_sums(rows: wp.array2d(dtype=float), sums: wp.array(dtype=float)):
    wp.tile_store(sums, wp.tile_sum(wp.tile_load(rows[wp.tid()], shape=96)), offset=wp.tid())


@wp.kernel
def product(a: wp.array2d(dtype=float), b: wp.array2d(dtype=float), out: wp.array2d(dtype=float)):
    wp.tile_store(out, wp.tile_matmul(wp.tile_load(a, shape=(16, 8)), wp.tile_load(b, shape=(8, 16))))


@wp.kernel
def count_neighbours(grid: wp.uint64, points: wp.array(dtype=wp.vec3), counts: wp.array(dtype=int)):
    for other in wp.hash_grid_query(grid, points[wp.tid()], 1.0):
        if wp.length(points[other] - points[wp.tid()]) < 1.0:
            counts[wp.tid()] += 1


@scenario
def gradient():
    host = floats(300)
    values, total = wp.array(host, requires_grad=True), wp.zeros(1, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(sum_of_squares, 300, [values, total])
    tape.backward(total)
    np.testing.assert_allclose(total.numpy(), host @ host, rtol=1e-5)
    np.testing.assert_allclose(values.grad.numpy(), 2 * host, rtol=1e-5)


@scenario
def graph():
    values, total = wp.ones(10), wp.zeros(1)
    with wp.ScopedCapture() as capture:
        wp.launch(sum_of_squares, 10, [values, total])
    for _ in range(3):
        wp.capture_launch(capture.graph)
    assert total.numpy() == 30


@scenario
def tiles():
    rows, sums = floats(5, 96), wp.empty(5)
    wp.launch_tiled(row_sums, dim=5, inputs=[wp.array(rows), sums], block_dim=64)
    np.testing.assert_allclose(sums.numpy(), rows.sum(1), atol=1e-4)
    a, b, out = floats(16, 8), floats(8, 16), wp.empty((16, 16))
    wp.launch_tiled(product, dim=1, inputs=[wp.array(a), wp.array(b), out], block_dim=64)
    np.testing.assert_allclose(out.numpy(), a @ b, atol=1e-4)


@scenario
def built_in_kernels():
    host = rng.integers(0, 100, 1000, np.int32)
    sums = wp.empty(1000, int)
    wp.utils.array_scan(wp.array(host), sums)
    np.testing.assert_array_equal(sums.numpy(), host.cumsum())


@scenario
def hash_grid():
    host = floats(200, 3)
    points, counts, grid = wp.array(host, wp.vec3), wp.zeros(200, int), wp.HashGrid(16, 16, 16)
    grid.build(points, 1.0)
    wp.launch(count_neighbours, 200, [grid.id, points, counts])
    np.testing.assert_array_equal(counts.numpy(), (np.linalg.norm(host - host[:, None], axis=2) < 1).sum(1))


main()
