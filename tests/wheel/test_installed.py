"""Runs in the minimal system, under the wheel's command."""

import ctypes

import numpy as np
import pytest

import ptxemu


def test_api_compiles_with_the_wheels_of_nvcc(tmp_path):
    (tmp_path / "twice.cu").write_text("__global__ void twice(float *x) { x[threadIdx.x] *= 2; }")
    x = np.arange(3, dtype=np.float32)
    ptxemu.load(tmp_path / "twice.cu").twice(x, grid=1, block=3)
    assert list(x) == [0, 2, 4]


@pytest.mark.ptxemu_expect
def test_plugin_is_loaded(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("ptxemu_hooks.pytest_plugin")
    ctypes.CDLL("libcudart.so.13").cudaFree(ctypes.c_void_p(64))
