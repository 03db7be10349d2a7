/* The shadows of memory. A word's mark (emu/memory/marks.h) says which of its bytes have values. Once
 * something undefined has been stored there, its detail says which bits, and where they came from. */
#include <stdlib.h>

#include "tools/init/state.h"

static uint64_t *detail_of(const struct marks *marks, const uint8_t *byte)
{
    return &marks->details[(byte - marks->start) / 4];
}

static uint32_t bits_of_bytes(const uint8_t *bytes, uint32_t size)
{
    return bits_of_mark(mark_bits(bytes, size));
}

static struct shadow shadow_of_word(const struct init_check *check, const struct marks *marks,
                                    const uint8_t *byte)
{
    const uint8_t mark = __atomic_load_n(mark_of(marks, byte), __ATOMIC_RELAXED);
    if (!(mark & MARK_HAS_DETAIL) || !marks->details)
        return (struct shadow){.bits = check->checks_init ? ~bits_of_mark(mark) : 0};
    const uint64_t detail = *detail_of(marks, byte);
    return (struct shadow){(uint32_t)detail & ~bits_of_mark(mark), (uint32_t)(detail >> 32)};
}

struct shadow load_shadow(const struct init_check *check, struct marks *marks, const uint8_t *bytes,
                          uint32_t size)
{
    if (marks_defined(marks, bytes, size))
        return (struct shadow){0};
    marks_lock(marks);
    marks_update(marks, bytes);
    struct shadow shadow = shadow_of_word(check, marks, bytes);
    marks_unlock(marks);
    shadow.bits = (shadow.bits & bits_of_bytes(bytes, size)) >> (uintptr_t)bytes % 4 * 8;
    return shadow;
}

static bool make_room_for_detail(struct warp_shadow *s, struct marks *marks, const uint8_t *byte)
{
    if (marks->chunks)
        return marks_allow_details(marks, byte);
    if (!marks->details) {
        const struct block *block = s->warp->block;
        const uint8_t *end =
            (const uint8_t *)row(block->warps[block->warp_count - 1], block->launch->kernel->warp_bytes);
        free(s->block_details);
        marks->details = s->block_details = malloc((size_t)(end - marks->start) / 4 * sizeof *marks->details);
    }
    return marks->details;
}

/* A bit of a mark for each byte that has any of these bits. */
static uint8_t bytes_with(uint32_t bits)
{
    uint8_t bytes = 0;
    for (uint32_t byte = 0; byte < 4; byte++)
        bytes |= bits >> 8 * byte & 0xff ? 1 << byte : 0;
    return bytes;
}

static void store_in_word(struct warp_shadow *s, struct marks *marks, const uint8_t *bytes, uint32_t size,
                          struct shadow shadow)
{
    uint8_t *mark = (uint8_t *)mark_of(marks, bytes);
    const uint8_t before = __atomic_load_n(mark, __ATOMIC_RELAXED);
    const uint32_t stored = bits_of_bytes(bytes, size);
    uint8_t undefined = bytes_with(shadow.bits);
    if (make_room_for_detail(s, marks, bytes)) {
        /* Bytes that were never written come to share the origin of their neighbours. */
        const uint64_t detail = before & MARK_HAS_DETAIL ? *detail_of(marks, bytes)
                                : is_undefined(shadow)   ? UINT32_MAX
                                                         : 0;
        const struct shadow rest = {(uint32_t)detail & ~bits_of_mark(before) & ~stored,
                                    (uint32_t)(detail >> 32)};
        const struct shadow all = merge_shadows(shadow, rest);
        *detail_of(marks, bytes) = (uint64_t)all.origin << 32 | all.bits;
        __atomic_fetch_or(mark, MARK_HAS_DETAIL, __ATOMIC_RELAXED);
    } else {
        /* A mark alone can tell only of bytes that are wholly undefined. */
        undefined = is_undefined(shadow) ? ~bytes_with(~shadow.bits) & MARK_DEFINED : 0;
    }
    __atomic_fetch_or(mark, mark_bits(bytes, size) & ~undefined, __ATOMIC_RELAXED);
    __atomic_fetch_and(mark, ~undefined, __ATOMIC_RELAXED);
}

