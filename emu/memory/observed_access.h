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

/* Whether it is a load, store or atomic that may reach global, constant or shared memory. */
static inline bool has_access_event(const struct insn *insn)
{
    if (!is_access(insn) || insn->ptx.modifiers.space == PTX_LOCAL)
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

/* False if an observer declines it. */
bool observe_checked_access(const struct checked_access *access);

handler exec_observe_access, exec_end_access;
void observe_extent(const struct lane_extent *access);

/* Reports a finding about some lanes of the access, with their place and address. */
void report_located(const struct located_access *access, uint32_t lanes, struct finding finding);

#endif
