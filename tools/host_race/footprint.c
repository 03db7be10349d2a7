#include "tools/host_race/footprint.h"

#include <stdlib.h>
#include <string.h>

enum { WORD_BITS = 64 };

struct footprint *footprint_create(const struct buffer *buffer)
{
    struct footprint *footprint = must_calloc(1, sizeof *footprint);
    footprint->start = buffer->is.start;
    footprint->size = buffer->is.size;
    pthread_mutex_init(&footprint->lock, NULL);
    return footprint;
}

void footprint_destroy(struct footprint *footprint)
{
    for (uint32_t i = 0; i < footprint->site_count; i++)
        free(footprint->sites[i].access);
    for (uint32_t i = 0; i < footprint->saved_count; i++)
        free(footprint->saved[i].bytes);
    free((void *)footprint->bits[false]);
    free((void *)footprint->bits[true]);
    pthread_mutex_destroy(&footprint->lock);
    free(footprint);
}

static uint64_t bitmap_words(const struct footprint *footprint) { return footprint->size / WORD_BITS + 1; }

uint64_t footprint_bytes(const struct footprint *footprint)
{
    const uint64_t bitmaps = (footprint->bits[false] != NULL) + (footprint->bits[true] != NULL);
    return bitmaps * bitmap_words(footprint) * sizeof(uint64_t) +
           (uint64_t)footprint->saved_count * SAVED_PART_BYTES;
}

/* Old contents */

static const struct saved_part *saved_part_at(const struct footprint *footprint, uint64_t offset)
{
    for (uint32_t i = footprint->saved_count; i--;)
        if (offset - footprint->saved[i].offset < SAVED_PART_BYTES)
            return &footprint->saved[i];
    return NULL;
}

static void save_part(struct footprint *footprint, const uint8_t *buffer_bytes, uint64_t offset)
{
    if (footprint->saved_count == MOST_SAVED_PARTS || saved_part_at(footprint, offset))
        return;
    pthread_mutex_lock(&footprint->lock);
    if (footprint->saved_count < MOST_SAVED_PARTS && !saved_part_at(footprint, offset)) {
        const uint64_t first = offset - offset % SAVED_PART_BYTES,
                       size = min_u64(SAVED_PART_BYTES, footprint->size - first);
        footprint->saved[footprint->saved_count] =
            (struct saved_part){first, memcpy(must_calloc(size, 1), buffer_bytes + first, size)};
        footprint->saved_count++;
    }
    pthread_mutex_unlock(&footprint->lock);
}

bool footprint_old_byte(const struct footprint *footprint, uint64_t address, uint8_t *byte)
{
    const uint64_t offset = address - footprint->start;
    const struct saved_part *part =
        footprint_find(footprint, address, true) ? saved_part_at(footprint, offset) : NULL;
    if (part)
        *byte = part->bytes[offset - part->offset];
    return part != NULL;
}

/* Adding */

static void set_bits(_Atomic uint64_t *word, uint64_t bits)
{
    if (bits & ~atomic_load_explicit(word, memory_order_relaxed))
        atomic_fetch_or_explicit(word, bits, memory_order_relaxed);
}

static void mark_bytes(_Atomic uint64_t *bitmap, uint64_t from, uint64_t to)
{
    while (from < to) {
        const uint64_t count = min_u64(to - from, WORD_BITS - from % WORD_BITS);
        set_bits(&bitmap[from / WORD_BITS], UINT64_MAX >> (WORD_BITS - count) << from % WORD_BITS);
        from += count;
    }
}

/* A shift, since this is asked at every access. */
static uint64_t region_bit(const struct footprint *footprint, uint64_t offset)
{
    const int size_bits = WORD_BITS - __builtin_clzll(footprint->size | (WORD_BITS - 1));
    return UINT64_C(1) << (offset >> (size_bits - __builtin_ctz(WORD_BITS)));
}

static struct footprint_site *site_of_op(struct footprint *footprint, const struct op *op, bool writes)
{
    for (uint32_t i = footprint->site_count; i--;)
        if (footprint->sites[i].op == op && footprint->sites[i].writes == writes)
            return &footprint->sites[i];
    return NULL;
}

