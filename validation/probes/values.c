#include "validation/probes/values.h"

#include <string.h>

#include "base/alloc.h"

enum { EDGE_COUNT = 32 };

/* SplitMix64's finaliser. */
static uint64_t mix(uint64_t x)
{
    x += 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

static uint64_t ones(uint32_t bits) { return bits >= 64 ? UINT64_MAX : (1ull << bits) - 1; }

static uint64_t draw_truth(uint64_t random) { return random & 1; }
static uint64_t draw_rare_truth(uint64_t random) { return random % 32 == 0; }
static uint64_t draw_few(uint64_t random) { return random % 4; }
static uint64_t draw_lane(uint64_t random) { return random % 40; }
static uint64_t draw_index(uint64_t random) { return random % 12 - 2; }
static uint64_t draw_segment(uint64_t random) { return (32 - (1u << random % 6)) << 8 | (random >> 8) % 32; }

static uint64_t draw_count(uint64_t random)
{
    static const uint64_t spans[] = {9, 34, 34, 66, 66, 260, 520, 1ull << 32};
    return (random >> 8) % spans[random % COUNT_OF(spans)];
}

/* From -0.5 to 1.5, often on or beside a 256th of a texel. */
static uint64_t draw_coordinate(uint64_t random)
{
    const uint32_t steps = random & 1 ? 1 << 12 : 1 << 20;
    const float coordinate = (float)((random >> 8) % (2 * steps)) / (float)steps - 0.5f;
    uint32_t bits;
    memcpy(&bits, &coordinate, sizeof bits);
    return bits;
}

/* Which two of each four elements a sparse matrix keeps. */
static uint64_t draw_metadata(uint64_t random)
{
    static const uint8_t pairs[] = {0x4, 0x8, 0x9, 0xc, 0xd, 0xe};
    uint64_t word = 0;
    for (int nibble = 0; nibble < 8; nibble++, random /= COUNT_OF(pairs))
        word = word << 4 | pairs[random % COUNT_OF(pairs)];
    return word;
}

/* Which one of each two, for tf32. */
static uint64_t draw_wide_metadata(uint64_t random) { return 0x44444444u + (random & 0x11111111u) * 0xa; }

/* Four bytes that each hold a narrow element, or a scale near 1. */
static uint64_t draw_fp4_bytes(uint64_t random) { return random & 0x3c3c3c3c; }
static uint64_t draw_fp6_bytes(uint64_t random) { return random & 0x3f3f3f3f; }
static uint64_t draw_ue8m0_bytes(uint64_t random) { return 0x7b7b7b7b + (random & 0x07070707); }
static uint64_t draw_ue4m3_bytes(uint64_t random) { return 0x28282828 + (random & 0x1f1f1f1f); }

#define PLAIN(name, element, lane_bits, lanes, exponent_bits)            \
    {                                                                    \
        name, element, lane_bits, lanes, exponent_bits, NULL, STYLE_WILD \
    }
#define USE(name, element, bits, draw)              \
    {                                               \
        name, element, bits, 1, 0, draw, STYLE_WILD \
    }

/* An 8-bit integer sits in a 16-bit register. */
static const struct value_kind kinds[] = {
    PLAIN("u8", "u16", 16, 1, 0),
    PLAIN("s8", "s16", 16, 1, 0),
    PLAIN("b16", "b16", 16, 1, 0),
    PLAIN("u16", "u16", 16, 1, 0),
    PLAIN("s16", "s16", 16, 1, 0),
    PLAIN("b32", "b32", 32, 1, 0),
    PLAIN("u32", "u32", 32, 1, 0),
    PLAIN("s32", "s32", 32, 1, 0),
    PLAIN("b64", "b64", 64, 1, 0),
    PLAIN("u64", "u64", 64, 1, 0),
    PLAIN("s64", "s64", 64, 1, 0),
    PLAIN("u16x2", "u16", 16, 2, 0),
    PLAIN("s16x2", "s16", 16, 2, 0),
    PLAIN("u8x4", "b8", 8, 4, 0),
    PLAIN("f16", "f16", 16, 1, 5),
    PLAIN("f16x2", "f16", 16, 2, 5),
    PLAIN("bf16", "bf16", 16, 1, 8),
    PLAIN("bf16x2", "bf16", 16, 2, 8),
    PLAIN("tf32", "f32", 32, 1, 8),
    PLAIN("f32", "f32", 32, 1, 8),
    PLAIN("f64", "f64", 64, 1, 11),
    PLAIN("e4m3x2", "b8", 8, 2, 4),
    PLAIN("e5m2x2", "b8", 8, 2, 5),
    PLAIN("e4m3x4", "b8", 8, 4, 4),
    PLAIN("e5m2x4", "b8", 8, 4, 5),
    USE("pred", "u8", 8, draw_truth),
    USE("rare", "u8", 8, draw_rare_truth),
    USE("few", "u32", 32, draw_few),
    USE("few64", "u64", 64, draw_few),
    USE("lane", "u32", 32, draw_lane),
    USE("index", "s32", 32, draw_index),
    USE("segment", "b32", 32, draw_segment),
    USE("count", "u32", 32, draw_count),
    USE("coordinate", "f32", 32, draw_coordinate),
    USE("metadata", "b32", 32, draw_metadata),
    USE("metadata32", "b32", 32, draw_wide_metadata),
    USE("fp4bytes", "b32", 32, draw_fp4_bytes),
    USE("fp6bytes", "b32", 32, draw_fp6_bytes),
    USE("ue8m0bytes", "b32", 32, draw_ue8m0_bytes),
    USE("ue4m3bytes", "b32", 32, draw_ue4m3_bytes),
};

bool value_kind_named(const char *name, size_t length, struct value_kind *kind)
{
    const char *style = memchr(name, '_', length);
    length = style ? (size_t)(style - name) : length;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strlen(kinds[i].name) == length && memcmp(kinds[i].name, name, length) == 0) {
            *kind = kinds[i];
            kind->style = !style ? STYLE_WILD : style[1] == 't' ? STYLE_TAME : STYLE_WHOLE;
            return true;
        }
    }
    return false;
}

