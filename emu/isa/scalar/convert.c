/* cvt: `type` is the destination's and `second_type` the source's. */
#include <math.h>

#include "emu/isa/scalar/scalar.h"
#include "ptx_parser/float_format.h"

static uint64_t least_of(enum ptx_type type)
{
    return is_signed(type) ? UINT64_MAX << (ptx_type_bits(type) - 1) : 0;
}
static uint64_t greatest_of(enum ptx_type type) { return low_bits(ptx_type_bits(type) - is_signed(type)); }

static uint64_t saturate(const struct ptx_instruction *in, uint64_t source)
{
    const uint64_t value = widen(in->second_type, source);
    if (is_signed(in->second_type) && (int64_t)value < 0)
        return (int64_t)value < (int64_t)least_of(in->type) ? least_of(in->type) : value;
    return min_u64(value, greatest_of(in->type));
}

uint64_t eval_cvt_int(const struct ptx_instruction *in, struct operands x)
{
    return ptx_has(in, M_SAT) ? saturate(in, x.a) : widen(in->second_type, x.a);
}

uint64_t eval_cvt_pack(const struct ptx_instruction *in, struct operands x)
{
    const uint32_t bits = ptx_type_bits(in->type);
    return (x.c << bits | (saturate(in, x.a) & low_bits(bits))) << bits |
           (saturate(in, x.b) & low_bits(bits));
}

static double source_value(const struct ptx_instruction *in, uint64_t bits)
{
    const struct float_format *format = format_of(in->second_type);
    const bool flush = ptx_has(in, M_FTZ) && in->second_type == PTX_F32;
    return float_decode(format, flush ? flush_subnormal(format, bits) : bits);
}

static double round_to_integer(double value, enum ptx_round round)
{
    switch (round) {
    case PTX_TOWARD_ZERO: return trunc(value);
    case PTX_DOWN: return copysign(floor(value), value);
    case PTX_UP: return copysign(ceil(value), value);
    default: return nearbyint(value);
    }
}

uint64_t eval_cvt_to_int(const struct ptx_instruction *in, struct operands x)
{
    const uint32_t bits = ptx_type_bits(in->type);
    const double value = round_to_integer(source_value(in, x.a), in->modifiers.round);
    if (isnan(value))
        return bits == 64 || in->second_type == PTX_F64 ? 1ull << (bits - 1) : 0;
    if (value >= ldexp(1, (int)(bits - is_signed(in->type))))
        return greatest_of(in->type);
    if (value <= (double)(int64_t)least_of(in->type))
        return least_of(in->type);
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

static uint64_t finish(const struct ptx_instruction *in, uint64_t bits)
{
    const struct float_format *format = format_of(in->type);
    const bool flush = ptx_has(in, M_FTZ) && in->type == PTX_F32;
    return float_clamp(format, flush ? flush_subnormal(format, bits) : bits, in->modifiers.classes);
}

uint64_t eval_cvt_from_int(const struct ptx_instruction *in, struct operands x)
{
    const uint64_t value = widen(in->second_type, x.a);
    const bool negative = is_signed(in->second_type) && (int64_t)value < 0;
    return finish(in, float_round(format_of(in->type), negative, negative ? -value : value, 0,
                                  in->modifiers.round, false));
}

/* NaNs keep their payload to and from doubles, and bf16 widens by a shift. Others become canonical. */
static uint64_t convert_nan(const struct ptx_instruction *in, uint64_t bits)
{
    if (in->second_type == PTX_F64 && in->type == PTX_F64)
        return bits | 1ull << 51;
    if (in->second_type == PTX_F64 && in->type == PTX_F32)
        return (bits >> 32 & 0x80000000u) | 0x7fc00000u | (bits >> 29 & 0x3fffffu);
    if (in->second_type == PTX_F32 && in->type == PTX_F64)
        return (bits & 0x80000000u) << 32 | 0x7ff8000000000000u | (bits & 0x3fffffu) << 29;
    if (in->second_type == PTX_BF16 && in->type == PTX_F32)
        return bits << 16;
    return canonical_nan(format_of(in->type));
}

uint64_t eval_cvt_float(const struct ptx_instruction *in, struct operands x)
{
    double value = source_value(in, x.a);
    if (isnan(value))
        return finish(in, convert_nan(in, x.a));
    if (ptx_has(in, M_ROUND_INT))
        value = round_to_integer(value, in->modifiers.round);
    return finish(in,
                  float_encode(format_of(in->type), value, in->modifiers.round, ptx_has(in, M_SATFINITE)));
}

double scale_value(uint64_t ue8m0)
{
    return (uint8_t)ue8m0 == UINT8_MAX ? NAN : ldexp(1, (uint8_t)ue8m0 - UE8M0_BIAS);
}

uint64_t eval_cvt_scale(const struct ptx_instruction *in, struct operands x)
{
    if (in->type != PTX_UE8M0X2)
        return float_encode(format_of(in->type), scale_value(x.a), PTX_NEAREST_EVEN, false);
    const double value = fabs(source_value(in, x.a));
    const uint64_t overflow = UINT8_MAX - ptx_has(in, M_SATFINITE);
    if (!isfinite(value))
        return isnan(value) ? UINT8_MAX : overflow;
    if (value <= scale_value(0))
        return 0;
    const uint64_t below = (uint64_t)(ilogb(value) + UE8M0_BIAS);
    return min_u64(below + (in->modifiers.round == PTX_UP && value > scale_value(below)), overflow);
}

uint64_t eval_cvt_fixed(const struct ptx_instruction *in, struct operands x)
{
    const double unit = scale_value(x.b) / 64;
    if (in->type != PTX_S2F6X2)
        return finish(in, float_encode(format_of(in->type), (int8_t)x.a * unit, PTX_NEAREST_EVEN,
                                       ptx_has(in, M_SATFINITE)));
    /* fmin passes over a NaN, which so becomes the largest number. */
    const double units = fmin(nearbyint(source_value(in, x.a) / unit), INT8_MAX);
    return (uint8_t)(int32_t)fmax(units, ptx_has(in, M_RELU) ? 0 : INT8_MIN);
}

uint64_t eval_cvt_stochastic(const struct ptx_instruction *in, struct operands x)
{
    const struct float_format *format = format_of(in->type);
    double value = source_value(in, x.a);
    if (isfinite(value) && value != 0) {
        const double least_normal = ldexp(1, 2 - (1 << (format->exponent_bits - 1)));
        const double last_place =
            ldexp(1, ilogb(fmax(fabs(value), least_normal)) - (int)format->fraction_bits);
        value = copysign(floor(fabs(value) / last_place + ldexp((uint32_t)x.b, -32)) * last_place, value);
    }
    return finish(in, float_encode(format, value, PTX_NEAREST_EVEN, ptx_has(in, M_SATFINITE)));
}
