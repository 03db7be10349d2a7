// Asynchronous copies, mbarriers and clusters.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_pipeline.h>

#include <array>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <numeric>

#include "../runtime/scenario.h"
#include "async.cuh"

namespace cg = cooperative_groups;

static std::vector<int> counting(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

template <class F> static void expect_each(const int *device, int count, F expected) {
  const auto got = download(device, count);
  for (int i = 0; i < count; i++)
    if (got[i] != expected(i)) fprintf(stderr, "element %d is %d, not %d\n", i, got[i], expected(i)), exit(1);
}

__global__ void in_groups(const int *in, int *out) {
  __shared__ __align__(16) int tile[32][8];
  volatile int *own = tile[threadIdx.x];
  for (int i = 0; i < 8; i++) own[i] = -1;
  __pipeline_memcpy_async(tile[threadIdx.x], in + 4 * threadIdx.x, 16, 8);
  __pipeline_commit();
  __pipeline_memcpy_async(tile[threadIdx.x] + 4, in + threadIdx.x, 4);
  asm volatile("{ .reg .pred p; setp.eq.u32 p, 0, 0; cp.async.ca.shared.global [%0], [%1], 8, p; }" ::"r"(shared(tile[threadIdx.x] + 6)), "l"(0l));
  __pipeline_commit();
  out += 6 * threadIdx.x;
  out[0] = own[1];
  __pipeline_wait_prior(1);
  out[1] = own[1], out[2] = own[2], out[3] = own[4];
  asm volatile("cp.async.wait_all;" ::: "memory");
  out[4] = own[4], out[5] = own[7];
}

SCENARIO(copies_arrive_when_their_group_is_awaited) {
  // OPTIONS: --check memory,sync
  int *out = filled(192, 9);
  in_groups<<<2, 32>>>(upload(counting(128)), out);
  expect_each(out, 192, [](int i) { return std::vector<int>{-1, i / 6 * 4 + 2, 0, -1, i / 6 + 1, 0}[i % 6]; });
}

__global__ void copy_one(const int *in, int to, int from) {
  __shared__ __align__(16) int tile[8];
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;" ::"r"(shared(tile + to)), "l"(in + from));
}

SCENARIO(copy_past_its_source) {
  copy_one<<<1, 1>>>(filled(6, 0), 0, 4);  // ERROR: out-of-bounds, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

SCENARIO(copy_to_a_misaligned_place) {
  copy_one<<<1, 1>>>(filled(8, 0), 1, 0);  // ERROR: misaligned, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorMisalignedAddress);
}

__global__ void reverse_rounds(const int *in, int *out) {
  __shared__ cuda::barrier<cuda::thread_scope_block> bar;
  __shared__ __align__(16) int tile[96];
  if (!threadIdx.x) init(&bar, 96);
  __syncthreads();
  for (int round = 0; round < 4; round++) {
    if (round % 2)
      cuda::memcpy_async(tile + threadIdx.x, in + 96 * round + threadIdx.x, cuda::aligned_size_t<4>(4), bar);
    else
      cuda::memcpy_async(cg::this_thread_block(), tile, in + 96 * round, cuda::aligned_size_t<16>(sizeof tile), bar);
    bar.arrive_and_wait();
    out[96 * round + threadIdx.x] = tile[95 - threadIdx.x];
    bar.arrive_and_wait();
  }
  if (threadIdx.x >= 40) return bar.arrive_and_drop();
  for (int round = 0; round < 3; round++) bar.arrive_and_wait();
}

SCENARIO(library_barriers_track_copies) {
  int *out = filled(384, 0);
  reverse_rounds<<<3, 96>>>(upload(counting(384)), out);
  expect_each(out, 384, [](int i) { return i / 96 * 96 + 96 - i % 96; });
}

__global__ void count_by_hand(int *out) {
  __shared__ uint64_t bar;
  uint64_t token;
  init(&bar, 5);
  asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 2;" : "=l"(token) : "r"(shared(&bar)));
  asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 1;" : "=l"(token) : "r"(shared(&bar)));
  asm volatile("mbarrier.pending_count.b64 %0, %1;" : "=r"(out[0]) : "l"(token));
  asm volatile("mbarrier.expect_tx.b64 [%0], 48; mbarrier.arrive.b64 _, [%0];" ::"l"(&bar));
  asm volatile("cp.async.mbarrier.arrive.noinc.b64 [%0];" ::"l"(&bar));
  out[1] = passed(&bar, 0), out[2] = passed(&bar, 1);
  asm volatile("mbarrier.complete_tx.b64 [%0], 48;" ::"l"(&bar));
  out[3] = passed(&bar, 0), out[4] = passed(&bar, 1);
  asm volatile("mbarrier.inval.b64 [%0];" ::"l"(&bar));
}

SCENARIO(a_phase_needs_its_arrivals_and_its_bytes) {
  int *out = filled(5, 9);
  count_by_hand<<<1, 1>>>(out);
  EXPECT(download(out, 5) == (std::vector<int>{3, 0, 1, 1, 0}));
}

__global__ void through_shared(const int *in, int *out, int expected, bool initialise) {
  __shared__ uint64_t bar;
  __shared__ __align__(16) int tile[64];
  if (!threadIdx.x && initialise) init(&bar, 1);
  tile[threadIdx.x] = -1;
  __syncthreads();
  if (threadIdx.x == 63) {
    expect(&bar, expected);
    asm volatile("cp.async.bulk.shared::cluster.global" COUNTED " [%0], [%1], 256, [%2];" ::"r"(shared(tile)), "l"(in), "r"(shared(&bar)) : "memory");
    out[128] = tile[0];
  }
  wait(&bar, 0);
  if (!threadIdx.x) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;" ::"l"(out), "r"(shared(tile)) : "memory");
    asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.s32 [%0], [%1], 256;" ::"l"(out + 64), "r"(shared(tile)) : "memory");
    finish_bulk();
  }
}

SCENARIO(bulk_copies_and_reductions) {
  // OPTIONS: --check memory,sync
  int *out = filled(129, 1000);
  through_shared<<<1, 64>>>(upload(counting(64)), out, 256, true);
  expect_each(out, 129, [](int i) { return i < 64 ? i + 1 : i < 128 ? 1000 + i - 63 : -1; });
}

SCENARIO(expecting_too_many_bytes) {
  // OPTIONS: --check memory,sync
  through_shared<<<1, 64>>>(filled(64, 0), filled(129, 0), 512, true);  // ERROR: deadlock, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorLaunchFailure);
}

SCENARIO(mbarrier_without_init) {
  through_shared<<<1, 64>>>(filled(64, 0), filled(129, 0), 256, false);  // ERROR: uninitialized, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalInstruction);
}

__global__ void wait_after_inval(int *out) {
  __shared__ uint64_t bar;
  asm volatile("mbarrier.init.b64 [%0], 1; mbarrier.arrive.b64 _, [%0]; mbarrier.inval.b64 [%0];" ::"l"(&bar));
  *out = passed(&bar, 0);
}

SCENARIO(mbarrier_used_after_inval) {
  int *out = filled(1, 9);
  wait_after_inval<<<1, 1>>>(out);  // ERROR: uninitialized, elsewhere
  EXPECT(fetch(out) == 1);
}

// A tensor of 20 rows of 38 ints, 40 apart; boxes of 8 rows.
static CUtensorMap map_of(int *tensor, unsigned columns, CUtensorMapSwizzle swizzle) {
  const cuuint64_t extents[] = {38, 20}, strides[] = {160};
  const cuuint32_t box[] = {columns, 8}, steps[] = {1, 1};
  CUtensorMap map;
  EXPECT(!cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, tensor, extents, strides, box, steps,
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

DEVICE void load_box(int *tile, const CUtensorMap *map, int x, int y, int bytes) {
  __shared__ uint64_t bar;
  init(&bar, 1);
  expect(&bar, bytes);
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.tile" COUNTED " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared(tile)), "l"(map), "r"(x), "r"(y), "r"(shared(&bar)) : "memory");
  wait(&bar, 0);
}

__global__ void show_box(const __grid_constant__ CUtensorMap map, int x, int y, int count, int *out) {
  __shared__ __align__(1024) int tile[256];
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
  load_box(tile, &map, x, y, 4 * count);
  for (int i = 0; i < count; i++) out[i] = tile[i];
}

SCENARIO(boxes_are_swizzled_and_filled) {
  int *tensor = upload(counting(800)), *out = filled(256, -1);
  for (int swizzle : {0, 1, 2, 3})
    for (auto [x, y] : {std::pair{4, 2}, {-4, -3}, {32, 15}}) {
      const int columns = swizzle ? 4 << swizzle : 12;
      show_box<<<1, 1>>>(map_of(tensor, columns, CUtensorMapSwizzle(swizzle)), x, y, 8 * columns, out);
      expect_each(out, 8 * columns, [&](int i) {
        i ^= i / 32 % (1 << swizzle) * 4;
        const int column = x + i % columns, row = y + i / columns;
        return column >= 0 && column < 38 && row >= 0 && row < 20 ? 40 * row + column + 1 : 0;
      });
    }
}

SCENARIO(box_at_a_misaligned_column) {
  show_box<<<1, 1>>>(map_of(filled(800, 0), 4, CU_TENSOR_MAP_SWIZZLE_NONE), 1, 0, 32, filled(32, 0));  // ERROR: misaligned, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalInstruction);
}

SCENARIO(tensor_larger_than_its_buffer) {
  show_box<<<1, 1>>>(map_of(filled(700, 0), 4, CU_TENSOR_MAP_SWIZZLE_NONE), 0, 12, 32, filled(32, 0));  // ERROR: out-of-bounds, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

__global__ void show_slices(const __grid_constant__ CUtensorMap map, int count, int *out) {
  __shared__ __align__(1024) int tile[256];
  __shared__ uint64_t bar;
  init(&bar, 1);
  expect(&bar, 4 * count);
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global" COUNTED " [%0], [%1, {-1, 1, 1}], [%2];" ::"r"(shared(tile)), "l"(&map), "r"(shared(&bar)) : "memory");
  wait(&bar, 0);
  for (int i = 0; i < count; i++) out[i] = tile[i];
}

// Two images of three slices of channels, each five pixels wide; the box takes every other pixel of two slices.
SCENARIO(interleaved_boxes_count_slices) {
  int *tensor = upload(counting(240)), *out = filled(64, -1);
  for (const unsigned slice : {4, 8}) {
    const cuuint64_t extents[] = {5, 3, 2}, strides[] = {20 * slice, 60 * slice};
    const cuuint32_t box[] = {7, 2, 1}, steps[] = {2, 1, 1};
    CUtensorMap map;
    EXPECT(!cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 3, tensor, extents, strides, box, steps,
                                   CUtensorMapInterleave(slice / 4), CUtensorMapSwizzle(slice / 8), {}, {}));
    show_slices<<<1, 1>>>(map, 8 * slice, out);
    expect_each(out, 8 * slice, [&](int i) {
      i ^= slice == 8 ? i / 32 % 2 * 4 : 0;
      const int x = int(i / slice % 4) * 2 - 1, group = 1 + i / slice / 4;
      return x >= 0 && x < 5 ? int(((3 + group) * 5 + x) * slice + i % slice + 1) : 0;
    });
  }
}

// Two images of 5 rows of 6 pixels of 4 channels; columns of 24 pixels.
static CUtensorMap im2col_map(int *tensor, std::array<int, 2> lower, std::array<int, 2> upper, unsigned stride) {
  const cuuint64_t extents[] = {4, 6, 5, 2}, strides[] = {16, 96, 480};
  const cuuint32_t steps[] = {1, stride, stride, 1};
  CUtensorMap map;
  EXPECT(!cuTensorMapEncodeIm2col(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 4, tensor, extents, strides, lower.data(),
                                  upper.data(), 4, 24, steps, {}, {}, {}, {}));
  return map;
}

// Loads a column from pixel (x, y) for one tap of a filter, and stores it from pixel (2, 4) of another tensor.
__global__ void move_column(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to, int x, int y, short2 tap) {
  __shared__ __align__(128) int tile[96];
  __shared__ uint64_t bar;
  init(&bar, 1);
  expect(&bar, sizeof tile);
  asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global.im2col [%0, {0, %1, %2, 0}], {0, 0};" ::"l"(&from), "r"(x), "r"(y));
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col" COUNTED " [%0], [%1, {0, %2, %3, 0}], [%4], {%5, %6};"
               ::"r"(shared(tile)), "l"(&from), "r"(x), "r"(y), "r"(shared(&bar)), "h"(tap.x), "h"(tap.y) : "memory");
  wait(&bar, 0);
  asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.im2col_no_offs.bulk_group [%0, {0, 2, 4, 0}], [%1];" ::"l"(&to), "r"(shared(tile)) : "memory");
  finish_bulk();
}