/* In both lists the most telling come first, as instructions with many sources get only those. */
static uint64_t integer_edge(uint32_t bits, uint32_t which)
{
    const uint64_t top = 1ull << (bits - 1), half = 1ull << bits / 2;
    const uint64_t edges[EDGE_COUNT] = {
        0,        1,        -1ull,    top,       top - 1, 2,     -2ull,     top + 1,
        half,     half - 1, 3,        top >> 1,  7,       31,    32,        127,
        128,      255,      256,      -128ull,   -129ull, 32767, 32768,     65535,
        0x7fffff, 0x800000, 0xffffff, 0x1000001, -half,   63,    -32769ull, 0x5555555555555555u};
    return edges[which];
}

static uint64_t float_edge(uint32_t bits, uint32_t exponent_bits, uint32_t which)
{
    const uint32_t fraction_bits = bits - 1 - exponent_bits;
    const uint64_t unit = 1ull << fraction_bits, half = unit >> 1, sign = 1ull << (bits - 1);
    const uint64_t one = ones(exponent_bits - 1) * unit, infinity = ones(exponent_bits) * unit;
    const uint64_t tie = one - (fraction_bits + 1) * unit; /* half a step of 1 */
    const uint64_t edges[EDGE_COUNT / 2][2] = {
        {0, sign},
        {one, infinity},
        {infinity | half | 1, 1},
        {sign | one, sign | infinity},
        {infinity - 1, unit},
        {infinity | 1, sign | (unit - 1)},
        {sign | 1, unit - 1},
        {sign | unit, sign | (infinity - 1)},
        {one + 1, one - 1},
        {tie, tie + 1},
        {sign | tie, one - unit},
        {one | half, (one + unit) | half >> 1},
        {sign | (one - unit), sign | one | half},
        {one + unit, (one + unit) | half},
        {UINT64_MAX, infinity | half},
        {infinity - unit, half},
    };
    return edges[which / 2][which % 2];
}

