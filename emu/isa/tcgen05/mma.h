/* A tcgen05.mma, as it is checked or carried out. */
#ifndef EMU_ISA_TCGEN05_MMA_H
#define EMU_ISA_TCGEN05_MMA_H

#include "emu/isa/tcgen05/access.h"
#include "emu/isa/tcgen05/instruction.h"

struct mma {
    const struct issuer *by;
    const uint32_t *sources;
    const struct tcgen05_plan *plan;
    struct mma_instruction is;
    uint32_t first_rank, blocks;
    uint32_t rows;       /* of each block */
    uint32_t part_rows;  /* of each quarter: 32, or 16 in the layouts that use half of the lanes */
    uint32_t part_count; /* that D's columns are split into, where the rows fill fewer than all quarters */
    struct cell_shadow undefined_a, undefined_b; /* of what is in shared memory */
    struct matrix_block a[2][TENSOR_LANES / TILE][MOST_STORED_DEPTH], b[MOST_B_PANELS][MOST_STORED_DEPTH];
};

/* The share of one quarter of one block. */
struct mma_part {
    uint32_t block, quarter;
    uint32_t first_row, first_column;                       /* of its block's D */
    struct tensor_cells d, a, metadata, scales_a, scales_b; /* those that it does without have no columns */
};

/* A line's scales may run on into a second cell, which lies after the first cells of all lines. */
static inline uint32_t scale_stride(uint32_t lines) { return lines > TENSOR_LANES ? 8 : 4; }

static inline uint32_t disabled_rows(const struct mma *mma, const struct mma_part *part)
{
    return mma->sources[MMA_DISABLED_LANES + part->block * WARPGROUP + part->quarter] >>
           part->d.lane % WARP_SIZE;
}

/* mma_shadows.c. As it is issued, when `a` and `b` have the undefined bits of what is in shared memory. */
void follow_part(struct mma *mma, const struct mma_part *part);

#endif
