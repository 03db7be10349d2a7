/* Double precision. A NaN's payload is left to the plain handler. */
#include "emu/isa/scalar/scalar.h"
#include "emu/simd/floats.h"

INLINE u32v compare_pairs(const struct op *op, struct pairs x, struct pairs y)
{
    for (uint32_t k = 0; k < 2; k++)
        x.at[k] = (u64v)RELATES((f64v)x.at[k], (f64v)y.at[k]);
    return low_halves(x);
}

PREDICATE_HANDLER(compare_doubles, compare_pairs(op, join_halves(a, b), join_halves(c, e)))

#define DOUBLE_HANDLER(name, expression)                                                               \
    HANDLER(name)                                                                                      \
    {                                                                                                  \
        u32v low[CHUNKS], high[CHUNKS], nan[CHUNKS];                                                   \
        EACH_CHUNK (i) {                                                                               \
            SOURCE_CHUNKS(i);                                                                          \
            const struct pairs xs = join_halves(a, b), ys = join_halves(c, e);                         \
            const struct pairs zs = join_halves(chunks(warp, op->s[4])[i], chunks(warp, op->s[5])[i]); \
            struct pairs result;                                                                       \
            for (uint32_t k = 0; k < 2; k++) {                                                         \
                __attribute__((unused)) const f64v x = (f64v)xs.at[k], y = (f64v)ys.at[k],             \
                                                   z = (f64v)zs.at[k];                                 \
                result.at[k] = (u64v)(expression);                                                     \
            }                                                                                          \
            low[i] = low_halves(result);                                                               \
            high[i] = high_halves(result);                                                             \
            nan[i] = is_double_nan(low[i], high[i]);                                                   \
        }                                                                                              \
        if (lanes_set(nan) & warp->active)                                                             \
            return exec_scalar(warp, op);                                                              \
        commit(warp, op, op->d[0], low);                                                               \
        commit(warp, op, op->d[1], high);                                                              \
        return run_next(warp, op);                                                                     \
    }

/* Gives NaN if either is one. */
INLINE u64v extreme_double(f64v x, f64v y, bool least)
{
    const u64v both = least ? (u64v)x | (u64v)y : (u64v)x & (u64v)y;
    const u64v x_wins = (u64v)(least ? x < y : x > y), y_wins = (u64v)(least ? y < x : y > x),
               equal = (u64v)(x == y);
    return ((u64v)x & x_wins) | ((u64v)y & y_wins) | (both & equal) | ~(x_wins | y_wins | equal);
}

INLINE f64v integral(f64v x, enum ptx_round round)
{
    /* Adding 2^52 leaves no room for a fraction. */
    const u64v sign = (u64v)x & 1ull << 63, one = (u64v)((f64v){0} + 1), negative = (u64v)((i64v)x < 0);
    const f64v magnitude = (f64v)((u64v)x ^ sign), nearest = (magnitude + 0x1p52) - 0x1p52;
    const f64v inward = nearest - (f64v)((u64v)(nearest > magnitude) & one);
    const u64v outward = round == PTX_DOWN ? negative : round == PTX_UP ? ~negative : (u64v){0};
    const f64v result =
        round == PTX_NEAREST_EVEN ? nearest : inward + (f64v)((u64v)(inward < magnitude) & outward & one);
    const u64v has_fraction = (u64v)(magnitude < 0x1p52);
    return (f64v)((((u64v)result | sign) & has_fraction) | ((u64v)x & ~has_fraction));
}

DOUBLE_HANDLER(round_double, integral(x, op->insn->ptx.modifiers.round))
DOUBLE_HANDLER(gross_reciprocal, gross(1 / gross(x)))
DOUBLE_HANDLER(gross_reciprocal_root, gross(1 / sqrt_f64(gross(x))))
DOUBLE_HANDLER(add_doubles, x + y)
DOUBLE_HANDLER(subtract_doubles, x - y)
DOUBLE_HANDLER(multiply_doubles, (x * y))
DOUBLE_HANDLER(fused_doubles, fma_f64(x, y, z))
DOUBLE_HANDLER(divide_doubles, x / y)
DOUBLE_HANDLER(reciprocal_double, 1 / x)
DOUBLE_HANDLER(root_double, sqrt_f64(x))
DOUBLE_HANDLER(reciprocal_root_double, 1 / sqrt_f64(x))
DOUBLE_HANDLER(least_double, extreme_double(x, y, true))
DOUBLE_HANDLER(greatest_double, extreme_double(x, y, false))
PAIR_HANDLER(absolute_double, a, b &(~SIGN | is_double_nan(a, b)))
PAIR_HANDLER(negate_double, a, b ^ (SIGN & ~is_double_nan(a, b)))

/* Hosts convert NaNs as convert.c does: quietened, with the top of the payload. */
INLINE struct pairs widen_floats(u32v a)
{
#if CHUNK_LANES == 8
    a = SHUFFLE(a, a, 0, 1, 4, 5, 2, 3, 6, 7);
#endif
    const f32v x = (f32v)a;
    return (struct pairs){{(u64v)to_doubles(x, 0), (u64v)to_doubles(x, 1)}};
}

