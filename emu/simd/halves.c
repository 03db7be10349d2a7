/* f16 and bf16. */
#include "emu/isa/scalar/scalar.h"
#include "emu/simd/floats.h"

WORD_HANDLER(half_to_float, widen_half(a))
WORD_HANDLER(float_to_half, narrow_to_half(a))
WORD_HANDLER(bfloat_to_float, a << 16)
WORD_HANDLER(float_to_bfloat, narrow_to_bfloat(a))

/* The rest serve both types and all modifiers, which they look at as they run. */

#define HALF_SOURCES(i)                                                                  \
    SOURCE_CHUNKS(i);                                                                    \
    __attribute__((unused)) const f32v x = half_input(mode, a), y = half_input(mode, b), \
                                       z = half_input(mode, c)

#define HALF_HANDLER(name, expression)                         \
    HANDLER(name)                                              \
    {                                                          \
        const uint32_t mode = half_mode_of(&op->insn->ptx);    \
        u32v result[CHUNKS];                                   \
        for (uint32_t i = 0; i < CHUNKS; i++) {                \
            HALF_SOURCES(i);                                   \
            result[i] = half_output(mode, (f32v)(expression)); \
        }                                                      \
        commit(warp, op, op->d[0], result);                    \
        return run_next(warp, op);                             \
    }

HALF_HANDLER(add, x + y)
HALF_HANDLER(subtract, x - y)
HALF_HANDLER(multiply, (x * y))
HALF_HANDLER(absolute, (u32v)x & ~SIGN)
HALF_HANDLER(negate, (u32v)x ^ SIGN)
HALF_HANDLER(least, half_extreme(mode, x, y, true))
HALF_HANDLER(greatest, half_extreme(mode, x, y, false))

HANDLER(fused)
{
    const uint32_t mode = half_mode_of(&op->insn->ptx);
    u32v result[CHUNKS], doubtful[CHUNKS];
    for (uint32_t i = 0; i < CHUNKS; i++) {
        HALF_SOURCES(i);
        result[i] = half_output(mode, half_fma(x, y, z));
        doubtful[i] = product_may_be_inexact(x, y);
    }
    if ((mode & HALF_IS_BFLOAT) && (lanes_set(doubtful) & warp->active))
        return exec_scalar(warp, op);
    commit(warp, op, op->d[0], result);
    return run_next(warp, op);
}

HALF_HANDLER(ex2, HALF_IN_DOUBLES(x, approximate_ex2))
HALF_HANDLER(tangent, HALF_IN_DOUBLES(x, approximate_tanh))

PREDICATE_HANDLER(compare, RELATES(half_input(half_mode_of(&op->insn->ptx), a),
                                   half_input(half_mode_of(&op->insn->ptx), b)))

bool VARIANT(vectorize_halves)(struct op *op, const struct ptx_instruction *nearest)
{
    enum { BOTH = T(F16) | T(BF16) };
    static const struct fast_form forms[] = {
        {OP_cvt_float, T(F32), T(F16), 0, 0, half_to_float},
        {OP_cvt_float, T(F16), T(F32), M_RN, 0, float_to_half},
        {OP_cvt_float, T(F32), T(BF16), 0, 0, bfloat_to_float},
        {OP_cvt_float, T(BF16), T(F32), M_RN, 0, float_to_bfloat},
        {OP_fadd, BOTH, 0, 0, M_RN | M_FTZ | M_SAT, add},
        {OP_fsub, BOTH, 0, 0, M_RN | M_FTZ | M_SAT, subtract},
        {OP_fmul, BOTH, 0, 0, M_RN | M_FTZ | M_SAT, multiply},
        {OP_fma, BOTH, 0, 0, M_RN | M_FTZ | M_SAT | M_RELU, fused},
        {OP_fabs, BOTH, 0, 0, M_FTZ, absolute},
        {OP_fneg, BOTH, 0, 0, M_FTZ, negate},
        {OP_fmin, BOTH, 0, 0, M_FTZ | M_NAN, least},
        {OP_fmax, BOTH, 0, 0, M_FTZ | M_NAN, greatest},
        {OP_ex2, BOTH, 0, M_APPROX, M_FTZ, ex2},
        {OP_tanh, BOTH, 0, M_APPROX, 0, tangent},
        {OP_setp, BOTH, 0, 0, M_FTZ, compare},
    };
    return use_fast_form(op, nearest, forms, COUNT_OF(forms));
}
