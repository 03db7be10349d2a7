"""JAX and Pallas, as pip installs them."""

import pytest
from python_programs import CHECKS, check_packages_go_on, report_of_overrun, run_scenarios
from wheels import python, variables  # noqa: F401

# ruff: noqa: F811


@pytest.mark.parametrize("program", ["jax_models", "pallas_kernels"])
def test_results_are_right(run, python, variables, program):
    outcome = run_scenarios(run, python, program, options=CHECKS, env=variables)
    assert all("runs from its PTX" in finding["message"] for finding in outcome.findings)


@pytest.mark.parametrize(("backend", "place"), [("pallas", " in fill\n"), ("mosaic", "@mosaic-write")])
def test_overrun_is_reported(run, python, variables, backend, place):
    assert place in report_of_overrun(run, python, backend, variables)


def test_tests_go_on_after_a_fault(run, python, variables, tmp_path):
    check_packages_go_on(run, tmp_path, python, ["jax"], variables)


def test_cudnn_works_for_nobody(run, python, variables):
    program = """import ctypes, jax
jax.devices()
assert ctypes.CDLL("libcudnn.so.9").cudnnCreate(ctypes.byref(ctypes.c_void_p())) != 0
print("refused", flush=True)
x = jax.numpy.ones((1, 64, 2, 64), "bfloat16")
jax.nn.dot_product_attention(x, x, x, implementation="cudnn").block_until_ready()
"""
    outcome = run(python, "-c", program, env=variables)
    assert (outcome.status, outcome.stdout) == (1, "refused\n")
    assert {finding["message"] for finding in outcome.errors} == {"cuDNN cannot run under ptxemu"}


def test_a_run_on_the_cpu_backend_says_so(run, python, variables):
    outcome = run(python, "-c", "import jax; jax.numpy.ones(3) + 1", env=variables | {"JAX_PLATFORMS": "cpu"})
    assert outcome.status == 0 and "never used the emulated card" in outcome.stderr
