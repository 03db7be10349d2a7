#include "emu/simd/formulas.h"

#define T_WORD (T_INT32 | T(B32))
#define T_PAIR (T_INT64 | T(B64))

/* Predicates */

#define LOGIC_HANDLER(name, expression)                                                                      \
    HANDLER(name)                                                                                            \
    {                                                                                                        \
        __attribute__((unused)) const uint32_t a = predicate(warp, op->s[0]), b = predicate(warp, op->s[1]); \
        set_predicate(warp, op->d[0], expression, warp->active);                                             \
        return run_next(warp, op);                                                                           \
    }

LOGIC_HANDLER(copy_predicate, a)
LOGIC_HANDLER(not_predicate, ~a)
LOGIC_HANDLER(and_predicates, (a & b))
LOGIC_HANDLER(or_predicates, a | b)
LOGIC_HANDLER(xor_predicates, a ^ b)

/* Words */

INLINE u32v funnel_count(const struct op *op, u32v count)
{
    if (op->insn->ptx.modifiers.mode == PTX_CLAMP)
        return min_unsigned(count, splat(32));
    return count & 31;
}

/* A double holds the quotient of two words closely enough for its integer part to be right. */
INLINE uint32_t signed_quotient(uint32_t a, uint32_t b)
{
    const int32_t divisor = b + 1 > 1 ? (int32_t)b : 1;
    const uint32_t quotient = (uint32_t)(int32_t)((double)(int32_t)a / divisor);
    return (b == UINT32_MAX ? -quotient : quotient) | -(uint32_t)!b;
}

INLINE uint32_t unsigned_quotient(uint32_t a, uint32_t b)
{
    const uint32_t quotient = (uint32_t)(int32_t)((double)a / (b > 1 ? b : 2));
    return (b == 1 ? a : quotient) | -(uint32_t)!b;
}

/* `bits` wide, from `position`. */
INLINE u32v element(u32v a, uint32_t position, uint32_t bits, uint32_t type)
{
    a <<= 32 - bits - position;
    return type == PTX_S32 ? (u32v)((i32v)a >> (32 - bits)) : a >> (32 - bits);
}

INLINE u32v low_product_24(const struct ptx_instruction *ptx, u32v a, u32v b)
{
    return element(a, 0, 24, ptx->type) * element(b, 0, 24, ptx->type);
}

INLINE u32v dot_product(const struct ptx_instruction *ptx, u32v a, u32v b)
{
    u32v sum = {0};
    for (uint32_t position = 0; position < 32; position += 8)
        sum += element(a, position, 8, ptx->type) * element(b, position, 8, ptx->second_type);
    return sum;
}

WORD_HANDLER(multiply_24, low_product_24(&op->insn->ptx, a, b))
WORD_HANDLER(multiply_add_24, low_product_24(&op->insn->ptx, a, b) + c)
WORD_HANDLER(dp4a, dot_product(&op->insn->ptx, a, b) + c)
WORD_HANDLER(sad_signed, max_signed(a, b) - min_signed(a, b) + c)
WORD_HANDLER(sad_unsigned, max_unsigned(a, b) - min_unsigned(a, b) + c)
WORD_HANDLER(copy, a)
WORD_HANDLER(add, a + b)
WORD_HANDLER(subtract, a - b)
WORD_HANDLER(multiply, (a * b))
WORD_HANDLER(multiply_add, (a * b + c))
WORD_HANDLER(multiply_high_signed, multiply_high(a, b, true))
WORD_HANDLER(multiply_high_unsigned, multiply_high(a, b, false))
WORD_HANDLER(negate, -a)
WORD_HANDLER(absolute, max_signed(a, -a))
WORD_HANDLER(least_signed, min_signed(a, b))
WORD_HANDLER(least_unsigned, min_unsigned(a, b))
WORD_HANDLER(greatest_signed, max_signed(a, b))
WORD_HANDLER(greatest_unsigned, max_unsigned(a, b))
WORD_HANDLER(and_words, (a & b))
WORD_HANDLER(or_words, a | b)
WORD_HANDLER(xor_words, a ^ b)
WORD_HANDLER(not_word, ~a)
WORD_HANDLER(shl, shift_left(a, b))
WORD_HANDLER(shr_unsigned, shift_right(a, b))
WORD_HANDLER(shr_signed, shift_right_signed(a, b))
WORD_HANDLER(shf_left, funnel_right(a, b, 32 - funnel_count(op, c)))
WORD_HANDLER(shf_right, funnel_right(a, b, funnel_count(op, c)))
WORD_HANDLER(bfe_unsigned, shift_right(a, b & 0xff) & low_mask(c & 0xff))
WORD_HANDLER(bfe_signed, signed_field(a, b & 0xff, c & 0xff))
WORD_HANDLER(bfi, insert_field(a, b, c & 0xff, e & 0xff))
WORD_HANDLER(bmsk, shift_left(low_mask(funnel_count(op, b)), funnel_count(op, a)))
WORD_HANDLER(popc, count_bits(a))
WORD_HANDLER(clz, 32 - bit_length(a))
WORD_HANDLER(bfind, bit_length(a) - 1)
WORD_HANDLER(bfind_shift, (32 - bit_length(a)) | (u32v)(a == 0))
WORD_HANDLER(brev, reverse_bits(a))
WORD_HANDLER(prmt, permute_bytes(a, b, c))
WORD_HANDLER(lop3, look_up(a, b, c, e))
LANE_HANDLER(divide_signed, 1, signed_quotient(a, b))
LANE_HANDLER(divide_unsigned, 1, unsigned_quotient(a, b))
LANE_HANDLER(remainder_signed, 1, (a - signed_quotient(a, b) * b) | -(uint32_t)!b)
LANE_HANDLER(remainder_unsigned, 1, (a - unsigned_quotient(a, b) * b) | -(uint32_t)!b)

