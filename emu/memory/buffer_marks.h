/* The marks (marks.h) of whole ranges of a buffer. */
#ifndef EMU_MEMORY_BUFFER_MARKS_H
#define EMU_MEMORY_BUFFER_MARKS_H

#include "emu/memory/address_space.h"

/* The host writes managed memory unseen, so there a word has a value once it differs from this, with which
 * it starts. No memset gives it. */
#define MANAGED_FRESH_WORD 0xcba9d7cdu

/* NULL where every byte counts as having a value. */
static inline struct marks *marks_of_buffer(const struct buffer *buffer)
{
    return buffer && buffer->marks.bias ? (struct marks *)&buffer->marks : NULL;
}

/* The bits of a word that its mark says have values. */
static inline uint32_t bits_of_mark(uint8_t mark)
{
    return ((mark & MARK_DEFINED) * 0x204081u & 0x01010101) * 0xff;
}

uint64_t marks_storage_bytes(uint64_t size);
/* Sets them up in that much zeroed storage. No byte has a value. */
void marks_open(struct marks *marks, const uint8_t *bytes, uint64_t size, uint8_t *storage);

/* As marks_define, but it commits no marks for whole chunks. */
void marks_fill(struct marks *marks, const uint8_t *bytes, uint64_t size);
/* Makes the bytes as if they were never written. */
void marks_clear(struct marks *marks, const uint8_t *bytes, uint64_t size);
/* Raises `defined_end` as far as it can go. */
void marks_advance(struct marks *marks);
/* The first byte that lacks a value, and has a detail if that is asked; or `end`. */
const uint8_t *marks_find_undefined(struct marks *marks, const uint8_t *from, const uint8_t *end,
                                    bool with_detail);

/* These serve for a block's marks too. The others need the lock. */
void marks_lock(struct marks *marks);
void marks_unlock(struct marks *marks);
/* Brings the mark of this byte up to date. */
void marks_update(struct marks *marks, const uint8_t *byte);
/* The byte is about to lose its value. */
void marks_lower_end(struct marks *marks, const uint8_t *byte);

/* address_space.c: makes room for the details of this byte's chunk. False if no more can be spared. */
bool marks_allow_details(struct marks *marks, const uint8_t *byte);

#endif
