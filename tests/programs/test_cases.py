"""The programs in tests/cases. Each marks its bug with `// FINDING: KIND`, and is right with -DFIXED=1.

Lines that begin `// NVCC:` and `// PTXEMU:` add flags. A case with no mark is a correct program.
A .sh or .py case is given the path of ptxemu, and exits 0 if ptxemu is right.
"""

import re
from pathlib import Path

import pytest

CASES = Path(__file__).resolve().parents[1] / "cases"
SOURCES = sorted(CASES.rglob("*.cu"))
SCRIPTS = sorted([*CASES.rglob("*.sh"), *CASES.rglob("*.py")])
# These are about the host's side, or about what ptxas does to optimised code.
OPTIMISED_ONLY = ("mathlibs", "robustness", "runtime", "values")
# -G makes no ld.global.nc.
NOT_WITH_G = ("restrict_output_aliases_input",)


def builds_of(sources):
    return [
        pytest.param(source, mode, id=source.stem + mode)
        for source in sources
        for mode in ["-lineinfo", "-G"]
        if mode != "-G" or (source.parent.name not in OPTIMISED_ONLY and source.stem not in NOT_WITH_G)
    ]


def directive(source, name):
    return " ".join(re.findall(rf"^// {name}: (.*)", source.read_text(), re.MULTILINE)).split()


def marks(source):
    return {
        (kind, str(source), number)
        for number, line in enumerate(source.read_text().splitlines(), 1)
        for kinds in re.findall(r"// FINDING: (\S+)", line)
        for kind in kinds.split("|")
    }


@pytest.mark.parametrize(("source", "mode"), builds_of(filter(marks, SOURCES)))
def test_bug_is_found_on_its_line(build, run, source, mode):
    outcome = run(build(source, mode, *directive(source, "NVCC")), options=directive(source, "PTXEMU"))
    assert outcome.status != 0
    found = {(error["kind"], error["file"], error["line"]) for error in outcome.errors}
    assert found & marks(source), outcome.stderr


@pytest.mark.parametrize(("source", "mode"), builds_of(SOURCES))
def test_correct_program_is_clean(build, run, source, mode):
    program = build(source, mode, "-DFIXED=1", *directive(source, "NVCC"))
    outcome = run(program, options=directive(source, "PTXEMU"))
    assert (outcome.status, outcome.errors) == (0, []), outcome.stderr


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_script_passes(build_dir, ptxemu, script):
    outcome = ptxemu(build_dir / "bin" / "ptxemu", command=script)
    assert outcome.status == 0, outcome.stdout + outcome.stderr
