#include "tools/race/order.h"

#include <stdlib.h>
#include <string.h>

void view_join(struct view *into, const struct view *from)
{
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        if (from->slots[slot])
            clock_join(&into->slots[slot], from->slots[slot]);
}

void view_clear(struct view *view)
{
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        if (view->slots[slot])
            clock_clear(&view->slots[slot]);
}

static void view_move(struct view *into, struct view *from)
{
    view_join(into, from);
    view_clear(from);
}

static void add_awaited_copies(struct clock **into, const struct lane_group *group)
{
    const uint32_t epoch = group->block->warps[group->warp].copies_awaited;
    if (epoch)
        clock_advance_lanes(into, first_agent_of(group, AGENT_COPY), group->lanes, epoch);
}

static void merge_lane_views(struct block_order *block, uint32_t index)
{
    struct warp_order *warp = &block->warps[index];
    add_awaited_copies(&warp->common.slots[SLOT_KNOWN], &(struct lane_group){block, index, ALL_LANES, 0});
    warp->copies_awaited = 0;
    EACH_LANE (lane, warp->lanes_with_views)
        view_move(&warp->common, &warp->lanes[lane]);
    warp->lanes_with_views = 0;
}

static void clear_views(struct block_order *block)
{
    if (!block->has_views)
        return;
    for (struct warp_order *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        EACH_LANE (lane, warp->lanes_with_views)
            view_clear(&warp->lanes[lane]);
        view_clear(&warp->common);
        warp->lanes_with_views = warp->copies_awaited = 0;
        if (warp->remembers)
            memset(warp->predecessors, 0, sizeof warp->predecessors);
        warp->remembers = false;
    }
    for (uint32_t barrier = 0; barrier < BARRIER_COUNT; barrier++)
        view_clear(&block->barriers[barrier]);
    view_clear(&block->common);
    block->has_views = false;
}

/* Epochs */

static void take_range(struct block_order *block)
{
    const uint32_t start = supply_take(block->supply, block->range) * EPOCHS_PER_RANGE;
    if (start != block->now)
        block->since = block->now = start;
}

void order_begin_block(struct block_order *order, struct range_supply *supply, const struct block *block)
{
    if (!order->warps)
        order->warps = must_calloc(block->warp_count, sizeof *order->warps);
    order->warp_count = block->warp_count;
    order->supply = supply;
    order->mispaired[0] = NULL;
    clear_views(order);
    order->range = (struct epoch_range){supply->launch, supply->next, (uint32_t)block->index};
    take_range(order);
    order->synced_at = order->since = order->now;
    order->now_is_used = order->has_polled = false;
}

void order_free(struct block_order *order)
{
    clear_views(order);
    free(order->warps);
}

uint32_t order_tick(struct block_order *block)
{
    if (block->now_is_used && ++block->now % EPOCHS_PER_RANGE == 0)
        take_range(block);
    block->now_is_used = false;
    return block->now;
}

/* Releasing and acquiring */

void order_gather(struct clock **into, const struct lane_group *group, enum slot slot)
{
    const struct warp_order *warp = &group->block->warps[group->warp];
    clock_join(into, group->block->common.slots[slot]);
    clock_join(into, warp->common.slots[slot]);
    EACH_LANE (lane, group->lanes & warp->lanes_with_views)
        clock_join(into, warp->lanes[lane].slots[slot]);
}

void order_gather_predecessors(struct clock **into, const struct lane_group *group)
{
    struct block_order *block = group->block;
    const uint64_t first = first_agent_of(group, AGENT_THREAD);
    struct clock *own = NULL;
    clock_advance(&own, agent_number(block->range.block, AGENT_THREAD, 0), THREAD_BITS, block->synced_at);
    if (block->warps[group->warp].synced_at > block->synced_at)
        clock_advance_lanes(&own, first, ALL_LANES, block->warps[group->warp].synced_at);
    clock_advance_lanes(&own, first, group->lanes, order_tick(block));
    add_awaited_copies(&own, group);
    order_gather(into, group, SLOT_KNOWN);
    /* Otherwise a missing fence after a ticket, which is only a warning, would cause errors downstream. */
    order_gather(into, group, SLOT_TICKETED);
    clock_join(into, own);
    clock_clear(&own);
}

