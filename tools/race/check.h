/* One access by a warp, as it is held against the records of earlier ones. */
#ifndef TOOLS_RACE_CHECK_H
#define TOOLS_RACE_CHECK_H

#include "tools/race/race_state.h"

/* Records compare by epoch first, so these limits decide most of them with no look at a clock. */
struct record_bounds {
    record ordered_before; /* any record below this happens before the access */
    record begun;          /* any below this is of another launch or, in shared memory, another cluster */
    /* The block's latest epochs are consecutive from `since`. A record among them happens before the access
     * if it is within block_span of that; within warp_span, if the same warp made it; or within own_span, if
     * the same thread did. */
    record since, block_span, warp_span, own_span;
};

/* Why the check of an access stops early. To check its lanes again does no harm. */
enum check_stop {
    STOP_NONE,
    STOP_FOR_REGISTERS, /* the access is compiled */
    STOP_FOR_STORE,     /* to compare values, it needs one that another worker has yet to store */
};

struct access_check {
    struct race_cluster *cluster;
    struct race_launch *launch;
    const struct located_access *access;
    const struct site *site;
    struct block_order *block;
    struct warp_order *warp;
    struct record_bounds bounds;
    uint32_t relevant_from; /* nothing before this epoch matters */
    record first;           /* what lane 0 would leave, but for its bytes */

    /* The cells are for `size` bytes, of which the first is at an offset of `start`. */
    struct cells cells;
    int64_t start, size;
    struct line *line; /* that has them, if any */

    uint32_t lane;
    record precedes_lane, precedes_warp; /* the last records that were found to */
    enum check_stop stop;
    struct pending_access *awaited;
    record awaited_store; /* the record of that store */
    bool store_is_unknown;
    struct race race;
};

/* The agent that a thread knows of once it has passed griddepcontrol.wait. No block has the number 0. */
enum { PREREQUISITE_AGENT = 0 };

static inline uint32_t epoch_of_access(struct race_cluster *cluster, struct block_order *block,
                                       const struct located_access *access, const struct site *site)
{
    if (site->is.agent == AGENT_WARPGROUP_PRODUCT)
        return phases_epoch_of_product(&cluster->phases, block, access->warp);
    block->now_is_used = true;
    return block->now;
}

static inline record first_record_of(struct race_cluster *cluster, struct block_order *block,
                                     const struct located_access *access, const struct site *site)
{
    return (site->is.agent != AGENT_THREAD ? RECORD_ASYNCHRONOUS : 0) |
           record_at_epoch(epoch_of_access(cluster, block, access, site)) |
           (record)access->warp->index * WARP_SIZE << RECORD_THREAD_AT | site->number << RECORD_SITE_AT |
           (access->intent != INTENT_READ && site->is.is_recorded ? RECORD_WRITES : 0);
}

static inline struct block_order *order_of_warp(struct race_cluster *cluster, const struct warp *warp)
{
    return &cluster->blocks[cluster->size > 1 ? warp->block->member->rank : 0].order;
}

/* Leaves the cells for the caller to set. */
static inline void begin_check(struct access_check *c, struct race_cluster *cluster,
                               const struct located_access *access, const struct site *site)
{
    struct block_order *block = order_of_warp(cluster, access->warp);
    c->cluster = cluster;
    c->launch = cluster->launch;
    c->access = access;
    c->site = site;
    c->block = block;
    c->warp = &block->warps[access->warp->index];
    c->first = first_record_of(cluster, block, access, site);
    c->line = NULL;
    c->precedes_lane = c->precedes_warp = c->awaited_store = c->lane = c->race.lanes = 0;
    c->stop = STOP_NONE;
    const bool is_global = access->buffer != NULL;
    const uint32_t cluster_start = cluster->blocks->order.range.block * EPOCHS_PER_RANGE,
                   block_synced = (uint32_t)max_u64(block->synced_at, block->since),
                   warp_synced = (uint32_t)max_u64(c->warp->synced_at, block_synced);
    c->relevant_from = is_global ? c->launch->ordered_before : cluster_start;
    c->bounds = (struct record_bounds){
        .ordered_before =
            record_at_epoch(is_global || cluster->size > 1 ? c->relevant_from : block->synced_at),
        .begun = record_at_epoch(is_global ? c->launch->record->start : cluster_start),
        .since = record_at_epoch(block->since),
        .block_span = record_at_epoch(block_synced - block->since),
        .warp_span = record_at_epoch(warp_synced - block->since),
        .own_span = record_at_epoch(block->now + 1 - block->since),
    };
}

/* Reports any race. False if the access is compiled, and must come again from the interpreter. */
static inline bool end_check(const struct access_check *c)
{
    if (c->stop == STOP_FOR_REGISTERS)
        return false;
    if (!c->race.lanes || was_reported(c->access->op->insn, FINDING_RACE))
        return true;
    if (!c->access->is_compiled)
        report_race(c->cluster, c->access, c->site, &c->race);
    return !c->access->is_compiled;
}

