/* Pure instructions. 16-bit and compound forms become a few simple ones, which keeps the handlers
 * few. */
#include "emu/compile/effects.h"
#include "emu/isa/scalar/scalar.h"
#include "ptx_parser/float_format.h"

enum { MOST_SOURCES = 5 };

struct pure_sources {
    struct words at[MOST_SOURCES];
    uint8_t types[MOST_SOURCES];
    uint32_t count;
};

static struct pure_sources read_sources(struct lowering *l)
{
    struct pure_sources in = {.count = l->statement->operand_count - 1};
    for (uint32_t i = 0; i < in.count; i++) {
        in.at[i] = source(l, i + 1);
        in.types[i] = l->checked.types[i + 1];
    }
    const struct frame_part *part = frame_part_taken(l->compiler, l->routine, l->statement);
    if (part)
        in.at[1] = wide_literal(l, part->addend);
    return in;
}

enum ptx_type unpacked_type(enum ptx_type type)
{
    switch (type) {
    case PTX_U16X2: return PTX_U16;
    case PTX_S16X2: return PTX_S16;
    case PTX_F16X2: return PTX_F16;
    case PTX_BF16X2: return PTX_BF16;
    case PTX_F32X2: return PTX_F32;
    default: return type;
    }
}

static struct pure_sources elements_at(struct lowering *l, struct pure_sources in, uint32_t index)
{
    for (uint32_t i = 0; i < in.count; i++) {
        if (unpacked_type(in.types[i]) != in.types[i]) {
            in.types[i] = (uint8_t)unpacked_type(in.types[i]);
            in.at[i] = unpack(l, in.at[i].at, index, in.types[i]);
        }
    }
    return in;
}

/* Turns a 16-bit integer operation into a 32-bit one, extending the sources where their upper bits matter. */
static void promote(struct lowering *l, struct ptx_instruction *ptx, struct pure_sources *in)
{
    if (!ptx_type_in(ptx->type, T_INT16 | T(B16)))
        return;
    uint32_t extended = 0;
    switch (ptx->opcode) {
    case OP_add:
    case OP_sub:
    case OP_mul_lo:
    case OP_mad_lo:
    case OP_neg:
    case OP_and:
    case OP_or:
    case OP_xor:
    case OP_not:
    case OP_shl: break;
    case OP_shr:
    case OP_abs: extended = 1; break;
    case OP_setp:
    case OP_min:
    case OP_max:
    case OP_div:
    case OP_rem:
    case OP_mul_wide:
    case OP_mad_wide: extended = 2; break;
    default: return;
    }
    for (uint32_t i = 0; i < extended; i++)
        in->at[i] = resize(l, in->at[i], ptx->type, 32);
    ptx->opcode = ptx->opcode == OP_mul_wide   ? OP_mul_lo
                  : ptx->opcode == OP_mad_wide ? OP_mad_lo
                                               : ptx->opcode;
    ptx->type = ptx->type == PTX_S16 ? PTX_S32 : ptx->type == PTX_U16 ? PTX_U32 : PTX_B32;
}

static struct words apply(struct lowering *l, struct ptx_instruction ptx, enum ptx_type result,
                          struct pure_sources in)
{
    promote(l, &ptx, &in);
    return compute(l, INSN_COMPUTE, &ptx, result, in.at, in.types, in.count);
}

static void assign_result(struct lowering *l, struct words value)
{
    assign(l, element(operand_at(l, 0), 0), value, l->checked.types[0]);
}

void lower_pure(struct lowering *l)
{
    assign_result(l, apply(l, l->checked.instruction, l->checked.types[0], read_sources(l)));
}

static bool split_insn(struct lowering *l, struct insn *insn, __attribute__((unused)) void *self)
{
    const enum ptx_type packed = insn->ptx.type;
    if (insn->kind != INSN_COMPUTE || unpacked_type(packed) == packed)
        return false;
    struct pure_sources in = {.count = insn->source_count / words_in(packed)};
    for (uint32_t i = 0; i < in.count; i++) {
        memcpy(in.at[i].at, &insn->sources[i * words_in(packed)], words_in(packed) * sizeof(struct value *));
        in.types[i] = packed;
    }
    struct ptx_instruction ptx = insn->ptx;
    ptx.type = unpacked_type(packed);
    struct words halves[2], whole = {0};
    for (uint32_t i = 0; i < 2; i++)
        halves[i] = apply(l, ptx, ptx.type, elements_at(l, in, i));
    pack(l, halves, 2, ptx.type, whole.at);
    for (uint32_t word = 0; word < insn->result_count; word++)
        assign_value(l, insn->results[word], whole.at[word]);
    return true;
}

void split_packed(struct compiler *compiler, struct routine *routine)
{
    for (size_t i = 0; i < routine->blocks.count; i++)
        rewrite_block_with(compiler, routine, routine->blocks.items[i], split_insn, NULL);
}

static struct words select_words(struct lowering *l, enum ptx_type type, struct words a, struct words b,
                                 struct value *truth)
{
    for (uint32_t word = 0; word < words_in(type); word++)
        a.at[word] = compute_word(l, OP_selp, PTX_B32, a.at[word], b.at[word], truth);
    return a;
}

