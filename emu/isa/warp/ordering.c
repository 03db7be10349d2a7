/* Waits for what has always happened already here, and their signals. Only observers need them. */
#include "emu/isa/warp/ordering.h"

#include "emu/state/observer.h"

const struct op *exec_ordering(struct warp *warp, const struct op *op)
{
    const struct insn *insn = op->insn;
    const enum ptx_opcode opcode = insn->ptx.opcode;
    const enum sync_kind kind = opcode == OP_wgmma_commit ? SYNC_PRODUCTS_COMMIT
                                : opcode == OP_wgmma_wait ? SYNC_PRODUCTS_WAIT
                                : opcode == OP_grid_wait  ? SYNC_PREREQUISITE_WAIT
                                                          : SYNC_DEPENDENTS_MAY_START;
    observe_sync(&(struct warp_sync){kind, warp, insn, warp->active,
                                     .kept = insn->source_count ? insn->sources[0]->constant : 0});
    return op + 1;
}
