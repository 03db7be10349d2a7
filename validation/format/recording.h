/* What a recording holds: kernel launches with their memory before and after, and answers of the driver.
 * docs/recording-format.md gives the bytes. */
#ifndef VALIDATION_FORMAT_RECORDING_H
#define VALIDATION_FORMAT_RECORDING_H

#include <stdbool.h>

#include "base/alloc.h"
#include "base/arena.h"
#include "base/mapped_file.h"
#include "base/text.h"

enum { CHUNK_BYTES = 256 << 10 };

/* Bytes, as the numbers of the chunks that hold them. All but the last are whole. */
struct content {
    uint64_t size;
    const uint32_t *chunks;
};

static inline uint64_t chunk_count(uint64_t size) { return size / CHUNK_BYTES + (size % CHUNK_BYTES != 0); }

/* No string in a recording is NULL once read; a NULL is written as "". */
struct origin {
    bool emulated; /* ptxemu stood in for the card */
    bool probes;   /* rather than a user's program: every bit counts, and buffers hold no pointers */
    uint32_t compute_capability;
    const char *card, *driver, *toolkit, *date;
    const char *subject; /* the program */
};

struct recorded_unit {
    const char *name;
    struct content ptx;
};

/* Units to be linked. */
struct recorded_code {
    struct recorded_unit *units;
    uint32_t unit_count;
};

/* The values of these enums are stored. */
enum buffer_kind { BUFFER_ALLOCATION, BUFFER_VARIABLE, BUFFER_TEXTURE, BUFFER_SURFACE, BUFFER_TENSOR };

enum launch_outcome { LAUNCH_UNFINISHED, LAUNCH_FINISHED, LAUNCH_REFUSED, LAUNCH_FAULTED };

struct recorded_buffer {
    enum buffer_kind kind;
    const char *name;    /* a variable's in the PTX; else for people, or "" */
    const char *element; /* a PTX type, or "" if unknown */
    const char *layout;  /* of a texture, surface or tensor: see validation/probes/resource.h */
    uint64_t address;
    struct content before, after; /* `after` only if the launch finished */
};

enum image_memory { IMAGE_ARRAY, IMAGE_MIPMAP, IMAGE_LINEAR, IMAGE_PITCHED };

/* A texture or surface object. This and the next are stored as they lie in memory. */
struct recorded_image {
    uint64_t handle;
    uint64_t address; /* in one of the launch's buffers; an array's is made up */
    uint64_t width, height, depth, pitch;
    uint32_t is_surface, memory;
    uint32_t channel_kind, channels, channel_bits; /* the first is numbered as in emu/texture.h */
    uint32_t array_flags, levels;
    uint32_t address_modes[3], filter, level_filter, read_flags; /* as in CUDA_TEXTURE_DESC */
    float level_bias, least_level, most_level, border[4];
};

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_RANKS = 5 };
enum tensor_map_mode { MAP_TILED, MAP_IM2COL, MAP_IM2COL_WIDE, MAP_IM2COL_WIDE_128 };

/* The card's bytes are opaque, so they come with the arguments that they were encoded from. */
struct recorded_tensor_map {
    uint8_t bytes[TENSOR_MAP_BYTES];
    uint64_t address, extents[TENSOR_MAP_RANKS], strides[TENSOR_MAP_RANKS - 1];
    uint32_t mode, type, rank, interleave, swizzle, fill;
    uint32_t box[TENSOR_MAP_RANKS], steps[TENSOR_MAP_RANKS];
    uint32_t channels, pixels;
    int32_t lower[TENSOR_MAP_RANKS - 2], upper[TENSOR_MAP_RANKS - 2];
};

_Static_assert(sizeof(struct recorded_image) == 128 && sizeof(struct recorded_tensor_map) == 304,
               "they have no padding");

struct recorded_launch {
    uint32_t code;
    const char *kernel;
    const char *label;    /* a probe's name, or "" */
    const char *obstacle; /* why it cannot be replayed, or "" */
    uint32_t grid[3], block[3], cluster[3];
    uint32_t shared_bytes, stack_bytes; /* dynamic, and per thread; a stack of 0 is the default */
    uint64_t heap_bytes;                /* likewise */
    bool cooperative;
    struct content arguments;
    struct recorded_buffer *buffers;
    uint32_t buffer_count;
    struct recorded_image *images;
    struct recorded_tensor_map *tensor_maps;
    uint32_t image_count, tensor_map_count;

    enum launch_outcome outcome;
    const char *error; /* CUDA's name for it, if refused or faulted */
};

/* Whether it has buffers that only a CUDA driver can set up. */
static inline bool launch_needs_driver(const struct recorded_launch *launch)
{
    for (uint32_t i = 0; i < launch->buffer_count; i++)
        if (launch->buffers[i].kind > BUFFER_VARIABLE)
            return true;
    return false;
}

struct recorded_fact {
    const char *question, *answer;
};

struct recording {
    struct origin origin;
    ARRAY(struct recorded_code) codes;
    ARRAY(struct recorded_launch) launches;
    ARRAY(struct recorded_fact) facts;
    bool cut_short;
    uint32_t process_count;

    size_t first_chunk, first_code; /* of the process that is being read, which numbers its own from 0 */
    ARRAY(struct record) chunks;
    struct mapped_file file;
    struct arena arena;
};

/* NULL, with the reason in `error`, unless all of it is sound. One that merely stops early is sound. */
struct recording *recording_open(const char *path, struct text *error);
void recording_close(struct recording *recording);

/* Fills content->size bytes. */
bool recording_read(const struct recording *recording, const struct content *content, void *bytes,
                    struct text *error);
/* The same, with a NUL after them, for the caller to free; or NULL. */
void *recording_load(const struct recording *recording, const struct content *content, struct text *error);

/* "NVIDIA H100, driver 13.0, toolkit 13.0, 2026-01-31", or that it was no card. */
void origin_describe(const struct origin *origin, struct text *out);

#endif
