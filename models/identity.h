/* How an emulated card and its driver name themselves, alike through CUDA and NVML. `index` counts all the
 * cards of a run, whatever CUDA_VISIBLE_DEVICES shows. */
#ifndef MODELS_IDENTITY_H
#define MODELS_IDENTITY_H

#include "models/model.h"

/* The driver that came with CUDA 13.0. */
#define GPU_DRIVER_RELEASE "580.65.06"
enum { GPU_DRIVER_CUDA_VERSION = 13000 };

enum { GPU_UUID_BYTES = 16, GPU_UUID_TEXT_BYTES = sizeof "GPU-01234567-0123-0123-0123-0123456789ab" };

void gpu_uuid(const struct gpu_model *model, uint32_t index, uint8_t uuid[GPU_UUID_BYTES]);
void gpu_uuid_text(const struct gpu_model *model, uint32_t index, char text[GPU_UUID_TEXT_BYTES]);

/* The rest of a card's PCI address is 0. */
static inline uint32_t gpu_pci_bus(uint32_t index) { return index + 1; }
/* Reads [DOMAIN:]BUS:DEVICE[.FUNCTION], in hexadecimal. False if the text is no such address. `index` is
 * UINT32_MAX for an address that no card can have. */
bool gpu_index_at_pci_address(const char *address, uint32_t *index);

#endif
