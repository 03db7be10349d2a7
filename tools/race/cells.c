/* Holds an access against the cells of the words that it touches, and records it there. */
#include "tools/race/check.h"

/* Any word, in any state */

/* Whether the planes for reads and the spare can be written. */
static bool has_all_planes(struct access_check *c)
{
    if (!c->line || c->line->others)
        return true;
    if (!line_add_planes(c->line, &c->launch->races->shadows.budget)) {
        c->launch->lacked_room = true;
        return false;
    }
    c->cells = line_cells(c->line);
    return true;
}

static bool is_partial(record write) { return write && (~write & RECORD_BYTES); }

static bool is_live_write(const struct record_bounds *bounds, record spare)
{
    return (spare & RECORD_WRITES) && spare >= bounds->ordered_before;
}

/* Whether this lane's read may replace an earlier one: it follows it, and is not one of several reads of
 * different bytes in one epoch. */
static bool supersedes(struct access_check *c, record earlier, uint64_t word, uint32_t bytes)
{
    struct prior_access prior;
    return (!(earlier & RECORD_BYTES & ~bytes) || epoch_of(earlier) != epoch_of(c->first)) &&
           !find_unordered_byte(c, earlier, word, RECORD_BYTES, &prior);
}

static void check_read_of(struct access_check *c, record *write, uint64_t word, uint32_t bytes)
{
    struct prior_access prior;
    if ((*write & RECORD_SETTLED) || !find_unordered_byte(c, *write, word, bytes, &prior))
        return;
    if (!may_overlap(c, &prior, *write)) {
        note_race(c, &prior, RACE_UNORDERED);
    } else if (c->site->is.scope) {
        if (c->site->is.is_volatile)
            check_volatile_read(c, &prior);
        *write |= c->stop ? 0 : RECORD_SETTLED;
    }
}

static void check_read(struct access_check *c, uint64_t word, uint32_t bytes)
{
    record *write = &c->cells.planes[PLANE_WRITE][word], *read = &c->cells.planes[PLANE_READ][word],
           *spare = &c->cells.planes[PLANE_SPARE][word];
    const bool spare_holds_write =
        is_partial(*write) ? *spare & RECORD_WRITES : is_live_write(&c->bounds, *spare);
    check_read_of(c, write, word, bytes);
    if (spare_holds_write && (is_partial(*write) || c->site->is.scope))
        check_read_of(c, spare, word, bytes);
    const record own = record_of_lane(c->first, c->lane) | bytes;
    const bool is_part = bytes != RECORD_BYTES;
    if (c->stop || !c->site->is.is_recorded ||
        (is_part && (record_merge(read, own) || record_merge(spare, own))))
        return;
    /* Of several unordered reads the oldest is kept, since the next write is least likely to follow it. */
    if (spare_holds_write || supersedes(c, *read, word, bytes))
        *read = own;
    else
        *spare = own;
}

static void take_bytes(record *from, uint32_t bytes)
{
    if (*from & bytes)
        *from = *from & RECORD_BYTES & ~bytes ? *from & ~(record)bytes : 0;
}

static void check_pair(struct access_check *c, record earlier, uint64_t word, uint32_t bytes, bool equal)
{
    struct prior_access prior;
    if (!find_unordered_byte(c, earlier, word, bytes, &prior))
        return;
    if (!equal && !may_overlap(c, &prior, earlier))
        note_race(c, &prior, RACE_UNORDERED);
    else if (c->site->is.is_volatile && prior.writes && prior.site->is.scope)
        check_volatile_store(c, &prior, word, equal);
}

/* A strong write does not stand for a weak access before it: other strong ones race with that, and not with
 * this. Nor does it stand for another thread's volatile read, which may be the start of an update. */