// A convolution with a filter of 2 rows and 3 columns, and one pixel of padding at the sides. The column starts at
// its output pixel 4.
SCENARIO(im2col_gathers_what_a_convolution_reads) {
  int *images = upload(counting(240)), *out = filled(240, -1);
  for (const int stride : {1, 2})
    for (const short2 tap : {short2{0, 0}, {2, 1}}) {
      const int wide = 5 / stride + 1, high = 3 / stride + 1;
      move_column<<<1, 1>>>(im2col_map(images, {-1, 0}, {-1, -1}, stride), im2col_map(out, {0, 0}, {0, 0}, 1),
                            4 % wide * stride - 1, 4 / wide * stride, tap);
      expect_each(out, 240, [&](int i) {
        const int pixel = i / 4 - 26 + 4, image = pixel / wide / high;
        const int x = pixel % wide * stride - 1 + tap.x, y = pixel / wide % high * stride + tap.y;
        return pixel < 4 || pixel >= 28 ? -1 : x < 0 || x >= 6 || image >= 2 ? 0 : ((image * 5 + y) * 6 + x) * 4 + i % 4 + 1;
      });
    }
}

SCENARIO(im2col_from_outside_its_corners) {
  const CUtensorMap map = im2col_map(filled(240, 0), {0, 0}, {-2, 0}, 1);
  move_column<<<1, 1>>>(map, map, 4, 0, {});  // ERROR: out-of-bounds, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalInstruction);
}

