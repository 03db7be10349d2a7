#include "emu/isa/device_runtime/calls.h"

#include <inttypes.h>
#include <string.h>

#include "emu/isa/warp/effect.h"
#include "emu/memory/access.h"
#include "emu/memory/marked_memory.h"
#include "emu/state/block.h"
#include "emu/state/child_launches.h"
#include "emu/state/fault.h"
#include "emu/state/observer.h"
#include "models/limits.h"

/* As cudaError_t. */
enum {
    SUCCESS,
    INVALID_VALUE,
    NO_MEMORY,
    INVALID_CONFIGURATION = 9,
    PENDING_COUNT_EXCEEDED = 69,
    INVALID_FUNCTION = 98,
    NO_KERNEL_IMAGE = 209,
    UNSUPPORTED_LIMIT = 215,
    OUT_OF_RESOURCES = 701
};
enum { TAIL_STREAM = 3, FIRE_AND_FORGET_STREAM = 4, FIRST_HANDLE = 0x100 };

/* One lane's call. What it finds wrong is reported once the lock is released, since a debugger may stop
 * there. */
struct device_call {
    struct warp *warp;
    const struct op *op;
    uint32_t lane;
    struct child_launches *children;
    bool refused;
    struct extent refused_extent;
    struct limit_verdict verdict;
    const struct ptx_function *bodiless_child;
};

static uint32_t word(const struct device_call *call, uint32_t index)
{
    return source_row(call->warp, call->op, index)[call->lane];
}

static uint64_t pointer(const struct device_call *call, uint32_t index)
{
    return source_pair(call->warp, call->op, index, call->lane);
}

static uint32_t *last_error(const struct device_call *call, bool create)
{
    struct child_launches *children = call->children;
    const uint64_t thread[] = {call->warp->block->index,
                               (uint64_t)call->warp->index * WARP_SIZE + call->lane};
    uint32_t *error = map_get(&children->last_errors, thread, sizeof thread);
    if (!error && create) {
        error = ARENA_NEW(&children->arena, uint32_t, 1);
        map_put(&children->last_errors, arena_copy(&children->arena, thread, sizeof thread), sizeof thread,
                error);
    }
    return error;
}

static uint32_t fail(const struct device_call *call, uint32_t error)
{
    return *last_error(call, true) = error;
}

static uint64_t peek_at_last_error(struct device_call *call)
{
    const uint32_t *error = last_error(call, false);
    return error ? *error : SUCCESS;
}

static uint64_t get_last_error(struct device_call *call)
{
    const uint64_t error = peek_at_last_error(call);
    if (error)
        fail(call, SUCCESS);
    return error;
}

static uint64_t refuse_extent(struct device_call *call, struct extent extent)
{
    call->refused = true;
    call->refused_extent = extent;
    return INVALID_VALUE;
}

/* To the pointer in the first argument, which is often a thread's own variable. */
static uint64_t give(struct device_call *call, uint64_t value, uint32_t size)
{
    const uint64_t address = pointer(call, 0);
    const struct extent extent = {address, size, size, INTENT_WRITE, PTX_GENERIC};
    const struct location to = locate(call->warp, call->lane, address, size, INTENT_WRITE, PTX_GENERIC);
    if (!to.bytes)
        return refuse_extent(call, extent);
    define_location(call->warp, address, to, size);
    for (size_t i = 0; i < size / 4; i++)
        memcpy(to.bytes + i * to.word_stride, &(uint32_t){(uint32_t)(value >> 32 * i)}, 4);
    return SUCCESS;
}

static struct buffer *new_buffer(const struct device_call *call, uint64_t size, const char *name)
{
    return buffer_create(&(struct buffer){
        .is = {.kind = EMU_MEMORY_GLOBAL_VARIABLE, .size = size, .device = call->warp->launch->device},
        .name = name});
}

static uint64_t device_string(const struct device_call *call, const char *text)
{
    struct buffer *buffer = map_get(&call->children->strings, text, strlen(text));
    if (!buffer && (buffer = new_buffer(call, strlen(text) + 1, "error text"))) {
        memcpy(buffer->is.bytes, text, buffer->is.size);
        map_put(&call->children->strings, text, strlen(text), buffer);
        ARRAY_PUSH(call->children->buffers, buffer);
    }
    return buffer ? buffer->is.start : 0;
}

