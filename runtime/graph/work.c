#include "runtime/graph/work.h"

#include <stdlib.h>
#include <string.h>

#include "emu/mapping.h"
#include "runtime/graph/graph.h"
#include "runtime/memory/memory.h"
#include "runtime/process/call.h"
#include "runtime/stream/stream_memory.h"

cudaLaunchAttributeValue kernel_work_attribute(const struct kernel_work *kernel, cudaLaunchAttributeID id)
{
    for (unsigned i = 0; i < kernel->config.numAttrs; i++)
        if (kernel->config.attrs[i].id == id)
            return kernel->config.attrs[i].val;
    return (cudaLaunchAttributeValue){0};
}

void kernel_work_set_attribute(struct kernel_work *kernel, const cudaLaunchAttribute *attribute)
{
    cudaLaunchConfig_t *config = &kernel->config;
    unsigned i = 0;
    while (i < config->numAttrs && config->attrs[i].id != attribute->id)
        i++;
    if (i == config->numAttrs)
        config->attrs = must_realloc(config->attrs, ++config->numAttrs, sizeof *config->attrs);
    config->attrs[i] = *attribute;
}

/* With attributes of its own, and room for its arguments. */
static struct kernel_work blank_kernel(const void *function, struct context *context,
                                       const cudaLaunchConfig_t *config, size_t argument_bytes,
                                       size_t argument_count)
{
    struct kernel_work kernel = {
        .function = function,
        .context = context,
        .config = {config->gridDim, config->blockDim, config->dynamicSmemBytes, NULL, NULL, 0},
        .arguments = {.block = must_calloc(1, argument_bytes + 1), .block_bytes = argument_bytes},
        .pointers = (void **)must_calloc(argument_count + 1, sizeof(void *)),
    };
    for (unsigned i = 0; i < config->numAttrs; i++)
        kernel_work_set_attribute(&kernel, &config->attrs[i]);
    return kernel;
}

cudaError_t work_for_kernel(struct context *context, const cudaLaunchConfig_t *config, const void *function,
                            struct launch_arguments arguments, struct work *work)
{
    struct kernel_launch launch;
    struct kernel_view view;
    TRY(launch_describe(config, function, arguments, 0, &launch));
    struct context *owner = module_owner(kernel_module(launch.kernel));
    context = owner ? owner : context;
    TRY(launch_admit(&launch, context, &view));
    const struct ptx_function *code = emu_kernel_info(view.code)->function;
    *work = (struct work){
        .type = cudaGraphNodeTypeKernel,
        .kernel = blank_kernel(function, context, config, code->parameter_bytes, code->parameter_count),
    };
    work->kernel.launches_kernels = emu_kernel_info(view.code)->launches_kernels;
    work->kernel.library_call = view.is_vendors ? host_stack_capture() : NULL;
    uint8_t *block = (uint8_t *)work->kernel.arguments.block;
    launch_pack_arguments(code, &arguments, block);
    for (uint32_t i = 0; i < code->parameter_count; i++)
        work->kernel.pointers[i] = block + code->parameters[i]->offset;
    return cudaSuccess;
}

struct work work_for_routine(struct context *context, const struct math_routine *routine,
                             const struct host_stack *caller)
{
    struct kernel_work kernel = blank_kernel(NULL, context, &(cudaLaunchConfig_t){0}, routine->job_bytes, 0);
    kernel.routine = *routine;
    kernel.routine.job = memcpy((void *)kernel.arguments.block, routine->job, routine->job_bytes);
    kernel.library_call = caller;
    return (struct work){cudaGraphNodeTypeKernel, .kernel = kernel};
}

static struct kernel_work copy_kernel(const struct kernel_work *kernel)
{
    size_t count = 0;
    while (kernel->pointers[count])
        count++;
    const struct launch_arguments *arguments = &kernel->arguments;
    struct kernel_work copy =
        blank_kernel(kernel->function, kernel->context, &kernel->config, arguments->block_bytes, count);
    copy.launches_kernels = kernel->launches_kernels;
    copy.routine = kernel->routine;
    copy.routine.job = copy.arguments.block;
    copy.library_call = kernel->library_call;
    uint8_t *block = memcpy((void *)copy.arguments.block, arguments->block, arguments->block_bytes);
    for (size_t i = 0; i < count; i++)
        copy.pointers[i] = block + (as_address(kernel->pointers[i]) - as_address(arguments->block));
    return copy;
}

static struct transfer_end end_at(uint64_t address)
{
    struct emu_buffer buffer;
    if (!emu_find_buffer(address, &buffer) || is_page_locked(&buffer))
        return (struct transfer_end){0};
    return (struct transfer_end){device_of(&buffer), context_of(&buffer)};
}

cudaError_t work_for_transfer(const struct transfer *transfer, struct work *work)
{
    *work = (struct work){.type = transfer->is_fill ? cudaGraphNodeTypeMemset : cudaGraphNodeTypeMemcpy,
                          .transfer = *transfer};
    /* The node may be for memory that a graph has yet to allocate. */
    emu_expect(transfer->to.address, true);
    emu_expect(transfer->from.address, true);
    const cudaError_t error = transfer_check(transfer);
    transfer_keep(transfer);
    work->to = end_at(transfer->to.address);
    work->from = end_at(transfer->from.address);
    emu_expect(transfer->to.address, false);
    emu_expect(transfer->from.address, false);
    return error;
}

