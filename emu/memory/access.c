#include "emu/memory/access.h"

#include <string.h>

#include "emu/memory/diagnosis.h"
#include "emu/memory/marked_memory.h"
#include "emu/memory/observed_access.h"
#include "emu/memory/pieces.h"
#include "emu/state/cluster.h"
#include "emu/state/lane_stack.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"

enum { WIDEST_ACCESS = 32 };

bool is_dynamic_local(uint64_t address)
{
    return address >> 32 == WINDOW_LOCAL && ((uint32_t)address >> TAG_SHIFT & DYNAMIC_TAG);
}

bool space_is_right(uint64_t address, enum intent intent, enum ptx_space space)
{
    switch (address >> 32) {
    case WINDOW_SHARED: return space == PTX_GENERIC || space == PTX_SHARED;
    case WINDOW_LOCAL:
        return space != PTX_GLOBAL && space != PTX_SHARED && space != PTX_CONST && intent != INTENT_ATOMIC;
    case WINDOW_PARAM:
        return space != PTX_CONST && space != PTX_SHARED &&
               intent == INTENT_READ; /* it lies in the global window */
    default: return space != PTX_SHARED;
    }
}

const struct block *block_named(const struct warp *warp, uint64_t address)
{
    const struct cluster *cluster = warp->block->member->cluster;
    const uint32_t rank = (uint32_t)address >> RANK_SHIFT;
    return rank < cluster->size && cluster->members[rank].block->live ? cluster->members[rank].block : NULL;
}

bool goes_through_cluster(const struct warp *warp, uint64_t address)
{
    return address >> 32 == WINDOW_SHARED && (address & REMOTE_BIT) &&
           warp->launch->kernel->info.names_blocks;
}

static struct location locate_remote(const struct warp *warp, uint64_t address, uint64_t size)
{
    const struct block *block = block_named(warp, address);
    const uint32_t own = (uint32_t)address_without_rank(address);
    const bool inside = block && table_holds(&warp->launch->windows[0], own, size);
    return (struct location){inside ? block->shared + (own & OFFSET_MASK) : NULL, 4};
}

static struct location locate_object(const struct warp *warp, uint32_t lane, uint64_t address, uint64_t size)
{
    const struct launch *launch = warp->launch;
    if (goes_through_cluster(warp, address))
        return locate_remote(warp, address, size);
    const uint32_t low = (uint32_t)address, offset = low & OFFSET_MASK;
    if (is_dynamic_local(address)) {
        const struct object *object = warp->stacks ? lane_stack_object(&warp->stacks[lane], low) : NULL;
        const bool inside = object && object_holds(object, low, size);
        return (struct location){inside ? warp->stacks[lane].bytes + offset : NULL, 4};
    }
    if (!table_holds(&launch->windows[(address >> 32) - WINDOW_SHARED], low, size))
        return (struct location){0};
    if (address >> 32 != WINDOW_LOCAL)
        return (struct location){(address >> 32 == WINDOW_SHARED ? warp->shared : launch->arguments) + offset,
                                 4};
    uint32_t *word = &row(warp, launch->kernel->pool_start[POOL_LOCAL] + offset / 4 * ROW_BYTES)[lane];
    return (struct location){(uint8_t *)word + offset % 4, ROW_BYTES};
}

static inline struct location locate_bytes(const struct warp *warp, uint32_t lane, uint64_t address,
                                           uint64_t size, enum intent intent, enum ptx_space space)
{
    if (is_object_window((uint32_t)(address >> 32)))
        return space_is_right(address, intent, space) ? locate_object(warp, lane, address, size)
                                                      : (struct location){0};
    const struct buffer *buffer = is_device_address(address) ? buffer_in_table(address) : buffer_at(address);
    if (!buffer || !buffer_opens_to(buffer, intent != INTENT_READ, warp->launch->keys) ||
        !buffer_holds(buffer, address, size) || !pieces_allow(buffer, address, size))
        return (struct location){0};
    warp->block->outside_events += intent == INTENT_WRITE;
    return (struct location){buffer->is.bytes + (address - buffer->is.start), 4};
}

struct location locate(const struct warp *warp, uint32_t lane, uint64_t address, uint32_t size,
                       enum intent intent, enum ptx_space space)
{
    return address & (size - 1) ? (struct location){0}
                                : locate_bytes(warp, lane, address, size, intent, space);
}

/* Local memory is not consecutive, so a generic address there counts as a bad global one. */
static enum ptx_space space_of_extent(const struct extent *extent)
{
    return extent->space == PTX_GENERIC && extent->address >> 32 == WINDOW_LOCAL ? PTX_GLOBAL : extent->space;
}

