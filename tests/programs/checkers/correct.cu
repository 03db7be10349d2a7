// Correct kernels of the usual kinds, from which removals.py takes one statement at a time.
#include <cuda_fp16.h>
#include <mma.h>

#include "case.h"

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

using Barrier = unsigned long long;

__device__ inline unsigned in_shared(const void *pointer) { return __cvta_generic_to_shared(pointer); }

// Barriers

extern "C" __global__ void tiled_product(const float *a, const float *b, float *c, int n) {
  __shared__ float left[16][16], right[16][16];
  const int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
#pragma unroll 1
  for (int base = 0; base < n; base += 16) {
    left[y][x] = a[row * n + base + x];  // initialises
    right[y][x] = b[(base + y) * n + column];  // initialises
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

extern "C" __global__ void transpose(const float *from, float *to) {
  __shared__ float tile[32][33];
  for (int y = threadIdx.y; y < 32; y += 8) tile[y][threadIdx.x] = from[y * 32 + threadIdx.x];
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += 8) to[y * 32 + threadIdx.x] = tile[threadIdx.x][y];
}

extern "C" __global__ void tree_sum(const int *values, int *sums) {
  __shared__ int partial[128];
  const int t = threadIdx.x;
  partial[t] = values[blockIdx.x * 128 + t];  // initialises
  __syncthreads();
  if (t < 64) partial[t] += partial[t + 64];
  __syncthreads();
  if (t >= 32) return;
#pragma unroll 1
  for (int distance = 32; distance; distance /= 2) {
    const int sum = partial[t] + partial[t + distance];
    __syncwarp();
    partial[t] = sum;
    __syncwarp();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

extern "C" __global__ void scan(const int *values, int *sums) {
  __shared__ int running[128];
  running[threadIdx.x] = values[threadIdx.x];  // initialises
#pragma unroll 1
  for (int distance = 1; distance < 128; distance *= 2) {
    __syncthreads();
    const int before = threadIdx.x >= distance ? running[threadIdx.x - distance] : 0;
    __syncthreads();
    running[threadIdx.x] += before;
  }
  sums[threadIdx.x] = running[threadIdx.x];
}

extern "C" __global__ void bitonic_sort(int *keys) {
  __shared__ int tile[128];
  const int t = threadIdx.x;
  tile[t] = keys[t];  // initialises
#pragma unroll 1
  for (int size = 2; size <= 128; size *= 2)
#pragma unroll 1
    for (int step = size / 2; step; step /= 2) {
      __syncthreads();
      if ((t ^ step) > t && (tile[t] > tile[t ^ step]) == !(t & size)) {
        const int own = tile[t];
        tile[t] = tile[t ^ step];
        tile[t ^ step] = own;
      }
    }
  __syncthreads();
  keys[t] = tile[t];
}

extern "C" __global__ void histogram(const int *values, int *bins) {
  __shared__ int counts[64];
  if (threadIdx.x < 64) counts[threadIdx.x] = 0;  // initialises
  __syncthreads();
  atomicAdd(&counts[values[blockIdx.x * 128 + threadIdx.x] % 64], 1);
  __syncthreads();
  if (threadIdx.x < 64) atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

extern "C" __global__ void normalise_rows(float *rows) {
  __shared__ float by_warp[32], total;
  const float value = rows[blockIdx.x * 128 + threadIdx.x];
  float sum = value;
  if (threadIdx.x < 32) by_warp[threadIdx.x] = 0;  // initialises
  __syncthreads();
  for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x < 32) {
    sum = by_warp[threadIdx.x];
    for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x == 0) total = sum;  // initialises
  }
  __syncthreads();
  rows[blockIdx.x * 128 + threadIdx.x] = value / total;
}

extern "C" __global__ void blur(const float *from, float *to) {
  __shared__ float line[130];
  line[threadIdx.x + 1] = from[threadIdx.x];
  if (threadIdx.x < 2) line[threadIdx.x * 129] = 0;  // initialises
  __syncthreads();
  to[threadIdx.x] = line[threadIdx.x] + line[threadIdx.x + 1] + line[threadIdx.x + 2];
}

extern "C" __global__ void spill_fragment(float *out) {
  using namespace nvcuda::wmma;
  __shared__ alignas(32) float tile[256];
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 3.0f);
  store_matrix_sync(tile, sum, 16, mem_row_major);
  __syncwarp();
  out[threadIdx.x] = tile[threadIdx.x * 8];
}

extern "C" __global__ void named_barriers(int *out) {
  __shared__ int slot[32];
#pragma unroll 1
  for (int round = 0; round < 3; round++) {
    if (threadIdx.x < 32) {
      if (round) PTX("bar.sync 2, 64;");
      slot[threadIdx.x] = round;
      PTX("bar.arrive 1, 64;");
    } else {
      PTX("bar.sync 1, 64;");
      out[threadIdx.x] += slot[63 - threadIdx.x];
      if (round < 2) PTX("bar.arrive 2, 64;");
    }
  }
}

// Fences

extern "C" __global__ void last_block_sums(const int *values, int *partial, unsigned *tickets, int *total) {
  __shared__ bool last;
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = values[blockIdx.x];  // initialises
    __threadfence();
    last = atomicInc(tickets, gridDim.x - 1) == gridDim.x - 1;  // initialises
    __threadfence();
  }
  __syncthreads();
  if (last && threadIdx.x < gridDim.x) atomicAdd(total, partial[threadIdx.x]);
}

