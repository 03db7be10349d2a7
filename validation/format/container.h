/* The outer layer of a recording: a signature and version, then checksummed records. */
#ifndef VALIDATION_FORMAT_CONTAINER_H
#define VALIDATION_FORMAT_CONTAINER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

#define RECORDING_SIGNATURE "ptxemrec"

enum { RECORDING_VERSION = 2, SIGNATURE_BYTES = 8, PREAMBLE_BYTES = 12, MAX_RECORD_BYTES = 1 << 30 };

enum record_kind {
    RECORD_ORIGIN = 1,
    RECORD_CHUNK,
    RECORD_CODE,
    RECORD_LAUNCH,
    RECORD_RESULT,
    RECORD_FACT,
    RECORD_END,
    RECORD_HANDLES,
};

enum packing {
    PACKING_NONE,
    PACKING_ZSTD,
    PACKING_DIFFERENCES, /* of successive 32-bit words, sorted by byte, and then zstd: for smooth data */
};

/* As stored. */
struct record_header {
    uint16_t kind, packing;
    uint32_t stored_size, size;
    uint32_t payload_crc, header_crc;
};

struct record {
    struct record_header header;
    const uint8_t *payload;
};

/* Appends a header and the payload, packed in whichever way is smallest. */
void record_pack(struct text *out, enum record_kind kind, const void *bytes, uint32_t size);

enum record_state { RECORD_SOUND, RECORD_CUT_SHORT, RECORD_DAMAGED };

/* The record that these bytes start with. */
enum record_state record_find(const uint8_t *bytes, size_t size, struct record *record);

/* Fills header.size bytes. Returns what is wrong, or NULL. */
const char *record_unpack(const struct record *record, void *bytes);

#endif
