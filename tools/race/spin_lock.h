/* A lock for a few instructions, in one word that is 0 when it is free. */
#ifndef TOOLS_RACE_SPIN_LOCK_H
#define TOOLS_RACE_SPIN_LOCK_H

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

/* The thread that is awaited may need this core. */
static inline void spin_pause(uint32_t *turns)
{
    enum { TURNS_PER_YIELD = 256 };
    if (++*turns % TURNS_PER_YIELD == 0)
        sched_yield();
}

static inline void spin_lock(_Atomic uint32_t *lock, uint32_t holder)
{
    for (uint32_t turns = 0, free = 0; !atomic_compare_exchange_weak(lock, &free, holder); free = 0)
        while (atomic_load_explicit(lock, memory_order_relaxed))
            spin_pause(&turns);
}

static inline void spin_unlock(_Atomic uint32_t *lock)
{
    atomic_store_explicit(lock, 0, memory_order_release);
}

#endif