void lower_selp(struct lowering *l)
{
    const struct pure_sources in = read_sources(l);
    assign_result(l, select_words(l, l->checked.types[0], in.at[0], in.at[1], in.at[2].at[0]));
}

void lower_logic(struct lowering *l)
{
    const struct ptx_instruction *ptx = &l->checked.instruction;
    if (ptx->type != PTX_B64) {
        lower_pure(l);
        return;
    }
    const struct pure_sources in = read_sources(l);
    struct words result = {0};
    for (uint32_t word = 0; word < 2; word++)
        result.at[word] = compute_word(l, ptx->opcode, PTX_B32, in.at[0].at[word], in.at[1].at[word], NULL);
    assign_result(l, result);
}

void lower_fmin_fmax(struct lowering *l)
{
    const struct ptx_instruction *ptx = &l->checked.instruction;
    struct pure_sources in = read_sources(l);
    if (in.count == 3) {
        in.count = 2;
        in.at[0] = apply(l, *ptx, ptx->type, in);
        in.at[1] = in.at[2];
    }
    assign_result(l, apply(l, *ptx, ptx->type, in));
}

/* Of .and, .or or .xor with the last source. */
static struct value *combine(struct lowering *l, struct value *truth, const struct pure_sources *in)
{
    const struct ptx_instruction *ptx = &l->checked.instruction;
    if (!ptx_has(ptx, M_LOGIC))
        return truth;
    const enum ptx_operation operation = ptx->modifiers.operation;
    return compute_word(l,
                        operation == PTX_AND  ? OP_and
                        : operation == PTX_OR ? OP_or
                                              : OP_xor,
                        PTX_PRED, truth, in->at[in->count - 1].at[0], NULL);
}

static struct value *compare_element(struct lowering *l, struct pure_sources in, uint32_t index)
{
    struct ptx_instruction ptx = {l->checked.instruction.modifiers, .opcode = OP_setp,
                                  .type = (uint8_t)unpacked_type(in.types[0])};
    ptx.modifiers.classes &= M_FTZ;
    in.count = 2;
    return apply(l, ptx, PTX_PRED, elements_at(l, in, index)).at[0];
}

void lower_setp(struct lowering *l)
{
    const struct pure_sources in = read_sources(l);
    struct value *first = compare_element(l, in, 0), *second = NULL;
    if (l->statement->operands->kind == PTX_OPERAND_PAIR) {
        const bool packed = unpacked_type(in.types[0]) != in.types[0];
        second = combine(
            l, packed ? compare_element(l, in, 1) : compute_word(l, OP_not, PTX_PRED, first, NULL, NULL),
            &in);
    }
    assign_with_predicate(l, one_word(combine(l, first, &in)), second);
}

void lower_set(struct lowering *l)
{
    const struct pure_sources in = read_sources(l);
    const enum ptx_type type = unpacked_type(l->checked.instruction.type);
    const uint64_t truth = ptx_type_class(type) == PTX_FLOAT
                               ? float_encode(format_of(type), 1, PTX_NEAREST_EVEN, false)
                               : UINT32_MAX;
    const uint32_t count = unpacked_type(in.types[0]) != in.types[0] ? 2 : 1;
    struct words flags[2], result = {0};
    for (uint32_t i = 0; i < count; i++)
        flags[i] = select_words(l, PTX_B32, wide_literal(l, truth), wide_literal(l, 0),
                                combine(l, compare_element(l, in, i), &in));
    pack(l, flags, count, PTX_B16, result.at);
    assign_result(l, result);
}

void lower_slct(struct lowering *l)
{
    const struct pure_sources in = read_sources(l);
    const struct ptx_instruction *slct = &l->checked.instruction;
    const struct ptx_instruction ptx = {
        .modifiers = {.classes = slct->modifiers.classes, .relations = PTX_GREATER | PTX_EQUAL},
        .opcode = OP_setp,
        .type = slct->second_type};
    const struct pure_sources against_zero = {{in.at[2], wide_literal(l, 0)}, {ptx.type, ptx.type}, 2};
    assign_result(
        l, select_words(l, slct->type, in.at[0], in.at[1], apply(l, ptx, PTX_PRED, against_zero).at[0]));
}

void lower_lop3_test(struct lowering *l)
{
    const struct pure_sources in = read_sources(l);
    const struct words bits =
        compute(l, INSN_COMPUTE, &(struct ptx_instruction){.opcode = OP_lop3, .type = PTX_B32}, PTX_B32,
                in.at, in.types, 4);
    assign_with_predicate(
        l, bits, combine(l, compare(l, PTX_B32, PTX_LESS | PTX_GREATER, bits.at[0], literal(l, 0)), &in));
}

