/* Collectives, barriers, fences and sleeping. */
#include "emu/compile/effects.h"
#include "emu/compile/lowering.h"
#include "emu/isa/warp/special.h"

static struct insn *add_insn(struct lowering *l, enum insn_kind kind, uint32_t result_count,
                             struct value *const *sources, uint32_t source_count)
{
    struct insn *insn = append(l, new_insn(l->compiler, kind, result_count, source_count));
    insn->ptx = l->checked.instruction;
    for (uint32_t i = 0; i < source_count; i++)
        insn->sources[i] = sources[i];
    return insn;
}

static struct value *active_mask(struct lowering *l)
{
    struct insn *insn = append(l, new_insn(l->compiler, INSN_SPECIAL, 1, 0));
    insn->special.id = SPECIAL_ACTIVEMASK;
    return insn->results[0] = temporary(l, false);
}

void lower_collective(struct lowering *l)
{
    const enum ptx_opcode opcode = l->checked.instruction.opcode;
    const bool has_mask = opcode != OP_shfl_active && opcode != OP_vote_active,
               has_results = opcode != OP_bar_warp;
    const uint32_t end = l->statement->operand_count - has_mask;
    struct value *sources[SOURCE_C + 1] = {has_mask ? source(l, end).at[0] : active_mask(l)};
    uint32_t count = SOURCE_A;
    for (uint32_t i = has_results; i < end; i++) {
        const struct words value = source(l, i);
        for (uint32_t word = 0; word < words_in(l->checked.types[i]); word++)
            sources[count++] = value.at[word];
    }
    struct insn *insn = add_insn(l, INSN_COLLECTIVE, has_results ? 2 : 0, sources, count);
    insn->ptx.opcode = opcode == OP_shfl_active ? OP_shfl : opcode == OP_vote_active ? OP_vote : opcode;
    if (!has_results)
        return;
    struct value *value = insn->results[RESULT_VALUE] = temporary(l, false);
    struct value *truth = insn->results[RESULT_PREDICATE] = temporary(l, true);
    assign_with_predicate(l, one_word(l->checked.types[0] == PTX_PRED ? truth : value), truth);
}

void lower_barrier(struct lowering *l)
{
    const uint32_t reduces = l->checked.instruction.opcode == OP_bar_red;
    const bool has_count = l->statement->operand_count == 2 + 2 * reduces;
    struct value *sources[SOURCE_VOTE + 1];
    sources[SOURCE_BARRIER] = source(l, reduces).at[0];
    sources[SOURCE_THREADS] = has_count ? source(l, reduces + 1).at[0] : literal(l, 0);
    sources[SOURCE_VOTE] = reduces ? source(l, l->statement->operand_count - 1).at[0] : NULL;
    struct insn *insn = add_insn(l, INSN_BARRIER, reduces, sources, SOURCE_VOTE + reduces);
    if (reduces) {
        insn->results[0] = temporary(l, l->checked.types[0] == PTX_PRED);
        assign(l, l->statement->operands, one_word(insn->results[0]), l->checked.types[0]);
    }
    struct emu_kernel_info *info = &l->compiler->kernel->info;
    const struct value *id = sources[SOURCE_BARRIER];
    info->barriers = (uint32_t)max_u64(
        info->barriers, id->kind == VALUE_CONSTANT && id->constant < 16 ? id->constant + 1 : 16);
}

void lower_activemask(struct lowering *l) { assign(l, operand_at(l, 0), one_word(active_mask(l)), PTX_B32); }
void lower_fence(struct lowering *l) { add_insn(l, INSN_FENCE, 0, NULL, 0); }
void lower_sleep(struct lowering *l) { add_insn(l, INSN_SLEEP, 0, source(l, 0).at, 1); }
void lower_setmaxnreg(struct lowering *l) { add_insn(l, INSN_WAIT, 0, source(l, 0).at, 1); }

void lower_ordering(struct lowering *l)
{
    const uint32_t count = l->statement->operand_count;
    struct value *kept = count ? literal(l, (uint32_t)immediate(l, operand_at(l, 0), 0, INT32_MAX)) : NULL;
    if (l->compiler->locate_accesses)
        add_insn(l, INSN_EFFECT, 0, &kept, count);
}
