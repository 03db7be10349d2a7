#include "tools/race/phases.h"

#include <stdlib.h>
#include <string.h>

#include "emu/api/tool.h"

enum { COMMITS_KEPT = 64 };

/* What a tcgen05.commit will bring to its mbarrier. */
struct pending_commit {
    const struct warp *warp;
    struct clock *clock;
};

struct phase {
    const uint8_t *place;
    uint32_t number;
    struct view open, over; /* what the arrivals of this phase bring, and those of all before it */
    struct clock *copies;   /* that will signal it */
    ARRAY(struct pending_commit) commits;
};

/* The epochs at which a lane's latest groups were committed. */
struct commit_epochs {
    uint32_t count, epochs[COMMITS_KEPT];
};

struct commits {
    struct commit_epochs of[QUEUE_KINDS][WARP_SIZE];
};

/* A warpgroup's products are one agent, for which any of its warps can wait. A card issues each for all four
 * warps at once. Here they take turns, so a group gets its epoch from the first warp to reach it. */
struct product_groups {
    uint32_t opened, epochs[COMMITS_KEPT];
    uint32_t committed[WARPGROUP_THREADS / WARP_SIZE]; /* by warp */
};

void phases_clear(struct phases *phases)
{
    if (!phases->all.count && !phases->commits && !phases->products)
        return;
    for (size_t i = 0; i < phases->all.count; i++) {
        struct phase *phase = phases->all.items[i];
        view_clear(&phase->open);
        view_clear(&phase->over);
        clock_clear(&phase->copies);
        for (size_t k = 0; k < phase->commits.count; k++)
            clock_clear(&phase->commits.items[k].clock);
        free(phase->commits.items);
        free(phase);
    }
    free((void *)phases->all.items);
    free(phases->commits);
    free(phases->products);
    map_free(&phases->by_place);
    *phases = (struct phases){0};
}

/* Barriers */

static struct phase *phase_at(struct phases *phases, const uint8_t *place)
{
    struct phase *phase = map_get(&phases->by_place, (const void *)&place, sizeof place);
    if (!phase) {
        phase = must_calloc(1, sizeof *phase);
        *phase = (struct phase){.place = place, .number = (uint32_t)phases->all.count};
        ARRAY_PUSH(phases->all, phase);
        map_put(&phases->by_place, (const void *)&phase->place, sizeof place, phase);
    }
    return phase;
}

void phases_note_exited(struct phases *phases, const struct lane_group *group)
{
    order_gather_view(&phase_at(phases, NULL)->open, group);
}

static void add_commit(struct phase *phase, const struct lane_group *group, const struct warp *warp)
{
    struct pending_commit commit = {.warp = warp};
    order_gather_predecessors(&commit.clock, group);
    clock_advance_lanes(&commit.clock, first_agent_of(group, AGENT_THREAD_PRODUCT), group->lanes,
                        order_tick(group->block));
    ARRAY_PUSH(phase->commits, commit);
}

static void land_commit(struct phase *phase, const struct warp *warp)
{
    size_t i = 0;
    while (phase->commits.items[i].warp != warp)
        i++;
    struct pending_commit *commit = &phase->commits.items[i];
    clock_join(&phase->open.slots[SLOT_KNOWN], commit->clock);
    clock_clear(&commit->clock);
    memmove(commit, commit + 1, (--phase->commits.count - i) * sizeof *commit);
}

/* Scopes are ignored here: CUTLASS signals other blocks with the default, which is the block's. */
static void note_barrier(struct phases *phases, const struct lane_group *group, const struct warp_sync *sync)
{
    struct phase *phase = phase_at(phases, sync->mbarrier);
    struct clock **arrived = &phase->open.slots[SLOT_KNOWN];
    const bool relaxed = sync->insn->ptx.modifiers.order == PTX_RELAXED;
    switch (sync->kind) {
    case SYNC_PHASE_ARRIVE:
        if (relaxed)
            order_gather(arrived, group, SLOT_FENCED);
        else
            order_gather_view(&phase->open, group);
        if (relaxed && !sync->mbarrier)
            order_gather_predecessors(&phase->open.slots[SLOT_SEEN], group);
        break;
    case SYNC_PHASE_END:
        view_join(&phase->over, &phase->open);
        view_clear(&phase->open);
        break;
    case SYNC_PHASE_PASS:
        if (relaxed)
            order_learn(group, SLOT_READ, phase->over.slots[SLOT_KNOWN]);
        else
            order_learn_view(group, &phase->over);
        break;
    case SYNC_COPY_SIGNALS:
        phases->signalled = phase->number;
        clock_advance(&phase->copies,
                      agent_number(group->block->range.block, AGENT_SIGNALLING_COPY, phase->number), 0,
                      order_tick(group->block) + 1);
        break;
    case SYNC_COPIES_TRACKED:
        clock_advance_lanes(&phase->copies, first_agent_of(group, AGENT_COPY), group->lanes,
                            order_tick(group->block));
        break;
    case SYNC_PRODUCTS_TRACKED: add_commit(phase, group, sync->warp); break;
    case SYNC_PRODUCTS_LAND: land_commit(phase, sync->warp); break;
    default: clock_join(arrived, phase->copies); clock_clear(&phase->copies);
    }
}

/* Groups */