void lower_with_carry(struct lowering *l)
{
    struct pure_sources in = read_sources(l);
    const struct ptx_instruction *ptx = &l->checked.instruction;
    if (!l->carry)
        l->carry = new_register(l->compiler, l->routine, true);
    if (ptx->opcode == OP_addc || ptx->opcode == OP_subc || ptx->opcode == OP_madc) {
        in.at[in.count] = one_word(l->carry);
        in.types[in.count++] = PTX_PRED;
    }
    struct value *carry =
        ptx_has(ptx, M_CC) ? compute(l, INSN_CARRY, ptx, PTX_PRED, in.at, in.types, in.count).at[0] : NULL;
    const struct words sum = compute(l, INSN_COMPUTE, ptx, ptx->type, in.at, in.types, in.count);
    if (carry)
        assign_value(l, l->carry, carry);
    assign_result(l, sum);
}

/* cvt.rna.tf32, which feeds every tf32 product, as integer arithmetic that has vector handlers. */
static struct words round_to_tf32(struct lowering *l, struct value *number)
{
    const struct float_format *tf32 = format_of(PTX_TF32);
    const uint32_t unit = 1u << tf32->padding_bits;
    struct value *raised = compute_word(l, OP_add, PTX_U32, number, literal(l, unit / 2), NULL);
    struct value *rounded = compute_word(l, OP_and, PTX_B32, raised, literal(l, -unit), NULL);
    return one_word(compute_word(l, OP_selp, PTX_B32, literal(l, (uint32_t)canonical_nan(tf32)), rounded,
                                 compare(l, PTX_F32, PTX_UNORDERED, number, number)));
}

void lower_cvt_float(struct lowering *l)
{
    if (l->checked.instruction.modifiers.classes == M_RNA)
        assign_result(l, round_to_tf32(l, source(l, 1).at[0]));
    else
        lower_pure(l);
}

void lower_cvt_int(struct lowering *l)
{
    const struct ptx_instruction *ptx = &l->checked.instruction;
    if (ptx_has(ptx, M_SAT))
        lower_pure(l);
    else
        assign_result(l, resize(l, source(l, 1), ptx->second_type, ptx_type_bits(ptx->type)));
}

static bool check_elements(struct lowering *l, const struct ptx_operand *operand, uint32_t count,
                           enum ptx_type type, bool written)
{
    for (uint32_t i = 0; i < count; i++)
        if (!operand_fits(l, element(operand, i), type, written, false))
            return false;
    return true;
}

static void lower_vector_mov(struct lowering *l, const struct ptx_operand *to, const struct ptx_operand *from)
{
    const enum ptx_type type = l->checked.instruction.type;
    const uint32_t count = l->checked.instruction.modifiers.vector;
    const bool special = from->kind == PTX_OPERAND_SPECIAL;
    if (count > 4 || element_count_of(to) != count || (!special && element_count_of(from) != count)) {
        lowering_error(l, l->statement->span, "both operands must be vectors of the instruction's length");
        return;
    }
    if (!check_elements(l, to, count, type, true) || !check_elements(l, from, count, type, false))
        return;
    struct words values[4];
    for (uint32_t i = 0; i < count; i++) {
        struct ptx_operand item = *element(from, i);
        if (special)
            item.name = arena_printf(l->compiler->arena, "%s.%c", from->name, "xyzw"[i]);
        values[i] = read_operand(l, &item, type);
        for (uint32_t word = 0; word < words_in(type); word++)
            values[i].at[word] = compute_word(l, OP_mov, type == PTX_PRED ? PTX_PRED : PTX_B32,
                                              values[i].at[word], NULL, NULL);
    }
    for (uint32_t i = 0; i < count; i++)
        assign(l, element(to, i), values[i], type);
}

/* The type of each of `count` parts, or PTX_NO_TYPE. */
static enum ptx_type part_of(enum ptx_type whole, uint32_t count)
{
    for (enum ptx_type part = PTX_B8; part <= PTX_B64 && count > 1 && count <= 4; part++)
        if (ptx_type_bits(part) * count == ptx_type_bits(whole))
            return part;
    return count == 1 ? whole : PTX_NO_TYPE;
}

void lower_mov(struct lowering *l)
{
    const struct ptx_operand *to = &l->statement->operands[0], *from = &l->statement->operands[1];
    const enum ptx_type type = l->checked.instruction.type;
    if (l->checked.instruction.modifiers.vector) {
        lower_vector_mov(l, to, from);
        return;
    }
    const enum ptx_type to_type = part_of(type, element_count_of(to)),
                        from_type = part_of(type, element_count_of(from));
    if (to_type == PTX_NO_TYPE || from_type == PTX_NO_TYPE || (to_type != type && from_type != type)) {
        lowering_error(l, l->statement->span, "mov packs two or four registers into one, or unpacks one");
        return;
    }
    if (!check_elements(l, to, element_count_of(to), to_type, true) ||
        !check_elements(l, from, element_count_of(from), from_type, false))
        return;
    struct words parts[4], whole = {0};
    for (uint32_t i = 0; i < element_count_of(from); i++)
        parts[i] =
            is_reference(from) ? read_reference(l, from) : read_operand(l, element(from, i), from_type);
    pack(l, parts, element_count_of(from), from_type, whole.at);
    for (uint32_t i = 0; i < element_count_of(to); i++)
        parts[i] = unpack(l, whole.at, i, to_type);
    for (uint32_t i = 0; i < element_count_of(to); i++)
        assign(l, element(to, i), parts[i], to_type);
}
