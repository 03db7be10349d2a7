// The driver API, alone and beside the runtime. It links with ptxemu's own libcuda.
#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <cstring>
#include <thread>

#include "scenario.h"

#define HEADER ".version 7.0\n.target sm_52\n.address_size 64\n"

static const char scale_ptx[] = HEADER R"(
.visible .global .u32 factor = 3;
.visible .entry scale(.param .u64 values, .param .u32 bias) {
  .reg .u64 %a; .reg .u32 %t, %v, %f, %b;
  ld.param.u64 %a, [values]; ld.param.u32 %b, [bias]; ld.global.u32 %f, [factor];
  mov.u32 %t, %tid.x; mad.wide.u32 %a, %t, 4, %a;
  ld.global.u32 %v, [%a]; mad.lo.u32 %v, %v, %f, %b; st.global.u32 [%a], %v;
  ret;
})";

static const char caller_ptx[] = HEADER R"(
.extern .func (.param .u32 r) answer();
.visible .entry ask(.param .u64 out) {
  .reg .u64 %a; .reg .u32 %v; .param .u32 r;
  call (r), answer; ld.param.u32 %v, [r]; ld.param.u64 %a, [out]; st.global.u32 [%a], %v;
  ret;
})";

static const char callee_ptx[] = HEADER ".visible .func (.param .u32 r) answer() { st.param.u32 [r], 42; ret; }";

static CUcontext begin() {
  CUcontext context;
  CU(cuInit(0));
#if CUDA_VERSION >= 13000
  CU(cuCtxCreate(&context, nullptr, 0, 0));
#else
  CU(cuCtxCreate(&context, 0, 0));
#endif
  return context;
}

static CUfunction function_in(const void *image, const char *name) {
  CUmodule module;
  CUfunction function;
  CU(cuModuleLoadData(&module, image));
  CU(cuModuleGetFunction(&function, module, name));
  return function;
}

static CUdeviceptr words(size_t count, unsigned value) {
  CUdeviceptr memory;
  CU(cuMemAlloc(&memory, 4 * count));
  CU(cuMemsetD32(memory, value, count));
  return memory;
}

static unsigned word_at(CUdeviceptr address) {
  unsigned value;
  CU(cuMemcpyDtoH(&value, address, 4));
  return value;
}

static CUresult scale(CUfunction function, CUdeviceptr values, unsigned bias, unsigned threads, CUstream stream = 0) {
  void *arguments[] = {&values, &bias};
  return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr);
}

SCENARIO(driver_needs_init_and_a_context) {
  int count;
  CUdeviceptr memory;
  EXPECT(cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED);  // WARNING: api-error
  CU(cuInit(0));
  EXPECT(cuMemAlloc(&memory, 4) == CUDA_ERROR_INVALID_CONTEXT);  // WARNING: api-error
  EXPECT(cuStreamSynchronize(0) == CUDA_ERROR_INVALID_CONTEXT);  // WARNING: api-error
  OK(cudaGetLastError());
}

SCENARIO(driver_describes_the_device) {
  // OPTIONS: --gpu t4 --devices 2
  int count, major, minor;
  char name[256];
  size_t bytes;
  CUuuid uuid;
  CUdevice device;
  cudaDeviceProp same;
  CU(cuInit(0));
  CU(cuDeviceGetCount(&count));
  CU(cuDeviceGet(&device, 1));
  CU(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  CU(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  CU(cuDeviceGetName(name, sizeof name, device));
  CU(cuDeviceTotalMem(&bytes, device));
  CU(cuDeviceGetUuid(&uuid, device));
  OK(cudaGetDeviceProperties(&same, 1));
  EXPECT(count == 2 && major == 7 && minor == 5 && strstr(name, "T4"));
  EXPECT(bytes == same.totalGlobalMem && !memcmp(&uuid, &same.uuid, 16));
  EXPECT(cuDeviceGet(&device, 2) == CUDA_ERROR_INVALID_DEVICE);  // WARNING: api-error
}

SCENARIO(driver_loads_and_launches) {
  begin();
  CUfunction function = function_in(scale_ptx, "scale"), absent;
  CUdeviceptr values = words(32, 5), factor;
  CU(scale(function, values, 1, 32));
  EXPECT(word_at(values + 4 * 31) == 16);

  CUmodule module;
  size_t size;
  CU(cuFuncGetModule(&module, function));
  CU(cuModuleGetGlobal(&factor, &size, module, "factor"));
  EXPECT(size == 4 && word_at(factor) == 3);
  EXPECT(cuModuleGetFunction(&absent, module, "absent") == CUDA_ERROR_NOT_FOUND);
  EXPECT(scale(function, values, 1, 2048) == CUDA_ERROR_INVALID_VALUE);  // WARNING: launch-limit, elsewhere
  CU(cuModuleUnload(module));
  EXPECT(scale(function, values, 1, 32) == CUDA_ERROR_INVALID_HANDLE);  // WARNING: api-error, elsewhere
}

SCENARIO(driver_checks_an_argument_block) {
  begin();
  CUfunction function = function_in(scale_ptx, "scale");
  struct {
    CUdeviceptr values;
    unsigned bias;
    double added_later;
  } block = {words(1, 2), 4};
  size_t size = 12;
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &block, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  CU(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));
  size = 16;
  CU(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));
  size = 8;
  EXPECT(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));  // WARNING: api-error
  size = sizeof block;
  EXPECT(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));  // WARNING: api-error
  EXPECT(word_at(block.values) == 34);
}

