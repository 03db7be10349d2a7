/* Reads of a buffer that their launch does not write. They can race only with other work, so a line keeps
 * just which of its words the launch has read. A word that is marked already costs no lock and no store. */
#include "tools/race/check.h"

static uint64_t words_between(uint32_t first, uint32_t last)
{
    return UINT64_MAX << first & UINT64_MAX >> (LINE_WORDS - 1 - last);
}

/* What one instruction of a launch marks in one buffer. */
struct footprint_shortcut {
    struct access_shortcut shortcut;
    const struct race_launch *launch;
    const struct known_buffer *known;
    struct shadow *shadow;
    record reader;
    uint32_t place; /* the launch's in the last footprint that it changed, and so likely in the next */
    uint64_t unmarked_from; /* the launch has marked all words before this one */
};

static bool may_replace(const struct race_launch *launch, record other)
{
    return epoch_of(other) < launch->ordered_before ||
           work_follows(&launch->work, range_at(&launch->races->history, epoch_of(other))->launch->id);
}

/* Of one launch. The lowest site is kept, so that the order of reads does not show in a report. */
static void add_reader(_Atomic record *kept, record seen, record reader)
{
    record merged;
    do
        merged = min_u64(seen, reader) | ((seen | reader) & FOOTPRINT_PARTIAL);
    while (merged != seen && !atomic_compare_exchange_weak(kept, &seen, merged));
}

/* Gives the launch a place in the footprint unless it has one, and adds the words. */
static __attribute__((noinline)) bool claim(struct footprint_shortcut *s, record reader,
                                            struct footprint *footprint, uint64_t words)
{
    enum { LINES_AHEAD = 8 };
    const struct race_launch *launch = s->launch;
    __builtin_prefetch((const void *)((uintptr_t)footprint + LINES_AHEAD * sizeof *footprint), 1);
    for (uint32_t turns = 0;; spin_pause(&turns)) {
        record others[] = {footprint->readers[0], footprint->readers[1]};
        if ((others[0] | others[1]) & FOOTPRINT_CHANGING)
            continue;
        for (uint32_t i = 0; i < 2; i++) {
            if (epoch_of(others[i]) != epoch_of(reader))
                continue;
            add_reader(&footprint->readers[i], others[i], reader);
            if (words & ~footprint->words[i])
                atomic_fetch_or(&footprint->words[i], words);
            s->place = i;
            return true;
        }
        uint32_t i = others[1] < others[0];
        if (!may_replace(launch, others[i]) && !may_replace(launch, others[i ^= 1]))
            return false;
        if (!atomic_compare_exchange_strong(&footprint->readers[i], &others[i], FOOTPRINT_CHANGING))
            continue;
        atomic_store_explicit(&footprint->words[i], words, memory_order_release);
        atomic_store_explicit(&footprint->readers[i], reader, memory_order_release);
        s->place = i;
        return true;
    }
}

/* Those that the reader's launch has marked in that place; none if the line names a higher site. */
static inline uint64_t marked_words(const struct footprint *footprint, uint32_t place, record reader)
{
    const record first = record_at_epoch(epoch_of(reader)),
                 other = atomic_load_explicit(&footprint->readers[place], memory_order_acquire);
    return other - first <= (reader | FOOTPRINT_PARTIAL) - first
               ? atomic_load_explicit(&footprint->words[place], memory_order_acquire)
               : 0;
}

static inline struct footprint *footprints_around(struct shadow *shadow, uint64_t line)
{
    return atomic_load_explicit(&chunk_at(shadow, line)->footprints, memory_order_acquire);
}

static inline bool mark(struct footprint_shortcut *s, record reader, uint64_t line, uint64_t words)
{
    struct footprint *footprints = footprints_around(s->shadow, line);
    if (!footprints && !(footprints = shadow_add_footprints(s->shadow, line / CHUNK_LINES)))
        return false;
    struct footprint *footprint = &footprints[line % CHUNK_LINES];
    return !(words & ~marked_words(footprint, s->place, reader)) || claim(s, reader, footprint, words);
}

static inline bool mark_bytes(struct footprint_shortcut *s, uint64_t from, uint64_t to)
{
    const record reader = s->reader | ((from | to) % WORD_BYTES ? FOOTPRINT_PARTIAL : 0);
    const uint64_t last = (to - 1) / WORD_BYTES;
    for (uint64_t word = from / WORD_BYTES; word <= last; word = (word | (LINE_WORDS - 1)) + 1)
        if (!mark(s, reader, word / LINE_WORDS,
                  words_between(word % LINE_WORDS, min_u64(last, word | (LINE_WORDS - 1)) % LINE_WORDS)))
            return false;
    return true;
}

