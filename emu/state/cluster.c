#include "emu/state/cluster.h"

#include "emu/state/launch.h"

uint64_t cluster_block_index(const struct launch *launch, uint64_t cluster, uint32_t rank)
{
    if (launch->cluster_size == 1)
        return cluster;
    const uint32_t *grid = launch->request.grid, *shape = launch->request.cluster;
    uint64_t index = 0, stride = 1;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const uint32_t clusters = grid[axis] / shape[axis];
        index += (cluster % clusters * shape[axis] + rank % shape[axis]) * stride;
        cluster /= clusters;
        rank /= shape[axis];
        stride *= grid[axis];
    }
    return index;
}

void cluster_note_stall(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t mbarrier)
{
    struct cluster_member *member = warp->block->member;
    struct stall *stall = &member->stalls[warp->index];
    *stall =
        (struct stall){lanes | (member->stalled_warps >> warp->index & 1 ? stall->lanes : 0), op, mbarrier};
    member->stalled_warps |= 1u << warp->index;
    warp_note_spin(warp);
}

bool cluster_has_all_arrived(const struct cluster *cluster)
{
    for (const struct cluster_member *member = cluster->members; member < cluster->members + cluster->size;
         member++) {
        EACH_LANE (index, member->block->live) {
            if (member->block->warps[index]->live & ~member->arrived[index])
                return false;
        }
    }
    return true;
}

bool cluster_barrier_holds(const struct warp *warp, uint32_t lane)
{
    const struct cluster_member *member = warp->block->member;
    return !(member->released[warp->index] >> lane & 1) && !cluster_has_all_arrived(member->cluster);
}