// Copies a box to the corner of another tensor, and adds it there once more, through an edited map.
__global__ void move_box(const __grid_constant__ CUtensorMap map, CUtensorMap *edited, int *other) {
  __shared__ __align__(1024) int tile[256];
  __shared__ __align__(128) CUtensorMap draft;
  if (!threadIdx.x) {
    draft = map;
    asm volatile("tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;" ::"r"(shared(&draft)), "l"(other) : "memory");
    asm volatile("tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%0], 1, 19;" ::"r"(shared(&draft)) : "memory");
  }
  __syncwarp();
  asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;" ::"l"(edited), "r"(shared(&draft)) : "memory");
  if (threadIdx.x) return;
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(edited) : "memory");
  load_box(tile, &map, 0, 0, 1024);
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {16, 14}], [%1];" ::"l"(edited), "r"(shared(tile)) : "memory");
  finish_bulk();
  asm volatile("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {16, 14}], [%1];" ::"l"(edited), "r"(shared(tile)) : "memory");
  finish_bulk();
}

SCENARIO(stores_are_clipped_to_the_tensor) {
  int *other = filled(800, -1);
  move_box<<<1, 32>>>(map_of(upload(counting(800)), 32, CU_TENSOR_MAP_SWIZZLE_128B), filled(1, CUtensorMap{}), other);
  expect_each(other, 800, [](int i) { return i % 40 >= 16 && i % 40 < 38 && i / 40 >= 14 && i / 40 < 19 ? 2 * (i - 14 * 40 - 16 + 1) : -1; });
}

