"""Python's CUDA packages, as users install them. scripts/python-packages makes their environment."""

import os
import re
from pathlib import Path

import pytest
from conftest import CARD_UNUSED, HERE, ROOT
from debugging import expect_in_order
from python_programs import check_packages_go_on, run_scenarios

OVERRUNS = HERE / "python" / "overruns.py"


@pytest.fixture(scope="session")
def python():
    path = Path(os.environ.get("PYTHON_WITH_CUDA") or ROOT / ".tools" / "python-cuda" / "bin" / "python")
    return path if path.exists() else pytest.skip("run scripts/python-packages, or set PYTHON_WITH_CUDA")


@pytest.fixture(scope="session")
def fresh(tmp_path_factory):
    """Variables for a run that takes no kernels from earlier tests, and leaves nothing in this folder."""
    cache = tmp_path_factory.mktemp("cache")
    return {"XDG_CACHE_HOME": str(cache), "PYTHONPYCACHEPREFIX": str(cache / "bytecode")}


def line_of(tag):
    lines = OVERRUNS.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith("@" + tag))


@pytest.mark.parametrize(
    ("package", "gpu"),
    [
        ("numba", "h100"),
        ("cupy", "h100"),
        ("cupy_fft", "h100"),
        ("pycuda", "t4"),
        ("cuda_python", "h100"),
        ("triton", "a100"),
        ("triton", "h100"),
    ],
)
def test_kernels_agree_with_numpy(run, python, fresh, tmp_path, package, gpu):
    # PyCUDA's own reductions rely on a warp's lanes running in step.
    (tmp_path / "known").write_text("version 1\nrace kernel=*reduce_kernel_stage*\n")
    options = ["--gpu", gpu, *["--suppress", "known"] * (package == "pycuda")]
    outcome = run_scenarios(run, python, f"{package}_kernels", options=options, env=fresh)
    # CuPy's own sort has PTX only for a later card, which is said once.
    expected = [("warning", "thrust")] if package == "cupy" else []
    found = [(finding["severity"], finding["message"].partition(".")[0]) for finding in outcome.findings]
    assert (outcome.status, found) == (0, expected)


@pytest.mark.parametrize(
    ("package", "kernel"), [("numba", "numba"), ("cupy", "string"), ("pycuda", "string")]
)
def test_overrun_is_reported_on_its_python_line(run, python, fresh, package, kernel):
    outcome = run(python, OVERRUNS, package, env=fresh)
    [finding] = outcome.findings
    assert (finding["kind"], Path(finding["file"])) == ("out-of-bounds", OVERRUNS)
    assert [frame["line"] for frame in finding["stack"]] == [
        line_of(f"{kernel}-write"),
        line_of(f"{kernel}-call"),
    ]
    assert (finding["block"], finding["thread"]) == ([3, 0, 0], [232, 0, 0])
    expect_in_order(
        outcome.stderr,
        f"@{kernel}-write",
        "0 bytes past the end of a 4000-byte buffer",
        f"overruns.py:{line_of(f'{package}-allocation')}",
    )


def test_overrun_in_a_string_for_nvrtc_shows_the_string(run, python, fresh):
    outcome = run(python, OVERRUNS, "core", env=fresh)
    [finding] = outcome.findings
    assert (Path(finding["file"]).name, finding["line"]) == ("fill.cu", 4)
    expect_in_order(outcome.stderr, "@string-write", f"overruns.py:{line_of('core-allocation')}")


@pytest.mark.parametrize(("package", "tag"), [("numba", "numba-write"), ("cupy", "string-write")])
def test_breakpoints_on_python_lines(ptxemu, python, fresh, package, tag):
    stop = f"break overruns.py:{line_of(tag)}"
    console = ptxemu("debug", python, OVERRUNS, package, env=fresh, stdin=f"{stop}\nrun\nquit\n")
    expect_in_order(console.stdout, "thread (0,0,0)", f"@{tag}")
    gdb = ptxemu(
        "gdb", "-batch", "-ex", stop, "-ex", "continue", "-ex", "kill", python, OVERRUNS, package, env=fresh
    )
    expect_in_order(gdb.stdout, "Breakpoint 1, ", f"@{tag}")


@pytest.mark.parametrize(("package", "tag"), [("numba", "numba-call"), ("cupy", "string-write")])
def test_variables_of_a_debug_build(ptxemu, python, fresh, package, tag):
    commands = (
        f"break overruns.py:{line_of(tag)} if blockIdx.x == 1 && threadIdx.x == 5\nrun\nprint i\nquit\n"
    )
    outcome = ptxemu("debug", python, OVERRUNS, package, "debug", env=fresh, stdin=commands)
    expect_in_order(outcome.stdout, f"@{tag}", "$1 = 261")


