/* A row as chunks of the processor's vector width, and the few operations that C's vector types lack. A file
 * that defines NEEDS_EIGHT_LANES first gets that many on any processor, at some cost. */
#ifndef EMU_SIMD_SIMD_H
#define EMU_SIMD_SIMD_H

#include <math.h>
#include <string.h>

#include "emu/simd/vector.h"

#ifdef VECTOR_AVX2
#include <immintrin.h>
#define VARIANT(name) name##_avx2
#else
#ifdef __SSE2__
#include <emmintrin.h>
#endif
#define VARIANT(name) name##_portable
#endif

/* A sanitizer would take minutes to instrument every copy. */
#if defined(__OPTIMIZE__) && !defined(PTXEMU_SANITIZE)
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif
#define LIKELY(condition) __builtin_expect(!!(condition), true)

/* f(k) for each lane of a chunk. */
#if defined(VECTOR_AVX2) || defined(NEEDS_EIGHT_LANES)
#define CHUNK_LANES 8u
#define BY_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define CHUNK_LANES 4u
#define BY_LANE(f) f(0), f(1), f(2), f(3)
#endif

enum { CHUNKS = WARP_SIZE / CHUNK_LANES, CHUNK_BYTES = 4 * CHUNK_LANES };

typedef uint32_t u32v __attribute__((vector_size(CHUNK_BYTES), may_alias));
typedef int32_t i32v __attribute__((vector_size(CHUNK_BYTES)));
typedef float f32v __attribute__((vector_size(CHUNK_BYTES)));
typedef uint64_t u64v __attribute__((vector_size(CHUNK_BYTES)));
typedef int64_t i64v __attribute__((vector_size(CHUNK_BYTES)));
typedef double f64v __attribute__((vector_size(CHUNK_BYTES)));

#define EACH_CHUNK(i) _Pragma("GCC unroll 8") for (uint32_t i = 0; i < CHUNKS; i++)

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (u32v){__VA_ARGS__})
#endif

/* Shuffles of two chunks that keep within each four lanes, which any processor does in one step. */
#define IN_QUADS(k, of_second, lane) ((k) / 4 * 4 + CHUNK_LANES * (of_second) + (lane))
#define LOW_WORDS(k) IN_QUADS(k, (k) % 2, (k) % 4 / 2)
#define HIGH_WORDS(k) (LOW_WORDS(k) + 2)
#define LOW_PAIRS(k) IN_QUADS(k, (k) % 4 / 2, (k) % 2)
#define HIGH_PAIRS(k) (LOW_PAIRS(k) + 2)
#define EVEN_WORDS(k) IN_QUADS(k, (k) % 4 / 2, (k) % 2 * 2)
#define ODD_WORDS(k) (EVEN_WORDS(k) + 1)
#define SAME_LANE(k) (k)

INLINE u32v splat(uint32_t word) { return (u32v){0} + word; }
INLINE u32v lane_numbers(uint32_t chunk) { return (u32v){BY_LANE(SAME_LANE)} + chunk * CHUNK_LANES; }
INLINE u32v *chunks(const struct warp *warp, uint32_t at) { return (u32v *)row(warp, at); }

INLINE u32v load_unaligned(const void *from)
{
    u32v chunk;
    memcpy(&chunk, from, sizeof chunk);
    return chunk;
}

#ifdef VECTOR_AVX2

