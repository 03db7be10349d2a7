/* Tensor maps as the engine lays them out, and the instructions that edit them. */
#ifndef EMU_ISA_ASYNC_TENSOR_H
#define EMU_ISA_ASYNC_TENSOR_H

#include "emu/isa/async/copy.h"
#include "emu/tensor_map.h"
#include "ptx_parser/keywords.h"

enum { TENSOR_MAP_ALIGNMENT = 64, TENSOR_CHUNK = 16, TENSOR_MAP_MARK = 0x70614d54 };
enum { MOST_IMAGE_RANK = EMU_TENSOR_MOST_RANK - 2 };

/* As tensormap.replace numbers them. */
enum tensor_swizzle { SWIZZLE_NONE, SWIZZLE_32, SWIZZLE_64, SWIZZLE_128, SWIZZLE_96 };
enum tensor_atomicity { ATOMS_OF_16, ATOMS_OF_32, ATOMS_OF_32_FLIPPED, ATOMS_OF_64 };

/* A program can overwrite one, so it is checked at each use. */
struct tensor_map {
    uint64_t address;
    uint64_t strides[EMU_TENSOR_MOST_RANK - 1];
    uint64_t extents[EMU_TENSOR_MOST_RANK];
    uint32_t mark;
    uint16_t box[EMU_TENSOR_MOST_RANK]; /* for im2col: the channels of a pixel, and how many pixels */
    int16_t lower[MOST_IMAGE_RANK], upper[MOST_IMAGE_RANK]; /* im2col's corners, from the image's own */
    uint8_t steps[EMU_TENSOR_MOST_RANK];
    uint8_t type, rank, interleave, swizzle, atomicity, fill;
    uint8_t mode; /* enum tensor_mode; a copy of four rows goes through a tiled map */
};

static inline uint32_t slice_bytes(const struct tensor_map *map)
{
    return TENSOR_CHUNK / 2u << map->interleave;
}

static inline bool is_im2col(enum tensor_mode mode) { return mode >= TENSOR_IM2COL; }
static inline bool is_wide(enum tensor_mode mode) { return mode >= TENSOR_IM2COL_W; }
static inline bool is_padded(const struct tensor_map *map) { return map->type >= EMU_TENSOR_U4_PADDED; }

/* For a valid enum emu_tensor_type. The bits are those in global memory. */
enum ptx_type tensor_element_type(uint32_t type);
uint32_t tensor_element_bits(uint32_t type);
enum emu_status tensor_map_check(const struct tensor_map *map, struct text *why);

/* Atoms change places within rows of `width` bytes. Both sizes are powers of two. */
struct swizzle {
    uint32_t width, atom;
    uint32_t shift; /* the row of the pattern at which it starts */
};

static inline uint64_t swizzled(uint64_t address, struct swizzle swizzle)
{
    return address ^ (((address >> 7) - swizzle.shift) * swizzle.atom & (swizzle.width - 1));
}

/* Of exec_tensor_copy. An im2col load has its offsets after the coordinates: if it is wide, the halo and then
 * that of W. */
struct tensor_plan {
    struct copy_plan copy;
    uint32_t rank;
    enum tensor_mode mode;
};

enum { REPLACE_MAP, REPLACE_VALUE = 2, REPLACE_FIELD = 4, REPLACE_DIMENSION };
handler exec_tensormap_replace;

/* The sources are two addresses: to, and from. */
handler exec_tensormap_copy;

#endif
