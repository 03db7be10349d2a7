// A program with a wrong result and no finding, which docs/debugging.md tracks down.
//   ptxemu gdb examples/smooth.cu
#include <cstdio>

constexpr int width = 64;

// Each value becomes the mean of itself and its neighbours; the ends count themselves twice.
__global__ void smooth(float *values)
{
    __shared__ float tile[width + 2];
    const int t = threadIdx.x;
    tile[t + 1] = values[t];
    if (t == 0)
        tile[0] = tile[width + 1] = values[0];
    __syncthreads();
    if (t == width - 1)
        tile[t] = values[t];
    __syncthreads();
    const float mean = (tile[t] + tile[t + 1] + tile[t + 2]) / 3;
    values[t] = mean;
}

int main()
{
    float *values;
    cudaMallocManaged(&values, width * sizeof *values);
    for (int i = 0; i < width; i++)
        values[i] = 3 * i;
    smooth<<<1, width>>>(values);
    cudaDeviceSynchronize();
    printf("values[61] is %g, and should be 183\n", values[61]);
}
