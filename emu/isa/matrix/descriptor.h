/* How a matrix descriptor lays a factor out in shared memory, in chunks of 16 bytes. */
#ifndef EMU_ISA_MATRIX_DESCRIPTOR_H
#define EMU_ISA_MATRIX_DESCRIPTOR_H

#include "emu/isa/async/tensor.h"

/* A run is what lies in consecutive bytes: along k, or if transposed across the lines. A few runs of the
 * swizzle's width make an atom. */
struct shared_layout {
    uint32_t start;
    struct swizzle swizzle;
    uint32_t atom_runs;
    uint32_t along_runs, across_runs; /* from one atom to the next */
};

/* From the fields that wgmma and tcgen05 have in common. */
struct shared_layout shared_layout_of(uint64_t descriptor, bool transposed);

/* Of the chunk that starts at this byte of a run. The widths are powers of two. */
static inline uint32_t chunk_offset(const struct shared_layout *layout, uint32_t run, uint32_t byte)
{
    enum { DESCRIPTOR_REACH = 0x3ffff };
    const uint32_t width = layout->swizzle.width, runs = layout->atom_runs;
    const uint32_t offset = layout->start + (run >> __builtin_ctz(runs)) * layout->across_runs +
                            (run & (runs - 1)) * width + (byte >> __builtin_ctz(width)) * layout->along_runs +
                            (byte & (width - 1));
    return swizzled(offset, layout->swizzle) & DESCRIPTOR_REACH;
}

#endif
