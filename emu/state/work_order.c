#include "emu/state/work_order.h"

#include <stdlib.h>
#include <string.h>

#include "emu/state/child_launches.h"

/* The index at which a chain is, or would go. */
static size_t place_of(const struct emu_predecessors *set, uint64_t chain)
{
    size_t low = 0, high = set->latest.count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (set->latest.items[middle].chain < chain)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* 0 if it has none of that chain. */
static uint64_t latest_in(const struct emu_predecessors *set, uint64_t chain)
{
    const size_t place = place_of(set, chain);
    const bool found = place < set->latest.count && set->latest.items[place].chain == chain;
    return found ? set->latest.items[place].number : 0;
}

bool predecessors_has(const struct emu_predecessors *set, struct emu_work_id id)
{
    return id.number <= set->floor || id.number <= latest_in(set, id.chain);
}

void predecessors_add(struct emu_predecessors *set, struct emu_work_id id)
{
    if (predecessors_has(set, id))
        return;
    const size_t place = place_of(set, id.chain), later = set->latest.count - place;
    if (!later || set->latest.items[place].chain != id.chain) {
        ARRAY_PUSH(set->latest, id);
        memmove(&set->latest.items[place + 1], &set->latest.items[place], later * sizeof id);
    }
    set->latest.items[place] = id;
}

static void raise_floor(struct emu_predecessors *set, uint64_t floor)
{
    size_t kept = 0;
    for (size_t i = 0; i < set->latest.count; i++)
        if (set->latest.items[i].number > floor)
            set->latest.items[kept++] = set->latest.items[i];
    set->latest.count = kept;
    set->floor = floor;
}

void emu_predecessors_join(struct emu_predecessors *into, const struct emu_predecessors *from)
{
    if (into->floor < from->floor)
        raise_floor(into, from->floor);
    for (size_t i = 0; i < from->latest.count; i++)
        predecessors_add(into, from->latest.items[i]);
}

bool emu_predecessors_include(const struct emu_predecessors *set, const struct emu_predecessors *part)
{
    for (size_t i = 0; i < part->latest.count; i++)
        if (!predecessors_has(set, part->latest.items[i]))
            return false;
    return part->floor <= set->floor;
}

void emu_predecessors_follow_all(struct emu_engine *engine, struct emu_predecessors *set)
{
    pthread_mutex_lock(&engine->order.lock);
    emu_predecessors_join(set, &engine->order.started);
    pthread_mutex_unlock(&engine->order.lock);
}

void predecessors_compact(struct work_order *order, struct emu_predecessors *set)
{
    enum { FEW_CHAINS = 16 };
    if (set->latest.count <= FEW_CHAINS)
        return;
    pthread_mutex_lock(&order->lock);
    if (set->latest.count >= order->started.latest.count && emu_predecessors_include(set, &order->started))
        raise_floor(set, order->count - 1);
    pthread_mutex_unlock(&order->lock);
}

void emu_predecessors_compact(struct emu_engine *engine, struct emu_predecessors *set)
{
    predecessors_compact(&engine->order, set);
}

void emu_predecessors_clear(struct emu_predecessors *set)
{
    free(set->latest.items);
    *set = (struct emu_predecessors){0};
}

struct emu_work_id work_begin(struct work_order *order, struct emu_predecessors *predecessors)
{
    pthread_mutex_lock(&order->lock);
    const uint64_t number = ++order->count;
    /* From here on, this work stands for all that is under its floor. */
    if (predecessors->floor > order->started.floor)
        raise_floor(&order->started, predecessors->floor);
    /* It extends the most recent chain whose end it follows, or else starts one. */
    struct emu_work_id extended = {.chain = number};
    size_t ends_followed = 0;
    for (size_t i = 0; i < predecessors->latest.count; i++) {
        const struct emu_work_id member = predecessors->latest.items[i];
        if (member.number != latest_in(&order->started, member.chain))
            continue;
        ends_followed++;
        if (member.number > extended.number)
            extended = member;
    }
    /* Work that follows everything stands for it from here on, which keeps the sets small. */
    if (ends_followed == order->started.latest.count) {
        raise_floor(&order->started, number - 1);
        raise_floor(predecessors, number - 1);
    }
    const struct emu_work_id id = {extended.chain, number};
    predecessors_add(&order->started, id);
    predecessors_add(predecessors, id);
    pthread_mutex_unlock(&order->lock);
    return id;
}

/* Children run depth first, so all work since their parent belongs to the last that started before it. */
static const struct child *sibling_that_started(const struct launch *launch, uint64_t number)
{
    const struct child *low = launch->siblings->ordinary.items, *high = launch->child;
    while (low < high) {
        const struct child *middle = high - (high - low) / 2;
        if (middle->started_after < number)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

bool launch_follows(const struct launch *launch, struct emu_work_id id)
{
    const struct emu_work *work = launch->request.work;
    if (work && !predecessors_has(&work->predecessors, id))
        return false;
    const uint64_t parent = parent_number(launch);
    if (!parent || id.number < parent)
        return true;
    /* On a card, a child may overlap its parent and its siblings in other streams. */
    return id.number != parent && (launch->siblings->joins_streams ||
                                   sibling_that_started(launch, id.number)->stream == launch->child->stream);
}
