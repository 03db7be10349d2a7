/* Tensor maps, which the engine encodes. */
#include "emu/tensor_map.h"
#include "runtime/api/driver/calls.h"
#include "runtime/process/handle.h"
#include "runtime/process/process.h"

enum {
    FIRST_CARD_WITH_TENSOR_MAPS = 90,
    FIRST_BLACKWELL = 100,
    LAST_HOPPER_SWIZZLE = 3,
    TENSOR_MAP_ALIGNMENT = 64
};

static CUresult encode(CUtensorMap *map, const struct emu_tensor_tiling *tiling,
                       CUtensorMapL2promotion promotion)
{
    if (process()->model->compute_capability < FIRST_CARD_WITH_TENSOR_MAPS)
        return refuse(cudaErrorNotSupported, "tensor maps need compute capability 9.0; try --gpu h100");
    const bool needs_blackwell = tiling->type >= EMU_TENSOR_U4 || tiling->swizzle > LAST_HOPPER_SWIZZLE ||
                                 (tiling->im2col && tiling->im2col->wide);
    if (needs_blackwell && process()->model->compute_capability < FIRST_BLACKWELL)
        return refuse(cudaErrorInvalidValue,
                      "this element type, swizzle or mode needs compute capability 10.0; try --gpu b200");
    if (!map || as_address(map) % TENSOR_MAP_ALIGNMENT)
        return refuse(cudaErrorInvalidValue, "the map must be aligned to %d bytes", TENSOR_MAP_ALIGNMENT);
    const bool has_shape =
        tiling->im2col ? tiling->im2col->lower && tiling->im2col->upper : tiling->box != NULL;
    if (!tiling->extents || !has_shape || !tiling->steps || (tiling->rank > 1 && !tiling->strides))
        return refuse(cudaErrorInvalidValue, "one of the arrays is NULL");
    TRY(check_choice("L2 promotion", promotion, CU_TENSOR_MAP_L2_PROMOTION_L2_256B));
    struct text why = {0};
    const CUresult error = error_from_status(emu_tensor_map_encode(tiling, map, &why));
    if (error == cudaErrorNotSupported)
        call_report(FINDING_UNSUPPORTED, FINDING_ERROR, "this tensor map is not supported",
                    text_string(&why));
    else if (error != cudaSuccess)
        refuse(error, "%s", text_string(&why));
    text_free(&why);
    return error;
}

CUresult driver_tensor_map_encode_tiled(CUtensorMap *map, CUtensorMapDataType type, uint32_t rank,
                                        void *address, const uint64_t *extents, const uint64_t *strides,
                                        const uint32_t *box, const uint32_t *steps,
                                        CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                        CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    const struct emu_tensor_tiling tiling = {
        type, rank, as_address(address), extents, strides, box, steps, interleave, swizzle, fill, NULL};
    return encode(map, &tiling, promotion);
}

CUresult driver_tensor_map_encode_im2col(CUtensorMap *map, CUtensorMapDataType type, uint32_t rank,
                                         void *address, const uint64_t *extents, const uint64_t *strides,
                                         const int *lower, const int *upper, uint32_t channels,
                                         uint32_t pixels, const uint32_t *steps,
                                         CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                         CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    const struct emu_tensor_im2col im2col = {lower, upper, channels, pixels, .wide = false};
    const struct emu_tensor_tiling tiling = {
        type, rank, as_address(address), extents, strides, NULL, steps, interleave, swizzle, fill, &im2col};
    return encode(map, &tiling, promotion);
}

CUresult driver_tensor_map_encode_im2col_wide(CUtensorMap *map, CUtensorMapDataType type, uint32_t rank,
                                              void *address, const uint64_t *extents, const uint64_t *strides,
                                              int lower, int upper, uint32_t channels, uint32_t pixels,
                                              const uint32_t *steps, CUtensorMapInterleave interleave,
                                              CUtensorMapIm2ColWideMode mode, CUtensorMapSwizzle swizzle,
                                              CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    TRY(check_choice("mode", mode, CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128));
    const struct emu_tensor_im2col im2col = {&lower, &upper, channels,
                                             pixels, true,   mode == CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128};
    const struct emu_tensor_tiling tiling = {
        type, rank, as_address(address), extents, strides, NULL, steps, interleave, swizzle, fill, &im2col};
    return encode(map, &tiling, promotion);
}

CUresult driver_tensor_map_replace_address(CUtensorMap *map, void *address)
{
    NEED(map);
    if (!emu_tensor_map_replace_address(map, as_address(address)))
        return refuse(cudaErrorInvalidValue, "the map was never encoded, or the address is misaligned");
    return cudaSuccess;
}
