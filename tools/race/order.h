/* Happens-before among the threads of a launch.
 *
 * The commonest orders need only an epoch: all that a block did before its latest full barrier, and all that
 * a warp did before its lanes last met. Any other is carried by clocks, which a thread holds together with
 * its block, together with its warp, or alone. */
#ifndef TOOLS_RACE_ORDER_H
#define TOOLS_RACE_ORDER_H

#include "tools/race/clock.h"
#include "tools/race/record.h"

/* How far a release or an acquire reaches. Within a launch, device and system scope are alike. */
enum level { LEVEL_BLOCK, LEVEL_CLUSTER, LEVEL_GRID, LEVELS };

enum slot {
    SLOT_KNOWN,    /* happens before what the thread does now */
    SLOT_TICKETED, /* released to a counter from which it has taken a ticket */
    SLOT_SEEN,     /* was done before a flag was set that it has read, whether or not with fences */
    SLOT_READ,     /* for each level: released to flags that it has read, for a fence to acquire */
    SLOT_FENCED = SLOT_READ + LEVELS, /* for each level: what its strong writes release */
    SLOTS = SLOT_FENCED + LEVELS
};

/* The vector clocks that a thread, a warp or a block holds. */
struct view {
    struct clock *slots[SLOTS];
};

void view_join(struct view *into, const struct view *from);
void view_clear(struct view *view);

enum { LANE_BITS = 5, WARPGROUP_THREADS = 128, REMEMBERED_PREDECESSORS = 16 };

struct warp_order {
    uint32_t synced_at; /* the epoch when all its lanes last synchronised */
    uint32_t lanes_with_views;
    /* Each lane has waited for its own cp.async before this epoch, and the others do not know yet; or 0. */
    uint32_t copies_awaited;
    bool remembers;
    uintptr_t polled_from, polled_to; /* where the host has what it last polled */
    /* Records, less their lanes and bytes, that clocks have shown to precede all its lanes. */
    record predecessors[REMEMBERED_PREDECESSORS];
    struct view common, lanes[WARP_SIZE];
};

struct block_order {
    struct range_supply *supply;
    struct epoch_range range;
    uint32_t now;
    uint32_t since;     /* every epoch from this one until now is its own */
    uint32_t synced_at; /* the epoch of its latest full barrier */
    bool now_is_used, has_views, has_polled;
    uint32_t warp_count;
    uint32_t shared_stored_at;                   /* the epoch of its latest ordinary store there */
    uint32_t shared_fenced_at, global_fenced_at; /* those of its latest proxy fences */
    const struct insn *latest_barrier;
    const struct insn *mispaired[2]; /* barriers that have released each other's warps; or NULL */
    struct warp_order *warps;
    struct view common, barriers[BARRIER_COUNT];
};

/* Some lanes of a warp. */
struct lane_group {
    struct block_order *block;
    uint32_t warp, lanes, live;
};

/* An agent is a thread or an asynchronous copy: one entry of a vector clock. `which` is a thread, or for a
 * copy that signals an mbarrier, that mbarrier. */
static inline uint64_t agent_number(uint32_t block, enum agent_kind kind, uint32_t which)
{
    return (uint64_t)block << 24 | (uint64_t)kind << 20 | which;
}

static inline uint64_t first_agent_of(const struct lane_group *group, enum agent_kind kind)
{
    return agent_number(group->block->range.block, kind, group->warp * WARP_SIZE);
}

/* The storage is zeroed, or has served another block of the launch. */
void order_begin_block(struct block_order *order, struct range_supply *supply, const struct block *block);
void order_free(struct block_order *order);

/* An epoch that is later than all the block's accesses so far, and no later than any to come. */
uint32_t order_tick(struct block_order *block);

static inline bool order_holds(const struct block_order *block, uint32_t thread, enum slot slot,
                               uint64_t agent, uint32_t epoch)
{
    const struct warp_order *warp = &block->warps[thread / WARP_SIZE];
    return block->has_views && (clock_knows(block->common.slots[slot], agent, epoch) ||
                                clock_knows(warp->common.slots[slot], agent, epoch) ||
                                clock_knows(warp->lanes[thread % WARP_SIZE].slots[slot], agent, epoch));
}

/* Whether all lanes of a warp know of 1 << bits agents. May be false though they do. */
static inline bool order_warp_knows(const struct block_order *block, uint32_t warp, uint64_t first,
                                    uint32_t bits, uint32_t epoch)
{
    return clock_knows_all(block->common.slots[SLOT_KNOWN], first, bits, epoch) ||
           clock_knows_all(block->warps[warp].common.slots[SLOT_KNOWN], first, bits, epoch);
}

/* Adds to *into what any of the group holds in a slot. */
void order_gather(struct clock **into, const struct lane_group *group, enum slot slot);
/* Adds all that happens before what the group does next. */
void order_gather_predecessors(struct clock **into, const struct lane_group *group);
/* Adds what the group brings to a barrier. */
void order_gather_view(struct view *into, const struct lane_group *group);

void order_learn(const struct lane_group *group, enum slot slot, struct clock *clock);
void order_learn_view(const struct lane_group *group, const struct view *view);

void order_meet_in_warp(const struct lane_group *group, uint32_t members);
void order_meet_in_block(struct block_order *order);
void order_arrive_at_barrier(const struct lane_group *group, const struct block *block, uint32_t barrier);
void order_leave_barrier(const struct lane_group *group, const struct block *block, uint32_t barrier,
                         const struct insn *insn);

#endif