void store_shadow(struct warp_shadow *s, struct marks *marks, const uint8_t *bytes, uint32_t size,
                  struct shadow shadow)
{
    shadow.bits = shadow.bits << (uintptr_t)bytes % 4 * 8 & bits_of_bytes(bytes, size);
    /* The host could overwrite the word unseen. */
    if (!marks || !shadow.bits || marks->is_managed) {
        marks_define(marks, bytes, size);
        return;
    }
    marks_lock(marks);
    marks_update(marks, bytes);
    marks_lower_end(marks, bytes);
    store_in_word(s, marks, bytes, size, shadow);
    marks_unlock(marks);
}

struct shadow read_piece(struct warp_shadow *s, struct reader *reader, const struct piece *piece)
{
    const struct shadow shadow = load_shadow(s->check, piece->marks, piece->bytes, piece->size);
    if (!is_unread(shadow))
        return shadow;
    const uint64_t region = piece->marks->chunks ? (uintptr_t)piece->marks : piece->address >> TAG_SHIFT;
    if (reader->region != region) {
        const uint64_t alignment = reader->size & -reader->size;
        const struct extent extent = {
            is_access(reader->op->insn) ? piece->address & -alignment : piece->address,
            is_access(reader->op->insn) ? reader->size : piece->size, .intent = INTENT_READ};
        const uint32_t lanes = (reader->lanes >> piece->lane | 1) << piece->lane;
        reader->origin = origin_of_read(s, reader->op, lanes, &extent);
        reader->region = region;
    }
    return reader->origin ? (struct shadow){shadow.bits, reader->origin} : (struct shadow){0};
}

bool is_seen_by_host(const struct buffer *buffer)
{
    const enum emu_memory_kind kind = buffer->is.kind;
    return kind != EMU_MEMORY_DEVICE && kind != EMU_MEMORY_HEAP && kind != EMU_MEMORY_GLOBAL_VARIABLE &&
           kind != EMU_MEMORY_CONST_VARIABLE;
}

/* What storing the piece in global memory amounts to; or NULL if it is of no consequence yet. */
static const char *consequence_of(struct warp_shadow *s, const struct buffer *buffer,
                                  const struct piece *piece, struct shadow shadow)
{
    if (shadow.origin & ORIGIN_NOT_FINITE) {
        uint32_t word = 0;
        memcpy(&word, piece->bytes, piece->size);
        return holds_not_finite(word, shadow) ? "global memory" : NULL;
    }
    if (shadow.origin & ORIGIN_DIVISION)
        return "global memory";
    if (!(shadow.origin & ORIGIN_COMPUTED))
        return NULL;
    if (is_seen_by_host(buffer))
        return "the host, in a result that is stored in memory that the host shares";
    /* A library may compute on the unused part of a workspace, but keeps that there. */
    const bool is_library_output = s->warp->launch->request.library_call &&
                                   !buffer_belongs_to_library(buffer) &&
                                   buffer->is.start != buffer_of_origin(s->check, shadow.origin);
    return is_library_output ? "a result" : NULL;
}

void write_piece(struct warp_shadow *s, const struct op *op, const struct piece *piece, struct shadow shadow)
{
    shadow.bits &= (uint32_t)low_bits(8ull * piece->size);
    shadow = as_read(s, op, 1u << piece->lane, shadow);
    const bool is_global = !is_object_window((uint32_t)(piece->address >> 32));
    const struct buffer *buffer = shadow.bits && is_global ? buffer_at(piece->address) : NULL;
    const char *use = buffer ? consequence_of(s, buffer, piece, shadow) : NULL;
    if (use)
        report_use(s, op, 1u << piece->lane, shadow, use);
    const bool is_settled = use || (is_global && !is_undefined(shadow));
    store_shadow(s, piece->marks, piece->bytes, piece->size, is_settled ? (struct shadow){0} : shadow);
}
