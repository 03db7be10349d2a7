/* Tools and debuggers watch the engine through this interface, one event per warp.
 *
 * Events come from ops that are put into a kernel's code only when someone listens, so that off is absent.
 * They arrive on the engine's threads; those of one block always on the same one. */
#ifndef EMU_STATE_OBSERVER_H
#define EMU_STATE_OBSERVER_H

#include "emu/host_event.h"
#include "emu/state/address.h"
#include "emu/state/block.h"
#include "emu/work.h"

struct buffer;
struct tensor_access;

/* About to happen, and not yet checked. The instruction gives kind, size, order and scope. */
struct warp_access {
    struct warp *warp;
    const struct insn *insn;
    uint32_t lanes;
    uint64_t addresses[WARP_SIZE]; /* generic. A lane that is not running has that of the first that is */
    const struct op *op;
};

/* Those lanes of an access that are allowed, and lie within one buffer or variable. */
struct located_access {
    struct warp *warp;
    const struct op *op;
    uint32_t lanes;
    enum intent intent;
    enum ptx_space space; /* global, shared or local */
    bool uniform;         /* the lanes have one address */
    bool consecutive;     /* all 32 are there, each with the element after the last's */
    bool is_compiled;     /* the warp's rows are stale, so a tool that needs them must decline */
    uint64_t size;
    /* A lane is at `base` from the origin, plus its entry of `offsets` or, if that is NULL, lane * stride. */
    uint64_t base, stride;
    const uint32_t *offsets;
    uint64_t lowest, end;  /* all that it touches lies between these; `lowest` is aligned as it is */
    uint64_t origin;       /* the address at which the buffer or the window starts */
    uint8_t *bytes;        /* where the host has that, unless it is local */
    struct buffer *buffer; /* if it is global */
    uint32_t rank;         /* of the block whose memory it is, unless it is global */
    struct access_shortcut **shortcut; /* where an observer may leave one (observed_access.h); or NULL */
};

static inline uint64_t offset_of_lane(const struct located_access *access, uint32_t lane)
{
    return access->base + (access->offsets ? access->offsets[lane] : lane * access->stride);
}

static inline uint64_t address_of_lane(const struct located_access *access, uint32_t lane)
{
    return access->origin + offset_of_lane(access, lane);
}

static inline bool is_mbarrier_access(const struct located_access *access)
{
    return access->intent == INTENT_ATOMIC && access->space == PTX_SHARED && !is_access(access->op->insn);
}

enum sync_kind {
    SYNC_FENCE,
    /* The lanes have met at a collective whose mask is `members`. Where that is all of them, the warp's
     * `has_met` may be set instead. */
    SYNC_WARP,
    SYNC_BLOCK,          /* all live warps leave a barrier; stands for their events of the next two kinds */
    SYNC_BARRIER_ARRIVE, /* the lanes have reached block barrier `barrier` */
    SYNC_BARRIER_LEAVE,  /* which has now completed */
    /* At `mbarrier`; if that is NULL, at the cluster's barrier. */
    SYNC_PHASE_ARRIVE,
    SYNC_PHASE_END,
    SYNC_PHASE_PASS,     /* the lanes have seen that a phase is over */
    SYNC_COPY_SIGNALS,   /* the copy that a lane is about to issue will signal it */
    SYNC_COPIES_TRACKED, /* so will the lanes' copies so far that could join a group */
    SYNC_COPIES_LAND,    /* all that were to signal it have */
    /* In the lanes' queues of the kind `barrier`. */
    SYNC_GROUP_COMMIT,
    SYNC_GROUP_WAIT, /* for all groups but the latest `kept` */
    /* Of wgmma. */
    SYNC_PRODUCTS_COMMIT,
    SYNC_PRODUCTS_WAIT, /* for all groups but the latest `kept` */
    /* Of tcgen05. */
    SYNC_PRODUCTS_TRACKED, /* what the lane has issued so far will signal `mbarrier` */
    SYNC_PRODUCTS_LAND,    /* the warp's earliest such commit arrives there, while any warp runs */
    SYNC_TENSOR_ORDER,     /* a wait or a fence */
    /* griddepcontrol. */
    SYNC_DEPENDENTS_MAY_START,
    SYNC_PREREQUISITE_WAIT,
    SYNC_CHILD_LAUNCH, /* a lane submits a kernel, which will have `child_index` */
};

struct warp_sync {
    enum sync_kind kind;
    struct warp *warp;
    const struct insn *insn;
    uint32_t lanes, barrier;
    union {
        const uint8_t *mbarrier; /* where the host has it */
        uint32_t kept, members;
        size_t child_index;
    };
};

enum block_event { BLOCK_BEGINS, BLOCK_ENDS };
enum program_event { PROGRAM_LOADED, PROGRAM_UNLOADING };

