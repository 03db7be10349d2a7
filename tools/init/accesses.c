/* Loads, stores and atomics. */
#include "tools/init/state.h"

enum { MOST_WORDS = 8 };

/* Where one lane's access goes. */
struct target {
    uint64_t address;
    struct location location; /* has no bytes if the access is refused */
    struct marks *marks;
};

static uint32_t word_count(const struct insn *insn) { return (insn->access.size + 3) / 4; }

static struct target target_of(const struct warp *warp, const struct insn *insn, uint32_t lane)
{
    const uint64_t address = lane_address(warp, insn, lane);
    const struct location location =
        locate(warp, lane, address, insn->access.size, INTENT_READ, insn->ptx.modifiers.space);
    return (struct target){address, location, location.bytes ? marks_at(warp, address) : NULL};
}

static struct piece piece_of(const struct insn *insn, const struct target *target, uint32_t lane,
                             uint32_t word)
{
    return (struct piece){lane, (uint32_t)min_u64(insn->access.size, 4), target->address + 4ull * word,
                          target->location.bytes + (size_t)word * target->location.word_stride,
                          target->marks};
}

static const struct op *step_followed(struct warp *warp, const struct op *op)
{
    warp->following = FOLLOWED;
    const struct op *next = step_op(warp, op);
    warp->following = NOT_FOLLOWED;
    return next;
}

static uint32_t lanes_that_read_undefined(const struct insn *insn, const struct target *targets,
                                          uint32_t among)
{
    uint32_t lanes = 0;
    EACH_LANE (lane, among) {
        for (uint32_t word = 0; targets[lane].marks && word < word_count(insn); word++) {
            const struct piece piece = piece_of(insn, &targets[lane], lane, word);
            lanes |= (uint32_t)!marks_defined(piece.marks, piece.bytes, piece.size) << lane;
        }
    }
    return lanes;
}

/* An undefined address is not reported if it chooses among a thread's own variables, as std::max does in a -G
 * build, or if nothing but registers depends on it. It makes the value undefined. Returns those lanes. */
static uint32_t check_load_address(struct warp_shadow *s, const struct op *op,
                                   struct shadow addresses[WARP_SIZE])
{
    const struct insn *insn = op->insn;
    uint32_t choosing = 0;
    EACH_LANE (lane, shadowed_among(s, insn->sources, SOURCE_DATA)) {
        const struct target target = target_of(s->warp, insn, lane);
        if (target.location.bytes && (target.address >> 32 == WINDOW_LOCAL || (s->undecided >> lane & 1))) {
            addresses[lane] = computed_from(
                as_read(s, op, 1u << lane, merged_shadow_of(s, insn->sources, SOURCE_DATA, lane)));
            choosing |= 1u << lane;
        }
    }
    require_defined(s, op, insn->sources, SOURCE_DATA, ~choosing, "the address of a load");
    return choosing;
}

const struct op *follow_load(struct warp_shadow *s, const struct op *op)
{
    struct warp *warp = s->warp;
    const struct insn *insn = op->insn;
    const uint32_t active = warp->active;
    struct shadow addresses[WARP_SIZE];
    const uint32_t choosing = check_load_address(s, op, addresses);
    clear_shadows(s, insn->results, insn->result_count, active);
    const struct op *next;
    if (!step_unfollowed(warp, op, &next)) {
        struct target targets[WARP_SIZE];
        EACH_LANE (lane, active)
            targets[lane] = target_of(warp, insn, lane);
        /* Marks are read after the data, since another worker writes them first. */
        next = step_followed(warp, op);
        struct reader reader = {op, lanes_that_read_undefined(insn, targets, next ? active : 0),
                                .size = insn->access.size};
        EACH_LANE (lane, reader.lanes) {
            for (uint32_t word = 0; word < insn->result_count; word++) {
                const struct piece piece = piece_of(insn, &targets[lane], lane, word);
                set_shadow(s, insn->results[word], lane, read_piece(s, &reader, &piece));
            }
        }
    }
    EACH_LANE (lane, choosing)
        for (uint32_t word = 0; addresses[lane].bits && word < insn->result_count; word++)
            set_shadow(s, insn->results[word], lane, addresses[lane]);
    return next;
}

