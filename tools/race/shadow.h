/* What is remembered of the accesses to each buffer.
 *
 * Memory is divided into lines. A line keeps a few spans, each of which says that consecutive threads ran one
 * instruction on consecutive elements. Where that is not enough, it expands to cells for each word. */
#ifndef TOOLS_RACE_SHADOW_H
#define TOOLS_RACE_SHADOW_H

#include "tools/race/budget.h"
#include "tools/race/notes.h"
#include "tools/race/record.h"
#include "tools/race/spin_lock.h"

enum {
    LINE_SHIFT = 8,
    LINE_BYTES = 1 << LINE_SHIFT,
    LINE_WORDS = LINE_BYTES / WORD_BYTES,
    LINE_SPANS = 6,
    CHUNK_LINES = 4096, /* are allocated together */
};

/* The record's bits for bytes hold a shift instead: byte b of the line is by its thread + (b >> shift). */
struct span {
    record record;
    uint32_t first, last; /* bytes of the line */
};

enum { SHIFT_OF_ONE_THREAD = LINE_SHIFT };

static inline uint32_t span_shift(record span) { return span & RECORD_BYTES; }

static inline uint32_t span_thread(record span, uint32_t byte)
{
    return ((uint32_t)(span >> RECORD_THREAD_AT) + (byte >> span_shift(span))) % (1u << THREAD_BITS);
}

/* What a cell would have for the thread that touched that byte, less the bytes. */
static inline record span_record_at(record span, uint32_t byte)
{
    return (span & ~(RECORD_THREAD | RECORD_BYTES)) | (record)span_thread(span, byte) << RECORD_THREAD_AT;
}

/* All of it is under its lock. */
struct line {
    _Atomic uint32_t lock;
    uint8_t firsts[LINE_SPANS], lasts[LINE_SPANS];
    union {
        record spans[LINE_SPANS]; /* oldest first, up to the first 0. Writes do not overlap each other */
        struct {
            record no_span;  /* 0 */
            record *writes;  /* NULL unless it is expanded; with no span, the rest of the spans are 0 */
            record *others;  /* the other two planes; NULL while they are empty */
            uint32_t latest; /* no cell has a later epoch */
        };
    };
};

_Static_assert(sizeof(struct line) == 64, "a line's shadow fills one cache line");

static inline bool line_is_expanded(const struct line *line) { return !line->no_span && line->writes; }

/* The words of a line that the last two launches read, where the buffer was one that they could not write. */
struct footprint {
    _Atomic record readers[2]; /* the launch's first epoch, and the lowest site that read the line */
    _Atomic uint64_t words[2];
};

enum {
    FOOTPRINT_PARTIAL = 1, /* of some words it read only a part */
    FOOTPRINT_CHANGING = 2,
};

struct chunk {
    struct line *_Atomic lines;
    struct footprint *_Atomic footprints;
};

/* A position in a shadow is an address less `origin`, where its first line starts. */
struct shadow {
    const struct buffer *buffer;
    uint64_t start, size, origin;
    struct budget *budget;
    /* The first epoch of the latest launch to have come, to have written, and to have left a footprint. */
    _Atomic uint32_t latest_visitor, latest_writer, latest_reader;
    _Atomic uint64_t notes_version;

    /* Under the lock of the check. */
    uint32_t users; /* clusters that point to it */
    bool is_listed;
    struct notes notes;

    struct chunk chunks[];
};

/* NULL if there is no room. */
struct line *shadow_add_lines(struct shadow *shadow, uint64_t chunk);
struct footprint *shadow_add_footprints(struct shadow *shadow, uint64_t chunk);

static inline struct chunk *chunk_at(struct shadow *shadow, uint64_t line)
{
    return &shadow->chunks[line / CHUNK_LINES];
}

/* The cells of an expanded line. Planes that it lacks must not be written. */
struct cells line_cells(const struct line *line);
/* Replaces its spans by cells. False, with the line as it was, if there is no room. */
bool line_expand(struct line *line, struct budget *budget);
/* Makes all planes of an expanded line writable, if there is room. */
bool line_add_planes(struct line *line, struct budget *budget);
/* Writes the spans to empty cells. */
void line_spell_out(const struct line *line, const struct cells *cells);
void line_clear(struct line *line, struct budget *budget);

/* Under the lock of the check. A zeroed value is empty. */
struct shadows {
    struct map by_buffer;
    ARRAY(struct shadow *) all;
    uint64_t weight, weight_when_swept;
    struct budget budget;
};

static inline bool shadow_is_of(const struct shadow *shadow, const struct buffer *buffer)
{
    return shadow->buffer == buffer && shadow->start == buffer->is.start && shadow->size == buffer->is.size;
}

/* Also frees, now and then, the shadows of buffers that have been freed. NULL if there is no room. */
struct shadow *shadow_find(struct shadows *shadows, const struct buffer *buffer);
/* For one of its users. */
void shadow_release(struct shadow *shadow);
void shadows_clear(struct shadows *shadows);

#endif
