#include "emu/isa/matrix/descriptor.h"

#include "emu/isa/matrix/fragment.h"
#include "emu/isa/warp/effect.h"
#include "emu/memory/access.h"
#include "emu/memory/marks.h"
#include "emu/memory/observed_access.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"

struct shared_layout shared_layout_of(uint64_t descriptor, bool transposed)
{
    static const uint32_t widths[] = {TENSOR_CHUNK, 128, 64, 32};
    const uint32_t leading = (descriptor >> 16 & 0x3fff) * TENSOR_CHUNK,
                   stride = (descriptor >> 32 & 0x3fff) * TENSOR_CHUNK, width = widths[descriptor >> 62];
    const bool exchanged = transposed && width == TENSOR_CHUNK;
    return (struct shared_layout){.start = (descriptor & 0x3fff) * TENSOR_CHUNK,
                                  .swizzle = {width, TENSOR_CHUNK, descriptor >> 49 & 7},
                                  .atom_runs = TILE,
                                  .along_runs = exchanged ? stride : leading,
                                  .across_runs = exchanged ? leading : stride};
}

/* Eight runs from `run`, a multiple of 8, each for 16 bytes from `byte`. `batch` is NULL if nobody observes.
 */
static bool read_block(struct warp *warp, const struct op *op, const struct shared_layout *layout,
                       uint32_t run, uint32_t byte, struct matrix_block *block, struct piece_batch *batch)
{
    /* A descriptor has no room for a tag, so only the window bounds it. */
    const uint32_t window = warp->launch->windows[0].objects[0].size;
    for (size_t line = 0; line < TILE; line++) {
        const uint32_t at = chunk_offset(layout, run + (uint32_t)line, byte);
        const uint8_t *chunk = warp->shared + at;
        if (at + TENSOR_CHUNK > window || !marks_defined(warp->marks, chunk, TENSOR_CHUNK))
            chunk = reach_extent(warp, op, 0,
                                 &(struct extent){window_start(WINDOW_SHARED) | at, TENSOR_CHUNK,
                                                  TENSOR_CHUNK, INTENT_READ, PTX_SHARED});
        else if (batch)
            batch_add(batch, at);
        if (!chunk)
            return false;
        memcpy(&block->words[line * QUARTERS], chunk, TENSOR_CHUNK);
    }
    return true;
}

bool read_shared_blocks(struct warp *warp, const struct op *op, uint32_t source,
                        const struct fragment *fragment, bool transposed, uint32_t first,
                        struct matrix_block *blocks)
{
    const struct shared_layout layout = shared_layout_of(source_pair(warp, op, source, 0), transposed);
    struct piece_batch pieces = {.access = {warp, op, .intent = INTENT_READ, .size = TENSOR_CHUNK,
                                            .base = window_start(WINDOW_SHARED)}};
    struct piece_batch *batch = extents_are_observed(warp) ? &pieces : NULL;
    for (uint32_t line = first; line < first + fragment->panels * TILE; line += TILE) {
        for (uint32_t along = 0; along < fragment->depth; along++, blocks++) {
            /* Only elements of 16 bits can be transposed. */
            if (!read_block(warp, op, &layout, transposed ? along * TILE : line,
                            transposed ? 2 * line : along * TENSOR_CHUNK, blocks, batch))
                return false;
            if (transposed)
                transpose_block(blocks);
        }
    }
    batch_flush(&pieces);
    return true;
}
