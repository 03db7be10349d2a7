/* The engine as a debugger sees it: threads, their frames, one flat memory, and a way to run to the next
 * stop. Threads are named by value and each request is complete in itself, so no engine state crosses here.
 *
 * One thread makes these calls, and the kernels stand still between them. Host code is not stopped, but waits
 * when it has something to report. */
#ifndef DEBUGGER_TARGET_H
#define DEBUGGER_TARGET_H

#include "base/text.h"
#include "debugger/image.h"

struct debug_target;

/* Indices count x fastest. A zeroed value is no thread. */
struct debug_thread {
    uint64_t launch, block;
    uint32_t index;
};

static inline bool is_same_thread(struct debug_thread a, struct debug_thread b)
{
    return a.launch == b.launch && a.block == b.block && a.index == b.index;
}

/* The engine must have no program yet, and will use one worker. The target starts stopped, and is never
 * freed. */
struct debug_target *debug_target_create(struct emu_engine *engine);

/* For the host's threads. The first returns once the target has been resumed, the others after the debugger
 * has heard, if it wants to. cudaErrorNotReady is a failure that is no error. */
void debug_await_start(struct debug_target *target);
void debug_announce_exit(struct debug_target *target, int status);
void debug_announce_failure(struct debug_target *target, const char *call, const char *error, bool is_error);

bool debug_is_stopped(const struct debug_target *target);

/* In the order of their numbers. One that is not announced is listed once it has a program. */
void debug_add_device(struct debug_target *target, const struct emu_device *device);

/* The debugger has symbols for a module at this place already, so that is where it goes if it is loaded. */
void debug_expect_image(struct debug_target *target, struct image_place place);

/* Looking */

/* NULL after the last. */
const struct gpu_model *debug_card(const struct debug_target *target, uint32_t device);

size_t debug_image_count(const struct debug_target *target);
const struct debug_image *debug_image(const struct debug_target *target, size_t index);
/* NULL if there is no code at the address. */
const struct debug_function *debug_function_at(const struct debug_target *target, uint64_t pc);

struct debug_block {
    uint64_t launch, index;
    uint32_t launch_number; /* on its device, from 1 */
    uint32_t grid[3], shape[3], thread_count;
    uint32_t resident_blocks; /* how many of its launch the card has room for */
    const char *kernel;       /* mangled */
    uint32_t device;
    const struct host_stack *launcher; /* or NULL */
};

/* The blocks that have begun and not ended, oldest first. False after the last. */
bool debug_block(const struct debug_target *target, size_t position, struct debug_block *block);

enum debug_status {
    DEBUG_GONE, /* its block has ended or not begun */
    DEBUG_ENDED,
    DEBUG_FAULTED,
    DEBUG_NEW, /* its warp has yet to run */
    DEBUG_READY,
    DEBUG_SPINNING,
    DEBUG_AT_BARRIER,
    DEBUG_AT_COLLECTIVE,
};

struct debug_thread_state {
    enum debug_status status;
    uint32_t lanes;   /* those of its warp that are in the same place */
    uint32_t barrier; /* DEBUG_AT_BARRIER */
    uint64_t result;  /* just after a call: its value, or the address of a structure */
};

struct debug_thread_state debug_thread_state(struct debug_target *target, struct debug_thread thread);

/* `pc` is half way into a statement that has begun. In a caller it is the return address. */
struct debug_frame {
    uint64_t pc, sp;
};

/* Level 0 is the innermost. False past the kernel, and for a thread that is gone. */
bool debug_frame(struct debug_target *target, struct debug_thread thread, size_t level,
                 struct debug_frame *frame);

/* Memory as that thread sees it, frames and built-in variables included (see image.h). Global memory needs no
 * thread. Each returns how many bytes it reached. A write erases the history, and reaches nothing in a past
 * that has other blocks than the present. */
size_t debug_read(struct debug_target *target, struct debug_thread thread, uint64_t address, void *bytes,
                  size_t size);
size_t debug_write(struct debug_target *target, struct debug_thread thread, uint64_t address,
                   const void *bytes, size_t size);

/* Whether a scalar in a register, or in shared or local memory, still has the bytes that those start with. */
bool debug_is_unassigned(struct debug_target *target, struct debug_thread thread, uint64_t address,
                         size_t size);

/* Detours. Each erases the history; or gives false, with a line in `problem`. */

struct debug_bytes {
    uint8_t *start;
    size_t size;
};

