#include "emu/isa/warp/cluster_barrier.h"

#include <string.h>

#include "emu/state/cluster.h"
#include "emu/state/observer.h"

const struct op *exec_cluster_arrive(struct warp *warp, const struct op *op)
{
    struct cluster_member *member = warp->block->member;
    member->arrived[warp->index] |= warp->active;
    member->cluster->used_barrier = true;
    member->cluster->events++;
    observe_phase(SYNC_PHASE_ARRIVE, warp, op, warp->active, NULL);
    return op + 1;
}

static bool release_if_all_arrived(struct cluster *cluster)
{
    if (!cluster_has_all_arrived(cluster))
        return false;
    struct cluster_member *end = cluster->members + cluster->size;
    for (struct cluster_member *member = cluster->members; member < end; member++) {
        memcpy(member->released, member->arrived, sizeof member->released);
        memset(member->arrived, 0, sizeof member->arrived);
        member->has_had_turn = false;
    }
    cluster->events++;
    return true;
}

const struct op *exec_cluster_wait(struct warp *warp, const struct op *op)
{
    struct cluster_member *member = warp->block->member;
    uint32_t *released = &member->released[warp->index];
    if ((warp->active & ~*released) && release_if_all_arrived(member->cluster))
        observe_phase(SYNC_PHASE_END, warp, op, warp->active, NULL);
    if (warp->active & ~*released) {
        cluster_note_stall(warp, op, warp->active, 0);
        return warp_yield(warp, op);
    }
    *released &= ~warp->active;
    observe_phase(SYNC_PHASE_PASS, warp, op, warp->active, NULL);
    return op + 1;
}
