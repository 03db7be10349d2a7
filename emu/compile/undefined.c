/* Adds the INSN_UNDEFINED that tell the init and numeric checks where a register goes wrong. */
#include <stdlib.h>
#include <string.h>

#include "emu/compile/compiler.h"
#include "emu/isa/scalar/scalar.h"
#include "ptx_parser/float_format.h"

/* Beyond this many words in the sets of all blocks, a routine's registers are taken to have values. */
enum { MOST_SET_WORDS = 1 << 22 };

struct rewriter {
    struct compiler *compiler;
    struct routine *routine;
    const struct insn *insn; /* that the new ones are for */
    ARRAY(struct insn *) insns;
};

static void append(struct rewriter *r, struct insn *insn)
{
    insn->routine = r->insn->routine;
    insn->inlined = r->insn->inlined;
    insn->statement = r->insn->statement;
    ARRAY_PUSH(r->insns, insn);
}

static void finish_block(struct rewriter *r, struct basic_block *block)
{
    if (r->insns.count != block->insn_count)
        block->insns = arena_copy(r->compiler->arena, r->insns.items, r->insns.count * sizeof(struct insn *));
    block->insn_count = (uint32_t)r->insns.count;
    r->insns.count = 0;
}

/* With no condition it applies to every lane. */
static void add_undefined(struct rewriter *r, struct value *value, struct value *condition, bool when)
{
    struct insn *insn = new_insn(r->compiler, INSN_UNDEFINED, value != NULL, 1);
    if (value)
        insn->results[0] = value;
    insn->sources[0] = condition ? condition : constant_predicate(r->compiler, true);
    insn->undefined_when = when;
    append(r, insn);
}

/* Registers that nothing wrote. Optimised code is full of those that only some paths write, so each is
 * marked as late as it can be: on the edge from where no write can have run to where one may have. */

enum block_set { WRITTEN, LIVE_IN, REACHED_IN, SET_COUNT };

struct flow {
    uint32_t *index; /* by a value's number: its bit in a set, from 1; or 0 if it is always written first */
    ARRAY(struct value *) values;
    size_t words;
    uint64_t *sets;
};

static uint64_t *set_of(const struct flow *flow, const struct basic_block *block, enum block_set set)
{
    return flow->sets + ((size_t)block->number * SET_COUNT + set) * flow->words;
}

static bool is_followed(const struct flow *flow, const struct value *value)
{
    return value->kind == VALUE_REGISTER && flow->index[value->number];
}

static bool set_has(const struct flow *flow, const uint64_t *set, const struct value *value)
{
    const uint32_t bit = flow->index[value->number] - 1;
    return set[bit / 64] >> bit % 64 & 1;
}

static void set_add(const struct flow *flow, uint64_t *set, const struct value *value)
{
    const uint32_t bit = flow->index[value->number] - 1;
    set[bit / 64] |= 1ull << bit % 64;
}

static void scan_block(const struct flow *flow, const struct basic_block *block)
{
    uint64_t *written = set_of(flow, block, WRITTEN);
    for (uint32_t i = 0; i < block->insn_count; i++) {
        const struct insn *insn = block->insns[i];
        for (uint32_t k = 0; k < insn->source_count; k++)
            if (is_followed(flow, insn->sources[k]) && !set_has(flow, written, insn->sources[k]))
                set_add(flow, set_of(flow, block, LIVE_IN), insn->sources[k]);
        for (uint32_t k = 0; k < insn->result_count; k++)
            if (is_followed(flow, insn->results[k]))
                set_add(flow, written, insn->results[k]);
    }
}

/* These two return whether a set has grown. */

static bool flow_backward(const struct flow *flow, const struct basic_block *block)
{
    uint64_t *live = set_of(flow, block, LIVE_IN), added = 0;
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const uint64_t *later = set_of(flow, block->successors[i], LIVE_IN);
        for (size_t word = 0; word < flow->words; word++) {
            const uint64_t more = later[word] & ~set_of(flow, block, WRITTEN)[word] & ~live[word];
            live[word] |= more;
            added |= more;
        }
    }
    return added;
}

static uint64_t reached_out(const struct flow *flow, const struct basic_block *block, size_t word)
{
    return set_of(flow, block, REACHED_IN)[word] | set_of(flow, block, WRITTEN)[word];
}

