#include "runtime/process/device.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "models/identity.h"
#include "runtime/abi/driver.h"
#include "runtime/process/call.h"
#include "runtime/process/context.h"
#include "runtime/process/process.h"
#include "runtime/process/vendor_call.h"

/* Attributes that drivers since CUDA 13.0 have added. The others up to the last are features that we lack. */
enum {
    FIRST_NEWER_ATTRIBUTE = 148,
    LOCALITY_DOMAIN_COUNT = 149,
    LOCALITY_DOMAIN_MULTIPROCESSORS = 157,
    LARGE_TENSOR_MIN_SIZE = 160,
    LAST_NEWER_ATTRIBUTE = 161,
};

void device_uuid(const struct device *device, void *uuid) { gpu_uuid(process()->model, device->index, uuid); }

static bool uuid_starts_with(uint32_t index, const char *prefix, size_t length)
{
    char text[GPU_UUID_TEXT_BYTES];
    gpu_uuid_text(process()->model, index, text);
    return strncasecmp(text, prefix, length) == 0;
}

/* The card that the list's first entry names by index or by UUID; `cards` if it names none, or several. */
static uint32_t card_named(const char *list, uint32_t cards)
{
    char *end;
    const long number = strtol(list, &end, 10);
    if (end != list)
        return number >= 0 && number < cards ? (uint32_t)number : cards;
    list += strspn(list, " ");
    const size_t length = strcspn(list, ", ");
    uint32_t found = cards, matches = 0;
    for (uint32_t index = 0; index < cards && length > strlen("GPU-"); index++) {
        if (uuid_starts_with(index, list, length)) {
            found = index;
            matches++;
        }
    }
    return matches == 1 ? found : cards;
}

cudaError_t devices_choose(const char *visible, uint32_t cards, uint32_t indices[], uint32_t *count)
{
    *count = 0;
    if (!visible) {
        for (; *count < cards; ++*count)
            indices[*count] = *count;
        return cudaSuccess;
    }
    uint32_t seen = 0;
    for (const char *entry = visible;; entry++) {
        const uint32_t index = card_named(entry, cards);
        if (index == cards)
            break;
        if (seen >> index & 1)
            return refuse(cudaErrorInvalidDevice, "CUDA_VISIBLE_DEVICES=%s names device %u twice", visible,
                          index);
        seen |= UINT32_C(1) << index;
        indices[(*count)++] = index;
        if (!(entry = strchr(entry, ',')))
            break;
    }
    if (*count > 0)
        return cudaSuccess;
    const bool hides_all_on_purpose = !*visible || *visible == '-';
    return hides_all_on_purpose
               ? cudaErrorNoDevice
               : refuse(cudaErrorNoDevice,
                        "CUDA_VISIBLE_DEVICES=%s starts with no device of the %u in this run (see --devices)",
                        visible, cards);
}

void device_open(struct device *device, int ordinal, uint32_t index)
{
    *device = (struct device){
        .ordinal = ordinal,
        .index = index,
        .emu = emu_device_create(process()->engine, process()->model),
        .contextless = emu_device_create(process()->engine, process()->model),
    };
    device->primary = context_create(device, 0);
}

struct device *device_with_index(uint32_t index)
{
    for (uint32_t i = 0; i < process()->settings.devices; i++)
        if (process()->devices[i].index == index)
            return &process()->devices[i];
    return NULL;
}

cudaError_t device_find(int ordinal, struct device **device)
{
    const uint32_t count = process()->settings.devices;
    *device = process()->devices;
    if (ordinal < 0 || (uint32_t)ordinal >= count)
        return refuse(cudaErrorInvalidDevice, "there is no device %d; this run has %u (see --devices%s)",
                      ordinal, count, getenv("CUDA_VISIBLE_DEVICES") ? " and CUDA_VISIBLE_DEVICES" : "");
    *device += ordinal;
    return cudaSuccess;
}

bool device_attribute(const struct device *device, int32_t attribute, int32_t *value)
{
    if (attribute == cudaDevAttrComputeCapabilityMajor && calling_library(LIBRARY_FROM_PTX)) {
        *value = LATER_MAJOR;
        return true;
    }
    const struct gpu_model *model = process()->model;
    switch (attribute) {
    case cudaDevAttrPciBusId: *value = (int32_t)gpu_pci_bus(device->index); return true;
    case LOCALITY_DOMAIN_COUNT: *value = 1; return true;
    case LOCALITY_DOMAIN_MULTIPROCESSORS: *value = (int32_t)model->sm_count; return true;
    case LARGE_TENSOR_MIN_SIZE: *value = INT32_MAX; return true;
    case cudaDevAttrCanUseHostPointerForRegisteredMem:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES: /* 1 is file descriptors */
    case CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR:
    case CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED:
    case cudaDevAttrHostRegisterSupported:
    case cudaDevAttrHostRegisterReadOnlySupported:
    case cudaDevAttrMemoryPoolsSupported: *value = model->unified_addressing != 0; return true;
    default: break;
    }
    if (attribute < FIRST_NEWER_ATTRIBUTE || attribute > LAST_NEWER_ATTRIBUTE)
        return gpu_model_attribute(model, attribute, value);
    *value = 0;
    return true;
}
