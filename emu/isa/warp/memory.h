/* Loads, stores, atomics, fences and the stack, one lane at a time. */
#ifndef EMU_ISA_WARP_MEMORY_H
#define EMU_ISA_WARP_MEMORY_H

#include "emu/state/warp.h"

handler exec_load, exec_store, exec_atomic, exec_fence, exec_argument;
handler exec_alloca, exec_stack_save, exec_stack_restore;

/* Follows a strong load, or an atomic whose result is used, and tells the scheduler what it saw. */
handler exec_polled;
/* Its work, given the first lane's address and the row of results. */
void note_polled(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t address,
                 const uint32_t *results);

/* Combines each element of `from` into its place at `to`, atomically. */
void reduce_into(uint8_t *to, const uint8_t *from, uint32_t size, enum ptx_operation operation,
                 enum ptx_type type);

/* For these lanes, whose stacks would need `bytes`. */
const struct op *fault_stack_overflow(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t bytes);

#endif
