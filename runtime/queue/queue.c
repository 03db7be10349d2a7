#include "runtime/queue/queue.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#include "emu/emu.h"
#include "runtime/queue/stream_order.h"

enum { NANOSECONDS_PER_SECOND = 1000000000 };

/* Guards every queue, marker and dependency. Events join queues of any device, so there is one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, queue) busy_queues;
static size_t running_count;

/* Operations that nothing holds back any more, in the order in which they became so. */
struct ready_list {
    struct operation *first, *last;
};

/* An operation whose start wakes a host thread. */
struct gate {
    struct operation operation;
    sem_t opened;
};

static uint64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* With the lock held */

static void depend(struct operation *operation, struct operation *predecessor)
{
    if (!predecessor)
        return;
    ARRAY_PUSH(predecessor->successors, operation);
    operation->unfinished_predecessors++;
}

static void depend_on_queue(struct operation *operation, const struct queue *queue)
{
    const struct queue *other;
    depend(operation, queue->last);
    if (!queue->is_nested)
        depend(operation, queue->group->last_barrier);
    if (queue->kind == QUEUE_BLOCKING)
        depend(operation, queue->group->last_legacy);
    if (queue->kind == QUEUE_LEGACY)
        LIST_FOREACH (other, &queue->group->since_legacy, since_legacy)
            depend(operation, other->last);
    if (operation->work)
        stream_order_follow_queue(operation, queue);
}

static void depend_on_group(struct operation *operation, const struct queue_group *group)
{
    const struct queue *queue;
    LIST_FOREACH (queue, &group->busy, in_group)
        depend(operation, queue->last);
    if (operation->work)
        stream_order_follow_group(operation, group);
}

static void depend_on_all(struct operation *operation)
{
    const struct queue *queue;
    LIST_FOREACH (queue, &busy_queues, among_all)
        depend(operation, queue->last);
    if (operation->work)
        stream_order_follow_finished(operation);
}

static void depend_on_marker(struct operation *operation, const struct marker *marker)
{
    depend(operation, marker->pending);
    if (operation->work && !marker->pending)
        stream_order_follow_marker(operation, marker);
}

static void free_queue(struct queue *queue)
{
    stream_order_free(queue->finished);
    free(queue);
}

static void set_since_legacy(struct queue *queue, bool is_since)
{
    if (is_since && !queue->is_since_legacy)
        LIST_INSERT_HEAD(&queue->group->since_legacy, queue, since_legacy);
    if (!is_since && queue->is_since_legacy)
        LIST_REMOVE(queue, since_legacy);
    queue->is_since_legacy = is_since;
}

static void append(struct queue *queue, struct operation *operation)
{
    struct queue_group *group = queue->group;
    depend_on_queue(operation, queue);
    if (operation->work)
        stream_order_append(operation, queue);
    if (!queue->last) {
        LIST_INSERT_HEAD(&busy_queues, queue, among_all);
        LIST_INSERT_HEAD(&group->busy, queue, in_group);
    }
    queue->last = operation;
    operation->queue = queue;
    running_count += operation->unfinished_predecessors == 0;
    set_since_legacy(queue, queue->kind == QUEUE_BLOCKING);
    if (queue->kind == QUEUE_LEGACY) {
        group->last_legacy = operation;
        while (!LIST_EMPTY(&group->since_legacy))
            set_since_legacy(LIST_FIRST(&group->since_legacy), false);
    }
}

static void become_idle(struct queue *queue)
{
    LIST_REMOVE(queue, among_all);
    LIST_REMOVE(queue, in_group);
    set_since_legacy(queue, false);
    if (queue->group->last_legacy == queue->last)
        queue->group->last_legacy = NULL;
    queue->last = NULL;
    if (queue->released)
        free_queue(queue);
}

static void detach(struct marker *marker)
{
    if (marker->pending)
        marker->pending->marker = NULL;
    marker->pending = NULL;
}

static void push_ready(struct ready_list *ready, struct operation *operation)
{
    operation->next = NULL;
    if (ready->first)
        ready->last->next = operation;
    else
        ready->first = operation;
    ready->last = operation;
}

/* Starting and finishing */