SCENARIO(driver_logs_bad_ptx) {
  begin();
  char log[500];
  CUjit_option keys[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)sizeof log};
  CUmodule module;
  EXPECT(cuModuleLoadDataEx(&module, "nonsense", 2, keys, values) == CUDA_ERROR_INVALID_PTX);  // ERROR: unsupported
  EXPECT(strstr(log, "nonsense") && (size_t)values[1] == strlen(log));
  EXPECT(cuModuleLoad(&module, "absent.ptx") == CUDA_ERROR_FILE_NOT_FOUND);  // WARNING: api-error
}

static unsigned ask(const void *image) {
  CUdeviceptr out = words(1, 0);
  void *arguments[] = {&out};
  CU(cuLaunchKernel(function_in(image, "ask"), 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr));
  return word_at(out);
}

SCENARIO(driver_links) {
  begin();
  FILE *file = fopen("callee.ptx", "w");
  fputs(callee_ptx, file);
  fclose(file);
  CUlinkState link;
  void *image;
  size_t size;
  CU(cuLinkCreate(0, nullptr, nullptr, &link));
  CU(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)caller_ptx, sizeof caller_ptx, "caller", 0, nullptr, nullptr));
  CU(cuLinkAddFile(link, CU_JIT_INPUT_PTX, "callee.ptx", 0, nullptr, nullptr));
  CU(cuLinkComplete(link, &image, &size));
  std::string kept((char *)image, size);
  CU(cuLinkAddFile(link, CU_JIT_INPUT_PTX, "callee.ptx", 0, nullptr, nullptr));
  EXPECT(cuLinkComplete(link, &image, &size) == CUDA_ERROR_INVALID_PTX);  // ERROR: unsupported
  CU(cuLinkDestroy(link));
  EXPECT(ask(kept.data()) == 42);
}

SCENARIO(driver_loads_a_linked_image_of_version_1) {
  begin();
  std::string image;
  for (const char *part : {"ptxemu linked PTX, version 1", "a", caller_ptx, "b", callee_ptx, ""})
    image.append(part, strlen(part) + 1);
  EXPECT(ask(image.data()) == 42);
}

SCENARIO(driver_libraries_need_no_context) {
  CUlibrary library;
  CUkernel kernel;
  CUfunction function;
  int threads, grid, blocks;
  CU(cuInit(0));
  CU(cuLibraryLoadData(&library, scale_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  CU(cuLibraryGetKernel(&kernel, library, "scale"));
  CU(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100000, kernel, 0));
  begin();
  CU(cuKernelGetFunction(&function, kernel));
  CU(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function));
  EXPECT(threads == 100000);
  CU(cuOccupancyMaxPotentialBlockSize(&grid, &threads, function, nullptr, 0, 0));
  CU(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, 256, 0));
  EXPECT(threads == 1024 && grid == 2 * 132 && blocks == 8);
  CUdeviceptr values = words(1, 1);
  CU(scale((CUfunction)kernel, values, 0, 1));
  EXPECT(word_at(values) == 3);
}

SCENARIO(driver_context_stack) {
  CUcontext first = begin(), second = begin(), seen;
  CUdeviceptr memory = words(1, 7);
  CU(cuPointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_CONTEXT, memory));
  EXPECT(seen == second);
  CU(cuCtxPopCurrent(&seen));
  EXPECT(seen == second);
  CUdeviceptr kept = words(1, 8);
  std::thread([&] {
    CU(cuCtxGetCurrent(&seen));
    EXPECT(!seen);
    CU(cuCtxPushCurrent(second));
    EXPECT(word_at(memory) == 7);
    CU(cuCtxDestroy(second));
  }).join();
  CU(cuCtxGetCurrent(&seen));
  EXPECT(seen == first && word_at(kept) == 8);
  EXPECT(cuMemsetD8(memory, 0, 1) == CUDA_ERROR_INVALID_VALUE);         // ERROR: use-after-free
  EXPECT(cuCtxSetCurrent(second) == CUDA_ERROR_CONTEXT_IS_DESTROYED);  // WARNING: api-error
}

