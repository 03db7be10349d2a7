/* A stretch of segments that runs for one lane after another, as its C is being written. */
#ifndef EMU_NATIVE_SERIAL_H
#define EMU_NATIVE_SERIAL_H

#include "emu/native/access_site.h"

static inline const struct step *first_step_in(const struct plan *plan, struct segment_range range)
{
    return &plan->steps.items[plan->segments.items[range.first].first_step];
}

static inline const struct step *end_of_steps(const struct plan *plan, struct segment_range range)
{
    return last_step(plan, &plan->segments.items[range.end - 1]) + 1;
}

static inline bool is_step_in(const struct plan *plan, struct segment_range range, const struct step *step)
{
    return step >= first_step_in(plan, range) && step < end_of_steps(plan, range);
}

static inline struct segment_range loop_ending_in(const struct plan *plan, uint32_t latch)
{
    return (struct segment_range){plan->segments.items[latch].successors[0], latch + 1};
}

/* A predicate is all ones or zero. */
struct lane_variable {
    struct value *words[2]; /* the second is NULL unless they are kept as a pair */
    struct name name;
    bool is_float, is_written;
};

/* Loads of a segment whose addresses differ only in their offsets share one check. */
struct load_group {
    const struct step *first;
    const struct lane_variable *base; /* see base_of; or NULL */
    int32_t lead;            /* of the first above the position; an address counts from the lowest load */
    int32_t least, greatest; /* offsets from the position */
    uint32_t bounds;         /* the first group that shares them */
    uint32_t stride;         /* see stride_in_loop */
    struct name place;       /* empty until code has reached it */
};

struct serial_writer {
    struct generator *g;
    struct segment_range stretch;
    ARRAY(struct lane_variable) variables;
    ARRAY(struct load_group) groups;
    uint32_t *group_of_step;    /* by its place in the stretch; counted from 1 */
    const char *at_bad_address; /* a statement */
    uint32_t remainder;         /* the segment of the last remainder loop written; or 0 */
};

static inline int64_t distance_between(const struct insn *from, const struct insn *to)
{
    return (int64_t)(to->access.offset - from->access.offset);
}

static inline uint32_t *group_number_of(const struct serial_writer *w, const struct step *step)
{
    return &w->group_of_step[step - first_step_in(&w->g->plan, w->stretch)];
}

/* serial_stretches.c */

/* The constant that the loop's only write adds to a word, or to a pair if the second is not NULL; or 0. */
uint32_t step_in_loop(const struct plan *plan, struct segment_range loop, struct value *const words[2]);
/* What each round adds to the word of the load's address, if that is a small constant; or 0. */
uint32_t stride_in_loop(const struct plan *plan, struct segment_range loop, const struct insn *load);

/* serial_values.c */

/* These take one word or two. */
struct name lane_bits(const struct serial_writer *w, struct value *const *words, uint32_t count);
struct name lane_number(const struct serial_writer *w, struct value *const *words, uint32_t count);
void set_lane_bits(const struct serial_writer *w, struct value *const *words, uint32_t count,
                   struct name bits);
void set_lane_number(const struct serial_writer *w, struct value *const *words, uint32_t count,
                     struct name number);

/* The pointer of all lanes to which the stretch adds an index, to make this 64-bit address; or NULL. */
const struct lane_variable *base_of(const struct serial_writer *w, const struct value *low);

/* Whether those segments write it, and later code reads it. */
bool is_result_of(const struct serial_writer *w, struct segment_range range,
                  const struct lane_variable *variable);

enum serial_phase { BEFORE_LANES, LANE_STARTS, LANE_ENDS, AFTER_LANES, COMMITTING };

void choose_lane_variables(struct serial_writer *w);
/* Takes the variables from their rows, and puts the results there once all lanes have come through. */
void move_lane_variables(const struct serial_writer *w, enum serial_phase phase);

/* serial_bounds.c */

/* For the loads of one segment. `loop` is the one that it is in, or empty. */
void group_lane_loads(struct serial_writer *w, uint32_t segment, struct segment_range loop);
void declare_lane_bounds(const struct serial_writer *w);

/* serial_loads.c */

void declare_cursors_and_logs(const struct serial_writer *w);
enum cursor_event { LOOP_ENTERED, ROUNDS_USED, COMPUTED };
/* For the loads that have a stride in the loop. The last argument is for the last event. */
void write_cursors(const struct serial_writer *w, struct segment_range loop, enum cursor_event event,
                   const struct insn *just_written);
void write_lane_load(const struct serial_writer *w, const struct step *step);
void tell_of_logged_loads(const struct serial_writer *w);

/* serial_code.c */

bool has_serial_form(const struct generator *g, const struct step *step);
/* All of a segment but its branch. */
void write_lane_steps(const struct serial_writer *w, uint32_t segment, struct segment_range loop);
/* 1 or 0. */
struct name takes_branch(const struct serial_writer *w, uint32_t segment);

/* serial_remainders.c */

/* If the segment's branch skips a remainder loop, writes a second way to its target, for uneven warps. */
void write_remainder(struct serial_writer *w, uint32_t guard);

#endif
