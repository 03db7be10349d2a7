/* Takes an access to global memory to the shadow of its buffer, line by line.
 *
 * Where two sides do not share a lock, each publishes its own access and then looks for the other's, with
 * sequentially consistent atomics, so that at least one finds the race. That goes for a footprint against a
 * write, and for any access against a copy. */
#include <string.h>

#include "tools/race/check.h"

/* The buffers that a cluster knows */

void forget_known_buffers(struct race_cluster *cluster)
{
    for (struct known_buffer *known = cluster->known; known < cluster->known + KNOWN_BUFFERS; known++) {
        if (known->buffer)
            shadow_release(known->shadow);
        *known = (struct known_buffer){0}; /* which also ends its shortcuts */
    }
    cluster->known_count = 0;
}

static inline struct known_buffer *place_of_buffer(struct race_cluster *cluster, const struct buffer *buffer)
{
    uint64_t place = (uintptr_t)buffer * 0x9e3779b97f4a7c15u >> 40;
    while (cluster->known[place % KNOWN_BUFFERS].buffer != buffer &&
           cluster->known[place % KNOWN_BUFFERS].buffer)
        place++;
    return &cluster->known[place % KNOWN_BUFFERS];
}

/* NULL if there is no room for its shadow. */
static struct known_buffer *learn_buffer(struct race_cluster *cluster, const struct buffer *buffer)
{
    struct race_launch *launch = cluster->launch;
    pthread_mutex_lock(&launch->races->lock);
    if (place_of_buffer(cluster, buffer)->buffer || cluster->known_count == KNOWN_BUFFERS / 4 * 3)
        forget_known_buffers(cluster);
    struct shadow *shadow = shadow_find(&launch->races->shadows, buffer);
    if (shadow)
        shadow->users++;
    pthread_mutex_unlock(&launch->races->lock);
    if (!shadow)
        return NULL;
    RAISE_ATOMIC(&shadow->latest_visitor, launch->record->start)
    struct known_buffer *known = place_of_buffer(cluster, buffer);
    *known = (struct known_buffer){
        buffer, shadow, .is_only_read = flow_only_reads(&launch->sites->flow, launch->launch, buffer)};
    /* A buffer that no copy has touched needs no look at its notes. */
    known->clear_to = UINT64_MAX;
    cluster->known_count++;
    return known;
}

/* Lines */

/* Where there is no room to expand a line, the access is still checked, and then the line forgets. */
static void check_without_room(struct access_check *c, struct line *line, const struct piece *piece)
{
    record planes[PLANES][LINE_WORDS] = {0};
    c->cells = (struct cells){{planes[0], planes[1], planes[2]}};
    c->line = NULL;
    line_spell_out(line, &c->cells);
    check_cells(c, piece->lanes | piece->more_lanes);
    c->launch->lacked_room = true;
    if (c->stop)
        return;
    line_clear(line, &c->launch->races->shadows.budget);
    add_span(c, line, &piece->span);
}

static __attribute__((noinline)) void check_by_cells(struct access_check *c, struct shadow *shadow,
                                                     struct line *line, const struct piece *piece)
{
    c->start = (int64_t)(shadow->origin + piece->line * LINE_BYTES - c->access->origin);
    c->size = LINE_BYTES;
    if (!line_is_expanded(line) && !line_expand(line, shadow->budget)) {
        check_without_room(c, line, piece);
        return;
    }
    line->latest = (uint32_t)max_u64(line->latest, c->block->now);
    c->line = line;
    c->cells = line_cells(line);
    check_cells(c, piece->lanes | piece->more_lanes);
}

/* A launch that writes much of a line at once will likely write the rest, and all in spans. */
static bool should_collapse(const struct access_check *c, const struct line *line, const struct piece *piece)
{
    return (c->first & RECORD_WRITES) && line->latest < c->relevant_from &&
           piece->span.last - piece->span.first + 1 >= LINE_BYTES / 2;
}

static inline bool add_spans(struct access_check *c, struct line *line, const struct piece *piece)
{
    if (!c->access->uniform)
        return add_span(c, line, &piece->span);
    const uint32_t lanes = representative_lanes(c, piece->lanes);
    struct span span = piece->span;
    if (count_lanes(lanes) > 2 || (lanes & (lanes - 1) && c->access->intent == INTENT_WRITE))
        return false;
    EACH_LANE (lane, lanes) {
        span.record = record_of_lane(c->first, lane) | SHIFT_OF_ONE_THREAD;
        if (!add_span(c, line, &span))
            return false;
    }
    return true;
}

