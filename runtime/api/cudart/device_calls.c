/* Choosing devices, asking about them and setting them up. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "models/identity.h"
#include "runtime/api/cudart/calls.h"
#include "runtime/api/cudart/shared.h"
#include "runtime/graph/capture.h"
#include "runtime/memory/pool.h"
#include "runtime/process/peer.h"
#include "runtime/process/process.h"

/* The count is 0 even when the call fails, and programs rely on that. */
cudaError_t cuda_get_device_count(int *count)
{
    const cudaError_t error = call_begin("cudaGetDeviceCount", 0);
    if (!count)
        return call_end(refuse(cudaErrorInvalidValue, "'count' is NULL"));
    *count = error == cudaSuccess ? (int)process()->settings.devices : 0;
    return call_end(error);
}

cudaError_t cuda_get_device(int *ordinal)
{
    NEED(ordinal);
    *ordinal = current_device()->ordinal;
    return cudaSuccess;
}

cudaError_t cuda_set_device(int ordinal)
{
    struct device *device;
    TRY(device_find(ordinal, &device));
    context_make_current(device->primary);
    return context_bind_runtime();
}

/* Every device works, so a thread that has not chosen one gets the first of the list. */
cudaError_t cuda_set_valid_devices(int *ordinals, int count)
{
    if (count < 0 || (uint32_t)count > process()->settings.devices)
        return refuse(cudaErrorInvalidValue, "the list cannot have %d devices", count);
    struct device *device = process()->devices;
    for (int i = count; i-- > 0;) {
        NEED(ordinals);
        TRY(device_find(ordinals[i], &device));
    }
    set_default_device(device);
    return cudaSuccess;
}

/* The devices are all alike, so the first matches as well as any. */
cudaError_t cuda_choose_device(int *ordinal, const struct cudaDeviceProp *wanted)
{
    NEED(ordinal);
    NEED(wanted);
    *ordinal = 0;
    return cudaSuccess;
}

cudaError_t check_device_flags(unsigned flags)
{
    TRY(check_flags(flags, cudaDeviceMask));
    const unsigned schedule = flags & cudaDeviceScheduleMask;
    if (schedule & (schedule - 1))
        return refuse(cudaErrorInvalidValue, "the flags ask for more than one way of waiting");
    return cudaSuccess;
}

static cudaError_t set_flags(struct device *device, unsigned flags)
{
    TRY(check_device_flags(flags));
    device->primary->flags = flags;
    return cudaSuccess;
}

cudaError_t cuda_set_device_flags(unsigned flags) { return set_flags(current_device(), flags); }

cudaError_t cuda_get_device_flags(unsigned *flags)
{
    NEED(flags);
    *flags = current_context()->flags | cudaDeviceMapHost;
    return cudaSuccess;
}

cudaError_t cuda_init_device(int ordinal, unsigned device_flags, unsigned flags)
{
    struct device *device;
    TRY(device_find(ordinal, &device));
    TRY(check_flags(flags, cudaInitDeviceFlagsAreValid));
    if (flags)
        TRY(set_flags(device, device_flags));
    device->primary->used_by_runtime = true;
    return cudaSuccess;
}

cudaError_t cuda_device_get_attribute(int *value, enum cudaDeviceAttr attribute, int ordinal)
{
    NEED(value);
    struct device *device;
    TRY(device_find(ordinal, &device));
    if (!device_attribute(device, (int32_t)attribute, value))
        return refuse(cudaErrorInvalidValue, "there is no attribute %d", (int)attribute);
    return cudaSuccess;
}

cudaError_t cuda_device_get_pci_bus_id(char *id, int size, int ordinal)
{
    NEED(id);
    struct device *device;
    TRY(device_find(ordinal, &device));
    if (size <= 0)
        return refuse(cudaErrorInvalidValue, "the length is %d", size);
    snprintf(id, (size_t)size, "0000:%02X:00.0", gpu_pci_bus(device->index));
    return cudaSuccess;
}

cudaError_t cuda_device_get_by_pci_bus_id(int *ordinal, const char *id)
{
    NEED(ordinal);
    NEED(id);
    uint32_t index;
    if (!gpu_index_at_pci_address(id, &index))
        return refuse(cudaErrorInvalidValue, "'%s' is not a PCI address", id);
    const struct device *device = device_with_index(index);
    if (!device)
        return cudaErrorInvalidDevice;
    *ordinal = device->ordinal;
    return cudaSuccess;
}

