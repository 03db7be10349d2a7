/* Holds an access against the shadow of the words that it touches, and records it there. */
#include "emu/api/tool.h"
#include "tools/race/race_state.h"

/* Records compare by epoch first, so these limits decide most of them with no look at a clock. */
struct record_bounds {
    record ordered_before; /* any record below this happens before the access */
    record begun;          /* any below this is of another launch or, in shared memory, another cluster */
    /* The block's latest epochs are consecutive from `since`. A record among them happens before the access
     * if it is within block_span of that; within warp_span, if the same warp made it; or within own_span, if
     * the same thread did. */
    record since, block_span, warp_span, own_span;
};

struct access_check {
    struct race_cluster *cluster;
    struct race_launch *launch;
    const struct located_access *access;
    const struct site *site;
    struct block_order *block;
    struct cells cells;
    struct record_bounds bounds;
    uint32_t relevant_from; /* nothing before this epoch matters */
    uint32_t skew;          /* of the memory's start from its first word */
    record first;           /* what lane 0 would leave, but for its bytes */
    uint32_t lane;
    record known_ordered; /* the last record that was found to happen before this lane */
    struct race race;
};

static inline record record_of_lane(record first, uint32_t lane)
{
    return first + ((record)lane << RECORD_THREAD_AT);
}

static inline bool surely_precedes(const struct record_bounds *bounds, record earlier, record own)
{
    if (earlier < bounds->ordered_before)
        return true;
    const record differs = (earlier ^ own) & (RECORD_THREAD | RECORD_SPLIT);
    return earlier - bounds->since < (!differs                    ? bounds->own_span
                                      : !(differs & ~RECORD_LANE) ? bounds->warp_span
                                                                  : bounds->block_span);
}

/* A pair of accesses */

static uint32_t own_thread(const struct access_check *c)
{
    return c->access->warp->index * WARP_SIZE + c->lane;
}

static bool in_own_warp(const struct access_check *c, const struct prior_access *prior)
{
    return prior->range->block == c->block->range.block &&
           prior->thread / WARP_SIZE == c->access->warp->index;
}

/* Whether an earlier lane of this very instruction made the record, at that offset. */
static bool is_simultaneous(const struct access_check *c, const struct prior_access *prior, uint64_t offset)
{
    const uint32_t lane = prior->thread % WARP_SIZE;
    return prior->site == c->site && prior->epoch == c->block->now && in_own_warp(c, prior) &&
           lane < c->lane && (c->access->lanes >> lane & 1) &&
           offset - offset_of_lane(c->access, lane) < c->access->size;
}

static bool precedes_in_block(const struct access_check *c, const struct prior_access *prior, uint64_t offset)
{
    if (prior->range->block != c->block->range.block || prior->site->agent != AGENT_THREAD)
        return false;
    if (prior->epoch < c->block->synced_at)
        return true;
    return in_own_warp(c, prior) &&
           (prior->thread == own_thread(c) ||
            prior->epoch < c->block->warps[c->access->warp->index].synced_at || prior->site->by_warp ||
            c->site->by_warp || (c->launch->launch->lockstep && !is_simultaneous(c, prior, offset)));
}

/* Whether a byte of the record is in no order with this lane's access. If so, describes it in *prior. */
static bool is_unordered(struct access_check *c, record earlier, uint64_t word, uint32_t byte,
                         struct prior_access *prior)
{
    const struct race_launch *launch = c->launch;
    if (earlier == c->known_ordered || epoch_of(earlier) < c->relevant_from ||
        surely_precedes(&c->bounds, earlier, record_of_lane(c->first, c->lane)))
        return false;
    const struct epoch_range *range = range_at(c->block->history, epoch_of(earlier));
    const struct launch_record *owner =
        range->launch == launch->record.index ? &launch->record : unordered_launch(&launch->work, range);
    if (owner) {
        *prior = prior_access_of(owner, range, earlier, byte);
        const uint64_t agent = agent_of_prior(prior);
        if (!precedes_in_block(c, prior, word * WORD_BYTES + byte - c->skew) &&
            !order_holds(c->block, own_thread(c), SLOT_KNOWN, agent, prior->epoch) &&
            !clock_knows(launch->inherited, agent, prior->epoch))
            return true;
    }
    c->known_ordered = earlier & RECORD_SPLIT ? 0 : earlier;
    return false;
}

