/* The storage of one resident block. It runs block after block of a launch, on one host thread. */
#ifndef EMU_STATE_BLOCK_H
#define EMU_STATE_BLOCK_H

#include <stdatomic.h>

#include "emu/state/warp.h"

enum { BARRIER_COUNT = 16, MAX_WARPS = 32, MOST_OBSERVERS = 8 };

struct barrier {
    uint32_t waiting;           /* warps */
    uint32_t arrivals;          /* warps, those that only signalled included */
    uint32_t expected;          /* warps; 0 for all that are live */
    uint32_t voters, in_favour; /* threads */
};

/* Host memory that a worker keeps between launches. */
struct block_memory {
    uint8_t *bytes;
    size_t size;
};

struct block {
    struct launch *launch;
    uint64_t index; /* x fastest */
    uint32_t id[3];
    uint32_t terms[MOST_BLOCK_TERMS]; /* see emu/isa/warp/linear.h */
    uint32_t warp_count;
    uint32_t live, runnable; /* warps */
    uint32_t awaiting_turn;  /* those of them that have not had one in this round */
    /* Compiled code that ends a warp's turn goes on with the next itself. The scheduler takes over from it
     * with this warp, at this op. */
    struct warp *running;
    const struct op *resume_at;
    uint32_t busy_barriers;
    bool replaying; /* a debugger is repeating what has happened, and been reported, before */
    uint64_t
        outside_events; /* stores to global memory, reads of the clock, polls of what the host can write */
    uint64_t cycles;    /* since it started */
    uint64_t order;     /* the state of the seeded choice among warps */
    struct barrier barriers[BARRIER_COUNT];
    uint32_t registers_at_entry, resized_warps; /* see emu/isa/warp/register_pool.h */
    uint16_t registers[MAX_WARPS];              /* for each thread of those warps */
    struct warp *warps[MAX_WARPS];
    uint8_t *shared;
    struct block_memory memory;
    struct cluster_member *member;    /* its place in its cluster */
    void *tool_state[MOST_OBSERVERS]; /* by observer's slot; kept from one block to the next */
    _Atomic uint32_t *access_lock;    /* an observer holds it for the access that it has been told of */
};

/* The access has been made, or has faulted. */
static inline void block_end_access(struct block *block)
{
    if (block->access_lock)
        atomic_store_explicit(block->access_lock, 0, memory_order_release);
    block->access_lock = NULL;
}

/* From an index with x fastest to x, y and z. */
void split_index(uint64_t index, const uint32_t shape[3], uint32_t id[3]);
void thread_id(const struct warp *warp, uint32_t lane, uint32_t id[3]);

#endif
