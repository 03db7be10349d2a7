// Clusters, mbarriers, asynchronous copies and matrix loads.
#include <cooperative_groups.h>
#include <cuda.h>
#include <mma.h>

#include "twins.h"

namespace cg = cooperative_groups;
using Barrier = unsigned long long;

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

__device__ void init(Barrier *barrier, int count) {
  PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(in_shared(barrier)), "r"(count));  // race: mbarrier_used_before_the_barrier; trap: mbarrier_for_nobody
}

__device__ void arrive(Barrier *barrier, int count = 1) {
  PTX("mbarrier.arrive.shared.b64 _, [%0], %1;", "r"(in_shared(barrier)), "r"(count));  // race: mbarrier_used_before_the_barrier; uninitialized: mbarrier_never_initialised; trap: too_many_arrivals
}

__device__ void expect_bytes(Barrier *barrier, int bytes) {
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(in_shared(barrier)), "r"(bytes));
}

__device__ void wait(Barrier *barrier, int parity) {
  PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }", "r"(in_shared(barrier)), "r"(parity));  // deadlock: too_few_arrivals too_few_bytes
}

// Clusters

__global__ void __cluster_dims__(2) read_neighbour(int *out, bool before, bool after) {
  __shared__ int tile[64];
  const cg::cluster_group cluster = cg::this_cluster();
  const int *other = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1);
  tile[threadIdx.x] = 0;
  cluster.sync();
  tile[threadIdx.x] = threadIdx.x;  // race: distributed_shared_memory
  if (before) cluster.sync();
  out[blockIdx.x * 64 + threadIdx.x] = other[threadIdx.x];  // race: distributed_shared_memory
  if (after) cluster.sync();
}

TWINS(distributed_shared_memory) {
  read_neighbour<<<4, 64>>>(zeros(), fixed, true);  // SAYS: cluster.sync()
}

__global__ void __cluster_dims__(2) split_cluster_barrier(int *words, bool relaxed, bool late) {
  if (!late) words[blockIdx.x] = 1;  // race: relaxed_cluster_arrival
  if (relaxed) PTX("barrier.cluster.arrive.relaxed;");
  else PTX("barrier.cluster.arrive;");
  if (late) words[blockIdx.x] = 1;  // race: write_after_cluster_arrival
  PTX("barrier.cluster.wait;");
  words[2 + blockIdx.x] = words[blockIdx.x ^ 1];  // race: relaxed_cluster_arrival write_after_cluster_arrival
}

TWINS(relaxed_cluster_arrival) {
  split_cluster_barrier<<<2, 1>>>(zeros(), !fixed, false);
}

TWINS(write_after_cluster_arrival) {
  split_cluster_barrier<<<2, 1>>>(zeros(), false, !fixed);
}

__global__ void __cluster_dims__(2) read_unwritten_neighbour(int *out) {
  __shared__ int word;
  const cg::cluster_group cluster = cg::this_cluster();
  if (fixed || blockIdx.x == 0) *cluster.map_shared_rank(&word, blockIdx.x ^ 1) = 1;
  cluster.sync();
  out[blockIdx.x] = word + 1;  // uninitialized: shared_memory_of_a_cluster
}

TWINS(shared_memory_of_a_cluster) {
  read_unwritten_neighbour<<<2, 1>>>(Result());
}

// mbarriers

__global__ void two_producers(int *out) {
  __shared__ Barrier full[2];
  __shared__ int tiles[2][32];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  if (threadIdx.x < 2) init(full + threadIdx.x, 32);
  __syncthreads();
  if (warp < 2) {
    tiles[warp][lane] = lane;  // race: wrong_mbarrier
    arrive(full + warp);
  } else {
    wait(full + !fixed, 0);
    out[lane] = tiles[0][31 - lane];  // race: wrong_mbarrier
  }
}

TWINS(wrong_mbarrier) {
  two_producers<<<1, 96>>>(zeros());
}

__global__ void pipeline(int *out) {
  __shared__ Barrier full, empty;
  __shared__ int tile[32];
  const int lane = threadIdx.x % 32;
  if (threadIdx.x == 0) init(&full, 32), init(&empty, 32);
  __syncthreads();
  for (int round = 0; round < 6; round++) {
    if (threadIdx.x < 32) {
      wait(&empty, ~round & 1);
      tile[lane] = round;  // race: slot_given_back_too_early
      arrive(&full);
    } else {
      wait(&full, round & 1);
      if (!fixed) arrive(&empty);
      out[lane] += tile[31 - lane];  // race: slot_given_back_too_early
      if (fixed) arrive(&empty);
    }
  }
}

TWINS(slot_given_back_too_early) {
  pipeline<<<1, 64>>>(zeros());
}

__global__ void stale_parity(int *out) {
  __shared__ Barrier full;
  __shared__ int word;
  if (threadIdx.x == 0) init(&full, 1), word = 0;
  __syncthreads();
  if (threadIdx.x == 32) {
    word = 1;  // race: wrong_phase
    arrive(&full);
  } else if (threadIdx.x == 0) {
    wait(&full, fixed ? 0 : 1);
    *out = word;  // race: wrong_phase
  }
}

