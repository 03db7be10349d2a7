// Each way of launching, and each kind of handle, that a recording must follow. The argument picks one.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <cuda/ptx>

enum { COUNT = 256 };

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n.global .u32 bias = 5;\n"
                          ".visible .entry biased(.param .u64 p, .param .u32 n) { .reg .b32 %v, %n; .reg .b64 %a;\n"
                          "ld.param.u64 %a, [p]; ld.param.u32 %n, [n]; ld.global.u32 %v, [bias]; add.u32 %v, %v, %n;\n"
                          "st.global.u32 [%a], %v; st.global.u32 [bias], %v; ret; }\n";

template <class T> static T *ramp(size_t count)
{
    T *values;
    cudaMallocManaged(&values, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = i;
    return values;
}

static void by_driver()
{
    cudaFree(nullptr);
    CUmodule module;
    CUlibrary library;
    CUfunction function;
    CUkernel kernel;
    struct {
        CUdeviceptr out;
        unsigned addend;
    } packed = {0, 2};
    void *arguments[] = {&packed.out, &packed.addend};
    cuMemAlloc(&packed.out, 4);
    char *text = strdup(ptx);
    cuModuleLoadData(&module, text);
    memset(text, 0, sizeof ptx);
    cuModuleGetFunction(&function, module, "biased");
    cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);

    size_t size = 12;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    auto by_name = (decltype(&cuLaunchKernel))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
    by_name(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);

    decltype(&cuLaunchKernelEx) by_address;
    const CUlaunchConfig config = {1, 1, 1, 1, 1, 1};
    cuGetProcAddress("cuLaunchKernelEx", (void **)&by_address, CUDA_VERSION, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, nullptr);
    by_address(&config, function, arguments, nullptr);

    cuLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0);
    cuLibraryGetKernel(&kernel, library, "biased");
    cudaLaunchKernel((const void *)kernel, 1, 1, arguments);
    unsigned result;
    cuMemcpyDtoH(&result, packed.out, 4);
    printf("%u\n", result);
}

__global__ void add(int *values, int addend) { values[threadIdx.x] += addend; }
__global__ void triple(int *values) { values[threadIdx.x] *= 3; }