uint8_t *locate_extent(const struct warp *warp, const struct extent *extent)
{
    const enum ptx_space space = space_of_extent(extent);
    if ((extent->address & (extent->align - 1)) || !space_is_right(extent->address, extent->intent, space))
        return NULL;
    return locate_bytes(warp, 0, extent->address, extent->size, extent->intent, space).bytes;
}

/* ptxas follows these generic atomics with a plain load and store, for an address that turns out to be local.
 * A cuda::barrier on the stack relies on it. */
static bool has_local_fallback(const struct ptx_instruction *atomic)
{
    return !atomic->modifiers.vector &&
           ptx_type_in(atomic->type, T_INT64 | T(B64) | T_FLOAT | T(F16X2) | T(BF16X2));
}

static enum intent intent_at(const struct insn *insn, uint64_t address)
{
    const bool is_plain_update =
        insn->kind == INSN_ATOMIC && address >> 32 == WINDOW_LOCAL && has_local_fallback(&insn->ptx);
    return is_plain_update ? INTENT_WRITE : intent_of(insn);
}

static bool is_under_debugger(const struct launch *launch)
{
    const struct observer *each = launch->observers;
    while (each && !each->take_turn)
        each = each->next;
    return each != NULL;
}

/* Another block runs as far as it can before its memory is touched. So if nothing keeps it from exiting
 * first, it does, and the access is refused whichever block happened to be ahead. */
static bool lets_other_block_run(struct warp *warp, const struct op *op)
{
    const struct cluster_member *own = warp->block->member;
    EACH_LANE (lane, warp->launch->kernel->info.names_blocks ? warp->active : 0) {
        const uint64_t address = lane_address(warp, op->insn, lane);
        const struct block *other = goes_through_cluster(warp, address) ? block_named(warp, address) : NULL;
        if (!other || other->member == own || other->member->has_had_turn || is_under_debugger(warp->launch))
            continue;
        own->cluster->events++;
        warp_suspend(warp, op, WARP_SPINNING);
        return true;
    }
    return false;
}

bool locate_lanes(struct warp *warp, const struct op *op, struct location locations[WARP_SIZE])
{
    const struct insn *insn = op->insn;
    const enum ptx_space space = insn->ptx.modifiers.space;
    if (lets_other_block_run(warp, op))
        return false;
    uint32_t refused = 0;
    EACH_LANE (lane, warp->active) {
        const uint64_t address = lane_address(warp, insn, lane);
        locations[lane] = locate(warp, lane, address, insn->access.size, intent_at(insn, address), space);
        refused |= (uint32_t)!locations[lane].bytes << lane;
    }
    if (!refused)
        return true;
    const uint32_t size = insn->access.size;
    const uint64_t address = lane_address(warp, insn, first_lane(refused));
    const struct extent first = {address, size, size, intent_at(insn, address), space};
    if (!refuse_extent(warp, op, refused, &first))
        return false;
    static _Thread_local alignas(WIDEST_ACCESS) uint8_t dropped[WARP_SIZE][WIDEST_ACCESS];
    EACH_LANE (lane, refused)
        locations[lane] = (struct location){memset(dropped[lane], 0, WIDEST_ACCESS), 0};
    return true;
}

/* Where a refused copy or matrix access goes instead. None is larger than shared memory. */
static uint8_t *dummy_memory_for(const struct extent *extent)
{
    static alignas(ROW_BYTES) uint8_t zeros[OFFSET_MASK + 1], sink[OFFSET_MASK + 1];
    return extent->intent == INTENT_READ ? zeros : sink;
}

uint8_t *reach_extent(struct warp *warp, const struct op *op, uint32_t lane, const struct extent *extent)
{
    const uint32_t low = (uint32_t)extent->address;
    if (extent->address >> 32 == WINDOW_SHARED && extent->space == PTX_SHARED &&
        !(low & (extent->align - 1)) && table_holds(&warp->launch->windows[0], low, extent->size) &&
        !warp->launch->observers)
        return warp->shared + (low & OFFSET_MASK);
    uint8_t *bytes = locate_extent(warp, extent);
    if (bytes && warp->launch->observers && warp->following != ON_TRIAL)
        observe_extent(&(struct lane_extent){warp, op, lane, extent, bytes});
    if (bytes)
        return warp->marks ? follow_extent(warp, op, lane, extent, bytes) : bytes;
    struct extent refused = *extent;
    refused.space = space_of_extent(extent);
    /* An mbarrier that is not there would be waited at for ever. */
    if (extent->intent == INTENT_ATOMIC || extent->size > OFFSET_MASK) {
        fault_extent(warp, op, 1u << lane, &refused);
        return NULL;
    }
    return refuse_extent(warp, op, 1u << lane, &refused) ? dummy_memory_for(extent) : NULL;
}
