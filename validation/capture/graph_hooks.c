/* An executable graph cannot be looked into. So each has a clone of the graph that it came from, to which we
 * make the same changes, and which graph_run.h runs in its place. */
#include <stdlib.h>

#include "validation/capture/capture.h"
#include "validation/capture/graph_run.h"
#include "validation/capture/hook.h"

struct executable {
    CUgraphExec handle;
    CUgraph clone;   /* NULL if only the driver can run it */
    bool is_updated; /* the program's nodes are of another graph than the clone's */
    struct map disabled;
    struct arena arena;
};

static struct map executables;

static struct executable *executable_of(CUgraphExec handle)
{
    return map_get(&executables, (const void *)&handle, sizeof handle);
}

static void drop_clone(struct executable *executable)
{
    if (executable && executable->clone) {
        CUDA(cuGraphDestroy, CUgraph)(executable->clone);
        executable->clone = NULL;
    }
}

static void forget(CUgraphExec handle)
{
    struct executable *executable = executable_of(handle);
    if (!executable)
        return;
    map_remove(&executables, (const void *)&handle, sizeof handle);
    drop_clone(executable);
    map_free(&executable->disabled);
    arena_free(&executable->arena);
    free(executable);
}

static struct executable *remember(CUgraphExec handle, CUgraph graph)
{
    forget(handle);
    struct executable *executable = must_calloc(1, sizeof *executable);
    executable->handle = handle;
    map_put(&executables, (const void *)&executable->handle, sizeof handle, executable);
    if (graph && graph_can_run(graph) && CUDA(cuGraphClone, CUgraph *, CUgraph)(&executable->clone, graph))
        executable->clone = NULL;
    return executable;
}

/* Nodes stay disabled through an update, and we cannot tell which of the new ones they are. */
static void update(CUgraphExec handle, CUgraph graph)
{
    const struct executable *old = executable_of(handle);
    remember(handle, old && old->clone && !old->disabled.count ? graph : NULL)->is_updated = true;
}

/* NULL, and the clone is dropped, if it has no such node. */
static CUgraphNode cloned_node(struct executable *executable, CUgraphNode node)
{
    CUgraphNode found = NULL;
    if (executable && executable->clone && !executable->is_updated &&
        CUDA(cuGraphNodeFindInClone, CUgraphNode *, CUgraphNode, CUgraph)(&found, node, executable->clone) ==
            cudaSuccess)
        return found;
    drop_clone(executable);
    return NULL;
}

static void set_enabled(CUgraphExec handle, CUgraphNode original, bool enabled)
{
    struct executable *executable = executable_of(handle);
    CUgraphNode node = cloned_node(executable, original);
    if (node && enabled)
        map_remove(&executable->disabled, (const void *)&node, sizeof node);
    else if (node)
        map_put(&executable->disabled, arena_copy(&executable->arena, (const void *)&node, sizeof node),
                sizeof node, executable);
}

/* These calls take integers and pointers alone, and a function ignores arguments that it does not take. */
typedef cudaError_t node_setter(CUgraphNode node, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e);

static void change_clone(CUgraphExec handle, CUgraphNode original, const char *setter,
                         const uint64_t words[5])
{
    struct executable *executable = executable_of(handle);
    CUgraphNode node = cloned_node(executable, original);
    if (node && VENDOR_AS(node_setter, setter)(node, words[0], words[1], words[2], words[3], words[4]))
        drop_clone(executable);
}

/* False if it is left to the driver. A fault in a node is for the program's next wait to find. */
static bool run_clone(CUgraphExec handle, CUstream stream, bool by_runtime)
{
    const struct executable *executable = executable_of(handle);
    if (!executable || !capture_is_possible() || capture_synchronize(by_runtime) != cudaSuccess)
        return false;
    if (!executable->clone) {
        capture_note_gap("a graph",
                         "it allocates, frees or branches, or was changed in a way that is not followed");
        return false;
    }
    const CUresult error = graph_run(executable->clone, &executable->disabled, stream);
    if (error && capture_synchronize(false) == cudaSuccess) {
        capture_warn("a node of a graph failed with error %d when run alone, and the rest were not run",
                     (int)error);
        capture_note_gap("a graph", "one of its nodes could not be run alone");
    }
    return true;
}

/* clang-format off */
#define LAUNCHES(call, by_runtime, default_stream) \
    HOOK(cudaError_t, call, CUgraphExec handle, CUstream stream) \
    { \
        ledger_lock(); \
        const bool has_run = run_clone(handle, stream ? stream : (default_stream), by_runtime); \
        ledger_unlock(); \
        return has_run ? cudaSuccess : VENDOR(call)(handle, stream); \
    }
#define INSTANTIATES(call, unused) \
    AFTER(call, (CUgraphExec *handle, CUgraph graph, uint64_t a, uint64_t b, uint64_t c), (handle, graph, a, b, c), \
          remember(*handle, graph))
#define UPDATES(call) \
    AFTER(call, (CUgraphExec handle, CUgraph graph, void *a, void *b), (handle, graph, a, b), update(handle, graph))
#define CHANGES(api, setter) \
    AFTER(api##GraphExec##setter, \
          (CUgraphExec handle, CUgraphNode node, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e), \
          (handle, node, a, b, c, d, e), change_clone(handle, node, #api "Graph" #setter, (uint64_t[]){a, b, c, d, e}))

#define GRAPH_CALLS(api, by_runtime) \
    LAUNCHES(api##GraphLaunch, by_runtime, NULL) \
    LAUNCHES(api##GraphLaunch_ptsz, by_runtime, PER_THREAD_STREAM) \
    INSTANTIATES(api##GraphInstantiate, ) \
    INSTANTIATES(api##GraphInstantiateWithFlags, ) \
    WITH_TWIN(INSTANTIATES, api##GraphInstantiateWithParams, ) \
    UPDATES(api##GraphExecUpdate) \
    AFTER(api##GraphExecDestroy, (CUgraphExec handle), (handle), forget(handle)) \
    AFTER(api##GraphNodeSetEnabled, (CUgraphExec handle, CUgraphNode node, unsigned enabled), (handle, node, enabled), \
          set_enabled(handle, node, enabled)) \
    AFTER(api##GraphExecChildGraphNodeSetParams, (CUgraphExec handle, CUgraphNode node, CUgraph child), \
          (handle, node, child), drop_clone(executable_of(handle))) \
    CHANGES(api, NodeSetParams) CHANGES(api, KernelNodeSetParams) CHANGES(api, MemcpyNodeSetParams) \
    CHANGES(api, MemsetNodeSetParams) CHANGES(api, HostNodeSetParams) \
    CHANGES(api, EventRecordNodeSetEvent) CHANGES(api, EventWaitNodeSetEvent)

#define PER_THREAD_STREAM ((CUstream)cudaStreamPerThread) // NOLINT(performance-no-int-to-ptr)

GRAPH_CALLS(cuda, true)
CHANGES(cuda, MemcpyNodeSetParams1D)
CHANGES(cuda, MemcpyNodeSetParamsToSymbol)
CHANGES(cuda, MemcpyNodeSetParamsFromSymbol)

GRAPH_CALLS(cu, false)
INSTANTIATES(cuGraphInstantiate_v2, )
UPDATES(cuGraphExecUpdate_v2)
CHANGES(cu, KernelNodeSetParams_v2)
/* clang-format on */