/* Whether the two need no order. */
static bool may_overlap(struct access_check *c, const struct prior_access *prior, record earlier)
{
    const struct site *own = c->site, *other = prior->site;
    /* A loop around compare-and-swap begins with a plain read, and checks what that gave. */
    if ((own->is_plain_load && other->swaps) || (own->swaps && other->is_plain_load))
        return true;
    if (!own->scope || !other->scope)
        return other->scope && (earlier & RECORD_SETTLED);
    if (c->access->space == PTX_SHARED && own->is_volatile && other->is_volatile && in_own_warp(c, prior))
        return false;
    const enum ptx_scope needed = scope_between(c->cluster, c->block, prior);
    if (own->scope < needed || other->scope < needed)
        return false;
    /* Clocks do not pass between launches, so a strong write after another launch's release counts as a
     * signal. */
    if (prior->launch != &c->launch->record && prior->launch->has_released && prior->writes)
        history_assume_ordered(c->block->history, prior->launch->id.number);
    return true;
}

static void note_race(struct access_check *c, const struct prior_access *prior)
{
    const bool ticketed = prior->launch && order_holds(c->block, own_thread(c), SLOT_TICKETED,
                                                       agent_of_prior(prior), prior->epoch);
    if (!c->race.lanes || (c->race.ticketed && !ticketed))
        c->race = (struct race){0, *prior, ticketed};
    if (c->race.ticketed == ticketed)
        c->race.lanes |= 1u << c->lane;
}

/* Finds the first of some bytes of a word at which the record does not happen before this lane's access. */
static bool find_unordered_byte(struct access_check *c, record earlier, uint64_t word, uint32_t bytes,
                                struct prior_access *prior)
{
    EACH_LANE (byte, bytes & earlier) {
        if (is_unordered(c, earlier, word, byte, prior))
            return true;
        if (!(earlier & RECORD_SPLIT))
            break;
    }
    return false;
}

static void check_pair(struct access_check *c, record earlier, uint64_t word, uint32_t bytes)
{
    struct prior_access prior;
    if (find_unordered_byte(c, earlier, word, bytes, &prior) && !may_overlap(c, &prior, earlier))
        note_race(c, &prior);
}

/* Equal stores */

static uint8_t stored_byte(const struct located_access *access, uint32_t lane, uint64_t offset)
{
    const uint64_t within = offset - offset_of_lane(access, lane);
    const struct value *word = access->op->insn->sources[SOURCE_DATA + within / 4];
    return (uint8_t)(row(access->warp, word->at)[lane] >> within % 4 * 8);
}

/* Whether this lane stores at an offset what `last` left there, or is about to. `last` may be NULL. */
static bool stores_same(const struct access_check *c, const struct prior_access *last, uint64_t offset)
{
    const struct located_access *access = c->access;
    const uint8_t old = last && is_simultaneous(c, last, offset)
                            ? stored_byte(access, last->thread % WARP_SIZE, offset)
                            : access->bytes[offset];
    return old == stored_byte(access, c->lane, offset);
}

/* Whether the record is of an unordered write that stored what this lane does, which makes no race. */
static bool stores_equal_value(struct access_check *c, record earlier, uint64_t word, uint32_t bytes)
{
    struct prior_access prior;
    const bool is_store = c->access->op->insn->kind == INSN_STORE;
    if (!(earlier & RECORD_WRITES) || !(earlier & bytes) || epoch_of(earlier) < c->relevant_from ||
        (!is_store && c->site->scope))
        return false;
    const bool unordered = find_unordered_byte(c, earlier, word, bytes, &prior);
    /* What a copy or a matrix will store is not known yet, so two from one instruction count as equal. */
    if (!is_store)
        return unordered && prior.site == c->site;
    if (!unordered && !(earlier & RECORD_SETTLED))
        return false;
    EACH_LANE (byte, bytes & earlier)
        if (!stores_same(c, unordered ? &prior : NULL, word * WORD_BYTES + byte - c->skew))
            return false;
    return true;
}

/* Any word, in any state */

/* Whether this lane's read may replace an earlier one: it follows it, and is not one of several reads of
 * different bytes in one epoch. */
static bool supersedes(struct access_check *c, record earlier, uint64_t word, uint32_t bytes)
{
    struct prior_access prior;
    return (!(earlier & RECORD_BYTES & ~bytes) || epoch_of(earlier) != c->block->now) &&
           !find_unordered_byte(c, earlier, word, RECORD_BYTES, &prior);
}

