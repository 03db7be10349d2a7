/* Recognises an address that was computed from an index which did not fit in 32 bits. */
#ifndef EMU_MEMORY_WRAPPED_INDEX_H
#define EMU_MEMORY_WRAPPED_INDEX_H

#include "base/text.h"
#include "emu/memory/address_space.h"

struct wrapped_index {
    const struct buffer *buffer; /* NULL if no wrap explains the address */
    uint64_t element_bytes;
    int64_t used, meant; /* in elements from the buffer's start */
};

/* Tries one buffer that the access may have been meant for. */
struct wrapped_index find_wrapped_index(const struct buffer *buffer, uint64_t address, uint64_t access_bytes);
void describe_wrapped_index(struct text *out, const struct wrapped_index *wrap);

#endif
