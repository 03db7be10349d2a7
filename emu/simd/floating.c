/* Single precision. */
#include <fenv.h>

#include "emu/isa/scalar/scalar.h"
#include "emu/isa/warp/control.h"
#include "emu/simd/floats.h"

/* NaNs are rare, and looking for one keeps their replacement out of the next instruction's way. */
INLINE const struct op *finish(struct warp *warp, const struct op *op, u32v result[CHUNKS])
{
    if (!LIKELY(none_is_nan(result)))
        EACH_CHUNK (i)
            result[i] = canonical((f32v)result[i]);
    return finish_word(warp, op, result);
}

#define FLOAT_HANDLER(name, expression) CHUNKWISE_HANDLER(name, expression, finish)

/* Two handlers, without .ftz and with it, from an expression in x, y and z. */
#define FLOAT_HANDLERS(name, name_ftz, expression)                                                   \
    INLINE u32v name##_chunk(f32v x, __attribute__((unused)) f32v y, __attribute__((unused)) f32v z) \
    {                                                                                                \
        return (u32v)(expression);                                                                   \
    }                                                                                                \
    FLOAT_HANDLER(name, name##_chunk((f32v)a, (f32v)b, (f32v)c))                                     \
    FLOAT_HANDLER(name_ftz, flush(name##_chunk((f32v)flush(a), (f32v)flush(b), (f32v)flush(c))))

/* Whether each lane and its reciprocal are both normal numbers, so that nothing is scaled or flushed. */
INLINE bool are_moderate(const u32v divisors[CHUNKS])
{
    const uint32_t least = 0x00800000, greatest = 0x7e800000; /* 2^-126 and 2^126 */
    u32v furthest = splat(greatest - least);
    EACH_CHUNK (i)
        furthest = max_unsigned(furthest, (divisors[i] & ~SIGN) - least);
    return all_zero(furthest ^ (greatest - least));
}

#define DIVISION_HANDLER(name, divisor, quick, otherwise)        \
    HANDLER(name)                                                \
    {                                                            \
        u32v result[CHUNKS];                                     \
        EACH_CHUNK (i) {                                         \
            SOURCE_CHUNKS(i);                                    \
            result[i] = (u32v)(quick);                           \
        }                                                        \
        if (!LIKELY(are_moderate(chunks(warp, op->s[divisor])))) \
            return otherwise(warp, op);                          \
        return finish(warp, op, result);                         \
    }

/* As FLOAT_HANDLERS, but the function `quick` serves where the source `divisor` is moderate. */
#define DIVISION_HANDLERS(name, divisor, quick, expression)                    \
    __attribute__((noinline)) static handler name##_scaled, name##_scaled_ftz; \
    FLOAT_HANDLERS(name##_scaled, name##_scaled_ftz, expression)               \
    DIVISION_HANDLER(name, divisor, quick((f32v)a, (f32v)b), name##_scaled)    \
    DIVISION_HANDLER(name##_ftz, divisor, flush((u32v)quick((f32v)flush(a), (f32v)b)), name##_scaled_ftz)

INLINE f32v by_reciprocal(f32v x, f32v y) { return x * (1 / y); }
INLINE f32v unchanged(f32v x, __attribute__((unused)) f32v y) { return x; }
INLINE f32v inverse(f32v x, __attribute__((unused)) f32v y) { return 1 / x; }

FLOAT_HANDLERS(add, add_ftz, x + y)
FLOAT_HANDLERS(subtract, subtract_ftz, x - y)
FLOAT_HANDLERS(multiply, multiply_ftz, (x * y))
FLOAT_HANDLERS(fused, fused_ftz, fma_f32(x, y, z))
FLOAT_HANDLERS(divide, divide_ftz, x / y)
FLOAT_HANDLERS(reciprocal, reciprocal_ftz, 1 / x)
FLOAT_HANDLERS(root, root_ftz, sqrt_f32(x))
FLOAT_HANDLERS(reciprocal_root, reciprocal_root_ftz, 1 / sqrt_f32(x))
FLOAT_HANDLERS(absolute, absolute_ftz, (u32v)x & ~SIGN)
FLOAT_HANDLERS(negate, negate_ftz, (u32v)x ^ SIGN)
FLOAT_HANDLERS(least, least_ftz, extreme(x, y, true))
FLOAT_HANDLERS(greatest, greatest_ftz, extreme(x, y, false))
FLOAT_HANDLERS(saturated, saturated_ftz, saturate(x))
WORD_HANDLER(copy_sign, (a & SIGN) | (b & ~SIGN))

DIVISION_HANDLERS(divide_approx, 1, by_reciprocal,
                  (x * division_scale(y, false) * scaled_reciprocal(y, false)))
DIVISION_HANDLERS(divide_full, 1, by_reciprocal, (x * division_scale(y, true) * scaled_reciprocal(y, true)))
DIVISION_HANDLERS(dividend_approx, 1, unchanged, (x * division_scale(y, false)))
DIVISION_HANDLERS(dividend_full, 1, unchanged, (x * division_scale(y, true)))
DIVISION_HANDLERS(reciprocal_approx, 0, inverse, scaled_reciprocal(x, false))
DIVISION_HANDLERS(reciprocal_full, 0, inverse, scaled_reciprocal(x, true))

FLOAT_HANDLERS(ex2, ex2_ftz, power_of_two_f32(x))
FLOAT_HANDLERS(lg2, lg2_ftz, IN_DOUBLES(x, approximate_lg2))
FLOAT_HANDLERS(sine, sine_ftz, IN_DOUBLES(x, approximate_sin))
FLOAT_HANDLERS(cosine, cosine_ftz, IN_DOUBLES(x, approximate_cos))
WORD_HANDLER(tangent, canonical(IN_DOUBLES((f32v)a, approximate_tanh)))

INLINE f32v integral(f32v x, enum ptx_round round)
{
#ifdef VECTOR_AVX2
    switch (round) {
    case PTX_TOWARD_ZERO: return _mm256_round_ps(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
    case PTX_DOWN: return _mm256_floor_ps(x);
    case PTX_UP: return _mm256_ceil_ps(x);
    default: return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    }
#else
    /* Adding 2^23 leaves no room for a fraction. */
    const f32v magnitude = (f32v)((u32v)x & ~SIGN), nearest = (magnitude + 0x1p23f) - 0x1p23f;
    const u32v one = (u32v)((f32v){0} + 1), negative = (u32v)((i32v)x >> 31);
    const f32v inward = nearest - (f32v)((u32v)(nearest > magnitude) & one);
    const u32v outward = round == PTX_DOWN ? negative : round == PTX_UP ? ~negative : splat(0);
    const f32v result =
        round == PTX_NEAREST_EVEN ? nearest : inward + (f32v)((u32v)(inward < magnitude) & outward & one);
    return (f32v)choose((u32v)(magnitude < 0x1p23f), (u32v)result | ((u32v)x & SIGN), (u32v)x);
#endif
}

INLINE f32v rounded_source(const struct op *op, u32v a)
{
    return integral((f32v)(ptx_has(&op->insn->ptx, M_FTZ) ? flush(a) : a), op->insn->ptx.modifiers.round);
}

WORD_HANDLER(round_to_integral, canonical(rounded_source(op, a)))
WORD_HANDLER(float_to_signed, to_signed(rounded_source(op, a)))
WORD_HANDLER(float_to_unsigned, to_unsigned(rounded_source(op, a)))
WORD_HANDLER(signed_to_float, __builtin_convertvector((i32v)a, f32v))
WORD_HANDLER(unsigned_to_float, __builtin_convertvector((i32v)(a >> 16), f32v) * 65536 +
                                    __builtin_convertvector((i32v)(a & 0xffff), f32v))

/* Narrow integers: op->shift is the number of bits that they lack. */

INLINE u32v clamped(u32v a, int32_t least, int32_t greatest)
{
    return min_signed(max_signed(a, splat((uint32_t)least)), splat((uint32_t)greatest));
}

WORD_HANDLER(narrow_signed_to_float, __builtin_convertvector((i32v)(a << op->shift) >> op->shift, f32v))
WORD_HANDLER(narrow_unsigned_to_float, __builtin_convertvector((i32v)(a << op->shift >> op->shift), f32v))
WORD_HANDLER(float_to_narrow_signed,
             clamped(to_signed(rounded_source(op, a)), INT32_MIN >> op->shift, INT32_MAX >> op->shift))
WORD_HANDLER(float_to_narrow_unsigned,
             clamped(to_signed(rounded_source(op, a)), 0, (int32_t)(UINT32_MAX >> op->shift)))

/* Runs the handler of the same operation rounded to nearest, alone, with the host in another mode. */
HANDLER(directed)
{
    const struct op alone[] = {*op, {.run = exec_stop}};
#ifdef VECTOR_AVX2
    /* fesetround would set the x87's mode too, which is slow. Its constants are the x87's bits. */
    const uint32_t control = _mm_getcsr();
    _mm_setcsr(control | (uint32_t)op->rounding.host_mode << 3);
    op->rounding.to_nearest(warp, alone);
    _mm_setcsr(control);
#else
    fesetround(op->rounding.host_mode);
    op->rounding.to_nearest(warp, alone);
    fesetround(FE_TONEAREST);
#endif
    return op + 1;
}

PREDICATE_HANDLER(compare, RELATES((f32v)a, (f32v)b))
PREDICATE_HANDLER(less, (f32v)a < (f32v)b)
PREDICATE_HANDLER(at_most, (f32v)a <= (f32v)b)
PREDICATE_HANDLER(equal, (f32v)a == (f32v)b)
PREDICATE_HANDLER(compare_ftz, RELATES((f32v)flush(a), (f32v)flush(b)))

static void simplify_comparison(struct op *op)
{
    const bool swaps = (op->compare.relations & (PTX_LESS | PTX_GREATER)) == PTX_GREATER;
    const uint32_t relations = op->compare.relations ^ (swaps ? PTX_LESS | PTX_GREATER : 0);
    const uint32_t left = op->s[swaps], right = op->s[!swaps];
    switch (relations & (PTX_LESS | PTX_EQUAL | PTX_GREATER)) {
    case PTX_LESS: op->run = less; break;
    case PTX_LESS | PTX_EQUAL: op->run = at_most; break;
    case PTX_EQUAL: op->run = equal; break;
    default: return;
    }
    op->s[0] = left;
    op->s[1] = right;
}

#define BOTH(opcode, allowed, run, run_ftz) \
    {opcode, T(F32), 0, 0, allowed, run}, { opcode, T(F32), 0, M_FTZ, allowed, run_ftz }

static bool vectorize_singles(struct op *op, const struct ptx_instruction *nearest)
{
    static const struct fast_form forms[] = {
        BOTH(OP_fadd, M_RN, add, add_ftz),
        BOTH(OP_fsub, M_RN, subtract, subtract_ftz),
        BOTH(OP_fmul, M_RN, multiply, multiply_ftz),
        BOTH(OP_fma, M_RN, fused, fused_ftz),
        BOTH(OP_fdiv, M_RN, divide, divide_ftz),
        BOTH(OP_fdiv_approx, 0, divide_approx, divide_approx_ftz),
        BOTH(OP_fdiv_full, 0, divide_full, divide_full_ftz),
        BOTH(OP_div_dividend, 0, dividend_full, dividend_full_ftz),
        BOTH(OP_div_reciprocal, 0, reciprocal_full, reciprocal_full_ftz),
        {OP_div_dividend, T(F32), 0, M_APPROX, 0, dividend_approx},
        {OP_div_dividend, T(F32), 0, M_APPROX | M_FTZ, 0, dividend_approx_ftz},
        {OP_div_reciprocal, T(F32), 0, M_APPROX, 0, reciprocal_approx},
        {OP_div_reciprocal, T(F32), 0, M_APPROX | M_FTZ, 0, reciprocal_approx_ftz},
        BOTH(OP_rcp, M_RN | M_APPROX, reciprocal, reciprocal_ftz),
        BOTH(OP_sqrt, M_RN | M_APPROX, root, root_ftz),
        BOTH(OP_rsqrt, M_APPROX, reciprocal_root, reciprocal_root_ftz),
        BOTH(OP_fabs, 0, absolute, absolute_ftz),
        BOTH(OP_fneg, 0, negate, negate_ftz),
        BOTH(OP_fmin, 0, least, least_ftz),
        BOTH(OP_fmax, 0, greatest, greatest_ftz),
        BOTH(OP_ex2, M_APPROX, ex2, ex2_ftz),
        BOTH(OP_lg2, M_APPROX, lg2, lg2_ftz),
        BOTH(OP_sin, M_APPROX, sine, sine_ftz),
        BOTH(OP_cos, M_APPROX, cosine, cosine_ftz),
        BOTH(OP_setp, 0, compare, compare_ftz),
        {OP_tanh, T(F32), 0, M_APPROX, 0, tangent},
        {OP_copysign, T(F32), 0, 0, 0, copy_sign},
        {OP_cvt_float, T(F32), T(F32), M_SAT, 0, saturated},
        {OP_cvt_float, T(F32), T(F32), M_SAT | M_FTZ, 0, saturated_ftz},
        {OP_cvt_float, T(F32), T(F32), M_ROUND_INT, M_FTZ, round_to_integral},
        {OP_cvt_to_int, T(S32), T(F32), M_ROUND_INT, M_FTZ | M_SAT, float_to_signed},
        {OP_cvt_to_int, T(U32), T(F32), M_ROUND_INT, M_FTZ | M_SAT, float_to_unsigned},
        {OP_cvt_to_int, T(S8) | T(S16), T(F32), M_ROUND_INT, M_FTZ | M_SAT, float_to_narrow_signed},
        {OP_cvt_to_int, T(U8) | T(U16), T(F32), M_ROUND_INT, M_FTZ | M_SAT, float_to_narrow_unsigned},
        {OP_cvt_from_int, T(F32), T(S8) | T(S16), 0, M_ROUND | M_FTZ, narrow_signed_to_float},
        {OP_cvt_from_int, T(F32), T(U8) | T(U16), 0, M_ROUND | M_FTZ, narrow_unsigned_to_float},
        {OP_cvt_from_int, T(F32), T(S32), M_RN, M_FTZ, signed_to_float},
        {OP_cvt_from_int, T(F32), T(U32), M_RN, M_FTZ, unsigned_to_float},
    };
    return use_fast_form(op, nearest, forms, COUNT_OF(forms));
}

/* Whether it is arithmetic that the host can do in another rounding mode. A conversion has a second type. */
static bool is_directed(const struct ptx_instruction *ptx)
{
    return ptx_has(ptx, M_RZ | M_RM_RP) && ptx->second_type == PTX_NO_TYPE;
}

void VARIANT(vectorize_floating)(struct op *op)
{
    const struct ptx_instruction *ptx = &op->insn->ptx;
    struct ptx_instruction nearest = *ptx;
    if (is_directed(ptx))
        nearest.modifiers.classes &= ~M_ROUND;
    const uint64_t types = 1ull << ptx->type | 1ull << ptx->second_type;
    const bool found = types & (T(F64) | T_INT64)   ? VARIANT(vectorize_doubles)(op, &nearest)
                       : types & (T(F16) | T(BF16)) ? VARIANT(vectorize_halves)(op, &nearest)
                                                    : vectorize_singles(op, &nearest);
    if (!found)
        return;
    if (is_directed(ptx)) {
        op->rounding.host_mode = host_rounding(ptx->modifiers.round);
        op->rounding.to_nearest = op->run;
        op->run = directed;
    } else if (ptx->opcode == OP_cvt_to_int || ptx->opcode == OP_cvt_from_int) {
        op->shift = 32 - ptx_type_bits(ptx->opcode == OP_cvt_to_int ? ptx->type : ptx->second_type);
    } else if (ptx->opcode == OP_setp) {
        op->compare.invert = ptx->modifiers.relations & PTX_UNORDERED ? ALL_LANES : 0;
        op->compare.relations = ptx->modifiers.relations ^ op->compare.invert;
        if (op->run == compare)
            simplify_comparison(op);
    }
}
