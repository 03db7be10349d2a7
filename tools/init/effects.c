/* Matrix, texture and surface instructions, and asynchronous copies.
 *
 * No instruction has a rule of its own here. One that meets undefined bits is run again *on trial*: with
 * those bits all zeros, and then with all ones, which is a NaN in every format that has one. Whatever it
 * writes that differs between the two is undefined. On trial, it reaches copies of memory. */
#include <stdlib.h>

#include "tools/init/state.h"

/* Each origin gets a trial of its own. The last stands for any more. */
enum { MOST_ORIGINS = 4, ALL_ZEROS = MOST_ORIGINS };

typedef uint32_t word_row[WARP_SIZE];

struct trial_write {
    struct piece first; /* has the size of the whole */
    uint8_t *with_zeros, *latest;
    struct shadow *shadows; /* for each word */
};

struct trial {
    struct reader reader;
    uint32_t origins[MOST_ORIGINS], origin_count;
    uint32_t raised; /* the index of the origin whose bits are ones; or ALL_ZEROS */
    word_row *sources, *results, *with_zeros;
    struct shadow (*shadows)[WARP_SIZE]; /* of the results */
    ARRAY(struct trial_write) writes;
    size_t next_write;
    struct arena arena;
};

/* The sources before this say what is to be done, and where. The rest are data. */
static uint32_t first_data_source(const struct insn *insn)
{
    switch (insn->ptx.opcode) {
    case OP_movmatrix: return 0;
    case OP_stmatrix:
    case OP_wmma_store: return MOVE_DATA;
    case OP_sust:
    case OP_sured: return TEXEL_DATA;
    case OP_st_async: return COPY_MORE;
    default: return is_matrix_product(insn) ? 0 : insn->source_count;
    }
}

static uint32_t index_of_origin(struct trial *trial, uint32_t origin)
{
    for (uint32_t i = 0; i < trial->origin_count; i++)
        if (trial->origins[i] == origin)
            return i;
    if (trial->origin_count == MOST_ORIGINS)
        return MOST_ORIGINS - 1;
    trial->origins[trial->origin_count] = origin;
    return trial->origin_count++;
}

static uint32_t as_tried(struct trial *trial, uint32_t word, struct shadow shadow)
{
    return shadow.bits && index_of_origin(trial, shadow.origin) == trial->raised ? word | shadow.bits
                                                                                 : word & ~shadow.bits;
}

static struct piece whole_of(const struct lane_extent *reached)
{
    const struct extent *extent = reached->extent;
    return (struct piece){reached->lane, (uint32_t)extent->size, extent->address, reached->bytes,
                          marks_at(reached->warp, extent->address)};
}

static struct piece piece_at(const struct piece *whole, uint32_t at)
{
    const uint32_t size = (uint32_t)min_u64(whole->size - at, 4 - (whole->address + at) % 4);
    return (struct piece){whole->lane, size, whole->address + at, whole->bytes + at, whole->marks};
}

#define EACH_PIECE(piece, at, whole)                                            \
    for (struct piece piece = piece_at(whole, 0);                               \
         ((at) = (uint32_t)(piece.address - (whole)->address)) < (whole)->size; \
         piece = piece_at(whole, (at) + piece.size))

/* Memory as a trial sees it. */
static uint8_t *tried_copy_of(struct warp_shadow *s, const struct piece *whole)
{
    struct trial *trial = s->trial;
    uint8_t *copy = arena_copy(&trial->arena, whole->bytes, whole->size);
    uint32_t at;
    EACH_PIECE(piece, at, whole)
    {
        uint32_t word = 0;
        memcpy(&word, copy + at, piece.size);
        word = as_tried(trial, word, read_piece(s, &trial->reader, &piece));
        memcpy(copy + at, &word, piece.size);
    }
    return copy;
}

/* Every trial makes the same writes in the same order. */
static uint8_t *note_write(struct trial *trial, const struct piece *whole)
{
    uint8_t *copy = arena_copy(&trial->arena, whole->bytes, whole->size);
    if (trial->raised == ALL_ZEROS)
        ARRAY_PUSH(trial->writes,
                   (struct trial_write){*whole, copy, copy,
                                        ARENA_NEW(&trial->arena, struct shadow, whole->size / 4 + 2)});
    else if (trial->next_write < trial->writes.count &&
             trial->writes.items[trial->next_write].first.size == whole->size)
        trial->writes.items[trial->next_write++].latest = copy;
    return copy;
}