__global__ void __cluster_dims__(2, 2) ask_neighbours(int *out) {
  __shared__ int own, visits;
  cg::cluster_group cluster = cg::this_cluster();
  const int block = blockIdx.y * gridDim.x + blockIdx.x, next = (cluster.block_rank() + 1) % cluster.num_blocks();
  own = block, visits = 0;
  cluster.sync();
  int *theirs = cluster.map_shared_rank(&own, next);
  atomicAdd(cluster.map_shared_rank(&visits, next), 1);
  out += 5 * block;
  out[0] = *theirs, out[1] = cluster.query_shared_rank(theirs), out[2] = cluster.query_shared_rank(&own);
  cluster.sync();
  out[3] = visits, out[4] = cg::this_grid().cluster_rank();
}

SCENARIO(blocks_of_a_cluster_share_memory) {
  int *out = filled(120, -1);
  ask_neighbours<<<dim3(6, 4), 70>>>(out);
  expect_each(out, 120, [](int i) {
    const int x = i / 5 % 6, y = i / 30, rank = y % 2 * 2 + x % 2, next = (rank + 1) % 4;
    return std::vector<int>{(y / 2 * 2 + next / 2) * 6 + x / 2 * 2 + next % 2, next, rank, 70, y / 2 * 3 + x / 2}[i % 5];
  });
}

