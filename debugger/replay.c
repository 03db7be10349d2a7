/* Repeats the history, and goes back by that. */
#include <stdlib.h>

#include "debugger/state.h"

/* Its output was printed, and the other observers saw it, when the turn first ran. */
static void replay_warp(struct debug_target *target, struct warp *warp, uint64_t pause_at)
{
    struct launch *launch = warp->launch;
    const struct observer *observers = launch->observers;
    const struct printf_ring output = launch->output;
    struct observer alone = target->observer;
    alone.next = NULL;
    launch->observers = &alone;
    launch->output = (struct printf_ring){0};
    warp->block->replaying = true;
    turns_run_warp(target, warp, pause_at);
    warp->block->replaying = false;
    text_free(&launch->output.text);
    free(launch->output.records.items);
    launch->output = output;
    launch->observers = observers;
}

static void start_cluster_again(const struct history_event *event)
{
    struct launch *launch = event->block->launch;
    const struct observer *observers = launch->observers;
    launch->observers = &(struct observer){0};
    cluster_start(event->block->member->cluster, event->index);
    launch->observers = observers;
}

static void return_to_present(struct debug_target *target)
{
    history_return(&target->history);
    residents_restore(target, &target->history.present);
    stops_forget(target);
}

/* False once it has paused at `horizon` or at a stop, or has diverged from the record. */
static bool replay_turn(struct debug_target *target, const struct history_event *turn, uint64_t horizon)
{
    struct history *history = &target->history;
    const bool runnable = can_run(turn->warp);
    if (runnable)
        replay_warp(target, turn->warp, min_u64(turn->end, horizon));
    const bool paused = turn->warp->state == WARP_PAUSED;
    if (runnable && history->time == turn->end && paused == turn->paused)
        return true;
    if (!runnable || !paused || history->time == turn->end) {
        return_to_present(target);
        history_restart(history);
        target->pending = (struct debug_stop){.reason = DEBUG_HISTORY_LOST, .thread = some_thread(target)};
    }
    return false;
}

/* A request about one thread goes back no further than to where its block began. */
static void note_beginning(struct debug_target *target)
{
    struct active_request *run = &target->run;
    if (run->phase != RUN_SEARCH || !run->request.stay || target->history.time > run->horizon)
        return;
    run->found_at = target->history.time;
    run->found = (struct debug_stop){.reason = DEBUG_HISTORY_BEGINS, .thread = run->request.thread};
}

/* False at the end of the segment too. */
static bool replay_event(struct debug_target *target, uint64_t horizon)
{
    const struct history_event *event = history_next_event(&target->history);
    if (!event || (event->kind == EVENT_TURN && !replay_turn(target, event, horizon)))
        return false;
    if (event->kind == EVENT_CLUSTER_STARTS) {
        start_cluster_again(event);
    } else if (event->kind == EVENT_BLOCK_BEGINS) {
        residents_add(target, event->block);
        if (!target->run.focus.resident && target->run.request.reverse) {
            target->run.focus = find_lane(target, target->run.request.thread);
            if (target->run.focus.resident)
                note_beginning(target);
        }
    } else if (event->kind == EVENT_BLOCK_ENDS) {
        event->block->member->running = false;
        residents_remove(target, event->block);
    }
    target->history.next_event++;
    return true;
}

void replay_go_on(struct debug_target *target)
{
    if (history_next_event(&target->history))
        replay_event(target, NO_TIME);
    else
        history_next_segment(&target->history);
}

static void replay_segment(struct debug_target *target, size_t segment, uint64_t horizon)
{
    history_rewind(&target->history, segment, &target->residents);
    residents_restore(target, &target->history.segments.items[segment]);
    stops_forget(target);
    while (replay_event(target, horizon))
        continue;
}

/* A search replays a segment and notes its last stop before the horizon. Another replay then ends there. */
void replay_go_back(struct debug_target *target)
{
    struct active_request *run = &target->run;
    const struct history *history = &target->history;
    run->horizon = history->time;
    run->found_at = NO_TIME;
    run->found = (struct debug_stop){.reason = DEBUG_HISTORY_BEGINS};
    size_t segment = history->is_replaying ? history->segment + 1 : history->segments.count;
    run->phase = RUN_SEARCH;
    while (segment && run->found_at == NO_TIME && !target->pending.reason && !target->interrupted)
        replay_segment(target, --segment, run->horizon);
    run->phase = RUN_SEEK;
    if (history->is_replaying && segment <= history->segment && !target->pending.reason)
        replay_segment(target, segment,
                       run->found_at == NO_TIME ? history->segments.items[segment].start : run->found_at);
    if (run->found_at == NO_TIME)
        run->found = (struct debug_stop){.reason = segment ? DEBUG_INTERRUPTED : DEBUG_HISTORY_BEGINS,
                                         .thread = some_thread(target)};
    if (!target->pending.reason)
        target->pending = run->found;
    run->phase = RUN_FORWARD;
}
