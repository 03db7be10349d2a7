// Launches, their limits and their errors; kernels' attributes; libraries.
#include <cooperative_groups.h>

#include <cstring>

#include "scenario.h"

struct mixed {
  char tag;
  double weight;
  short count;
};

__global__ void add_up(char a, mixed b, short c, double d, double *sum) { *sum = a + b.tag + b.weight + b.count + c + d; }

__global__ void __launch_bounds__(64) bounded(int *out) { *out = 1; }

__global__ void uses_shared(int *out) {
  __shared__ int fixed[32];
  extern __shared__ int sized[];
  fixed[threadIdx.x] = sized[threadIdx.x] = threadIdx.x;
  __syncthreads();
  *out = fixed[31] + sized[31];
}

// Keeps some 100 values alive at once.
__global__ void many_registers(volatile float *values) {
  float kept[100];
#pragma unroll
  for (int i = 0; i < 100; i++) kept[i] = values[i];
#pragma unroll
  for (int i = 0; i < 100; i++) values[i] = kept[99 - i];
}

__global__ void sum_after_grid_sync(int *parts, int *sum) {
  parts[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  if (blockIdx.x == 0)
    for (int i = 0; i < gridDim.x; i++) *sum += parts[i];
}

__global__ void say(int number) { printf("kernel %d\n", number); }

SCENARIO(arguments_keep_their_layout) {
  double *sum = filled(1, 0.0), d = 0.25;
  char a = 1;
  mixed b = {2, 0.5, 4};
  short c = 8;
  add_up<<<1, 1>>>(a, b, c, d, sum);
  EXPECT(fetch(sum) == 15.75);

  void *arguments[] = {&a, &b, &c, &d, &sum};
  cudaKernel_t handle;
  a = 17;
  OK(cudaGetKernel(&handle, add_up));
  OK(cudaLaunchKernel((const void *)handle, 1, 1, arguments, 0, 0));
  EXPECT(fetch(sum) == 31.75);

  size_t offset, size;
  const char *name;
  OK(cudaFuncGetParamInfo((const void *)add_up, 1, &offset, &size));
  EXPECT(offset == alignof(mixed) && size == sizeof(mixed));
  FAILS(cudaErrorInvalidValue, cudaFuncGetParamInfo((const void *)add_up, 5, &offset, &size));
  OK(cudaFuncGetName(&name, (const void *)add_up));
  EXPECT(strstr(name, "add_up"));
}

SCENARIO(launch_inside_an_argument) {
  int *values = filled(8, 0);
  increment<<<1, 8>>>((increment<<<1, 2>>>(values), values));
  EXPECT((download(values, 3) == std::vector<int>{2, 2, 1}));
}

SCENARIO(launch_with_attributes) {
  int *value = pinned<int>();
  cudaLaunchAttribute attributes[2] = {};
  attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attributes[0].val.programmaticStreamSerializationAllowed = 1;
  attributes[1].id = cudaLaunchAttributePriority;
  attributes[1].val.priority = -1;
  const cudaLaunchConfig_t config = {1, 1, 0, 0, attributes, 2};
  OK(cudaLaunchKernelEx(&config, store, value, 9));
  OK(cudaDeviceSynchronize());
  EXPECT(*value == 9);
  attributes[1].id = cudaLaunchAttributeID(1000);
  FAILS(cudaErrorInvalidValue, cudaLaunchKernelEx(&config, store, value, 9));  // WARNING: api-error
}

SCENARIO(cooperative_launch) {
  int *parts = filled(40, 0), *sum = filled(1, 0), per_sm, sms;
  void *arguments[] = {&parts, &sum};
  OK(cudaLaunchCooperativeKernel(sum_after_grid_sync, 40, 1, arguments));
  EXPECT(fetch(sum) == 39 * 40 / 2);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, sum_after_grid_sync, 1, 0));
  OK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  FAILS(cudaErrorCooperativeLaunchTooLarge, cudaLaunchCooperativeKernel(sum_after_grid_sync, per_sm * sms + 1, 1, arguments));  // WARNING: launch-limit
}

