/* setmaxnreg, by which the warps of a block pass registers to each other. The counts change no result, but a
 * warp waits until it can have as many as it asks for. */
#ifndef EMU_ISA_WARP_REGISTER_POOL_H
#define EMU_ISA_WARP_REGISTER_POOL_H

#include "base/text.h"
#include "emu/state/warp.h"

handler exec_setmaxnreg; /* its source is the new count */

/* What a warp that is stalled at such an op lacks. */
void register_pool_describe_wait(struct text *out, const struct warp *warp, const struct op *op);

#endif