TWINS(wrong_phase) {
  stale_parity<<<1, 64>>>(zeros());
}

__global__ void meet(bool initialises, bool publishes, int expected, int each) {
  __shared__ Barrier barrier;
  if (initialises && threadIdx.x == 0) init(&barrier, expected);
  if (publishes) __syncthreads();
  arrive(&barrier, each);
  __syncthreads();
  wait(&barrier, 0);
}

TWINS(mbarrier_used_before_the_barrier) {
  meet<<<1, 64>>>(true, fixed, 64, 1);  // SAYS: __sync
}

TWINS(mbarrier_never_initialised) {
  meet<<<1, 64>>>(fixed, true, 64, 1);
}

TWINS(mbarrier_for_nobody) {
  meet<<<1, 64>>>(true, true, fixed ? 64 : 0, 1);
}

TWINS(too_many_arrivals) {
  meet<<<1, 1>>>(true, true, 2, fixed ? 2 : 3);
}

TWINS(too_few_arrivals) {
  meet<<<1, 64>>>(true, true, fixed ? 64 : 65, 1);  // SAYS: lacks 1 of 65 arrivals
}

// cp.async

__device__ void copy_word(int *to, const int *from) {
  PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(in_shared(to)), "l"(from));  // race: copy_not_awaited copy_awaited_by_another newest_group_not_awaited source_overwritten destination_overwritten copy_not_tracked; uninitialized: copy_of_nothing
}

__global__ void stage(int *in, int *out, bool waits, bool meets) {
  __shared__ int tile[64];
  copy_word(tile + threadIdx.x, in + threadIdx.x);
  if (waits) PTX("cp.async.wait_all;");
  if (meets) __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x ^ 1];  // race: copy_not_awaited copy_awaited_by_another
}

TWINS(copy_not_awaited) {
  stage<<<1, 64>>>(zeros(), zeros(), fixed, true);  // SAYS: cp.async.wait_group
}

TWINS(copy_awaited_by_another) {
  stage<<<1, 64>>>(zeros(), zeros(), true, fixed);
}

TWINS(copy_of_nothing) {
  int *staged = zeros();
  stage<<<1, 64>>>(fixed ? zeros() : fresh(), staged, true, true);
  increment<<<1, 64>>>(Result(staged));
}

__global__ void double_buffer(int *in, int *out) {
  __shared__ int tiles[2][32];
  for (int step = 0; step <= 8; step++) {
    if (step < 8) copy_word(&tiles[step % 2][threadIdx.x], in + step * 32 + threadIdx.x);
    PTX("cp.async.commit_group;");
    if (fixed) PTX("cp.async.wait_group 1;");
    else PTX("cp.async.wait_group 2;");
    if (step) out[threadIdx.x] += tiles[~step & 1][threadIdx.x];  // race: newest_group_not_awaited
  }
}

TWINS(newest_group_not_awaited) {
  double_buffer<<<1, 32>>>(zeros(), zeros());
}

__global__ void overwrite_an_end(int *in, bool source) {
  __shared__ int word;
  copy_word(&word, in);
  if (fixed) PTX("cp.async.wait_all;");
  *(source ? in : &word) = 7;  // race: source_overwritten destination_overwritten
  PTX("cp.async.wait_all;");
  in[1] = word;
}

TWINS(source_overwritten) {
  overwrite_an_end<<<1, 1>>>(zeros(), true);
}

TWINS(destination_overwritten) {
  overwrite_an_end<<<1, 1>>>(zeros(), false);
}

__global__ void track_copies(int *in, int *out) {
  __shared__ Barrier barrier;
  __shared__ int tile[64];
  if (threadIdx.x == 0) init(&barrier, 64);
  __syncthreads();
  copy_word(tile + threadIdx.x, in + threadIdx.x);
  if (fixed) PTX("cp.async.mbarrier.arrive.shared.b64 [%0];", "r"(in_shared(&barrier)));
  arrive(&barrier);
  wait(&barrier, 0);
  out[threadIdx.x] = tile[63 - threadIdx.x];  // race: copy_not_tracked
}

TWINS(copy_not_tracked) {
  track_copies<<<1, 64>>>(zeros(), zeros());
}

// Bulk and tensor copies

__global__ void load_in_bulk(int *in, int *out, int awaited, int expected) {
  __shared__ Barrier full[2];
  __shared__ alignas(16) int tiles[2][64];
  if (threadIdx.x < 2) init(full + threadIdx.x, 1);
  __syncthreads();
  for (int i = 0; i < 2 && threadIdx.x == 0; i++) {
    expect_bytes(full + i, expected);
    PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];", "r"(in_shared(tiles[i])), "l"(in), "r"(in_shared(full + i)));  // race: bulk_copy_on_another_mbarrier
  }
  wait(full + awaited, 0);
  __syncthreads();
  out[threadIdx.x] = tiles[0][threadIdx.x];  // race: bulk_copy_on_another_mbarrier
}

