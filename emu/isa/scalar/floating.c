/* Floating-point arithmetic and all comparisons. The host is in the instruction's rounding mode. */
#include <math.h>

#include "emu/isa/scalar/approximations.h"
#include "emu/isa/scalar/scalar.h"
#include "ptx_parser/float_format.h"

#define QUIET_BIT (1ull << 51)
#define DEFAULT_NAN 0xfff8000000000000u

static uint64_t flushed(const struct ptx_instruction *in, uint64_t bits)
{
    return ptx_has(in, M_FTZ) ? flush_subnormal(format_of(in->type), bits)
                              : bits & low_bits(ptx_type_bits(in->type));
}

static double input(const struct ptx_instruction *in, uint64_t bits)
{
    return float_decode(format_of(in->type), flushed(in, bits));
}

/* A double NaN takes the payload of the first operand that has one. */
static uint64_t propagate_nan(struct operands x)
{
    const uint64_t sources[] = {x.a, x.b, x.c};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (isnan(double_from_bits(sources[i])))
            return sources[i] | QUIET_BIT;
    return DEFAULT_NAN;
}

/* A sum, product, quotient or root of narrower numbers can be rounded to double first: that has more than
 * twice their precision, so the second rounding lands where a single one would. */
static uint64_t output(const struct ptx_instruction *in, struct operands x, double value)
{
    if (in->type == PTX_F64)
        return isnan(value) ? propagate_nan(x) : bits_of_double(value);
    const struct float_format *format = format_of(in->type);
    const uint64_t bits = float_encode(format, value, in->modifiers.round, false);
    return float_clamp(format, flushed(in, bits), in->modifiers.classes);
}

uint64_t eval_fadd(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, input(in, x.a) + input(in, x.b));
}
uint64_t eval_fsub(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, input(in, x.a) - input(in, x.b));
}
uint64_t eval_fmul(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, input(in, x.a) * input(in, x.b));
}
uint64_t eval_fdiv(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, input(in, x.a) / input(in, x.b));
}
uint64_t eval_rcp(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, 1 / input(in, x.a));
}

/* sqrt() of a negative number would set errno. */
static double root(double value) { return value < 0 ? NAN : sqrt(value); }

uint64_t eval_sqrt(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, root(input(in, x.a)));
}

/* a + b, nudged to be odd when it is inexact, which makes a later rounding to fewer bits right. */
static double sum_rounded_to_odd(double a, double b)
{
    const double sum = a + b, b_part = sum - a, error = (a - (sum - b_part)) + (b - b_part);
    const uint64_t bits = bits_of_double(sum);
    if (!isfinite(sum) || error == 0 || (bits & 1))
        return sum;
    return double_from_bits((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

uint64_t eval_fma(const struct ptx_instruction *in, struct operands x)
{
    if (ptx_has(in, M_OOB) &&
        ((x.a & INT16_MAX) == OUT_OF_BOUNDS_NAN || (x.b & INT16_MAX) == OUT_OF_BOUNDS_NAN))
        return 0;
    const double a = input(in, x.a), b = input(in, x.b), c = input(in, x.c);
    if (in->type == PTX_F64)
        return output(in, x, fma(a, b, c));
    /* The product is exact. Two directed roundings are as good as one. */
    return output(in, x, in->modifiers.round == PTX_NEAREST_EVEN ? sum_rounded_to_odd(a * b, c) : a * b + c);
}

/* Cards divide fast by multiplying with a reciprocal, which is flushed to zero. So both operands are scaled
 * first where the divisor is subnormal, and by div.full also where its reciprocal would be. */
static float scaled_for_division(const struct ptx_instruction *in, uint64_t bits, uint64_t divisor_bits)
{
    const double divisor = fabs(input(in, divisor_bits));
    const bool is_full = in->opcode != OP_fdiv_approx && !ptx_has(in, M_APPROX);
    return (float)input(in, bits) * (divisor < 0x1p-126 ? 0x1p24f : is_full && divisor > 0x1p126 ? 0.25f : 1);
}

uint64_t eval_div_dividend(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, scaled_for_division(in, x.a, x.b));
}

uint64_t eval_div_reciprocal(const struct ptx_instruction *in, struct operands x)
{
    return flush_subnormal(format_of(PTX_F32), output(in, x, 1 / scaled_for_division(in, x.a, x.a)));
}

uint64_t eval_fast_div(const struct ptx_instruction *in, struct operands x)
{
    const uint64_t reciprocal = eval_div_reciprocal(in, (struct operands){.a = x.b});
    return eval_fmul(in, (struct operands){.a = eval_div_dividend(in, x), .b = reciprocal});
}

uint64_t eval_rsqrt(const struct ptx_instruction *in, struct operands x)
{
    const double a = root(input(in, x.a));
    return output(in, x, 1 / (in->type == PTX_F32 ? (float)a : a));
}

/* The .approx.ftz.f64 forms see and give only the upper word. */
uint64_t eval_gross(const struct ptx_instruction *in, struct operands x)
{
    const double a = input(in, x.a >> 32 << 32), result = 1 / (in->opcode == OP_rsqrt_gross ? root(a) : a);
    return (isnan(result) ? canonical_nan(format_of(PTX_F64)) : flushed(in, bits_of_double(result))) >>
           32 << 32;
}

uint64_t eval_sin(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, approximate_sin(all_of(input(in, x.a)))[0]);
}
uint64_t eval_cos(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, approximate_cos(all_of(input(in, x.a)))[0]);
}
uint64_t eval_lg2(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, approximate_lg2(all_of(input(in, x.a)))[0]);
}
uint64_t eval_ex2(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, approximate_ex2(all_of(input(in, x.a)))[0]);
}
uint64_t eval_tanh(const struct ptx_instruction *in, struct operands x)
{
    return output(in, x, approximate_tanh(all_of(input(in, x.a)))[0]);
}

