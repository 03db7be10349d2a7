#include "tools/race/tensor_memory.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "tools/race/race_state.h"

enum tensor_use { USE_OPERATION, USE_LOAD, USE_STORE, USE_FREE };

struct tensor_record {
    struct tensor_cells cells;
    const struct insn *insn;
    const struct warp *warp;
    uint32_t lanes;
    uint32_t epoch; /* of its warp's wait, once there has been one */
    enum tensor_use use;
    bool writes;
    bool is_closed;        /* by its warp's wait, or its thread's commit */
    bool is_fenced;        /* by its warp, before it synchronises with others */
    uint64_t fenced_warps; /* those of the pair of blocks that have fenced after synchronising with it */
};

void tensor_records_clear(struct tensor_records *records)
{
    for (size_t i = 0; i < COUNT_OF(records->quarters); i++)
        free(records->quarters[i].items);
    *records = (struct tensor_records){0};
}

static enum tensor_use use_by(const struct insn *insn)
{
    switch (insn->ptx.opcode) {
    case OP_tcgen05_ld: return USE_LOAD;
    case OP_tcgen05_st: return USE_STORE;
    case OP_tcgen05_dealloc: return USE_FREE;
    default: return USE_OPERATION;
    }
}

static uint64_t bit_in_pair(const struct warp *warp)
{
    return 1ull << (warp->block->member->rank % 2 * MAX_WARPS + warp->index);
}

/* Order */

/* One lane speaks for a warp on either side, since loads, stores and waits bring its lanes together. A
 * relaxed wait counts too: tcgen05.fence does the acquiring. */
static bool knows(const struct race_cluster *cluster, const struct lane_group *group,
                  const struct tensor_record *entry, enum agent_kind kind)
{
    const struct block_order *other = &cluster->blocks[entry->warp->block->member->rank].order;
    if (kind == AGENT_THREAD && other == group->block && entry->epoch < other->synced_at)
        return true;
    const uint64_t first = agent_number(other->range.block, kind, entry->warp->index * WARP_SIZE);
    const uint32_t knowers =
        (group->lanes & group->block->warps[group->warp].lanes_with_views) | 1u << first_lane(group->lanes);
    EACH_LANE (own, knowers)
        EACH_LANE (lane, entry->lanes)
            if (order_holds(group->block, group->warp * WARP_SIZE + own, SLOT_KNOWN, first + lane,
                            entry->epoch) ||
                order_holds(group->block, group->warp * WARP_SIZE + own, SLOT_READ, first + lane,
                            entry->epoch))
                return true;
    return false;
}

static void note_own_order(struct tensor_record *entry, const struct lane_group *group,
                           const struct insn *insn)
{
    const struct ptx_keywords *keywords = &insn->plan.tcgen05->keywords;
    if (insn->ptx.opcode == OP_tcgen05_fence) {
        entry->is_fenced |= keywords->tcgen05.fences_before;
    } else if (insn->ptx.opcode == OP_tcgen05_commit) {
        if (entry->use == USE_OPERATION && (entry->lanes & group->lanes))
            entry->is_closed = entry->is_fenced = true;
    } else if (!entry->is_closed &&
               entry->use == (keywords->tcgen05.waits_for_stores ? USE_STORE : USE_LOAD)) {
        entry->is_closed = true;
        entry->epoch = group->block->now;
        group->block->now_is_used = true;
    }
}

void note_tensor_order(struct race_cluster *cluster, const struct lane_group *group,
                       const struct warp_sync *sync)
{
    const struct insn *insn = sync->insn;
    const bool is_fence = insn->ptx.opcode == OP_tcgen05_fence,
               is_before = insn->plan.tcgen05->keywords.tcgen05.fences_before;
    const uint32_t pair = sync->warp->block->member->rank & ~1u;
    const uint64_t bit = bit_in_pair(sync->warp);
    if (insn->ptx.opcode == OP_tcgen05_wait)
        order_tick(group->block);
    for (uint32_t i = pair * TENSOR_QUARTERS; i < min_u64(pair + 2, cluster->size) * TENSOR_QUARTERS; i++) {
        const struct tensor_quarter *quarter =
            &cluster->blocks[i / TENSOR_QUARTERS].tensor_memory.quarters[i % TENSOR_QUARTERS];
        for (size_t k = 0; k < quarter->count; k++) {
            struct tensor_record *entry = &quarter->items[k];
            if (entry->warp == sync->warp)
                note_own_order(entry, group, insn);
            if (is_fence && !is_before && !(entry->fenced_warps & bit) &&
                (entry->warp == sync->warp || knows(cluster, group, entry, AGENT_THREAD)))
                entry->fenced_warps |= bit;
        }
    }
    if (is_fence && is_before) {
        struct clock *released = NULL;
        order_gather_predecessors(&released, group);
        order_learn(group, SLOT_FENCED, released);
        clock_clear(&released);
    }
}

