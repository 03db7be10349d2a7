/* libnvidia-ml.so.1. It reads the run's settings for itself and never starts CUDA, since programs count their
 * cards through NVML in order to fork safely afterwards. */
#include "nvml/nvml.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "models/identity.h"
#include "options/settings.h"
#include "runtime/abi/management.h"

#define EXPORTED __attribute__((visibility("default")))

#define REQUIRE(condition, error) \
    do {                          \
        if (!(condition))         \
            return error;         \
    } while (0)

/* Begins a call. */
#define ENTER(has_valid_arguments)                                 \
    do {                                                           \
        REQUIRE(users > 0, NVML_ERROR_UNINITIALIZED);              \
        REQUIRE(has_valid_arguments, NVML_ERROR_INVALID_ARGUMENT); \
    } while (0)

#define STRUCT_VERSION(type, version) (sizeof(type) | (version) << 24)

struct nvml_device {
    uint32_t index;
    char uuid[GPU_UUID_TEXT_BYTES];
};

static const struct gpu_model *model; /* NULL if the settings are wrong */
static struct nvml_device devices[SETTINGS_MAX_DEVICES];
static uint32_t device_count;
static atomic_int users;

static bool is_device(nvmlDevice_t device)
{
    for (uint32_t i = 0; i < device_count; i++)
        if (device == &devices[i])
            return true;
    return false;
}

