// A half-precision GEMM on Blackwell's tensor cores, and its scalar twin. For sm_100a.
// usage: tcgen05 [scale=1]
#include <cuda_fp16.h>

#include <cstdint>

#include "harness.cuh"

constexpr int TILE = 128, DEPTH = 64;          // a block's part of C, and the k of each stage
constexpr int CHUNKS = DEPTH / 8;              // of 16 bytes, in a line of a stage
constexpr uint32_t F16_TO_F32 = 1 << 4 | TILE / 8 << 17 | TILE / 16 << 24;

__device__ uint32_t shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

// With the 128-byte swizzle, whose atoms are eight lines.
__device__ uint64_t descriptor(const uint4 *start) {
  return (shared_address(start) & 0x3FFFF) >> 4 | 1024ull >> 4 << 32 | 1ull << 46 | 2ull << 61;
}

__device__ void load_stage(uint4 *stage, const half *corner, int n) {
  for (int i = threadIdx.x; i < TILE * CHUNKS; i += blockDim.x) {
    int line = i / CHUNKS, chunk = i % CHUNKS;
    stage[line * CHUNKS + (chunk ^ line % 8)] = ((const uint4 *)&corner[line * n])[chunk];
  }
}

__device__ void meet() {
  asm volatile("tcgen05.fence::before_thread_sync; bar.sync 0; tcgen05.fence::after_thread_sync;" ::: "memory");
}

__device__ void multiply_stage(uint32_t sums, const uint4 *a, const uint4 *b, bool adds, uint32_t done) {
  for (int chunk = 0; chunk < CHUNKS; chunk += 2)
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %4, 0; tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, p; }" ::"r"(sums),
                 "l"(descriptor(a + chunk)), "l"(descriptor(b + chunk)), "r"(F16_TO_F32), "r"(int(adds || chunk)));
  asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(done) : "memory");
}

// C = A * transpose(B), all n by n.
__global__ void gemm(const half *a, const half *b, float *c, int n) {
  __shared__ alignas(1024) uint4 a_stage[TILE * CHUNKS], b_stage[TILE * CHUNKS];
  __shared__ uint64_t barrier;
  __shared__ uint32_t sums;
  const uint32_t done = shared_address(&barrier);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(done) : "memory");
  if (threadIdx.x < 32)
    asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(shared_address(&sums)), "n"(TILE) : "memory");
  for (int k = 0; k < n; k += DEPTH) {
    load_stage(a_stage, &a[blockIdx.y * TILE * n + k], n);
    load_stage(b_stage, &b[blockIdx.x * TILE * n + k], n);
    asm volatile("fence.proxy.async;" ::: "memory");
    meet();
    if (threadIdx.x == 0) multiply_stage(sums, a_stage, b_stage, k > 0, done);
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(done),
                 "r"(k / DEPTH % 2) : "memory");
  }
  asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
  float4 *row = (float4 *)&c[(blockIdx.y * TILE + threadIdx.x) * n + blockIdx.x * TILE];
  for (int i = 0; i < TILE / 4; i++) {
    float4 four;
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x4.b32 {%0, %1, %2, %3}, [%4]; tcgen05.wait::ld.sync.aligned;"
                 : "=f"(four.x), "=f"(four.y), "=f"(four.z), "=f"(four.w)
                 : "r"(sums + (threadIdx.x / 32 * 32 << 16) + 4 * i));
    row[i] = four;
  }
  meet();
  if (threadIdx.x < 32) asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, %1;" ::"r"(sums), "n"(TILE));
}

static Result tcgen05(double scale) {
  int n = round_up(768 * cbrt(scale), TILE);
  vector<float> a = random_floats(n * n), b = random_floats(n * n), c(n * n);
  vector<half> a_halves(a.begin(), a.end()), b_halves(b.begin(), b.end());
  a.assign(a_halves.begin(), a_halves.end());
  b.assign(b_halves.begin(), b_halves.end());
  DeviceArray<half> a_device(a_halves), b_device(b_halves);
  DeviceArray<float> c_device(c);
  double kernel = kernel_seconds([&] { gemm<<<dim3(n / TILE, n / TILE), TILE>>>(a_device.data, b_device.data, c_device.data, n); });
  double twin = best_seconds([&] {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += a[i * n + k] * b[j * n + k];
        c[i * n + j] = sum;
      }
  });
  return {kernel, twin, c_device.matches(c, 1e-4)};
}

int main(int argc, char **argv) { return run_cases(argc, argv, {{"tcgen05", tcgen05}}); }
