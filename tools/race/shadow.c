#include "tools/race/shadow.h"

#include <stdlib.h>
#include <string.h>

enum { WEIGHT_OF_A_SHADOW = 256, PLANE_BYTES = LINE_WORDS * sizeof(record) };

/* Lines */

struct cells line_cells(const struct line *line)
{
    static const record empty[LINE_WORDS];
    record *others = line->others;
    return (struct cells){
        {line->writes, others ? others : (record *)empty, others ? others + LINE_WORDS : (record *)empty}};
}

static void put_in_cell(record *first, record *spare, record part)
{
    if (!*first)
        *first = part;
    else if (!record_merge(first, part) && !record_merge(spare, part) && !(*spare & RECORD_WRITES))
        *spare = part;
}

void line_spell_out(const struct line *line, const struct cells *cells)
{
    for (uint32_t i = 0; i < LINE_SPANS && line->spans[i]; i++) {
        const record span = line->spans[i];
        record *plane = cells->planes[span & RECORD_WRITES ? PLANE_WRITE : PLANE_READ];
        const uint32_t within = (uint32_t)min_u64(1u << span_shift(span), WORD_BYTES) - 1;
        for (uint32_t byte = line->firsts[i], end; byte <= line->lasts[i]; byte = end) {
            const uint32_t word = byte / WORD_BYTES;
            end = (uint32_t)min_u64(byte | within, line->lasts[i]) + 1;
            put_in_cell(&plane[word], &cells->planes[PLANE_SPARE][word],
                        span_record_at(span, byte) | bytes_within(word, byte, end));
        }
    }
}

static bool has_only_whole_writes(const struct line *line)
{
    for (uint32_t i = 0; i < LINE_SPANS && line->spans[i]; i++)
        if (!(line->spans[i] & RECORD_WRITES) || (line->firsts[i] | (line->lasts[i] + 1)) % WORD_BYTES)
            return false;
    return true;
}

bool line_add_planes(struct line *line, struct budget *budget)
{
    if (!line->others)
        line->others = budget_allocate(budget, 2ull * PLANE_BYTES);
    return line->others != NULL;
}

bool line_expand(struct line *line, struct budget *budget)
{
    struct line expanded = {.writes = budget_allocate(budget, PLANE_BYTES)};
    if (!expanded.writes || !(has_only_whole_writes(line) || line_add_planes(&expanded, budget))) {
        line_clear(&expanded, budget);
        return false;
    }
    const struct cells cells = line_cells(&expanded);
    line_spell_out(line, &cells);
    for (uint32_t i = 0; i < LINE_SPANS && line->spans[i]; i++)
        expanded.latest = (uint32_t)max_u64(expanded.latest, epoch_of(line->spans[i]));
    memcpy(line->spans, expanded.spans, sizeof line->spans);
    return true;
}

void line_clear(struct line *line, struct budget *budget)
{
    if (line_is_expanded(line)) {
        budget_free(budget, line->writes, PLANE_BYTES);
        budget_free(budget, line->others, 2ull * PLANE_BYTES);
    }
    memset(line->spans, 0, sizeof line->spans);
}

/* Chunks */

static uint64_t line_count(uint64_t start, uint64_t size)
{
    return (start % LINE_BYTES + size + LINE_BYTES - 1) / LINE_BYTES;
}

static uint64_t chunk_count(uint64_t start, uint64_t size)
{
    return align_up(line_count(start, size), CHUNK_LINES) / CHUNK_LINES;
}

static uint64_t lines_in_chunk(const struct shadow *shadow, uint64_t chunk)
{
    return min_u64(line_count(shadow->start, shadow->size) - chunk * CHUNK_LINES, CHUNK_LINES);
}

/* Gives what is at *place afterwards, which another thread may have put there first. */
static void *allocate_once(void *_Atomic *place, struct budget *budget, size_t bytes)
{
    void *earlier = NULL, *memory = budget_allocate(budget, bytes);
    if (atomic_compare_exchange_strong(place, &earlier, memory))
        return memory;
    budget_free(budget, memory, bytes);
    return earlier;
}

