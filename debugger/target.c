/* Who may run when: the debugger's thread while the target is stopped, and otherwise the engine's. Also keeps
 * the list of blocks. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "debugger/state.h"

static void lock(struct debug_target *target)
{
    target->queued++;
    pthread_mutex_lock(&target->lock);
    target->queued--;
}

void target_enter(struct debug_target *target)
{
    lock(target);
    while (target->stopped)
        pthread_cond_wait(&target->resumed, &target->lock);
    static _Thread_local pid_t thread;
    target->turn_thread = thread ? thread : (thread = gettid());
}

void target_leave(struct debug_target *target)
{
    target->turn_thread = 0;
    pthread_mutex_unlock(&target->lock);
    /* A busy kernel would take the lock again at once. */
    while (target->queued)
        sched_yield();
}

/* During these requests, events of the host are not reported. */
static bool excludes_host(const struct debug_request *request)
{
    return request->reverse || request->motion == DEBUG_STEP_ALONE || request->motion == DEBUG_CATCH_UP;
}

static void stop(struct debug_target *target)
{
    target->stopped = true;
    target->view.valid = false;
}

void target_report(struct debug_target *target)
{
    const struct debug_stop pending = target->pending;
    target->pending = (struct debug_stop){0};
    if (target->detached)
        return;
    target->stop = pending;
    target->parked = true;
    stop(target);
    eventfd_write(target->stop_file, 1);
    while (target->stopped)
        pthread_cond_wait(&target->resumed, &target->lock);
    target->parked = false;
}

static void add_resident(struct debug_target *target, struct block *block)
{
    const uint64_t device = (uint64_t)__builtin_ctzll(block->launch->device->key);
    struct resident *resident = must_calloc(1, sizeof *resident);
    resident->block = block;
    resident->launch = device << 48 | block->launch->id;
    ARRAY_PUSH(target->residents, resident);
    map_put(&target->by_block, &resident->block, sizeof(struct block *), resident);
}

static void remove_resident(struct debug_target *target, const struct block *block)
{
    size_t index = 0;
    while (target->residents.items[index]->block != block)
        index++;
    struct resident **place = &target->residents.items[index], *resident = *place;
    memmove(place, place + 1, (--target->residents.count - index) * sizeof(struct resident *));
    map_remove(&target->by_block, &block, sizeof(struct block *));
    history_restart(&target->history);
    if (target->run.focus.resident == resident) {
        target->run.focus = (struct lane){0};
        target->run.request.motion = DEBUG_CONTINUE;
        target->run.request.stay = false;
    }
    target->run.resident = NULL;
    free(resident);
}

static void on_block(void *self, struct block *block, enum block_event event)
{
    struct debug_target *target = self;
    target_enter(target);
    if (target->pending.reason) /* a finding that was made between turns */
        turns_serve(target);
    if (event == BLOCK_BEGINS)
        add_resident(target, block);
    else
        remove_resident(target, block);
    target->view.valid = false;
    target_leave(target);
}

