// Bounds and lifetimes that a buffer's size does not give.
#include <nvtx3/nvToolsExtMem.h>

#include <cuda/barrier>

#include "twins.h"

__global__ void gather(int *out, const int *table, int row, int width) {
  out[0] = table[fixed ? (long)row * width : int(unsigned(row) * width)];  // out-of-bounds: int_index_wraps
}

TWINS(int_index_wraps) {
  const int rows = 300000, width = 8192, row = 290000;
  int *table = fresh((size_t)rows * width);
  OK(cudaMemset(table + (size_t)row * width, 0, sizeof(int)));
  gather<<<1, 1>>>(zeros(), table, row, width);  // SAYS: it is -1919287296, where 2375680000 was probably meant
}

__global__ void shift(double *out, const double *in, unsigned by) {
  out[threadIdx.x] = in[threadIdx.x - by];  // out-of-bounds: unsigned_index_wraps
}

TWINS(unsigned_index_wraps) {
  shift<<<1, 32>>>(zeros<double>(), zeros<double>(), !fixed);  // SAYS: it is 4294967295, where -1 was probably meant
}

__device__ __noinline__ double descend(const double *weights, int depth, double x) {
  if (!depth) return x;
  const double below = descend(weights, depth - 1, x);  // stack-overflow: frames_of_saved_registers
  return below * weights[depth] + descend(weights, 0, below) * x;  // stack-overflow: frames_of_saved_registers
}

__global__ void start_descent(double *weights, int depth) { *weights = descend(weights, depth, *weights); }

TWINS(frames_of_saved_registers) {
  if (fixed) OK(cudaDeviceSetLimit(cudaLimitStackSize, 16384));
  start_descent<<<1, 1>>>(zeros<double>(), 60);
}

TWINS(copy_within_a_buffer) {
  int *queue = zeros();
  OK(cudaMemcpy(queue, queue + (fixed ? 100 : 1), 400, cudaMemcpyDeviceToDevice));  // race: copy_within_a_buffer
}

TWINS(copy_between_columns) {
  int *matrix = zeros();
  OK(cudaMemcpy2D(matrix + (fixed ? 8 : 36), 128, matrix, 128, 32, 16, cudaMemcpyDeviceToDevice));  // race: copy_between_columns
}

SCENARIO(copy_onto_itself) {
  int *values = zeros();
  OK(cudaMemcpy(values, values, 400, cudaMemcpyDeviceToDevice));
}

// A pool of the program's own

static nvtxMemHeapHandle_t declare_heap(void *start, size_t size) {
  const nvtxMemVirtualRangeDesc_t whole = {size, start};
  nvtxMemHeapDesc_t heap = {NVTX_EXT_COMPATID_MEM, sizeof heap};
  heap.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
  heap.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  heap.typeSpecificDescSize = sizeof whole;
  heap.typeSpecificDesc = &whole;
  return nvtxMemHeapRegister(nullptr, &heap);
}

// The second piece of three, in the first half of a buffer.
static int *piece_of_pool(nvtxMemHeapHandle_t *heap = nullptr) {
  int *pool = zeros();
  const nvtxMemVirtualRangeDesc_t pieces[] = {{400, pool}, {400, pool + 128}, {400, pool + 256}};
  const nvtxMemRegionsRegisterBatch_t batch = {NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                               declare_heap(pool, 2048), 3, sizeof *pieces, pieces};
  nvtxMemRegionsRegister(nullptr, &batch);
  if (heap) *heap = batch.heap;
  return pool + 128;
}

static void give_back(int *piece) {
  const nvtxMemRegionRef_t reference = {piece};
  const nvtxMemRegionsUnregisterBatch_t batch = {NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_POINTER,
                                                 1, sizeof reference, &reference};
  nvtxMemRegionsUnregister(nullptr, &batch);
}

__global__ void fill_piece(int *piece, int turns = 0) {
  for (int i = 0; i < turns; i++) __nanosleep(1000000);
  piece[threadIdx.x] = 1;  // out-of-bounds: piece_overrun piece_shrunk; use-after-free: piece_given_back heap_reset
}

TWINS(piece_overrun) { fill_piece<<<1, fixed ? 100 : 101>>>(piece_of_pool()); }

