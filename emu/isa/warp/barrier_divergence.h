/* Threads that do not all reach the same __syncthreads(). These only report: the barrier works as on a card.
 */
#ifndef EMU_ISA_WARP_BARRIER_DIVERGENCE_H
#define EMU_ISA_WARP_BARRIER_DIVERGENCE_H

#include "emu/state/block.h"

/* All the warp's lanes wait, on several paths. */
void check_lanes_share_barrier(struct warp *warp);
/* These warps are about to leave a barrier for the whole block. */
void check_warps_share_barrier(const struct block *block, uint32_t warps);

/* The running path is about to wait at a barrier. */
void note_absent_lanes(struct warp *warp);
/* Some lanes of the warp have exited at `exit`, while threads of the block may wait for them. */
void check_exit_beside_barrier(struct warp *warp, const struct op *exit);

#endif