static void check_read(struct access_check *c, uint64_t word, uint32_t bytes)
{
    record *write = &c->cells.planes[PLANE_WRITE][word], *read = &c->cells.planes[PLANE_READ][word],
           *spare = &c->cells.planes[PLANE_SPARE][word];
    const bool write_is_partial = *write && (~*write & RECORD_BYTES);
    const bool spare_holds_write = write_is_partial && (*spare & RECORD_WRITES);
    record *const writes[] = {write, spare_holds_write ? spare : NULL};
    for (uint32_t i = 0; i < COUNT_OF(writes) && writes[i]; i++) {
        struct prior_access prior;
        if ((*writes[i] & RECORD_SETTLED) || !find_unordered_byte(c, *writes[i], word, bytes, &prior))
            continue;
        if (may_overlap(c, &prior, *writes[i]))
            *writes[i] |= c->site->scope ? RECORD_SETTLED : 0;
        else
            note_race(c, &prior);
    }
    const record own = record_of_lane(c->first, c->lane) | bytes;
    const bool is_part = bytes != RECORD_BYTES;
    if (!c->site->is_recorded || (is_part && (record_merge(read, own) || record_merge(spare, own))))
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

static void check_write(struct access_check *c, uint64_t word, uint32_t bytes)
{
    record *write = &c->cells.planes[PLANE_WRITE][word], *read = &c->cells.planes[PLANE_READ][word],
           *spare = &c->cells.planes[PLANE_SPARE][word];
    const bool equal =
        stores_equal_value(c, *write, word, bytes) || stores_equal_value(c, *spare, word, bytes);
    if (!equal) {
        check_pair(c, *write, word, bytes);
        check_pair(c, *read, word, bytes);
        check_pair(c, *spare, word, bytes);
        take_bytes(read, bytes);
    }
    if (!equal || (*spare & RECORD_WRITES))
        take_bytes(spare, bytes);
    const record own = record_of_lane(c->first, c->lane) | bytes | (equal ? RECORD_SETTLED : 0);
    take_bytes(write, bytes);
    if (*write && record_merge(write, own))
        return;
    if (*write >= c->bounds.ordered_before)
        *spare = *write;
    *write = own;
}

static __attribute__((noinline)) void check_word(struct access_check *c, uint32_t lane, uint64_t word,
                                                 uint32_t bytes)
{
    if (c->lane != lane)
        c->known_ordered = 0;
    c->lane = lane;
    if (c->first & RECORD_WRITES)
        check_write(c, word, bytes);
    else
        check_read(c, word, bytes);
}

static void check_any_bytes(struct access_check *c)
{
    EACH_LANE (lane, c->access->lanes) {
        const uint64_t from = offset_of_lane(c->access, lane) + c->skew, to = from + c->access->size;
        for (uint64_t word = from / WORD_BYTES; word * WORD_BYTES < to; word++)
            check_word(c, lane, word, bytes_within(word, from, to));
    }
}

/* Whole words, whose usual states need no more than the bounds */

static inline bool is_whole_and_precedes(const struct record_bounds *bounds, record write, record own)
{
    return write < bounds->ordered_before ||
           (!(~write & RECORD_BYTES) && surely_precedes(bounds, write, own));
}

static inline bool read_quickly(const struct cells *cells, const struct record_bounds *bounds, uint64_t word,
                                record own)
{
    if (cells->latest_write >= bounds->ordered_before &&
        !is_whole_and_precedes(bounds, cells->planes[PLANE_WRITE][word], own))
        return false;
    const record read = cells->planes[PLANE_READ][word];
    if (surely_precedes(bounds, read, own))
        cells->planes[PLANE_READ][word] = own;
    else if ((read & ~RECORD_ASYNCHRONOUS) >= bounds->begun)
        cells->planes[PLANE_SPARE][word] = own;
    else
        return false;
    return true;
}

static inline __attribute__((always_inline)) bool write_quickly(const struct cells *cells,
                                                                const struct record_bounds *bounds,
                                                                uint64_t word, record own, bool atomic)
{
    const record write = cells->planes[PLANE_WRITE][word], read = cells->planes[PLANE_READ][word];
    /* Atomics of one block from one instruction cannot race, whatever their scope. */
    const bool alike =
        atomic && !((write ^ own) & (RECORD_SITE | RECORD_BYTES)) && write - bounds->since < bounds->own_span;
    if (!alike && !(is_whole_and_precedes(bounds, write, own) && !(write & RECORD_SETTLED)))
        return false;
    if (read) {
        record *spare = &cells->planes[PLANE_SPARE][word];
        if (!surely_precedes(bounds, read, own) || !surely_precedes(bounds, *spare, own))
            return false;
        cells->planes[PLANE_READ][word] = 0;
        if (*spare)
            *spare = 0;
    }
    cells->planes[PLANE_WRITE][word] = own;
    return true;
}

static inline __attribute__((always_inline)) void check_words(struct access_check *c, uint32_t lanes,
                                                              enum intent intent, uint64_t count)
{
    const struct cells cells = c->cells;
    const struct record_bounds bounds = c->bounds;
    const record first = c->first | RECORD_BYTES;
    EACH_LANE (lane, lanes) {
        const record own = record_of_lane(first, lane);
        for (uint64_t i = 0; i < count; i++) {
            const uint64_t word = (offset_of_lane(c->access, lane) + c->skew) / WORD_BYTES + i;
            if (!(intent == INTENT_READ ? read_quickly(&cells, &bounds, word, own)
                                        : write_quickly(&cells, &bounds, word, own, intent == INTENT_ATOMIC)))
                check_word(c, lane, word, RECORD_BYTES);
        }
    }
}

static void check_whole_words(struct access_check *c, uint32_t lanes)
{
    const struct located_access *access = c->access;
    const uint64_t count = access->size / WORD_BYTES;
    if (access->intent == INTENT_READ && count == 1)
        check_words(c, lanes, INTENT_READ, 1);
    else if (access->intent == INTENT_READ)
        check_words(c, lanes, INTENT_READ, count);
    else if (access->intent == INTENT_ATOMIC && c->site->scope)
        check_words(c, lanes, INTENT_ATOMIC, count);
    else
        check_words(c, lanes, INTENT_WRITE, count);
}

static bool are_all_below(const record *records, uint64_t count, record bound)
{
    record signs = UINT64_MAX;
    for (const record *warp = records; warp < records + count; warp += WARP_SIZE)
        for (uint32_t i = 0; i < WARP_SIZE; i++)
            signs &= (warp[i] - bound) & ~warp[i];
    return signs >> 63;
}

/* For lanes that take consecutive words. False, with nothing recorded, if any word needs a closer look. */
static bool record_consecutive(const struct access_check *c)
{
    enum { AHEAD = 256, LINE_RECORDS = 64 / sizeof(record) };
    const struct located_access *access = c->access;
    const uint64_t each = access->size / WORD_BYTES, count = each * WARP_SIZE,
                   word = (offset_of_lane(access, 0) + c->skew) / WORD_BYTES;
    record *reads = c->cells.planes[PLANE_READ] + word, *writes = c->cells.planes[PLANE_WRITE] + word;
    const bool is_write = c->first & RECORD_WRITES;
    record *to = is_write ? writes : reads;
    for (uint32_t i = 0; i < count; i += LINE_RECORDS)
        __builtin_prefetch(to + AHEAD + i);
    if (!are_all_below(reads, count, is_write ? 1 : c->bounds.ordered_before) ||
        (c->cells.latest_write >= c->bounds.ordered_before &&
         !are_all_below(writes, count, c->bounds.ordered_before)))
        return false;
    const record first = c->first | RECORD_BYTES;
    const uint32_t shift = (uint32_t)__builtin_ctzll(each);
    for (uint32_t i = 0; i < count; i++)
        to[i] = record_of_lane(first, i >> shift);
    return true;
}

static void check_lanes(struct access_check *c)
{
    const struct located_access *access = c->access;
    if ((access->size | access->lowest) % WORD_BYTES || !c->site->is_recorded) {
        check_any_bytes(c);
        return;
    }
    if (access->consecutive && record_consecutive(c))
        return;
    /* A word keeps two reads. Lanes that read one word with the same clocks get the same verdict, so the
     * first and the last stand for all. */
    const bool alike = access->uniform && access->intent == INTENT_READ &&
                       !c->block->warps[access->warp->index].lanes_with_views;
    const uint32_t lanes =
        alike ? 1u << first_lane(access->lanes) | 1u << last_lane(access->lanes) : access->lanes;
    check_whole_words(c, lanes);
    if (c->race.lanes)
        check_whole_words(c, access->lanes & ~lanes);
}

/* Copies */

static bool stores_what_is_there(struct access_check *c)
{
    const struct located_access *access = c->access;
    for (uint64_t i = 0; access->op->insn->kind == INSN_STORE && i < access->size; i++)
        if (!stores_same(c, NULL, offset_of_lane(access, c->lane) + i))
            return false;
    return access->op->insn->kind == INSN_STORE;
}

static void check_against_copy(struct access_check *c, const struct copy_note *copy)
{
    const struct located_access *access = c->access;
    EACH_LANE (lane, copy->writes || access->intent != INTENT_READ ? access->lanes : 0) {
        c->lane = lane;
        if (!rows_overlap(&copy->rows, address_of_lane(access, lane), access->size) ||
            (copy->writes && stores_what_is_there(c)))
            continue;
        if (c->site->may_be_signal)
            history_assume_ordered(c->block->history, max_u64(copy->id.number, c->launch->record.id.number));
        else
            note_race(c, &(struct prior_access){.writes = copy->writes, .copy = copy});
    }
}

/* Narrows the addresses round the access that are clear of unordered copies. A copy that overlaps the access
 * leaves it outside them. */
static void narrow_clear_range(struct shadow *shadow, const struct located_access *access, uint64_t from,
                               uint64_t to)
{
    if (to <= access->lowest)
        shadow->clear_from = max_u64(shadow->clear_from, to);
    else
        shadow->clear_to = min_u64(shadow->clear_to, from);
}

static void check_against_copies(struct access_check *c, struct shadow *shadow)
{
    const struct located_access *access = c->access;
    const struct current_work *work = &c->launch->work;
    shadow->clear_for = c->launch->record.id.number;
    shadow->clear_from = 0;
    shadow->clear_to = UINT64_MAX;
    const uint64_t floor = work_floor(work);
    for (size_t i = shadow->copies.count; i-- && shadow->copies.items[i].id.number > floor;) {
        const struct copy_note *copy = &shadow->copies.items[i];
        if (work_follows(work, copy->id))
            continue;
        narrow_clear_range(shadow, access, copy->rows.address, copy->end);
        if (copy_note_may_overlap(copy, access->lowest, access->end))
            check_against_copy(c, copy);
    }
    if (!work_follows_all(work, &shadow->forgotten)) {
        narrow_clear_range(shadow, access, shadow->forgotten_from, shadow->forgotten_to);
        check_forgotten_copies(c->launch->races, work, shadow, access->lowest, access->end);
    }
}

static bool is_clear_of_copies(const struct access_check *c, const struct shadow *shadow)
{
    return shadow->clear_for == c->launch->record.id.number && c->access->lowest >= shadow->clear_from &&
           c->access->end <= shadow->clear_to;
}

static void set_bounds(struct access_check *c, const struct shadow *shadow)
{
    const struct block_order *block = c->block;
    const uint32_t cluster_start = c->cluster->blocks->order.range.block * EPOCHS_PER_RANGE,
                   block_synced = (uint32_t)max_u64(block->synced_at, block->since),
                   warp_synced =
                       (uint32_t)max_u64(block->warps[c->access->warp->index].synced_at, block_synced);
    c->relevant_from = shadow ? c->launch->ordered_before : cluster_start;
    c->bounds = (struct record_bounds){
        .ordered_before =
            record_at_epoch(shadow || c->cluster->size > 1 ? c->relevant_from : block->synced_at),
        .begun = record_at_epoch(shadow ? c->launch->record.start : cluster_start),
        .since = record_at_epoch(block->since),
        .block_span = record_at_epoch(block_synced - block->since),
        .warp_span = record_at_epoch(warp_synced - block->since),
        .own_span = record_at_epoch(block->now + 1 - block->since),
    };
}

void check_conflicts(struct race_cluster *cluster, const struct located_access *access,
                     const struct site *site, struct shadow *shadow)
{
    struct access_check c;
    c.cluster = cluster;
    c.launch = cluster->launch;
    c.access = access;
    c.site = site;
    c.block = &cluster->blocks[access->warp->block->member->rank].order;
    c.skew = access->origin % WORD_BYTES;
    c.first = (site->agent != AGENT_THREAD ? RECORD_ASYNCHRONOUS : 0) | record_at_epoch(c.block->now) |
              (record)access->warp->index * WARP_SIZE << RECORD_THREAD_AT | site->number << RECORD_SITE_AT |
              (access->intent != INTENT_READ && site->is_recorded ? RECORD_WRITES : 0);
    struct cells *cells = shadow ? &shadow->cells : &cluster->blocks[access->rank].shared;
    if (c.first & RECORD_WRITES)
        cells->latest_write = max_u64(cells->latest_write, c.first);
    c.cells = *cells;
    c.known_ordered = c.lane = c.race.lanes = 0;
    set_bounds(&c, shadow);
    c.block->now_is_used = true;
    if (shadow && shadow->latest < c.block->now)
        shadow->latest = c.block->now;
    if (shadow && !is_clear_of_copies(&c, shadow))
        check_against_copies(&c, shadow);
    check_lanes(&c);
    if (c.race.lanes && !was_reported(access->op->insn, FINDING_RACE))
        report_race(cluster, access, site, &c.race);
}