static uint64_t describe_error(const struct device_call *call, bool by_name)
{
    static const struct {
        uint32_t error;
        const char *name, *text;
    } errors[] = {
        {SUCCESS, "cudaSuccess", "no error"},
        {INVALID_VALUE, "cudaErrorInvalidValue", "invalid argument"},
        {NO_MEMORY, "cudaErrorMemoryAllocation", "out of memory"},
        {INVALID_CONFIGURATION, "cudaErrorInvalidConfiguration", "invalid configuration argument"},
        {PENDING_COUNT_EXCEEDED, "cudaErrorLaunchPendingCountExceeded", "too many launches are pending"},
        {UNSUPPORTED_LIMIT, "cudaErrorUnsupportedLimit", "limit is not supported on this architecture"},
        {INVALID_FUNCTION, "cudaErrorInvalidDeviceFunction", "invalid device function"},
        {OUT_OF_RESOURCES, "cudaErrorLaunchOutOfResources", "too many resources requested for launch"},
    };
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].error == word(call, 0))
            return device_string(call, by_name ? errors[i].name : errors[i].text);
    return device_string(call, "an error that no call in a kernel gives");
}

static uint64_t get_error_string(struct device_call *call) { return describe_error(call, false); }
static uint64_t get_error_name(struct device_call *call) { return describe_error(call, true); }

static uint64_t get_attribute(struct device_call *call)
{
    int32_t value;
    if (!gpu_model_attribute(call->warp->launch->device->model, (int32_t)word(call, 2), &value))
        return fail(call, INVALID_VALUE);
    return give(call, (uint32_t)value, sizeof value);
}

static uint64_t get_limit(struct device_call *call)
{
    /* By cudaLimit. The gap is the depth of synchronisation, for which kernels have no call. */
    static const enum emu_limit limits[] = {EMU_LIMIT_STACK, EMU_LIMIT_PRINTF, EMU_LIMIT_HEAP,
                                            EMU_LIMIT_COUNT, EMU_LIMIT_PENDING_LAUNCHES};
    const uint32_t limit = word(call, 2);
    if (limit >= COUNT_OF(limits) || limits[limit] == EMU_LIMIT_COUNT)
        return fail(call, UNSUPPORTED_LIMIT);
    return give(call, call->warp->launch->device->limits[limits[limit]], sizeof(uint64_t));
}

static uint64_t create_handle(struct device_call *call)
{
    return give(call, FIRST_HANDLE + call->children->handle_count++, sizeof(uint64_t));
}

static bool takes_events(uint64_t stream)
{
    return stream != TAIL_STREAM && stream != FIRE_AND_FORGET_STREAM;
}

static uint64_t record_event(struct device_call *call)
{
    return takes_events(pointer(call, 2)) ? SUCCESS : fail(call, INVALID_VALUE);
}

/* All work runs in the order of submission, so streams and events have nothing to add. */
static uint64_t already_in_order(__attribute__((unused)) struct device_call *call) { return SUCCESS; }

static uint64_t allocate(struct device_call *call)
{
    const uint64_t address = heap_allocate(call->warp, call->op, call->lane, pointer(call, 2));
    return address ? give(call, address, sizeof address) : fail(call, NO_MEMORY);
}

static uint64_t release(struct device_call *call)
{
    return heap_free(call->op, pointer(call, 0)) ? SUCCESS : fail(call, INVALID_VALUE);
}

static uint64_t wait_for_event(struct device_call *call)
{
    if (!takes_events(pointer(call, 0)))
        return fail(call, INVALID_VALUE);
    call->children->joins_streams = true;
    return SUCCESS;
}

static uint64_t submit(const struct device_call *call, uint64_t stream, struct child *child)
{
    struct child_launches *children = call->children;
    if (stream == TAIL_STREAM) {
        ARRAY_PUSH(children->tails, *child);
        return SUCCESS;
    }
    /* Each block has a default stream of its own, and each launch that is to be forgotten. */
    child->stream = stream == FIRE_AND_FORGET_STREAM ? FIRST_HANDLE + children->handle_count++
                    : stream < FIRST_HANDLE          ? ~call->warp->block->index
                                                     : stream;
    if (child->request.kernel)
        observe_sync(&(struct warp_sync){SYNC_CHILD_LAUNCH, call->warp, call->op->insn, 1u << call->lane,
                                         .child_index = children->ordinary.count});
    ARRAY_PUSH(children->ordinary, *child);
    return SUCCESS;
}

static uint8_t *global_bytes(struct device_call *call, uint64_t address, uint64_t size, enum intent intent)
{
    const struct extent extent = {address, size, 1, intent, PTX_GLOBAL};
    uint8_t *bytes = locate_extent(call->warp, &extent);
    if (!bytes)
        refuse_extent(call, extent);
    else if (intent == INTENT_WRITE)
        marks_define(marks_at(call->warp, address), bytes, size);
    return bytes;
}

