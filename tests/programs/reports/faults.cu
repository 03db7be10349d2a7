// Mistakes for the options that gather, set aside and export findings. The program ignores every error.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

__device__ __noinline__ void put(int *values, int index) { values[index] = 1; }

__device__ __noinline__ void known(int *values) { put(values, 32 + threadIdx.x); }

__global__ void overrun(int *values)
{
    known(values);
    put(values, 64 + threadIdx.x);
}

__global__ void copy(int *to, const int *from) { to[threadIdx.x] = from[threadIdx.x + 1] + 5; }

__global__ void take_tickets(int *tickets, int *next) { tickets[threadIdx.x] = atomicAdd(next, 1); }

// The blocks from 3 on wait for the host.
__global__ void slow(volatile int *go)
{
    while (blockIdx.x >= 3 && !*go) {
    }
}

int main(int, char **argv)
{
    if (strcmp(argv[1], "parent") == 0) {
        system((std::string(argv[0]) + " copy").c_str());
        return 0;
    }
    int *values, *managed;
    cudaMalloc(&values, 32 * sizeof(int));
    cudaMemset(values, 0, 32 * sizeof(int));
    cudaMallocManaged(&managed, 32 * sizeof(int));
    memset(managed, 0, 32 * sizeof(int));
    if (strcmp(argv[1], "overrun") == 0) {
        overrun<<<1, 32>>>(values);
    } else if (strcmp(argv[1], "order") == 0) {
        take_tickets<<<1, 32>>>(managed, values);
        cudaDeviceSynchronize();
        for (int thread = 0; thread < 32; thread++)
            printf("%d\n", managed[thread]);
    } else if (strcmp(argv[1], "slow") == 0) {
        slow<<<8, 32>>>(managed);
        fputs("half a line", stderr);
        getchar();
        fputs(", and the rest\n", stderr);
        cudaMemcpyAsync(values, values + 1, 32 * sizeof(int), cudaMemcpyDeviceToDevice);
        getchar();
        *(volatile int *)managed = 1;
    } else {
        copy<<<1, strcmp(argv[1], "none") == 0 ? 31 : 32>>>(managed, values);
    }
    const cudaError_t error = cudaDeviceSynchronize();
    if (strcmp(argv[1], "copy") == 0)
        printf("%s %d\n", cudaGetErrorName(error), managed[31]);
}
