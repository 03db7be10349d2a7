/* Holds the host's copies, memsets and library routines against kernels and against each other. They leave
 * the lines of a shadow alone, and are remembered in its notes. */
#include "tools/race/check.h"

/* The host's side */

/* One end of a copy, as it is checked. */
struct copy_check {
    struct races *races;
    struct current_work work;
    struct copy_note note;
    bool changes_nothing;
    struct shadow *shadow;
    uint32_t ordered_before;
    bool has_raced;
    uint64_t address; /* of the race */
    struct prior_access prior;
};

static bool conflicts_with(const struct copy_check *c, bool earlier_writes)
{
    return c->note.writes ? !earlier_writes || !c->changes_nothing : earlier_writes;
}

/* `position` is that of a byte that both touch. */
static void check_record(struct copy_check *c, record earlier, uint64_t position)
{
    struct race_history *history = &c->races->history;
    if (c->has_raced || epoch_of(earlier) < c->ordered_before || !conflicts_with(c, earlier & RECORD_WRITES))
        return;
    const struct epoch_range *range = range_at(history, epoch_of(earlier));
    if (work_follows(&c->work, range->launch->id))
        return;
    describe_record(&c->prior, range, earlier, position % WORD_BYTES);
    c->address = c->shadow->origin + position;
    if (c->prior.site->is.may_be_signal)
        history_assume_ordered(history, c->note.id.number);
    else
        c->has_raced = true;
}

/* Bytes of one line. */
struct line_part {
    uint64_t start; /* the position of the line */
    uint32_t first, last;
};

static void check_against_cells(struct copy_check *c, const struct cells *cells, struct line_part part)
{
    for (uint32_t word = part.first / WORD_BYTES; word <= part.last / WORD_BYTES; word++) {
        for (uint32_t plane = 0; plane < PLANES; plane++) {
            const record earlier = cells->planes[plane][word];
            const uint32_t bytes = earlier & bytes_within(word, part.first, part.last + 1);
            if (bytes)
                check_record(c, earlier, part.start + (uint64_t)word * WORD_BYTES + first_lane(bytes));
        }
    }
}

static void check_against_line(struct copy_check *c, struct line *line, struct line_part part)
{
    spin_lock(&line->lock, 1);
    if (line_is_expanded(line) && line->latest >= c->ordered_before) {
        const struct cells cells = line_cells(line);
        check_against_cells(c, &cells, part);
    }
    for (uint32_t i = 0; i < LINE_SPANS && line->spans[i]; i++) {
        const uint32_t first = (uint32_t)max_u64(line->firsts[i], part.first);
        if (first <= min_u64(line->lasts[i], part.last))
            check_record(c, span_record_at(line->spans[i], first), part.start + first);
    }
    spin_unlock(&line->lock);
}

static void check_against_footprint(struct copy_check *c, const struct footprint *footprint,
                                    struct line_part part)
{
    for (uint32_t i = 0; i < 2; i++) {
        uint64_t words;
        const record reader = footprint_reader(footprint, i, part.first, part.last, &words);
        if (words)
            check_record(c, reader,
                         part.start + max_u64((uint64_t)__builtin_ctzll(words) * WORD_BYTES, part.first));
    }
}

static void check_against_kernels(struct copy_check *c)
{
    const struct emu_rows *rows = &c->note.rows;
    for (uint64_t index = 0; index < emu_row_count(rows) && !c->has_raced; index++) {
        const struct emu_row row = emu_row_at(rows, index);
        const uint64_t from = row.start - c->shadow->origin, to = from + row.size;
        for (uint64_t at = from; at < to && !c->has_raced; at = (at | (LINE_BYTES - 1)) + 1) {
            const uint64_t line = at / LINE_BYTES;
            const struct line_part part = {line * LINE_BYTES, at % LINE_BYTES,
                                           min_u64(to - 1, at | (LINE_BYTES - 1)) % LINE_BYTES};
            const struct chunk *chunk = chunk_at(c->shadow, line);
            if (chunk->lines)
                check_against_line(c, &chunk->lines[line % CHUNK_LINES], part);
            if (chunk->footprints && c->note.writes)
                check_against_footprint(c, &chunk->footprints[line % CHUNK_LINES], part);
        }
    }
    if (c->has_raced)
        report_racing_copy(c->races, &c->note, c->shadow->buffer, c->address, &c->prior);
}

static void check_against_note(void *self, const struct copy_note *earlier)
{
    const struct copy_check *c = self;
    const struct emu_rows *rows = &c->note.rows;
    if (!conflicts_with(c, earlier->writes) || work_follows(&c->work, earlier->id))
        return;
    for (uint64_t index = 0; index < emu_row_count(rows); index++) {
        const struct emu_row row = emu_row_at(rows, index);
        if (!row.size || !rows_overlap(&earlier->rows, row.start, row.size))
            continue;
        report_racing_copy(c->races, &c->note, c->shadow->buffer, max_u64(row.start, earlier->rows.address),
                           &(struct prior_access){.writes = earlier->writes, .copy = *earlier});
        return;
    }
}

