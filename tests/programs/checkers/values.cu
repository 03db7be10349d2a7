// Misused barriers and masks, and leaks, which only scenarios with `leak` in their name check.
#include "twins.h"

// Leaks

struct Owner {
  int *memory;
  ~Owner() { cudaFree(memory); }
} owner;

TWINS(leak_that_no_static_object_frees) {
  int *memory;
  OK(cudaMalloc(&memory, 1234));  // leak: leak_that_no_static_object_frees
  owner.memory = fixed ? memory : fresh();
}

TWINS(leak_from_a_pool) {
  int *memory;
  OK(cudaMallocAsync(&memory, 1234, cudaStreamPerThread));  // leak: leak_from_a_pool
  if (fixed) OK(cudaFreeAsync(memory, cudaStreamPerThread));
}

TWINS(leak_from_a_graph) {
  int *memory;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&memory, 1234, cudaStreamPerThread));  // leak: leak_from_a_graph
  if (fixed) OK(cudaFreeAsync(memory, cudaStreamPerThread));
  OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphLaunch(executable, cudaStreamPerThread));
}

SCENARIO(graph_that_never_runs_leaks_nothing) {
  int *memory;
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&memory, 1234, cudaStreamPerThread));
  OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  OK(cudaGraphDestroy(graph));
}

SCENARIO(condition_of_a_graph_is_no_leak) {
  cudaGraph_t graph;
  cudaGraphConditionalHandle condition;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphConditionalHandleCreate(&condition, graph));
  OK(cudaGraphDestroy(graph));
}

__global__ void allocate() {
  void *volatile block = malloc(100);  // leak: leak_from_the_device_heap
  if (fixed) free(block);
}

TWINS(leak_from_the_device_heap) {
  allocate<<<1, 1>>>();
}

// Synchronisation

__global__ void part_of_warp(int *out) {
  if (fixed || threadIdx.x < 16) __syncthreads();  // barrier-divergence: barrier_in_a_branch
  out[threadIdx.x] = 1;
  __syncthreads();  // barrier-divergence: barrier_in_a_branch
}

TWINS(barrier_in_a_branch) {
  part_of_warp<<<1, 32>>>(zeros());
}

__global__ void shuffle(int *out, unsigned low, unsigned high) {
  out[threadIdx.x] = __shfl_xor_sync(threadIdx.x < 16 ? low : high, 1, 1);  // warp-mask: outside_own_mask masks_that_disagree
}

TWINS(outside_own_mask) {
  shuffle<<<1, 32>>>(zeros(), 0xffff, fixed ? 0xffff0000 : 0xffff);
}

TWINS(masks_that_disagree) {
  shuffle<<<1, 32>>>(zeros(), fixed ? 0xffff : ~0u, 0xffff0000);
}

__global__ void two_barriers() {
  asm volatile("bar.sync %0, 64;" ::"r"(fixed ? 1 : 1 + threadIdx.x / 32));  // deadlock: warps_at_different_barriers
}

TWINS(warps_at_different_barriers) {
  two_barriers<<<1, 64>>>();  // SAYS: warp 1, lanes 0xffffffff, waits at barrier 2
}
