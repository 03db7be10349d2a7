#include "validation/probes/resource.h"

#include <stdalign.h>
#include <stdio.h>

#define LAYOUT_FORMAT "format=%u/%ux%u size=%ux%ux%u array=%u filter=%u address=%u read=%u box=%u swizzle=%u"
#define LAYOUT_FIELDS(of)                                                                               \
    of.format, of.element_bytes, of.channels, of.width, of.height, of.depth, of.array_flags, of.filter, \
        of.address, of.read_flags, of.box_width, of.swizzle

/* Written only where one of them is used. */
#define RARE_FORMAT " levels=%u interleave=%u pixels=%u step=%u padding=%u mode=%u"
#define RARE_FIELDS(of) of.levels, of.interleave, of.pixels, of.step, of.padding, of.mode

enum { LAYOUT_FIELD_COUNT = 12, MOST_LEVELS = 32 };

const char *layout_text(struct arena *arena, struct layout layout)
{
    return layout.levels || layout.interleave || layout.pixels || layout.mode
               ? arena_printf(arena, LAYOUT_FORMAT RARE_FORMAT, LAYOUT_FIELDS(layout), RARE_FIELDS(layout))
               : arena_printf(arena, LAYOUT_FORMAT, LAYOUT_FIELDS(layout));
}

static struct layout read_layout(const char *text)
{
    struct layout layout = {0};
    /* NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the driver judges the numbers */
    const int count = sscanf(text, LAYOUT_FORMAT RARE_FORMAT, LAYOUT_FIELDS(&layout), RARE_FIELDS(&layout));
    return count >= LAYOUT_FIELD_COUNT && layout.levels <= MOST_LEVELS ? layout : (struct layout){0};
}

/* Only the width and the height shrink. */
static struct layout level_of(struct layout layout, uint32_t level)
{
    layout.width = (uint32_t)max_u64(layout.width >> level, layout.width > 0);
    layout.height = (uint32_t)max_u64(layout.height >> level, layout.height > 0);
    return layout;
}

static size_t row_bytes(const struct layout *layout)
{
    return (size_t)layout->width * layout->channels * layout->element_bytes;
}

static uint64_t level_bytes(struct layout layout)
{
    return row_bytes(&layout) * max_u64(layout.height, 1) * max_u64(layout.depth, 1);
}

uint64_t layout_bytes(const char *text)
{
    const struct layout layout = read_layout(text);
    uint64_t bytes = 0;
    for (uint32_t level = 0; level < max_u64(layout.levels, 1); level++)
        bytes += level_bytes(level_of(layout, level));
    return bytes;
}

static int copy_array(const struct driver *driver, const struct layout *layout, void *array, void *bytes,
                      bool to_card)
{
    const size_t height = max_u64(layout->height, 1);
    const struct cu_copy_end card = {.memory_type = CU_MEMORY_ARRAY, .array = array};
    const struct cu_copy_end host = {
        .memory_type = CU_MEMORY_HOST, .host = bytes, .pitch = row_bytes(layout), .height = height};
    const struct cu_copy copy = {to_card ? host : card, to_card ? card : host, row_bytes(layout), height,
                                 max_u64(layout->depth, 1)};
    return DRIVER_TRY(driver, cuMemcpy3D_v2, &copy);
}

static int copy_image(const struct driver *driver, const struct layout *layout,
                      const struct resource *resource, uint8_t *bytes, bool to_card)
{
    int error = resource->array ? copy_array(driver, layout, resource->array, bytes, to_card) : CU_SUCCESS;
    for (uint32_t i = 0; i < layout->levels && !error; i++) {
        const struct layout level = level_of(*layout, i);
        void *array = NULL;
        error = DRIVER_TRY(driver, cuMipmappedArrayGetLevel, &array, resource->mipmap, i);
        error = error ? error : copy_array(driver, &level, array, bytes, to_card);
        bytes += level_bytes(level);
    }
    return error;
}

static int create_image(const struct driver *driver, const struct job_buffer *buffer, uint8_t *bytes,
                        struct resource *resource)
{
    const struct layout layout = read_layout(buffer->layout);
    const struct cu_array_shape shape = {layout.width,  layout.height,   layout.depth,
                                         layout.format, layout.channels, layout.array_flags};
    int error = layout.levels
                    ? DRIVER_TRY(driver, cuMipmappedArrayCreate, &resource->mipmap, &shape, layout.levels)
                    : DRIVER_TRY(driver, cuArray3DCreate_v2, &resource->array, &shape);
    error = error ? error : copy_image(driver, &layout, resource, bytes, true);
    if (error)
        return error;
    static const struct cu_resource zeroed; /* padding included */
    struct cu_resource source = zeroed;
    source.type = layout.levels ? CU_RESOURCE_MIPMAP : 0;
    source.array = layout.levels ? resource->mipmap : resource->array;
    if (buffer->kind == BUFFER_SURFACE)
        return DRIVER_TRY(driver, cuSurfObjectCreate, &resource->object, &source);
    const struct cu_sampling sampling = {.address = {layout.address, layout.address, layout.address},
                                         .filter = layout.filter,
                                         .flags = layout.read_flags,
                                         .level_filter = layout.levels ? layout.filter : 0,
                                         .greatest_level = (float)layout.levels};
    return DRIVER_TRY(driver, cuTexObjectCreate, &resource->object, &source, &sampling, NULL);
}

