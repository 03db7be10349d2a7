#include "validation/capture/capture.h"

#include <stdlib.h>
#include <string.h>

#include "validation/capture/images.h"
#include "validation/capture/memory.h"
#include "validation/capture/output.h"
#include "validation/capture/vendor.h"

enum { LIMIT_STACK_BYTES = 0, LIMIT_HEAP_BYTES = 2 };

static uint32_t stream_captures;
static uint64_t launches;

void capture_note_stream_capture(bool begins)
{
    if (begins || stream_captures)
        stream_captures += begins ? 1 : -1u;
}

bool capture_is_possible(void) { return !stream_captures && output_is_wanted(); }

cudaError_t capture_synchronize(bool by_runtime)
{
    return by_runtime ? CUDA(cudaDeviceSynchronize, void)() : CUDA(cuCtxSynchronize, void)();
}

static void add_variable(struct capture *capture, const struct ptx_variable *variable, uint64_t address)
{
    if (address)
        ARRAY_PUSH(capture->buffers,
                   (struct recorded_buffer){BUFFER_VARIABLE, variable->name, .address = address,
                                            .before.size = variable->size});
}

/* The definition that a name stands for in the module, if it has storage. */
static const struct ptx_variable *find_variable(const struct host_module *module, const char *name)
{
    for (size_t i = 0; i < module->units.count; i++) {
        const struct ptx_variable *variable = ptx_find_variable(module->units.items[i], name);
        if (variable && variable->definition)
            return variable->definition->size ? variable->definition : NULL;
    }
    return NULL;
}

static void add_registered_variables(struct capture *capture, const struct host_module *module)
{
    const bool had_error = CUDA(cudaPeekAtLastError, void)() != cudaSuccess;
    for (size_t i = 0; i < module->variables.count; i++) {
        const struct host_variable *known = &module->variables.items[i];
        const struct ptx_variable *variable = find_variable(module, known->name);
        uint64_t address = 0;
        if (variable && known->managed) {
            VENDOR_AS(char(void *), "__cudaInitModule")(module->handle);
            memcpy(&address, known->symbol, sizeof address);
        } else if (variable) {
            CUDA(cudaGetSymbolAddress, uint64_t *, const void *)(&address, known->symbol);
        }
        add_variable(capture, variable, address);
    }
    if (!had_error) /* the program must not see one of ours */
        CUDA(cudaGetLastError, void)();
}

/* The driver does not know of those that ptxas has dropped. */
static void add_loaded_variables(struct capture *capture, const struct host_module *module,
                                 const struct ptx_module *unit)
{
    for (uint32_t i = 0; i < unit->variable_count; i++) {
        const struct ptx_variable *variable = unit->variables[i];
        if ((variable->space != PTX_GLOBAL && variable->space != PTX_CONST) ||
            find_variable(module, variable->name) != variable)
            continue;
        const char *call = module->kind == MODULE_LOADED ? "cuModuleGetGlobal_v2"
                           : variable->managed           ? "cuLibraryGetManaged"
                                                         : "cuLibraryGetGlobal";
        uint64_t address = 0;
        size_t size;
        VENDOR_AS(CUresult(uint64_t *, size_t *, void *, const char *), call)
        (&address, &size, module->handle, variable->name);
        add_variable(capture, variable, address);
    }
}

static const struct ptx_function *find_kernel(const struct host_kernel *kernel)
{
    for (size_t i = 0; i < kernel->module->units.count; i++) {
        const struct ptx_function *function = ptx_find_function(kernel->module->units.items[i], kernel->name);
        if (function && function->has_body)
            return function;
    }
    return NULL;
}

static bool has_opcode(const struct ptx_function *function, const char *const *prefixes)
{
    for (uint32_t i = 0; i < function->statement_count; i++)
        for (const char *const *prefix = prefixes; *prefix; prefix++)
            if (starts_with(function->statements[i].opcode, *prefix))
                return true;
    return false;
}

/* Any function of the module that is no kernel counts as called. */
static bool may_run(const struct host_module *module, const struct ptx_function *kernel,
                    const char *const *prefixes)
{
    for (size_t i = 0; i < module->units.count; i++) {
        const struct ptx_module *unit = module->units.items[i];
        for (uint32_t k = 0; k < unit->function_count; k++)
            if ((unit->functions[k] == kernel || !unit->functions[k]->is_kernel) &&
                has_opcode(unit->functions[k], prefixes))
                return true;
    }
    return false;
}

#define MAY_RUN(module, kernel, ...) may_run((module), (kernel), (const char *const[]){__VA_ARGS__, NULL})

