#include "emu/native/builder.h"

#include <signal.h>
#include <stdlib.h>

#include "emu/native/generate.h"
#include "emu/native/native.h"
#include "emu/native/toolchain.h"
#include "report/live_process.h"

enum { POLL_NS = 4000000, SECOND_NS = 1000000000, MOST_FAILURES = 3 };

/* A build takes about this long. It starts early but with the lowest priority, so that it gets only cores
 * that nothing else wants. If the kernel runs on for several times as long, the build starts again as an
 * equal. */
enum { BUILD_NS = 150000000, BUILD_NS_PER_OP = 3000000, WORTH_BUILDING_SHARE = 100, URGENT_MULTIPLE = 3 };

struct job {
    struct native_variant *variant; /* NULL once withdrawn */
    struct native_target target;
    struct text source; /* empty until the cache has been tried */
    uint64_t build_ns;
    struct job *next;
};

struct native_builder {
    const struct emu_settings *settings;
    struct toolchain toolchain;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job *jobs;
    const struct native_variant *being_read; /* with the lock released */
    pthread_t thread;
    bool has_thread, is_working, is_closing;

    /* The thread's own. */
    struct job *building;
    struct build *build;
    bool build_is_urgent;
    uint32_t failures; /* in a row */
};

static bool is_forced(const struct native_builder *builder)
{
    return builder->settings->native == EMU_NATIVE_ALWAYS;
}

static void remove_job(struct native_builder *builder, struct job *job)
{
    struct job **link = &builder->jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    text_free(&job->source);
    free(job);
}

/* With no entries, `problem` says why. Only someone who asked for compiled code is told. */
static void settle(struct native_builder *builder, struct native_variant *variant,
                   const struct native_entry *entries, const char *problem)
{
    if (!variant)
        return;
    if (entries)
        variant_install(variant, entries);
    else if (is_forced(builder))
        finding_report(builder->settings->log,
                       &(struct finding){.kind = FINDING_UNSUPPORTED,
                                         .severity = FINDING_WARNING,
                                         .message = "native code could not be built",
                                         .kernel = variant->kernel->info.function->name,
                                         .detail = problem});
    variant->is_settled = true;
    pthread_cond_broadcast(&builder->changed);
}

static void finish(struct native_builder *builder, struct job *job, const struct native_entry *entries,
                   const char *problem)
{
    settle(builder, job->variant, entries, problem);
    remove_job(builder, job);
}

/* The functions below are called with the lock held, and release it for whatever is slow. Loading takes the
 * dynamic loader's lock, which a thread that withdraws a variant may hold; so that waits for generating only.
 */

static bool generate(struct native_builder *builder, struct job *job)
{
    const struct emu_kernel *kernel = job->variant->kernel;
    builder->being_read = job->variant;
    pthread_mutex_unlock(&builder->lock);
    const bool is_written = native_generate(&job->source, kernel, job->target);
    pthread_mutex_lock(&builder->lock);
    builder->being_read = NULL;
    pthread_cond_broadcast(&builder->changed);
    return is_written;
}

static void look_up(struct native_builder *builder, struct job *job)
{
    if (!generate(builder, job)) {
        finish(builder, job, NULL, "it is too large");
        return;
    }
    pthread_mutex_unlock(&builder->lock);
    const struct native_entry *entries = toolchain_load(&builder->toolchain, &job->source);
    pthread_mutex_lock(&builder->lock);
    const uint64_t worth_building = job->build_ns / WORTH_BUILDING_SHARE;
    if (entries || !job->variant) {
        finish(builder, job, entries, NULL);
    } else if (!is_forced(builder) && job->variant->interpreted_ns < worth_building) {
        job->variant->due_ns = worth_building;
        remove_job(builder, job);
    }
}

static bool is_urgent(const struct native_builder *builder, const struct job *job)
{
    return job->variant &&
           (is_forced(builder) || job->variant->interpreted_ns > URGENT_MULTIPLE * job->build_ns);
}

/* The one that has been interpreted longest, for what it would take to build. */
static struct job *hottest_job(const struct native_builder *builder)
{
    struct job *hottest = NULL;
    double most = -1;
    for (struct job *job = builder->jobs; job; job = job->next) {
        const double heat = job->variant && job->source.length
                                ? (double)job->variant->interpreted_ns / (double)job->build_ns
                                : -1;
        hottest = heat > most ? job : hottest;
        most = heat > most ? heat : most;
    }
    return hottest;
}

static void start_build(struct native_builder *builder, struct job *job)
{
    struct text problem = {0};
    builder->build_is_urgent = is_urgent(builder, job);
    pthread_mutex_unlock(&builder->lock);
    if (builder->failures < MOST_FAILURES || is_forced(builder))
        builder->build = build_start(&builder->toolchain, &job->source, builder->build_is_urgent, &problem);
    pthread_mutex_lock(&builder->lock);
    builder->building = builder->build ? job : NULL;
    if (!builder->build)
        finish(builder, job, NULL, text_string(&problem));
    text_free(&problem);
}

