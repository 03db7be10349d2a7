// Whole kernels of the kinds that people write for tensor cores, each against the same job on the host.
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cmath>

#include "../runtime/scenario.h"
#include "async.cuh"

template <class T> static std::vector<T> random_values(int count, int spread, float unit) {
  std::vector<T> values;
  while (values.size() < count) values.push_back(T((rand() % (2 * spread + 1) - spread) * unit));
  return values;
}

// Factors are small integers, so that any order of summing gives the same. B is stored by columns.
template <class T, class Sum> struct Product {
  int m, n, k;
  std::vector<T> a = random_values<T>(m * k, 2, 1), b = random_values<T>(n * k, 2, 1);
  T *device_a = upload(a), *device_b = upload(b);
  Sum *device_c = filled(m * n, Sum(-1.f));

  int mistakes() const {
    const auto c = download(device_c, m * n);
    const std::vector<float> x(a.begin(), a.end()), y(b.begin(), b.end());
    int count = 0;
    for (int i = 0; i < m * n; i++) {
      float sum = 0;
      for (int at = 0; at < k; at++) sum += x[i / n * k + at] * y[i % n * k + at];
      count += float(c[i]) != sum;
    }
    return count;
  }
};

DEVICE void load_matrices(unsigned (&to)[4], const void *row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(shared(row)) : "memory");
}

#define MMA(form)                                                                                          \
  asm("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"          \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

template <class T> DEVICE void mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  if (sizeof(T) == 2) MMA("m16n8k16.row.col.f32.f16.f16.f32");
  else MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32");
}

// Ampere's way: four warps to a tile of 64 x 64, three stages of cp.async, and swizzled rows of 64 bytes.
template <class T, int PENDING> __global__ void multistage(const T *a, const T *b, float *c, int m, int n, int k) {
  enum { STAGES = 3, DEPTH = 64 / sizeof(T) };
  __shared__ uint4 tiles[STAGES][2][64 * 4];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, steps = (k + DEPTH - 1) / DEPTH;
  auto chunk = [&](int step, int side, int row, int part) { return &tiles[step % STAGES][side][4 * row + (part ^ row / 2 % 4)]; };
  auto fetch = [&](int step) {
    for (int i = threadIdx.x; i < 512 && step < steps; i += blockDim.x) {
      const int side = i / 256, row = i / 4 % 64, line = 64 * (side ? blockIdx.x : blockIdx.y) + row, at = step * DEPTH + i % 4 * DEPTH / 4;
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared(chunk(step, side, row, i % 4))), "l"((side ? b : a) + line * k + at), "r"(line < (side ? n : m) && at < k ? 16 : 0) : "memory");
    }
    asm volatile("cp.async.commit_group;");
  };
  float sums[8][4] = {};
  fetch(0), fetch(1);
  for (int step = 0; step < steps; step++) {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
    __syncthreads();
    fetch(step + 2);
    for (int part = 0; part < 4; part += 2) {
      unsigned x[4], y[4];
      load_matrices(x, chunk(step, 0, 16 * warp + lane % 16, part + lane / 16));
      for (int j = 0; j < 8; j += 2) {
        load_matrices(y, chunk(step, 1, 8 * j + lane % 16, part + lane / 16));
        mma<T>(sums[j], x, y[0], y[2]), mma<T>(sums[j + 1], x, y[1], y[3]);
      }
    }
  }
  for (int i = 0; i < 32; i++) {
    const int row = 64 * blockIdx.y + 16 * warp + lane / 4 + i / 2 % 2 * 8, column = 64 * blockIdx.x + i / 4 * 8 + lane % 4 * 2 + i % 2;
    if (row < m && column < n) c[row * n + column] = sums[i / 4][i % 4];
  }
}

template <class T, int PENDING> static int multistage_mistakes() {
  const Product<T, float> p = {100, 70, 336};
  multistage<T, PENDING><<<dim3(2, 2), 128>>>(p.device_a, p.device_b, p.device_c, p.m, p.n, p.k);
  return p.mistakes();
}

SCENARIO(multistage_products) {
  EXPECT(!(multistage_mistakes<half, 1>()) && !(multistage_mistakes<__nv_fp8_e4m3, 1>()));
}

SCENARIO(multistage_product_that_waits_too_little) {
  // OPTIONS: --check memory,sync
  EXPECT((multistage_mistakes<half, 2>()) > 1000);
}

// Hopper's way: a warp feeds a warpgroup through a ring of tensor copies. Two blocks of a cluster each fetch half of
// the B that they share, and the result leaves through stmatrix and another tensor copy.
enum { RING = 3, TILE_BYTES = 64 * 128 };

