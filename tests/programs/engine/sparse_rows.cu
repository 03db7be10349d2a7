// Each thread sums a row of a sparse matrix, while another stream overwrites some of what it reads.
#include <cstdio>
#include <vector>

constexpr int ROWS = 2048;

__host__ __device__ inline int row_sum(int row, const int *start, const int *column, const int *x) {
  int sum = 0;
#pragma unroll 1
  for (int k = start[row]; k < start[row + 1]; k += 2) {
    sum += x[column[k]];
    sum -= x[column[k + 1] + ROWS];
  }
  return sum;
}

__global__ void sum_rows(const int *start, const int *column, const int *x, int *sums) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  sums[row] = row_sum(row, start, column, x);
}

// A line is reported once, so each use has its own.
__global__ void overwrite_column(int *word, int value) { *word = value; }
__global__ void overwrite_added(int *word, int value) { *word = value; }
__global__ void overwrite_taken(int *word, int value) { *word = value; }
__global__ void overwrite_unread(int *word, int value) { *word = value; }

static int *on_device(const std::vector<int> &host) {
  int *device;
  cudaMalloc(&device, host.size() * sizeof(int));
  cudaMemcpy(device, host.data(), host.size() * sizeof(int), cudaMemcpyHostToDevice);
  return device;
}

int main() {
  std::vector<int> start(ROWS + 1), column, x(2 * ROWS), sums(ROWS);
  for (int row = 0; row < ROWS; row++) {
    for (int k = 0; k < row * 7 % 5 * 2 + 2; k++) column.push_back(row & ~1);
    start[row + 1] = column.size();
    x[row] = row * row;
  }
  int *dstart = on_device(start), *dcolumn = on_device(column), *dx = on_device(x), *dsums = on_device(sums);
  cudaStream_t reading, writing;
  cudaStreamCreate(&reading);
  cudaStreamCreate(&writing);
  sum_rows<<<ROWS / 128, 128, 0, reading>>>(dstart, dcolumn, dx, dsums);
  int middle = start[ROWS / 2];
  overwrite_column<<<1, 1, 0, writing>>>(dcolumn + middle + 1, column[middle + 1]);
  overwrite_added<<<1, 1, 0, writing>>>(dx + 1500, x[1500]);
  overwrite_taken<<<1, 1, 0, writing>>>(dx + ROWS + 1500, x[ROWS + 1500]);
  overwrite_unread<<<1, 1, 0, writing>>>(dx + 1501, x[1501]);
  cudaMemcpy(sums.data(), dsums, ROWS * sizeof(int), cudaMemcpyDeviceToHost);
  int wrong = 0;
  for (int row = 0; row < ROWS; row++) wrong += sums[row] != row_sum(row, start.data(), column.data(), x.data());
  printf("%d wrong\n", wrong);
}