/* Rules */

/* What a pair of accesses lacks. Nothing, if there is no remedy. */
struct verdict {
    const char *remedy;
    enum finding_severity severity;
};

struct tensor_check {
    const struct race_cluster *cluster;
    const struct lane_group *group;
    const struct tensor_access *access;
    struct tensor_record own;
};

static struct verdict judge_fences(const struct tensor_record *prior, const struct tensor_record *own,
                                   bool before, bool after, enum finding_severity severity)
{
    if (before && !prior->is_fenced)
        return (struct verdict){"barriers do not order tensor memory by themselves: the earlier thread needs "
                                "tcgen05.fence::before_thread_sync before it arrives",
                                severity};
    if (after && !(prior->fenced_warps & bit_in_pair(own->warp)))
        return (struct verdict){"barriers do not order tensor memory by themselves: this thread needs "
                                "tcgen05.fence::after_thread_sync after it has waited",
                                severity};
    return (struct verdict){0};
}

/* For an access that is known to be over. CUTLASS leaves these fences out, so only a kernel that has one of a
 * kind is held to that kind. */
static struct verdict judge_finished(const struct tensor_check *c, const struct tensor_record *prior)
{
    const struct kernel_flow *flow = &c->cluster->sites->flow;
    if (c->own.use == USE_FREE)
        return (struct verdict){0};
    return judge_fences(prior, &c->own, flow->fences_tensors_before, flow->fences_tensors_after,
                        FINDING_WARNING);
}

static struct verdict judge_operation(const struct tensor_check *c, const struct tensor_record *prior)
{
    const bool is_pipelined = c->own.use == USE_OPERATION;
    if (is_pipelined && prior->warp == c->own.warp)
        return (struct verdict){0};
    if (knows(c->cluster, c->group, prior, AGENT_THREAD_PRODUCT))
        return judge_finished(c, prior);
    if (is_pipelined && knows(c->cluster, c->group, prior, AGENT_THREAD))
        return judge_fences(prior, &c->own, true, true, FINDING_ERROR);
    return (struct verdict){
        prior->is_closed ? "the operation may still be under way: wait for the phase of the mbarrier that "
                           "its tcgen05.commit signals"
                         : "the operation may still be under way, and no barrier ends that: its own thread "
                           "must follow it with tcgen05.commit, and this one wait at that mbarrier",
        FINDING_ERROR};
}

static struct verdict judge_move(const struct tensor_check *c, const struct tensor_record *prior)
{
    const bool is_own = prior->warp == c->own.warp;
    if (!is_own && !knows(c->cluster, c->group, prior, AGENT_THREAD))
        return (struct verdict){
            "the earlier warp must pass tcgen05.wait, and then meet this one at a barrier or an mbarrier",
            FINDING_ERROR};
    if (prior->is_closed)
        return is_own ? (struct verdict){0} : judge_finished(c, prior);
    if (c->own.use == USE_FREE || (is_own && c->own.use == USE_STORE))
        return (struct verdict){0};
    if (prior->use == USE_STORE)
        return (struct verdict){"the store may still be under way, and no barrier ends that: its warp must "
                                "pass tcgen05.wait::st first",
                                FINDING_ERROR};
    return (struct verdict){"the load may still be under way, unless its registers have been used: its warp "
                            "should pass tcgen05.wait::ld first",
                            FINDING_WARNING};
}

/* Findings */

