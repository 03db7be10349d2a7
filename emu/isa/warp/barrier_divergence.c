#include "emu/isa/warp/barrier_divergence.h"

#include <stdlib.h>
#include <string.h>

#include "emu/state/fault.h"
#include "emu/state/launch.h"
#include "report/source_text.h"

static bool is_for_whole_block(const struct warp *warp, const struct path *path)
{
    return path->wait == WAIT_BARRIER && !row(warp, path->at->s[SOURCE_THREADS])[first_lane(path->lanes)];
}

static bool is_unreported(const struct path *path)
{
    return !was_reported(path->at->insn, FINDING_BARRIER_DIVERGENCE);
}

static void report(struct warp *warp, const struct path *path, enum finding_severity severity,
                   const char *message, const char *detail)
{
    const struct finding finding = {
        .kind = FINDING_BARRIER_DIVERGENCE, .severity = severity, .message = message, .detail = detail};
    warp_report(warp, path->at, path->lanes, &finding);
}

/* Different barriers */

void check_lanes_share_barrier(struct warp *warp)
{
    const struct path *first = warp->waiting;
    if (!is_unreported(first) || !ptx_has(&first->at->insn->ptx, M_ALIGNED))
        return;
    for (const struct path *path = first + 1; path < first + warp->waiting_count; path++) {
        if (statement_of(path->at->insn) == statement_of(first->at->insn) ||
            !ptx_has(&path->at->insn->ptx, M_ALIGNED))
            continue;
        struct text detail = {0};
        text_printf(&detail, "lanes 0x%08x of the warp are here, while lanes 0x%08x wait at ", first->lanes,
                    path->lanes);
        describe_place(&detail, warp, path->lanes, path->at->insn);
        report(warp, first, FINDING_ERROR, "a barrier is reached by only part of a warp", detail.chars);
        text_free(&detail);
        return;
    }
}

/* Warp-specialised kernels meet from different places on purpose, but at numbered or unaligned barriers. */
static bool waits_at_syncthreads(const struct warp *warp)
{
    const struct path *path = warp->waiting;
    return is_for_whole_block(warp, path) && ptx_has(&path->at->insn->ptx, M_ALIGNED) &&
           !row(warp, path->at->s[SOURCE_BARRIER])[first_lane(path->lanes)];
}

void check_warps_share_barrier(const struct block *block, uint32_t warps)
{
    struct warp *first = block->warps[first_lane(warps)];
    if (!waits_at_syncthreads(first) || !is_unreported(first->waiting))
        return;
    EACH_LANE (index, warps) {
        const struct warp *other = block->warps[index];
        if (other->waiting->at == first->waiting->at || !waits_at_syncthreads(other))
            continue;
        struct text here = {0}, there = {0}, detail = {0};
        describe_calls(&here, first, first->waiting->lanes, first->waiting->at->insn);
        describe_calls(&there, other, other->waiting->lanes, other->waiting->at->insn);
        text_printf(&detail,
                    "warp %u is here, while warp %u waits at %s\na card pairs them, but CUDA leaves that "
                    "undefined: make the condition the same for the whole block",
                    first->index, index, there.chars);
        /* A compiler may copy one barrier into both sides of a branch. */
        if (strcmp(here.chars, there.chars) != 0)
            report(first, first->waiting, FINDING_WARNING, "the warps of a block wait at different barriers",
                   detail.chars);
        text_free(&here);
        text_free(&there);
        text_free(&detail);
    }
}

/* Skipped barriers. Threads that exit early count as having arrived, so what tells a mistake is that they
 * first rejoin the code after the barrier, and store something there. */

/* The routine whose blocks hold it. */
static const struct routine *host_routine(const struct insn *insn)
{
    return (insn->inlined ? insn->inlined->call : insn)->routine;
}

/* The call through which a path came to that routine; NULL for the kernel, or if it is recursive. */
static const struct insn *call_of(const struct warp *warp, const struct path *path,
                                  const struct routine *routine)
{
    if (!routine->link || routine->recursive)
        return NULL;
    return warp->launch->kernel->ops[row(warp, routine->link->at)[first_lane(path->lanes)]].insn;
}

/* The number of the first block from `least` on that every way from `from` passes: a post-dominator, found
 * from the layout. It is the count of blocks if that lies in the caller, and more if some way exits. */
static size_t rejoining_block(const struct routine *routine, uint32_t from, uint32_t least)
{
    size_t lowest = from, next = from, reached_back = from, farthest = least;
    while (next < routine->blocks.count && (next < farthest || next == from || reached_back < lowest)) {
        const struct basic_block *block = routine->blocks.items[reached_back < lowest ? --lowest : next++];
        const enum insn_kind end = terminator_of(block)->kind;
        if (end == INSN_EXIT || end == INSN_EXIT_IF)
            return SIZE_MAX;
        if (end == INSN_RETURN)
            farthest = routine->blocks.count;
        for (uint32_t i = 0; i < block->successor_count; i++) {
            farthest = max_u64(farthest, block->successors[i]->number);
            reached_back = min_u64(reached_back, block->successors[i]->number);
        }
    }
    return next;
}

/* What the code after some place holds. */
struct tail {
    bool stores, branches;
};

