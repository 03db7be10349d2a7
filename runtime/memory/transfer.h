/* Copies and memsets of any shape: checked at the call, and carried out in stream order. */
#ifndef RUNTIME_MEMORY_TRANSFER_H
#define RUNTIME_MEMORY_TRANSFER_H

#include "emu/emu.h"
#include "runtime/stream/stream.h"

/* Where one side's first byte is, and how far apart its rows and slices are. */
struct region {
    uint64_t address, row_pitch, slice_pitch;
    enum emu_side side;
    bool is_array;
};

struct transfer {
    struct region to, from;
    struct cudaExtent extent; /* the width is in bytes */
    bool is_fill;             /* with `value`, and no `from` */
    uint32_t value, value_bytes;
    bool asynchronous; /* as the call is named; whether it really waits also depends on the memory */
};

cudaError_t transfer_check(const struct transfer *transfer);
cudaError_t transfer_submit(struct stream *stream, const struct transfer *transfer);
/* A graph is to hold it, and so counts on its host memory to last. */
void transfer_keep(const struct transfer *transfer);
/* For a graph: it never waits, and reads even pageable memory only when its turn comes. */
cudaError_t transfer_enqueue(struct stream *stream, const struct transfer *transfer);

#endif