static const char *name_of(const struct tensor_record *entry)
{
    switch (entry->insn->ptx.opcode) {
    case OP_tcgen05_ld: return "read by tcgen05.ld";
    case OP_tcgen05_st: return "write by tcgen05.st";
    case OP_tcgen05_cp: return "write by tcgen05.cp";
    case OP_tcgen05_shift: return "write by tcgen05.shift";
    case OP_tcgen05_dealloc: return "release by tcgen05.dealloc";
    default: return entry->writes ? "write by tcgen05.mma" : "read by tcgen05.mma";
    }
}

static void report_tensor_race(const struct tensor_check *c, const struct tensor_record *prior,
                               struct verdict verdict)
{
    enum { MOST_FRAMES = 64 };
    const struct launch_record *launch = c->cluster->record;
    struct finding_frame frames[MOST_FRAMES];
    struct finding_other other = {
        .access = name_of(prior),
        .kernel = launch->sites->kernel->info.function->name,
        .frames = frames,
        .frame_count =
            statement_frames(prior->insn->routine->function, prior->insn->statement, frames, MOST_FRAMES)};
    split_index(prior->warp->block->index, launch->grid, other.block);
    split_index(prior->warp->index * WARP_SIZE + first_lane(prior->lanes), launch->block, other.thread);
    char message[80];
    snprintf(message, sizeof message, "race on tensor memory: %s", name_of(&c->own));
    struct text detail = {0};
    text_printf(&detail, "both have column %u of lane %u; %s",
                (uint32_t)max_u64(prior->cells.column, c->own.cells.column),
                (uint32_t)max_u64(prior->cells.lane, c->own.cells.lane), verdict.remedy);
    warp_report(c->access->warp, c->access->op, c->access->lanes,
                &(struct finding){.kind = FINDING_RACE,
                                  .severity = verdict.severity,
                                  .message = message,
                                  .detail = detail.chars,
                                  .other = &other});
    text_free(&detail);
}

/* Records */

static bool overlap(const struct tensor_cells *a, const struct tensor_cells *b)
{
    return a->column < b->column + b->column_count && b->column < a->column + a->column_count &&
           a->lane < b->lane + b->lane_count && b->lane < a->lane + a->lane_count;
}

static bool supersedes(const struct tensor_record *own, const struct tensor_record *prior)
{
    const struct tensor_cells *a = &own->cells, *b = &prior->cells;
    return (own->writes || (!prior->writes && prior->warp == own->warp && prior->use == own->use)) &&
           a->column <= b->column && b->column + b->column_count <= a->column + a->column_count &&
           a->lane <= b->lane && b->lane + b->lane_count <= a->lane + a->lane_count;
}

static void check_against(const struct tensor_check *c, struct tensor_record *prior)
{
    const struct verdict verdict =
        prior->use == USE_OPERATION ? judge_operation(c, prior) : judge_move(c, prior);
    if (verdict.remedy && !was_reported(c->own.insn, FINDING_RACE))
        report_tensor_race(c, prior, verdict);
    /* An operation that another thread's follows in the pipeline is over when that one is. */
    if (!verdict.remedy && prior->use == USE_OPERATION && c->own.use == USE_OPERATION && !prior->is_closed) {
        prior->warp = c->own.warp;
        prior->lanes = c->own.lanes;
        prior->epoch = c->own.epoch;
    }
}

void check_tensor_access(struct race_cluster *cluster, const struct lane_group *group,
                         const struct tensor_access *access)
{
    const struct insn *insn = access->op->insn;
    const struct tensor_check c = {cluster,
                                   group,
                                   access,
                                   {access->cells, insn, access->warp, access->lanes, group->block->now,
                                    use_by(insn), .writes = access->intent != INTENT_READ}};
    group->block->now_is_used = true;
    struct tensor_quarter *quarter =
        &cluster->blocks[access->cells.rank].tensor_memory.quarters[access->cells.lane / WARP_SIZE];
    size_t kept = 0;
    for (size_t i = 0; i < quarter->count; i++) {
        struct tensor_record *prior = &quarter->items[i];
        if ((prior->writes || c.own.writes) && overlap(&prior->cells, &c.own.cells))
            check_against(&c, prior);
        if (!supersedes(&c.own, prior))
            quarter->items[kept++] = *prior;
    }
    quarter->count = kept;
    if (c.own.use != USE_FREE)
        ARRAY_PUSH(*quarter, c.own);
}
