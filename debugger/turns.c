/* Chooses the warp to run. A replay takes the one that the history recorded. Otherwise the focus runs for as
 * long as it can, and only then the warp that the scheduler offers. */
#include "debugger/state.h"

static bool has_ended(const struct cluster *cluster)
{
    for (uint32_t rank = 0; rank < cluster->size; rank++)
        if (cluster->members[rank].block->live)
            return false;
    return true;
}

void turns_run_warp(struct debug_target *target, struct warp *warp, uint64_t pause_at)
{
    struct active_request *run = &target->run;
    run->resident = resident_of(target, warp->block);
    run->resident->has_run = true;
    run->has_fuel = warp->state == WARP_PAUSED;
    run->fuel = warp->fuel;
    run->pause_at = pause_at;
    run->irreversible = false;
    if (target->watchpoints.count) /* it may be waking in a statement that waits for a copy */
        watch_before_effect(target, warp, warp->ready_count ? warp->ready[warp->ready_count - 1].lanes : 0);
    block_run_warp(warp);
    if (has_ended(
            warp->block->member->cluster)) /* as the scheduler would, but where it is watched and replayed */
        transfers_finish(&warp->block->member->cluster->transfers);
    stops_after_turn(target, warp);
}

static void run_and_record(struct debug_target *target, struct warp *warp)
{
    struct history *history = &target->history;
    if (target->detached) {
        block_run_warp(warp);
        return;
    }
    history_before_turn(history, warp->block, &target->residents);
    turns_run_warp(target, warp, NO_TIME);
    history_after_turn(history, warp);
    if (target->run.irreversible)
        history_restart(history);
}

bool turns_serve(struct debug_target *target)
{
    bool stopped = false;
    for (;;) {
        if (target->pending.reason) {
            target_report(target);
            stopped = true;
        } else if (target->run.request.reverse) {
            replay_go_back(target);
        } else if (target->history.is_replaying) {
            replay_go_on(target);
        } else {
            return stopped;
        }
    }
}

/* While the chosen thread's block has not begun, the others pretend to spin, so that the scheduler starts
 * more. */
static bool awaits_focus(struct debug_target *target)
{
    enum { COST_OF_A_TURN = 16 };
    struct active_request *run = &target->run;
    if (run->request.motion != DEBUG_CATCH_UP || run->focus.resident)
        return false;
    run->focus = find_lane(target, run->request.thread);
    if (!run->focus.resident && run->statements_left < COST_OF_A_TURN)
        target->pending = (struct debug_stop){.reason = DEBUG_STEPPED, .thread = run->request.thread};
    run->statements_left -= min_u64(run->statements_left, COST_OF_A_TURN);
    return !run->focus.resident;
}

/* A block that was started early, to reach a chosen thread, must not run before the blocks that precede it.
 */
static bool would_overtake(const struct debug_target *target, const struct resident *resident)
{
    for (size_t i = 0; !resident->has_run && target->residents.items[i] != resident; i++) {
        const struct resident *older = target->residents.items[i];
        if (!older->has_run && older->launch == resident->launch)
            return true;
    }
    return false;
}

/* The focus, or a warp of its block that the scheduler will not offer soon. */
static struct warp *preferred_warp(const struct debug_target *target, const struct warp *offered,
                                   uint32_t spinning)
{
    struct warp *focus = target->run.focus.warp;
    if (!focus || (launch_has_failed(focus->launch) && !target->run.request.stay))
        return NULL;
    const uint32_t warps = focus->block->runnable & ~spinning;
    if (warps >> focus->index & 1)
        return focus;
    return warps && focus->block != offered->block ? focus->block->warps[first_lane(warps)] : NULL;
}

static bool take_turn(struct debug_target *target, struct warp *offered)
{
    for (uint32_t spinning = 0;;) {
        if (turns_serve(target))
            spinning = 0;
        if (awaits_focus(target)) {
            if (target->pending.reason)
                continue;
            return true;
        }
        struct warp *warp = preferred_warp(target, offered, spinning);
        if (!warp && !can_run(offered))
            return false;
        if (!warp && would_overtake(target, resident_of(target, offered->block)))
            return true;
        warp = warp ? warp : offered;
        run_and_record(target, warp);
        if (warp == offered && !target->pending.reason && warp->state != WARP_PAUSED)
            return warp->state == WARP_SPINNING;
        if (warp->state == WARP_SPINNING)
            spinning |= 1u << warp->index;
    }
}

bool turns_take(void *self, struct warp *offered)
{
    target_enter(self);
    const bool spinning = take_turn(self, offered);
    target_leave(self);
    return spinning;
}

void turns_on_stall(void *self, struct block *block)
{
    struct debug_target *target = self;
    target_enter(target);
    /* Lanes have been released outside any turn, which a replay would not repeat. */
    if (!launch_has_failed(block->launch))
        history_restart(&target->history);
    turns_serve(target);
    target_leave(target);
}