struct line *shadow_add_lines(struct shadow *shadow, uint64_t chunk)
{
    return allocate_once((void *_Atomic *)&shadow->chunks[chunk].lines, shadow->budget,
                         lines_in_chunk(shadow, chunk) * sizeof(struct line));
}

struct footprint *shadow_add_footprints(struct shadow *shadow, uint64_t chunk)
{
    return allocate_once((void *_Atomic *)&shadow->chunks[chunk].footprints, shadow->budget,
                         lines_in_chunk(shadow, chunk) * sizeof(struct footprint));
}

/* Shadows */

static size_t size_of_shadow(uint64_t start, uint64_t size)
{
    return sizeof(struct shadow) + chunk_count(start, size) * sizeof(struct chunk);
}

static void destroy_if_unused(struct shadow *shadow)
{
    if (shadow->users || shadow->is_listed)
        return;
    for (uint64_t index = 0; index < chunk_count(shadow->start, shadow->size); index++) {
        struct line *lines = shadow->chunks[index].lines;
        const uint64_t count = lines_in_chunk(shadow, index);
        for (uint64_t i = 0; lines && i < count; i++)
            if (line_is_expanded(&lines[i]))
                line_clear(&lines[i], shadow->budget);
        budget_free(shadow->budget, lines, count * sizeof *lines);
        budget_free(shadow->budget, shadow->chunks[index].footprints, count * sizeof(struct footprint));
    }
    notes_forget(&shadow->notes, UINT64_MAX);
    budget_free(shadow->budget, shadow, size_of_shadow(shadow->start, shadow->size));
}

void shadow_release(struct shadow *shadow)
{
    shadow->users--;
    destroy_if_unused(shadow);
}

static uint64_t weight_of(const struct shadow *shadow) { return WEIGHT_OF_A_SHADOW + shadow->size; }

static void sweep(struct shadows *shadows, bool everything)
{
    size_t kept = 0;
    for (size_t i = 0; i < shadows->all.count; i++) {
        struct shadow *shadow = shadows->all.items[i];
        if (!everything && buffer_is_live(shadow->buffer) && shadow_is_of(shadow, shadow->buffer)) {
            shadows->all.items[kept++] = shadow;
            continue;
        }
        map_remove(&shadows->by_buffer, (const void *)&shadow->buffer, sizeof(struct buffer *));
        shadows->weight -= weight_of(shadow);
        shadow->is_listed = false;
        destroy_if_unused(shadow);
    }
    shadows->all.count = kept;
    shadows->weight_when_swept = shadows->weight;
}

struct shadow *shadow_find(struct shadows *shadows, const struct buffer *buffer)
{
    struct shadow *shadow = map_get(&shadows->by_buffer, (const void *)&buffer, sizeof(struct buffer *));
    if (shadow && shadow_is_of(shadow, buffer))
        return shadow;
    const uint64_t start = buffer->is.start, size = buffer->is.size;
    if (shadow || shadows->weight + size > shadows->weight_when_swept / 4 * 5)
        sweep(shadows, false);
    if (!(shadow = budget_allocate(&shadows->budget, size_of_shadow(start, size))))
        return NULL;
    *shadow = (struct shadow){.buffer = buffer,
                              .start = start,
                              .size = size,
                              .origin = start - start % LINE_BYTES,
                              .budget = &shadows->budget,
                              .is_listed = true,
                              .notes.budget = &shadows->budget};
    shadows->weight += weight_of(shadow);
    ARRAY_PUSH(shadows->all, shadow);
    map_put(&shadows->by_buffer, (const void *)&shadow->buffer, sizeof(struct buffer *), shadow);
    return shadow;
}

void shadows_clear(struct shadows *shadows)
{
    sweep(shadows, true);
    map_free(&shadows->by_buffer);
    free((void *)shadows->all.items);
    shadows->all.items = NULL;
    shadows->all.capacity = 0;
}