extern "C" __global__ void add_under_lock(int *lock, int *sum) {
  while (atomicCAS(lock, 0, 1)) {}
  __threadfence();
  *sum += blockIdx.x;
  __threadfence();
  atomicExch(lock, 0);
}

extern "C" __global__ void chained_scan(volatile int *sums, volatile int *ready, int *out) {
  int before = 0;
  if (blockIdx.x) {
    while (!ready[blockIdx.x - 1]) {}
    __threadfence();
    before = sums[blockIdx.x - 1];
  }
  sums[blockIdx.x] = before + 1;  // initialises
  __threadfence();
  ready[blockIdx.x] = 1;
  out[blockIdx.x] = 2 * before;
}

extern "C" __global__ void across_the_grid(int *words, unsigned *arrivals, int *out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  words[i] = i;  // initialises
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(arrivals, 1);
    while (*(volatile unsigned *)arrivals < gridDim.x) {}
    __threadfence();
  }
  __syncthreads();
  out[i] = 2 * words[(i + 100) % (gridDim.x * blockDim.x)];
}

// Asynchronous work

extern "C" __global__ void double_buffered(const int *values, int *out) {
  __shared__ int tiles[2][64];
  int sum = 0;
#pragma unroll 1
  for (int step = 0; step <= 4; step++) {
    if (step < 4)
      PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(in_shared(&tiles[step % 2][threadIdx.x])), "l"(values + step * 64 + threadIdx.x));
    PTX("cp.async.commit_group;");
    PTX("cp.async.wait_group 1;");
    __syncthreads();
    if (step) sum += tiles[~step & 1][63 - threadIdx.x];
    __syncthreads();
  }
  out[threadIdx.x] = sum;
}

#define WAIT_FOR(barrier, parity) \
  PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }", "r"(in_shared(&barrier)), "r"(parity))

extern "C" __global__ void bulk_pipeline(const int *values, int *out) {
  __shared__ Barrier full, empty;
  __shared__ alignas(16) int in[32], result[32];
  if (threadIdx.x == 0) {
    PTX("mbarrier.init.shared.b64 [%0], 1;", "r"(in_shared(&full)));
    PTX("mbarrier.init.shared.b64 [%0], 32;", "r"(in_shared(&empty)));
  }
  __syncthreads();
#pragma unroll 1
  for (int step = 0; step < 3; step++) {
    if (threadIdx.x == 32) {
      WAIT_FOR(empty, ~step & 1);
      PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;", "r"(in_shared(&full)));
      PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];", "r"(in_shared(in)), "l"(values + step * 32), "r"(in_shared(&full)));
    } else if (threadIdx.x < 32) {
      WAIT_FOR(full, step & 1);
      result[threadIdx.x] = in[threadIdx.x] + 1;
      PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(in_shared(&empty)));
      PTX("fence.proxy.async;");
      __syncwarp();
      if (threadIdx.x == 0) {
        PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;", "l"(out + step * 32), "r"(in_shared(result)));
        PTX("cp.async.bulk.commit_group;");
        PTX("cp.async.bulk.wait_group.read 0;");
      }
      __syncwarp();
    }
  }
}

