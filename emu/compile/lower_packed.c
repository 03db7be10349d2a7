/* Conversions to and from packed types, an element at a time; and arithmetic that converts its sources. */
#include "emu/compile/effects.h"
#include "emu/isa/scalar/scalar.h"

/* One element of the statement's conversion. `extra` is its second source, or NULL. */
static struct words convert_element(struct lowering *l, enum ptx_opcode opcode, struct words value,
                                    struct value *extra)
{
    struct ptx_instruction ptx = l->checked.instruction;
    ptx.opcode = opcode;
    ptx.type = (uint8_t)unpacked_type(ptx.type);
    ptx.second_type = (uint8_t)unpacked_type(ptx.second_type);
    return compute(l, INSN_COMPUTE, &ptx, PTX_B16, (struct words[]){value, one_word(extra)},
                   (uint8_t[]){ptx.second_type, PTX_B32}, extra ? 2 : 1);
}

/* Any type with the width of one of `count` elements. */
static enum ptx_type part_of_packed(enum ptx_type type, uint32_t count)
{
    const uint32_t bits = ptx_type_bits(type) / count;
    return bits == 4 ? PTX_U4 : bits == 8 ? PTX_B8 : PTX_B16;
}

static void assign_packed(struct lowering *l, const struct words *elements, uint32_t count)
{
    const enum ptx_type type = l->checked.instruction.type;
    struct words packed = {0};
    pack(l, elements, count, part_of_packed(type, count), packed.at);
    assign(l, element(operand_at(l, 0), 0), packed, type);
}

/* The source is two numbers, the upper one first; or else it is packed. */
void lower_cvt_pair(struct lowering *l)
{
    const struct ptx_instruction *ptx = &l->checked.instruction;
    const uint64_t types = 1ull << ptx->type | 1ull << ptx->second_type;
    const enum ptx_opcode opcode = types & T(UE8M0X2)  ? OP_cvt_scale
                                   : types & T(S2F6X2) ? OP_cvt_fixed
                                                       : OP_cvt_float;
    const uint32_t last = l->statement->operand_count - 1;
    const struct words scales = l->checked.roles[last] == 'x'
                                    ? checked_source(l, operand_at(l, last), PTX_B16)
                                    : one_word(literal(l, UE8M0_BIAS << 8 | UE8M0_BIAS));
    struct words halves[2];
    for (uint32_t i = 0; i < 2; i++) {
        const struct words half = ptx->second_type == PTX_F32
                                      ? source(l, 2 - i)
                                      : unpack(l, source(l, 1).at, i, part_of_packed(ptx->second_type, 2));
        halves[i] = convert_element(l, opcode, half,
                                    opcode == OP_cvt_fixed ? unpack(l, scales.at, i, PTX_B8).at[0] : NULL);
    }
    assign_packed(l, halves, 2);
}

/* The random bits of an element, at the top of a word. Two narrow elements share 16 bits, which the upper one
 * takes in reverse. */
static struct value *random_bits_of(struct lowering *l, struct value *bits, uint32_t index)
{
    const enum ptx_type type = l->checked.instruction.type;
    if (type == PTX_F16X2 || type == PTX_BF16X2) {
        const uint32_t count = type == PTX_F16X2 ? 13 : 16;
        return compute_word(l, OP_shl, PTX_B32, extract_bits(l, bits, 16 * index, count, false),
                            literal(l, 32 - count), NULL);
    }
    /* prmt's selectors, in which 4 is a zero byte. */
    const uint32_t bytes = type == PTX_E2M1X4 ? (index < 2 ? 0x20 : 0x31) : (index < 2 ? 0x10 : 0x32);
    struct value *shared = compute_word(l, OP_prmt, PTX_B32, bits, literal(l, 0),
                                        literal(l, index % 2 ? 0x4400 | bytes : bytes << 8 | 0x44));
    return index % 2 ? compute_word(l, OP_brev, PTX_B32, shared, NULL, NULL) : shared;
}

void lower_cvt_rs(struct lowering *l)
{
    const uint32_t last = l->statement->operand_count - 1;
    struct sources numbers = {0};
    if (ptx_type_in(l->checked.instruction.type, T_NARROWX4))
        add_vector(l, &numbers, operand_at(l, 1), PTX_F32, 4);
    else
        add_pair(&numbers, (struct words){{source(l, 1).at[0], source(l, 2).at[0]}});
    struct words elements[4];
    for (uint32_t i = 0; i < numbers.count; i++)
        elements[i] = convert_element(l, OP_cvt_stochastic, one_word(numbers.at[numbers.count - 1 - i]),
                                      random_bits_of(l, source(l, last).at[0], i));
    assign_packed(l, elements, numbers.count);
}

void lower_mixed_precision(struct lowering *l)
{
    struct ptx_instruction ptx = l->checked.instruction;
    const struct ptx_instruction widening = {
        .opcode = OP_cvt_float, .type = PTX_F32, .second_type = ptx.second_type};
    const uint32_t count = l->statement->operand_count - 1;
    struct words operands[3];
    for (uint32_t i = 0; i < count; i++) {
        operands[i] = source(l, i + 1);
        if (i + 1 < count)
            operands[i] =
                compute(l, INSN_COMPUTE, &widening, PTX_F32, &operands[i], &l->checked.types[i + 1], 1);
    }
    ptx.opcode = ptx.opcode == OP_mixed_add ? OP_fadd : ptx.opcode == OP_mixed_sub ? OP_fsub : OP_fma;
    ptx.second_type = PTX_NO_TYPE;
    if (!ptx_has(&ptx, M_ROUND))
        ptx.modifiers.classes |= M_RN; /* a card has no instruction to fuse a product of f32 into it */
    assign(l, operand_at(l, 0),
           compute(l, INSN_COMPUTE, &ptx, PTX_F32, operands, (uint8_t[]){PTX_F32, PTX_F32, PTX_F32}, count),
           PTX_F32);
}
