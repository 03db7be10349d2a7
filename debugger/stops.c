/* Watches each statement for a reason to stop. */
#include <string.h>

#include "debugger/names.h"
#include "debugger/state.h"
#include "emu/api/debug.h"
#include "report/wording.h"

enum { STATEMENTS_TO_CATCH_UP = 1 << 22 };

static void mark_breakpoints(struct debug_target *target, bool on)
{
    for (size_t i = 0; i < target->breakpoints.count; i++) {
        const uint64_t pc = target->breakpoints.items[i].pc;
        const struct debug_function *function = debug_function_at(target, pc);
        if (!function || pc % STATEMENT_BYTES)
            continue;
        uint8_t *marks = &function->marks[statement_at(function, pc)];
        *marks = on ? *marks | MARK_BREAKPOINT : *marks & ~MARK_BREAKPOINT;
    }
}

static void count_as_reported(struct debug_target *target, struct debug_thread thread, bool whole_warp)
{
    const struct thread_view *view = view_of(target, thread);
    if (view->lane.resident && view->state.status != DEBUG_NEW)
        view->lane.resident->reported[view->lane.warp->index] |=
            whole_warp ? view->state.lanes : 1u << view->lane.index;
}

static void take_points(struct debug_target *target, const struct debug_request *request)
{
    mark_breakpoints(target, false);
    target->breakpoints.count = target->watchpoints.count = 0;
    for (size_t i = 0; i < request->breakpoint_count; i++)
        ARRAY_PUSH(target->breakpoints, request->breakpoints[i]);
    for (size_t i = 0; i < request->watchpoint_count; i++)
        ARRAY_PUSH(target->watchpoints, request->watchpoints[i]);
    mark_breakpoints(target, true);
    target->has_watchpoints = request->watchpoint_count > 0;
    target->host_stops = request->host_stops;
}

void stops_begin(struct debug_target *target, const struct debug_request *request)
{
    struct active_request *run = &target->run;
    take_points(target, request);
    if (request->whole_warp) {
        count_as_reported(target, target->stop.thread, true);
        count_as_reported(target, request->thread, true);
    }
    const struct thread_view *view = view_of(target, request->thread);
    *run = (struct active_request){
        .request = *request, .focus = view->lane, .statements_left = STATEMENTS_TO_CATCH_UP};
    run->passed = view->lane.resident &&
                  (view->frames.items[0].is.pc % STATEMENT_BYTES || view->lane.warp == target->pinned.warp);
    const bool can_move = view->state.status > DEBUG_FAULTED || request->reverse;
    if (!can_move && request->motion != DEBUG_CATCH_UP)
        run->request.motion = DEBUG_CONTINUE;
    run->request.stay = run->request.motion != DEBUG_CONTINUE || (request->stay && can_move);
    watch_begin(target);
    target->pinned.warp = NULL;
    target->view.valid = false;
}

void stops_forget(struct debug_target *target)
{
    for (size_t i = 0; i < target->residents.count; i++)
        memset(target->residents.items[i]->reported, 0, sizeof target->residents.items[i]->reported);
    watch_begin(target);
    target->view.valid = false;
}

void stops_note(struct debug_target *target, uint64_t time, struct debug_stop stop)
{
    struct active_request *run = &target->run;
    if (run->phase == RUN_SEARCH && time < run->horizon &&
        (run->found_at == NO_TIME || time >= run->found_at)) {
        run->found_at = time;
        run->found = stop;
    } else if (run->phase == RUN_FORWARD && !target->pending.reason) {
        target->pending = stop;
    }
}

static uint32_t focus_among(const struct active_request *run, const struct warp *warp, uint32_t lanes)
{
    return warp == run->focus.warp ? lanes & 1u << run->focus.index : 0;
}

struct debug_thread stops_choose_thread(const struct debug_target *target, const struct warp *warp,
                                        uint32_t lanes)
{
    const struct active_request *run = &target->run;
    return name_lane(run->resident, warp,
                     focus_among(run, warp, lanes) ? run->focus.index : first_lane(lanes));
}

static bool holds(struct debug_target *target, const struct debug_condition *condition,
                  struct debug_thread thread)
{
    target->view.valid = false;
    return !condition->holds || condition->holds(condition->self, thread);
}

static void check_breakpoints(struct debug_target *target, const struct warp *warp, uint64_t pc)
{
    struct active_request *run = &target->run;
    uint32_t *reported = &run->resident->reported[warp->index], lanes = warp->active & ~*reported;
    if (run->request.stay)
        lanes = run->passed || run->phase == RUN_SEARCH ? focus_among(run, warp, lanes) : 0;
    while (lanes) {
        const struct debug_thread thread = stops_choose_thread(target, warp, lanes);
        const uint32_t lane = 1u << thread.index % WARP_SIZE;
        for (size_t i = 0; i < target->breakpoints.count; i++) {
            const struct debug_breakpoint *breakpoint = &target->breakpoints.items[i];
            if (breakpoint->pc != pc || !holds(target, &breakpoint->condition, thread))
                continue;
            *reported |= lane;
            stops_note(target, target->history.time,
                       (struct debug_stop){.reason = DEBUG_BREAKPOINT, .thread = thread, .point = i});
            return;
        }
        lanes &= ~lane;
    }
}

