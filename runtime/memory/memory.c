#include "runtime/memory/memory.h"

#include <stdlib.h>

#include "base/shortage.h"
#include "emu/mapping.h"
#include "runtime/ipc/shared_memory.h"
#include "runtime/memory/advice.h"
#include "runtime/memory/pool.h"
#include "runtime/process/call.h"
#include "runtime/process/host_memory.h"
#include "runtime/process/peer.h"
#include "runtime/process/process.h"
#include "runtime/queue/stream_order.h"

cudaError_t memory_allocate(struct context *context, enum emu_memory_kind kind, uint64_t size, uint32_t flags,
                            void **pointer)
{
    *pointer = NULL;
    if (size == 0)
        return cudaSuccess;
    if (kind == EMU_MEMORY_DEVICE)
        TRY(pools_make_room(context->device, size));
    uint64_t address;
    const enum emu_status status = emu_allocate(context->emu, kind, size, flags, &address);
    if (status != EMU_OK) {
        shortage_relieve(true); /* the warning takes memory too */
        return refuse(error_from_status(status), "the host has no room for %zu bytes", (size_t)size);
    }
    *pointer = as_pointer(address);
    return cudaSuccess;
}

cudaError_t memory_register(struct context *context, void *memory, uint64_t size, uint32_t flags)
{
    if (size == 0)
        return refuse(cudaErrorInvalidValue, "the size is 0");
    if (!host_memory_is_usable(as_address(memory), size, !(flags & cudaHostRegisterReadOnly)))
        return refuse(cudaErrorInvalidValue, "the %zu bytes are not all host memory that may be %s",
                      (size_t)size, flags & cudaHostRegisterReadOnly ? "read" : "written");
    const enum emu_status status = emu_register(context->emu, memory, size, flags);
    if (status != EMU_OK)
        return refuse(error_from_status(status), "some of the %zu bytes are known to CUDA already",
                      (size_t)size);
    if (flags & cudaHostRegisterReadOnly)
        emu_set_access(as_address(memory), NULL, EMU_READ_ACCESS);
    return cudaSuccess;
}

/* Whether cudaFree and cudaFreeAsync may free it as device memory. */
static bool frees_as_device_memory(const struct emu_buffer *buffer)
{
    return pool_of(buffer) || (buffer->kind == EMU_MEMORY_DEVICE && buffer->flags == 0);
}

/* Leaves a pool's accounts to the caller. */
static cudaError_t release(uint64_t address, uint32_t kinds, const char *call,
                           const struct host_stack *caller)
{
    struct emu_buffer buffer = {0};
    emu_find_buffer(address, &buffer);
    const bool call_frees_device_memory = kinds & 1U << EMU_MEMORY_DEVICE;
    if (pool_of(&buffer)) /* of whatever kind, it is freed as device memory */
        kinds = call_frees_device_memory ? 1U << buffer.kind : 0;
    else if (buffer.kind == EMU_MEMORY_DEVICE && !frees_as_device_memory(&buffer))
        kinds = 0; /* imported, mapped or a graph's: emu_free reports the wrong call */
    TRY(error_from_status(emu_free(process()->engine, address, kinds, call, caller)));
    shared_memory_forget(address);
    advice_forget(address);
    return cudaSuccess;
}

cudaError_t memory_release(uint64_t address, uint32_t kinds, const char *call,
                           const struct host_stack *caller)
{
    struct emu_buffer buffer = {0};
    emu_find_buffer(address, &buffer);
    TRY(release(address, kinds, call, caller));
    pool_note_free(&buffer);
    return cudaSuccess;
}

/* As a card does, waits only for the contexts that can reach the memory.
 */