/* In a context from cuCtxCreate, this resets only the modules that the runtime has loaded there. */
cudaError_t cuda_device_reset(void)
{
    TRY(call_check_thread());
    struct context *context = current_context();
    if (!context_is_primary(context)) {
        modules_reset_registered(context);
        return cudaSuccess;
    }
    const bool had_faulted = context_has_faulted(context);
    context_end(context);
    if (had_faulted)
        last_error_take();
    return cudaSuccess;
}

cudaError_t synchronize_context(struct context *context)
{
    TRY(capture_forbid_on(context));
    TRY(context_synchronize(context));
    pools_trim_to_thresholds();
    return cudaSuccess;
}

cudaError_t cuda_device_synchronize(void) { return synchronize_context(current_context()); }

cudaError_t cuda_device_get_limit(size_t *value, enum cudaLimit limit)
{
    NEED(value);
    return context_get_limit(current_context(), limit, value);
}

cudaError_t cuda_device_set_limit(enum cudaLimit limit, size_t value)
{
    return context_set_limit(current_context(), limit, value);
}

cudaError_t cuda_device_get_cache_config(enum cudaFuncCache *preference)
{
    NEED(preference);
    *preference = (enum cudaFuncCache)current_context()->cache_preference;
    return cudaSuccess;
}

cudaError_t cuda_device_set_cache_config(enum cudaFuncCache preference)
{
    TRY(check_choice("cache preference", preference, cudaFuncCachePreferEqual));
    current_context()->cache_preference = preference;
    return cudaSuccess;
}

/* Banks are four bytes wide on every card that CUDA 12 supports, whatever is asked for. */
cudaError_t cuda_device_get_shared_mem_config(enum cudaSharedMemConfig *config)
{
    NEED(config);
    *config = cudaSharedMemBankSizeFourByte;
    return cudaSuccess;
}

cudaError_t cuda_device_set_shared_mem_config(enum cudaSharedMemConfig config)
{
    return check_choice("bank size", config, cudaSharedMemBankSizeEightByte);
}

/* For calls that act only on a cache or an attached profiler. */
cudaError_t cuda_without_effect(void) { return cudaSuccess; }

/* Peers */

cudaError_t cuda_device_can_access_peer(int *can, int ordinal, int peer_ordinal)
{
    NEED(can);
    struct device *device, *peer;
    TRY(device_find(ordinal, &device));
    TRY(device_find(peer_ordinal, &peer));
    *can = device_can_access(device, peer);
    return cudaSuccess;
}

cudaError_t cuda_device_get_p2p_attribute(int *value, enum cudaDeviceP2PAttr attribute, int from, int to)
{
    NEED(value);
    int linked = 0;
    TRY(cuda_device_can_access_peer(&linked, from, to));
    if (from == to)
        return refuse(cudaErrorInvalidDevice, "device %d is not its own peer", from);
    switch (attribute) {
    case cudaDevP2PAttrAccessSupported:
    case cudaDevP2PAttrNativeAtomicSupported: *value = linked; return cudaSuccess;
    case cudaDevP2PAttrPerformanceRank:
    case cudaDevP2PAttrCudaArrayAccessSupported:
    case cudaDevP2PAttrOnlyPartialNativeAtomicSupported: *value = 0; return cudaSuccess;
    }
    return refuse(cudaErrorInvalidValue, "there is no attribute %d", (int)attribute);
}

/* Programs enable and disable without keeping track, so doing either twice is not worth a warning. */
cudaError_t enable_peer_access(struct context *peer, unsigned flags)
{
    TRY(check_flags(flags, 0));
    if (peer->device == current_device())
        return refuse(cudaErrorInvalidDevice, "device %d is not its own peer", peer->device->ordinal);
    if (!device_can_access(current_device(), peer->device))
        return refuse(cudaErrorPeerAccessUnsupported, "the %s has no peer access", process()->model->name);
    return context_set_peer_access(current_context(), peer, true) ? cudaSuccess
                                                                  : cudaErrorPeerAccessAlreadyEnabled;
}

cudaError_t disable_peer_access(struct context *peer)
{
    context_wait_for_users(current_context());
    return context_set_peer_access(current_context(), peer, false) ? cudaSuccess
                                                                   : cudaErrorPeerAccessNotEnabled;
}

cudaError_t cuda_device_enable_peer_access(int ordinal, unsigned flags)
{
    struct device *peer;
    TRY(device_find(ordinal, &peer));
    return enable_peer_access(peer->primary, flags);
}

cudaError_t cuda_device_disable_peer_access(int ordinal)
{
    struct device *peer;
    TRY(device_find(ordinal, &peer));
    return disable_peer_access(peer->primary);
}
