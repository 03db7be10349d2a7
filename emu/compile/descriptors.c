/* A matrix descriptor has 14 bits for a shared address in units of 16 bytes. On a card the address fits
 * without a mask, so some programs use none, or too wide a one; here its tag would spill into the
 * descriptor's next field. This finds such kernels, by following which bits may depend on a tag, without
 * regard to order. */
#include <stdlib.h>

#include "emu/compile/compiler.h"
#include "emu/isa/scalar/scalar.h"

enum { MOST_ROUNDS = 16 };

/* Each mask has the bits that may depend on a tag. */
struct tag_flow {
    const struct ptx_function *function;
    uint64_t *registers;          /* of that function */
    uint64_t stored[PTX_TEX + 1]; /* by state space */
    bool grew, reaches_descriptor;
};

bool takes_descriptor(enum ptx_opcode opcode)
{
    return opcode == OP_wgmma || opcode == OP_tcgen05_mma || opcode == OP_tcgen05_cp;
}

static bool is_group(const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_VECTOR || operand->kind == PTX_OPERAND_PAIR ||
           operand->kind == PTX_OPERAND_LIST;
}

static uint64_t tagged_bits(const struct tag_flow *flow, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_REGISTER)
        return flow->registers[operand->index];
    if (operand->kind == PTX_OPERAND_VARIABLE && operand->variable->space == PTX_SHARED)
        return (uint64_t)(SHARED_TAGS - 1) << TAG_SHIFT;
    uint64_t bits = 0;
    for (uint32_t i = 0; is_group(operand) && i < operand->count; i++)
        bits |= tagged_bits(flow, &operand->items[i]);
    return bits;
}

static void add_bits(struct tag_flow *flow, uint64_t *mask, uint64_t bits)
{
    flow->grew |= (bits & ~*mask) != 0;
    *mask |= bits;
}

static uint32_t width_of(const struct tag_flow *flow, const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_REGISTER
               ? ptx_type_bits(flow->function->registers[operand->index].type)
               : 0;
}

static void tag_result(struct tag_flow *flow, const struct ptx_operand *operand, uint64_t bits)
{
    if (width_of(flow, operand) > 1) /* tags change no comparison that a program can rely on */
        add_bits(flow, &flow->registers[operand->index], bits & low_bits(width_of(flow, operand)));
    for (uint32_t i = 0; is_group(operand) && i < operand->count; i++)
        tag_result(flow, &operand->items[i], bits);
}

/* Words may be packed or unpacked, in registers or on a trip through memory. */
static uint64_t in_either_word(uint64_t bits) { return bits | bits << 32 | bits >> 32; }

/* Where an instruction takes these bits of its sources. */
static uint64_t bits_of_result(const struct tag_flow *flow, const struct ptx_instruction *ptx,
                               const struct ptx_statement *statement, uint64_t bits)
{
    const struct ptx_operand *operands = statement->operands, *last = &operands[statement->operand_count - 1];
    const bool by_constant = last->kind == PTX_OPERAND_INTEGER,
               by_small_constant = by_constant && last->value < 64;
    const uint64_t carried_up = bits | -bits;
    switch (ptx->opcode) {
    case OP_and: return by_constant ? bits & last->value : bits;
    case OP_or:
    case OP_xor:
    case OP_selp:
    case OP_shfl:
    case OP_cvta: return bits;
    case OP_cvt_int: return carried_up & low_bits(ptx_type_bits(ptx->type));
    case OP_add:
    case OP_sub:
    case OP_mul_lo:
    case OP_mad_lo:
    case OP_mul_wide:
    case OP_mad_wide:
    case OP_mapa: return carried_up;
    case OP_shl: return by_small_constant ? bits << last->value : carried_up;
    case OP_shr: return by_small_constant ? (uint64_t)((int64_t)carried_up >> last->value) : UINT64_MAX;
    case OP_bfe:
        if (!by_small_constant || operands[2].kind != PTX_OPERAND_INTEGER || operands[2].value >= 64)
            return UINT64_MAX;
        return bits >> operands[2].value & low_bits(last->value) ? UINT64_MAX : 0;
    case OP_mov:
        if (!is_group(operands) && !is_group(last))
            return bits;
        return width_of(flow, (is_group(last) ? last : operands)->items) == 32 ? in_either_word(bits)
                                                                               : UINT64_MAX;
    default: return ptx_is_pure(ptx->opcode) ? UINT64_MAX : 0;
    }
}

static uint64_t bits_loaded_from(const struct tag_flow *flow, enum ptx_space space)
{
    uint64_t bits = 0;
    for (enum ptx_space each = PTX_GENERIC; each <= PTX_TEX; each++)
        if (each == space || each == PTX_GENERIC || space == PTX_GENERIC)
            bits |= flow->stored[each];
    return in_either_word(bits);
}

static void follow(struct tag_flow *flow, const struct ptx_instruction *ptx,
                   const struct ptx_statement *statement)
{
    const bool is_descriptor_use = takes_descriptor(ptx->opcode);
    uint64_t bits = 0;
    for (uint32_t i = 1; i < statement->operand_count; i++)
        if (!is_descriptor_use || width_of(flow, &statement->operands[i]) == 64)
            bits |= tagged_bits(flow, &statement->operands[i]);
    if (is_descriptor_use || ptx->opcode == OP_call) /* arguments in registers are not followed */
        flow->reaches_descriptor |= bits != 0;
    else if (ptx->opcode == OP_st)
        add_bits(flow, &flow->stored[ptx->modifiers.space], bits);
    else if (ptx->opcode == OP_ld)
        tag_result(flow, statement->operands, bits_loaded_from(flow, ptx->modifiers.space));
    else if (bits)
        tag_result(flow, statement->operands, bits_of_result(flow, ptx, statement, bits));
}

bool tag_may_reach_descriptor(struct compiler *compiler)
{
    const struct emu_kernel *kernel = compiler->kernel;
    size_t register_count = 0;
    for (size_t i = 0; i < kernel->routines.count; i++)
        register_count += kernel->routines.items[i]->function->register_count;
    uint64_t *tagged = must_calloc(register_count + 1, sizeof *tagged);
    struct tag_flow flow = {.grew = true};
    for (uint32_t round = 0; round < MOST_ROUNDS && flow.grew; round++) {
        flow.grew = false;
        flow.registers = tagged;
        for (size_t i = 0; i < kernel->routines.count; i++) {
            const struct ptx_function *function = flow.function = kernel->routines.items[i]->function;
            for (uint32_t k = 0; k < function->statement_count; k++) {
                const struct ptx_statement *statement = &function->statements[k];
                follow(&flow, ptx_instruction_of(&compiler->checker, function->module, statement), statement);
            }
            flow.registers += function->register_count;
        }
    }
    free(tagged);
    return flow.reaches_descriptor || flow.grew;
}
