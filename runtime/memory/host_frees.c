#include "runtime/memory/host_frees.h"

#include <stdatomic.h>

#include "base/alloc.h"

enum { MOST_WATCHED = 256 };

/* With no lock, since any thread's free comes here, also in a forked child. */
static struct watched_byte {
    _Atomic uint64_t address;
    const struct host_stack *_Atomic freed;
} watched[MOST_WATCHED];
static _Atomic uint64_t watch_count;
static void (*_Atomic interceptor)(void);

static struct watched_byte *end_of_watched(void) { return watched + min_u64(watch_count, MOST_WATCHED); }

static struct watched_byte *entry_of(uint64_t address)
{
    for (struct watched_byte *entry = watched; entry < end_of_watched(); entry++)
        if (entry->address == address)
            return entry;
    return NULL;
}

void host_frees_set_interceptor(void (*intercept)(void)) { interceptor = intercept; }

void host_frees_watch(uint64_t address)
{
    void (*intercept)(void) = atomic_exchange(&interceptor, NULL);
    if (intercept)
        intercept();
    struct watched_byte *entry = entry_of(address);
    entry = entry ? entry : &watched[watch_count++ % MOST_WATCHED];
    entry->freed = NULL;
    entry->address = address;
}

const struct host_stack *host_frees_find(uint64_t address)
{
    const struct watched_byte *entry = entry_of(address);
    return entry ? entry->freed : NULL;
}

void host_frees_note(uint64_t block, uint64_t size)
{
    for (struct watched_byte *entry = watched, *end = end_of_watched(); entry < end; entry++)
        if (entry->address - block < size && !entry->freed)
            entry->freed = host_stack_capture();
}
