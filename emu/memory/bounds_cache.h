/* An instruction mostly keeps to one buffer or variable. A block remembers which, for each access in the
 * code, in a form that lets the vector handlers check a whole warp with a subtraction and a comparison. */
#ifndef EMU_MEMORY_BOUNDS_CACHE_H
#define EMU_MEMORY_BOUNDS_CACHE_H

#include <stdatomic.h>

#include "emu/memory/marks.h"
#include "emu/state/warp.h"

/* In terms of the word of an address that differs by lane: the index, or else the low half. A lane whose
 * word is `lowest + step`, with step below `steps`, may access `origin + step * scale`. Zeroed, it allows
 * nothing. */
struct bounds_cache {
    uint8_t *origin;
    uint64_t address;                 /* the origin's generic one */
    const _Atomic uint64_t *key;      /* points at 0 once the memory is freed */
    struct marks *marks;              /* NULL if every byte counts as having a value */
    uintptr_t last_seen;              /* for prefetching */
    struct access_shortcut *shortcut; /* see observed_access.h; or NULL */
    const struct lane_layout *layout; /* this and `sample` are compiled code's */
    uint32_t sample;
    uint32_t lowest, steps, scale;
    uint32_t run_steps;  /* below this, 32 consecutive elements are allowed too */
    uint32_t gathers;    /* how many more times a load should skip looking for a pattern */
    uint32_t high;       /* the upper half that a 64-bit address must have */
    uint32_t is_outside; /* 1 for global memory, 0 for shared and parameters */
};

enum cache_fill {
    FILL_FAILED,      /* only the plain handler may decide */
    FILL_FOR_ONE_USE, /* kernels can free fast enough for a heap block's key to become another's */
    FILL_LASTING,
};

/* Fills it with the buffer or variable that this lane's address is in. */
enum cache_fill bounds_cache_fill(struct bounds_cache *bounds_cache, const struct warp *warp,
                                  const struct insn *insn, uint32_t lane);

#endif
