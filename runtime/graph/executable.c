#include "runtime/graph/executable.h"

#include <stdlib.h>

#include "runtime/graph/branches.h"
#include "runtime/graph/conditional.h"
#include "runtime/process/call.h"
#include "runtime/process/process.h"
#include "runtime/routine/routine.h"
#include "runtime/stream/callback.h"
#include "runtime/stream/shared_event.h"
#include "runtime/stream/stream_memory.h"

struct executable *executable_create(struct graph *graph, uint64_t flags)
{
    struct executable *executable = must_calloc(1, sizeof *executable);
    executable->graph = graph_clone(graph);
    executable->flags = flags;
    handle_open(&executable->handle, HANDLE_EXECUTABLE, executable);
    graph->executable = executable->handle.value;
    return executable;
}

void executable_destroy(struct executable *executable)
{
    handle_close(&executable->handle);
    marker_forget(&executable->last_launch);
    graph_destroy(executable->graph);
    free(executable);
}

cudaError_t executable_find(cudaGraphExec_t handle, struct executable **executable)
{
    *executable = handle_find(handle, HANDLE_EXECUTABLE);
    return *executable ? cudaSuccess
                       : refuse(cudaErrorInvalidValue, "the executable graph was destroyed or never created");
}

cudaError_t executable_find_node(const struct executable *executable, cudaGraphNode_t original,
                                 struct node **node)
{
    TRY(node_find(original, node));
    *node = graph_clone_of(executable->graph, original);
    return *node ? cudaSuccess
                 : refuse(cudaErrorInvalidValue, "the node was not in the graph that was instantiated");
}

/* Launching */

static cudaError_t submit_kernel(const struct node *node, uint64_t flags, struct stream *stream)
{
    const struct kernel_work *kernel = &node->work.kernel;
    if (kernel->context->destroyed)
        return refuse(cudaErrorContextIsDestroyed,
                      "a kernel of the graph is of a context that was destroyed");
    if (kernel->routine.call)
        return routine_enqueue(stream, kernel->context, &kernel->routine, kernel->library_call);
    struct kernel_launch launch;
    TRY(launch_describe(&kernel->config, kernel->function, kernel->arguments, stream->priority, &launch));
    launch.library_call = kernel->library_call;
    launch.is_dependent = node->dependencies.count == 1 &&
                          node->dependencies.items->data.type == cudaGraphDependencyTypeProgrammatic;
    if (!(flags & cudaGraphInstantiateFlagUseNodePriority))
        launch.priority = stream->priority;
    TRY(launch_enqueue(stream, kernel->context, &launch));
    call_concerns_kernel(NULL);
    return cudaSuccess;
}

static cudaError_t submit_event(const struct work *work, struct stream *stream)
{
    struct event *event;
    TRY(event_find(work->event, &event));
    if (work->type == cudaGraphNodeTypeEventRecord) {
        marker_record(&event->marker, stream->queue);
        shared_event_record(event, stream);
        return cudaSuccess;
    }
    queue_follow(stream->queue, &event->marker);
    return shared_event_follow(event, stream);
}

static cudaError_t submit_node(const struct node *node, uint64_t flags, struct stream *stream)
{
    const struct work *work = &node->work;
    if (work->type == NODE_TYPE_BATCH)
        return stream_memory_submit(stream, &work->batch);
    switch (work->type) {
    case cudaGraphNodeTypeKernel: return submit_kernel(node, flags, stream);
    case cudaGraphNodeTypeMemcpy:
    case cudaGraphNodeTypeMemset: return transfer_enqueue(stream, &work->transfer);
    case cudaGraphNodeTypeHost:
        return callback_submit(
            stream, &(struct callback){.host_function = work->host.fn, .data = work->host.userData});
    case cudaGraphNodeTypeGraph: return graph_submit(work->child, flags, stream);
    case cudaGraphNodeTypeConditional: conditional_submit(work, stream); break;
    case cudaGraphNodeTypeEmpty: break;
    case cudaGraphNodeTypeWaitEvent:
    case cudaGraphNodeTypeEventRecord: return submit_event(work, stream);
    case cudaGraphNodeTypeMemAlloc: allocation_begin_use(work->allocation, stream); break;
    case cudaGraphNodeTypeMemFree: return allocation_end_use(work->allocation, stream);
    }
    return cudaSuccess;
}