const struct op *follow_store(struct warp_shadow *s, const struct op *op)
{
    struct warp *warp = s->warp;
    const struct insn *insn = op->insn;
    struct value *const *data = &insn->sources[SOURCE_DATA];
    const uint32_t undecided = s->undecided & warp->active;
    require_defined(s, op, insn->sources, SOURCE_DATA, ~undecided, "the address of a store");
    const uint32_t lanes = shadowed_among(s, data, word_count(insn)) | undecided;
    const struct op *next = step_op(warp, op);
    EACH_LANE (lane, next ? lanes : 0) {
        const struct target target = target_of(warp, insn, lane);
        struct shadow condition = undecided >> lane & 1 ? s->conditions[lane] : (struct shadow){0};
        if (condition.bits && target.address >> 32 != WINDOW_LOCAL) {
            report_use(s, op, 1u << lane, condition, "a branch that decides a store");
            condition = (struct shadow){0};
        }
        for (uint32_t word = 0; target.location.bytes && word < word_count(insn); word++) {
            const struct piece piece = piece_of(insn, &target, lane, word);
            const struct shadow shadow = merge_shadows(condition, shadow_of(s, data[word], lane));
            if (shadow.bits)
                write_piece(s, op, &piece, shadow);
        }
    }
    return next;
}

/* Atomics */

/* What one lane brings to an atomic, which may overwrite it with the result. */
struct update {
    struct target target;
    uint32_t operands[2 * MOST_WORDS]; /* the second is what a compare-and-swap stores */
    struct shadow shadows[2 * MOST_WORDS];
    uint32_t before[MOST_WORDS]; /* memory's, for the numeric check */
};

static void read_words(const struct insn *insn, const struct target *target, uint32_t words[MOST_WORDS])
{
    for (uint32_t word = 0; word < word_count(insn); word++) {
        const struct piece piece = piece_of(insn, target, 0, word);
        const uint32_t *aligned = (const uint32_t *)(piece.bytes - (uintptr_t)piece.bytes % 4);
        words[word] = __atomic_load_n(aligned, __ATOMIC_RELAXED) >> (uintptr_t)piece.bytes % 4 * 8 &
                      (uint32_t)low_bits(8ull * piece.size);
    }
}

static void read_update(const struct warp_shadow *s, const struct insn *insn, uint32_t lane,
                        struct update *update)
{
    update->target = target_of(s->warp, insn, lane);
    for (uint32_t i = 0; SOURCE_DATA + i < insn->source_count; i++) {
        const struct value *value = insn->sources[SOURCE_DATA + i];
        const uint32_t used = (uint32_t)low_bits(8ull * insn->access.size);
        update->operands[i] = row(s->warp, value->at)[lane] & used;
        update->shadows[i] = shadow_of(s, value, lane);
        update->shadows[i].bits &= used;
    }
    if (update->target.location.bytes)
        read_words(insn, &update->target, update->before);
}

static struct shadow only_bits(struct shadow shadow, uint32_t bits)
{
    return (struct shadow){shadow.bits & bits, shadow.origin};
}

