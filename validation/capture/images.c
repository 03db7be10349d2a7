#include "validation/capture/images.h"

#include <stdlib.h>
#include <string.h>

#include "emu/texture.h"
#include "validation/capture/ledger.h"
#include "validation/capture/memory.h"
#include "validation/capture/vendor.h"

enum { ARRAY_SPACING_BITS = 40, MOST_LEVELS = 32 };

/* False for a compressed, packed or video format. */
static bool set_format(struct recorded_image *image, CUarray_format format, unsigned channels)
{
    enum { NORMALIZED_FORMATS = 12, CHANNEL_COUNTS = 3 };
    const uint32_t as_unsigned = format - CU_AD_FORMAT_UNSIGNED_INT8,
                   as_signed = format - CU_AD_FORMAT_SIGNED_INT8,
                   as_normalized = format - CU_AD_FORMAT_UNORM_INT8X1;
    image->channels = channels;
    if (as_unsigned < 3 || as_signed < 3) {
        image->channel_kind = as_signed < 3 ? EMU_CHANNEL_SIGNED : EMU_CHANNEL_UNSIGNED;
        image->channel_bits = 8u << min_u64(as_unsigned, as_signed);
    } else if (format == CU_AD_FORMAT_HALF || format == CU_AD_FORMAT_FLOAT) {
        image->channel_kind = EMU_CHANNEL_FLOAT;
        image->channel_bits = format == CU_AD_FORMAT_HALF ? 16 : 32;
    } else if (as_normalized < NORMALIZED_FORMATS) {
        image->channel_kind = as_normalized < NORMALIZED_FORMATS / 2 ? EMU_CHANNEL_UNORM : EMU_CHANNEL_SNORM;
        image->channel_bits = as_normalized / CHANNEL_COUNTS % 2 ? 16 : 8;
    }
    return image->channel_bits != 0;
}

static uint32_t texel_bytes(const struct recorded_image *image)
{
    return image->channels * image->channel_bits / 8;
}

static const struct captured_array *find_array(const struct capture *capture, CUarray array)
{
    for (size_t i = 0; i < capture->arrays.count; i++)
        if (capture->arrays.items[i].array == array)
            return &capture->arrays.items[i];
    return NULL;
}

/* The levels follow each other in one buffer. */
static bool add_arrays(struct capture *capture, struct recorded_image *image, const CUarray *levels,
                       uint32_t count)
{
    struct recorded_buffer buffer = {.name = "array",
                                     .address = ARRAY_ADDRESSES +
                                                ((uint64_t)capture->arrays.count << ARRAY_SPACING_BITS)};
    for (uint32_t i = 0; i < count && !find_array(capture, levels[i]); i++) {
        struct captured_array level = {levels[i], .address = buffer.address + buffer.before.size};
        if (CUDA(cuArray3DGetDescriptor_v2, CUDA_ARRAY3D_DESCRIPTOR *, CUarray)(&level.shape, level.array) ||
            !set_format(image, level.shape.Format, level.shape.NumChannels))
            return false;
        level.row_bytes = level.shape.Width * texel_bytes(image);
        level.size = level.row_bytes * max_u64(level.shape.Height, 1) * max_u64(level.shape.Depth, 1);
        buffer.before.size += level.size;
        ARRAY_PUSH(capture->arrays, level);
    }
    if (buffer.before.size)
        ARRAY_PUSH(capture->buffers, buffer);
    const struct captured_array *first = count ? find_array(capture, levels[0]) : NULL;
    if (!first)
        return false;
    image->address = first->address;
    image->width = first->shape.Width;
    image->height = first->shape.Height;
    image->depth = first->shape.Depth;
    image->array_flags = first->shape.Flags;
    return set_format(image, first->shape.Format, first->shape.NumChannels);
}

/* No call tells how many levels it has. */
static bool add_mipmap(struct capture *capture, struct recorded_image *image, CUmipmappedArray mipmap)
{
    CUarray levels[MOST_LEVELS];
    while (image->levels < MOST_LEVELS &&
           CUDA(cuMipmappedArrayGetLevel, CUarray *, CUmipmappedArray,
                unsigned)(&levels[image->levels], mipmap, image->levels) == cudaSuccess)
        image->levels++;
    return add_arrays(capture, image, levels, image->levels);
}

