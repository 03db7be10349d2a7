/* Runs one instruction on many operands, one set for each thread. */
#ifndef TESTS_EMU_INSTRUCTION_H
#define TESTS_EMU_INSTRUCTION_H

#include "rig.h"

enum { TRIALS = 1024, TRIAL_OPERANDS = 4 };

/* The text writes %d from %a, %b, %c and %e; PTX_NO_TYPE marks those that it does not use. */
struct trial {
    char text[256];
    enum ptx_type result, types[TRIAL_OPERANDS];
    uint64_t operands[TRIALS][TRIAL_OPERANDS];
    uint64_t results[TRIALS];
};

/* Seeded: edge values of each type, values close to one another, and random ones. */
void trial_fill(struct trial *trial, uint64_t seed);
void trial_run(struct rig *rig, struct trial *trial);

/* Of the register that holds an operand: pred, b16, b32 or b64. */
const char *register_type(enum ptx_type type);

static inline uint64_t bits_of_type(enum ptx_type type, uint64_t value)
{
    return ptx_type_bits(type) >= 64 ? value : value & ((1ull << ptx_type_bits(type)) - 1);
}

void trial_fail(const struct trial *trial, uint32_t index, uint64_t expected);

#endif
