// What new memory holds, and what it costs.
#include <sys/resource.h>

#include "scenario.h"

constexpr unsigned FRESH = 0xcdcdcdcd;

static long peak_mib() {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss >> 10;
}

static void expect_fresh(void *memory, size_t bytes, unsigned fresh = FRESH) {
  unsigned *words = static_cast<unsigned *>(memory);
  for (size_t at : {size_t(0), bytes / 8, bytes / 4 - 1}) EXPECT(fetch(words + at) == fresh);
}

__global__ void read_new_block(unsigned *seen, size_t words) {
  volatile unsigned *block = static_cast<unsigned *>(malloc(4 * words));
  seen[0] = block[0];
  seen[1] = block[words - 1];
  block[0] = block[words - 1] = 1;
  free(const_cast<unsigned *>(block));
}

static void expect_all_new_memory_to_hold(unsigned fresh) {
  for (size_t bytes : {4ul, 1000ul, 100000ul, 1ul << 20, 100ul << 20, 5ul << 30}) {
    for (int round = 0; round < 2; round++) {
      void *plain, *pooled;
      OK(cudaMalloc(&plain, bytes));
      OK(cudaMallocAsync(&pooled, bytes, 0));
      for (void *memory : {plain, pooled}) {
        expect_fresh(memory, bytes, fresh);
        OK(cudaMemset(memory, 1, 4));
        OK(cudaDeviceSynchronize());
        OK(cudaFree(memory));
      }
    }
  }
  void *rows;
  size_t pitch;
  OK(cudaMallocPitch(&rows, &pitch, 100, 7));
  expect_fresh(rows, pitch * 7, fresh);
  unsigned *seen = filled(2, 0u);
  for (size_t words : {1, 1, 5000, 5000, 1 << 18}) {
    read_new_block<<<1, 1>>>(seen, words);
    EXPECT(download(seen, 2) == std::vector<unsigned>(2, fresh));
  }
}

SCENARIO(fresh_memory_is_never_zero) {
  expect_all_new_memory_to_hold(FRESH);
}

SCENARIO(fresh_memory_can_be_zero) {
  // OPTIONS: --zero-memory
  expect_all_new_memory_to_hold(0);
  for (size_t bytes : {4ul, 100ul << 20}) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    unsigned *memory, *seen = filled(1, 1u);
    OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&memory, bytes, cudaStreamPerThread));
    OK(cudaMemcpyAsync(seen, memory, 4, cudaMemcpyDeviceToDevice, cudaStreamPerThread));
    OK(cudaMemsetAsync(memory, 1, 4, cudaStreamPerThread));
    OK(cudaFreeAsync(memory, cudaStreamPerThread));
    OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    for (int launch = 0; launch < 2; launch++) OK(cudaGraphLaunch(executable, 0));
    EXPECT(fetch(seen) == 0);
  }
}

SCENARIO(untouched_memory_is_not_committed) {
  int *vast;
  OK(cudaMalloc(&vast, 40ul << 30));
  for (size_t gib = 0; gib < 40; gib++) store<<<1, 1>>>(vast + (gib << 28), int(gib));
  EXPECT(fetch(vast + (39ul << 28)) == 39 && unsigned(fetch(vast + (39ul << 28) + 1)) == FRESH);
  // More buffers than Linux allows mappings.
  std::vector<void *> many(80000);
  for (void *&each : many) OK(cudaMalloc(&each, 400000));
  expect_fresh(many.back(), 400000);
  EXPECT(peak_mib() < 500);
}

SCENARIO(overwriting_a_large_buffer_keeps_what_is_written) {
  const size_t bytes = 80 << 20;
  char *memory;
  OK(cudaMalloc(&memory, bytes));
  OK(cudaMemset(memory, 1, 4));
  OK(cudaMemcpy(memory, memory, bytes, cudaMemcpyDeviceToDevice));
  EXPECT(fetch(memory) == 1 && fetch(memory + bytes - 1) == char(FRESH));
  OK(cudaMemset(memory, 2, bytes));
  EXPECT(fetch(memory) == 2 && fetch(memory + bytes - 1) == 2);
}
