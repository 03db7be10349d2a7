/* Atomic operations on one word or one pair of words. */
#include <math.h>

#include "emu/isa/warp/memory.h"
#include "emu/simd/span.h"
#include "emu/state/seed.h"
#include "ptx_parser/float_format.h"

enum update {
    UPDATE_ADD,
    UPDATE_ADD_FLOAT,
    UPDATE_MIN,
    UPDATE_MAX,
    UPDATE_AND,
    UPDATE_OR,
    UPDATE_XOR,
    UPDATE_EXCHANGE,
    UPDATE_SWAP_IF_EQUAL,
    UPDATE_INCREMENT,
    UPDATE_DECREMENT,
};

/* Where the lanes' operands and targets are. */
struct atomic {
    uint8_t *bytes;
    const uint32_t *offsets, *operands[4]; /* b and c, low words first */
    uint32_t lanes;
    bool shared;
    uint64_t sign;               /* the top bit, if the type is signed */
    uint32_t (*olds)[WARP_SIZE]; /* apart, so that the rest can stay in registers */
};

/* Global memory flushes subnormals. */
INLINE uint32_t add_floats(uint32_t a, uint32_t b, bool ftz)
{
    const uint32_t exponent = 0x7f800000, sign = 0x80000000;
    const float sum = float_from_bits(ftz && !(a & exponent) ? a & sign : a) +
                      float_from_bits(ftz && !(b & exponent) ? b & sign : b);
    const uint32_t bits = bits_of_float(sum);
    return isnan(sum) ? ~sign : ftz && !(bits & exponent) ? bits & sign : bits;
}

INLINE uint64_t add_doubles(uint64_t a, uint64_t b)
{
    const uint64_t quiet = 1ull << 51;
    const double x = double_from_bits(a), y = double_from_bits(b);
    return !isnan(x + y) ? bits_of_double(x + y)
           : isnan(x)    ? a | quiet
           : isnan(y)    ? b | quiet
                         : 0xfffull << 52 | quiet;
}

INLINE uint64_t operand(const struct atomic *x, uint32_t which, uint32_t lane, uint32_t size)
{
    const uint32_t *const *words = &x->operands[which * size / 4];
    return size == 4 ? words[0][lane] : (uint64_t)words[1][lane] << 32 | words[0][lane];
}

INLINE uint64_t updated(const struct atomic *x, enum update update, uint32_t size, uint32_t lane,
                        uint64_t old)
{
    const uint64_t b = operand(x, 0, lane, size);
    switch (update) {
    case UPDATE_ADD: return size == 4 ? (uint32_t)(old + b) : old + b;
    case UPDATE_ADD_FLOAT:
        return size == 4 ? add_floats((uint32_t)old, (uint32_t)b, !x->shared) : add_doubles(old, b);
    case UPDATE_MIN: return (old ^ x->sign) < (b ^ x->sign) ? old : b;
    case UPDATE_MAX: return (old ^ x->sign) < (b ^ x->sign) ? b : old;
    case UPDATE_AND: return old & b;
    case UPDATE_OR: return old | b;
    case UPDATE_XOR: return old ^ b;
    case UPDATE_EXCHANGE: return b;
    case UPDATE_SWAP_IF_EQUAL: return old == b ? operand(x, 1, lane, size) : old;
    case UPDATE_INCREMENT: return old < b ? old + 1 : 0;
    default: return !old || b < old ? b : old - 1;
    }
}

INLINE void note_old(struct atomic *x, uint32_t lane, uint32_t size, uint64_t old)
{
    for (uint32_t word = 0; word < size / 4; word++)
        x->olds[word][lane] = (uint32_t)(old >> 32 * word);
}

