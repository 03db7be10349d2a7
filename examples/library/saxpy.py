"""Calls a kernel like an ordinary function on NumPy arrays, and then with a bug."""

from pathlib import Path

import numpy as np

import ptxemu

kernels = ptxemu.load(Path(__file__).with_name("saxpy.ptx"), gpu="a100")
x = np.arange(1000, dtype=np.float32)
y = np.ones_like(x)

kernels.saxpy(x.size, 2.0, x, y, grid=4, block=256)
print("agrees with NumPy:", np.array_equal(y, 2 * x + 1))

try:
    kernels.saxpy(x.size + 1, 2.0, x, y, grid=4, block=256)
except ptxemu.FindingError as error:
    print(error)
