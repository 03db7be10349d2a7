/* A row as four chunks of eight lanes, and the few operations that C's vector types lack. */
#ifndef EMU_SIMD_SIMD_H
#define EMU_SIMD_SIMD_H

#include <math.h>
#include <string.h>

#include "emu/simd/vector.h"

#ifdef VECTOR_AVX2
#include <immintrin.h>
#define VARIANT(name) name##_avx2
#else
#define VARIANT(name) name##_portable
#endif

/* A sanitizer would take minutes to instrument every copy. */
#if defined(__OPTIMIZE__) && !defined(PTXEMU_SANITIZE)
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif
#define LIKELY(condition) __builtin_expect(!!(condition), true)

typedef uint32_t u32x8 __attribute__((vector_size(32), may_alias));
typedef int32_t i32x8 __attribute__((vector_size(32)));
typedef float f32x8 __attribute__((vector_size(32)));
typedef uint64_t u64x4 __attribute__((vector_size(32)));
typedef int64_t i64x4 __attribute__((vector_size(32)));
typedef double f64x4 __attribute__((vector_size(32)));

/* The names that code for any width has for them. */
typedef u32x8 u32v;
typedef i32x8 i32v;
typedef f32x8 f32v;

enum { CHUNK_LANES = 8, CHUNKS = WARP_SIZE / CHUNK_LANES };

#define EACH_CHUNK(i) _Pragma("GCC unroll 4") for (uint32_t i = 0; i < CHUNKS; i++)

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (u32x8){__VA_ARGS__})
#endif

INLINE u32x8 splat(uint32_t word) { return (u32x8){0} + word; }
INLINE u32x8 lane_numbers(uint32_t chunk) { return (u32x8){0, 1, 2, 3, 4, 5, 6, 7} + chunk * CHUNK_LANES; }
INLINE u32x8 *chunks(const struct warp *warp, uint32_t at) { return (u32x8 *)row(warp, at); }

INLINE u32x8 load_unaligned(const void *from)
{
    u32x8 chunk;
    memcpy(&chunk, from, sizeof chunk);
    return chunk;
}

#ifdef VECTOR_AVX2

/* Only the top bit of each lane of `which` counts. */
INLINE u32x8 choose(u32x8 which, u32x8 if_set, u32x8 if_clear)
{
    return (u32x8)_mm256_blendv_ps((__m256)if_clear, (__m256)if_set, (__m256)which);
}
INLINE bool all_zero(u32x8 a) { return _mm256_testz_si256((__m256i)a, (__m256i)a); }
INLINE u32x8 min_unsigned(u32x8 a, u32x8 b) { return (u32x8)_mm256_min_epu32((__m256i)a, (__m256i)b); }
INLINE u32x8 max_unsigned(u32x8 a, u32x8 b) { return (u32x8)_mm256_max_epu32((__m256i)a, (__m256i)b); }
INLINE u32x8 min_signed(u32x8 a, u32x8 b) { return (u32x8)_mm256_min_epi32((__m256i)a, (__m256i)b); }
INLINE u32x8 max_signed(u32x8 a, u32x8 b) { return (u32x8)_mm256_max_epi32((__m256i)a, (__m256i)b); }
/* Counts of 32 or more shift everything out, as in PTX. */
INLINE u32x8 shift_left(u32x8 a, u32x8 n) { return (u32x8)_mm256_sllv_epi32((__m256i)a, (__m256i)n); }
INLINE u32x8 shift_right(u32x8 a, u32x8 n) { return (u32x8)_mm256_srlv_epi32((__m256i)a, (__m256i)n); }
INLINE u32x8 shift_right_signed(u32x8 a, u32x8 n) { return (u32x8)_mm256_srav_epi32((__m256i)a, (__m256i)n); }
/* Only the low three bits of each index count. */
INLINE u32x8 permute(u32x8 a, u32x8 index)
{
    return (u32x8)_mm256_permutevar8x32_epi32((__m256i)a, (__m256i)index);
}
INLINE u64x4 multiply_low_halves(u64x4 a, u64x4 b, bool is_signed)
{
    return (u64x4)(is_signed ? _mm256_mul_epi32((__m256i)a, (__m256i)b)
                             : _mm256_mul_epu32((__m256i)a, (__m256i)b));
}
INLINE f32x8 fma_f32(f32x8 a, f32x8 b, f32x8 c) { return _mm256_fmadd_ps(a, b, c); }
INLINE f64x4 fma_f64(f64x4 a, f64x4 b, f64x4 c) { return _mm256_fmadd_pd(a, b, c); }
INLINE f32x8 sqrt_f32(f32x8 a) { return _mm256_sqrt_ps(a); }
INLINE f64x4 sqrt_f64(f64x4 a) { return _mm256_sqrt_pd(a); }

