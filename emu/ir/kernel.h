/* A kernel and all that it can call, compiled into handlers. Immutable once built, but for what emu/native
 * adds. */
#ifndef EMU_IR_KERNEL_H
#define EMU_IR_KERNEL_H

#include "base/map.h"
#include "emu/ir/ir.h"
#include "emu/ir/windows.h"

struct warp;
struct op;

/* Returns the op to run next, or NULL once the warp has stopped. May run following ops itself. */
typedef const struct op *handler(struct warp *warp, const struct op *op);

struct emu_kernel {
    struct emu_kernel_info info;
    struct emu_program *program;
    struct emu_kernel *older;
    enum emu_status status;
    _Atomic uint32_t reported_epoch; /* that of its instructions' `reported` */

    ARRAY(struct routine *) routines; /* callees before their callers; the kernel is last */
    struct object_table windows[OBJECT_WINDOWS];
    struct map placements; /* see compiler.h; kept only when statements are observed */
    uint32_t dynamic_shared_start;
    uint32_t dynamic_shared_tag; /* 0 if it names none */
    uint32_t recursive_bytes;    /* one frame of each recursive function */
    bool makes_calls;            /* in its PTX, though they may have been inlined */
    bool polls;                  /* may wait for another block */

    ARRAY(struct value *) constants;
    const struct op *ops;   /* ordered so that the lowest address among divergent lanes should run first */
    const struct op *setup; /* computes the invariants */
    const struct op *entry;
    handler **handlers; /* by op */
    uint32_t op_count;
    struct native_kernel *native; /* NULL if it is only ever interpreted */
    uint32_t term_ops[MOST_BLOCK_TERMS],
        term_count; /* for each term of a block, an op that has its factors */
    uint32_t pool_start[POOL_COUNT];
    uint32_t warp_bytes, bounds_cache_bytes, numbered_insns;
    struct arena arena;
};

/* The frames of one statement, innermost first; without line information, its place in the PTX. */
size_t statement_frames(const struct ptx_function *function, uint32_t statement, struct finding_frame *frames,
                        size_t capacity);

#endif