struct debug_target *debug_target_create(struct emu_engine *engine)
{
    struct debug_target *target = must_calloc(1, sizeof *target);
    target->observer = (struct observer){.self = target,
                                         .needs_one_worker = true,
                                         .on_block = on_block,
                                         .on_access = stops_on_access,
                                         .on_statement = stops_on_statement,
                                         .on_finding = stops_on_finding,
                                         .on_program = host_events_on_program,
                                         .after_host_operation = host_events_after_operation,
                                         .take_turn = turns_take,
                                         .on_stall = turns_on_stall};
    pthread_mutex_init(&target->lock, NULL);
    pthread_cond_init(&target->resumed, NULL);
    target->stopped = true;
    target->stop_file = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    target->interrupter_file = -1;
    target->process = getpid();
    if (pipe2(target->event_pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        target->event_pipe[0] = target->event_pipe[1] = -1;
    finding_log_watch(engine->settings.log, host_events_on_finding, target);
    target->next_code = DEBUG_CODE_START;
    engine_add_observer(engine, &target->observer);
    return target;
}

/* device_count if it is not listed. */
static uint32_t number_of(const struct debug_target *target, const struct emu_device *device)
{
    uint32_t number = 0;
    while (number < target->device_count && target->devices[number] != device->card)
        number++;
    return number;
}

void debug_add_device(struct debug_target *target, const struct emu_device *device)
{
    const uint32_t number = number_of(target, device);
    if (number == target->device_count && number < MOST_DEVICES) {
        target->devices[number] = device->card;
        target->device_count++;
    }
}

const struct gpu_model *debug_card(const struct debug_target *target, uint32_t device)
{
    return device < target->device_count ? target->devices[device]->model : NULL;
}

bool debug_block(const struct debug_target *target, size_t position, struct debug_block *block)
{
    if (position >= target->residents.count)
        return false;
    const struct resident *resident = target->residents.items[position];
    const struct launch *launch = resident->block->launch;
    *block = (struct debug_block){.launch = resident->launch,
                                  .index = resident->block->index,
                                  .launch_number = (uint32_t)launch->id,
                                  .thread_count = launch->block_threads,
                                  .resident_blocks = launch->request.resident_blocks,
                                  .kernel = launch->kernel->info.function->name,
                                  .device = number_of(target, launch->device),
                                  .launcher = launch->request.launcher};
    memcpy(block->grid, launch->request.grid, sizeof block->grid);
    memcpy(block->shape, launch->request.block, sizeof block->shape);
    return true;
}

void debug_set_interrupter(struct debug_target *target, int file, bool (*wants_stop)(void *self), void *self)
{
    target->interrupter_file = file;
    target->wants_stop = wants_stop;
    target->interrupter = self;
}

/* With no block resident there is no statement to notice an interruption at. */
static bool has_stopped(struct debug_target *target, bool *hears_host)
{
    lock(target);
    *hears_host = !excludes_host(&target->run.request);
    if (!target->stopped && *hears_host && host_events_serve(target))
        stop(target);
    if (!target->stopped && target->interrupted && !target->residents.count) {
        target->stop = (struct debug_stop){.reason = DEBUG_INTERRUPTED};
        stop(target);
    }
    const bool stopped = target->stopped;
    pthread_mutex_unlock(&target->lock);
    return stopped;
}

static void await_stop(struct debug_target *target)
{
    enum { RECHECK_MS = 20 };
    for (bool hears_host; !has_stopped(target, &hears_host);) {
        struct pollfd files[] = {{target->interrupted ? -1 : target->interrupter_file, POLLIN, 0},
                                 {hears_host ? target->event_pipe[0] : -1, POLLIN, 0},
                                 {target->stop_file, POLLIN, 0}};
        poll(files, COUNT_OF(files),
             target->interrupted || !hears_host || target->stop_file < 0 ? RECHECK_MS : -1);
        if (files[0].revents && target->wants_stop(target->interrupter))
            target->interrupted = true;
        eventfd_read(target->stop_file, &(eventfd_t){0});
    }
}

static void start(struct debug_target *target, const struct debug_request *request, bool interrupted)
{
    lock(target);
    stops_begin(target, request);
    target->interrupted = interrupted;
    target->stopped = false;
    pthread_cond_broadcast(&target->resumed);
    pthread_mutex_unlock(&target->lock);
}

struct debug_stop debug_resume(struct debug_target *target, const struct debug_request *request)
{
    const enum debug_status status = debug_thread_state(target, request->thread).status;
    if (request->reverse && (!target->parked || status == DEBUG_GONE))
        return (struct debug_stop){.reason = DEBUG_HISTORY_BEGINS, .thread = request->thread};
    /* The scheduler cannot be asked for a block from the past, nor for one of a launch that has failed. */
    if (request->motion == DEBUG_CATCH_UP &&
        (!target->parked || history_is_replaying(&target->history) || target->pinned.warp))
        return (struct debug_stop){.reason = DEBUG_STEPPED, .thread = request->thread};
    start(target, request, target->wants_stop && target->wants_stop(target->interrupter));
    await_stop(target);
    return target->stop;
}

void debug_detach(struct debug_target *target)
{
    target->detached = true;
    start(target, &(struct debug_request){0}, false);
}
