/* add.cc, addc, sub.cc, subc, and mad.cc and madc of words. The carry in, if any, is the last source. */
#include "emu/simd/simd.h"

struct addends {
    u32v left[2], right[2]; /* low word first */
    u32v carry;             /* 0 or all ones */
};

INLINE struct addends read_terms(const struct warp *warp, const struct op *op, uint32_t words, uint32_t i)
{
    const struct insn *insn = op->insn;
    const enum ptx_opcode opcode = insn->ptx.opcode;
    const bool subtracts = opcode == OP_sub_cc || opcode == OP_subc;
    struct addends terms = {.carry = splat(opcode == OP_sub_cc ? UINT32_MAX : 0)};
    for (uint32_t word = 0; word < words; word++) {
        terms.left[word] = chunks(warp, op->s[word])[i];
        terms.right[word] = chunks(warp, op->s[words + word])[i] ^ (subtracts ? UINT32_MAX : 0);
    }
    if (opcode == OP_mad_cc || opcode == OP_madc) {
        if (insn->ptx.modifiers.mode == PTX_HI)
            terms.left[0] = multiply_high(terms.left[0], terms.right[0], insn->ptx.type == PTX_S32);
        else
            terms.left[0] *= terms.right[0];
        terms.right[0] = chunks(warp, op->s[2])[i];
    }
    if (opcode == OP_addc || opcode == OP_subc || opcode == OP_madc)
        terms.carry = only_in(predicate(warp, op->s[insn->source_count - 1]), i, splat(UINT32_MAX));
    return terms;
}

INLINE const struct op *add_with_carry(struct warp *warp, const struct op *op, uint32_t words)
{
    u32v sums[2][CHUNKS], carries[CHUNKS];
    for (uint32_t i = 0; i < CHUNKS; i++) {
        const struct addends terms = read_terms(warp, op, words, i);
        carries[i] = terms.carry;
        for (uint32_t word = 0; word < words; word++) {
            const u32v partial = terms.left[word] + terms.right[word];
            sums[word][i] = partial - carries[i];
            carries[i] = is_below(partial, terms.left[word]) | is_below(sums[word][i], partial);
        }
    }
    if (op->insn->kind == INSN_CARRY)
        set_predicate(warp, op->d[0], lanes_set(carries), warp->active);
    else
        for (uint32_t word = 0; word < words; word++)
            commit(warp, op, op->d[word], sums[word]);
    return run_next(warp, op);
}

HANDLER(carry_words) { return add_with_carry(warp, op, 1); }
HANDLER(carry_pairs) { return add_with_carry(warp, op, 2); }

void VARIANT(vectorize_carry)(struct op *op)
{
    const struct ptx_instruction *ptx = &op->insn->ptx;
    if (ptx_type_in(ptx->type, T_INT32))
        op->run = carry_words;
    else if (ptx_type_in(ptx->type, T_INT64) && ptx->opcode != OP_mad_cc && ptx->opcode != OP_madc)
        op->run = carry_pairs;
}
