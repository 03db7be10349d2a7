/* The calls that make and free memory, textures, surfaces and tensor maps. */
#include <string.h>

#include "validation/capture/hook.h"

/* clang-format off */
#define ALLOCATES(call, unused) \
    AFTER(call, (uint64_t *start, size_t size), (start, size), ledger_allocate(*start, size, false))
#define ALLOCATES_WITH(call, type) \
    AFTER(call, (uint64_t *start, size_t size, type how), (start, size, how), ledger_allocate(*start, size, false))
#define ALLOCATES_FROM_POOL(call, unused) \
    AFTER(call, (uint64_t *start, size_t size, void *pool, void *stream), (start, size, pool, stream), \
          ledger_allocate(*start, size, false))
#define REGISTERS(call) \
    AFTER(call, (uint64_t start, size_t size, unsigned flags), (start, size, flags), ledger_allocate(start, size, false))
#define FREES(call) AFTER(call, (uint64_t start), (start), ledger_free(start, 1))
#define FREES_IN_STREAM(call, unused) AFTER(call, (uint64_t start, void *stream), (start, stream), ledger_free(start, 1))

ALLOCATES(cudaMalloc, ) ALLOCATES(cudaMallocHost, ) ALLOCATES(cuMemAlloc_v2, ) ALLOCATES(cuMemAllocHost_v2, )
ALLOCATES_WITH(cudaMallocManaged, unsigned) ALLOCATES_WITH(cudaHostAlloc, unsigned)
ALLOCATES_WITH(cuMemAllocManaged, unsigned) ALLOCATES_WITH(cuMemHostAlloc, unsigned)
WITH_TWIN(ALLOCATES_WITH, cudaMallocAsync, CUstream) WITH_TWIN(ALLOCATES_WITH, cuMemAllocAsync, CUstream)
WITH_TWIN(ALLOCATES_FROM_POOL, cudaMallocFromPoolAsync, ) WITH_TWIN(ALLOCATES_FROM_POOL, cuMemAllocFromPoolAsync, )
REGISTERS(cudaHostRegister) REGISTERS(cuMemHostRegister_v2)
AFTER(cudaMallocPitch, (uint64_t *start, size_t *pitch, size_t width, size_t height), (start, pitch, width, height),
      ledger_allocate(*start, *pitch * height, false))
AFTER(cuMemAllocPitch_v2, (uint64_t *start, size_t *pitch, size_t width, size_t height, unsigned element_bytes),
      (start, pitch, width, height, element_bytes), ledger_allocate(*start, *pitch * height, false))
AFTER(cudaMalloc3D, (struct cudaPitchedPtr *block, struct cudaExtent extent), (block, extent),
      ledger_allocate((uintptr_t)block->ptr, block->pitch * extent.height * extent.depth, false))
AFTER(cuMemMap, (uint64_t start, size_t size, size_t offset, uint64_t memory, uint64_t flags),
      (start, size, offset, memory, flags), ledger_allocate(start, size, true))

FREES(cudaFree) FREES(cudaFreeHost) FREES(cudaHostUnregister)
FREES(cuMemFree_v2) FREES(cuMemFreeHost) FREES(cuMemHostUnregister)
WITH_TWIN(FREES_IN_STREAM, cudaFreeAsync, ) WITH_TWIN(FREES_IN_STREAM, cuMemFreeAsync, )
AFTER(cuMemUnmap, (uint64_t start, size_t size), (start, size), ledger_free(start, size))

#define IMAGE_CALLS(create_texture, destroy_texture, create_surface, destroy_surface) \
    AFTER(create_texture, (uint64_t *handle, const void *resource, const void *sampling, const void *view), \
          (handle, resource, sampling, view), ledger_add_image((struct host_image){*handle, .has_view = view})) \
    AFTER(create_surface, (uint64_t *handle, const void *resource), (handle, resource), \
          ledger_add_image((struct host_image){*handle, .is_surface = true})) \
    AFTER(destroy_texture, (uint64_t handle), (handle), ledger_remove_image((struct host_image){.handle = handle})) \
    AFTER(destroy_surface, (uint64_t handle), (handle), \
          ledger_remove_image((struct host_image){handle, .is_surface = true}))
