#include "runtime/graph/allocation.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/map.h"
#include "emu/mapping.h"
#include "runtime/memory/memory.h"
#include "runtime/process/call.h"
#include "runtime/process/process.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map allocations;
static uint64_t usage[SETTINGS_MAX_DEVICES][cudaGraphMemAttrReservedMemHigh + 1];

/* Accounts */

uint64_t graph_memory_attribute(const struct device *device, enum cudaGraphMemAttributeType attribute)
{
    pthread_mutex_lock(&lock);
    const uint64_t bytes = usage[device->ordinal][attribute];
    pthread_mutex_unlock(&lock);
    return bytes;
}

/* With the lock held. The reserve is never less than what is in use. */
static void set_usage(struct device *device, uint64_t used, uint64_t reserved)
{
    uint64_t *own = usage[device->ordinal];
    reserved = max_u64(reserved, used);
    device->storage_bytes += reserved - own[cudaGraphMemAttrReservedMemCurrent];
    own[cudaGraphMemAttrUsedMemCurrent] = used;
    own[cudaGraphMemAttrReservedMemCurrent] = reserved;
    own[cudaGraphMemAttrUsedMemHigh] = max_u64(own[cudaGraphMemAttrUsedMemHigh], used);
    own[cudaGraphMemAttrReservedMemHigh] = max_u64(own[cudaGraphMemAttrReservedMemHigh], reserved);
}

cudaError_t graph_memory_reserve(struct device *device, uint64_t bytes)
{
    const uint64_t *own = usage[device->ordinal];
    pthread_mutex_lock(&lock);
    const uint64_t spare = own[cudaGraphMemAttrReservedMemCurrent] - own[cudaGraphMemAttrUsedMemCurrent];
    pthread_mutex_unlock(&lock);
    if (bytes <= spare)
        return cudaSuccess;
    TRY(pools_make_room(device, bytes - spare));
    pthread_mutex_lock(&lock);
    set_usage(device, own[cudaGraphMemAttrUsedMemCurrent], own[cudaGraphMemAttrUsedMemCurrent] + bytes);
    pthread_mutex_unlock(&lock);
    return cudaSuccess;
}

void graph_memory_reset(struct device *device, enum cudaGraphMemAttributeType attribute)
{
    uint64_t *own = usage[device->ordinal];
    pthread_mutex_lock(&lock);
    const bool trims = attribute == cudaGraphMemAttrReservedMemCurrent;
    if (!trims)
        own[attribute] = 0;
    set_usage(device, own[cudaGraphMemAttrUsedMemCurrent],
              trims ? 0 : own[cudaGraphMemAttrReservedMemCurrent]);
    pthread_mutex_unlock(&lock);
}

/* Allocations */

static void destroy(void *self)
{
    struct graph_allocation *allocation = self;
    pthread_mutex_lock(&lock);
    map_remove(&allocations, &allocation->address, sizeof allocation->address);
    pthread_mutex_unlock(&lock);
    emu_discard(allocation->address);
    free(allocation);
}

cudaError_t allocation_create(struct device *device, uint64_t size, const struct access_list *access,
                              struct graph_allocation **allocation)
{
    uint64_t address;
    if (size == 0)
        return refuse(cudaErrorInvalidValue, "a graph cannot allocate 0 bytes");
    if (size > process()->model->memory_bytes)
        TRY(pools_make_room(device, size));
    if (emu_allocate_pooled(device->contextless, EMU_MEMORY_DEVICE, size, MEMORY_OF_GRAPH, &address))
        return refuse(cudaErrorMemoryAllocation, "the host has no room for %zu bytes", (size_t)size);
    emu_suspend(address, NULL);
    struct graph_allocation *made = must_calloc(1, sizeof *made);
    *made = (struct graph_allocation){
        .lifetime = counted_create(destroy, made, 1),
        .device = device,
        .address = address,
        .size = size,
        .access = *access,
        .properties = {.allocType = cudaMemAllocationTypePinned,
                       .location = {cudaMemLocationTypeDevice, device->ordinal}},
    };
    for (int i = 0; i < SETTINGS_MAX_DEVICES; i++)
        if (access->by_device[i] != cudaMemAccessFlagsProtNone)
            made->peers[made->peer_count++] =
                (struct cudaMemAccessDesc){{cudaMemLocationTypeDevice, i}, access->by_device[i]};
    pthread_mutex_lock(&lock);
    map_put(&allocations, &made->address, sizeof made->address, made);
    pthread_mutex_unlock(&lock);
    *allocation = made;
    return cudaSuccess;
}

