/* Races on tensor memory.
 *
 * Its instructions touch large rectangles, so each quarter of a block's lanes has a list of the latest. An
 * *operation* (mma, cp or shift) is over once a commit that follows it has been waited for. A load or a store
 * is over once its warp has waited. */
#ifndef TOOLS_RACE_TENSOR_MEMORY_H
#define TOOLS_RACE_TENSOR_MEMORY_H

#include "emu/api/tensor_memory.h"
#include "tools/race/order.h"

struct race_cluster;

enum { TENSOR_QUARTERS = TENSOR_LANES / WARP_SIZE };

/* Those of one block. A zeroed value is empty. */
struct tensor_records {
    struct tensor_quarter {
        struct tensor_record *items;
        size_t count, capacity;
    } quarters[TENSOR_QUARTERS];
};

void tensor_records_clear(struct tensor_records *records);

void check_tensor_access(struct race_cluster *cluster, const struct lane_group *group,
                         const struct tensor_access *access);
/* For tcgen05.commit, tcgen05.wait and tcgen05.fence. */
void note_tensor_order(struct race_cluster *cluster, const struct lane_group *group,
                       const struct warp_sync *sync);

#endif