static bool step_is_over(struct debug_target *target, const struct warp *warp, uint32_t marks)
{
    struct active_request *run = &target->run;
    const bool here = focus_among(run, warp, warp->active);
    if (run->phase == RUN_SEARCH)
        return here && holds(target, &run->request.arrived, run->request.thread);
    if (run->request.motion == DEBUG_STEP_ALONE)
        return run->passed;
    if (run->request.motion == DEBUG_STEP)
        return here && run->passed && holds(target, &run->request.arrived, run->request.thread);
    return !run->statements_left-- ||
           (here && (marks & MARK_LAST || holds(target, &run->request.arrived, run->request.thread)));
}

static void check_launch(struct debug_target *target, const struct warp *warp)
{
    const struct debug_request *request = &target->run.request;
    struct launch *launch = warp->launch;
    void **has_started = &launch->tool_state[target->observer.slot];
    const bool is_entered = request->entered_kernel &&
                            is_same_function(request->entered_kernel, launch->kernel->info.function->name);
    const uint32_t kind = launch->request.library_call ? DEBUG_AT_LIBRARY_LAUNCH : DEBUG_AT_OWN_LAUNCH;
    if (!*has_started && !request->stay && (is_entered || request->launch_stops & kind))
        stops_note(target, target->history.time,
                   (struct debug_stop){.reason = DEBUG_LAUNCHED,
                                       .thread = stops_choose_thread(target, warp, warp->active)});
    *has_started = target;
}

static void look_for_stop(struct debug_target *target, const struct warp *warp, uint64_t pc, uint32_t marks)
{
    const struct active_request *run = &target->run;
    if (marks & MARK_BREAKPOINT)
        check_breakpoints(target, warp, pc);
    if (marks & MARK_ENTRY)
        check_launch(target, warp);
    if (run->request.motion != DEBUG_CONTINUE && step_is_over(target, warp, marks))
        stops_note(target, target->history.time,
                   (struct debug_stop){.reason = DEBUG_STEPPED, .thread = run->request.thread});
    if (run->phase == RUN_FORWARD && atomic_load_explicit(&target->interrupted, memory_order_relaxed))
        stops_note(target, target->history.time,
                   (struct debug_stop){.reason = DEBUG_INTERRUPTED,
                                       .thread = stops_choose_thread(target, warp, warp->active)});
}

bool stops_on_statement(void *self, struct warp *warp, const struct insn *insn)
{
    struct debug_target *target = self;
    struct active_request *run = &target->run;
    if (target->detached && !target->history.is_replaying)
        return false;
    /* A pause must not lengthen the turn, or a replay would go another way. */
    if (run->has_fuel)
        warp->fuel = run->fuel;
    run->has_fuel = false;
    run->statement = insn;

    const struct debug_function *function = function_of(target, warp, insn);
    const uint32_t marks = function->marks[insn->statement];
    if (target->watchpoints.count)
        watch_after_statement(target, warp);
    const bool turn_is_over = target->history.time == run->pause_at || run->irreversible;
    const bool may_stop = run->phase == RUN_FORWARD && !target->pending.reason;
    const bool is_searching = run->phase == RUN_SEARCH && !turn_is_over;
    if (may_stop || is_searching)
        look_for_stop(target, warp, function->start + STATEMENT_BYTES * (uint64_t)insn->statement, marks);
    if (turn_is_over || target->pending.reason)
        return true;

    target->history.time++;
    run->resident->reported[warp->index] &= ~warp->active;
    run->passed |= focus_among(run, warp, warp->active) != 0;
    run->irreversible |= (marks & MARK_IRREVERSIBLE) != 0;
    if (marks & MARK_EFFECT && target->watchpoints.count)
        watch_before_effect(target, warp, warp->active);
    if (marks & MARK_PROLOGUE && !insn->block->loop_depth)
        unassign_variables(warp, insn->routine);
    return false;
}

void stops_after_turn(struct debug_target *target, struct warp *warp)
{
    const struct active_request *run = &target->run;
    if (target->watchpoints.count && warp->state != WARP_PAUSED)
        watch_after_statement(target, warp);
    if (run->phase != RUN_FORWARD || !run->request.stay || warp != run->focus.warp)
        return;
    if (!focus_among(run, warp, warp->live))
        stops_note(target, 0,
                   (struct debug_stop){.reason = DEBUG_THREAD_ENDED, .thread = run->request.thread});
    else if (run->request.motion == DEBUG_STEP_ALONE && run->passed)
        stops_note(target, 0, (struct debug_stop){.reason = DEBUG_STEPPED, .thread = run->request.thread});
}

void stops_on_finding(void *self, struct warp *warp, const struct op *op, uint32_t lanes,
                      const struct finding *finding)
{
    struct debug_target *target = self;
    const bool follows_fault = launch_has_failed(warp->launch) && !warp->block->replaying;
    if (finding->severity != FINDING_ERROR || target->run.phase != RUN_FORWARD || follows_fault ||
        target->detached)
        return;
    struct located_finding located = locate_finding(finding);
    target->report.length = 0;
    word_finding(&target->report, &located, false);
    arena_free(&located.arena);
    const struct resident *resident = resident_of(target, warp->block);
    target->pending = (struct debug_stop){.reason = DEBUG_FINDING,
                                          .thread = name_lane(resident, warp, first_lane(lanes)),
                                          .finding = finding->kind,
                                          .report = target->report.chars};
    target->pinned.warp = warp;
    target->pinned.insn = op->insn;
    target->pinned.lanes = lanes;
}
