#include "emu/sched/cluster.h"

#include <stdlib.h>
#include <string.h>

#include "emu/isa/async/transfer.h"
#include "emu/sched/block_deadlock.h"
#include "emu/sched/endless_loop.h"
#include "emu/sched/livelock.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"
#include "emu/state/tensor_memory.h"

enum {
    /* Before a cluster whose blocks keep signalling each other lets other clusters run. */
    BUSY_PASSES = 256,
    /* Before one whose threads all wait in vain does, unless it is deadlocked. */
    STALLED_PASSES = 128,
    LONGEST_PERIOD = 2, /* of a repeating state that is noticed, in passes */
};

struct cluster *cluster_create(struct launch *launch, struct block_memory *spare)
{
    struct cluster *cluster =
        must_calloc(1, sizeof *cluster + launch->cluster_size * sizeof *cluster->members);
    cluster->launch = launch;
    pthread_mutex_lock(&launch->lock);
    LIST_INSERT_HEAD(&launch->residents, cluster, link);
    pthread_mutex_unlock(&launch->lock);
    for (uint32_t rank = 0; rank < launch->cluster_size; rank++) {
        struct cluster_member *member = &cluster->members[rank];
        *member =
            (struct cluster_member){.cluster = cluster, .block = block_create(launch, spare), .rank = rank};
        if (!member->block) {
            cluster_destroy(cluster, spare);
            return NULL;
        }
        member->block->member = member;
        cluster->size++;
    }
    if (launch->observers)
        observe_launch_begin(launch);
    return cluster;
}

void cluster_destroy(struct cluster *cluster, struct block_memory *spare)
{
    pthread_mutex_lock(&cluster->launch->lock);
    LIST_REMOVE(cluster, link);
    pthread_mutex_unlock(&cluster->launch->lock);
    for (uint32_t rank = 0; rank < cluster->size; rank++) {
        block_destroy(cluster->members[rank].block, spare);
        free(cluster->members[rank].tensor_memory);
    }
    transfers_free(&cluster->transfers);
    free(cluster);
}

void cluster_start(struct cluster *cluster, uint64_t index)
{
    for (struct cluster_member *member = cluster->members; member < cluster->members + cluster->size;
         member++) {
        if (cluster->used_barrier) {
            memset(member->arrived, 0, sizeof member->arrived);
            memset(member->released, 0, sizeof member->released);
        }
        if (member->tensor_memory)
            member->tensor_memory->allocator = (struct tensor_allocator){0};
        member->running = true;
        member->has_had_turn = false;
        block_start(member->block, cluster_block_index(cluster->launch, index, member->rank));
    }
    cluster->used_barrier = false;
}

static bool is_stalled(const struct cluster_member *member)
{
    EACH_LANE (index, member->block->live) {
        const struct warp *warp = member->block->warps[index];
        const uint32_t stalled = member->stalled_warps >> index & 1 ? member->stalls[index].lanes : 0;
        for (uint32_t i = 0; i < warp->ready_count; i++)
            if (warp->ready[i].lanes & ~stalled)
                return false;
    }
    return member->stalled_warps != 0;
}

enum pass { PASS_FINISHED, PASS_PROGRESSED, PASS_STALLED, PASS_SPUN };

/* Gives each block one turn. */
static enum pass run_pass(struct cluster *cluster)
{
    const uint64_t events = cluster->events;
    bool running = false, stalled = true;
    for (struct cluster_member *member = cluster->members; member < cluster->members + cluster->size;
         member++) {
        if (!member->running)
            continue;
        member->stalled_warps = 0;
        running |= member->running = block_run(member->block) == BLOCK_SPINNING;
        member->has_had_turn = true;
        cluster->events += !member->running;
        stalled = stalled && member->running && is_stalled(member);
    }
    return !running                    ? PASS_FINISHED
           : cluster->events != events ? PASS_PROGRESSED
           : stalled                   ? PASS_STALLED
                                       : PASS_SPUN;
}

/* Whether any warp has read a flag in memory since this was last asked. */
static bool has_polled(const struct cluster *cluster)
{
    uint32_t polls = 0;
    for (const struct cluster_member *member = cluster->members; member < cluster->members + cluster->size;
         member++) {
        EACH_LANE (index, member->block->live) {
            struct warp *warp = member->block->warps[index];
            for (size_t i = 0; i < COUNT_OF(warp->last_poll); i++)
                polls |= warp->last_poll[i];
            memset(warp->last_poll, 0, sizeof warp->last_poll);
        }
    }
    return polls;
}

/* Whether it loops for ever, whatever the host and other clusters do. */
static bool is_endless_by_itself(const struct cluster *cluster)
{
    struct loop_proof proof = {0};
    const bool endless = cluster_loops_for_ever(cluster, &proof) && !proof.reads_global;
    loop_proof_free(&proof);
    return endless;
}

enum block_state cluster_run(struct cluster *cluster)
{
    uint64_t earlier_digest = 0;
    for (uint32_t busy = 0, stalled = 0; busy < BUSY_PASSES;) {
        const enum pass pass = run_pass(cluster);
        if (pass == PASS_FINISHED) {
            transfers_finish(&cluster->transfers);
            return BLOCK_FINISHED;
        }
        /* A loop around a wait may also be watching global memory. */
        if (pass == PASS_SPUN ||
            (pass == PASS_STALLED && cluster->launch->kernel->polls && has_polled(cluster)))
            break;
        busy += pass == PASS_PROGRESSED;
        stalled = pass == PASS_STALLED ? stalled + 1 : 0;
        if (stalled == STALLED_PASSES - LONGEST_PERIOD)
            earlier_digest = cluster_digest(cluster);
        if (stalled == STALLED_PASSES) {
            if (cluster_digest(cluster) == earlier_digest || is_endless_by_itself(cluster))
                report_cluster_deadlock(cluster);
            break;
        }
    }
    return BLOCK_SPINNING;
}