static bool flow_forward(const struct flow *flow, const struct basic_block *block)
{
    uint64_t added = 0;
    for (uint32_t i = 0; i < block->successor_count; i++) {
        uint64_t *reached = set_of(flow, block->successors[i], REACHED_IN);
        for (size_t word = 0; word < flow->words; word++) {
            added |= reached_out(flow, block, word) & ~reached[word];
            reached[word] |= reached_out(flow, block, word);
        }
    }
    return added;
}

static void solve(const struct flow *flow, const struct routine *routine)
{
    const size_t count = routine->blocks.count;
    for (size_t i = 0; i < count; i++)
        scan_block(flow, routine->blocks.items[i]);
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < count; i++) {
            grew |= flow_forward(flow, routine->blocks.items[i]);
            grew |= flow_backward(flow, routine->blocks.items[count - 1 - i]);
        }
    }
}

static uint64_t undefined_on_edge(const struct flow *flow, const struct basic_block *from,
                                  const struct basic_block *to, size_t word)
{
    return set_of(flow, to, LIVE_IN)[word] & set_of(flow, to, REACHED_IN)[word] &
           ~reached_out(flow, from, word);
}

static void mark_edges(struct rewriter *r, const struct flow *flow, const struct basic_block *block)
{
    for (size_t word = 0; word < flow->words; word++) {
        uint64_t on_some = 0, on_all = UINT64_MAX;
        for (uint32_t i = 0; i < block->successor_count; i++) {
            on_some |= undefined_on_edge(flow, block, block->successors[i], word);
            on_all &= undefined_on_edge(flow, block, block->successors[i], word);
        }
        for (; on_some; on_some &= on_some - 1) {
            const uint32_t bit = (uint32_t)__builtin_ctzll(on_some);
            struct value *value = flow->values.items[word * 64 + bit];
            if (r->insn->kind != INSN_BRANCH || (on_all >> bit & 1))
                add_undefined(r, value, NULL, true);
            else
                add_undefined(r, value, r->insn->sources[0],
                              undefined_on_edge(flow, block, block->successors[0], word) >> bit & 1);
        }
    }
}

static void mark_block(struct rewriter *r, const struct flow *flow, struct basic_block *block,
                       uint64_t *reached)
{
    memcpy(reached, set_of(flow, block, REACHED_IN), flow->words * sizeof *reached);
    for (uint32_t i = 0; i < block->insn_count; i++) {
        struct insn *insn = block->insns[i];
        r->insn = insn;
        for (uint32_t k = 0; k < insn->source_count; k++) {
            if (is_followed(flow, insn->sources[k]) && !set_has(flow, reached, insn->sources[k])) {
                set_add(flow, reached, insn->sources[k]);
                add_undefined(r, insn->sources[k], NULL, true);
            }
        }
        for (uint32_t k = 0; k < insn->result_count; k++)
            if (is_followed(flow, insn->results[k]))
                set_add(flow, reached, insn->results[k]);
        if (is_terminator(insn))
            mark_edges(r, flow, block);
        ARRAY_PUSH(r->insns, insn);
    }
    finish_block(r, block);
}

void mark_unwritten_registers(struct compiler *compiler, struct routine *routine)
{
    if (!(compiler->value_checks & EMU_CHECK_INIT))
        return;
    find_liveness(routine);
    struct flow flow = {.index = must_calloc(routine->values.count + 1, sizeof *flow.index)};
    for (size_t i = 0; i < routine->values.count; i++) {
        struct value *value = routine->values.items[i];
        if (value->uses && !value->stable && value != routine->link) {
            ARRAY_PUSH(flow.values, value);
            flow.index[value->number] = (uint32_t)flow.values.count;
        }
    }
    flow.words = (flow.values.count + 63) / 64;
    const size_t set_words = routine->blocks.count * SET_COUNT * flow.words;
    if (set_words && set_words <= MOST_SET_WORDS) {
        flow.sets = must_calloc(set_words + flow.words, sizeof *flow.sets);
        solve(&flow, routine);
        struct rewriter r = {.compiler = compiler, .routine = routine};
        for (size_t i = 0; i < routine->blocks.count; i++)
            mark_block(&r, &flow, routine->blocks.items[i], flow.sets + set_words);
        free(r.insns.items);
    }
    free(flow.sets);
    free(flow.values.items);
    free(flow.index);
}