static bool outlives_write(struct access_check *c, record earlier, uint64_t word, uint32_t bytes)
{
    if (!c->site->is.scope || !(earlier & bytes) || earlier < c->bounds.ordered_before ||
        (earlier & ~RECORD_ASYNCHRONOUS) < c->bounds.begun || (earlier & RECORD_SETTLED))
        return false;
    const struct launch_record *launch = range_at(&c->launch->races->history, epoch_of(earlier))->launch;
    if (launch != c->launch->record)
        return false;
    struct prior_access prior;
    return !site_in(launch->sites, earlier)->is.scope ||
           (!(earlier & RECORD_WRITES) && find_unordered_byte(c, earlier, word, bytes, &prior));
}

static void record_write(struct access_check *c, uint64_t word, uint32_t bytes, bool equal)
{
    record *write = &c->cells.planes[PLANE_WRITE][word], *read = &c->cells.planes[PLANE_READ][word],
           *spare = &c->cells.planes[PLANE_SPARE][word];
    if (!equal && !outlives_write(c, *read, word, bytes))
        take_bytes(read, bytes);
    if ((!equal || (*spare & RECORD_WRITES)) && !outlives_write(c, *spare, word, bytes))
        take_bytes(spare, bytes);
    const bool is_settled = equal && (!c->site->is.scope || (*write & RECORD_SETTLED));
    const record own = record_of_lane(c->first, c->lane) | bytes | (is_settled ? RECORD_SETTLED : 0);
    if (equal || !outlives_write(c, *write, word, bytes))
        take_bytes(write, bytes);
    if (*write && record_merge(write, own))
        return;
    if (*write >= c->bounds.ordered_before && has_all_planes(c))
        c->cells.planes[PLANE_SPARE][word] = *write;
    *write = own;
}

static void check_write(struct access_check *c, uint64_t word, uint32_t bytes)
{
    const record write = c->cells.planes[PLANE_WRITE][word], spare = c->cells.planes[PLANE_SPARE][word];
    const bool equal = stores_equal_value(c, write, word, bytes) ||
                       (is_partial(write) && !c->stop && stores_equal_value(c, spare, word, bytes));
    if (c->stop)
        return;
    check_pair(c, write, word, bytes, equal);
    if (!equal) {
        check_pair(c, c->cells.planes[PLANE_READ][word], word, bytes, false);
        check_pair(c, spare, word, bytes, false);
    }
    if (!c->stop)
        record_write(c, word, bytes, equal);
}

static void set_lane(struct access_check *c, uint32_t lane)
{
    if (c->lane != lane)
        c->precedes_lane = 0;
    c->lane = lane;
}

static __attribute__((noinline)) void check_word(struct access_check *c, uint32_t lane, uint64_t word,
                                                 uint32_t bytes)
{
    set_lane(c, lane);
    if (c->first & RECORD_WRITES)
        check_write(c, word, bytes);
    else
        check_read(c, word, bytes);
}

/* The bytes of the cells that a lane touches. */
struct byte_range {
    uint64_t from, to;
};

static inline struct byte_range bytes_of_lane(const struct access_check *c, uint32_t lane)
{
    const int64_t from = (int64_t)offset_of_lane(c->access, lane) - c->start,
                  to = from + (int64_t)c->access->size;
    return (struct byte_range){from < 0 ? 0 : (uint64_t)from, (uint64_t)(to < c->size ? to : c->size)};
}

static void check_any_bytes(struct access_check *c, uint32_t lanes)
{
    EACH_LANE (lane, lanes) {
        const struct byte_range bytes = bytes_of_lane(c, lane);
        for (uint64_t word = bytes.from / WORD_BYTES; word * WORD_BYTES < bytes.to && !c->stop; word++)
            check_word(c, lane, word, bytes_within(word, bytes.from, bytes.to));
    }
}

static void check_visibility_of_writes(struct access_check *c, uint32_t lanes)
{
    EACH_LANE (lane, lanes) {
        set_lane(c, lane);
        const struct byte_range bytes = bytes_of_lane(c, lane);
        for (uint64_t word = bytes.from / WORD_BYTES; word * WORD_BYTES < bytes.to; word++) {
            const record write = c->cells.planes[PLANE_WRITE][word];
            if (write >= c->bounds.begun && !(write & RECORD_ASYNCHRONOUS))
                check_visibility(c, write, bytes_within(word, bytes.from, bytes.to));
        }
    }
}

