/* The engine's side of emu/pieces.h. Both calls are for a buffer that `has_pieces`. */
#ifndef EMU_MEMORY_PIECES_H
#define EMU_MEMORY_PIECES_H

#include "emu/memory/address_space.h"

struct address_range {
    uint64_t start, end;
};

/* The piece that holds the address, or the part of the buffer around it that is in no heap. Else empty. */
struct address_range piece_around(const struct buffer *buffer, uint64_t address);

static inline bool pieces_allow(const struct buffer *buffer, uint64_t address, uint64_t size)
{
    return !buffer->has_pieces || address + size <= piece_around(buffer, address).end;
}

/* Describes the piece that a refused access was probably meant for, and gives the kind of the mistake. */
enum finding_kind piece_describe(const struct buffer *buffer, uint64_t address,
                                 struct finding_buffer *description);
/* Whether the range is all of a heap or more, as when a pool clears its memory. */
bool covers_heap(uint64_t address, uint64_t size);

#endif
