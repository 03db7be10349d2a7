#include "emu/sched/step.h"

#include "emu/compile/compile.h"
#include "emu/isa/warp/memory.h"
#include "emu/state/launch.h"

bool op_is_principal(const struct warp *warp, const struct op *op)
{
    return op == warp->launch->kernel->ops + op->insn->principal_op;
}

static const struct op *stay(UNUSED struct warp *warp, const struct op *op) { return op; }

/* Runs a copy, behind which the chain of handlers ends. */
static const struct op *step_copy(struct warp *warp, const struct op *op)
{
    struct op copy[2] = {op[0], op[1]};
    copy[0].run = interpreted_handler(warp->launch->kernel, op);
    copy[1].run = stay;
    const struct op *next = copy;
    while (next == copy)
        next = run_op(warp, next);
    if (next)
        return op + 1;
    if (warp->side_exit)
        warp->side_exit = op;
    /* It has faulted or paused, and its path is to keep its place among the others. */
    for (uint32_t i = 0; i < warp->ready_count; i++) {
        const struct path path = warp->ready[i];
        if (path.at == copy) {
            for (warp->ready_count--; i < warp->ready_count; i++)
                warp->ready[i] = warp->ready[i + 1];
            warp_add_ready(warp, op, path.lanes);
        }
    }
    return NULL;
}

const struct op *step_op(struct warp *warp, const struct op *op)
{
    const struct insn *insn = op->insn;
    handler *own = interpreted_handler(warp->launch->kernel, op);
    if (is_terminator(insn) || insn->kind == INSN_CALL || own == exec_polled)
        return own(warp, op);
    if (!op_is_principal(warp, op))
        return step_copy(warp, op);
    /* A path that waits keeps its op, and a linear index may be fused with the next instruction. */
    handler *plain = plain_handler_of(insn);
    return own == plain || may_suspend(insn) || insn->kind == INSN_LINEAR ? plain(warp, op)
                                                                          : step_copy(warp, op);
}
