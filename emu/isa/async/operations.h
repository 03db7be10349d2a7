/* The tensor cores' operations in flight. Like a copy, each is checked when it is issued, and carried out
 * only when a thread waits at the mbarrier of a later commit. Those of a block, or of a pair, keep their
 * order. */
#ifndef EMU_ISA_ASYNC_OPERATIONS_H
#define EMU_ISA_ASYNC_OPERATIONS_H

#include "emu/state/transfers.h"
#include "emu/state/warp.h"

/* With this lane's sources, and nothing to carry out. */
struct tensor_operation operation_of(struct warp *warp, const struct op *op, uint32_t lane);
void add_operation(const struct tensor_operation *operation);

bool is_committed_to(const struct warp *warp, const uint8_t *mbarrier);

/* For one that is: carries out what comes before the next commit on the way to its own, and gives the
 * mbarrier at which that commit now arrives. */
uint8_t *complete_next_commit(const struct warp *warp, const uint8_t *mbarrier);

struct cluster;

/* The latest that no commit of its thread follows, or NULL. */
const struct tensor_operation *find_uncommitted(const struct cluster *cluster);

#endif
