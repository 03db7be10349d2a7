#include "runtime/routine/routine.h"

#include <fenv.h>
#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "emu/operand.h"
#include "report/spool.h"
#include "runtime/process/call.h"
#include "runtime/process/process.h"
#include "runtime/process/thread.h"
#include "runtime/queue/inbox.h"
#include "runtime/routine/run.h"

struct routine_operation {
    struct operation operation;
    struct context *context;
    struct math_routine routine;
    const struct host_stack *caller;
    alignas(max_align_t) uint8_t job[];
};

static void fail(struct routine_run *run, enum emu_status status, struct finding finding)
{
    finding.host = run->caller;
    finding_report(process_log(), &finding);
    run->status = status;
}

void ptxemu_routine_fault(struct routine_run *run, enum finding_kind kind, const char *message,
                          const char *detail)
{
    fail(run, EMU_ILLEGAL_ADDRESS, (struct finding){.kind = kind, .message = message, .detail = detail});
}

void *ptxemu_routine_scratch(struct routine_run *run, uint64_t count, uint64_t element_bytes)
{
    void *memory = reallocarray(NULL, max_u64(count, 1), element_bytes);
    if (memory) {
        ARRAY_PUSH(run->scratch, memory);
        return memory;
    }
    struct text message = {0};
    text_printf(&message, "%s was not run: the host has no room for its %" PRIu64 " temporary values",
                run->call, count);
    fail(run, EMU_OUT_OF_MEMORY, (struct finding){.kind = FINDING_INCOMPLETE, .message = message.chars});
    text_free(&message);
    return NULL;
}

/* The tools are told afterwards and all at once, since only the routine knows what it will reach. */
static void end_run(struct routine_run *run, struct emu_work *work)
{
    const struct emu_host_operation operation = {.reads = run->reads.items,
                                                 .read_count = run->reads.count,
                                                 .writes = run->writes.items,
                                                 .write_count = run->status == EMU_OK ? run->writes.count : 0,
                                                 .is_routine = true,
                                                 .call = run->call,
                                                 .caller = run->caller,
                                                 .work = work};
    emu_observe_host_operation(process()->engine, &operation);
    for (size_t i = 0; i < run->unwritten.count; i++) {
        const struct unwritten_bytes *bytes = &run->unwritten.items[i];
        emu_mark_unwritten(bytes->address, bytes->size, bytes->mask);
    }
    emu_observe_host_results(process()->engine, &operation);
    const bool is_bad_access = run->status > EMU_UNSUPPORTED;
    if (is_bad_access && process()->settings.engine.keep_going)
        run->status = EMU_OK;
    else if (is_bad_access)
        emu_note_fault(run->context->emu, run->status);
    context_note_status(run->context, run->status);
    for (size_t i = 0; i < run->scratch.count; i++)
        free(run->scratch.items[i]);
    free((void *)run->scratch.items);
    free(run->unwritten.items);
    free(run->reads.items);
    free(run->writes.items);
}

static void run_routine(struct operation *operation)
{
    const struct routine_operation *self = (struct routine_operation *)operation;
    if (context_has_faulted(self->context))
        return;
    struct routine_run run = {.call = self->routine.call, .caller = self->caller, .context = self->context};
    emu_memory_hold();
    self->routine.compute(&run, self->job);
    end_run(&run, operation->work);
    emu_memory_release();
}

/* On the caller's thread */

static _Thread_local bool has_turn;

cudaError_t routine_take_turn(struct stream *stream, const char *call, const struct host_stack *caller,
                              struct routine_run **run)
{
    struct operation *turn = queue_take_turn(stream->queue);
    turn->role = OPERATION_CHECKED; /* on a card the host would not have waited */
    const cudaError_t error = context_collect(stream->context);
    if (error != cudaSuccess) {
        operation_finish(turn);
        return error;
    }
    *run = must_calloc(1, sizeof **run);
    **run = (struct routine_run){.call = call, .caller = caller, .context = stream->context, .turn = turn};
    has_turn = true;
    return cudaSuccess;
}

cudaError_t routine_end_turn(struct routine_run *run)
{
    struct context *context = run->context;
    end_run(run, run->turn->work);
    const bool has_failed = run->status != EMU_OK;
    has_turn = false;
    operation_finish(run->turn);
    free(run);
    return has_failed ? context_collect(context) : cudaSuccess;
}

bool routine_has_turn(void) { return has_turn; }

/* The thread */

static struct {
    struct inbox inbox;
    bool has_thread;
} ready = {.inbox = INBOX_INITIALIZER};

static bool hand_to_thread(struct operation *operation)
{
    inbox_put(&ready.inbox, operation);
    return false;
}

/* It starts with the rounding mode of whichever thread of the program's made it. */
static void *run_routines(void *unused)
{
    fesetenv(FE_DFL_ENV);
    for (;;) {
        pthread_mutex_lock(&ready.inbox.lock);
        struct operation *operation = inbox_take(&ready.inbox);
        pthread_mutex_unlock(&ready.inbox.lock);
        run_routine(operation);
        spool_count_launches(-1);
        operation_finish(operation);
    }
    return unused;
}

static cudaError_t ensure_thread(void)
{
    if (!ready.has_thread)
        TRY(thread_start(run_routines, "library calls"));
    ready.has_thread = true;
    return cudaSuccess;
}

cudaError_t routine_enqueue(struct stream *stream, struct context *context,
                            const struct math_routine *routine, const struct host_stack *caller)
{
    TRY(LOCKED(&ready.inbox.lock, ensure_thread()));
    struct routine_operation *operation = must_realloc(NULL, 1, sizeof *operation + routine->job_bytes);
    *operation = (struct routine_operation){
        {.start = hand_to_thread, .role = OPERATION_CHECKED}, context, *routine, caller};
    memcpy(operation->job, routine->job, routine->job_bytes);
    operation->operation.operands =
        (struct emu_work_operands){.words = operation->job, .size = routine->job_bytes};
    if (stream->context != context)
        context->has_outside_work = true;
    spool_count_launches(1);
    queue_submit(stream->queue, &operation->operation);
    return cudaSuccess;
}