/* Only the top bit of each lane of `which` counts. */
INLINE u32v choose(u32v which, u32v if_set, u32v if_clear)
{
    return (u32v)_mm256_blendv_ps((__m256)if_clear, (__m256)if_set, (__m256)which);
}
INLINE bool all_zero(u32v a) { return _mm256_testz_si256((__m256i)a, (__m256i)a); }
INLINE u32v min_unsigned(u32v a, u32v b) { return (u32v)_mm256_min_epu32((__m256i)a, (__m256i)b); }
INLINE u32v max_unsigned(u32v a, u32v b) { return (u32v)_mm256_max_epu32((__m256i)a, (__m256i)b); }
INLINE u32v min_signed(u32v a, u32v b) { return (u32v)_mm256_min_epi32((__m256i)a, (__m256i)b); }
INLINE u32v max_signed(u32v a, u32v b) { return (u32v)_mm256_max_epi32((__m256i)a, (__m256i)b); }
/* Counts of 32 or more shift everything out, as in PTX. */
INLINE u32v shift_left(u32v a, u32v n) { return (u32v)_mm256_sllv_epi32((__m256i)a, (__m256i)n); }
INLINE u32v shift_right(u32v a, u32v n) { return (u32v)_mm256_srlv_epi32((__m256i)a, (__m256i)n); }
INLINE u32v shift_right_signed(u32v a, u32v n) { return (u32v)_mm256_srav_epi32((__m256i)a, (__m256i)n); }
/* Only the low three bits of each index count. */
INLINE u32v permute(u32v a, u32v index)
{
    return (u32v)_mm256_permutevar8x32_epi32((__m256i)a, (__m256i)index);
}
INLINE u64v multiply_low_halves(u64v a, u64v b, bool is_signed)
{
    return (u64v)(is_signed ? _mm256_mul_epi32((__m256i)a, (__m256i)b)
                            : _mm256_mul_epu32((__m256i)a, (__m256i)b));
}
INLINE f32v fma_f32(f32v a, f32v b, f32v c) { return _mm256_fmadd_ps(a, b, c); }
INLINE f64v fma_f64(f64v a, f64v b, f64v c) { return _mm256_fmadd_pd(a, b, c); }
INLINE f32v sqrt_f32(f32v a) { return _mm256_sqrt_ps(a); }
INLINE f64v sqrt_f64(f64v a) { return _mm256_sqrt_pd(a); }

/* A bit for each lane of a row of all-ones and zeros. */
INLINE uint32_t lanes_set(const u32v truth[CHUNKS])
{
    const __m256i low = _mm256_packs_epi32((__m256i)truth[0], (__m256i)truth[1]);
    const __m256i high = _mm256_packs_epi32((__m256i)truth[2], (__m256i)truth[3]);
    return (uint32_t)_mm256_movemask_epi8(
        (__m256i)permute((u32v)_mm256_packs_epi16(low, high), (u32v){0, 4, 1, 5, 2, 6, 3, 7}));
}

#else

INLINE u32v choose(u32v which, u32v if_set, u32v if_clear)
{
    return if_clear ^ ((if_set ^ if_clear) & (u32v)((i32v)which >> 31));
}
INLINE bool all_zero(u32v a)
{
    uint64_t any = 0;
    for (uint32_t k = 0; k < CHUNK_LANES / 2; k++)
        any |= ((u64v)a)[k];
    return !any;
}
INLINE u32v min_unsigned(u32v a, u32v b) { return choose((u32v)(a < b), a, b); }
INLINE u32v max_unsigned(u32v a, u32v b) { return choose((u32v)(a < b), b, a); }
INLINE u32v min_signed(u32v a, u32v b) { return choose((u32v)((i32v)a < (i32v)b), a, b); }
INLINE u32v max_signed(u32v a, u32v b) { return choose((u32v)((i32v)a < (i32v)b), b, a); }

/* SSE shifts all lanes by one count, which is also the usual case. */
INLINE bool shifts_evenly(u32v counts)
{
#ifdef __SSE2__
    return LIKELY(all_zero(counts ^ counts[0]) && counts[0] < 32);
#else
    return (void)counts, false;
#endif
}

INLINE u32v shift_left(u32v a, u32v n)
{
    return shifts_evenly(n) ? (u32v)(a << n[0]) : (u32v)(a << (n & 31) & (u32v)(n < 32));
}
INLINE u32v shift_right(u32v a, u32v n)
{
    return shifts_evenly(n) ? (u32v)(a >> n[0]) : (u32v)(a >> (n & 31) & (u32v)(n < 32));
}
INLINE u32v shift_right_signed(u32v a, u32v n)
{
    return (u32v)(shifts_evenly(n) ? (i32v)a >> n[0] : (i32v)a >> (i32v)min_unsigned(n, splat(31)));
}
INLINE u64v multiply_low_halves(u64v a, u64v b, bool is_signed)
{
    return is_signed ? (u64v)(((i64v)(a << 32) >> 32) * ((i64v)(b << 32) >> 32))
                     : (a & UINT32_MAX) * (b & UINT32_MAX);
}

#define BY_ELEMENT(type, expression)                      \
    type result;                                          \
    for (uint32_t k = 0; k < sizeof a / sizeof a[0]; k++) \
        result[k] = (expression);                         \
    return result

