/* The lives of launches and blocks, and where each event goes. */
#include <stdlib.h>
#include <string.h>

#include "emu/api/tool.h"
#include "tools/race/check.h"

enum {
    BYTES_PER_FLAG = 160, /* with its clock, roughly */
    PRECISE_READS = 64,   /* so that the report on a small launch names both threads */
};

/* While nothing runs. */
static void free_orphaned_sites(struct races *races)
{
    size_t kept = 0;
    for (size_t i = 0; i < races->all_sites.count; i++) {
        struct sites *sites = races->all_sites.items[i];
        if (sites->kernel)
            races->all_sites.items[kept++] = sites;
        else
            sites_destroy(sites);
    }
    races->all_sites.count = kept;
}

static void free_child_clocks(struct child_clocks *clocks)
{
    for (size_t i = 0; i < clocks->by_index.count; i++)
        clock_clear(&clocks->by_index.items[i]);
    free((void *)clocks->by_index.items);
}

static void destroy(void *self)
{
    struct races *races = self;
    for (size_t i = 0; i < races->child_clocks.count; i++)
        free_child_clocks(&races->child_clocks.items[i]);
    free(races->child_clocks.items);
    for (size_t i = 0; i < races->all_sites.count; i++)
        sites_destroy(races->all_sites.items[i]);
    free((void *)races->all_sites.items);
    map_free(&races->sites_by_kernel);
    history_free(&races->history);
    shadows_clear(&races->shadows);
    pthread_mutex_destroy(&races->lock);
    free(races);
}

/* The host */

static void on_program(void *self, struct emu_program *program, enum program_event event)
{
    struct races *races = self;
    if (event != PROGRAM_UNLOADING)
        return;
    pthread_mutex_lock(&races->lock);
    for (size_t i = 0; i < races->all_sites.count; i++) {
        struct sites *sites = races->all_sites.items[i];
        if (!sites->kernel || sites->kernel->program != program)
            continue;
        history_assume_ordered(&races->history, races->history.latest);
        map_remove(&races->sites_by_kernel, (const void *)&sites->kernel, sizeof(struct emu_kernel *));
        sites->kernel = NULL;
    }
    if (!races->running)
        free_orphaned_sites(races);
    pthread_mutex_unlock(&races->lock);
}

/* With the lock held. */
static void note_work(struct races *races, const struct emu_work *work, uint64_t number)
{
    RAISE_ATOMIC(&races->history.latest, number)
    history_assume_ordered(&races->history, work ? work->settled : number);
    if (!races->running && budget_is_overdrawn(&races->shadows.budget))
        shadows_clear(&races->shadows);
}

static void on_host_operation(void *self, const struct emu_host_operation *operation, struct emu_work_id id)
{
    struct races *races = self;
    if (!operation->work)
        return;
    pthread_mutex_lock(&races->lock);
    note_work(races, operation->work, id.number);
    check_host_operation(races, operation, id);
    pthread_mutex_unlock(&races->lock);
}

/* Kernels that kernels launch */

static struct child_clocks *child_clocks_of(struct races *races, uint64_t parent)
{
    for (size_t i = races->child_clocks.count; i--;)
        if (races->child_clocks.items[i].parent == parent)
            return &races->child_clocks.items[i];
    ARRAY_PUSH(races->child_clocks, (struct child_clocks){.parent = parent});
    return &races->child_clocks.items[races->child_clocks.count - 1];
}

static void note_child(struct race_launch *launch, const struct lane_group *group, size_t index)
{
    pthread_mutex_lock(&launch->races->lock);
    struct child_clocks *clocks = child_clocks_of(launch->races, launch->record->id.number);
    while (clocks->by_index.count <= index)
        ARRAY_PUSH(clocks->by_index, NULL);
    order_gather_predecessors(&clocks->by_index.items[index], group);
    pthread_mutex_unlock(&launch->races->lock);
}

