// The async proxy, wgmma and dependent launches. The verdicts are those of the PTX ISA's sections on them.
#include <cuda_fp16.h>

#include "twins.h"

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

// Proxies

enum Fence { NO_FENCE, TOO_EARLY, BY_WRITERS, BY_ISSUER, OF_OTHER_SPACE };

__global__ void store_tile(int *out, Fence fence) {
  __shared__ alignas(16) int tile[128];
  if (fence == TOO_EARLY) PTX("fence.proxy.async;");
  tile[threadIdx.x] = threadIdx.x;  // race: no_proxy_fence proxy_fence_before_the_stores proxy_fence_for_global_memory
  if (fence == BY_WRITERS) PTX("fence.proxy.async.shared::cta;");
  if (fence == OF_OTHER_SPACE) PTX("fence.proxy.async.global;");
  __syncthreads();
  if (threadIdx.x) return;
  if (fence == BY_ISSUER) PTX("fence.proxy.async;");
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 512;", "l"(out), "r"(in_shared(tile)));  // race: no_proxy_fence proxy_fence_before_the_stores proxy_fence_for_global_memory
  PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
}

TWINS(no_proxy_fence) {
  store_tile<<<1, 128>>>(zeros(), fixed ? BY_WRITERS : NO_FENCE);  // SAYS: fence.proxy.async
}

TWINS(proxy_fence_before_the_stores) {
  store_tile<<<1, 128>>>(zeros(), fixed ? BY_ISSUER : TOO_EARLY);
}

TWINS(proxy_fence_for_global_memory) {
  store_tile<<<1, 128>>>(zeros(), fixed ? BY_WRITERS : OF_OTHER_SPACE);
}

__global__ void load_what_was_stored(int *words, bool fences_global, bool fences_shared) {
  __shared__ unsigned long long full;
  __shared__ alignas(16) int tile[32];
  if (threadIdx.x == 0) PTX("mbarrier.init.shared.b64 [%0], 1;", "r"(in_shared(&full)));
  words[threadIdx.x] = threadIdx.x;  // race: bulk_load_of_own_stores
  *(volatile int *)&tile[threadIdx.x] = 0;  // race: bulk_load_over_own_stores
  if (fences_global) PTX("fence.proxy.async.global;");
  if (fences_shared) PTX("fence.proxy.async.shared::cta;");
  __syncthreads();
  if (threadIdx.x == 0) {
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;", "r"(in_shared(&full)));
    PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];", "r"(in_shared(tile)), "l"(words), "r"(in_shared(&full)));  // race: bulk_load_of_own_stores bulk_load_over_own_stores
  }
  PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }", "r"(in_shared(&full)));
  words[32 + threadIdx.x] = tile[threadIdx.x];
}

TWINS(bulk_load_of_own_stores) {
  load_what_was_stored<<<1, 32>>>(zeros(), fixed, true);
}

TWINS(bulk_load_over_own_stores) {
  load_what_was_stored<<<1, 32>>>(zeros(), true, fixed);  // WARNS
}

// wgmma

