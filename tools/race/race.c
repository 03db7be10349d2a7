/* The lives of launches and blocks, and where each event goes. */
#include <stdlib.h>
#include <string.h>

#include "emu/api/tool.h"
#include "tools/race/race_state.h"

enum { MOST_FLAGS = 1 << 22 };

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
    free(races->copies.items);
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

static void add_waiting_copy(struct races *races, const struct emu_host_operation *operation,
                             struct emu_work_id id, const struct emu_rows *rows, bool writes)
{
    struct waiting_copy waiting = {.note = {.rows = *rows,
                                            .end = emu_row_start(rows, emu_row_count(rows) - 1) + rows->width,
                                            .id = id,
                                            .writes = writes,
                                            .call = operation->call,
                                            .submitted = operation->caller},
                                   .changes_nothing = operation->changes_nothing};
    emu_predecessors_join(&waiting.predecessors, &operation->work->predecessors);
    ARRAY_PUSH(races->copies, waiting);
}

static void on_host_operation(void *self, const struct emu_host_operation *operation, struct emu_work_id id)
{
    struct races *races = self;
    if (!operation->work)
        return;
    pthread_mutex_lock(&races->lock);
    races->history.latest = max_u64(races->history.latest, id.number);
    for (size_t i = 0; i < operation->read_count; i++)
        add_waiting_copy(races, operation, id, &operation->reads[i], false);
    for (size_t i = 0; i < operation->write_count; i++)
        add_waiting_copy(races, operation, id, &operation->writes[i], true);
    races->copies_wait = true;
    if (!races->running)
        check_waiting_copies(races);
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
    struct child_clocks *clocks = child_clocks_of(launch->races, launch->record.id.number);
    while (clocks->by_index.count <= index)
        ARRAY_PUSH(clocks->by_index, NULL);
    order_gather_predecessors(&clocks->by_index.items[index], group);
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

void check_forgotten_launches(const struct races *races, const struct current_work *work)
{
    if (!work_follows_all(work, &races->history.forgotten))
        report_unchecked(races, work->launch,
                         "it may race with launches that were forgotten after millions of blocks; "
                         "synchronise the streams more often, or use a smaller input");
}

/* With the lock held. */
static void add_to_history(struct race_launch *checked)
{
    const struct launch *launch = checked->launch;
    struct race_history *history = &checked->races->history;
    const struct emu_work *work = launch->request.work;
    history->latest = max_u64(history->latest, launch->work_id.number);
    if (!work)
        history_assume_ordered(history, launch->work_id.number);
    checked->work = (struct current_work){history, launch, work ? &work->predecessors : NULL};
    checked->record = (struct launch_record){.id = launch->work_id,
                                             .index = (uint32_t)history->launches.count,
                                             .first_unordered = first_unordered_launch(&checked->work),
                                             .start = history_next_range(history) * EPOCHS_PER_RANGE,
                                             .sites = checked->sites,
                                             .device = launch->device,
                                             .library_call = launch->request.library_call,
                                             .work = work};
    memcpy(checked->record.grid, launch->request.grid, sizeof checked->record.grid);
    memcpy(checked->record.block, launch->request.block, sizeof checked->record.block);
    ARRAY_PUSH(history->launches, checked->record);
    checked->ordered_before = history_start_of(history, checked->record.first_unordered);
}

static void on_launch_begin(void *self, struct launch *launch)
{
    struct races *races = self;
    struct race_launch *checked = must_calloc(1, sizeof *checked);
    pthread_mutex_lock(&races->lock);
    check_waiting_copies(races);
    if (!races->running++ && history_recycle(&races->history))
        shadows_clear(&races->shadows);
    *checked = (struct race_launch){
        .races = races, .launch = launch, .sites = sites_of_kernel(races, launch->kernel)};
    add_to_history(checked);
    check_forgotten_launches(races, &checked->work);
    pthread_mutex_unlock(&races->lock);
    if (launch->child)
        inherit_clock(checked);
    launch->tool_state[races->observer.slot] = checked;
}

static void destroy_cluster(struct race_cluster *cluster)
{
    for (struct race_block *block = cluster->blocks; block < cluster->blocks + cluster->size; block++) {
        order_free(&block->order);
        cells_free(&block->shared);
        flags_clear(&block->flags);
    }
    flags_clear(&cluster->flags);
    phases_clear(&cluster->phases);
    free(cluster);
}

static void on_launch_end(void *self, struct launch *launch)
{
    struct races *races = self;
    struct race_launch *checked = launch->tool_state[races->observer.slot];
    if (!checked)
        return;
    for (size_t i = 0; i < checked->clusters.count; i++)
        destroy_cluster(checked->clusters.items[i]);
    free((void *)checked->clusters.items);
    flags_clear(&checked->flags);
    clock_clear(&checked->inherited);
    free(checked);
    pthread_mutex_lock(&races->lock);
    check_waiting_copies(races);
    races->running--;
    pthread_mutex_unlock(&races->lock);
}

/* Leaves the rest of the launch unchecked. */
static void give_up(struct race_launch *launch, const char *reason)
{
    launch->given_up = true;
    report_unchecked(launch->races, launch->launch, reason);
}

static bool is_still_checked(struct race_launch *launch)
{
    if (!launch->given_up && !history_has_room(&launch->races->history))
        give_up(launch, "it has tens of millions of blocks or billions of barriers; use a smaller input");
    return !launch->given_up;
}

/* Blocks */

static struct race_cluster *add_cluster(struct race_launch *launch)
{
    const uint32_t size = launch->launch->cluster_size;
    struct race_cluster *cluster = must_calloc(1, sizeof *cluster + size * sizeof *cluster->blocks);
    cluster->launch = launch;
    cluster->size = size;
    ARRAY_PUSH(launch->clusters, cluster);
    return cluster;
}

static struct race_cluster *cluster_of(const struct races *races, const struct block *block)
{
    return block->tool_state[races->observer.slot];
}

/* The shadow of shared memory needs no clearing: what the last block left there has older epochs. */
static void on_block(void *self, struct block *block, enum block_event event)
{
    const struct races *races = self;
    if (event != BLOCK_BEGINS)
        return;
    struct race_launch *launch = block->launch->tool_state[races->observer.slot];
    struct race_cluster *cluster = cluster_of(races, block->member->cluster->members[0].block);
    if (!cluster)
        cluster = add_cluster(launch);
    block->tool_state[races->observer.slot] = cluster;
    if (!is_still_checked(launch))
        return;
    struct race_block *checked = &cluster->blocks[block->member->rank];
    order_begin_block(&checked->order, &launch->races->history, &launch->record, block);
    flags_clear(&checked->flags);
    if (checked == cluster->blocks) {
        flags_clear(&cluster->flags);
        phases_clear(&cluster->phases);
    }
}

/* Where a warp runs in lockstep, any lane acts for all. */
static struct lane_group group_of(struct race_cluster *cluster, const struct warp *warp, uint32_t lanes)
{
    return (struct lane_group){&cluster->blocks[warp->block->member->rank].order, warp->index,
                               warp->launch->lockstep ? ALL_LANES : lanes, warp->live};
}

/* Events */

static void note_release(struct race_launch *launch)
{
    launch->record.has_released = true;
    launch->races->history.launches.items[launch->record.index].has_released = true;
}

static void note_exited_threads(struct race_cluster *cluster, const struct cluster *running)
{
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        const struct block *block = running->members[rank].block;
        for (uint32_t index = 0; index < block->warp_count; index++) {
            const struct lane_group gone = group_of(cluster, block->warps[index], ~block->warps[index]->live);
            if (gone.lanes)
                phases_note_exited(&cluster->phases, &gone);
        }
    }
}

