/* What the engine and generated code know of each other. Generated code includes this file. */
#ifndef EMU_NATIVE_INTERFACE_H
#define EMU_NATIVE_INTERFACE_H

#include <stdbool.h>
#include <stdint.h>

struct warp;
struct op;
struct access_shortcut;

struct layout_key {
    uint32_t lanes;
    uint32_t size, scale; /* in bytes: of an element, and of a step */
    uint32_t chunk_lanes;
};

/* How the lanes of an access lie relative to the lowest of them, which is at step 0. Compiled code checks
 * that a warp has the layout, and then knows its bounds and how to move its data. */
struct lane_layout {
    _Alignas(64) uint32_t steps[32];
    uint32_t offsets[32]; /* the same in bytes */
    uint32_t within[32];  /* bytes from the start of the lane's window */
    struct layout_key key;
    uint32_t last_step;
    uint32_t window_count; /* of two chunks each, that the lanes of one chunk need */
    bool is_run, chunks_are_runs;
    uint32_t windows[8], second_windows[8]; /* by chunk, in bytes */
    int64_t runs[8];                        /* where a chunk's first lane would be */
};

/* Each warp that enters compiled code points to this. */
struct native_host {
    const struct lane_layout *(*layout_of)(const uint32_t *steps, struct layout_key key);
    /* Runs one op for these lanes by its handler, and gives what that returns. */
    const struct op *(*call)(struct warp *warp, const struct op *op, uint32_t lanes);
    /* As warp_add_ready and warp_switch. */
    void (*add_ready)(struct warp *warp, const struct op *at, uint32_t lanes);
    const struct op *(*next_path)(struct warp *warp);
    /* Takes the warp's ready paths up to `end`, and gives the lanes at each of the rising op numbers in
     * `places`. Takes none, and returns false, if one is elsewhere. */
    bool (*take_paths)(struct warp *warp, uint32_t end, const uint32_t *places, uint32_t count,
                       uint32_t *lanes);
    /* As observe_checked_access. `range` has the least offset in its low half, and the greatest above. */
    bool (*observe_run)(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t base,
                        uint32_t stride);
    bool (*observe_lanes)(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t base,
                          const uint32_t *offsets, uint64_t range);
    /* As observe_lanes, for a load that may be told of late. False if the shortcut is NULL, or declines. */
    bool (*take_shortcut)(struct access_shortcut *shortcut, uint32_t lanes, uint32_t size, uint64_t base,
                          const uint32_t *offsets, uint64_t range);
    /* As note_polled. */
    void (*note_poll)(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t address,
                      const uint32_t *results);
};

/* Runs the warp from the op with this number, and returns as a handler does. If it returns that same op, the
 * interpreter is to run it. If it has gone on to another warp, the result is for that one. */
typedef const struct op *native_function(uint8_t *warp, const uint8_t *ops, uint32_t number);

/* A module exports an array of these, which ends with a zeroed one. An op that follows a call of a handler is
 * listed too, with no function unless it is an entry. */
struct native_entry {
    uint32_t number;
    native_function *function;
};

#define NATIVE_ENTRIES "ptxemu_entries"

#endif
