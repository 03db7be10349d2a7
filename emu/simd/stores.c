/* Stores to shared and global memory. */
#include "emu/isa/warp/memory.h"
#include "emu/simd/span.h"
#include "emu/state/seed.h"

typedef uint32_t u32x4 __attribute__((vector_size(16)));

struct stored {
    const uint32_t *rows[4]; /* one for each word */
};

INLINE struct stored read_data(const struct warp *warp, const struct op *op, uint32_t size)
{
    struct stored data;
    for (uint32_t word = 0; word < 4; word++)
        data.rows[word] = data_row(warp, op, 4 * word < size ? word : 0);
    return data;
}

/* In one piece, as on a card. */
INLINE void write_lane(uint8_t *to, const struct stored *data, uint32_t lane, uint32_t size)
{
    const uint32_t *const *rows = data->rows;
    if (size <= 4)
        memcpy(to, &rows[0][lane], size);
    else if (size == 8)
        *(volatile uint64_t *)to = (uint64_t)rows[1][lane] << 32 | rows[0][lane];
    else
        *(volatile u32x4 *)to = (u32x4){rows[0][lane], rows[1][lane], rows[2][lane], rows[3][lane]};
}

/* One for each four lanes. */
INLINE void write_quads(uint8_t *low, UNUSED uint8_t *high, u32v a)
{
    memcpy(low, &(u32x4){a[0], a[1], a[2], a[3]}, sizeof(u32x4));
#if CHUNK_LANES == 8
    memcpy(high, &(u32x4){a[4], a[5], a[6], a[7]}, sizeof(u32x4));
#endif
}

/* Of consecutive elements. */
INLINE void write_chunk(uint8_t *to, const struct stored *data, uint32_t chunk, uint32_t size)
{
    u32v words[4];
    for (uint32_t word = 0; word < 4; word++)
        words[word] = ((const u32v *)data->rows[word])[chunk];
    const struct pairs first = join_halves(words[0], words[1]), second = join_halves(words[2], words[3]);
    if (size == 4) {
        memcpy(to, &words[0], sizeof words[0]);
    } else if (size < 4) {
#ifdef VECTOR_AVX2
        const __m256i low = (__m256i)(words[0] & ((1u << 8 * size) - 1));
        const __m128i halves =
            _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
        const __m128i bytes = _mm_packus_epi16(halves, halves);
#else
        typedef uint8_t u8x4 __attribute__((vector_size(4)));
        typedef uint16_t u16x4 __attribute__((vector_size(8)));
        const u16x4 halves = __builtin_convertvector(words[0], u16x4);
        const u8x4 bytes = __builtin_convertvector(halves, u8x4);
#endif
        memcpy(to, size == 1 ? (const void *)&bytes : &halves, (size_t)CHUNK_LANES * size);
    } else {
        for (size_t k = 0; k < 2; k++) {
            const u32v a = (u32v)first.at[k], b = (u32v)second.at[k];
            if (size == 8) {
                write_quads(to + 16 * k, to + 16 * k + 32, a);
            } else {
                write_quads(to + 32 * k, to + 32 * k + 64, SHUFFLE(a, b, BY_LANE(LOW_PAIRS)));
                write_quads(to + 32 * k + 16, to + 32 * k + 80, SHUFFLE(a, b, BY_LANE(HIGH_PAIRS)));
            }
        }
    }
}

/* As when a block is 8 or 16 threads wide. */
INLINE bool chunks_are_runs(const union offsets *offsets, uint32_t size)
{
    u32v wrong = {0};
    EACH_CHUNK (i)
        wrong |= (offsets->chunks[i] - offsets->chunks[i][0]) ^ lane_numbers(0) * size;
    return all_zero(wrong);
}

INLINE const struct op *store_scattered(struct warp *warp, const struct op *op, const struct addresses *at)
{
    union offsets offsets;
    if (is_seeded(warp->block) || !find_offsets(at, &offsets))
        return exec_store(warp, op);
    note_store(warp, at);
    uint8_t *bytes = at->bounds_cache->origin;
    marks_define_lanes(at->bounds_cache->marks, bytes, reach_of(at), offsets.lanes, at->lanes, at->size);
    const struct stored data = read_data(warp, op, at->size);
    if (is_whole(at) && chunks_are_runs(&offsets, at->size)) {
        EACH_CHUNK (i)
            write_chunk(bytes + offsets.chunks[i][0], &data, i, at->size);
        return op + 1;
    }
    read_from_memory(&offsets);
    if (is_whole(at) && at->size <= 8) {
#pragma GCC unroll 16
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            write_lane(bytes + offsets.lanes[lane], &data, lane, at->size);
    } else {
        EACH_LANE (lane, at->lanes)
            write_lane(bytes + offsets.lanes[lane], &data, lane, at->size);
    }
    return op + 1;
}

INLINE const struct op *store_irregular(struct warp *warp, const struct op *op,
                                        __attribute__((unused)) const struct addresses *at,
                                        handler *otherwise)
{
    return otherwise(warp, op);
}

INLINE const struct op *store_run(struct warp *warp, const struct op *op, const struct addresses *at,
                                  uint8_t *bytes)
{
    note_store(warp, at);
    marks_define_run(at->bounds_cache->marks, bytes, at->lanes, at->size);
    const struct stored data = read_data(warp, op, at->size);
    const uint32_t chunk_lanes = (1u << CHUNK_LANES) - 1;
    prefetch_run(op, bytes, at);
    uint32_t rest = at->lanes;
    EACH_CHUNK (i) {
        if ((at->lanes >> i * CHUNK_LANES & chunk_lanes) == chunk_lanes) {
            write_chunk(bytes + (size_t)i * CHUNK_LANES * at->size, &data, i, at->size);
            rest &= ~(chunk_lanes << i * CHUNK_LANES);
        }
    }
    EACH_LANE (lane, rest)
        write_lane(bytes + (size_t)lane * at->size, &data, lane, at->size);
    return run_next(warp, op);
}

ACCESS_HANDLERS(store, INSN_STORE)
