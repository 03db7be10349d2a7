#include "runtime/process/context.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtime/process/call.h"
#include "runtime/process/peer.h"
#include "runtime/process/process.h"

enum { MAX_STACK_DEPTH = 256 };

/* Held while a context ends, and while its users are counted. Nobody waits for work with it. */
static pthread_mutex_t lifetime_lock = PTHREAD_MUTEX_INITIALIZER;
/* Guards `alive`, and each context's list of what it owns. */
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;
static context_list alive;

static _Thread_local struct {
    struct context *items[MAX_STACK_DEPTH];
    size_t count;
    int default_ordinal;
} stack;

/* What a context owns */

void context_own(struct context *context, struct ownership *ownership, void (*destroy)(void *object),
                 void *object)
{
    pthread_mutex_lock(&lists_lock);
    *ownership = (struct ownership){.destroy = destroy, .object = object};
    LIST_INSERT_HEAD(&context->owned, ownership, link);
    pthread_mutex_unlock(&lists_lock);
}

void context_disown(struct ownership *ownership)
{
    pthread_mutex_lock(&lists_lock);
    if (ownership->destroy)
        LIST_REMOVE(ownership, link);
    ownership->destroy = NULL;
    pthread_mutex_unlock(&lists_lock);
}

static void destroy_owned(struct context *context)
{
    for (;;) {
        pthread_mutex_lock(&lists_lock);
        struct ownership *newest = LIST_FIRST(&context->owned);
        pthread_mutex_unlock(&lists_lock);
        if (!newest)
            return;
        const struct ownership taken = *newest;
        context_disown(newest);
        taken.destroy(taken.object);
    }
}

void contexts_hold(void) { pthread_mutex_lock(&lifetime_lock); }
void contexts_release(void) { pthread_mutex_unlock(&lifetime_lock); }

struct context *context_of(const struct emu_buffer *buffer)
{
    struct context *owner = NULL;
    pthread_mutex_lock(&lists_lock);
    for (size_t i = 0; i < alive.count && !owner; i++)
        if (alive.items[i]->emu == buffer->device)
            owner = alive.items[i];
    pthread_mutex_unlock(&lists_lock);
    return owner;
}

struct device *device_of(const struct emu_buffer *buffer)
{
    for (uint32_t i = 0; i < process()->settings.devices; i++)
        if (process()->devices[i].emu == buffer->device ||
            process()->devices[i].contextless == buffer->device)
            return &process()->devices[i];
    const struct context *owner = context_of(buffer);
    return owner ? owner->device : current_device();
}

/* Coming and going */

static uint64_t new_id(void)
{
    static _Atomic uint64_t last;
    return ++last;
}

struct context *context_create(struct device *device, uint32_t flags)
{
    struct context *context = must_calloc(1, sizeof *context);
    *context = (struct context){
        .device = device, .emu = emu_device_create_context(device->emu), .id = new_id(), .flags = flags};
    emu_device_set_peer_access(context->emu, device->contextless, true);
    context_reset_limits(context);
    handle_open(&context->handle, HANDLE_CONTEXT, context);
    pthread_mutex_lock(&lists_lock);
    ARRAY_PUSH(alive, context);
    pthread_mutex_unlock(&lists_lock);
    return context;
}

cudaError_t context_find(CUcontext handle, struct context **context)
{
    *context = handle ? handle_find(handle, HANDLE_CONTEXT) : context_top();
    if (!*context)
        return refuse(cudaErrorDeviceUninitialized,
                      handle ? "the context was never created" : "this thread has no current context");
    if ((*context)->destroyed)
        return refuse(cudaErrorContextIsDestroyed, "the context was destroyed");
    return cudaSuccess;
}

context_list contexts_alive(void)
{
    context_list copy = {0};
    pthread_mutex_lock(&lists_lock);
    for (size_t i = 0; i < alive.count; i++)
        ARRAY_PUSH(copy, alive.items[i]);
    pthread_mutex_unlock(&lists_lock);
    return copy;
}

static void mark_destroyed(struct context *context)
{
    context->destroyed = true;
    if (context_top() == context)
        context_pop();
    pthread_mutex_lock(&lists_lock);
    for (size_t i = 0; i < alive.count; i++)
        if (alive.items[i] == context)
            alive.items[i] = alive.items[--alive.count];
    pthread_mutex_unlock(&lists_lock);
}

/* With lifetime_lock held, and its work done. */
static void tear_down(struct context *context)
{
    context_flush_output(context);
    destroy_owned(context);
    peers_forget(context);
    emu_device_reset(context->emu);
    context_reset_limits(context);
    context->id = new_id();
    context->fault = context->sticky_error = context->launch_error = cudaSuccess;
    context->flags = context->cache_preference = context->copies_with = 0;
    context->used_by_runtime = context->has_outside_work = false;
    if (!context_is_primary(context))
        mark_destroyed(context);
}

