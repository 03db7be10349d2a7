#include "models/identity.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"

/* Two cards differ early in it, since people name one by its first digits. */
void gpu_uuid(const struct gpu_model *model, uint32_t index, uint8_t uuid[GPU_UUID_BYTES])
{
    const uint64_t identity[2] = {hash_bytes(model->name, strlen(model->name)) + index, (uint64_t)index + 1};
    memcpy(uuid, identity, sizeof identity);
}

void gpu_uuid_text(const struct gpu_model *model, uint32_t index, char text[GPU_UUID_TEXT_BYTES])
{
    uint8_t uuid[GPU_UUID_BYTES];
    gpu_uuid(model, index, uuid);
    char *end = stpcpy(text, "GPU");
    for (size_t i = 0; i < GPU_UUID_BYTES; i++) {
        const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += snprintf(end, sizeof "-00", starts_group ? "-%02x" : "%02x", uuid[i]);
    }
}

bool gpu_index_at_pci_address(const char *address, uint32_t *index)
{
    const char *last_colon = strrchr(address, ':');
    if (!last_colon)
        return false;
    const char *bus = strchr(address, ':') == last_colon ? address : strchr(address, ':') + 1;
    const bool rest_is_zero =
        strspn(address, "0:") >= (size_t)(bus - address) && !last_colon[strspn(last_colon, ":0.")];
    const unsigned long number = strtoul(bus, NULL, 16);
    *index = rest_is_zero && number <= UINT8_MAX ? (uint32_t)number - gpu_pci_bus(0) : UINT32_MAX;
    return true;
}
