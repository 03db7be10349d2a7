/* Tells observers of the access that comes next, if its bounds cache allows all of it. */
#include "emu/memory/observed_access.h"
#include "emu/simd/span.h"

/* Of the running lanes. */
INLINE void find_extremes(const struct addresses *at, const union offsets *offsets,
                          struct checked_access *access)
{
    u32v greatest = {0}, inverse_of_least = {0};
    EACH_CHUNK (i) {
        greatest = max_unsigned(greatest, offsets->chunks[i]);
        inverse_of_least = max_unsigned(inverse_of_least, if_running(at, i, ~offsets->chunks[i]));
    }
#if CHUNK_LANES == 8
    greatest = max_unsigned(greatest, SHUFFLE(greatest, greatest, 4, 5, 6, 7, 0, 1, 2, 3));
    inverse_of_least =
        max_unsigned(inverse_of_least, SHUFFLE(inverse_of_least, inverse_of_least, 4, 5, 6, 7, 0, 1, 2, 3));
#endif
    u32v both = max_unsigned(SHUFFLE(greatest, inverse_of_least, BY_LANE(LOW_WORDS)),
                             SHUFFLE(greatest, inverse_of_least, BY_LANE(HIGH_WORDS)));
    both = max_unsigned(both, SHUFFLE(both, both, BY_LANE(HIGH_PAIRS)));
    access->greatest = both[0];
    access->least = ~both[1];
}

INLINE const struct op *observe(struct warp *warp, const struct op *op, enum address_form form)
{
    const struct insn *insn = op->insn;
    const struct addresses at = read_addresses(warp, op, form, insn->access.size, insn->kind, warp->active);
    union offsets offsets;
    if (!hits_cache(&at) || !find_offsets(&at, &offsets))
        return exec_observe_access(warp, op);
    const uint32_t first = first_lane(at.lanes), start = offsets.lanes[first] - first * at.size;
    struct checked_access access = {.warp = warp,
                                    .op = op,
                                    .lanes = at.lanes,
                                    .intent = intent_of(insn),
                                    .size = at.size,
                                    .base = lane_address(warp, insn, first)};
    u32v off_run = {0};
    EACH_CHUNK (i)
        off_run |= if_running(&at, i, offsets.chunks[i] ^ (lane_numbers(i) * at.size + start));
    if (all_zero(off_run)) {
        access.stride = at.size;
        access.base -= first * access.stride;
    } else {
        find_extremes(&at, &offsets, &access);
        access.offsets = access.least == access.greatest ? NULL : offsets.lanes;
        access.base -= access.offsets ? offsets.lanes[first] : 0;
    }
    observe_checked_access(&access);
    return op + 1;
}

HANDLER(observe_shared) { return observe(warp, op, FORM_SHARED); }
HANDLER(observe_wide) { return observe(warp, op, FORM_WIDE); }
HANDLER(observe_indexed) { return observe(warp, op, FORM_INDEXED); }

void VARIANT(vectorize_access_event)(struct op *op)
{
    static handler *const handlers[FORM_COUNT + 1] = {[FORM_SHARED] = observe_shared,
                                                      [FORM_WIDE] = observe_wide,
                                                      [FORM_INDEXED] = observe_indexed,
                                                      [FORM_NONE] = exec_observe_access};
    op->run = handlers[address_form_of(op->insn)];
}