static void inherit_clock(struct race_launch *launch)
{
    struct races *races = launch->races;
    struct child_clocks *clocks = child_clocks_of(races, parent_number(launch->launch));
    const size_t index = child_index(launch->launch);
    if (index < clocks->by_index.count)
        clock_join(&launch->inherited, clocks->by_index.items[index]);
    if (index + 1 >= clocks->by_index.count) {
        free_child_clocks(clocks);
        *clocks = races->child_clocks.items[--races->child_clocks.count];
    }
}

/* Launches */

static struct sites *sites_of_kernel(struct races *races, const struct emu_kernel *kernel)
{
    struct sites *sites =
        map_get(&races->sites_by_kernel, (const void *)&kernel, sizeof(struct emu_kernel *));
    if (!sites) {
        sites = sites_create(kernel);
        ARRAY_PUSH(races->all_sites, sites);
        map_put(&races->sites_by_kernel, (const void *)&sites->kernel, sizeof(struct emu_kernel *), sites);
    }
    return sites;
}

static void on_launch_begin(void *self, struct launch *launch)
{
    struct races *races = self;
    const struct emu_work *work = launch->request.work;
    struct race_launch *checked = must_calloc(1, sizeof *checked);
    pthread_mutex_lock(&races->lock);
    *checked = (struct race_launch){.races = races,
                                    .launch = launch,
                                    .work = {&races->history, launch, work ? &work->predecessors : NULL},
                                    .sites = sites_of_kernel(races, launch->kernel)};
    note_work(races, work, launch->work_id.number);
    if (!races->running++ && history_recycle(&races->history, &checked->work))
        shadows_clear(&races->shadows);
    report_if_forgotten(races, &checked->work);
    checked->record = history_add(&races->history, &checked->work, checked->sites);
    checked->ordered_before = checked->record->ordered_before;
    if (work && !launch->siblings &&
        (checked->prerequisite = history_find_prerequisite(&races->history, work->prerequisite)))
        checked->ordered_before = (uint32_t)min_u64(checked->ordered_before, checked->prerequisite->start);
    if (launch->child)
        inherit_clock(checked);
    pthread_mutex_unlock(&races->lock);
    if (checked->sites->flow.may_poll)
        checked->announced =
            must_calloc(min_u64(launch->block_count, MOST_ANNOUNCERS), sizeof *checked->announced);
    launch->tool_state[races->observer.slot] = checked;
}

static void destroy_cluster(struct race_cluster *cluster)
{
    for (struct race_block *block = cluster->blocks; block < cluster->blocks + cluster->size; block++) {
        order_free(&block->order);
        shared_shadow_free(&block->shared, &cluster->launch->races->shadows.budget);
        flags_clear(&block->flags);
        tensor_records_clear(&block->tensor_memory);
    }
    forget_known_buffers(cluster);
    flags_clear(&cluster->flags);
    phases_clear(&cluster->phases);
    arena_free(&cluster->arena);
    free(cluster);
}

static void on_launch_end(void *self, struct launch *launch)
{
    struct races *races = self;
    struct race_launch *checked = launch->tool_state[races->observer.slot];
    if (!checked)
        return;
    if (checked->record->unchecked_because)
        report_unchecked(races, launch, checked->record->unchecked_because);
    if (checked->lacked_room)
        report_lack_of_room(races, launch);
    pthread_mutex_lock(&races->lock);
    for (size_t i = 0; i < checked->clusters.count; i++)
        destroy_cluster(checked->clusters.items[i]);
    budget_refund(&races->shadows.budget, checked->flag_bytes);
    if (!--races->running && budget_is_overdrawn(&races->shadows.budget))
        shadows_clear(&races->shadows);
    pthread_mutex_unlock(&races->lock);
    free((void *)checked->clusters.items);
    free(checked->announced);
    flags_clear(&checked->flags);
    clock_clear(&checked->inherited);
    free(checked);
}

