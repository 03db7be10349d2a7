/* The blocks that have begun and not ended, in the present or at the moment that a replay has reached. */
#include <stdlib.h>
#include <string.h>

#include "debugger/state.h"

struct resident *resident_of(const struct debug_target *target, const struct block *block)
{
    return map_get(&target->by_block, (void *)&block, sizeof(struct block *));
}

static void add(struct debug_target *target, struct resident is)
{
    struct resident *resident = must_calloc(1, sizeof *resident);
    *resident = is;
    ARRAY_PUSH(target->residents, resident);
    map_put(&target->by_block, (void *)&resident->block, sizeof(struct block *), resident);
    target->view.valid = false;
}

static void drop(struct debug_target *target, size_t index)
{
    struct resident **place = &target->residents.items[index], *resident = *place;
    memmove((void *)place, (void *)(place + 1),
            (--target->residents.count - index) * sizeof(struct resident *));
    map_remove(&target->by_block, (void *)&resident->block, sizeof(struct block *));
    if (target->run.focus.resident == resident)
        target->run.focus = (struct lane){0};
    target->run.resident = NULL;
    target->view.valid = false;
    free(resident);
}

void residents_add(struct debug_target *target, struct block *block)
{
    enum { DEVICE_SHIFT = 48 };
    const uint64_t device = (uint64_t)__builtin_ctzll(block->launch->device->key);
    add(target, (struct resident){.block = block, .launch = device << DEVICE_SHIFT | block->launch->id});
}

void residents_remove(struct debug_target *target, const struct block *block)
{
    struct active_request *run = &target->run;
    size_t index = 0;
    while (target->residents.items[index]->block != block)
        index++;
    if (run->focus.resident == target->residents.items[index] && !run->request.reverse) {
        run->request.motion = DEBUG_CONTINUE;
        run->request.stay = false;
    }
    drop(target, index);
}

void residents_restore(struct debug_target *target, const struct segment *segment)
{
    while (target->residents.count)
        drop(target, target->residents.count - 1);
    for (size_t i = 0; i < segment->residents.count; i++)
        add(target, segment->residents.items[i]);
    target->run.focus = find_lane(target, target->run.request.thread);
}

bool debug_block(const struct debug_target *target, size_t position, struct debug_block *block)
{
    if (position >= target->residents.count)
        return false;
    const struct resident *resident = target->residents.items[position];
    const struct launch *launch = resident->block->launch;
    *block = (struct debug_block){.launch = resident->launch,
                                  .index = resident->block->index,
                                  .launch_number = (uint32_t)launch->id,
                                  .thread_count = launch->block_threads,
                                  .resident_blocks = launch->request.resident_blocks,
                                  .kernel = launch->kernel->info.function->name,
                                  .device = device_number(target, launch->device),
                                  .launcher = launch->request.launcher};
    memcpy(block->grid, launch->request.grid, sizeof block->grid);
    memcpy(block->shape, launch->request.block, sizeof block->shape);
    return true;
}