SCENARIO(refused_shapes) {
  int *values = filled(1024, 0);
  increment<<<1, 1024>>>(values);
  OK(cudaGetLastError());
  increment<<<1, 1025>>>(values);  // WARNING: launch-limit
  REFUSED(cudaErrorInvalidConfiguration);
  increment<<<0, 1>>>(values);  // WARNING: launch-limit
  OK(cudaDeviceSynchronize());
  REFUSED(cudaErrorInvalidConfiguration);
  bounded<<<1, 65>>>(values);  // WARNING: launch-limit
  EXPECT(cudaPeekAtLastError() != cudaSuccess);
  cudaGetLastError();
  EXPECT(fetch(values) == 1);
}

SCENARIO(refusal_that_nobody_reads) {
  int *values = filled(1, 0);
  for (int i = 0; i < 3; i++) increment<<<1, 2000>>>(values);  // WARNING: launch-limit ERROR: launch-limit
  OK(cudaDeviceSynchronize());
}

SCENARIO(too_many_registers) {
  // OPTIONS: --check memory,sync
  float *values = filled(100, 0.0f);
  cudaFuncAttributes attributes;
  many_registers<<<1, 1024>>>(values);  // WARNING: launch-limit
  REFUSED(cudaErrorLaunchOutOfResources);
  OK(cudaFuncGetAttributes(&attributes, many_registers));
  EXPECT(attributes.numRegs >= 100 && attributes.maxThreadsPerBlock <= 65536 / 100);
  many_registers<<<1, attributes.maxThreadsPerBlock>>>(values);
  OK(cudaGetLastError());
}

SCENARIO(opt_in_on_a100) {
  // OPTIONS: --gpu a100
  int *out = filled(1, 0);
  cudaFuncAttributes attributes;
  uses_shared<<<1, 32, 80 << 10>>>(out);  // WARNING: launch-limit
  REFUSED(cudaErrorInvalidValue);
  OK(cudaFuncSetAttribute(uses_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 80 << 10));
  OK(cudaFuncSetAttribute(uses_shared, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
  OK(cudaFuncSetCacheConfig(uses_shared, cudaFuncCachePreferShared));
  uses_shared<<<1, 32, 80 << 10>>>(out);
  EXPECT(fetch(out) == 62);
  OK(cudaFuncGetAttributes(&attributes, uses_shared));
  EXPECT(attributes.sharedSizeBytes == 128 && attributes.maxDynamicSharedSizeBytes == 80 << 10);
  EXPECT(attributes.preferredShmemCarveout == 50 && attributes.binaryVersion == 80);
}

SCENARIO(opt_in_on_t4) {
  // OPTIONS: --gpu t4
  FAILS(cudaErrorInvalidValue, cudaFuncSetAttribute(uses_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 80 << 10));  // WARNING: launch-limit
}

SCENARIO(occupancy) {
  // OPTIONS: --gpu t4
  int blocks, grid, block;
  size_t shared;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, store, 256, 0));
  EXPECT(blocks == 1024 / 256);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, store, 32, 30 << 10));
  EXPECT(blocks == 2);
  OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, store));
  EXPECT(block == 1024 && grid == 40);
  OK(cudaOccupancyAvailableDynamicSMemPerBlock(&shared, store, 4, 32));
  EXPECT(shared == 16 << 10);
}

SCENARIO(bad_launch_calls) {
  FAILS(cudaErrorInvalidDeviceFunction, cudaLaunchKernel((const void *)puts, 1, 1, nullptr, 0, 0));  // WARNING: api-error
  FAILS(cudaErrorInvalidValue, cudaLaunchKernel((const void *)store, 1, 1, nullptr, 0, 0));          // WARNING: api-error
}

SCENARIO(fault_is_sticky_until_reset) {
  int *value = filled(1, 0), *later = pinned<int>();
  static cudaError_t told;
  store<<<1, 1>>>(value + 1, 1);  // ERROR: out-of-bounds, elsewhere
  store<<<1, 1>>>(later, 1);
  OK(cudaStreamAddCallback(0, [](cudaStream_t, cudaError_t status, void *) { told = status; }, nullptr, 0));
  OK(cudaGetLastError());
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  EXPECT(*later == 0 && told == cudaErrorIllegalAddress);
  REFUSED(cudaErrorIllegalAddress);
  EXPECT(cudaMalloc(&later, 4) == cudaErrorIllegalAddress && cudaFree(value) == cudaErrorIllegalAddress);
  OK(cudaSetDevice(0));
  OK(cudaDeviceReset());
  value = filled(1, 0);
  store<<<1, 1>>>(value, 2);
  EXPECT(fetch(value) == 2);
}

