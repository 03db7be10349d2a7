/* A warp: 32 lanes, their registers, and where each of them is.
 *
 * Lanes at one place form a path. The path at the lowest address runs, and paths that meet become one; code
 * is laid out so that this reconverges as early as it can. Between handlers nothing lives on the C stack,
 * so a warp can stop after any of them. */
#ifndef EMU_STATE_WARP_H
#define EMU_STATE_WARP_H

#include <stdalign.h>
#include <stdatomic.h>

#include "emu/ir/kernel.h"

enum { WARP_SIZE = 32, WARPGROUP = 4, ROW_BYTES = 4 * WARP_SIZE };
#define ALL_LANES UINT32_MAX

/* Declares `lane`, and runs the statement for each set bit, lowest first. */
#define EACH_LANE(lane, mask)                                                  \
    for (uint32_t lane##_rest = (mask), lane = 0;                              \
         lane##_rest && ((lane) = (uint32_t)__builtin_ctz(lane##_rest), true); \
         lane##_rest &= lane##_rest - 1)

static inline uint32_t first_lane(uint32_t lanes) { return (uint32_t)__builtin_ctz(lanes); }
static inline uint32_t last_lane(uint32_t lanes) { return 31 - (uint32_t)__builtin_clz(lanes); }

static inline uint32_t count_lanes(uint32_t lanes)
{
#if defined(__x86_64__) && !defined(__POPCNT__) /* where gcc would call a function */
    lanes -= lanes >> 1 & 0x55555555;
    lanes = (lanes & 0x33333333) + (lanes >> 2 & 0x33333333);
    return ((lanes + (lanes >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
#else
    return (uint32_t)__builtin_popcount(lanes);
#endif
}

/* An instruction with its handler chosen and its first operands resolved to offsets in the warp. */
struct op {
    handler *_Atomic run; /* changes where compiled code is entered */
    uint32_t d[2], s[6];
    uint32_t keep; /* 0 if the results may overwrite lanes that are not running; else ALL_LANES */
    /* What its handler needs at once. A pointer here is packed, since the union starts at an odd word. */
    union {
        struct __attribute__((packed, aligned(4))) {
            uint32_t invert; /* ALL_LANES to act where the condition is false; else 0 */
            const struct op *target;
        } branch; /* also a jump, a direct call or a conditional exit */
        struct {
            uint32_t bounds_cache; /* bytes from the block's first */
            bool in_loop;
        } access;
        struct {
            uint32_t invert;    /* ALL_LANES to give the opposite; else 0 */
            uint32_t relations; /* a set of enum ptx_relation */
        } compare;
        struct {
            uint32_t term;      /* its place among the block's terms */
            uint32_t relations; /* of the comparison that is fused with it */
        } linear;
        struct __attribute__((packed, aligned(4))) {
            int host_mode;
            handler *to_nearest; /* the handler of the same operation */
        } rounding;
        uint32_t shift, axis, barrier, mma_depth;
        bool names_all_lanes; /* a collective's mask is known to */
    };
    const struct insn *insn;
};

_Static_assert(sizeof(struct op) == 64, "an op fills one cache line");

static inline const struct op *run_op(struct warp *warp, const struct op *op)
{
    return atomic_load_explicit(&op->run, memory_order_relaxed)(warp, op);
}

/* The handler that an op was given, which never enters compiled code. */
static inline handler *interpreted_handler(const struct emu_kernel *kernel, const struct op *op)
{
    return kernel->handlers[op - kernel->ops];
}

enum wait {
    WAIT_NONE,
    WAIT_TURN, /* was spinning, and stands aside until no other path can run */
    WAIT_COLLECTIVE,
    WAIT_BARRIER,
};

/* A path that waits for a collective or a barrier is at that op; any other is at the next op to run. */
struct path {
    const struct op *at;
    uint32_t lanes;
    enum wait wait;
};

enum warp_state { WARP_RUNNING, WARP_YIELDED, WARP_SPINNING, WARP_PAUSED, WARP_FAULTED };

/* Whether the init check answers for the definedness of what the running op reads and writes. */
enum following { NOT_FOLLOWED, FOLLOWED, ON_TRIAL /* and the op must leave memory alone */ };

/* The register file follows this header. */
struct warp {
    alignas(ROW_BYTES) uint32_t active; /* the running path */
    uint32_t idle;                      /* live lanes outside it */
    uint32_t live;
    int32_t fuel;             /* loop iterations and calls left before others get a turn */
    const struct op *rejoin;  /* the lowest ready path, or NO_REJOIN */
    const struct op *stop_at; /* while compiled code calls a handler: the op after it */
    const struct native_host *native_host;
    const struct native_code *native_code; /* NULL until it has been seen to exist */
    struct block *block;
    struct launch *launch;
    uint8_t *shared, *bounds_caches; /* the block's */
    uint32_t index;                  /* in the block */
    uint32_t ready_count, waiting_count;
    enum warp_state state;
    bool arrived; /* counted at a barrier */
    bool has_met; /* all its lanes were at a collective since an observer last cleared this */

    /* As a path last reached a barrier: where the latest of the others stood, and the block's outside_events.
     */
    const struct op *absent_at;
    uint64_t events_at_barrier;

    /* warp_note_poll */
    bool polled;
    uint32_t repeats, looping_turns;
    uint32_t last_poll[8];

    /* definedness.h */
    bool shadowed;
    enum following following;
    const struct op *side_exit;
    struct marks *marks;        /* the block's; NULL if values are not followed */
    struct warp_shadow *shadow; /* the tool's */

    struct lane_stack *stacks;    /* one for each lane, or NULL until needed */
    struct path ready[WARP_SIZE]; /* by falling address */
    struct path waiting[WARP_SIZE];
};

#define NO_REJOIN ((const struct op *)UINTPTR_MAX)

enum { FUEL_PER_TURN = 4096, CYCLES_PER_FUEL = 8, REPEATS_OF_A_SPIN = 8 };

static inline uint32_t *row(const struct warp *warp, uint32_t at)
{
    return (uint32_t *)((uintptr_t)warp + at);
}
static inline uint32_t predicate(const struct warp *warp, uint32_t at) { return *row(warp, at); }

static inline uint64_t pair(const struct warp *warp, uint32_t low, uint32_t high, uint32_t lane)
{
    return (uint64_t)row(warp, high)[lane] << 32 | row(warp, low)[lane];
}

static inline void set_predicate(struct warp *warp, uint32_t at, uint32_t truth, uint32_t lanes)
{
    *row(warp, at) = (predicate(warp, at) & ~lanes) | (truth & lanes);
}

static inline void fill_row(struct warp *warp, uint32_t at, uint32_t word, uint32_t lanes)
{
    uint32_t *to = row(warp, at);
    if (lanes == ALL_LANES) {
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            to[lane] = word;
        return;
    }
    EACH_LANE (lane, lanes)
        to[lane] = word;
}

void warp_add_ready(struct warp *warp, const struct op *at, uint32_t lanes);
/* No path is ready: those that stood aside become so, for the warp's next turn. */
void warp_end_turn(struct warp *warp);

/* The running path has been disposed of: picks the next. */
static inline const struct op *warp_switch(struct warp *warp)
{
    if (!warp->ready_count) {
        warp->active = 0;
        warp_end_turn(warp);
        return NULL;
    }
    const struct path *path = &warp->ready[--warp->ready_count];
    warp->active = path->lanes;
    warp->idle = warp->live & ~path->lanes;
    warp->rejoin = warp->ready_count ? path[-1].at : NO_REJOIN;
    return path->at;
}

/* Puts the running path at `to`, and picks the next. */
const struct op *warp_reschedule(struct warp *warp, const struct op *to);

static inline const struct op *warp_jump(struct warp *warp, const struct op *to)
{
    return __builtin_expect(to < warp->rejoin, true) ? to : warp_reschedule(warp, to);
}

/* Sends the lanes in `taken` to one op and the rest of the running path to another. */
const struct op *warp_diverge(struct warp *warp, uint32_t taken, const struct op *if_taken,
                              const struct op *if_not);

/* Stops the warp, to go on at `at` when it next runs. */
const struct op *warp_suspend(struct warp *warp, const struct op *at, enum warp_state state);

/* Out of fuel, with the running path about to run `at`: gives others a turn. */
const struct op *warp_yield(struct warp *warp, const struct op *at);

/* The running path waits at `op`. */
void warp_wait(struct warp *warp, const struct op *op, enum wait wait);
/* These waiting lanes go on after their op. */
void warp_release(struct warp *warp, uint32_t lanes);

/* A read that a thread could be waiting on. One that keeps giving the same digest is a spin. */
void warp_note_poll(struct warp *warp, const struct op *op, uint32_t digest);
/* The warp has said that it is waiting. */
void warp_note_spin(struct warp *warp);

struct lane_stack *warp_stack(struct warp *warp, uint32_t lane);

#endif
