/* A block's sixteen barriers. Lanes wait for the rest of their warp, and then the warp is counted. */
#ifndef EMU_ISA_WARP_BARRIER_H
#define EMU_ISA_WARP_BARRIER_H

#include "emu/state/block.h"

handler exec_barrier;

/* As __syncthreads() is: one known barrier, for all of the block, with no vote. */
static inline bool is_plain_barrier(const struct insn *insn)
{
    const struct value *number = insn->sources[SOURCE_BARRIER], *threads = insn->sources[SOURCE_THREADS];
    return !insn->result_count && insn->ptx.opcode != OP_bar_arrive && number->kind == VALUE_CONSTANT &&
           number->constant < BARRIER_COUNT && threads->kind == VALUE_CONSTANT && !threads->constant;
}

/* Counts the warp if all its live lanes now wait at one barrier. */
void barrier_settle(struct warp *warp);
/* Completes the barriers that were waiting only for warps that have exited. */
void barrier_recount(struct block *block);

#endif