SCENARIO(fault_after_main_returns) {
  store<<<1, 1>>>(filled(1, 0) + 1, 1);  // ERROR: out-of-bounds, elsewhere
}

SCENARIO(output_comes_at_waits) {
  say<<<1, 1>>>(1);
  puts("host 1");
  OK(cudaDeviceSynchronize());
  puts("host 2");
  say<<<1, 1>>>(2);
}

SCENARIO(missing_call_names_itself) {
  FAILS(cudaErrorNotSupported, cudaGraphicsUnregisterResource(nullptr));  // ERROR: unsupported
}

static const char library_ptx[] = R"(
.version 8.0
.target sm_75
.address_size 64
.global .u32 calls = 40;
.visible .entry count() { red.global.add.u32 [calls], 1; ret; }
.visible .entry unknown() { frobnicate.b32 [calls]; ret; }
)";

static void use_library(cudaLibrary_t library) {
  cudaKernel_t kernel, both[2];
  unsigned kernels;
  int *calls;
  size_t size;
  OK(cudaLibraryGetKernel(&kernel, library, "count"));
  OK(cudaLibraryGetGlobal((void **)&calls, &size, library, "calls"));
  OK(cudaLaunchKernel((const void *)kernel, 1, 2, nullptr, 0, 0));
  EXPECT(fetch(calls) == 42 && size == 4);
  OK(cudaLibraryGetKernelCount(&kernels, library));
  OK(cudaLibraryEnumerateKernels(both, 2, library));
  EXPECT(kernels == 2 && (both[0] == kernel) != (both[1] == kernel));
  FAILS(cudaErrorSymbolNotFound, cudaLibraryGetKernel(&kernel, library, "absent"));
  FAILS(cudaErrorSymbolNotFound, cudaLibraryGetManaged((void **)&calls, &size, library, "calls"));
  OK(cudaLibraryUnload(library));
}

SCENARIO(libraries) {
  cudaLibrary_t library;
  OK(cudaLibraryLoadData(&library, std::string(library_ptx).c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  use_library(library);
  FAILS(cudaErrorInvalidResourceHandle, cudaLibraryUnload(library));  // WARNING: api-error
  FAILS(cudaErrorFileNotFound, cudaLibraryLoadFromFile(&library, "a.ptx", nullptr, nullptr, 0, nullptr, nullptr, 0));  // WARNING: api-error
  FILE *file = fopen("a.ptx", "w");
  fputs(library_ptx, file);
  fclose(file);
  OK(cudaLibraryLoadFromFile(&library, "a.ptx", nullptr, nullptr, 0, nullptr, nullptr, 0));
  use_library(library);
}

SCENARIO(bad_ptx_fills_the_log) {
  char log[200] = "";
  cudaJitOption options[] = {cudaJitErrorLogBuffer, cudaJitErrorLogBufferSizeBytes};
  void *values[] = {log, (void *)sizeof log};
  cudaLibrary_t library;
  const char *text = ".version 8.0\n.target sm_75\n.address_size 64\n.global .u32 ;";
  FAILS(cudaErrorInvalidPtx, cudaLibraryLoadData(&library, text, options, values, 2, nullptr, nullptr, 0));  // ERROR: unsupported
  EXPECT(strstr(log, ":4:") && (size_t)values[1] == strlen(log));
}

SCENARIO(unknown_instruction_fails_one_launch) {
  cudaLibrary_t library;
  cudaKernel_t kernel;
  OK(cudaLibraryLoadData(&library, library_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cudaLibraryGetKernel(&kernel, library, "unknown"));
  OK(cudaLaunchKernel((const void *)kernel, 1, 1, nullptr, 0, 0));  // ERROR: unsupported, elsewhere
  FAILS(cudaErrorNotSupported, cudaDeviceSynchronize());
  use_library(library);
}