/* To a statement of the function whose frame has that stack pointer. The calls inside that one return at
 * once, the outermost with `result`. */
bool debug_move_thread(struct debug_target *target, struct debug_thread thread, struct debug_frame to,
                       struct debug_bytes result, struct text *problem);
/* Runs a function in that thread alone, past any breakpoints. Each argument fills whole words. */
bool debug_call(struct debug_target *target, struct debug_thread thread,
                const struct debug_function *function, struct debug_bytes arguments,
                struct debug_bytes result, struct text *problem);

/* Running */

/* Judged as the thread is about to start a statement. It may look at the target. NULL always holds. */
struct debug_condition {
    bool (*holds)(void *self, struct debug_thread thread);
    void *self;
};

struct debug_breakpoint {
    uint64_t pc;
    struct debug_condition condition;
};

enum debug_access { DEBUG_WRITE = 1, DEBUG_READ = 2 };

struct debug_watchpoint {
    uint64_t address, size;
    uint32_t accesses;         /* debug_access bits */
    const char *kernel;        /* shared memory is watched in every block of this one */
    struct debug_thread owner; /* of local memory or a frame */
};

static inline bool watchpoint_overlaps(const struct debug_watchpoint *watchpoint, uint64_t address,
                                       uint64_t size)
{
    return size && (address - watchpoint->address < watchpoint->size || watchpoint->address - address < size);
}

/* False if it is a read of a frame: registers are watched only for changes. Tensor memory is not watched. */
bool debug_make_watchpoint(struct debug_target *target, struct debug_thread thread, uint64_t address,
                           uint64_t size, uint32_t accesses, struct debug_watchpoint *watchpoint);

enum debug_motion {
    DEBUG_CONTINUE,
    DEBUG_STEP,       /* to the thread's next statement at which `arrived` holds */
    DEBUG_STEP_ALONE, /* one statement, without waiting for other warps to complete it */
    DEBUG_CATCH_UP,   /* starts the thread's block if need be, and runs the thread to where `arrived` holds,
                         or to just short of its end; gives up after a while */
};

enum debug_host_stop { DEBUG_AT_HOST_FINDING = 1, DEBUG_AT_FAILED_CALL = 2, DEBUG_AT_UNREADY_CALL = 4 };
enum debug_launch_stop { DEBUG_AT_OWN_LAUNCH = 1, DEBUG_AT_LIBRARY_LAUNCH = 2 };

struct debug_request {
    enum debug_motion motion;
    bool reverse;
    struct debug_thread thread; /* runs before all others */
    bool stay;                  /* only `thread` stops at breakpoints; every step does so */
    bool whole_warp;            /* the last stop stands for all the lanes that were there */
    struct debug_condition arrived;
    const struct debug_breakpoint *breakpoints;
    const struct debug_watchpoint *watchpoints;
    size_t breakpoint_count, watchpoint_count;
    uint32_t host_stops, launch_stops; /* bits of those enumerations */
    const char *entered_kernel;        /* a mangled name, whose next launch stops too; or NULL */
};

enum debug_reason {
    DEBUG_NO_STOP,
    DEBUG_STEPPED,
    DEBUG_BREAKPOINT,
    DEBUG_WATCHPOINT, /* after the access; or before it, in reverse */
    DEBUG_FINDING,
    DEBUG_LAUNCHED, /* in the first thread of a launch to start */
    DEBUG_CALL_FAILED,
    DEBUG_INTERRUPTED,
    DEBUG_THREAD_ENDED,
    DEBUG_HISTORY_BEGINS,
    DEBUG_HISTORY_LOST, /* a replay went another way, as when a kernel reads what the host is changing */
    DEBUG_IMAGE_LOADED,
    DEBUG_IMAGE_UNLOADING,
    DEBUG_EXITED,
};

/* Pointers last until the next request. */
struct debug_stop {
    enum debug_reason reason;
    struct debug_thread thread;
    int host_thread; /* its id, if the stop is the host's and so has no `thread` */
    size_t point;    /* the index of the breakpoint or watchpoint */
    enum finding_kind finding;
    const char *report;
    const struct debug_image *image;
    int status;
};

/* `wants_stop` is asked as a request starts, and whenever `file` can be read while it runs. */
void debug_set_interrupter(struct debug_target *target, int file, bool (*wants_stop)(void *self), void *self);

struct debug_stop debug_resume(struct debug_target *target, const struct debug_request *request);

/* Lets the program run to its end. */
void debug_detach(struct debug_target *target);

#endif
