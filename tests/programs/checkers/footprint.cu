// Prints how much memory the process has gained by touching every byte of a buffer.
// usage: footprint streaming|irregular ELEMENT_BYTES BYTES [SPARE_ADDRESS_SPACE]
#include <sys/resource.h>

#include <cstring>
#include <fstream>

#include "case.h"

template <class T> __global__ void fill(T *values) { values[blockIdx.x * (size_t)blockDim.x + threadIdx.x] = 1; }

template <class T> __global__ void add_in_place(T *values, const T *terms) {
  const size_t at = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  values[at] += terms[at];
}

// The costliest way: each element is written, and then read by two threads in no order, none of them in sequence.
template <class T> __global__ void scramble(T *values, int *sink) {
  T *own = values + blockIdx.x * (size_t)blockDim.x;
  const int at = threadIdx.x * 37 % 256;
  own[at] = threadIdx.x % 2;
  __syncthreads();
  if (own[at] + own[at ^ 32] > 2) *sink = 1;
}

struct Usage {
  size_t mapped, resident;
};

Usage usage() {
  size_t mapped, resident;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return {mapped * 4096, resident * 4096};
}

template <class T> void touch(bool streams, size_t bytes) {
  const size_t blocks = bytes / sizeof(T) / 256 / 2;
  T *halves[2];
  for (T *&half : halves) {
    OK(cudaMalloc(&half, bytes / 2));
    if (streams) fill<<<blocks, 256>>>(half);
    else scramble<<<blocks, 256>>>(half, filled(1, 0));
    OK(cudaDeviceSynchronize());
  }
  if (streams) add_in_place<<<blocks, 256>>>(halves[0], halves[1]);
  OK(cudaDeviceSynchronize());
}

int main(int count, char **arguments) {
  const bool streams = !strcmp(arguments[1], "streaming");
  const int size = atoi(arguments[2]);
  const auto work = size == 1 ? touch<char> : size == 2 ? touch<short> : touch<int>;
  work(streams, 1 << 16);
  const Usage before = usage();
  if (count > 4) {
    const rlimit limit = {before.mapped + atol(arguments[4]), RLIM_INFINITY};
    EXPECT(setrlimit(RLIMIT_AS, &limit) == 0);
  }
  work(streams, atol(arguments[3]));
  printf("%zu\n", usage().resident - before.resident);
}
