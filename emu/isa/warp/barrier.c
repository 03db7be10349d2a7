#include "emu/isa/warp/barrier.h"

#include "emu/isa/warp/barrier_divergence.h"
#include "emu/state/fault.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"

static uint32_t operand(const struct warp *warp, const struct path *path, uint32_t source)
{
    return row(warp, path->at->s[source])[first_lane(path->lanes)];
}

static void observe(struct warp *warp, const struct path *path, enum sync_kind kind, uint32_t id)
{
    if (warp->launch->observers)
        observe_sync(&(struct warp_sync){
            .kind = kind, .warp = warp, .insn = path->at->insn, .lanes = path->lanes, .barrier = id});
}

static void write_reduction(struct warp *warp, const struct path *path, const struct barrier *barrier)
{
    const enum ptx_operation operation = path->at->insn->ptx.modifiers.operation;
    const bool truth = operation == PTX_AND ? barrier->in_favour == barrier->voters : barrier->in_favour != 0;
    if (operation == PTX_POPC)
        fill_row(warp, path->at->d[0], barrier->in_favour, path->lanes);
    else
        set_predicate(warp, path->at->d[0], truth ? ALL_LANES : 0, path->lanes);
}

static bool is_full(const struct block *block, const struct barrier *barrier)
{
    const bool all_wait = barrier->waiting == block->live;
    if (!barrier->expected)
        return all_wait;
    /* Warps that have exited count as arrived, but only once no other can come. */
    const uint32_t exited = all_wait ? block->warp_count - count_lanes(block->live) : 0;
    return barrier->arrivals + exited >= barrier->expected;
}

static void complete_if_full(struct block *block, uint32_t id)
{
    struct barrier *barrier = &block->barriers[id];
    if (!is_full(block, barrier))
        return;
    if (barrier->waiting)
        check_warps_share_barrier(block, barrier->waiting);
    EACH_LANE (index, barrier->waiting) {
        struct warp *warp = block->warps[index];
        uint32_t lanes = 0;
        for (const struct path *path = warp->waiting; path < warp->waiting + warp->waiting_count; path++) {
            if (path->wait != WAIT_BARRIER || operand(warp, path, SOURCE_BARRIER) != id)
                continue;
            if (path->at->insn->result_count)
                write_reduction(warp, path, barrier);
            observe(warp, path, SYNC_BARRIER_LEAVE, id);
            lanes |= path->lanes;
        }
        warp->arrived = false;
        warp_release(warp, lanes);
    }
    *barrier = (struct barrier){0};
    block->busy_barriers &= ~(1u << id);
}

void barrier_recount(struct block *block)
{
    EACH_LANE (id, block->busy_barriers)
        complete_if_full(block, id);
}

void barrier_settle(struct warp *warp)
{
    const struct path *first = warp->waiting, *end = first + warp->waiting_count;
    uint32_t lanes = 0;
    for (const struct path *path = first; path < end; path++) {
        if (path->wait != WAIT_BARRIER ||
            operand(warp, path, SOURCE_BARRIER) != operand(warp, first, SOURCE_BARRIER))
            return;
        lanes |= path->lanes;
    }
    if (lanes != warp->live || warp->arrived)
        return;
    if (warp->waiting_count > 1)
        check_lanes_share_barrier(warp);

    struct block *block = warp->block;
    const uint32_t id = operand(warp, first, SOURCE_BARRIER);
    struct barrier *barrier = &block->barriers[id];
    barrier->arrivals++;
    barrier->expected = operand(warp, first, SOURCE_THREADS) / WARP_SIZE;
    block->busy_barriers |= 1u << id;
    uint32_t passing = 0;
    for (const struct path *path = first; path < end; path++) {
        if (path->at->insn->result_count) {
            barrier->voters += count_lanes(path->lanes);
            barrier->in_favour += count_lanes(path->lanes & predicate(warp, path->at->s[SOURCE_VOTE]));
        }
        if (path->at->insn->ptx.opcode == OP_bar_arrive)
            passing |= path->lanes;
        observe(warp, path, SYNC_BARRIER_ARRIVE, id);
    }
    if (passing)
        warp_release(warp, passing);
    if (passing != lanes) {
        warp->arrived = true;
        barrier->waiting |= 1u << warp->index;
    }
    complete_if_full(block, id);
}

const struct op *exec_barrier(struct warp *warp, const struct op *op)
{
    const uint32_t lane = first_lane(warp->active);
    const uint32_t id = row(warp, op->s[SOURCE_BARRIER])[lane],
                   threads = row(warp, op->s[SOURCE_THREADS])[lane];
    if (id >= BARRIER_COUNT || threads % WARP_SIZE) {
        const struct finding finding = {.kind = FINDING_TRAP,
                                        .message = id >= BARRIER_COUNT
                                                       ? "a barrier's number is above 15"
                                                       : "a barrier's thread count is not a multiple of 32"};
        return warp_fault(warp, op, warp->active, EMU_ILLEGAL_INSTRUCTION, &finding);
    }
    note_absent_lanes(warp);
    warp_wait(warp, op, WAIT_BARRIER);
    barrier_settle(warp);
    /* Even if the barrier is complete, the warps that were first to it go first. */
    return warp->idle ? warp_switch(warp) : NULL;
}
