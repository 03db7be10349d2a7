#include "emu/memory/pieces.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "emu/pieces.h"

enum { ENDED_REMEMBERED = 1024 };

struct piece {
    struct address_range range;
    const struct host_stack *declared, *retired;
};

struct emu_retired_pieces {
    ARRAY(struct piece) pieces;
    LIST_ENTRY(emu_retired_pieces) link;
};

static struct {
    pthread_rwlock_t lock;
    void *heaps, *live; /* tsearch trees of pieces */
    LIST_HEAD(, emu_retired_pieces) retired;
    struct piece ended[ENDED_REMEMBERED];
    uint64_t ended_count;
} pools = {.lock = PTHREAD_RWLOCK_INITIALIZER};

static bool holds(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* With the lock held */

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct address_range *a = left, *b = right;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

/* Any that overlaps the range. */
static struct piece *find(void *const *tree, uint64_t start, uint64_t end)
{
    struct piece *const *node =
        start < end ? tfind(&(struct address_range){start, end}, tree, compare) : NULL;
    return node ? *node : NULL;
}

static void add(void **tree, struct piece piece)
{
    struct piece *copy = must_calloc(1, sizeof *copy);
    *copy = piece;
    tsearch(copy, tree, compare);
}

static void remove_among(void **tree, struct address_range range, struct emu_retired_pieces *into,
                         const struct host_stack *caller)
{
    for (struct piece *piece; (piece = find(tree, range.start, range.end));) {
        piece->retired = caller;
        if (into)
            ARRAY_PUSH(into->pieces, *piece);
        tdelete(piece, tree, compare);
        free(piece);
    }
}

static void remove_heaps_among(struct address_range range)
{
    remove_among(&pools.heaps, range, NULL, NULL);
    remove_among(&pools.live, range, NULL, NULL);
}

static const struct piece *usable_piece_at(uint64_t address)
{
    const struct piece *live = find(&pools.live, address, address + 1);
    const struct emu_retired_pieces *retired;
    LIST_FOREACH (retired, &pools.retired, link)
        for (size_t i = 0; i < retired->pieces.count; i++)
            if (holds(retired->pieces.items[i].range, address) &&
                (!live || retired->pieces.items[i].range.end > live->range.end))
                live = &retired->pieces.items[i];
    return live;
}

/* The last piece of the heap that starts at or below the address; else the first. */
static const struct piece *nearest_piece(struct address_range heap, uint64_t address)
{
    const struct piece *nearest = NULL;
    for (const struct piece *piece;
         (piece = find(&pools.live, nearest ? nearest->range.end : heap.start, address + 1));)
        nearest = piece;
    if (nearest)
        return nearest;
    for (const struct piece *piece;
         (piece = find(&pools.live, address, nearest ? nearest->range.start : heap.end));)
        nearest = piece;
    return nearest;
}

static const struct piece *ended_piece_at(uint64_t address)
{
    for (uint64_t age = 1; age <= min_u64(pools.ended_count, ENDED_REMEMBERED); age++) {
        const struct piece *piece = &pools.ended[(pools.ended_count - age) % ENDED_REMEMBERED];
        if (holds(piece->range, address))
            return piece;
    }
    return NULL;
}

/* Declarations */

void emu_declare_heap(uint64_t start, uint64_t size)
{
    struct buffer *buffer = buffer_at(start);
    if (!size || !buffer || !buffer_is_live(buffer) || !buffer_holds(buffer, start, size))
        return;
    pthread_rwlock_wrlock(&pools.lock);
    if (!buffer->has_pieces) /* any there are of an earlier buffer */
        remove_heaps_among((struct address_range){buffer->is.start, buffer->is.start + buffer->is.size});
    if (!find(&pools.heaps, start, start + size))
        add(&pools.heaps, (struct piece){.range = {start, start + size}});
    buffer->has_pieces = true;
    pthread_rwlock_unlock(&pools.lock);
}

void emu_withdraw_heap(uint64_t start)
{
    pthread_rwlock_wrlock(&pools.lock);
    const struct piece *heap = find(&pools.heaps, start, start + 1);
    if (heap && heap->range.start == start)
        remove_heaps_among(heap->range);
    pthread_rwlock_unlock(&pools.lock);
}

void emu_declare_piece(uint64_t start, uint64_t size, const struct host_stack *caller)
{
    pthread_rwlock_wrlock(&pools.lock);
    const struct piece *heap = find(&pools.heaps, start, start + 1);
    if (heap && size && size <= heap->range.end - start && !find(&pools.live, start, start + size))
        add(&pools.live, (struct piece){.range = {start, start + size}, .declared = caller});
    pthread_rwlock_unlock(&pools.lock);
}

/* Of the member of the tree that starts there, or with 0 of all. */
static struct emu_retired_pieces *retire(void *const *tree, uint64_t start, const struct host_stack *caller)
{
    struct emu_retired_pieces *retired = must_calloc(1, sizeof *retired);
    pthread_rwlock_wrlock(&pools.lock);
    const struct piece *named = find(tree, start, start + 1);
    if (!start || (named && named->range.start == start))
        remove_among(&pools.live, start ? named->range : (struct address_range){0, UINT64_MAX}, retired,
                     caller);
    LIST_INSERT_HEAD(&pools.retired, retired, link);
    pthread_rwlock_unlock(&pools.lock);
    return retired;
}

struct emu_retired_pieces *emu_retire_piece(uint64_t start, const struct host_stack *caller)
{
    return retire(&pools.live, start ? start : UINT64_MAX, caller);
}

struct emu_retired_pieces *emu_retire_heap_pieces(uint64_t start, const struct host_stack *caller)
{
    return retire(&pools.heaps, start, caller);
}

void emu_end_pieces(struct emu_retired_pieces *retired)
{
    pthread_rwlock_wrlock(&pools.lock);
    LIST_REMOVE(retired, link);
    for (size_t i = 0; i < retired->pieces.count; i++)
        pools.ended[pools.ended_count++ % ENDED_REMEMBERED] = retired->pieces.items[i];
    pthread_rwlock_unlock(&pools.lock);
    free(retired->pieces.items);
    free(retired);
}

/* Questions */

struct address_range piece_around(const struct buffer *buffer, uint64_t address)
{
    struct address_range range = {buffer->is.start, buffer->is.start + buffer->is.size};
    pthread_rwlock_rdlock(&pools.lock);
    if (find(&pools.heaps, address, address + 1)) {
        const struct piece *piece = usable_piece_at(address);
        range = piece ? piece->range : (struct address_range){0};
    } else {
        for (const struct piece *heap; (heap = find(&pools.heaps, range.start, range.end));)
            *(heap->range.start > address ? &range.end : &range.start) =
                heap->range.start > address ? heap->range.start : heap->range.end;
    }
    pthread_rwlock_unlock(&pools.lock);
    return range;
}

bool covers_heap(uint64_t address, uint64_t size)
{
    pthread_rwlock_rdlock(&pools.lock);
    const struct piece *heap = find(&pools.heaps, address, address + size);
    const bool covers = heap && address <= heap->range.start && address + size >= heap->range.end;
    pthread_rwlock_unlock(&pools.lock);
    return covers;
}

enum finding_kind piece_describe(const struct buffer *buffer, uint64_t address,
                                 struct finding_buffer *description)
{
    buffer_describe(buffer, description);
    pthread_rwlock_rdlock(&pools.lock);
    const struct piece *heap = find(&pools.heaps, address, address + 1), *piece = usable_piece_at(address);
    const struct piece *ended = piece ? NULL : ended_piece_at(address);
    if (ended && find(&pools.live, ended->range.start, ended->range.start + 1))
        ended = NULL; /* it has shrunk, or a smaller one has its place */
    if (!piece)
        piece = ended || !heap ? ended : nearest_piece(heap->range, address);
    if (piece)
        *description = (struct finding_buffer){.noun = "piece of a pool",
                                               .start = piece->range.start,
                                               .size = piece->range.end - piece->range.start,
                                               .freed = ended,
                                               .allocated_on_host = piece->declared,
                                               .freed_on_host = ended ? ended->retired : NULL};
    pthread_rwlock_unlock(&pools.lock);
    return ended ? FINDING_USE_AFTER_FREE : FINDING_OUT_OF_BOUNDS;
}