/* The lanes whose element neither is that of the lane before, nor follows it. */
static inline uint32_t lanes_starting_runs(const struct checked_access *access)
{
    typedef uint32_t quad __attribute__((vector_size(16), aligned(4)));
    quad starts = {1};
#pragma GCC unroll 8
    for (uint32_t lane = 0; lane < WARP_SIZE; lane += 4) {
        const uint32_t first = lane ? lane : 1;
        const quad gaps = *(const quad *)&access->offsets[first] - *(const quad *)&access->offsets[first - 1];
        starts |= ~(quad)((gaps == 0) | (gaps == access->size)) & (quad){1, 2, 4, 8} << first;
    }
    return (starts[0] | starts[1] | starts[2] | starts[3] | ~(access->lanes << 1)) & access->lanes;
}

static bool mark_runs(struct footprint_shortcut *s, const struct checked_access *access, uint32_t starts)
{
    const uint64_t base = access->base - s->shadow->origin;
    for (uint32_t ends = access->lanes & ~((access->lanes & ~starts) >> 1); starts;
         starts &= starts - 1, ends &= ends - 1)
        if (!mark_bytes(s, base + access->offsets[first_lane(starts)],
                        base + access->offsets[first_lane(ends)] + access->size))
            return false;
    return true;
}

/* For elements that are aligned to their size, and lie within so many bytes. Neighbouring lanes in one line
 * share an update; they are gathered first, since a branch on where the line changes could not be predicted.
 */
static bool mark_elements(struct footprint_shortcut *s, const struct checked_access *access, uint64_t extent)
{
    enum { FEW_RUNS = 4, FAR_APART = 2 * WARP_SIZE * LINE_BYTES };
    const uint32_t starts = access->offsets ? lanes_starting_runs(access) : ALL_LANES;
    if (count_lanes(starts) <= FEW_RUNS)
        return mark_runs(s, access, starts);
    const record reader = s->reader | (access->size < WORD_BYTES ? FOOTPRINT_PARTIAL : 0);
    const uint64_t element = words_between(0, (access->size - 1) / WORD_BYTES),
                   base = access->base - s->shadow->origin;
    const uint32_t *const offsets = access->offsets;
    if (offsets && extent > FAR_APART) {
        EACH_LANE (lane, access->lanes) {
            const uint64_t position = base + offsets[lane];
            if (!mark(s, reader, position / LINE_BYTES, element << position / WORD_BYTES % LINE_WORDS))
                return false;
        }
        return true;
    }
    uint64_t lines[WARP_SIZE + 1], words[WARP_SIZE + 1], line = UINT64_MAX, gathered = 0;
    size_t count = 0;
    EACH_LANE (lane, access->lanes) {
        const uint64_t position = base + (offsets ? offsets[lane] : lane * access->stride);
        const bool is_same = position / LINE_BYTES == line;
        count += !is_same;
        lines[count] = line = position / LINE_BYTES;
        words[count] = gathered = (gathered & -(uint64_t)is_same) | element
                                                                        << position / WORD_BYTES % LINE_WORDS;
    }
    for (size_t i = 1; i <= count; i++)
        if (!mark(s, reader, lines[i], words[i]))
            return false;
    return true;
}

static inline bool may_be_written_meanwhile(const struct footprint_shortcut *s)
{
    return s->shadow->latest_writer >= s->launch->ordered_before;
}

/* The access lies between two addresses. */
static inline bool mark_access(struct footprint_shortcut *s, const struct checked_access *access,
                               uint64_t from, uint64_t to)
{
    const bool is_dense =
        !access->offsets &&
        (!access->stride || (access->stride == access->size && are_consecutive(access->lanes)));
    return (is_dense ? mark_bytes(s, from - s->shadow->origin, to - s->shadow->origin)
                     : mark_elements(s, access, to - from)) &&
           !may_be_written_meanwhile(s);
}

/* Shortcuts */

static inline bool is_in_buffer(const struct footprint_shortcut *s, uint64_t address)
{
    return address - s->shadow->start < s->shadow->size;
}

static inline uint64_t lowest_address(const struct checked_access *access)
{
    return access->base + (access->offsets ? access->least : first_lane(access->lanes) * access->stride);
}

/* A table that is read again and again is soon marked all over, and whoever writes it next will find that. */
static bool take_when_all_is_marked(struct access_shortcut *shortcut, const struct checked_access *access)
{
    const struct footprint_shortcut *s = (const struct footprint_shortcut *)shortcut;
    return s->known->shadow == s->shadow && is_in_buffer(s, lowest_address(access));
}

