#include "emu/isa/async/copy.h"

#include <string.h>

#include "emu/isa/async/mbarrier.h"
#include "emu/isa/warp/effect.h"
#include "emu/memory/access.h"
#include "emu/memory/marked_memory.h"
#include "emu/state/cluster.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"
#include "emu/state/seed.h"
#include "report/progress.h"

enum { BULK_ALIGNMENT = 16 };

const struct op *exec_cp_async(struct warp *warp, const struct op *op)
{
    EACH_LANE (lane, warp->active) {
        const uint32_t size = source_row(warp, op, COPY_SIZE)[lane],
                       taken = source_row(warp, op, COPY_MORE)[lane];
        if (taken > size)
            return fault_illegal(warp, op, lane, FINDING_TRAP, "a copy of %u bytes is told to read %u", size,
                                 taken);
        const struct extent to = {source_pair(warp, op, COPY_TO, lane), size, size, INTENT_WRITE, PTX_SHARED},
                            from = {source_pair(warp, op, COPY_FROM, lane), taken, size, INTENT_READ,
                                    PTX_GLOBAL};
        struct async_transfer transfer = {
            .to = reach_extent(warp, op, lane, &to), .size = size, .taken = taken};
        if (!transfer.to || (taken && !(transfer.from = reach_extent(warp, op, lane, &from))))
            return NULL;
        follow_copy(warp, op, lane, to.address, from.address, &transfer);
        add_transfer(transfers_of(warp, lane, QUEUE_PLAIN), &transfer);
    }
    return op + 1;
}

/* The sources are constants. */
static void observe_group(enum sync_kind kind, struct warp *warp, const struct op *op)
{
    const uint32_t lane = first_lane(warp->active);
    observe_sync(&(struct warp_sync){kind, warp, op->insn, warp->active, source_row(warp, op, 0)[lane],
                                     .kept = source_row(warp, op, 1)[lane]});
}

const struct op *exec_commit_group(struct warp *warp, const struct op *op)
{
    struct transfer_queue *queues =
        transfers_of_warp(warp, source_row(warp, op, 0)[first_lane(warp->active)]);
    EACH_LANE (lane, warp->active)
        queues[lane].groups++;
    observe_group(SYNC_GROUP_COMMIT, warp, op);
    return op + 1;
}

const struct op *exec_wait_group(struct warp *warp, const struct op *op)
{
    struct transfer_queue *queues =
        transfers_of_warp(warp, source_row(warp, op, 0)[first_lane(warp->active)]);
    const uint32_t *kept = source_row(warp, op, 1);
    EACH_LANE (lane, warp->active)
        if (queues[lane].pending.count)
            deliver_groups(&queues[lane], kept[lane]);
    observe_group(SYNC_GROUP_WAIT, warp, op);
    return op + 1;
}

static bool issue_signalled(struct delivery *delivery, uint64_t mbarrier, bool (*issue)(struct delivery *))
{
    struct tracker *tracker = mbarrier_tracker(delivery->warp, delivery->op, delivery->lane, mbarrier);
    if (!tracker)
        return false;
    delivery->queue = &tracker->queue;
    observe_phase(SYNC_COPY_SIGNALS, delivery->warp, delivery->op, 1u << delivery->lane, tracker->mbarrier);
    const bool issued = issue(delivery);
    tracker->bytes += delivery->bytes;
    return issued;
}

static bool issue_multicast(const struct delivery *delivery, uint64_t mbarrier, uint32_t ranks,
                            bool (*issue)(struct delivery *))
{
    const uint32_t named =
        mbarrier & REMOTE_BIT ? (uint32_t)mbarrier >> RANK_SHIFT : delivery->warp->block->member->rank;
    EACH_LANE (rank, ranks) {
        const uint32_t signalled = delivery->op->insn->plan.copy->paired ? (rank & ~1u) | (named & 1) : rank;
        struct delivery remote = *delivery;
        remote.to = address_in_rank(delivery->to, rank);
        if (!issue_signalled(&remote, address_in_rank(mbarrier, signalled), issue))
            return false;
    }
    return true;
}

static bool issue_for_lane(struct warp *warp, const struct op *op, uint32_t lane,
                           bool (*issue)(struct delivery *))
{
    const struct ptx_instruction *ptx = &op->insn->ptx;
    const struct copy_plan *plan = op->insn->plan.copy;
    const uint64_t mbarrier = source_pair(warp, op, COPY_MBARRIER, lane);
    struct delivery delivery = {
        .warp = warp,
        .op = op,
        .lane = lane,
        .to = source_pair(warp, op, COPY_TO, lane),
        .from = source_pair(warp, op, COPY_FROM, lane),
        .pattern = {.kind = ptx_has(ptx, M_ARITHMETIC | M_LOGIC) ? TRANSFER_REDUCE : TRANSFER_COPY,
                    .operation = ptx->modifiers.operation,
                    .type = ptx->type}};
    if (plan->to == PTX_GLOBAL) {
        delivery.queue = transfers_of(warp, lane, QUEUE_BULK);
        return issue(&delivery);
    }
    if (!plan->multicast)
        return issue_signalled(&delivery, mbarrier, issue);
    return issue_multicast(&delivery, mbarrier, (uint16_t)source_row(warp, op, COPY_BLOCKS)[lane], issue);
}

const struct op *for_each_delivery(struct warp *warp, const struct op *op, bool (*issue)(struct delivery *))
{
    EACH_LANE (lane, warp->active) {
        if (!issue_for_lane(warp, op, lane, issue))
            return NULL;
    }
    return op + 1;
}

