#include "runtime/module/launch.h"

#include <string.h>

#include "models/cluster.h"
#include "report/spool.h"
#include "runtime/module/kernel_settings.h"
#include "runtime/module/module_code.h"
#include "runtime/process/call.h"
#include "runtime/process/process.h"

struct launch_operation {
    struct operation operation;
    struct context *context;
    struct emu_launch_request request;
    struct kernel_needs needs;
    uint8_t arguments[];
};

static void on_done(void *self, enum emu_status status)
{
    struct launch_operation *operation = self;
    context_note_status(operation->context, status);
    spool_count_launches(-1);
    operation_finish(&operation->operation);
}

static bool run_launch(struct operation *operation)
{
    struct launch_operation *self = (struct launch_operation *)operation;
    if (context_has_faulted(self->context)) {
        spool_count_launches(-1);
        return true;
    }
    self->request.work = operation->work;
    emu_launch(&self->request);
    return false;
}

/* By priority, then by submission. */
static uint64_t next_order(int priority)
{
    static _Atomic uint64_t submitted;
    return (uint64_t)(priority - greatest_priority()) << EMU_PRIORITY_SHIFT | atomic_fetch_add(&submitted, 1);
}

/* A block that is a structure on the host may end in padding. */
static cudaError_t check_block(const struct ptx_function *function, size_t bytes)
{
    uint64_t alignment = 1;
    for (uint32_t i = 0; i < function->parameter_count; i++)
        alignment = max_u64(alignment, function->parameters[i]->align);
    if (bytes >= function->parameter_bytes && bytes <= align_up(function->parameter_bytes, alignment))
        return cudaSuccess;
    struct text layout = {0};
    for (uint32_t i = 0; i < function->parameter_count; i++)
        text_printf(&layout, "%s%zu at offset %u", i ? ", " : " (", (size_t)function->parameters[i]->size,
                    function->parameters[i]->offset);
    const cudaError_t error =
        refuse(bytes < function->parameter_bytes ? cudaErrorInvalidValue : cudaErrorLaunchOutOfResources,
               "the argument block has %zu bytes, but the kernel takes %u%s%s", bytes,
               function->parameter_bytes, text_string(&layout), layout.length ? ")" : "");
    text_free(&layout);
    return error;
}

static cudaError_t check_arguments(const struct ptx_function *function,
                                   const struct launch_arguments *arguments)
{
    if (arguments->block)
        return check_block(function, arguments->block_bytes);
    for (uint32_t i = 0; i < function->parameter_count; i++)
        if (!arguments->pointers || !arguments->pointers[i])
            return refuse(cudaErrorInvalidValue, "there is no pointer to argument %u of %u", i + 1,
                          function->parameter_count);
    return cudaSuccess;
}

void launch_pack_arguments(const struct ptx_function *function, const struct launch_arguments *arguments,
                           uint8_t *block)
{
    if (arguments->block) {
        memcpy(block, arguments->block, function->parameter_bytes);
        return;
    }
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const struct ptx_variable *parameter = function->parameters[i];
        memcpy(block + parameter->offset, arguments->pointers[i], parameter->size);
    }
}

cudaError_t launch_view(const struct kernel_launch *launch, struct context *context, bool with_registers,
                        struct kernel_view *view)
{
    TRY(kernel_view(launch->kernel, context, with_registers, view));
    if (launch->cluster_mode != CLUSTER_MODE_DEFAULT)
        view->large_clusters = launch->cluster_mode == CLUSTER_MODE_NON_PORTABLE;
    if (launch->shared_mode != SHARED_MODE_DEFAULT)
        view->shared_mode = launch->shared_mode;
    kernel_resolve_shared_mode(view);
    return cudaSuccess;
}

cudaError_t launch_check_clusters(const struct kernel_launch *launch, const struct kernel_view *view)
{
    const struct ptx_tuning *tuning = &view->needs.tuning;
    struct limit_verdict verdict;
    cluster_launch_check(view->model, tuning, view->large_clusters, launch->shape.grid, launch->cluster,
                         &verdict);
    TRY(heed_verdict(&verdict));
    return tuning->blocks_are_clusters
               ? refuse_unsupported("a grid that counts clusters (.blocksareclusters)")
               : cudaSuccess;
}

