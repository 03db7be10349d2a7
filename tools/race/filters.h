/* `if (x > *best) atomicMax(best, x)` reads a word plainly to spare most threads the atomic. That is a race,
 * but a harmless one if the atomic's own result settles the matter, which the check cannot tell. */
#ifndef TOOLS_RACE_FILTERS_H
#define TOOLS_RACE_FILTERS_H

#include "tools/race/sites.h"

/* Whether one is an atomic, and the other a plain load that decides whether to run an atomic like it. */
bool are_filter_and_atomic(const struct site *a, const struct site *b);

#endif
