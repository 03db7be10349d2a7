// What pools reserve, who may reach which memory, and what that costs the host.
#include <sys/resource.h>
#include <unistd.h>

#include "scenario.h"

constexpr size_t MIB = 1 << 20, GRANULE = 2 * MIB;

static cudaMemPool_t default_pool() {
  cudaMemPool_t pool;
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  return pool;
}

static uint64_t reserved() {
  uint64_t bytes;
  OK(cudaMemPoolGetAttribute(default_pool(), cudaMemPoolAttrReservedMemCurrent, &bytes));
  return bytes;
}

static size_t free_bytes() {
  size_t free, total;
  OK(cudaMemGetInfo(&free, &total));
  return free;
}

static long peak_mib() {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss >> 10;
}

static int *from_pool(size_t bytes, cudaMemPool_t pool = default_pool()) {
  int *memory;
  OK(cudaMallocFromPoolAsync(&memory, bytes, pool, 0));
  return memory;
}

static void keep(uint64_t threshold) { OK(cudaMemPoolSetAttribute(default_pool(), cudaMemPoolAttrReleaseThreshold, &threshold)); }

static cudaMemAccessDesc access_for(int device, cudaMemAccessFlags flags = cudaMemAccessFlagsProtReadWrite) {
  return {{cudaMemLocationTypeDevice, device}, flags};
}

SCENARIO(pool_keeps_memory_up_to_its_threshold) {
  const size_t before = free_bytes();
  OK(cudaFreeAsync(from_pool(256 * MIB), 0));
  EXPECT(reserved() == 256 * MIB && free_bytes() == before - 256 * MIB);
  OK(cudaStreamSynchronize(0));
  EXPECT(reserved() == 0 && free_bytes() == before);

  keep(128 * MIB);
  OK(cudaFreeAsync(from_pool(256 * MIB), 0));
  OK(cudaDeviceSynchronize());
  EXPECT(reserved() == 128 * MIB);
  int *small = from_pool(4);
  OK(cudaMemPoolTrimTo(default_pool(), 64 * MIB));
  EXPECT(reserved() == 64 * MIB);
  OK(cudaMemPoolTrimTo(default_pool(), 0));
  EXPECT(reserved() >= 4 && reserved() < 64 * MIB);
  OK(cudaFree(small));
}

SCENARIO(pool_reuses_and_yields_what_is_freed) {
  int *go = pinned<int>(), *plain;
  const size_t most = free_bytes() / 4 * 3;
  keep(UINT64_MAX);
  wait_for<<<1, 1>>>(go);
  for (int round = 0; round < 3; round++) OK(cudaFreeAsync(from_pool(most), 0));
  *go = 1;
  OK(cudaDeviceSynchronize());
  EXPECT(reserved() >= most);
  OK(cudaMalloc(&plain, most));
  FAILS(cudaErrorMemoryAllocation, cudaMallocAsync(&plain, most, 0));  // WARNING: launch-limit
}

