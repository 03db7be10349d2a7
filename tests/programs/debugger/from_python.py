"""Launches a kernel and calls cuBLAS, with nothing but ctypes."""

from ctypes import CDLL, byref, c_float, c_uint64, c_void_p, cast, pointer

PTX = b""".version 7.0
.target sm_70
.address_size 64
.visible .entry store(.param .u64 to)
{
    .reg .b64 %to;
    ld.param.u64 %to, [to];
    st.global.f32 [%to], 0f40400000;
    ret;
}"""

cuda, cublas = CDLL("libcuda.so.1"), CDLL("libcublas.so.13")
context, module, kernel, handle, value = c_void_p(), c_void_p(), c_void_p(), c_void_p(), c_float()
memory = c_uint64()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuMemAlloc_v2(byref(memory), 4)
cuda.cuMemsetD32_v2(memory, 0, 1)
cuda.cuModuleLoadData(byref(module), PTX)
cuda.cuModuleGetFunction(byref(kernel), module, b"store")
cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, pointer(cast(pointer(memory), c_void_p)), None)
cublas.cublasCreate_v2(byref(handle))
cublas.cublasSscal_v2(handle, 1, byref(c_float(2.5)), memory, 1)
cuda.cuMemcpyDtoH_v2(byref(value), memory, 4)
print("scaled", value.value)
