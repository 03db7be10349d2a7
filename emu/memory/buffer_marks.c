#include "emu/memory/buffer_marks.h"

#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "emu/memory/pages.h"
#include "emu/operand.h"

static uint64_t chunk_count(uint64_t size) { return size / MARK_CHUNK_BYTES + 1; }

uint64_t marks_storage_bytes(uint64_t size) { return chunk_count(size) + size / 4 + 1; }

void marks_open(struct marks *marks, const uint8_t *bytes, uint64_t size, uint8_t *storage)
{
    *marks = (struct marks){.defined_end = bytes,
                            .bias = (uintptr_t)storage + chunk_count(size) - (uintptr_t)bytes / 4,
                            .start = bytes,
                            .end = bytes + size,
                            .chunks = storage};
    if (size % 4)
        marks_set(marks, marks->end, 4 - size % 4);
}

void marks_lock(struct marks *marks)
{
    while (marks->chunks && __atomic_test_and_set(&marks->locked, __ATOMIC_ACQUIRE))
        sched_yield();
}

void marks_unlock(struct marks *marks) { __atomic_clear(&marks->locked, __ATOMIC_RELEASE); }

struct chunk {
    uint8_t *state;
    const uint8_t *start, *end;
};

static struct chunk chunk_of(const struct marks *marks, const uint8_t *byte)
{
    const uint64_t index = (uint64_t)(byte - marks->start) / MARK_CHUNK_BYTES;
    const uint8_t *start = marks->start + index * MARK_CHUNK_BYTES;
    return (struct chunk){&marks->chunks[index], start,
                          start + min_u64(MARK_CHUNK_BYTES, (uint64_t)(marks->end - start))};
}

static void write_out(const struct marks *marks, struct chunk chunk)
{
    if (*chunk.state & CHUNK_FILLED)
        marks_set(marks, chunk.start, (size_t)(chunk.end - chunk.start));
    *chunk.state &= (uint8_t)~CHUNK_FILLED;
}

/* To within four bytes. */
static const uint8_t *defined_until(const struct marks *marks, const uint8_t *from, const uint8_t *end)
{
    enum { STEP = 256 };
    while (end - from >= STEP && marks_look_up(marks, from, STEP))
        from += STEP;
    while (from < end && marks_look_up(marks, from, min_u64(4, (uint64_t)(end - from))))
        from += 4;
    return from < end ? from : end;
}

/* Chunks that are filled need no marks, so the host gets their pages back. */
static void release_filled(const struct marks *marks, const uint8_t *from, const uint8_t *to)
{
    enum { WORTH_A_SYSTEM_CALL = 256 << 10 };
    const uintptr_t page = (uintptr_t)getpagesize();
    const uintptr_t first = align_up((uintptr_t)mark_of(marks, chunk_of(marks, from).start), page),
                    end = (uintptr_t)mark_of(marks, chunk_of(marks, to).start) / page * page;
    if (end >= first + WORTH_A_SYSTEM_CALL)
        madvise((void *)first, end - first, MADV_DONTNEED);
}

static void advance_locked(struct marks *marks)
{
    const uint8_t *const before = marks->defined_end, *end = before;
    while (end < marks->end) {
        const struct chunk chunk = chunk_of(marks, end);
        end = *chunk.state & CHUNK_FILLED ? chunk.end : defined_until(marks, end, chunk.end);
        if (end < chunk.end)
            break;
        /* So that it is not searched again, if a lower byte loses its value. */
        *chunk.state |= CHUNK_FILLED;
    }
    __atomic_store_n(&marks->defined_end, end, __ATOMIC_RELAXED);
    release_filled(marks, before, end);
}

void marks_advance(struct marks *marks)
{
    if (marks_all_defined_below(marks, marks->end) || __atomic_test_and_set(&marks->locked, __ATOMIC_ACQUIRE))
        return;
    advance_locked(marks);
    marks_unlock(marks);
}

void marks_fill(struct marks *marks, const uint8_t *bytes, uint64_t size)
{
    if (!marks || marks_all_defined_below(marks, bytes + size))
        return;
    marks_lock(marks);
    for (const uint8_t *end = bytes + size; bytes < end;) {
        const struct chunk chunk = chunk_of(marks, bytes);
        if (bytes == chunk.start && end >= chunk.end)
            *chunk.state |= CHUNK_FILLED;
        else if (!(*chunk.state & CHUNK_FILLED))
            marks_set(marks, bytes, (size_t)((end < chunk.end ? end : chunk.end) - bytes));
        bytes = chunk.end;
    }
    advance_locked(marks);
    marks_unlock(marks);
}

static bool differs_from_fresh(const uint8_t *word, uint8_t mark)
{
    const uint32_t bits = __atomic_load_n((const uint32_t *)word, __ATOMIC_RELAXED);
    return (bits ^ MANAGED_FRESH_WORD) & ~bits_of_mark(mark);
}

/* What the host writes can equal the pattern by chance: its last byte, or any word among very many. */
static uint8_t written_by_host(const struct marks *marks, const uint8_t *word)
{
    if (differs_from_fresh(word, *mark_of(marks, word)))
        return MARK_DEFINED;
    if (word == marks->start || !differs_from_fresh(word - 4, 0))
        return 0;
    const bool is_large = marks->end - marks->start > MARK_CHUNK_BYTES;
    return is_large && (word + 4 >= marks->end || differs_from_fresh(word + 4, 0)) ? MARK_DEFINED : 1;
}

