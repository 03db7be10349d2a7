/* Every use of a pool's or a graph's memory must follow its allocation, and its free must follow every use.
 */
#include "tools/lifetime/lifetime.h"

#include <stdlib.h>

#include "tools/lifetime/mbarriers.h"

enum { BUFFERS_CACHED = 61 };

struct use {
    struct emu_work_id id;
    struct finding_other *access;
};

struct allocation {
    uint64_t address;       /* the key */
    struct emu_work_id id;  /* 0 until its stream reaches it */
    ARRAY(struct use) uses; /* those that no later one follows */
};

struct lifetime_check {
    struct observer observer;
    struct finding_log *log;
    pthread_mutex_t lock;
    struct map allocations;
};

/* The buffers that a launch is known to have used. */
struct launch_uses {
    const struct buffer *_Atomic buffers[BUFFERS_CACHED];
};

static const char *const ALLOCATION_REMEDY =
    "the memory exists only once its stream has reached the allocation: record an event after that, and make "
    "this stream wait for it";

/* With the lock held */

static struct allocation *find(const struct lifetime_check *check, uint64_t address)
{
    return map_get(&check->allocations, &address, sizeof address);
}

static struct allocation *find_or_add(struct lifetime_check *check, uint64_t address)
{
    struct allocation *allocation = find(check, address);
    if (!allocation) {
        allocation = must_calloc(1, sizeof *allocation);
        allocation->address = address;
        map_put(&check->allocations, &allocation->address, sizeof address, allocation);
    }
    return allocation;
}

static void free_allocation(struct allocation *allocation)
{
    for (size_t i = 0; i < allocation->uses.count; i++)
        free(allocation->uses.items[i].access);
    free(allocation->uses.items);
    free(allocation);
}

/* Returns whether the work follows the allocation. */
static bool add_use(struct allocation *allocation, const struct emu_predecessors *predecessors,
                    struct use use)
{
    size_t kept = 0;
    for (size_t i = 0; i < allocation->uses.count; i++) {
        const struct use earlier = allocation->uses.items[i];
        if (predecessors_has(predecessors, earlier.id))
            free(earlier.access);
        else
            allocation->uses.items[kept++] = earlier;
    }
    allocation->uses.count = kept;
    ARRAY_PUSH(allocation->uses, use);
    return allocation->id.number && predecessors_has(predecessors, allocation->id);
}

/* Uses */

/* Takes over the use's access. */
static bool use_is_in_order(struct lifetime_check *check, const struct buffer *buffer,
                            const struct emu_work *work, struct use use)
{
    pthread_mutex_lock(&check->lock);
    struct allocation *allocation = find(check, buffer->is.start);
    const bool in_order = !allocation || add_use(allocation, &work->predecessors, use);
    pthread_mutex_unlock(&check->lock);
    if (!allocation)
        free(use.access);
    return in_order;
}

static __attribute__((noinline)) bool check_first_use(struct lifetime_check *check,
                                                      const struct located_access *access)
{
    const struct launch *launch = access->warp->launch;
    const struct use use = {launch->work_id, keep_kernel_access(access)};
    if (use_is_in_order(check, access->buffer, launch->request.work, use))
        return true;
    if (access->is_compiled)
        return false;
    report_located(access, access->lanes,
                   (struct finding){.kind = FINDING_RACE,
                                    .message = "race with an allocation: a use that is not ordered after it",
                                    .detail = ALLOCATION_REMEDY});
    return true;
}

static bool on_located_access(void *self, const struct located_access *access)
{
    struct lifetime_check *check = self;
    if (access->space == PTX_SHARED)
        return access->intent == INTENT_READ || mbarriers_check_write(access, check->observer.slot);
    if (!access->buffer || !access->buffer->pooled || !access->warp->launch->request.work)
        return true;
    struct launch_uses *uses = access->warp->launch->tool_state[check->observer.slot];
    const struct buffer *_Atomic *cached =
        &uses->buffers[(uintptr_t)access->buffer / sizeof(struct buffer) % BUFFERS_CACHED];
    if (atomic_load_explicit(cached, memory_order_relaxed) == access->buffer)
        return true;
    if (!check_first_use(check, access))
        return false;
    *cached = access->buffer;
    return true;
}

static void report_at_call(const struct lifetime_check *check, const struct buffer *buffer,
                           struct finding finding)
{
    struct finding_buffer description;
    buffer_describe(buffer, &description);
    finding.kind = FINDING_RACE;
    finding.space = "global";
    finding.buffer = &description;
    finding_report(check->log, &finding);
}

