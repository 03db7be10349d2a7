/* Rearranging a block of a matrix: a row of lanes, in which each chunk is two lines of four words. */
#ifndef EMU_SIMD_BLOCKS_H
#define EMU_SIMD_BLOCKS_H

#include "emu/isa/matrix/fragment.h"
#include "emu/simd/simd.h"

#define EACH_LINE(i) _Pragma("GCC unroll 8") for (uint32_t i = 0; i < TILE; i++)

INLINE u32v first_lines(u32v a, u32v b) { return SHUFFLE(a, b, 0, 1, 2, 3, 8, 9, 10, 11); }
INLINE u32v second_lines(u32v a, u32v b) { return SHUFFLE(a, b, 4, 5, 6, 7, 12, 13, 14, 15); }

/* Gives each word of a line a chunk of its own, with the even lines first and then the odd ones; or undoes
 * that. */
INLINE void transpose_words(const u32v from[CHUNKS], u32v to[CHUNKS])
{
    const struct pairs early = join_halves(from[0], from[1]), late = join_halves(from[2], from[3]);
    for (size_t i = 0; i < 2; i++) {
        to[2 * i] = SHUFFLE((u32v)early.at[i], (u32v)late.at[i], 0, 1, 8, 9, 4, 5, 12, 13);
        to[2 * i + 1] = SHUFFLE((u32v)early.at[i], (u32v)late.at[i], 2, 3, 10, 11, 6, 7, 14, 15);
    }
}

#endif
