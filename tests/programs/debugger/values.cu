// Values, calls and Hopper's asynchronous work, for the debugger's tests, which find their lines by the words
// after "@". For sm_90a.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

namespace tuning {
__constant__ int level = 41;
namespace deep {
__device__ float gains[2] = {1.5f, 2.5f};
}
} // namespace tuning

struct Span {
    int from, to;
    __device__ int length() const { return to - from; }
};

__device__ float only_for_gdb(int a, float b, double c) { return a * b + c + threadIdx.x; }
__device__ Span widen(Span span, int by) { return {span.from - by, span.to + by}; }
__device__ half halve(half value) { return __float2half(__half2float(value) / 2); }
__device__ int load(const int *from) { return *from; }

__device__ __noinline__ int triple(int value)
{
    return 3 * value; // @triple
}

__device__ __forceinline__ void publish(int *to, int value) { *to = value; }

__global__ void show(half *halves, __nv_fp8_e4m3 *eighths, int *out, float scale, /* rows */ int count)
{
    extern __shared__ float scratch[];
    __shared__ float tile[2][4];
    int later; // @show
    scratch[threadIdx.x] = tuning::level + threadIdx.x;
    tile[threadIdx.x / 4 % 2][threadIdx.x % 4] = tuning::deep::gains[count] * scale + threadIdx.x % 8;
    half h = 1.5f;
    __nv_bfloat16 b = -2.5f;
    __nv_fp8_e5m2 e(3.0f);
    half2 pair = {h, halve(h)};
    float4 four = {1, 2, 3, 4};
    uchar4 bytes = {5, 6, 7, 8};
    Span span = {2, 9};
    nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, half> sums;
    nvcuda::wmma::fill_fragment(sums, h);
    halves[threadIdx.x] = threadIdx.x + 0.25f;
    eighths[threadIdx.x] = __nv_fp8_e4m3(0.75f);
    __syncthreads();
    publish(out + 1, 7); // @publish
    __syncthreads();
    later = span.length(); // @assign
    later += triple(later); // @call-triple
    later += 1000; // @skipped
    out[2 + threadIdx.x] = later + scratch[1] + tile[count][threadIdx.x % 4]; // @result
}

// Each block loads 128 halves in bulk, multiplies 64 x 16 ones by them, and stores a row of sums in bulk.
__global__ void hopper(const half *in, float *out)
{
    __shared__ alignas(128) half b[128];
    __shared__ alignas(16) float row[4];
    __shared__ uint64_t full;
    const uint32_t barrier = __cvta_generic_to_shared(&full), tile = __cvta_generic_to_shared(b);
    if (threadIdx.x == 0)
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    __syncthreads();
    if (threadIdx.x == 0) // @issue
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 256;"
                     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], 256, [%0];"
                     ::"r"(barrier), "r"(tile), "l"(in + 128 * blockIdx.x) : "memory");
    for (int done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }" : "=r"(done) : "r"(barrier) : "memory"); // @wait
    float d0 = 0, d1 = 0, d2 = 0, d3 = 0; // @landed
    const uint64_t descriptor = (tile & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32;
    asm volatile("wgmma.fence.sync.aligned;" // @multiply
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 1, 1, 1, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(d0), "+f"(d1), "+f"(d2), "+f"(d3) : "r"(0x3c003c00), "l"(descriptor) : "memory");
    if (threadIdx.x < 4) // @multiplied
        row[threadIdx.x] = d0;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0)
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(out + 4 * blockIdx.x), "r"((uint32_t)__cvta_generic_to_shared(row)) : "memory"); // @store
    __syncthreads(); // @stored
}

int main(int argc, char **argv)
{
    half *halves, ramp[3 * 128];
    __nv_fp8_e4m3 *eighths;
    int *out;
    cudaMalloc(&halves, sizeof ramp);
    cudaMalloc(&eighths, 32);
    cudaMalloc(&out, 256);
    cudaMemset(out, 0, 256);
    if (argc > 1 && !strcmp(argv[1], "hopper")) {
        float sums[12];
        for (int i = 0; i < 3 * 128; i++)
            ramp[i] = i / 128 + 1.0f;
        cudaMemcpy(halves, ramp, sizeof ramp, cudaMemcpyHostToDevice);
        hopper<<<3, 128>>>(halves, (float *)out);
        cudaMemcpy(sums, out, sizeof sums, cudaMemcpyDeviceToHost);
        printf("sums %g %g %g\n", sums[0], sums[4], sums[8]);
        return 0;
    }
    int results[4];
    show<<<1, 32, 32 * sizeof(float)>>>(halves, eighths, out, 2.0f, 1);
    cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost); // @shown
    printf("results %d %d\n", results[2], results[3]);
}
