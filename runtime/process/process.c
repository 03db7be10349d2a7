#include "runtime/process/process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unwind.h>

#include "base/shortage.h"
#include "emu/quiescence.h"
#include "gdbstub/gdbstub.h"
#include "report/spool.h"
#include "runtime/process/call.h"
#include "runtime/process/context.h"
#include "runtime/process/host_memory.h"
#include "runtime/process/unchecked_launch_errors.h"
#include "runtime/queue/stream_order.h"
#include "tools/tools.h"

enum { DRAIN_PAUSE_NS = 200000 };

static struct process state;
static bool forked;
static cudaError_t start_error = cudaErrorInitializationError;
static void (*_Atomic before_draining)(void);
static atomic_bool started, exiting, draining, interrupted;
/* Held while exit waits, which would never end if other threads could add work. */
static pthread_mutex_t exit_lock = PTHREAD_MUTEX_INITIALIZER;

const struct process *process(void) { return &state; }

bool process_has_started(void) { return started; }
bool process_is_ending(void) { return forked || exiting; }
bool process_is_draining(void) { return draining; }
void process_before_draining(void (*call)(void)) { before_draining = call; }

static struct finding_log *_Atomic shared_log;

bool process_has_log(void) { return shared_log != NULL; }

static void open_log(void) { shared_log = finding_log_from_environment(); }

struct finding_log *process_log(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_log);
    return shared_log;
}

static void before_fork(void) { finding_log_hold(process_log()); }
static void after_fork(void) { finding_log_release(process_log()); }

static void in_forked_child(void)
{
    forked = true;
    after_fork();
}

static void report_shortage(void)
{
    const struct finding finding = {
        .kind = FINDING_UNSUPPORTED,
        .message = "the host is out of memory",
        .detail = "the program was ended here; give it more memory, or less work",
    };
    finding_report(process_log(), &finding);
}

