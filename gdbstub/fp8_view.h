/* gdb has no float of one byte, and casts a structure by its bits. So it is told that an fp8 variable or
 * array is made of halves, which hold every fp8 exactly, and that these lie at the address times two in a
 * view that the stub translates. */
#ifndef GDBSTUB_FP8_VIEW_H
#define GDBSTUB_FP8_VIEW_H

#include "debugger/target.h"

enum { FP8_VIEW_SHIFT = 48 };

/* For PTX_E4M3X2 or PTX_E5M2X2. */
static inline uint64_t fp8_view_start(enum ptx_type type)
{
    return (type == PTX_E4M3X2 ? 1ull : 2ull) << FP8_VIEW_SHIFT;
}

static inline bool is_in_fp8_view(uint64_t address)
{
    return address >> FP8_VIEW_SHIFT == 1 || address >> FP8_VIEW_SHIFT == 2;
}

/* The address that it stands for. */
static inline uint64_t behind_fp8_view(uint64_t address) { return address % (1ull << FP8_VIEW_SHIFT) / 2; }

/* As debug_read and debug_write. */
size_t fp8_view_move(struct debug_target *target, struct debug_thread thread, uint64_t address,
                     uint8_t *bytes, size_t size, bool write);

#endif
