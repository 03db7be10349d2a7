/* A slot stands for room on the card for one cluster, which is usually one block: it runs them in turn in the
 * same storage. A worker needs just one until a block spins. Then it opens more, up to as many as the card
 * would keep resident, so that whatever the block waits for gets to run. */
#include "emu/sched/scheduler.h"

#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "emu/native/native.h"
#include "emu/quiescence.h"
#include "emu/sched/cluster.h"
#include "emu/sched/endless_loop.h"
#include "emu/sched/interrupt.h"
#include "emu/sched/launch.h"
#include "emu/sched/livelock.h"
#include "emu/sched/quiescence.h"
#include "emu/sched/signal_hook.h"
#include "emu/state/fault.h"
#include "emu/state/launch.h"
#include "emu/state/seed.h"
#include "report/progress.h"

enum { WORKER_STACK_BYTES = 8 << 20, MOST_CLUSTERS_PER_CLAIM = 64, IDLE_ROUNDS_PER_YIELD = 32 };

/* Shorter launches leave the signal handlers alone. */
enum { HOOK_SIGNALS_AFTER_NS = 1000000 };

enum { PRIORITY_LEVELS = 8 };

struct scheduler {
    pthread_mutex_t lock;
    pthread_cond_t work;
    struct launch *launches; /* by request.order */
    struct launch
        *newest[PRIORITY_LEVELS]; /* of each priority, or NULL: the next usually goes right after it */
    _Atomic size_t launch_count;
    ARRAY(pthread_t) threads;
    const struct emu_settings *settings;
    uint32_t cores, sleepers;
    bool closing;
    bool reports_interrupts;
    _Atomic bool pausing; /* one worker wants the others at safepoints */
    uint32_t paused;
    pthread_cond_t pause_changed;
    struct livelock livelock;
};

struct cluster_slot {
    struct launch *launch;
    struct cluster *cluster;
    uint64_t first, next, end; /* claimed; from `next` on, not yet started */
    bool busy;                 /* the cluster has started and not finished */
};

struct engine_worker {
    struct scheduler *scheduler;
    ARRAY(struct cluster_slot) slots;
    struct block_memory spare;
    struct livelock_sampler sampler;
};

static uint32_t worker_limit(const struct scheduler *scheduler)
{
    return scheduler->settings->workers ? scheduler->settings->workers : scheduler->cores;
}

static bool has_blocks_left(const struct launch *launch)
{
    return launch->next_cluster < launch->cluster_count && !launch_has_failed(launch);
}

static struct launch *launch_with_room(const struct scheduler *scheduler)
{
    struct launch *launch = scheduler->launches;
    while (launch && !(has_blocks_left(launch) && launch->slots < resident_clusters(launch)))
        launch = launch->later;
    return launch;
}

static struct launch **newest_beside(struct scheduler *scheduler, const struct launch *launch)
{
    return &scheduler->newest[(launch->request.order >> EMU_PRIORITY_SHIFT) % PRIORITY_LEVELS];
}

/* With the lock held. */
static void list_launch(struct scheduler *scheduler, struct launch *launch)
{
    struct launch **newest = newest_beside(scheduler, launch), **link = &scheduler->launches;
    if (*newest && (*newest)->request.order <= launch->request.order)
        link = &(*newest)->later;
    while (*link && (*link)->request.order <= launch->request.order)
        link = &(*link)->later;
    launch->later = *link;
    *link = *newest = launch;
    scheduler->launch_count++;
}

/* With the lock held. */
static void unlist_launch(struct scheduler *scheduler, struct launch *launch)
{
    struct launch **newest = newest_beside(scheduler, launch), **link = &scheduler->launches;
    if (*newest == launch)
        *newest = NULL;
    while (*link != launch)
        link = &(*link)->later;
    *link = launch->later;
    scheduler->launch_count--;
}

static void *work(void *scheduler);

static bool start_worker(struct scheduler *scheduler)
{
    /* The program's signals belong to the program's threads. */
    sigset_t blocked, old;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &old);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    pthread_t thread;
    const bool started = pthread_create(&thread, &attributes, work, scheduler) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (started) {
        /* To the proof of quiescence, the workers of a library's engine are threads like any other. */
        pthread_setname_np(thread, scheduler->settings->exclusive ? "ptxemu-solo" : "ptxemu");
        ARRAY_PUSH(scheduler->threads, thread);
    }
    return started;
}

