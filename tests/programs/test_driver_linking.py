"""The ways that code reaches the driver, and the libraries that sit on top of it."""

import pytest
from conftest import CARD_UNUSED
from test_runtime_linking import PLUGIN, assert_clean
from toolkits import toolkit

LOAD = """
import ctypes, sys
cuda, context, module = ctypes.CDLL("libcuda.so"), ctypes.c_void_p(), ctypes.c_void_p()
assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
error, count = cuda.cuModuleLoad(ctypes.byref(module), sys.argv[1].encode()), ctypes.c_uint()
print(error or cuda.cuModuleGetFunctionCount(ctypes.byref(count), module), count.value > 0)
"""


def library(pattern):
    try:
        return toolkit(13).find(f"lib*/{pattern}")
    except StopIteration:
        return pytest.skip(f"this toolkit has no {pattern}")


@pytest.mark.parametrize("flags", [("-ptx",), ("-fatbin",), ("-cubin", "-arch=sm_90", "-lineinfo")], ids=str)
def test_module_from_a_file(build, run, flags):
    outcome = run("python3", "-c", LOAD, build(PLUGIN, *flags))
    assert (outcome.stdout, outcome.stderr) == ("0 True\n", CARD_UNUSED)


def test_cubin_without_ptx_names_the_flag(build, run):
    outcome = run("python3", "-c", LOAD, build(PLUGIN, "-cubin", "-arch=sm_90"))
    assert outcome.stdout == "209 False\n"
    assert "code=compute_90" in outcome.stderr


def test_native_build_under_ptxemu_runs(run, request):
    source = request.path.parent / PLUGIN
    script = f"nvcc -arch=native -I '{request.path.parents[1]}/cases' '{source}' -o native && ./native"
    assert_clean(run("sh", "-c", script))


def test_cubin_from_nvrtc_runs(build, run, build_dir):
    nvrtc = library("libnvrtc.so.13")
    flags = (
        f"-Xlinker={nvrtc},-rpath={nvrtc.parent},{build_dir}/lib/ptxemu/libcuda.so.1,--allow-shlib-undefined"
    )
    assert_clean(run(build("runtime/compiled_at_run_time.c", "-cudart", "none", flags)))


def test_closed_library_gets_one_message(build, run):
    """A stand-in for cuDNN that does what the real one does first."""
    stand_in = build("runtime/closed_library.c", "-shared", "-cudart", "none", "-Xcompiler=-fPIC")
    script = f"""
import ctypes, shutil
library = ctypes.CDLL(shutil.copy("{stand_in}", "./libcudnn.so.9"))
print(library.start(), library.start())
"""
    outcome = run("python3", "-c", script)
    assert outcome.stdout == "801 801\n"
    assert [finding["message"] for finding in outcome.findings] == ["cuDNN cannot run under ptxemu"]