cudaError_t launch_admit(const struct kernel_launch *launch, struct context *context,
                         struct kernel_view *view)
{
    const struct context *owner = module_owner(kernel_module(launch->kernel));
    if (owner && owner != context)
        return refuse(cudaErrorInvalidResourceHandle,
                      "the function's module was loaded in another context, on device %d",
                      owner->device->ordinal);
    TRY(launch_view(launch, context, false, view));
    const struct gpu_model *model = view->model;
    if (process()->settings.engine.profile || launch_needs_registers(model, &view->needs, &launch->shape))
        TRY(launch_view(launch, context, true, view));
    const struct emu_kernel_info *info = emu_kernel_info(view->code);
    TRY(module_code_check_body(info->function));
    struct limit_verdict verdict;
    /* The card would run a library's machine code, not this PTX. */
    instruction_check(model, view->is_vendors ? 0 : info->least_target, info->least_target_statement,
                      &verdict);
    TRY(heed_verdict(&verdict));
    launch_check(model, &view->needs, &launch->shape, &verdict);
    /* A library may launch an empty grid for an empty matrix, and ignore the error. */
    const uint32_t *grid = launch->shape.grid;
    if (view->is_vendors && !(grid[0] && grid[1] && grid[2]))
        return (cudaError_t)(call_is_driver() ? verdict.driver_error : verdict.runtime_error);
    TRY(heed_verdict(&verdict));
    TRY(launch_check_clusters(launch, view));
    return check_arguments(info->function, &launch->arguments);
}

static struct launch_operation *make_operation(const struct kernel_launch *launch, struct context *context,
                                               const struct kernel_view *view)
{
    const struct ptx_function *function = emu_kernel_info(view->code)->function;
    const struct launch_shape *shape = &launch->shape;
    struct launch_operation *operation = must_calloc(1, sizeof *operation + function->parameter_bytes);
    operation->operation.start = run_launch;
    operation->operation.role = OPERATION_CHECKED;
    operation->operation.operands =
        (struct emu_work_operands){.words = operation->arguments, .size = function->parameter_bytes};
    operation->operation.may_start_early = launch->is_dependent;
    operation->context = context;
    operation->needs = view->needs;
    operation->request = (struct emu_launch_request){
        .kernel = view->code,
        .grid = {shape->grid[0], shape->grid[1], shape->grid[2]},
        .block = {shape->block[0], shape->block[1], shape->block[2]},
        .dynamic_shared_bytes = (uint32_t)shape->dynamic_shared_bytes,
        .arguments = operation->arguments,
        .resident_blocks = launch_resident_blocks(view->model, &view->needs, shape),
        .needs = &operation->needs,
        .cooperative = shape->cooperative,
        .order = next_order(launch->priority),
        .library_call =
            view->is_vendors && !launch->library_call ? host_stack_capture() : launch->library_call,
        .launcher = process()->settings.gdb ? host_stack_capture() : NULL,
        .done = on_done,
        .self = operation,
    };
    cluster_choose(&view->needs.tuning, launch->cluster, operation->request.cluster);
    launch_pack_arguments(function, &launch->arguments, operation->arguments);
    return operation;
}

cudaError_t launch_enqueue(struct stream *stream, struct context *context, const struct kernel_launch *launch)
{
    struct kernel_view view;
    TRY(launch_admit(launch, context, &view));
    if (stream->context != context)
        context->has_outside_work = true;
    context->limits.in_use |= emu_kernel_info(view.code)->limits_used;
    spool_count_launches(1);
    queue_submit(stream->queue, &make_operation(launch, context, &view)->operation);
    return cudaSuccess;
}

/* The driver launches in the stream's context, whichever is current. */
cudaError_t launch_submit(struct stream *stream, const struct kernel_launch *launch)
{
    const struct device *of_stream = stream->context->device;
    if (!call_is_driver() && of_stream != current_device())
        return refuse(cudaErrorInvalidResourceHandle, "the stream is of device %d, but device %d is current",
                      of_stream->ordinal, current_device()->ordinal);
    stream_make_room(stream);
    TRY(launch_enqueue(stream, stream->context, launch));
    return process()->blocking_launches ? stream_synchronize(stream) : cudaSuccess;
}
