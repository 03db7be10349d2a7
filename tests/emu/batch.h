/* Many instructions in one kernel, since native code takes too long to build for each alone. */
#ifndef TESTS_EMU_BATCH_H
#define TESTS_EMU_BATCH_H

#include "instruction.h"

enum { BATCH_SIZE = 256 };

/* A zeroed one is empty. */
struct batch {
    struct text code;
    char texts[BATCH_SIZE][sizeof((struct trial){0}.text)];
    uint32_t count;
    uint64_t loaded_types;
};

/* Takes the trial's text and types. The operands are the batch's own. */
void batch_add(struct batch *batch, const struct trial *trial);
/* Fails unless the two give the same bits, both with operands that vary by lane and with uniform ones. Leaves
 * the batch empty. */
void batch_compare(struct batch *batch, struct rig *reference, struct rig *tested);

#endif
