/* Reads of a buffer that their launch does not write. They can race only with other work, so a line keeps
 * just which of its words the launch has read. A word that is marked already costs no lock and no store. */
#include "tools/race/check.h"

static uint64_t words_between(uint32_t first, uint32_t last)
{
    return UINT64_MAX << first & UINT64_MAX >> (LINE_WORDS - 1 - last);
}

struct reader {
    const struct race_launch *launch;
    struct shadow *shadow;
    record record;
};

static bool may_replace(const struct race_launch *launch, record other)
{
    if (other & FOOTPRINT_CHANGING)
        return false;
    return epoch_of(other) < launch->ordered_before ||
           work_follows(&launch->work, range_at(&launch->races->history, epoch_of(other))->launch->id);
}

/* Gives the launch a place in the footprint unless it has one, and adds the words. */
static __attribute__((noinline)) bool claim(const struct reader *r, struct footprint *footprint,
                                            uint64_t words)
{
    for (uint32_t turns = 0;; spin_pause(&turns)) {
        record others[] = {footprint->readers[0], footprint->readers[1]};
        if ((others[0] | others[1]) & FOOTPRINT_CHANGING)
            continue;
        for (uint32_t i = 0; i < 2; i++) {
            if (epoch_of(others[i]) != epoch_of(r->record))
                continue;
            if (r->record & ~others[i] & FOOTPRINT_PARTIAL)
                atomic_fetch_or(&footprint->readers[i], FOOTPRINT_PARTIAL);
            atomic_fetch_or(&footprint->words[i], words);
            return true;
        }
        uint32_t i = others[1] < others[0];
        if (!may_replace(r->launch, others[i]) && !may_replace(r->launch, others[i ^= 1]))
            return false;
        if (!atomic_compare_exchange_strong(&footprint->readers[i], &others[i], FOOTPRINT_CHANGING))
            continue;
        atomic_store_explicit(&footprint->words[i], words, memory_order_release);
        atomic_store_explicit(&footprint->readers[i], r->record, memory_order_release);
        return true;
    }
}

static inline bool mark(const struct reader *r, uint64_t line, uint64_t words)
{
    struct footprint *footprints =
        atomic_load_explicit(&chunk_at(r->shadow, line)->footprints, memory_order_acquire);
    if (!footprints && !(footprints = shadow_add_footprints(r->shadow, line / CHUNK_LINES)))
        return false;
    struct footprint *footprint = &footprints[line % CHUNK_LINES];
    for (uint32_t i = 0; i < 2; i++)
        if (epoch_of(atomic_load_explicit(&footprint->readers[i], memory_order_acquire)) ==
                epoch_of(r->record) &&
            !(words & ~atomic_load_explicit(&footprint->words[i], memory_order_acquire)))
            return true;
    return claim(r, footprint, words);
}

static inline bool mark_bytes(const struct reader *r, uint64_t from, uint64_t to)
{
    const uint64_t last = (to - 1) / WORD_BYTES;
    for (uint64_t word = from / WORD_BYTES; word <= last; word = (word | (LINE_WORDS - 1)) + 1)
        if (!mark(r, word / LINE_WORDS,
                  words_between(word % LINE_WORDS, min_u64(last, word | (LINE_WORDS - 1)) % LINE_WORDS)))
            return false;
    return true;
}

/* For elements that are aligned to their size. Neighbouring lanes in one line share an update. */
static bool mark_elements(const struct reader *r, const struct located_access *access, uint64_t skew)
{
    const uint64_t element = words_between(0, (uint32_t)(access->size - 1) / WORD_BYTES);
    uint64_t line = (offset_of_lane(access, first_lane(access->lanes)) + skew) / LINE_BYTES, words = 0;
    EACH_LANE (lane, access->lanes) {
        const uint64_t position = offset_of_lane(access, lane) + skew;
        if (position / LINE_BYTES != line) {
            if (!mark(r, line, words))
                return false;
            line = position / LINE_BYTES;
            words = 0;
        }
        words |= element << position / WORD_BYTES % LINE_WORDS;
    }
    return mark(r, line, words);
}

bool leave_footprint(const struct race_launch *launch, struct shadow *shadow,
                     const struct located_access *access, const struct site *site)
{
    struct reader r = {launch, shadow,
                       record_at_epoch(launch->record->start) | site->number << RECORD_SITE_AT};
    if (access->uniform || is_one_run(access)) {
        r.record |= (access->lowest | access->end) % WORD_BYTES ? FOOTPRINT_PARTIAL : 0;
        return mark_bytes(&r, access->lowest - shadow->origin, access->end - shadow->origin);
    }
    r.record |= access->size < WORD_BYTES ? FOOTPRINT_PARTIAL : 0;
    return mark_elements(&r, access, access->origin - shadow->origin);
}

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