/* A block runs on one host thread, so shared memory needs no lock. */
INLINE void update_shared(struct atomic *x, enum update update, uint32_t size)
{
    EACH_LANE (lane, x->lanes) {
        uint8_t *target = x->bytes + x->offsets[lane];
        uint64_t value = 0;
        memcpy(&value, target, size);
        note_old(x, lane, size, value);
        value = updated(x, update, size, lane, value);
        memcpy(target, &value, size);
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
INLINE void update_global(struct atomic *x, enum update update, uint32_t size)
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

INLINE void update_either(struct atomic *x, enum update update, uint32_t size)
{
    if (x->shared)
        update_shared(x, update, size);
    else
        update_global(x, update, size);
}

/* Each case gets loops of its own. */
INLINE void update_lanes(struct atomic *x, const struct ptx_instruction *ptx, uint32_t size)
{
    switch (ptx->modifiers.operation) {
    case PTX_MIN: update_either(x, UPDATE_MIN, size); break;
    case PTX_MAX: update_either(x, UPDATE_MAX, size); break;
    case PTX_AND: update_either(x, UPDATE_AND, size); break;
    case PTX_OR: update_either(x, UPDATE_OR, size); break;
    case PTX_XOR: update_either(x, UPDATE_XOR, size); break;
    case PTX_EXCH: update_either(x, UPDATE_EXCHANGE, size); break;
    case PTX_CAS: update_either(x, UPDATE_SWAP_IF_EQUAL, size); break;
    case PTX_INC: update_either(x, UPDATE_INCREMENT, size); break;
    case PTX_DEC: update_either(x, UPDATE_DECREMENT, size); break;
    default:
        if (ptx_type_in(ptx->type, T_FLOAT))
            update_either(x, UPDATE_ADD_FLOAT, size);
        else
            update_either(x, UPDATE_ADD, size);
    }
}

static __attribute__((noinline)) void update(struct warp *warp, const struct op *op, uint8_t *bytes,
                                             const uint32_t *offsets, bool shared)
{
    const struct insn *insn = op->insn;
    uint32_t olds[2][WARP_SIZE];
    struct atomic x;
    x.olds = olds;
    x.bytes = bytes;
    x.offsets = offsets;
    x.shared = shared;
    x.sign = ptx_type_in(insn->ptx.type, T_SIGNED) ? 1ull << (8 * insn->access.size - 1) : 0;
#pragma GCC unroll 4
    for (uint32_t word = 0; word < COUNT_OF(x.operands); word++)
        x.operands[word] = data_row(warp, op, SOURCE_DATA + word < insn->source_count ? word : 0);
    uint8_t order[WARP_SIZE];
    const uint32_t turns = is_seeded(warp->block) ? lanes_in_turn(warp, order) : 1;
    for (uint32_t turn = 0; turn < turns; turn++) {
        x.lanes = turns > 1 ? 1u << order[turn] : warp->active;
        if (insn->access.size == 4)
            update_lanes(&x, &insn->ptx, 4);
        else
            update_lanes(&x, &insn->ptx, 8);
    }
    for (uint32_t word = 0; word < insn->result_count; word++) {
        u32v result[CHUNKS];
        memcpy(result, x.olds[word], sizeof result);
        commit(warp, op, op->d[word], result);
    }
}

INLINE const struct op *atomic(struct warp *warp, const struct op *op, enum address_form form, uint32_t size)
{
    const struct addresses at = read_addresses(warp, op, form, size, INSN_ATOMIC, warp->active);
    union offsets offsets;
    if (!hits_cache(&at))
        return VARIANT(refill_bounds_cache)(warp, op);
    if (!find_offsets(&at, &offsets) || !lanes_are_defined(&at, &offsets))
        return exec_atomic(warp, op);
    update(warp, op, at.bounds_cache->origin, offsets.lanes, !at.bounds_cache->is_outside);
    return op + 1;
}

HANDLER(shared_word) { return atomic(warp, op, FORM_SHARED, 4); }
HANDLER(shared_pair) { return atomic(warp, op, FORM_SHARED, 8); }
HANDLER(wide_word) { return atomic(warp, op, FORM_WIDE, 4); }
HANDLER(wide_pair) { return atomic(warp, op, FORM_WIDE, 8); }
HANDLER(indexed_word) { return atomic(warp, op, FORM_INDEXED, 4); }
HANDLER(indexed_pair) { return atomic(warp, op, FORM_INDEXED, 8); }

/* Adds one number to each lane's word of shared memory, with no result: the order of lanes cannot show. */
HANDLER(count_in_shared)
{
    const struct addresses at = read_addresses(warp, op, FORM_SHARED, 4, INSN_ATOMIC, ALL_LANES);
    union offsets offsets;
    if (warp->active != ALL_LANES || !hits_cache(&at) || !find_offsets(&at, &offsets) ||
        !lanes_are_defined(&at, &offsets))
        return shared_word(warp, op);
    /* The words are in memory already, and so sooner to hand than the offsets. */
    const uintptr_t origin = (uintptr_t)at.bounds_cache->origin - at.bounds_cache->lowest;
    if (at.bounds_cache->lowest > UINT32_MAX - at.bounds_cache->steps)
        return shared_word(warp, op);
    const uint32_t term = data_row(warp, op, 0)[0];
#pragma GCC unroll 32
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        *(uint32_t *)(origin + word_of(&at, lane)) += term;
    return op + 1;
}

void VARIANT(vectorize_atomic)(struct op *op)
{
    static handler *const handlers[FORM_COUNT][2] = {[FORM_SHARED] = {shared_word, shared_pair},
                                                     [FORM_WIDE] = {wide_word, wide_pair},
                                                     [FORM_INDEXED] = {indexed_word, indexed_pair}};
    const struct insn *insn = op->insn;
    const struct ptx_instruction *ptx = &insn->ptx;
    const enum address_form form = address_form_of(insn);
    const bool adds = ptx->modifiers.operation == PTX_ADD;
    if (form == FORM_NONE || ptx->modifiers.vector ||
        !ptx_type_in(ptx->type, T_INT32 | T_INT64 | T(B32) | T(B64) | (adds ? T_FLOAT : 0)))
        return;
    const bool counts = form == FORM_SHARED && adds && ptx_type_in(ptx->type, T_INT32) &&
                        !insn->result_count && insn->sources[SOURCE_DATA]->uniform;
    op->run = counts ? count_in_shared : handlers[form][insn->access.size == 8];
}
