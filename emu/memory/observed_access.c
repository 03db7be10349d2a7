#include "emu/memory/observed_access.h"

#include "emu/memory/bounds_cache.h"
#include "emu/memory/diagnosis.h"
#include "emu/state/cluster.h"
#include "emu/state/launch.h"

/* Fills in the memory that holds an allowed address, given where the host has that. False if that is
 * a parameter or a lane's stack. `from` and `to` are set to the ends of its buffer or variable. */
static bool find_memory(struct located_access *access, uint64_t address, uint8_t *bytes, uint64_t *from,
                        uint64_t *to)
{
    const struct warp *warp = access->warp;
    const uint32_t window = (uint32_t)(address >> 32);
    if (window == WINDOW_SHARED || window == WINDOW_LOCAL) {
        const bool remote = goes_through_cluster(warp, address);
        const uint32_t own = (uint32_t)(remote ? address_without_rank(address) : address);
        if (is_dynamic_local(address))
            return false;
        const struct object *object =
            &warp->launch->windows[window - WINDOW_SHARED].objects[own >> TAG_SHIFT];
        access->space = window == WINDOW_SHARED ? PTX_SHARED : PTX_LOCAL;
        access->buffer = NULL;
        access->rank = remote ? (uint32_t)address >> RANK_SHIFT : warp->block->member->rank;
        access->origin = address - (own & OFFSET_MASK);
        *from = address - (own - object->start);
        *to = *from + object->size;
    } else {
        if (window == WINDOW_PARAM)
            return false;
        access->space = PTX_GLOBAL;
        access->buffer = is_device_address(address) ? buffer_in_table(address) : buffer_at(address);
        if (!access->buffer)
            return false;
        access->origin = *from = access->buffer->is.start;
        *to = *from + access->buffer->is.size;
    }
    access->bytes = access->space == PTX_LOCAL ? NULL : bytes - (address - access->origin);
    return true;
}

static bool notify(const struct located_access *access)
{
    for (const struct observer *each = access->warp->launch->observers; each; each = each->next)
        if (each->on_located_access && !each->on_located_access(each->self, access))
            return false;
    return true;
}

static bool is_devices_own(const struct buffer *buffer)
{
    return buffer->is.kind == EMU_MEMORY_DEVICE || buffer->is.kind == EMU_MEMORY_GLOBAL_VARIABLE ||
           buffer->is.kind == EMU_MEMORY_CONST_VARIABLE;
}

static __attribute__((noinline)) bool locate_and_notify(const struct checked_access *is,
                                                        struct access_shortcut **shortcut)
{
    struct warp *warp = is->warp;
    const uint64_t first = is->base + (is->offsets ? is->least : first_lane(is->lanes) * is->stride),
                   last = is->base + (is->offsets ? is->greatest : last_lane(is->lanes) * is->stride);
    const bool is_shared = first >> 32 == WINDOW_SHARED;
    if (!is_shared && is_object_window((uint32_t)(first >> 32)))
        return true;
    struct buffer *buffer = is_shared                  ? NULL
                            : is_device_address(first) ? buffer_in_table(first)
                                                       : buffer_at(first);
    const uint64_t origin = is_shared ? first & ~(uint64_t)OFFSET_MASK : buffer->is.start;
    return notify(&(struct located_access){.warp = warp,
                                           .op = is->op,
                                           .lanes = is->lanes,
                                           .intent = is->intent,
                                           .space = is_shared ? PTX_SHARED : PTX_GLOBAL,
                                           .uniform = first == last,
                                           .consecutive = !is->offsets && is->stride == is->size &&
                                                          is->lanes == ALL_LANES,
                                           .is_compiled = is->is_compiled,
                                           .size = is->size,
                                           .base = is->base - origin,
                                           .stride = is->stride,
                                           .offsets = is->offsets,
                                           .lowest = min_u64(first, last),
                                           .end = max_u64(first, last) + is->size,
                                           .origin = origin,
                                           .bytes = is_shared ? warp->shared : buffer->is.bytes,
                                           .buffer = buffer,
                                           .rank = warp->block->member->rank,
                                           .shortcut = buffer && is_devices_own(buffer) ? shortcut : NULL});
}

bool observe_checked_access(const struct checked_access *access)
{
    const struct op *op = access->op;
    if (op->insn->kind != INSN_LOAD)
        return locate_and_notify(access, NULL);
    struct access_shortcut **shortcut =
        &((struct bounds_cache *)(access->warp->bounds_caches + op->access.bounds_cache))->shortcut;
    if ((*shortcut && (*shortcut)->take(*shortcut, access)) || locate_and_notify(access, shortcut))
        return true;
    *shortcut = NULL;
    return false;
}

void observe_scattered(struct checked_access access)
{
    access.least = UINT32_MAX;
    EACH_LANE (lane, access.lanes) {
        access.least = (uint32_t)min_u64(access.least, access.offsets[lane]);
        access.greatest = (uint32_t)max_u64(access.greatest, access.offsets[lane]);
    }
    if (access.lanes)
        locate_and_notify(&access, NULL);
}