static void note_meeting(struct race_cluster *cluster, struct warp *warp)
{
    const struct lane_group group = group_of(cluster, warp, ALL_LANES);
    if (warp->has_met && !cluster->launch->given_up)
        order_meet_in_warp(&group, ALL_LANES);
    warp->has_met = false;
}

static void on_sync(void *self, const struct warp_sync *sync)
{
    const struct block *block = sync->warp->block;
    struct race_cluster *cluster = cluster_of(self, block);
    if (!is_still_checked(cluster->launch))
        return;
    const struct lane_group group = group_of(cluster, sync->warp, sync->lanes);
    note_meeting(cluster, sync->warp);
    switch (sync->kind) {
    case SYNC_BLOCK: order_meet_in_block(group.block); break;
    case SYNC_WARP: order_meet_in_warp(&group, sync->members); break;
    case SYNC_BARRIER_ARRIVE: order_arrive_at_barrier(&group, block, sync->barrier); break;
    case SYNC_BARRIER_LEAVE: order_leave_barrier(&group, block, sync->barrier); break;
    case SYNC_CHILD_LAUNCH: note_child(cluster->launch, &group, sync->child_index); break;
    case SYNC_FENCE:
        if (sync->insn->ptx.opcode == OP_fence_proxy)
            break;
        note_release(cluster->launch);
        flags_pass_fence(&group, sync->insn);
        break;
    default:
        if (sync->kind == SYNC_PHASE_END && !sync->mbarrier)
            note_exited_threads(cluster, block->member->cluster);
        phases_note_sync(&cluster->phases, &group, sync);
    }
}