/* Blocks */

/* A worker serves one engine all its life. */
static struct pending_access *pending_access_of_worker(struct races *races)
{
    static _Thread_local uint32_t place;
    if (!place)
        place = 1 + races->workers++ % (MOST_PENDING_ACCESSES - 1);
    return &races->pending[place];
}

static struct race_cluster *add_cluster(struct race_launch *launch, const struct cluster *running)
{
    struct races *races = launch->races;
    const uint32_t size = launch->launch->cluster_size;
    struct race_cluster *cluster = must_calloc(1, sizeof *cluster + size * sizeof *cluster->blocks);
    cluster->launch = launch;
    cluster->record = launch->record;
    cluster->sites = launch->sites;
    cluster->running = running;
    cluster->size = size;
    cluster->precise_reads = PRECISE_READS;
    cluster->pending = pending_access_of_worker(races);
    cluster->supply = (struct range_supply){&races->history, launch->record, .batch = 0};
    pthread_mutex_lock(&races->lock);
    ARRAY_PUSH(launch->clusters, cluster);
    pthread_mutex_unlock(&races->lock);
    return cluster;
}

static struct race_cluster *cluster_of(const struct races *races, const struct block *block)
{
    return block->tool_state[races->observer.slot];
}

static void on_block(void *self, struct block *block, enum block_event event)
{
    const struct races *races = self;
    struct race_cluster *cluster = cluster_of(races, block->member->cluster->members[0].block);
    if (!cluster)
        cluster = add_cluster(block->launch->tool_state[races->observer.slot], block->member->cluster);
    block->tool_state[races->observer.slot] = cluster;
    if (cluster->last_signal.shadow)
        review_last_signal(cluster);
    if (event == BLOCK_BEGINS)
        cluster->has_begun = false;
}

void begin_blocks(struct race_cluster *cluster)
{
    cluster->has_begun = true;
    supply_reserve(&cluster->supply, cluster->size);
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        order_begin_block(&cluster->blocks[rank].order, &cluster->supply,
                          cluster->running->members[rank].block);
        flags_clear(&cluster->blocks[rank].flags);
        tensor_records_clear(&cluster->blocks[rank].tensor_memory);
    }
    flags_clear(&cluster->flags);
    phases_clear(&cluster->phases);
}

/* Where a warp runs in lockstep, any lane acts for all. */
static struct lane_group group_of(struct race_cluster *cluster, const struct warp *warp, uint32_t lanes)
{
    return (struct lane_group){order_of_warp(cluster, warp), warp->index,
                               warp->launch->lockstep ? ALL_LANES : lanes, warp->live};
}

/* Events */

static __attribute__((noinline)) void catch_up(struct race_cluster *cluster, struct warp *warp)
{
    if (cluster->last_signal.shadow)
        review_last_signal(cluster);
    if (warp->has_met && cluster->has_begun) {
        const struct lane_group group = group_of(cluster, warp, ALL_LANES);
        order_meet_in_warp(&group, ALL_LANES);
    }
    warp->has_met = false;
}

/* For an event of this warp. NULL if its launch is no longer checked. */
static inline struct race_cluster *cluster_at_event(const struct races *races, struct warp *warp)
{
    struct race_cluster *cluster = cluster_of(races, warp->block);
    if (atomic_load_explicit(&cluster->record->unchecked_because, memory_order_relaxed))
        return NULL;
    if (warp->has_met || cluster->last_signal.shadow)
        catch_up(cluster, warp);
    return cluster;
}

static void note_exited_threads(struct race_cluster *cluster)
{
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        const struct block *block = cluster->running->members[rank].block;
        for (uint32_t index = 0; index < block->warp_count; index++) {
            const struct lane_group gone = group_of(cluster, block->warps[index], ~block->warps[index]->live);
            if (gone.lanes)
                phases_note_exited(&cluster->phases, &gone);
        }
    }
}