/* With the lock held. Returns whether a sleeper should be signalled. */
static bool call_for_help(struct scheduler *scheduler)
{
    if (!scheduler->sleepers && !scheduler->closing && scheduler->threads.count < worker_limit(scheduler))
        start_worker(scheduler);
    return scheduler->sleepers;
}

/* Pausing */

/* With the lock held. */
static void wait_while_pausing(struct scheduler *scheduler)
{
    scheduler->paused++;
    pthread_cond_broadcast(&scheduler->pause_changed);
    while (scheduler->pausing)
        pthread_cond_wait(&scheduler->pause_changed, &scheduler->lock);
    scheduler->paused--;
}

/* Takes the lock, and returns once every other worker sleeps or is at a safepoint. */
static void pause_other_workers(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    wait_while_pausing(scheduler);
    scheduler->pausing = true;
    while (scheduler->paused + scheduler->sleepers + 1 < scheduler->threads.count)
        pthread_cond_wait(&scheduler->pause_changed, &scheduler->lock);
}

static void resume_other_workers(struct scheduler *scheduler)
{
    scheduler->pausing = false;
    pthread_cond_broadcast(&scheduler->pause_changed);
    pthread_mutex_unlock(&scheduler->lock);
}

static bool has_run_long(const struct launch *launch)
{
    const uint64_t started =
        (uint64_t)launch->started.tv_sec * 1000000000 + (uint64_t)launch->started.tv_nsec;
    return monotonic_ns() - started > HOOK_SIGNALS_AFTER_NS;
}

static void serve_interrupts(struct scheduler *scheduler, struct launch *launch)
{
    if (!launch->hooks_signals && has_run_long(launch) && !atomic_exchange(&launch->hooks_signals, true))
        signal_hook_install();
    if (launch->interrupted_at && emu_host_has_gone())
        abandon_interrupted_launch(launch);
    else if (launch->interrupted_at)
        emu_note_stall();
    if (!signal_hook_pending())
        return;
    pause_other_workers(scheduler);
    if (signal_hook_pending())
        report_interrupt(scheduler->launches);
    resume_other_workers(scheduler);
}

void scheduler_safepoint(struct launch *launch)
{
    struct scheduler *scheduler = launch->device->engine->scheduler;
    if (scheduler->pausing) {
        pthread_mutex_lock(&scheduler->lock);
        wait_while_pausing(scheduler);
        pthread_mutex_unlock(&scheduler->lock);
    }
    if (scheduler->reports_interrupts)
        serve_interrupts(scheduler, launch);
    native_count_time(launch);
}

bool emu_engine_is_busy(const struct emu_engine *engine) { return engine->scheduler->launch_count; }

void emu_report_interrupts(struct emu_engine *engine) { engine->scheduler->reports_interrupts = true; }

/* Slots */

static bool claim(struct cluster_slot *slot)
{
    struct launch *launch = slot->launch;
    const uint64_t first = atomic_fetch_add(&launch->next_cluster, launch->clusters_per_claim);
    slot->first = slot->next = min_u64(first, launch->cluster_count);
    slot->end = min_u64(first + launch->clusters_per_claim, launch->cluster_count);
    return slot->next < slot->end;
}

/* False if there is nothing to run, or with `wait`, if the engine is closing. */
static bool open_slot(struct engine_worker *worker, bool wait)
{
    struct scheduler *scheduler = worker->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    struct cluster_slot slot = {.launch = launch_with_room(scheduler)};
    while (!slot.launch && wait && !scheduler->closing) {
        scheduler->sleepers++;
        if (scheduler->pausing)
            pthread_cond_broadcast(&scheduler->pause_changed);
        pthread_cond_wait(&scheduler->work, &scheduler->lock);
        scheduler->sleepers--;
        slot.launch = launch_with_room(scheduler);
    }
    bool signal = false;
    if (slot.launch) {
        slot.launch->slots++;
        claim(&slot);
        ARRAY_PUSH(worker->slots, slot);
        signal = launch_with_room(scheduler) && call_for_help(scheduler);
    }
    pthread_mutex_unlock(&scheduler->lock);
    if (signal)
        pthread_cond_signal(&scheduler->work);
    return slot.launch != NULL;
}