cudaError_t work_for_allocation(struct device *device, uint64_t size, const struct access_list *access,
                                struct work *work)
{
    *work = (struct work){.type = cudaGraphNodeTypeMemAlloc};
    return allocation_create(device, size, access, &work->allocation);
}

cudaError_t work_for_free(const void *pointer, struct work *work)
{
    *work = (struct work){.type = cudaGraphNodeTypeMemFree, .allocation = allocation_at(pointer)};
    if (!work->allocation)
        return refuse(cudaErrorInvalidValue, "a graph can free only what a graph allocates");
    counted_retain(work->allocation->lifetime, 1);
    return cudaSuccess;
}

static CUDA_BATCH_MEM_OP_NODE_PARAMS copy_batch(const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch)
{
    CUDA_BATCH_MEM_OP_NODE_PARAMS copy = *batch;
    copy.paramArray = must_calloc(batch->count + 1, sizeof *copy.paramArray);
    for (unsigned i = 0; i < batch->count; i++)
        copy.paramArray[i] = batch->paramArray[i];
    return copy;
}

static void expect_words(const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch, bool expected)
{
    for (unsigned i = 0; batch->paramArray && i < batch->count; i++)
        emu_expect(as_address(batch->paramArray[i].word.address), expected);
}

cudaError_t work_for_batch(const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch, struct work *work)
{
    NEED(batch);
    expect_words(batch, true);
    const cudaError_t error = stream_memory_check(batch);
    expect_words(batch, false);
    TRY(error);
    *work = (struct work){NODE_TYPE_BATCH, .batch = copy_batch(batch)};
    return cudaSuccess;
}

bool work_has_memory_nodes(const struct work *work)
{
    return work->type == cudaGraphNodeTypeMemAlloc || work->type == cudaGraphNodeTypeMemFree ||
           (work->type == cudaGraphNodeTypeGraph && work->child->has_memory_nodes);
}

uint32_t work_graph_count(const struct work *work)
{
    if (work->type == cudaGraphNodeTypeConditional)
        return work->conditional.parameters.size;
    return work->type == cudaGraphNodeTypeGraph;
}

struct graph *work_graph(const struct work *work, uint32_t index)
{
    if (work->type == cudaGraphNodeTypeConditional)
        return handle_find(work->conditional.parameters.phGraph_out[index], HANDLE_GRAPH);
    return work->child;
}

static cudaGraph_t *copy_bodies(const struct work *work)
{
    cudaGraph_t *bodies = (cudaGraph_t *)must_calloc(work_graph_count(work), sizeof(cudaGraph_t));
    for (uint32_t i = 0; i < work_graph_count(work); i++)
        bodies[i] = graph_clone(work_graph(work, i))->handle.value;
    return bodies;
}

struct work work_copy(const struct work *work)
{
    struct work copy = *work;
    if (work->type == NODE_TYPE_BATCH)
        copy.batch = copy_batch(&work->batch);
    switch (work->type) {
    case cudaGraphNodeTypeKernel: copy.kernel = copy_kernel(&work->kernel); break;
    case cudaGraphNodeTypeGraph: copy.child = graph_clone(work->child); break;
    case cudaGraphNodeTypeMemAlloc:
    case cudaGraphNodeTypeMemFree: counted_retain(work->allocation->lifetime, 1); break;
    case cudaGraphNodeTypeConditional:
        copy.conditional.parameters.phGraph_out = copy_bodies(work);
        counted_retain(work->conditional.condition, 1);
        break;
    default: break;
    }
    return copy;
}

void work_free(struct work *work)
{
    for (uint32_t i = 0; i < work_graph_count(work); i++)
        graph_destroy(work_graph(work, i));
    if (work->type == NODE_TYPE_BATCH)
        free(work->batch.paramArray);
    switch (work->type) {
    case cudaGraphNodeTypeKernel:
        free(work->kernel.config.attrs);
        free((void *)work->kernel.arguments.block);
        free((void *)work->kernel.pointers);
        break;
    case cudaGraphNodeTypeConditional:
        free((void *)work->conditional.parameters.phGraph_out);
        counted_release(work->conditional.condition, 1);
        break;
    case cudaGraphNodeTypeMemAlloc:
    case cudaGraphNodeTypeMemFree: counted_release(work->allocation->lifetime, 1); break;
    default: break;
    }
    *work = (struct work){.type = cudaGraphNodeTypeEmpty};
}

const char *work_noun(const struct work *work)
{
    static const char *const nouns[] = {
        [cudaGraphNodeTypeKernel] = "kernel",           [cudaGraphNodeTypeMemcpy] = "memcpy",
        [cudaGraphNodeTypeMemset] = "memset",           [cudaGraphNodeTypeHost] = "host",
        [cudaGraphNodeTypeGraph] = "child graph",       [cudaGraphNodeTypeEmpty] = "empty",
        [cudaGraphNodeTypeWaitEvent] = "event wait",    [cudaGraphNodeTypeEventRecord] = "event record",
        [cudaGraphNodeTypeMemAlloc] = "allocation",     [cudaGraphNodeTypeMemFree] = "free",
        [cudaGraphNodeTypeConditional] = "conditional", [NODE_TYPE_BATCH] = "memory operation",
    };
    return nouns[work->type];
}