static void note_release(struct race_cluster *cluster)
{
    if (!cluster->record->has_released)
        cluster->record->has_released = true;
}

static void note_fence(struct race_cluster *cluster, const struct lane_group *group, const struct insn *fence)
{
    if (fence->ptx.opcode != OP_fence_proxy) {
        note_release(cluster);
        flags_pass_fence(group, fence);
        return;
    }
    const enum ptx_space space = fence->ptx.modifiers.space;
    if (space != PTX_GLOBAL)
        group->block->shared_fenced_at = order_tick(group->block);
    if (space != PTX_SHARED)
        group->block->global_fenced_at = order_tick(group->block);
}

static void note_prerequisite_wait(const struct race_launch *launch, const struct lane_group *group)
{
    struct clock *waited = NULL;
    if (launch->prerequisite)
        clock_advance(&waited, PREREQUISITE_AGENT, 0, 1);
    order_learn(group, SLOT_KNOWN, waited);
    clock_clear(&waited);
}

static void on_sync(void *self, const struct warp_sync *sync)
{
    const struct block *block = sync->warp->block;
    struct race_cluster *cluster = cluster_at_event(self, sync->warp);
    if (!cluster)
        return;
    if (!cluster->has_begun)
        begin_blocks(cluster);
    const struct lane_group group = group_of(cluster, sync->warp, sync->lanes);
    switch (sync->kind) {
    case SYNC_BLOCK: order_meet_in_block(group.block); break;
    case SYNC_WARP: order_meet_in_warp(&group, sync->members); break;
    case SYNC_BARRIER_ARRIVE: order_arrive_at_barrier(&group, block, sync->barrier); break;
    case SYNC_BARRIER_LEAVE: order_leave_barrier(&group, block, sync->barrier, sync->insn); break;
    case SYNC_CHILD_LAUNCH: note_child(cluster->launch, &group, sync->child_index); break;
    case SYNC_DEPENDENTS_MAY_START: cluster->record->has_triggered = true; break;
    case SYNC_PREREQUISITE_WAIT: note_prerequisite_wait(cluster->launch, &group); break;
    case SYNC_TENSOR_ORDER: note_tensor_order(cluster, &group, sync); break;
    case SYNC_PRODUCTS_TRACKED:
        note_tensor_order(cluster, &group, sync);
        phases_note_sync(&cluster->phases, &group, sync);
        break;
    case SYNC_FENCE: note_fence(cluster, &group, sync->insn); break;
    default:
        if (sync->kind == SYNC_PHASE_END && !sync->mbarrier)
            note_exited_threads(cluster);
        phases_note_sync(&cluster->phases, &group, sync);
    }
}

/* Without its flags, the rest of a launch would seem to race. */
static void charge_for_flags(struct race_launch *launch)
{
    const size_t bytes = launch->flags.all.count * BYTES_PER_FLAG;
    if (bytes == launch->flag_bytes)
        return;
    if (budget_charge(&launch->races->shadows.budget, bytes - launch->flag_bytes))
        launch->flag_bytes = bytes;
    else
        launch->record->unchecked_because =
            "it releases to more words than the host has room to keep track of, "
            "and the rest of it went unchecked; use a smaller input";
}

static void note_release_or_acquire(struct race_cluster *cluster, const struct located_access *access)
{
    struct race_launch *launch = cluster->launch;
    if (access->intent != INTENT_READ && orders_as(access->op->insn, PTX_RELEASE))
        note_release(cluster);
    if (!cluster->record->has_released)
        return;
    const bool reaches_grid = access->warp->block->access_lock == &launch->races->pending[0].epoch;
    struct flags *const levels[LEVELS] = {&cluster->blocks[access->warp->block->member->rank].flags,
                                          cluster->size > 1 ? &cluster->flags : NULL,
                                          reaches_grid ? &launch->flags : NULL};
    const struct lane_group group = group_of(cluster, access->warp, access->lanes);
    flags_note_access(levels, &group, access);
    if (reaches_grid)
        charge_for_flags(launch);
}

