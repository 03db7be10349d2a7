/* The bytes of one pinned or managed buffer that one piece of work has read and written. */
#ifndef TOOLS_HOST_RACE_FOOTPRINT_H
#define TOOLS_HOST_RACE_FOOTPRINT_H

#include "emu/api/tool.h"

enum { MOST_SITES = 16, MOST_SAVED_PARTS = 16, SAVED_PART_BYTES = 4096 };

/* One instruction of a kernel, or one operand of a copy or a routine. */
struct footprint_site {
    const struct op *op; /* NULL for an operand, which has rows */
    struct emu_rows rows;
    _Atomic uint64_t regions; /* a bit for each 64th of the buffer that the instruction has touched */
    bool writes;
    struct finding_other *access;
};

/* Part of the buffer as it was before the work wrote to it. */
struct saved_part {
    uint64_t offset;
    uint8_t *bytes;
};

/* Kernels add to it from any thread, while it is being asked. */
struct footprint {
    uint64_t start, size;
    pthread_mutex_t lock;              /* to add a site, a saved part or a bitmap */
    _Atomic uint64_t *_Atomic bits[2]; /* for each byte that kernels have read, and written */
    struct footprint_site sites[MOST_SITES];
    struct saved_part saved[MOST_SAVED_PARTS];
    _Atomic uint32_t site_count, saved_count;
};

struct footprint *footprint_create(const struct buffer *buffer);
void footprint_destroy(struct footprint *footprint);
/* The most memory that its bitmaps may have taken. */
uint64_t footprint_bytes(const struct footprint *footprint);

/* Both come before the bytes change, unless the operation is a routine. */
void footprint_add_access(struct footprint *footprint, const struct located_access *access);
void footprint_add_rows(struct footprint *footprint, const struct emu_host_operation *operation,
                        const struct emu_rows *rows, bool writes);

/* A read, or a write, of the byte at this address; or NULL. */
const struct finding_other *footprint_find(const struct footprint *footprint, uint64_t address, bool writes);
/* What a byte that has been written held before. False if that was not kept. */
bool footprint_old_byte(const struct footprint *footprint, uint64_t address, uint8_t *byte);

#endif