static inline void check_piece(struct access_check *c, struct shadow *shadow, const struct piece *piece)
{
    enum { LINES_AHEAD = 8 };
    struct chunk *chunk = chunk_at(shadow, piece->line);
    struct line *lines = atomic_load_explicit(&chunk->lines, memory_order_acquire);
    if ((c->first & RECORD_WRITES) && shadow->latest_reader >= c->relevant_from && chunk->footprints)
        check_footprint(c, &chunk->footprints[piece->line % CHUNK_LINES], piece);
    if (!lines && !(lines = shadow_add_lines(shadow, piece->line / CHUNK_LINES))) {
        c->launch->lacked_room = true;
        return;
    }
    struct line *line = &lines[piece->line % CHUNK_LINES];
    __builtin_prefetch((const void *)((uintptr_t)line + LINES_AHEAD * sizeof *line), 1);
    spin_lock(&line->lock, 1);
    if (line_is_expanded(line) && should_collapse(c, line, piece))
        line_clear(line, shadow->budget);
    if (line_is_expanded(line) || piece->more_lanes || !add_spans(c, line, piece))
        check_by_cells(c, shadow, line, piece);
    spin_unlock(&line->lock);
}

/* For lanes that take consecutive elements, or all the same one. */
static inline void check_run(struct access_check *c, struct shadow *shadow, uint32_t lanes,
                             uint32_t more_lanes)
{
    const struct located_access *access = c->access;
    const uint32_t lane = first_lane(lanes), count = access->uniform ? 1 : last_lane(lanes) + 1 - lane,
                   shift = count > 1 ? (uint32_t)__builtin_ctzll(access->size) : SHIFT_OF_ONE_THREAD;
    const uint64_t start = address_of_lane(access, lane) - shadow->origin,
                   last = start + count * access->size - 1;
    for (uint64_t at = start; at <= last && !c->stop; at = (at | (LINE_BYTES - 1)) + 1) {
        const uint64_t until = min_u64(last, at | (LINE_BYTES - 1));
        const uint32_t from_lane = lane + (count > 1 ? (uint32_t)(at - start) >> shift : 0),
                       to_lane = count > 1 ? lane + ((uint32_t)(until - start) >> shift) : WARP_SIZE - 1,
                       first = at % LINE_BYTES,
                       thread = access->warp->index * WARP_SIZE + from_lane - (first >> shift);
        const record own =
            (c->first & ~RECORD_THREAD) | ((record)thread << RECORD_THREAD_AT & RECORD_THREAD) | shift;
        check_piece(c, shadow,
                    &(struct piece){at / LINE_BYTES,
                                    lanes & ALL_LANES << from_lane & ALL_LANES >> (WARP_SIZE - 1 - to_lane),
                                    {own, first, until % LINE_BYTES},
                                    more_lanes});
    }
}

/* The first of some lanes, and those that continue from it. */
static uint32_t first_run(const struct located_access *access, uint32_t lanes)
{
    if (access->uniform || is_one_run(access))
        return lanes;
    uint32_t lane = first_lane(lanes), run = 1u << lane;
    for (; lane + 1 < WARP_SIZE && (lanes >> (lane + 1) & 1) &&
           offset_of_lane(access, lane + 1) == offset_of_lane(access, lane) + access->size;
         lane++)
        run |= 2u << lane;
    return run;
}

/* Lanes that step through a line with gaps, as over one member of structures, are checked under one lock.
 * Gives those after the first, or none if they are few enough for spans, or must meet a footprint one by one.
 */
static uint32_t more_lanes_in_line(const struct access_check *c, const struct shadow *shadow, uint32_t lanes)
{
    enum { LARGEST_ELEMENT = 16 };
    const struct located_access *access = c->access;
    if (count_lanes(lanes) <= LINE_SPANS || access->size > LARGEST_ELEMENT || !is_access(access->op->insn) ||
        shadow->latest_reader >= c->relevant_from)
        return 0;
    const uint64_t line = address_of_lane(access, first_lane(lanes)) / LINE_BYTES;
    uint32_t more = 0;
    EACH_LANE (lane, lanes & (lanes - 1)) {
        if (address_of_lane(access, lane) / LINE_BYTES != line)
            break;
        more |= 1u << lane;
    }
    return count_lanes(more) >= LINE_SPANS ? more : 0;
}

