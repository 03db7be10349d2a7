#include "runtime/process/unchecked_launch_errors.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "report/spool.h"
#include "runtime/process/call.h"
#include "runtime/process/last_error.h"
#include "runtime/process/process.h"

struct refusal {
    uint64_t thread;
    uint32_t runtime_copy;
    const struct host_stack *place;
    enum finding_kind kind;
    char *kernel;
    struct text detail;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(struct refusal) refusals;
static uint64_t threads_seen;

/* 0 until this thread has a refusal. Not a pthread_t, which a later thread may get again. */
static _Thread_local uint64_t this_thread;

static bool is_listed(const struct host_stack *place)
{
    for (size_t i = 0; i < refusals.count; i++)
        if (refusals.items[i].thread == this_thread && refusals.items[i].place == place)
            return true;
    return false;
}

void unchecked_launch_errors_add(enum finding_kind kind, const char *kernel, cudaError_t error,
                                 const char *reason)
{
    const struct host_stack *place = host_stack_capture();
    pthread_mutex_lock(&lock);
    if (!this_thread)
        this_thread = ++threads_seen;
    if (!is_listed(place)) {
        struct refusal refusal = {
            this_thread, runtime_copy_entered(), place, kind, kernel ? must_strdup(kernel) : NULL, {0}};
        text_printf(&refusal.detail, "%s\nthe kernel did not run; cudaGetLastError after the launch gives %s",
                    reason, error_name(error));
        ARRAY_PUSH(refusals, refusal);
        spool_count_launches(1);
    }
    pthread_mutex_unlock(&lock);
}

static void forget(struct refusal *refusal)
{
    free(refusal->kernel);
    text_free(&refusal->detail);
    spool_count_launches(-1);
}

void unchecked_launch_errors_clear(void)
{
    if (!this_thread)
        return;
    pthread_mutex_lock(&lock);
    size_t kept = 0;
    for (size_t i = 0; i < refusals.count; i++) {
        struct refusal *refusal = &refusals.items[i];
        if (refusal->thread == this_thread && refusal->runtime_copy == runtime_copy_entered())
            forget(refusal);
        else
            refusals.items[kept++] = *refusal;
    }
    refusals.count = kept;
    pthread_mutex_unlock(&lock);
}

void unchecked_launch_errors_report(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < refusals.count; i++) {
        struct refusal *refusal = &refusals.items[i];
        const struct finding finding = {
            .kind = refusal->kind,
            .severity = FINDING_ERROR,
            .message = "the program never noticed a refused launch",
            .kernel = refusal->kernel,
            .detail = text_string(&refusal->detail),
            .host = refusal->place,
        };
        finding_report(process_log(), &finding);
        forget(refusal);
    }
    refusals.count = 0;
    pthread_mutex_unlock(&lock);
}