SCENARIO(driver_fault_ends_with_its_context) {
  CUcontext context = begin();
  CU(scale(function_in(scale_ptx, "scale"), words(1, 0), 0, 2));  // ERROR: out-of-bounds, elsewhere
  EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
  CU(cuCtxDestroy(context));
  begin();
  EXPECT(word_at(words(1, 9)) == 9);
}

SCENARIO(driver_shares_the_primary_context) {
  CUcontext primary, current;
  unsigned flags;
  int active;
  CU(cuInit(0));
  CU(cuDevicePrimaryCtxGetState(0, &flags, &active));
  EXPECT(!active);
  int *values = filled(1, 2);
  CU(cuCtxGetCurrent(&current));
  CU(cuDevicePrimaryCtxRetain(&primary, 0));
  EXPECT(current == primary);

  cudaStream_t stream;
  cudaFunction_t function;
  void *arguments[] = {&values};
  OK(cudaStreamCreate(&stream));
  OK(cudaGetFuncBySymbol(&function, (void *)increment));
  CU(scale(function_in(scale_ptx, "scale"), (CUdeviceptr)values, 1, 1, stream));
  CU(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
  CU(cuStreamGetCtx(stream, &current));
  CU(cuDevicePrimaryCtxRelease(0));
  EXPECT(current == primary && fetch(values) == 8);
}

SCENARIO(driver_copies_and_fills) {
  begin();
  CUdeviceptr image, start;
  size_t pitch, size;
  CU(cuMemAllocPitch(&image, &pitch, 8, 3, 4));
  CU(cuMemsetD2D16(image, pitch, 0x0102, 4, 3));
  CU(cuMemsetD8(image + pitch + 4, 9, 1));
  unsigned char corner[2][3];
  CUDA_MEMCPY2D copy = {};
  copy.srcMemoryType = CU_MEMORYTYPE_DEVICE, copy.srcDevice = image, copy.srcPitch = pitch;
  copy.srcXInBytes = 3, copy.srcY = 1;
  copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = corner, copy.dstPitch = 3;
  copy.WidthInBytes = 3, copy.Height = 2;
  CU(cuMemcpy2D(&copy));
  EXPECT(!memcmp(corner, "\1\11\1\1\2\1", 6));
  CU(cuMemGetAddressRange(&start, &size, image + 5));
  EXPECT(start == image && size == 3 * pitch);
  EXPECT(cuMemsetD32(image + 2, 0, 1) == CUDA_ERROR_INVALID_VALUE);                // WARNING: api-error
  EXPECT(cuMemcpyHtoD(image + size - 1, corner, 2) == CUDA_ERROR_INVALID_VALUE);  // ERROR: out-of-bounds
  CUmemorytype type;
  EXPECT(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)corner));
  CU(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, image));
  EXPECT(type == CU_MEMORYTYPE_DEVICE);
}

