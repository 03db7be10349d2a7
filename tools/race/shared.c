/* Takes an access to shared memory to the cells of its block, or puts that off.
 *
 * A barrier orders all that came before it. So a read that meets no write between two barriers needs neither
 * a check nor a record, and nor does an atomic that meets only atomics. Those go into a log, which the next
 * barrier empties. An access that may conflict with any of them first has the log recorded. */
#include <stdlib.h>
#include <string.h>

#include "tools/race/check.h"

enum { GRANULES = 64, SHORTEST_LOG = 8, LONGEST_LOG = 1 << 13 };

struct deferred_access {
    struct warp *warp;
    const struct op *op;
    const struct site *site;
    record first;
    uint64_t base, stride;
    uint32_t lanes, size;
    bool is_gathered;
    uint32_t offsets[WARP_SIZE];
};

static size_t cell_bytes(const struct shared_shadow *shared)
{
    return PLANES * (shared->bytes / WORD_BYTES + 1) * sizeof(record);
}

/* The cells need no clearing between blocks: what the last one left there has older epochs. */
static bool create_cells(struct shared_shadow *shared, struct race_launch *launch)
{
    shared->bytes = launch->launch->shared_bytes;
    record *records = budget_allocate(&launch->races->shadows.budget, cell_bytes(shared));
    for (size_t plane = 0; records && plane < PLANES; plane++)
        shared->cells.planes[plane] = records + plane * (shared->bytes / WORD_BYTES + 1);
    while ((uint64_t)GRANULES << shared->granule_shift < shared->bytes)
        shared->granule_shift++;
    return records != NULL;
}

void shared_shadow_free(struct shared_shadow *shared, struct budget *budget)
{
    budget_free(budget, shared->cells.planes[0], cell_bytes(shared));
    budget_refund(budget, shared->log.capacity * sizeof *shared->log.items);
    free(shared->log.items);
}

static void use_cells(struct access_check *c, const struct shared_shadow *shared)
{
    c->cells = shared->cells;
    c->start = 0;
    c->size = INT64_MAX;
}

static void record_deferred(struct race_cluster *cluster, struct shared_shadow *shared)
{
    for (size_t i = 0; i < shared->log.count; i++) {
        const struct deferred_access *was = &shared->log.items[i];
        const struct located_access access = {.warp = was->warp,
                                              .op = was->op,
                                              .lanes = was->lanes,
                                              .intent = was->site->is.intent,
                                              .space = PTX_SHARED,
                                              .uniform = !was->is_gathered && !was->stride,
                                              .consecutive = !was->is_gathered && was->stride == was->size &&
                                                             was->lanes == ALL_LANES,
                                              .size = was->size,
                                              .base = was->base,
                                              .stride = was->stride,
                                              .offsets = was->is_gathered ? was->offsets : NULL};
        struct access_check c;
        begin_check(&c, cluster, &access, was->site);
        use_cells(&c, shared);
        c.first = was->first;
        check_cells(&c, access.lanes);
    }
    shared->log.count = 0;
    shared->deferred = (struct shared_granules){0};
}

static __attribute__((noinline)) void make_room_in_log(struct race_cluster *cluster,
                                                       struct shared_shadow *shared)
{
    struct budget *budget = &cluster->launch->races->shadows.budget;
    const size_t count = shared->log.count;
    if (!count) {
        budget_overdraw(budget, SHORTEST_LOG * sizeof *shared->log.items);
    } else if (count == LONGEST_LOG || !budget_charge(budget, count * sizeof *shared->log.items)) {
        record_deferred(cluster, shared);
        return;
    }
    shared->log.capacity = count ? 2 * count : SHORTEST_LOG;
    shared->log.items = must_realloc(shared->log.items, shared->log.capacity, sizeof *shared->log.items);
}