static nvmlReturn_t give_text(char *to, unsigned size, const char *text)
{
    REQUIRE(strlen(text) < size, NVML_ERROR_INSUFFICIENT_SIZE);
    memcpy(to, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

static nvmlReturn_t give_number(unsigned *to, unsigned number)
{
    *to = number;
    return NVML_SUCCESS;
}

/* The library and the driver */

static void read_settings(void)
{
    struct settings settings;
    struct text problem = {0};
    model = settings_from_environment(&settings, &problem) ? gpu_model_open(settings.gpu, &problem) : NULL;
    text_free(&problem);
    for (; model && device_count < settings.devices; device_count++) {
        devices[device_count].index = device_count;
        gpu_uuid_text(model, device_count, devices[device_count].uuid);
    }
}

nvmlReturn_t nvmlInit_v2(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    REQUIRE(model, NVML_ERROR_DRIVER_NOT_LOADED);
    users++;
    return NVML_SUCCESS;
}

/* The flags only let it succeed with cards missing. */
nvmlReturn_t nvmlInitWithFlags(unsigned flags)
{
    (void)flags;
    return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown(void)
{
    ENTER(true);
    users--;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    switch (result) {
    case NVML_SUCCESS: return "Success";
    case NVML_ERROR_UNINITIALIZED: return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_NOT_FOUND: return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_ERROR_DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case NVML_ERROR_ARGUMENT_VERSION_MISMATCH: return "Argument Version Mismatch";
    }
    return "Unknown Error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *text, unsigned size)
{
    ENTER(text);
    return give_text(text, size, GPU_DRIVER_RELEASE);
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *text, unsigned size)
{
    REQUIRE(text, NVML_ERROR_INVALID_ARGUMENT);
    char version[NVML_TEXT_BYTES];
    snprintf(version, sizeof version, "%d.%s", GPU_DRIVER_CUDA_VERSION / 1000, GPU_DRIVER_RELEASE);
    return give_text(text, size, version);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    REQUIRE(version, NVML_ERROR_INVALID_ARGUMENT);
    *version = GPU_DRIVER_CUDA_VERSION;
    return NVML_SUCCESS;
}

/* Finding a card */

static nvmlReturn_t give_device(nvmlDevice_t *device, uint32_t index)
{
    REQUIRE(index < device_count, NVML_ERROR_NOT_FOUND);
    *device = &devices[index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    ENTER(count);
    return give_number(count, device_count);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    ENTER(device && index < device_count);
    return give_device(device, index);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    ENTER(uuid && device);
    uint32_t index = 0;
    const size_t omitted = starts_with(uuid, "GPU-") ? 0 : strlen("GPU-");
    while (index < device_count && strcasecmp(devices[index].uuid + omitted, uuid) != 0)
        index++;
    return give_device(device, index);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *device)
{
    uint32_t index;
    ENTER(address && device && gpu_index_at_pci_address(address, &index));
    return give_device(device, index);
}

/* Describing it */

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index)
{
    ENTER(is_device(device) && index);
    return give_number(index, device->index);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *text, unsigned size)
{
    ENTER(is_device(device) && text);
    return give_text(text, size, model->name);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *text, unsigned size)
{
    ENTER(is_device(device) && text);
    return give_text(text, size, device->uuid);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v2(nvmlDevice_t device, struct nvml_pci *pci)
{
    ENTER(is_device(device) && pci);
    const uint8_t bus = (uint8_t)gpu_pci_bus(device->index);
    pci->address = (struct nvml_pci_address){.bus = bus};
    snprintf(pci->short_bus_id, sizeof pci->short_bus_id, "0000:%02X:00.0", bus);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, struct nvml_pci *pci)
{
    const nvmlReturn_t result = nvmlDeviceGetPciInfo_v2(device, pci);
    if (result == NVML_SUCCESS)
        snprintf(pci->bus_id, sizeof pci->bus_id, "00000000:%02X:00.0", pci->address.bus);
    return result;
}

nvmlReturn_t nvmlDeviceGetPciInfoExt(nvmlDevice_t device, struct nvml_pci_extended *pci)
{
    enum { DISPLAY_CONTROLLER = 3, WITHOUT_SCREEN = 2 };
    ENTER(is_device(device) && pci);
    REQUIRE(pci->version == STRUCT_VERSION(*pci, 1), NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    struct nvml_pci plain = {0};
    nvmlDeviceGetPciInfo_v3(device, &plain);
    *pci = (struct nvml_pci_extended){pci->version, plain.address, DISPLAY_CONTROLLER, WITHOUT_SCREEN, ""};
    return give_text(pci->bus_id, sizeof pci->bus_id, plain.bus_id);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    ENTER(is_device(device) && major && minor);
    *major = (int)model->compute_capability / 10;
    *minor = (int)model->compute_capability % 10;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t device, unsigned *architecture)
{
    /* The first compute capability of each, from Kepler to Blackwell. */
    static const uint32_t firsts[] = {30, 50, 60, 70, 75, 80, 89, 90, 100};
    enum { KEPLER = 2 };
    ENTER(is_device(device) && architecture);
    *architecture = UINT32_MAX;
    for (uint32_t i = 0; i < COUNT_OF(firsts) && firsts[i] <= model->compute_capability; i++)
        *architecture = KEPLER + i;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, struct nvml_memory *memory)
{
    ENTER(is_device(device) && memory);
    const uint64_t used = ptxemu_card_memory_used(device->index);
    *memory = (struct nvml_memory){model->memory_bytes, model->memory_bytes - used, used};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, struct nvml_memory_v2 *memory)
{
    ENTER(is_device(device) && memory);
    REQUIRE(memory->version == STRUCT_VERSION(*memory, 2), NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    const uint64_t used = ptxemu_card_memory_used(device->index);
    *memory =
        (struct nvml_memory_v2){memory->version, model->memory_bytes, 0, model->memory_bytes - used, used};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryBusWidth(nvmlDevice_t device, unsigned *bits)
{
    ENTER(is_device(device) && bits);
    return give_number(bits, model->memory_bus_bits);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, enum nvml_clock clock, unsigned *megahertz)
{
    ENTER(is_device(device) && clock <= NVML_CLOCK_VIDEO && megahertz);
    REQUIRE(clock != NVML_CLOCK_VIDEO, NVML_ERROR_NOT_SUPPORTED);
    return give_number(megahertz,
                       (clock == NVML_CLOCK_MEM ? model->memory_clock_khz : model->clock_khz) / 1000);
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, unsigned *mode)
{
    enum { SHARED_BY_ALL_PROCESSES = 0 };
    ENTER(is_device(device) && mode);
    return give_number(mode, SHARED_BY_ALL_PROCESSES);
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned *is_partition)
{
    ENTER(is_device(device) && is_partition);
    return give_number(is_partition, false);
}

/* Other names */

#define SAME_AS(function, other_name) \
    EXPORTED __typeof__(function) other_name __attribute__((alias(#function)))
SAME_AS(nvmlInit_v2, nvmlInit);
SAME_AS(nvmlSystemGetCudaDriverVersion_v2, nvmlSystemGetCudaDriverVersion);
SAME_AS(nvmlDeviceGetCount_v2, nvmlDeviceGetCount);
SAME_AS(nvmlDeviceGetHandleByIndex_v2, nvmlDeviceGetHandleByIndex);
SAME_AS(nvmlDeviceGetHandleByPciBusId_v2, nvmlDeviceGetHandleByPciBusId);
SAME_AS(nvmlDeviceGetPciInfo_v2, nvmlDeviceGetPciInfo);
SAME_AS(nvmlDeviceGetIndex, nvmlDeviceGetMinorNumber);

static nvmlReturn_t refuse(void) { return users > 0 ? NVML_ERROR_NOT_SUPPORTED : NVML_ERROR_UNINITIALIZED; }

#define ABSENT(name) SAME_AS(refuse, nvml##name);
#include "nvml/absent.def"