struct alignas(1024) Ring {
  char a[RING][TILE_BYTES], b[RING][TILE_BYTES], c[TILE_BYTES];
  uint64_t full[RING], empty[RING];
};

DEVICE uint64_t descriptor(const char *tile) { return (shared(tile) & 0x3ffff) >> 4 | 1 << 16 | 64ull << 32 | 1ull << 62; }
DEVICE void cluster_sync() { asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory"); }

#define FOUR(i) "+f"(c[i]), "+f"(c[i + 1]), "+f"(c[i + 2]), "+f"(c[i + 3])
#define WGMMA(form, flags)                                                                                              \
  asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %34, 0; wgmma.mma_async.sync.aligned." form                        \
               " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, " \
               "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, %32, %33, adds, " flags "; }"                        \
               : FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), FOUR(20), FOUR(24), FOUR(28)                            \
               : "l"(descriptor(ring.a[slot] + at)), "l"(descriptor(ring.b[slot] + at)), "r"(step + at) : "memory")

DEVICE void produce(Ring &ring, const CUtensorMap *a, const CUtensorMap *b, int steps, int depth) {
  const int rank = blockIdx.x % 2;
  for (int step = 0; step < steps; step++) {
    const int slot = step % RING;
    wait(&ring.empty[slot], step / RING % 2 ^ 1);
    expect(&ring.full[slot], 2 * TILE_BYTES);
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global" COUNTED " [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(shared(ring.a[slot])), "l"(a), "r"(step * depth), "r"(64 * blockIdx.x), "r"(shared(&ring.full[slot])) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global" COUNTED ".multicast::cluster [%0], [%1, {%2, %3}], [%4], 3;"
                 ::"r"(shared(ring.b[slot] + rank * TILE_BYTES / 2)), "l"(b), "r"(step * depth), "r"(64 * blockIdx.y + 32 * rank), "r"(shared(&ring.full[slot])) : "memory");
  }
}

template <class T> DEVICE void consume(Ring &ring, float (&c)[32], int steps) {
  for (int step = 0; step < steps; step++) {
    const int slot = step % RING;
    wait(&ring.full[slot], step / RING % 2);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    for (int at = 0; at < 128; at += 32) {
      if (sizeof(T) == 2) WGMMA("m64n64k16.f32.f16.f16", "1, 1, 0, 0");
      else WGMMA("m64n64k32.f32.e4m3.e4m3", "1, 1");
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    if (threadIdx.x % 32 < 2)
      asm volatile("{ .reg .b32 theirs; mapa.shared::cluster.u32 theirs, %0, %1; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [theirs]; }"
                   ::"r"(shared(&ring.empty[slot])), "r"(threadIdx.x % 32) : "memory");
  }
}

DEVICE unsigned packed(float low, float high) {
  const half2 both = __floats2half2_rn(low, high);
  return *(const unsigned *)&both;
}

DEVICE void store_tile(Ring &ring, const float (&c)[32], const CUtensorMap *map) {
  const int row = threadIdx.x / 32 * 16 + threadIdx.x % 16;
  for (int i = 0; i < 32; i += 8)
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared(ring.c + 128 * row + 16 * ((i / 4 + threadIdx.x / 16 % 2) ^ row % 8))),
                 "r"(packed(c[i], c[i + 1])), "r"(packed(c[i + 2], c[i + 3])), "r"(packed(c[i + 4], c[i + 5])), "r"(packed(c[i + 6], c[i + 7])) : "memory");
  asm volatile("fence.proxy.async; bar.sync 1, 128;" ::: "memory");
  if (threadIdx.x) return;
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(map), "r"(64 * blockIdx.y), "r"(64 * blockIdx.x), "r"(shared(ring.c)) : "memory");
  finish_bulk();
}

#define MAP const __grid_constant__ CUtensorMap
template <class T> __global__ void __cluster_dims__(2) __launch_bounds__(160) specialised(MAP a, MAP b, MAP c, int k) {
  extern __shared__ char dynamic[];
  Ring &ring = *(Ring *)((uintptr_t(dynamic) + 1023) & ~uintptr_t(1023));
  const int depth = 128 / sizeof(T), steps = (k + depth - 1) / depth;
  if (threadIdx.x < RING) init(&ring.full[threadIdx.x], 1), init(&ring.empty[threadIdx.x], 8);
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  cluster_sync();
  if (threadIdx.x == 128) produce(ring, &a, &b, steps, depth);
  if (threadIdx.x < 128) {
    float sums[32];
    consume<T>(ring, sums, steps);
    store_tile(ring, sums, &c);
  }
  __syncwarp();
  cluster_sync();
}

