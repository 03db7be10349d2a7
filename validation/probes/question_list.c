/* What is asked. Nothing here takes much memory or waits for ever. */
#include "validation/probes/questions.h"

/* A few past those that CUDA 13.5 has. */
enum { LAST_DEVICE_ATTRIBUTE = 170, LAST_LIMIT = 9, LAST_KERNEL_ATTRIBUTE = 20 };

static const char *const driver_misuse[] = {
    "cuInit(1)",
    "cuDeviceGet(out,99)",
    "cuDeviceGetCount(0)",
    "cuDeviceGetAttribute(out,1,99)",
    "cuDeviceTotalMem_v2(value,0)",
    "cuCtxGetStreamPriorityRange(out,value)",
    "cuCtxSetLimit(99,1024)",
    "cuCtxSetLimit(0,0x40000000)",
    "cuCtxSetCacheConfig(99)",
    "cuCtxPopCurrent_v2(out) cuMemAlloc_v2(other,16) cuCtxPushCurrent_v2(*out)",
    "cuGetErrorName(12345,out)",
    "cuMemAlloc_v2(out,0)",
    "cuMemAlloc_v2(0,16)",
    "cuMemAlloc_v2(out,0x4000000000000)",
    "cuMemAllocPitch_v2(out,value,100,10,4)",
    "cuMemAllocPitch_v2(out,other,100,10,3)",
    "cuMemAllocManaged(out,16,0)",
    "cuMemHostAlloc(out,16,255)",
    "cuMemFree_v2(0)",
    "cuMemFree_v2(buffer+8)",
    "cuMemFree_v2(host)",
    "cuMemFree_v2(buffer) cuMemFree_v2(buffer)",
    "cuMemFreeHost(buffer)",
    "cuMemFreeHost(host)",
    "cuMemHostUnregister(host)",
    "cuMemHostRegister_v2(host,4096,0) cuMemHostRegister_v2(host,4096,0) cuMemHostUnregister(host)",
    "cuMemHostGetDevicePointer_v2(out,host,0)",
    "cuMemGetAddressRange_v2(out,value,buffer+100)",
    "cuMemGetAddressRange_v2(out,other,host)",
    "cuMemcpyHtoD_v2(buffer+4090,host,16)",
    "cuMemcpyHtoD_v2(0,host,16)",
    "cuMemcpyHtoD_v2(buffer,0,16)",
    "cuMemcpyHtoD_v2(0,0,0)",
    "cuMemcpyDtoH_v2(host,buffer+4090,16)",
    "cuMemFree_v2(buffer) cuMemcpyDtoH_v2(host,buffer,16)",
    "cuMemsetD8_v2(buffer,0,4097)",
    "cuMemsetD32_v2(buffer+2,0,4)",
    "cuPointerGetAttribute(value,2,buffer)",
    "cuPointerGetAttribute(value,2,host)",
    "cuModuleLoadData(out,0)",
    "cuModuleLoadData(out,'nonsense)",
    "cuModuleLoad(out,'no-such-file.ptx)",
    "cuModuleGetFunction(out,module,'absent)",
    "cuModuleGetFunction(out,0,'empty)",
    "cuModuleGetGlobal_v2(out,other,module,'absent)",
    "cuFuncSetAttribute(kernel.empty,8,0x100000)",
    "cuFuncSetAttribute(kernel.empty,9,101)",
    "cuFuncSetAttribute(kernel.empty,0,32)",
    "cuFuncSetAttribute(kernel.empty,8,65536) cuLaunchKernel(kernel.empty,1,1,1,1,1,1,65536,0,arguments,0)",
    "cuOccupancyMaxActiveBlocksPerMultiprocessor(value,kernel.empty,0,0)",
    "cuOccupancyMaxActiveBlocksPerMultiprocessor(value,kernel.empty,96,20000)",
    "cuOccupancyMaxActiveBlocksPerMultiprocessor(value,kernel.empty,2048,0)",
    "cuStreamCreate(out,255)",
    "cuStreamDestroy_v2(0)",
    "cuStreamWaitEvent(0,0,0)",
    "cuEventCreate(out,255)",
    "cuEventRecord(0,0)",
    "cuEventCreate(out,0) cuEventQuery(*out) cuEventElapsedTime(other,*out,*out)",
    "cuEventCreate(out,2) cuEventRecord(*out,0) cuEventSynchronize(*out) cuEventElapsedTime(other,*out,*out)",
    "cuLaunchKernel(0,1,1,1,1,1,1,0,0,arguments,0)",
    "cuLaunchKernel(kernel.empty,1,1,1,1,1,1,0,0,0,0)",
    "cuLaunchCooperativeKernel(kernel.empty,100000,1,1,1024,1,1,0,0,arguments)",
};

