/* A job's buffer on the card: plain memory, a texture, a surface, or memory behind a tensor map. */
#ifndef VALIDATION_PROBES_RESOURCE_H
#define VALIDATION_PROBES_RESOURCE_H

#include "validation/probes/driver.h"
#include "validation/probes/job.h"

/* The numbers are those of the driver API's enums and flags. A layout is stored as the text of LAYOUT_FORMAT.
 */
struct layout {
    uint32_t format, element_bytes, channels; /* a CUarray_format, or for a tensor a CUtensorMapDataType */
    uint32_t width, height, depth, array_flags;
    uint32_t filter, address, read_flags; /* of a texture */
    uint32_t box_width, swizzle;          /* of a tensor, whose box is TENSOR_BOX_HEIGHT rows */
    uint32_t levels;                      /* of a mipmap, which follow each other in its buffer; or 0 */
    uint32_t interleave;                  /* of a tensor of three dimensions, whose slices are `channels` */
    uint32_t pixels, step, padding;       /* of im2col over `depth` images, for a square filter */
    uint32_t mode;                        /* of a tensor: an enum tensor_layout_mode */
};

enum { TENSOR_BOX_HEIGHT = 16 };
/* A box to gather or scatter has one row. */
enum tensor_layout_mode { LAYOUT_PLAIN, LAYOUT_ROWS, LAYOUT_WIDE, LAYOUT_WIDE_128 };

const char *layout_text(struct arena *arena, struct layout layout);
/* 0 if the text is no layout. */
uint64_t layout_bytes(const char *text);

struct resource {
    uint64_t memory, map, object;
    void *array, *mipmap;
};

/* These return a CUresult. The first also sets buffer->address; destroy the resource even if it fails. */
int resource_create(const struct driver *driver, struct job_buffer *buffer, uint8_t *bytes,
                    struct resource *resource);
int resource_read(const struct driver *driver, const struct job_buffer *buffer,
                  const struct resource *resource, uint8_t *bytes);
void resource_destroy(const struct driver *driver, const struct job_buffer *buffer,
                      const struct resource *resource);

#endif
