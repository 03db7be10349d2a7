/* What the files of the race check share. */
#ifndef TOOLS_RACE_RACE_STATE_H
#define TOOLS_RACE_RACE_STATE_H

#include <pthread.h>

#include "tools/race/flags.h"
#include "tools/race/phases.h"
#include "tools/race/race.h"
#include "tools/race/shadow.h"
#include "tools/race/tensor_memory.h"

/* What happened before each submission of a kernel by one launch. */
struct child_clocks {
    uint64_t parent;                /* its number */
    ARRAY(struct clock *) by_index; /* the last is of a kernel that has yet to begin */
};

/* An access to global memory is recorded before it is made. Meanwhile its worker keeps its epoch here. */
struct pending_access {
    _Atomic uint32_t epoch;
    _Atomic bool waits; /* for another's */
    uint8_t rest_of_cache_line[59];
};

enum { MOST_PENDING_ACCESSES = 1024 };

struct races {
    struct observer observer;
    struct finding_log *log;
    _Atomic uint32_t running; /* launches */
    _Atomic uint32_t workers;

    pthread_mutex_t lock;
    struct map sites_by_kernel;
    ARRAY(struct sites *) all_sites;
    struct shadows shadows;
    ARRAY(struct child_clocks) child_clocks;
    struct race_history history;

    /* The first is a lock that all workers take for an access that may synchronise, so that such accesses are
     * made in the order in which they are checked. Each of the rest is one worker's. */
    struct pending_access pending[MOST_PENDING_ACCESSES];
};

enum { MOST_ANNOUNCERS = 1 << 24 };

/* The epochs of a block's latest store to a flag, and of the barrier before that; or 0. */
struct announcement {
    _Atomic uint32_t flagged_at, synced_at;
};

struct race_launch {
    struct races *races;
    const struct launch *launch;
    struct current_work work;
    struct launch_record *record;
    struct sites *sites;
    uint32_t ordered_before;                  /* all its threads follow all that was done before this epoch */
    struct clock *inherited;                  /* from the thread that launched it, if one did */
    const struct launch_record *prerequisite; /* which its threads follow only after griddepcontrol.wait */
    _Atomic bool lacked_room;
    struct announcement *announced;        /* by the block's index; NULL if none may poll */
    struct flags flags;                    /* under the first of `pending` */
    size_t flag_bytes;                     /* that are charged for them */
    ARRAY(struct race_cluster *) clusters; /* under the lock of the check */
};

/* Each bit stands for a 64th of a block's shared memory. */
struct shared_granules {
    uint64_t read, updated, written;
};

/* shared.c */
struct shared_shadow {
    struct cells cells;
    size_t bytes;
    uint32_t granule_shift;
    uint32_t block, synced_at;
    struct shared_granules touched;      /* since the block's latest barrier */
    struct shared_granules asynchronous; /* ever, since a barrier does not end such an access */
    struct shared_granules deferred;
    ARRAY(struct deferred_access) log;
};

struct race_block {
    struct block_order order;
    struct shared_shadow shared;
    struct tensor_records tensor_memory;
    struct flags flags;
};

/* What a cluster has found out about a buffer. */
struct known_buffer {
    const struct buffer *buffer;
    struct shadow *shadow;
    bool is_only_read, has_written, has_left_footprints;
    /* As of that version of its notes, the launch follows every copy between these addresses. */
    uint64_t notes_version, clear_from, clear_to;
};

/* An access that may have seen what the host did just after it was checked. */
struct possible_signal {
    struct shadow *shadow; /* NULL if there is none */
    uint64_t from, to, notes_version;
    bool host_reaches;
};

enum { KNOWN_BUFFERS = 64 };

/* Serves one cluster after another, on one worker. */
struct race_cluster {
    struct race_launch *launch;
    struct launch_record *record; /* the launch's, as are the sites */
    struct sites *sites;
    const struct cluster *running;
    uint32_t size;
    bool has_begun;         /* its blocks have epochs, which they get only when they need them */
    uint32_t precise_reads; /* how many more are recorded by thread, though a footprint would do */
    struct pending_access *pending;
    struct range_supply supply;
    struct possible_signal last_signal;
    struct flags flags;
    struct phases phases;
    struct footprint_shortcut **shortcuts; /* by instruction; NULL until there are any */
    struct arena arena;
    uint32_t known_count;
    struct known_buffer known[KNOWN_BUFFERS];
    struct race_block blocks[];
};