static void wait_for_users(uint64_t address)
{
    struct emu_buffer buffer;
    const bool is_private = emu_find_buffer(address, &buffer) && buffer.kind == EMU_MEMORY_DEVICE;
    const struct context *owner = is_private ? context_of(&buffer) : NULL;
    if (!owner) {
        queue_wait_for_all();
        return;
    }
    const context_list contexts = contexts_alive();
    for (size_t i = 0; i < contexts.count; i++) {
        const struct context *context = contexts.items[i];
        if (context_reaches(context, owner->device) || context->copies_with & device_bit(owner->device))
            context_wait_for_users(context);
    }
    free((void *)contexts.items);
}

void memory_observe_free(struct emu_work *work, uint64_t address, const char *call,
                         const struct host_stack *caller)
{
    stream_order_observe(&(struct emu_host_event){
        .kind = EMU_FREE_REACHED, .work = work, .address = address, .call = call, .caller = caller});
}

/* A card does not wait here at all. We do, so that a use which is still under way is judged by its order. */
void memory_wait_before_pooled_free(uint64_t address)
{
    struct emu_work known = {0};
    queue_wait_for_all_unseen(&known.predecessors);
    memory_observe_free(&known, address, call_name(), host_stack_capture());
    emu_predecessors_clear(&known.predecessors);
}

cudaError_t memory_free(void *pointer, uint32_t kinds)
{
    if (!pointer)
        return cudaSuccess;
    TRY(call_check_thread());
    struct emu_buffer buffer;
    if (emu_find_buffer(as_address(pointer), &buffer) && pool_of(&buffer))
        memory_wait_before_pooled_free(as_address(pointer));
    else
        wait_for_users(as_address(pointer));
    const cudaError_t earlier = context_collect(current_context());
    TRY(current_context()->sticky_error);
    TRY(memory_release(as_address(pointer), kinds, call_name(), host_stack_capture()));
    return earlier;
}

struct free_operation {
    struct operation operation;
    uint64_t address;
    const char *call;
    const struct host_stack *caller;
};

static bool run_free(struct operation *operation)
{
    const struct free_operation *self = (struct free_operation *)operation;
    memory_observe_free(operation->work, self->address, self->call, self->caller);
    release(self->address, 1U << EMU_MEMORY_DEVICE, self->call, self->caller);
    return true;
}

cudaError_t memory_free_in_order(struct stream *stream, void *pointer)
{
    if (!pointer)
        return cudaSuccess;
    const uint64_t address = as_address(pointer);
    struct emu_buffer buffer;
    /* What is already sure to fail is reported now, so that the call can return its error. */
    if (!emu_find_buffer(address, &buffer) || buffer.start != address || !frees_as_device_memory(&buffer))
        return memory_release(address, 1U << EMU_MEMORY_DEVICE, call_name(), host_stack_capture());
    pool_note_free(&buffer);
    struct free_operation *operation = must_calloc(1, sizeof *operation);
    *operation = (struct free_operation){
        {.start = run_free, .role = OPERATION_CHECKED}, address, call_name(), host_stack_capture()};
    queue_submit(stream->queue, &operation->operation);
    return cudaSuccess;
}

struct allocation_operation {
    struct operation operation;
    uint64_t address;
};

void memory_observe_allocation(struct emu_work *work, uint64_t address)
{
    stream_order_observe(
        &(struct emu_host_event){.kind = EMU_ALLOCATION_REACHED, .work = work, .address = address});
}

static bool run_allocation(struct operation *operation)
{
    memory_observe_allocation(operation->work, ((struct allocation_operation *)operation)->address);
    return true;
}

void memory_begin_in_order(struct stream *stream, void *pointer)
{
    if (!pointer || !stream_order_is_kept())
        return;
    stream_order_observe(
        &(struct emu_host_event){.kind = EMU_ALLOCATION_SUBMITTED, .address = as_address(pointer)});
    struct allocation_operation *operation = must_calloc(1, sizeof *operation);
    *operation = (struct allocation_operation){{.start = run_allocation, .role = OPERATION_CHECKED},
                                               as_address(pointer)};
    queue_submit(stream->queue, &operation->operation);
}