/* A bit for each lane of a row of all-ones and zeros. */
INLINE uint32_t lanes_set(const u32x8 truth[CHUNKS])
{
    const __m256i low = _mm256_packs_epi32((__m256i)truth[0], (__m256i)truth[1]);
    const __m256i high = _mm256_packs_epi32((__m256i)truth[2], (__m256i)truth[3]);
    return (uint32_t)_mm256_movemask_epi8(
        (__m256i)permute((u32x8)_mm256_packs_epi16(low, high), (u32x8){0, 4, 1, 5, 2, 6, 3, 7}));
}

#else

INLINE u32x8 choose(u32x8 which, u32x8 if_set, u32x8 if_clear)
{
    return if_clear ^ ((if_set ^ if_clear) & (u32x8)((i32x8)which >> 31));
}
INLINE bool all_zero(u32x8 a) { return !(((u64x4)a)[0] | ((u64x4)a)[1] | ((u64x4)a)[2] | ((u64x4)a)[3]); }
INLINE u32x8 min_unsigned(u32x8 a, u32x8 b) { return choose((u32x8)(a < b), a, b); }
INLINE u32x8 max_unsigned(u32x8 a, u32x8 b) { return choose((u32x8)(a < b), b, a); }
INLINE u32x8 min_signed(u32x8 a, u32x8 b) { return choose((u32x8)((i32x8)a < (i32x8)b), a, b); }
INLINE u32x8 max_signed(u32x8 a, u32x8 b) { return choose((u32x8)((i32x8)a < (i32x8)b), b, a); }
INLINE u32x8 shift_left(u32x8 a, u32x8 n) { return a << (n & 31) & (u32x8)(n < 32); }
INLINE u32x8 shift_right(u32x8 a, u32x8 n) { return a >> (n & 31) & (u32x8)(n < 32); }
INLINE u32x8 shift_right_signed(u32x8 a, u32x8 n)
{
    return (u32x8)((i32x8)a >> (i32x8)min_unsigned(n, splat(31)));
}
INLINE u64x4 multiply_low_halves(u64x4 a, u64x4 b, bool is_signed)
{
    return is_signed ? (u64x4)(((i64x4)(a << 32) >> 32) * ((i64x4)(b << 32) >> 32))
                     : (a & UINT32_MAX) * (b & UINT32_MAX);
}

#define BY_ELEMENT(type, expression)                      \
    type result;                                          \
    for (uint32_t k = 0; k < sizeof a / sizeof a[0]; k++) \
        result[k] = (expression);                         \
    return result

INLINE u32x8 permute(u32x8 a, u32x8 index) { BY_ELEMENT(u32x8, a[index[k] % CHUNK_LANES]); }
INLINE f32x8 fma_f32(f32x8 a, f32x8 b, f32x8 c) { BY_ELEMENT(f32x8, fmaf(a[k], b[k], c[k])); }
INLINE f64x4 fma_f64(f64x4 a, f64x4 b, f64x4 c) { BY_ELEMENT(f64x4, fma(a[k], b[k], c[k])); }
INLINE f32x8 sqrt_f32(f32x8 a) { BY_ELEMENT(f32x8, sqrtf(a[k])); }
INLINE f64x4 sqrt_f64(f64x4 a) { BY_ELEMENT(f64x4, sqrt(a[k])); }

INLINE uint32_t lanes_set(const u32x8 truth[CHUNKS])
{
    u32x8 bits = {0};
    EACH_CHUNK (i)
        bits |= truth[i] & splat(1) << lane_numbers(i);
    return bits[0] | bits[1] | bits[2] | bits[3] | bits[4] | bits[5] | bits[6] | bits[7];
}

#endif

typedef float f32x4 __attribute__((vector_size(16)));

/* The first or the second half of the lanes. */
INLINE f64x4 to_doubles(f32x8 x, uint32_t half)
{
#ifdef VECTOR_AVX2
    return _mm256_cvtps_pd(half ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
#else
    const uint32_t first = 4 * half;
    return (f64x4){x[first], x[first + 1], x[first + 2], x[first + 3]};
#endif
}

INLINE f32x8 to_singles(f64x4 low, f64x4 high)
{
    const f32x4 a = __builtin_convertvector(low, f32x4), b = __builtin_convertvector(high, f32x4);
    return (f32x8){a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]};
}