static bool check_access(struct race_cluster *cluster, const struct located_access *access,
                         const struct site *site)
{
    return access->buffer ? check_global_access(cluster, access, site)
                          : check_shared_access(cluster, access, site);
}

static __attribute__((noinline)) bool check_strong_access(struct race_cluster *cluster,
                                                          const struct located_access *access,
                                                          const struct site *site)
{
    if (!cluster->has_begun)
        begin_blocks(cluster);
    struct block_order *block = order_of_warp(cluster, access->warp);
    if (access->is_compiled && cluster->sites->flow.signals && flags_need_operand(access->op->insn))
        return false;
    /* So that a flag has a later epoch than its payload. */
    if (access->intent != INTENT_READ && cluster->sites->flow.has_volatile_payloads)
        order_tick(block);
    if (site->is.is_poll) {
        struct warp_order *warp = &block->warps[access->warp->index];
        warp->polled_from = (uintptr_t)access->bytes + (access->lowest - access->origin);
        warp->polled_to = warp->polled_from + (access->end - access->lowest);
    }
    block->has_polled |= (access->intent == INTENT_READ || site->is.is_poll) && access->buffer;
    if (access->intent == INTENT_WRITE && access->buffer && cluster->launch->announced &&
        block->range.index < MOST_ANNOUNCERS) {
        cluster->launch->announced[block->range.index].flagged_at = block->now;
        cluster->launch->announced[block->range.index].synced_at = block->synced_at;
    }
    /* What an access acquires orders what comes after it, so it is checked first. */
    if (!check_access(cluster, access, site))
        return false;
    note_release_or_acquire(cluster, access);
    return true;
}

static bool on_located_access(void *self, const struct located_access *access)
{
    struct race_cluster *cluster = cluster_at_event(self, access->warp);
    if (!cluster || access->space == PTX_LOCAL)
        return true;
    const struct site *site = site_of(cluster->sites, access, cluster->phases.signalled);
    if (!site) {
        cluster->record->unchecked_because = "its copies signal thousands of mbarriers, and the rest of it "
                                             "went unchecked";
        return true;
    }
    if (site->early_use && !was_reported(access->op->insn, FINDING_RACE))
        report_early_use(cluster, access, site->early_use);
    const bool is_checked = site->is.scope && is_access(access->op->insn)
                                ? check_strong_access(cluster, access, site)
                                : check_access(cluster, access, site);
    if (!is_checked)
        block_end_access(access->warp->block);
    return is_checked;
}

static void on_tensor_access(void *self, const struct tensor_access *access)
{
    struct race_cluster *cluster = cluster_at_event(self, access->warp);
    if (!cluster || cluster->record->library_call)
        return;
    if (!cluster->has_begun)
        begin_blocks(cluster);
    const struct lane_group group = group_of(cluster, access->warp, access->lanes);
    check_tensor_access(cluster, &group, access);
}

struct observer *race_check_create(const struct emu_engine *engine)
{
    if (!(engine->settings.checks & EMU_CHECK_RACE))
        return NULL;
    struct races *races = must_calloc(1, sizeof *races);
    pthread_mutex_init(&races->lock, NULL);
    races->log = engine->settings.log;
    races->history.budget = &races->shadows.budget;
    races->history.first_range = 1;
    races->history.next_range = 1;
    races->observer = (struct observer){.self = races,
                                        .needs_order = true,
                                        .on_launch_begin = on_launch_begin,
                                        .on_launch_end = on_launch_end,
                                        .on_block = on_block,
                                        .on_located_access = on_located_access,
                                        .on_tensor_access = on_tensor_access,
                                        .on_sync = on_sync,
                                        .on_program = on_program,
                                        .on_host_operation = on_host_operation,
                                        .destroy = destroy};
    return &races->observer;
}