static bool issue_part(struct delivery *d, uint32_t offset, uint32_t size)
{
    const struct copy_plan *plan = d->op->insn->plan.copy;
    const uint32_t align = offset % BULK_ALIGNMENT ? 1 : BULK_ALIGNMENT;
    const struct extent to = {d->to + offset, size, align, INTENT_WRITE, plan->to},
                        from = {d->from + offset, size, align, INTENT_READ, plan->from};
    struct async_transfer transfer = d->pattern;
    if (!(transfer.to = reach_extent(d->warp, d->op, d->lane, &to)) ||
        !(transfer.from = reach_extent(d->warp, d->op, d->lane, &from)))
        return false;
    d->bytes += transfer.size = transfer.taken = size;
    follow_copy(d->warp, d->op, d->lane, to.address, from.address, &transfer);
    add_transfer(d->queue, &transfer);
    return true;
}

/* Each run of chosen bytes is a copy of its own, so that the checks see no others. */
static bool issue_masked(struct delivery *d, uint32_t size)
{
    for (uint32_t chunk = 0; chunk < size; chunk += BULK_ALIGNMENT) {
        for (uint32_t rest = (uint16_t)source_row(d->warp, d->op, COPY_MORE)[d->lane]; rest;) {
            const uint32_t first = first_lane(rest), count = first_lane(~(rest >> first));
            if (!issue_part(d, chunk + first, count))
                return false;
            rest &= UINT32_MAX << (first + count);
        }
    }
    return true;
}

static bool issue_bulk(struct delivery *d)
{
    const uint32_t size = source_row(d->warp, d->op, COPY_SIZE)[d->lane];
    if (size % BULK_ALIGNMENT)
        return fault_illegal(d->warp, d->op, d->lane, FINDING_MISALIGNED,
                             "a bulk copy of %u bytes, which is not a multiple of 16", size);
    if (!d->op->insn->plan.copy->has_byte_mask)
        return !size || issue_part(d, 0, size);
    if ((d->to | d->from) % BULK_ALIGNMENT || size > OFFSET_MASK)
        return issue_part(d, 0, size); /* which says what is wrong */
    return issue_masked(d, size);
}

const struct op *exec_bulk_copy(struct warp *warp, const struct op *op)
{
    return for_each_delivery(warp, op, issue_bulk);
}

static bool issue_store(struct delivery *d)
{
    const uint32_t size = source_row(d->warp, d->op, COPY_SIZE)[d->lane];
    struct async_transfer transfer = d->pattern;
    transfer.to =
        reach_extent(d->warp, d->op, d->lane, &(struct extent){d->to, size, size, INTENT_WRITE, PTX_SHARED});
    if (!transfer.to)
        return false;
    for (uint32_t at = 0; at < size; at += 4)
        memcpy(transfer.held + at, &source_row(d->warp, d->op, COPY_MORE + at / 4)[d->lane], 4);
    d->bytes = transfer.size = transfer.taken = size;
    add_transfer(d->queue, &transfer);
    return true;
}

const struct op *exec_st_async(struct warp *warp, const struct op *op)
{
    return for_each_delivery(warp, op, issue_store);
}

const struct op *exec_st_bulk(struct warp *warp, const struct op *op)
{
    EACH_LANE (lane, warp->active) {
        const struct extent extent = {source_pair(warp, op, COPY_TO, lane),
                                      source_row(warp, op, COPY_SIZE)[lane], sizeof(uint64_t), INTENT_WRITE,
                                      PTX_SHARED};
        if (extent.size % extent.align)
            return fault_illegal(warp, op, lane, FINDING_MISALIGNED,
                                 "st.bulk of %u bytes, which is not a multiple of 8", (uint32_t)extent.size);
        if (!extent.size)
            continue;
        uint8_t *bytes = reach_extent(warp, op, lane, &extent);
        if (!bytes)
            return NULL;
        memset(bytes, 0, extent.size);
    }
    return op + 1;
}

/* Takes the cluster that a worker would have started next. */
static void cancel_cluster(struct launch *launch, uint32_t response[RESPONSE_WORDS])
{
    const uint64_t turn = atomic_fetch_add(&launch->next_cluster, 1);
    response[RESPONSE_IS_CANCELED] = turn < launch->cluster_count;
    if (!response[RESPONSE_IS_CANCELED])
        return;
    split_index(cluster_block_index(launch, cluster_in_turn(launch, turn), 0), launch->request.grid,
                response);
    progress_add(launch->progress, launch->cluster_size);
}

static bool issue_response(struct delivery *d)
{
    struct async_transfer transfer = d->pattern;
    transfer.to =
        reach_extent(d->warp, d->op, d->lane,
                     &(struct extent){d->to, transfer.size, transfer.size, INTENT_WRITE, PTX_SHARED});
    if (!transfer.to)
        return false;
    d->bytes = transfer.size;
    add_transfer(d->queue, &transfer);
    return true;
}

const struct op *exec_try_cancel(struct warp *warp, const struct op *op)
{
    EACH_LANE (lane, warp->active) {
        uint32_t response[RESPONSE_WORDS] = {0};
        cancel_cluster(warp->launch, response);
        struct delivery d = {warp, op, lane, source_pair(warp, op, COPY_TO, lane),
                             .pattern = {.size = sizeof response, .taken = sizeof response}};
        memcpy(d.pattern.held, response, sizeof response);
        const uint64_t mbarrier = source_pair(warp, op, COPY_MBARRIER, lane);
        if (op->insn->plan.copy->multicast
                ? !issue_multicast(&d, mbarrier, (1u << warp->launch->cluster_size) - 1, issue_response)
                : !issue_signalled(&d, mbarrier, issue_response))
            return NULL;
    }
    return op + 1;
}
