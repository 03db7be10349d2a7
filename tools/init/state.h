/* What the files of the init check share. */
#ifndef TOOLS_INIT_STATE_H
#define TOOLS_INIT_STATE_H

#include "emu/api/operands.h"
#include "emu/api/tool.h"

/* An origin is the number of the finding that would be reported, above these flags. Number 0 is for a
 * register or byte that nothing has written, and that nothing has yet read. */
enum {
    ORIGIN_COMPUTED = 1,   /* the value is no mere copy of what was read */
    ORIGIN_NOT_FINITE = 2, /* its bits are defined, but those of an infinity or a NaN */
    ORIGIN_DIVISION = 4,   /* by zero */
    ORIGIN_FLAGS = 8,
};

/* Of one word. A zeroed value says that all is well. */
struct shadow {
    uint32_t bits; /* that are undefined */
    uint32_t origin;
};

static inline bool is_unread(struct shadow shadow) { return shadow.bits && shadow.origin < ORIGIN_FLAGS; }
static inline bool is_undefined(struct shadow shadow)
{
    return shadow.bits && !(shadow.origin & ORIGIN_NOT_FINITE);
}

/* Widens bits to the halves of a word that they are in. */
static inline uint32_t halves_with(uint32_t bits)
{
    return (bits & 0xffff ? 0xffff : 0) | (bits >> 16 ? 0xffff0000 : 0);
}

/* Of a result that may depend in any way on this value. */
static inline struct shadow computed_from(struct shadow shadow)
{
    return is_undefined(shadow) ? (struct shadow){UINT32_MAX, shadow.origin | ORIGIN_COMPUTED}
                                : (struct shadow){0};
}

/* Of a word with the bits of both. It has room for one origin: the one that is likelier to be reported. */
static inline struct shadow merge_shadows(struct shadow a, struct shadow b)
{
    if (!a.bits || !b.bits || is_undefined(a) != is_undefined(b))
        return !b.bits || is_undefined(a) ? a : b;
    const bool keeps_a = (a.origin & ORIGIN_COMPUTED) || (!(b.origin & ORIGIN_COMPUTED) && !is_unread(a));
    return (struct shadow){a.bits | b.bits, keeps_a ? a.origin : b.origin};
}

/* What has been worked out about a program's code. */
struct code_facts {
    struct map origins, regions, lifetimes;
    struct arena arena;
};

struct init_check {
    struct definedness hooks; /* first, since the engine knows only these */
    struct observer observer;
    const struct emu_engine *engine;
    bool checks_init, checks_numbers;

    pthread_mutex_t atomics_lock; /* makes the update of an atomic's shadow atomic too */
    pthread_mutex_t lock;         /* for the rest */
    ARRAY(struct origin *) origins;
    struct map programs; /* their code_facts */
    struct arena arena;
};

/* A register's row, or a predicate, of which some lanes have a shadow. */
struct shadow_row {
    uint32_t at, lanes;
    const struct routine *routine; /* in which it is known to be live from `first` to `last`; or NULL */
    uint32_t first, last;
    struct shadow by_lane[WARP_SIZE];
};

/* The shadow of a register that a recursive call has saved. */
struct saved_shadow {
    const struct value *value;
    uint32_t lane, depth;
    struct shadow shadow;
};

struct warp_shadow {
    struct warp *warp;
    struct init_check *check;
    struct code_facts *facts;
    struct warp_shadow *next; /* of its launch */
    uint64_t *block_details;  /* if it was the first of its block to need them */

    struct shadow_row **row_at;      /* see slot_of */
    ARRAY(struct shadow_row *) rows; /* the first `row_count` are in use */
    size_t row_count;
    const struct row_lifetimes *lifetimes; /* the latest that were needed */
    ARRAY(struct saved_shadow) saved;

    /* Lanes that have taken a side of an undefined condition, and have yet to leave its region. */
    uint32_t undecided;
    const struct region *regions[WARP_SIZE];
    struct shadow conditions[WARP_SIZE];

    /* So that as_read looks up an origin once for all lanes. */
    const struct op *last_reader;
    uint32_t last_origin;

    uint32_t watched;    /* lanes for which the numeric check must look at the next instruction */
    struct trial *trial; /* while an INSN_EFFECT is followed */
};

/* init.c */
struct warp_shadow *shadow_of_warp(struct warp *warp);

/* runner.c */
const struct op *run_shadowed(struct warp *warp, const struct op *op);
/* Returns false if the op has left by a side exit, and is yet to be done. */
bool step_unfollowed(struct warp *warp, const struct op *op, const struct op **next);

/* Each of these runs one principal op, and keeps the shadows. */
typedef const struct op *follower(struct warp_shadow *s, const struct op *op);
follower follow_compute, follow_load, follow_store, follow_atomic, follow_effect, follow_branch;

