#include "runtime/process/limits.h"

#include <stdlib.h>

#include "runtime/abi/management.h"
#include "runtime/process/call.h"
#include "runtime/process/context.h"
#include "runtime/process/process.h"

/* What a new context reports. */
enum { DEFAULT_SYNC_DEPTH = 2, DEFAULT_L2_FETCH_BYTES = 64 };

enum { MAX_L2_FETCH_BYTES = 128, FIRST_CARD_WITHOUT_SYNC_DEPTH = 90 };

void context_reset_limits(struct context *context)
{
    context->limits = (struct context_limits){
        .values = {[cudaLimitDevRuntimeSyncDepth] = DEFAULT_SYNC_DEPTH,
                   [cudaLimitDevRuntimePendingLaunchCount] =
                       emu_device_limit(context->emu, EMU_LIMIT_PENDING_LAUNCHES),
                   [cudaLimitMaxL2FetchGranularity] = DEFAULT_L2_FETCH_BYTES,
                   [LIMIT_CIG_SHARED_BYTES] = process()->model->shared_bytes_opt_in,
                   [LIMIT_CIG_FALLBACK] = 1},
    };
}

static uint64_t bytes_taken(const struct context *context)
{
    uint64_t bytes = emu_device_memory_used(context->emu);
    for (size_t limit = 0; limit < EMU_LIMIT_COUNT; limit++)
        bytes += context->limits.set_aside[limit];
    return bytes;
}

uint64_t device_free_bytes(const struct device *device)
{
    const uint64_t total = process()->model->memory_bytes;
    uint64_t used = device->storage_bytes;
    const context_list contexts = contexts_alive();
    for (size_t i = 0; i < contexts.count; i++)
        if (contexts.items[i]->device == device)
            used += bytes_taken(contexts.items[i]);
    free((void *)contexts.items);
    return total - min_u64(total, used);
}

uint64_t ptxemu_card_memory_used(uint32_t index)
{
    const struct device *device = process_has_started() ? device_with_index(index) : NULL;
    return device ? process()->model->memory_bytes - device_free_bytes(device) : 0;
}

static cudaError_t check_limit(uint32_t limit)
{
    const bool of_driver = limit >= LIMIT_CIG_SHARED_BYTES && limit <= LIMIT_CIG_FALLBACK;
    if (limit >= CONTEXT_LIMIT_COUNT || (of_driver && !call_is_driver()))
        return refuse(cudaErrorInvalidValue, "there is no limit %d", (int)limit);
    const uint32_t card = process()->model->compute_capability;
    if (limit == cudaLimitDevRuntimeSyncDepth && card >= FIRST_CARD_WITHOUT_SYNC_DEPTH)
        return refuse(cudaErrorUnsupportedLimit, "cards from compute capability 9.0 have no sync depth");
    return cudaSuccess;
}

/* The first three limits have the same numbers in CUDA, the engine and the models. */
static bool engine_keeps(uint32_t limit) { return limit <= cudaLimitMallocHeapSize; }

cudaError_t context_get_limit(const struct context *context, uint32_t limit, size_t *value)
{
    TRY(check_limit(limit));
    *value = engine_keeps(limit) ? emu_device_limit(context->emu, (enum emu_limit)limit)
                                 : context->limits.values[limit];
    return cudaSuccess;
}

static cudaError_t set_engine_limit(struct context *context, enum emu_limit limit, size_t value)
{
    if (context->limits.in_use >> limit & 1 && value != emu_device_limit(context->emu, limit))
        return refuse(cudaErrorInvalidValue,
                      "the size cannot change once a kernel that uses %s has been launched",
                      limit == EMU_LIMIT_PRINTF ? "printf" : "malloc or free");
    const struct gpu_model *model = process()->model;
    const enum device_setting setting = (enum device_setting)limit;
    const uint64_t room = device_free_bytes(context->device) + context->limits.set_aside[limit];
    struct limit_verdict verdict;
    device_setting_check(model, setting, value, room, &verdict);
    TRY(heed_verdict(&verdict));
    context->limits.set_aside[limit] = device_setting_cost(model, setting, value);
    emu_device_set_limit(context->emu, limit, value);
    return cudaSuccess;
}

cudaError_t context_set_limit(struct context *context, uint32_t limit, size_t value)
{
    TRY(check_limit(limit));
    if (engine_keeps(limit))
        return set_engine_limit(context, (enum emu_limit)limit, value);
    if (limit == LIMIT_CIG_SHARED_BYTES || limit == LIMIT_CIG_ENABLED)
        return refuse(cudaErrorInvalidValue, "limit %u can be read, but not set", limit);
    if (limit == cudaLimitMaxL2FetchGranularity && value > MAX_L2_FETCH_BYTES)
        return refuse(cudaErrorInvalidValue, "a fetch is at most %d bytes, not %zu", MAX_L2_FETCH_BYTES,
                      value);
    if (limit == cudaLimitPersistingL2CacheSize)
        value = min_u64(value, process()->model->persisting_l2_bytes);
    if (limit == cudaLimitDevRuntimePendingLaunchCount)
        emu_device_set_limit(context->emu, EMU_LIMIT_PENDING_LAUNCHES, value);
    context->limits.values[limit] = value;
    return cudaSuccess;
}
