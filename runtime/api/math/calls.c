/* What the math libraries call on the program's threads. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/abi/routine.h"
#include "runtime/api/cudart/calls.h"
#include "runtime/api/cudart/shared.h"
#include "runtime/graph/capture.h"
#include "runtime/memory/memory.h"
#include "runtime/process/call.h"
#include "runtime/process/process.h"
#include "runtime/routine/routine.h"

/* On a card each library has a runtime of its own, so the program's last error is not theirs to set. */
static cudaError_t end_call(cudaError_t result)
{
    call_end(cudaSuccess);
    return result;
}

#define AS_CALL(name, expression)                                 \
    const cudaError_t error = call_begin(name, CALL_USES_DEVICE); \
    return end_call(error != cudaSuccess ? error : (expression))

static uint32_t worker_count(void)
{
    cpu_set_t cores;
    const uint32_t chosen = process()->settings.engine.workers;
    return chosen || sched_getaffinity(0, sizeof cores, &cores) != 0 ? (uint32_t)max_u64(chosen, 1)
                                                                     : (uint32_t)CPU_COUNT(&cores);
}

/* A card's library allocates here. */
static cudaError_t attach(struct routine_device *device)
{
    const struct gpu_model *model = process()->model;
    *device = (struct routine_device){model->compute_capability, model->sm_count, process()->settings.devices,
                                      worker_count()};
    return capture_forbid_unsafe_call();
}

cudaError_t ptxemu_math_attach(const char *call, struct routine_device *device)
{
    AS_CALL(call, attach(device));
}

static cudaError_t submit(cudaStream_t handle, const struct math_routine *routine)
{
    struct stream *stream;
    TRY(stream_find_for_work(handle, &stream));
    if (stream->context->device != current_device())
        return refuse(cudaErrorInvalidResourceHandle, "the stream is of device %d, but device %d is current",
                      stream->context->device->ordinal, current_device()->ordinal);
    if (is_capturing(stream)) {
        if (routine->is_awaited)
            return capture_forbid_in(stream);
        struct work work = work_for_routine(stream->context, routine, host_stack_capture());
        return capture_work(stream, &work);
    }
    stream_make_room(stream);
    TRY(routine_enqueue(stream, stream->context, routine, host_stack_capture()));
    return routine->is_awaited || process()->blocking_launches ? stream_synchronize(stream) : cudaSuccess;
}

cudaError_t ptxemu_math_submit(cudaStream_t stream, const struct math_routine *routine)
{
    AS_CALL(routine->call, submit(stream, routine));
}

cudaError_t ptxemu_math_copy(const char *call, cudaStream_t stream, const struct routine_copy *copy)
{
    struct transfer transfer = {
        .to = {.address = as_address(copy->to), .row_pitch = copy->to_pitch},
        .from = {.address = as_address(copy->from), .row_pitch = copy->from_pitch},
        .extent = {copy->width, copy->count, 1},
    };
    (copy->to_device ? &transfer.to : &transfer.from)->side = EMU_DEVICE_SIDE;
    if (copy->to_pitch == copy->width && copy->from_pitch == copy->width)
        transfer.extent = (struct cudaExtent){saturating_product(copy->width, copy->count), 1, 1};
    if (transfer.extent.height == 1)
        transfer.to.row_pitch = transfer.from.row_pitch = transfer.extent.width;
    AS_CALL(call, submit_transfer(&transfer, copy->is_asynchronous ? in_stream(stream) : synchronously));
}

cudaError_t ptxemu_math_synchronize(const char *call)
{
    AS_CALL(call, context_synchronize(current_context()));
}

cudaError_t ptxemu_math_allocate(const char *call, void **pointer, size_t bytes)
{
    AS_CALL(call, cuda_malloc(pointer, bytes));
}

cudaError_t ptxemu_math_free(const char *call, void *pointer) { AS_CALL(call, cuda_free(pointer)); }

void ptxemu_math_report(enum finding_kind kind, enum finding_severity severity, const char *message,
                        const char *detail)
{
    call_report(kind, severity, message, detail);
}

bool ptxemu_math_is_device_pointer(const void *pointer)
{
    struct emu_buffer buffer;
    return process_has_started() && emu_find_buffer(as_address(pointer), &buffer) && !is_managed(&buffer) &&
           !is_page_locked(&buffer);
}

/* Handles */

struct library_handle {
    struct handle handle;
    const char *kind;
    void *object;
};

static struct library_handle *find_handle(const char *kind, const void *value)
{
    struct library_handle *found = handle_find(value, HANDLE_MATH);
    return found && strcmp(found->kind, kind) == 0 ? found : NULL;
}

void *ptxemu_math_open_handle(const char *kind, void *object)
{
    struct library_handle *opened = must_calloc(1, sizeof *opened);
    opened->kind = kind;
    opened->object = object;
    handle_open(&opened->handle, HANDLE_MATH, opened);
    return opened->handle.value;
}

void *ptxemu_math_find_handle(const char *kind, const void *handle)
{
    const struct library_handle *found = find_handle(kind, handle);
    return found ? found->object : NULL;
}

void *ptxemu_math_close_handle(const char *kind, const void *handle)
{
    struct library_handle *found = find_handle(kind, handle);
    if (!found)
        return NULL;
    void *object = found->object;
    handle_close(&found->handle);
    free(found);
    return object;
}
