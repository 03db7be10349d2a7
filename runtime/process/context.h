/* A context: a program's state on one device. It has its own limits and faults, and owns the memory, modules,
 * streams, events, arrays and textures that were made under it. The runtime API uses each device's primary
 * context, unless the driver API has made another current. Safe from any thread. */
#ifndef RUNTIME_PROCESS_CONTEXT_H
#define RUNTIME_PROCESS_CONTEXT_H

#include "runtime/abi/driver.h"
#include "runtime/process/device.h"
#include "runtime/process/handle.h"
#include "runtime/process/limits.h"
#include "runtime/queue/queue.h"

/* Lives inside an object that ends with its context. */
struct ownership {
    void (*destroy)(void *object); /* NULL while it is not owned */
    void *object;
    LIST_ENTRY(ownership) link;
};

/* Never freed, since any thread may still have it current. */
struct context {
    struct handle handle;
    struct device *device;
    struct emu_device *emu; /* owns its memory */
    struct queue_group queues;
    LIST_HEAD(, ownership) owned;
    struct stream *_Atomic legacy_stream; /* from its first use */

    _Atomic uint64_t id; /* new after each reset, which is how libraries learn of one */
    _Atomic uint32_t users;
    _Atomic bool used_by_runtime, destroyed;
    _Atomic bool has_outside_work; /* a graph has sent its kernels to a stream of another context */

    /* A kernel's fault stops all later work at once, but becomes the program's sticky error only when a call
     * waits or polls. Otherwise which call failed first would depend on the host's timing. */
    _Atomic cudaError_t fault, sticky_error;
    _Atomic cudaError_t launch_error; /* of a launch that failed alone; returned once */

    /* These have a bit for each device, by ordinal. */
    _Atomic uint32_t peers;       /* whose memory its kernels may touch */
    _Atomic uint32_t copies_with; /* whose memory its streams have copied */

    _Atomic uint32_t flags, cache_preference;
    struct context_limits limits;
};

typedef ARRAY(struct context *) context_list;

/* Coming and going */

/* Has no users. */
struct context *context_create(struct device *device, uint32_t flags);
/* NULL means the current one. */
cudaError_t context_find(CUcontext handle, struct context **context);
/* All that have not been destroyed. The items are the caller's to free. */
context_list contexts_alive(void);

static inline bool context_is_primary(const struct context *context)
{
    return context == context->device->primary;
}
static inline bool context_is_active(const struct context *context)
{
    return context->users > 0 || context->used_by_runtime;
}

void context_retain(struct context *context);
/* The last user's release is a context_end. */
cudaError_t context_release(struct context *context);
/* Waits for its work, and destroys what it owns. A primary context can then be used again. */
void context_end(struct context *context);

/* What it owns */

/* `destroy` is called when the context ends, after its work. The newest object goes first. */
void context_own(struct context *context, struct ownership *ownership, void (*destroy)(void *object),
                 void *object);
/* Harmless if it is not owned. */
void context_disown(struct ownership *ownership);
/* Between these no context ends: for disowning an object while another thread may rightly end its context. */
void contexts_hold(void);
void contexts_release(void);

/* The context that owns a buffer, or NULL. */
struct context *context_of(const struct emu_buffer *buffer);
struct device *device_of(const struct emu_buffer *buffer);

/* This thread's stack of contexts */

/* NULL if it is empty. */
struct context *context_top(void);
cudaError_t context_push(struct context *context);
struct context *context_pop(void);
/* Replaces the top. */
void context_make_current(struct context *context);

/* The top; or else the primary context of the device that was last current, or that was chosen here. */
struct context *current_context(void);
void set_default_device(struct device *device);
static inline struct device *current_device(void) { return current_context()->device; }
/* For a call that names a device: the current context if it is on that one, or else the primary. */
struct context *context_on(struct device *device);
/* A call of the runtime API is about to use the current context. */
cudaError_t context_bind_runtime(void);

/* Its work */

/* How a launch ended. */
void context_note_status(struct context *context, enum emu_status status);
/* From now on no call learns of that, and later work runs. */
void contexts_contain_faults(void);
static inline bool context_has_faulted(const struct context *context)
{
    return context->fault != cudaSuccess;
}

void context_flush_output(struct context *context);
/* Ends each call that waits or polls: shows what kernels have printed, and returns what went wrong. */
cudaError_t context_collect(struct context *context);
/* Forgets its errors, as no card can. Returns whether it had faulted. */
bool context_recover(struct context *context);
cudaError_t context_synchronize(struct context *context);
/* Waits for the work submitted so far that could be using its modules and textures. */
void context_wait_for_users(const struct context *context);
/* Does not wait, but calls `run` once that work is done: now, or later on any thread. */
void context_defer(struct context *context, void (*run)(void *object), void *object);
/* The same for the work in its own streams, whose later work waits for the call. */
void context_insert_barrier(struct context *context, void (*run)(void *object), void *object);

#endif
