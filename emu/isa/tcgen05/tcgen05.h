/* The instructions of tensor memory. */
#ifndef EMU_ISA_TCGEN05_TCGEN05_H
#define EMU_ISA_TCGEN05_TCGEN05_H

#include "base/text.h"
#include "emu/isa/matrix/product.h"
#include "emu/isa/tcgen05/plan.h"
#include "emu/state/tensor_memory.h"

/* The sources are an address, which for alloc is a generic one of two words; and then a number of columns. */
handler exec_tcgen05_alloc, exec_tcgen05_dealloc, exec_tcgen05_relinquish;

/* The sources are an address, and what is stored. A reduction is the last result. */
handler exec_tcgen05_ld, exec_tcgen05_st, exec_tcgen05_wait;

/* That of the first cell that a register of ld or st stands for, which have been run with this address. */
struct cell_shadow *shadow_of_moved(const struct warp *warp, const struct tcgen05_plan *plan,
                                    uint32_t address, uint32_t thread, uint32_t word);

/* The sources are an address, and for cp a descriptor. */
handler exec_tcgen05_cp, exec_tcgen05_shift;

/* The sources of mma. Those that it has no use for are zero. */
enum {
    MMA_D,
    MMA_A,
    MMA_B = MMA_A + 2,
    MMA_INSTRUCTION = MMA_B + 2,
    MMA_METADATA,
    MMA_SCALES_A,
    MMA_SCALES_B,
    MMA_ADDS_D,
    MMA_ZERO_COLUMNS,
    MMA_DISABLED_LANES = MMA_ZERO_COLUMNS + 2,
    MMA_SOURCES = MMA_DISABLED_LANES + 2 * TENSOR_LANES / 32,
};
handler exec_tcgen05_mma;
const struct op *issue_tcgen05_mma(struct warp *warp, const struct op *op, multiplier *multiply);

/* The sources of commit are a generic address, and the ranks of a multicast. */
handler exec_tcgen05_commit, exec_tcgen05_fence;

/* For a block whose threads have all ended. */
void fault_if_tensor_memory_leaks(struct block *block);

/* What a warp waits for at this alloc or dealloc. */
void describe_allocation_wait(struct text *out, const struct warp *warp);

#endif