uint64_t eval_fabs_fneg(const struct ptx_instruction *in, struct operands x)
{
    const struct float_format *format = format_of(in->type);
    if (isnan(input(in, x.a)))
        return in->type == PTX_F64 ? x.a : canonical_nan(format);
    return in->opcode == OP_fabs ? flushed(in, x.a) & ~sign_bit(format) : flushed(in, x.a) ^ sign_bit(format);
}

uint64_t eval_fmin_fmax(const struct ptx_instruction *in, struct operands x)
{
    const struct float_format *format = format_of(in->type);
    const uint64_t sign = sign_bit(format), dropped = ptx_has(in, M_ABS) ? sign : 0;
    const uint64_t a_bits = flushed(in, x.a) & ~dropped, b_bits = flushed(in, x.b) & ~dropped;
    const double a = float_decode(format, a_bits), b = float_decode(format, b_bits);
    if (ptx_has(in, M_NAN) ? isnan(a) || isnan(b) : isnan(a) && isnan(b))
        return output(in, x, NAN);
    const bool a_less = a == b ? a_bits & sign : a < b;
    const uint64_t result = isnan(a)                                        ? b_bits
                            : isnan(b) || a_less == (in->opcode == OP_fmin) ? a_bits
                                                                            : b_bits;
    return ptx_has(in, M_XORSIGN) ? result | ((x.a ^ x.b) & sign) : result;
}

uint64_t extreme_of_floats(const struct ptx_modifiers *modifiers, uint64_t a, uint64_t b)
{
    const struct ptx_instruction in = {
        *modifiers, .opcode = modifiers->operation == PTX_MIN ? OP_fmin : OP_fmax, .type = PTX_F32};
    return eval_fmin_fmax(&in, (struct operands){.a = a, .b = b});
}

uint64_t eval_copysign(const struct ptx_instruction *in, struct operands x)
{
    const uint64_t sign = sign_bit(format_of(in->type));
    return (x.a & sign) | (x.b & ~sign);
}

uint64_t eval_testp(const struct ptx_instruction *in, struct operands x)
{
    const double value = input(in, x.a);
    const bool subnormal = flush_subnormal(format_of(in->type), x.a) != x.a;
    switch (in->modifiers.mode) {
    case PTX_FINITE: return isfinite(value) != 0;
    case PTX_INFINITE: return isinf(value) != 0;
    case PTX_NUMBER: return !isnan(value);
    case PTX_NOT_A_NUMBER: return isnan(value) != 0;
    case PTX_NORMAL: return isfinite(value) && !subnormal; /* zeros too */
    default: return subnormal;
    }
}

uint64_t eval_setp(const struct ptx_instruction *in, struct operands x)
{
    enum ptx_relation relation;
    if (ptx_type_class(in->type) == PTX_FLOAT) {
        const double a = input(in, x.a), b = input(in, x.b);
        relation = a < b ? PTX_LESS : a > b ? PTX_GREATER : a == b ? PTX_EQUAL : PTX_UNORDERED;
    } else {
        relation = is_less(in->type, x.a, x.b)   ? PTX_LESS
                   : is_less(in->type, x.b, x.a) ? PTX_GREATER
                                                 : PTX_EQUAL;
    }
    return (in->modifiers.relations & relation) != 0;
}