static void pack_arguments(const struct launch_call *call, const struct ptx_function *kernel, uint8_t *block)
{
    for (uint32_t i = 0; call->arguments && i < kernel->parameter_count; i++)
        if (call->arguments[i])
            memcpy(block + kernel->parameters[i]->offset, call->arguments[i], kernel->parameters[i]->size);
    const void *packed = NULL;
    const size_t *size = NULL;
    for (void **pair = call->extra; pair && pair[0]; pair += 2) {
        if ((uintptr_t)pair[0] == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
            packed = pair[1];
        else if ((uintptr_t)pair[0] == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
            size = pair[1];
    }
    if (packed && size)
        memcpy(block, packed, min_u64(*size, kernel->parameter_bytes));
}

/* Returns the obstacle to replaying it, or NULL. */
static const char *gather_inputs(struct capture *capture, const struct host_kernel *kernel,
                                 const struct launch_call *call)
{
    const struct host_module *module = kernel->module;
    const struct ptx_function *function = find_kernel(kernel);
    if (!function)
        return arena_printf(&capture->arena, "its PTX was not found: %s", text_string(&module->problem));
    uint8_t *block = arena_alloc(&capture->arena, function->parameter_bytes);
    pack_arguments(call, function, block);
    capture->launch.arguments =
        writer_store(capture->writer, &capture->arena, block, function->parameter_bytes);
    capture->uses_tensor_maps =
        MAY_RUN(module, function, "cp.async.bulk.", "cp.reduce.async.bulk.", "tensormap.");
    memory_add_arguments(capture, block, function->parameter_bytes);
    if (module->kind == MODULE_REGISTERED)
        add_registered_variables(capture, module);
    for (size_t i = 0; module->kind != MODULE_REGISTERED && i < module->units.count; i++)
        add_loaded_variables(capture, module, module->units.items[i]);
    const bool uses_images =
        MAY_RUN(module, function, "tex.", "tld4.", "txq.", "suld.", "sust.", "sured.", "suq.");
    const char *obstacle = uses_images ? images_add_all(capture) : NULL;
    if (obstacle)
        return obstacle;
    return memory_store_all(capture, true) ? NULL : "one of its buffers could not be read";
}

static uint64_t context_limit(int limit)
{
    size_t bytes = 0;
    CUDA(cuCtxGetLimit, size_t *, int)(&bytes, limit);
    return bytes;
}

static struct recorded_launch shape_of(const struct launch_call *call)
{
    const cudaLaunchConfig_t *config = &call->config;
    struct recorded_launch launch = {.shared_bytes = (uint32_t)config->dynamicSmemBytes,
                                     .stack_bytes = (uint32_t)context_limit(LIMIT_STACK_BYTES),
                                     .heap_bytes = context_limit(LIMIT_HEAP_BYTES),
                                     .cooperative = call->cooperative};
    memcpy(launch.grid, &config->gridDim, sizeof launch.grid);
    memcpy(launch.block, &config->blockDim, sizeof launch.block);
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        const cudaLaunchAttribute *attribute = &config->attrs[i];
        launch.cooperative |= attribute->id == cudaLaunchAttributeCooperative && attribute->val.cooperative;
        if (attribute->id == cudaLaunchAttributeClusterDimension)
            memcpy(launch.cluster, &attribute->val.clusterDim, sizeof launch.cluster);
    }
    return launch;
}

static void write_inputs(struct capture *capture, const struct host_kernel *kernel,
                         const struct launch_call *call)
{
    struct recorded_launch *launch = &capture->launch;
    capture->number = ++launches;
    *launch = shape_of(call);
    launch->code = output_code(capture->writer, kernel->module);
    launch->kernel = kernel->name;
    launch->obstacle = gather_inputs(capture, kernel, call);
    if (launch->obstacle)
        capture->buffers.count = capture->images.count = capture->tensor_maps.count = 0;
    launch->buffers = capture->buffers.items;
    launch->buffer_count = (uint32_t)capture->buffers.count;
    launch->images = capture->images.items;
    launch->image_count = (uint32_t)capture->images.count;
    launch->tensor_maps = capture->tensor_maps.items;
    launch->tensor_map_count = (uint32_t)capture->tensor_maps.count;
    writer_add_launch(capture->writer, *launch);
}

void capture_note_gap(const char *name, const char *obstacle)
{
    static struct host_module no_module = {.is_read = true};
    struct writer *writer =
        output_chooses(&(struct host_kernel){NULL, name, &no_module}) ? output_writer() : NULL;
    if (writer) {
        writer_add_launch(
            writer, (struct recorded_launch){output_code(writer, &no_module), name, .obstacle = obstacle});
        output_check();
    }
}

struct capture capture_begin(const struct launch_call *call)
{
    struct capture capture = {.by_runtime = call->by_runtime};
    ledger_lock();
    if (!call->kernel || !capture_is_possible())
        return capture;
    const struct host_kernel *kernel = ledger_kernel(call->kernel);
    /* After a fault, no launch can run. */
    const bool needs_context = !kernel || !kernel->module->is_read;
    if (needs_context && capture_synchronize(call->by_runtime) != cudaSuccess)
        return capture;
    if (!kernel)
        capture_note_gap("an unknown kernel", "its module was loaded by a call that is not followed");
    else if (output_chooses(kernel) && capture_synchronize(call->by_runtime) == cudaSuccess)
        capture.writer = output_writer();
    if (capture.writer)
        write_inputs(&capture, kernel, call);
    return capture;
}

static const char *error_name(const struct capture *capture, cudaError_t error)
{
    const char *name = NULL;
    if (capture->by_runtime)
        return VENDOR_AS(const char *(cudaError_t), "cudaGetErrorName")(error);
    CUDA(cuGetErrorName, CUresult, const char **)(error, &name);
    return name;
}

cudaError_t capture_end(struct capture *capture, cudaError_t error)
{
    struct recorded_launch *launch = &capture->launch;
    if (capture->writer) {
        const cudaError_t fault = error ? error : capture_synchronize(capture->by_runtime);
        launch->outcome = error ? LAUNCH_REFUSED : fault ? LAUNCH_FAULTED : LAUNCH_FINISHED;
        launch->error = fault ? error_name(capture, fault) : NULL;
        if (!fault && !memory_store_all(capture, false))
            launch->outcome = LAUNCH_UNFINISHED;
        writer_add_result(capture->writer, *launch);
        output_check();
    }
    for (size_t i = 0; i < capture->discovered.count; i++)
        ledger_free(capture->discovered.items[i], 1);
    ledger_unlock();
    free(capture->buffers.items);
    free(capture->images.items);
    free(capture->arrays.items);
    free(capture->tensor_maps.items);
    free(capture->discovered.items);
    arena_free(&capture->arena);
    return error;
}
