#include "emu/sched/block_deadlock.h"

#include <string.h>

#include "emu/isa/async/mbarrier.h"
#include "emu/isa/async/operations.h"
#include "emu/isa/tcgen05/tcgen05.h"
#include "emu/isa/warp/collective.h"
#include "emu/isa/warp/register_pool.h"
#include "emu/state/cluster.h"
#include "emu/state/fault.h"

enum { MOST_WAITS_LISTED = 8, MOST_STALLS_LISTED = 16 };

void list_barrier_waits(const struct block *block, struct text *out)
{
    uint32_t listed = 0;
    EACH_LANE (index, block->live) {
        const struct warp *warp = block->warps[index];
        for (uint32_t i = 0; i < warp->waiting_count && listed < MOST_WAITS_LISTED; i++) {
            const struct path *path = &warp->waiting[i];
            if (path->wait != WAIT_BARRIER)
                continue;
            listed++;
            const uint32_t lane = first_lane(path->lanes);
            const uint32_t threads = row(warp, path->at->s[SOURCE_THREADS])[lane];
            text_printf(out, "%swarp %u, lanes 0x%08x, waits at barrier %u for ", out->length ? "\n" : "",
                        index, path->lanes, row(warp, path->at->s[SOURCE_BARRIER])[lane]);
            if (threads)
                text_printf(out, "%u threads at ", threads);
            else
                text_printf(out, "the whole block at ");
            describe_calls(out, warp, path->lanes, path->at->insn);
        }
    }
}

void resolve_block_deadlock(struct block *block)
{
    EACH_LANE (index, block->live) {
        if (collective_abandon_absent(block->warps[index]))
            return;
    }
    struct warp *warp = block->warps[first_lane(block->live)];
    struct text detail = {0};
    list_barrier_waits(block, &detail);
    const struct finding finding = {.kind = FINDING_DEADLOCK,
                                    .message =
                                        "deadlock: every thread waits at a barrier that cannot complete",
                                    .detail = detail.chars};
    warp_fault(warp, warp->waiting[0].at, warp->waiting[0].lanes, EMU_LAUNCH_FAILURE, &finding);
    text_free(&detail);
}

static void describe_stall(struct text *out, const struct warp *warp, const struct stall *stall)
{
    describe_calls(out, warp, stall->lanes, stall->at->insn);
    text_printf(out, " for ");
    if (stall->mbarrier)
        mbarrier_describe_wait(out, warp, stall->mbarrier);
    else if (stall->at->insn->ptx.opcode == OP_setmaxnreg)
        register_pool_describe_wait(out, warp, stall->at);
    else if (stall->at->insn->ptx.opcode == OP_tcgen05_alloc ||
             stall->at->insn->ptx.opcode == OP_tcgen05_dealloc)
        describe_allocation_wait(out, warp);
    else
        text_printf(out, "the cluster's barrier");
}

static bool stalls_alike(const struct cluster_member *member, uint32_t index, const char *wait)
{
    if (index >= MAX_WARPS || !(member->stalled_warps >> index & 1))
        return false;
    struct text own = {0};
    describe_stall(&own, member->block->warps[index], &member->stalls[index]);
    const bool alike = !strcmp(own.chars, wait);
    text_free(&own);
    return alike;
}

/* Neighbours that wait alike share a line, so that each role of a warp-specialised kernel gets one. */
void list_stalls(const struct cluster *cluster, struct text *out)
{
    uint32_t listed = 0;
    for (const struct cluster_member *member = cluster->members; member < cluster->members + cluster->size;
         member++) {
        for (uint32_t rest = member->running ? member->stalled_warps : 0; rest && listed < MOST_STALLS_LISTED;
             listed++) {
            const uint32_t first = first_lane(rest);
            struct text wait = {0};
            describe_stall(&wait, member->block->warps[first], &member->stalls[first]);
            uint32_t last = first;
            while (stalls_alike(member, last + 1, wait.chars))
                last++;
            rest &= ~1u << last;
            text_printf(out, "%s", out->length ? "\n" : "");
            if (cluster->size > 1)
                text_printf(out, "rank %u, ", member->rank);
            if (first == last)
                text_printf(out, "warp %u waits at %s", first, wait.chars);
            else
                text_printf(out, "warps %u to %u wait at %s", first, last, wait.chars);
            text_free(&wait);
        }
    }
}

void report_cluster_deadlock(const struct cluster *cluster)
{
    const struct cluster_member *member = cluster->members;
    while (!member->running)
        member++;
    const uint32_t index = first_lane(member->stalled_warps);
    struct text detail = {0};
    list_stalls(cluster, &detail);
    list_barrier_waits(member->block, &detail);
    const struct tensor_operation *uncommitted = find_uncommitted(cluster);
    if (uncommitted) {
        text_printf(&detail, "\nno tcgen05.commit follows the operation at ");
        describe_place(&detail, uncommitted->warp, 1u << uncommitted->lane, uncommitted->insn);
        text_printf(&detail, "; the thread that issues it must commit it to an mbarrier");
    }
    const struct finding finding = {.kind = FINDING_DEADLOCK,
                                    .message =
                                        "deadlock: every thread waits at a barrier that cannot complete",
                                    .detail = detail.chars};
    warp_fault(member->block->warps[index], member->stalls[index].at, member->stalls[index].lanes,
               EMU_LAUNCH_FAILURE, &finding);
    text_free(&detail);
}
