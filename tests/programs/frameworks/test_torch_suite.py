"""The pytest plugin, with PyTorch."""

from python_programs import check_packages_go_on
from wheels import python, variables  # noqa: F401


def test_tests_go_on_after_a_fault(run, python, variables, tmp_path):  # noqa: F811
    check_packages_go_on(run, tmp_path, python, ["torch"], variables)
