/* Drops what nothing uses, going backwards through a block. */
#include "emu/compile/optimizer.h"

static bool results_are_unused(const struct insn *insn)
{
    for (uint32_t i = 0; i < insn->result_count; i++)
        if (insn->results[i]->kind != VALUE_REGISTER || insn->results[i]->uses)
            return false;
    return true;
}

static void forget_use(struct value *value) { value->uses -= value->kind == VALUE_REGISTER; }

/* The low half of these depends only on the low halves of their sources. */
static void drop_high_half(struct insn *insn)
{
    const enum ptx_opcode opcode = insn->ptx.opcode;
    const bool widens = opcode == OP_mul_wide || opcode == OP_mad_wide;
    if (!is_plain(insn, opcode) || insn->result_count != 2 || insn->results[1]->kind != VALUE_REGISTER ||
        insn->results[1]->uses ||
        !(widens || opcode == OP_add || opcode == OP_sub || opcode == OP_mul_lo || opcode == OP_mad_lo ||
          opcode == OP_shl || opcode == OP_neg))
        return;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < insn->source_count; kept++) {
        insn->sources[kept] = insn->sources[i++];
        if (insn->wide_operands >> kept & 1)
            forget_use(insn->sources[i++]);
    }
    insn->source_count = (uint8_t)kept;
    insn->result_count = 1;
    insn->wide_operands = 0;
    insn->ptx.opcode = opcode == OP_mul_wide ? OP_mul_lo : opcode == OP_mad_wide ? OP_mad_lo : opcode;
    insn->ptx.type = opcode == OP_shl ? PTX_B32 : PTX_S32;
}

/* A fixed row's copy to itself stays, since it tells the inliner that an argument is passed on. */
static bool copies_register_to_itself(const struct insn *insn)
{
    return is_copy(insn) && insn->results[0] == insn->sources[0] && insn->results[0]->kind == VALUE_REGISTER;
}

void drop_dead_code(struct basic_block *block)
{
    struct insn **end = block->insns + block->insn_count, **first = end;
    for (uint32_t i = block->insn_count; i--;) {
        struct insn *insn = block->insns[i];
        if (insn->kind == INSN_ATOMIC && results_are_unused(insn))
            insn->result_count = 0;
        if ((is_pure(insn) || insn->kind == INSN_UNDEFINED) &&
            (results_are_unused(insn) || copies_register_to_itself(insn))) {
            for (uint32_t k = 0; k < insn->source_count; k++)
                forget_use(insn->sources[k]);
        } else {
            drop_high_half(insn);
            *--first = insn;
        }
    }
    block->insns = first;
    block->insn_count = (uint32_t)(end - first);
}