static void note_strong_access(struct race_cluster *cluster, const struct located_access *access)
{
    struct race_launch *launch = cluster->launch;
    if (access->intent != INTENT_READ && orders_as(access->op->insn, PTX_RELEASE))
        note_release(launch);
    if (!launch->record.has_released)
        return;
    struct flags *const levels[LEVELS] = {&cluster->blocks[access->warp->block->member->rank].flags,
                                          cluster->size > 1 ? &cluster->flags : NULL,
                                          access->buffer ? &launch->flags : NULL};
    const struct lane_group group = group_of(cluster, access->warp, access->lanes);
    flags_note_access(levels, &group, access);
    if (launch->flags.all.count > MOST_FLAGS)
        give_up(launch, "it releases to more than 4 million words; use a smaller input");
}

/* A kernel and its host may signal each other through memory, and the host's side of that is out of sight. */
static void note_possible_signal(struct races *races, const struct buffer *buffer)
{
    const bool host_reaches = buffer->is.start == (uintptr_t)buffer->is.bytes;
    if (!host_reaches && !races->copies_wait)
        return;
    pthread_mutex_lock(&races->lock);
    check_waiting_copies(races);
    if (host_reaches)
        history_assume_ordered(&races->history, races->history.latest);
    pthread_mutex_unlock(&races->lock);
}

static void check_access(void *self, const struct located_access *access)
{
    struct race_cluster *cluster = cluster_of(self, access->warp->block);
    struct race_launch *launch = cluster->launch;
    if (access->space == PTX_LOCAL || launch->given_up)
        return;
    const struct site *site = site_of(launch->sites, access, cluster->phases.signalled);
    if (!site) {
        give_up(launch, "it accesses memory from more than 16384 places");
        return;
    }
    if (site->may_be_signal && access->buffer)
        note_possible_signal(launch->races, access->buffer);
    struct shadow *shadow = access->buffer ? shadow_of(&launch->races->shadows, access->buffer) : NULL;
    struct cells *cells = shadow ? &shadow->cells : &cluster->blocks[access->rank].shared;
    if (!cells->planes[0] && !cells_create(cells, shadow ? shadow->size : launch->launch->shared_bytes)) {
        give_up(launch, "the host has no room for a shadow, which takes 6 times the size of its buffer");
        return;
    }
    /* What an access acquires orders what comes after it, so it is checked first. */
    check_conflicts(cluster, access, site, shadow);
    if (site->scope && is_access(access->op->insn))
        note_strong_access(cluster, access);
}

static bool on_located_access(void *self, const struct located_access *access)
{
    if (access->is_compiled)
        return false;
    note_meeting(cluster_of(self, access->warp->block), access->warp);
    check_access(self, access);
    return true;
}

struct observer *race_check_create(const struct emu_engine *engine)
{
    if (!(engine->settings.checks & EMU_CHECK_RACE))
        return NULL;
    struct races *races = must_calloc(1, sizeof *races);
    pthread_mutex_init(&races->lock, NULL);
    races->log = engine->settings.log;
    races->history.first_range = 1;
    races->observer = (struct observer){.self = races,
                                        .needs_one_worker = true,
                                        .needs_order = true,
                                        .on_launch_begin = on_launch_begin,
                                        .on_launch_end = on_launch_end,
                                        .on_block = on_block,
                                        .on_located_access = on_located_access,
                                        .on_sync = on_sync,
                                        .on_program = on_program,
                                        .on_host_operation = on_host_operation,
                                        .destroy = destroy};
    return &races->observer;
}
