/* The order among kernels and the host's operations on device memory, for tools that ask for it.
 *
 * The engine numbers each piece of work as it starts. Its host passes sets of predecessors along whatever
 * orders one piece after another: streams, events, the edges of a graph, and its own waits. */
#ifndef EMU_WORK_H
#define EMU_WORK_H

#include "base/alloc.h"
#include "emu/emu.h"

/* A chain is a sequence of work in which each piece follows the one before, as in a stream. */
struct emu_work_id {
    uint64_t chain; /* the number of its first piece */
    uint64_t number;
};

/* A vector clock over chains. A zeroed value is empty. */
struct emu_predecessors {
    uint64_t floor;                   /* all work up to this number is a member */
    ARRAY(struct emu_work_id) latest; /* the last member of each chain above that, by chain */
};

void emu_predecessors_join(struct emu_predecessors *into, const struct emu_predecessors *from);
bool emu_predecessors_include(const struct emu_predecessors *set, const struct emu_predecessors *part);
/* Adds all work that has started. */
void emu_predecessors_follow_all(struct emu_engine *engine, struct emu_predecessors *set);
/* Makes a large set small, if it has all work that has started. Its members stay the same. */
void emu_predecessors_compact(struct emu_engine *engine, struct emu_predecessors *set);
/* Frees its storage, and leaves it empty. */
void emu_predecessors_clear(struct emu_predecessors *set);

struct emu_work {
    struct emu_predecessors predecessors; /* the engine adds the work itself, and any that it starts */
    uint64_t settled;      /* work up to this number precedes all that has yet to finish or be submitted */
    uint64_t serial;       /* the host's own number for it; or 0 */
    uint64_t prerequisite; /* the serial of a launch that it follows only after griddepcontrol.wait; or 0 */
    void *tool_state;      /* for the one tool that follows work from its submission */
};

/* If not, work needs no `struct emu_work`. */
bool emu_tracks_order(const struct emu_engine *engine);

/* A triangle or band: row i of each slice has only the bytes from first + slope * i up to end + slope * i. A
 * slope of 0 means all of them. */
struct emu_band {
    int64_t first, end, slope;
};

/* A block of memory in three dimensions. The width is in bytes. */
struct emu_rows {
    uint64_t address, width, height, depth, row_pitch, slice_pitch;
    struct emu_band band;
    const char *name;       /* of a routine's operand, unless it is only copied; immortal */
    uint64_t element_bytes; /* likewise */
};

/* The size may be 0. */
struct emu_row {
    uint64_t start, size;
};

static inline uint64_t emu_row_count(const struct emu_rows *rows) { return rows->height * rows->depth; }

/* Whatever the band. */
static inline uint64_t emu_row_start(const struct emu_rows *rows, uint64_t index)
{
    return rows->address + index / rows->height * rows->slice_pitch + index % rows->height * rows->row_pitch;
}

static inline struct emu_row emu_row_at(const struct emu_rows *rows, uint64_t index)
{
    if (!rows->band.slope)
        return (struct emu_row){emu_row_start(rows, index), rows->width};
    const int64_t shift = rows->band.slope * (int64_t)(index % rows->height);
    const int64_t from = rows->band.first + shift, to = rows->band.end + shift;
    const uint64_t end = to < 0 ? 0 : min_u64((uint64_t)to, rows->width),
                   first = from < 0 ? 0 : min_u64((uint64_t)from, end);
    return (struct emu_row){emu_row_start(rows, index) + first, end - first};
}

/* Work that the host does on behalf of a stream: a copy, a memset or a library's routine. */
struct emu_host_operation {
    const struct emu_rows *reads, *writes; /* resolved, and not empty */
    size_t read_count, write_count;
    bool is_copy;         /* of its one read to its one write */
    bool is_routine;      /* a math library's */
    bool changes_nothing; /* what it writes is there already */
    const char *call;     /* immortal */
    const struct host_stack *caller;
    struct emu_work *work; /* NULL unless the engine tracks order */
};

/* Tells the tools: just before a copy or memset, and just after a routine. */
void emu_observe_host_operation(struct emu_engine *engine, const struct emu_host_operation *operation);
/* Follows that, once the results are in memory. */
void emu_observe_host_results(struct emu_engine *engine, const struct emu_host_operation *operation);

#endif
