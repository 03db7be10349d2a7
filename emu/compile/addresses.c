/* Moves address arithmetic into the access, and turns an access to a known place into a copy. No access is
 * dropped unchecked. */
#include "emu/compile/optimizer.h"

enum { LONGEST_ADDRESS_CHAIN = 8 };

/* The instruction that made both halves of a 64-bit value, if its sources still hold. */
static const struct insn *definition_of_pair(const struct optimizer *o, struct value *const *words)
{
    const struct insn *producer = definition_of(o, words[0]);
    const bool both = producer && producer == definition_of(o, words[1]) && producer->result_count == 2 &&
                      producer->results[0] == words[0] && producer->results[1] == words[1];
    return both && sources_hold(o, producer) ? producer : NULL;
}

/* Whether a 64-bit value is a 32-bit one, extended. */
static bool is_extension(const struct optimizer *o, struct value *const *words, bool *is_signed)
{
    const struct insn *high = definition_of(o, words[1]);
    *is_signed = is_plain(high, OP_shr) && high->ptx.type == PTX_S32 && high->sources[0] == words[0] &&
                 is_constant(high->sources[1]) && high->sources[1]->constant == 31 && sources_hold(o, high);
    return *is_signed || (is_constant(words[1]) && !words[1]->constant);
}

/* Recognises a 64-bit value as a 32-bit index times a constant. */
static struct value *scaled_index(const struct optimizer *o, struct value *const *words,
                                  struct access *access)
{
    const struct insn *producer = definition_of_pair(o, words);
    if (is_plain(producer, OP_mul_wide) && is_constant(producer->sources[1]) &&
        producer->sources[1]->constant <= INT32_MAX) {
        access->scale = producer->sources[1]->constant;
        access->signed_index = producer->ptx.type == PTX_S32;
        return producer->sources[0];
    }
    if (is_plain(producer, OP_shl) && is_constant(producer->sources[2]) &&
        producer->sources[2]->constant < 31 && is_extension(o, producer->sources, &access->signed_index)) {
        access->scale = 1u << producer->sources[2]->constant;
        return producer->sources[0];
    }
    if (is_plain(producer, OP_mul_lo) && is_constant(producer->sources[2]) &&
        is_constant(producer->sources[3]) && constant_pair(&producer->sources[2]) <= INT32_MAX &&
        is_extension(o, producer->sources, &access->signed_index)) {
        access->scale = producer->sources[2]->constant;
        return producer->sources[0];
    }
    access->scale = 1;
    return is_extension(o, words, &access->signed_index) ? words[0] : NULL;
}

static bool is_uniform_pair(struct value *const *words) { return words[0]->uniform && words[1]->uniform; }

/* An address as the sum of uniform terms and one scaled index. */
struct terms {
    struct value *const *uniform[LONGEST_ADDRESS_CHAIN];
    uint32_t count;
    struct value *index;
    struct access access;
};

/* Takes a 64-bit value that needs no further dividing. */
static bool take_term(const struct optimizer *o, struct terms *terms, struct value *const *words)
{
    if (is_uniform_pair(words)) {
        terms->uniform[terms->count++] = words;
        return true;
    }
    return !terms->index && (terms->index = scaled_index(o, words, &terms->access));
}

static bool find_terms(const struct optimizer *o, struct value *const *rest, struct terms *terms)
{
    while (terms->count + 1 < LONGEST_ADDRESS_CHAIN && !take_term(o, terms, rest)) {
        const struct insn *producer = definition_of_pair(o, rest);
        if (is_plain(producer, OP_mad_wide) && !terms->index && is_constant(producer->sources[1]) &&
            producer->sources[1]->constant <= INT32_MAX) {
            terms->index = producer->sources[0];
            terms->access.scale = producer->sources[1]->constant;
            terms->access.signed_index = producer->ptx.type == PTX_S32;
            rest = &producer->sources[2];
        } else if (is_plain(producer, OP_add) && take_term(o, terms, &producer->sources[2])) {
            rest = &producer->sources[0];
        } else if (is_plain(producer, OP_add) && take_term(o, terms, &producer->sources[0])) {
            rest = &producer->sources[2];
        } else {
            return false;
        }
    }
    return terms->index && terms->count && terms->count + 1 < LONGEST_ADDRESS_CHAIN;
}

/* NULL if there is no room for another invariant. */
static struct value *const *uniform_sum(struct compiler *compiler, struct value *const *a,
                                        struct value *const *b)
{
    struct value *sources[] = {a[0], a[1], b[0], b[1]};
    const struct insn sum = {.kind = INSN_COMPUTE,
                             .ptx = {.opcode = OP_add, .type = PTX_U64},
                             .wide_operands = 3,
                             .result_count = 2,
                             .source_count = COUNT_OF(sources),
                             .results = sources,
                             .sources = sources};
    const struct insn *invariant = invariant_like(compiler, &sum);
    return invariant ? invariant->results : NULL;
}

static bool use_index(const struct optimizer *o, struct insn *insn)
{
    struct terms terms = {.access = insn->access};
    /* The handlers check the alignment of one lane only. */
    if (!find_terms(o, &insn->sources[SOURCE_LOW], &terms) || terms.access.scale % terms.access.size)
        return false;
    struct value *const *base = terms.uniform[--terms.count];
    while (base && terms.count) {
        struct value *const *term = terms.uniform[--terms.count];
        if (is_constant(term[0]) && is_constant(term[1]))
            terms.access.offset += constant_pair(term);
        else
            base = uniform_sum(o->compiler, base, term);
    }
    if (!base)
        return false;
    insn->access = terms.access;
    insn->access.addressing = ADDRESS_INDEXED;
    insn->sources[SOURCE_LOW] = base[0];
    insn->sources[SOURCE_HIGH] = base[1];
    insn->sources[SOURCE_INDEX] = terms.index;
    return true;
}