static uint64_t copy_async(struct device_call *call)
{
    enum { TO = 0, FROM = 2, SIZE = 4, STREAM = 7 };
    struct child child = {.size = pointer(call, SIZE)};
    if (!child.size)
        return SUCCESS;
    /* The grid's arguments are gone by the time that the copy runs. */
    if (pointer(call, FROM) >> 32 == WINDOW_PARAM)
        return fail(call, INVALID_VALUE);
    child.from = global_bytes(call, pointer(call, FROM), child.size, INTENT_READ);
    child.to = global_bytes(call, pointer(call, TO), child.size, INTENT_WRITE);
    return call->refused ? INVALID_VALUE : submit(call, pointer(call, STREAM), &child);
}

static uint64_t fill_async(struct device_call *call)
{
    enum { TO = 0, VALUE = 2, SIZE = 3, STREAM = 5 };
    struct child child = {.size = pointer(call, SIZE), .value = (uint8_t)word(call, VALUE)};
    if (!child.size)
        return SUCCESS;
    child.to = global_bytes(call, pointer(call, TO), child.size, INTENT_WRITE);
    return call->refused ? INVALID_VALUE : submit(call, pointer(call, STREAM), &child);
}

/* The handle of a graph's condition is the address of its value. */
static uint64_t set_conditional(struct device_call *call)
{
    return give(call, word(call, 2), sizeof(uint32_t));
}

static struct emu_kernel *kernel_at(struct emu_program *program, uint64_t address)
{
    const uint64_t offset = address - program->first_callable, index = offset / FUNCTION_SPACING;
    struct emu_kernel *kernel = NULL;
    if (offset % FUNCTION_SPACING == 0 && index < program->callable_count &&
        program->callables[index]->is_kernel)
        emu_program_kernel(program, program->callables[index]->name, &kernel);
    return kernel;
}

static uint64_t prepare_launch(struct device_call *call)
{
    enum { FUNCTION = 0, GRID = 2, BLOCK = 5, SHARED = 8 };
    struct child child = {
        .request = {.kernel = kernel_at(call->warp->launch->kernel->program, pointer(call, FUNCTION)),
                    .dynamic_shared_bytes = word(call, SHARED)}};
    for (uint32_t axis = 0; axis < 3; axis++) {
        child.request.grid[axis] = word(call, GRID + axis);
        child.request.block[axis] = word(call, BLOCK + axis);
    }
    if (child.request.kernel)
        child.parameters = new_buffer(call, max_u64(child.request.kernel->info.function->parameter_bytes, 1),
                                      "launch parameters");
    if (!child.parameters) {
        fail(call, child.request.kernel ? NO_MEMORY : INVALID_FUNCTION);
        return 0;
    }
    ARRAY_PUSH(call->children->prepared, child);
    return child.parameters->is.start;
}

static bool admit(struct device_call *call, struct emu_launch_request *request)
{
    const struct gpu_model *model = call->warp->launch->device->model;
    const struct emu_kernel_info *info = &request->kernel->info;
    struct kernel_needs needs = kernel_declared_needs(info->function);
    needs.shared_bytes = info->shared_bytes;
    needs.local_bytes = info->local_bytes;
    struct launch_shape shape = {.dynamic_shared_bytes = request->dynamic_shared_bytes};
    memcpy(shape.grid, request->grid, sizeof shape.grid);
    memcpy(shape.block, request->block, sizeof shape.block);
    /* Only the host knows whether the kernel has opted in to more shared memory, so it is taken to have. */
    kernel_set_opt_in(model, &needs, (int32_t)request->dynamic_shared_bytes, &call->verdict);
    if (!instruction_check(model, info->least_target, info->least_target_statement, &call->verdict) ||
        !launch_check(model, &needs, &shape, &call->verdict))
        return false;
    request->resident_blocks = launch_resident_blocks(model, &needs, &shape);
    return true;
}

static bool take_launch_slot(struct device_call *call)
{
    struct emu_device *device = call->warp->launch->device;
    const uint64_t limit = device->limits[EMU_LIMIT_PENDING_LAUNCHES];
    if (device->pending_launches++ < limit)
        return true;
    device->pending_launches--;
    struct limit_verdict *verdict = &call->verdict;
    verdict->runtime_error = PENDING_COUNT_EXCEEDED;
    snprintf(verdict->message, sizeof verdict->message,
             "launch failed: %" PRIu64 " launches from kernels are pending", limit);
    snprintf(verdict->detail, sizeof verdict->detail,
             "none need start before its parent ends; "
             "cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, COUNT) raises the limit");
    return false;
}

