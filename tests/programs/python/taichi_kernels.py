"""Taichi's CUDA backend."""

import numpy as np
import taichi as ti
from scenarios import floats, main, scenario

ti.init(arch=ti.cuda, enable_fallback=False, offline_cache=False)


@scenario
def field_and_reduction():
    host, field = floats(40, 50), ti.field(ti.f32, (40, 50))
    field.from_numpy(host)

    @ti.kernel
    def sum_of_squares() -> ti.f32:
        total = 0.0
        for i, j in field:
            total += field[i, j] ** 2
        return total

    np.testing.assert_allclose(sum_of_squares(), (host**2).sum(), rtol=1e-4)


@scenario
def stencil_on_arrays():
    @ti.kernel
    def differences(values: ti.types.ndarray(), out: ti.types.ndarray()):
        for i in out:
            out[i] = values[i + 1] - values[i]

    values, out = floats(301), np.zeros(300, np.float32)
    differences(values, out)
    np.testing.assert_array_equal(out, np.diff(values))


main()