HANDLER(selp)
{
    u32v result[CHUNKS];
    EACH_CHUNK (i)
        result[i] = choose(spread(predicate(warp, op->s[2]), i), chunks(warp, op->s[0])[i],
                           chunks(warp, op->s[1])[i]);
    commit(warp, op, op->d[0], result);
    return run_next(warp, op);
}

/* Pairs: a:b and c:e, low half first. A comparison's all-ones is minus one. */

PAIR_HANDLER(add_pairs, a + c, b + e + 1 + (u32v)(max_unsigned(a + c, a) == a + c))

/* A pointer that steps on by a constant word seldom carries, and then its upper half stays as it is. */
HANDLER(step_pair)
{
    u32v low[CHUNKS], carried = {0};
    EACH_CHUNK (i) {
        const u32v a = chunks(warp, op->s[0])[i];
        low[i] = a + chunks(warp, op->s[2])[0];
        carried |= max_unsigned(low[i], a) ^ low[i];
    }
    if (!LIKELY(all_zero(carried)))
        return add_pairs(warp, op);
    commit(warp, op, op->d[0], low);
    return run_next(warp, op);
}

PAIR_HANDLER(widen_and_shift_signed, a << op->shift, (i32v)a >> (32 - op->shift))
PAIR_HANDLER(widen_and_shift_unsigned, a << op->shift, a >> (32 - op->shift))
PAIR_HANDLER(subtract_pairs, a - c, b - e + is_below(a, c))
PAIR_HANDLER(negate_pair, -a, ~b - (u32v)(a == 0))
PAIR_HANDLER(multiply_pairs, (a * c), multiply_high(a, c, false) + a * e + b * c)
PAIR_HANDLER(multiply_wide_signed, (a * b), multiply_high(a, b, true))
PAIR_HANDLER(multiply_wide_unsigned, (a * b), multiply_high(a, b, false))
PAIR_HANDLER(mad_wide_signed, (a * b + c), wide_mad_high(a, b, c, e, true))
PAIR_HANDLER(mad_wide_unsigned, (a * b + c), wide_mad_high(a, b, c, e, false))
PAIR_HANDLER(mad_pairs, (a * c + chunks(warp, op->s[4])[i]),
             wide_mad_high(a, c, chunks(warp, op->s[4])[i], chunks(warp, op->s[5])[i], false) + a * e + b * c)
PAIR_HANDLER(shl_pair, shift_left(a, c), shift_left(b, c) | shift_right(a, 32 - c) | shift_left(a, c - 32))
PAIR_HANDLER(shr_pair_unsigned, funnel_right(a, b, c) | shift_right(b, c - 32), shift_right(b, c))
PAIR_HANDLER(shr_pair_signed, signed_shift_low(a, b, c), shift_right_signed(b, c))

PAIR_HANDLER(absolute_pair, choose(b, -a, a), choose(b, ~b - (u32v)(a == 0), b))
WORD_HANDLER(popc_pair, count_bits(a) + count_bits(b))
WORD_HANDLER(clz_pair, choose((u32v)(b == 0), 64 - bit_length(a), 32 - bit_length(b)))

