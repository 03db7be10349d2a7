/* A kernel's compiled code, and how the interpreter enters it. */
#ifndef EMU_NATIVE_VARIANT_H
#define EMU_NATIVE_VARIANT_H

#include "emu/native/interface.h"
#include "emu/state/launch.h"

struct native_code {
    const struct op *ops;
    native_function *functions[]; /* by op */
};

/* Code for launches whose blockDim.x is a multiple of 32, where threadIdx is affine; or for the others. */
struct native_variant {
    struct emu_kernel *kernel;
    bool whole_warps;
    struct native_code *_Atomic code; /* NULL until there is any */
    _Atomic uint64_t interpreted_ns;
    _Atomic uint64_t
        due_ns; /* at this much, the builder is to look at it; NEVER_DUE while it has it, and after */
    _Atomic bool is_settled; /* it has code, or never will */

    /* The builder's, once the cache has been found to lack its code. */
    uint64_t key, earlier_ns; /* for which earlier runs have interpreted it */
    bool is_missing;
    LIST_ENTRY(native_variant) among_missing;
};

#define NEVER_DUE UINT64_MAX

struct native_kernel {
    struct native_variant variants[2];
};

static inline struct native_variant *variant_for(const struct launch *launch)
{
    return &launch->kernel->native->variants[launch->request.block[0] % WARP_SIZE == 0];
}

/* Workers may be running the kernel meanwhile. */
void variant_install(struct native_variant *variant, const struct native_entry *entries);

#endif
