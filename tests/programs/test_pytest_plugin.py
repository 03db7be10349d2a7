"""The pytest plugin, with a suite that calls the driver. Each package's tests have another."""

import sys
from pathlib import Path

import pytest
from python_programs import CHECKS, run_suite

OVERRUN = "ptxemu: error: out-of-bounds write of 4 bytes in number"
AT_IMPORT = """import ctypes
ctypes.CDLL("libcudart.so.13").cudaFree(ctypes.c_void_p(64))
def test_innocent():
    pass
"""


@pytest.mark.parametrize("options", [[], ["-s", "-Werror", "--strict-markers"], ["-n2"]], ids=" ".join)
def test_findings_fail_the_tests_that_caused_them(run, tmp_path, options):
    if "-n2" in options:
        pytest.importorskip("xdist")
    outcome, reports = run_suite(
        run, tmp_path, sys.executable, "suite_for_driver", "-rN", *options, options=CHECKS
    )
    assert (outcome.status, len(reports)) == (1, 22)
    assert "expects a finding of kind 'out-of-bounds'" in reports.pop("test_fails_for_lack_of_a_finding")
    assert "AssertionError: its own" in reports.pop("test_fails_its_own_assertion")
    assert "cuMemcpyDtoH_v2 returned 700" in reports["test_fails_with_an_exception"]
    for test, report in reports.items():
        assert report.count(OVERRUN) == test.startswith(("test_fails", "test_errs")), test
    assert outcome.stdout.count(OVERRUN + "\n") == 9
    assert "FindingWarning: ptxemu: warning: cuMemAlloc failed" in outcome.stdout
    assert [finding["count"] for finding in outcome.errors] == [9]


def test_expected_findings_do_not_fail_the_run(run, tmp_path):
    outcome, reports = run_suite(run, tmp_path, sys.executable, "suite_for_driver", "-k", "as_expected")
    assert (outcome.status, outcome.findings, len(reports)) == (0, [], 4)
    assert "1 finding suppressed" in outcome.stderr


def test_suppressed_findings_fail_no_test(run, tmp_path):
    (tmp_path / "known").write_text("version 1\ninvalid-free\n")
    (tmp_path / "test_free.py").write_text(AT_IMPORT.replace("\nctypes.", "\ndef test_free(): ctypes."))
    outcome = run(sys.executable, "-m", "pytest", options=["--suppress", "known"])
    assert outcome.status == 0 and "2 passed" in outcome.stdout


def test_an_error_at_import_fails_the_run_and_no_test(run, tmp_path):
    (tmp_path / "test_import.py").write_text(AT_IMPORT)
    outcome = run(Path(sys.executable).with_name("pytest"))
    assert (outcome.status, [finding["kind"] for finding in outcome.errors]) == (1, ["invalid-free"])
    assert "1 passed" in outcome.stdout and "FindingWarning: ptxemu: error" in outcome.stdout


def test_the_plugin_does_not_start_cuda(run, tmp_path):
    (tmp_path / "test_fork.py").write_text(
        "import ctypes, os\n"
        "def test_first(): pass\n"
        "def test_child_can_start_cuda():\n"
        "    if not os.fork(): os._exit(ctypes.CDLL('libcuda.so.1').cuInit(0))\n"
        "    assert os.wait()[1] == 0\n"
    )
    outcome = run(sys.executable, "-m", "pytest")
    assert outcome.status == 0 and "never used the emulated card" in outcome.stderr