/* The numeric check. A test before the instruction leaves by a side exit if it is about to go wrong. */

static bool divides_integers(const struct insn *insn)
{
    return insn->kind == INSN_COMPUTE && (insn->ptx.opcode == OP_div || insn->ptx.opcode == OP_rem);
}

static bool may_leave_finite_range(const struct insn *insn)
{
    static const uint8_t exact[] = {OP_mov, OP_selp, OP_fabs, OP_fneg, OP_fmin, OP_fmax, OP_copysign};
    return insn->kind == INSN_COMPUTE && ptx_type_in(insn->ptx.type, T_WITH_INFINITY) &&
           !insn->results[0]->is_predicate && !memchr(exact, insn->ptx.opcode, sizeof exact);
}

bool is_watched_number(const struct compiler *compiler, const struct insn *insn)
{
    return (compiler->value_checks & EMU_CHECK_NUMERIC) &&
           (divides_integers(insn) || may_leave_finite_range(insn));
}

static struct value *add_compute(struct rewriter *r, enum ptx_opcode opcode, struct value *a, struct value *b)
{
    struct value *result = new_register(r->compiler, r->routine, opcode == OP_setp);
    struct insn *insn = new_compute(r->compiler, opcode, PTX_B32, result, (struct value *[]){a, b}, 2);
    if (opcode == OP_setp)
        insn->ptx.modifiers.relations = PTX_EQUAL;
    append(r, insn);
    return result;
}

static struct value *masked_equals(struct rewriter *r, struct value *word, uint32_t mask, uint32_t wanted)
{
    if (mask != UINT32_MAX)
        word = add_compute(r, OP_and, word, constant_word(r->compiler, mask));
    return add_compute(r, OP_setp, word, constant_word(r->compiler, wanted));
}

static struct value *divisor_is_zero(struct rewriter *r, const struct insn *insn)
{
    struct value *const *divisor = &insn->sources[insn->result_count];
    struct value *word = insn->result_count == 2 ? add_compute(r, OP_or, divisor[0], divisor[1]) : divisor[0];
    return masked_equals(r, word, (uint32_t)low_bits(ptx_type_bits(insn->ptx.type)), 0);
}

/* Works the result out once more, since the instruction itself may overwrite its sources. */
static struct value *result_is_not_finite(struct rewriter *r, const struct insn *insn)
{
    struct insn *twin = new_insn(r->compiler, INSN_COMPUTE, insn->result_count, insn->source_count);
    twin->ptx = insn->ptx;
    twin->wide_operands = insn->wide_operands;
    memcpy(twin->sources, insn->sources, insn->source_count * sizeof(struct value *));
    for (uint32_t i = 0; i < insn->result_count; i++)
        twin->results[i] = new_register(r->compiler, r->routine, false);
    append(r, twin);
    const uint32_t last = insn->result_count - 1u;
    const uint32_t exponent = (uint32_t)(exponent_mask(format_of(insn->ptx.type)) >> 32 * last);
    return masked_equals(r, twin->results[last], exponent, exponent);
}

static bool accumulates_floats(const struct insn *insn)
{
    return insn->kind == INSN_ATOMIC
               ? insn->ptx.modifiers.operation == PTX_ADD && ptx_type_class(insn->ptx.type) == PTX_FLOAT
               : is_matrix_product(insn);
}

void watch_numbers(struct compiler *compiler, struct routine *routine)
{
    struct rewriter r = {.compiler = compiler, .routine = routine};
    for (size_t i = 0; (compiler->value_checks & EMU_CHECK_NUMERIC) && i < routine->blocks.count; i++) {
        struct basic_block *block = routine->blocks.items[i];
        for (uint32_t k = 0; k < block->insn_count; k++) {
            const struct insn *insn = r.insn = block->insns[k];
            if (divides_integers(insn))
                add_undefined(&r, NULL, divisor_is_zero(&r, insn), true);
            else if (may_leave_finite_range(insn))
                add_undefined(&r, NULL, result_is_not_finite(&r, insn), true);
            else if (accumulates_floats(insn))
                add_undefined(&r, NULL, NULL, true);
            ARRAY_PUSH(r.insns, block->insns[k]);
        }
        finish_block(&r, block);
    }
    free(r.insns.items);
}
