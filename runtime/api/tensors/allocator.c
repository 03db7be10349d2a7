/* PyTorch's own allocator packs tensors side by side, where they hide each other's overruns. */
#include <stdlib.h>

#include "base/map.h"
#include "runtime/abi/tensors.h"
#include "runtime/memory/memory.h"
#include "runtime/process/call.h"
#include "runtime/process/process.h"
#include "runtime/routine/routine.h"

enum { PYTORCH_ROUNDING = 512 };

static const char call[] = "PyTorch's allocator";

/* A buffer that pools keep alive. */
struct held_buffer {
    uint64_t address;
    uint32_t holders;
    const struct host_stack *freed_at; /* NULL while it has a tensor */
};

struct tensor_pool {
    int device;
    struct tensor_pool_id id;
    uint32_t users, openings;
    ARRAY(struct held_buffer *) buffers;
    LIST_ENTRY(tensor_pool) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, tensor_pool) pools;
static struct map held; /* by address */
static struct tensor_statistics statistics[SETTINGS_MAX_DEVICES];

struct free_operation {
    struct operation operation;
    uint64_t address;
    const struct host_stack *caller;
};

static bool run_free(struct operation *operation)
{
    const struct free_operation *self = (struct free_operation *)operation;
    memory_release(self->address, 1U << EMU_MEMORY_DEVICE, call, self->caller);
    return true;
}

/* PyTorch only hands a freed block to its stream's later tensors, so other streams may rightly still use it.
 */
static void free_after_all_work(uint64_t address, const struct host_stack *caller)
{
    struct free_operation *operation = must_calloc(1, sizeof *operation);
    *operation = (struct free_operation){{.start = run_free}, address, caller};
    queue_after_all(&operation->operation);
}

/* With the lock held */

static void add_to(struct tensor_statistic *statistic, int64_t change)
{
    statistic->current += change;
    if (statistic->current > statistic->peak)
        statistic->peak = statistic->current;
    if (change > 0)
        statistic->allocated += change;
    else
        statistic->freed -= change;
}

static void count(int device, size_t bytes, int64_t sign)
{
    add_to(&statistics[device].allocations, sign);
    add_to(&statistics[device].requested_bytes, sign * (int64_t)bytes);
    add_to(&statistics[device].rounded_bytes, sign * (int64_t)align_up(bytes, PYTORCH_ROUNDING));
}

/* NULL if no pool holds it, open or not. */
static struct held_buffer *hold_in_open_pools(uint64_t address)
{
    struct held_buffer *buffer = map_get(&held, &address, sizeof address);
    struct tensor_pool *pool;
    LIST_FOREACH (pool, &pools, link) {
        if (!pool->openings)
            continue;
        if (!buffer) {
            buffer = must_calloc(1, sizeof *buffer);
            buffer->address = address;
            map_put(&held, &buffer->address, sizeof buffer->address, buffer);
        }
        buffer->holders++;
        ARRAY_PUSH(pool->buffers, buffer);
    }
    return buffer;
}

static struct tensor_pool *find_pool(int device, struct tensor_pool_id id)
{
    struct tensor_pool *pool;
    LIST_FOREACH (pool, &pools, link)
        if (pool->device == device && pool->id.halves[0] == id.halves[0] &&
            pool->id.halves[1] == id.halves[1])
            break;
    return pool;
}

static void end_pool(struct tensor_pool *pool)
{
    for (size_t i = 0; i < pool->buffers.count; i++) {
        struct held_buffer *buffer = pool->buffers.items[i];
        if (--buffer->holders)
            continue;
        map_remove(&held, &buffer->address, sizeof buffer->address);
        if (buffer->freed_at)
            free_after_all_work(buffer->address, buffer->freed_at);
        free(buffer);
    }
    LIST_REMOVE(pool, link);
    free((void *)pool->buffers.items);
    free(pool);
}

/* Tensors */

static cudaError_t allocate(size_t bytes, int ordinal, void **pointer)
{
    struct device *device;
    TRY(call_begin(call, 0));
    TRY(context_bind_runtime());
    TRY(device_find(ordinal, &device));
    const struct tensor_statistics *own = &statistics[ordinal];
    pthread_mutex_lock(&lock);
    const bool is_over_limit =
        own->byte_limit && (uint64_t)own->rounded_bytes.current + bytes > own->byte_limit;
    pthread_mutex_unlock(&lock);
    if (is_over_limit)
        return cudaErrorMemoryAllocation;
    /* Freed tensors may be waiting for their work. */
    if (bytes > device_free_bytes(device) && !routine_has_turn())
        queue_wait_for_all();
    return memory_allocate(context_on(device), EMU_MEMORY_DEVICE, bytes, 0, pointer);
}

void *ptxemu_tensor_allocate(size_t bytes, int device, cudaStream_t stream)
{
    (void)stream;
    void *pointer = NULL;
    allocate(bytes, device, &pointer);
    call_end(cudaSuccess);
    if (!pointer)
        return NULL;
    pthread_mutex_lock(&lock);
    count(device, bytes, 1);
    hold_in_open_pools(as_address(pointer));
    pthread_mutex_unlock(&lock);
    return pointer;
}

void ptxemu_tensor_free(void *pointer, size_t bytes, int device, cudaStream_t stream)
{
    (void)stream;
    if (!pointer || process_is_ending())
        return;
    const struct host_stack *caller = host_stack_capture_python();
    pthread_mutex_lock(&lock);
    count(device, bytes, -1);
    struct held_buffer *buffer = hold_in_open_pools(as_address(pointer));
    if (buffer)
        buffer->freed_at = caller;
    pthread_mutex_unlock(&lock);
    if (!buffer)
        free_after_all_work(as_address(pointer), caller);
}

struct tensor_statistics *ptxemu_tensor_statistics(int device)
{
    return device >= 0 && (uint32_t)device < process()->settings.devices ? &statistics[device] : NULL;
}

/* Pools */

void ptxemu_tensor_open_pool(int device, struct tensor_pool_id id)
{
    pthread_mutex_lock(&lock);
    struct tensor_pool *pool = find_pool(device, id);
    if (!pool) {
        pool = must_calloc(1, sizeof *pool);
        pool->device = device;
        pool->id = id;
        LIST_INSERT_HEAD(&pools, pool, link);
    }
    pool->users++;
    pool->openings++;
    pthread_mutex_unlock(&lock);
}

void ptxemu_tensor_close_pool(int device, struct tensor_pool_id id)
{
    pthread_mutex_lock(&lock);
    struct tensor_pool *pool = find_pool(device, id);
    if (pool && pool->openings)
        pool->openings--;
    pthread_mutex_unlock(&lock);
}

void ptxemu_tensor_release_pool(int device, struct tensor_pool_id id)
{
    if (process_is_ending())
        return;
    pthread_mutex_lock(&lock);
    struct tensor_pool *pool = find_pool(device, id);
    if (pool && --pool->users == 0)
        end_pool(pool);
    pthread_mutex_unlock(&lock);
}