TWINS(piece_overrun_by_a_memset) {
  cudaMemset(piece_of_pool(), 0, fixed ? 400 : 404);  // out-of-bounds: piece_overrun_by_a_memset
}

TWINS(piece_shrunk) {
  const nvtxMemVirtualRangeDesc_t range = {fixed ? 512u : 40u, piece_of_pool()};
  const nvtxMemRegionsResizeBatch_t batch = {NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                             1, sizeof range, &range};
  nvtxMemRegionsResize(nullptr, &batch);
  fill_piece<<<1, fixed ? 128 : 11>>>((int *)range.ptr);
}

TWINS(piece_given_back) {
  int *piece = piece_of_pool();
  if (!fixed) give_back(piece);
  fill_piece<<<1, 32>>>(piece, 20);
  if (fixed) give_back(piece);
}

TWINS(heap_reset) {
  nvtxMemHeapHandle_t heap;
  int *piece = piece_of_pool(&heap);
  (fixed ? nvtxMemHeapUnregister : nvtxMemHeapReset)(nullptr, heap);
  fill_piece<<<1, 32>>>(piece);
}

SCENARIO(rest_of_a_buffer_with_a_heap) {
  int *pool = piece_of_pool() - 128;
  OK(cudaMemset(pool, 0, 2048));
  fill_piece<<<1, 512>>>(pool + 512);
  OK(cudaDeviceSynchronize());
}

// Memory of a kernel's own

__global__ void reuse_mbarrier(long *out) {
  __shared__ long arena[32];
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 32;" ::"r"(in_shared(arena + 5)) : "memory");
  __syncthreads();
  if (fixed && threadIdx.x == 0) asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(in_shared(arena + 5)) : "memory");
  __syncthreads();
  arena[threadIdx.x] = threadIdx.x;  // invalid-address: store_onto_an_mbarrier
  __syncthreads();
  out[threadIdx.x] = arena[31 - threadIdx.x];
}

TWINS(store_onto_an_mbarrier) {
  reuse_mbarrier<<<1, 32>>>(zeros<long>());  // SAYS: only after mbarrier.inval
}

__global__ void renew_library_barrier(int rounds) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  for (int round = 0; round < rounds; round++) {
    if (threadIdx.x == 0) init(&barrier, blockDim.x);
    __syncthreads();
    barrier.arrive_and_wait();
    __syncthreads();
  }
}

SCENARIO(library_barrier_is_initialised_again) {
  renew_library_barrier<<<2, 64>>>(2);
  OK(cudaDeviceSynchronize());
}

struct View { const int *values; };

__device__ __noinline__ void count_up(int *values) {
  for (int i = 0; i < 4; i++) values[i] = i;
}

__device__ __noinline__ View make_view(int *lasting) {
  int passing[4], *values = lasting ? lasting : passing;
  count_up(values);
  return {values};
}

__global__ void read_view(int *out) {
  int lasting[4];
  const View view = make_view(fixed ? lasting : nullptr);
  out[threadIdx.x] = view.values[threadIdx.x];  // use-after-free: local_of_a_returned_call
}

TWINS(local_of_a_returned_call) {
  read_view<<<1, 4>>>(zeros());  // SAYS: a call that has returned
}

struct Layout { int rank, strides[4], sizes[4]; };

__global__ void sum_members(Layout layout, int *out, int strides, int sizes) {
  for (int d = 0; d < strides; d++) *out += layout.strides[d];  // out-of-bounds: member_array_overrun
  for (int d = 0; d < sizes; d++) *out += layout.sizes[d];
}

TWINS(member_array_overrun) {
  // ONLY WITH: -G
  sum_members<<<1, 1>>>({}, zeros(), fixed ? 4 : 5, 4);
}

struct Pair { int first[2], second[2]; };

__global__ void copy_by_words(Pair pair, int *out, int words) {
  for (int i = 0; i < words; i++) out[i] = ((int *)&pair)[i];
}

SCENARIO(structure_is_copied_by_words) {
  copy_by_words<<<1, 1>>>({}, zeros(), 4);
  OK(cudaDeviceSynchronize());
}