struct graph_allocation *allocation_at(const void *pointer)
{
    const uint64_t address = as_address(pointer);
    pthread_mutex_lock(&lock);
    struct graph_allocation *allocation = map_get(&allocations, &address, sizeof address);
    pthread_mutex_unlock(&lock);
    return allocation;
}

/* Uses. The accounts change when the work is submitted; kernels see the change when its stream gets there. */

bool allocation_is_in_use(const struct graph_allocation *allocation)
{
    pthread_mutex_lock(&lock);
    const bool in_use = allocation->in_use;
    pthread_mutex_unlock(&lock);
    return in_use;
}

/* False if it was so already. */
static bool set_in_use(struct graph_allocation *allocation, bool in_use)
{
    const uint64_t *own = usage[allocation->device->ordinal];
    pthread_mutex_lock(&lock);
    const bool changes = allocation->in_use != in_use;
    allocation->in_use = in_use;
    if (changes)
        set_usage(allocation->device,
                  own[cudaGraphMemAttrUsedMemCurrent] + (in_use ? allocation->size : -allocation->size),
                  own[cudaGraphMemAttrReservedMemCurrent]);
    pthread_mutex_unlock(&lock);
    return changes;
}

struct use_operation {
    struct operation operation;
    struct graph_allocation *allocation;
    const struct host_stack *caller; /* of a free */
};

/* Each holds a reference, since a program may let a free overtake its allocation. */
static void submit_use(struct stream *stream, struct use_operation use)
{
    struct use_operation *operation = must_calloc(1, sizeof *operation);
    *operation = use;
    counted_retain(use.allocation->lifetime, 1);
    queue_submit(stream->queue, &operation->operation);
}

static bool run_allocation(struct operation *operation)
{
    struct graph_allocation *allocation = ((struct use_operation *)operation)->allocation;
    pthread_mutex_lock(&lock);
    if (++allocation->uses_open == 1) {
        emu_resume(allocation->address);
        access_list_apply(&allocation->access, allocation->address);
    }
    pthread_mutex_unlock(&lock);
    memory_observe_allocation(operation->work, allocation->address);
    emu_expect(allocation->address, false);
    counted_release(allocation->lifetime, 1);
    return true;
}

void allocation_begin_use(struct graph_allocation *allocation, struct stream *stream)
{
    if (!set_in_use(allocation, true))
        return;
    counted_retain(allocation->lifetime, 1);
    emu_expect(allocation->address, true);
    submit_use(stream, (struct use_operation){
                           {.start = run_allocation, .role = OPERATION_CHECKED}, allocation, NULL});
}

static bool run_free(struct operation *operation)
{
    const struct use_operation *self = (struct use_operation *)operation;
    struct graph_allocation *allocation = self->allocation;
    memory_observe_free(operation->work, allocation->address, "the free of a graph's memory", self->caller);
    pthread_mutex_lock(&lock);
    if (--allocation->uses_open == 0)
        emu_suspend(allocation->address, self->caller);
    pthread_mutex_unlock(&lock);
    counted_release(allocation->lifetime, 1);
    return true;
}

cudaError_t allocation_end_use(struct graph_allocation *allocation, struct stream *stream)
{
    if (!set_in_use(allocation, false)) {
        call_report(FINDING_INVALID_FREE, FINDING_ERROR, "free of a graph's memory that is not allocated",
                    "it is already freed, or the graph that allocates it has not been launched");
        return cudaErrorInvalidValue;
    }
    submit_use(stream, (struct use_operation){
                           {.start = run_free, .role = OPERATION_CHECKED}, allocation, host_stack_capture()});
    counted_release(allocation->lifetime, 1);
    return cudaSuccess;
}
