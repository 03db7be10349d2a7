/* What the program's own threads have to tell the debugger: a module, a copy, a finding, the exit.
 *
 * gdb may freeze such a thread anywhere, so it never holds the target's lock. It hands its event to the
 * debugger's thread, and sleeps until that has dealt with it. */
#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "debugger/state.h"
#include "report/wording.h"

struct host_event {
    /* Runs with the lock held, until it gives DEBUG_NO_STOP. */
    struct debug_stop (*next_stop)(struct debug_target *target, struct host_event *event);
    size_t stop_count; /* so far */
    union {
        struct debug_stop stop;
        struct emu_program *program;
        const struct emu_host_operation *operation;
    };
    struct debug_image *unloading;
    pid_t thread;
    sem_t served;
};

static void hand_over(struct debug_target *target, struct host_event *event)
{
    if (target->detached || target->process != getpid())
        return;
    event->thread = gettid();
    sem_init(&event->served, 0, 0);
    if (TEMP_FAILURE_RETRY(write(target->event_pipe[1], (void *)&event, sizeof(void *))) < 0)
        return;
    while (!target->detached && sem_timedwait(&event->served, &(struct timespec){time(NULL) + 1, 0}) != 0)
        continue;
}

bool host_events_serve(struct debug_target *target)
{
    while (target->event || read(target->event_pipe[0], (void *)&target->event, sizeof(void *)) > 0) {
        struct host_event *event = target->event;
        const struct debug_stop stop = event->next_stop(target, event);
        if (stop.reason) {
            event->stop_count++;
            target->stop = stop;
            target->stop.host_thread = event->thread;
            return true;
        }
        target->event = NULL;
        sem_post(&event->served);
    }
    return false;
}

static struct debug_stop stop_once(UNUSED struct debug_target *target, struct host_event *event)
{
    return event->stop_count ? (struct debug_stop){0} : event->stop;
}

static void announce(struct debug_target *target, struct debug_stop stop)
{
    hand_over(target, &(struct host_event){stop_once, .stop = stop});
}

void debug_await_start(struct debug_target *target) { announce(target, (struct debug_stop){0}); }

void debug_announce_exit(struct debug_target *target, int status)
{
    announce(target, (struct debug_stop){.reason = DEBUG_EXITED, .status = status});
}

void debug_announce_failure(struct debug_target *target, const char *call, const char *error, bool is_error)
{
    if (!(target->host_stops & (is_error ? DEBUG_AT_FAILED_CALL : DEBUG_AT_UNREADY_CALL)))
        return;
    struct text report = {0};
    text_printf(&report, "%s returned %s\n", call, error);
    announce(target, (struct debug_stop){.reason = DEBUG_CALL_FAILED, .report = report.chars});
    text_free(&report);
}

/* A kernel's findings stop in the kernel, and a leak is found when its call is long over. */
void host_events_on_finding(void *self, const struct finding *finding)
{
    struct debug_target *target = self;
    if (target->host_stops & DEBUG_AT_HOST_FINDING && finding->severity == FINDING_ERROR && finding->host &&
        !finding->frame_count && !finding->thread_count && finding->kind != FINDING_LEAK &&
        target->turn_thread != gettid())
        announce(target,
                 (struct debug_stop){.reason = DEBUG_FINDING, .finding = finding->kind, .report = ""});
}

/* Modules */

static struct debug_stop load_next_image(struct debug_target *target, struct host_event *event)
{
    if (event->stop_count == event->program->module_count)
        return (struct debug_stop){0};
    return (struct debug_stop){
        .reason = DEBUG_IMAGE_LOADED,
        .image = images_add(target, event->program, event->program->modules[event->stop_count])};
}

static struct debug_stop unload_next_image(struct debug_target *target, struct host_event *event)
{
    if (event->unloading)
        images_free(target, event->unloading);
    event->unloading = images_take(target, event->program);
    return (struct debug_stop){.reason = event->unloading ? DEBUG_IMAGE_UNLOADING : DEBUG_NO_STOP,
                               .image = event->unloading};
}

void host_events_on_program(void *self, struct emu_program *program, enum program_event event)
{
    hand_over(self, &(struct host_event){event == PROGRAM_LOADED ? load_next_image : unload_next_image,
                                         .program = program});
}

/* Copies, memsets and library routines */

static bool rows_touch(const struct emu_rows *list, size_t count, const struct debug_watchpoint *watchpoint)
{
    for (const struct emu_rows *rows = list; count--; rows++) {
        for (uint64_t i = 0; i < emu_row_count(rows); i++) {
            const struct emu_row row = emu_row_at(rows, i);
            if (watchpoint_overlaps(watchpoint, row.start, row.size))
                return true;
        }
    }
    return false;
}

static struct debug_stop stop_at_watchpoint(struct debug_target *target, struct host_event *event)
{
    const struct emu_host_operation *operation = event->operation;
    for (size_t i = 0; i < target->watchpoints.count && !event->stop_count; i++) {
        const struct debug_watchpoint *watchpoint = &target->watchpoints.items[i];
        const bool written = watchpoint->accesses & DEBUG_WRITE &&
                             rows_touch(operation->writes, operation->write_count, watchpoint);
        if (written || (watchpoint->accesses & DEBUG_READ &&
                        rows_touch(operation->reads, operation->read_count, watchpoint))) {
            target->report.length = 0;
            text_printf(&target->report, "%s by %s\n", written ? "Written" : "Read", operation->call);
            word_host_stack(&target->report, operation->caller);
            return (struct debug_stop){
                .reason = DEBUG_WATCHPOINT, .point = i, .report = target->report.chars};
        }
    }
    return (struct debug_stop){0};
}

void host_events_after_operation(void *self, const struct emu_host_operation *operation)
{
    struct debug_target *target = self;
    if (target->has_watchpoints && target->turn_thread != gettid())
        hand_over(target, &(struct host_event){stop_at_watchpoint, .operation = operation});
}
