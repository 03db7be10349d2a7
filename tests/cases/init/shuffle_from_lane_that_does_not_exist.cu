// In a block of 180 the last warp has 20 lanes; a butterfly adds values from lanes that do not exist, which are undefined (PTX ISA, shfl.sync; flashinfer-ai/flashinfer#3880).
// PTXEMU: --check all
#include "case.h"

__global__ void block_sum(const int *in, int *total) {
  int value = in[threadIdx.x], lane = threadIdx.x % 32, live = min(32u, blockDim.x - (threadIdx.x - lane));
  unsigned mask = FIXED ? ~0u >> (32 - live) : ~0u;
  for (int step = 16; step; step /= 2) {
    int other = __shfl_xor_sync(mask, value, step);  // FINDING: uninitialized
    if (!FIXED || (lane ^ step) < live) value += other;
  }
  if (lane == 0) atomicAdd(total, value);
}

int main() {
  int *total = filled(1, 0);
  block_sum<<<1, 180>>>(filled(180, 1), total);
  EXPECT(download(total, 1)[0] == 180);
}