IMAGE_CALLS(cudaCreateTextureObject, cudaDestroyTextureObject, cudaCreateSurfaceObject, cudaDestroySurfaceObject)
IMAGE_CALLS(cuTexObjectCreate, cuTexObjectDestroy, cuSurfObjectCreate, cuSurfObjectDestroy)
    /* clang-format on */

    /* The arrays of an encoding call. Those that its mode lacks are NULL. */
    struct tensor_arrays {
    const uint64_t *extents, *strides;
    const uint32_t *steps, *box;
    const int32_t *lower, *upper;
};

static void add_tensor_map(const void *bytes, struct recorded_tensor_map map, struct tensor_arrays arrays)
{
    memcpy(map.bytes, bytes, sizeof map.bytes);
    for (uint32_t i = 0; i < min_u64(map.rank, TENSOR_MAP_RANKS); i++) {
        map.extents[i] = arrays.extents[i];
        map.steps[i] = arrays.steps[i];
        map.box[i] = arrays.box ? arrays.box[i] : 0;
        if (i >= 1)
            map.strides[i - 1] = arrays.strides[i - 1];
        if (i >= 2 && arrays.lower) {
            map.lower[i - 2] = arrays.lower[i - 2];
            map.upper[i - 2] = arrays.upper[i - 2];
        }
    }
    ledger_add_tensor_map(&map);
}

/* clang-format off */
#define TENSOR void *map, uint32_t type, uint32_t rank, uint64_t address, const uint64_t *extents, const uint64_t *strides
#define ENCODED(how, ...) \
    (struct recorded_tensor_map){.mode = (how), .address = address, .type = type, .rank = rank, \
                                 .interleave = interleave, .swizzle = swizzle, .fill = fill, __VA_ARGS__}

AFTER(cuTensorMapEncodeTiled,
      (TENSOR, const uint32_t *box, const uint32_t *steps, uint32_t interleave, uint32_t swizzle, uint32_t promotion,
       uint32_t fill),
      (map, type, rank, address, extents, strides, box, steps, interleave, swizzle, promotion, fill),
      add_tensor_map(map, ENCODED(MAP_TILED, ), (struct tensor_arrays){extents, strides, steps, .box = box}))
AFTER(cuTensorMapEncodeIm2col,
      (TENSOR, const int32_t *lower, const int32_t *upper, uint32_t channels, uint32_t pixels, const uint32_t *steps,
       uint32_t interleave, uint32_t swizzle, uint32_t promotion, uint32_t fill),
      (map, type, rank, address, extents, strides, lower, upper, channels, pixels, steps, interleave, swizzle,
       promotion, fill),
      add_tensor_map(map, ENCODED(MAP_IM2COL, .channels = channels, .pixels = pixels),
                     (struct tensor_arrays){extents, strides, steps, .lower = lower, .upper = upper}))
AFTER(cuTensorMapEncodeIm2colWide,
      (TENSOR, int32_t lower, int32_t upper, uint32_t channels, uint32_t pixels, const uint32_t *steps,
       uint32_t interleave, uint32_t mode, uint32_t swizzle, uint32_t promotion, uint32_t fill),
      (map, type, rank, address, extents, strides, lower, upper, channels, pixels, steps, interleave, mode, swizzle,
       promotion, fill),
      add_tensor_map(map, ENCODED(MAP_IM2COL_WIDE + mode, .channels = channels, .pixels = pixels, .lower = {lower},
                                  .upper = {upper}),
                     (struct tensor_arrays){extents, strides, .steps = steps}))
/* clang-format on */

HOOK(CUresult, cuTensorMapReplaceAddress, void *bytes, uint64_t address)
{
    ledger_lock();
    const struct recorded_tensor_map *known = bytes ? ledger_tensor_map(bytes) : NULL;
    const CUresult error = VENDOR(cuTensorMapReplaceAddress)(bytes, address);
    if (known && !error) {
        struct recorded_tensor_map moved = *known;
        moved.address = address;
        memcpy(moved.bytes, bytes, sizeof moved.bytes);
        ledger_add_tensor_map(&moved);
    }
    ledger_unlock();
    return error;
}
