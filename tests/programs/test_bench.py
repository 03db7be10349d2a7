"""The benchmark's programs build and give right results. Nothing here looks at how long they take."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).resolve().parents[2] / "bench" / "run"


@pytest.fixture
def bench(build_dir, environment):
    """Builds with -O0, which is quicker, and so in a cache of its own."""
    folder = build_dir / "bench-test"
    folder.mkdir(exist_ok=True)
    if not (folder / "bin").is_symlink():
        (folder / "bin").symlink_to("../bin")

    def call(*words):
        return subprocess.run(
            [sys.executable, RUN, "--build-dir", folder, "--scale", "0.005", "--rounds", "1", *words],
            env={**environment, "NVCC_APPEND_FLAGS": "-O0"},
            capture_output=True,
            text=True,
            check=False,
        )

    return call


def first_cells(markdown):
    return re.findall(r"^\| (.*?) \| [0-9.]+ \|", markdown, re.MULTILINE)


def test_the_tcgen05_gemm_matches_its_twin(bench):
    assert first_cells(bench("blackwell").stdout) == ["A `tcgen05` GEMM over scalar C, one worker"]


def test_the_workloads_match_their_twins(bench):
    done = bench("workloads")
    assert done.returncode == 0, done.stderr
    assert first_cells(done.stdout)[1:] == ["sort", "wmma", "softmax", "options", "bfs"]


def test_every_overhead_is_measured_beside_its_target(bench):
    done = bench("launches", "scaling")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"\| at most (\S+) \|", done.stdout) == ["3"] + ["12"] * 5 + ["1.1"] * 2


def test_the_library_product_matches_openblas(bench):
    done = bench("libraries")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"\| at most (\S+) \|", done.stdout) == ["1.3"] * 2


def test_an_unknown_section_is_refused(bench):
    done = bench("nine")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no section is named nine" in done.stderr
