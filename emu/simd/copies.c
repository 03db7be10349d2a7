/* cp.async from one buffer. The plain handler gets whatever is unusual. */
#include "emu/isa/async/copy.h"
#include "emu/isa/warp/effect.h"
#include "emu/memory/address_space.h"
#include "emu/memory/marked_memory.h"
#include "emu/memory/observed_access.h"
#include "emu/simd/simd.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"

/* False, with nothing told, unless the lanes read whole elements within 4 GiB and write to one variable. */
static bool observe_copies(struct warp *warp, const struct op *op, uint32_t size)
{
    const uint32_t *to = row(warp, op->s[COPY_TO]), *high = row(warp, op->s[COPY_FROM + 1]),
                   *taken = source_row(warp, op, COPY_MORE), first = first_lane(warp->active);
    uint32_t reading = 0;
    EACH_LANE (lane, warp->active) {
        if ((taken[lane] && (taken[lane] != size || high[lane] != high[first])) ||
            (to[lane] ^ to[first]) >> TAG_SHIFT)
            return false;
        reading |= (uint32_t)(taken[lane] != 0) << lane;
    }
    observe_scattered((struct checked_access){warp, op, warp->active, INTENT_WRITE, size,
                                              .base = window_start(WINDOW_SHARED), .offsets = to});
    observe_scattered((struct checked_access){warp, op, reading, INTENT_READ, size,
                                              .base = (uint64_t)high[first] << 32,
                                              .offsets = row(warp, op->s[COPY_FROM])});
    return true;
}

HANDLER(cp_async)
{
    const uint32_t *to = row(warp, op->s[COPY_TO]), *windows = row(warp, op->s[COPY_TO + 1]),
                   *low = row(warp, op->s[COPY_FROM]), *high = row(warp, op->s[COPY_FROM + 1]),
                   *taken = source_row(warp, op, COPY_MORE);
    const uint32_t first = first_lane(warp->active), size = source_row(warp, op, COPY_SIZE)[first];
    const struct buffer *buffer = buffer_in_table((uint64_t)high[first] << 32 | low[first]);
    if (!buffer || buffer->has_pieces || !buffer_opens_to(buffer, false, warp->launch->keys))
        return exec_cp_async(warp, op);
    const struct marks *marks = warp->marks ? marks_of_buffer(buffer) : NULL;
    const uint8_t *from[WARP_SIZE];
    EACH_LANE (lane, warp->active) {
        const uint64_t address = (uint64_t)high[lane] << 32 | low[lane];
        if (windows[lane] != WINDOW_SHARED || !table_holds(&warp->launch->windows[0], to[lane], size) ||
            ((to[lane] | low[lane]) & (size - 1)) || taken[lane] > size ||
            (taken[lane] && !buffer_holds(buffer, address, taken[lane])))
            return exec_cp_async(warp, op);
        from[lane] = taken[lane] ? buffer->is.bytes + (address - buffer->is.start) : NULL;
        if (from[lane] && !marks_defined(marks, from[lane], taken[lane]))
            return exec_cp_async(warp, op);
    }
    if (extents_are_observed(warp) && !observe_copies(warp, op, size))
        return exec_cp_async(warp, op);
    EACH_LANE (lane, warp->marks ? warp->active : 0)
        marks_define(warp->marks, warp->shared + (to[lane] & OFFSET_MASK), size);
    struct transfer_queue *queues = transfers_of_warp(warp, QUEUE_PLAIN);
    EACH_LANE (lane, warp->active)
        *next_transfer(&queues[lane]) = (struct async_transfer){.to = warp->shared + (to[lane] & OFFSET_MASK),
                                                                .from = from[lane],
                                                                .size = size,
                                                                .taken = taken[lane],
                                                                .group = queues[lane].groups};
    return run_next(warp, op);
}

void VARIANT(vectorize_cp_async)(struct op *op) { op->run = cp_async; }