static struct commit_epochs *commits_of(struct phases *phases, const struct warp_sync *sync)
{
    const struct block *block = sync->warp->block;
    if (!phases->commits)
        phases->commits =
            must_calloc((size_t)block->member->cluster->size * block->warp_count, sizeof *phases->commits);
    return phases->commits[block->member->rank * block->warp_count + sync->warp->index].of[sync->barrier];
}

static void commit(struct commit_epochs *lanes, const struct lane_group *group)
{
    const uint32_t now = order_tick(group->block);
    EACH_LANE (lane, group->lanes)
        lanes[lane].epochs[lanes[lane].count++ % COMMITS_KEPT] = now;
}

/* The epoch before which a lane's copies are complete. */
static uint32_t awaited_epoch(const struct commit_epochs *commits, uint32_t kept)
{
    if (commits->count <= kept)
        return 0;
    return commits->epochs[(commits->count - 1 - min_u64(kept, COMMITS_KEPT - 1)) % COMMITS_KEPT];
}

/* Lanes that have committed and waited together need no clocks of their own. */
static bool wait_in_step(const struct commit_epochs *lanes, const struct lane_group *group, uint32_t kept)
{
    const uint32_t epoch = awaited_epoch(lanes, kept);
    if (group->lanes != ALL_LANES)
        return false;
    for (uint32_t lane = 1; lane < WARP_SIZE; lane++)
        if (awaited_epoch(&lanes[lane], kept) != epoch)
            return false;
    struct warp_order *warp = &group->block->warps[group->warp];
    warp->copies_awaited = (uint32_t)max_u64(warp->copies_awaited, epoch);
    group->block->has_views = true;
    return true;
}

static void wait_for_groups(const struct commit_epochs *lanes, const struct lane_group *group,
                            const struct warp_sync *sync)
{
    const bool bulk = sync->barrier == QUEUE_BULK, only_reads = bulk && ptx_has(&sync->insn->ptx, M_READ);
    /* Each lane has waited only for its own. */
    if (!bulk && wait_in_step(lanes, group, sync->kept))
        return;
    EACH_LANE (lane, group->lanes) {
        const uint32_t epoch = awaited_epoch(&lanes[lane], sync->kept);
        if (!epoch)
            continue;
        struct clock *clock = NULL;
        clock_advance(&clock, first_agent_of(group, bulk ? AGENT_BULK_READ : AGENT_COPY) + lane, 0, epoch);
        if (bulk && !only_reads)
            clock_advance(&clock, first_agent_of(group, AGENT_BULK_WRITE) + lane, 0, epoch);
        order_learn(&(struct lane_group){group->block, group->warp, 1u << lane, group->live}, SLOT_KNOWN,
                    clock);
        clock_clear(&clock);
    }
}

/* Products */

enum { GROUP_WARPS = WARPGROUP_THREADS / WARP_SIZE, BLOCK_WARPGROUPS = MAX_WARPS / GROUP_WARPS };

/* With the group that the warp is in opened. */
static struct product_groups *products_of(struct phases *phases, struct block_order *block,
                                          const struct warp *warp)
{
    const struct cluster_member *member = warp->block->member;
    if (!phases->products)
        phases->products =
            must_calloc((size_t)member->cluster->size * BLOCK_WARPGROUPS, sizeof *phases->products);
    struct product_groups *groups =
        &phases->products[member->rank * BLOCK_WARPGROUPS + warp->index / GROUP_WARPS];
    if (groups->committed[warp->index % GROUP_WARPS] == groups->opened) {
        groups->epochs[groups->opened++ % COMMITS_KEPT] = order_tick(block);
        block->now_is_used = true;
    }
    return groups;
}

static uint32_t epoch_of_group(const struct product_groups *groups, uint32_t group)
{
    return groups
        ->epochs[max_u64(group, groups->opened - min_u64(groups->opened, COMMITS_KEPT)) % COMMITS_KEPT];
}

uint32_t phases_epoch_of_product(struct phases *phases, struct block_order *block, const struct warp *warp)
{
    const struct product_groups *groups = products_of(phases, block, warp);
    return epoch_of_group(groups, groups->committed[warp->index % GROUP_WARPS]);
}

static void wait_for_products(const struct product_groups *groups, const struct lane_group *group,
                              uint32_t kept)
{
    const uint32_t committed = groups->committed[group->warp % GROUP_WARPS];
    if (committed <= kept)
        return;
    struct clock *clock = NULL;
    clock_advance(&clock,
                  agent_number(group->block->range.block, AGENT_WARPGROUP_PRODUCT, group->warp / GROUP_WARPS),
                  0, epoch_of_group(groups, committed - 1 - kept) + 1);
    order_learn(group, SLOT_KNOWN, clock);
    clock_clear(&clock);
}

void phases_note_sync(struct phases *phases, const struct lane_group *group, const struct warp_sync *sync)
{
    switch (sync->kind) {
    case SYNC_GROUP_COMMIT: commit(commits_of(phases, sync), group); break;
    case SYNC_GROUP_WAIT: wait_for_groups(commits_of(phases, sync), group, sync); break;
    case SYNC_PRODUCTS_COMMIT:
        products_of(phases, group->block, sync->warp)->committed[group->warp % GROUP_WARPS]++;
        break;
    case SYNC_PRODUCTS_WAIT:
        wait_for_products(products_of(phases, group->block, sync->warp), group, sync->kept);
        break;
    default: note_barrier(phases, group, sync);
    }
}
