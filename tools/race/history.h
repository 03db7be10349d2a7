/* The launches that have begun, and the epochs that their blocks have used.
 *
 * Each block has its own epoch, which advances when it synchronises. Blocks draw their epochs in ranges from
 * one sequence, so an epoch alone tells which block of which launch made an access. */
#ifndef TOOLS_RACE_HISTORY_H
#define TOOLS_RACE_HISTORY_H

#include "emu/api/tool.h"
#include "tools/race/budget.h"
#include "tools/race/sites.h"

enum {
    EPOCH_BITS = 31,
    EPOCHS_PER_RANGE = 64,
    MOST_RANGES = (1u << EPOCH_BITS) / EPOCHS_PER_RANGE,
    PAGE_RANGES = 1 << 14,
};

struct epoch_range {
    const struct launch_record *launch;
    uint32_t block; /* the number of the block's first range, which names the block */
    uint32_t index; /* of the block in its grid */
};

/* Only its atomic members change once it has begun. */
struct launch_record {
    struct emu_work_id id;
    uint32_t start;          /* the epoch that stands for the launch as a whole; none of its own is earlier */
    uint32_t ordered_before; /* it follows all that was done before this epoch */
    _Atomic uint32_t end;    /* none of its epochs is as late */
    uint64_t serial;         /* of its work */
    _Atomic bool has_released;
    _Atomic bool has_triggered;            /* with griddepcontrol.launch_dependents */
    const char *_Atomic unchecked_because; /* the rest of it is not checked; or NULL */
    const struct sites *sites;
    const struct emu_device *device;
    const struct host_stack *library_call; /* as in its request */
    uint32_t grid[3], block[3];
    const struct emu_work *work; /* only to compare: kernels that launch one another have the same */
};

struct race_history {
    struct budget *budget;
    _Atomic uint64_t latest;        /* the highest number of any work so far */
    _Atomic uint64_t assumed_until; /* work up to this number counts as ordered before all later work */
    _Atomic uint32_t next_range;
    struct epoch_range *_Atomic pages[MOST_RANGES / PAGE_RANGES];

    /* Under the lock of the check. */
    uint32_t first_range;                   /* earlier ones are forgotten */
    ARRAY(struct launch_record *) launches; /* as they began */
    size_t settled_launches;                /* the first so many are no later than `assumed_until` */
    struct emu_predecessors forgotten;      /* work that follows these follows every forgotten launch */
};

/* The work that is being checked: a launch, or else an operation of the host's with these predecessors. */
struct current_work {
    const struct race_history *history;
    const struct launch *launch;
    const struct emu_predecessors *predecessors; /* NULL if it follows everything */
};

/* Ranges that one worker has drawn for a launch, and not yet used. */
struct range_supply {
    struct race_history *history;
    struct launch_record *launch;
    uint32_t next, end, batch;
};

/* Makes sure that the next `count` are consecutive. Where epochs run out, the launch goes unchecked. */
void supply_reserve(struct range_supply *supply, uint32_t count);
/* Gives the number of a range, which `range` then describes. */
uint32_t supply_take(struct range_supply *supply, struct epoch_range range);

static inline const struct epoch_range *range_at(const struct race_history *history, uint32_t epoch)
{
    const uint32_t range = epoch / EPOCHS_PER_RANGE;
    return &atomic_load_explicit(&history->pages[range / PAGE_RANGES],
                                 memory_order_acquire)[range % PAGE_RANGES];
}

static inline bool work_follows(const struct current_work *work, struct emu_work_id id)
{
    if (id.number <= work->history->assumed_until)
        return true;
    return work->launch ? launch_follows(work->launch, id) : predecessors_has(work->predecessors, id);
}

/* It follows all work up to this number. */
uint64_t work_floor(const struct current_work *work);

/* That work precedes all that comes next, or the program may have made it so by means out of sight. */
void history_assume_ordered(struct race_history *history, uint64_t number);

/* Sets *place to at least this. */
#define RAISE_ATOMIC(place, value)                                                \
    for (__typeof__((value) + 0) raised = (value), seen = atomic_load(place);     \
         seen < raised && !atomic_compare_exchange_weak(place, &seen, raised);) { \
    }

/* The rest need the lock of the check. */

/* The work follows all that was done before this epoch, or that has been forgotten. */
uint32_t history_ordered_before(const struct current_work *work);
bool history_may_have_forgotten(const struct current_work *work);
/* The launch whose work has that serial, if it is recent and has let its dependents start early; or NULL. */
const struct launch_record *history_find_prerequisite(const struct race_history *history, uint64_t serial);
/* For a launch. The history keeps it. */
struct launch_record *history_add(struct race_history *history, const struct current_work *work,
                                  const struct sites *sites);

/* While nothing runs, before this work: forgets launches that precede all that can follow, and others if they
 * take too much room. Returns whether epochs start afresh, which voids every shadow. */
bool history_recycle(struct race_history *history, const struct current_work *next);
void history_free(struct race_history *history);

#endif
