#include "validation/replay/handles.h"

#include <stdlib.h>
#include <string.h>

#include "emu/tensor_map.h"
#include "runtime/abi/driver.h"

enum { MAP_ALIGNMENT = 64 };

static struct emu_resource resource_of(const struct replay_run *run, const struct recorded_image *image)
{
    return (struct emu_resource){.kind = image->memory == IMAGE_LINEAR    ? EMU_RESOURCE_LINEAR
                                         : image->memory == IMAGE_PITCHED ? EMU_RESOURCE_PITCHED
                                                                          : EMU_RESOURCE_ARRAY,
                                 .address = run_moved_address(run, image->address),
                                 .shape = {{image->channel_kind, image->channels, image->channel_bits},
                                           image->width,
                                           image->height,
                                           image->depth,
                                           image->array_flags,
                                           image->levels},
                                 .pitch = image->pitch};
}

static struct emu_sampler sampler_of(const struct recorded_image *image)
{
    struct emu_sampler sampler = {
        .address_modes = {image->address_modes[0], image->address_modes[1], image->address_modes[2]},
        .linear = image->filter == cudaFilterModeLinear,
        .linear_between_levels = image->level_filter == cudaFilterModeLinear,
        .normalized_coordinates = image->read_flags & CU_TRSF_NORMALIZED_COORDINATES,
        .normalized_reads = !(image->read_flags & CU_TRSF_READ_AS_INTEGER),
        .srgb = image->read_flags & CU_TRSF_SRGB,
        .seamless_cubemap = image->read_flags & CU_TRSF_SEAMLESS_CUBEMAP,
        .level_bias = image->level_bias,
        .least_level = image->least_level,
        .most_level = image->most_level};
    memcpy(sampler.border, image->border, sizeof sampler.border);
    return sampler;
}

static bool create_image(struct replay_run *run, const struct recorded_image *image, struct text *why)
{
    const struct emu_resource resource = resource_of(run, image);
    const struct emu_sampler sampler = sampler_of(image);
    const bool is_array = resource.kind == EMU_RESOURCE_ARRAY;
    if (image->channel_kind > EMU_CHANNEL_UNORM ||
        (is_array && !emu_array_check(run->model, &resource.shape, why)) ||
        image->levels > (is_array ? emu_array_most_levels(&resource.shape) : 0))
        return false;
    struct emu_handle_alias made = {image->handle, .is_surface = image->is_surface};
    if ((made.is_surface ? emu_surface_create(run->device, &resource, &made.handle, why)
                         : emu_texture_create(run->device, &resource, &sampler, &made.handle, why)) != EMU_OK)
        return false;
    ARRAY_PUSH(run->images, made);
    return true;
}

bool images_create(struct replay_run *run, struct text *error)
{
    struct text why = {0};
    bool created = true;
    for (uint32_t i = 0; created && i < run->launch->image_count; i++)
        created = create_image(run, &run->launch->images[i], &why) ||
                  text_fail(error, "one of its textures or surfaces cannot be made: %s", text_string(&why));
    text_free(&why);
    emu_set_handle_aliases(run->device, run->images.items, run->images.count);
    return created;
}

void images_destroy(struct replay_run *run)
{
    emu_set_handle_aliases(run->device, NULL, 0);
    for (size_t i = 0; i < run->images.count; i++)
        (run->images.items[i].is_surface ? emu_surface_destroy
                                         : emu_texture_destroy)(run->images.items[i].handle);
    free(run->images.items);
}

static bool encode(const struct recorded_tensor_map *map, uint8_t *bytes, struct text *why)
{
    const struct emu_tensor_im2col im2col = {map->lower,
                                             map->upper,
                                             map->channels,
                                             map->pixels,
                                             map->mode >= MAP_IM2COL_WIDE,
                                             map->mode == MAP_IM2COL_WIDE_128};
    const struct emu_tensor_tiling tiling = {map->type,
                                             map->rank,
                                             map->address,
                                             map->extents,
                                             map->strides,
                                             map->box,
                                             map->steps,
                                             map->interleave,
                                             map->swizzle,
                                             map->fill,
                                             map->mode == MAP_TILED ? NULL : &im2col};
    return emu_tensor_map_encode(&tiling, bytes, why) == EMU_OK;
}

bool tensor_maps_check(const struct recorded_launch *launch, struct text *error)
{
    uint8_t bytes[EMU_TENSOR_MAP_BYTES];
    struct text why = {0};
    bool valid = true;
    for (uint32_t i = 0; valid && i < launch->tensor_map_count; i++)
        valid = encode(&launch->tensor_maps[i], bytes, &why) ||
                text_fail(error, "one of its tensor maps cannot be made: %s", text_string(&why));
    text_free(&why);
    return valid;
}

void tensor_maps_translate(const struct recorded_launch *launch, uint8_t *bytes, uint64_t address,
                           uint64_t size)
{
    struct map by_bytes = {0};
    for (uint32_t i = 0; i < launch->tensor_map_count; i++)
        map_put(&by_bytes, launch->tensor_maps[i].bytes, TENSOR_MAP_BYTES, &launch->tensor_maps[i]);
    for (uint64_t at = -address % MAP_ALIGNMENT; by_bytes.count && at + TENSOR_MAP_BYTES <= size;
         at += MAP_ALIGNMENT) {
        const struct recorded_tensor_map *map = map_get(&by_bytes, bytes + at, TENSOR_MAP_BYTES);
        if (map)
            encode(map, bytes + at, NULL);
    }
    map_free(&by_bytes);
}

void tensor_maps_restore(uint8_t *bytes, const uint8_t *expected, uint64_t address, uint64_t size)
{
    for (uint64_t at = -address % MAP_ALIGNMENT; at + TENSOR_MAP_BYTES <= size; at += MAP_ALIGNMENT) {
        /* Only one of ours lets its address be replaced. */
        if (memcmp(bytes + at, expected + at, TENSOR_MAP_BYTES) != 0 &&
            emu_tensor_map_replace_address(bytes + at, 0))
            memcpy(bytes + at, expected + at, TENSOR_MAP_BYTES);
    }
}
