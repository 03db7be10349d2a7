// Barriers that only some threads reach, and the other waits of Hopper.
#include <cooperative_groups.h>

#include "twins.h"

namespace cg = cooperative_groups;

__global__ void strided_sums(int *out, int count) {
  int sum = 0;
  for (int start = 0; start < count; start += blockDim.x) {
    if (start + threadIdx.x < count || fixed) {
      sum += start;
      __syncthreads();  // barrier-divergence: lanes_skip_last_round warps_skip_last_round
    }
  }
  out[threadIdx.x] = sum;
}

TWINS(lanes_skip_last_round) {
  strided_sums<<<1, 96>>>(zeros(), 270);  // SAYS: threads of warp 2 did not come here
}

TWINS(warps_skip_last_round) { strided_sums<<<1, 96>>>(zeros(), 256); }

__global__ void guarded_tile(int *out, int count) {
  __shared__ int tile[64];
  int value = 0;
  if (threadIdx.x < count) {
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();  // barrier-divergence: barrier_under_a_guard
    value = tile[count - 1 - threadIdx.x];
  }
  out[threadIdx.x] = value;
}

TWINS(barrier_under_a_guard) { guarded_tile<<<1, 64>>>(zeros(), fixed ? 64 : 50); }

__device__ __noinline__ int meet_unless_idle(int count) {
  if (threadIdx.x >= count) return 0;
  __syncthreads();  // barrier-divergence: callee_returns_early
  return 1;
}

__global__ void count_meetings(int *out, int count) {
  if (meet_unless_idle(count) < count) out[threadIdx.x] = 1;
}

TWINS(callee_returns_early) { count_meetings<<<1, 64>>>(zeros(), fixed ? 64 : 50); }

__global__ void exit_plainly(int *out, int count) {
  if (threadIdx.x >= count) return;
  __syncthreads();
  out[threadIdx.x] = 1;
}

// nvcc merges the two stores.
__global__ void exit_after_a_store(int *out, int count) {
  __shared__ int tile[96];
  if (threadIdx.x >= count) {
    out[threadIdx.x] = 0;
    return;
  }
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = tile[count - 1 - threadIdx.x];
}

__global__ void exit_from_a_loop(int *out, int count) {
  for (int turn = 0; turn < count; turn++) {
    if (turn == threadIdx.x) {
      atomicAdd(out, 1);
      return;
    }
    __syncthreads();
  }
  out[threadIdx.x] = 1;
}

__global__ void guard_all_the_work(int *out, int count) {
  if (threadIdx.x < count) __syncthreads();
  if (threadIdx.x < count) out[threadIdx.x] = 1;
}

SCENARIO(early_exits) {
  for (auto kernel : {exit_plainly, exit_after_a_store, exit_from_a_loop, guard_all_the_work})
    for (int count : {32, 50}) kernel<<<1, 96>>>(zeros(), count);
  OK(cudaDeviceSynchronize());
}

__global__ void barrier_on_each_side(int *out) {
  if (threadIdx.x < 32 || fixed) {
    out[threadIdx.x] = 1;
    __syncthreads();  // barrier-divergence: warps_at_different_barriers
    out[threadIdx.x + 64] = 2;
  } else {
    __syncthreads();
  }
}

TWINS(warps_at_different_barriers) {
  // WARNS
  barrier_on_each_side<<<1, 64>>>(zeros());  // SAYS: while warp 1 waits at barriers.cu
}

__global__ void specialised_warps(int *out) {
  if (threadIdx.x < 32) {
    out[threadIdx.x] = 1;
    asm volatile("bar.sync 1, 64;" ::: "memory");
    asm volatile("barrier.sync 0;" ::: "memory");
    out[threadIdx.x] += out[threadIdx.x + 32];
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[threadIdx.x] = out[threadIdx.x - 32];
    asm volatile("barrier.sync 0;" ::: "memory");
  }
}

SCENARIO(named_barriers_of_specialised_warps) {
  specialised_warps<<<1, 64>>>(zeros());
  OK(cudaDeviceSynchronize());
}

__device__ void await_phase(unsigned long long *barrier, int parity) {
  asm volatile("{.reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra L;}" ::"r"(in_shared(barrier)), "r"(parity) : "memory");  // deadlock: *
}

__global__ void wait_for_each_other() {
  __shared__ unsigned long long stages[2];
  if (threadIdx.x < 2) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(in_shared(stages + threadIdx.x)));
  __syncthreads();
  if (threadIdx.x < 64) await_phase(stages, fixed);
  else await_phase(stages + 1, fixed);
}

TWINS(deadlock_names_the_mbarrier) {
  wait_for_each_other<<<1, 96>>>();  // SAYS: for 'stages' + 8, an mbarrier whose phase of parity 0 lacks 1 of 1
}

TWINS(deadlock_names_the_caller) {
  wait_for_each_other<<<1, 96>>>();  // SAYS: warps 0 to 1 wait at barriers.cu:124 from barriers.cu:131 for
}

template <int consumer> __global__ void __launch_bounds__(384, 1) share_registers(int *out) {
  if (threadIdx.x < 128)
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
  else
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(consumer));  // deadlock: too_many_registers
  __syncthreads();
  out[threadIdx.x] = 1;
}

TWINS(too_many_registers) {
  // NOT WITH: -G
  (fixed ? share_registers<232> : share_registers<240>)<<<1, 384>>>(zeros());  // SAYS: 240 registers a thread
}

__global__ void __cluster_dims__(2) read_from_peer(int *out, int reader) {
  __shared__ int table[32];
  cg::cluster_group cluster = cg::this_cluster();
  table[threadIdx.x] = 1;
  cluster.sync();
  if (cluster.block_rank() == reader)
    out[threadIdx.x] = cluster.map_shared_rank(table, 1 - reader)[threadIdx.x];  // invalid-address: first_block_may_exit last_block_may_exit
  if (fixed) cluster.sync();
}

TWINS(first_block_may_exit) {
  read_from_peer<<<2, 32>>>(zeros(), 1);  // SAYS: rank 0 has exited
}

TWINS(last_block_may_exit) {
  read_from_peer<<<2, 32>>>(zeros(), 0);  // SAYS: rank 1 has exited
}
