// Undefined values in matrix instructions, surfaces and bulk copies. A tile often has rows that nothing wrote.
#include <mma.h>

#include "twins.h"

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
namespace wmma = nvcuda::wmma;

// The first `rows` rows of a matrix of halves have values.
static half *with_rows(int rows, int columns) {
  half *matrix = fresh<half>(4096);
  OK(cudaMemset(matrix, 0, rows * columns * sizeof(half)));
  return matrix;
}

template <bool clears> __global__ void multiply(const half *a, const half *b, float *out) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  if (clears) wmma::fill_fragment(sum, 0);
  wmma::load_matrix_sync(left, a, 16);  // uninitialized: row_of_a_product
  wmma::load_matrix_sync(right, b, 16);  // uninitialized: tail_along_k
  wmma::mma_sync(sum, left, right, sum);  // uninitialized: accumulator_never_cleared
  wmma::store_matrix_sync(out, sum, 16, wmma::mem_row_major);
}

TWINS(row_of_a_product) {
  float *out = zeros<float>();
  multiply<true><<<1, 32>>>(with_rows(5, 16), with_rows(16, 16), out);
  download(out, (6 - fixed) * 16);
}

// Zeros in A do not hide the rows of B that they multiply.
TWINS(tail_along_k) {
  multiply<true><<<1, 32>>>(with_rows(16, 16), with_rows(15 + fixed, 16), Result<float>());
}

// The harmless rows of A are not blamed.
TWINS(accumulator_never_cleared) {
  float *out = zeros<float>();
  (fixed ? multiply<true> : multiply<false>)<<<1, 32>>>(with_rows(5, 16), with_rows(16, 16), out);
  download(out, 5 * 16);
}

__global__ void transpose(unsigned short *out, int columns) {
  __shared__ alignas(16) unsigned short tile[8][8], turned[8][8];
  if (threadIdx.x < 24) tile[threadIdx.x / 8][threadIdx.x % 8] = 1;
  __syncwarp();
  unsigned pair;
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];" : "=r"(pair) : "r"(in_shared(tile[threadIdx.x % 8])) : "memory");  // uninitialized: column_of_a_transpose
  PTX("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};", "r"(in_shared(turned[threadIdx.x % 8])), "r"(pair));
  __syncwarp();
  const unsigned short value = turned[threadIdx.x / 4][threadIdx.x % 4];
  out[threadIdx.x] = threadIdx.x % 4 < columns ? value / 3 : value;
}

TWINS(column_of_a_transpose) {
  transpose<<<1, 32>>>(Result<unsigned short>(), 4 - fixed);
}

// B has 8 columns of 16 halves, in two blocks of 8 by 8. The accumulators start with no value, and are ignored.
__global__ void multiply_by_warpgroup(float *out, int written, int used) {
  __shared__ alignas(128) half b[2][8][8];
  if (threadIdx.x / 8 % 8 < written) (&b[0][0][0])[threadIdx.x] = 1;
  PTX("fence.proxy.async;");
  __syncthreads();
  const uint64_t descriptor = (in_shared(b) & 0x3ffff) / 16 | 8 << 16;
  float d[4];
  PTX("wgmma.fence.sync.aligned;");
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, {%4,%4,%4,%4}, %5, 0, 1, 1, 0; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3]) : "r"(0x3c003c00), "l"(descriptor) : "memory");  // uninitialized: column_in_shared_memory
  for (int i = 0; i < 4; i++)
    if (threadIdx.x % 4 * 2 + i % 2 < used) out[4 * threadIdx.x + i] = d[i];
}

TWINS(column_in_shared_memory) {
  multiply_by_warpgroup<<<1, 128>>>(Result<float>(), 5, 6 - fixed);
}

__global__ void copy_in_bulk(const int *in, int *out, bool reduces) {
  __shared__ alignas(16) int tile[32];
  __shared__ uint64_t barrier;
  PTX("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;", "r"(in_shared(&barrier)));
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;", "r"(in_shared(&barrier)));
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];", "r"(in_shared(tile)), "l"(in), "r"(in_shared(&barrier)));  // uninitialized: through_bulk_copies
  PTX("{.reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again;}", "r"(in_shared(&barrier)));
  if (reduces) PTX("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.s32 [%0], [%1], 128;", "l"(out), "r"(in_shared(tile)));  // uninitialized: target_of_a_bulk_reduction
  else PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;", "l"(out), "r"(in_shared(tile)));
  PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
}

TWINS(through_bulk_copies) {
  int *in = fresh(), *out = zeros();
  OK(cudaMemset(in, 0, 20 * sizeof(int)));
  copy_in_bulk<<<1, 1>>>(in, Result(out), false);
  increment<<<1, 21 - fixed>>>(Result(out));
}

TWINS(target_of_a_bulk_reduction) {
  copy_in_bulk<<<1, 1>>>(zeros(), Result(fixed ? zeros() : fresh()), true);
}

__global__ void write_surface(cudaSurfaceObject_t surface, const int *in) {
  surf2Dwrite(in[threadIdx.x], surface, 4 * threadIdx.x, 0);  // uninitialized: through_a_surface
}

__global__ void read_surface(cudaSurfaceObject_t surface, int *out) {
  out[threadIdx.x] = surf2Dread<int>(surface, 4 * threadIdx.x, 0) + 1;
}

TWINS(through_a_surface) {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  OK(cudaMallocArray(&resource.res.array.array, &format, 32, 4, cudaArraySurfaceLoadStore));
  cudaSurfaceObject_t surface;
  OK(cudaCreateSurfaceObject(&surface, &resource));
  int *in = fresh();
  OK(cudaMemset(in, 0, 20 * sizeof(int)));
  write_surface<<<1, 32>>>(surface, in);
  read_surface<<<1, 21 - fixed>>>(surface, Result());
}
