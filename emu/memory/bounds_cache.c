#include "emu/memory/bounds_cache.h"

#include "emu/memory/access.h"
#include "emu/memory/marked_memory.h"
#include "emu/memory/pieces.h"
#include "emu/state/launch.h"

/* An address within a buffer or variable. */
struct enclosing_range {
    uint8_t *bytes;
    uint64_t before, after; /* bytes of it below the address, and from the address on */
    const _Atomic uint64_t *key;
    bool on_heap;
};

static const _Atomic uint64_t never_freed = 1;

static struct enclosing_range in_window(const struct object_table *table, uint8_t *window, uint32_t address)
{
    if (!table_holds(table, address, 1))
        return (struct enclosing_range){0};
    const struct object *object = &table->objects[address >> TAG_SHIFT];
    const uint32_t before = address - object->start;
    return (struct enclosing_range){window + (address & OFFSET_MASK), before, object->size - before,
                                    &never_freed, false};
}

static struct enclosing_range find_range(const struct warp *warp, const struct insn *insn, uint64_t address)
{
    const struct launch *launch = warp->launch;
    const enum ptx_space space = insn->ptx.modifiers.space;
    const bool writes = insn->kind != INSN_LOAD;
    if (address >> 32 == WINDOW_SHARED && (space == PTX_GENERIC || space == PTX_SHARED))
        return in_window(&launch->windows[0], warp->shared, (uint32_t)address);
    if (address >> 32 == WINDOW_PARAM && !writes && space != PTX_CONST)
        return in_window(&launch->windows[WINDOW_PARAM - WINDOW_SHARED], launch->arguments,
                         (uint32_t)address);
    const struct buffer *buffer = buffer_in_table(address);
    if (!buffer || !buffer_opens_to(buffer, writes, launch->keys) || !buffer_holds(buffer, address, 1))
        return (struct enclosing_range){0};
    const uint64_t before = address - buffer->is.start;
    return (struct enclosing_range){buffer->is.bytes + before, before, buffer->is.size - before,
                                    &buffer->keys[writes], buffer->is.kind == EMU_MEMORY_HEAP};
}

static struct enclosing_range narrow_to_piece(struct enclosing_range found, uint64_t address)
{
    const struct buffer *buffer = found.bytes ? buffer_in_table(address) : NULL;
    if (!buffer || !buffer->has_pieces)
        return found;
    const struct address_range piece = piece_around(buffer, address);
    found.before = piece.end ? address - piece.start : 0;
    found.after = piece.end ? piece.end - address : 0;
    return found;
}

enum cache_fill bounds_cache_fill(struct bounds_cache *bounds_cache, const struct warp *warp,
                                  const struct insn *insn, uint32_t lane)
{
    const struct access *access = &insn->access;
    const uint64_t address = lane_address(warp, insn, lane);
    const struct enclosing_range found = narrow_to_piece(find_range(warp, insn, address), address);
    if (found.after < access->size || address % access->size)
        return FILL_FAILED;

    /* Only a narrow address may wrap, and an offset must fit in 32 bits. */
    const bool indexed = access->addressing == ADDRESS_INDEXED;
    const uint32_t word = row(warp, insn->sources[indexed ? SOURCE_INDEX : SOURCE_LOW]->at)[lane];
    /* How many values of the word lie below this one, in its own signedness. */
    const uint32_t lower_values =
        access->addressing == ADDRESS_NARROW ? INT32_MAX : word ^ (uint32_t)access->signed_index << 31;
    const uint32_t scale = indexed ? access->scale : 1, element = indexed ? 1 : access->size;
    const uint32_t below =
        (uint32_t)min_u64(min_u64(found.before, INT32_MAX) / scale, lower_values) & ~(element - 1);
    const uint32_t above =
        (uint32_t)min_u64(min_u64(found.after - access->size, INT32_MAX) / scale, ~lower_values);
    const uint32_t steps = below + above + 1, run = (WARP_SIZE - 1) * element;
    struct marks *marks = marks_at(warp, address);
    if (marks && marks->chunks)
        marks_advance(marks);
    *bounds_cache = (struct bounds_cache){
        .marks = marks,
        .origin = found.bytes - (size_t)below * scale,
        .address = address - (uint64_t)below * scale,
        .key = found.key,
        .layout = bounds_cache->layout,
        .lowest = word - below,
        .steps = steps,
        .scale = scale,
        .run_steps = scale * element == access->size && steps > run ? steps - run : 0,
        .high = row(warp, insn->sources[SOURCE_HIGH]->at)[lane],
        .is_outside = found.key != &never_freed,
    };
    return found.on_heap ? FILL_FOR_ONE_USE : FILL_LASTING;
}
