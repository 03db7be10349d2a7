/* Which bytes of a buffer, or of a block's shared and local memory, have values.
 *
 * A warp that holds no undefined value needs only this header. It asks before it reads, and leaves by a side
 * exit (emu/state/definedness.h) if the answer is no; what it writes has a value. Memory is named by where
 * the host has it. Generated code includes this file, so it depends on no other. */
#ifndef EMU_MEMORY_MARKS_H
#define EMU_MEMORY_MARKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each word of four bytes has a mark of one. Its low bits are for the bytes whose every bit has a value. */
enum { MARK_DEFINED = 0x0f, MARK_HAS_DETAIL = 0x10 };

/* The host writes much at once, so a buffer also has a byte for each chunk. */
enum { MARK_CHUNK_BYTES = 64 << 10 };
enum {
    CHUNK_FILLED = 1, /* every byte has a value, but the marks do not say so yet */
    CHUNK_HAS_DETAIL = 2,
};

struct marks {
    const uint8_t *defined_end; /* all below this has a value, and needs no lookup */
    uintptr_t bias;             /* the mark of a byte is at this plus a quarter of its address */
    const uint8_t *start, *end;
    uint8_t *chunks;       /* NULL for a block, which only one host thread reaches */
    uint64_t *details;     /* the init check's, one for each word; NULL until it needs them */
    uint64_t detail_bytes; /* that may have been committed */
    bool is_managed;
    bool locked; /* for all but giving values */
};

/* Workers share marks as their threads share memory. A stale one errs no more than the program's own race. */
#define MARKS_INLINE static inline __attribute__((no_sanitize("thread")))

typedef volatile uint64_t eight_marks __attribute__((may_alias, aligned(1)));
#define EIGHT_DEFINED 0x0f0f0f0f0f0f0f0fu

static inline volatile uint8_t *mark_of(const struct marks *marks, const uint8_t *byte)
{
    return (volatile uint8_t *)(marks->bias + (uintptr_t)byte / 4);
}

static inline bool marks_all_defined_below(const struct marks *marks, const uint8_t *end)
{
    return end <= __atomic_load_n(&marks->defined_end, __ATOMIC_RELAXED);
}

/* The bits of a mark for as many of these bytes as lie in the first's word. */
static inline uint8_t mark_bits(const uint8_t *bytes, size_t size)
{
    return (uint8_t)((size < 4 ? (1u << size) - 1 : MARK_DEFINED) << (uintptr_t)bytes % 4 & MARK_DEFINED);
}

MARKS_INLINE bool marks_look_up(const struct marks *marks, const uint8_t *bytes, size_t size)
{
    const volatile uint8_t *mark = mark_of(marks, bytes);
    const size_t head = -(uintptr_t)bytes % 4;
    uint64_t missing = 0;
    if (__builtin_expect(head != 0, false)) {
        missing = mark_bits(bytes, size) & ~*mark++;
        size -= size < head ? size : head;
    }
    for (; size >= 32; size -= 32, mark += 8)
        missing |= ~*(const eight_marks *)mark & EIGHT_DEFINED;
    for (; size >= 4; size -= 4)
        missing |= ~*mark++ & MARK_DEFINED;
    return !(size ? missing | (((1u << size) - 1) & ~*mark) : missing);
}

/* False may also mean that the marks are behind. The init check brings them up to date. */
static inline bool marks_defined(const struct marks *marks, const uint8_t *bytes, size_t size)
{
    return !marks || marks_all_defined_below(marks, bytes + size) || marks_look_up(marks, bytes, size);
}

MARKS_INLINE void marks_add_bits(const struct marks *marks, volatile uint8_t *mark, uint8_t bits)
{
    if (!marks->chunks)
        *mark |= bits;
    else if (bits & ~*mark)
        __atomic_fetch_or(mark, bits, __ATOMIC_RELAXED);
}

MARKS_INLINE void marks_set(const struct marks *marks, const uint8_t *bytes, size_t size)
{
    volatile uint8_t *mark = mark_of(marks, bytes);
    const size_t head = -(uintptr_t)bytes % 4;
    if (__builtin_expect(head != 0, false)) {
        marks_add_bits(marks, mark++, mark_bits(bytes, size));
        size -= size < head ? size : head;
    }
    for (; size >= 32; size -= 32, mark += 8)
        *(eight_marks *)mark = EIGHT_DEFINED;
    for (; size >= 4; size -= 4)
        *mark++ = MARK_DEFINED;
    if (size)
        marks_add_bits(marks, mark, (uint8_t)((1u << size) - 1));
}

