// Correct kernels whose blocks share words and lines, for ThreadSanitizer with the race check on: its workers pass
// clocks to each other, expand lines, and mark footprints while the host copies beside them.
#include "case.h"

enum { BLOCKS = 96, THREADS = 64, COUNT = BLOCKS * THREADS };

__global__ void transpose_and_gather(const int *from, int *to, unsigned *bins) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  int sum = 0;
  for (int k = 0; k < 8; k++) sum += from[(i * 7 + k * 611) % COUNT];
  to[threadIdx.x * BLOCKS + blockIdx.x] = sum;
  atomicAdd(&bins[i * 5 % 64], 1);
}

__global__ void count_in_last_block(int *partial, unsigned *tickets, int *total) {
  __shared__ bool last;
  if (threadIdx.x == 0) {
    atomicExch(&partial[blockIdx.x], 1);
    __threadfence();
    last = atomicInc(tickets, BLOCKS - 1) == BLOCKS - 1;
    __threadfence();
  }
  __syncthreads();
  for (int block = threadIdx.x; last && block < BLOCKS; block += THREADS) atomicAdd(total, partial[block]);
}

int main() {
  int *from = filled(2 * COUNT, 1), *to[] = {filled(COUNT, 0), filled(COUNT, 0)}, *totals = filled(2, 0);
  int *partial[] = {filled(BLOCKS, 0), filled(BLOCKS, 0)};
  unsigned *bins = filled(64, 0u), *tickets = filled(2, 0u);
  cudaStream_t streams[3];
  for (cudaStream_t &stream : streams) OK(cudaStreamCreate(&stream));
  for (int round = 0; round < 4; round++) {
    for (int i = 0; i < 2; i++) {
      transpose_and_gather<<<BLOCKS, THREADS, 0, streams[i]>>>(from, to[i], bins);
      count_in_last_block<<<BLOCKS, THREADS, 0, streams[i]>>>(partial[i], tickets + i, totals + i);
    }
    for (int i = 0; i < 50; i++) OK(cudaMemsetAsync(from + COUNT + i, round, 4, streams[2]));
  }
  EXPECT(download(to[1], COUNT) == std::vector<int>(COUNT, 8));
  EXPECT(download(totals, 2) == std::vector<int>(2, 4 * BLOCKS));
  EXPECT(download(bins, 64) == std::vector<unsigned>(64, 8 * COUNT / 64));
}
