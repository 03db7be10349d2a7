// Bounds and lifetimes that a buffer's size does not give.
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
