/* What the core library tells our NVML. */
#ifndef RUNTIME_ABI_MANAGEMENT_H
#define RUNTIME_ABI_MANAGEMENT_H

#include <stdint.h>

/* The bytes that this process holds on a card. It does not start CUDA. */
__attribute__((visibility("default"))) uint64_t ptxemu_card_memory_used(uint32_t index);

#endif