/* A reduction into memory that has no value leaves none. */
static void spoil(struct warp_shadow *s, const struct op *op, const struct piece *whole)
{
    struct reader reader = {op, .size = whole->size};
    uint32_t at;
    EACH_PIECE(piece, at, whole)
    {
        const struct shadow old = read_piece(s, &reader, &piece);
        write_piece(s, op, &piece,
                    (struct shadow){halves_with(old.bits), computed_from(old).origin | old.origin});
    }
}

uint8_t *reach_followed(const struct lane_extent *reached)
{
    struct warp_shadow *s = shadow_of_warp(reached->warp);
    const struct piece whole = whole_of(reached);
    const bool reads = reached->extent->intent == INTENT_READ;
    if (reached->warp->following == ON_TRIAL)
        return !reads                                                ? note_write(s->trial, &whole)
               : marks_defined(whole.marks, whole.bytes, whole.size) ? reached->bytes
                                                                     : tried_copy_of(s, &whole);
    if (!reads) {
        spoil(s, reached->op, &whole);
    } else if (s->trial) {
        uint32_t at;
        EACH_PIECE(piece, at, &whole)
        as_tried(s->trial, 0, read_piece(s, &s->trial->reader, &piece));
    }
    return reached->bytes;
}

void copy_shadows(const struct lane_extent *to, const struct lane_extent *from)
{
    struct warp_shadow *s = shadow_of_warp(from->warp);
    const struct piece source = whole_of(from), target = whole_of(to);
    const bool reduces = ptx_has(&from->op->insn->ptx, M_ARITHMETIC | M_LOGIC);
    struct reader reader = {from->op, .size = source.size};
    uint32_t at;
    EACH_PIECE(piece, at, &source)
    {
        struct shadow shadow = read_piece(s, &reader, &piece);
        const struct piece written = piece_at(&target, at);
        shadow.origin |= reduces && is_undefined(shadow) ? ORIGIN_COMPUTED : 0;
        if (shadow.bits)
            write_piece(s, to->op, &written, shadow);
    }
}

/* Registers */

static size_t bytes_of(const struct value *value)
{
    return value->is_predicate ? sizeof(uint32_t) : ROW_BYTES;
}

static word_row *save_rows(const struct warp_shadow *s, struct value *const *values, uint32_t count)
{
    word_row *saved = ARENA_NEW(&s->trial->arena, word_row, count + 1);
    for (uint32_t i = 0; i < count; i++)
        memcpy(saved[i], row(s->warp, values[i]->at), bytes_of(values[i]));
    return saved;
}

static void restore_rows(const struct warp_shadow *s, struct value *const *values, uint32_t count,
                         word_row *saved)
{
    for (uint32_t i = 0; i < count; i++)
        memcpy(row(s->warp, values[i]->at), saved[i], bytes_of(values[i]));
}

static void read_sources(struct warp_shadow *s, const struct op *op)
{
    const struct insn *insn = op->insn;
    for (uint32_t i = 0; i < insn->source_count; i++) {
        const uint32_t lanes = shadowed_among(s, &insn->sources[i], 1);
        EACH_LANE (lane, lanes) {
            const struct shadow shadow =
                as_read(s, op, lanes >> lane << lane, shadow_of(s, insn->sources[i], lane));
            set_shadow(s, insn->sources[i], lane, shadow);
            as_tried(s->trial, 0, shadow);
        }
    }
}

static void run_on_trial(struct warp_shadow *s, const struct op *op, uint32_t raised)
{
    struct trial *trial = s->trial;
    const struct insn *insn = op->insn;
    trial->raised = raised;
    trial->next_write = 0;
    restore_rows(s, insn->sources, insn->source_count, trial->sources);
    for (uint32_t i = 0; i < insn->source_count; i++) {
        uint32_t *words = row(s->warp, insn->sources[i]->at);
        EACH_LANE (lane, insn->sources[i]->is_predicate ? 0 : shadowed_among(s, &insn->sources[i], 1))
            words[lane] = as_tried(trial, words[lane], shadow_of(s, insn->sources[i], lane));
    }
    s->warp->following = ON_TRIAL;
    step_op(s->warp, op);
}

/* A word was only moved if the bytes that differ follow the trials' own from zeros to ones. */
static struct shadow difference(const struct insn *insn, uint32_t with_zeros, uint32_t with_ones,
                                uint32_t origin)
{
    const uint32_t bits = with_zeros ^ with_ones;
    const bool is_moved =
        !is_matrix_product(insn) && !(with_zeros & bits) && bits == (bits & 0x01010101) * 0xff;
    if (is_moved)
        return (struct shadow){bits, origin};
    return (struct shadow){halves_with(bits), origin & ORIGIN_NOT_FINITE ? origin : origin | ORIGIN_COMPUTED};
}

