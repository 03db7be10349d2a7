/* What the lanes of an atomic do to one word or one pair of words each, lowest lane first. The vector
 * handlers and generated code share this file. */
#ifndef EMU_SIMD_ATOMIC_UPDATES_H
#define EMU_SIMD_ATOMIC_UPDATES_H

#include "emu/simd/atomic_kinds.h"
#include "emu/simd/formulas.h"

/* Where the lanes' operands and targets are. */
struct atomic {
    uint8_t *bytes;
    const uint32_t *offsets, *operands[4]; /* b and c, low words first */
    uint32_t lanes;
    bool shared;
    uint32_t *olds; /* a row for each word */
};

/* Global memory flushes subnormals. */
INLINE uint32_t add_floats(uint32_t a, uint32_t b, bool ftz)
{
    const uint32_t exponent = 0x7f800000;
    union {
        uint32_t bits;
        float number;
    } x = {a}, y = {b}, sum = {.number = x.number + y.number};
    /* Beside a sum this large, a subnormal is too small to have counted. */
    const uint32_t least_plain = 27 << 23;
    if (LIKELY((sum.bits & exponent) - least_plain < exponent - least_plain))
        return sum.bits;
    x.bits = ftz && !(a & exponent) ? a & SIGN : a;
    y.bits = ftz && !(b & exponent) ? b & SIGN : b;
    sum.number = x.number + y.number;
    return __builtin_isnan(sum.number)     ? CANONICAL_NAN
           : ftz && !(sum.bits & exponent) ? sum.bits & SIGN
                                           : sum.bits;
}

INLINE uint64_t add_doubles(uint64_t a, uint64_t b)
{
    const uint64_t quiet = 1ull << 51;
    const union {
        uint64_t bits;
        double number;
    } x = {a}, y = {b}, sum = {.number = x.number + y.number};
    return !__builtin_isnan(sum.number) ? sum.bits
           : __builtin_isnan(x.number)  ? a | quiet
           : __builtin_isnan(y.number)  ? b | quiet
                                        : 0xfffull << 52 | quiet;
}

INLINE uint64_t atomic_operand(const struct atomic *x, uint32_t which, uint32_t lane, uint32_t size)
{
    const uint32_t *const *words = &x->operands[which * size / 4];
    return size == 4 ? words[0][lane] : (uint64_t)words[1][lane] << 32 | words[0][lane];
}

INLINE uint64_t updated(const struct atomic *x, enum update update, uint32_t size, uint32_t lane,
                        uint64_t old)
{
    const uint64_t b = atomic_operand(x, 0, lane, size), sign = 1ull << (8 * size - 1);
    switch (update) {
    case UPDATE_ADD: return size == 4 ? (uint32_t)(old + b) : old + b;
    case UPDATE_ADD_FLOAT:
        return size == 4 ? add_floats((uint32_t)old, (uint32_t)b, !x->shared) : add_doubles(old, b);
    case UPDATE_MIN: return old < b ? old : b;
    case UPDATE_MAX: return old < b ? b : old;
    case UPDATE_MIN_SIGNED: return (old ^ sign) < (b ^ sign) ? old : b;
    case UPDATE_MAX_SIGNED: return (old ^ sign) < (b ^ sign) ? b : old;
    case UPDATE_AND: return old & b;
    case UPDATE_OR: return old | b;
    case UPDATE_XOR: return old ^ b;
    case UPDATE_EXCHANGE: return b;
    case UPDATE_SWAP_IF_EQUAL: return old == b ? atomic_operand(x, 1, lane, size) : old;
    case UPDATE_INCREMENT: return old < b ? old + 1 : 0;
    default: return !old || b < old ? b : old - 1;
    }
}

INLINE void note_old(const struct atomic *x, size_t lane, uint32_t size, uint64_t old)
{
    for (uint32_t word = 0; word < size / 4; word++)
        x->olds[32 * word + lane] = (uint32_t)(old >> 32 * word);
}

/* A block runs on one host thread, so shared memory needs no lock. */
INLINE void update_shared(const struct atomic *x, enum update update, uint32_t size)
{
    EACH_LANE (lane, x->lanes) {
        uint8_t *target = x->bytes + x->offsets[lane];
        uint64_t value = 0;
        __builtin_memcpy(&value, target, size);
        note_old(x, lane, size, value);
        value = updated(x, update, size, lane, value);
        __builtin_memcpy(target, &value, size);
    }
}

INLINE bool replace(void *target, uint64_t expected, uint64_t wanted, uint32_t size)
{
    uint32_t word = (uint32_t)expected;
    return size == 4 ? __atomic_compare_exchange_n((uint32_t *)target, &word, (uint32_t)wanted, true,
                                                   __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)
                     : __atomic_compare_exchange_n((uint64_t *)target, &expected, wanted, true,
                                                   __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
}

/* Neighbouring lanes with the same address share one locked instruction, and a value that stays needs none.
 */
INLINE void update_global(const struct atomic *x, enum update update, uint32_t size)
{
    /* A locked instruction would wait for each cache miss in turn. */
    EACH_LANE (lane, x->lanes)
        __builtin_prefetch(x->bytes + x->offsets[lane]);
    for (uint32_t lanes = x->lanes; lanes;) {
        const uint32_t offset = x->offsets[first_lane(lanes)];
        void *target = x->bytes + offset;
        const uint64_t seen = size == 4 ? __atomic_load_n((uint32_t *)target, __ATOMIC_SEQ_CST)
                                        : __atomic_load_n((uint64_t *)target, __ATOMIC_SEQ_CST);
        uint64_t value = seen;
        uint32_t rest = lanes;
        do {
            note_old(x, first_lane(rest), size, value);
            value = updated(x, update, size, first_lane(rest), value);
            rest &= rest - 1;
        } while (rest && x->offsets[first_lane(rest)] == offset);
        if (value == seen || replace(target, seen, value, size))
            lanes = rest;
    }
}

INLINE void update_either(const struct atomic *x, enum update update, uint32_t size)
{
    if (x->shared)
        update_shared(x, update, size);
    else
        update_global(x, update, size);
}

#endif
