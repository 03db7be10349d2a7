#include "emu/isa/async/transfer.h"

#include <stdlib.h>

#include "emu/isa/warp/memory.h"
#include "emu/state/cluster.h"
#include "ptx_parser/float_format.h"

/* A program that never waits must not use up the host's memory. */
enum { MOST_PENDING = 1 << 15 };
enum { COMMONEST_SIZE = 16 };

struct transfer_queue *transfers_of_warp(const struct warp *warp, enum transfer_queue_kind kind)
{
    const struct cluster_member *member = warp->block->member;
    struct transfers *transfers = &member->cluster->transfers;
    const size_t threads = (size_t)warp->block->warp_count * WARP_SIZE;
    if (!transfers->queues) {
        transfers->queue_count = member->cluster->size * threads * QUEUE_KINDS;
        transfers->queues = must_calloc(transfers->queue_count, sizeof *transfers->queues);
    }
    transfers->used = true;
    return &transfers
                ->queues[(member->rank * QUEUE_KINDS + kind) * threads + (size_t)warp->index * WARP_SIZE];
}

struct tracker *tracker_of(const struct warp *warp, uint8_t *mbarrier)
{
    struct transfers *transfers = &warp->block->member->cluster->transfers;
    transfers->used = true;
    for (size_t i = 0; i < transfers->trackers.count; i++)
        if (transfers->trackers.items[i].mbarrier == mbarrier)
            return &transfers->trackers.items[i];
    ARRAY_PUSH(transfers->trackers, (struct tracker){.mbarrier = mbarrier});
    return &transfers->trackers.items[transfers->trackers.count - 1];
}

static void round_to_tf32(uint8_t *bytes, uint32_t size)
{
    for (uint32_t at = 0; at < size; at += sizeof(float)) {
        float value;
        memcpy(&value, bytes + at, sizeof value);
        const uint32_t bits = (uint32_t)float_encode(format_of(PTX_TF32), value, PTX_NEAREST_EVEN, false);
        memcpy(bytes + at, &bits, sizeof bits);
    }
}

/* The low bits of 16 bytes. */
static void pack_6_bits(uint8_t *to, const uint8_t *from)
{
    for (size_t half = 0; half < 2; half++) {
        uint64_t packed = 0;
        for (size_t n = 0; n < 8; n++)
            packed |= (uint64_t)(*from++ & 0x3f) << 6 * n;
        memcpy(to + 6 * half, &packed, 6);
    }
}

static void carry_out(const struct async_transfer *transfer)
{
    const uint8_t *from = transfer->from ? transfer->from : transfer->held;
    if (transfer->kind == TRANSFER_REDUCE) {
        reduce_into(transfer->to, from, transfer->size, transfer->operation, transfer->type);
        return;
    }
    if (transfer->kind == TRANSFER_PACK_6_BITS) {
        pack_6_bits(transfer->to, from);
        return;
    }
    if (transfer->taken == COMMONEST_SIZE) /* a known size takes no call */
        memmove(transfer->to, from, COMMONEST_SIZE);
    else
        memmove(transfer->to, from, transfer->taken);
    if (transfer->kind == TRANSFER_ROUND_TO_TF32)
        round_to_tf32(transfer->to, transfer->taken);
    for (uint32_t at = transfer->taken; at < transfer->size; at++)
        transfer->to[at] = (uint8_t)(transfer->fill >> at % 2 * 8);
}

static void deliver(struct transfer_queue *queue, size_t count)
{
    if (!count)
        return;
    struct async_transfer *pending = queue->pending.items;
    for (size_t i = 0; i < count; i++)
        carry_out(&pending[i]);
    queue->delivered += count;
    queue->pending.count -= count;
    if (queue->pending.count)
        memmove(pending, pending + count, queue->pending.count * sizeof *pending);
}

void make_room_for_transfer(struct transfer_queue *queue)
{
    if (queue->pending.count >= MOST_PENDING)
        deliver(queue, MOST_PENDING / 2);
    ARRAY_PUSH(queue->pending, (struct async_transfer){0});
    queue->pending.count--;
}

void deliver_groups(struct transfer_queue *queue, uint32_t kept)
{
    size_t count = 0;
    while (count < queue->pending.count && queue->groups - queue->pending.items[count].group > kept)
        count++;
    deliver(queue, count);
}

void tracker_deliver(struct tracker *tracker)
{
    deliver(&tracker->queue, tracker->queue.pending.count);
    for (size_t i = 0; i < tracker->arrivals.count; i++) {
        const struct arrival *arrival = &tracker->arrivals.items[i];
        if (arrival->after > arrival->queue->delivered)
            deliver(arrival->queue, arrival->after - arrival->queue->delivered);
    }
    tracker->bytes = 0;
    tracker->arrivals.count = 0;
}

void transfers_finish(struct transfers *transfers)
{
    if (!transfers->used)
        return;
    for (size_t i = 0; i < transfers->trackers.count; i++)
        tracker_deliver(&transfers->trackers.items[i]);
    for (size_t i = 0; i < transfers->queue_count; i++)
        deliver(&transfers->queues[i], transfers->queues[i].pending.count);
    transfers->operations.count = 0;
    transfers->used = false;
}

void transfers_free(struct transfers *transfers)
{
    for (size_t i = 0; i < transfers->trackers.count; i++) {
        free(transfers->trackers.items[i].queue.pending.items);
        free(transfers->trackers.items[i].arrivals.items);
    }
    for (size_t i = 0; i < transfers->queue_count; i++)
        free(transfers->queues[i].pending.items);
    free(transfers->trackers.items);
    free(transfers->operations.items);
    free(transfers->queues);
}