static inline uint32_t own_thread(const struct access_check *c)
{
    return c->access->warp->index * WARP_SIZE + c->lane;
}

static inline bool surely_precedes(const struct record_bounds *bounds, record earlier, record own)
{
    if (earlier < bounds->ordered_before)
        return true;
    const record differs = (earlier ^ own) & (RECORD_THREAD | RECORD_SPLIT);
    return earlier - bounds->since < (!differs                    ? bounds->own_span
                                      : !(differs & ~RECORD_LANE) ? bounds->warp_span
                                                                  : bounds->block_span);
}

static inline bool is_of_own_launch(const struct access_check *c, record earlier)
{
    return (earlier & ~RECORD_ASYNCHRONOUS) >= c->bounds.begun &&
           range_at(&c->launch->races->history, epoch_of(earlier))->launch == c->launch->record;
}

static inline bool is_device_atomic(const struct site *site)
{
    return site->is.intent == INTENT_ATOMIC && site->is.scope >= PTX_GPU;
}

/* Lanes that read or atomically update one place with the same clocks get the same verdict, and a word keeps
 * only two of them. So the first and the last stand for all. */
static inline uint32_t representative_lanes(const struct access_check *c, uint32_t lanes)
{
    const struct located_access *access = c->access;
    const bool commute =
        access->intent == INTENT_READ || (access->intent == INTENT_ATOMIC && c->site->is.scope);
    return access->uniform && commute && !c->warp->lanes_with_views
               ? 1u << first_lane(lanes) | 1u << last_lane(lanes)
               : lanes;
}

/* pair.c: the rules for two accesses. Those that take a lane use c->lane. */

/* Whether the record, whichever lane of its warp made it, happens before all lanes of this one. May be false
 * though it does. */
bool precedes_whole_warp(struct access_check *c, record earlier);
/* Whether the launch of a footprint is in no order with this lane's write. If so, describes it. */
bool footprint_is_unordered(struct access_check *c, record reader, struct prior_access *prior);
/* Finds the first of some bytes of a word at which the record does not happen before this lane's access. */
bool find_unordered_byte(struct access_check *c, record earlier, uint64_t word, uint32_t bytes,
                         struct prior_access *prior);
/* Whether two accesses that are in no order need none. Notes what this one learns from the other. */
bool may_overlap(struct access_check *c, const struct prior_access *prior, record earlier);
/* Whether the record is of an unordered write that stored what this lane does, which makes no race. */
bool stores_equal_value(struct access_check *c, record earlier, uint64_t word, uint32_t bytes);
/* Whether all that this lane stores is there already. */
bool stores_what_is_there(struct access_check *c);
/* For a volatile load or store that may overlap a write. */
void check_volatile_read(struct access_check *c, const struct prior_access *write);
void check_volatile_store(struct access_check *c, const struct prior_access *write, uint64_t word,
                          bool equal);
/* For an access that does not see every write that happens before it. */
void check_visibility(struct access_check *c, record write, uint32_t bytes);
void note_race(struct access_check *c, const struct prior_access *prior, enum race_kind kind);

/* cells.c. Checks and records those parts of some lanes that lie within the cells. */
void check_cells(struct access_check *c, uint32_t lanes);

static inline bool are_consecutive(uint32_t lanes) { return !((lanes + (lanes & -lanes)) & lanes); }

/* Whether its lanes are consecutive, and each has the element after the last's. */
static inline bool is_one_run(const struct located_access *access)
{
    return !access->offsets && access->stride == access->size && are_consecutive(access->lanes);
}

/* Bytes of one line that consecutive lanes touch, or that one lane does. */
struct piece {
    uint64_t line;
    uint32_t lanes;
    struct span span;
    uint32_t more_lanes; /* elsewhere in the line, and too many for spans */
};

/* spans.c. Records a piece in a line that is not expanded. False, with nothing changed, if there is no room
 * for it or it needs a closer look. */
bool add_span(struct access_check *c, struct line *line, const struct span *own);

/* footprints.c */

/* Records a read of a buffer that its launch does not write. False if it must be recorded by thread. */
bool leave_footprint(struct race_cluster *cluster, struct known_buffer *known,
                     const struct located_access *access, const struct site *site);
void check_footprint(struct access_check *c, const struct footprint *footprint, const struct piece *piece);
/* Of one of its two readers, the record; and which words it read of those that lie between two bytes. */
record footprint_reader(const struct footprint *footprint, uint32_t index, uint32_t first, uint32_t last,
                        uint64_t *words);

static inline bool is_clear_of_copies(const struct known_buffer *known, uint64_t from, uint64_t to)
{
    return known->notes_version == known->shadow->notes_version && from >= known->clear_from &&
           to <= known->clear_to;
}

/* copies.c. Also finds the addresses around the access that need no such check. */
void check_against_copies(struct access_check *c, struct known_buffer *known);

#endif
