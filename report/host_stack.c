#include "report/host_stack.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#include "base/alloc.h"
#include "base/map.h"
#include "report/library_code.h"
#include "report/python_stack.h"

enum { BUCKET_COUNT = 4096 };

/* Lists that only grow at the head need no lock, which a signal handler or a forked child could find held. */
static const struct host_stack *_Atomic buckets[BUCKET_COUNT];

static _Thread_local struct {
    const struct host_stack *stack;
    uint32_t count;
} pinned;

struct walk {
    bool past_capture, in_handler;
    const char *library;
    size_t depth, python_depth;
    uintptr_t addresses[2 * HOST_STACK_MAX_DEPTH];
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *self)
{
    struct walk *walk = self;
    int interrupted = 0;
    const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (!address)
        return _URC_END_OF_STACK;
    walk->in_handler |= interrupted;
    const char *library = library_code_at(address - 1);
    /* The frames so far were the signal's handler, or the inside of the library's call. */
    if (interrupted || library) {
        walk->depth = 0;
        walk->library = library;
    }
    const uintptr_t callee = interrupted || library ? 0 : library_function_called(address);
    if (callee) {
        walk->library = library_code_at(callee);
        walk->addresses[0] = callee;
        walk->depth = 1;
    }
    if (walk->past_capture)
        walk->addresses[walk->depth++] = interrupted ? address : address - 1;
    walk->past_capture = true;
    return walk->depth < HOST_STACK_MAX_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static const struct host_stack *intern(const struct walk *walk)
{
    const size_t bytes = (walk->depth + walk->python_depth) * sizeof walk->addresses[0];
    const struct host_stack *_Atomic *bucket = &buckets[hash_bytes(walk->addresses, bytes) % BUCKET_COUNT];
    for (;;) {
        const struct host_stack *head = atomic_load(bucket);
        for (const struct host_stack *known = head; known; known = known->next_in_bucket)
            if (known->depth == walk->depth && known->python_depth == walk->python_depth &&
                known->library == walk->library && memcmp(known->addresses, walk->addresses, bytes) == 0)
                return known;
        struct host_stack *stack = must_calloc(1, sizeof *stack + bytes);
        stack->next_in_bucket = head;
        stack->library = walk->library;
        stack->depth = walk->depth;
        stack->python_depth = walk->python_depth;
        memcpy(stack->addresses, walk->addresses, bytes);
        if (atomic_compare_exchange_strong(bucket, &head, stack))
            return stack;
        free(stack);
    }
}

__attribute__((noinline)) const struct host_stack *host_stack_capture(void)
{
    if (pinned.count)
        return pinned.stack;
    struct walk walk = {0};
    _Unwind_Backtrace(add_frame, &walk);
    if (!walk.in_handler)
        walk.python_depth = python_stack_capture(walk.addresses + walk.depth, HOST_STACK_MAX_DEPTH);
    return intern(&walk);
}

const struct host_stack *host_stack_capture_python(void)
{
    struct walk walk = {0};
    walk.python_depth = pinned.count ? 0 : python_stack_capture(walk.addresses, HOST_STACK_MAX_DEPTH);
    return walk.python_depth ? intern(&walk) : host_stack_capture();
}

void host_stack_pin(void)
{
    pinned.stack = host_stack_capture_python();
    pinned.count++;
}

void host_stack_unpin(void) { pinned.count--; }

const char *host_stack_library(const struct host_stack *stack) { return stack ? stack->library : NULL; }

bool host_stacks_share_library_call(const struct host_stack *a, const struct host_stack *b)
{
    if (!host_stack_library(a) || !host_stack_library(b) || a->depth != b->depth ||
        a->python_depth != b->python_depth)
        return false;
    return memcmp(a->addresses + 1, b->addresses + 1,
                  (a->depth + a->python_depth - 1) * sizeof *a->addresses) == 0;
}