SCENARIO(driver_streams_and_events) {
  begin();
  CUstream stream;
  CUevent event;
  int *flag = pinned<int>();
  CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CU(cuEventCreate(&event, CU_EVENT_DEFAULT));
  wait_for<<<1, 1, 0, stream>>>(flag);
  CU(cuEventRecord(event, stream));
  EXPECT(cuEventQuery(event) == CUDA_ERROR_NOT_READY && cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
  *flag = 1;
  CU(cuEventSynchronize(event));
  CU(cuStreamDestroy(stream));
  EXPECT(cuStreamQuery(stream) == CUDA_ERROR_INVALID_HANDLE);  // WARNING: api-error
}

SCENARIO(driver_calls_by_name_and_version) {
  void *old_one, *new_one, *per_thread;
  CUdriverProcAddressQueryResult status;
  CU(cuGetProcAddress("cuCtxGetDevice", &old_one, 12090, 0, &status));
  CU(cuGetProcAddress("cuCtxGetDevice", &new_one, 13000, 0, &status));
  EXPECT(old_one && new_one && old_one != new_one && status == CU_GET_PROC_ADDRESS_SUCCESS);
  CU(cuGetProcAddress("cuMemcpyHtoD", &old_one, 12000, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &status));
  CU(cuGetProcAddress("cuMemcpyHtoD", &per_thread, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, &status));
  EXPECT(old_one && per_thread && old_one != per_thread);
  CU(cuGetProcAddress("cuLibraryUnload", &new_one, 11080, 0, &status));
  EXPECT(!new_one && status == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
  CU(cuGetProcAddress("cuNothing", &new_one, 12000, 0, &status));
  EXPECT(!new_one && status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);

  PFN_cuMemAlloc_v3020 allocate;
  CUdeviceptr memory;
  OK(cudaGetDriverEntryPointByVersion("cuMemAlloc", (void **)&allocate, 12000, cudaEnableDefault));
  CU(allocate(&memory, 4));
  OK(cudaFree((void *)memory));
  EXPECT(dlsym(dlopen("libcuda.so", RTLD_NOW), "cuInit") == dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"));
}

SCENARIO(driver_names_errors_and_missing_calls) {
  const char *text;
  CU(cuGetErrorName(CUDA_ERROR_NO_BINARY_FOR_GPU, &text));
  EXPECT(!strcmp(text, "CUDA_ERROR_NO_BINARY_FOR_GPU"));
  CU(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
  EXPECT(!strcmp(text, "out of memory"));
  EXPECT(cuGetErrorName((CUresult)9, &text) == CUDA_ERROR_INVALID_VALUE && !text);
  EXPECT(cuGreenCtxDestroy(nullptr) == CUDA_ERROR_NOT_SUPPORTED);  // ERROR: unsupported
  OK(cudaGetLastError());
}

SCENARIO(driver_asynchronous_copies) {
  begin();
  CUstream stream;
  CUdeviceptr first, second = words(8, 0), mapped;
  unsigned *host, expected[] = {1, 0x07070707, 0x00090009, 5, 0x02020202, 0x00030003, 4, 6};
  CU(cuStreamCreateWithPriority(&stream, 0, -1));
  CU(cuMemHostAlloc((void **)&host, 32, CU_MEMHOSTALLOC_DEVICEMAP));
  CU(cuMemHostGetDevicePointer(&mapped, host, 0));
  CU(cuMemAllocAsync(&first, 32, stream));
  host[0] = 1;
  CU(cuMemcpyHtoDAsync(first, host, 4, stream));
  CU(cuMemsetD8Async(first + 4, 7, 4, stream));
  CU(cuMemsetD16Async(first + 8, 9, 2, stream));
  CU(cuMemsetD32Async(first + 12, 5, 1, stream));
  CU(cuMemsetD2D8Async(first + 16, 2, 2, 2, 2, stream));
  CU(cuMemsetD2D16Async(first + 20, 2, 3, 1, 2, stream));
  CU(cuMemsetD2D32Async(first + 24, 4, 4, 1, 2, stream));
  CU(cuMemcpyDtoDAsync(second, first, 32, stream));
  CU(cuMemFreeAsync(first, stream));
  CU(cuMemsetD2D32(second + 28, 4, 6, 1, 1));
  CU(cuMemcpyAsync(mapped, second, 16, stream));
  CU(cuMemcpyDtoHAsync(host + 4, second + 16, 16, stream));
  CU(cuStreamSynchronize(stream));
  EXPECT(!memcmp(host, expected, sizeof expected));
  CU(cuMemFreeHost(host));
  CU(cuMemFree(second));
}

SCENARIO(driver_contexts_of_two_devices) {
  // OPTIONS: --devices 2
  CUcontext first = begin(), second;
  CUdeviceptr there = words(1, 2);
  CUdevice device;
  size_t heap;
  CU(cuCtxSynchronize());
  CU(cuDevicePrimaryCtxRetain(&second, 1));
  CU(cuCtxPushCurrent(second));
  CU(cuCtxGetDevice(&device));
  CU(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 1 << 24));
  CU(cuCtxEnablePeerAccess(first, 0));
  CUdeviceptr here = words(1, 0);
  CU(scale(function_in(scale_ptx, "scale"), there, 1, 1));
  CU(cuMemcpyPeer(here, second, there, first, 4));
  CU(cuCtxGetLimit(&heap, CU_LIMIT_MALLOC_HEAP_SIZE));
  EXPECT(device == 1 && word_at(here) == 7 && heap == 1 << 24);
  CU(cuCtxPopCurrent(nullptr));
  OK(cudaGetDevice(&device));
  CU(cuCtxGetLimit(&heap, CU_LIMIT_MALLOC_HEAP_SIZE));
  EXPECT(device == 0 && heap != 1 << 24);
  CU(cuDevicePrimaryCtxRelease(1));
  EXPECT(cuDevicePrimaryCtxRelease(1) == CUDA_ERROR_INVALID_CONTEXT);  // WARNING: api-error
  EXPECT(cuMemsetD8(here, 0, 1) == CUDA_ERROR_INVALID_VALUE);          // ERROR: use-after-free
}
