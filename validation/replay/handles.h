/* A recorded launch's textures, surfaces and tensor maps, made again in the emulator. */
#ifndef VALIDATION_REPLAY_HANDLES_H
#define VALIDATION_REPLAY_HANDLES_H

#include "validation/replay/run.h"

/* For a run whose buffers have been placed. Kernels then find each by the card's handle. */
bool images_create(struct replay_run *run, struct text *error);
void images_destroy(struct replay_run *run);

/* Whether the emulator can encode them all. */
bool tensor_maps_check(const struct recorded_launch *launch, struct text *error);
/* Puts our encoding in place of the card's, in bytes that lay at `address`. It has the card's address. */
void tensor_maps_translate(const struct recorded_launch *launch, uint8_t *bytes, uint64_t address,
                           uint64_t size);
/* Puts the expected bytes in place of each of ours, as the two cannot be compared. */
void tensor_maps_restore(uint8_t *bytes, const uint8_t *expected, uint64_t address, uint64_t size);

#endif
