/* Tensor memory, and the tensor cores that work on it. */
#include "emu/compile/effects.h"
#include "emu/isa/tcgen05/tcgen05.h"
#include "emu/state/engine.h"
#include "models/model.h"

enum { FIRST_CARD_WITHOUT_TENSOR_MEMORY = 120, MOST_D_SHIFT = 15 };

static struct insn *add_planned(struct lowering *l, const struct sources *sources, uint32_t result_count,
                                struct tcgen05_plan plan)
{
    if (l->compiler->kernel->program->device->model->compute_capability >= FIRST_CARD_WITHOUT_TENSOR_MEMORY)
        lowering_error(l, l->statement->span, "this card has no tensor memory; --gpu b200 has it");
    plan.keywords = l->checked.keywords;
    struct insn *insn = add_effect(l, sources, result_count);
    insn->plan.tcgen05 = KEPT(l, plan);
    return insn;
}

static struct insn *add_plain(struct lowering *l, const struct sources *sources)
{
    return add_planned(l, sources, 0, (struct tcgen05_plan){0});
}

static struct value *tensor_address(struct lowering *l, uint32_t index)
{
    const struct ptx_operand *operand = operand_at(l, index);
    if (operand->kind == PTX_OPERAND_ADDRESS && operand->count == 1 &&
        operand->items->kind != PTX_OPERAND_VARIABLE)
        return checked_source(l, operand->items, PTX_B32).at[0];
    lowering_error(l, operand->span, "expected an address of tensor memory in brackets");
    return literal(l, 0);
}

static struct sources shared_address_first(struct lowering *l)
{
    struct sources sources = {0};
    add_pair(&sources, generic_address(l, operand_at(l, 0), l->checked.instruction.modifiers.space));
    return sources;
}

void lower_tcgen05_alloc(struct lowering *l)
{
    converge_warp(l);
    struct sources sources = {0};
    if (l->checked.instruction.opcode == OP_tcgen05_alloc)
        sources = shared_address_first(l);
    else
        add_word(&sources, source(l, 0).at[0]);
    add_word(&sources, source(l, 1).at[0]);
    add_plain(l, &sources)->kind = INSN_WAIT;
}

void lower_tcgen05_fence(struct lowering *l) { add_plain(l, &(struct sources){0}); }

void lower_tcgen05_wait(struct lowering *l)
{
    converge_warp(l);
    lower_tcgen05_fence(l);
}

void lower_tcgen05_move(struct lowering *l)
{
    converge_warp(l);
    const struct ptx_instruction *ptx = &l->checked.instruction;
    const enum move_shape shape = l->checked.keywords.tcgen05.shape;
    const bool loading = ptx->opcode == OP_tcgen05_ld, reduces = ptx_has(ptx, M_ARITHMETIC);
    const uint32_t address = loading + reduces;
    struct tcgen05_plan plan = {.words = l->checked.keywords.matrix.count * (shape == SHAPE_16X256   ? 4
                                                                             : shape == SHAPE_16X128 ? 2
                                                                                                     : 1)};
    if (shape == SHAPE_16X32X2)
        plan.split = (uint32_t)immediate(l, operand_at(l, address + 1), 0, UINT16_MAX);
    struct sources sources = {0};
    add_word(&sources, tensor_address(l, address));
    if (!loading)
        add_vector(l, &sources, operand_at(l, l->statement->operand_count - 1), PTX_B32, plan.words);
    const struct insn *insn = add_planned(l, &sources, loading ? plan.words + reduces : 0, plan);
    if (loading)
        assign_vector(l, operand_at(l, 0), insn->results, PTX_B32, plan.words);
    if (reduces)
        assign(l, operand_at(l, 1), one_word(insn->results[plan.words]), ptx->type);
}

void lower_tcgen05_cp(struct lowering *l)
{
    struct sources sources = {0};
    add_word(&sources, tensor_address(l, 0));
    if (l->checked.instruction.opcode == OP_tcgen05_cp)
        add_pair(&sources, source(l, 1));
    add_plain(l, &sources);
}

void lower_tcgen05_commit(struct lowering *l)
{
    struct sources sources = shared_address_first(l);
    if (l->checked.keywords.copy.multicast)
        add_vector(l, &sources, operand_at(l, 1), PTX_B16, 1);
    add_plain(l, &sources);
}

static void set_pair(struct sources *sources, uint32_t index, struct words value)
{
    sources->at[index] = value.at[0];
    sources->at[index + 1] = value.at[1];
}

/* The operands from `next` on, which follow the instruction descriptor. */
static void add_mma_options(struct lowering *l, uint32_t next, struct sources *sources,
                            struct tcgen05_plan *plan)
{
    const struct ptx_keywords *keywords = &l->checked.keywords;
    const uint32_t count = l->statement->operand_count;
    if (keywords->matrix.kind >= KIND_MXF8F6F4) {
        sources->at[MMA_SCALES_A] = tensor_address(l, next++);
        sources->at[MMA_SCALES_B] = tensor_address(l, next++);
    } else if (operand_at(l, next)->kind == PTX_OPERAND_VECTOR && next + 1 < count) {
        sources->count = MMA_DISABLED_LANES;
        add_vector(l, sources, operand_at(l, next++), PTX_B32, keywords->cta_group * WARPGROUP);
        sources->count = MMA_SOURCES;
    }
    sources->at[MMA_ADDS_D] = compute_word(l, OP_selp, PTX_B32, literal(l, 1), literal(l, 0),
                                           checked_source(l, operand_at(l, next++), PTX_PRED).at[0]);
    if (next < count && keywords->tcgen05.weight_stationary)
        set_pair(sources, MMA_ZERO_COLUMNS, source(l, next++));
    else if (next < count && keywords->matrix.kind <= KIND_TF32)
        plan->d_shift = (uint32_t)immediate(l, operand_at(l, next++), 0, MOST_D_SHIFT);
    if (next < count)
        lowering_error(l, operand_at(l, next)->span, "expected no more operands");
}

void lower_tcgen05_mma(struct lowering *l)
{
    struct tcgen05_plan plan = {.a_is_descriptor = operand_at(l, 1)->kind != PTX_OPERAND_ADDRESS};
    struct sources sources = {0};
    while (sources.count < MMA_SOURCES)
        add_word(&sources, literal(l, 0));
    sources.at[MMA_D] = tensor_address(l, 0);
    if (plan.a_is_descriptor && !l->checked.keywords.tcgen05.shifts_a)
        set_pair(&sources, MMA_A, checked_source(l, operand_at(l, 1), PTX_B64));
    else
        sources.at[MMA_A] = tensor_address(l, 1);
    set_pair(&sources, MMA_B, source(l, 2));
    uint32_t next = 3;
    if (l->checked.keywords.matrix.sparse)
        sources.at[MMA_METADATA] = tensor_address(l, next++);
    sources.at[MMA_INSTRUCTION] = source(l, next++).at[0];
    add_mma_options(l, next, &sources, &plan);
    add_planned(l, &sources, 0, plan);
}
