#include "emu/native/builder.h"

#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "emu/native/generate.h"
#include "emu/native/module_cache.h"
#include "emu/native/native.h"
#include "emu/native/toolchain.h"
#include "report/live_process.h"

enum { POLL_NS = 4000000, SECOND_NS = 1000000000, MOST_FAILURES = 3 };

/* A build takes about this long. */
enum { BUILD_NS = 150000000, BUILD_NS_PER_OP = 3000000 };

/* How long a kernel has been interpreted, in percent of that. A build starts with the lowest priority, so
 * that it gets only cores that nothing else wants, and again as an equal once it is urgent. Without the other
 * two, a program that always ends before its build would never get any code. */
enum { WORTH_NOTING = 2, WORTH_BUILDING = 20, OVERDUE_FROM_EARLIER_RUNS = 50, URGENT = 300 };

/* A program that ends waits for an overdue build, up to this multiple of the earlier runs' time. */
enum { WAIT_MULTIPLE = 6 };
#define LONGEST_WAIT_NS (30ull * SECOND_NS)

struct job {
    struct native_variant *variant; /* NULL once withdrawn */
    struct native_target target;
    struct text source; /* empty until the cache has been tried */
    struct job *next;
};

struct native_builder {
    const struct emu_settings *settings;
    struct toolchain toolchain;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job *jobs;
    LIST_HEAD(, native_variant) missing;
    const struct native_variant *being_read; /* with the lock released */
    pthread_t thread;
    bool has_thread, is_working, is_closing;
    uint64_t awaited_until; /* a program that ends waits so long for the build under way; or 0 */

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

static uint64_t part_of_build(const struct native_variant *variant, uint64_t percent)
{
    return (BUILD_NS + (uint64_t)BUILD_NS_PER_OP * variant->kernel->op_count) / 100 * percent;
}

static bool is_overdue(const struct native_variant *variant)
{
    return variant && variant->earlier_ns >= part_of_build(variant, OVERDUE_FROM_EARLIER_RUNS);
}

static void unlist_missing(struct native_variant *variant)
{
    if (variant->is_missing)
        LIST_REMOVE(variant, among_missing);
    variant->is_missing = false;
}

static void leave_time_for_later_runs(struct native_builder *builder, struct native_variant *variant)
{
    if (variant->is_missing && variant->interpreted_ns >= part_of_build(variant, WORTH_NOTING))
        module_cache_set_interpreted_ns(builder->toolchain.cache.chars, variant->key,
                                        variant->earlier_ns + variant->interpreted_ns);
    unlist_missing(variant);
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
    unlist_missing(variant);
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
    const char *cache = builder->toolchain.cache.chars;
    const uint64_t key = toolchain_key(&builder->toolchain, &job->source);
    const struct native_entry *entries = cache ? module_cache_load(cache, key) : NULL;
    const uint64_t earlier_ns = cache && !entries ? module_cache_interpreted_ns(cache, key) : 0;
    pthread_mutex_lock(&builder->lock);
    struct native_variant *variant = job->variant;
    if (entries || !variant) {
        finish(builder, job, entries, NULL);
        return;
    }
    if (cache && !variant->is_missing)
        LIST_INSERT_HEAD(&builder->missing, variant, among_missing);
    variant->is_missing = cache != NULL;
    variant->key = key;
    variant->earlier_ns = earlier_ns;
    if (!is_forced(builder) && !is_overdue(variant) &&
        variant->interpreted_ns < part_of_build(variant, WORTH_BUILDING)) {
        variant->due_ns = part_of_build(variant, WORTH_BUILDING);
        remove_job(builder, job);
    }
}

static bool is_urgent(const struct native_builder *builder, const struct job *job)
{
    return job->variant && (is_forced(builder) || is_overdue(job->variant) ||
                            job->variant->interpreted_ns > part_of_build(job->variant, URGENT));
}

/* The one that has been interpreted longest, for what it would take to build. */
static struct job *hottest_job(const struct native_builder *builder)
{
    struct job *hottest = NULL;
    double most = -1;
    for (struct job *job = builder->jobs; job; job = job->next) {
        const double heat = job->variant && job->source.length
                                ? (double)(job->variant->earlier_ns + job->variant->interpreted_ns) /
                                      (double)part_of_build(job->variant, 100)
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
    if (is_overdue(job->variant))
        builder->awaited_until =
            monotonic_ns() +
            min_u64(job->variant->earlier_ns, LONGEST_WAIT_NS / WAIT_MULTIPLE) * WAIT_MULTIPLE;
    pthread_mutex_unlock(&builder->lock);
    if (builder->failures < MOST_FAILURES || is_forced(builder))
        builder->build = build_start(&builder->toolchain, &job->source, builder->build_is_urgent, &problem);
    pthread_mutex_lock(&builder->lock);
    builder->building = builder->build ? job : NULL;
    if (!builder->build) {
        builder->awaited_until = 0;
        finish(builder, job, NULL, text_string(&problem));
    }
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
    builder->awaited_until = 0;
    if (has_ended) {
        builder->failures = entries ? 0 : builder->failures + 1;
        finish(builder, job, entries, text_string(&problem));
    }
    text_free(&problem);
}

static void wait_briefly(struct native_builder *builder)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + POLL_NS) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + POLL_NS) % SECOND_NS;
    pthread_cond_timedwait(&builder->changed, &builder->lock, &until);
}

static void watch_build(struct native_builder *builder)
{
    const struct job *hottest = hottest_job(builder);
    if (build_has_ended(builder->build)) {
        end_build(builder, true);
    } else if (builder->is_closing || (!builder->build_is_urgent && hottest && is_urgent(builder, hottest))) {
        end_build(builder, false);
    } else {
        wait_briefly(builder);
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
void builder_withdraw(struct native_builder *builder, struct native_variant *variant)
{
    pthread_mutex_lock(&builder->lock);
    while (builder->being_read == variant)
        pthread_cond_wait(&builder->changed, &builder->lock);
    for (struct job *job = builder->jobs; job; job = job->next)
        job->variant = job->variant == variant ? NULL : job->variant;
    leave_time_for_later_runs(builder, variant);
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

void native_builder_finish(struct native_builder *builder)
{
    if (!builder)
        return;
    pthread_mutex_lock(&builder->lock);
    for (const uint64_t until = builder->awaited_until;
         builder->awaited_until == until && monotonic_ns() < until;)
        wait_briefly(builder);
    while (!LIST_EMPTY(&builder->missing))
        leave_time_for_later_runs(builder, LIST_FIRST(&builder->missing));
    pthread_mutex_unlock(&builder->lock);
}

void native_builder_destroy(struct native_builder *builder)
{
    if (!builder)
        return;
    native_builder_finish(builder);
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