void batch_flush(struct piece_batch *batch)
{
    batch->access.lanes = (uint32_t)((1ull << batch->count) - 1);
    batch->access.offsets = batch->offsets;
    batch->count = 0;
    observe_scattered(batch->access);
}

/* Narrows the access to its lanes that are aligned and between two addresses, as its first lane is, and near
 * enough to that one for an offset of 32 bits. */
static void keep_lanes_within(struct located_access *access, const uint64_t addresses[WARP_SIZE],
                              uint32_t offsets[WARP_SIZE], uint64_t from, uint64_t to)
{
    const uint64_t first = addresses[first_lane(access->lanes)], size = access->size;
    uint64_t lowest = first, highest = first;
    bool consecutive = true;
    from = first - min_u64(first - from, INT32_MAX);
    to = first + min_u64(to - first, INT32_MAX);
    EACH_LANE (lane, access->lanes) {
        const uint64_t address = addresses[lane];
        if (address < from || address > to - size || (address & (size - 1))) {
            access->lanes &= ~(1u << lane);
            continue;
        }
        lowest = min_u64(lowest, address);
        highest = max_u64(highest, address);
        consecutive &= address == first + lane * size;
    }
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        offsets[lane] = (uint32_t)(addresses[lane] - lowest);
    access->uniform = lowest == highest;
    access->consecutive = consecutive && access->lanes == ALL_LANES;
    access->base = lowest - access->origin;
    access->stride = access->consecutive ? size : 0;
    access->offsets = access->consecutive || access->uniform ? NULL : offsets;
    access->lowest = lowest;
    access->end = highest + size;
}

static void observe_by_memory(const struct warp_access *is)
{
    const struct insn *insn = is->insn;
    const enum ptx_space space = insn->ptx.modifiers.space;
    struct located_access access = {
        .warp = is->warp, .op = is->op, .intent = intent_of(insn), .size = insn->access.size};
    for (uint32_t rest = is->lanes; rest; rest &= ~access.lanes) {
        const uint32_t lane = first_lane(rest);
        uint8_t *bytes =
            locate(is->warp, lane, is->addresses[lane], insn->access.size, access.intent, space).bytes;
        uint64_t from, to;
        access.lanes = 1u << lane;
        if (!bytes || !find_memory(&access, is->addresses[lane], bytes, &from, &to))
            continue;
        access.lanes = rest;
        uint32_t offsets[WARP_SIZE];
        keep_lanes_within(&access, is->addresses, offsets, from, to);
        notify(&access);
    }
}

/* As lane_address, in loops that the compiler turns into vector code. */
static void warp_addresses(const struct warp *warp, const struct insn *insn, uint64_t *restrict addresses)
{
    const struct access access = insn->access;
    const uint32_t *low = row(warp, insn->sources[SOURCE_LOW]->at),
                   *high = row(warp, insn->sources[SOURCE_HIGH]->at);
    if (access.addressing == ADDRESS_NARROW) {
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            addresses[lane] = (uint64_t)high[lane] << 32 | (low[lane] + (uint32_t)access.offset);
        return;
    }
    const uint32_t *index = row(warp, insn->sources[SOURCE_INDEX]->at),
                   bias = access.signed_index ? 1u << 31 : 0;
    const uint64_t offset = access.offset - (uint64_t)bias * access.scale;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        addresses[lane] =
            ((uint64_t)high[lane] << 32 | low[lane]) + offset + (uint64_t)(index[lane] ^ bias) * access.scale;
}

const struct op *exec_observe_access(struct warp *warp, const struct op *op)
{
    struct warp_access access;
    access.warp = warp;
    access.insn = op->insn;
    access.lanes = warp->active;
    access.op = op;
    warp_addresses(warp, op->insn, access.addresses);
    const uint64_t first = access.addresses[first_lane(warp->active)];
    EACH_LANE (lane, ~warp->active)
        access.addresses[lane] = first;
    NOTIFY(warp->launch->observers, on_access, &access);
    if (extents_are_observed(warp))
        observe_by_memory(&access);
    return op + 1;
}

const struct op *exec_end_access(struct warp *warp, const struct op *op)
{
    block_end_access(warp->block);
    return op + 1;
}

/* False if observers are not told of that memory. */
static bool locate_for_observers(const struct lane_extent *is, struct located_access *access)
{
    const struct extent *extent = is->extent;
    *access = (struct located_access){.warp = is->warp,
                                      .op = is->op,
                                      .lanes = 1u << is->lane,
                                      .intent = extent->intent,
                                      .uniform = true,
                                      .size = extent->size,
                                      .lowest = extent->address,
                                      .end = extent->address + extent->size};
    uint64_t from, to;
    if (!find_memory(access, extent->address, is->bytes, &from, &to))
        return false;
    access->base = extent->address - access->origin;
    return true;
}

void observe_extent(const struct lane_extent *access)
{
    struct located_access located;
    if (extents_are_observed(access->warp) && locate_for_observers(access, &located))
        notify(&located);
}

void report_located(const struct located_access *access, uint32_t lanes, struct finding finding)
{
    const struct extent extent = {address_of_lane(access, first_lane(lanes)), access->size,
                                  .intent = access->intent};
    report_access(access->warp, access->op, lanes, &extent, finding);
}
