/* The floating-point formats as bits: exact decoding, and rounding that no host setting affects. */
#ifndef PTX_PARSER_FLOAT_FORMAT_H
#define PTX_PARSER_FLOAT_FORMAT_H

#include <string.h>

#include "ptx_parser/modifiers.h"

/* A packed type of 8 bits or fewer stands for one of its elements. */
struct float_format {
    uint32_t exponent_bits, fraction_bits;
    uint32_t padding_bits; /* below the fraction: tf32 sits in the top of 32 bits */
    bool has_infinity;     /* e4m3 uses that exponent for numbers, and all ones alone for NaN */
    bool lacks_nan;        /* as the formats of 4 and 6 bits do: a NaN becomes their largest number */
};

const struct float_format *format_of(enum ptx_type type);

static inline uint64_t sign_bit(const struct float_format *format)
{
    return 1ull << (format->exponent_bits + format->fraction_bits + format->padding_bits);
}

static inline uint64_t exponent_mask(const struct float_format *format)
{
    return sign_bit(format) - (sign_bit(format) >> format->exponent_bits);
}

/* What cards produce: all ones but the sign. Doubles keep payloads instead. */
static inline uint64_t canonical_nan(const struct float_format *format)
{
    return (sign_bit(format) - 1) >> format->padding_bits << format->padding_bits;
}

/* What a tensor copy fills in for each 16 bits beyond the tensor, and fma.oob looks for. */
enum { OUT_OF_BOUNDS_NAN = 0x7ff7 };

double float_decode(const struct float_format *format, uint64_t bits);

/* Rounds significand * 2^exponent. With `finite`, overflow gives the largest number. */
uint64_t float_round(const struct float_format *format, bool negative, uint64_t significand, int32_t exponent,
                     enum ptx_round round, bool finite);
uint64_t float_encode(const struct float_format *format, double value, enum ptx_round round, bool finite);

/* A subnormal becomes a zero of the same sign. Also clears any bits above the format's. */
uint64_t flush_subnormal(const struct float_format *format, uint64_t bits);

/* Applies .sat and .relu to a rounded result. */
uint64_t float_clamp(const struct float_format *format, uint64_t bits, uint64_t modifiers);

static inline float float_from_bits(uint64_t bits)
{
    const uint32_t word = (uint32_t)bits;
    float value;
    memcpy(&value, &word, sizeof value);
    return value;
}

static inline double double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint64_t bits_of_double(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
