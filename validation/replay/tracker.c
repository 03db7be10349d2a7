#include "validation/replay/tracker.h"

#include <stdlib.h>
#include <string.h>

#include "emu/api/tool.h"

/* 0 once there are too many to tell apart. */
static uint16_t site_number(struct store_tracker *tracker, const struct insn *insn)
{
    uintptr_t number = (uintptr_t)map_get(&tracker->site_numbers, (const void *)&insn, sizeof insn);
    if (!number && tracker->sites.count < UINT16_MAX) {
        const struct ptx_function *function = insn->routine->function;
        ARRAY_PUSH(tracker->sites,
                   (struct store_site){function, insn->statement,
                                       dependence_of_store(tracker->dependence, function, insn->statement)});
        number = tracker->sites.count;
        map_put(&tracker->site_numbers, arena_copy(&tracker->arena, (const void *)&insn, sizeof insn),
                sizeof insn, (void *)number);
    }
    return (uint16_t)number;
}

static void note_store(struct store_tracker *tracker, uint64_t address, uint64_t size, uint16_t site)
{
    const struct placed_buffer *buffer = run_buffer_at(tracker->run, address);
    if (!buffer)
        return;
    const uint64_t offset = address - buffer->address, extent = buffer->recorded->before.size;
    uint16_t **sites = &tracker->sites_by_byte[buffer - tracker->run->buffers];
    if (!*sites)
        *sites = calloc(extent, sizeof **sites);
    for (uint64_t at = offset; *sites && at < min_u64(offset + size, extent); at++)
        (*sites)[at] = site;
}

static bool on_located_access(void *self, const struct located_access *access)
{
    struct store_tracker *tracker = self;
    const struct insn *insn = access->op->insn;
    if (access->intent == INTENT_READ || access->space != PTX_GLOBAL || !statement_of(insn))
        return true;
    const uint16_t site = tracker->watched ? 0 : site_number(tracker, insn);
    EACH_LANE (lane, access->lanes) {
        const uint64_t address = address_of_lane(access, lane);
        if (!tracker->watched) {
            note_store(tracker, address, access->size, site);
        } else if (tracker->watched - address < access->size) {
            tracker->writer =
                (struct writer_of_byte){.function = insn->routine->function, .statement = insn->statement};
            memcpy(tracker->writer.block, access->warp->block->id, sizeof tracker->writer.block);
            thread_id(access->warp, lane, tracker->writer.thread);
        }
    }
    return true;
}

void tracker_attach(struct store_tracker *tracker, struct emu_engine *engine)
{
    tracker->observer = (struct observer){.self = tracker, .on_located_access = on_located_access};
    engine_add_observer(engine, &tracker->observer);
}

void tracker_begin(struct store_tracker *tracker, const struct replay_run *run, uint64_t watched)
{
    *tracker = (struct store_tracker){.observer = tracker->observer, .run = run, .watched = watched};
    tracker->sites_by_byte = ARENA_NEW(&tracker->arena, uint16_t *, run->launch->buffer_count);
    const size_t count = run->kernel->routines.count;
    const struct ptx_function **functions = ARENA_NEW(&tracker->arena, const struct ptx_function *, count);
    for (size_t i = 0; i < count; i++)
        functions[i] = run->kernel->routines.items[i]->function;
    tracker->dependence = dependence_find(functions, watched ? 0 : count);
}

void tracker_end(struct store_tracker *tracker)
{
    for (uint32_t i = 0; i < tracker->run->launch->buffer_count; i++)
        free(tracker->sites_by_byte[i]);
    free(tracker->sites.items);
    map_free(&tracker->site_numbers);
    dependence_free(tracker->dependence);
    arena_free(&tracker->arena);
}

const struct store_site *tracker_site(const struct store_tracker *tracker, uint32_t buffer, uint64_t offset)
{
    const uint16_t *sites = tracker->sites_by_byte[buffer];
    return sites && sites[offset] ? &tracker->sites.items[sites[offset] - 1] : NULL;
}