TWINS(bulk_copy_on_another_mbarrier) {
  load_in_bulk<<<1, 64>>>(zeros(), zeros(), !fixed, 256);  // SAYS: the mbarrier that it signals
}

TWINS(too_few_bytes) {
  load_in_bulk<<<1, 64>>>(zeros(), zeros(), 0, fixed ? 256 : 272);  // SAYS: 16 bytes
}

enum Wait { NO_WAIT, FOR_READS, FOR_ALL };

__global__ void store_in_bulk(int *out, bool meets, Wait how, bool reads_back) {
  __shared__ alignas(16) int tile[64];
  tile[threadIdx.x] = threadIdx.x;  // race: bulk_store_before_the_barrier
  PTX("fence.proxy.async;");
  if (meets) __syncthreads();
  if (threadIdx.x != 63) return;
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;", "l"(out), "r"(in_shared(tile)));  // race: bulk_store_before_the_barrier bulk_source_reused bulk_destination_read
  PTX("cp.async.bulk.commit_group;");
  if (how == FOR_READS) PTX("cp.async.bulk.wait_group.read 0;");
  if (how == FOR_ALL) PTX("cp.async.bulk.wait_group 0;");
  *(volatile int *)&tile[63] = reads_back ? out[1] : 0;  // race: bulk_source_reused bulk_destination_read
}

TWINS(bulk_store_before_the_barrier) {
  store_in_bulk<<<1, 64>>>(zeros(), fixed, FOR_ALL, false);
}

TWINS(bulk_source_reused) {
  store_in_bulk<<<1, 64>>>(zeros(), true, fixed ? FOR_READS : NO_WAIT, false);  // SAYS: cp.async.bulk.wait_group
}

TWINS(bulk_destination_read) {
  store_in_bulk<<<1, 64>>>(zeros(), true, fixed ? FOR_ALL : FOR_READS, true);
}

__global__ void load_boxes(const __grid_constant__ CUtensorMap map, int *out) {
  __shared__ Barrier full;
  __shared__ alignas(128) int tile[64];
  if (threadIdx.x == 0) init(&full, 1);
  __syncthreads();
  for (int step = 0; step < 4; step++) {
    if (threadIdx.x == 0) {
      expect_bytes(&full, sizeof tile);
      PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, %2}], [%3];", "r"(in_shared(tile)), "l"(&map), "r"(step * 4), "r"(in_shared(&full)));  // race: tensor_tile_refilled_too_soon
    }
    wait(&full, step & 1);
    if (!fixed) __syncthreads();
    out[threadIdx.x] += tile[threadIdx.x];  // race: tensor_tile_refilled_too_soon
    if (fixed) __syncthreads();
  }
}

TWINS(tensor_tile_refilled_too_soon) {
  CUtensorMap map;
  const cuuint64_t extents[] = {32, 32}, stride = 32 * sizeof(int);
  const cuuint32_t box[] = {16, 4}, steps[] = {1, 1};
  EXPECT(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, zeros(), extents, &stride, box, steps, {}, {}, {}, {}) == CUDA_SUCCESS);
  load_boxes<<<1, 64>>>(map, zeros());
}

// Matrices

__global__ void load_matrix(int *out) {
  __shared__ alignas(16) int tile[64];
  tile[threadIdx.x] = threadIdx.x;  // race: ldmatrix
  if (fixed) __syncthreads();
  int word;
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(word) : "r"(in_shared(tile + threadIdx.x % 8 * 4)) : "memory");  // race: ldmatrix
  out[threadIdx.x] = word;
}

TWINS(ldmatrix) {
  load_matrix<<<1, 64>>>(zeros());
}

// Two warps store tiles side by side, so that the rows of one lie between those of the other.
__global__ void store_fragments(float *out, bool warp_meets, bool block_meets) {
  using namespace nvcuda::wmma;
  __shared__ alignas(32) float tiles[16][32];
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, threadIdx.x / 32);
  store_matrix_sync(&tiles[0][threadIdx.x / 32 * 16], sum, 32, mem_row_major);  // race: wmma_store fragment_read_by_other_lanes
  if (warp_meets) __syncwarp();
  out[threadIdx.x] = tiles[threadIdx.x % 16][threadIdx.x / 32 * 16];  // race: fragment_read_by_other_lanes
  if (block_meets) __syncthreads();
  out[threadIdx.x] += tiles[threadIdx.x % 16][3];  // race: wmma_store
}

TWINS(wmma_store) {
  store_fragments<<<1, 64>>>(zeros<float>(), true, fixed);
}

TWINS(fragment_read_by_other_lanes) {
  store_fragments<<<1, 64>>>(zeros<float>(), fixed, true);  // SAYS: __syncwarp()
}