static bool add_memory(struct capture *capture, struct recorded_image *image,
                       const CUDA_RESOURCE_DESC *resource)
{
    image->memory = resource->resType;
    if (image->memory == IMAGE_ARRAY)
        return add_arrays(capture, image, &resource->res.array.hArray, 1);
    if (image->memory == IMAGE_MIPMAP)
        return add_mipmap(capture, image, resource->res.mipmap.hMipmappedArray);
    /* The other two start alike. */
    if (!set_format(image, resource->res.linear.format, resource->res.linear.numChannels))
        return false;
    image->address = (uintptr_t)resource->res.linear.devPtr;
    memory_add_address(capture, image->address);
    if (image->memory == IMAGE_LINEAR) {
        image->width = resource->res.linear.sizeInBytes / texel_bytes(image);
    } else {
        image->width = resource->res.pitch2D.width;
        image->height = resource->res.pitch2D.height;
        image->pitch = resource->res.pitch2D.pitchInBytes;
    }
    return true;
}

static bool set_sampling(struct recorded_image *image)
{
    CUDA_TEXTURE_DESC sampling = {0};
    const CUresult error =
        CUDA(cuTexObjectGetTextureDesc, CUDA_TEXTURE_DESC *, uint64_t)(&sampling, image->handle);
    memcpy(image->address_modes, sampling.addressMode, sizeof image->address_modes);
    memcpy(image->border, sampling.borderColor, sizeof image->border);
    image->filter = sampling.filterMode;
    image->level_filter = sampling.mipmapFilterMode;
    image->read_flags = sampling.flags;
    image->level_bias = sampling.mipmapLevelBias;
    image->least_level = sampling.minMipmapLevelClamp;
    image->most_level = sampling.maxMipmapLevelClamp;
    return !error;
}

/* One that the driver no longer knows has gone in a reset. */
static const char *add_image(struct capture *capture, const struct host_image *known, bool of_mipmap)
{
    const char *call = known->is_surface ? "cuSurfObjectGetResourceDesc" : "cuTexObjectGetResourceDesc";
    CUDA_RESOURCE_DESC resource = {0};
    if (VENDOR_AS(CUresult(CUDA_RESOURCE_DESC *, uint64_t), call)(&resource, known->handle) ||
        (resource.resType == cudaResourceTypeMipmappedArray) != of_mipmap)
        return NULL;
    if (known->has_view)
        return "a texture has a resource view, which is not recorded";
    struct recorded_image image = {known->handle, .is_surface = known->is_surface};
    if (!add_memory(capture, &image, &resource) || (!known->is_surface && !set_sampling(&image)))
        return "a texture or surface has a compressed or video format, or its array has been freed";
    ARRAY_PUSH(capture->images, image);
    return NULL;
}

/* Mipmaps come first, since another object may be of one of their levels. */
const char *images_add_all(struct capture *capture)
{
    const host_images *known = ledger_images();
    const char *obstacle = NULL;
    for (size_t i = 0; i < 2 * known->count && !obstacle; i++)
        obstacle = add_image(capture, &known->items[i % known->count], i < known->count);
    return obstacle;
}

static bool read_level(const struct captured_array *level, uint8_t *bytes)
{
    const size_t rows = max_u64(level->shape.Height, 1);
    const CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                .srcArray = level->array,
                                .dstMemoryType = CU_MEMORYTYPE_HOST,
                                .dstHost = bytes,
                                .dstPitch = level->row_bytes,
                                .dstHeight = rows,
                                .WidthInBytes = level->row_bytes,
                                .Height = rows,
                                .Depth = max_u64(level->shape.Depth, 1)};
    return CUDA(cuMemcpy3D_v2, const CUDA_MEMCPY3D *)(&copy) == cudaSuccess;
}

bool images_store_array(struct capture *capture, uint64_t address, struct content *content)
{
    uint8_t *bytes = malloc(content->size);
    bool is_read = bytes != NULL;
    for (size_t i = 0; is_read && i < capture->arrays.count; i++) {
        const struct captured_array *level = &capture->arrays.items[i];
        if (level->address - address < content->size)
            is_read = read_level(level, bytes + (level->address - address));
    }
    if (is_read)
        *content = writer_store(capture->writer, &capture->arena, bytes, content->size);
    free(bytes);
    return is_read;
}