static void close_slot(struct engine_worker *worker, const struct cluster_slot *slot)
{
    struct scheduler *scheduler = worker->scheduler;
    struct launch *launch = slot->launch;
    if (slot->cluster)
        cluster_destroy(slot->cluster, &worker->spare);
    pthread_mutex_lock(&scheduler->lock);
    const bool last = --launch->slots == 0;
    if (last)
        unlist_launch(scheduler, launch);
    pthread_mutex_unlock(&scheduler->lock);
    if (last)
        launch_finish(launch);
}

static bool start_cluster(struct engine_worker *worker, struct cluster_slot *slot)
{
    struct launch *launch = slot->launch;
    if (slot->next == slot->end && !claim(slot))
        return false;
    const uint64_t index = cluster_in_turn(launch, slot->next++);
    if (cluster_block_index(launch, index, 0) > launch->failed_block)
        return false;
    if (!slot->cluster)
        native_prepare(launch);
    if (!slot->cluster && !(slot->cluster = cluster_create(launch, &worker->spare))) {
        fault_without_thread(launch, EMU_OUT_OF_MEMORY, "the host has no memory for another block");
        return false;
    }
    cluster_start(slot->cluster, index);
    return true;
}

/* Runs blocks until one spins. False once the launch has no more for this slot. */
static bool run_slot(struct engine_worker *worker, struct cluster_slot *slot, bool *finished_any)
{
    while (slot->busy || start_cluster(worker, slot)) {
        slot->busy = cluster_run(slot->cluster) == BLOCK_SPINNING;
        if (slot->busy || slot->next == slot->end)
            scheduler_safepoint(slot->launch);
        if (slot->busy)
            return true;
        *finished_any = true;
        /* Once for a claim, so that workers do not contend over small blocks. */
        if (slot->next == slot->end)
            progress_add(slot->launch->progress, (slot->end - slot->first) * slot->launch->cluster_size);
    }
    return false;
}

static bool run_slots(struct engine_worker *worker)
{
    bool finished_any = false;
    size_t kept = 0;
    for (size_t i = 0; i < worker->slots.count; i++) {
        struct cluster_slot slot = worker->slots.items[i];
        if (run_slot(worker, &slot, &finished_any))
            worker->slots.items[kept++] = slot;
        else
            close_slot(worker, &slot);
    }
    worker->slots.count = kept;
    return finished_any;
}

/* Deadlocks */

/* A slot without a resident cluster is about to start one. */
static bool launch_loops_for_ever(const struct launch *launch, struct loop_proof *proof)
{
    uint32_t residents = 0;
    const struct cluster *cluster;
    LIST_FOREACH (cluster, &launch->residents, link) {
        if (!cluster_loops_for_ever(cluster, proof))
            return false;
        residents++;
    }
    return residents == launch->slots && !launch_has_failed(launch);
}

/* While the workers are paused. */
static bool all_launches_loop_for_ever(const struct scheduler *scheduler, struct loop_proof *proof)
{
    bool endless = !launch_with_room(scheduler);
    for (size_t written = SIZE_MAX; endless && written != proof->written.count;) {
        written = proof->written.count;
        for (const struct launch *launch = scheduler->launches; endless && launch; launch = launch->later)
            endless = launch_loops_for_ever(launch, proof);
    }
    return endless;
}

static bool prove_endless_loops(struct engine_worker *worker)
{
    /* While the program lives, a kernel that keeps writing may be meant to run until it is killed. */
    struct loop_proof proof = {.allows_writes = emu_host_has_gone()};
    bool endless = cluster_loops_for_ever(worker->slots.items[0].cluster, &proof);
    if (endless) {
        pause_other_workers(worker->scheduler);
        endless = all_launches_loop_for_ever(worker->scheduler, &proof);
        resume_other_workers(worker->scheduler);
    }
    loop_proof_free(&proof);
    return endless;
}

static uint64_t host_digest(struct scheduler *scheduler, uint32_t *busy_workers)
{
    pthread_mutex_lock(&scheduler->lock);
    const uint32_t workers = (uint32_t)scheduler->threads.count;
    *busy_workers = workers - scheduler->sleepers;
    pthread_mutex_unlock(&scheduler->lock);
    return scheduler->settings->exclusive ? 1 : host_quiescence_digest(workers);
}

static void report_endless_loop(struct engine_worker *worker)
{
    const struct cluster *cluster = worker->slots.items[0].cluster;
    struct text cause = {0};
    if (cluster->launch->lockstep) {
        pause_other_workers(worker->scheduler);
        explain_lockstep(cluster->launch, &cause);
        resume_other_workers(worker->scheduler);
    }
    report_livelock(cluster, cause.chars);
    text_free(&cause);
}