static int upload(const struct driver *driver, uint64_t *address, const void *bytes, size_t size)
{
    const int error = driver->cuMemAlloc_v2(address, size);
    return error ? error : driver->cuMemcpyHtoD_v2(*address, bytes, size);
}

static int encode_tiled(const struct driver *driver, const struct layout *layout, uint64_t memory, void *map)
{
    const uint64_t extents[] = {layout->width, layout->height, layout->depth},
                   strides[] = {row_bytes(layout), row_bytes(layout) * layout->height};
    const uint32_t box[] = {layout->box_width, layout->mode == LAYOUT_ROWS ? 1 : TENSOR_BOX_HEIGHT, 1},
                   steps[] = {1, 1, 1};
    return DRIVER_TRY(driver, cuTensorMapEncodeTiled, map, (int)layout->format, layout->interleave ? 3 : 2,
                      memory, extents, strides, box, steps, (int)layout->interleave, (int)layout->swizzle, 0,
                      0);
}

static int encode_im2col(const struct driver *driver, const struct layout *layout, uint64_t memory, void *map)
{
    const uint64_t extents[] = {layout->channels, layout->width, layout->height, layout->depth},
                   strides[] = {(uint64_t)layout->channels * layout->element_bytes, row_bytes(layout),
                                row_bytes(layout) * layout->height};
    const int corner[] = {-(int)layout->padding, -(int)layout->padding};
    const uint32_t steps[] = {1, layout->step, layout->step, 1};
    if (layout->mode >= LAYOUT_WIDE)
        return DRIVER_TRY(driver, cuTensorMapEncodeIm2colWide, map, (int)layout->format, COUNT_OF(extents),
                          memory, extents, strides, *corner, *corner, layout->channels, layout->pixels, steps,
                          0, layout->mode == LAYOUT_WIDE_128, (int)layout->swizzle, 0, 0);
    return DRIVER_TRY(driver, cuTensorMapEncodeIm2col, map, (int)layout->format, COUNT_OF(extents), memory,
                      extents, strides, corner, corner, layout->channels, layout->pixels, steps, 0,
                      (int)layout->swizzle, 0, 0);
}

static int create_tensor_map(const struct driver *driver, const struct job_buffer *buffer,
                             struct resource *resource)
{
    const struct layout layout = read_layout(buffer->layout);
    alignas(TENSOR_MAP_BYTES) uint8_t map[TENSOR_MAP_BYTES] = {0};
    const int error = (layout.pixels ? encode_im2col : encode_tiled)(driver, &layout, resource->memory, map);
    return error ? error : upload(driver, &resource->map, map, sizeof map);
}

int resource_create(const struct driver *driver, struct job_buffer *buffer, uint8_t *bytes,
                    struct resource *resource)
{
    const bool is_image = buffer->kind == BUFFER_TEXTURE || buffer->kind == BUFFER_SURFACE;
    int error = is_image ? create_image(driver, buffer, bytes, resource)
                         : upload(driver, &resource->memory, bytes, buffer->size);
    if (!error && buffer->kind == BUFFER_TENSOR)
        error = create_tensor_map(driver, buffer, resource);
    buffer->address = is_image ? resource->object : resource->map ? resource->map : resource->memory;
    return error;
}

int resource_read(const struct driver *driver, const struct job_buffer *buffer,
                  const struct resource *resource, uint8_t *bytes)
{
    if (!resource->array && !resource->mipmap)
        return driver->cuMemcpyDtoH_v2(bytes, resource->memory, buffer->size);
    const struct layout layout = read_layout(buffer->layout);
    return copy_image(driver, &layout, resource, bytes, false);
}

void resource_destroy(const struct driver *driver, const struct job_buffer *buffer,
                      const struct resource *resource)
{
    if (resource->object && buffer->kind == BUFFER_TEXTURE)
        (void)DRIVER_TRY(driver, cuTexObjectDestroy, resource->object);
    if (resource->object && buffer->kind == BUFFER_SURFACE)
        (void)DRIVER_TRY(driver, cuSurfObjectDestroy, resource->object);
    if (resource->array)
        (void)DRIVER_TRY(driver, cuArrayDestroy, resource->array);
    if (resource->mipmap)
        (void)DRIVER_TRY(driver, cuMipmappedArrayDestroy, resource->mipmap);
    if (resource->map)
        driver->cuMemFree_v2(resource->map);
    if (resource->memory)
        driver->cuMemFree_v2(resource->memory);
}
