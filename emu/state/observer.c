#include "emu/state/observer.h"

#include "emu/state/launch.h"

void engine_add_observer(struct emu_engine *engine, struct observer *observer)
{
    observer->slot = engine->observers ? engine->observers->slot + 1 : 0;
    observer->next = engine->observers;
    engine->observers = observer;
    if (observer->definedness)
        engine->definedness = observer->definedness;
    if (observer->needs_one_worker)
        engine->settings.workers = 1;
}

static bool watches_kernels(const struct observer *o)
{
    return o->on_launch_begin || o->on_launch_end || o->on_block || o->on_access || o->on_located_access ||
           o->on_effect || o->on_sync || o->on_statement || o->on_finding || o->on_interrupt ||
           o->take_turn || o->on_stall;
}

const struct observer *kernel_observers(const struct emu_engine *engine)
{
    const struct observer *each = engine->observers;
    while (each && !watches_kernels(each))
        each = each->next;
    return each;
}

bool emu_tracks_order(const struct emu_engine *engine)
{
    const struct observer *each = engine->observers;
    while (each && !each->needs_order)
        each = each->next;
    return each != NULL;
}

bool observers_need_aliases(const struct emu_engine *engine)
{
    const struct observer *each = engine->observers;
    while (each && !each->needs_aliases)
        each = each->next;
    return each != NULL;
}

void emu_observe_host(struct emu_engine *engine, const struct emu_host_event *event)
{
    const struct emu_work_id id = event->kind == EMU_ALLOCATION_REACHED
                                      ? work_begin(&engine->order, &event->work->predecessors)
                                      : (struct emu_work_id){0};
    NOTIFY(engine->observers, on_host_event, event, id);
}

void emu_observe_host_operation(struct emu_engine *engine, const struct emu_host_operation *operation)
{
    const struct emu_work_id id = operation->work ? work_begin(&engine->order, &operation->work->predecessors)
                                                  : (struct emu_work_id){0};
    NOTIFY(engine->observers, on_host_operation, operation, id);
}

void emu_observe_host_results(struct emu_engine *engine, const struct emu_host_operation *operation)
{
    NOTIFY(engine->observers, after_host_operation, operation);
}

void observe_launch_begin(struct launch *launch)
{
    struct emu_engine *engine = launch->device->engine;
    pthread_mutex_lock(&launch->lock);
    if (!launch->work_id.number) {
        struct emu_predecessors everything = {0};
        struct emu_work *work = launch->request.work;
        if (!work)
            emu_predecessors_follow_all(engine, &everything);
        launch->work_id = work_begin(&engine->order, work ? &work->predecessors : &everything);
        emu_predecessors_clear(&everything);
        NOTIFY(launch->observers, on_launch_begin, launch);
    }
    pthread_mutex_unlock(&launch->lock);
}

const struct op *exec_observe_effect(struct warp *warp, const struct op *op)
{
    NOTIFY(warp->launch->observers, on_effect, warp, op);
    return op + 1;
}

const struct op *exec_observe_statement(struct warp *warp, const struct op *op)
{
    bool pause = false;
    for (const struct observer *each = warp->launch->observers; each; each = each->next)
        pause |= each->on_statement && each->on_statement(each->self, warp, op->insn);
    return pause ? warp_suspend(warp, op, WARP_PAUSED) : op + 1;
}

void observe_block(struct block *block, enum block_event event)
{
    NOTIFY(block->launch->observers, on_block, block, event);
}

void observe_sync(const struct warp_sync *sync) { NOTIFY(sync->warp->launch->observers, on_sync, sync); }

void observe_phase(enum sync_kind kind, struct warp *warp, const struct op *op, uint32_t lanes,
                   const uint8_t *mbarrier)
{
    if (warp->launch->observers)
        observe_sync(&(struct warp_sync){kind, warp, op->insn, lanes, .mbarrier = mbarrier});
}

bool extents_are_observed(const struct warp *warp)
{
    const struct observer *each = warp->launch->observers;
    while (each && !each->on_located_access)
        each = each->next;
    return each != NULL;
}

void observe_launch_end(struct launch *launch) { NOTIFY(launch->observers, on_launch_end, launch); }

void observe_stall(struct block *block) { NOTIFY(block->launch->observers, on_stall, block); }

void observe_program(struct emu_program *program, enum program_event event)
{
    NOTIFY(program->device->engine->observers, on_program, program, event);
}

void observe_finding(struct warp *warp, const struct op *op, uint32_t lanes, const struct finding *finding)
{
    NOTIFY(warp->launch->observers, on_finding, warp, op, lanes, finding);
}