static inline void defer(struct race_cluster *cluster, const struct located_access *access,
                         const struct site *site)
{
    struct shared_shadow *shared = &cluster->blocks->shared;
    if (shared->log.count == shared->log.capacity)
        make_room_in_log(cluster, shared);
    struct deferred_access *entry = &shared->log.items[shared->log.count++];
    entry->warp = access->warp;
    entry->op = access->op;
    entry->site = site;
    entry->first = first_record_of(cluster, &cluster->blocks->order, access, site);
    entry->base = access->base;
    entry->stride = access->stride;
    entry->lanes = access->lanes;
    entry->size = (uint32_t)access->size;
    entry->is_gathered = access->offsets != NULL;
    if (access->offsets)
        memcpy(entry->offsets, access->offsets, sizeof entry->offsets);
}

static void begin_interval(struct shared_shadow *shared, const struct block_order *order)
{
    if (shared->block != order->range.block)
        shared->asynchronous = (struct shared_granules){0};
    shared->block = order->range.block;
    shared->synced_at = order->synced_at;
    shared->touched = shared->asynchronous;
    shared->deferred = (struct shared_granules){0};
    shared->log.count = 0;
}

static inline uint64_t granules_of(const struct shared_shadow *shared, const struct located_access *access)
{
    const uint64_t first = (access->lowest - access->origin) >> shared->granule_shift,
                   last = min_u64((access->end - 1 - access->origin) >> shared->granule_shift, GRANULES - 1);
    return UINT64_MAX << first & UINT64_MAX >> (GRANULES - 1 - last);
}

enum shared_use { USE_READ, USE_UPDATE, USE_WRITE };

static inline enum shared_use use_of(const struct site *site)
{
    const struct site_kind *is = &site->is;
    return is->intent == INTENT_READ || !is->is_recorded ? USE_READ
           : is->intent == INTENT_ATOMIC && is->scope    ? USE_UPDATE
                                                         : USE_WRITE;
}

static inline void add_use(struct shared_granules *all, enum shared_use use, uint64_t granules)
{
    *(use == USE_READ ? &all->read : use == USE_UPDATE ? &all->updated : &all->written) |= granules;
}

static inline bool conflicts(const struct shared_granules *all, enum shared_use use, uint64_t granules)
{
    return granules &
           (all->written | (use != USE_READ ? all->read : 0) | (use != USE_UPDATE ? all->updated : 0));
}

static __attribute__((noinline)) bool check_now(struct race_cluster *cluster, struct shared_shadow *shared,
                                                const struct located_access *access, const struct site *site)
{
    struct access_check c;
    begin_check(&c, cluster, access, site);
    use_cells(&c, shared);
    if (site->is.is_ordinary_store)
        c.block->shared_stored_at = c.block->now;
    check_cells(&c, access->lanes);
    return end_check(&c);
}

bool check_shared_access(struct race_cluster *cluster, const struct located_access *access,
                         const struct site *site)
{
    struct race_block *block = &cluster->blocks[access->rank];
    struct shared_shadow *shared = &block->shared;
    if (!cluster->has_begun)
        begin_blocks(cluster);
    if (!shared->cells.planes[0] && !create_cells(shared, cluster->launch)) {
        cluster->launch->lacked_room = true;
        return true;
    }
    /* A block's barrier does not order the other blocks of its cluster. */
    if (cluster->size > 1)
        return check_now(cluster, shared, access, site);
    if (shared->synced_at != block->order.synced_at)
        begin_interval(shared, &block->order);
    const enum shared_use use = use_of(site);
    const uint64_t granules = granules_of(shared, access);
    const bool is_asynchronous = site->is.agent != AGENT_THREAD || site->is.uses_async_proxy;
    const bool can_wait = use != USE_WRITE && !is_asynchronous && !conflicts(&shared->touched, use, granules);
    add_use(&shared->touched, use, granules);
    if (can_wait) {
        if (site->is.is_recorded)
            defer(cluster, access, site);
        add_use(&shared->deferred, use, granules);
        return true;
    }
    if (is_asynchronous)
        add_use(&shared->asynchronous, use, granules);
    if (conflicts(&shared->deferred, use, granules))
        record_deferred(cluster, shared);
    return check_now(cluster, shared, access, site);
}
