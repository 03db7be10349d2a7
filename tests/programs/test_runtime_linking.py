"""Every way that a program can come by its CUDA runtime and its PTX."""

import subprocess
from pathlib import Path

import pytest
from conftest import CARD_UNUSED
from toolkits import toolkit

PLUGIN = "runtime/plugin.cu"
SEPARATE = ("-rdc=true", "-DSEPARATE", Path(__file__).resolve().parent / "runtime" / "separate.cu")
LIBRARY = ("-DLIBRARY", "-shared", "-Xcompiler", "-fPIC")
NO_KERNEL_IMAGE = 209


def assert_clean(outcome, times=1):
    assert (outcome.stdout, outcome.stderr, outcome.status) == ("17\n" * times, "", 0)


def stripped(path, folder, *how):
    copy = folder / f"stripped-{path.name}"
    subprocess.run(["strip", *how, path, "-o", copy], check=True)
    return copy


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("-cudart", "shared"),
        ("-Xcompiler", "-no-pie", "-Xlinker", "--gc-sections"),
        ("-Xcompiler", "-pg"),
        ("--compress-mode", "none"),
        ("--compress-mode", "speed"),
        ("--compress-mode", "size"),
        ("-gencode", "arch=compute_90,code=sm_90", "-lineinfo"),
        SEPARATE,
    ],
    ids=lambda flags: " ".join(map(str, flags[:2])) or "default",
)
def test_program(build, run, flags):
    assert_clean(run(build(PLUGIN, *flags)))


@pytest.mark.parametrize("flags", [(), ("-cudart", "shared"), SEPARATE], ids=["static", "shared", "separate"])
def test_cuda_12_program(build, run, flags):
    assert_clean(run(build(PLUGIN, *flags, compiler=str(toolkit(12).nvcc))))


@pytest.mark.parametrize("how", ["--strip-all", "--discard-all", "--strip-debug"])
def test_stripped_program(build, run, tmp_path, how):
    assert_clean(run(stripped(build(PLUGIN), tmp_path, how)))


@pytest.mark.parametrize("major", [12, 13])
def test_stripped_program_needs_no_toolkit(build, run, tmp_path, major):
    program = stripped(build(PLUGIN, compiler=str(toolkit(major).nvcc)), tmp_path)
    assert_clean(run(program, env={"PATH": "/nowhere"}))


def test_stripped_program_of_an_unknown_runtime_names_the_flag(build, run, tmp_path):
    program = stripped(build(PLUGIN), tmp_path)
    program.write_bytes(program.read_bytes().replace(b"__cudaInitModule", b"__cudaInitMoDULE"))
    [error] = run(program).errors
    assert error["kind"] == "unsupported" and "-cudart shared" in error["detail"]


def test_linked_library(build, run):
    library = build(PLUGIN, *LIBRARY, suffix=".so")
    assert_clean(run(build("runtime/linked.c", library, compiler="cc")))


def test_libraries_opened_closed_and_opened_again(build, run, tmp_path):
    library = build(PLUGIN, *LIBRARY, suffix=".so")
    shared = build(PLUGIN, *LIBRARY, "-cudart", "shared", suffix=".so")
    loader = build("runtime/loader.c", "-ldl", compiler="cc")
    assert_clean(run(loader, library, stripped(library, tmp_path), shared, library), times=4)


OPEN_PLUGINS = """
import _ctypes, ctypes, shutil, sys
plugins = [ctypes.CDLL(shutil.copy(path, f"./{number}.so")) for number, path in enumerate(sys.argv[1:])]
"""


def test_each_copy_of_the_runtime_has_a_last_error(build, run):
    static = build(PLUGIN, *LIBRARY, suffix=".so")
    shared = build(PLUGIN, *LIBRARY, "-cudart", "shared", suffix=".so")
    script = """
for failing in plugins:
    failing.plugin_fail()
    print(*(plugin.plugin_last_error() for plugin in plugins))
"""
    outcome = run("python3", "-c", OPEN_PLUGINS + script, static, static, shared, shared)
    assert outcome.stdout.splitlines() == ["101 0 0 0", "0 101 0 0", "0 0 101 0", "0 0 101 0"]