static _Unwind_Reason_Code find_signal_frame(struct _Unwind_Context *context, void *found)
{
    _Unwind_GetIPInfo(context, found);
    return *(int *)found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* The signal mask cannot tell: a program that uses sigsuspend or ppoll blocks the signals that it handles. */
static bool is_in_signal_handler(void)
{
    int found = 0;
    _Unwind_Backtrace(find_signal_frame, &found);
    return found;
}

void process_drain_until_stalled(void)
{
    const uint64_t stalls = emu_stall_count();
    while (queue_running_count() > 0 && emu_stall_count() == stalls)
        nanosleep(&(struct timespec){.tv_nsec = DRAIN_PAUSE_NS}, NULL);
}

void process_follow_work(void)
{
    enum { MOST_PAUSES = 10000 }; /* while kernels run */
    static atomic_bool gave_up;
    const uint64_t stalls = emu_stall_count();
    for (int left = gave_up ? 0 : MOST_PAUSES;
         left && gdbstub_state() != GDBSTUB_ABSENT && queue_running_count() && emu_stall_count() == stalls;) {
        const bool is_stopped = gdbstub_state() == GDBSTUB_STOPPED;
        nanosleep(&(struct timespec){.tv_nsec = is_stopped ? 10 * DRAIN_PAUSE_NS : DRAIN_PAUSE_NS}, NULL);
        left -= !is_stopped;
    }
    gave_up = queue_running_count() > 0;
}

/* A card would drop the work that is left, and with it any sign of a bug in it. */
static void finish_work(void (*drain)(void))
{
    pthread_mutex_lock(&exit_lock);
    draining = true;
    emu_note_exiting_thread();
    if (before_draining)
        before_draining();
    drain();
    draining = false;
    const context_list contexts = contexts_alive();
    for (size_t i = 0; i < contexts.count; i++)
        context_flush_output(contexts.items[i]);
    free((void *)contexts.items);
    pthread_mutex_unlock(&exit_lock);
}

static void finish_at_exit(void)
{
    if (forked)
        return;
    exiting = true;
    /* The user or a watchdog wants no more, and the call that was interrupted may hold our locks. */
    interrupted = is_in_signal_handler();
    if (interrupted) {
        draining = true; /* no host function may run from here on */
        const struct finding finding = {
            .kind = FINDING_INCOMPLETE,
            .message = "the program ended in a signal handler, with a kernel still running"};
        if (emu_engine_is_busy(state.engine))
            finding_report(process_log(), &finding);
        return;
    }
    /* Most work is best done before destructors free what it uses. But one of them may be what ends a kernel
     * or a stream that waits for the host. */
    finish_work(process_drain_until_stalled);
}

/* Later than exit handlers and the destructors of static objects, which may free memory and launch kernels.
 */
__attribute__((destructor)) static void report_at_end(void)
{
    if (!started || forked || interrupted)
        return;
    finish_work(queue_drain);
    unchecked_launch_errors_report();
    spool_note_exit();
    emu_engine_finish(state.engine);
}

static bool create_engine(struct text *problem)
{
    if (!settings_from_environment(&state.settings, problem))
        return false;
    state.model = gpu_model_open(state.settings.gpu, problem);
    if (!state.model)
        return false;
    state.settings.engine.log = process_log();
    state.engine = emu_engine_create(&state.settings.engine);
    if (state.engine)
        tools_attach(state.engine);
    else
        text_printf(problem, "no address space for device memory; is `ulimit -v` set?");
    if (state.engine && !state.settings.gdb)
        emu_report_interrupts(state.engine);
    if (!state.engine || !state.settings.gdb)
        return state.engine != NULL;
    return gdbstub_start(state.engine, state.settings.gdb, state.settings.gdb_arranged, problem);
}

static bool variable_is(const char *name, const char *value)
{
    const char *actual = getenv(name);
    return actual && strcmp(actual, value) == 0;
}

static uint32_t launch_queue_scale(void)
{
    if (variable_is("CUDA_SCALE_LAUNCH_QUEUES", "4x"))
        return 4;
    return variable_is("CUDA_SCALE_LAUNCH_QUEUES", "2x") ? 2 : 1;
}

static cudaError_t open_devices(void)
{
    uint32_t indices[SETTINGS_MAX_DEVICES], count;
    TRY(devices_choose(getenv("CUDA_VISIBLE_DEVICES"), state.settings.devices, indices, &count));
    state.settings.devices = count;
    state.devices = must_calloc(count, sizeof *state.devices);
    for (uint32_t i = 0; i < count; i++) {
        device_open(&state.devices[i], (int)i, indices[i]);
        gdbstub_note_device(state.devices[i].emu);
    }
    return cudaSuccess;
}

static void start(void)
{
    struct text problem = {0};
    if (!create_engine(&problem)) {
        call_report(FINDING_API_ERROR, FINDING_ERROR, "the emulated device could not be started",
                    text_string(&problem));
        text_free(&problem);
        return;
    }
    if (emu_tracks_order(state.engine))
        stream_order_start(state.engine);
    state.blocking_launches = variable_is("CUDA_LAUNCH_BLOCKING", "1");
    state.queue_scale = launch_queue_scale();
    start_error = open_devices();
    if (start_error != cudaSuccess)
        return;
    host_memory_watch_faults();
    shortage_set_reporter(report_shortage);
    pthread_atfork(before_fork, after_fork, in_forked_child);
    atexit(finish_at_exit);
    started = true;
}

cudaError_t process_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (forked)
        return refuse(cudaErrorInitializationError,
                      "a child cannot use CUDA that was started before the fork");
    if (interrupted)
        return cudaErrorCudartUnloading; /* or a destructor could wait for the work after all */
    if (exiting) {
        pthread_mutex_lock(&exit_lock);
        pthread_mutex_unlock(&exit_lock);
    }
    return start_error;
}
