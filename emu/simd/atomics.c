/* Atomic operations on one word or one pair of words. */
#include "emu/isa/warp/memory.h"
#include "emu/simd/atomic_updates.h"
#include "emu/simd/span.h"
#include "emu/state/seed.h"

/* Each case gets loops of its own. */
INLINE void update_lanes(const struct atomic *x, enum update update, uint32_t size)
{
#define CASE(name) \
    case name: update_either(x, name, size); break;
    switch (update) {
        EACH_UPDATE(CASE)
    default: __builtin_unreachable();
    }
}

static __attribute__((noinline)) void update(struct warp *warp, const struct op *op, uint8_t *bytes,
                                             const uint32_t *offsets, bool shared)
{
    const struct insn *insn = op->insn;
    uint32_t olds[2 * WARP_SIZE];
    struct atomic x;
    x.olds = olds;
    x.bytes = bytes;
    x.offsets = offsets;
    x.shared = shared;
#pragma GCC unroll 4
    for (uint32_t word = 0; word < COUNT_OF(x.operands); word++)
        x.operands[word] = data_row(warp, op, SOURCE_DATA + word < insn->source_count ? word : 0);
    uint8_t order[WARP_SIZE];
    const uint32_t turns = is_seeded(warp->block) ? lanes_in_turn(warp, order) : 1;
    for (uint32_t turn = 0; turn < turns; turn++) {
        x.lanes = turns > 1 ? 1u << order[turn] : warp->active;
        if (insn->access.size == 4)
            update_lanes(&x, update_of(&insn->ptx), 4);
        else
            update_lanes(&x, update_of(&insn->ptx), 8);
    }
    for (uint32_t word = 0; word < insn->result_count; word++) {
        u32v result[CHUNKS];
        memcpy(result, olds + word * WARP_SIZE, sizeof result);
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
    const enum address_form form = address_form_of(insn);
    if (form == FORM_NONE || update_of(&insn->ptx) == UPDATE_OTHER)
        return;
    const bool counts = form == FORM_SHARED && update_of(&insn->ptx) == UPDATE_ADD &&
                        insn->access.size == 4 && !insn->result_count && insn->sources[SOURCE_DATA]->uniform;
    op->run = counts ? count_in_shared : handlers[form][insn->access.size == 8];
}