static void find_host_writes(const struct marks *marks, const uint8_t *from, const uint8_t *end)
{
    for (const uint8_t *word = from - (uintptr_t)from % 4; word < end; word += 4)
        if (!marks_look_up(marks, word, 4))
            marks_add_bits(marks, mark_of(marks, word), written_by_host(marks, word));
}

void marks_update(struct marks *marks, const uint8_t *byte)
{
    if (!marks->chunks)
        return;
    const struct chunk chunk = chunk_of(marks, byte);
    write_out(marks, chunk);
    const uint8_t *word = byte - (uintptr_t)byte % 4;
    if (!marks->is_managed || marks_look_up(marks, word, 4))
        return;
    /* The host seldom writes just one word. */
    if (written_by_host(marks, word) == MARK_DEFINED)
        find_host_writes(marks, chunk.start, chunk.end);
    else
        find_host_writes(marks, word, word + 1);
}

void marks_lower_end(struct marks *marks, const uint8_t *byte)
{
    if (marks_all_defined_below(marks, byte + 1))
        __atomic_store_n(&marks->defined_end, byte - (uintptr_t)byte % 4, __ATOMIC_RELAXED);
}

static const uint8_t *first_undefined_in(const struct marks *marks, const uint8_t *from, const uint8_t *end)
{
    for (from = defined_until(marks, from, end); from < end && marks_look_up(marks, from, 1);)
        from++;
    return from;
}

const uint8_t *marks_find_undefined(struct marks *marks, const uint8_t *from, const uint8_t *end,
                                    bool with_detail)
{
    if (!marks || marks_all_defined_below(marks, end))
        return end;
    marks_lock(marks);
    for (from = from < marks->defined_end ? marks->defined_end : from; from < end;) {
        const struct chunk chunk = chunk_of(marks, from);
        const uint8_t *stop = end < chunk.end ? end : chunk.end;
        const bool is_skipped =
            (*chunk.state & CHUNK_FILLED) || (with_detail && !(*chunk.state & CHUNK_HAS_DETAIL));
        from = is_skipped ? stop : first_undefined_in(marks, from, stop);
        if (from == stop)
            continue;
        marks_update(marks, from);
        if (!marks_look_up(marks, from, 1) && (!with_detail || (*mark_of(marks, from) & MARK_HAS_DETAIL)))
            break;
        from += with_detail ? 4 - (uintptr_t)from % 4 : 1;
    }
    marks_unlock(marks);
    return from < end ? from : end;
}

void marks_clear(struct marks *marks, const uint8_t *bytes, uint64_t size)
{
    enum { WORTH_A_SYSTEM_CALL = 1 << 20 };
    if (!marks || marks->is_managed || !size)
        return;
    marks_lock(marks);
    const uint8_t *end = bytes + size;
    write_out(marks, chunk_of(marks, bytes));
    write_out(marks, chunk_of(marks, end - 1));
    for (uint8_t *state = chunk_of(marks, bytes).state; state < chunk_of(marks, end - 1).state; state++)
        *state &= (uint8_t)~CHUNK_FILLED;
    marks_lower_end(marks, bytes);
    while (bytes < end) {
        const uint64_t words = (uintptr_t)bytes % 4 ? 0 : (uint64_t)(end - bytes) / 4;
        uint8_t *mark = (uint8_t *)mark_of(marks, bytes);
        if (words >= WORTH_A_SYSTEM_CALL)
            pages_zero(mark, words, PAGES_PRIVATE);
        else if (words)
            memset(mark, 0, words);
        else
            __atomic_fetch_and(mark, ~(mark_bits(bytes, 1) | MARK_HAS_DETAIL), __ATOMIC_RELAXED);
        bytes += words ? 4 * words : 1;
    }
    marks_unlock(marks);
}

bool emu_find_unwritten(uint64_t address, uint64_t size, uint8_t *mask)
{
    const struct buffer *buffer = buffer_at(address);
    struct marks *marks = buffer && buffer_holds(buffer, address, size) ? marks_of_buffer(buffer) : NULL;
    if (mask)
        memset(mask, 0, size);
    if (!marks)
        return false;
    marks_advance(marks);
    const uint8_t *start = marks->start + (address - buffer->is.start), *end = start + size;
    const uint8_t *first = marks_find_undefined(marks, start, end, false);
    for (const uint8_t *at = first; mask && at < end; at = marks_find_undefined(marks, at, end, false)) {
        const uint8_t *stop =
            marks->is_managed || end < chunk_of(marks, at).end ? end : chunk_of(marks, at).end;
        do
            mask[at++ - start] = 1;
        while (!marks->is_managed && at < stop && !marks_look_up(marks, at, 1));
    }
    return first < end;
}

void emu_mark_unwritten(uint64_t address, uint64_t size, const uint8_t *mask)
{
    const struct buffer *buffer = buffer_at(address);
    struct marks *marks = buffer && buffer_holds(buffer, address, size) ? marks_of_buffer(buffer) : NULL;
    for (uint64_t at = 0; marks && at < size; at++) {
        const uint64_t first = at;
        while (at < size && mask[at])
            at++;
        marks_clear(marks, marks->start + (address - buffer->is.start) + first, at - first);
    }
}
