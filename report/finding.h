/* What went wrong, as a value; and the log that prints and records it. */
#ifndef REPORT_FINDING_H
#define REPORT_FINDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum finding_kind {
    FINDING_OUT_OF_BOUNDS,
    FINDING_USE_AFTER_FREE,
    FINDING_MISALIGNED,
    FINDING_INVALID_ADDRESS,
    FINDING_INVALID_FREE,
    FINDING_STACK_OVERFLOW,
    FINDING_ASSERT,
    FINDING_TRAP,
    FINDING_BARRIER_DIVERGENCE,
    FINDING_WARP_MASK,
    FINDING_DEADLOCK,
    FINDING_RACE,
    FINDING_UNINITIALIZED,
    FINDING_NUMERIC,
    FINDING_LEAK,
    FINDING_UNSUPPORTED,
    FINDING_LAUNCH_LIMIT,
    FINDING_API_ERROR,
    FINDING_INCOMPLETE, /* some of the program was not run, or not checked as asked */
    FINDING_MISMATCH,   /* a result is not the expected or the recorded one */
};

enum { FINDING_KIND_COUNT = FINDING_MISMATCH + 1 };

enum finding_severity { FINDING_ERROR, FINDING_WARNING };

/* The return addresses of a host thread. Interned and immortal, so equal stacks are one pointer, and cheap
 * enough to take at every allocation: names and lines are looked up only when one is reported. */
struct host_stack;
const struct host_stack *host_stack_capture(void);
/* Quicker, for it takes only the Python frames if those can be read. */
const struct host_stack *host_stack_capture_python(void);
/* Between these, this thread's stack counts as what host_stack_capture_python gave at first. They nest. */
void host_stack_pin(void);
void host_stack_unpin(void);
/* The name of NVIDIA's library (library_code.h) that the thread was in, or NULL. Such a stack starts at the
 * call that the program made. `stack` may be NULL. */
const char *host_stack_library(const struct host_stack *stack);
/* Whether both are inside a call of a library's that the program makes from one place. */
bool host_stacks_share_library_call(const struct host_stack *a, const struct host_stack *b);

/* Device code. `in_ptx`: there is no line information, so file and line point into the PTX. */
struct finding_frame {
    const char *function; /* mangled or plain */
    const char *file;
    uint32_t line, column;
    bool inlined, in_ptx;
};

/* The innermost frame in the user's own code; failing that the innermost with a source line, or the first. */
const struct finding_frame *finding_user_frame(const struct finding_frame *frames, size_t count);

/* The stride is in elements. */
struct finding_axis {
    int64_t size, stride;
};

/* What a framework keeps in a buffer. */
struct finding_tensor {
    char type[24]; /* "float32" */
    uint32_t element_bytes, rank;
    struct finding_axis axes[];
};

/* The memory that an address belongs to, or comes closest to. The log words the distance. */
struct finding_buffer {
    const char *noun; /* "buffer", "managed buffer", "shared variable", "device heap block" */
    const char *name; /* a variable's, mangled or plain; or NULL */
    uint64_t start, size;
    const struct finding_tensor *tensor; /* or NULL */
    uint32_t argument;                   /* the kernel argument that points into it, from 1; or 0 */
    bool freed;
    const struct host_stack *allocated_on_host, *freed_on_host;        /* or NULL */
    const struct finding_frame *allocated_on_device, *freed_on_device; /* or NULL */
};

struct finding_operand {
    const char *name, *value;
};

/* The earlier of two accesses that race, or the use that an undefined value reaches. */
struct finding_other {
    const char *access; /* "write", "read by cudaMemcpyAsync" */
    const char *kernel; /* mangled or plain; NULL for a call of the host's, which has no block and thread */
    const struct finding_frame *frames;
    size_t frame_count;
    const struct host_stack *host; /* its place, if it has no device frames or this is a library's call */
    uint32_t block[3], thread[3];
    bool thread_is_unknown; /* though it has a kernel */
};

/* Pointers are borrowed for the call. All but kind, severity and message may be left zero. */
struct finding {
    enum finding_kind kind;
    enum finding_severity severity;
    const char *message; /* "out-of-bounds write of 4 bytes": the log adds " in KERNEL" */
    const char *kernel;  /* mangled or plain */
    const char *detail;  /* further lines of explanation */

    const struct finding_frame *frames; /* innermost first */
    size_t frame_count;
    const struct host_stack *host; /* its place, if it has no device frames or this is a library's call */

    uint64_t thread_count; /* how many did it; block and thread name the first */
    uint32_t block[3], thread[3];

    const char *space; /* "global", "shared", ...: set when there is an address */
    uint64_t address, access_size;
    const struct finding_buffer *buffer;
    const struct finding_other *other;

    const char *instruction; /* PTX text */
    const struct finding_operand *operands;
    size_t operand_count;

    bool is_printed_by_reporter; /* so the log only records it */
};

/* Once for each thread, or once for a call. */
static inline uint64_t finding_count(const struct finding *finding)
{
    return finding->thread_count ? finding->thread_count : 1;
}

struct finding_log;

/* Prints to stderr, and records for the `ptxemu` command as the environment directs. */
struct finding_log *finding_log_from_environment(void);
/* Hands each new finding to a function and does nothing else. */
struct finding_log *finding_log_with_listener(void (*listener)(void *self, const struct finding *finding),
                                              void *self);
/* Also hands each new finding that is not suppressed to this function, after it has been printed and with no
 * lock of the log's held. */
void finding_log_watch(struct finding_log *log, void (*watcher)(void *self, const struct finding *finding),
                       void *self);
/* From now on, what has been reported before counts as new. */
void finding_log_forget(struct finding_log *log);
void finding_log_destroy(struct finding_log *log);

/* Safe from any thread. A mistake (identity.h) is passed on once, and its repeats are counted. */
void finding_report(struct finding_log *log, const struct finding *finding);

/* Around a fork, so that the child does not inherit a log that is in use. */
void finding_log_hold(struct finding_log *log);
void finding_log_release(struct finding_log *log);

const char *finding_kind_name(enum finding_kind kind);
const char *finding_kind_meaning(enum finding_kind kind); /* one sentence */
const char *finding_severity_name(enum finding_severity severity);

#endif
