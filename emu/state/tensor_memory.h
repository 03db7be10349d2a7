/* A block's tensor memory. emu/isa/tcgen05 works on it. */
#ifndef EMU_STATE_TENSOR_MEMORY_H
#define EMU_STATE_TENSOR_MEMORY_H

#include "emu/state/address.h"
#include "emu/state/block.h"
#include "emu/state/definedness.h"

enum {
    TENSOR_LANES = 128,
    TENSOR_COLUMNS = 512,
    TENSOR_LANE_SHIFT = 16, /* in an address, whose low bits are the column */
    UNIT_COLUMNS = 32,      /* of allocation */
    TENSOR_UNITS = TENSOR_COLUMNS / UNIT_COLUMNS,
    HALF_WARP = WARP_SIZE / 2,
};

/* A rectangle in the tensor memory of the block of this rank. */
struct tensor_cells {
    uint32_t rank;
    uint32_t lane, lane_count;
    uint32_t column, column_count;
};

/* For observers. The cells lie within one quarter of the lanes. tcgen05.dealloc counts as a write. */
struct tensor_access {
    struct warp *warp;
    const struct op *op;
    uint32_t lanes; /* of the warp */
    enum intent intent;
    struct tensor_cells cells;
};

/* Zero as a block starts. */
struct tensor_allocator {
    uint32_t allocated, freed; /* a bit for each unit */
    struct tensor_allocation {
        uint32_t column, column_count;
        struct warp *warp;
        const struct insn *insn;
    } of_unit[TENSOR_UNITS];
    uint32_t latest_count; /* of columns */
    bool relinquished;

    /* A pair of blocks allocates and frees together. */
    uint32_t meetings;      /* that this block has come to */
    uint32_t meeting_warps; /* that wait for the other block */
    uint32_t awaited_columns;

    /* The columns that each half of each warp has stored to, and not yet waited for. */
    uint64_t unwaited[MAX_WARPS][2][TENSOR_COLUMNS / 64];
};

struct tensor_memory {
    struct tensor_allocator allocator;
    uint32_t cells[TENSOR_LANES][TENSOR_COLUMNS];
    uint32_t stored[TENSOR_LANES][TENSOR_COLUMNS]; /* by tcgen05.st, until its warp waits */
    /* Kept if warps have marks. An instruction changes them as it is issued. */
    struct cell_shadow shadows[TENSOR_LANES][TENSOR_COLUMNS];
};

#endif