static const char *const runtime_misuse[] = {
    "cudaSetDevice(99)",
    "cudaDeviceGetAttribute(out,9999,0)",
    "cudaDeviceSetLimit(99,1024)",
    "cudaDeviceSetLimit(0,0x40000000)",
    "cudaDeviceEnablePeerAccess(0,0)",
    "cudaMalloc(value,0)",
    "cudaMalloc(0,16)",
    "cudaMalloc(out,0x4000000000000)",
    "cudaMallocPitch(out,value,100,10)",
    "cudaMallocManaged(out,0,1)",
    "cudaMallocManaged(out,16,0)",
    "cudaHostAlloc(out,16,255)",
    "cudaFree(buffer+8)",
    "cudaFree(host)",
    "cudaFree(buffer) cudaFree(buffer)",
    "cudaFreeHost(buffer)",
    "cudaFreeHost(host)",
    "cudaMallocHost(out,16) cudaFree(*out)",
    "cudaHostUnregister(host)",
    "cudaHostGetDevicePointer(out,host,0)",
    "cudaMemcpy(buffer+4090,host,16,1)",
    "cudaMemcpy(buffer,host,16,2)",
    "cudaMemcpy(host,buffer,16,1)",
    "cudaMemcpy(buffer,host,16,3)",
    "cudaMemcpy(buffer,host,16,9)",
    "cudaMemcpy(0,host,16,1)",
    "cudaMemcpy2D(buffer,8,host,16,16,4,1)",
    "cudaMemcpyToSymbol(host,host,4,0,1)",
    "cudaMemset(buffer,0,4097)",
    "cudaMemset(host,0,16)",
    "cudaStreamCreateWithFlags(out,255)",
    "cudaStreamDestroy(0)",
    "cudaEventCreateWithFlags(out,255)",
    "cudaEventRecord(0,0)",
    "cudaEventCreate(out) cudaEventQuery(*out) cudaEventElapsedTime(other,*out,*out)",
    "cudaLaunchKernel(0,1:1,1,1:1,1,arguments,0,0)",
    "cudaLaunchKernel(host,1:1,1,1:1,1,arguments,0,0)",
    "cudaFuncSetAttribute(runtime.empty,8,0x100000)",
    "cudaLaunchCooperativeKernel(runtime.empty,100000:1,1,1024:1,1,arguments,0,0)",
};

/* Each is put to the driver and to the runtime. Those that fault come last, as each costs a new process. */
static const struct {
    const char *kernel;
    uint32_t grid[3], block[3], shared;
    const char *arguments;
} launches[] = {
    {"empty", {1, 1, 1}, {1024, 1, 1}, 49152, "arguments"},
    {"empty", {0, 1, 1}, {1, 1, 1}, 0, "arguments"},
    {"empty", {1, 1, 1}, {0, 1, 1}, 0, "arguments"},
    {"empty", {0x80000000u, 1, 1}, {1, 1, 1}, 0, "arguments"},
    {"empty", {1, 65536, 1}, {1, 1, 1}, 0, "arguments"},
    {"empty", {1, 1, 65536}, {1, 1, 1}, 0, "arguments"},
    {"empty", {1, 1, 1}, {1025, 1, 1}, 0, "arguments"},
    {"empty", {1, 1, 1}, {32, 33, 1}, 0, "arguments"},
    {"empty", {1, 1, 1}, {1, 1, 65}, 0, "arguments"},
    {"empty", {1, 1, 1}, {1, 1, 1}, 49153, "arguments"},
    {"bounded", {1, 1, 1}, {129, 1, 1}, 0, "arguments"},
    {"exact", {1, 1, 1}, {32, 1, 1}, 0, "arguments"},
    {"shared_overrun", {1, 1, 1}, {1, 1, 1}, 49152, "arguments"},
    {"store", {1, 1, 1}, {1, 1, 1}, 0, "arguments+2"},
    {"store", {1, 1, 1}, {1, 1, 1}, 0, "no_buffer"},
    {"shared_overrun", {1, 1, 1}, {1, 1, 1}, 0, "arguments"},
    {"stop", {1, 1, 1}, {1, 1, 1}, 0, "arguments"},
};

static void list_launches(struct arena *arena, question_list *questions)
{
    for (size_t i = 0; i < COUNT_OF(launches); i++) {
        const uint32_t *grid = launches[i].grid, *block = launches[i].block;
        ARRAY_PUSH(*questions,
                   arena_printf(arena,
                                "cuLaunchKernel(kernel.%s,%u,%u,%u,%u,%u,%u,%u,0,%s,0) cuCtxSynchronize() "
                                "cuMemAlloc_v2(out,16)",
                                launches[i].kernel, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                launches[i].shared, launches[i].arguments));
        /* A dim3 is passed as two words. */
        ARRAY_PUSH(
            *questions,
            arena_printf(arena,
                         "cudaLaunchKernel(runtime.%s,%u:%u,%u,%u:%u,%u,%s,%u,0) cudaDeviceSynchronize() "
                         "cudaGetLastError() cudaGetLastError()",
                         launches[i].kernel, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                         launches[i].arguments, launches[i].shared));
    }
}

void questions_list(struct arena *arena, question_list *questions)
{
    for (int i = 0; i <= LAST_DEVICE_ATTRIBUTE; i++)
        ARRAY_PUSH(*questions, arena_printf(arena, "cuDeviceGetAttribute(value,%d,0)", i));
    for (int i = 0; i <= LAST_LIMIT; i++)
        ARRAY_PUSH(*questions, arena_printf(arena, "cuCtxGetLimit(value,%d)", i));
    for (int i = 0; i <= LAST_KERNEL_ATTRIBUTE; i++)
        ARRAY_PUSH(*questions, arena_printf(arena, "cuFuncGetAttribute(value,%d,kernel.bounded)", i));
    QUESTIONS_ADD(questions, driver_misuse);
    for (size_t i = 0; i < COUNT_OF(runtime_misuse); i++)
        ARRAY_PUSH(*questions, arena_printf(arena, "%s cudaGetLastError()", runtime_misuse[i]));
    questions_list_objects(arena, questions);
    list_launches(arena, questions);
}