SCENARIO(pool_access_opens_the_pool_alone) {
  // OPTIONS: --devices 2
  int *earlier = from_pool(4), *plain = filled(1, 0);
  const cudaMemAccessDesc access = access_for(1);
  OK(cudaMemPoolSetAccess(default_pool(), &access, 1));
  int *later = from_pool(4);
  OK(cudaDeviceSynchronize());
  OK(cudaSetDevice(1));
  OK(cudaDeviceReset());
  for (int *word : {earlier, later}) store<<<1, 1>>>(word, 5);
  OK(cudaDeviceSynchronize());
  EXPECT(fetch(earlier) == 5 && fetch(later) == 5);
  store<<<1, 1>>>(plain, 5);  // ERROR: invalid-address, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

SCENARIO(pool_access_is_taken_back) {
  // OPTIONS: --devices 2
  int *word = from_pool(4);
  for (cudaMemAccessDesc access : {access_for(1), access_for(1, cudaMemAccessFlagsProtNone)})
    OK(cudaMemPoolSetAccess(default_pool(), &access, 1));
  OK(cudaDeviceSynchronize());
  OK(cudaSetDevice(1));
  store<<<1, 1>>>(word, 5);  // ERROR: invalid-address, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

SCENARIO(host_pool_is_closed_to_devices_at_first) {
  // OPTIONS: --check leak
  const cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeHostNuma, 0}};
  cudaMemPool_t pool;
  OK(cudaMemPoolCreate(&pool, &properties));
  store<<<1, 1>>>(from_pool(4, pool), 5);  // ERROR: invalid-address, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

SCENARIO(read_only_registration_takes_no_copy) {
  alignas(4096) static int table[1024] = {7};
  int *word = filled(1, 0);
  OK(cudaHostRegister(table, sizeof table, cudaHostRegisterReadOnly));
  OK(cudaMemcpy(word, table, 4, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidValue, cudaMemcpy(table, word, 4, cudaMemcpyDeviceToHost));  // ERROR: invalid-address
  EXPECT(fetch(word) == 7);
}

SCENARIO(batches_and_attachments_have_rules) {
  char *managed;
  OK(cudaMallocManaged(&managed, 8192));
  FAILS(cudaErrorInvalidValue, cudaStreamAttachMemAsync(cudaStreamPerThread, managed, 4096));  // WARNING: api-error
  OK(cudaStreamAttachMemAsync(cudaStreamPerThread, managed, 8192));
  void *to = managed, *from = managed + 4;
  size_t size = 4, first = 0;
  cudaMemcpyAttributes attributes = {cudaMemcpySrcAccessOrderStream};
  const auto in = [&](cudaStream_t stream) {
#if CUDA_VERSION >= 13000
    return cudaMemcpyBatchAsync(&to, &from, &size, 1, &attributes, &first, 1, stream);
#else
    return cudaMemcpyBatchAsync(&to, &from, &size, 1, &attributes, &first, 1, nullptr, stream);
#endif
  };
  OK(in(cudaStreamPerThread));
  FAILS(cudaErrorInvalidValue, in(cudaStreamLegacy));  // WARNING: api-error, elsewhere
}

// Virtual memory

static CUmemGenericAllocationHandle create(size_t bytes, CUmemAllocationHandleType types = CU_MEM_HANDLE_TYPE_NONE) {
  const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, types, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemGenericAllocationHandle handle;
  OK(cudaFree(nullptr));
  CU(cuMemCreate(&handle, bytes, &properties, 0));
  return handle;
}

static void allow(void *at, size_t bytes, int device, CUmemAccess_flags flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
  const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device}, flags};
  CU(cuMemSetAccess((CUdeviceptr)at, bytes, &access, 1));
}

// One after another, and open to device 0.
static char *map(std::vector<CUmemGenericAllocationHandle> handles, size_t bytes_each = GRANULE) {
  CUdeviceptr range;
  CU(cuMemAddressReserve(&range, handles.size() * bytes_each, 0, 0, 0));
  for (size_t i = 0; i < handles.size(); i++) CU(cuMemMap(range + i * bytes_each, bytes_each, 0, handles[i], 0));
  allow((void *)range, handles.size() * bytes_each, 0);
  return (char *)range;
}

SCENARIO(copy_spans_mappings_whose_access_differs) {
  // OPTIONS: --devices 2
  char *second = map({create(GRANULE), create(GRANULE)}) + GRANULE;
  allow(second, GRANULE, 1);
  OK(cudaMemset(second - 1, 3, 2));
  allow(second, GRANULE, 1, CU_MEM_ACCESS_FLAGS_PROT_NONE);
  allow(second, GRANULE, 0, CU_MEM_ACCESS_FLAGS_PROT_READ);
  FAILS(cudaErrorInvalidValue, cudaMemset(second - 1, 4, 2));  // ERROR: invalid-address
  EXPECT(download(second - 1, 2) == std::vector<char>(2, 3));
}

SCENARIO(addresses_are_reserved_by_the_page) {
  CUdeviceptr range;
  const CUmemGenericAllocationHandle handle = create(2 * GRANULE);
  CU(cuMemAddressReserve(&range, GRANULE + getpagesize(), 0, 0, 0));
  EXPECT(cuMemMap(range, GRANULE, GRANULE, handle, 0) == CUDA_ERROR_NOT_SUPPORTED);  // WARNING: api-error
  CU(cuMemAddressFree(range, GRANULE + getpagesize()));
}