extern "C" __global__ void warpgroup_product(float *out) {
  __shared__ alignas(128) __half a[64 * 16];
  const unsigned long long tile = (in_shared(a) & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32;
  float d[4] = {};
#pragma unroll 1
  for (int step = 0; step < 3; step++) {
#pragma unroll 1
    for (int i = threadIdx.x; i < 64 * 16; i += 256) a[i] = (float)step;  // initialises
    PTX("fence.proxy.async;");
    __syncthreads();
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %4, 1, 1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned;"
                 "wgmma.wait_group.sync.aligned 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(tile) : "memory");
    __syncthreads();
  }
  out[threadIdx.x] = d[0] + d[3];
}

extern "C" __global__ void prerequisite(int *words) {
  cudaTriggerProgrammaticLaunchCompletion();
  words[threadIdx.x] = 1;  // initialises
}

extern "C" __global__ void dependent(const int *words, int *out) {
  cudaGridDependencySynchronize();
  out[threadIdx.x] = 2 * words[threadIdx.x];
}

enum { COUNT = 1024 };

template <class T> static T *fresh() {
  T *memory;
  OK(cudaMalloc(&memory, COUNT * sizeof(T)));
  return memory;
}

// Each is read by the host in the end, so that an undefined result matters.
template <class T> static T *result(std::vector<void *> &all) {
  all.push_back(filled(COUNT, T()));
  return (T *)all.back();
}

int main() {
  std::vector<int> mixed(COUNT);
  for (int i = 0; i < COUNT; i++) mixed[i] = i * 37 % 101;
  const int *values = upload(mixed);
  const float *ones = filled(COUNT, 1.0f);
  std::vector<void *> all;
  tiled_product<<<dim3(2, 2), dim3(16, 16)>>>(ones, ones, result<float>(all), 32);
  transpose<<<1, dim3(32, 8)>>>(ones, result<float>(all));
  tree_sum<<<2, 128>>>(values, result<int>(all));
  scan<<<1, 128>>>(values, result<int>(all));
  bitonic_sort<<<1, 128>>>(upload(mixed));
  histogram<<<2, 128>>>(values, result<int>(all));
  all.push_back(filled(COUNT, 1.0f));
  normalise_rows<<<2, 128>>>((float *)all.back());
  blur<<<1, 128>>>(ones, result<float>(all));
  spill_fragment<<<1, 32>>>(result<float>(all));
  named_barriers<<<1, 64>>>(result<int>(all));
  last_block_sums<<<8, 64>>>(values, fresh<int>(), result<unsigned>(all), result<int>(all));
  add_under_lock<<<8, 1>>>(result<int>(all), result<int>(all));
  chained_scan<<<8, 1>>>(fresh<int>(), result<int>(all), result<int>(all));
  across_the_grid<<<4, 64>>>(fresh<int>(), result<unsigned>(all), result<int>(all));
  double_buffered<<<1, 64>>>(values, result<int>(all));
  bulk_pipeline<<<1, 64>>>(values, result<int>(all));
  warpgroup_product<<<1, 256>>>(result<float>(all));
  int *words = fresh<int>(), *out = result<int>(all);
  cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {1, 32, 0, 0, &early, 1};
  prerequisite<<<1, 32>>>(words);
  OK(cudaLaunchKernelEx(&config, dependent, (const int *)words, out));
  for (void *memory : all) download((int *)memory, COUNT);
}
