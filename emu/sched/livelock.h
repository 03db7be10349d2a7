/* Finds spinning that can never end because it repeats exactly: every resident block comes back to the same
 * state, with no store to global memory, no read of the clock and no poll of memory that the host can write,
 * while the host sleeps (quiescence.h). endless_loop.h has the proof for loops whose state changes.
 *
 * The wall clock only spaces the samples, so that they cost little. No verdict depends on it. */
#ifndef EMU_SCHED_LIVELOCK_H
#define EMU_SCHED_LIVELOCK_H

#include <pthread.h>

#include "base/clock.h"
#include "emu/state/cluster.h"

/* An engine's. Any event that could end a spin starts a new epoch, in which each worker must vote anew. */
struct livelock {
    pthread_mutex_t lock;
    uint64_t epoch;
    uint64_t hosts; /* their digest */
    uint32_t votes, unanimous_epochs;
};

/* A worker's. A sample sums the digests of two rounds, so that a state which alternates repeats too. */
struct livelock_sampler {
    uint64_t due, pause;   /* nanoseconds */
    uint64_t first_digest; /* of the sample under way, or 0 */
    uint64_t last_sample, last_epoch, voted_in;
};

enum livelock_verdict { LIVELOCK_UNDECIDED, LIVELOCK_STATE_CHANGES, LIVELOCK_PROVED };

uint64_t cluster_digest(const struct cluster *cluster);

/* The worker has finished or started a block. */
void livelock_note_progress(struct livelock *livelock, struct livelock_sampler *sampler);

/* After each round in which all a worker's blocks spun: whether livelock_vote wants their digest. */
bool livelock_sample_is_due(struct livelock_sampler *sampler);
/* `hosts` is the digest of the host's threads, or 0 if one can run. */
enum livelock_verdict livelock_vote(struct livelock *livelock, struct livelock_sampler *sampler,
                                    uint64_t digest, uint64_t hosts, uint32_t busy_workers);

/* Adds a line if spinning lanes hold up others of their warp, in any block. Other workers must be paused. */
void explain_lockstep(const struct launch *launch, struct text *cause);
/* Fails the launch of a cluster that either proof has found to loop for ever. `cause` may be NULL. */
void report_livelock(const struct cluster *cluster, const char *cause);

#endif
