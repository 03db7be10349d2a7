/* Blocks that are resident together and can reach each other's shared memory. They share one host thread.
 * In a launch without clusters, each block is a cluster of one. */
#ifndef EMU_STATE_CLUSTER_H
#define EMU_STATE_CLUSTER_H

#include <sys/queue.h>

#include "emu/state/block.h"
#include "emu/state/transfers.h"

enum { MOST_CLUSTER_BLOCKS = 16, RANK_SHIFT = 24, REMOTE_BIT = 1 << 18 };

/* A shared address that names a block has the rank where a card has it, and a bit that no offset reaches. In
 * a kernel that makes such addresses, tags end below the rank. */
#define RANK_AND_REMOTE_BITS ((uint32_t)(MOST_CLUSTER_BLOCKS - 1) << RANK_SHIFT | REMOTE_BIT)

static inline uint64_t address_without_rank(uint64_t address)
{
    return address & ~(uint64_t)RANK_AND_REMOTE_BITS;
}

static inline uint64_t address_in_rank(uint64_t address, uint32_t rank)
{
    return address_without_rank(address) | rank << RANK_SHIFT | REMOTE_BIT;
}

/* Lanes of a warp that found, in their block's latest turn, that what they wait for is not complete. */
struct stall {
    uint32_t lanes;
    const struct op *at;
    uint64_t mbarrier; /* its address; 0 for the cluster's barrier */
};

/* A block's place in its cluster. */
struct cluster_member {
    struct cluster *cluster;
    struct block *block;
    uint32_t rank;
    bool running;
    bool has_had_turn; /* since it started, or the cluster's barrier last completed */
    uint32_t stalled_warps;
    struct stall stalls[MAX_WARPS];
    uint32_t arrived[MAX_WARPS], released[MAX_WARPS]; /* lanes, at the cluster's barrier */
    struct tensor_memory *tensor_memory;              /* NULL until a block in this place asks for some */
};

struct cluster {
    struct launch *launch;
    LIST_ENTRY(cluster) link; /* among its launch's residents */
    uint32_t size;
    uint64_t events; /* counts all that could end a stall */
    bool used_barrier;
    struct transfers transfers;
    struct cluster_member members[];
};

/* Among the launch's blocks, of this rank in the cluster with this index. */
uint64_t cluster_block_index(const struct launch *launch, uint64_t cluster, uint32_t rank);

/* Gives other lanes a turn soon, and lets a wait that can never end be found. */
void cluster_note_stall(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t mbarrier);

/* At the cluster's barrier. */
bool cluster_has_all_arrived(const struct cluster *cluster);
/* Whether a wait there by this lane would not end until another thread arrives or exits. */
bool cluster_barrier_holds(const struct warp *warp, uint32_t lane);

#endif