static uint64_t launch_prepared(struct device_call *call)
{
    struct child_launches *children = call->children;
    size_t place = children->prepared.count;
    while (place && children->prepared.items[place - 1].parameters->is.start != pointer(call, 0))
        place--;
    if (!place)
        return fail(call, INVALID_VALUE);
    struct child child = children->prepared.items[place - 1];
    children->prepared.items[place - 1] = children->prepared.items[--children->prepared.count];
    child.request.arguments =
        arena_copy(&children->arena, child.parameters->is.bytes, child.parameters->is.size);
    buffer_destroy(child.parameters, NULL, call->op->insn->builtin.place);
    if (child.request.kernel->info.function->missing_body) {
        call->bodiless_child = child.request.kernel->info.function;
        return fail(call, NO_KERNEL_IMAGE);
    }
    if (!admit(call, &child.request) || !take_launch_slot(call))
        return fail(call, (uint32_t)call->verdict.runtime_error);
    return submit(call, pointer(call, 2), &child);
}

const struct builtin_signature *device_call_named(const char *name)
{
#define CALL(name, argument_words, result_words, function)                \
    {                                                                     \
        name, BUILTIN_DEVICE_CALL, argument_words, result_words, function \
    }
    static const struct builtin_signature calls[] = {
        CALL("GetParameterBufferV2", 9, 2, prepare_launch),
        CALL("LaunchDeviceV2", 4, 1, launch_prepared),
        CALL("GetLastError", 0, 1, get_last_error),
        CALL("PeekAtLastError", 0, 1, peek_at_last_error),
        CALL("GetErrorString", 1, 2, get_error_string),
        CALL("GetErrorName", 1, 2, get_error_name),
        CALL("DeviceGetAttribute", 4, 1, get_attribute),
        CALL("DeviceGetLimit", 3, 1, get_limit),
        CALL("StreamCreateWithFlags", 3, 1, create_handle),
        CALL("EventCreateWithFlags", 3, 1, create_handle),
        CALL("StreamDestroy", 2, 1, already_in_order),
        CALL("EventDestroy", 2, 1, already_in_order),
        CALL("EventRecord", 4, 1, record_event),
        CALL("EventRecordWithFlags", 5, 1, record_event),
        CALL("StreamWaitEvent", 5, 1, wait_for_event),
        CALL("Malloc", 4, 1, allocate),
        CALL("Free", 2, 1, release),
        CALL("MemcpyAsync", 9, 1, copy_async),
        CALL("MemsetAsync", 7, 1, fill_async),
        CALL("GraphSetConditional", 3, 0, set_conditional),
    };
#undef CALL
    static const char *const prefixes[] = {"__cudaCDP2", "cuda"};
    for (size_t p = 0; p < COUNT_OF(prefixes); p++) {
        if (strncmp(name, prefixes[p], strlen(prefixes[p])) != 0)
            continue;
        const char *stem = name + strlen(prefixes[p]);
        for (const struct builtin_signature *call = calls; call < calls + COUNT_OF(calls); call++) {
            const size_t length = strlen(call->name);
            if (!strncmp(stem, call->name, length) && (!stem[length] || !strcmp(stem + length, "_ptsz")))
                return call;
        }
    }
    return NULL;
}

/* Made on first use. */
static struct child_launches *child_launches_of(struct launch *launch)
{
    if (!launch->children) {
        launch->children = must_calloc(1, sizeof *launch->children);
        launch->children->device = launch->device;
        launch->children->parent = launch->request;
        launch->children->parent_number = launch->work_id.number;
        emu_memory_hold(); /* copies and fills keep host addresses */
    }
    return launch->children;
}

const struct op *exec_device_call(struct warp *warp, const struct op *op)
{
    EACH_LANE (lane, warp->active) {
        pthread_mutex_lock(&warp->launch->children_lock);
        struct device_call call = {
            .warp = warp, .op = op, .lane = lane, .children = child_launches_of(warp->launch)};
        const uint64_t result = op->insn->builtin.signature->for_lane(&call);
        pthread_mutex_unlock(&warp->launch->children_lock);
        if (call.refused)
            return fault_extent(warp, op, 1u << lane, &call.refused_extent);
        if (call.bodiless_child)
            warp_report(warp, op, 1u << lane,
                        &(struct finding){.kind = FINDING_INCOMPLETE,
                                          .message = "a child kernel was not run",
                                          .detail = call.bodiless_child->missing_body});
        if (call.verdict.runtime_error)
            warp_report(warp, op, 1u << lane,
                        &(struct finding){.kind = FINDING_LAUNCH_LIMIT,
                                          .message = call.verdict.message,
                                          .detail = call.verdict.detail});
        for (uint32_t i = 0; i < op->insn->result_count; i++)
            result_row(warp, op, i)[lane] = (uint32_t)(result >> 32 * i);
    }
    return op + 1;
}