INLINE uint64_t signed_pair_quotient(uint64_t a, uint64_t b)
{
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

EACH_PAIR_HANDLER(divide_pairs_unsigned, 2, b ? a / b : UINT64_MAX)
EACH_PAIR_HANDLER(divide_pairs_signed, 2, b ? signed_pair_quotient(a, b) : UINT64_MAX)
EACH_PAIR_HANDLER(remainder_pairs_unsigned, 2, b ? a % b : UINT64_MAX)
EACH_PAIR_HANDLER(remainder_pairs_signed, 2, b ? a - signed_pair_quotient(a, b) * b : UINT64_MAX)
EACH_PAIR_HANDLER(multiply_high_pairs_unsigned, 2, (unsigned __int128)a *b >> 64)
EACH_PAIR_HANDLER(multiply_high_pairs_signed, 2, (__int128)(int64_t)a *(int64_t)b >> 64)

PAIR_HANDLER(least_pair_signed, choose(pair_is_less(a, b, c, e, true), a, c), min_signed(b, e))
PAIR_HANDLER(least_pair_unsigned, choose(pair_is_less(a, b, c, e, false), a, c), min_unsigned(b, e))
PAIR_HANDLER(greatest_pair_signed, choose(pair_is_less(a, b, c, e, true), c, a), max_signed(b, e))
PAIR_HANDLER(greatest_pair_unsigned, choose(pair_is_less(a, b, c, e, false), c, a), max_unsigned(b, e))

PREDICATE_HANDLER(equal_words, a == b)
PREDICATE_HANDLER(less_signed, (i32v)a < (i32v)b)
PREDICATE_HANDLER(less_unsigned, is_below(a, b))
PREDICATE_HANDLER(equal_pairs, (a == c) & (b == e))
PREDICATE_HANDLER(less_pair_signed, pair_is_less(a, b, c, e, true))
PREDICATE_HANDLER(less_pair_unsigned, pair_is_less(a, b, c, e, false))

/* Every integer comparison is "equal" or "less", perhaps swapped or inverted. */
static void vectorize_comparison(struct op *op)
{
    const struct ptx_instruction *ptx = &op->insn->ptx;
    const uint32_t words = op->insn->source_count / 2;
    uint32_t relations = ptx->modifiers.relations;
    if (relations & (relations - 1)) {
        relations ^= PTX_LESS | PTX_EQUAL | PTX_GREATER;
        op->compare.invert = ALL_LANES;
    }
    for (uint32_t word = 0; relations == PTX_GREATER && word < words; word++) {
        const uint32_t left = op->s[word];
        op->s[word] = op->s[words + word];
        op->s[words + word] = left;
    }
    if (relations == PTX_EQUAL)
        op->run = words == 1 ? equal_words : equal_pairs;
    else if (ptx_type_class(ptx->type) == PTX_SIGNED)
        op->run = words == 1 ? less_signed : less_pair_signed;
    else
        op->run = words == 1 ? less_unsigned : less_pair_unsigned;
}

static bool steps_in_place(const struct op *op)
{
    const struct insn *insn = op->insn;
    return insn->ptx.opcode == OP_add && insn->result_count == 2 && op->d[1] == op->s[1] &&
           insn->sources[2]->uniform && insn->sources[3]->kind == VALUE_CONSTANT &&
           !insn->sources[3]->constant;
}

void VARIANT(vectorize_integer)(struct op *op)
{
    static const struct fast_form forms[] = {
        {OP_mov, T(B32), 0, 0, 0, copy},
        {OP_mov, T(PRED), 0, 0, 0, copy_predicate},
        {OP_add, T_WORD, 0, 0, 0, add},
        {OP_add, T_PAIR, 0, 0, 0, add_pairs},
        {OP_sub, T_WORD, 0, 0, 0, subtract},
        {OP_sub, T_PAIR, 0, 0, 0, subtract_pairs},
        {OP_mul_lo, T_WORD, 0, 0, 0, multiply},
        {OP_mul_lo, T_PAIR, 0, 0, 0, multiply_pairs},
        {OP_mad_lo, T_WORD, 0, 0, 0, multiply_add},
        {OP_mad_lo, T_PAIR, 0, 0, 0, mad_pairs},
        {OP_mul_hi, T(S32), 0, 0, 0, multiply_high_signed},
        {OP_mul_hi, T(U32), 0, 0, 0, multiply_high_unsigned},
        {OP_mul_wide, T(S32), 0, 0, 0, multiply_wide_signed},
        {OP_mul_wide, T(U32), 0, 0, 0, multiply_wide_unsigned},
        {OP_shl_wide, T(S32), 0, 0, 0, widen_and_shift_signed},
        {OP_shl_wide, T(U32), 0, 0, 0, widen_and_shift_unsigned},
        {OP_mad_wide, T(S32), 0, 0, 0, mad_wide_signed},
        {OP_mad_wide, T(U32), 0, 0, 0, mad_wide_unsigned},
        {OP_div, T(S32), 0, 0, 0, divide_signed},
        {OP_div, T(U32), 0, 0, 0, divide_unsigned},
        {OP_rem, T(S32), 0, 0, 0, remainder_signed},
        {OP_rem, T(U32), 0, 0, 0, remainder_unsigned},
        {OP_div, T(S64), 0, 0, 0, divide_pairs_signed},
        {OP_div, T(U64), 0, 0, 0, divide_pairs_unsigned},
        {OP_rem, T(S64), 0, 0, 0, remainder_pairs_signed},
        {OP_rem, T(U64), 0, 0, 0, remainder_pairs_unsigned},
        {OP_mul_hi, T(S64), 0, 0, 0, multiply_high_pairs_signed},
        {OP_mul_hi, T(U64), 0, 0, 0, multiply_high_pairs_unsigned},
        {OP_mul24, T_INT32, 0, M_HALF, 0, multiply_24},
        {OP_mad24, T_INT32, 0, M_HALF, 0, multiply_add_24},
        {OP_dp4a, T_INT32, T_INT32, 0, 0, dp4a},
        {OP_sad, T(S32), 0, 0, 0, sad_signed},
        {OP_sad, T(U32), 0, 0, 0, sad_unsigned},
        {OP_abs, T(S64), 0, 0, 0, absolute_pair},
        {OP_popc, T(B64), 0, 0, 0, popc_pair},
        {OP_clz, T(B64), 0, 0, 0, clz_pair},
        {OP_neg, T(S32), 0, 0, 0, negate},
        {OP_neg, T(S64), 0, 0, 0, negate_pair},
        {OP_abs, T(S32), 0, 0, 0, absolute},
        {OP_min, T(S32), 0, 0, 0, least_signed},
        {OP_min, T(U32), 0, 0, 0, least_unsigned},
        {OP_min, T(S64), 0, 0, 0, least_pair_signed},
        {OP_min, T(U64), 0, 0, 0, least_pair_unsigned},
        {OP_max, T(S32), 0, 0, 0, greatest_signed},
        {OP_max, T(U32), 0, 0, 0, greatest_unsigned},
        {OP_max, T(S64), 0, 0, 0, greatest_pair_signed},
        {OP_max, T(U64), 0, 0, 0, greatest_pair_unsigned},
        {OP_and, T(B32), 0, 0, 0, and_words},
        {OP_and, T(PRED), 0, 0, 0, and_predicates},
        {OP_or, T(B32), 0, 0, 0, or_words},
        {OP_or, T(PRED), 0, 0, 0, or_predicates},
        {OP_xor, T(B32), 0, 0, 0, xor_words},
        {OP_xor, T(PRED), 0, 0, 0, xor_predicates},
        {OP_not, T(B32), 0, 0, 0, not_word},
        {OP_not, T(PRED), 0, 0, 0, not_predicate},
        {OP_lop3, T(B32), 0, 0, 0, lop3},
        {OP_shl, T(B32), 0, 0, 0, shl},
        {OP_shl, T(B64), 0, 0, 0, shl_pair},
        {OP_shr, T(B32) | T(U32), 0, 0, 0, shr_unsigned},
        {OP_shr, T(S32), 0, 0, 0, shr_signed},
        {OP_shr, T(B64) | T(U64), 0, 0, 0, shr_pair_unsigned},
        {OP_shr, T(S64), 0, 0, 0, shr_pair_signed},
        {OP_shf_l, T(B32), 0, M_CLAMP, 0, shf_left},
        {OP_shf_r, T(B32), 0, M_CLAMP, 0, shf_right},
        {OP_bfe, T(U32), 0, 0, 0, bfe_unsigned},
        {OP_bfe, T(S32), 0, 0, 0, bfe_signed},
        {OP_bfi, T(B32), 0, 0, 0, bfi},
        {OP_bmsk, T(B32), 0, M_CLAMP, 0, bmsk},
        {OP_popc, T(B32), 0, 0, 0, popc},
        {OP_clz, T(B32), 0, 0, 0, clz},
        {OP_bfind, T(U32), 0, 0, 0, bfind},
        {OP_bfind, T(U32), 0, M_SHIFTAMT, 0, bfind_shift},
        {OP_brev, T(B32), 0, 0, 0, brev},
        {OP_prmt, T(B32), 0, 0, 0, prmt},
        {OP_selp, T(B32), 0, 0, 0, selp},
    };
    const struct insn *insn = op->insn;
    if (insn->ptx.opcode == OP_setp)
        vectorize_comparison(op);
    else if (steps_in_place(op))
        op->run = step_pair;
    else if (insn->ptx.modifiers.mode != PTX_HI)
        use_fast_form(op, &insn->ptx, forms, COUNT_OF(forms));
    if (insn->ptx.opcode == OP_shl_wide)
        op->shift = insn->sources[1]->constant;
}
