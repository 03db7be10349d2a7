/* Triton gives an element to several threads when a block has more threads than elements. In global memory
 * each loads it but only one stores it, and what the others make of it is never stored. In shared memory all
 * store it at once, with values that may differ in their rounding. */
#ifndef TOOLS_RACE_REPLICAS_H
#define TOOLS_RACE_REPLICAS_H

#include "tools/race/race_state.h"

/* Whether the two accesses are one of those pairs, in one block of a Triton kernel. */
bool is_race_of_replicas(const struct race_cluster *cluster, const struct located_access *access,
                         const struct site *site, const struct prior_access *prior);

#endif
