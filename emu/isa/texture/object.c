#include "emu/isa/texture/object.h"

#include <inttypes.h>
#include <string.h>

#include "emu/memory/marked_memory.h"
#include "emu/state/engine.h"
#include "emu/state/fault.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"
#include "models/model.h"

/* A buffer is such an object if its name is this very string. */
static const char *const sort_names[] = {"texture object", "surface object"};

static bool require(bool holds, struct text *why, const char *reason)
{
    if (!holds)
        text_printf(why, "%s", reason);
    return holds;
}

static bool require_multiple(uint64_t value, uint32_t multiple, const char *noun, struct text *why)
{
    const bool holds = !multiple || value % multiple == 0;
    if (!holds)
        text_printf(why, "the %s must be a multiple of %u bytes", noun, multiple);
    return holds;
}

static uint32_t layers_of(const struct emu_array_shape *shape)
{
    return shape->flags & (EMU_ARRAY_LAYERED | EMU_ARRAY_CUBEMAP) ? (uint32_t)shape->depth : 1;
}

static bool is_part_of(uint32_t first, uint32_t count, uint64_t whole)
{
    return first < whole && count <= whole - first;
}

static bool check_view(const struct emu_resource_view *view, const struct emu_array_shape *shape,
                       struct text *why)
{
    return require(is_part_of(view->first_level, view->levels, max_u64(shape->levels, 1)) &&
                       is_part_of(view->first_layer, view->layers, layers_of(shape)),
                   why, "the view has levels or layers that the array lacks");
}

static bool check_resource(const struct gpu_model *model, const struct emu_resource *resource,
                           struct text *why)
{
    const struct emu_array_shape *shape = &resource->shape;
    const uint64_t extent[] = {shape->width, shape->height};
    if (resource->kind == EMU_RESOURCE_ARRAY)
        return emu_array_check(model, shape, why) && check_view(&resource->view, shape, why);
    if (!check_texel_format(&shape->format, why) ||
        !require(resource->address && (shape->width | shape->height | resource->pitch) <= INT32_MAX, why,
                 "the memory is null, or larger than any card allows") ||
        !require_multiple(resource->address, model->texture_alignment, "address", why))
        return false;
    if (resource->kind == EMU_RESOURCE_LINEAR)
        return within_limits(extent, &model->texture_1d_linear, 1, "a texture in linear memory", why);
    return require(shape->width && shape->height, why, "the width and height cannot be 0") &&
           within_limits(extent, model->texture_2d_linear, 2, "a texture in pitched memory", why) &&
           within_limits(&resource->pitch, &model->texture_2d_linear_pitch, 1, "a pitch", why) &&
           require_multiple(resource->pitch, model->texture_pitch_alignment, "pitch", why) &&
           require(resource->pitch >= shape->width * texel_bytes(&shape->format), why,
                   "the pitch is less than a row");
}

static void lay_out(struct texture *texture)
{
    const struct emu_resource *resource = &texture->resource;
    const struct emu_array_shape *shape = &resource->shape;
    const struct emu_resource_view *view = &resource->view;
    const bool layered = shape->flags & (EMU_ARRAY_LAYERED | EMU_ARRAY_CUBEMAP);
    texture->texel_bytes = texel_bytes(&shape->format);
    texture->level_count =
        view->levels ? view->levels : (uint32_t)max_u64(shape->levels, 1) - view->first_level;
    texture->layers = view->layers ? view->layers : layers_of(shape) - view->first_layer;
    for (uint32_t i = 0; i < texture->level_count; i++) {
        const struct emu_array_level level = emu_array_level(shape, view->first_level + i);
        const uint64_t pitch = resource->kind == EMU_RESOURCE_PITCHED ? resource->pitch : level.row_bytes;
        texture->levels[i] = (struct texture_level){
            level.offset + view->first_layer * pitch * level.rows,
            pitch,
            pitch * level.rows,
            {(int64_t)level.shape.width, (int64_t)level.rows, layered ? 1 : (int64_t)level.slices}};
        texture->bytes = level.offset + pitch * (level.rows * level.slices - 1) + level.row_bytes;
    }
}

static enum emu_status create(struct emu_device *device, struct texture *texture, enum object_sort sort,
                              uint64_t *handle)
{
    struct emu_array_shape *shape = &texture->resource.shape;
    if (texture->resource.kind != EMU_RESOURCE_ARRAY) {
        texture->resource.view = (struct emu_resource_view){0};
        *shape = (struct emu_array_shape){
            .format = shape->format,
            .width = shape->width,
            .height = texture->resource.kind == EMU_RESOURCE_PITCHED ? shape->height : 0};
    }
    lay_out(texture);
    const struct buffer plan = {
        .is = {.kind = EMU_MEMORY_GLOBAL_VARIABLE, .size = sizeof *texture, .device = device},
        .name = sort_names[sort]};
    struct buffer *buffer = buffer_create(&plan);
    if (!buffer)
        return EMU_OUT_OF_MEMORY;
    memcpy(buffer->is.bytes, texture, sizeof *texture);
    buffer->keys[true] = 0;
    *handle = buffer->is.start;
    return EMU_OK;
}