SCENARIO(peer_access_does_not_open_a_mapping) {
  // OPTIONS: --devices 2
  int *word = (int *)map({create(GRANULE)});
  OK(cudaSetDevice(1));
  OK(cudaDeviceEnablePeerAccess(0, 0));
  store<<<1, 1>>>(word, 1);  // ERROR: invalid-address, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

SCENARIO(mappings_need_no_descriptors) {
  const CUmemGenericAllocationHandle shareable = create(GRANULE, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  for (int file = 3; file < 64; file++) close(file);
  FILE *own[8];
  for (FILE *&file : own) file = tmpfile();
  const rlimit few = {64, 64};
  setrlimit(RLIMIT_NOFILE, &few);
  std::vector<CUmemGenericAllocationHandle> handles = {shareable, shareable};
  while (handles.size() < 100) handles.push_back(create(GRANULE));
  char *memory = map(handles);
  OK(cudaMemset(memory, 9, 1));
  EXPECT(fetch(memory + GRANULE) == 9);
  CU(cuMemUnmap((CUdeviceptr)memory, 2 * GRANULE));
  CU(cuMemRelease(shareable));
  for (FILE *file : own) EXPECT(fclose(file) == 0);
}

// The host's memory

SCENARIO(clearing_memory_commits_none) {
  const size_t bytes = 2048 * MIB;
  char *plain, *managed;
  OK(cudaMalloc(&plain, bytes));
  OK(cudaMallocManaged(&managed, bytes));
  for (char *memory : {plain, managed, (char *)from_pool(bytes), map({create(bytes)}, bytes)}) {
    for (size_t margin : {5, 0, 5}) {
      for (size_t at : {size_t(0), bytes / 2, bytes - 8}) OK(cudaMemset(memory + at, 1, 8));
      OK(cudaMemset(memory + margin, 0, bytes - 2 * margin));
      EXPECT(fetch(memory + 4) == !!margin && fetch(memory + bytes - 5) == !!margin);
      EXPECT(!fetch(memory + 5) && !fetch(memory + bytes / 2) && !fetch(memory + bytes / 4) && !fetch(memory + bytes - 6));
    }
  }
  EXPECT(peak_mib() < 300);
}

static size_t mapped_mib() {
  size_t pages;
  FILE *file = fopen("/proc/self/statm", "r");
  EXPECT(fscanf(file, "%zu", &pages) == 1 && !fclose(file));
  return pages * getpagesize() / MIB;
}

SCENARIO(storage_is_reused_beside_a_running_kernel) {
  const cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeHostNuma, 0}};
  cudaMemPool_t on_host;
  cudaStream_t server;
  int *go = pinned<int>();
  OK(cudaMemPoolCreate(&on_host, &properties));
  OK(cudaStreamCreateWithFlags(&server, cudaStreamNonBlocking));
  wait_for<<<1, 1, 0, server>>>(go);
  const size_t before = mapped_mib();
  for (size_t round = 0; round < 300; round++) {
    int *memory = from_pool((100 + round) * MIB);
    EXPECT(unsigned(fetch(memory)) == 0xcdcdcdcd);
    OK(cudaMemsetAsync(memory, 0, 4));
    OK(cudaFreeAsync(memory, 0));
    OK(cudaFreeAsync(from_pool(32 * MIB, on_host), 0));
  }
  EXPECT(mapped_mib() < before + 6000);
  *go = 1;
}

__global__ void allocate_each(int **last) { *last = static_cast<int *>(malloc(16)); }

SCENARIO(packed_heap_blocks_keep_their_bounds) {
  // OPTIONS: --check memory,sync
  int **last = filled<int *>(1, nullptr);
  OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 * MIB));
  allocate_each<<<4200, 256>>>(last);
  allocate_each<<<1, 1>>>(last);
  increment<<<1, 4>>>(fetch(last));
  OK(cudaDeviceSynchronize());
  increment<<<1, 5>>>(fetch(last));  // ERROR: out-of-bounds, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}