/* Words in their usual states, which need no rules for pairs */

#define INLINE static inline __attribute__((always_inline))

struct word_cells {
    record *write, *read, *spare;
};

INLINE bool precedes_quickly(struct access_check *c, const struct record_bounds *bounds, record earlier,
                             record own)
{
    return earlier == c->precedes_warp || surely_precedes(bounds, earlier, own) ||
           precedes_whole_warp(c, earlier);
}

INLINE bool is_whole_and_precedes(struct access_check *c, const struct record_bounds *bounds, record write,
                                  record own)
{
    return write < bounds->ordered_before ||
           (!(~write & RECORD_BYTES) && precedes_quickly(c, bounds, write, own));
}

INLINE bool read_quickly(struct access_check *c, const struct record_bounds *bounds, struct word_cells word,
                         record own)
{
    if (!is_whole_and_precedes(c, bounds, *word.write, own))
        return false;
    if (surely_precedes(bounds, *word.read, own) || epoch_of(*word.read) < c->relevant_from)
        *word.read = own;
    else if ((*word.read & ~RECORD_ASYNCHRONOUS) >= bounds->begun && !is_live_write(bounds, *word.spare))
        *word.spare = own;
    else
        return false;
    return true;
}

INLINE bool write_quickly(struct access_check *c, const struct record_bounds *bounds, struct word_cells word,
                          record own)
{
    if (!is_whole_and_precedes(c, bounds, *word.write, own) ||
        ((*word.write & RECORD_SETTLED) && *word.write >= bounds->ordered_before))
        return false;
    if (*word.read | *word.spare) {
        if (!precedes_quickly(c, bounds, *word.read, own) || !precedes_quickly(c, bounds, *word.spare, own))
            return false;
        *word.read = *word.spare = 0;
    }
    *word.write = own;
    return true;
}

/* Atomics of one block cannot race, whatever their scope, and nor can those of a device's scope. One from
 * another instruction may be a flag, though, whose reader learns of its payload. */
INLINE bool are_atomics_in_scope(const struct access_check *c, const struct record_bounds *bounds,
                                 record earlier, record own)
{
    if (c->access->intent != INTENT_ATOMIC || (~earlier & RECORD_BYTES))
        return false;
    const bool is_of_own_block = earlier - bounds->since < bounds->own_span;
    if (is_of_own_block && !((earlier ^ own) & RECORD_SITE))
        return true;
    if (c->launch->sites->flow.has_volatile_payloads || !(is_of_own_block || is_of_own_launch(c, earlier)))
        return false;
    const struct site *other = site_in(c->launch->sites, earlier);
    return is_of_own_block ? other->is.intent == INTENT_ATOMIC && other->is.scope
                           : is_device_atomic(other) && is_device_atomic(c->site);
}

INLINE bool write_strongly_quickly(struct access_check *c, const struct record_bounds *bounds,
                                   struct word_cells word, record own)
{
    if (!(*word.write < bounds->ordered_before || are_atomics_in_scope(c, bounds, *word.write, own)) ||
        !surely_precedes(bounds, *word.read, own) || !surely_precedes(bounds, *word.spare, own))
        return false;
    *word.write = own;
    return true;
}

enum quick_way { QUICK_READ, QUICK_WRITE, QUICK_STRONG_WRITE };