enum emu_status emu_texture_create(struct emu_device *device, const struct emu_resource *resource,
                                   const struct emu_sampler *sampler, uint64_t *handle, struct text *why)
{
    struct texture texture = {.resource = *resource, .sampler = *sampler};
    struct emu_sampler *own = &texture.sampler;
    const struct emu_texel_format *format = &resource->shape.format;
    const bool integers = format->kind == EMU_CHANNEL_SIGNED || format->kind == EMU_CHANNEL_UNSIGNED;
    own->normalized_reads =
        integers ? own->normalized_reads && format->bits < 32 : format->kind != EMU_CHANNEL_FLOAT;
    if (resource->kind == EMU_RESOURCE_LINEAR)
        *own =
            (struct emu_sampler){.address_modes = {EMU_ADDRESS_BORDER, EMU_ADDRESS_CLAMP, EMU_ADDRESS_CLAMP},
                                 .normalized_reads = own->normalized_reads,
                                 .srgb = own->srgb};
    for (uint32_t i = 0; i < 3; i++) {
        if (!require(own->address_modes[i] <= EMU_ADDRESS_BORDER, why, "there is no such address mode"))
            return EMU_INVALID_VALUE;
        if (!own->normalized_coordinates && own->address_modes[i] != EMU_ADDRESS_BORDER)
            own->address_modes[i] = EMU_ADDRESS_CLAMP;
    }
    own->linear_between_levels &= !integers || own->normalized_reads;
    if (!check_resource(device->model, resource, why) ||
        !require(!own->linear || !integers || own->normalized_reads, why,
                 "linear filtering needs texels that are read as floats"))
        return EMU_INVALID_VALUE;
    return create(device, &texture, TEXTURE_OBJECT, handle);
}

enum emu_status emu_surface_create(struct emu_device *device, const struct emu_resource *resource,
                                   uint64_t *handle, struct text *why)
{
    if (!require(resource->kind == EMU_RESOURCE_ARRAY, why, "a surface needs an array") ||
        !check_resource(device->model, resource, why))
        return EMU_INVALID_VALUE;
    return create(device, &(struct texture){.resource = *resource}, SURFACE_OBJECT, handle);
}

/* Live or not. */
static struct buffer *object_at(uint64_t handle, enum object_sort sort)
{
    struct buffer *buffer = is_device_address(handle) ? buffer_in_table(handle) : NULL;
    return buffer && buffer->name == sort_names[sort] && buffer->is.start == handle ? buffer : NULL;
}

static bool destroy(uint64_t handle, enum object_sort sort)
{
    struct buffer *buffer = granule_table ? object_at(handle, sort) : NULL;
    return buffer && buffer_destroy(buffer, host_stack_capture(), NULL);
}

bool emu_texture_destroy(uint64_t handle) { return destroy(handle, TEXTURE_OBJECT); }
bool emu_surface_destroy(uint64_t handle) { return destroy(handle, SURFACE_OBJECT); }

static bool fault_handle(const struct texture_view *view, const struct buffer *buffer, enum object_sort sort)
{
    const bool destroyed = buffer && !buffer_is_live(buffer);
    char message[96];
    if (buffer)
        snprintf(message, sizeof message, "use of a %s %s", sort_names[sort],
                 destroyed ? "that has been destroyed" : "of another device");
    else
        snprintf(message, sizeof message, "0x%" PRIx64 " is no %s", view->handle, sort_names[sort]);
    const struct finding finding = {
        .kind = destroyed ? FINDING_USE_AFTER_FREE : FINDING_INVALID_ADDRESS,
        .message = message,
        .detail = view->handle ? NULL : "it was never created, or is a reference that is not bound"};
    return warp_fault(view->warp, view->op, 1u << view->lane, EMU_ILLEGAL_ADDRESS, &finding);
}

void emu_set_handle_aliases(struct emu_device *device, const struct emu_handle_alias *aliases, size_t count)
{
    device->handle_aliases = aliases;
    device->handle_alias_count = count;
}

static uint64_t resolve_alias(const struct emu_device *device, uint64_t handle, enum object_sort sort)
{
    for (size_t i = 0; i < device->handle_alias_count; i++)
        if (device->handle_aliases[i].alias == handle &&
            device->handle_aliases[i].is_surface == (sort == SURFACE_OBJECT))
            return device->handle_aliases[i].handle;
    return handle;
}

const struct texture *find_object(const struct warp *warp, uint64_t handle, enum object_sort sort)
{
    const struct buffer *buffer = object_at(resolve_alias(warp->launch->device, handle, sort), sort);
    const bool usable = buffer && buffer_opens_to(buffer, false, warp->launch->device->key);
    return usable ? (const struct texture *)buffer->is.bytes : NULL;
}

uint8_t *locate_texels(const struct warp *warp, const struct texture *texture, enum intent intent)
{
    const struct extent whole = {texture->resource.address, texture->bytes, 1, intent, PTX_GLOBAL};
    uint8_t *bytes = extents_are_observed(warp) ? NULL : locate_extent(warp, &whole);
    return bytes && extent_is_known_defined(warp, &whole, bytes) ? bytes : NULL;
}

/* Results are written lane by lane, so a side exit must come before the first. */
static bool may_read_undefined(const struct texture_view *view)
{
    const struct warp *warp = view->warp;
    if (!warp->marks || warp->following != NOT_FOLLOWED || view->intent != INTENT_READ)
        return false;
    EACH_LANE (lane, warp->active)
        if (pair(warp, view->op->s[0], view->op->s[1], lane) != view->handle)
            return true;
    const struct extent whole = {view->texture->resource.address, view->texture->bytes, 1, INTENT_READ,
                                 PTX_GLOBAL};
    const uint8_t *bytes = locate_extent(warp, &whole);
    return !bytes || !extent_is_known_defined(warp, &whole, bytes);
}

bool view_open(struct texture_view *view, uint64_t handle, enum object_sort sort)
{
    view->handle = handle;
    view->texture = find_object(view->warp, handle, sort);
    if (!view->texture)
        return fault_handle(view, object_at(handle, sort), sort);
    if (view->lane == first_lane(view->warp->active) && may_read_undefined(view))
        return warp_side_exit(view->warp, view->op);
    view->bytes = locate_texels(view->warp, view->texture, view->intent);
    return true;
}
