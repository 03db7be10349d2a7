"""The Python API, in this process."""

import importlib
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import HERE, ROOT

SOURCE = HERE / "launch/python_api.cu"
ONE_THREAD = {"grid": 1, "block": 1}
PAIR = np.array((7, 0.5), dtype="i4,f4")[()]


@pytest.fixture(scope="module")
def api(build_dir):
    sys.path.insert(0, str(build_dir / "lib/python3/dist-packages"))
    return importlib.import_module("ptxemu")


@pytest.fixture(scope="module")
def kernels(api):
    with api.load(SOURCE, gpu="a100", check="all", nvcc_flags=["-DANSWER=42"]) as module:
        yield module


def test_numbers_take_the_types_of_the_parameters(kernels):
    out = np.zeros(8)
    kernels.numbers(out, -128, np.int64(65535), -(2**40), 3, np.float32(0.25), True, PAIR, **ONE_THREAD)
    assert list(out) == [-128, 65535, -(2**40), 3, 0.25, 1, 7, 0.5]


def test_shape_card_and_flags(kernels):
    out = np.zeros(5, np.int32)
    kernels.shape(out, grid=(2, 3), block=(1, 1, 4), shared_bytes=400)
    assert list(out) == [2, 3, 4, 800, 42]


def test_overrun_is_raised_and_the_module_goes_on(api, kernels):
    out = np.zeros(40, np.float32)
    with pytest.raises(api.FindingError, match="0 bytes past the end of a 160-byte buffer") as raised:
        kernels["fill<float>"](out, 1, grid=2, block=32)
    (finding,) = pickle.loads(pickle.dumps(raised.value)).findings
    assert (finding.kind, finding.block, finding.thread) == ("out-of-bounds", (1, 0, 0), (8, 0, 0))
    assert "OVERRUN" in SOURCE.read_text().splitlines()[finding.line - 1]
    assert finding.file == str(SOURCE) and finding.record["kind"] == finding.kind
    kernels["fill<float>"](out, 2, grid=2, block=20)
    assert (out == 2).all()


def test_race_is_raised_each_time(api, kernels):
    for _ in range(2):
        with pytest.raises(api.FindingError, match="race"):
            kernels.racy(np.zeros(1, np.int32), grid=1, block=64)


def test_arrays_that_overlap_alias(kernels):
    out, values = np.zeros(1, np.int64), np.zeros(10, np.int32)
    for second, expected in [(values, 0), (values[3:], 3), (None, -1), (values[:0], -1)]:
        kernels.distance(out, values, second, **ONE_THREAD)
        assert out[0] == expected


def test_variables_and_a_read_only_input(kernels):
    kernels.write_variable("weights", np.float32([10, 100]))
    kernels.weigh(np.frombuffer(np.float32([2, 3]).tobytes(), np.float32), grid=1, block=2)
    assert list(kernels.read_variable("total", np.int32)) == [320]
    with pytest.raises(ValueError, match="has 8 bytes, not 16"):
        kernels.write_variable("weights", np.zeros(2))


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ((np.zeros(1, np.float32), 1), TypeError, r"argument 1 of fill<int> is int\*: .* array of float32"),
        ((np.zeros(1, ">i4"), 1), TypeError, "array of >i4"),
        (([0], 1), TypeError, "not list"),
        ((np.zeros(4, np.int32)[::2], 1), ValueError, "not contiguous"),
        ((np.frombuffer(bytes(4), np.int32), 1), ValueError, "read-only"),
        ((np.zeros(1, np.int32), 1.5), TypeError, "argument 2"),
        ((np.zeros(1, np.int32), 2**31), ValueError, "argument 2"),
        ((np.zeros(1, np.int32),), TypeError, "takes 2 arguments, not 1"),
    ],
)
def test_wrong_arguments(kernels, arguments, error, text):
    with pytest.raises(error, match=text):
        kernels["fill<int>"](*arguments, **ONE_THREAD)


def test_wrong_shapes_and_names(api, kernels):
    for grid in (0, -1, 2**32 + 1, (1, 0), (1, 1, 1, 1)):
        with pytest.raises(ValueError, match="grid"):
            kernels.racy(None, grid=grid, block=1)
    with pytest.raises(api.Error, match="1025"):
        kernels.racy(None, grid=1, block=1025)
    with pytest.raises(LookupError, match=r"fill<float>"):
        kernels["fill"]
    assert not hasattr(kernels, "missing")


def test_threads_get_their_own_findings(api, kernels):
    def overruns(size):
        try:
            return kernels["fill<int>"](np.zeros(size, np.int32), 1, grid=1, block=32) is not None
        except api.FindingError:
            return True

    assert list(ThreadPoolExecutor(4).map(overruns, [31, 32] * 20)) == [True, False] * 20


def test_what_cannot_be_loaded(api, tmp_path):
    (tmp_path / "bad.cu").write_text("__global__ void k() { nothing; }")
    (tmp_path / "bad.ptx").write_text(".version 7.0\n.target sm_60\nnothing")
    for name, text in [
        ("bad.cu", r"bad\.cu\(1\): error"),
        ("bad.ptx", "nothing"),
        ("none.ptx", "cannot read"),
    ]:
        with pytest.raises(api.Error, match=text):
            api.load(tmp_path / name)
    with pytest.raises(api.Error, match="nonesuch"):
        api.load(SOURCE, gpu="nonesuch")


def test_closed_module(api):
    with api.load(ROOT / "examples/library/saxpy.ptx") as module:
        saxpy = module.saxpy
    with pytest.raises(api.Error, match="closed"):
        saxpy(0, 0, None, None, **ONE_THREAD)