/* With `are_single`, each lane has one word, which is within the cells. */
INLINE void check_words(struct access_check *c, uint32_t lanes, enum quick_way way, bool are_single)
{
    /* A store to a cell could change any of these, as far as the compiler knows. */
    const struct record_bounds bounds = c->bounds;
    const record first = c->first | RECORD_BYTES;
    const uint32_t *const offsets = c->access->offsets;
    const uint64_t base = c->access->base - (uint64_t)c->start, stride = c->access->stride;
    struct cells cells = c->cells;
    EACH_LANE (lane, lanes) {
        const record own = record_of_lane(first, lane);
        const uint64_t from = base + (offsets ? offsets[lane] : lane * stride);
        const struct byte_range bytes =
            are_single ? (struct byte_range){.from = from} : bytes_of_lane(c, lane);
        for (uint64_t word = bytes.from / WORD_BYTES, end = are_single ? word + 1 : bytes.to / WORD_BYTES;
             word < end; word++) {
            const struct word_cells own_cells = {&cells.planes[PLANE_WRITE][word],
                                                 &cells.planes[PLANE_READ][word],
                                                 &cells.planes[PLANE_SPARE][word]};
            if (way == QUICK_READ    ? read_quickly(c, &bounds, own_cells, own)
                : way == QUICK_WRITE ? write_quickly(c, &bounds, own_cells, own)
                                     : write_strongly_quickly(c, &bounds, own_cells, own))
                continue;
            check_word(c, lane, word, RECORD_BYTES);
            if (c->stop)
                return;
            cells = c->cells;
        }
    }
}

INLINE void check_words_by_size(struct access_check *c, uint32_t lanes, enum quick_way way)
{
    if (c->access->size == WORD_BYTES)
        check_words(c, lanes, way, true);
    else
        check_words(c, lanes, way, false);
}

static void check_whole_words(struct access_check *c, uint32_t lanes)
{
    if (!(c->first & RECORD_WRITES))
        check_words_by_size(c, lanes, QUICK_READ);
    else if (c->site->is.scope)
        check_words_by_size(c, lanes, QUICK_STRONG_WRITE);
    else
        check_words_by_size(c, lanes, QUICK_WRITE);
}

static bool are_all_below(const record *records, uint64_t count, record bound)
{
    enum { AT_ONCE = 8 };
    record signs = UINT64_MAX;
    for (const record *some = records; some < records + count; some += AT_ONCE)
        for (uint32_t i = 0; i < AT_ONCE; i++)
            signs &= (some[i] - bound) & ~some[i];
    return signs >> 63;
}

/* For a whole warp that takes consecutive elements. False, with nothing recorded, if any word needs a closer
 * look. */
static bool record_consecutive(const struct access_check *c)
{
    const uint64_t size = c->access->size, count = size * WARP_SIZE / WORD_BYTES;
    const uint64_t from = offset_of_lane(c->access, 0) - (uint64_t)c->start, word = from / WORD_BYTES;
    record *reads = c->cells.planes[PLANE_READ] + word, *writes = c->cells.planes[PLANE_WRITE] + word;
    if (from % WORD_BYTES || !are_all_below(reads, count, c->bounds.ordered_before) ||
        !are_all_below(writes, count, c->bounds.ordered_before))
        return false;
    record *to = c->first & RECORD_WRITES ? writes : reads;
    const record first = c->first | RECORD_BYTES | (size < WORD_BYTES ? size << RECORD_SPLIT_AT : 0);
    const uint32_t shift = (uint32_t)__builtin_ctzll(size);
    for (uint32_t i = 0; i < count; i++)
        to[i] = record_of_lane(first, i * WORD_BYTES >> shift);
    return true;
}

static bool may_miss_writes(const struct access_check *c)
{
    const struct site_kind *is = &c->site->is;
    return is->is_noncoherent ||
           (is->uses_async_proxy &&
            (c->access->buffer || c->block->shared_stored_at >= c->block->shared_fenced_at));
}

void check_cells(struct access_check *c, uint32_t lanes)
{
    const struct located_access *access = c->access;
    if (may_miss_writes(c))
        check_visibility_of_writes(c, lanes);
    if (c->stop || (access->intent == INTENT_READ && !has_all_planes(c)))
        return;
    if (access->consecutive && lanes == ALL_LANES && c->site->is.is_recorded && record_consecutive(c))
        return;
    if ((access->size | access->lowest) % WORD_BYTES || !c->site->is.is_recorded) {
        check_any_bytes(c, lanes);
        return;
    }
    const uint32_t some = representative_lanes(c, lanes);
    check_whole_words(c, some);
    if (c->race.lanes)
        check_whole_words(c, lanes & ~some);
}