static struct shadow updated_shadow(const struct insn *insn, const struct update *update,
                                    const struct shadow *old, const uint32_t *after, uint32_t word)
{
    const uint32_t count = word_count(insn), operand = update->operands[word];
    const struct shadow given = update->shadows[word];
    switch (insn->ptx.modifiers.operation) {
    case PTX_EXCH: return given;
    case PTX_AND: return merge_shadows(only_bits(old[word], operand), given);
    case PTX_OR: return merge_shadows(only_bits(old[word], ~operand), given);
    case PTX_CAS:
        return !memcmp(after, &update->operands[count], count * sizeof *after) ? update->shadows[count + word]
                                                                               : old[word];
    default: break;
    }
    const uint32_t partner = ptx_type_bits(insn->ptx.type) == 64 ? word ^ 1 : word;
    const struct shadow all =
        merge_shadows(merge_shadows(old[word], given), merge_shadows(old[partner], update->shadows[partner]));
    if (!is_undefined(all))
        return all;
    /* The halves of a pair are added apart. */
    const bool is_pair = insn->ptx.type == PTX_F16X2 || insn->ptx.type == PTX_BF16X2;
    return is_pair ? only_bits(computed_from(all), halves_with(all.bits)) : computed_from(all);
}

/* For an addition of floats. The top of each element is enough to follow. */
static struct shadow overflow_in(struct warp_shadow *s, const struct op *op, uint32_t lane,
                                 const struct update *update, const uint32_t *after, uint32_t word)
{
    const enum ptx_type packed = op->insn->ptx.type;
    const enum ptx_type type = packed == PTX_F16X2 ? PTX_F16 : packed == PTX_BF16X2 ? PTX_BF16 : packed;
    const struct float_format *format = format_of(type);
    const uint32_t bits = ptx_type_bits(type);
    for (uint32_t shift = 0; shift < 32 && (bits < 64 || word % 2); shift += bits) {
        const uint32_t lift = bits == 64 ? 32 : 0;
        const uint64_t sum = (uint64_t)after[word] >> shift << lift;
        if (!is_finite_in(format, sum) &&
            is_finite_in(format, (uint64_t)update->before[word] >> shift << lift) &&
            is_finite_in(format, (uint64_t)update->operands[word] >> shift << lift))
            return born_not_finite(s, op, 1u << lane, type, sum);
    }
    return (struct shadow){0};
}

static void follow_update(struct warp_shadow *s, struct reader *reader, uint32_t lane,
                          const struct update *update)
{
    const struct insn *insn = reader->op->insn;
    struct piece pieces[MOST_WORDS];
    struct shadow old[MOST_WORDS] = {0};
    uint32_t after[MOST_WORDS];
    read_words(insn, &update->target, after);
    for (uint32_t word = 0; word < word_count(insn); word++) {
        pieces[word] = piece_of(insn, &update->target, lane, word);
        old[word] = read_piece(s, reader, &pieces[word]);
    }
    for (uint32_t word = 0; word < word_count(insn); word++) {
        struct shadow shadow = updated_shadow(insn, update, old, after, word);
        if (!shadow.bits && s->watched)
            shadow = overflow_in(s, reader->op, lane, update, after, word);
        write_piece(s, reader->op, &pieces[word], shadow);
        if (word < insn->result_count)
            set_shadow(s, insn->results[word], lane, old[word]);
    }
}

const struct op *follow_atomic(struct warp_shadow *s, const struct op *op)
{
    struct warp *warp = s->warp;
    const struct insn *insn = op->insn;
    const uint32_t active = warp->active;
    require_defined(s, op, insn->sources, SOURCE_DATA, active, "the address of an atomic");
    const struct op *next;
    if (!s->watched && !shadowed_among(s, insn->sources, insn->source_count) &&
        step_unfollowed(warp, op, &next)) {
        clear_shadows(s, insn->results, insn->result_count, active);
        return next;
    }
    struct update updates[WARP_SIZE];
    EACH_LANE (lane, active)
        read_update(s, insn, lane, &updates[lane]);
    clear_shadows(s, insn->results, insn->result_count, active);
    next = step_followed(warp, op);
    struct reader reader = {op, .size = insn->access.size};
    pthread_mutex_lock(&s->check->atomics_lock);
    EACH_LANE (lane, next ? active : 0)
        if (updates[lane].target.location.bytes)
            follow_update(s, &reader, lane, &updates[lane]);
    pthread_mutex_unlock(&s->check->atomics_lock);
    return next;
}
