/* What CUDA promises about the order of work, for the race check. The queue knows only what is still pending,
 * so this keeps what finished work has left behind: in each queue, marker and group, and for the host.
 *
 * All host threads count as one, since their own locks are out of sight. */
#ifndef RUNTIME_QUEUE_STREAM_ORDER_H
#define RUNTIME_QUEUE_STREAM_ORDER_H

#include "emu/work.h"
#include "runtime/queue/queue.h"

/* Before any work is submitted. Without it, no operation has a `work`. */
void stream_order_start(struct emu_engine *engine);
bool stream_order_is_kept(void);

/* Does nothing unless order is kept. */
void stream_order_observe(const struct emu_host_event *event);

static inline bool operation_is_opaque(const struct operation *operation)
{
    return operation->start && operation->role == OPERATION_OPAQUE;
}

struct emu_work *stream_order_new_work(const struct operation *operation);
/* For what a queue or a marker has kept, or NULL. */
void stream_order_free(struct emu_predecessors *kept);
/* Makes it follow all work that has started, finished or not. */
void stream_order_follow_all(struct operation *operation);

/* The rest need the queue's lock. */

/* Each makes an operation follow what has finished there; the first, also what the host has waited for. */
void stream_order_follow_queue(struct operation *operation, const struct queue *queue);
void stream_order_follow_marker(struct operation *operation, const struct marker *marker);
void stream_order_follow_group(struct operation *operation, const struct queue_group *group);
void stream_order_follow_finished(struct operation *operation);

/* Adds what the host has waited for. */
void stream_order_add_known(struct emu_predecessors *set);

/* Just before it becomes the last of the queue. */
void stream_order_append(struct operation *operation, struct queue *queue);

/* Passes on what it has come to follow, and frees its `work`. */
void stream_order_retire(struct operation *operation);

/* Each makes all later work follow what the host has now seen to be finished. */
void stream_order_begin_opaque(const struct operation *operation);
void stream_order_tell_host_of_queue(const struct queue *queue);
void stream_order_tell_host_of_marker(const struct marker *marker);

#endif