cudaError_t graph_submit(const struct graph *graph, uint64_t flags, struct stream *stream)
{
    node_list order = {0};
    graph_order(graph, &order);
    cudaError_t error = cudaSuccess;
    struct branches branches;
    branches_fork(&branches, &order, stream);
    for (size_t i = 0; i < order.count && error == cudaSuccess; i++) {
        const struct node *node = order.items[i];
        struct stream *branch = branches_enter(&branches, node);
        if (!node->disabled)
            error = submit_node(node, flags, branch);
        branches_leave(&branches, node);
    }
    branches_join(&branches);
    free((void *)order.items);
    /* The graph may be destroyed before the launch ends. */
    for (size_t i = 0; i < graph->objects.count; i++) {
        counted_retain(graph->objects.items[i], 1);
        counted_release_in_order(graph->objects.items[i], stream);
    }
    return error;
}

/* How a launch changes what each device's graphs have in use, and the most that it adds at any time. */
struct footprint {
    int64_t change[SETTINGS_MAX_DEVICES], peak[SETTINGS_MAX_DEVICES];
};

static cudaError_t measure_graph(const struct graph *graph, uint64_t flags, struct footprint *footprint);

static cudaError_t measure_work(const struct work *work, uint64_t flags, struct footprint *footprint)
{
    if (!work_has_memory_nodes(work))
        return cudaSuccess;
    if (work->type == cudaGraphNodeTypeGraph)
        return measure_graph(work->child, flags, footprint);
    const struct graph_allocation *allocation = work->allocation;
    const int ordinal = allocation->device->ordinal;
    if (work->type == cudaGraphNodeTypeMemFree)
        footprint->change[ordinal] -= (int64_t)allocation->size;
    else if (!allocation_is_in_use(allocation))
        footprint->change[ordinal] += (int64_t)allocation->size;
    else if (!(flags & cudaGraphInstantiateFlagAutoFreeOnLaunch))
        return refuse(cudaErrorInvalidValue,
                      "the %zu bytes that the graph allocated last time are not yet freed",
                      (size_t)allocation->size);
    if (footprint->change[ordinal] > footprint->peak[ordinal])
        footprint->peak[ordinal] = footprint->change[ordinal];
    return cudaSuccess;
}

static cudaError_t measure_graph(const struct graph *graph, uint64_t flags, struct footprint *footprint)
{
    node_list order = {0};
    graph_order(graph, &order);
    cudaError_t error = cudaSuccess;
    for (size_t i = 0; i < order.count && error == cudaSuccess; i++)
        error = measure_work(&order.items[i]->work, flags, footprint);
    free((void *)order.items);
    return error;
}

cudaError_t executable_reserve_memory(const struct executable *executable, uint64_t flags)
{
    if (!executable->graph->has_memory_nodes)
        return cudaSuccess;
    struct footprint footprint = {0};
    TRY(measure_graph(executable->graph, flags, &footprint));
    for (uint32_t i = 0; i < process()->settings.devices; i++)
        TRY(graph_memory_reserve(&process()->devices[i], (uint64_t)footprint.peak[i]));
    return cudaSuccess;
}

cudaError_t executable_launch(struct executable *executable, struct stream *stream)
{
    TRY(executable_reserve_memory(executable, executable->flags));
    stream_make_room(stream);
    queue_follow(stream->queue, &executable->last_launch);
    TRY(conditions_reset(executable->graph, stream));
    const cudaError_t error = graph_submit(executable->graph, executable->flags, stream);
    marker_record(&executable->last_launch, stream->queue);
    return error == cudaSuccess && process()->blocking_launches ? stream_synchronize(stream) : error;
}
