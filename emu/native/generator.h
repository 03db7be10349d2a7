/* The state of the C that is being written, and the files that write it.
 *
 * A warp's rows stay its state. Within a segment values are C variables, and one goes to its row if a later
 * segment or a handler may read it. So to leave for the interpreter, code stores the few that are still owed
 * and returns an op. A value that is uniform or affine is a scalar, its base, from one segment to the next.
 */
#ifndef EMU_NATIVE_GENERATOR_H
#define EMU_NATIVE_GENERATOR_H

#include "emu/native/generate.h"
#include "emu/native/plan.h"

/* A C expression. In that of a vector, # stands for the number of a chunk. */
struct name {
    char text[96];
};

/* What the segment in hand has of a value. Each form is empty until it is made. */
struct held {
    uint32_t epoch;        /* it holds nothing unless this is the generator's */
    uint32_t calls;        /* the generator's count when its vectors were made */
    struct name scalar;    /* the base; for a predicate, a bit for each lane */
    uint32_t stride;       /* that goes with the base */
    struct name vector;    /* for a predicate, a truth in each lane */
    struct name number;    /* a float whose NaNs are not yet canonical */
    bool is_flushed;       /* `number` is not subnormal */
    struct name halves[2]; /* its low and high 16 bits, taken for f16, as f32v with any NaN for a NaN */
    uint32_t doubles;      /* the variables of the doubles that it is one word of, or 0 */
    bool is_high;          /* which word */
    bool is_in_row;
    uint32_t exits_owed; /* how many more side exits must store it */
};

/* How a step is written. */
enum treatment {
    WRITTEN_INLINE,
    WRITTEN_GUARDED, /* inline, with one side exit */
    WRITTEN_AS_CALL, /* of its handlers, or left to the interpreter */
};

/* An access that is to use what an earlier one has worked out, in the variable with that number. */
struct shared_work {
    const struct step *step;
    enum { SHARES_MATCH, SHARES_CHUNK_STARTS, SHARES_CHECK, SHARES_LOAD } kind;
    uint32_t name;
    uint32_t word, cache; /* among the adjacent words of one load, and the lowest's bounds cache */
    int32_t distance;     /* in bytes, from the load that made the check */
};

struct generator {
    struct native_target target;
    struct plan plan;
    struct text *out;
    struct text helpers;     /* definitions that go before all functions */
    struct map helper_names; /* by their definitions */
    uint32_t access_count, accesses_in_loops;
    ARRAY(uint32_t) stops; /* the ops that follow calls */

    const struct segment *segment;
    const struct step *step;
    const uint32_t *exits_crossed; /* for each result of the step, until its last use */
    uint32_t epoch, calls, names;
    uint64_t rows_of_parked[4]; /* by slot: those of the frame in which parked lanes may have values */
    uint32_t spare_rows;        /* that the step has taken of the function's array */
    ARRAY(struct facts *) owed;
    ARRAY(struct shared_work) shared; /* of the segment */
};

/* The fate of a result that must go to its row at once. */
enum { MANY_EXITS = 1 << 16 };

enum { MOST_SPARE_ROWS = 8 };

/* values.c */

void emit(struct generator *g, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Once for each chunk. */
void emit_chunks(struct generator *g, const char *format, ...) __attribute__((format(printf, 2, 3)));
struct name name_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* These declare a variable with the value of an expression. A vector's type is u32v. */
struct name new_scalar(struct generator *g, const char *type, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
struct name new_vector(struct generator *g, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* A bit for each lane: from an expression that gives those of a chunk, or from a truth. */
struct name lanes_by(struct generator *g, const char *format, ...) __attribute__((format(printf, 2, 3)));
struct name lanes_of(struct generator *g, struct name truth);
struct name first_chunk(struct name vector);

/* The value must not vary, unless it is a predicate. */
struct name scalar_of(struct generator *g, const struct value *value);
struct name vector_of(struct generator *g, const struct value *value);
/* As f32v, with any NaN for a NaN. */
struct name number_of(struct generator *g, const struct value *value, bool flushed);
/* One half of a word as `held` has it; empty if it has not. */
struct name widened_half_of(struct generator *g, const struct value *value, uint32_t half);
/* A pair of words as f64v: the first or the second half of each chunk. */
struct name doubles_of(struct generator *g, struct value *const *words, uint32_t half);
/* A pointer to rows that hold these values, one after another. */
struct name rows_of(struct generator *g, struct value *const *values, uint32_t count);

/* Gives the step's result its value, in at least one form. All sources must have been read. */
void define(struct generator *g, uint32_t result, struct held forms);
void define_doubles(struct generator *g, struct name first, struct name second);
void define_as_copy(struct generator *g, const struct value *source);
/* Where a handler has written it. */
void define_from_row(struct generator *g, uint32_t result);

/* If the condition holds, the interpreter runs the step. */
void emit_side_exit(struct generator *g, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Each of these files says how it would write a step, and writes one that it would not leave to a call. */

/* arithmetic.c */
enum treatment treatment_of_pure(struct generator *g, const struct insn *insn);
void write_pure(struct generator *g, const struct insn *insn);

/* accesses.c */
void count_accesses(struct generator *g);
enum treatment treatment_of_access(const struct step *step);
void write_access(struct generator *g, const struct step *step);

/* locals.c: a load has one side exit, and a store none. */
bool is_fixed_local(const struct generator *g, const struct insn *insn);
void write_fixed_local(struct generator *g, const struct insn *insn);

/* collectives.c */
enum treatment treatment_of_collective(const struct insn *insn);
void write_collective(struct generator *g, const struct insn *insn);

/* serial_stretches.c */
void find_serial_stretches(struct generator *g);

/* serial_code.c. Gives the name of a function. */
struct name write_serial_stretch(struct generator *g, struct segment_range stretch);

/* segments.c: all but its ending. */
void write_steps(struct generator *g, const struct segment *segment);

/* regions.c: the functions for the routine that has been planned, and their lines in the table of entries. */
void write_regions(struct generator *g, struct text *entries);

#endif