static void scan_tail(struct tail *tail, const struct routine *routine, size_t first_block,
                      const struct insn *after)
{
    for (size_t number = first_block; number < routine->blocks.count; number++) {
        const struct basic_block *block = routine->blocks.items[number];
        for (uint32_t i = 0; i < block->insn_count; i++) {
            const struct insn *insn = block->insns[i];
            const bool writes = insn->kind == INSN_STORE || insn->kind == INSN_ATOMIC;
            tail->stores |=
                !after && (insn->kind == INSN_CALL || (writes && insn->ptx.modifiers.space != PTX_LOCAL));
            tail->branches |= !after && (insn->kind == INSN_BRANCH || insn->kind == INSN_EXIT_IF);
            after = insn == after ? NULL : after;
        }
    }
}

/* The code that a waiting path and the threads that were at `elsewhere` will both run. */
static struct tail common_tail(const struct warp *warp, const struct path *path, const struct insn *elsewhere)
{
    struct tail tail = {0};
    const struct routine *routine = host_routine(elsewhere);
    const struct insn *waiting = path->at->insn;
    while (waiting && host_routine(waiting) != routine)
        waiting = call_of(warp, path, host_routine(waiting));
    if (!waiting)
        return tail;
    const uint32_t from = waiting->block->number, to = elsewhere->block->number;
    if (from == to && waiting->kind == INSN_CALL)
        scan_tail(&tail, routine, from, waiting);
    else if (from < to && rejoining_block(routine, from, to) != SIZE_MAX)
        scan_tail(&tail, routine, rejoining_block(routine, from, to), NULL);
    else
        return tail;
    for (const struct insn *call; (call = call_of(warp, path, routine));) {
        routine = host_routine(call);
        scan_tail(&tail, routine, call->block->number, call);
    }
    return tail;
}

enum early_return { RETURN_ABSENT, RETURN_PRESENT, RETURN_UNKNOWN };

/* nvcc merges the store of `if (c) { out[i] = 0; return; }` with the function's last, which leaves the same
 * PTX as a skipped barrier. Only the source tells the two apart. */
static enum early_return find_return_before(const struct warp *warp, const struct path *path)
{
    struct finding_frame frames[MOST_LANE_FRAMES];
    const size_t count = lane_frames(warp, first_lane(path->lanes), path->at->insn, frames);
    for (const struct finding_frame *frame = finding_user_frame(frames, count); frame < frames + count;
         frame++) {
        bool at_start = false;
        for (uint32_t number = frame->line; number && !at_start; number--) {
            char *line = frame->in_ptx ? NULL : source_line_copy(frame->file, number);
            if (!line)
                return RETURN_UNKNOWN;
            const bool returns = strstr(line, "return");
            at_start = strstr(line, "__global__") || strstr(line, "__device__");
            free(line);
            if (returns)
                return RETURN_PRESENT;
        }
    }
    return RETURN_ABSENT;
}

static void report_skipped(struct warp *warp, const struct path *path, struct tail tail, uint32_t absent_warp)
{
    const enum early_return early = tail.branches ? RETURN_ABSENT : find_return_before(warp, path);
    if (early == RETURN_PRESENT) {
        ((struct insn *)path->at->insn)->reported |= 1u << FINDING_BARRIER_DIVERGENCE;
        return;
    }
    struct text detail = {0};
    text_printf(&detail,
                "threads of warp %u did not come here, and ran the code that follows; only those that exit "
                "may stay away\nmove the barrier out of the condition, or give all threads as many turns of "
                "the loop",
                absent_warp);
    report(warp, path, early == RETURN_ABSENT ? FINDING_ERROR : FINDING_WARNING,
           "some threads skip a barrier and go on working", detail.chars);
    text_free(&detail);
}

void note_absent_lanes(struct warp *warp)
{
    /* The path that runs last is the one that the others would have to join. */
    warp->absent_at = warp->ready_count ? warp->ready[0].at : NULL;
    warp->events_at_barrier = warp->block->outside_events;
}

static void check_absent_lanes(struct warp *warp)
{
    const struct path *path = warp->waiting;
    if (path->lanes != warp->live || !is_for_whole_block(warp, path) || warp->arrived || !warp->absent_at ||
        warp->events_at_barrier == warp->block->outside_events || !is_unreported(path))
        return;
    const struct tail tail = common_tail(warp, path, warp->absent_at->insn);
    if (tail.stores)
        report_skipped(warp, path, tail, warp->index);
}

/* Where a whole warp has been is not recorded, except that it has run the block in which it exits. */
static void check_absent_warp(const struct warp *gone, const struct insn *exit)
{
    const struct block *block = gone->block;
    const struct routine *routine = host_routine(exit);
    if (!block->barriers[0].waiting || exit->block->number + 1 != routine->blocks.count)
        return;
    struct warp *warp = block->warps[first_lane(block->barriers[0].waiting)];
    struct tail own = {0};
    scan_tail(&own, routine, exit->block->number, NULL);
    if (own.stores && is_for_whole_block(warp, warp->waiting) && is_unreported(warp->waiting) &&
        common_tail(warp, warp->waiting, exit).stores)
        report_skipped(warp, warp->waiting, own, gone->index);
}

void check_exit_beside_barrier(struct warp *warp, const struct op *exit)
{
    if (!warp->live)
        check_absent_warp(warp, exit->insn);
    else if (warp->waiting_count)
        check_absent_lanes(warp);
}