@pytest.mark.parametrize("package", ["numba", "triton", "cupy"])
def test_programs_are_recorded_and_replayed(ptxemu, build_dir, python, fresh, package):
    """Without the hooks for Python, which a card's process does not have."""
    scenarios = {"numba": ["tiled_product_in_shared_memory"], "triton": ["softmax"], "cupy": ["elementwise"]}
    program = [python, HERE / "python" / f"{package}_kernels.py", *scenarios[package]]
    record = [build_dir / "bin" / "ptxemu", "record", "-o", "run.rec", "env", "-u", "PYTHONPATH", *program]
    outcome = ptxemu("run", *record, env=fresh)
    assert outcome.status == 0 and "passed" in outcome.stdout, outcome
    outcome = ptxemu("diff", "run.rec")
    assert outcome.status == 0 and re.search(r"(\d+) launch(es)?: \1 identical", outcome.stdout), outcome


def test_caches_of_real_runs_are_left_alone(run, python, fresh, tmp_path):
    real = {
        f"{package}_CACHE_DIR": str(tmp_path / "real") for package in ("CUPY", "NUMBA", "PYCUDA", "TRITON")
    }
    outcome = run(python, "-c", "import cupy; print(cupy.arange(3, dtype='int16'))", env=fresh | real)
    assert outcome.stdout == "[0 1 2]\n"
    assert not (tmp_path / "real").exists()
    assert list(Path(fresh["XDG_CACHE_HOME"]).glob("ptxemu/*/cupy/*.cubin"))


def test_tests_go_on_after_a_fault(run, python, fresh, tmp_path):
    with_pytest = fresh | {"PYTHONPATH": str(Path(pytest.__file__).parents[1])}
    reports = check_packages_go_on(run, tmp_path, python, ["numba", "cupy", "pycuda"], with_pytest)
    for package in "numba", "cupy":
        assert "allocated at test_suite.py:" in reports[f"test_fails_without_waiting[{package}]"]


def test_doctor_knows_the_packages(ptxemu, python, fresh, tmp_path):
    (tmp_path / "app.py").write_text(
        "from numba import cuda\nimport cupy as cp\ncp.fft.fft2(1)\nopen('ran', 'w')"
    )
    outcome = ptxemu("doctor", python, "app.py", env=fresh)
    expect_in_order(outcome.stdout, "Numba is installed", "CuPy is installed")
    assert outcome.status == 0
    assert not (tmp_path / "ran").exists()


# These need none of the packages.


def test_the_users_own_start_up_code_still_runs(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('theirs')")
    script = (
        "import sys, sitecustomize; print(sitecustomize.__file__, any('/lib/ptxemu' in p for p in sys.path))"
    )
    outcome = run("python3", "-c", script, env={"PYTHONPATH": str(tmp_path)})
    assert (outcome.stdout, outcome.stderr) == (f"theirs\n{tmp_path}/sitecustomize.py False\n", CARD_UNUSED)


STRINGS = """from ptxemu_hooks.kernel_strings import with_place
plain = '''
first(line);
second(line);'''
filled_in = f'''// opening
third({1 + 1});
fourth(line);
fifth(line);
'''
for source in plain, filled_in, "fifth(line);\\nfourth(line);\\n", "made" + "(elsewhere);":
    print(with_place(source).splitlines()[0])
"""


def test_kernel_strings_are_placed_in_the_program_or_else_copied(run, fresh, tmp_path):
    (tmp_path / "app.py").write_text(STRINGS)
    directives = run("python3", "app.py", env=fresh).stdout.splitlines()
    assert directives[:2] == [f'#line {line} "{tmp_path}/app.py"' for line in (2, 5)]
    copies = [Path(directive.removeprefix("#line 1 ").strip('"')).read_text() for directive in directives[2:]]
    assert copies == ["fifth(line);\nfourth(line);\n", "made(elsewhere);"]


def test_a_streams_memory_needs_no_current_context(run):
    """XLA frees arrays from threads that have none."""
    script = """from ctypes import *
cuda, context, stream, memory = CDLL("libcuda.so.1"), c_void_p(), c_void_p(), c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(byref(stream), 0), cuda.cuCtxSetCurrent(None)
print(cuda.cuMemAllocAsync(byref(memory), 4, stream))
print(cuda.cuMemFreeAsync(memory, None), cuda.cuMemFreeAsync(memory, stream))"""
    assert run("python3", "-c", script).stdout == "0\n201 0\n"


MISUSE = """import ctypes, threading
cuda = ctypes.{library}("libcudart.so.13")
def misuse():
    cuda.cudaFree(ctypes.c_void_p(64))
{call}
"""


@pytest.mark.parametrize(
    ("library", "call"), [("CDLL", "misuse()"), ("PyDLL", "threading.Thread(target=misuse).start()")]
)
def test_host_findings_name_the_python_line(run, tmp_path, library, call):
    (tmp_path / "app.py").write_text(MISUSE.format(library=library, call=call))
    [finding] = run("python3", "app.py").findings
    assert (finding["kind"], Path(finding["file"]).name, finding["line"]) == ("invalid-free", "app.py", 4)


def test_a_thread_that_gave_up_the_interpreters_lock_does_not_wait_for_it(run, tmp_path):
    (tmp_path / "app.py").write_text(
        MISUSE.format(library="CDLL", call="t = threading.Thread(target=misuse); t.start(); t.join()")
    )
    outcome = run("python3", "app.py")
    assert [finding["kind"] for finding in outcome.findings] == ["invalid-free"]
    assert "app.py" not in outcome.stderr
