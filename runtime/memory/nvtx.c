/* The memory extension of NVTX, through which a program's own allocator declares its pools. NVTX lives in the
 * program, as headers; it opens the library that NVTX_INJECTION64_PATH names, and asks that for its calls. */
#include <string.h>

#include "emu/pieces.h"
#include "runtime/process/handle.h"
#include "runtime/process/process.h"
#include "runtime/queue/queue.h"

enum { MODULE_MEMORY = 1, USAGE_SUB_ALLOCATOR = 1, TYPE_VIRTUAL_ADDRESS = 1 };

enum nvtx_call {
    HEAP_REGISTER,
    HEAP_UNREGISTER,
    HEAP_RESET,
    REGIONS_REGISTER,
    REGIONS_RESIZE,
    REGIONS_UNREGISTER,
    NVTX_CALL_COUNT
};

/* The handle of a heap or a region is its address. */
#define IGNORED_HEAP UINT64_MAX

struct nvtx_range {
    uint64_t size, start;
};

struct nvtx_heap {
    uint32_t version_and_size, reserved, usage, type;
    size_t range_size;
    const struct nvtx_range *range;
};

struct nvtx_list {
    size_t count, stride;
    const uint8_t *items;
};

struct nvtx_new_regions {
    uint32_t version_and_size, type;
    uint64_t heap;
    struct nvtx_list ranges;
    uint64_t *handles;
};

/* Ranges to resize, or pointers or handles to unregister. */
struct nvtx_regions {
    uint32_t version_and_size, type;
    struct nvtx_list list;
};

struct nvtx_module {
    uint16_t version, size, id, compatibility;
    size_t segment_count;
    struct {
        size_t id, slot_count;
        intptr_t *slots;
    } * segments;
};

static struct nvtx_range range_in(struct nvtx_list list, size_t index)
{
    struct nvtx_range range;
    memcpy(&range, list.items + index * list.stride, sizeof range);
    return range;
}

struct end_operation {
    struct operation operation;
    struct emu_retired_pieces *pieces;
};

static bool run_end(struct operation *operation)
{
    emu_end_pieces(((struct end_operation *)operation)->pieces);
    return true;
}

/* A pool takes memory back in stream order, but tells NVTX at once, and of no stream. */
static void end_after_submitted_work(struct emu_retired_pieces *pieces)
{
    if (!process_has_started() || process_is_ending()) {
        emu_end_pieces(pieces);
        return;
    }
    struct end_operation *operation = must_calloc(1, sizeof *operation);
    *operation = (struct end_operation){{.start = run_end}, pieces};
    queue_after_all(&operation->operation);
}

static uint64_t register_heap(__attribute__((unused)) void *domain, const struct nvtx_heap *heap)
{
    if (!heap || heap->usage != USAGE_SUB_ALLOCATOR || heap->type != TYPE_VIRTUAL_ADDRESS || !heap->range)
        return IGNORED_HEAP;
    emu_declare_heap(heap->range->start, heap->range->size);
    return heap->range->start;
}

static void unregister_heap(__attribute__((unused)) void *domain, uint64_t heap) { emu_withdraw_heap(heap); }

static void reset_heap(__attribute__((unused)) void *domain, uint64_t heap)
{
    end_after_submitted_work(emu_retire_heap_pieces(heap, host_stack_capture()));
}

static void register_regions(__attribute__((unused)) void *domain, const struct nvtx_new_regions *regions)
{
    const struct host_stack *caller = host_stack_capture();
    for (size_t i = 0; regions && regions->type == TYPE_VIRTUAL_ADDRESS && i < regions->ranges.count; i++) {
        const struct nvtx_range range = range_in(regions->ranges, i);
        emu_declare_piece(range.start, range.size, caller);
        if (regions->handles)
            regions->handles[i] = range.start;
    }
}

static void resize_regions(__attribute__((unused)) void *domain, const struct nvtx_regions *regions)
{
    const struct host_stack *caller = host_stack_capture();
    for (size_t i = 0; regions && regions->type == TYPE_VIRTUAL_ADDRESS && i < regions->list.count; i++) {
        const struct nvtx_range range = range_in(regions->list, i);
        struct emu_retired_pieces *before = emu_retire_piece(range.start, caller);
        emu_declare_piece(range.start, range.size, caller);
        end_after_submitted_work(before);
    }
}

static void unregister_regions(__attribute__((unused)) void *domain, const struct nvtx_regions *regions)
{
    const struct host_stack *caller = host_stack_capture();
    for (size_t i = 0; regions && i < regions->list.count; i++) {
        uint64_t start;
        memcpy(&start, regions->list.items + i * regions->list.stride, sizeof start);
        end_after_submitted_work(emu_retire_piece(start, caller));
    }
}

__attribute__((visibility("default"))) int InitializeInjectionNvtxExtension(struct nvtx_module *module);

/* NVTX makes nothing of the calls whose slots are left empty. */
int InitializeInjectionNvtxExtension(struct nvtx_module *module)
{
    const intptr_t calls[NVTX_CALL_COUNT] = {
        [HEAP_REGISTER] = (intptr_t)register_heap,   [HEAP_UNREGISTER] = (intptr_t)unregister_heap,
        [HEAP_RESET] = (intptr_t)reset_heap,         [REGIONS_REGISTER] = (intptr_t)register_regions,
        [REGIONS_RESIZE] = (intptr_t)resize_regions, [REGIONS_UNREGISTER] = (intptr_t)unregister_regions,
    };
    if (module->id == MODULE_MEMORY && module->segment_count &&
        module->segments->slot_count >= NVTX_CALL_COUNT)
        memcpy(module->segments->slots, calls, sizeof calls);
    return true;
}