static void by_graph()
{
    int *values, result[COUNT], calls = 0;
    cudaMalloc(&values, sizeof result);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemsetAsync(values, 0, sizeof result, stream);
    add<<<1, COUNT, 0, stream>>>(values, 1);
    triple<<<1, COUNT, 0, stream>>>(values);
    cudaLaunchHostFunc(stream, [](void *calls) { ++*(int *)calls; }, &calls);
    cudaMemcpyAsync(result, values, sizeof result, cudaMemcpyDeviceToHost, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    const auto launch = [&] {
        cudaGraphLaunch(executable, stream);
        cudaStreamSynchronize(stream);
        printf("%d ", result[7]);
    };
    launch();

    cudaGraphNode_t nodes[5];
    size_t count = 5;
    int addend = 2;
    void *arguments[] = {&values, &addend};
    const cudaKernelNodeParams changed = {(void *)add, 1, COUNT, 0, arguments};
    cudaGraphGetNodes(graph, nodes, &count);
    cudaGraphExecKernelNodeSetParams(executable, nodes[1], &changed);
    launch();
    cudaGraphNodeSetEnabled(executable, nodes[2], false);
    cudaGraphDestroy(graph);
    launch();
    printf("%d\n", calls);
}

static void by_graph_that_allocates()
{
    int *values;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMallocAsync(&values, 4, stream);
    cudaMemsetAsync(values, 0, 4, stream);
    add<<<1, 1, 0, stream>>>(values, 1);
    cudaFreeAsync(values, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);
}

__global__ void sample(float *out, cudaTextureObject_t array, cudaTextureObject_t linear, cudaSurfaceObject_t surface)
{
    const int i = threadIdx.x;
    out[i] = tex2D<float>(array, i + 1.0f, 0.5f) + tex1Dfetch<float>(linear, i);
    surf2Dwrite(out[i], surface, 4 * i, 1);
}

static void with_images()
{
    float *values = ramp<float>(COUNT), *out = ramp<float>(16);
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc in_array = {cudaResourceTypeArray}, in_memory = {cudaResourceTypeLinear};
    cudaMallocArray(&in_array.res.array.array, &format, 16, 16, cudaArraySurfaceLoadStore);
    cudaMemcpy2DToArray(in_array.res.array.array, 0, 0, values, 64, 64, 16, cudaMemcpyDefault);
    in_memory.res.linear = {values, format, COUNT * sizeof *values};
    cudaTextureDesc point = {}, filtered = {};
    filtered.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t array, linear;
    cudaSurfaceObject_t surface;
    cudaCreateTextureObject(&array, &in_array, &filtered, nullptr);
    cudaCreateTextureObject(&linear, &in_memory, &point, nullptr);
    cudaCreateSurfaceObject(&surface, &in_array);
    sample<<<1, 16>>>(out, array, linear, surface);
    cudaDeviceSynchronize();
    printf("%g %llu %llu %llu\n", out[3], array, linear, surface);
}

__global__ void store_tiles(const __grid_constant__ CUtensorMap first, const CUtensorMap *second)
{
    using namespace cuda::ptx;
    __shared__ alignas(128) int tile[16];
    for (int i = 0; i < 16; i++)
        tile[i] = -i;
    fence_proxy_async();
    fence_proxy_tensormap_generic(sem_acquire, scope_sys, second, n32_t<128>());
    cp_async_bulk_tensor(space_global, space_shared, &first, {4, 1}, tile);
    cp_async_bulk_tensor(space_global, space_shared, second, {8, 8}, tile);
    cp_async_bulk_commit_group();
    cp_async_bulk_wait_group(n32_t<0>());
}

static void with_tensor_maps()
{
    int *first = ramp<int>(COUNT), *second = ramp<int>(COUNT);
    const cuuint64_t extents[] = {16, 16}, strides[] = {64};
    const cuuint32_t box[] = {4, 4}, steps[] = {1, 1};
    CUtensorMap map, *in_memory;
    decltype(&cuTensorMapEncodeTiled) encode;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000, cudaEnableDefault);
    encode(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, first, extents, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
           CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    CUtensorMap moved = map;
    cuTensorMapReplaceAddress(&moved, second);
    cudaMalloc(&in_memory, sizeof moved);
    cudaMemcpy(in_memory, &moved, sizeof moved, cudaMemcpyHostToDevice);
    store_tiles<<<1, 1>>>(map, in_memory);
    cudaDeviceSynchronize();
    printf("%d %d\n", first[2 * 16 + 5], second[9 * 16 + 10]);
}

// The children leave as those of Python's multiprocessing do, with no exit handlers.
static void in_processes()
{
    for (int child = 1; child <= 3; child++) {
        if (fork() == 0) {
            add<<<1, COUNT>>>(ramp<int>(COUNT), child);
            triple<<<1, COUNT>>>(ramp<int>(COUNT));
            _exit(cudaDeviceSynchronize());
        }
        wait(nullptr);
    }
}

__global__ void read_one(int *out, const int *in) { *out += in[*out]; }

static void with_one_large_input()
{
    enum { WORDS = 1 << 18 };
    int *in = ramp<int>(WORDS), *out = ramp<int>(1);
    for (unsigned i = 0; i < WORDS; i++)
        in[i] = i ? i * 2654435761u ^ i * i * 40503u >> 7 : 0;
    for (int launch = 0; launch < 20; launch++)
        read_one<<<1, 1>>>(out, in);
}

// Results that a card may, or may not, give otherwise.
__global__ void exponentials(float *out) { out[threadIdx.x] = __expf(-0.3f * threadIdx.x); }
__global__ void inexact_sum(float *sum) { atomicAdd(sum, 1.0f / (1 + threadIdx.x + COUNT * blockIdx.x)); }
__global__ void exact_sum(float *sum) { atomicAdd(sum, 1.0f); }

__device__ unsigned blocks_done;

__global__ void last_block_writes(int *out)
{
    if (atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1)
        *out = 1000;
}

static void with_causes()
{
    exponentials<<<1, COUNT>>>(ramp<float>(COUNT));
    inexact_sum<<<8, COUNT>>>(ramp<float>(1));
    exact_sum<<<8, COUNT>>>(ramp<float>(1));
    last_block_writes<<<8, 1>>>(ramp<int>(1));
}

int main(int, char **argv)
{
    const struct {
        const char *name;
        void (*run)();
    } scenarios[] = {{"driver", by_driver},       {"graph", by_graph},           {"allocating", by_graph_that_allocates},
                     {"images", with_images},     {"tensors", with_tensor_maps}, {"processes", in_processes},
                     {"unchanged", with_one_large_input}, {"causes", with_causes}};
    for (const auto &scenario : scenarios)
        if (strcmp(scenario.name, argv[1]) == 0)
            scenario.run();
    return cudaDeviceSynchronize();
}
