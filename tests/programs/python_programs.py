"""Runs the programs and the test suites of python/, for the tests of Python's packages."""

import re
from pathlib import Path
from xml.etree import ElementTree

from conftest import HERE

CHECKS = ["--check", "memory,sync,race,init"]


def run_scenarios(run, python, name, **how):
    """Gives the outcome, once every scenario has passed."""
    program = HERE / "python" / f"{name}.py"
    outcome = run(python, program, **how)
    scenarios = re.findall(r"@scenario\ndef (\w+)", program.read_text())
    passed = re.findall(r"^passed (\w+)$", outcome.stdout, re.MULTILINE)
    assert (passed, outcome.status) == (scenarios, 0), outcome.stdout + outcome.stderr
    return outcome


def report_of_overrun(run, python, package, env):
    outcome = run(python, HERE / "python" / "overruns.py", package, env=env)
    [finding] = outcome.errors
    assert (finding["kind"], finding["buffer"]["size"]) == ("out-of-bounds", 4000)
    return outcome.stderr


def run_suite(run, folder, python, name, *arguments, **how):
    """Checks that each test ends as its name says. Gives the outcome, and the report of each test."""
    suite, results = Path(folder, "test_suite.py"), Path(folder, "results.xml")
    suite.write_text((HERE / "python" / f"{name}.py").read_text())
    outcome = run(python, "-m", "pytest", suite, f"--junitxml={results}", *arguments, **how)
    reports = {}
    for case in ElementTree.parse(results).iter("testcase"):
        endings = {"passes": [], "fails": ["failure"], "errs": ["error"], "xfails": ["skipped"]}
        test = case.get("name")
        assert [ending.tag for ending in case] == endings[test.split("_")[1]], test + outcome.stdout
        reports[test] = "".join(case.itertext())
    return outcome, reports


def check_packages_go_on(run, folder, python, packages, env):
    env = env | {"PACKAGES": " ".join(packages)}
    outcome, reports = run_suite(run, folder, python, "suite_for_packages", env=env)
    assert (outcome.status, len(reports)) == (1, 4 * len(packages))
    for test, report in reports.items():
        assert ("0 bytes past the end of a 400-byte buffer" in report) == ("_fails_" in test), report
    return reports