__global__ void __cluster_dims__(2) read_rank(int rank, int index, bool stay, int *out) {
  __shared__ int values[4];
  if (stay) cg::this_cluster().sync();
  if (blockIdx.x == 1) *out = cg::this_cluster().map_shared_rank(values, rank)[index];
  if (stay) cg::this_cluster().sync();
}

SCENARIO(reading_a_block_that_has_exited) {
  read_rank<<<2, 1>>>(0, 0, false, filled(1, 0));  // ERROR: invalid-address, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorLaunchFailure);
}

SCENARIO(reading_past_a_neighbours_array) {
  read_rank<<<2, 1>>>(0, 4, true, filled(1, 0));  // ERROR: out-of-bounds, elsewhere
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

// Each block gets 4 ints by multicast, 4 by a copy from its left neighbour, and 4 by stores from it.
__global__ void exchange(const int *in, int *out) {
  __shared__ uint64_t bar;
  __shared__ __align__(16) int got[12], own[4];
  cg::cluster_group cluster = cg::this_cluster();
  for (int i = 0; i < 4; i++) own[i] = 100 * blockIdx.x + i, got[8 + i] = 5;
  init(&bar, 1);
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async;" ::: "memory");
  cluster.sync();
  expect(&bar, 44);
  unsigned to, their_bar, next = (cluster.block_rank() + 1) % 3;
  asm("mapa.shared::cluster.u32 %0, %2, %4; mapa.shared::cluster.u32 %1, %3, %4;" : "=&r"(to), "=r"(their_bar) : "r"(shared(got)), "r"(shared(&bar)), "r"(next));
  if (next == 0)
    asm volatile("cp.async.bulk.shared::cluster.global" COUNTED ".multicast::cluster [%0], [%1], 16, [%2], 7;" ::"r"(shared(got)), "l"(in), "r"(shared(&bar)) : "memory");
  asm volatile("cp.async.bulk.shared::cluster.shared::cta" COUNTED " [%0+16], [%1], 16, [%2];" ::"r"(to), "r"(shared(own)), "r"(their_bar) : "memory");
  asm volatile("st.async.shared::cluster" COUNTED ".v2.b32 [%0+32], {%1, %1}, [%2];" ::"r"(to), "r"(next), "r"(their_bar) : "memory");
  asm volatile("red.async.relaxed.cluster.shared::cluster" COUNTED ".add.u32 [%0+40], %1, [%2];" ::"r"(to), "r"(next), "r"(their_bar) : "memory");
  wait(&bar, 0);
  for (int i = 0; i < 12; i++) out[12 * blockIdx.x + i] = got[i];
  cluster.sync();
}

SCENARIO(copies_between_blocks) {
  int *out = filled(72, -1);
  cudaLaunchAttribute shape = {cudaLaunchAttributeClusterDimension};
  shape.val.clusterDim = {3, 1, 1};
  const cudaLaunchConfig_t config = {6, 1, 0, 0, &shape, 1};
  OK(cudaLaunchKernelEx(&config, exchange, upload(counting(4)), out));
  expect_each(out, 72, [](int i) {
    const int block = i / 12, rank = block % 3, left = block - rank + (rank + 2) % 3, n = i % 12;
    return n < 4 ? n + 1 : n < 8 ? 100 * left + n - 4 : n < 10 ? rank : n == 10 ? 5 + rank : 5;
  });
}

// One warp fetches and two add up, through a pipeline of two stages; then the cluster's first block takes the sums.
__global__ void __cluster_dims__(4) sum_in_stages(const int *in, int rounds, int *out) {
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  __shared__ __align__(16) int stages[2][64];
  __shared__ int total;
  const cg::thread_block block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  const bool fetches = warp.meta_group_rank() == 2;
  if (!threadIdx.x) total = 0;
  auto pipeline = cuda::make_pipeline(block, &state, fetches ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer);
  int sum = 0;
  for (int round = 0; round < rounds; round++) {
    if (fetches) {
      pipeline.producer_acquire();
      cuda::memcpy_async(warp, stages[round % 2], in + 64 * (rounds * blockIdx.x + round), cuda::aligned_size_t<16>(256), pipeline);
      pipeline.producer_commit();
    } else {
      pipeline.consumer_wait();
      sum += stages[round % 2][threadIdx.x];
      pipeline.consumer_release();
    }
  }
  cg::this_cluster().sync();
  sum = cg::reduce(warp, sum, cg::plus<int>());
  cg::invoke_one(warp, [&] { atomicAdd(cg::this_cluster().map_shared_rank(&total, 0), sum); });
  cg::this_cluster().sync();
  if (!cg::this_cluster().thread_rank()) out[blockIdx.x / 4] = total;
}

SCENARIO(a_pipeline_feeds_a_reduction_across_a_cluster) {
  int *out = filled(2, 0);
  sum_in_stages<<<8, 96>>>(upload(counting(2560)), 5, out);
  EXPECT(download(out, 2) == (std::vector<int>{1280 * 1281 / 2, 2560 * 2561 / 2 - 1280 * 1281 / 2}));
}

// A prefix sum: within tiles of two warps, and then over the totals of the tiles before.
__global__ void scan_grid(int *values, int *totals) {
  __shared__ int staged[128];
  const cg::grid_group grid = cg::this_grid();
  const cg::thread_block block = cg::this_thread_block();
  const auto tile = cg::tiled_partition<64>(block);
  cg::memcpy_async(block, staged, values + 128 * blockIdx.x, sizeof staged);
  cg::wait(block);
  int sum = cg::inclusive_scan(tile, staged[threadIdx.x]);
  if (tile.thread_rank() == 63) totals[grid.thread_rank() / 64] = sum;
  grid.sync();
  sum += cg::reduce(tile, tile.thread_rank() < grid.thread_rank() / 64 ? totals[tile.thread_rank()] : 0, cg::plus<int>());
  values[grid.thread_rank()] = sum;
}

SCENARIO(a_cooperative_grid_scans) {
  int *values = upload(counting(640)), *totals = filled(10, 0);
  void *arguments[] = {&values, &totals};
  OK(cudaLaunchCooperativeKernel(scan_grid, 5, 128, arguments));
  expect_each(values, 640, [](int i) { return (i + 1) * (i + 2) / 2; });
}
