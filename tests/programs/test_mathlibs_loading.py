"""However a program asks for one of NVIDIA's math libraries, it gets ours."""

import re
import subprocess
import sys

import pytest
from toolkits import toolkit

# It gives no true version, has a function that we have never heard of, and says if its constructor runs.
STAND_IN = """
#include <stdio.h>
long cublasGetCudartVersion(void) { return 1; }
int cublasFromTheFuture(void) { return puts("a") + puts("b") + puts("c") + puts("d"); }
__attribute__((constructor)) static void start(void) { puts("theirs"); fflush(stdout); }
"""


def compile_c(folder, output, source, *flags):
    command = ["cc", "-x", "c", "-", "-x", "none", "-o", output, *flags]
    subprocess.run(command, input=source, text=True, cwd=folder, check=True)
    return folder / output


def stand_in(folder, name, soname):
    (folder / "versions.map").write_text(f"{re.sub('-[0-9a-f]+', '', soname)} {{ global: *; }};")
    flags = [
        "-shared",
        "-fPIC",
        "-falign-functions=16",
        f"-Wl,-soname,{soname},--version-script=versions.map",
    ]
    return compile_c(folder, name, STAND_IN, *flags)


@pytest.mark.parametrize("tags", ["--disable-new-dtags", "--enable-new-dtags"])
@pytest.mark.parametrize(("name", "major"), [("libcublas.so.12", 12), ("libcublas-3b81d170.so.13", 13)])
def test_ours_wins_over_a_search_path(run, tmp_path, tags, name, major):
    library = stand_in(tmp_path, name, name)
    source = "long cublasGetCudartVersion(void); int main(void) { return cublasGetCudartVersion() / 1000; }"
    program = compile_c(tmp_path, "app", source, library, f"-Wl,-z,now,{tags},-rpath,{tmp_path}")
    assert subprocess.run([program], capture_output=True, check=False).returncode == 0
    for command in ([program], ["env", f"LD_LIBRARY_PATH={tmp_path}", program]):
        outcome = run(*command)
        assert (outcome.status, outcome.stdout) == (major, "")


def test_ours_wins_over_a_full_path_and_loads_no_more_than_is_needed(run, tmp_path):
    paths = [
        stand_in(tmp_path, name, soname)
        for name, soname in [
            ("libcublas.so.12.9.1.4", "libcublas.so.12"),
            ("libcublas.so", "libcublas.so.13"),
            ("libcublas_mine.so.12", "libcublas_mine.so.12"),
        ]
    ]
    source = """
import ctypes, re, sys
def loaded():
    maps = open("/proc/self/maps").read()
    return sorted(set(re.findall(r"/ptxemu/lib(cublas[\\w.]*|ptxemu-openblas.so)$", maps, re.M)))
print(loaded(), [ctypes.CDLL(path).cublasGetCudartVersion() // 1000 for path in sys.argv[1:]], loaded())
print(ctypes.CDLL(sys.argv[1]).cublasFromTheFuture())
"""
    outcome = run(sys.executable, "-c", source, *paths)
    assert outcome.stdout == "theirs\n[] [12, 13, 0] ['cublas.so.12', 'cublas.so.13']\n15\n", outcome.stderr
    assert [error["message"] for error in outcome.errors] == ["cublasFromTheFuture is not supported"]


@pytest.mark.parametrize("names", [["libcublas.so.13"], ["libcublasLt.so.13", "libcublas.so.13"]])
def test_the_toolkits_own_files_compute_with_ours(run, names):
    source = """
import ctypes as c, sys
blas = [c.CDLL(path, c.RTLD_GLOBAL) for path in sys.argv[1:]][-1]
handle, x, total = c.c_void_p(), c.c_void_p(), c.c_float()
print(blas.cublasCreate_v2(c.byref(handle)), blas.cublasAlloc(2, 4, c.byref(x)))
print(blas.cublasSetVector(2, 4, (c.c_float * 2)(3, 4), 1, x, 1))
print(blas.cublasSnrm2_v2(handle, 2, x, 1, c.byref(total)), total.value)
"""
    outcome = run(sys.executable, "-c", source, *(toolkit(13).find(f"lib*/{name}") for name in names))
    assert (outcome.stdout, outcome.findings) == ("0 0\n0\n0 5.0\n", []), outcome.stderr


def test_the_toolkits_own_cufft_gives_way_too(run):
    source = """
import ctypes as c, sys
fft, plan = c.CDLL(sys.argv[1]), c.c_int()
print(fft.cufftPlan1d(c.byref(plan), 8, 0x29, 1), fft.cufftDestroy(plan))
"""
    outcome = run(sys.executable, "-c", source, toolkit(13).find("lib*/libcufft.so.12"))
    assert (outcome.stdout, outcome.findings) == ("0 0\n", []), outcome.stderr


def test_a_library_with_much_thread_local_storage_still_loads(run, tmp_path):
    """As jemalloc and the sanitizers have. Under LD_AUDIT it would not."""
    source = (
        '__thread char big[65536] __attribute__((tls_model("initial-exec"))); int get(void) { return *big; }'
    )
    library = compile_c(tmp_path, "libbig.so", source, "-shared", "-fPIC")
    program = compile_c(tmp_path, "app", "int get(void); int main(void) { return get(); }", library)
    assert run(program).status == 0
