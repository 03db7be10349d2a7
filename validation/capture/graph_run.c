#include "validation/capture/graph_run.h"

#include <stdlib.h>

#include "validation/capture/capture.h"
#include "validation/capture/ledger.h"
#include "validation/capture/vendor.h"

#define NODE_GET(call, node, result) CUDA(call, CUgraphNode, __typeof__(result))((node), (result))

struct nodes {
    CUgraphNode *items;
    size_t count;
};

static struct nodes nodes_of(struct arena *arena, CUgraph graph)
{
    struct nodes nodes = {0};
    CUDA(cuGraphGetNodes, CUgraph, CUgraphNode *, size_t *)(graph, NULL, &nodes.count);
    nodes.items = ARENA_NEW(arena, CUgraphNode, nodes.count);
    if (nodes.count)
        CUDA(cuGraphGetNodes, CUgraph, CUgraphNode *, size_t *)(graph, nodes.items, &nodes.count);
    return nodes;
}

static CUgraphNodeType type_of(CUgraphNode node)
{
    CUgraphNodeType type = cudaGraphNodeTypeConditional;
    NODE_GET(cuGraphNodeGetType, node, &type);
    return type;
}

static CUgraph child_of(CUgraphNode node)
{
    CUgraph child = NULL;
    NODE_GET(cuGraphChildGraphNodeGetGraph, node, &child);
    return child;
}

bool graph_can_run(CUgraph graph)
{
    struct arena arena = {0};
    const struct nodes nodes = nodes_of(&arena, graph);
    /* The call for edges came with CUDA 12.3. */
    bool can = driver_function("cuGraphGetEdges_v2") != NULL;
    for (size_t i = 0; can && i < nodes.count; i++) {
        const CUgraphNodeType type = type_of(nodes.items[i]);
        can = type == cudaGraphNodeTypeGraph ? graph_can_run(child_of(nodes.items[i]))
                                             : type <= cudaGraphNodeTypeEventRecord;
    }
    arena_free(&arena);
    return can;
}

/* The driver knows one of the runtime's kernels by a handle that the program never saw. */
static const void *kernel_key(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    if (ledger_kernel(kernel->kern))
        return kernel->kern;
    struct cudaKernelNodeParams runtime = kernel->common;
    if (!ledger_kernel(runtime.func) && vendor_is_open())
        NODE_GET(cudaGraphKernelNodeGetParams, node, &runtime);
    return runtime.func;
}

static CUresult run_kernel(CUgraphNode node, CUstream stream)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    const struct cudaKernelNodeParams *p = &kernel.common;
    const CUresult error = NODE_GET(cuGraphKernelNodeGetParams_v2, node, &kernel);
    if (error)
        return error;
    CUlaunchAttribute attributes[] = {{.id = cudaLaunchAttributeCooperative},
                                      {.id = cudaLaunchAttributeClusterDimension}};
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        CUDA(cuGraphKernelNodeGetAttribute, CUgraphNode, CUkernelNodeAttrID, CUkernelNodeAttrValue *)
    (node, attributes[i].id, &attributes[i].val);
    const CUlaunchConfig config = {p->gridDim.x,      p->gridDim.y,
                                   p->gridDim.z,      p->blockDim.x,
                                   p->blockDim.y,     p->blockDim.z,
                                   p->sharedMemBytes, stream,
                                   attributes,        attributes[1].val.clusterDim.x ? 2 : 1};
    void **extra = p->kernelParams ? NULL : p->extra;
    struct capture capture = capture_begin(&(struct launch_call){
        false, kernel_key(node, &kernel), runtime_config(&config), false, p->kernelParams, extra});
    return capture_end(&capture,
                       CUDA(cuLaunchKernelEx, const CUlaunchConfig *, const void *, void **,
                            void **)(&config, p->func ? p->func : kernel.kern, p->kernelParams, extra));
}

static CUresult run_copy(CUgraphNode node, CUstream stream)
{
    CUDA_MEMCPY3D copy = {0};
    const CUresult error = NODE_GET(cuGraphMemcpyNodeGetParams, node, &copy);
    return error ? error : CUDA(cuMemcpy3DAsync_v2, const CUDA_MEMCPY3D *, CUstream)(&copy, stream);
}

