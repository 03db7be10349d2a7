#include "nvml/smi/fields.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define UNUSED_DEVICE __attribute__((unused)) nvmlDevice_t device

static void add_text(nvmlReturn_t (*get)(nvmlDevice_t, char *, unsigned), nvmlDevice_t device,
                     struct text *value)
{
    char text[NVML_TEXT_BYTES] = "";
    get(device, text, sizeof text);
    text_printf(value, "%s", text);
}

static void read_name(nvmlDevice_t device, struct text *value) { add_text(nvmlDeviceGetName, device, value); }
static void read_uuid(nvmlDevice_t device, struct text *value) { add_text(nvmlDeviceGetUUID, device, value); }

static void read_time(UNUSED_DEVICE, struct text *value)
{
    struct timespec now;
    char seconds[NVML_TEXT_BYTES];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y/%m/%d %T", localtime(&now.tv_sec));
    text_printf(value, "%s.%03ld", seconds, now.tv_nsec / 1000000);
}

static void read_driver(UNUSED_DEVICE, struct text *value)
{
    char version[NVML_TEXT_BYTES] = "";
    nvmlSystemGetDriverVersion(version, sizeof version);
    text_printf(value, "%s", version);
}

static void read_count(UNUSED_DEVICE, struct text *value)
{
    unsigned count = 0;
    nvmlDeviceGetCount_v2(&count);
    text_printf(value, "%u", count);
}

static void read_index(nvmlDevice_t device, struct text *value)
{
    unsigned index = 0;
    nvmlDeviceGetIndex(device, &index);
    text_printf(value, "%u", index);
}

static void read_capability(nvmlDevice_t device, struct text *value)
{
    int major = 0, minor = 0;
    nvmlDeviceGetCudaComputeCapability(device, &major, &minor);
    text_printf(value, "%d.%d", major, minor);
}

static void read_compute_mode(UNUSED_DEVICE, struct text *value) { text_printf(value, "Default"); }

#define PCI_READER(function, format, member)                      \
    static void function(nvmlDevice_t device, struct text *value) \
    {                                                             \
        struct nvml_pci pci = {0};                                \
        nvmlDeviceGetPciInfo_v3(device, &pci);                    \
        text_printf(value, format, pci.member);                   \
    }
PCI_READER(read_bus_id, "%s", bus_id)
PCI_READER(read_domain, "0x%04X", address.domain)
PCI_READER(read_bus, "0x%02X", address.bus)
PCI_READER(read_slot, "0x%02X", address.device)

#define MEMORY_READER(function, member)                           \
    static void function(nvmlDevice_t device, struct text *value) \
    {                                                             \
        struct nvml_memory memory = {0};                          \
        nvmlDeviceGetMemoryInfo(device, &memory);                 \
        text_printf(value, "%" PRIu64, memory.member >> 20);      \
    }
MEMORY_READER(read_total, total)
MEMORY_READER(read_free, free)
MEMORY_READER(read_used, used)

static void add_clock(nvmlDevice_t device, enum nvml_clock clock, struct text *value)
{
    unsigned megahertz = 0;
    nvmlDeviceGetMaxClockInfo(device, clock, &megahertz);
    text_printf(value, "%u", megahertz);
}

static void read_clock(nvmlDevice_t device, struct text *value) { add_clock(device, NVML_CLOCK_SM, value); }
static void read_memory_clock(nvmlDevice_t device, struct text *value)
{
    add_clock(device, NVML_CLOCK_MEM, value);
}

const struct field fields[] = {
    {"timestamp", NULL, read_time},
    {"driver_version", NULL, read_driver},
    {"count", NULL, read_count},
    {"index", NULL, read_index},
    {"name gpu_name", NULL, read_name},
    {"uuid gpu_uuid", NULL, read_uuid},
    {"compute_cap", NULL, read_capability},
    {"compute_mode", NULL, read_compute_mode},
    {"pci.bus_id gpu_bus_id", NULL, read_bus_id},
    {"pci.domain", NULL, read_domain},
    {"pci.bus", NULL, read_bus},
    {"pci.device", NULL, read_slot},
    {"memory.total", "MiB", read_total},
    {"memory.free", "MiB", read_free},
    {"memory.used", "MiB", read_used},
    {"clocks.max.sm", "MHz", read_clock},
    {"clocks.max.graphics clocks.max.gr", "MHz", read_clock},
    {"clocks.max.memory clocks.max.mem", "MHz", read_memory_clock},

    {"memory.reserved", "MiB", NULL},
    {"clocks.*", "MHz", NULL},
    {"utilization.* fan.speed", "%", NULL},
    {"power.management", NULL, NULL},
    {"power.* enforced.power.limit", "W", NULL},
    {"serial gpu_serial", NULL, NULL},
    {"temperature.* pstate persistence_mode display_* vbios_version pci.* pcie.* ecc.* mig.* gom.* inforom.* "
     "accounting.* driver_model.* encoder.* retired_pages.* remapped_rows.* clocks_* fabric.* gsp.*",
     NULL, NULL},
    {0},
};

static bool has_name(const struct field *field, const char *name)
{
    for (const char *each = field->names; *each; each += strspn(each, " ")) {
        char pattern[NVML_TEXT_BYTES];
        each += snprintf(pattern, sizeof pattern, "%.*s", (int)strcspn(each, " "), each);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

const struct field *field_find(const char *name)
{
    const struct field *field = fields;
    while (field->names && !has_name(field, name))
        field++;
    return field->names ? field : NULL;
}

void field_heading(const struct field *field, const char *name, struct text *out)
{
    const char *heading = field->read ? field->names : name;
    text_append(out, heading, strcspn(heading, " "));
    if (field->unit)
        text_printf(out, " [%s]", field->unit);
}