#ifdef VECTOR_AVX2
#define CONVERTS_HALVES

/* A half is in the low bits of its lane. */
INLINE f32x8 convert_from_half(u32x8 half)
{
    const __m256i low = (__m256i)(half & 0xffff);
    return _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}

INLINE u32x8 convert_to_half(f32x8 a)
{
    return (u32x8)_mm256_cvtepu16_epi32(_mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
}
#endif

INLINE u32x8 is_below(u32x8 a, u32x8 b)
{
    return (u32x8)((i32x8)(a ^ 0x80000000u) < (i32x8)(b ^ 0x80000000u));
}

INLINE u32x8 multiply_high(u32x8 a, u32x8 b, bool is_signed)
{
    const u64x4 even = multiply_low_halves((u64x4)a, (u64x4)b, is_signed);
    const u64x4 odd = multiply_low_halves((u64x4)a >> 32, (u64x4)b >> 32, is_signed);
    return SHUFFLE((u32x8)(even >> 32), (u32x8)odd, 0, 9, 2, 11, 4, 13, 6, 15);
}

/* One chunk of a lane mask, in the top bits, for choose(). */
INLINE u32x8 spread(uint32_t lanes, uint32_t chunk) { return splat(lanes) << (31 - lane_numbers(chunk)); }

INLINE u32x8 only_in(uint32_t lanes, uint32_t chunk, u32x8 a)
{
    return a & (u32x8)((i32x8)spread(lanes, chunk) >> 31);
}

/* Eight 64-bit values, in an order that is cheap to get into and out of. */
struct pairs {
    u64x4 at[2];
};

INLINE struct pairs join_halves(u32x8 low, u32x8 high)
{
    return (struct pairs){{(u64x4)SHUFFLE(low, high, 0, 8, 1, 9, 4, 12, 5, 13),
                           (u64x4)SHUFFLE(low, high, 2, 10, 3, 11, 6, 14, 7, 15)}};
}

INLINE u32x8 low_halves(struct pairs a)
{
    return SHUFFLE((u32x8)a.at[0], (u32x8)a.at[1], 0, 2, 8, 10, 4, 6, 12, 14);
}
INLINE u32x8 high_halves(struct pairs a)
{
    return SHUFFLE((u32x8)a.at[0], (u32x8)a.at[1], 1, 3, 9, 11, 5, 7, 13, 15);
}

/* Single lanes are cheaper to load than to extract from a register, which compilers would do. */
INLINE void read_from_memory(void *lanes) { __asm__("" : "+m"(*(u32x8(*)[CHUNKS])lanes)); }

INLINE void write_row(struct warp *warp, uint32_t at, const u32x8 result[CHUNKS], uint32_t kept)
{
    u32x8 *to = chunks(warp, at);
    if (LIKELY(!kept)) {
        EACH_CHUNK (i)
            to[i] = result[i];
    } else {
        EACH_CHUNK (i)
            to[i] = choose(spread(kept, i), to[i], result[i]);
    }
}

/* Writes a result, leaving alone the lanes that still need what is there. */
INLINE void commit(struct warp *warp, const struct op *op, uint32_t at, const u32x8 result[CHUNKS])
{
    write_row(warp, at, result, warp->idle & op->keep);
}

/* A tail call, so that each handler has a jump of its own for the processor to predict. */
INLINE const struct op *run_next(struct warp *warp, const struct op *op)
{
    op++;
    __asm__("" : "+r"(op)); /* or gcc keeps both pointers */
    return run_op(warp, op);
}

/* The macros below define a handler from one expression, over chunks of its sources in order. A 64-bit
 * source is two of them. */
#define HANDLER(name) static const struct op *name(struct warp *warp, const struct op *op)

#define SOURCE_CHUNKS(i)                                                                              \
    __attribute__((unused)) const u32x8 a = chunks(warp, op->s[0])[i], b = chunks(warp, op->s[1])[i], \
                                        c = chunks(warp, op->s[2])[i], e = chunks(warp, op->s[3])[i]

#define WORD_HANDLER(name, expression)       \
    HANDLER(name)                            \
    {                                        \
        u32x8 result[CHUNKS];                \
        EACH_CHUNK (i) {                     \
            SOURCE_CHUNKS(i);                \
            result[i] = (u32x8)(expression); \
        }                                    \
        commit(warp, op, op->d[0], result);  \
        return run_next(warp, op);           \
    }

#define PAIR_HANDLER(name, low_expression, high_expression) \
    HANDLER(name)                                           \
    {                                                       \
        u32x8 low[CHUNKS], high[CHUNKS];                    \
        EACH_CHUNK (i) {                                    \
            SOURCE_CHUNKS(i);                               \
            low[i] = (u32x8)(low_expression);               \
            high[i] = (u32x8)(high_expression);             \
        }                                                   \
        commit(warp, op, op->d[0], low);                    \
        commit(warp, op, op->d[1], high);                   \
        return run_next(warp, op);                          \
    }

#define PREDICATE_HANDLER(name, expression)                                                 \
    HANDLER(name)                                                                           \
    {                                                                                       \
        u32x8 truth[CHUNKS];                                                                \
        EACH_CHUNK (i) {                                                                    \
            SOURCE_CHUNKS(i);                                                               \
            truth[i] = (u32x8)(expression);                                                 \
        }                                                                                   \
        set_predicate(warp, op->d[0], lanes_set(truth) ^ op->compare.invert, warp->active); \
        return run_next(warp, op);                                                          \
    }

/* For what is clearer lane by lane, and left to the compiler to vectorise. It runs on idle lanes too. */
#define LANE_HANDLER(name, result_words, expression)                                                   \
    HANDLER(name)                                                                                      \
    {                                                                                                  \
        alignas(u32x8) uint32_t words[2][WARP_SIZE];                                                   \
        const uint32_t *first = row(warp, op->s[0]), *second = row(warp, op->s[1]),                    \
                       *third = row(warp, op->s[2]);                                                   \
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {                                            \
            __attribute__((unused)) const uint32_t a = first[lane], b = second[lane], c = third[lane]; \
            const uint64_t result = (uint64_t)(expression);                                            \
            words[0][lane] = (uint32_t)result;                                                         \
            words[1][lane] = (uint32_t)(result >> 32);                                                 \
        }                                                                                              \
        for (uint32_t word = 0; word < (result_words); word++)                                         \
            commit(warp, op, op->d[word], (const u32x8 *)words[word]);                                 \
        return run_next(warp, op);                                                                     \
    }

/* For what has no vector form: running lanes only, with a and b 64 bits wide. */
#define EACH_PAIR_HANDLER(name, result_words, expression)                                    \
    HANDLER(name)                                                                            \
    {                                                                                        \
        EACH_LANE (lane, warp->active) {                                                     \
            __attribute__((unused)) const uint64_t a = pair(warp, op->s[0], op->s[1], lane), \
                                                   b = pair(warp, op->s[2], op->s[3], lane); \
            const uint64_t result = (uint64_t)(expression);                                  \
            for (uint32_t word = 0; word < (result_words); word++)                           \
                row(warp, op->d[word])[lane] = (uint32_t)(result >> 32 * word);              \
        }                                                                                    \
        return run_next(warp, op);                                                           \
    }

/* A handler serves an instruction of these types that has all of `required` and nothing outside `allowed`. */
struct fast_form {
    enum ptx_opcode opcode;
    uint64_t types, second_types, required, allowed;
    handler *run;
};

/* Gives the op the handler of the form that serves it, if there is one. */
static inline bool use_fast_form(struct op *op, const struct ptx_instruction *ptx,
                                 const struct fast_form *forms, size_t count)
{
    for (const struct fast_form *form = forms; form < forms + count; form++) {
        if (form->opcode == ptx->opcode && ptx_type_in(ptx->type, form->types) &&
            (!form->second_types || ptx_type_in(ptx->second_type, form->second_types)) &&
            (ptx->modifiers.classes & ~form->allowed) == form->required) {
            op->run = form->run;
            return true;
        }
    }
    return false;
}

/* Each is given the ops of its own kind or opcode, and leaves the plain handler where it has no better. */
vectorizer VARIANT(vectorize_integer), VARIANT(vectorize_floating), VARIANT(vectorize_carry);
vectorizer VARIANT(vectorize_atomic), VARIANT(vectorize_barrier), VARIANT(vectorize_collective);
vectorizer VARIANT(vectorize_linear), VARIANT(vectorize_cp_async), VARIANT(vectorize_tex);
vectorizer VARIANT(vectorize_access_event);
vectorizer VARIANT(vectorize_ldmatrix), VARIANT(vectorize_wmma_move), VARIANT(vectorize_product);

#endif
