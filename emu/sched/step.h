/* Runs one op, though its handler would go straight on to the next. */
#ifndef EMU_SCHED_STEP_H
#define EMU_SCHED_STEP_H

#include "emu/state/warp.h"

/* Whether it is the op that does its instruction's work, and not one that goes before or after that. */
bool op_is_principal(const struct warp *warp, const struct op *op);

/* Returns what a handler would. */
const struct op *step_op(struct warp *warp, const struct op *op);

#endif