/* Half of the sites are for each direction. NULL if this one's are taken. */
static struct footprint_site *add_site(struct footprint *footprint, const struct located_access *access,
                                       bool writes)
{
    uint32_t alike = 0;
    for (uint32_t i = footprint->site_count; i--;)
        alike += footprint->sites[i].writes == writes;
    if (alike >= MOST_SITES / 2)
        return NULL;
    pthread_mutex_lock(&footprint->lock);
    if (!footprint->bits[writes])
        footprint->bits[writes] = must_calloc(bitmap_words(footprint), sizeof(uint64_t));
    struct footprint_site *site = site_of_op(footprint, access->op, writes);
    if (!site && footprint->site_count < MOST_SITES) {
        site = &footprint->sites[footprint->site_count];
        *site =
            (struct footprint_site){.op = access->op, .writes = writes, .access = keep_kernel_access(access)};
        footprint->site_count++;
    }
    pthread_mutex_unlock(&footprint->lock);
    return site;
}

void footprint_add_access(struct footprint *footprint, const struct located_access *access)
{
    const bool writes = access->intent != INTENT_READ, is_one_range = access->consecutive || access->uniform;
    struct footprint_site *site = site_of_op(footprint, access->op, writes);
    site = site ? site : add_site(footprint, access, writes);
    const uint64_t size = access->consecutive ? WARP_SIZE * access->size : access->size;
    EACH_LANE (lane, is_one_range ? 1u << first_lane(access->lanes) : access->lanes) {
        const uint64_t offset = offset_of_lane(access, lane);
        if (writes) {
            save_part(footprint, access->bytes, offset);
            save_part(footprint, access->bytes, offset + size - 1);
        }
        mark_bytes(footprint->bits[writes], offset, offset + size);
        if (site)
            set_bits(&site->regions,
                     (region_bit(footprint, offset + size - 1) << 1) - region_bit(footprint, offset));
    }
}

void footprint_add_rows(struct footprint *footprint, const struct emu_host_operation *operation,
                        const struct emu_rows *rows, bool writes)
{
    if (writes && !operation->is_routine) {
        const uint8_t *bytes = buffer_at(footprint->start)->is.bytes;
        save_part(footprint, bytes, rows->address - footprint->start);
        save_part(footprint, bytes,
                  emu_row_start(rows, emu_row_count(rows) - 1) + rows->width - 1 - footprint->start);
    }
    if (footprint->site_count == MOST_SITES)
        return;
    footprint->sites[footprint->site_count] = (struct footprint_site){
        .rows = *rows, .writes = writes, .access = keep_host_operation(operation, writes)};
    footprint->site_count++;
}

/* Asking */

static bool rows_hold(const struct emu_rows *rows, uint64_t address)
{
    uint64_t offset = address - rows->address;
    const uint64_t slice = rows->slice_pitch ? min_u64(offset / rows->slice_pitch, rows->depth - 1) : 0;
    offset -= slice * rows->slice_pitch;
    const uint64_t line = rows->row_pitch ? min_u64(offset / rows->row_pitch, rows->height - 1) : 0;
    const struct emu_row row = emu_row_at(rows, slice * rows->height + line);
    return address - row.start < row.size;
}

const struct finding_other *footprint_find(const struct footprint *footprint, uint64_t address, bool writes)
{
    const uint64_t offset = address - footprint->start;
    if (offset >= footprint->size)
        return NULL;
    const _Atomic uint64_t *bitmap = footprint->bits[writes];
    const bool by_kernel = bitmap && (bitmap[offset / WORD_BITS] >> offset % WORD_BITS & 1);
    const struct finding_other *nearest = NULL;
    for (uint32_t i = 0, count = footprint->site_count; i < count; i++) {
        const struct footprint_site *site = &footprint->sites[i];
        if (site->writes != writes || (site->op ? !by_kernel : !rows_hold(&site->rows, address)))
            continue;
        if (!site->op || (site->regions & region_bit(footprint, offset)))
            return site->access;
        nearest = site->access;
    }
    return nearest;
}
