// Infinities and NaNs that finite values give, and integer division by zero.
#include <cuda_bf16.h>
#include <mma.h>

#include <cmath>

#include "twins.h"

namespace wmma = nvcuda::wmma;

__global__ void softmax(const float *in, float *out) {
  __shared__ float terms[32];
  terms[threadIdx.x] = expf(in[threadIdx.x] - (fixed ? in[0] : 0));  // numeric: exponential_overflows
  __syncthreads();
  float sum = 0;
  for (float term : terms) sum += term;
  out[threadIdx.x] = __shfl_xor_sync(~0u, terms[threadIdx.x], 1) / sum;
}

TWINS(exponential_overflows) {
  softmax<<<1, 32>>>(filled(32, 100.f), zeros<float>());  // SAYS: finite values give an infinity
}

template <class T> __global__ void normalize(T *values, T length) {
  values[threadIdx.x] /= length;  // numeric: zero_by_zero double_by_zero
}

TWINS(zero_by_zero) {
  normalize<float><<<1, 32>>>(zeros<float>(), fixed);  // SAYS: finite values give a NaN
}

TWINS(double_by_zero) {
  normalize<double><<<1, 32>>>(filled(32, 1.0), fixed);
}

__global__ void reciprocal_of_argument(float *out, float length) {
  const float scale = 1 / length;  // numeric: same_in_every_thread
  out[threadIdx.x] = scale * 2;
}

TWINS(same_in_every_thread) {
  reciprocal_of_argument<<<1, 32>>>(zeros<float>(), fixed);
}

__global__ void narrow(const float *in, half2 *out) {
  out[threadIdx.x] = __floats2half2_rn(1, in[threadIdx.x]);  // numeric: too_great_for_a_half
}

TWINS(too_great_for_a_half) {
  narrow<<<1, 32>>>(filled(32, fixed ? 65504.f : 70000.f), zeros<half2>());  // SAYS: 65504
}

__global__ void add_up(half *total, half term) { atomicAdd(total, term); }  // numeric: atomic_sum_overflows

TWINS(atomic_sum_overflows) {
  add_up<<<1, fixed ? 31 : 32>>>(zeros<half>(), 2048);
}

__global__ void square(const half *in, half *out) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, half> sum;
  wmma::fill_fragment(sum, 0);
  wmma::load_matrix_sync(left, in, 16);
  wmma::load_matrix_sync(right, in, 16);
  wmma::mma_sync(sum, left, right, sum);  // numeric: product_overflows
  wmma::store_matrix_sync(out, sum, 16, wmma::mem_row_major);
}

TWINS(product_overflows) {
  square<<<1, 32>>>(filled(256, half(fixed ? 63.f : 64.f)), zeros<half>());
}

__global__ void mask_and_saturate(const float *in, float *out) {
  const float value = in[threadIdx.x], huge = expf(value);
  out[threadIdx.x] = 1 / (1 + huge);
  out[32 + threadIdx.x] = fminf(huge, 5) + copysignf(1, huge);
  out[64 + threadIdx.x] = isinf(huge) ? 0 : huge;
  out[96 + threadIdx.x] = threadIdx.x % 2 ? value - INFINITY : -INFINITY;
  out[128 + threadIdx.x] = tanhf(value) + erff(value) + log1pf(value) + powf(value, 2) + sinf(value) + rsqrtf(value);
}

SCENARIO(infinities_that_vanish_or_are_meant) {
  mask_and_saturate<<<1, 32>>>(filled(32, 200.f), zeros<float>());
}

SCENARIO(infinities_in_the_input) {
  normalize<float><<<1, 32>>>(filled(32, INFINITY), 2);
  normalize<float><<<1, 32>>>(filled(32, NAN), 0);
  square<<<1, 32>>>(filled(256, half(INFINITY)), zeros<half>());
}

template <class T> __global__ void divide(const T *divisors, T *out) {
  const T divisor = divisors[threadIdx.x];
  const T quotient = (T)1000 / divisor;  // numeric: quotient_is_stored wide_quotient_is_stored
  out[threadIdx.x] = fixed && !divisor ? 0 : quotient;  // numeric: wide_quotient_is_stored
}

TWINS(quotient_is_stored) {
  divide<<<1, 2>>>(upload<int>({5, 0}), zeros());  // SAYS: integer division by zero
}

TWINS(wide_quotient_is_stored) {
  divide<<<1, 2>>>(upload<long>({1l << 32, 0}), zeros<long>());
}

__global__ void wrap(int *out, unsigned period) {
  if (threadIdx.x % period == 3) out[threadIdx.x] = 1;  // numeric: remainder_decides_a_branch
}

TWINS(remainder_decides_a_branch) {
  wrap<<<1, 32>>>(zeros(), fixed ? 8 : 0);  // SAYS: a branch
}
