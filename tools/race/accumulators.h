/* The accumulators of a wgmma are not the thread's to read until it has waited for the product's group. That
 * is judged from the code, as ptxas judges it. */
#ifndef TOOLS_RACE_ACCUMULATORS_H
#define TOOLS_RACE_ACCUMULATORS_H

#include "emu/api/tool.h"

/* An instruction that uses the product's result, and that no path reaches through such a wait; or NULL. */
const struct insn *find_early_use(const struct insn *product);

#endif
