/* Order that comes in stages: the phases of mbarriers and of a cluster's barrier, and groups of copies.
 *
 * An asynchronous copy is an agent of its own, which nobody follows until they have waited for it. */
#ifndef TOOLS_RACE_PHASES_H
#define TOOLS_RACE_PHASES_H

#include "tools/race/order.h"

/* Those of a cluster. A zeroed value is empty. */
struct phases {
    struct map by_place;
    ARRAY(struct phase *) all;
    uint32_t signalled;              /* the number of the mbarrier that the copy being issued will signal */
    struct commits *commits;         /* for each warp; NULL until there are any */
    struct product_groups *products; /* for each warpgroup; likewise */
};

void phases_clear(struct phases *phases);

/* For the kinds from SYNC_PHASE_ARRIVE to SYNC_PRODUCTS_TRACKED. */
void phases_note_sync(struct phases *phases, const struct lane_group *group, const struct warp_sync *sync);
/* The epoch of the reads of a wgmma that the warp issues now. */
uint32_t phases_epoch_of_product(struct phases *phases, struct block_order *block, const struct warp *warp);
/* Counts threads that have exited as having arrived at the cluster's barrier. */
void phases_note_exited(struct phases *phases, const struct lane_group *group);

#endif