/* After a round in which every block spun and no other could start. */
static void watch_for_livelock(struct engine_worker *worker)
{
    struct scheduler *scheduler = worker->scheduler;
    if (!livelock_sample_is_due(&worker->sampler))
        return;
    emu_note_stall();
    uint64_t digest = 0;
    for (size_t i = 0; i < worker->slots.count; i++)
        digest = 31 * digest + cluster_digest(worker->slots.items[i].cluster);
    uint32_t busy;
    const uint64_t hosts = host_digest(scheduler, &busy);
    const enum livelock_verdict verdict =
        livelock_vote(&scheduler->livelock, &worker->sampler, digest, hosts, busy);
    if (verdict == LIVELOCK_PROVED || (verdict == LIVELOCK_STATE_CHANGES && hosts &&
                                       prove_endless_loops(worker) && host_digest(scheduler, &busy) == hosts))
        report_endless_loop(worker);
}

/* Workers */

static void *work(void *scheduler)
{
    struct engine_worker worker = {.scheduler = scheduler};
    fesetenv(FE_DFL_ENV); /* a thread inherits its creator's rounding and flushing */
    for (uint32_t idle_rounds = 0; worker.slots.count || open_slot(&worker, true);) {
        if (run_slots(&worker) || !worker.slots.count) {
            livelock_note_progress(&worker.scheduler->livelock, &worker.sampler);
            continue;
        }
        const size_t spinning = worker.slots.count;
        /* Doubling keeps the cost of a grid-wide barrier linear in its blocks. */
        for (size_t wanted = spinning; wanted && open_slot(&worker, false);)
            wanted--;
        if (worker.slots.count > spinning)
            livelock_note_progress(&worker.scheduler->livelock, &worker.sampler);
        else
            watch_for_livelock(&worker);
        if (++idle_rounds % IDLE_ROUNDS_PER_YIELD == 0)
            sched_yield();
    }
    free(worker.slots.items);
    block_memory_free(&worker.spare);
    return NULL;
}

static uint32_t available_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        return (uint32_t)CPU_COUNT(&cores);
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (uint32_t)online : 1;
}

struct scheduler *scheduler_create(const struct emu_settings *settings)
{
    struct scheduler *scheduler = must_calloc(1, sizeof *scheduler);
    pthread_mutex_init(&scheduler->lock, NULL);
    pthread_cond_init(&scheduler->work, NULL);
    pthread_mutex_init(&scheduler->livelock.lock, NULL);
    pthread_cond_init(&scheduler->pause_changed, NULL);
    scheduler->settings = settings;
    scheduler->cores = available_cores();
    return scheduler;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler->closing = true;
    pthread_cond_broadcast(&scheduler->work);
    pthread_mutex_unlock(&scheduler->lock);
    for (size_t i = 0; i < scheduler->threads.count; i++)
        pthread_join(scheduler->threads.items[i], NULL);
    pthread_cond_destroy(&scheduler->work);
    pthread_cond_destroy(&scheduler->pause_changed);
    pthread_mutex_destroy(&scheduler->livelock.lock);
    pthread_mutex_destroy(&scheduler->lock);
    free(scheduler->threads.items);
    free(scheduler);
}

void scheduler_submit(struct scheduler *scheduler, struct launch *launch)
{
    /* A run of blocks keeps a worker's accesses sequential, but blocks that wait for their predecessors
     * must start in order. */
    const uint64_t share = launch->cluster_count / (16ull * worker_limit(scheduler));
    launch->clusters_per_claim =
        launch->kernel->polls ? 1 : (uint32_t)min_u64(share + 1, MOST_CLUSTERS_PER_CLAIM);

    pthread_mutex_lock(&scheduler->lock);
    const bool signal = call_for_help(scheduler);
    const bool runnable = scheduler->threads.count > 0 && launch->cluster_count > 0;
    if (runnable)
        list_launch(scheduler, launch);
    pthread_mutex_unlock(&scheduler->lock);
    if (signal)
        pthread_cond_signal(&scheduler->work);
    if (!runnable) {
        if (launch->cluster_count)
            fault_without_thread(launch, EMU_OUT_OF_MEMORY, "the host refuses to start a thread");
        launch_finish(launch);
    }
}