/* Before the bytes are written, so that a thread which sees them sees the marks too. */
static inline void marks_define(const struct marks *marks, const uint8_t *bytes, size_t size)
{
    if (marks && !marks_all_defined_below(marks, bytes + size))
        marks_set(marks, bytes, size);
}

/* The rest are for a warp's accesses, each aligned to its size. In a run, lane 0 would have `bytes`. */

static inline bool lanes_are_adjacent(uint32_t lanes) { return !((lanes + (lanes & -lanes)) & lanes); }

static inline bool marks_run_defined(const struct marks *marks, const uint8_t *bytes, uint32_t lanes,
                                     size_t size)
{
    if (!marks || marks_all_defined_below(marks, bytes + 32 * size))
        return true;
    if (lanes_are_adjacent(lanes))
        return marks_look_up(marks, bytes + __builtin_ctz(lanes) * size, __builtin_popcount(lanes) * size);
    for (; lanes; lanes &= lanes - 1)
        if (!marks_look_up(marks, bytes + __builtin_ctz(lanes) * size, size))
            return false;
    return true;
}

static inline void marks_define_run(const struct marks *marks, const uint8_t *bytes, uint32_t lanes,
                                    size_t size)
{
    if (!marks || marks_all_defined_below(marks, bytes + 32 * size))
        return;
    if (lanes_are_adjacent(lanes))
        marks_set(marks, bytes + __builtin_ctz(lanes) * size, __builtin_popcount(lanes) * size);
    else
        for (; lanes; lanes &= lanes - 1)
            marks_set(marks, bytes + __builtin_ctz(lanes) * size, size);
}

/* A block fills its shared memory as it goes, so `defined_end` catches up whenever that might save work. */
static inline void marks_advance_in_block(struct marks *marks)
{
    const uint8_t *end = marks->defined_end;
    while (end < marks->end && (*(const eight_marks *)mark_of(marks, end) & EIGHT_DEFINED) == EIGHT_DEFINED)
        end += 32;
    while (end < marks->end && (*mark_of(marks, end) & MARK_DEFINED) == MARK_DEFINED)
        end += 4;
    marks->defined_end = end < marks->end ? end : marks->end;
}

/* No lane goes beyond `reach` bytes from the origin, and only the offsets of `lanes` are read. */
MARKS_INLINE bool marks_lanes_defined(struct marks *marks, const uint8_t *origin, size_t reach,
                                      const uint32_t offsets[32], uint32_t lanes, size_t size)
{
    if (!marks || marks_all_defined_below(marks, origin + reach))
        return true;
    if (!marks->chunks) {
        marks_advance_in_block(marks);
        if (origin + reach <= marks->defined_end)
            return true;
    }
    if (size < 4) {
        for (; lanes; lanes &= lanes - 1)
            if (!marks_look_up(marks, origin + offsets[__builtin_ctz(lanes)], size))
                return false;
        return true;
    }
    const uint8_t *first = (const uint8_t *)mark_of(marks, origin);
    uint32_t common = MARK_DEFINED;
    if (lanes == UINT32_MAX) {
#pragma GCC unroll 8
        for (uint32_t lane = 0; lane < 32; lane++)
            for (size_t word = 0; word < size / 4; word++)
                common &= first[offsets[lane] / 4 + word];
    } else {
        for (; lanes; lanes &= lanes - 1)
            for (size_t word = 0; word < size / 4; word++)
                common &= first[offsets[__builtin_ctz(lanes)] / 4 + word];
    }
    return common == MARK_DEFINED;
}

MARKS_INLINE void marks_define_lanes(const struct marks *marks, const uint8_t *origin, size_t reach,
                                     const uint32_t offsets[32], uint32_t lanes, size_t size)
{
    if (!marks || marks_all_defined_below(marks, origin + reach))
        return;
    volatile uint8_t *first = mark_of(marks, origin);
    for (; lanes; lanes &= lanes - 1) {
        const uint32_t offset = offsets[__builtin_ctz(lanes)];
        if (size < 4)
            marks_set(marks, origin + offset, size);
        for (size_t word = 0; word < size / 4; word++)
            first[offset / 4 + word] = MARK_DEFINED;
    }
}

#endif