INLINE u32v permute(u32v a, u32v index) { BY_ELEMENT(u32v, a[index[k] % CHUNK_LANES]); }
#ifdef __SSE2__
#define LACKS_FMA /* formulas.h makes up for it */
#else
INLINE f32v fma_f32(f32v a, f32v b, f32v c) { BY_ELEMENT(f32v, fmaf(a[k], b[k], c[k])); }
#endif
INLINE f64v fma_f64(f64v a, f64v b, f64v c) { BY_ELEMENT(f64v, fma(a[k], b[k], c[k])); }
INLINE f32v sqrt_f32(f32v a) { BY_ELEMENT(f32v, sqrtf(a[k])); }
INLINE f64v sqrt_f64(f64v a) { BY_ELEMENT(f64v, sqrt(a[k])); }

#define BIT_OF_LANE(k) (1u << (k))

INLINE uint32_t lanes_set(const u32v truth[CHUNKS])
{
    u32v bits = {0};
    EACH_CHUNK (i)
        bits |= truth[i] & (u32v){BY_LANE(BIT_OF_LANE)} << i * CHUNK_LANES;
    uint32_t lanes = 0;
    for (uint32_t k = 0; k < CHUNK_LANES; k++)
        lanes |= bits[k];
    return lanes;
}

#endif

/* The first or the second half of the lanes; and back. */
#ifdef VECTOR_AVX2
INLINE f64v to_doubles(f32v x, uint32_t half)
{
    return _mm256_cvtps_pd(half ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
}
INLINE f32v to_singles(f64v low, f64v high)
{
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}
#elif defined(__SSE2__) && CHUNK_LANES == 4
INLINE f64v to_doubles(f32v x, uint32_t half) { return _mm_cvtps_pd(half ? _mm_movehl_ps(x, x) : (__m128)x); }
INLINE f32v to_singles(f64v low, f64v high) { return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high)); }
#else
INLINE f64v to_doubles(f32v a, uint32_t half)
{
    f64v result;
    for (uint32_t k = 0; k < CHUNK_LANES / 2; k++)
        result[k] = a[half * CHUNK_LANES / 2 + k];
    return result;
}

INLINE f32v to_singles(f64v low, f64v high)
{
#define SINGLE_OF_LANE(k) (float)((k) < CHUNK_LANES / 2 ? low : high)[(k) % (CHUNK_LANES / 2)]
    return (f32v){BY_LANE(SINGLE_OF_LANE)};
}
#endif

#ifdef VECTOR_AVX2
#define CONVERTS_HALVES

/* A half is in the low bits of its lane. */
INLINE f32v convert_from_half(u32v half)
{
    const __m256i low = (__m256i)(half & 0xffff);
    return _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}

