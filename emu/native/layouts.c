#include "emu/native/layouts.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "emu/state/warp.h"

enum { TABLE_SIZE = 4096, MOST_PROBES = 8 };

static struct lane_layout *_Atomic table[TABLE_SIZE];

static bool is_run(const struct lane_layout *layout, uint32_t lanes)
{
    const uint32_t first = lanes ? first_lane(lanes) : 0;
    EACH_LANE (lane, lanes)
        if (layout->offsets[lane] != layout->offsets[first] + (uint64_t)(lane - first) * layout->key.size)
            return false;
    return true;
}

static void describe_chunk(struct lane_layout *layout, uint32_t chunk)
{
    const struct layout_key *key = &layout->key;
    const uint32_t first = chunk * key->chunk_lanes, window = 8 * key->chunk_lanes;
    const uint32_t lanes = key->lanes & ((1u << key->chunk_lanes) - 1) << first;
    uint32_t start = lanes ? UINT32_MAX : 0, last = 0;
    EACH_LANE (lane, lanes) {
        start = (uint32_t)min_u64(start, layout->offsets[lane]);
        last = (uint32_t)max_u64(last, layout->offsets[lane]);
    }
    EACH_LANE (lane, lanes)
        layout->within[lane] = layout->offsets[lane] - start;
    layout->windows[chunk] = start;
    layout->second_windows[chunk] = last - start < window ? start : start + window;
    layout->window_count = (uint32_t)max_u64(layout->window_count, (last - start) / window + 1);
    layout->runs[chunk] = (int64_t)start - (lanes ? (first_lane(lanes) - first) * key->size : 0);
    layout->chunks_are_runs &= is_run(layout, lanes);
}

static struct lane_layout *new_layout(const struct lane_layout *wanted)
{
    struct lane_layout *layout = must_aligned_alloc(_Alignof(struct lane_layout), sizeof *layout);
    *layout = (struct lane_layout){.key = wanted->key, .chunks_are_runs = true};
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        layout->steps[lane] = wanted->steps[lane];
        layout->offsets[lane] = wanted->steps[lane] * wanted->key.scale;
        layout->last_step = (uint32_t)max_u64(layout->last_step, wanted->steps[lane]);
    }
    layout->is_run = is_run(layout, layout->key.lanes);
    for (uint32_t chunk = 0; chunk < WARP_SIZE / layout->key.chunk_lanes; chunk++)
        describe_chunk(layout, chunk);
    return layout;
}

const struct lane_layout *layout_of(const uint32_t *steps, struct layout_key key)
{
    struct lane_layout wanted;
    wanted.key = key;
    uint32_t least = UINT32_MAX;
    EACH_LANE (lane, key.lanes)
        least = (uint32_t)min_u64(least, steps[lane]);
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        wanted.steps[lane] = key.lanes >> lane & 1 ? steps[lane] - least : 0;
    const uint64_t hash = hash_bytes(wanted.steps, sizeof wanted.steps) + hash_bytes(&key, sizeof key);
    for (uint32_t probe = 0; probe < MOST_PROBES; probe++) {
        struct lane_layout *_Atomic *slot = &table[(hash + probe) % TABLE_SIZE], *found = *slot;
        if (!found) {
            struct lane_layout *made = new_layout(&wanted);
            if (atomic_compare_exchange_strong(slot, &found, made))
                return made;
            free(made);
        }
        if (!memcmp(&found->key, &key, sizeof key) &&
            !memcmp(found->steps, wanted.steps, sizeof wanted.steps))
            return found;
    }
    return NULL;
}
