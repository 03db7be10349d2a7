#include "emu/memory/wrapped_index.h"

#include <inttypes.h>

#define INDEX_RANGE (INT64_C(1) << 32)

/* An index that is meant to be negative is seldom far below 0. */
enum { LARGEST_ELEMENT = 64, MOST_NEGATIVE_INDEX = -(1 << 16) };

static struct wrapped_index try_element(const struct buffer *buffer, uint64_t address, int64_t bytes)
{
    const int64_t offset = (int64_t)(address - buffer->is.start), count = (int64_t)buffer->is.size / bytes;
    const int64_t used = (offset - (offset < 0 ? bytes - 1 : 0)) / bytes;
    const bool overflowed = used < 0 && used >= INT32_MIN && used + INDEX_RANGE < count;
    const bool underflowed = used >= count && used >= INDEX_RANGE + MOST_NEGATIVE_INDEX &&
                             used < INDEX_RANGE + (count < INT32_MAX ? count : 0);
    if (!overflowed && !underflowed)
        return (struct wrapped_index){0};
    return (struct wrapped_index){buffer, (uint64_t)bytes, used,
                                  overflowed ? used + INDEX_RANGE : used - INDEX_RANGE};
}

struct wrapped_index find_wrapped_index(const struct buffer *buffer, uint64_t address, uint64_t access_bytes)
{
    struct wrapped_index wrap = {0};
    if (access_bytes)
        wrap = try_element(buffer, address, (int64_t)access_bytes);
    /* The access may be of a vector of elements, or of one member of a structure. */
    for (int64_t bytes = LARGEST_ELEMENT; bytes && !wrap.buffer; bytes /= 2)
        wrap = try_element(buffer, address, bytes);
    return wrap;
}

void describe_wrapped_index(struct text *out, const struct wrapped_index *wrap)
{
    text_printf(out,
                "the index seems to have wrapped at 32 bits: in elements of %" PRIu64 " byte%s it is %" PRId64
                ", where %" PRId64 " was probably meant\n%s",
                wrap->element_bytes, plural(wrap->element_bytes), wrap->used, wrap->meant,
                wrap->used < 0 ? "an int overflowed: make one factor a size_t or int64_t before multiplying"
                               : "an unsigned value went below 0: use a signed or a 64-bit type");
}