INLINE u32v convert_to_half(f32v a)
{
    return (u32v)_mm256_cvtepu16_epi32(_mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
}
#endif

INLINE u32v is_below(u32v a, u32v b) { return (u32v)((i32v)(a ^ 0x80000000u) < (i32v)(b ^ 0x80000000u)); }

INLINE u32v multiply_high(u32v a, u32v b, bool is_signed)
{
    const u64v even = multiply_low_halves((u64v)a, (u64v)b, is_signed);
    const u64v odd = multiply_low_halves((u64v)a >> 32, (u64v)b >> 32, is_signed);
#define ALTERNATELY(k) ((k) + (k) % 2 * CHUNK_LANES)
    return SHUFFLE((u32v)(even >> 32), (u32v)odd, BY_LANE(ALTERNATELY));
}

/* One chunk of a lane mask, in the top bits, for choose(). */
INLINE u32v spread(uint32_t lanes, uint32_t chunk)
{
#ifdef VECTOR_AVX2
    return splat(lanes) << (31 - lane_numbers(chunk));
#else
    const u32v bits = (u32v){BY_LANE(BIT_OF_LANE)} << chunk * CHUNK_LANES;
    return (u32v)((splat(lanes) & bits) == bits);
#endif
}

INLINE u32v only_in(uint32_t lanes, uint32_t chunk, u32v a)
{
    return a & (u32v)((i32v)spread(lanes, chunk) >> 31);
}

/* A chunk of 64-bit values, in an order that is cheap to get into and out of: each vector has two of every
 * four lanes. */
struct pairs {
    u64v at[2];
};

INLINE struct pairs join_halves(u32v low, u32v high)
{
    return (struct pairs){
        {(u64v)SHUFFLE(low, high, BY_LANE(LOW_WORDS)), (u64v)SHUFFLE(low, high, BY_LANE(HIGH_WORDS))}};
}

INLINE u32v low_halves(struct pairs a) { return SHUFFLE((u32v)a.at[0], (u32v)a.at[1], BY_LANE(EVEN_WORDS)); }
INLINE u32v high_halves(struct pairs a) { return SHUFFLE((u32v)a.at[0], (u32v)a.at[1], BY_LANE(ODD_WORDS)); }

/* Single lanes are cheaper to load than to extract from a register, which compilers would do. */
INLINE void read_from_memory(void *lanes) { __asm__("" : "+m"(*(u32v(*)[CHUNKS])lanes)); }

INLINE void write_row(struct warp *warp, uint32_t at, const u32v result[CHUNKS], uint32_t kept)
{
    u32v *to = chunks(warp, at);
    if (LIKELY(!kept)) {
        EACH_CHUNK (i)
            to[i] = result[i];
    } else {
        EACH_CHUNK (i)
            to[i] = choose(spread(kept, i), to[i], result[i]);
    }
}

/* Writes a result, leaving alone the lanes that still need what is there. */
INLINE void commit(struct warp *warp, const struct op *op, uint32_t at, const u32v result[CHUNKS])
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

#define SOURCE_CHUNKS(i)                                                                             \
    __attribute__((unused)) const u32v a = chunks(warp, op->s[0])[i], b = chunks(warp, op->s[1])[i], \
                                       c = chunks(warp, op->s[2])[i], e = chunks(warp, op->s[3])[i]

INLINE const struct op *finish_word(struct warp *warp, const struct op *op, u32v result[CHUNKS])
{
    commit(warp, op, op->d[0], result);
    return run_next(warp, op);
}

#define CHUNKWISE_HANDLER(name, expression, ending) \
    HANDLER(name)                                   \
    {                                               \
        u32v result[CHUNKS];                        \
        EACH_CHUNK (i) {                            \
            SOURCE_CHUNKS(i);                       \
            result[i] = (u32v)(expression);         \
        }                                           \
        return ending(warp, op, result);            \
    }

#define WORD_HANDLER(name, expression) CHUNKWISE_HANDLER(name, expression, finish_word)

#define PAIR_HANDLER(name, low_expression, high_expression) \
    HANDLER(name)                                           \
    {                                                       \
        u32v low[CHUNKS], high[CHUNKS];                     \
        EACH_CHUNK (i) {                                    \
            SOURCE_CHUNKS(i);                               \
            low[i] = (u32v)(low_expression);                \
            high[i] = (u32v)(high_expression);              \
        }                                                   \
        commit(warp, op, op->d[0], low);                    \
        commit(warp, op, op->d[1], high);                   \
        return run_next(warp, op);                          \
    }

#define PREDICATE_HANDLER(name, expression)                                                 \
    HANDLER(name)                                                                           \
    {                                                                                       \
        u32v truth[CHUNKS];                                                                 \
        EACH_CHUNK (i) {                                                                    \
            SOURCE_CHUNKS(i);                                                               \
            truth[i] = (u32v)(expression);                                                  \
        }                                                                                   \
        set_predicate(warp, op->d[0], lanes_set(truth) ^ op->compare.invert, warp->active); \
        return run_next(warp, op);                                                          \
    }

/* For what is clearer lane by lane, and left to the compiler to vectorise. It runs on idle lanes too. */
#define LANE_HANDLER(name, result_words, expression)                                                   \
    HANDLER(name)                                                                                      \
    {                                                                                                  \
        alignas(u32v) uint32_t words[2][WARP_SIZE];                                                    \
        const uint32_t *first = row(warp, op->s[0]), *second = row(warp, op->s[1]),                    \
                       *third = row(warp, op->s[2]);                                                   \
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {                                            \
            __attribute__((unused)) const uint32_t a = first[lane], b = second[lane], c = third[lane]; \
            const uint64_t result = (uint64_t)(expression);                                            \
            words[0][lane] = (uint32_t)result;                                                         \
            words[1][lane] = (uint32_t)(result >> 32);                                                 \
        }                                                                                              \
        for (uint32_t word = 0; word < (result_words); word++)                                         \
            commit(warp, op, op->d[word], (const u32v *)words[word]);                                  \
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