static void compare_trials(struct warp_shadow *s, const struct insn *insn, uint32_t origin)
{
    struct trial *trial = s->trial;
    for (uint32_t i = 0; i < insn->result_count; i++) {
        const uint32_t *with_ones = row(s->warp, insn->results[i]->at);
        EACH_LANE (lane, insn->results[i]->is_predicate ? 0 : s->warp->active)
            trial->shadows[i][lane] =
                merge_shadows(trial->shadows[i][lane],
                              difference(insn, trial->with_zeros[i][lane], with_ones[lane], origin));
    }
    for (const struct trial_write *write = trial->writes.items;
         write < trial->writes.items + trial->next_write; write++) {
        struct shadow *shadow = write->shadows;
        uint32_t at;
        EACH_PIECE(piece, at, &write->first)
        {
            uint32_t with_zeros = 0, with_ones = 0;
            memcpy(&with_zeros, write->with_zeros + at, piece.size);
            memcpy(&with_ones, write->latest + at, piece.size);
            *shadow = merge_shadows(*shadow, difference(insn, with_zeros, with_ones, origin));
            shadow++;
        }
    }
}

static void run_trials(struct warp_shadow *s, const struct op *op)
{
    struct trial *trial = s->trial;
    run_on_trial(s, op, ALL_ZEROS);
    trial->with_zeros = save_rows(s, op->insn->results, op->insn->result_count);
    for (uint32_t i = 0; i < trial->origin_count; i++) {
        run_on_trial(s, op, i);
        compare_trials(s, op->insn, trial->origins[i]);
    }
    for (size_t i = 0; i < trial->writes.count; i++) {
        const struct trial_write *write = &trial->writes.items[i];
        const struct shadow *shadow = write->shadows;
        uint32_t at;
        EACH_PIECE(piece, at, &write->first)
        {
            if (shadow->bits)
                write_piece(s, op, &piece, *shadow);
            shadow++;
        }
    }
}

/* The instruction has been run, and its sources are saved. */
static void find_result_shadows(struct warp_shadow *s, const struct op *op)
{
    struct trial *trial = s->trial;
    const struct insn *insn = op->insn;
    trial->results = save_rows(s, insn->results, insn->result_count);
    trial->shadows = arena_alloc(&trial->arena, (insn->result_count + 1ull) * sizeof *trial->shadows);
    if (trial->origin_count)
        run_trials(s, op);
    restore_rows(s, insn->sources, insn->source_count, trial->sources);
    if (s->watched)
        check_product(s, op, (const word_row *)trial->results, trial->shadows);
    restore_rows(s, insn->results, insn->result_count, trial->results);
    for (uint32_t i = 0; i < insn->result_count; i++)
        EACH_LANE (lane, s->warp->active)
            set_shadow(s, insn->results[i], lane, trial->shadows[i][lane]);
}

static const struct op *follow_with_trials(struct warp_shadow *s, const struct op *op)
{
    struct trial trial = {.reader.op = op, .raised = ALL_ZEROS};
    s->trial = &trial;
    read_sources(s, op);
    trial.sources = save_rows(s, op->insn->sources, op->insn->source_count);
    s->warp->following = FOLLOWED;
    const struct op *next = step_op(s->warp, op);
    if (next)
        find_result_shadows(s, op);
    s->warp->following = NOT_FOLLOWED;
    s->trial = NULL;
    free(trial.writes.items);
    arena_free(&trial.arena);
    return next;
}

const struct op *follow_effect(struct warp_shadow *s, const struct op *op)
{
    struct warp *warp = s->warp;
    const struct insn *insn = op->insn;
    const uint32_t active = warp->active;
    if (insn->ptx.opcode == OP_tcgen05_ld || insn->ptx.opcode == OP_tcgen05_st)
        return follow_tensor_move(s, op);
    require_defined(s, op, insn->sources, first_data_source(insn), active, "an address or a size");
    /* What an asynchronous store takes from registers counts as defined, since it cannot be tried. */
    const bool has_shadows =
        insn->ptx.opcode != OP_st_async && shadowed_among(s, insn->sources, insn->source_count);
    const struct op *next;
    if (has_shadows || s->watched || !step_unfollowed(warp, op, &next))
        return follow_with_trials(s, op);
    clear_shadows(s, insn->results, insn->result_count, active);
    return next;
}