static CUresult run_memset(CUgraphNode node, CUstream stream)
{
    CUDA_MEMSET_NODE_PARAMS fill = {0};
    const CUresult error = NODE_GET(cuGraphMemsetNodeGetParams, node, &fill);
    const char *call = fill.elementSize == 1   ? "cuMemsetD2D8Async"
                       : fill.elementSize == 2 ? "cuMemsetD2D16Async"
                                               : "cuMemsetD2D32Async";
    const size_t pitch = fill.height > 1 ? fill.pitch : fill.width * fill.elementSize;
    const unsigned value = (unsigned)(fill.value & ((1ull << 8 * fill.elementSize) - 1));
    return error ? error
                 : VENDOR_AS(CUresult(void *, size_t, unsigned, size_t, size_t, CUstream),
                             call)(fill.dst, pitch, value, fill.width, fill.height, stream);
}

static CUresult run_node(CUgraphNode node, const struct map *disabled, CUstream stream)
{
    CUDA_HOST_NODE_PARAMS host = {0};
    CUevent event = NULL;
    switch (type_of(node)) {
    case cudaGraphNodeTypeKernel: return run_kernel(node, stream);
    case cudaGraphNodeTypeMemcpy: return run_copy(node, stream);
    case cudaGraphNodeTypeMemset: return run_memset(node, stream);
    case cudaGraphNodeTypeGraph: return graph_run(child_of(node), disabled, stream);
    case cudaGraphNodeTypeHost:
        NODE_GET(cuGraphHostNodeGetParams, node, &host);
        return CUDA(cuLaunchHostFunc, CUstream, CUhostFn, void *)(stream, host.fn, host.userData);
    case cudaGraphNodeTypeWaitEvent:
        NODE_GET(cuGraphEventWaitNodeGetEvent, node, &event);
        return CUDA(cuStreamWaitEvent, CUstream, CUevent, unsigned)(stream, event, 0);
    case cudaGraphNodeTypeEventRecord:
        NODE_GET(cuGraphEventRecordNodeGetEvent, node, &event);
        return CUDA(cuEventRecord, CUevent, CUstream)(event, stream);
    default: return cudaSuccess;
    }
}

struct vertex {
    CUgraphNode node;
    size_t waits_for;
    ARRAY(struct vertex *) successors;
};

static void add_edges(struct arena *arena, CUgraph graph, struct vertex *vertices, size_t vertex_count)
{
    struct map by_node = {0};
    for (size_t i = 0; i < vertex_count; i++)
        map_put(&by_node, (const void *)&vertices[i].node, sizeof(CUgraphNode), &vertices[i]);
    CUresult (*get_edges)(CUgraph, CUgraphNode *, CUgraphNode *, CUgraphEdgeData *, size_t *) =
        vendor_function("cuGraphGetEdges_v2");
    size_t count = 0;
    get_edges(graph, NULL, NULL, NULL, &count);
    CUgraphNode *from = ARENA_NEW(arena, CUgraphNode, count), *to = ARENA_NEW(arena, CUgraphNode, count);
    if (count && get_edges(graph, from, to, ARENA_NEW(arena, CUgraphEdgeData, count), &count))
        count = 0;
    for (size_t i = 0; i < count; i++) {
        struct vertex *before = map_get(&by_node, (const void *)&from[i], sizeof(CUgraphNode)),
                      *after = map_get(&by_node, (const void *)&to[i], sizeof(CUgraphNode));
        ARRAY_PUSH(before->successors, after);
        after->waits_for++;
    }
    map_free(&by_node);
}

/* In the order of Kahn's algorithm. */
CUresult graph_run(CUgraph graph, const struct map *disabled, CUstream stream)
{
    struct arena arena = {0};
    const struct nodes nodes = nodes_of(&arena, graph);
    struct vertex *vertices = ARENA_NEW(&arena, struct vertex, nodes.count);
    struct vertex **ready = ARENA_NEW(&arena, struct vertex *, nodes.count);
    size_t ready_count = 0;
    for (size_t i = 0; i < nodes.count; i++)
        vertices[i].node = nodes.items[i];
    add_edges(&arena, graph, vertices, nodes.count);
    for (size_t i = 0; i < nodes.count; i++)
        if (!vertices[i].waits_for)
            ready[ready_count++] = &vertices[i];
    CUresult error = cudaSuccess;
    for (size_t next = 0; next < ready_count; next++) {
        struct vertex *vertex = ready[next];
        if (!error && !map_get(disabled, (const void *)&vertex->node, sizeof(CUgraphNode)))
            error = run_node(vertex->node, disabled, stream);
        for (size_t i = 0; i < vertex->successors.count; i++)
            if (--vertex->successors.items[i]->waits_for == 0)
                ready[ready_count++] = vertex->successors.items[i];
        free((void *)vertex->successors.items);
    }
    arena_free(&arena);
    return error;
}