static void look_for_unmarked_word(struct footprint_shortcut *s)
{
    const uint64_t line = s->unmarked_from / LINE_WORDS;
    const struct footprint *footprints = footprints_around(s->shadow, line);
    uint64_t unmarked = UINT64_MAX;
    for (uint32_t place = 0; footprints && place < 2; place++)
        unmarked &= ~marked_words(&footprints[line % CHUNK_LINES], place, s->reader);
    s->unmarked_from = line * LINE_WORDS + (unmarked ? (uint64_t)__builtin_ctzll(unmarked) : LINE_WORDS);
    if (s->unmarked_from * WORD_BYTES >= s->shadow->size)
        s->shortcut.take = take_when_all_is_marked;
}

static bool take(struct access_shortcut *shortcut, const struct checked_access *access)
{
    struct footprint_shortcut *s = (struct footprint_shortcut *)shortcut;
    const uint64_t from = lowest_address(access),
                   last = access->base +
                          (access->offsets ? access->greatest : last_lane(access->lanes) * access->stride);
    if (s->known->shadow != s->shadow || !is_in_buffer(s, from) || last < from ||
        !mark_access(s, access, from, last + access->size) ||
        !is_clear_of_copies(s->known, from, last + access->size))
        return false;
    if (access->stride != access->size)
        look_for_unmarked_word(s);
    return true;
}

static void leave_shortcut(struct race_cluster *cluster, const struct located_access *access,
                           const struct footprint_shortcut *made)
{
    if (!cluster->shortcuts)
        cluster->shortcuts =
            ARENA_NEW(&cluster->arena, struct footprint_shortcut *, cluster->sites->kernel->numbered_insns);
    struct footprint_shortcut **kept = &cluster->shortcuts[access->op->insn->number];
    if (!*kept)
        *kept = ARENA_NEW(&cluster->arena, struct footprint_shortcut, 1);
    **kept = *made;
    *access->shortcut = &(*kept)->shortcut;
}

bool leave_footprint(struct race_cluster *cluster, struct known_buffer *known,
                     const struct located_access *access, const struct site *site)
{
    const uint32_t start = cluster->record->start;
    struct footprint_shortcut s = {{take},
                                   cluster->launch,
                                   known,
                                   known->shadow,
                                   .reader = record_at_epoch(start) | site->number << RECORD_SITE_AT};
    if (may_be_written_meanwhile(&s))
        return false;
    if (cluster->precise_reads) {
        cluster->precise_reads--;
        return false;
    }
    if (!known->has_left_footprints)
        RAISE_ATOMIC(&known->shadow->latest_reader, start)
    known->has_left_footprints = true;
    if (access->shortcut)
        leave_shortcut(cluster, access, &s);
    const struct checked_access lanes = {.lanes = access->lanes,
                                         .size = (uint32_t)access->size,
                                         .base = access->origin + access->base,
                                         .stride = access->stride,
                                         .offsets = access->offsets};
    return mark_access(&s, &lanes, access->lowest, access->end);
}

/* Writes */

record footprint_reader(const struct footprint *footprint, uint32_t index, uint32_t first, uint32_t last,
                        uint64_t *words)
{
    record reader;
    for (uint32_t turns = 0;; spin_pause(&turns)) {
        reader = footprint->readers[index];
        *words = footprint->words[index];
        if (!(reader & FOOTPRINT_CHANGING) && reader == footprint->readers[index])
            break;
    }
    /* A word of which any part was read counts only where all of it is written. */
    const uint32_t inward = reader & FOOTPRINT_PARTIAL ? WORD_BYTES - 1 : 0;
    const bool is_empty = last < inward || (first + inward) / WORD_BYTES > (last - inward) / WORD_BYTES;
    *words &= is_empty ? 0 : words_between((first + inward) / WORD_BYTES, (last - inward) / WORD_BYTES);
    return reader & ~(record)FOOTPRINT_PARTIAL;
}

void check_footprint(struct access_check *c, const struct footprint *footprint, const struct piece *piece)
{
    for (uint32_t i = 0; i < 2; i++) {
        uint64_t words;
        const record reader = footprint_reader(footprint, i, piece->span.first, piece->span.last, &words);
        for (; words && reader >= c->bounds.ordered_before; words &= words - 1) {
            const uint64_t byte = max_u64((uint64_t)__builtin_ctzll(words) * WORD_BYTES, piece->span.first);
            c->lane = span_thread(piece->span.record, (uint32_t)byte) % WARP_SIZE;
            struct prior_access prior;
            if (!footprint_is_unordered(c, reader, &prior))
                break;
            if (!(c->site->is.swaps && prior.site->is.is_plain_load))
                note_race(c, &prior, RACE_UNORDERED);
        }
    }
    c->precedes_lane = 0;
}
