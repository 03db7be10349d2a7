#include "emu/sched/livelock.h"

#include <inttypes.h>
#include <time.h>

#include "emu/quiescence.h"
#include "emu/sched/block_deadlock.h"
#include "emu/state/child_launches.h"
#include "emu/state/fault.h"
#include "emu/state/lane_stack.h"
#include "emu/state/launch.h"

/* The pause between samples doubles while they differ, which keeps their cost small beside a long
 * computation. */
enum { FIRST_PAUSE_NS = 20000000, LONGEST_PAUSE_NS = 2000000000 };

/* A worker may update memory with atomics while its state repeats. In a second epoch, others would see that.
 */
enum { UNANIMOUS_EPOCHS = 2 };

static uint64_t mix(uint64_t digest, const void *bytes, size_t size)
{
    return hash_bytes((const uint64_t[]){digest, hash_bytes(bytes, size)}, 2 * sizeof(uint64_t));
}

static uint64_t warp_digest(uint64_t digest, const struct warp *warp)
{
    digest = mix(digest, warp + 1, warp->launch->kernel->warp_bytes - sizeof *warp);
    digest = mix(digest, warp->last_poll, sizeof warp->last_poll);
    digest = mix(digest, warp->ready, warp->ready_count * sizeof *warp->ready);
    digest = mix(digest, warp->waiting, warp->waiting_count * sizeof *warp->waiting);
    for (uint32_t lane = 0; warp->stacks && lane < WARP_SIZE; lane++) {
        const struct lane_stack *stack = &warp->stacks[lane];
        digest = mix(mix(digest, stack->bytes, stack->capacity), stack->saved.items,
                     stack->saved.count * sizeof *stack->saved.items);
    }
    return digest;
}

uint64_t cluster_digest(const struct cluster *cluster)
{
    uint64_t digest = cluster->events;
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        const struct block *block = cluster->members[rank].block;
        digest = mix(digest + block->outside_events, block->shared, cluster->launch->shared_bytes);
        EACH_LANE (index, block->live)
            digest = warp_digest(digest, block->warps[index]);
    }
    return digest;
}

/* With the lock held. */
static void begin_epoch(struct livelock *livelock, uint32_t unanimous_epochs)
{
    livelock->epoch++;
    livelock->votes = 0;
    livelock->unanimous_epochs = unanimous_epochs;
}

void livelock_note_progress(struct livelock *livelock, struct livelock_sampler *sampler)
{
    pthread_mutex_lock(&livelock->lock);
    begin_epoch(livelock, 0);
    pthread_mutex_unlock(&livelock->lock);
    *sampler = (struct livelock_sampler){0};
}

bool livelock_sample_is_due(struct livelock_sampler *sampler)
{
    if (!sampler->pause) {
        sampler->pause = FIRST_PAUSE_NS;
        sampler->due = monotonic_ns() + FIRST_PAUSE_NS;
    }
    return monotonic_ns() >= sampler->due;
}

/* With the lock held. Returns whether that was the last vote needed. */
static bool cast_vote(struct livelock *livelock, struct livelock_sampler *sampler, uint32_t busy_workers)
{
    /* The state must have repeated wholly within the epoch. */
    if (sampler->last_epoch != livelock->epoch || sampler->voted_in == livelock->epoch)
        return false;
    sampler->voted_in = livelock->epoch;
    if (++livelock->votes < busy_workers)
        return false;
    begin_epoch(livelock, (livelock->unanimous_epochs + 1) % UNANIMOUS_EPOCHS);
    return !livelock->unanimous_epochs;
}

enum livelock_verdict livelock_vote(struct livelock *livelock, struct livelock_sampler *sampler,
                                    uint64_t digest, uint64_t hosts, uint32_t busy_workers)
{
    if (!sampler->first_digest) {
        sampler->first_digest = digest | 1;
        return LIVELOCK_UNDECIDED;
    }
    const uint64_t sample = sampler->first_digest + (digest | 1);
    const bool repeats = sample == sampler->last_sample;
    bool proved = false;
    pthread_mutex_lock(&livelock->lock);
    if (repeats && hosts && hosts == livelock->hosts)
        proved = cast_vote(livelock, sampler, busy_workers);
    else
        begin_epoch(livelock, 0);
    livelock->hosts = hosts;
    sampler->last_epoch = livelock->epoch;
    pthread_mutex_unlock(&livelock->lock);
    sampler->first_digest = 0;
    sampler->last_sample = sample;
    sampler->pause = repeats ? FIRST_PAUSE_NS : min_u64(2 * sampler->pause, LONGEST_PAUSE_NS);
    sampler->due = monotonic_ns() + sampler->pause;
    return proved ? LIVELOCK_PROVED : repeats ? LIVELOCK_UNDECIDED : LIVELOCK_STATE_CHANGES;
}

void explain_lockstep(const struct launch *launch, struct text *cause)
{
    const struct cluster *cluster;
    LIST_FOREACH (cluster, &launch->residents, link) {
        const struct block *block = cluster->members[0].block; /* such cards have no clusters */
        EACH_LANE (index, block->live & block->runnable) {
            const struct warp *warp = block->warps[index];
            if (warp->ready_count < 2)
                continue;
            text_printf(
                cause,
                "\nin warp %u of block (%u,%u,%u), lanes 0x%08x wait for those that spin, because this card "
                "runs a warp in lockstep",
                index, block->id[0], block->id[1], block->id[2],
                warp->live & ~warp->ready[warp->ready_count - 1].lanes);
            return;
        }
    }
}

static void explain(const struct warp *warp, const char *cause, struct text *detail)
{
    const struct launch *launch = warp->launch;
    const uint64_t unstarted =
        (launch->cluster_count - min_u64(launch->next_cluster, launch->cluster_count)) * launch->cluster_size;
    text_printf(detail,
                emu_host_has_gone()
                    ? "only the host could have ended its loop; stop the kernel and call "
                      "cudaDeviceSynchronize before the program ends"
                    : "no thread that can run changes anything, and the host is waiting for the device");
    if (unstarted)
        text_printf(detail, "\n%" PRIu64 " more block%s cannot start: this card keeps at most %u resident",
                    unstarted, plural(unstarted), launch->request.resident_blocks);
    if (cause)
        text_printf(detail, "%s", cause);
    if (launch->children && launch->children->ordinary.count)
        text_printf(detail,
                    "\nthe work that this grid has launched need not start until it ends, and here does not");
    list_stalls(warp->block->member->cluster, detail);
    list_barrier_waits(warp->block, detail);
}

void report_livelock(const struct cluster *cluster, const char *cause)
{
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        const struct block *block = cluster->members[rank].block;
        EACH_LANE (index, block->live & block->runnable) {
            struct warp *warp = block->warps[index];
            const struct path path = warp->ready[warp->ready_count - 1];
            struct text detail = {0};
            explain(warp, cause, &detail);
            const bool at_exit = emu_host_has_gone();
            const struct finding finding = {.kind = at_exit ? FINDING_INCOMPLETE : FINDING_DEADLOCK,
                                            .message = at_exit ? "the program ended with a loop still running"
                                                               : "deadlock: a loop can never end",
                                            .detail = detail.chars};
            warp_fault(warp, path.at, path.lanes, EMU_LAUNCH_FAILURE, &finding);
            text_free(&detail);
            return;
        }
    }
}
