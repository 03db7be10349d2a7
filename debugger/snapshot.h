/* A copy of all that a cluster's blocks hold: registers, shared and local memory, barriers, and the
 * asynchronous work in flight. */
#ifndef DEBUGGER_SNAPSHOT_H
#define DEBUGGER_SNAPSHOT_H

#include "emu/api/debug.h"

struct snapshot {
    struct cluster *cluster; /* a key */
    size_t bytes;            /* about what it takes up */
    struct cluster *copy;
    struct block_copy *blocks;
};

struct snapshot *snapshot_take(struct cluster *cluster);
/* The cluster's storage must still be there. */
void snapshot_restore(const struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

#endif
