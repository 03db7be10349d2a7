/* Who may run when: the debugger's thread while the target is stopped, and otherwise the engine's. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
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

/* Of several clusters side by side, one that ends with none left to start takes its storage with it. */
static bool may_lose_storage(const struct launch *launch)
{
    return launch->slots > 1 && (launch->next_cluster >= launch->cluster_count || launch_has_failed(launch));
}

static void on_block(void *self, struct block *block, enum block_event event)
{
    struct debug_target *target = self;
    target_enter(target);
    if (target->pending.reason) /* a finding that was made between turns */
        turns_serve(target);
    history_note_block(&target->history, block, event);
    if (event == BLOCK_BEGINS)
        residents_add(target, block);
    else
        residents_remove(target, block);
    if (event == BLOCK_ENDS && may_lose_storage(block->launch))
        history_restart(&target->history);
    target_leave(target);
}

/* A launch that never began may end on a thread of the host's. */
static void on_launch_end(void *self, struct launch *launch)
{
    struct debug_target *target = self;
    if (!launch->work_id.number)
        return;
    target_enter(target);
    history_restart(&target->history);
    target_leave(target);
}

struct debug_target *debug_target_create(struct emu_engine *engine)
{
    struct debug_target *target = must_calloc(1, sizeof *target);
    target->observer = (struct observer){.self = target,
                                         .needs_one_worker = true,
                                         .on_block = on_block,
                                         .on_launch_end = on_launch_end,
                                         .on_access = watch_on_access,
                                         .on_located_access = watch_on_located_access,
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

uint32_t device_number(const struct debug_target *target, const struct emu_device *device)
{
    uint32_t number = 0;
    while (number < target->device_count && target->devices[number] != device->card)
        number++;
    return number;
}

void debug_add_device(struct debug_target *target, const struct emu_device *device)
{
    const uint32_t number = device_number(target, device);
    if (number == target->device_count && number < MOST_DEVICES) {
        target->devices[number] = device->card;
        target->device_count++;
    }
}

const struct gpu_model *debug_card(const struct debug_target *target, uint32_t device)
{
    return device < target->device_count ? target->devices[device]->model : NULL;
}

bool debug_is_stopped(const struct debug_target *target) { return target->stopped; }

void debug_set_interrupter(struct debug_target *target, int file, bool (*wants_stop)(void *self), void *self)
{
    target->interrupter_file = file;
    target->wants_stop = wants_stop;
    target->interrupter = self;
}

/* One turn can last for ever, and an interrupt must be heard meanwhile. */
static bool lock_soon(struct debug_target *target)
{
    enum { PATIENCE_NS = 20000000, SECOND_NS = 1000000000 };
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + PATIENCE_NS) / SECOND_NS;
    deadline.tv_nsec = (deadline.tv_nsec + PATIENCE_NS) % SECOND_NS;
    target->queued++;
    const bool locked = pthread_mutex_timedlock(&target->lock, &deadline) == 0;
    target->queued--;
    return locked;
}

/* With no block resident there is no statement to notice an interruption at. */
static bool has_stopped(struct debug_target *target, bool *hears_host)
{
    *hears_host = false;
    if (!lock_soon(target))
        return false;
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
        (!target->parked || target->history.is_replaying || target->pinned.warp))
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