static void check_rows(struct lifetime_check *check, const struct emu_host_operation *operation,
                       struct emu_work_id id, uint64_t address, bool writes)
{
    const struct buffer *buffer = buffer_in_table(address);
    if (!buffer || !buffer->pooled ||
        use_is_in_order(check, buffer, operation->work,
                        (struct use){id, keep_host_operation(operation, writes)}))
        return;
    struct text message = {0};
    text_printf(&message, "race with an allocation: %s is not ordered after it", operation->call);
    report_at_call(check, buffer,
                   (struct finding){.message = message.chars,
                                    .detail = ALLOCATION_REMEDY,
                                    .host = operation->caller,
                                    .address = address});
    text_free(&message);
}

static void on_host_operation(void *self, const struct emu_host_operation *operation, struct emu_work_id id)
{
    for (size_t i = 0; operation->work && i < operation->read_count; i++)
        check_rows(self, operation, id, operation->reads[i].address, false);
    for (size_t i = 0; operation->work && i < operation->write_count; i++)
        check_rows(self, operation, id, operation->writes[i].address, true);
}

/* Allocations and frees */

/* A use that comes later still is refused by the engine, since the memory is gone by then. */
static void check_free(struct lifetime_check *check, const struct emu_host_event *event)
{
    pthread_mutex_lock(&check->lock);
    struct allocation *allocation = find(check, event->address);
    map_remove(&check->allocations, &event->address, sizeof event->address);
    pthread_mutex_unlock(&check->lock);
    if (!allocation)
        return;
    struct text message = {0};
    text_printf(&message, "race with a free: %s is not ordered after a use of the memory", event->call);
    for (size_t i = 0; i < allocation->uses.count; i++)
        if (!predecessors_has(&event->work->predecessors, allocation->uses.items[i].id))
            report_at_call(
                check, buffer_at(event->address),
                (struct finding){.message = message.chars,
                                 .detail =
                                     "cudaFreeAsync follows only its own stream, and cudaFree of such memory "
                                     "waits for nothing: first wait for the stream that uses it",
                                 .host = event->caller,
                                 .address = event->address,
                                 .other = allocation->uses.items[i].access});
    text_free(&message);
    free_allocation(allocation);
}

static void on_host_event(void *self, const struct emu_host_event *event, struct emu_work_id id)
{
    struct lifetime_check *check = self;
    if (event->kind == EMU_FREE_REACHED)
        check_free(check, event);
    if (event->kind != EMU_ALLOCATION_SUBMITTED && event->kind != EMU_ALLOCATION_REACHED)
        return;
    pthread_mutex_lock(&check->lock);
    find_or_add(check, event->address)->id = id;
    pthread_mutex_unlock(&check->lock);
}

/* Launches */

static void on_launch_begin(void *self, struct launch *launch)
{
    const struct lifetime_check *check = self;
    launch->tool_state[check->observer.slot] = must_calloc(1, sizeof(struct launch_uses));
}

static void on_launch_end(void *self, struct launch *launch)
{
    const struct lifetime_check *check = self;
    free(launch->tool_state[check->observer.slot]);
}

static void on_block(void *self, struct block *block, __attribute__((unused)) enum block_event event)
{
    const struct lifetime_check *check = self;
    mbarriers_forget(block, check->observer.slot);
}

/* Only the CUDA runtime has pools, and its engine is never destroyed; so there are no allocations. */
static void destroy(void *self)
{
    struct lifetime_check *check = self;
    map_free(&check->allocations);
    pthread_mutex_destroy(&check->lock);
    free(check);
}

struct observer *lifetime_check_create(const struct emu_engine *engine)
{
    if (!(engine->settings.checks & EMU_CHECK_RACE))
        return NULL;
    struct lifetime_check *check = must_calloc(1, sizeof *check);
    pthread_mutex_init(&check->lock, NULL);
    check->log = engine->settings.log;
    check->observer = (struct observer){.self = check,
                                        .needs_order = true,
                                        .on_launch_begin = on_launch_begin,
                                        .on_launch_end = on_launch_end,
                                        .on_block = on_block,
                                        .on_located_access = on_located_access,
                                        .on_host_operation = on_host_operation,
                                        .on_host_event = on_host_event,
                                        .destroy = destroy};
    return &check->observer;
}
