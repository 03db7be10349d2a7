/* A frame at a fixed place outlives its call, so a pointer into it goes on working. This finds the functions
 * that may hand such a pointer to their callers. Their locals then go on the lane's stack, where they end
 * with the call. Addresses are followed through registers and the frame's own words, without regard to order.
 */
#include <stdlib.h>
#include <string.h>

#include "emu/compile/compiler.h"

enum { MOST_ROUNDS = 8, FRAME_WORDS_FOLLOWED = 64 };

struct address_flow {
    const struct ptx_function *function;
    bool *is_local;       /* by register: may hold the address of a local */
    uint64_t frame_words; /* likewise, a bit for each 8 bytes of the frame */
    bool grew, escapes;
};

static bool is_local(const struct address_flow *flow, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_VARIABLE)
        return operand->variable->space == PTX_LOCAL;
    return operand->kind == PTX_OPERAND_REGISTER && flow->is_local[operand->index];
}

static void mark(struct address_flow *flow, const struct ptx_operand *result)
{
    if (result->kind != PTX_OPERAND_REGISTER)
        return;
    flow->grew |= !flow->is_local[result->index];
    flow->is_local[result->index] = true;
}

/* The bit of an address such as [%SP+8]; else 0. */
static uint64_t frame_word(const struct address_flow *flow, const struct ptx_operand *address)
{
    const struct ptx_operand *base = address->items;
    const bool is_direct =
        base->kind == PTX_OPERAND_REGISTER && !strcmp(flow->function->registers[base->index].name, "%SP");
    return is_direct && base->value / 8 < FRAME_WORDS_FOLLOWED ? UINT64_C(1) << base->value / 8 : 0;
}

static void follow_store(struct address_flow *flow, const struct ptx_operand *address,
                         const struct ptx_operand *value)
{
    bool stores_local = is_local(flow, value);
    for (uint32_t i = 0; value->kind == PTX_OPERAND_VECTOR && i < value->count; i++)
        stores_local |= is_local(flow, &value->items[i]);
    if (!stores_local)
        return;
    const struct ptx_operand *base = address->items;
    flow->grew |= (frame_word(flow, address) & ~flow->frame_words) != 0;
    flow->frame_words |= frame_word(flow, address);
    if (base->kind == PTX_OPERAND_VARIABLE && base->variable->space == PTX_PARAM)
        for (uint32_t i = 0; i < flow->function->result_count; i++)
            flow->escapes |= base->variable == flow->function->results[i];
    else
        flow->escapes |= !is_local(flow, base);
}

static void follow(struct address_flow *flow, const struct ptx_instruction *ptx,
                   const struct ptx_statement *statement)
{
    const struct ptx_operand *operands = statement->operands;
    if (statement->operand_count < 2 || ptx_type_bits(ptx->type) != 64)
        return;
    if (ptx->opcode == OP_st && operands[0].kind == PTX_OPERAND_ADDRESS)
        follow_store(flow, &operands[0], &operands[1]);
    if (ptx->opcode == OP_ld && operands[1].kind == PTX_OPERAND_ADDRESS &&
        (frame_word(flow, &operands[1]) & flow->frame_words))
        mark(flow, operands);
    if (ptx->opcode == OP_mov || ptx->opcode == OP_cvta || ptx->opcode == OP_add || ptx->opcode == OP_or ||
        ptx->opcode == OP_selp)
        for (uint32_t i = 1; i < statement->operand_count; i++)
            if (is_local(flow, &operands[i]))
                mark(flow, operands);
}

bool local_may_escape(struct compiler *compiler, const struct ptx_function *function)
{
    struct address_flow flow = {.function = function,
                                .is_local = must_calloc(function->register_count + 1ull, sizeof(bool)),
                                .grew = !function->is_kernel};
    for (uint32_t round = 0; round < MOST_ROUNDS && flow.grew; round++) {
        flow.grew = flow.escapes = false;
        for (uint32_t i = 0; i < function->statement_count; i++) {
            const struct ptx_statement *statement = &function->statements[i];
            follow(&flow, ptx_instruction_of(&compiler->checker, function->module, statement), statement);
        }
    }
    free(flow.is_local);
    return flow.escapes;
}
