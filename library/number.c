#include "library/number.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "ptx_parser/float_format.h"

_Static_assert(LDBL_MANT_DIG >= 64, "a number must hold any 64-bit integer");

static const struct number_type types[] = {
    {"bool", NUMBER_BOOL, 1, PTX_NO_TYPE},    {"i8", NUMBER_SIGNED, 1, PTX_NO_TYPE},
    {"u8", NUMBER_UNSIGNED, 1, PTX_NO_TYPE},  {"i16", NUMBER_SIGNED, 2, PTX_NO_TYPE},
    {"u16", NUMBER_UNSIGNED, 2, PTX_NO_TYPE}, {"i32", NUMBER_SIGNED, 4, PTX_NO_TYPE},
    {"u32", NUMBER_UNSIGNED, 4, PTX_NO_TYPE}, {"i64", NUMBER_SIGNED, 8, PTX_NO_TYPE},
    {"u64", NUMBER_UNSIGNED, 8, PTX_NO_TYPE}, {"f16", NUMBER_FLOAT, 2, PTX_F16},
    {"bf16", NUMBER_FLOAT, 2, PTX_BF16},      {"f32", NUMBER_FLOAT, 4, PTX_F32},
    {"f64", NUMBER_FLOAT, 8, PTX_F64},        {"e4m3", NUMBER_FLOAT, 1, PTX_E4M3X2},
    {"e5m2", NUMBER_FLOAT, 1, PTX_E5M2X2},
};

const struct number_type *number_type_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(types[i].name, name) == 0)
            return &types[i];
    return NULL;
}

const struct number_type *number_type_of(enum number_kind kind, uint64_t size)
{
    if (kind == NUMBER_FLOAT && size == 1)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].kind == kind && types[i].size == size)
            return &types[i];
    return NULL;
}

static uint64_t top_bit(const struct number_type *type) { return 1ull << (8 * type->size - 1); }

number number_load(const struct number_type *type, const uint8_t *bytes)
{
    uint64_t bits = 0;
    memcpy(&bits, bytes, type->size);
    if (type->kind == NUMBER_SIGNED)
        return (int64_t)((bits ^ top_bit(type)) - top_bit(type));
    if (type->kind != NUMBER_FLOAT)
        return bits;
    return type->format == PTX_F64   ? double_from_bits(bits)
           : type->format == PTX_F32 ? float_from_bits(bits)
                                     : float_decode(format_of(type->format), bits);
}

static uint64_t bits_of(const struct number_type *type, number value)
{
    if (type->kind != NUMBER_FLOAT)
        return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    return type->format == PTX_F64 ? bits_of_double((double)value)
           : type->format == PTX_F32
               ? bits_of_float((float)value)
               : float_encode(format_of(type->format), (double)value, PTX_NEAREST_EVEN, false);
}

void number_store(const struct number_type *type, number value, uint8_t *bytes)
{
    const uint64_t bits = bits_of(type, value);
    memcpy(bytes, &bits, type->size);
}

number number_round(const struct number_type *type, number value)
{
    uint8_t bytes[sizeof(uint64_t)];
    number_store(type, value, bytes);
    return number_load(type, bytes);
}

bool number_fits(const struct number_type *type, number value)
{
    if (type->kind == NUMBER_FLOAT) {
        const number rounded = number_round(type, value);
        return isnan(value) || rounded == value || (isfinite(value) && isfinite(rounded));
    }
    const number half = top_bit(type);
    const number least = type->kind == NUMBER_SIGNED ? -half : 0;
    const number end = type->kind == NUMBER_BOOL ? 2 : least + 2 * half;
    return value >= least && value < end && number_round(type, value) == value;
}

bool number_parse(const struct number_type *type, const char *text, number *value)
{
    *value = strcasecmp(text, "true") == 0;
    if (*value != 0 || strcasecmp(text, "false") == 0)
        return true;
    char *end;
    errno = 0;
    *value = strtold(text, &end);
    if (end == text || *end || isspace((unsigned char)*text) || (errno && isinf(*value)))
        return false;
    /* Rounding twice can miss the nearest value. */
    if (type && type->format == PTX_F32 && number_fits(type, *value))
        *value = strtof(text, NULL);
    else if (type && type->kind == NUMBER_FLOAT && number_fits(type, *value))
        *value = strtod(text, NULL);
    return true;
}

static bool reads_back(const struct number_type *type, const char *text, number value)
{
    number read;
    return number_parse(type, text, &read) && number_round(type, read) == value;
}

void number_print(const struct number_type *type, number value, struct text *out)
{
    const number large = 1e9;
    if (isnan(value)) {
        text_printf(out, "nan");
    } else if (type->kind != NUMBER_FLOAT || (fabsl(value) < large && truncl(value) == value)) {
        text_printf(out, "%.0Lf", value);
    } else {
        char digits[32];
        int count = 0;
        do
            snprintf(digits, sizeof digits, "%.*Lg", ++count, value);
        while (count < DBL_DECIMAL_DIG && !reads_back(type, digits, value));
        text_printf(out, "%s", digits);
    }
}
