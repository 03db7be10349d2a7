/* Work on pinned or managed memory that the host has not waited for, and what the host has done meanwhile. */
#ifndef TOOLS_HOST_RACE_PENDING_H
#define TOOLS_HOST_RACE_PENDING_H

#include "tools/host_race/footprint.h"

/* Times are of one counter, which each submission and each access of the host's advances. */
struct pending_work {
    uint64_t submitted;
    uint64_t watched_until; /* from then on, the host may have learnt by other means that it is done */
    struct emu_work_id id;  /* 0 until it starts */
    bool has_ended;
    ARRAY(struct footprint *) footprints; /* fixed once it is submitted */

    /* Of a copy from memory that the host can write. */
    uint64_t source, source_size, source_digest;
    const char *call;
    const struct host_stack *caller;
};

struct host_access {
    uint64_t time, address;
    const struct host_stack *place;
    bool writes, changes_nothing;
    bool repeats; /* an earlier read by the same code, with no submission in between */
};

struct pending {
    struct finding_log *log;
    ARRAY(struct pending_work *) work;    /* by submission */
    ARRAY(struct host_access) accesses;   /* by time */
    _Atomic uint64_t latest_device_write; /* the time at which work last wrote to memory of the host's */
};

static inline bool is_watched(const struct pending_work *work) { return work->watched_until == UINT64_MAX; }

struct footprint *footprint_in(const struct pending_work *work, uint64_t buffer_start);
/* Of the start of a copy's source; 0 if that has been freed. */
uint64_t digest_of_source(const struct pending_work *work);

/* Reads that wait for work to change a word are no race, and order what the host does next. Returns whether
 * it found any that were new. */
bool pending_acquit_polls(struct pending *pending);

/* Reports the races of the work that the host has waited for, and drops it. */
void pending_judge_waited_for(struct pending *pending, const struct emu_predecessors *waited_for);
/* Reports the races with all work, as far as it has run. */
void pending_judge_all(struct pending *pending);
/* Drops the accesses that no work can conflict with. If there is too much work, judges and drops the oldest.
 */
void pending_trim(struct pending *pending);

#endif
