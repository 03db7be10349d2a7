/* What instructions compute, for a chunk of lanes of any width. The vector handlers and generated code share
 * this file; each brings its own vector types and the primitives of simd.h. */
#ifndef EMU_SIMD_FORMULAS_H
#define EMU_SIMD_FORMULAS_H

#include "emu/isa/scalar/approximations.h"
#include "emu/simd/half_mode.h"
#include "emu/simd/simd.h"

#define SIGN 0x80000000u
#define CANONICAL_NAN 0x7fffffffu
#define UNROLLED _Pragma("GCC unroll 32")

/* Integers. A pair is its low word and its high one. */

INLINE u32v low_mask(u32v bits) { return ~shift_left(splat(UINT32_MAX), bits); }

INLINE u32v signed_field(u32v a, u32v position, u32v length)
{
    const u32v unused = 32 - min_unsigned(length, splat(32));
    return shift_right_signed(shift_left(shift_right_signed(a, position), unused), unused);
}

INLINE u32v insert_field(u32v field, u32v into, u32v position, u32v length)
{
    return into ^ ((into ^ shift_left(field, position)) & shift_left(low_mask(length), position));
}

INLINE u32v funnel_right(u32v low, u32v high, u32v count)
{
    return shift_right(low, count) | shift_left(high, 32 - count);
}

