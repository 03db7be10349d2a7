/* A kernel under way. */
#ifndef EMU_STATE_LAUNCH_H
#define EMU_STATE_LAUNCH_H

#include <sys/queue.h>
#include <time.h>

#include "emu/ir/kernel.h"
#include "emu/state/block.h"
#include "emu/state/engine.h"

#define NO_BLOCK UINT64_MAX

struct printf_record {
    uint32_t length, cost;
};

/* A launch's output. As on a card it is a ring, in which later calls overwrite the earliest. */
struct printf_ring {
    struct text text;
    ARRAY(struct printf_record) records;
    size_t first_record, first_char;
    uint64_t cost, total_cost;
};

struct launch {
    struct emu_kernel *kernel;
    uint64_t keys; /* of the buffers that it may touch */
    struct object_table windows[OBJECT_WINDOWS];
    uint8_t *arguments;
    struct emu_launch_request request;
    struct emu_device *device;
    const struct observer *observers;      /* NULL unless one of them watches kernels */
    const struct definedness *definedness; /* or NULL */
    void *tool_state[MOST_OBSERVERS];
    struct emu_work_id work_id; /* set if it has observers, as its first block starts */
    uint64_t block_count, seed, stack_bytes, id;
    uint32_t block_threads, shared_bytes;
    bool lockstep;
    bool explicit_cluster;
    uint32_t cluster_size; /* request.cluster has its shape, even without clusters */
    uint64_t cluster_count;
    struct buffer *grid_workspace; /* what grid.sync() counts in, for a cooperative launch */

    struct progress *progress; /* or NULL */
    uint64_t first_cycle;
    struct timespec started;
    _Atomic int64_t age_when_counted; /* emu/native: nanoseconds since it started, or 0 */
    _Atomic uint64_t longest_block;   /* in cycles, among blocks that read a clock */

    /* Of the blocks that fault, the lowest is reported, so that the finding does not depend on timing. */
    _Atomic uint64_t failed_block;
    uint64_t losses_before; /* the device's count when it began */

    pthread_mutex_t lock;
    struct fault_report *fault;
    struct printf_ring output;
    LIST_HEAD(, cluster) residents;

    pthread_mutex_t children_lock;
    struct child_launches *children; /* NULL unless its threads have called the device runtime */

    /* If a kernel submitted it. */
    struct child_launches *siblings;
    const struct child *child; /* among those; NULL for a tail launch */

    /* The scheduler's. */
    struct launch *later;
    uint32_t slots, clusters_per_claim;
    _Atomic bool hooks_signals;
    _Atomic uint64_t interrupted_at; /* monotonic_ns, or 0 */
    _Alignas(64) _Atomic uint64_t next_cluster;
};

static inline bool launch_has_failed(const struct launch *launch) { return launch->failed_block != NO_BLOCK; }

/* How many the card would run at once. */
static inline uint64_t resident_clusters(const struct launch *launch)
{
    return max_u64(launch->request.resident_blocks / launch->cluster_size, 1);
}

#endif