static void check_rows(struct copy_check *c, const struct emu_rows *rows, bool writes)
{
    c->note.rows = *rows;
    c->note.end = emu_row_start(rows, emu_row_count(rows) - 1) + rows->width;
    c->note.writes = writes;
    c->has_raced = false;
    const struct buffer *buffer = buffer_at(rows->address);
    if (!buffer || !buffer_is_live(buffer) ||
        !buffer_holds(buffer, rows->address, c->note.end - rows->address))
        return;
    struct shadow *shadow = c->shadow = shadow_find(&c->races->shadows, buffer);
    if (shadow) {
        struct notes *notes = &shadow->notes;
        notes_visit(notes, &(struct note_query){rows->address, c->note.end, work_floor(&c->work),
                                                check_against_note, c});
        if (notes->count > 2 * notes->count_when_swept)
            notes_forget(notes, c->races->history.assumed_until);
    }
    if (!shadow || !notes_add(&shadow->notes, &c->note, c->work.predecessors)) {
        report_lack_of_room(c->races, NULL);
        return;
    }
    shadow->notes_version++;
    if ((writes ? shadow->latest_visitor : shadow->latest_writer) >= c->ordered_before)
        check_against_kernels(c);
}

void check_host_operation(struct races *races, const struct emu_host_operation *operation,
                          struct emu_work_id id)
{
    struct copy_check c = {.races = races,
                           .work = {&races->history, NULL, &operation->work->predecessors},
                           .note = {.id = id, .call = operation->call, .submitted = operation->caller},
                           .changes_nothing = operation->changes_nothing};
    c.ordered_before = history_ordered_before(&c.work);
    report_if_forgotten(races, &c.work);
    for (size_t i = 0; i < operation->read_count; i++)
        check_rows(&c, &operation->reads[i], false);
    for (size_t i = 0; i < operation->write_count; i++)
        check_rows(&c, &operation->writes[i], true);
}

/* A kernel's side */

struct note_search {
    struct access_check *c;
    struct known_buffer *known;
};

static void check_lanes_against_note(struct access_check *c, const struct copy_note *copy)
{
    const struct located_access *access = c->access;
    EACH_LANE (lane, copy->writes || access->intent != INTENT_READ ? access->lanes : 0) {
        c->lane = lane;
        if (!rows_overlap(&copy->rows, address_of_lane(access, lane), access->size) ||
            (copy->writes && stores_what_is_there(c)))
            continue;
        if (c->site->is.may_be_signal)
            history_assume_ordered(&c->launch->races->history,
                                   max_u64(copy->id.number, c->launch->record->id.number));
        else
            note_race(c, &(struct prior_access){.writes = copy->writes, .copy = *copy}, RACE_UNORDERED);
    }
}

/* A copy that overlaps the access leaves it outside the clear addresses. */
static void check_access_against_note(void *self, const struct copy_note *copy)
{
    const struct note_search *search = self;
    struct known_buffer *known = search->known;
    const struct located_access *access = search->c->access;
    const bool is_harmless = !copy->writes && !known->has_written;
    if (is_harmless || work_follows(&search->c->launch->work, copy->id))
        return;
    if (copy->end <= access->lowest) {
        known->clear_from = max_u64(known->clear_from, copy->end);
        return;
    }
    known->clear_to = min_u64(known->clear_to, copy->rows.address);
    if (copy->rows.address < access->end)
        check_lanes_against_note(search->c, copy);
}

void check_against_copies(struct access_check *c, struct known_buffer *known)
{
    enum { FEW_NOTES = 64, NEARBY_BYTES = 16 << 10 };
    const struct shadow *shadow = known->shadow;
    pthread_mutex_lock(&c->launch->races->lock);
    const bool are_few = shadow->notes.count <= FEW_NOTES;
    known->notes_version = shadow->notes_version;
    known->clear_from = are_few ? 0 : c->access->lowest - min_u64(c->access->lowest, NEARBY_BYTES);
    known->clear_to = are_few ? UINT64_MAX : c->access->end + NEARBY_BYTES;
    notes_visit(&shadow->notes,
                &(struct note_query){known->clear_from, known->clear_to, work_floor(&c->launch->work),
                                     check_access_against_note, &(struct note_search){c, known}});
    pthread_mutex_unlock(&c->launch->races->lock);
}

/* Signals */

void note_possible_signal(struct race_cluster *cluster, struct shadow *shadow,
                          const struct located_access *access)
{
    struct race_history *history = &cluster->launch->races->history;
    cluster->last_signal = (struct possible_signal){shadow, access->lowest, access->end,
                                                    shadow->notes_version, host_reaches(access->buffer)};
    if (cluster->last_signal.host_reaches)
        history_assume_ordered(history, history->latest);
}

static void take_note_as_signal(void *self, const struct copy_note *copy)
{
    const struct race_launch *launch = self;
    if (copy->writes && !work_follows(&launch->work, copy->id))
        history_assume_ordered(&launch->races->history, max_u64(copy->id.number, launch->record->id.number));
}

void review_last_signal(struct race_cluster *cluster)
{
    struct race_launch *launch = cluster->launch;
    struct races *races = launch->races;
    const struct possible_signal signal = cluster->last_signal;
    cluster->last_signal.shadow = NULL;
    if (signal.host_reaches)
        history_assume_ordered(&races->history, races->history.latest);
    if (signal.notes_version == signal.shadow->notes_version)
        return;
    pthread_mutex_lock(&races->lock);
    notes_visit(&signal.shadow->notes, &(struct note_query){signal.from, signal.to, work_floor(&launch->work),
                                                            take_note_as_signal, launch});
    pthread_mutex_unlock(&races->lock);
}
