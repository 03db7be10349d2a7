/* Runs the blocks of a cluster in turn. */
#ifndef EMU_SCHED_CLUSTER_H
#define EMU_SCHED_CLUSTER_H

#include "emu/sched/block.h"
#include "emu/state/cluster.h"

/* These are as for a block. `index` counts clusters, x fastest. */
struct cluster *cluster_create(struct launch *launch, struct block_memory *spare);
void cluster_destroy(struct cluster *cluster, struct block_memory *spare);
void cluster_start(struct cluster *cluster, uint64_t index);
enum block_state cluster_run(struct cluster *cluster);

#endif