/* The earlier access of a pair: one by a kernel, or else a copy. */
struct prior_access {
    const struct launch_record *launch;
    const struct epoch_range *range; /* NULL if only the launch is known, and not the block or thread */
    const struct site *site;
    uint32_t thread, epoch;
    bool writes;
    struct copy_note copy; /* if `launch` is NULL */
};

static inline void describe_record(struct prior_access *prior, const struct epoch_range *range,
                                   record earlier, uint32_t byte)
{
    prior->launch = range->launch;
    prior->range = range->block ? range : NULL;
    prior->site = site_in(range->launch->sites, earlier);
    prior->thread = thread_of(earlier, byte);
    prior->epoch = epoch_of(earlier);
    prior->writes = earlier & RECORD_WRITES;
}

static inline uint64_t agent_of_prior(const struct prior_access *prior)
{
    const struct site_kind *is = &prior->site->is;
    return agent_number(prior->range->block, is->agent,
                        is->agent == AGENT_SIGNALLING_COPY     ? is->mbarrier
                        : is->agent == AGENT_WARPGROUP_PRODUCT ? prior->thread / WARPGROUP_THREADS
                                                               : prior->thread);
}

/* The narrowest scope that holds both a block of the cluster and the prior access. */
static inline enum ptx_scope scope_between(const struct race_cluster *cluster,
                                           const struct block_order *block, const struct prior_access *prior)
{
    const uint32_t other = prior->range ? prior->range->block : 0;
    return other == block->range.block                                  ? PTX_CTA
           : other - cluster->blocks->order.range.block < cluster->size ? PTX_CLUSTER
           : prior->launch->device == cluster->launch->record->device   ? PTX_GPU
                                                                        : PTX_SYS;
}

/* From the gravest. */
enum race_kind {
    RACE_UNORDERED,
    RACE_LOST_UPDATE, /* of a volatile word */
    RACE_PAYLOAD,     /* a volatile word that is handed over by a flag, without fences */
    RACE_NONCOHERENT,
    RACE_PROXY,
    RACE_TILE_BORDER, /* of a compaction in place */
};

struct race {
    uint32_t lanes; /* none if there is no race */
    enum race_kind kind;
    bool is_warning;           /* cards are known to tolerate it */
    struct prior_access prior; /* of the first of the lanes */
};

/* global.c and shared.c. False if the access is compiled, and must come again from the interpreter. */
bool check_global_access(struct race_cluster *cluster, const struct located_access *access,
                         const struct site *site);
bool check_shared_access(struct race_cluster *cluster, const struct located_access *access,
                         const struct site *site);
/* The first needs the lock. */
void forget_known_buffers(struct race_cluster *cluster);
void shared_shadow_free(struct shared_shadow *shared, struct budget *budget);

/* race.c. Gives epochs to the blocks of a cluster that has not begun. */
void begin_blocks(struct race_cluster *cluster);

/* copies.c. The first needs the lock. */
void check_host_operation(struct races *races, const struct emu_host_operation *operation,
                          struct emu_work_id id);
/* A kernel and its host may signal each other through memory, and the host's side of that is out of sight. */
void note_possible_signal(struct race_cluster *cluster, struct shadow *shadow,
                          const struct located_access *access);
void review_last_signal(struct race_cluster *cluster);

/* race_report.c */
void report_race(const struct race_cluster *cluster, const struct located_access *access,
                 const struct site *site, const struct race *race);
void report_racing_copy(struct races *races, const struct copy_note *copy, const struct buffer *buffer,
                        uint64_t address, const struct prior_access *prior);
void report_early_use(const struct race_cluster *cluster, const struct located_access *access,
                      const struct insn *use);
/* Each warns that a limit has cut the check short. `launch` is NULL for an operation of the host's. */
void report_unchecked(const struct races *races, const struct launch *launch, const char *reason);
void report_lack_of_room(const struct races *races, const struct launch *launch);
void report_if_forgotten(const struct races *races, const struct current_work *work);

#endif
