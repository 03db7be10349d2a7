/* Stream-ordered allocation, and its pools. */
#include "runtime/api/cudart/calls.h"
#include "runtime/api/cudart/shared.h"
#include "runtime/graph/capture.h"
#include "runtime/memory/memory.h"
#include "runtime/memory/pool.h"

static cudaError_t allocate(struct pool *pool, struct stream *stream, size_t size, void **pointer)
{
    if (!is_capturing(stream) || size == 0) {
        TRY(pool_allocate(pool, size, pointer));
        memory_begin_in_order(stream, *pointer);
        return cudaSuccess;
    }
    if (pool->place.kind != EMU_MEMORY_DEVICE)
        return refuse_unsupported("a graph that allocates host or managed memory");
    struct work work;
    TRY(work_for_allocation(pool->device, size, &pool->access, &work));
    *pointer = as_pointer(work.allocation->address);
    return capture_work(stream, &work);
}

cudaError_t cuda_malloc_async(void **pointer, size_t size, cudaStream_t handle)
{
    NEED(pointer);
    struct stream *stream;
    TRY(stream_find_for_work(handle, &stream));
    return allocate(pool_current(on_device(stream->context->device)), stream, size, pointer);
}

cudaError_t cuda_malloc_from_pool_async(void **pointer, size_t size, cudaMemPool_t pool_handle,
                                        cudaStream_t stream_handle)
{
    NEED(pointer);
    struct pool *pool;
    struct stream *stream;
    TRY(pool_find(pool_handle, &pool));
    TRY(stream_find_for_work(stream_handle, &stream));
    return allocate(pool, stream, size, pointer);
}

cudaError_t cuda_free_async(void *pointer, cudaStream_t handle)
{
    struct stream *stream;
    TRY(stream_find_for_work(handle, &stream));
    if (pointer && is_capturing(stream)) {
        struct work work;
        TRY(work_for_free(pointer, &work));
        return capture_work(stream, &work);
    }
    struct graph_allocation *of_graph = allocation_at(pointer);
    return of_graph ? allocation_end_use(of_graph, stream) : memory_free_in_order(stream, pointer);
}

/* Choosing pools */

/* The host is one NUMA node. */
static cudaError_t find_place(const struct cudaMemLocation *location, enum cudaMemAllocationType type,
                              struct pool_place *place)
{
    NEED(location);
    const bool managed = type == cudaMemAllocationTypeManaged;
    *place = (struct pool_place){managed ? EMU_MEMORY_MANAGED : EMU_MEMORY_PINNED, NULL};
    if ((!managed && (type != cudaMemAllocationTypePinned || !location->type)) ||
        location->type >= cudaMemLocationTypeHostNumaCurrent)
        return refuse(cudaErrorInvalidValue, "there is no pool of allocation type %d at location type %d",
                      (int)type, (int)location->type);
    if (location->type != cudaMemLocationTypeDevice)
        return cudaSuccess;
    place->kind = managed ? EMU_MEMORY_MANAGED : EMU_MEMORY_DEVICE;
    return device_find(location->id, &place->device);
}

static cudaError_t get_pool(cudaMemPool_t *pool, const struct cudaMemLocation *location,
                            enum cudaMemAllocationType type, struct pool *(*which)(struct pool_place place))
{
    NEED(pool);
    struct pool_place place;
    TRY(find_place(location, type, &place));
    *pool = which(place)->handle.value;
    return cudaSuccess;
}

cudaError_t cuda_mem_get_default_mem_pool(cudaMemPool_t *pool, struct cudaMemLocation *location,
                                          enum cudaMemAllocationType type)
{
    return get_pool(pool, location, type, pool_default);
}

cudaError_t cuda_mem_get_mem_pool(cudaMemPool_t *pool, struct cudaMemLocation *location,
                                  enum cudaMemAllocationType type)
{
    return get_pool(pool, location, type, pool_current);
}

cudaError_t cuda_mem_set_mem_pool(struct cudaMemLocation *location, enum cudaMemAllocationType type,
                                  cudaMemPool_t handle)
{
    struct pool_place place;
    struct pool *pool;
    TRY(find_place(location, type, &place));
    TRY(pool_find(handle, &pool));
    return pool_make_current(place, pool);
}

cudaError_t cuda_device_get_default_mem_pool(cudaMemPool_t *pool, int ordinal)
{
    struct cudaMemLocation location = {cudaMemLocationTypeDevice, ordinal};
    return cuda_mem_get_default_mem_pool(pool, &location, cudaMemAllocationTypePinned);
}

cudaError_t cuda_device_get_mem_pool(cudaMemPool_t *pool, int ordinal)
{
    struct cudaMemLocation location = {cudaMemLocationTypeDevice, ordinal};
    return cuda_mem_get_mem_pool(pool, &location, cudaMemAllocationTypePinned);
}

cudaError_t cuda_device_set_mem_pool(int ordinal, cudaMemPool_t pool)
{
    struct cudaMemLocation location = {cudaMemLocationTypeDevice, ordinal};
    return cuda_mem_set_mem_pool(&location, cudaMemAllocationTypePinned, pool);
}

/* Pools of the program's own */