/* Of two workers that wait for each other's stores, one goes on without knowing the value. */
static void await_store(struct access_check *c)
{
    struct pending_access *own = (struct pending_access *)c->access->warp->block->access_lock;
    const struct pending_access *other = c->awaited;
    own->waits = true;
    c->store_is_unknown = false;
    for (uint32_t turns = 0; other->epoch == epoch_of(c->awaited_store) && !c->store_is_unknown;
         spin_pause(&turns))
        c->store_is_unknown = other->waits && other < own;
    own->waits = false;
    c->stop = STOP_NONE;
}

/* Scattered lanes would wait for their lines and cells in turn. No lock is needed to get an address wrong. */
static __attribute__((noinline, no_sanitize("thread"))) void
prefetch_cells(const struct located_access *access, struct shadow *shadow)
{
    EACH_LANE (lane, access->lanes) {
        const uint64_t at = address_of_lane(access, lane) - shadow->origin;
        const struct line *lines = chunk_at(shadow, at / LINE_BYTES)->lines;
        const uintptr_t writes = lines ? (uintptr_t)lines[at / LINE_BYTES % CHUNK_LINES].writes : 0;
        __builtin_prefetch((const void *)(writes + at % LINE_BYTES / WORD_BYTES * sizeof(record)), 1);
    }
}

static void check_lines(struct access_check *c, struct shadow *shadow)
{
    enum { FAR_APART = 64 << 10 };
    if (c->access->offsets && c->access->end - c->access->lowest > FAR_APART &&
        count_lanes(first_run(c->access, c->access->lanes)) == 1)
        prefetch_cells(c->access, shadow);
    for (uint32_t rest = c->access->lanes; rest && !c->stop;) {
        const uint32_t run = first_run(c->access, rest);
        const uint32_t more = run & (run - 1) ? 0 : more_lanes_in_line(c, shadow, rest);
        check_run(c, shadow, run, more);
        if (c->stop == STOP_FOR_STORE)
            await_store(c);
        else
            rest &= ~(run | more);
    }
}

/* The access as a whole */

static bool may_synchronise(const struct race_launch *launch, const struct site *site)
{
    return site->is.scope &&
           (launch->sites->flow.signals || (site->is.is_poll && launch->races->running > 1));
}

/* The engine lets go of it once the access has been made. */
static void declare_pending(const struct access_check *c)
{
    struct block *block = c->access->warp->block;
    const struct insn *insn = c->access->op->insn;
    if (block->access_lock || !is_access(insn) || !may_hold_access_lock(insn))
        return;
    if (may_synchronise(c->launch, c->site)) {
        block->access_lock = &c->launch->races->pending[0].epoch;
        spin_lock(block->access_lock, c->block->now);
    } else {
        block->access_lock = &c->cluster->pending->epoch;
        atomic_store_explicit(block->access_lock, c->block->now, memory_order_release);
    }
}

static __attribute__((noinline)) bool check_precisely(struct race_cluster *cluster,
                                                      struct known_buffer *known,
                                                      const struct located_access *access,
                                                      const struct site *site, bool has_footprint)
{
    struct shadow *shadow = known->shadow;
    if (!cluster->has_begun)
        begin_blocks(cluster);
    struct access_check c;
    begin_check(&c, cluster, access, site);
    declare_pending(&c);
    if (site->is.may_be_signal)
        note_possible_signal(cluster, shadow, access);
    if ((c.first & RECORD_WRITES) && !known->has_written) {
        RAISE_ATOMIC(&shadow->latest_writer, c.launch->record->start)
        known->has_written = true;
        known->clear_to = 0; /* copies that read matter from now on */
    }
    if (!has_footprint)
        check_lines(&c, shadow);
    if (!c.stop && !is_clear_of_copies(known, access->lowest, access->end))
        check_against_copies(&c, known);
    return end_check(&c);
}

bool check_global_access(struct race_cluster *cluster, const struct located_access *access,
                         const struct site *site)
{
    struct known_buffer *known = place_of_buffer(cluster, access->buffer);
    if ((!known->buffer || !shadow_is_of(known->shadow, access->buffer)) &&
        !(known = learn_buffer(cluster, access->buffer))) {
        cluster->launch->lacked_room = true;
        return true;
    }
    const bool has_footprint = known->is_only_read && access->intent == INTENT_READ && !site->is.scope &&
                               leave_footprint(cluster, known, access, site);
    return (has_footprint && is_clear_of_copies(known, access->lowest, access->end)) ||
           check_precisely(cluster, known, access, site, has_footprint);
}