/* Any function may be NULL. */
struct observer {
    void *self;
    bool needs_one_worker;
    bool needs_order;   /* the host must say which work follows which (work.h) */
    bool needs_aliases; /* it protects the host's view of pinned and managed memory: see buffer_has_alias */

    /* Kernels */

    /* Before its first block. */
    void (*on_launch_begin)(void *self, struct launch *launch);
    /* None of its blocks is running. Perhaps it never began. */
    void (*on_launch_end)(void *self, struct launch *launch);
    /* The blocks of a cluster begin together, by rank. */
    void (*on_block)(void *self, struct block *block, enum block_event event);
    /* A load, store or atomic. */
    void (*on_access)(void *self, const struct warp_access *access);
    /* Any instruction is about to touch global, shared or local memory. Returns true, unless it declines an
     * access that `is_compiled`, which then comes again from the interpreter. */
    bool (*on_located_access)(void *self, const struct located_access *access);
    /* An instruction is about to touch tensor memory, or to issue an operation that will. */
    void (*on_tensor_access)(void *self, const struct tensor_access *access);
    /* The running path is about to run an INSN_EFFECT, whose sources can be read. */
    void (*on_effect)(void *self, struct warp *warp, const struct op *op);
    void (*on_sync)(void *self, const struct warp_sync *sync);
    /* The running path is about to start a PTX statement. True pauses the warp there, and the event comes
     * again when it next runs. Listening to this turns the optimiser off, so that every register can be read.
     */
    bool (*on_statement)(void *self, struct warp *warp, const struct insn *insn);
    /* A finding about these lanes, whose state is intact. If the warp is WARP_FAULTED, the launch fails. */
    void (*on_finding)(void *self, struct warp *warp, const struct op *op, uint32_t lanes,
                       const struct finding *finding);
    /* The process may be about to die. No block of any launch is running meanwhile. */
    void (*on_interrupt)(void *self, struct launch *launch);

    /* The host, on any of its threads */

    void (*on_program)(void *self, struct emu_program *program, enum program_event event);
    /* The host has been given this range of a buffer to read or write, outside any host operation. */
    void (*on_host_range)(void *self, const struct buffer *buffer, const struct emu_range *range);
    /* `id` is 0 unless the operation has a `work`. */
    void (*on_host_operation)(void *self, const struct emu_host_operation *operation, struct emu_work_id id);
    /* Its results are in memory. */
    void (*after_host_operation)(void *self, const struct emu_host_operation *operation);
    /* `id` is 0 except for an allocation that is reached, which counts as work. */
    void (*on_host_event)(void *self, const struct emu_host_event *event, struct emu_work_id id);
    /* The program has ended: time for a summary. */
    void (*on_finish)(void *self);
    /* The engine is being destroyed. */
    void (*destroy)(void *self);

    /* For one observer at most, which follows values that nothing wrote. */
    const struct definedness *definedness;

    /* For one observer at most, which then does the running: it is this warp's turn, and it may call
     * block_run_warp for any runnable warps of any blocks that have begun. Returns whether the warp should
     * count as spinning. It needs one worker. */
    bool (*take_turn)(void *self, struct warp *warp);
    /* No warp of the block could run, and the engine has released some or found a deadlock. */
    void (*on_stall)(void *self, struct block *block);

    /* The engine's. */
    uint32_t slot; /* its index in the `tool_state` of launches and blocks, which starts as NULL */
    struct observer *next;
};

/* Calls one function of each observer in a list that has it. */
#define NOTIFY(observers, event, ...)                                        \
    for (const struct observer *each = (observers); each; each = each->next) \
        if (each->event)                                                     \
    each->event(each->self, __VA_ARGS__)

/* Before any memory is allocated or kernel decoded. The latest to be added hears of an event first. */
void engine_add_observer(struct emu_engine *engine, struct observer *observer);
bool observers_need_aliases(const struct emu_engine *engine);
/* NULL if none of them watches kernels, which then run at full speed. */
const struct observer *kernel_observers(const struct emu_engine *engine);

handler exec_observe_effect, exec_observe_statement;
/* Does nothing after the first call for a launch. */
void observe_launch_begin(struct launch *launch);
void observe_block(struct block *block, enum block_event event);
void observe_sync(const struct warp_sync *sync);
/* For the kinds that are about an mbarrier or the cluster's barrier. */
void observe_phase(enum sync_kind kind, struct warp *warp, const struct op *op, uint32_t lanes,
                   const uint8_t *mbarrier);
/* Whether an instruction must reach just the bytes that it uses, piece by piece. */
bool extents_are_observed(const struct warp *warp);
void observe_launch_end(struct launch *launch);
void observe_stall(struct block *block);
void observe_program(struct emu_program *program, enum program_event event);
void observe_finding(struct warp *warp, const struct op *op, uint32_t lanes, const struct finding *finding);

#endif
