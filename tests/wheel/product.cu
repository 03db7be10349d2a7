// Multiplies two matrices of 2 by 2 with cuBLAS.
#include <cublas_v2.h>

#include <cstdio>

int main() {
  const float inputs[] = {1, 2, 3, 4, 5, 6, 7, 8}, one = 1, zero = 0;
  float *m, c[4];
  cublasHandle_t handle;
  if (cudaMalloc(&m, sizeof inputs + sizeof c) || cudaMemcpy(m, inputs, sizeof inputs, cudaMemcpyDefault) ||
      cublasCreate(&handle) ||
      cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, m + 4, 2, m, 2, &zero, m + 8, 2) ||
      cudaMemcpy(c, m + 8, sizeof c, cudaMemcpyDefault))
    return 1;
  printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);
}