INLINE u32v count_bits(u32v a)
{
    a -= a >> 1 & 0x55555555;
    a = (a & 0x33333333) + (a >> 2 & 0x33333333);
    return ((a + (a >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

/* From the exponent of a float. With the bit after the leading one clear, rounding cannot carry into that. */
INLINE u32v bit_length(u32v a)
{
    const u32v exponent = (u32v) __builtin_convertvector((i32v)(a & ~(a >> 1)), f32v) >> 23;
    return min_unsigned(max_unsigned(exponent, splat(126)) - 126, splat(32));
}

INLINE u32v reverse_bits(u32v a)
{
    static const uint32_t masks[] = {0x55555555, 0x33333333, 0x0f0f0f0f, 0x00ff00ff, 0x0000ffff};
    UNROLLED for (uint32_t step = 0; step < 5; step++) a =
        (a & masks[step]) << (1u << step) | (a >> (1u << step) & masks[step]);
    return a;
}

INLINE u32v permute_bytes(u32v a, u32v b, u32v selector)
{
    u32v result = {0};
    UNROLLED for (uint32_t k = 0; k < 4; k++, selector >>= 4)
    {
        const u32v on_top = shift_left(choose(selector << 29, b, a), (~selector & 3) * 8);
        result |= choose(selector << 28, (u32v)((i32v)on_top >> 7), on_top) >> 24 << 8 * k;
    }
    return result;
}

INLINE u32v look_up(u32v a, u32v b, u32v c, u32v table)
{
    u32v result = {0};
    UNROLLED for (uint32_t k = 0; k < 8; k++) result |=
        -(table >> k & 1) & (k & 4 ? a : ~a) & (k & 2 ? b : ~b) & (k & 1 ? c : ~c);
    return result;
}

INLINE u32v signed_shift_low(u32v low, u32v high, u32v count)
{
    return choose(is_below(count, splat(32)), funnel_right(low, high, count),
                  shift_right_signed(high, count - 32));
}

INLINE u32v wide_mad_high(u32v a, u32v b, u32v low, u32v high, bool is_signed)
{
    return multiply_high(a, b, is_signed) + high - is_below(a * b + low, low);
}

INLINE u32v pair_is_less(u32v a, u32v b, u32v c, u32v e, bool is_signed)
{
    return (is_signed ? (u32v)((i32v)b < (i32v)e) : is_below(b, e)) | ((u32v)(b == e) & is_below(a, c));
}

/* Singles and doubles */

INLINE u32v is_nan(u32v a) { return (u32v)((i32v)(a & ~SIGN) > 0x7f800000); }

#ifndef CLASSIFIES_FLOATS
INLINE u32v flush(u32v a) { return choose((u32v)((a & 0x7f800000) == 0), a & SIGN, a); }

INLINE u32v canonical(f32v a) { return choose((u32v)(a != a), splat(CANONICAL_NAN), (u32v)a); }

/* As integers in the same order, with -0 below +0. */
INLINE u32v sortable(f32v a) { return (u32v)a ^ (u32v)((i32v)a >> 31) >> 1; }

INLINE u32v extreme(f32v x, f32v y, bool least)
{
    const u32v x_wins =
        (u32v)(least ? (i32v)sortable(x) < (i32v)sortable(y) : (i32v)sortable(y) < (i32v)sortable(x));
    return choose((x_wins & (u32v)(x == x)) | (u32v)(y != y), (u32v)x, (u32v)y);
}
#endif

INLINE u32v saturate(f32v x) { return choose((u32v)(x > 1), (u32v)((f32v){0} + 1), (u32v)x & (u32v)(x > 0)); }

/* These follow eval_fast_div. */
INLINE f32v division_scale(f32v divisor, bool is_full)
{
    const f32v size = (f32v)((u32v)divisor & ~SIGN), one = (f32v){0} + 1;
    const u32v scale = choose((u32v)(size < 0x1p-126f), (u32v)(one * 0x1p24f), (u32v)one);
    return (f32v)(is_full ? choose((u32v)(size > 0x1p126f), (u32v)(one * 0.25f), scale) : scale);
}

INLINE f32v scaled_reciprocal(f32v divisor, bool is_full)
{
    const f32v reciprocal = 1 / (divisor * division_scale(divisor, is_full));
    return is_full ? reciprocal : (f32v)flush((u32v)reciprocal);
}

INLINE u32v to_signed(f32v x)
{
    const u32v fits = (u32v)((f32v)((u32v)x & ~SIGN) < 0x1p31f);
    const u32v limit = (INT32_MAX + ((u32v)x >> 31)) & ~is_nan((u32v)x);
    return choose(fits, (u32v) __builtin_convertvector((f32v)((u32v)x & fits), i32v), limit);
}

INLINE u32v to_unsigned(f32v x)
{
    return choose((u32v)(x >= 0x1p31f), to_signed(x - 0x1p31f) | SIGN, to_signed(x) & (u32v)(x > 0));
}

INLINE u32v is_double_nan(u32v low, u32v high)
{
    return (u32v)((i32v)((high & ~SIGN) | min_unsigned(low, splat(1))) > 0x7ff00000);
}

/* The .approx.ftz forms see and give only the upper word. */
INLINE f64v gross(f64v x)
{
    const u64v subnormal = (u64v)(((u64v)x & 0x7ffull << 52) == 0);
    return (f64v)((u64v)x >> 32 << 32 & ~(subnormal >> 1));
}

#define IN_DOUBLES(x, function) to_singles(function(to_doubles(x, 0)), function(to_doubles(x, 1)))

INLINE f32v power_of_two_f32(f32v x)
{
    const u32v limit = ((u32v)x & SIGN) | (u32v)((f32v){0} + GREATEST_POWER);
    return IN_DOUBLES((f32v)choose((u32v)((f32v)((u32v)x & ~SIGN) > GREATEST_POWER), limit, (u32v)x),
                      ex2_within_range);
}

#ifdef LACKS_FMA
/* The product of singles is exact in a double. The sum is made odd where it is not. */
INLINE f64v odd_sum_of_product(f64v a, f64v b, f64v c)
{
    const f64v product = a * b, sum = product + c, c_part = sum - product;
    const f64v error = (product - (sum - c_part)) + (c - c_part);
    const u64v inexact = (u64v)(magnitudes(error) > 0);
    return (f64v)(((u64v)sum - ((((u64v)sum ^ (u64v)error) & inexact) >> 63)) | inexact >> 63);
}

static __attribute__((noinline, const, unused)) f32v careful_fma(f32v a, f32v b, f32v c)
{
    return to_singles(odd_sum_of_product(to_doubles(a, 0), to_doubles(b, 0), to_doubles(c, 0)),
                      odd_sum_of_product(to_doubles(a, 1), to_doubles(b, 1), to_doubles(c, 1)));
}

INLINE bool any_is_set(u32v truth) { return __builtin_ia32_movmskps((f32v)truth); }

/* Rounding twice errs only if the first is inexact, and ends halfway between two singles. That lies elsewhere
 * for subnormal ones. */
INLINE f32v fma_f32(f32v a, f32v b, f32v c)
{
    f64v products[2], terms[2], sums[2];
    UNROLLED for (uint32_t half = 0; half < 2; half++)
    {
        products[half] = to_doubles(a, half) * to_doubles(b, half);
        terms[half] = to_doubles(c, half);
        sums[half] = products[half] + terms[half];
    }
    const f32v rounded = to_singles(sums[0], sums[1]);
    const u32v low = (u32v)__builtin_ia32_shufps((f32v)sums[0], (f32v)sums[1], 0x88);
    const u32v is_subnormal = (u32v)(((u32v)rounded & 0x7f000000) == 0); /* or nearly */
    if (!LIKELY(!any_is_set((u32v)(low << 3 == SIGN) | is_subnormal))) {
        u32v inexact = {0};
        UNROLLED for (uint32_t half = 0; half < 2; half++) inexact |=
            (u32v)(sums[half] - products[half] != terms[half]) |
            (u32v)(sums[half] - terms[half] != products[half]);
        if (!LIKELY(!any_is_set(inexact)))
            return careful_fma(a, b, c);
    }
    return rounded;
}
#endif

/* f16 and bf16, computed in single precision. That has more than twice their bits, so a sum or a product can
 * be rounded twice. */

#ifdef CONVERTS_HALVES

INLINE u32v widen_half(u32v half) { return canonical(convert_from_half(half)); }
INLINE u32v narrow_to_half(u32v a) { return convert_to_half((f32v)canonical((f32v)a)); }

#else

INLINE u32v widen_half(u32v half)
{
    const u32v magnitude = half & 0x7fff;
    const u32v normal = (magnitude << 13) + ((127 - 15) << 23),
               subnormal = (u32v)(__builtin_convertvector((i32v)magnitude, f32v) * 0x1p-24f);
    const u32v number =
        choose(magnitude - 0x0400, subnormal, choose(magnitude - 0x7c00, normal, splat(0x7f800000)));
    return choose(0x7c00 - magnitude, splat(CANONICAL_NAN), number | (half & 0x8000) << 16);
}

INLINE f32v convert_from_half(u32v half) { return (f32v)widen_half(half); }

INLINE u32v narrow_to_half(u32v a)
{
    const u32v magnitude = a & ~SIGN;
    const u32v normal =
        min_unsigned((magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13, splat(0x7c00));
    /* One half has just the bits of a subnormal below it. */
    const u32v subnormal = (u32v)((f32v)magnitude + 0.5f) - 0x3f000000;
    return choose(is_nan(a), splat(0x7fff),
                  choose(magnitude - 0x38800000, subnormal, normal) | (a & SIGN) >> 16);
}

#endif

INLINE u32v narrow_to_bfloat(u32v a)
{
    return choose(is_nan(a), splat(0x7fff), (a + 0x7fff + (a >> 16 & 1)) >> 16);
}

/* Makes a rounded number odd if it is inexact, which makes a later rounding to fewer bits right. */
INLINE f32v made_odd(f32v rounded, f32v error)
{
    const u32v inexact = (u32v)(error > 0) | (u32v)(error < 0);
    const u32v toward_zero = (u32v)rounded - (((u32v)rounded ^ (u32v)error) >> 31);
    return (f32v)choose(inexact, toward_zero | 1, (u32v)rounded);
}

INLINE u32v flush_half(uint32_t mode, u32v bits)
{
    if (!(mode & HALF_FTZ))
        return bits;
    const uint32_t exponent = mode & HALF_IS_BFLOAT ? 0x7f80 : 0x7c00;
    return choose((bits & exponent) - 1, bits & 0x8000, bits);
}

/* A NaN may have any payload. */
INLINE f32v half_input(uint32_t mode, u32v bits)
{
    bits = flush_half(mode, bits);
    if (mode & HALF_IS_BFLOAT)
        return (f32v)(bits << 16);
    return convert_from_half(bits);
}

/* Rounding keeps the order of numbers and leaves 0 and 1 alone, so it can follow the clamping. */
INLINE u32v half_output(uint32_t mode, f32v x)
{
    u32v bits = mode & HALF_SAT ? saturate(x) : (u32v)x;
    if (mode & HALF_RELU)
        bits &= ~(u32v)(x <= 0);
    return flush_half(mode, mode & HALF_IS_BFLOAT ? narrow_to_bfloat(bits) : narrow_to_half(bits));
}

INLINE u32v half_extreme(uint32_t mode, f32v x, f32v y, bool least)
{
    const u32v number = extreme(x, y, least);
    if (!(mode & HALF_KEEPS_NAN))
        return number;
    return number | is_nan((u32v)x) | is_nan((u32v)y);
}

/* Right if the product is exact. */
INLINE f32v half_fma(f32v x, f32v y, f32v z)
{
    const f32v product = x * y, sum = product + z, z_part = sum - product;
    return made_odd(sum, (product - (sum - z_part)) + (z - z_part));
}

/* bf16's range can take a product to the edge of single precision's. */
INLINE u32v product_may_be_inexact(f32v x, f32v y)
{
    const f32v size = (f32v)((u32v)(x * y) & ~SIGN);
    return (u32v)((size > 0x1p100f) | ((size < 0x1p-100f) & (x != 0) & (y != 0)));
}

/* From doubles, by way of a single that is odd where it is inexact. */
INLINE f32v narrow_oddly(f64v low, f64v high)
{
    const f32v rounded = to_singles(low, high);
    return made_odd(rounded, to_singles((low - to_doubles(rounded, 0)) * 0x1p100,
                                        (high - to_doubles(rounded, 1)) * 0x1p100));
}

#define HALF_IN_DOUBLES(x, function) narrow_oddly(function(to_doubles(x, 0)), function(to_doubles(x, 1)))

#endif
