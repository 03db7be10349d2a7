/* Loads from shared, global, constant and parameter memory. */
#include "emu/isa/warp/memory.h"
#include "emu/simd/span.h"

typedef u32v loaded[4][CHUNKS]; /* a row for each word */

INLINE uint32_t read_word(const uint8_t *from, uint32_t size)
{
    uint32_t word = 0;
    memcpy(&word, from, size);
    return word;
}

INLINE uint64_t read_pair(const uint8_t *from)
{
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* One for each four lanes. A chunk that has only four never looks at `high`. */
INLINE u32v read_quads(const uint8_t *low, UNUSED const uint8_t *high)
{
#ifdef VECTOR_AVX2
    return (u32v)_mm256_loadu2_m128i((const __m128i *)high, (const __m128i *)low);
#else
    return load_unaligned(low);
#endif
}

enum { UPPER_QUAD = CHUNK_LANES - 4 };

#ifdef VECTOR_AVX2
/* A broadcast from memory and a blend are cheaper than an insertion, and than the processor's own gather. */
INLINE __m256 read_two(const uint8_t *bytes, const uint32_t *at)
{
    return _mm256_blend_ps((__m256)splat(read_word(bytes + at[0], 4)),
                           (__m256)splat(read_word(bytes + at[1], 4)), 0xaa);
}

INLINE __m256 read_four(const uint8_t *bytes, const uint32_t *at)
{
    return _mm256_blend_ps(read_two(bytes, at), read_two(bytes, at + 2), 0xcc);
}
#endif

INLINE void gather_chunk(const uint8_t *bytes, const uint32_t *at, uint32_t size, loaded words,
                         uint32_t chunk)
{
#ifdef VECTOR_AVX2
    if (size <= 4) {
        words[0][chunk] = (u32v)_mm256_blend_ps(read_four(bytes, at), read_four(bytes, at + 4), 0xf0) &
                          UINT32_MAX >> (32 - 8 * size);
        return;
    }
#else
    if (size <= 4) {
#define WORD_OF_LANE(k) read_word(bytes + at[k], size)
        words[0][chunk] = (u32v){BY_LANE(WORD_OF_LANE)};
        return;
    }
#endif
    struct pairs halves[2];
    for (uint32_t k = 0; k < 2; k++, at += 2) {
        if (size == 8) {
            halves[0].at[k] = (u64v)
            {
                read_pair(bytes + at[0]), read_pair(bytes + at[1]),
#if CHUNK_LANES == 8
                    read_pair(bytes + at[4]), read_pair(bytes + at[5])
#endif
            };
        } else {
            const u32v even = read_quads(bytes + at[0], bytes + at[UPPER_QUAD]),
                       odd = read_quads(bytes + at[1], bytes + at[UPPER_QUAD + 1]);
            halves[0].at[k] = (u64v)SHUFFLE(even, odd, BY_LANE(LOW_PAIRS));
            halves[1].at[k] = (u64v)SHUFFLE(even, odd, BY_LANE(HIGH_PAIRS));
        }
    }
    for (size_t half = 0; half < size / 8; half++) {
        words[2 * half][chunk] = low_halves(halves[half]);
        words[2 * half + 1][chunk] = high_halves(halves[half]);
    }
}

/* Of consecutive elements. */
INLINE void read_chunk(const uint8_t *bytes, uint32_t size, loaded words, uint32_t chunk)
{
    if (size == 4) {
        words[0][chunk] = load_unaligned(bytes);
    } else if (size == 8) {
        const struct pairs both = {
            {(u64v)read_quads(bytes, bytes + 32), (u64v)read_quads(bytes + 16, bytes + 48)}};
        words[0][chunk] = low_halves(both);
        words[1][chunk] = high_halves(both);
#ifdef VECTOR_AVX2
    } else if (size < 4) {
        words[0][chunk] = (u32v)(size == 1 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)bytes))
                                           : _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)bytes)));
#endif
    } else {
        const uint32_t at[] = {0, size, 2 * size, 3 * size, 4 * size, 5 * size, 6 * size, 7 * size};
        gather_chunk(bytes, at, size, words, chunk);
    }
}

INLINE const struct op *finish(struct warp *warp, const struct op *op, const struct addresses *at,
                               loaded words)
{
    for (uint32_t word = 0; word < (at->size + 3) / 4; word++)
        write_row(warp, result_row(op, word), words[word], is_whole(at) ? 0 : warp->idle & op->keep);
    return run_next(warp, op);
}

/* A chunk's lanes often stay within a vector's width, and then one load and a permutation serve them. With no
 * instruction for that, they must have one word, or consecutive ones. */