static void retire(struct operation *operation, struct ready_list *ready)
{
    pthread_mutex_lock(&lock);
    if (operation->work)
        stream_order_retire(operation);
    if (operation->marker) {
        operation->marker->reached_ns = now_ns();
        detach(operation->marker);
    }
    if (operation->queue) {
        running_count--;
        if (operation->queue->group->last_barrier == operation)
            operation->queue->group->last_barrier = NULL;
        if (operation->queue->last == operation)
            become_idle(operation->queue);
    }
    for (size_t i = 0; i < operation->successors.count; i++) {
        struct operation *successor = operation->successors.items[i];
        if (--successor->unfinished_predecessors == 0) {
            running_count += successor->queue != NULL;
            push_ready(ready, successor);
        }
    }
    pthread_mutex_unlock(&lock);
    free((void *)operation->successors.items);
    free(operation);
}

/* A loop rather than recursion, since a chain of copies can be any length. */
static void start_all(struct ready_list *ready)
{
    while (ready->first) {
        struct operation *operation = ready->first;
        ready->first = operation->next;
        if (operation->work && operation_is_opaque(operation)) {
            pthread_mutex_lock(&lock);
            stream_order_begin_opaque(operation);
            pthread_mutex_unlock(&lock);
        }
        if (!operation->start || operation->start(operation))
            retire(operation, ready);
    }
}

void operation_finish(struct operation *operation)
{
    struct ready_list ready = {0};
    if (operation->work && operation->role == OPERATION_OPAQUE)
        stream_order_follow_all(operation);
    retire(operation, &ready);
    start_all(&ready);
}

static void begin_submission(struct operation *operation)
{
    operation->work = stream_order_new_work(operation);
    pthread_mutex_lock(&lock);
}

/* Ends a submission. */
static void unlock_and_start(struct operation *operation)
{
    struct ready_list ready = {0};
    if (operation->unfinished_predecessors == 0)
        push_ready(&ready, operation);
    pthread_mutex_unlock(&lock);
    start_all(&ready);
}

/* Queues */

struct queue *queue_create(struct queue_group *group, enum queue_kind kind)
{
    struct queue *queue = must_calloc(1, sizeof *queue);
    queue->group = group;
    queue->kind = kind;
    return queue;
}

void queue_release(struct queue *queue)
{
    pthread_mutex_lock(&lock);
    if (queue->last)
        queue->released = true;
    else
        free_queue(queue);
    pthread_mutex_unlock(&lock);
}

void queue_submit(struct queue *queue, struct operation *operation)
{
    begin_submission(operation);
    append(queue, operation);
    unlock_and_start(operation);
}

/* With the lock held. */
static void defer(struct queue_group *group, struct operation *operation)
{
    group->deferred.group = group;
    group->deferred.kind = QUEUE_INDEPENDENT;
    operation->role = OPERATION_CHECKED;
    append(&group->deferred, operation);
}

void queue_after_group(struct queue_group *group, struct operation *operation)
{
    begin_submission(operation);
    depend_on_group(operation, group);
    defer(group, operation);
    unlock_and_start(operation);
}

void queue_barrier(struct queue_group *group, struct operation *operation)
{
    begin_submission(operation);
    depend_on_group(operation, group);
    defer(group, operation);
    group->last_barrier = operation;
    unlock_and_start(operation);
}

void queue_after_all(struct operation *operation)
{
    static struct queue_group of_no_context;
    begin_submission(operation);
    depend_on_all(operation);
    defer(&of_no_context, operation);
    unlock_and_start(operation);
}

static bool ask_if_idle(const struct queue *queue, bool for_program)
{
    pthread_mutex_lock(&lock);
    const bool behind_legacy = queue->kind == QUEUE_BLOCKING && queue->group->last_legacy;
    const bool behind_blocking = queue->kind == QUEUE_LEGACY && !LIST_EMPTY(&queue->group->since_legacy);
    const bool idle = !queue->last && !behind_legacy && !behind_blocking && !queue->group->last_barrier;
    if (idle && for_program)
        stream_order_tell_host_of_queue(queue);
    pthread_mutex_unlock(&lock);
    return idle;
}

