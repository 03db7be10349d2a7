/* The memory that a launch can reach. Any aligned word of it may be a pointer to more. */
#ifndef VALIDATION_CAPTURE_MEMORY_H
#define VALIDATION_CAPTURE_MEMORY_H

#include "validation/capture/capture.h"

/* Adds the allocation at an address, even one that only the driver knows of. */
void memory_add_address(struct capture *capture, uint64_t address);
void memory_add_arguments(struct capture *capture, const uint8_t *block, uint64_t size);

/* Writes the contents of each buffer; before the launch, also of those that they lead to. False if one cannot
 * be read. */
bool memory_store_all(struct capture *capture, bool before);

#endif
