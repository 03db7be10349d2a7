// tensor_memory [MISTAKE]: adds a product to what it has stored in tensor memory, then reuses those columns.
// Prints the first sum, which is 17 if all is well.
#include <cuda_fp16.h>

#include <cstdint>
#include <cstdio>
#include <cstring>

#define MISTAKES(X)                                                                                        \
  X(none) X(no_commit) X(no_commit_or_wait) X(no_wait) X(no_store_wait) X(no_load_wait) X(no_barrier)      \
  X(no_fence_before) X(no_fence_after) X(no_proxy_fence) X(early_refill) X(early_free) X(foreign_lanes)    \
  X(beyond_allocation) X(use_after_free) X(leak) X(every_warp_allocates) X(every_warp_frees) X(odd_count)  \
  X(allocation_after_relinquish) X(hopper_descriptor) X(wrong_shape) X(unwritten_sums) X(unwritten_column) \
  X(unwritten_row) X(unwritten_row_is_dropped) X(unwritten_is_stored)
#define ENUMERATOR(name) name,
#define NAME(name) #name,
enum Mistake { MISTAKES(ENUMERATOR) };

#define RUN(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

__device__ uint32_t shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void meet(bool before = true, bool after = true) {
  if (before) RUN("tcgen05.fence::before_thread_sync;");
  __syncthreads();
  if (after) RUN("tcgen05.fence::after_thread_sync;");
}

__device__ void multiply(uint32_t d, const void *a, const void *b, int adds, Mistake mistake) {
  const uint64_t fields = 128 / 16 << 16 | 256ull / 16 << 32 | uint64_t(mistake != hopper_descriptor) << 46;
  const uint32_t instruction = 1 << 4 | 8 / 8 << 17 | (mistake == wrong_shape ? 96 : 128) / 16 << 24;
  RUN("{ .reg .pred p; setp.ne.u32 p, %4, 0; tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, p; }", "r"(d),
      "l"(fields | shared_address(a) >> 4), "l"(fields | shared_address(b) >> 4), "r"(instruction), "r"(adds));
}

__device__ void commit(uint32_t done) {
  RUN("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];", "r"(done));
}

__device__ void await(uint32_t done, int parity) {
  RUN("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }", "r"(done), "r"(parity));
  RUN("tcgen05.fence::after_thread_sync;");
}

__device__ void allocate(uint32_t *slot, int columns) {
  RUN("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;", "r"(shared_address(slot)), "r"(columns));
}

__device__ float load(uint32_t address, bool waits = true) {
  float value;
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];" : "=f"(value) : "r"(address) : "memory");
  if (waits) RUN("tcgen05.wait::ld.sync.aligned;");
  return value;
}

__global__ void pipeline(float *out, Mistake mistake) {
  __shared__ alignas(128) half a[128 * 16], b[8 * 16];
  __shared__ uint64_t barrier;
  __shared__ uint32_t slots[4];
  const uint32_t thread = threadIdx.x, warp = thread / 32, done = shared_address(&barrier);
  if (thread == 0) RUN("mbarrier.init.shared.b64 [%0], 1;", "r"(done));
  if (warp == 0 || mistake == every_warp_allocates)
    allocate(&slots[warp], mistake == every_warp_allocates ? 256 : mistake == odd_count ? 48 : 32);
  if (warp == 0 && mistake != every_warp_allocates) RUN("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
  if (warp == 0 && mistake == allocation_after_relinquish) allocate(&slots[1], 32);
  const bool skips_row = thread == 5 && (mistake == unwritten_row || mistake == unwritten_row_is_dropped);
  for (int k = 0; k < 16 - skips_row; k++) a[thread / 8 * 128 + k / 8 * 64 + thread % 8 * 8 + k % 8] = 1.0f;
  b[thread] = 1.0f;
  if (mistake != no_proxy_fence) RUN("fence.proxy.async;");
  meet();

  const uint32_t base = slots[0], own = base + (mistake == foreign_lanes ? 0 : warp * 32 << 16);
  const float first = mistake == unwritten_is_stored ? out[128] : 1;
  if (mistake != unwritten_sums)
    RUN("tcgen05.st.sync.aligned.32x32b.x8.b32 [%0], {%1, %1, %1, %1, %1, %1, %1, %1};", "r"(own), "f"(first));
  if (mistake != no_store_wait) RUN("tcgen05.wait::st.sync.aligned;");
  meet(mistake != no_fence_before, mistake != no_fence_after);

  if (thread == 0) multiply(base, a, b, 1, mistake);
  if (thread == 0 && mistake != no_commit && mistake != no_commit_or_wait) commit(done);
  if (mistake == early_refill || mistake == no_wait || mistake == no_commit_or_wait) meet();
  if (mistake == early_refill) b[thread] = 2.0f;
  if (mistake == early_refill) RUN("fence.proxy.async;");
  if (mistake != no_wait && mistake != no_commit_or_wait) await(done, 0);
  const float sum = load(own + (mistake == beyond_allocation ? 32 : mistake == unwritten_column ? 8 : 0), mistake != no_load_wait);
  out[thread] = mistake == unwritten_row_is_dropped && skips_row ? 0 : sum + 0.0f;
  if (mistake == no_barrier && thread == 96) atomicExch(&slots[3], 1);  // which orders nothing
  if (mistake != no_barrier) meet();
  while (mistake == no_barrier && thread == 0 && atomicAdd(&slots[3], 0) != 1) {}

  if (thread == 0 && mistake != no_wait && mistake != no_commit_or_wait) {
    multiply(base, a, b, 0, mistake);
    if (mistake != early_free) commit(done);
  }
  if (mistake == no_wait) await(done, 0);
  if (warp == 0 && mistake != no_wait && mistake != no_commit_or_wait && mistake != early_free && mistake != no_barrier) await(done, 1);
  meet();
  if ((warp == 0 && mistake != leak) || mistake == every_warp_frees)
    RUN("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;", "r"(base));
  if (warp == 0 && mistake == use_after_free) load(own);
}

int main(int argc, char **argv) {
  const char *names[] = {MISTAKES(NAME)};
  int mistake = 0;
  while (argc > 1 && strcmp(argv[1], names[mistake]) != 0) mistake++;
  float *out, sums[128] = {};
  cudaMalloc(&out, sizeof sums + sizeof(float));
  pipeline<<<1, 128>>>(out, Mistake(mistake));
  const cudaError_t status = cudaMemcpy(sums, out, sizeof sums, cudaMemcpyDeviceToHost);
  printf("%g %d\n", sums[0], status);
  cudaFree(out);
}
