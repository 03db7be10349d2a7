/* Writes a kernel as C. Only numbers come from the kernel; all other text is ours. */
#ifndef EMU_NATIVE_GENERATE_H
#define EMU_NATIVE_GENERATE_H

#include "emu/ir/kernel.h"

struct native_target {
    uint32_t chunk_lanes; /* 16, 8 or 4 */
    bool whole_warps;     /* for launches whose blockDim.x is a multiple of 32 */
    bool follows_values;  /* the init check is on */
};

/* False if the kernel is too large or too tangled to be worth it. */
bool native_generate(struct text *out, const struct emu_kernel *kernel, struct native_target target);

#endif