PAIR_HANDLER(float_to_double, low_halves(widen_floats(a)), high_halves(widen_floats(a)))
LANE_HANDLER(double_to_float, 1, bits_of_float((float)double_from_bits((uint64_t)b << 32 | a)))
LANE_HANDLER(signed_to_double, 2, bits_of_double((int32_t)a))
LANE_HANDLER(unsigned_to_double, 2, bits_of_double(a))

PAIR_HANDLER(copy_sign_double, c, (b & SIGN) | (e & ~SIGN))
EACH_PAIR_HANDLER(signed_pair_to_double, 2, bits_of_double((double)(int64_t)a))
EACH_PAIR_HANDLER(unsigned_pair_to_double, 2, bits_of_double((double)a))
EACH_PAIR_HANDLER(signed_pair_to_float, 1, bits_of_float((float)(int64_t)a))
EACH_PAIR_HANDLER(unsigned_pair_to_float, 1, bits_of_float((float)a))

/* What does not fit in a signed word is left to the plain handler. */
HANDLER(double_to_word)
{
    typedef int32_t half_chunk __attribute__((vector_size(CHUNK_BYTES / 2)));
    const struct ptx_instruction *ptx = &op->insn->ptx;
    const double least = ptx->type == PTX_S32 ? INT32_MIN : 0;
    u32v result[CHUNKS], fits[CHUNKS];
    EACH_CHUNK (i) {
        const struct pairs xs = join_halves(chunks(warp, op->s[0])[i], chunks(warp, op->s[1])[i]);
        struct pairs inside, whole;
        for (uint32_t k = 0; k < 2; k++) {
            const f64v x = integral((f64v)xs.at[k], ptx->modifiers.round);
            inside.at[k] = (u64v)((x >= least) & (x <= INT32_MAX));
            whole.at[k] = (u64v) __builtin_convertvector(
                __builtin_convertvector((f64v)((u64v)x & inside.at[k]), half_chunk), i64v);
        }
        result[i] = low_halves(whole);
        fits[i] = low_halves(inside);
    }
    if (~lanes_set(fits) & warp->active)
        return exec_scalar(warp, op);
    commit(warp, op, op->d[0], result);
    return run_next(warp, op);
}

bool VARIANT(vectorize_doubles)(struct op *op, const struct ptx_instruction *nearest)
{
    static const struct fast_form forms[] = {
        {OP_fadd, T(F64), 0, 0, M_RN, add_doubles},
        {OP_fsub, T(F64), 0, 0, M_RN, subtract_doubles},
        {OP_fmul, T(F64), 0, 0, M_RN, multiply_doubles},
        {OP_fma, T(F64), 0, 0, M_RN, fused_doubles},
        {OP_fdiv, T(F64), 0, 0, M_RN, divide_doubles},
        {OP_rcp, T(F64), 0, 0, M_RN, reciprocal_double},
        {OP_sqrt, T(F64), 0, 0, M_RN, root_double},
        {OP_rsqrt, T(F64), 0, M_APPROX, 0, reciprocal_root_double},
        {OP_fmin, T(F64), 0, 0, 0, least_double},
        {OP_fmax, T(F64), 0, 0, 0, greatest_double},
        {OP_fabs, T(F64), 0, 0, 0, absolute_double},
        {OP_fneg, T(F64), 0, 0, 0, negate_double},
        {OP_setp, T(F64), 0, 0, 0, compare_doubles},
        {OP_cvt_float, T(F64), T(F32), 0, 0, float_to_double},
        {OP_cvt_float, T(F32), T(F64), M_RN, 0, double_to_float},
        {OP_cvt_from_int, T(F64), T(S32), 0, M_ROUND, signed_to_double},
        {OP_cvt_from_int, T(F64), T(U32), 0, M_RN, unsigned_to_double},
        {OP_rcp_gross, T(F64), 0, M_FTZ, 0, gross_reciprocal},
        {OP_rsqrt_gross, T(F64), 0, M_FTZ, 0, gross_reciprocal_root},
        {OP_copysign, T(F64), 0, 0, 0, copy_sign_double},
        {OP_cvt_float, T(F64), T(F64), M_ROUND_INT, 0, round_double},
        {OP_cvt_to_int, T_INT32, T(F64), M_ROUND_INT, M_SAT, double_to_word},
        {OP_cvt_from_int, T(F64), T(S64), M_RN, 0, signed_pair_to_double},
        {OP_cvt_from_int, T(F64), T(U64), M_RN, 0, unsigned_pair_to_double},
        {OP_cvt_from_int, T(F32), T(S64), M_RN, M_FTZ, signed_pair_to_float},
        {OP_cvt_from_int, T(F32), T(U64), M_RN, M_FTZ, unsigned_pair_to_float},
    };
    return use_fast_form(op, nearest, forms, COUNT_OF(forms));
}
