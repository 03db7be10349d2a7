"""A user's test suite, for the pytest plugin. It needs no package. Each name says how its test is to end."""

import ctypes
import subprocess
import sys
import unittest

import pytest

PTX = b"""
.version 8.0
.target sm_80
.address_size 64
.entry number(.param .u64 out)
{
    .reg .b32 i;
    .reg .b64 at;
    ld.param.u64 at, [out];
    mov.u32 i, %tid.x;
    mad.wide.u32 at, i, 4, at;
    st.global.u32 [at], i;
}
.entry collide(.param .u64 out)
{
    .reg .b32 i;
    .reg .b64 at;
    ld.param.u64 at, [out];
    mov.u32 i, %tid.x;
    st.global.u32 [at], i;
}
.entry follow(.param .u64 in)
{
    .reg .b32 value;
    .reg .b64 at;
    .reg .pred is_zero;
    ld.param.u64 at, [in];
    ld.global.u32 value, [at];
    setp.eq.u32 is_zero, value, 0;
    @is_zero bra done;
    st.global.u32 [at+4], 1;
done:
    ret;
}
.entry wait_for_flag(.param .u64 flag)
{
    .reg .b32 value;
    .reg .b64 at;
    .reg .pred unset;
    ld.param.u64 at, [flag];
again:
    ld.volatile.global.u32 value, [at];
    setp.eq.u32 unset, value, 0;
    @unset bra again;
}
"""
cuda = ctypes.CDLL("libcuda.so.1")
context, module, values = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64()


def call(name, *arguments):
    if error := getattr(cuda, name)(*arguments):
        raise RuntimeError(f"{name} returned {error}")


call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuModuleLoadData", ctypes.byref(module), PTX)
call("cuMemAlloc_v2", ctypes.byref(values), 4 * 8)


def launch(threads, name=b"number", argument=values):
    kernel = ctypes.c_void_p()
    call("cuModuleGetFunction", ctypes.byref(kernel), module, name)
    call(
        "cuLaunchKernel",
        kernel,
        1,
        1,
        1,
        threads,
        1,
        1,
        0,
        None,
        ctypes.byref(ctypes.pointer(argument)),
        None,
    )


def read():
    host = (ctypes.c_uint32 * 8)()
    call("cuMemcpyDtoH_v2", host, values, 4 * 8)
    return list(host)


@pytest.fixture
def bad_setup():
    launch(9)


@pytest.fixture
def bad_teardown():
    yield
    launch(9)


@pytest.fixture
def waiting_kernel():
    flag = ctypes.POINTER(ctypes.c_uint32)()
    call("cuMemAllocHost_v2", ctypes.byref(flag), 4)
    flag[0] = 0
    launch(1, b"wait_for_flag", flag)
    yield
    flag[0] = 1


def test_fails_with_an_exception():
    launch(9)
    read()


def test_passes_after_a_fault():
    launch(8)
    assert read() == list(range(8))


@pytest.mark.parametrize("again", range(2))
def test_fails_without_waiting(again):
    launch(9)


def test_fails_though_it_skips():
    launch(9)
    pytest.skip()


def test_fails_in_a_child():
    subprocess.run([sys.executable, __file__], check=False)


def test_errs_in_setup(bad_setup):
    pass


def test_errs_in_teardown(bad_teardown):
    pass


def test_passes_beside_a_kernel_that_waits(waiting_kernel):
    pass


def test_passes_with_a_warning():
    assert cuda.cuMemAlloc_v2(None, 4) != 0


class TestInOlderStyle(unittest.TestCase):
    def test_fails_as_a_method(self):
        launch(9)
        self.skipTest("too late")

    @pytest.mark.ptxemu_expect
    def test_passes_as_expected_in_a_method(self):
        launch(9)
        read()


@pytest.mark.ptxemu_expect("out-of-bounds", match="past the end of a 32-byte buffer")
def test_passes_as_expected():
    launch(9)
    read()


@pytest.mark.ptxemu_expect
def test_passes_as_expected_without_waiting():
    launch(9)


@pytest.mark.parametrize("again", range(2))
@pytest.mark.ptxemu_expect("race")
def test_passes_with_a_race(again):
    launch(64, b"collide")


@pytest.mark.parametrize("again", range(2))
@pytest.mark.ptxemu_expect("uninitialized")
def test_passes_with_unwritten_memory(again):
    fresh = ctypes.c_uint64()
    call("cuMemAlloc_v2", ctypes.byref(fresh), 8)
    launch(1, b"follow", fresh)


@pytest.mark.xfail(strict=True)
def test_xfails_as_expected():
    launch(9)


@pytest.mark.ptxemu_expect("race")
def test_fails_with_another_kind():
    launch(9)


@pytest.mark.ptxemu_expect("out-of-bounds")
def test_fails_for_lack_of_a_finding():
    launch(8)


@pytest.mark.ptxemu_expect("out-of-bounds")
def test_fails_its_own_assertion():
    launch(9)
    raise AssertionError("its own")


if __name__ == "__main__":
    launch(9)
