#include "validation/format/container.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as they lie in memory");
_Static_assert(sizeof(struct record_header) == 20, "the header has no padding");

enum { ZSTD_LEVEL = 3, WORD_BYTES = 4, LEAST_FOR_DIFFERENCES = 32 << 10 };

/* zstd's and zlib's, declared here because the probes must build where their headers are not installed. The
 * first two give a size, or an error that is larger than any. */
size_t ZSTD_compress(void *to, size_t room, const void *from, size_t size, int level);
size_t ZSTD_decompress(void *to, size_t room, const void *from, size_t size);
unsigned long crc32(unsigned long crc, const unsigned char *bytes, unsigned size);

static uint32_t crc_of(const void *bytes, uint32_t size) { return (uint32_t)crc32(0, bytes, size); }

static uint32_t header_crc(const struct record_header *header)
{
    return crc_of(header, offsetof(struct record_header, header_crc));
}

static void take_differences(uint8_t *planes, const uint8_t *bytes, size_t words)
{
    uint32_t previous = 0, word;
    for (size_t i = 0; i < words; i++, previous = word) {
        memcpy(&word, bytes + WORD_BYTES * i, WORD_BYTES);
        for (size_t plane = 0; plane < WORD_BYTES; plane++)
            planes[plane * words + i] = (uint8_t)((word - previous) >> 8 * plane);
    }
}

static void sum_differences(uint8_t *bytes, const uint8_t *planes, size_t words)
{
    uint32_t word = 0;
    for (size_t i = 0; i < words; i++) {
        for (size_t plane = 0; plane < WORD_BYTES; plane++)
            word += (uint32_t)planes[plane * words + i] << 8 * plane;
        memcpy(bytes + WORD_BYTES * i, &word, WORD_BYTES);
    }
}

/* Puts the compressed bytes in the record if they beat what it has. The caller frees the result. */
static uint8_t *try_packing(struct record *record, enum packing packing, const void *bytes)
{
    uint8_t *packed = must_realloc(NULL, record->header.stored_size + 1, 1);
    const size_t size =
        ZSTD_compress(packed, record->header.stored_size, bytes, record->header.size, ZSTD_LEVEL);
    if (size < record->header.stored_size) {
        record->header.packing = (uint16_t)packing;
        record->header.stored_size = (uint32_t)size;
        record->payload = packed;
    }
    return packed;
}

void record_pack(struct text *out, enum record_kind kind, const void *bytes, uint32_t size)
{
    struct record record = {{.kind = (uint16_t)kind, .stored_size = size, .size = size}, bytes};
    uint8_t *plain = size ? try_packing(&record, PACKING_ZSTD, bytes) : NULL, *smooth = NULL;
    if (plain && size % WORD_BYTES == 0 && record.header.stored_size >= LEAST_FOR_DIFFERENCES) {
        uint8_t *planes = must_realloc(NULL, size, 1);
        take_differences(planes, bytes, size / WORD_BYTES);
        smooth = try_packing(&record, PACKING_DIFFERENCES, planes);
        free(planes);
    }
    record.header.payload_crc = crc_of(record.payload, record.header.stored_size);
    record.header.header_crc = header_crc(&record.header);
    text_append(out, (const char *)&record.header, sizeof record.header);
    if (size)
        text_append(out, (const char *)record.payload, record.header.stored_size);
    free(plain);
    free(smooth);
}

enum record_state record_find(const uint8_t *bytes, size_t size, struct record *record)
{
    struct record_header *header = &record->header;
    if (size < sizeof *header)
        return RECORD_CUT_SHORT;
    memcpy(header, bytes, sizeof *header);
    record->payload = bytes + sizeof *header;
    if (header->header_crc != header_crc(header) || header->size > MAX_RECORD_BYTES ||
        header->packing > PACKING_DIFFERENCES ||
        (header->packing == PACKING_NONE && header->size != header->stored_size) ||
        (header->packing == PACKING_DIFFERENCES && header->size % WORD_BYTES))
        return RECORD_DAMAGED;
    if (header->stored_size > size - sizeof *header)
        return RECORD_CUT_SHORT;
    return header->payload_crc == crc_of(record->payload, header->stored_size) ? RECORD_SOUND
                                                                               : RECORD_DAMAGED;
}

const char *record_unpack(const struct record *record, void *bytes)
{
    const struct record_header *header = &record->header;
    if (header->packing == PACKING_NONE) {
        memcpy(bytes, record->payload, header->size);
        return NULL;
    }
    uint8_t *planes = header->packing == PACKING_DIFFERENCES ? must_calloc(header->size + 1, 1) : NULL;
    const size_t size =
        ZSTD_decompress(planes ? planes : bytes, header->size, record->payload, header->stored_size);
    if (planes)
        sum_differences(bytes, planes, header->size / WORD_BYTES);
    free(planes);
    return size == header->size ? NULL : "it is damaged: a record does not decompress";
}