void context_end(struct context *context)
{
    context_wait_for_users(context);
    contexts_hold();
    tear_down(context);
    contexts_release();
}

void context_retain(struct context *context)
{
    contexts_hold();
    context->users++;
    contexts_release();
}

/* The runtime keeps a primary context that it has used, but not one that the program made. */
static bool is_unused(const struct context *context)
{
    return context_is_primary(context) ? !context_is_active(context) : context->users == 0;
}

cudaError_t context_release(struct context *context)
{
    contexts_hold();
    const bool was_retained = context->users > 0;
    context->users -= was_retained;
    contexts_release();
    if (!was_retained)
        return refuse(cudaErrorDeviceUninitialized,
                      "the context is released more often than it was retained");
    if (!is_unused(context))
        return cudaSuccess;
    context_wait_for_users(context);
    contexts_hold();
    if (is_unused(context)) /* another thread may have retained it meanwhile */
        tear_down(context);
    contexts_release();
    return cudaSuccess;
}

/* The stack */

struct context *context_top(void) { return stack.count ? stack.items[stack.count - 1] : NULL; }

struct context *current_context(void)
{
    return stack.count ? context_top() : process()->devices[stack.default_ordinal].primary;
}

void set_default_device(struct device *device) { stack.default_ordinal = device->ordinal; }

struct context *context_on(struct device *device)
{
    struct context *current = current_context();
    return current->device == device && !current->destroyed ? current : device->primary;
}

void context_make_current(struct context *context)
{
    if (stack.count == 0)
        stack.count = 1;
    stack.items[stack.count - 1] = context;
}

cudaError_t context_push(struct context *context)
{
    if (stack.count == MAX_STACK_DEPTH)
        return refuse(cudaErrorMemoryAllocation, "this thread has pushed %d contexts without popping them",
                      MAX_STACK_DEPTH);
    stack.items[stack.count++] = context;
    return cudaSuccess;
}

struct context *context_pop(void)
{
    if (stack.count == 0)
        return NULL;
    set_default_device(current_device());
    return stack.items[--stack.count];
}

cudaError_t context_bind_runtime(void)
{
    struct context *context = current_context();
    context_make_current(context);
    TRY(context_find(NULL, &context));
    context->used_by_runtime = true;
    return cudaSuccess;
}

/* Work */

static atomic_bool faults_are_contained;

void contexts_contain_faults(void) { faults_are_contained = true; }

void context_note_status(struct context *context, enum emu_status status)
{
    if (faults_are_contained)
        return;
    cudaError_t none = cudaSuccess;
    _Atomic cudaError_t *first = status > EMU_UNSUPPORTED ? &context->fault : &context->launch_error;
    atomic_compare_exchange_strong(first, &none, error_from_status(status));
}

void context_flush_output(struct context *context) { emu_device_flush_output(context->emu, stdout, stderr); }

cudaError_t context_collect(struct context *context)
{
    const cudaError_t fault = context->fault;
    context_flush_output(context);
    if (fault == cudaSuccess)
        return atomic_exchange(&context->launch_error, cudaSuccess);
    context->sticky_error = fault;
    return fault;
}

bool context_recover(struct context *context)
{
    const bool had_faulted = context_has_faulted(context);
    if (had_faulted) /* the work behind the fault is to be skipped, all of it */
        queue_wait_for_group(&context->queues);
    context_flush_output(context);
    context->fault = context->sticky_error = context->launch_error = cudaSuccess;
    return had_faulted;
}

cudaError_t context_synchronize(struct context *context)
{
    queue_wait_for_group(&context->queues);
    return context_collect(context);
}

void context_wait_for_users(const struct context *context)
{
    if (context->has_outside_work)
        queue_wait_for_all();
    else
        queue_wait_for_group(&context->queues);
}

struct deferred_call {
    struct operation operation;
    void (*run)(void *object);
    void *object;
};

static bool run_deferred(struct operation *operation)
{
    const struct deferred_call *call = (struct deferred_call *)operation;
    call->run(call->object);
    return true;
}

static struct operation *new_call(void (*run)(void *object), void *object)
{
    struct deferred_call *call = must_calloc(1, sizeof *call);
    *call = (struct deferred_call){{.start = run_deferred}, run, object};
    return &call->operation;
}

void context_defer(struct context *context, void (*run)(void *object), void *object)
{
    if (context->has_outside_work)
        queue_after_all(new_call(run, object));
    else
        queue_after_group(&context->queues, new_call(run, object));
}

void context_insert_barrier(struct context *context, void (*run)(void *object), void *object)
{
    queue_barrier(&context->queues, new_call(run, object));
}
