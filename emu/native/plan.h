/* What is worked out about a routine before C is written for it.
 *
 * Its ops are cut into segments, which run straight through, and those are grouped into regions, each of
 * which becomes a function. Compiled code runs segments in the interpreter's order: the lowest that has
 * lanes. Lanes that wait at a later one are *parked*, in a mask of that segment's. */
#ifndef EMU_NATIVE_PLAN_H
#define EMU_NATIVE_PLAN_H

#include "emu/state/warp.h"

/* An instruction and its ops, of which a copy within one row has none. A branch may have a second step, for
 * the jump that follows it. */
struct step {
    const struct insn *insn;
    uint32_t op, end_op;
    bool is_jump;
};

/* What a segment's last step does. */
enum ending {
    ENDS_FALLING, /* nothing special */
    ENDS_JUMPING,
    ENDS_BRANCHING,
    ENDS_EXITING_IF,
    ENDS_INTERPRETED, /* it may wait or change the paths, so compiled code leaves before it */
};

#define NEVER_PARKED UINT32_MAX

struct segment {
    uint32_t first_step, end_step, op;
    enum ending ending;
    uint32_t *successors, successor_count; /* a jump's or a branch's target is first */
    uint32_t region;
    bool is_entry;
    uint64_t *live;   /* the values that are live at its start */
    uint64_t *needed; /* those of them that may be read before compiled code is left */

    /* shapes.c */
    uint32_t parked_from; /* lanes may be parked here while this segment or a later one runs */
    bool is_converged;    /* no lanes are parked while it runs */

    uint32_t serial_end; /* of the serial stretch that starts here; or 0 */
};

struct segment_range {
    uint32_t first, end;
};

/* How a value differs between the lanes that hold it: not at all, by a stride, or in any way. */
struct shape {
    bool varies;
    uint32_t stride;
    uint32_t zeros; /* bits that are clear in the base, which is what lane 0 would have */
};

#define VARYING ((struct shape){.varies = true})

static inline bool is_uniform(struct shape shape) { return !shape.varies && !shape.stride; }

/* The lanes that a shape is about. Those of a chunk often share a row of a block, or of a tile, when those of
 * a warp do not. Such a shape is only a guess, which an access checks. */
enum shape_scope { IN_WARP, IN_CHUNK, SCOPE_COUNT };

#define NOT_IN_SETS UINT32_MAX

/* What is known of one value. */
struct facts {
    const struct value *value;
    uint32_t bit; /* its place in the segments' sets, if it can be live between segments */
    bool has_shape[SCOPE_COUNT];
    struct shape shapes[SCOPE_COUNT];

    /* The generator's. */
    struct held *held;
    uint32_t used_in, redefined_in, exits_after_use;
};

struct plan {
    const struct emu_kernel *kernel;
    bool whole_warps; /* blockDim.x is a multiple of 32 */
    uint32_t chunk_lanes;
    enum shape_scope scope;  /* IN_WARP, but while the others are found */
    struct map shared_facts; /* of the values that belong to no routine */
    struct arena arena;
    int64_t effort_left; /* planning gives up on a kernel that would take seconds */

    /* Of the routine in hand. */
    const struct routine *routine;
    ARRAY(struct step) steps;
    ARRAY(struct segment) segments;
    struct facts *facts;           /* by the register's number */
    ARRAY(struct facts *) in_sets; /* by `bit` */
};

struct facts *facts_of(struct plan *plan, const struct value *value);

static inline bool set_has(const uint64_t *set, const struct facts *facts)
{
    return facts->bit != NOT_IN_SETS && (set[facts->bit / 64] >> facts->bit % 64 & 1);
}

static inline const struct step *last_step(const struct plan *plan, const struct segment *segment)
{
    return &plan->steps.items[segment->end_step - 1];
}

static inline bool goes_back(const struct plan *plan, uint32_t index)
{
    return plan->segments.items[index].successor_count && plan->segments.items[index].successors[0] <= index;
}

static inline bool may_be_parked(const struct segment *segment, uint32_t during)
{
    return segment->parked_from <= during;
}

static inline bool writes_to(const struct insn *insn, const struct value *value)
{
    for (uint32_t i = 0; i < insn->result_count; i++)
        if (insn->results[i] == value)
            return true;
    return false;
}

/* Whether every lane of the warp is named, so that it need not wait where none is idle. */
static inline bool names_all_lanes(const struct insn *collective)
{
    const struct value *members = collective->sources[SOURCE_MEMBERS];
    return members->kind == VALUE_CONSTANT && members->constant == ALL_LANES;
}

/* flow.c: steps, segments, regions and liveness. These return false if the effort runs out. */
bool plan_flow(struct plan *plan, const struct routine *routine);
void plan_free(struct plan *plan);

/* shapes.c */
void plan_invariant_shapes(struct plan *plan);
bool plan_shapes(struct plan *plan);
struct shape shape_of(struct plan *plan, const struct value *value);
struct shape likely_shape_in_chunk(struct plan *plan, const struct value *value);
/* From the shapes of the sources. The value itself may have a wider one, for its other definitions' sake. */
struct shape shape_of_result(struct plan *plan, const struct insn *insn, uint32_t result);
/* Whether its high word, or the sign that it extends, is taken to be uniform though its sources rise with the
 * lane. That holds unless one of them, or its low word, wraps among the lanes; which must be checked. */
bool assumes_no_wrap(struct plan *plan, const struct insn *insn);
bool diverges(struct plan *plan, const struct segment *segment);

#endif
