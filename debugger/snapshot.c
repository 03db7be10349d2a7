#include "debugger/snapshot.h"

#include <stdlib.h>
#include <string.h>

struct block_copy {
    uint8_t *bytes; /* the block, its shared memory, its warps and their marks, which lie together */
    size_t size;
    struct lane_stack *stacks[MAX_WARPS];
};

#define COPY_ARRAY(to, from)                         \
    do {                                             \
        (to).count = 0;                              \
        for (size_t at = 0; at < (from).count; at++) \
            ARRAY_PUSH(to, (from).items[at]);        \
    } while (0)

static void copy_lane_stack(struct lane_stack *to, const struct lane_stack *from)
{
    to->depth = from->depth;
    to->saved_bytes = from->saved_bytes;
    COPY_ARRAY(to->objects, from->objects);
    COPY_ARRAY(to->saved, from->saved);
    if (to->capacity < from->capacity) {
        to->bytes = must_realloc(to->bytes, from->capacity, 1);
        to->capacity = from->capacity;
    }
    if (to->capacity)
        memset(to->bytes, 0, to->capacity);
    if (from->capacity)
        memcpy(to->bytes, from->bytes, from->capacity);
}

static void copy_queue(struct transfer_queue *to, const struct transfer_queue *from)
{
    struct transfer_queue copy = *from;
    copy.pending = to->pending;
    COPY_ARRAY(copy.pending, from->pending);
    *to = copy;
}

/* The threads' queues stay where they are, since arrivals point at them. */
static void copy_transfers(struct transfers *to, const struct transfers *from)
{
    if (!to->queues && from->queues)
        to->queues = must_calloc(to->queue_count = from->queue_count, sizeof *to->queues);
    for (size_t i = 0; i < to->queue_count; i++)
        copy_queue(&to->queues[i], from->queues ? &from->queues[i] : &(struct transfer_queue){0});
    for (size_t i = 0; i < to->trackers.count; i++) {
        free(to->trackers.items[i].queue.pending.items);
        free(to->trackers.items[i].arrivals.items);
    }
    COPY_ARRAY(to->trackers, from->trackers);
    for (size_t i = 0; i < to->trackers.count; i++) {
        struct tracker *tracker = &to->trackers.items[i];
        tracker->queue = (struct transfer_queue){0};
        memset(&tracker->arrivals, 0, sizeof tracker->arrivals);
        copy_queue(&tracker->queue, &from->trackers.items[i].queue);
        COPY_ARRAY(tracker->arrivals, from->trackers.items[i].arrivals);
    }
    COPY_ARRAY(to->operations, from->operations);
    to->used = from->used;
}

/* Each keeps what it owns, and its place in the launch's list. */
static void copy_cluster(struct cluster *to, const struct cluster *from)
{
    struct cluster header = *from;
    header.link = to->link;
    header.transfers = to->transfers;
    *to = header;
    copy_transfers(&to->transfers, &from->transfers);
    for (uint32_t rank = 0; rank < from->size; rank++) {
        struct tensor_memory *own = to->members[rank].tensor_memory;
        const struct tensor_memory *given = from->members[rank].tensor_memory;
        if (given)
            own = memcpy(own ? own : must_realloc(NULL, 1, sizeof *own), given, sizeof *own);
        else if (own)
            own->allocator = (struct tensor_allocator){0};
        to->members[rank] = from->members[rank];
        to->members[rank].tensor_memory = own;
    }
}

static void take_block(struct block_copy *copy, const struct block *block)
{
    const uint8_t *end = (uint8_t *)block->warps[block->warp_count - 1] + block->launch->kernel->warp_bytes;
    const struct marks *marks = block->warps[0]->marks;
    end = marks ? (const uint8_t *)mark_of(marks, end) : end;
    copy->size = (size_t)(end - (const uint8_t *)block);
    copy->bytes = memcpy(must_realloc(NULL, copy->size, 1), block, copy->size);
    for (uint32_t i = 0; i < block->warp_count; i++) {
        if (!block->warps[i]->stacks)
            continue;
        copy->stacks[i] = must_calloc(WARP_SIZE, sizeof(struct lane_stack));
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            copy_lane_stack(&copy->stacks[i][lane], &block->warps[i]->stacks[lane]);
    }
}

/* The init check's shadows of registers are not kept, so every register then counts as having a value. */
static void restore_block(struct block *block, const struct block_copy *copy)
{
    struct warp_shadow *shadows[MAX_WARPS] = {0};
    struct lane_stack *stacks[MAX_WARPS] = {0};
    for (uint32_t i = 0; i < block->warp_count; i++) {
        stacks[i] = block->warps[i]->stacks;
        shadows[i] = block->warps[i]->shadow;
    }
    memcpy(block, copy->bytes, copy->size);
    for (uint32_t i = 0; i < block->warp_count; i++) {
        block->warps[i]->stacks = stacks[i];
        block->warps[i]->shadow = shadows[i];
        block->warps[i]->shadowed = false;
        for (uint32_t lane = 0; stacks[i] && lane < WARP_SIZE; lane++)
            copy_lane_stack(&stacks[i][lane],
                            copy->stacks[i] ? &copy->stacks[i][lane] : &(struct lane_stack){0});
    }
}

struct snapshot *snapshot_take(struct cluster *cluster)
{
    struct snapshot *snapshot = must_calloc(1, sizeof *snapshot);
    snapshot->cluster = cluster;
    snapshot->bytes = sizeof *cluster + cluster->size * sizeof *cluster->members;
    snapshot->copy = must_calloc(1, snapshot->bytes);
    copy_cluster(snapshot->copy, cluster);
    snapshot->blocks = must_calloc(cluster->size, sizeof *snapshot->blocks);
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        take_block(&snapshot->blocks[rank], cluster->members[rank].block);
        snapshot->bytes += snapshot->blocks[rank].size +
                           (cluster->members[rank].tensor_memory ? sizeof(struct tensor_memory) : 0);
    }
    return snapshot;
}

void snapshot_restore(const struct snapshot *snapshot)
{
    copy_cluster(snapshot->cluster, snapshot->copy);
    for (uint32_t rank = 0; rank < snapshot->copy->size; rank++)
        restore_block(snapshot->copy->members[rank].block, &snapshot->blocks[rank]);
}

void snapshot_free(struct snapshot *snapshot)
{
    for (struct block_copy *block = snapshot->blocks; block < snapshot->blocks + snapshot->copy->size;
         block++) {
        for (uint32_t i = 0; i < MAX_WARPS; i++) {
            for (uint32_t lane = 0; block->stacks[i] && lane < WARP_SIZE; lane++)
                lane_stack_free(&block->stacks[i][lane]);
            free(block->stacks[i]);
        }
        free(block->bytes);
    }
    for (uint32_t rank = 0; rank < snapshot->copy->size; rank++)
        free(snapshot->copy->members[rank].tensor_memory);
    transfers_free(&snapshot->copy->transfers);
    free(snapshot->blocks);
    free(snapshot->copy);
    free(snapshot);
}
