/* Branches, calls and the ends of threads. A condition is op->s[0]. */
#ifndef EMU_ISA_WARP_CONTROL_H
#define EMU_ISA_WARP_CONTROL_H

#include "emu/state/warp.h"

/* The _back forms go to an earlier op, and so burn fuel. */
handler exec_jump, exec_jump_back, exec_branch, exec_branch_back, exec_switch;
handler exec_call, exec_call_any, exec_return, exec_exit, exec_exit_if;
handler exec_trap, exec_unsupported, exec_undefined;
/* exec_next returns to the dispatch loop, which bounds the C stack where tail calls are not optimised. */
handler exec_next, exec_stop;

static inline const struct op *branch_on(struct warp *warp, const struct op *op, uint32_t truth)
{
    const uint32_t taken = (truth ^ op->branch.invert) & warp->active;
    if (!taken)
        return warp_jump(warp, op + 1);
    return taken == warp->active ? warp_jump(warp, op->branch.target)
                                 : warp_diverge(warp, taken, op->branch.target, op + 1);
}

static inline const struct op *burn_fuel(struct warp *warp, const struct op *next)
{
    return __builtin_expect(--warp->fuel > 0, true) ? next : warp_yield(warp, next);
}

#endif
