/* The order of asynchronous work. An operation waits for those that it depends on, and is then started by
 * whichever thread made it ready: its submitter, or the one that finished the last of them. No thread
 * belongs to a stream. Every call is safe from any thread. */
#ifndef RUNTIME_QUEUE_QUEUE_H
#define RUNTIME_QUEUE_QUEUE_H

#include <stdbool.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "emu/host_event.h"

enum queue_kind {
    QUEUE_LEGACY,   /* waits for its group's blocking queues, and they for it */
    QUEUE_BLOCKING, /* an ordinary stream, or a thread's default one */
    QUEUE_INDEPENDENT,
};

/* The work of one stream. */
struct queue {
    struct queue_group *group;
    enum queue_kind kind;
    struct operation *last; /* NULL when idle */
    LIST_ENTRY(queue) among_all, in_group, since_legacy;
    bool is_since_legacy, released;
    /* Its work is part of another queue's, which a barrier may be waiting for; so barriers do not hold it. */
    bool is_nested;
    struct emu_predecessors *finished; /* see stream_order.h */
    uint64_t last_serial;              /* that of its latest operation's work */
};

/* The queues of one context. A zeroed value has none. */
struct queue_group {
    LIST_HEAD(, queue) busy;
    /* The blocking queues with pending work that came after `last_legacy`, which already follows the rest. */
    LIST_HEAD(, queue) since_legacy;
    struct operation *last_legacy, *last_barrier;
    struct queue deferred;
    struct emu_predecessors *finished[QUEUE_INDEPENDENT + 1]; /* in the queues of each kind */
};

/* A place in a queue, and when work got there. A zeroed value was never recorded. */
struct marker {
    struct operation *pending;
    uint64_t reached_ns;
    struct emu_predecessors *finished;
};

/* What an operation means to the race check. */
enum operation_role {
    OPERATION_OPAQUE,  /* it may signal the host or wait for anything, as a callback can */
    OPERATION_CHECKED, /* a launch or a copy that the host does not wait for */
    OPERATION_AWAITED, /* a host thread goes on when it has finished */
};

/* The first member of something from malloc, which is freed when it finishes. Zero all but `start`,
 * `role` and `operands`. */
struct operation {
    /* Runs without a lock and must not wait for other work. True if that was all; otherwise
     * operation_finish must follow, from any thread. NULL does nothing. */
    bool (*start)(struct operation *operation);
    enum operation_role role;
    bool may_start_early;              /* a card could start it beside the launch before it */
    struct emu_work *work;             /* NULL unless races are checked */
    struct emu_work_operands operands; /* of a launch, a copy or a routine */
    struct queue *queue;
    struct marker *marker;
    size_t unfinished_predecessors;
    ARRAY(struct operation *) successors;
    struct operation *next; /* in a list of those that are ready; once started, its owner's to use */
};

struct queue *queue_create(struct queue_group *group, enum queue_kind kind);
/* Its remaining work still runs. */
void queue_release(struct queue *queue);

void queue_submit(struct queue *queue, struct operation *operation);
/* These start an operation when the work submitted so far is done. It holds up only the host's later waits.
 */
void queue_after_group(struct queue_group *group, struct operation *operation);
void queue_after_all(struct operation *operation);
/* As queue_after_group, but it holds up all the group's later work too. */
void queue_barrier(struct queue_group *group, struct operation *operation);
void operation_finish(struct operation *operation);

/* Waits for this thread's turn in the queue, and holds up later work until operation_finish. */
struct operation *queue_take_turn(struct queue *queue);

/* Whether new work would start at once. */
bool queue_is_idle(const struct queue *queue);
/* The same, for a program that asks: it may then count on the work being done. */
bool queue_query(const struct queue *queue);
/* These wait for the work submitted so far. */
void queue_wait(const struct queue *queue);
void queue_wait_for_group(const struct queue_group *group);
void queue_wait_for_all(void);
/* A wait that the program cannot count on. Adds to `known` what it has waited for by itself. */
void queue_wait_for_all_unseen(struct emu_predecessors *known);
/* Also waits for whatever that work submits. */
void queue_drain(void);
/* How many operations are free to start, or have started, and have not finished. */
size_t queue_running_count(void);

/* Moves the marker to the end of the queue. Whatever waits for its old place still does. */
void marker_record(struct marker *marker, struct queue *queue);
/* Later work in the queue waits for the marker's present place. */
void queue_follow(struct queue *queue, const struct marker *marker);
void marker_wait(const struct marker *marker);
/* A wait that the program cannot count on, and so orders nothing for the race check. */
void marker_wait_unseen(const struct marker *marker);
/* False while it is pending. The time is 0 if it was never recorded. */
bool marker_reached(const struct marker *marker, uint64_t *nanoseconds);
/* The same, for a program that asks. */
bool marker_query(const struct marker *marker, uint64_t *nanoseconds);
/* Must come before its memory is freed. */
void marker_forget(struct marker *marker);

#endif