/* Looks through the addition of a constant to a 64-bit address. */
static bool fuse_wide_address(const struct optimizer *o, struct insn *insn)
{
    const struct insn *producer = definition_of_pair(o, &insn->sources[SOURCE_LOW]);
    for (uint32_t side = 0; is_plain(producer, OP_add) && side <= 2; side += 2) {
        struct value *const *term = &producer->sources[side], *const *rest = &producer->sources[2 - side];
        if (is_constant(term[0]) && is_constant(term[1])) {
            insn->access.offset += constant_pair(term);
            insn->sources[SOURCE_LOW] = rest[0];
            insn->sources[SOURCE_HIGH] = rest[1];
            return true;
        }
    }
    return false;
}

/* The low half of a sum depends only on the low halves of its terms. */
static bool fuse_narrow_address(const struct optimizer *o, struct insn *insn)
{
    const struct insn *producer = definition_of(o, insn->sources[SOURCE_LOW]);
    if (!is_plain(producer, OP_add) || producer->results[0] != insn->sources[SOURCE_LOW] ||
        !sources_hold(o, producer))
        return false;
    for (uint32_t side = 0; side < 2; side++) {
        const struct value *term = producer->sources[(size_t)side * producer->result_count];
        if (is_constant(term)) {
            insn->access.offset += term->constant;
            insn->sources[SOURCE_LOW] = producer->sources[(size_t)(1 - side) * producer->result_count];
            return true;
        }
    }
    return false;
}

/* An access to a fixed place in a variable is checked here, once. */
static bool is_known_good(const struct optimizer *o, const struct insn *insn, enum window window,
                          uint32_t *offset)
{
    struct value *const *base = &insn->sources[SOURCE_LOW];
    const enum ptx_space space = insn->ptx.modifiers.space;
    if (!is_constant(base[0]) || !is_constant(base[1]) || insn->access.addressing == ADDRESS_INDEXED ||
        space == PTX_GLOBAL || space == PTX_CONST)
        return false;
    const uint64_t address = constant_pair(base) + insn->access.offset;
    *offset = address & OFFSET_MASK;
    return (insn->access.addressing == ADDRESS_NARROW ? base[1]->constant : address >> 32) == window &&
           address % insn->access.size == 0 &&
           table_holds(&o->compiler->kernel->windows[window - WINDOW_SHARED], (uint32_t)address,
                       insn->access.size);
}

static void read_arguments(struct optimizer *o, const struct insn *load, uint32_t offset)
{
    for (uint32_t i = 0; i < load->result_count; i++) {
        struct insn *insn = new_insn(o->compiler, INSN_ARGUMENT, 1, 0);
        insn->argument.offset = offset + 4 * i;
        insn->argument.size = (uint32_t)min_u64(load->access.size, 4);
        insn->results[0] = load->results[i];
        if (!hoist(o, insn))
            keep(o, insn);
    }
}

/* Local memory is rows too, so most of what a -G build does with it is copying. */
static void access_local_rows(struct optimizer *o, const struct insn *insn, uint32_t offset)
{
    struct compiler *compiler = o->compiler;
    const uint32_t size = insn->access.size;
    struct value *position = constant_word(compiler, offset % 4 * 8),
                 *length = constant_word(compiler, 8 * size);
    for (uint32_t i = 0; i < (size + 3) / 4; i++) {
        struct value *word = fixed_row(compiler, POOL_LOCAL, offset / 4 + i);
        if (insn->kind == INSN_LOAD) {
            struct value *result = insn->results[i], *const field[] = {word, position, length};
            if (size >= 4)
                keep_copy(o, result, word);
            else
                keep(o, new_compute(compiler, OP_bfe, PTX_U32, result, field, COUNT_OF(field)));
        } else {
            struct value *data = insn->sources[SOURCE_DATA + i], *const field[] = {data, word, position,
                                                                                   length};
            if (size >= 4)
                keep_copy(o, word, data);
            else
                keep(o, new_compute(compiler, OP_bfi, PTX_B32, word, field, COUNT_OF(field)));
        }
    }
}

bool rewrite_access(struct optimizer *o, struct insn *insn)
{
    uint32_t offset;
    if (insn->kind == INSN_LOAD && is_known_good(o, insn, WINDOW_PARAM, &offset)) {
        read_arguments(o, insn, offset);
        return true;
    }
    if (insn->kind != INSN_ATOMIC && !o->compiler->observe_accesses && !o->compiler->value_checks &&
        is_known_good(o, insn, WINDOW_LOCAL, &offset)) {
        access_local_rows(o, insn, offset);
        return true;
    }
    if (insn->access.addressing == ADDRESS_INDEXED ||
        (insn->access.addressing == ADDRESS_WIDE && use_index(o, insn)))
        return false;
    for (uint32_t step = 0; step < LONGEST_ADDRESS_CHAIN; step++)
        if (!(insn->access.addressing == ADDRESS_NARROW ? fuse_narrow_address(o, insn)
                                                        : fuse_wide_address(o, insn)))
            break;
    return false;
}
