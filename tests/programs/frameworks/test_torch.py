"""PyTorch from PyPI: its operators on the CPU, and the program's kernels emulated."""

import re
from pathlib import Path

import pytest
from debugging import expect_in_order
from python_programs import CHECKS
from wheels import HERE, line_of, python, variables  # noqa: F401

MISTAKES, EXTENSION = HERE / "torch_mistakes.py", HERE / "torch_extension.py"


@pytest.fixture
def run_checked(run, python, variables):  # noqa: F811
    def run_program(program, *names, options=()):
        return run(python, program, *names, options=[*CHECKS, *options], env=variables)

    return run_program


def place_of(frames):
    return Path(frames[0]["file"]).resolve(), frames[0]["line"]


def tagged(tag, program=MISTAKES):
    return program, line_of(program, tag)


@pytest.mark.parametrize("name", ["operators", "kernels", "language_model"])
def test_right_programs_agree_with_the_cpu_and_are_clean(run_checked, name):
    program = HERE / f"torch_{name}.py"
    outcome = run_checked(program, options=["--devices", "2"])
    scenarios = re.findall(r"@scenario\ndef (\w+)", program.read_text())
    assert outcome.stdout.splitlines() == [f"passed {name}" for name in scenarios], outcome.stderr
    assert (outcome.status, outcome.findings) == (0, [])


def test_table_of_operators(run_checked):
    outcome = run_checked(HERE / "torch_opinfo.py")
    agreeing, entries = map(int, re.search(r"(\d+) of (\d+) entries agree", outcome.stdout).groups())
    assert entries > 600 and agreeing >= 0.99 * entries, outcome.stdout
    assert not outcome.findings


def test_operators_are_checked(run_checked):
    outcome = run_checked(MISTAKES, "sum_of_unwritten", "unwritten_after_moves", "missing_wait_stream")
    unwritten, moved, race = outcome.findings
    assert (unwritten["kind"], place_of(unwritten["stack"])) == ("uninitialized", tagged("sum"))
    assert place_of(unwritten["buffer"]["allocated"]) == tagged("empty")
    assert unwritten["buffer"]["tensor"] == {"type": "float32", "shape": [10, 10], "index": [9, 0]}
    assert (moved["kind"], place_of(moved["stack"])) == ("uninitialized", tagged("nested"))
    assert moved["buffer"]["tensor"] == {"type": "float64", "shape": [110], "index": [10]}
    assert (race["kind"], place_of(race["stack"])) == ("race", tagged("unordered"))
    assert place_of(race["other"]["stack"]) == tagged("side")


def test_a_fault_is_a_finding_and_an_exception(run_checked):
    outcome = run_checked(MISTAKES, "overrun")
    [finding] = outcome.findings
    assert (finding["kind"], place_of(finding["stack"])) == ("out-of-bounds", tagged("store"))
    assert place_of(finding["buffer"]["allocated"]) == tagged("result")
    assert "that is index [4, 0] of a float16 tensor of shape [4, 32]" in outcome.stderr
    expect_in_order(outcome.stdout, "raised CUDA error: an illegal memory access", "passed overrun")
    assert outcome.status == 1


def test_tensors_of_a_graph_have_bounds(run_checked):
    [finding] = run_checked(MISTAKES, "overrun_in_graph").findings
    assert (finding["kind"], place_of(finding["buffer"]["allocated"])) == (
        "out-of-bounds",
        tagged("captured"),
    )


def test_extension(run_checked):
    outcome = run_checked(EXTENSION)
    expect_in_order(outcome.stdout, "passed each_type", "passed gradients", "FAILED overrun")
    [finding] = outcome.findings
    assert place_of(finding["stack"]) == tagged("load", EXTENSION.with_suffix(".cu"))
    assert place_of(finding["buffer"]["allocated"]) == tagged("call", EXTENSION)
    assert finding["buffer"]["tensor"] == {"type": "float32", "shape": [3, 5], "index": [3, 0]}


def test_gdb_stops_in_a_triton_kernel(ptxemu, python, variables):  # noqa: F811
    commands = [
        "-ex",
        f"break {MISTAKES.name}:{line_of(MISTAKES, 'store')}",
        "-ex",
        "continue",
        "-ex",
        "kill",
    ]
    outcome = ptxemu("gdb", "-batch", *commands, python, MISTAKES, "sum_of_unwritten", env=variables)
    expect_in_order(outcome.stdout, "Breakpoint 1, ", "fill", "@store")
