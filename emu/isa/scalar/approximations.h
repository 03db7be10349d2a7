/* The .approx functions, a vector at a time. They use basic double operations alone, never libm, so that
 * every host gives the same bits, and are well inside the ISA's bounds. They need round-to-nearest. */
#ifndef EMU_ISA_SCALAR_APPROXIMATIONS_H
#define EMU_ISA_SCALAR_APPROXIMATIONS_H

#include <math.h>
#include <stdint.h>

#if defined(VECTOR_AVX2)
typedef double f64v __attribute__((vector_size(32)));
typedef uint64_t u64v __attribute__((vector_size(32)));
#elif !defined(GENERATED_CODE)
typedef double f64v __attribute__((vector_size(16)));
typedef uint64_t u64v __attribute__((vector_size(16)));
#endif

#define APPROXIMATION static inline __attribute__((always_inline)) f64v

/* Adding this leaves the nearest integer in the low bits of a double. */
#define INTEGER_SHIFTER 0x1.8p52
#define DOUBLE_SIGN (1ull << 63)

/* `condition` is a comparison of vectors. */
#define WHERE(condition, value, otherwise) \
    ((f64v)(((u64v)(condition) & (u64v)(value)) | (~(u64v)(condition) & (u64v)(otherwise))))

APPROXIMATION all_of(double x) { return x - (f64v){0}; } /* which keeps the sign of a zero */
APPROXIMATION magnitudes(f64v x) { return (f64v)((u64v)x & ~DOUBLE_SIGN); }

/* e^t - 1, for |t| up to 0.35. */
APPROXIMATION expm1_series(f64v t)
{
    const f64v z = t * t, high = (1 / 720.0 + t * (1 / 5040.0)) + z * (1 / 40320.0);
    return t + z * ((1 / 2.0 + t * (1 / 6.0)) + z * ((1 / 24.0 + t * (1 / 120.0)) + z * high));
}

/* Beyond this, a power of two is far out of single precision's range. */
#define GREATEST_POWER 300

APPROXIMATION ex2_within_range(f64v x)
{
    const f64v shifted = x + INTEGER_SHIFTER, power = (f64v)(((u64v)shifted + 1023) << 52);
    return (1 + expm1_series((x - (shifted - INTEGER_SHIFTER)) * M_LN2)) * power;
}

APPROXIMATION approximate_ex2(f64v x)
{
    x = WHERE(x > GREATEST_POWER, all_of(GREATEST_POWER), x);
    return ex2_within_range(WHERE(x < -GREATEST_POWER, all_of(-GREATEST_POWER), x));
}

APPROXIMATION approximate_lg2(f64v x)
{
    /* x = 2^exponent * m, with m between 1/sqrt(2) and sqrt(2). */
    const u64v field = ((u64v)x + ((u64v)all_of(1) - (u64v)all_of(M_SQRT1_2))) >> 52;
    const f64v m = (f64v)((u64v)x - ((field - 1023) << 52));
    const f64v exponent = (f64v)((u64v)all_of(0x1p52) + field) - (0x1p52 + 1023);
    const f64v s = (m - 1) / (m + 1), z = s * s;
    f64v result =
        exponent + 2 * M_LOG2E * s *
                       (1 + z * (1 / 3.0 + z * (1 / 5.0 + z * (1 / 7.0 + z * (1 / 9.0 + z * (1 / 11.0))))));
    result = WHERE(x < HUGE_VAL, result, x);
    result = WHERE(x == 0, all_of(-HUGE_VAL), result);
    return WHERE(x < 0, all_of(NAN), result);
}

/* Cards turn an angle into revolutions in single precision, rounding toward zero, so a large angle loses its
 * phase. A vast one is a whole number of them, and counts as none. */
APPROXIMATION turns_of(f64v angle)
{
    const uint64_t bits_beyond_single = (1u << 29) - 1;
    const f64v all = (f64v)((u64v)(angle * (double)(float)(M_1_PI / 2)) & ~bits_beyond_single);
    return WHERE(magnitudes(all) < 0x1p50, all, all * 0);
}

/* sin(2 pi turns) */
APPROXIMATION sine_of_turns(f64v turns)
{
    const f64v halves = 2 * turns + INTEGER_SHIFTER;
    const f64v t = (2 * turns - (halves - INTEGER_SHIFTER)) * M_PI, z = t * t;
    const f64v high = 1 / 362880.0 - z * (1 / 39916800.0 - z * (1 / 6227020800.0));
    const f64v sine = t * (1 - z * (1 / 6.0 - z * (1 / 120.0 - z * (1 / 5040.0 - z * high))));
    return (f64v)((u64v)sine ^ (u64v)halves << 63);
}

APPROXIMATION approximate_sin(f64v x) { return sine_of_turns(turns_of(x)); }
APPROXIMATION approximate_cos(f64v x) { return sine_of_turns(turns_of(x) + 0.25); }

APPROXIMATION approximate_tanh(f64v x)
{
    const f64v t = 2 * magnitudes(x), e = WHERE(t < 0.35, expm1_series(t), approximate_ex2(t * M_LOG2E) - 1);
    return (f64v)((u64v)(e / (e + 2)) | ((u64v)x & DOUBLE_SIGN));
}

#endif
