#include "tools/race/budget.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/memory_room.h"
#include "emu/api/tool.h"

enum {
    GRANT_BYTES = 8 << 20, /* the host is asked again after so many, or an eighth more */
    REVIEW_AFTER_NS = 20 * 1000 * 1000,
    MAP_FROM_BYTES = 64 << 10,
};

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void add_size(void *total, const struct buffer *buffer) { *(uint64_t *)total += buffer->is.size; }

/* The check may have as much as it leaves to the program, once that has touched all its buffers. Some
 * programs allocate more than they will ever touch, so an eighth is allowed regardless. */
static uint64_t fair_share(uint64_t used)
{
    uint64_t allocated = 0;
    buffer_visit_live(add_size, &allocated);
    const struct memory_room room = memory_room_now();
    const uint64_t own = room.resident - min_u64(room.resident, used),
                   untouched = allocated - min_u64(allocated, own),
                   physical = min_u64(room.physical, INT64_MAX) + used,
                   mappable = min_u64(room.mappable, INT64_MAX) + used;
    return min_u64(max_u64((physical - min_u64(physical, untouched)) / 2, physical / 8), mappable / 4);
}

static bool is_recent(uint64_t time) { return now_ns() - time < REVIEW_AFTER_NS; }

static bool grant(struct budget *budget, uint64_t used)
{
    if (used > GRANT_BYTES && is_recent(budget->refused_at))
        return false;
    const uint64_t share = used > GRANT_BYTES ? fair_share(used) : GRANT_BYTES;
    budget->allowed = min_u64(share, used + max_u64(GRANT_BYTES, used / 8));
    if (share < used)
        budget->refused_at = now_ns();
    return used <= share;
}

bool budget_overdraw(struct budget *budget, size_t bytes)
{
    const uint64_t used = atomic_fetch_add_explicit(&budget->used, bytes, memory_order_relaxed) + bytes;
    return used <= atomic_load_explicit(&budget->allowed, memory_order_relaxed) || grant(budget, used);
}

bool budget_charge(struct budget *budget, size_t bytes)
{
    if (budget_overdraw(budget, bytes))
        return true;
    budget_refund(budget, bytes);
    return false;
}

void budget_refund(struct budget *budget, size_t bytes)
{
    atomic_fetch_sub_explicit(&budget->used, bytes, memory_order_relaxed);
}

void *budget_allocate(struct budget *budget, size_t bytes)
{
    if (!budget_charge(budget, bytes))
        return NULL;
    /* A mapping is committed only where it is touched. */
    void *memory = bytes < MAP_FROM_BYTES
                       ? calloc(1, bytes)
                       : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory && memory != MAP_FAILED)
        return memory;
    budget_refund(budget, bytes);
    return NULL;
}

void budget_free(struct budget *budget, void *memory, size_t bytes)
{
    if (!memory)
        return;
    budget_refund(budget, bytes);
    if (bytes < MAP_FROM_BYTES)
        free(memory);
    else
        munmap(memory, bytes);
}

bool budget_is_overdrawn(struct budget *budget)
{
    const uint64_t used = budget->used;
    if (used <= GRANT_BYTES || is_recent(budget->checked_at))
        return false;
    budget->checked_at = now_ns();
    return used > fair_share(used);
}
