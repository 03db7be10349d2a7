/* The engine's part in following values that nothing wrote. A tool (tools/init) does the rest.
 *
 * Handlers and compiled code assume that every register has a value. One that is about to break this leaves
 * by a side exit, before it has had any effect. The tool then runs the warp *shadowed*, one op at a time,
 * until its registers hold nothing undefined. */
#ifndef EMU_STATE_DEFINEDNESS_H
#define EMU_STATE_DEFINEDNESS_H

#include "emu/state/warp.h"

struct lane_extent;

/* Of a cell of tensor memory. A zeroed value says that all is well. */
struct cell_shadow {
    uint32_t bits;   /* that are undefined */
    uint32_t origin; /* the tool's; 0 for what nothing has written, and nothing has yet read */
};

/* A collective that is about to write its results. Its paths may be at different instructions. */
struct warp_exchange {
    struct warp *warp;
    const struct path *paths;
    uint32_t path_count, lanes;
    const uint32_t *members, *a; /* each lane's operands */
    const uint8_t *from;         /* of a shuffle: the lane that each one reads */
};

struct definedness {
    /* Runs the warp from `op`. Gives the op at which it holds nothing undefined, or NULL if it has stopped.
     */
    const struct op *(*run)(struct warp *warp, const struct op *op);
    /* Of a shadowed warp. */
    void (*exchange)(const struct warp_exchange *exchange);
    /* An INSN_EFFECT is on trial, or uses undefined bytes. Gives those that it is to use in their place. */
    uint8_t *(*reach)(const struct lane_extent *extent);
    /* Some of what is copied is undefined. */
    void (*copy)(const struct lane_extent *to, const struct lane_extent *from);
    /* printf reads undefined bytes, which lie within one word. */
    void (*print)(const struct lane_extent *extent);
    /* The shadow of a word of shared memory that an operation on tensor memory reads. */
    struct cell_shadow (*read_word)(const struct lane_extent *word);
    /* That of a sum to which a value in tensor memory, or one that has been read for it, contributes. */
    struct cell_shadow (*multiply)(struct warp *warp, const struct op *op, uint32_t lane,
                                   struct cell_shadow factor);
};

/* Has the tool run `op` afresh. Returns NULL, for a handler to return as after a fault. */
static inline const struct op *warp_side_exit(struct warp *warp, const struct op *op)
{
    warp->side_exit = op;
    return NULL;
}

/* The lanes for which the op of an INSN_UNDEFINED applies. */
static inline uint32_t undefined_lanes(const struct warp *warp, const struct op *op)
{
    return (predicate(warp, op->s[0]) ^ op->branch.invert) & warp->active;
}

#endif