def test_variables_go_with_their_library(build, run):
    library = build(PLUGIN, *LIBRARY, suffix=".so")
    script = """
closing, staying = plugins
closing.plugin_variable.restype = ctypes.c_void_p
variable = ctypes.c_void_p(closing.plugin_variable())
print(staying.plugin_sees(variable))
_ctypes.dlclose(closing._handle)
print(staying.plugin_sees(variable))
"""
    outcome = run("python3", "-c", OPEN_PLUGINS + script, library, library)
    assert (outcome.stdout, outcome.stderr) == ("1\n0\n", "")


def test_nvidias_library_opened_by_its_path(run):
    script = (
        "import ctypes, sys; count = ctypes.c_int();"
        "print(ctypes.CDLL(sys.argv[1]).cudaGetDeviceCount(ctypes.byref(count)), count.value)"
    )
    outcome = run(
        "python3", "-c", script, toolkit(13).find("lib*/libcudart.so.13"), options=["--devices", "3"]
    )
    assert outcome.stdout == "0 3\n", outcome.stderr


def test_program_without_ptx_names_the_flag(build, run):
    outcome = run(build(PLUGIN, "-gencode", "arch=compute_90,code=sm_90"))
    [error] = outcome.errors
    assert outcome.stdout == f"-{NO_KERNEL_IMAGE}\n"
    assert error["kind"] == "unsupported" and error["kernel"].startswith("transform")
    assert "code=compute_90" in outcome.stderr or "-arch=" in outcome.stderr


def test_ptx_for_a_later_card(build, run):
    program = build(PLUGIN, "-arch=compute_90")
    outcome = run(program, options=["--gpu", "t4"])
    assert outcome.stdout == f"-{NO_KERNEL_IMAGE}\n"
    assert [(finding["severity"], finding["kind"]) for finding in outcome.findings] == [
        ("warning", "launch-limit")
    ]
    assert_clean(run(program, options=["--gpu", "t4", "--allow-newer-ptx"]))


def test_processes_without_cuda_are_left_alone(run):
    status = "grep -E '^(Threads|SigCgt)' /proc/self/status"
    plain = subprocess.run(["sh", "-c", status], capture_output=True, text=True, check=True)
    outcome = run("sh", "-c", status)
    assert (outcome.stdout, outcome.stderr) == (plain.stdout, CARD_UNUSED)


@pytest.mark.parametrize("padding", [1, 9])
def test_half_rebuilt_program(build, run, padding):
    shared_stubs = "-static-global-template-stub=false"
    other = build("runtime/rebuilt.cu", shared_stubs, "-c", f"-DPADDING={padding}", suffix=".o")
    outcome = run(build("runtime/rebuilt.cu", shared_stubs, "-DPADDING=1", "-DMAIN", other))
    sizes = [sorted(word for word in each["message"].split() if word.isdigit()) for each in outcome.warnings]
    assert sizes == ([["16", "48"]] if padding == 9 else [])


@pytest.mark.parametrize("flags", [(), ("-rdc=true",)], ids=str)
def test_cubin_gives_the_lines_that_ptx_does(build, run, flags):
    def stack_with(code):
        program = build(
            "runtime/inlined_overrun.cu", "-lineinfo", "-gencode", f"arch=compute_90,code={code}", *flags
        )
        [finding] = run(program).findings
        return [(frame["function"], frame["file"], frame["line"]) for frame in finding["stack"]]

    from_cubin = stack_with("sm_90")
    assert [line for _, _, line in from_cubin] == [4, 10, 16]
    assert from_cubin == stack_with("[sm_90,compute_90]")