/* Often ends in a run of zeros or ones, which makes ties and near ties at every precision. */
static uint64_t random_bits(uint32_t bits, uint64_t random)
{
    const uint64_t value = mix(random);
    if (random & 1)
        return value & ones(bits);
    return ((value & ~ones((uint32_t)(random >> 8) % (bits + 1))) + (random >> 32) % 3 - 1) & ones(bits);
}

static uint64_t random_integer(uint32_t bits, uint64_t random)
{
    const uint64_t value = random_bits(bits, mix(random)) >> (random & 1 ? 0 : (random >> 8) % bits);
    return random & 2 ? value : ~value;
}

static uint64_t random_float(const struct value_kind *kind, uint64_t random)
{
    const uint32_t fraction_bits = kind->lane_bits - 1u - kind->exponent_bits;
    const uint64_t sign = (random >> 63) << (kind->lane_bits - 1), bias = ones(kind->exponent_bits - 1u);
    const uint64_t pick = random >> 8 & UINT32_MAX, fraction = random_bits(fraction_bits, mix(random));
    if (kind->style == STYLE_WHOLE) {
        static const uint8_t in_halves[] = {0, 2, 3, 4}; /* 1, 2, 3 and 4: exponent and first fraction bit */
        return sign | (2 * bias + in_halves[pick % COUNT_OF(in_halves)]) << (fraction_bits - 1);
    }
    /* Near 1; within the range of integers and narrow floats; near underflow, ours and f32's; anywhere. */
    const uint64_t exponents[] = {bias - 3 + pick % 7,    bias - 26 + pick % 44,
                                  bias - 2 + pick % 68,   pick % 3,
                                  bias - 151 + pick % 28, pick};
    const uint64_t exponent = exponents[kind->style == STYLE_TAME ? 0 : random % COUNT_OF(exponents)];
    return sign | (exponent & ones(kind->exponent_bits)) << fraction_bits | fraction;
}

static uint64_t lane_value(const struct value_kind *kind, uint32_t edge, uint64_t random)
{
    if (kind->draw)
        return kind->draw(random);
    if (kind->style == STYLE_WILD && edge < EDGE_COUNT)
        return kind->exponent_bits ? float_edge(kind->lane_bits, kind->exponent_bits, edge)
                                   : integer_edge(kind->lane_bits, edge);
    if (kind->exponent_bits)
        return random_float(kind, random);
    return kind->style == STYLE_WILD ? random_integer(kind->lane_bits, random) : random;
}

/* EDGE_COUNT for none. */
static uint32_t edge_at(size_t index, uint32_t slot, uint32_t arity)
{
    static const uint32_t edges_by_arity[] = {0, EDGE_COUNT, EDGE_COUNT, 10, 5};
    if (slot >= arity || arity >= COUNT_OF(edges_by_arity))
        return EDGE_COUNT;
    uint32_t edge = EDGE_COUNT;
    for (uint32_t digit = 0; digit < arity; digit++, index /= edges_by_arity[arity])
        if (digit == slot)
            edge = (uint32_t)(index % edges_by_arity[arity]);
    return index ? EDGE_COUNT : edge;
}

void values_fill(const struct value_kind *kind, uint32_t slot, uint32_t arity, uint8_t *bytes, size_t count)
{
    const size_t lane_bytes = kind->lane_bits / 8u;
    for (size_t i = 0; i < count; i++) {
        for (uint32_t lane = 0; lane < kind->lanes; lane++, bytes += lane_bytes) {
            /* Odd lanes take their edges from the far end, so that the halves of a pair differ. */
            const uint32_t edge = edge_at(lane % 2 ? count - 1 - i : i, slot, arity);
            const uint64_t value = lane_value(kind, edge, mix((uint64_t)slot << 48 | i << 4 | lane));
            memcpy(bytes, &value, lane_bytes);
        }
    }
}