cudaError_t device_for_graph_memory(const struct cudaMemPoolProps *properties, struct device **device)
{
    struct pool_place place;
    TRY(find_place(&properties->location, properties->allocType, &place));
    if (place.kind != EMU_MEMORY_DEVICE)
        return refuse_unsupported("a graph that allocates host or managed memory");
    *device = place.device;
    return properties->handleTypes ? refuse(cudaErrorInvalidValue, "a graph's memory cannot be shared")
                                   : cudaSuccess;
}

cudaError_t cuda_mem_pool_create(cudaMemPool_t *result, const struct cudaMemPoolProps *properties)
{
    NEED(result);
    NEED(properties);
    struct pool_place place;
    struct pool *pool;
    TRY(find_place(&properties->location, properties->allocType, &place));
    TRY(check_handle_types(properties->handleTypes));
    const bool managed = place.kind == EMU_MEMORY_MANAGED;
    if (properties->handleTypes && (managed || properties->location.type == cudaMemLocationTypeHost))
        return refuse(cudaErrorInvalidValue,
                      "a managed pool, or one at cudaMemLocationTypeHost, cannot be shared");
    if (properties->handleTypes && place.kind != EMU_MEMORY_DEVICE)
        return refuse_unsupported("sharing a pool of host memory");
    if (managed && properties->maxSize)
        return refuse(cudaErrorInvalidValue, "a managed pool cannot have a maxSize");
    TRY(pool_create(place, properties->maxSize, &pool));
    *result = pool->handle.value;
    return properties->handleTypes ? make_pool_shareable(pool) : cudaSuccess;
}

cudaError_t cuda_mem_pool_destroy(cudaMemPool_t handle)
{
    struct pool *pool;
    TRY(pool_find(handle, &pool));
    return pool_destroy(pool);
}

cudaError_t cuda_mem_pool_get_attribute(cudaMemPool_t handle, enum cudaMemPoolAttr attribute, void *value)
{
    NEED(value);
    struct pool *pool;
    TRY(pool_find(handle, &pool));
    return pool_get_attribute(pool, attribute, value);
}

cudaError_t cuda_mem_pool_set_attribute(cudaMemPool_t handle, enum cudaMemPoolAttr attribute, void *value)
{
    NEED(value);
    struct pool *pool;
    TRY(pool_find(handle, &pool));
    return pool_set_attribute(pool, attribute, value);
}

cudaError_t cuda_mem_pool_trim_to(cudaMemPool_t handle, size_t keep_bytes)
{
    struct pool *pool;
    TRY(pool_find(handle, &pool));
    pool_trim(pool, keep_bytes);
    return cudaSuccess;
}

/* Access from other devices */

static bool is_on_host(const struct cudaMemLocation *location)
{
    return location->type >= cudaMemLocationTypeHost && location->type <= cudaMemLocationTypeHostNumaCurrent;
}

cudaError_t device_at(const struct cudaMemLocation *location, struct device **device)
{
    NEED(location);
    if (location->type != cudaMemLocationTypeDevice)
        return refuse_unsupported("a location that is not a device");
    return device_find(location->id, device);
}

cudaError_t device_given_access(const struct cudaMemAccessDesc *access, struct device **device)
{
    const enum cudaMemAccessFlags flags = access->flags;
    TRY(device_at(&access->location, device));
    if (flags != cudaMemAccessFlagsProtNone && flags != cudaMemAccessFlagsProtRead &&
        flags != cudaMemAccessFlagsProtReadWrite)
        return refuse(cudaErrorInvalidValue, "there is no access %d", (int)flags);
    return cudaSuccess;
}

cudaError_t amend_access(struct access_list *access, const struct device *owner,
                         const struct cudaMemAccessDesc *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        NEED(list);
        if (!owner && is_on_host(&list[i].location) && list[i].flags == cudaMemAccessFlagsProtReadWrite)
            continue;
        struct device *device;
        TRY(device_given_access(&list[i], &device));
        if (device == owner && list[i].flags != cudaMemAccessFlagsProtReadWrite)
            return refuse(cudaErrorInvalidDevice, "a device cannot lose access to its own memory");
        access->by_device[device->ordinal] = (uint8_t)list[i].flags;
    }
    return cudaSuccess;
}

cudaError_t cuda_mem_pool_set_access(cudaMemPool_t handle, const struct cudaMemAccessDesc *list, size_t count)
{
    struct pool *pool;
    TRY(pool_find(handle, &pool));
    struct access_list access = pool->access;
    TRY(amend_access(&access, pool->place.kind == EMU_MEMORY_DEVICE ? pool->device : NULL, list, count));
    pool_set_access(pool, &access);
    return cudaSuccess;
}

cudaError_t cuda_mem_pool_get_access(enum cudaMemAccessFlags *flags, cudaMemPool_t handle,
                                     struct cudaMemLocation *location)
{
    NEED(flags);
    NEED(location);
    struct pool *pool;
    struct device *device;
    TRY(pool_find(handle, &pool));
    if (is_on_host(location)) {
        *flags = pool->place.kind == EMU_MEMORY_DEVICE ? cudaMemAccessFlagsProtNone
                                                       : cudaMemAccessFlagsProtReadWrite;
        return cudaSuccess;
    }
    TRY(device_at(location, &device));
    *flags = pool->access.by_device[device->ordinal];
    return cudaSuccess;
}
