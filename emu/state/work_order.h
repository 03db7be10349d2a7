/* Numbers work as it starts, and answers which work follows which. */
#ifndef EMU_STATE_WORK_ORDER_H
#define EMU_STATE_WORK_ORDER_H

#include <pthread.h>

#include "emu/work.h"

struct launch;

/* An engine's. */
struct work_order {
    pthread_mutex_t lock;
    _Atomic uint64_t count;
    struct emu_predecessors started;
};

bool predecessors_has(const struct emu_predecessors *set, struct emu_work_id id);
void predecessors_add(struct emu_predecessors *set, struct emu_work_id id);
void predecessors_compact(struct work_order *order, struct emu_predecessors *set);

/* Numbers work that follows these, and adds it to them. */
struct emu_work_id work_begin(struct work_order *order, struct emu_predecessors *predecessors);

/* Whether CUDA would have finished that work before it started this launch. */
bool launch_follows(const struct launch *launch, struct emu_work_id id);

#endif
