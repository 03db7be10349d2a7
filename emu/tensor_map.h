/* The descriptors that cp.async.bulk.tensor copies through. Enumerations are numbered as in the driver API.
 */
#ifndef EMU_TENSOR_MAP_H
#define EMU_TENSOR_MAP_H

#include "emu/emu.h"

enum { EMU_TENSOR_MAP_BYTES = 128, EMU_TENSOR_MOST_RANK = 5 };

enum emu_tensor_type {
    EMU_TENSOR_U8,
    EMU_TENSOR_U16,
    EMU_TENSOR_U32,
    EMU_TENSOR_S32,
    EMU_TENSOR_U64,
    EMU_TENSOR_S64,
    EMU_TENSOR_F16,
    EMU_TENSOR_F32,
    EMU_TENSOR_F64,
    EMU_TENSOR_BF16,
    EMU_TENSOR_F32_FTZ,
    EMU_TENSOR_TF32,
    EMU_TENSOR_TF32_FTZ,
    EMU_TENSOR_U4,
    EMU_TENSOR_U4_PADDED, /* these two have 16 elements in each 16 bytes of shared memory */
    EMU_TENSOR_U6_PADDED,
    EMU_TENSOR_TYPE_COUNT
};

/* What cuTensorMapEncodeIm2col takes in place of a box. A corner has W first, and rank - 2 elements; that of
 * cuTensorMapEncodeIm2colWide has W alone. */
struct emu_tensor_im2col {
    const int32_t *lower, *upper;
    uint32_t channels, pixels;
    bool wide, always_128_pixels;
};

/* The arguments of cuTensorMapEncodeTiled. */
struct emu_tensor_tiling {
    uint32_t type, rank;
    uint64_t address;
    const uint64_t *extents;
    const uint64_t *strides; /* bytes, for all dimensions but the first */
    const uint32_t *box, *steps;
    uint32_t interleave; /* 0 for none; else the first dimension counts slices of 8 << interleave bytes */
    uint32_t
        swizzle;   /* 0 for none; up to 3, within rows of 16 << swizzle bytes; then 128 with larger atoms */
    uint32_t fill; /* for what is out of bounds: 0 zero, 1 NaN */
    const struct emu_tensor_im2col *im2col; /* if not NULL, `box` is unused */
};

/* Fills in EMU_TENSOR_MAP_BYTES at `map`; or gives EMU_INVALID_VALUE or EMU_UNSUPPORTED, with the reason. */
enum emu_status emu_tensor_map_encode(const struct emu_tensor_tiling *tiling, void *map, struct text *why);
/* False if that is no tensor map, or the address is misaligned. */
bool emu_tensor_map_replace_address(void *map, uint64_t address);

#endif
