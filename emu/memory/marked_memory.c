#include "emu/memory/marked_memory.h"

#include "emu/memory/diagnosis.h"
#include "emu/memory/observed_access.h"
#include "emu/state/launch.h"

struct marks *marks_at(const struct warp *warp, uint64_t address)
{
    if (!warp->marks)
        return NULL;
    if (goes_through_cluster(warp, address))
        return block_named(warp, address) ? block_named(warp, address)->warps[0]->marks : NULL;
    if (is_object_window((uint32_t)(address >> 32)))
        return address >> 32 == WINDOW_PARAM || is_dynamic_local(address) ? NULL : warp->marks;
    return marks_of_buffer(is_device_address(address) ? buffer_in_table(address) : buffer_at(address));
}

static bool location_is_defined(const struct marks *marks, struct location location, uint32_t size)
{
    for (uint32_t at = 0; at < size; at += 4)
        if (!marks_defined(marks, location.bytes + (size_t)at / 4 * location.word_stride, min_u64(size, 4)))
            return false;
    return true;
}

bool read_needs_no_shadow(struct warp *warp, const struct op *op, const struct location from[WARP_SIZE])
{
    EACH_LANE (lane, warp->marks && warp->following == NOT_FOLLOWED ? warp->active : 0) {
        const uint64_t address = lane_address(warp, op->insn, lane);
        if (from[lane].word_stride &&
            !location_is_defined(marks_at(warp, address), from[lane], op->insn->access.size))
            return warp_side_exit(warp, op);
    }
    return true;
}

void define_location(const struct warp *warp, uint64_t address, struct location location, uint32_t size)
{
    const struct marks *marks = marks_at(warp, address);
    for (uint32_t at = 0; at < size; at += 4)
        marks_define(marks, location.bytes + (size_t)at / 4 * location.word_stride, min_u64(size, 4));
}

void define_stored(const struct warp *warp, const struct op *op, const struct location to[WARP_SIZE])
{
    EACH_LANE (lane, warp->marks && warp->following == NOT_FOLLOWED ? warp->active : 0)
        if (to[lane].word_stride)
            define_location(warp, lane_address(warp, op->insn, lane), to[lane], op->insn->access.size);
}

uint8_t *follow_extent(struct warp *warp, const struct op *op, uint32_t lane, const struct extent *extent,
                       uint8_t *bytes)
{
    const struct marks *marks = marks_at(warp, extent->address);
    const bool replaces = extent->intent != INTENT_READ && !ptx_has(&op->insn->ptx, M_ARITHMETIC | M_LOGIC);
    if (warp->following != ON_TRIAL) {
        if (replaces)
            marks_define(marks, bytes, extent->size);
        if (replaces || marks_defined(marks, bytes, extent->size))
            return bytes;
        if (warp->following == NOT_FOLLOWED && op->insn->result_count) {
            warp_side_exit(warp, op);
            return NULL;
        }
    }
    return warp->launch->definedness->reach(&(struct lane_extent){warp, op, lane, extent, bytes});
}

bool follow_runs(const struct warp *warp, const struct extent *first, const uint8_t *bytes, uint32_t count,
                 uint64_t stride)
{
    const struct marks *marks = marks_at(warp, first->address);
    if (first->intent != INTENT_READ && warp->following == ON_TRIAL)
        return false;
    for (uint32_t i = 0; marks && i < count; i++, bytes += stride) {
        if (first->intent != INTENT_READ)
            marks_define(marks, bytes, first->size);
        else if (!marks_defined(marks, bytes, first->size))
            return false;
    }
    return true;
}

bool extent_is_known_defined(const struct warp *warp, const struct extent *extent, const uint8_t *bytes)
{
    struct marks *marks = marks_at(warp, extent->address);
    if (marks && marks->chunks)
        marks_advance(marks);
    return warp->following != ON_TRIAL && (!marks || marks_all_defined_below(marks, bytes + extent->size));
}

/* A refused copy that is only reported has other bytes. */
static bool marks_cover(const struct marks *marks, const uint8_t *byte)
{
    return marks && byte >= marks->start && byte < marks->end;
}

void follow_copy(struct warp *warp, const struct op *op, uint32_t lane, uint64_t to, uint64_t from,
                 const struct async_transfer *transfer)
{
    const struct marks *marks = transfer->taken ? marks_at(warp, from) : NULL;
    if (!marks_cover(marks, transfer->from) || marks_defined(marks, transfer->from, transfer->taken))
        return;
    const struct extent source = {from, transfer->taken, 1, INTENT_READ, PTX_GENERIC},
                        target = {to, transfer->taken, 1, INTENT_WRITE, PTX_GENERIC};
    if (locate_extent(warp, &target))
        warp->launch->definedness->copy(
            &(struct lane_extent){warp, op, lane, &target, transfer->to},
            &(struct lane_extent){warp, op, lane, &source, (uint8_t *)transfer->from});
}
