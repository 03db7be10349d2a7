/* The instruction descriptor of tcgen05.mma. */
#ifndef EMU_ISA_TCGEN05_INSTRUCTION_H
#define EMU_ISA_TCGEN05_INSTRUCTION_H

#include "emu/isa/matrix/factor.h"
#include "emu/isa/tcgen05/tcgen05.h"

struct mma_factor {
    struct factor_form form;
    bool transposed;
    uint32_t first_scale; /* the byte of its scales' cells */
};

struct mma_instruction {
    struct product product;
    uint32_t m, n;
    struct mma_factor a, b;
    uint32_t selector; /* the column of the metadata */
    bool ue4m3_scales;
};

/* What is wrong with it, or NULL. */
const char *decode_mma_instruction(uint32_t descriptor, const struct tcgen05_plan *plan,
                                   uint32_t compute_capability, struct mma_instruction *decoded);

#endif