INLINE bool gather_neighbours(const uint8_t *bytes, const union offsets *offsets, u32v result[CHUNKS])
{
    u32v within[CHUNKS], any = {0};
    EACH_CHUNK (i)
        any |= within[i] = offsets->chunks[i] - offsets->chunks[i][0];
#ifdef VECTOR_AVX2
    if (!all_zero(any & -CHUNK_BYTES))
        return false;
    EACH_CHUNK (i)
        result[i] = permute(load_unaligned(bytes + offsets->chunks[i][0]), within[i] >> 2);
#else
    u32v off_run = {0};
    EACH_CHUNK (i)
        off_run |= within[i] ^ lane_numbers(0) * 4;
    if (all_zero(any)) {
        EACH_CHUNK (i)
            result[i] = splat(read_word(bytes + offsets->chunks[i][0], 4));
    } else if (all_zero(off_run)) {
        EACH_CHUNK (i)
            result[i] = load_unaligned(bytes + offsets->chunks[i][0]);
    } else {
        return false;
    }
#endif
    return true;
}

/* Lanes that each walk a short stretch of their own, as along the rows of a sparse matrix, leave the
 * processor no pattern to follow. The next warp's stretches come after these. */
INLINE void prefetch_next_stretches(const struct addresses *at, const union offsets *offsets)
{
    enum { LONGEST_SPAN = 16 << 10 };
    struct bounds_cache *bounds_cache = at->bounds_cache;
    const uint32_t last = offsets->lanes[last_lane(at->lanes)],
                   span = last - offsets->lanes[first_lane(at->lanes)];
    const uintptr_t start = (uintptr_t)bounds_cache->origin + last, end = start + span;
    if (at->form == FORM_SHARED || span > LONGEST_SPAN)
        return;
    uintptr_t next = bounds_cache->last_seen - start <= 2ull * LONGEST_SPAN ? bounds_cache->last_seen : start;
    for (; next < end; next += 2ull * CACHE_LINE) /* lines come in pairs */
        __builtin_prefetch((const void *)next);
    bounds_cache->last_seen = next;
}

/* A load that was scattered will be again, so for a while it comes straight here. */
INLINE const struct op *load_scattered(struct warp *warp, const struct op *op, const struct addresses *at)
{
    enum { GATHERS_IN_A_ROW = 15, FEW_LANES = 12 };
    struct bounds_cache *bounds_cache = at->bounds_cache;
    union offsets offsets;
    if (!find_offsets(at, &offsets) || !is_unfreed(at)) {
        const bool has_looked = !bounds_cache->gathers;
        bounds_cache->gathers = 0;
        return has_looked ? exec_load(warp, op) : op;
    }
    if (!lanes_are_defined(at, &offsets))
        return exec_load(warp, op);
    loaded words;
    if (!bounds_cache->gathers && at->size == 4 &&
        gather_neighbours(bounds_cache->origin, &offsets, words[0]))
        return finish(warp, op, at, words);
    bounds_cache->gathers = bounds_cache->gathers ? bounds_cache->gathers - 1 : GATHERS_IN_A_ROW;
    read_from_memory(&offsets);
    if (at->size <= 4 && count_lanes(at->lanes) <= FEW_LANES) {
        const uint8_t *origin = bounds_cache->origin;
        uint32_t *result = row(warp, op->d[0]);
        EACH_LANE (lane, at->lanes)
            result[lane] = read_word(origin + offsets.lanes[lane], at->size);
        return run_next(warp, op);
    }
    EACH_CHUNK (i)
        gather_chunk(bounds_cache->origin, &offsets.lanes[i * CHUNK_LANES], at->size, words, i);
    if (is_whole(at))
        prefetch_next_stretches(at, &offsets);
    return finish(warp, op, at, words);
}

INLINE const struct op *load_run(struct warp *warp, const struct op *op, const struct addresses *at,
                                 const uint8_t *bytes)
{
    loaded words;
    prefetch_run(op, bytes, at);
    EACH_CHUNK (i)
        read_chunk(bytes + (size_t)i * CHUNK_LANES * at->size, at->size, words, i);
    return finish(warp, op, at, words);
}

INLINE const struct op *load_irregular(struct warp *warp, const struct op *op, const struct addresses *at,
                                       handler *otherwise)
{
    loaded words;
    uint8_t *bytes;
    if (!is_uniform(at, &bytes))
        return otherwise(warp, op);
    if (!LIKELY(marks_defined(at->bounds_cache->marks, bytes, at->size)))
        return exec_load(warp, op);
    const u32v all = at->size > 8    ? read_quads(bytes, bytes)
                     : at->size == 8 ? (u32v)((u64v){0} + read_pair(bytes))
                                     : splat(read_word(bytes, at->size));
    for (uint32_t word = 0; word < (at->size + 3) / 4; word++)
        EACH_CHUNK (i)
            words[word][i] = splat(all[word]);
    return finish(warp, op, at, words);
}

ACCESS_HANDLERS(load, INSN_LOAD)
