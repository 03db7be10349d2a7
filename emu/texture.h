/* Arrays, and the texture and surface objects through which kernels reach them.
 *
 * An array is ordinary device memory laid out as emu_array_level says: its owner allocates, copies and frees
 * it like any other. So a fetch from a freed array, or past a linear texture's buffer, meets the checker.
 *
 * A .texref or .surfref variable is 8 bytes of global memory, and is bound by writing a handle there. */
#ifndef EMU_TEXTURE_H
#define EMU_TEXTURE_H

#include "emu/emu.h"

enum emu_channel_kind {
    EMU_CHANNEL_SIGNED,
    EMU_CHANNEL_UNSIGNED,
    EMU_CHANNEL_FLOAT, /* of 16 or 32 bits */
    EMU_CHANNEL_SNORM, /* these two are always read as floats */
    EMU_CHANNEL_UNORM,
};

struct emu_texel_format {
    enum emu_channel_kind kind;
    uint32_t channels; /* 1, 2 or 4 */
    uint32_t bits;     /* of each: 8, 16 or 32 */
};

enum emu_array_flag {
    EMU_ARRAY_LAYERED = 1, /* the numbers of cudaArrayLayered and the rest */
    EMU_ARRAY_SURFACE = 2,
    EMU_ARRAY_CUBEMAP = 4,
    EMU_ARRAY_GATHER = 8,
};

/* As cudaMalloc3DArray takes it: an unused extent is 0, and `depth` counts any layers and faces. */
struct emu_array_shape {
    struct emu_texel_format format;
    uint64_t width, height, depth;
    uint32_t flags;
    uint32_t levels; /* 0 unless it is mipmapped; else at most emu_array_most_levels */
};

/* Where one level lies in its array's memory. Rows and slices follow each other without gaps. */
struct emu_array_level {
    uint64_t offset, bytes;
    uint64_t row_bytes, rows, slices; /* each at least 1 */
    struct emu_array_shape shape;     /* of an array that is just this level */
};

/* False, with the reason in `why`, if the card has no such array. */
bool emu_array_check(const struct gpu_model *model, const struct emu_array_shape *shape, struct text *why);
uint32_t emu_array_most_levels(const struct emu_array_shape *shape);
/* These two are for a shape that has passed the check. */
uint64_t emu_array_bytes(const struct emu_array_shape *shape);
struct emu_array_level emu_array_level(const struct emu_array_shape *shape, uint32_t level);

enum emu_resource_kind { EMU_RESOURCE_ARRAY, EMU_RESOURCE_LINEAR, EMU_RESOURCE_PITCHED };

/* The part of an array that an object sees. A count of 0 is all from the first on; a cubemap's layers are its
 * faces. */
struct emu_resource_view {
    uint32_t first_level, levels, first_layer, layers;
};

struct emu_resource {
    enum emu_resource_kind kind;
    uint64_t address;
    struct emu_array_shape shape; /* LINEAR has a format and a width in texels; PITCHED a height too */
    uint64_t pitch;               /* PITCHED: bytes from row to row */
    struct emu_resource_view view;
};

/* Numbered as cudaTextureAddressMode and CUaddress_mode are. */
enum emu_address_mode { EMU_ADDRESS_WRAP, EMU_ADDRESS_CLAMP, EMU_ADDRESS_MIRROR, EMU_ADDRESS_BORDER };

struct emu_sampler {
    enum emu_address_mode address_modes[3];
    bool linear, linear_between_levels;
    bool normalized_coordinates;
    bool normalized_reads; /* 8- and 16-bit integers come back as floats; ignored for other formats */
    bool srgb, seamless_cubemap;
    float border[4];
    float level_bias, least_level, most_level;
};

/* Each gives EMU_INVALID_VALUE, with the reason in `why`, for what the card would refuse. */
enum emu_status emu_texture_create(struct emu_device *device, const struct emu_resource *resource,
                                   const struct emu_sampler *sampler, uint64_t *handle, struct text *why);
enum emu_status emu_surface_create(struct emu_device *device, const struct emu_resource *resource,
                                   uint64_t *handle, struct text *why);

/* False if the handle is no live object of that sort. Destroying a device destroys its objects. */
bool emu_texture_destroy(uint64_t handle);
bool emu_surface_destroy(uint64_t handle);

/* Another number by which kernels may name an object, as a recorded card did. */
struct emu_handle_alias {
    uint64_t alias, handle;
    bool is_surface;
};

/* The device must be idle. They are borrowed until the next call. */
void emu_set_handle_aliases(struct emu_device *device, const struct emu_handle_alias *aliases, size_t count);

#endif
