"""Fixtures that build CUDA programs with nvcc and run them under ptxemu.

    def test_sum(build, run):
        outcome = run(build("engine/sum.cu", "-lineinfo"), "1000", options=["--workers", "1"])
        assert outcome.status == 0 and not outcome.findings

A source is named relative to this folder, and may include "case.h" from tests/cases.
"""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CASES = ROOT / "tests" / "cases"
HANG_S = 300
CARD_UNUSED = "ptxemu: note: the program never used the emulated card, so nothing was checked\n"


def pytest_addoption(parser):
    parser.addoption("--build-dir", type=Path, default=ROOT / "build", help="the CMake build to test")
    parser.addoption("--program-cache", type=Path, help="where to keep compiled programs")
    parser.addoption("--native", help="as for ptxemu run")


@dataclass
class Outcome:
    status: int  # negative for a signal
    stdout: str
    stderr: str
    findings: list = field(default_factory=list)

    @property
    def errors(self):
        return [finding for finding in self.findings if finding["severity"] == "error"]

    @property
    def warnings(self):
        return [finding for finding in self.findings if finding["severity"] == "warning"]


@cache
def version_of(compiler):
    if not shutil.which(compiler):
        pytest.fail(f"{compiler} is not on PATH; scripts/test installs what the tests need")
    return subprocess.run([compiler, "--version"], capture_output=True, check=True).stdout


def fingerprint(compiler, source, flags):
    """Covers the headers beside the source, and any flag that names a file."""
    inputs = [
        source,
        CASES / "case.h",
        *sorted(source.parent.glob("*.h")),
        *sorted(source.parent.glob("*.cuh")),
    ]
    inputs += [Path(flag) for flag in flags if os.path.isfile(flag)]
    digest = hashlib.sha256(version_of(compiler) + repr([str(source), flags]).encode())
    for path in inputs:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@pytest.fixture(scope="session")
def build_dir(pytestconfig):
    return pytestconfig.getoption("--build-dir").resolve()


@pytest.fixture(scope="session")
def build(pytestconfig, build_dir):
    """build(SOURCE, *FLAGS, suffix="", compiler="nvcc") gives the path of a cached output."""
    folder = (pytestconfig.getoption("--program-cache") or build_dir / "program-cache").resolve()
    folder.mkdir(parents=True, exist_ok=True)

    def build_source(source, *flags, suffix="", compiler="nvcc"):
        source, flags = (HERE / source).resolve(), [str(flag) for flag in flags]
        output = folder / f"{source.stem}-{fingerprint(compiler, source, flags)}{suffix}"
        # Test files run side by side, and some want the same program.
        with output.with_name(f"{output.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not output.exists():
                unfinished = output.with_name(f"unfinished-{output.name}")
                command = [compiler, "-w", "-I", CASES, source, *flags, "-o", unfinished]
                done = subprocess.run(command, capture_output=True, text=True, check=False)
                assert done.returncode == 0, done.stdout + done.stderr
                unfinished.replace(output)
        return output

    return build_source


@pytest.fixture(scope="session")
def environment(pytestconfig):
    """The caller's, less whatever would steer ptxemu."""
    steering = ("PTXEMU_", "CUDA_VISIBLE_DEVICES", "CUDA_LAUNCH_BLOCKING")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(steering)}
    native = pytestconfig.getoption("--native")
    return kept | ({"PTXEMU_NATIVE": native} if native else {})


@pytest.fixture
def ptxemu(build_dir, environment, tmp_path):
    """ptxemu(*WORDS, env=None, cwd=None, stdin="") calls the command, by default in an empty folder."""

    def call(*words, env=None, cwd=None, stdin="", command=build_dir / "bin" / "ptxemu"):
        done = subprocess.run(
            [command, *map(str, words)],
            # tests/isa/recorder.c logs the test's name.
            env={**environment, "PYTEST_CURRENT_TEST": os.environ["PYTEST_CURRENT_TEST"], **(env or {})},
            cwd=cwd or tmp_path,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=HANG_S,
            check=False,
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    return call


@pytest.fixture
def run(ptxemu, tmp_path):
    """run(PROGRAM, *ARGUMENTS, options=(), ...) is `ptxemu run`, with the report read into `findings`."""

    def run_program(program, *arguments, options=(), **how):
        path = tmp_path / "report.json"
        path.unlink(missing_ok=True)
        outcome = ptxemu("run", "--report", path, *options, program, *arguments, **how)
        assert path.exists(), outcome.stderr
        report = json.loads(path.read_text())
        assert report["version"] == 1
        outcome.findings = report["findings"]
        return outcome

    return run_program