/* registers.c */
void forget_registers(struct warp_shadow *s);
uint32_t shadowed_lanes(const struct warp_shadow *s, const struct value *value);
/* The running lanes for which any of these has a shadow. */
uint32_t shadowed_among(const struct warp_shadow *s, struct value *const *values, uint32_t count);
struct shadow shadow_of(const struct warp_shadow *s, const struct value *value, uint32_t lane);
struct shadow merged_shadow_of(const struct warp_shadow *s, struct value *const *values, uint32_t count,
                               uint32_t lane);
void set_shadow(struct warp_shadow *s, const struct value *value, uint32_t lane, struct shadow shadow);
void clear_shadows(struct warp_shadow *s, struct value *const *values, uint32_t count, uint32_t lanes);
/* Drops the shadows of lanes that have exited. */
void drop_exited_lanes(struct warp_shadow *s);
/* Drops those that the running lanes, which are about to run this, will not read again. */
void drop_dead_rows(struct warp_shadow *s, const struct insn *insn);
void drop_transfer_rows(struct warp_shadow *s);
/* The routine whose code it is in, which after inlining is not the one that it was written in. */
static inline const struct routine *container_of_insn(const struct insn *insn)
{
    return insn->inlined ? insn->inlined->call->routine : insn->routine;
}

/* origins.c. Each of the first two gives 0 if there is nothing more to report there. */
uint32_t origin_of_read(struct warp_shadow *s, const struct op *op, uint32_t lanes,
                        const struct extent *extent);
uint32_t origin_in_code(struct warp_shadow *s, const struct op *op, uint32_t lanes,
                        const struct finding *finding);
/* Gives an origin to a register that this instruction is the first to make use of. */
struct shadow as_read(struct warp_shadow *s, const struct op *op, uint32_t lanes, struct shadow shadow);
/* `use` follows "it reaches". */
void report_use(struct warp_shadow *s, const struct op *op, uint32_t lanes, struct shadow shadow,
                const char *use);
/* Reports those of the values that are undefined in these lanes, which from then on count as defined. */
void require_defined(struct warp_shadow *s, const struct op *op, struct value *const *values, uint32_t count,
                     uint32_t lanes, const char *use);
void report_use_on_host(struct init_check *check, uint32_t origin, const char *use,
                        const struct host_stack *caller);
/* The start of the buffer that was read, or 0. */
uint64_t buffer_of_origin(struct init_check *check, uint32_t origin);

/* memory.c. The bytes lie within one word, and a shadow's low bits are for the first. */
struct shadow load_shadow(const struct init_check *check, struct marks *marks, const uint8_t *bytes,
                          uint32_t size);
/* `s` may be NULL for a buffer. */
void store_shadow(struct warp_shadow *s, struct marks *marks, const uint8_t *bytes, uint32_t size,
                  struct shadow shadow);
bool is_seen_by_host(const struct buffer *buffer);

/* One word of an access, or less. */
struct piece {
    uint32_t lane, size;
    uint64_t address;
    const uint8_t *bytes;
    struct marks *marks; /* or NULL */
};

/* Remembers the origin of what an instruction is first to read, for as long as it keeps to one variable. */
struct reader {
    const struct op *op;
    uint32_t lanes; /* that are counted in a finding, besides the first to read */
    uint64_t size;  /* of the read, for the same */
    uint64_t region;
    uint32_t origin;
};

struct shadow read_piece(struct warp_shadow *s, struct reader *reader, const struct piece *piece);
/* The piece has been written, and marked as defined. Reports a value that must not get there. */
void write_piece(struct warp_shadow *s, const struct op *op, const struct piece *piece, struct shadow shadow);

/* branches.c: the running lanes are about to run this op. */
void leave_regions(struct warp_shadow *s, const struct op *op);

/* exchange.c */
void follow_exchange(const struct warp_exchange *exchange);

/* effects.c */
uint8_t *reach_followed(const struct lane_extent *reached);
void copy_shadows(const struct lane_extent *to, const struct lane_extent *from);

/* tensor_memory.c */
follower follow_tensor_move;
struct cell_shadow read_word_for_tensors(const struct lane_extent *word);
struct cell_shadow shadow_of_tensor_sum(struct warp *warp, const struct op *op, uint32_t lane,
                                        struct cell_shadow factor);

/* numeric.c */
bool is_finite_in(const struct float_format *format, uint64_t bits);
/* The shadow of a result that finite values have given. */
struct shadow born_not_finite(struct warp_shadow *s, const struct op *op, uint32_t lanes, enum ptx_type type,
                              uint64_t bits);
struct shadow born_of_division(struct warp_shadow *s, const struct op *op, uint32_t lanes);
/* Whether a word that is stored still holds the top of an infinity or a NaN, and not just its sign, say. */
bool holds_not_finite(uint32_t word, struct shadow shadow);
/* A matrix instruction's sources are in place, and its results are given. Adds to the shadows of those. */
void check_product(struct warp_shadow *s, const struct op *op, const uint32_t (*results)[WARP_SIZE],
                   struct shadow (*shadows)[WARP_SIZE]);

/* host.c */
void follow_host_operation(void *self, const struct emu_host_operation *operation, struct emu_work_id id);
void follow_host_range(void *self, const struct buffer *buffer, const struct emu_range *range);

#endif