void order_gather_view(struct view *into, const struct lane_group *group)
{
    order_gather_predecessors(&into->slots[SLOT_KNOWN], group);
    for (uint32_t slot = SLOT_KNOWN + 1; slot < SLOTS; slot++)
        order_gather(&into->slots[slot], group, slot);
}

void order_learn(const struct lane_group *group, enum slot slot, struct clock *clock)
{
    struct warp_order *warp = &group->block->warps[group->warp];
    if (!clock || clock == group->block->common.slots[slot] || clock == warp->common.slots[slot])
        return;
    group->block->has_views = true;
    if (!(group->live & ~group->lanes)) {
        clock_join(&warp->common.slots[slot], clock);
        return;
    }
    warp->lanes_with_views |= group->lanes;
    EACH_LANE (lane, group->lanes)
        clock_join(&warp->lanes[lane].slots[slot], clock);
}

void order_learn_view(const struct lane_group *group, const struct view *view)
{
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        order_learn(group, slot, view->slots[slot]);
}

/* Barriers. Threads that have exited count as having arrived. */

void order_meet_in_warp(const struct lane_group *group, uint32_t members)
{
    struct warp_order *warp = &group->block->warps[group->warp];
    const uint32_t present = group->lanes | (members & ~group->live), now = order_tick(group->block);
    if (present == ALL_LANES) {
        warp->synced_at = now;
        if (group->block->has_views)
            merge_lane_views(group->block, group->warp);
        return;
    }
    struct view shared = {0};
    EACH_LANE (lane, present & warp->lanes_with_views)
        view_join(&shared, &warp->lanes[lane]);
    clock_advance_lanes(&shared.slots[SLOT_KNOWN], first_agent_of(group, AGENT_THREAD), present, now);
    add_awaited_copies(&shared.slots[SLOT_KNOWN],
                       &(struct lane_group){group->block, group->warp, present, 0});
    order_learn_view(group, &shared);
    view_clear(&shared);
}

void order_arrive_at_barrier(const struct lane_group *group, const struct block *block, uint32_t barrier)
{
    if (!block->barriers[barrier].expected)
        return;
    struct view *arrived = &group->block->barriers[barrier];
    if (block->barriers[barrier].arrivals == 1)
        view_clear(arrived);
    order_gather_view(arrived, &(struct lane_group){group->block, group->warp, ALL_LANES, group->live});
    group->block->has_views = true;
}

static bool is_full(const struct block *block, const struct barrier *barrier)
{
    return !barrier->expected || barrier->arrivals < barrier->expected ||
           count_lanes(barrier->waiting) == block->warp_count;
}

static void note_place_of_barrier(struct block_order *order, const struct insn *insn, bool is_first)
{
    if (is_first) {
        order->latest_barrier = insn;
    } else if (!order->mispaired[0] && ptx_has(&insn->ptx, M_ALIGNED) &&
               statement_of(insn) != statement_of(order->latest_barrier)) {
        order->mispaired[0] = order->latest_barrier;
        order->mispaired[1] = insn;
    }
}

void order_leave_barrier(const struct lane_group *group, const struct block *block, uint32_t barrier,
                         const struct insn *insn)
{
    struct block_order *order = group->block;
    if (!is_full(block, &block->barriers[barrier])) {
        order_learn_view(group, &order->barriers[barrier]);
        return;
    }
    const bool is_first = group->warp == first_lane(block->barriers[barrier].waiting);
    if (is_first)
        order_meet_in_block(order);
    if (!block->barriers[barrier].expected)
        note_place_of_barrier(order, insn, is_first);
}

void order_meet_in_block(struct block_order *order)
{
    order->synced_at = order_tick(order);
    for (uint32_t i = 0; order->has_views && i < order->warp_count; i++) {
        merge_lane_views(order, i);
        view_move(&order->common, &order->warps[i].common);
    }
}
