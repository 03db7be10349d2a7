/* Tells observers of accesses, and finds once for all of them which buffer or variable each is in. */
#ifndef EMU_MEMORY_OBSERVED_ACCESS_H
#define EMU_MEMORY_OBSERVED_ACCESS_H

#include "emu/ir/windows.h"
#include "emu/state/observer.h"

/* Part of what one lane of a copy, mbarrier, matrix, texture or surface instruction may and will touch. */
struct lane_extent {
    struct warp *warp;
    const struct op *op;
    uint32_t lane;
    const struct extent *extent;
    uint8_t *bytes; /* where the host has it */
};

/* Whether it is a load, store or atomic that may reach global or constant memory, or race in shared memory.
 */
static inline bool has_access_event(const struct insn *insn)
{
    if (!is_access(insn) || insn->access.cannot_race || insn->ptx.modifiers.space == PTX_LOCAL)
        return false;
    const uint32_t window = insn->sources[SOURCE_HIGH]->constant;
    return insn->access.addressing != ADDRESS_NARROW || window == WINDOW_SHARED || window == WINDOW_CONST;
}

/* Whether block_end_access must follow such an instruction. */
static inline bool may_hold_access_lock(const struct insn *insn)
{
    return insn->access.addressing != ADDRESS_NARROW && (insn->kind != INSN_LOAD || is_strong(insn));
}

/* Some lanes of an instruction that are about to access one buffer or variable, and are allowed to. */
struct checked_access {
    struct warp *warp;
    const struct op *op;
    uint32_t lanes;
    enum intent intent;
    uint32_t size;
    bool is_compiled;
    /* A lane's generic address is `base` plus its entry of `offsets` or, if that is NULL, lane * stride. */
    uint64_t base, stride;
    const uint32_t *offsets;
    uint32_t least, greatest; /* no entry of these lanes is outside them; `least` is a multiple of the size */
};

/* An observer's quick way with one weak load in one block's storage. Once all observers have heard that the
 * load reaches a buffer of the device's own, it gets the load's next accesses in their stead.
 *
 * It looks at their addresses alone. Those of whole words may come in any order, and after the loads have
 * been made, so long as the warp has done nothing with the values. */
struct access_shortcut {
    /* False, having done no harm, to have the usual event. */
    bool (*take)(struct access_shortcut *shortcut, const struct checked_access *access);
};

/* False if an observer declines it. */
bool observe_checked_access(const struct checked_access *access);

/* Gathers what an instruction that is no load or store touches in one buffer or variable, for one event in
 * place of
 * 32. Each piece is aligned to the size, and counts as the next lane's. */
struct piece_batch {
    struct checked_access access; /* with the warp, op, intent, size and base */
    uint32_t count, offsets[WARP_SIZE];
};

void batch_flush(struct piece_batch *batch);

static inline void batch_add(struct piece_batch *batch, uint32_t offset)
{
    batch->offsets[batch->count] = offset;
    if (++batch->count == WARP_SIZE)
        batch_flush(batch);
}

/* For one with `offsets`, whose least and greatest it finds. */
void observe_scattered(struct checked_access access);

handler exec_observe_access, exec_end_access;
void observe_extent(const struct lane_extent *access);

/* Reports a finding about some lanes of the access, with their place and address. */
void report_located(const struct located_access *access, uint32_t lanes, struct finding finding);

#endif