__device__ unsigned long long describe(const void *tile) {
  return (in_shared(tile) & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32;
}

#define SUMS "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
#define MULTIPLY(a, b)                                                                                                  \
  asm volatile("wgmma.fence.sync.aligned;"                                                                              \
               "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %5, 1, 1, 1, 0, 0;"                \
               : SUMS : "l"(describe(a)), "l"(describe(b)) : "memory")
#define COMMIT() PTX("wgmma.commit_group.sync.aligned;")
#define WAIT(left) asm volatile("wgmma.wait_group.sync.aligned " #left ";" : SUMS::"memory")

// Two warpgroups share the tiles of b, which take turns.
__global__ void multiply(float *out, int tiles, bool fences, bool commits) {
  __shared__ alignas(128) __half a[64 * 16], b[2][8 * 16];
  for (int i = threadIdx.x; i < 64 * 16; i += 256) a[i] = 1.0f;
  PTX("fence.proxy.async;");
  float d[4] = {};
  for (int step = 0; step < 4; step++) {
    if (threadIdx.x < 128) b[step % tiles][threadIdx.x] = (float)step;  // race: tile_refilled_under_wgmma wgmma_never_committed wgmma_without_proxy_fence
    if (fences) PTX("fence.proxy.async;");
    __syncthreads();
    MULTIPLY(a, b[step % tiles]);  // race: tile_refilled_under_wgmma wgmma_never_committed wgmma_without_proxy_fence
    if (commits) COMMIT();
    WAIT(1);
    __syncthreads();
  }
  COMMIT();
  WAIT(0);
  out[blockIdx.x * 256 + threadIdx.x] = d[0] + d[1] + d[2] + d[3];
}

TWINS(tile_refilled_under_wgmma) {
  multiply<<<2, 256>>>(zeros<float>(), fixed ? 2 : 1, true, true);  // SAYS: wgmma.wait_group
}

TWINS(wgmma_never_committed) {
  multiply<<<1, 256>>>(zeros<float>(), 2, true, fixed);
}

TWINS(wgmma_without_proxy_fence) {
  multiply<<<1, 256>>>(zeros<float>(), 2, fixed, true);  // SAYS: fence.proxy.async
}

template <bool waits_for_all> __global__ void use_sums(float *out, int steps) {
  __shared__ alignas(128) __half a[64 * 16];
  for (int i = threadIdx.x; i < 64 * 16; i += 128) a[i] = 1.0f;
  PTX("fence.proxy.async;");
  __syncthreads();
  float d[4] = {};
#pragma unroll 1
  for (int step = 0; step < steps; step++) {
    MULTIPLY(a, a);  // race: accumulators_used_before_the_wait
    COMMIT();
    WAIT(1);
  }
  if (waits_for_all) WAIT(0);
  out[threadIdx.x] = d[2];  // race: accumulators_used_before_the_wait
}

TWINS(accumulators_used_before_the_wait) {
  // NOT WITH: -G
  (fixed ? use_sums<true> : use_sums<false>)<<<1, 128>>>(zeros<float>(), 3);  // SAYS: wgmma.wait_group
}

// Dependent launches

__global__ void prerequisite(const int *input, int *words, bool triggers) {
  const int early = input[32 + threadIdx.x];
  if (triggers) cudaTriggerProgrammaticLaunchCompletion();
  const int late = *(volatile const int *)&input[threadIdx.x];  // race: dependent_overwrites_input
  words[threadIdx.x] = early + late + 1;  // race: dependent_without_wait only_another_thread_waits dependent_in_a_graph
}

enum Waiter { NOBODY, ALL, FIRST_THREAD, FIRST_THREAD_AND_BARRIER };

__global__ void dependent(const int *from, int *to, Waiter waiter) {
  if (waiter == ALL || (waiter != NOBODY && threadIdx.x == 0)) cudaGridDependencySynchronize();
  if (waiter == FIRST_THREAD_AND_BARRIER) __syncthreads();
  const int word = from[threadIdx.x];  // race: dependent_without_wait only_another_thread_waits dependent_in_a_graph
  to[threadIdx.x] = word + 1;  // race: dependent_overwrites_input
}

struct Chain {
  int *input = zeros(), *words = zeros(), *out = zeros();
  cudaStream_t stream;

  Chain() { OK(cudaStreamCreate(&stream)); }
  void first(bool triggers = true) { prerequisite<<<1, 32, 0, stream>>>(input, words, triggers); }
  void second(const int *from, int *to, Waiter waiter, int early = 1) {
    cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
    attribute.val.programmaticStreamSerializationAllowed = early;
    const cudaLaunchConfig_t config = {1, 32, 0, stream, &attribute, 1};
    OK(cudaLaunchKernelEx(&config, dependent, from, to, waiter));
  }
};

TWINS(dependent_without_wait) {
  Chain chain;
  chain.first();
  chain.second(chain.words, chain.out, fixed ? ALL : NOBODY);  // SAYS: cudaGridDependencySynchronize
}

TWINS(only_another_thread_waits) {
  Chain chain;
  chain.first();
  chain.second(chain.words, chain.out, fixed ? FIRST_THREAD_AND_BARRIER : FIRST_THREAD);
}

TWINS(dependent_overwrites_input) {
  Chain chain;
  chain.first();
  chain.second(chain.out, chain.input + (fixed ? 32 : 0), NOBODY);
}

TWINS(dependent_in_a_graph) {
  Chain chain;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamBeginCapture(chain.stream, cudaStreamCaptureModeGlobal));
  chain.first();
  chain.second(chain.words, chain.out, fixed ? ALL : NOBODY);
  OK(cudaStreamEndCapture(chain.stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphLaunch(executable, chain.stream));
}

SCENARIO(launches_that_cannot_overlap_need_no_wait) {
  Chain chain;
  chain.first();
  chain.second(chain.words, chain.out, NOBODY, 0);
  chain.first(false);
  chain.second(chain.words, chain.out, NOBODY);
  chain.first();
  OK(cudaStreamSynchronize(chain.stream));
  chain.second(chain.words, chain.out, NOBODY);
  OK(cudaDeviceSynchronize());
}
