#include "runtime/queue/stream_order.h"

#include <stdlib.h>

static struct {
    struct emu_engine *engine;
    struct emu_predecessors host;     /* what the host has waited for */
    struct emu_predecessors finished; /* in any queue */
    /* Work is counted in two generations. The newer follows all work up to `pending_floor`, so once the older
     * has finished, that is settled. */
    size_t unfinished[2];
    uint32_t newer;
    uint64_t pending_floor, settled;
    uint64_t serials;
} known;

struct counted_work {
    struct emu_work work;
    size_t *count; /* NULL until it is in a queue */
};

void stream_order_start(struct emu_engine *engine) { known.engine = engine; }
bool stream_order_is_kept(void) { return known.engine != NULL; }

void stream_order_observe(const struct emu_host_event *event)
{
    if (known.engine)
        emu_observe_host(known.engine, event);
}

struct emu_work *stream_order_new_work(const struct operation *operation)
{
    struct emu_work *work = known.engine ? must_calloc(1, sizeof(struct counted_work)) : NULL;
    if (operation->operands.words)
        stream_order_observe(&(struct emu_host_event){
            .kind = EMU_WORK_SUBMITTED, .work = work, .operands = operation->operands});
    return work;
}

void stream_order_add_known(struct emu_predecessors *set) { emu_predecessors_join(set, &known.host); }

static void observe_wait(void)
{
    /* Each later submission copies the set. */
    if (known.engine)
        emu_predecessors_compact(known.engine, &known.host);
    stream_order_observe(&(struct emu_host_event){.kind = EMU_HOST_HAS_WAITED,
                                                  .work = &(struct emu_work){.predecessors = known.host}});
}

void stream_order_follow_all(struct operation *operation)
{
    emu_predecessors_follow_all(known.engine, &operation->work->predecessors);
}

/* A set is allocated when something is first added to it. */
static void join(struct emu_predecessors *into, const struct emu_predecessors *set_or_null)
{
    if (set_or_null)
        emu_predecessors_join(into, set_or_null);
}

static struct emu_predecessors *allocated(struct emu_predecessors **set)
{
    if (!*set)
        *set = must_calloc(1, sizeof **set);
    return *set;
}

static void replace(struct emu_predecessors **set, const struct emu_predecessors *by)
{
    emu_predecessors_clear(allocated(set));
    join(*set, by);
}

void stream_order_free(struct emu_predecessors *kept)
{
    if (kept)
        emu_predecessors_clear(kept);
    free(kept);
}

static void join_queue(struct emu_predecessors *into, const struct queue *queue)
{
    join(into, queue->finished);
    if (queue->kind != QUEUE_INDEPENDENT)
        join(into, queue->group->finished[queue->kind == QUEUE_LEGACY ? QUEUE_BLOCKING : QUEUE_LEGACY]);
}

static void count_work(struct counted_work *counted)
{
    if (counted->count)
        return;
    for (uint32_t turn = 0; turn < 2 && !known.unfinished[!known.newer]; turn++) {
        known.settled = known.pending_floor;
        known.pending_floor = known.host.floor;
        known.newer = !known.newer;
    }
    counted->work.settled = known.settled;
    counted->count = &known.unfinished[known.newer];
    ++*counted->count;
}

void stream_order_follow_queue(struct operation *operation, const struct queue *queue)
{
    count_work((struct counted_work *)operation->work);
    join(&operation->work->predecessors, &known.host);
    join_queue(&operation->work->predecessors, queue);
}

void stream_order_append(struct operation *operation, struct queue *queue)
{
    const bool host_has_waited =
        !queue->last && (!queue->finished || emu_predecessors_include(&known.host, queue->finished));
    if (operation->may_start_early && !host_has_waited)
        operation->work->prerequisite = queue->last_serial;
    queue->last_serial = operation->work->serial = ++known.serials;
}

void stream_order_follow_marker(struct operation *operation, const struct marker *marker)
{
    join(&operation->work->predecessors, marker->finished);
}

void stream_order_follow_group(struct operation *operation, const struct queue_group *group)
{
    for (size_t kind = 0; kind < COUNT_OF(group->finished); kind++)
        join(&operation->work->predecessors, group->finished[kind]);
}

void stream_order_follow_finished(struct operation *operation)
{
    join(&operation->work->predecessors, &known.finished);
}

static void tell_host(const struct emu_predecessors *finished)
{
    join(&known.host, finished);
    observe_wait();
}

void stream_order_retire(struct operation *operation)
{
    const struct emu_predecessors *done = &operation->work->predecessors;
    struct queue *queue = operation->queue;
    if (operation->role == OPERATION_AWAITED)
        tell_host(done);
    if (operation_is_opaque(operation))
        stream_order_observe(&(struct emu_host_event){.kind = EMU_OPAQUE_WORK_ENDS});
    if (operation->work->tool_state)
        stream_order_observe(&(struct emu_host_event){.kind = EMU_WORK_ENDS, .work = operation->work});
    if (operation->marker)
        replace(&operation->marker->finished, done);
    if (queue) {
        replace(&queue->finished, done);
        join(allocated(&queue->group->finished[queue->kind]), done);
        join(&known.finished, done);
    }
    for (size_t i = 0; i < operation->successors.count; i++)
        join(&operation->successors.items[i]->work->predecessors, done);
    size_t *count = ((struct counted_work *)operation->work)->count;
    if (count)
        --*count;
    emu_predecessors_clear(&operation->work->predecessors);
    free(operation->work);
}

void stream_order_begin_opaque(const struct operation *operation)
{
    tell_host(&operation->work->predecessors);
    stream_order_observe(&(struct emu_host_event){.kind = EMU_OPAQUE_WORK_BEGINS});
}

void stream_order_tell_host_of_queue(const struct queue *queue)
{
    if (known.engine)
        join_queue(&known.host, queue);
    observe_wait();
}

void stream_order_tell_host_of_marker(const struct marker *marker) { tell_host(marker->finished); }
