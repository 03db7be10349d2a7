#include "ptx_parser/float_format.h"

#include <math.h>

const struct float_format *format_of(enum ptx_type type)
{
    static const struct float_format formats[PTX_TYPE_COUNT] = {
        [PTX_F16] = {5, 10, 0, .has_infinity = true},   [PTX_BF16] = {8, 7, 0, .has_infinity = true},
        [PTX_TF32] = {8, 10, 13, .has_infinity = true}, [PTX_F32] = {8, 23, 0, .has_infinity = true},
        [PTX_F64] = {11, 52, 0, .has_infinity = true},  [PTX_E4M3X2] = {4, 3, 0, .has_infinity = false},
        [PTX_E5M2X2] = {5, 2, 0, .has_infinity = true}, [PTX_E4M3X4] = {4, 3, 0, .has_infinity = false},
        [PTX_E5M2X4] = {5, 2, 0, .has_infinity = true}, [PTX_E2M3X2] = {2, 3, .lacks_nan = true},
        [PTX_E2M3X4] = {2, 3, .lacks_nan = true},       [PTX_E3M2X2] = {3, 2, .lacks_nan = true},
        [PTX_E3M2X4] = {3, 2, .lacks_nan = true},       [PTX_E2M1X2] = {2, 1, .lacks_nan = true},
        [PTX_E2M1X4] = {2, 1, .lacks_nan = true},
    };
    return &formats[type];
}

static int32_t bias_of(const struct float_format *format) { return (1 << (format->exponent_bits - 1)) - 1; }

/* Magnitudes are ordered like integers, without the padding. */
static uint64_t largest_finite(const struct float_format *format)
{
    const uint64_t all_ones = (1ull << (format->exponent_bits + format->fraction_bits)) - 1;
    return format->has_infinity ? all_ones - (1ull << format->fraction_bits) : all_ones - !format->lacks_nan;
}

static uint64_t assemble(const struct float_format *format, bool negative, uint64_t magnitude)
{
    return (negative ? sign_bit(format) : 0) | magnitude << format->padding_bits;
}

double float_decode(const struct float_format *format, uint64_t bits)
{
    if (format->exponent_bits == 11)
        return double_from_bits(bits);
    if (format->exponent_bits == 8)
        return float_from_bits(bits << (23 - format->fraction_bits - format->padding_bits));
    const uint64_t magnitude = bits & (sign_bit(format) - 1), one = 1ull << format->fraction_bits;
    const int32_t field = (int32_t)(magnitude >> format->fraction_bits);
    const int32_t exponent = (field ? field : 1) - bias_of(format) - (int32_t)format->fraction_bits;
    double value =
        (double)(magnitude % one + (field ? one : 0)) * double_from_bits((uint64_t)(1023 + exponent) << 52);
    if (magnitude > largest_finite(format))
        value = format->has_infinity && magnitude % one == 0 ? INFINITY : NAN;
    return bits & sign_bit(format) ? -value : value;
}

static bool rounds_up(enum ptx_round round, bool negative, bool odd, bool half, bool beyond_half)
{
    switch (round) {
    case PTX_NEAREST_EVEN: return half && (beyond_half || odd);
    case PTX_NEAREST_AWAY: return half;
    case PTX_TOWARD_ZERO: return false;
    default: return (half || beyond_half) && negative == (round == PTX_DOWN);
    }
}

uint64_t float_round(const struct float_format *format, bool negative, uint64_t significand, int32_t exponent,
                     enum ptx_round round, bool finite)
{
    if (!significand)
        return assemble(format, negative, 0);
    const int32_t shift = __builtin_clzll(significand);
    significand <<= shift;
    const int32_t field = exponent - shift + 63 + bias_of(format);
    const int32_t dropped = 63 - (int32_t)format->fraction_bits + (field < 1 ? 1 - field : 0);
    const uint64_t kept = dropped < 64 ? significand >> dropped : 0;
    const uint64_t rest = dropped <= 64 ? significand << (64 - dropped) : 1;

    /* The implicit bit adds one to the exponent field, as does a carry out of the fraction. */
    uint64_t magnitude = ((uint64_t)(field < 1 ? 0 : field - 1) << format->fraction_bits) + kept +
                         rounds_up(round, negative, kept & 1, rest >> 63, rest << 1);
    if (magnitude > largest_finite(format))
        magnitude = largest_finite(format) + (!finite && rounds_up(round, negative, true, true, true));
    return assemble(format, negative, magnitude);
}

uint64_t float_encode(const struct float_format *format, double value, enum ptx_round round, bool finite)
{
    if (isnan(value))
        return canonical_nan(format);
    const uint64_t bits = bits_of_double(value), one = 1ull << 52;
    const int32_t field = (int32_t)(bits >> 52 & 0x7ff);
    if (isinf(value))
        return assemble(format, bits >> 63, largest_finite(format) + !finite);
    return float_round(format, bits >> 63, bits % one + (field ? one : 0), (field ? field : 1) - 1075, round,
                       finite);
}

uint64_t flush_subnormal(const struct float_format *format, uint64_t bits)
{
    const uint64_t magnitude = bits & (sign_bit(format) - 1);
    return (bits & sign_bit(format)) |
           (magnitude >> (format->fraction_bits + format->padding_bits) ? magnitude : 0);
}

uint64_t float_clamp(const struct float_format *format, uint64_t bits, uint64_t modifiers)
{
    if (!(modifiers & (M_SAT | M_RELU)))
        return bits;
    const double value = float_decode(format, bits);
    if (isnan(value))
        return modifiers & M_SAT ? 0 : bits;
    if (bits & sign_bit(format))
        return 0;
    return (modifiers & M_SAT) && value > 1 ? float_encode(format, 1, PTX_NEAREST_EVEN, false) : bits;
}
