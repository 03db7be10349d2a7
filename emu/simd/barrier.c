/* __syncthreads() as it usually is: whole warps, and all of the block. */
#include "emu/isa/warp/barrier.h"

#include "emu/simd/simd.h"
#include "emu/state/block.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"

/* Whether each waits on one path, at this op. */
INLINE bool wait_simply(const struct block *block, uint32_t warps, const struct op *op)
{
    EACH_LANE (index, warps) {
        const struct warp *warp = block->warps[index];
        if (warp->waiting_count != 1 || warp->ready_count || warp->waiting->at != op)
            return false;
    }
    return true;
}

INLINE void release(struct warp *warp, const struct op *barrier, uint32_t lanes)
{
    warp->ready[0] = (struct path){barrier + 1, lanes, WAIT_NONE};
    warp->ready_count = 1;
    warp->waiting_count = 0;
    warp->arrived = false;
}

HANDLER(sync_threads)
{
    struct block *block = warp->block;
    struct barrier *barrier = &block->barriers[op->barrier];
    const uint32_t waiting = barrier->waiting | 1u << warp->index;
    if (warp->idle || barrier->expected ||
        (waiting == block->live && !wait_simply(block, barrier->waiting, op)))
        return exec_barrier(warp, op);
    if (waiting == block->live) {
        if (warp->launch->observers)
            observe_sync(
                &(struct warp_sync){SYNC_BLOCK, warp, op->insn, warp->active, .barrier = op->barrier});
        EACH_LANE (index, barrier->waiting)
            release(block->warps[index], block->warps[index]->waiting->at,
                    block->warps[index]->waiting->lanes);
        release(warp, op, warp->active);
        block->runnable |= waiting;
        block->busy_barriers &= ~(1u << op->barrier);
        *barrier = (struct barrier){0};
    } else {
        warp->waiting[warp->waiting_count++] = (struct path){op, warp->active, WAIT_BARRIER};
        warp->arrived = true;
        barrier->arrivals++;
        barrier->waiting = waiting;
        block->busy_barriers |= 1u << op->barrier;
    }
    warp->active = 0;
    return NULL;
}

void VARIANT(vectorize_barrier)(struct op *op)
{
    if (!is_plain_barrier(op->insn))
        return;
    op->run = sync_threads;
    op->barrier = op->insn->sources[SOURCE_BARRIER]->constant;
}
