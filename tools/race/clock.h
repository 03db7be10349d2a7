/* Vector clocks as wide as a grid: for each agent, the epoch before which all that it did is known.
 *
 * A clock is an immutable binary trie over the agents' numbers. One node can speak for a whole warp or block,
 * and clocks share the parts that they have in common, so a join costs about as much as the two differ.
 * NULL is the clock that knows nothing. Threads may share clocks, each with references of its own. */
#ifndef TOOLS_RACE_CLOCK_H
#define TOOLS_RACE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

struct clock;

/* Whether one node of it speaks for 1 << bits agents from `first`, which is a multiple of that. */
bool clock_knows_all(const struct clock *clock, uint64_t first, uint32_t bits, uint32_t epoch);

static inline bool clock_knows(const struct clock *clock, uint64_t agent, uint32_t epoch)
{
    return clock_knows_all(clock, agent, 0, epoch);
}

/* Each replaces *into, which holds a reference. */
void clock_join(struct clock **into, struct clock *from);
/* For 1 << bits agents from `first`, which is a multiple of that. */
void clock_advance(struct clock **into, uint64_t first, uint32_t bits, uint32_t epoch);
/* For the agents first + lane. */
void clock_advance_lanes(struct clock **into, uint64_t first, uint32_t lanes, uint32_t epoch);
void clock_clear(struct clock **into);

#endif
