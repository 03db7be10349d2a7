"""Warp, Taichi and tinygrad, as pip installs them."""

import pytest
from python_programs import CHECKS, check_packages_go_on, report_of_overrun, run_scenarios
from wheels import python, variables  # noqa: F401

# ruff: noqa: F811


@pytest.mark.parametrize("package", ["warp", "taichi", "tinygrad"])
def test_kernels_agree_with_numpy(run, python, variables, package):
    outcome = run_scenarios(run, python, f"{package}_kernels", options=CHECKS, env=variables)
    assert all("runs from its PTX" in finding["message"] for finding in outcome.findings)
    assert "never used" not in outcome.stderr


def test_overrun_in_warp_is_reported_on_its_python_line(run, python, variables):
    assert "@warp-write" in report_of_overrun(run, python, "warp", variables)


def test_tests_of_warp_go_on_after_a_fault(run, python, variables, tmp_path):
    check_packages_go_on(run, tmp_path, python, ["warp"], variables)
