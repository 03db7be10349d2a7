/* What the files behind target.h share. */
#ifndef DEBUGGER_STATE_H
#define DEBUGGER_STATE_H

#include "debugger/history.h"
#include "debugger/target.h"
#include "emu/api/debug.h"

#define NO_TIME UINT64_MAX

enum { MOST_DEVICES = 16 };

/* One thread of a resident block. */
struct lane {
    struct resident *resident; /* NULL if there is no such thread */
    struct warp *warp;
    uint32_t index;
};

struct frame {
    struct debug_frame is;
    const struct debug_function *function;
    const struct insn *insn;
    const uint32_t *saved; /* its registers, if a recursive call has their rows */
};

/* The thread that was last looked at. */
struct thread_view {
    bool valid;
    struct debug_thread thread;
    struct lane lane;
    struct debug_thread_state state;
    ARRAY(struct frame) frames;
};

/* The request that is being carried out. */
struct active_request {
    struct debug_request request;
    struct lane focus;
    bool passed;              /* the focus has begun a statement since */
    uint64_t statements_left; /* before DEBUG_CATCH_UP gives up */

    /* The turn under way. */
    struct resident *resident;
    const struct insn *statement; /* where the running path is */
    bool has_fuel, irreversible;
    uint32_t effect_lanes; /* that are in a statement whose writes are found by comparing */
    int32_t fuel;
    uint64_t pause_at;

    /* replay_go_back */
    enum { RUN_FORWARD, RUN_SEARCH, RUN_SEEK } phase;
    uint64_t horizon, found_at;
    struct debug_stop found;
};

/* Of what a watchpoint covers. Only shared memory has more than the first. */
struct watch_digests {
    uint64_t by_rank[MOST_CLUSTER_BLOCKS];
};

struct debug_target {
    struct observer observer;
    pthread_mutex_t lock; /* held through each turn */
    pthread_cond_t resumed;
    _Atomic uint32_t queued; /* threads that want the lock */
    _Atomic bool interrupted, detached, stopped;
    bool parked; /* the engine's thread is waiting at a stop */
    int stop_file;

    /* host_events.c */
    pid_t process;
    int event_pipe[2];
    struct host_event *event; /* being served, or NULL */
    _Atomic uint32_t host_stops;
    _Atomic bool has_watchpoints;
    _Atomic pid_t turn_thread; /* the engine's, while it holds the lock; else 0 */

    const struct emu_device *devices[MOST_DEVICES];
    _Atomic uint32_t device_count;

    int interrupter_file;
    bool (*wants_stop)(void *self);
    void *interrupter;

    ARRAY(struct debug_image *) images;
    ARRAY(struct image_place) expected;
    uint64_t next_code;
    struct map functions; /* by program and PTX function */
    const struct routine *last_routine;
    const struct debug_function *last_function;

    resident_list residents;
    struct map by_block;

    struct active_request run;
    ARRAY(struct debug_breakpoint) breakpoints;
    ARRAY(struct debug_watchpoint) watchpoints;
    ARRAY(struct watch_digests) digests;
    struct debug_stop pending, stop;
    struct text report;

    /* A finding's lanes are shown where it happened, though they may have gone on a little. */
    struct {
        const struct warp *warp;
        const struct insn *insn;
        uint32_t lanes;
    } pinned;

    struct thread_view view;
    struct history history;
};

/* target.c */
void target_enter(struct debug_target *target);
void target_leave(struct debug_target *target);
/* On the engine's thread: hands over the pending stop, and waits for the next request. */
void target_report(struct debug_target *target);
/* The count of devices if it is not listed. */
uint32_t device_number(const struct debug_target *target, const struct emu_device *device);

/* residents.c */
struct resident *resident_of(const struct debug_target *target, const struct block *block);
void residents_add(struct debug_target *target, struct block *block);
void residents_remove(struct debug_target *target, const struct block *block);
/* To those at the start of the segment. */
void residents_restore(struct debug_target *target, const struct segment *segment);

/* host_events.c. With the lock held, the first deals with events until one leaves a stop in `stop`. */
bool host_events_serve(struct debug_target *target);
void host_events_on_program(void *self, struct emu_program *program, enum program_event event);
void host_events_after_operation(void *self, const struct emu_host_operation *operation);
void host_events_on_finding(void *self, const struct finding *finding);

/* images.c */
const struct debug_image *images_add(struct debug_target *target, const struct emu_program *program,
                                     const struct ptx_module *module);
/* One of the program's images, which is no longer listed; NULL after the last. */
struct debug_image *images_take(struct debug_target *target, const struct emu_program *program);
void images_free(struct debug_target *target, struct debug_image *image);
const struct debug_function *function_of(struct debug_target *target, const struct warp *warp,
                                         const struct insn *insn);

/* thread.c */
struct lane find_lane(const struct debug_target *target, struct debug_thread thread);
struct debug_thread name_lane(const struct resident *resident, const struct warp *warp, uint32_t lane);
const struct thread_view *view_of(struct debug_target *target, struct debug_thread thread);
/* The request's if it is there; else the first of the oldest block, or none. */
struct debug_thread some_thread(const struct debug_target *target);

/* memory.c */
const struct placement *placement_in(const struct emu_kernel *kernel, const struct ptx_variable *variable);
/* Gives the variables of a function that the running path enters the value that shows as unassigned. */
void unassign_variables(struct warp *warp, const struct routine *routine);

/* stops.c: decides where to stop. */
void stops_begin(struct debug_target *target, const struct debug_request *request);
/* After the state has been put back. */
void stops_forget(struct debug_target *target);
void stops_after_turn(struct debug_target *target, struct warp *warp);
bool stops_on_statement(void *self, struct warp *warp, const struct insn *insn);
/* A search only notes the stop, as belonging to the statement that began at `time`. */
void stops_note(struct debug_target *target, uint64_t time, struct debug_stop stop);
/* The focus if it is among the lanes, and else the first. */
struct debug_thread stops_choose_thread(const struct debug_target *target, const struct warp *warp,
                                        uint32_t lanes);
void stops_on_finding(void *self, struct warp *warp, const struct op *op, uint32_t lanes,
                      const struct finding *finding);

/* watch.c */
void watch_begin(struct debug_target *target);
void watch_before_effect(struct debug_target *target, const struct warp *warp, uint32_t lanes);
void watch_after_statement(struct debug_target *target, const struct warp *warp);
void watch_on_access(void *self, const struct warp_access *access);
bool watch_on_located_access(void *self, const struct located_access *located);

/* replay.c. The first repeats one event of the history, or its part before a stop. */
void replay_go_on(struct debug_target *target);
void replay_go_back(struct debug_target *target);

static inline bool can_run(const struct warp *warp) { return warp->block->runnable >> warp->index & 1; }

/* turns.c: decides which warp runs. */
void turns_run_warp(struct debug_target *target, struct warp *warp, uint64_t pause_at);
bool turns_take(void *self, struct warp *offered);
/* Reports any pending stop and carries out requests, until one needs the present to move on. Returns whether
 * there was a stop. */
bool turns_serve(struct debug_target *target);
void turns_on_stall(void *self, struct block *block);

#endif
