#include "debugger/history.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BYTES = 512 << 20,
    RECENT_WORDS = 1 << 16,
    /* A step back replays one segment. They grow with the history, so that there are never many. */
    SHORTEST_SEGMENT = 1 << 16,
    SEGMENTS_PER_HISTORY = 16,
    SNAPSHOT_BYTES_PER_STATEMENT = 64,
};

struct old_word {
    uint8_t *at;
    uint32_t size, before, after;
};

static struct segment *last_segment(const struct history *history)
{
    return history->segments.count ? &history->segments.items[history->segments.count - 1] : NULL;
}

static void free_segment(struct segment *segment)
{
    for (size_t i = 0; i < segment->snapshots.count; i++)
        snapshot_free(segment->snapshots.items[i]);
    map_free(&segment->has_snapshot);
    free((void *)segment->snapshots.items);
    free(segment->residents.items);
    free(segment->events.items);
    free(segment->old_words.items);
    *segment = (struct segment){0};
}

void history_restart(struct history *history)
{
    while (history->segments.count)
        free_segment(&history->segments.items[--history->segments.count]);
    free_segment(&history->present);
    history->is_replaying = false;
}

/* Recording */

static size_t bytes_of(const struct segment *segment)
{
    return segment->snapshot_bytes + segment->old_words.count * sizeof(struct old_word) +
           segment->events.count * sizeof(struct history_event);
}

static bool is_long_enough(const struct history *history, const struct segment *segment)
{
    const uint64_t length = history->time - segment->start,
                   whole = history->time - history->segments.items->start;
    return bytes_of(segment) - segment->snapshot_bytes > MOST_BYTES / SEGMENTS_PER_HISTORY ||
           (length > max_u64(SHORTEST_SEGMENT, whole / SEGMENTS_PER_HISTORY) &&
            length > segment->snapshot_bytes / SNAPSHOT_BYTES_PER_STATEMENT);
}

static void forget_oldest_segments(struct history *history)
{
    size_t first = history->segments.count, bytes = 0;
    while (first && (bytes += bytes_of(&history->segments.items[first - 1])) < MOST_BYTES)
        first--;
    if (!first)
        return;
    for (size_t i = 0; i < first; i++)
        free_segment(&history->segments.items[i]);
    history->segments.count -= first;
    memmove(history->segments.items, history->segments.items + first,
            history->segments.count * sizeof(struct segment));
}

static struct segment begin_segment(uint64_t time, const resident_list *residents)
{
    struct segment segment = {.start = time};
    for (size_t i = 0; i < residents->count; i++)
        ARRAY_PUSH(segment.residents, *residents->items[i]);
    return segment;
}

static bool has_snapshot(const struct segment *segment, const struct cluster *cluster)
{
    return map_get(&segment->has_snapshot, (void *)&cluster, sizeof(void *));
}

static void add_snapshot(struct segment *segment, struct cluster *cluster)
{
    struct snapshot *snapshot = snapshot_take(cluster);
    ARRAY_PUSH(segment->snapshots, snapshot);
    map_put(&segment->has_snapshot, (void *)&snapshot->cluster, sizeof(void *), snapshot);
    segment->snapshot_bytes += snapshot->bytes;
}

static void keep_destinations(struct history *history, const struct transfer_queue *queue)
{
    for (size_t i = 0; i < queue->pending.count; i++)
        history_before_write(history, queue->pending.items[i].to, queue->pending.items[i].size);
}

/* A copy's destination is kept as the copy is issued, which may have been in an earlier segment. */
static void keep_cluster(struct history *history, struct cluster *cluster)
{
    if (has_snapshot(last_segment(history), cluster))
        return;
    add_snapshot(last_segment(history), cluster);
    for (size_t i = 0; i < cluster->transfers.queue_count; i++)
        keep_destinations(history, &cluster->transfers.queues[i]);
}

void history_before_turn(struct history *history, struct block *block, const resident_list *residents)
{
    if (!last_segment(history) || is_long_enough(history, last_segment(history))) {
        forget_oldest_segments(history);
        ARRAY_PUSH(history->segments, begin_segment(history->time, residents));
    }
    last_segment(history)->knows_outcome = false;
    keep_cluster(history, block->member->cluster);
}

/* Only a word's oldest value matters, so a loop that keeps writing the same ones costs nothing. */
static void keep_word(struct history *history, uint8_t *at, uint32_t size)
{
    struct segment *segment = last_segment(history);
    uint32_t *recent = &history->recent[(uintptr_t)at / 4 % RECENT_WORDS];
    const struct old_word *seen =
        *recent < segment->old_words.count ? &segment->old_words.items[*recent] : NULL;
    if (seen && seen->at == at && seen->size == size)
        return;
    struct old_word word = {.at = at, .size = size};
    memcpy(&word.before, at, size);
    *recent = (uint32_t)segment->old_words.count;
    ARRAY_PUSH(segment->old_words, word);
}