/* Stops it first if it has not ended. The job then stays, to be built later. */
static void end_build(struct native_builder *builder, bool has_ended)
{
    struct job *job = builder->building;
    struct text problem = {0};
    pthread_mutex_unlock(&builder->lock);
    const struct native_entry *entries = has_ended ? build_load(builder->build, &problem) : NULL;
    build_free(builder->build);
    pthread_mutex_lock(&builder->lock);
    builder->build = NULL;
    builder->building = NULL;
    if (has_ended) {
        builder->failures = entries ? 0 : builder->failures + 1;
        finish(builder, job, entries, text_string(&problem));
    }
    text_free(&problem);
}

static void watch_build(struct native_builder *builder)
{
    const struct job *hottest = hottest_job(builder);
    if (build_has_ended(builder->build)) {
        end_build(builder, true);
    } else if (builder->is_closing || (!builder->build_is_urgent && hottest && is_urgent(builder, hottest))) {
        end_build(builder, false);
    } else {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + POLL_NS) / SECOND_NS;
        until.tv_nsec = (until.tv_nsec + POLL_NS) % SECOND_NS;
        pthread_cond_timedwait(&builder->changed, &builder->lock, &until);
    }
}

static void *work(void *self)
{
    struct native_builder *builder = self;
    pthread_setname_np(pthread_self(), NATIVE_THREAD_NAME);
    pthread_mutex_lock(&builder->lock);
    while (builder->jobs) {
        struct job *job = builder->jobs;
        while (job && (job == builder->building || (job->variant && job->source.length)))
            job = job->next;
        if (job && !job->variant)
            remove_job(builder, job);
        else if (job)
            look_up(builder, job);
        else if (builder->build)
            watch_build(builder);
        else
            start_build(builder, hottest_job(builder));
    }
    builder->is_working = false;
    pthread_mutex_unlock(&builder->lock);
    return NULL;
}

static bool start_thread(struct native_builder *builder)
{
    if (builder->has_thread)
        pthread_join(builder->thread, NULL);
    /* The program's signals belong to the program's threads. */
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    builder->has_thread = builder->is_working = pthread_create(&builder->thread, NULL, work, builder) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return builder->has_thread;
}

void builder_submit(struct native_builder *builder, struct native_variant *variant, bool follows_values)
{
    pthread_mutex_lock(&builder->lock);
    if (!builder->toolchain.compiler.length) {
        settle(builder, variant, NULL, "there is no C compiler; PTXEMU_CC names one");
    } else if (builder->is_working || start_thread(builder)) {
        struct job *job = must_calloc(1, sizeof *job);
        *job = (struct job){.variant = variant,
                            .target = {builder->toolchain.chunk_lanes, variant->whole_warps, follows_values},
                            .build_ns = BUILD_NS + (uint64_t)BUILD_NS_PER_OP * variant->kernel->op_count,
                            .next = builder->jobs};
        builder->jobs = job;
        pthread_cond_broadcast(&builder->changed);
    } else {
        settle(builder, variant, NULL, "the host refuses to start a thread");
    }
    pthread_mutex_unlock(&builder->lock);
}

void builder_wait(struct native_builder *builder, const struct native_variant *variant)
{
    pthread_mutex_lock(&builder->lock);
    while (!variant->is_settled)
        pthread_cond_wait(&builder->changed, &builder->lock);
    pthread_mutex_unlock(&builder->lock);
}

/* A build that has begun goes on, since the module may well be loaded again. */
void builder_withdraw(struct native_builder *builder, const struct native_variant *variant)
{
    pthread_mutex_lock(&builder->lock);
    while (builder->being_read == variant)
        pthread_cond_wait(&builder->changed, &builder->lock);
    for (struct job *job = builder->jobs; job; job = job->next)
        job->variant = job->variant == variant ? NULL : job->variant;
    pthread_mutex_unlock(&builder->lock);
}

struct native_builder *native_builder_create(const struct emu_settings *settings)
{
    /* A seed makes choices at every branch and store, which only handlers know how to. */
    if (settings->native == EMU_NATIVE_NEVER || settings->seed || settings->path == EMU_PATH_PLAIN)
        return NULL;
    struct native_builder *builder = must_calloc(1, sizeof *builder);
    builder->settings = settings;
    toolchain_find(&builder->toolchain, settings);
    pthread_mutex_init(&builder->lock, NULL);
    pthread_cond_init(&builder->changed, NULL);
    return builder;
}

void native_builder_destroy(struct native_builder *builder)
{
    if (!builder)
        return;
    pthread_mutex_lock(&builder->lock);
    builder->is_closing = true;
    for (struct job *job = builder->jobs; job; job = job->next)
        job->variant = NULL;
    pthread_cond_broadcast(&builder->changed);
    pthread_mutex_unlock(&builder->lock);
    if (builder->has_thread)
        pthread_join(builder->thread, NULL);
    toolchain_free(&builder->toolchain);
    pthread_cond_destroy(&builder->changed);
    pthread_mutex_destroy(&builder->lock);
    free(builder);
}
