/* Textures and surfaces. A card's handles are small numbers that cannot be told from data, so a launch that
 * uses any is recorded with all that are alive. */
#ifndef VALIDATION_CAPTURE_IMAGES_H
#define VALIDATION_CAPTURE_IMAGES_H

#include "validation/capture/capture.h"

/* Arrays have no address, so they are given ones from here up, which no memory has. */
#define ARRAY_ADDRESSES 0xa77a000000000000u

/* Adds them and their memory. Returns the obstacle to a replay, or NULL. */
const char *images_add_all(struct capture *capture);
/* Fills in the chunks of the array or mipmap at this address. */
bool images_store_array(struct capture *capture, uint64_t address, struct content *content);

#endif