void history_before_write(struct history *history, uint8_t *bytes, uint64_t size)
{
    if (!history->recent)
        history->recent = must_calloc(RECENT_WORDS, sizeof *history->recent);
    for (uint64_t offset = 0; offset < size; offset += 4)
        keep_word(history, bytes + offset, (uint32_t)min_u64(size - offset, 4));
}

void history_after_turn(struct history *history, struct warp *warp)
{
    struct segment *segment = last_segment(history);
    const struct history_event *last =
        segment->events.count ? &segment->events.items[segment->events.count - 1] : NULL;
    if (last && last->kind == EVENT_TURN && last->warp == warp && last->paused)
        segment->events.count--;
    ARRAY_PUSH(segment->events, (struct history_event){EVENT_TURN, warp->state == WARP_PAUSED, .warp = warp,
                                                       .end = history->time});
}

static uint64_t cluster_index_of(const struct block *block)
{
    const struct emu_launch_request *request = &block->launch->request;
    uint64_t index = 0;
    for (uint32_t axis = 3; axis--;)
        index =
            index * (request->grid[axis] / request->cluster[axis]) + block->id[axis] / request->cluster[axis];
    return index;
}

/* A cluster that has no snapshot yet will get one that shows it started. */
void history_note_block(struct history *history, struct block *block, enum block_event event)
{
    struct segment *segment = last_segment(history);
    if (!segment)
        return;
    if (event == BLOCK_ENDS)
        keep_cluster(history, block->member->cluster);
    else if (block->member->rank == 0 && has_snapshot(segment, block->member->cluster))
        ARRAY_PUSH(segment->events, (struct history_event){EVENT_CLUSTER_STARTS, .block = block,
                                                           .index = cluster_index_of(block)});
    ARRAY_PUSH(
        segment->events,
        (struct history_event){event == BLOCK_ENDS ? EVENT_BLOCK_ENDS : EVENT_BLOCK_BEGINS, .block = block});
}

/* Replaying */

static void restore_snapshots(const struct segment *segment)
{
    for (size_t i = 0; i < segment->snapshots.count; i++)
        snapshot_restore(segment->snapshots.items[i]);
}

/* The scheduler changes a cluster between turns, which a replay does not repeat. So the present is put back
 * as it was, not as the replay leaves it. */
static void leave_present(struct history *history, const resident_list *residents)
{
    free_segment(&history->present);
    history->present = begin_segment(history->time, residents);
    for (size_t i = 0; i < history->segments.count; i++) {
        const struct segment *segment = &history->segments.items[i];
        for (size_t k = 0; k < segment->snapshots.count; k++)
            if (!has_snapshot(&history->present, segment->snapshots.items[k]->cluster))
                add_snapshot(&history->present, segment->snapshots.items[k]->cluster);
    }
    history->segment = history->segments.count - 1;
    history->is_replaying = true;
}

/* The first time, memory is as at the segment's end. */
static void undo(struct segment *segment)
{
    struct old_word *words = segment->old_words.items;
    for (size_t i = 0; !segment->knows_outcome && i < segment->old_words.count; i++)
        memcpy(&words[i].after, words[i].at, words[i].size);
    segment->knows_outcome = true;
    for (size_t i = segment->old_words.count; i--;)
        memcpy(words[i].at, &words[i].before, words[i].size);
    restore_snapshots(segment);
}

void history_rewind(struct history *history, size_t segment, const resident_list *residents)
{
    if (!history->is_replaying)
        leave_present(history, residents);
    for (size_t i = history->segment + 1; i-- > segment;)
        undo(&history->segments.items[i]);
    history->segment = segment;
    history->next_event = 0;
    history->time = history->segments.items[segment].start;
}

const struct history_event *history_next_event(const struct history *history)
{
    const struct segment *segment = &history->segments.items[history->segment];
    return history->next_event < segment->events.count ? &segment->events.items[history->next_event] : NULL;
}

void history_next_segment(struct history *history)
{
    const struct segment *ended = &history->segments.items[history->segment++];
    for (size_t i = 0; i < ended->old_words.count; i++) {
        const struct old_word *word = &ended->old_words.items[i];
        memcpy(word->at, &word->after, word->size);
    }
    history->next_event = 0;
    history->is_replaying = history->segment < history->segments.count;
    const struct segment *next = history->is_replaying ? ended + 1 : &history->present;
    history->time = next->start;
    if (!history->is_replaying)
        restore_snapshots(next);
}

void history_return(struct history *history)
{
    while (history->is_replaying)
        history_next_segment(history);
}

bool history_can_branch(const struct history *history)
{
    for (size_t i = history->segment; history->is_replaying && i < history->segments.count; i++) {
        const struct segment *segment = &history->segments.items[i];
        for (size_t k = i == history->segment ? history->next_event : 0; k < segment->events.count; k++)
            if (segment->events.items[k].kind != EVENT_TURN)
                return false;
    }
    return true;
}