template <class T> static CUtensorMap swizzled_map(T *matrix, unsigned rows, unsigned columns, unsigned box_rows) {
  const cuuint64_t extents[] = {columns, rows}, strides[] = {columns * sizeof(T)};
  const cuuint32_t box[] = {128 / sizeof(T), box_rows}, steps[] = {1, 1};
  CUtensorMap map;
  EXPECT(!cuTensorMapEncodeTiled(&map, sizeof(T) == 2 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16 : CU_TENSOR_MAP_DATA_TYPE_UINT8, 2,
                                 matrix, extents, strides, box, steps, {}, CU_TENSOR_MAP_SWIZZLE_128B, {}, {}));
  return map;
}

template <class T> static int specialised_mistakes() {
  const Product<T, half> p = {120, 104, 592};
  OK(cudaFuncSetAttribute(specialised<T>, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Ring) + 1024));
  specialised<T><<<dim3(2, 2), 160, sizeof(Ring) + 1024>>>(swizzled_map(p.device_a, p.m, p.k, 64), swizzled_map(p.device_b, p.n, p.k, 32),
                                                            swizzled_map(p.device_c, p.m, p.n, 64), p.k);
  return p.mistakes();
}

SCENARIO(warp_specialised_products) {
  EXPECT(!specialised_mistakes<half>() && !specialised_mistakes<__nv_fp8_e4m3>());
}

// Causal attention over heads of 16, a warp to 16 queries, with the softmax kept running as the keys go by.
__global__ void attend(const half *q, const half *k, const half *v, float *out) {
  __shared__ uint4 tiles[3][32];
  const int lane = threadIdx.x, own = lane % 16 * 2 + lane / 16;
  unsigned queries[4], keys[4], values[4];
  float most[2] = {-INFINITY, -INFINITY}, total[2] = {}, sums[2][4] = {};
  tiles[0][lane] = ((const uint4 *)q)[32 * blockIdx.x + lane];
  for (int block = 0; block <= blockIdx.x; block++) {
    __syncwarp();
    tiles[1][lane] = ((const uint4 *)k)[32 * block + lane], tiles[2][lane] = ((const uint4 *)v)[32 * block + lane];
    __syncwarp();
    load_matrices(queries, &tiles[0][own]), load_matrices(keys, &tiles[1][own]);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(values[0]), "=r"(values[1]), "=r"(values[2]), "=r"(values[3]) : "r"(shared(&tiles[2][own])) : "memory");
    float scores[2][4];
    for (int i = 0; i < 8; i++) scores[i / 4][i % 4] = block == blockIdx.x && i / 4 * 8 + lane % 4 * 2 + i % 2 > lane / 4 + i / 2 % 2 * 8 ? -INFINITY : 0;
    mma<half>(scores[0], queries, keys[0], keys[2]), mma<half>(scores[1], queries, keys[1], keys[3]);
    unsigned weights[4];
    for (int row = 0; row < 2; row++) {
      float top = most[row];
      for (int i = 0; i < 4; i++) top = fmaxf(top, scores[i / 2][2 * row + i % 2]);
      for (int distance = 1; distance < 4; distance *= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, distance));
      const float fading = __expf(most[row] - top);
      most[row] = top, total[row] *= fading;
      for (int j = 0; j < 2; j++) {
        const float first = __expf(scores[j][2 * row] - top), second = __expf(scores[j][2 * row + 1] - top);
        weights[2 * j + row] = packed(first, second), total[row] += first + second;
        sums[j][2 * row] *= fading, sums[j][2 * row + 1] *= fading;
      }
    }
    mma<half>(sums[0], weights, values[0], values[1]), mma<half>(sums[1], weights, values[2], values[3]);
  }
  for (int i = 0; i < 4; i++) total[i % 2] += __shfl_xor_sync(~0u, total[i % 2], 1 + i / 2);
  for (int i = 0; i < 8; i++)
    out[(16 * blockIdx.x + lane / 4 + i / 2 % 2 * 8) * 16 + i / 4 * 8 + lane % 4 * 2 + i % 2] = sums[i / 4][i % 4] / total[i / 2 % 2];
}

SCENARIO(attention) {
  const auto q = random_values<half>(1024, 999, 0.002), k = random_values<half>(1024, 999, 0.002), v = random_values<half>(1024, 999, 0.001);
  float *out = filled(1024, 9.f);
  attend<<<4, 32>>>(upload(q), upload(k), upload(v), out);
  const auto got = download(out, 1024);
  for (int i = 0; i < 1024; i++) {
    double total = 0, sum = 0;
    for (int key = 0; key <= i / 16; key++) {
      double score = 0;
      for (int at = 0; at < 16; at++) score += float(q[i / 16 * 16 + at]) * float(k[16 * key + at]);
      total += exp(score), sum += exp(score) * float(v[16 * key + i % 16]);
    }
    EXPECT(fabs(got[i] - sum / total) < 1e-3);
  }
}
