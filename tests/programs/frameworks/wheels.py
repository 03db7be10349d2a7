"""Fixtures for the tests that scripts/test-frameworks runs."""

import os
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent


@pytest.fixture(scope="session")
def python():
    path = os.environ.get("PYTHON_WITH_FRAMEWORKS")
    return Path(path) if path else pytest.skip("run scripts/test-frameworks, or set PYTHON_WITH_FRAMEWORKS")


@pytest.fixture(scope="session")
def variables(python, build_dir):
    """Compiled kernels are kept with the build, and programs find the scenarios' module."""
    cache = build_dir / "frameworks-cache" / python.parents[1].name
    return {
        "XDG_CACHE_HOME": str(cache),
        "PYTHONPYCACHEPREFIX": str(cache / "bytecode"),
        "PYTHONPATH": str(HERE.parent / "python"),
        "PATH": f"{python.parent}:{os.environ['PATH']}",
    }


def line_of(program, tag):
    lines = program.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith("@" + tag))