bool queue_is_idle(const struct queue *queue) { return ask_if_idle(queue, false); }
bool queue_query(const struct queue *queue) { return ask_if_idle(queue, true); }

/* Host threads that wait */

static bool open_gate(struct operation *operation)
{
    emu_note_host_wait(false);
    sem_post(&((struct gate *)operation)->opened);
    return false;
}

/* Takes the lock, so that the caller can say what the gate waits for. */
static struct operation *begin_wait(void)
{
    struct gate *gate = must_calloc(1, sizeof *gate);
    gate->operation.start = open_gate;
    gate->operation.role = OPERATION_AWAITED;
    sem_init(&gate->opened, 0, 0);
    begin_submission(&gate->operation);
    return &gate->operation;
}

static struct operation *await(struct operation *operation)
{
    struct gate *gate = (struct gate *)operation;
    emu_note_host_wait(true);
    if (operation->unfinished_predecessors == 0)
        open_gate(operation);
    pthread_mutex_unlock(&lock);
    while (sem_wait(&gate->opened) != 0) {
        /* A signal handler ran. */
    }
    sem_destroy(&gate->opened);
    return operation;
}

struct operation *queue_take_turn(struct queue *queue)
{
    struct operation *gate = begin_wait();
    append(queue, gate);
    return await(gate);
}

void queue_wait(const struct queue *queue)
{
    struct operation *gate = begin_wait();
    depend_on_queue(gate, queue);
    operation_finish(await(gate));
}

void queue_wait_for_group(const struct queue_group *group)
{
    struct operation *gate = begin_wait();
    depend_on_group(gate, group);
    operation_finish(await(gate));
}

void queue_wait_for_all(void)
{
    struct operation *gate = begin_wait();
    depend_on_all(gate);
    operation_finish(await(gate));
}

void queue_wait_for_all_unseen(struct emu_predecessors *known)
{
    struct operation *gate = begin_wait();
    gate->role = OPERATION_CHECKED;
    depend_on_all(gate);
    stream_order_add_known(known);
    operation_finish(await(gate));
}

size_t queue_running_count(void)
{
    pthread_mutex_lock(&lock);
    const size_t count = running_count;
    pthread_mutex_unlock(&lock);
    return count;
}

void queue_drain(void)
{
    while (queue_running_count() > 0)
        queue_wait_for_all();
}

/* Markers */

void marker_record(struct marker *marker, struct queue *queue)
{
    struct operation *operation = must_calloc(1, sizeof *operation);
    begin_submission(operation);
    detach(marker);
    marker->pending = operation;
    operation->marker = marker;
    append(queue, operation);
    unlock_and_start(operation);
}

void queue_follow(struct queue *queue, const struct marker *marker)
{
    struct operation *operation = must_calloc(1, sizeof *operation);
    begin_submission(operation);
    depend_on_marker(operation, marker);
    append(queue, operation);
    unlock_and_start(operation);
}

static void wait_at(const struct marker *marker, enum operation_role role)
{
    struct operation *gate = begin_wait();
    gate->role = role;
    depend_on_marker(gate, marker);
    operation_finish(await(gate));
}

void marker_wait(const struct marker *marker) { wait_at(marker, OPERATION_AWAITED); }
void marker_wait_unseen(const struct marker *marker) { wait_at(marker, OPERATION_CHECKED); }

static bool ask_if_reached(const struct marker *marker, uint64_t *nanoseconds, bool for_program)
{
    pthread_mutex_lock(&lock);
    const bool reached = marker->pending == NULL;
    *nanoseconds = marker->reached_ns;
    if (reached && for_program)
        stream_order_tell_host_of_marker(marker);
    pthread_mutex_unlock(&lock);
    return reached;
}

bool marker_reached(const struct marker *marker, uint64_t *nanoseconds)
{
    return ask_if_reached(marker, nanoseconds, false);
}

bool marker_query(const struct marker *marker, uint64_t *nanoseconds)
{
    return ask_if_reached(marker, nanoseconds, true);
}

void marker_forget(struct marker *marker)
{
    pthread_mutex_lock(&lock);
    detach(marker);
    stream_order_free(marker->finished);
    marker->finished = NULL;
    pthread_mutex_unlock(&lock);
}
