/* The start of every generated file: a row as chunks of the host's vector width, and the few operations that
 * C's vector types lack. It includes no header, since <immintrin.h> alone takes longer to compile than most
 * kernels. The generator defines CHUNK_LANES: 16 for AVX-512, 8 for AVX2, and 4 for any other processor. */
#define GENERATED_CODE

typedef __UINT8_TYPE__ uint8_t;
typedef __UINT16_TYPE__ uint16_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;
typedef __INT32_TYPE__ int32_t;
typedef __INT64_TYPE__ int64_t;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef __SIZE_TYPE__ size_t;
typedef _Bool bool;
enum { false, true };

#define UINT32_MAX 0xffffffffu
#define INT32_MAX 0x7fffffff
#define HUGE_VAL __builtin_huge_val()
#define NAN __builtin_nanf("")
#define ALL_LANES UINT32_MAX
#define M_LN2 0x1.62e42fefa39efp-1
#define M_LOG2E 0x1.71547652b82fep0
#define M_SQRT1_2 0x1.6a09e667f3bcdp-1
#define M_PI 0x1.921fb54442d18p1
#define M_1_PI 0x1.45f306dc9c883p-2

#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline, unused))
#define LIKELY(condition) __builtin_expect(!!(condition), true)
#define UNLIKELY(condition) __builtin_expect(!!(condition), false)

#define CHUNKS (32 / CHUNK_LANES)
#define CHUNK_BYTES (4 * CHUNK_LANES)
#define CHUNK_MASK ((1u << CHUNK_LANES) - 1)
#define EACH_CHUNK(i) _Pragma("GCC unroll 8") for (uint32_t i = 0; i < CHUNKS; i++)
#define EACH_IN(k, count) _Pragma("GCC unroll 16") for (uint32_t k = 0; k < (count); k++)

typedef uint32_t u32v __attribute__((vector_size(CHUNK_BYTES)));
typedef int32_t i32v __attribute__((vector_size(CHUNK_BYTES)));
typedef float f32v __attribute__((vector_size(CHUNK_BYTES)));
typedef uint64_t u64v __attribute__((vector_size(CHUNK_BYTES)));
typedef int64_t i64v __attribute__((vector_size(CHUNK_BYTES)));
typedef double f64v __attribute__((vector_size(CHUNK_BYTES)));
typedef uint32_t unaligned_chunk __attribute__((vector_size(CHUNK_BYTES), aligned(1)));
typedef uint16_t u16v __attribute__((vector_size(CHUNK_BYTES / 2), aligned(1)));
typedef uint8_t u8v __attribute__((vector_size(CHUNK_BYTES / 4), aligned(1)));
typedef uint32_t half_chunk __attribute__((vector_size(CHUNK_BYTES / 2)));

/* f(k) for each lane of a chunk. */
#define FOUR_FROM(f, k) f(k), f(k + 1), f(k + 2), f(k + 3)
#if CHUNK_LANES == 16
#define BY_LANE(f) FOUR_FROM(f, 0), FOUR_FROM(f, 4), FOUR_FROM(f, 8), FOUR_FROM(f, 12)
#elif CHUNK_LANES == 8
#define BY_LANE(f) FOUR_FROM(f, 0), FOUR_FROM(f, 4)
#else
#define BY_LANE(f) FOUR_FROM(f, 0)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, f) __builtin_shufflevector(a, b, BY_LANE(f))
#else
#define SHUFFLE(a, b, f) __builtin_shuffle(a, b, (u32v){BY_LANE(f)})
#endif

#define SAME_LANE(k) (k)
#define EVEN_LANE(k) (2 * (k))
#define ODD_LANE(k) (2 * (k) + 1)
#define FIRST_ZIPPED(k) ((k) / 2 + (k) % 2 * CHUNK_LANES)
#define SECOND_ZIPPED(k) (FIRST_ZIPPED(k) + CHUNK_LANES / 2)

/* Within each four lanes. */
#define LOW_WORDS_ZIPPED(k) ((k) / 4 * 4 + (k) % 4 / 2 + (k) % 2 * CHUNK_LANES)
#define HIGH_WORDS_ZIPPED(k) (LOW_WORDS_ZIPPED(k) + 2)
#define LOW_PAIRS_ZIPPED(k) ((k) / 4 * 4 + (k) % 2 + (k) % 4 / 2 * CHUNK_LANES)
#define HIGH_PAIRS_ZIPPED(k) (LOW_PAIRS_ZIPPED(k) + 2)

INLINE u32v evens(u32v a, u32v b) { return SHUFFLE(a, b, EVEN_LANE); }
INLINE u32v odds(u32v a, u32v b) { return SHUFFLE(a, b, ODD_LANE); }
INLINE u32v zip_first(u32v a, u32v b) { return SHUFFLE(a, b, FIRST_ZIPPED); }
INLINE u32v zip_second(u32v a, u32v b) { return SHUFFLE(a, b, SECOND_ZIPPED); }

/* A chunk of doubles is two vectors. AVX2 shuffles cheaply only within each four lanes, so there the first
 * has lanes 0, 1, 4 and 5. Words go to and from that order for a conversion. */
#if CHUNK_LANES == 8
#define AS_DOUBLES_LIE(k) ((k) / 4 * 2 + (k) % 4 / 2 * 4 + (k) % 2)
INLINE u32v first_doubles(u32v low, u32v high) { return SHUFFLE(low, high, LOW_WORDS_ZIPPED); }
INLINE u32v second_doubles(u32v low, u32v high) { return SHUFFLE(low, high, HIGH_WORDS_ZIPPED); }
INLINE u32v low_words(u32v first, u32v second)
{
    return (u32v)__builtin_ia32_shufps256((f32v)first, (f32v)second, 0x88);
}
INLINE u32v high_words(u32v first, u32v second)
{
    return (u32v)__builtin_ia32_shufps256((f32v)first, (f32v)second, 0xdd);
}
INLINE u32v reordered(u32v words) { return SHUFFLE(words, words, AS_DOUBLES_LIE); }
#else
#define first_doubles zip_first
#define second_doubles zip_second
#define low_words evens
#define high_words odds
#define reordered
#endif

INLINE u32v splat(uint32_t word) { return (u32v){0} + word; }
INLINE u32v lane_numbers(uint32_t chunk) { return (u32v){BY_LANE(SAME_LANE)} + chunk * CHUNK_LANES; }
INLINE uint32_t first_lane(uint32_t lanes) { return (uint32_t)__builtin_ctz(lanes); }
INLINE uint32_t last_lane(uint32_t lanes) { return 31 - (uint32_t)__builtin_clz(lanes); }

/* A truth is all ones or zero in each lane. */
INLINE u32v where(u32v truth, u32v if_true, u32v if_false) { return (truth & if_true) | (~truth & if_false); }
/* Only the top bit of each lane of `which` counts. */
INLINE u32v choose(u32v which, u32v if_set, u32v if_clear)
{
#if CHUNK_LANES == 8
    return (u32v)__builtin_ia32_blendvps256((f32v)if_clear, (f32v)if_set, (f32v)which);
#elif CHUNK_LANES == 4 && defined(__SSE4_2__)
    return (u32v)__builtin_ia32_blendvps((f32v)if_clear, (f32v)if_set, (f32v)which);
#else
    return where((u32v)((i32v)which < 0), if_set, if_clear);
#endif
}

/* Counts of 32 or more shift everything out, as in PTX. */
INLINE u32v is_below(u32v a, u32v b) { return (u32v)(a < b); }
INLINE u32v shift_left(u32v a, u32v n) { return a << (n & 31) & (u32v)(n < 32); }
INLINE u32v shift_right(u32v a, u32v n) { return a >> (n & 31) & (u32v)(n < 32); }
INLINE u32v shift_right_signed(u32v a, u32v n)
{
    return (u32v)((i32v)a >> (i32v)((n | (u32v)(n > 31)) & 31));
}

#define BY_ELEMENT(type, expression)              \
    type result;                                  \
    EACH_IN (k, sizeof result / sizeof result[0]) \
        result[k] = (expression);                 \
    return result

enum rounding { TO_NEAREST, DOWNWARD, UPWARD, TOWARD_ZERO };

#if CHUNK_LANES > 4
#define CONVERTS_HALVES

/* It may be in memory, but clang would then always put it there. */
#ifdef __clang__
#define LAST_SOURCE(a) "v"(a)
#else
#define LAST_SOURCE(a) "vm"(a)
#endif

/* An instruction with one or two sources, which are in Intel's order. */
#define X86_1(type, text, a)                              \
    ({                                                    \
        type result_;                                     \
        __asm__(text " %1, %0" : "=v"(result_) : "v"(a)); \
        result_;                                          \
    })
#define X86_2(text, a, b)                                                     \
    ({                                                                        \
        __typeof__(a + a) result_;                                            \
        __asm__(text " %2, %1, %0" : "=v"(result_) : "v"(a), LAST_SOURCE(b)); \
        result_;                                                              \
    })

INLINE u32v min_unsigned(u32v a, u32v b) { return X86_2("vpminud", a, b); }
INLINE u32v max_unsigned(u32v a, u32v b) { return X86_2("vpmaxud", a, b); }
INLINE u32v min_signed(u32v a, u32v b) { return X86_2("vpminsd", a, b); }
INLINE u32v max_signed(u32v a, u32v b) { return X86_2("vpmaxsd", a, b); }
INLINE u64v multiply_low_halves(u64v a, u64v b, bool is_signed)
{
    return is_signed ? X86_2("vpmuldq", a, b) : X86_2("vpmuludq", a, b);
}
INLINE f32v sqrt_f32(f32v a) { return X86_1(f32v, "vsqrtps", a); }

/* Given the operands in PTX's order, x86 picks the same NaN. */
INLINE f64v add_f64(f64v a, f64v b) { return X86_2("vaddpd", a, b); }
INLINE f64v subtract_f64(f64v a, f64v b) { return X86_2("vsubpd", a, b); }
INLINE f64v multiply_f64(f64v a, f64v b) { return X86_2("vmulpd", a, b); }
INLINE f64v divide_f64(f64v a, f64v b) { return X86_2("vdivpd", a, b); }
INLINE f64v sqrt_f64(f64v a) { return X86_1(f64v, "vsqrtpd", a); }
INLINE f64v fma_f64(f64v a, f64v b, f64v c)
{
    /* A polynomial's coefficient serves every chunk, and so should not be overwritten. */
    if (__builtin_constant_p(c[0])) {
        __asm__("vfmadd132pd %2, %1, %0" : "+v"(a) : "v"(c), LAST_SOURCE(b));
        return a;
    }
    __asm__("vfmadd231pd %2, %1, %0" : "+v"(c) : "v"(a), LAST_SOURCE(b));
    return c;
}

INLINE half_chunk half_of(u32v a, uint32_t half)
{
    const union {
        u32v whole;
        half_chunk halves[2];
    } both = {a};
    return both.halves[half];
}

/* The first or the second half of the lanes. */
INLINE f64v to_doubles(f32v a, uint32_t half) { return X86_1(f64v, "vcvtps2pd", half_of((u32v)a, half)); }
INLINE f64v signed_to_doubles(u32v a, uint32_t half) { return X86_1(f64v, "vcvtdq2pd", half_of(a, half)); }

INLINE u32v join_halves(half_chunk first, half_chunk second)
{
    u32v whole;
#if CHUNK_LANES == 16
    __asm__("vinserti32x8 $1, %2, %g1, %0" : "=v"(whole) : "v"(first), "v"(second));
#else
    __asm__("vinserti128 $1, %2, %t1, %0" : "=v"(whole) : "v"(first), "v"(second));
#endif
    return whole;
}

INLINE f32v to_singles(f64v first, f64v second)
{
    return (f32v)join_halves(X86_1(half_chunk, "vcvtpd2ps", first), X86_1(half_chunk, "vcvtpd2ps", second));
}

/* Toward zero. Any that does not fit gives any number. */
INLINE u32v doubles_to_signed(f64v first, f64v second)
{
    return join_halves(X86_1(half_chunk, "vcvttpd2dq", first), X86_1(half_chunk, "vcvttpd2dq", second));
}

INLINE u32v convert_to_half(f32v a)
{
    return X86_1(u32v, "vpmovzxwd", X86_1(half_chunk, "vcvtps2ph $0,", a));
}

#define INTEGRAL(type, text, a, rounding)                    \
    ((rounding) == TO_NEAREST ? X86_1(type, text " $8,", a)  \
     : (rounding) == DOWNWARD ? X86_1(type, text " $9,", a)  \
     : (rounding) == UPWARD   ? X86_1(type, text " $10,", a) \
                              : X86_1(type, text " $11,", a))
#endif

#if CHUNK_LANES == 16

INLINE f32v fma_f32(f32v a, f32v b, f32v c) { return __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, 4); }
INLINE f32v integral_f32(f32v a, enum rounding rounding)
{
    return INTEGRAL(f32v, "vrndscaleps", a, rounding);
}
INLINE f64v integral_f64(f64v a, enum rounding rounding)
{
    return INTEGRAL(f64v, "vrndscalepd", a, rounding);
}
INLINE f32v convert_from_half(u32v a) { return X86_1(f32v, "vcvtph2ps", X86_1(half_chunk, "vpmovdw", a)); }

/* A comparison gives bits directly. gcc would make a truth of them, and then bits again. */
enum { X86_EQUAL, X86_UNORDERED = 3, X86_DIFFERENT };
#define LANES_BY(builtin, chunk, ...) \
    ((uint32_t)__builtin_ia32_##builtin##512_mask(__VA_ARGS__) << CHUNK_LANES * (chunk))
#define SIGNED_LANES(a, predicate, b, chunk) LANES_BY(cmpd, chunk, (i32v)(a), (i32v)(b), predicate, 0xffff)
#define UNSIGNED_LANES(a, predicate, b, chunk) LANES_BY(ucmpd, chunk, (i32v)(a), (i32v)(b), predicate, 0xffff)
#define FLOAT_LANES(a, predicate, b, chunk) LANES_BY(cmpps, chunk, a, b, predicate, 0xffff, 4)

INLINE u32v in_lanes(uint32_t lanes, uint32_t chunk, u32v inside, u32v outside)
{
    u32v result;
    __asm__("vpblendmd %2, %1, %0%{%3%}"
            : "=v"(result)
            : "v"(outside), "v"(inside), "Yk"((uint16_t)(lanes >> CHUNK_LANES * chunk)));
    return result;
}

/* In place of those in formulas.h. */
#define CLASSIFIES_FLOATS

INLINE u32v flush(u32v a)
{
    const uint16_t tiny = __builtin_ia32_cmpd512_mask((i32v)(a & 0x7f800000), (i32v){0}, X86_EQUAL, 0xffff);
    __asm__("vpandd %1, %0, %0%{%2%}" : "+v"(a) : "v"(splat(0x80000000)), "Yk"(tiny));
    return a;
}

INLINE u32v canonical(f32v a)
{
    const uint16_t nan = __builtin_ia32_cmpps512_mask(a, a, X86_UNORDERED, 0xffff, 4);
    __asm__("vmovdqa32 %1, %0%{%2%}" : "+v"(a) : "v"(splat(0x7fffffff)), "Yk"(nan));
    return (u32v)a;
}

/* vrangeps puts -0 below +0, but prefers a signalling NaN to a number. */
INLINE u32v extreme(f32v x, f32v y, bool least)
{
    const u32v number = (u32v)(least ? X86_2("vrangeps $4,", x, y) : X86_2("vrangeps $5,", x, y));
    return in_lanes(FLOAT_LANES(x, X86_UNORDERED, x, 0), 0, (u32v)y,
                    in_lanes(FLOAT_LANES(y, X86_UNORDERED, y, 0), 0, (u32v)x, number));
}

/* These can round otherwise than the host is set to. */
#define FMA_ROUNDED(a, b, c, rounding) __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, 8 | (rounding))
#define IN_REGISTERS(text, a, b)                                      \
    ({                                                                \
        f32v result_;                                                 \
        __asm__(text " %2, %1, %0" : "=v"(result_) : "v"(a), "v"(b)); \
        result_;                                                      \
    })
#define ROUNDED(text, a, b, rounding)                                 \
    ((rounding) == DOWNWARD ? IN_REGISTERS(text " %{rd-sae%},", a, b) \
     : (rounding) == UPWARD ? IN_REGISTERS(text " %{ru-sae%},", a, b) \
                            : IN_REGISTERS(text " %{rz-sae%},", a, b))

/* The bits of a chunk's lanes, at their place in a warp's mask; and back. */
INLINE uint32_t lanes_where(u32v truth, uint32_t chunk)
{
    return (uint32_t)__builtin_ia32_cmpd512_mask((i32v)truth, (i32v){0}, X86_DIFFERENT, 0xffff)
           << CHUNK_LANES * chunk;
}

/* From two chunks. Only the low bits of an index count. */
INLINE u32v pick(u32v first, u32v second, u32v index)
{
    __asm__("vpermt2d %2, %1, %0" : "+v"(first) : "v"(index), "v"(second));
    return first;
}

/* Touches the memory of the given lanes only. */
INLINE void store_lanes(uint8_t *to, uint32_t lanes, uint32_t chunk, u32v words)
{
    __asm__("vmovdqu32 %1, %0%{%2%}"
            : "+m"(((unaligned_chunk *)to)[chunk])
            : "v"(words), "Yk"((uint16_t)(lanes >> CHUNK_LANES * chunk)));
}

#else

INLINE u32v in_lanes(uint32_t lanes, uint32_t chunk, u32v inside, u32v outside)
{
#if CHUNK_LANES == 8
    return choose(splat(lanes) << (31 - lane_numbers(chunk)), inside, outside);
#else
    return choose((u32v)((splat(lanes) & splat(1) << lane_numbers(chunk)) == 0), outside, inside);
#endif
}

#if CHUNK_LANES == 8

INLINE void store_lanes(uint8_t *to, uint32_t lanes, uint32_t chunk, u32v words)
{
    __asm__("vpmaskmovd %1, %2, %0"
            : "+m"(((unaligned_chunk *)to)[chunk])
            : "x"(words), "x"(splat(lanes) << (31 - lane_numbers(chunk))));
}

INLINE f32v fma_f32(f32v a, f32v b, f32v c) { return __builtin_ia32_vfmaddps256(a, b, c); }
INLINE f32v integral_f32(f32v a, enum rounding rounding) { return INTEGRAL(f32v, "vroundps", a, rounding); }
INLINE f64v integral_f64(f64v a, enum rounding rounding) { return INTEGRAL(f64v, "vroundpd", a, rounding); }

INLINE f32v convert_from_half(u32v a)
{
    return X86_1(f32v, "vcvtph2ps", X86_2("vpackusdw", half_of(a & 0xffff, 0), half_of(a & 0xffff, 1)));
}

INLINE uint32_t lanes_where(u32v truth, uint32_t chunk)
{
    return (uint32_t)__builtin_ia32_movmskps256((f32v)truth) << CHUNK_LANES * chunk;
}

INLINE u32v pick(u32v first, u32v second, u32v index)
{
    return choose(index << 28, (u32v)__builtin_ia32_permvarsi256((i32v)second, (i32v)index),
                  (u32v)__builtin_ia32_permvarsi256((i32v)first, (i32v)index));
}

#else

#ifdef __SSE2__
#define LACKS_FMA /* formulas.h makes up for it */
#define SSE_1(type, text, a)                              \
    ({                                                    \
        type result_;                                     \
        __asm__(text " %1, %0" : "=x"(result_) : "x"(a)); \
        result_;                                          \
    })
#define SSE_2(text, a, b)                                 \
    ({                                                    \
        __typeof__(a + a) result_ = a;                    \
        __asm__(text " %1, %0" : "+x"(result_) : "x"(b)); \
        result_;                                          \
    })

INLINE f32v sqrt_f32(f32v a) { return SSE_1(f32v, "sqrtps", a); }
INLINE f64v roots(f64v a) { return SSE_1(f64v, "sqrtpd", a); }
INLINE f64v fused(f64v a, f64v b, f64v c) { BY_ELEMENT(f64v, __builtin_fma(a[k], b[k], c[k])); }
INLINE f64v to_doubles(f32v a, uint32_t half)
{
    return SSE_1(f64v, "cvtps2pd", half ? __builtin_ia32_shufps(a, a, 0xee) : a);
}
INLINE f32v to_singles(f64v first, f64v second)
{
    return __builtin_ia32_shufps(SSE_1(f32v, "cvtpd2ps", first), SSE_1(f32v, "cvtpd2ps", second), 0x44);
}
#else
/* NEON. `lanes` is 4s for words, or 2d for doubles. */
#define NEON_1(text, lanes, a)                                             \
    ({                                                                     \
        __typeof__(a + a) result_;                                         \
        __asm__(text " %0." lanes ", %1." lanes : "=w"(result_) : "w"(a)); \
        result_;                                                           \
    })
#define NEON_2(text, a, b)                                                     \
    ({                                                                         \
        u32v result_;                                                          \
        __asm__(text " %0.4s, %1.4s, %2.4s" : "=w"(result_) : "w"(a), "w"(b)); \
        result_;                                                               \
    })
#define NEON_FMA(lanes, a, b, c)                                                          \
    ({                                                                                    \
        __asm__("fmla %0." lanes ", %1." lanes ", %2." lanes : "+w"(c) : "w"(a), "w"(b)); \
        c;                                                                                \
    })

INLINE f32v sqrt_f32(f32v a) { return NEON_1("fsqrt", "4s", a); }
INLINE f64v roots(f64v a) { return NEON_1("fsqrt", "2d", a); }
INLINE f32v fma_f32(f32v a, f32v b, f32v c) { return NEON_FMA("4s", a, b, c); }
INLINE f64v fused(f64v a, f64v b, f64v c) { return NEON_FMA("2d", a, b, c); }
INLINE f64v to_doubles(f32v a, uint32_t half) { BY_ELEMENT(f64v, a[2 * half + k]); }
INLINE f32v to_singles(f64v first, f64v second) { return (f32v){first[0], first[1], second[0], second[1]}; }
#endif

#if defined(__SSE4_2__)
INLINE u32v min_unsigned(u32v a, u32v b) { return SSE_2("pminud", a, b); }
INLINE u32v max_unsigned(u32v a, u32v b) { return SSE_2("pmaxud", a, b); }
INLINE u32v min_signed(u32v a, u32v b) { return SSE_2("pminsd", a, b); }
INLINE u32v max_signed(u32v a, u32v b) { return SSE_2("pmaxsd", a, b); }
#elif defined(__SSE2__)
INLINE u32v min_unsigned(u32v a, u32v b) { return where((u32v)(a < b), a, b); }
INLINE u32v max_unsigned(u32v a, u32v b) { return where((u32v)(a < b), b, a); }
INLINE u32v min_signed(u32v a, u32v b) { return where((u32v)((i32v)a < (i32v)b), a, b); }
INLINE u32v max_signed(u32v a, u32v b) { return where((u32v)((i32v)a < (i32v)b), b, a); }
#else
INLINE u32v min_unsigned(u32v a, u32v b) { return NEON_2("umin", a, b); }
INLINE u32v max_unsigned(u32v a, u32v b) { return NEON_2("umax", a, b); }
INLINE u32v min_signed(u32v a, u32v b) { return NEON_2("smin", a, b); }
INLINE u32v max_signed(u32v a, u32v b) { return NEON_2("smax", a, b); }
#endif

INLINE u64v multiply_low_halves(u64v a, u64v b, bool is_signed)
{
#ifdef __SSE4_2__
    return is_signed ? SSE_2("pmuldq", a, b) : SSE_2("pmuludq", a, b);
#else
    return is_signed ? (u64v)(((i64v)(a << 32) >> 32) * ((i64v)(b << 32) >> 32))
                     : (a & UINT32_MAX) * (b & UINT32_MAX);
#endif
}

/* A NaN result is the first NaN operand, quietened, or else the default one. */
OUT_OF_LINE __attribute__((const)) f64v first_nan(f64v result, f64v a, f64v b, f64v c)
{
    u32v nan = (u32v)((u64v){0} + 0xfff8000000000000u);
    nan = where((u32v)(a != a), (u32v)a, where((u32v)(b != b), (u32v)b, where((u32v)(c != c), (u32v)c, nan)));
    return (f64v)where((u32v)(result != result), (u32v)((u64v)nan | 1ull << 51), (u32v)result);
}

INLINE f64v with_first_nan(f64v result, f64v a, f64v b, f64v c)
{
    return UNLIKELY(__builtin_isunordered(result[0], result[1])) ? first_nan(result, a, b, c) : result;
}

#ifdef __SSE2__
/* Given the operands in PTX's order, x86 picks the same NaN. */
INLINE f64v add_f64(f64v a, f64v b) { return SSE_2("addpd", a, b); }
INLINE f64v subtract_f64(f64v a, f64v b) { return SSE_2("subpd", a, b); }
INLINE f64v multiply_f64(f64v a, f64v b) { return SSE_2("mulpd", a, b); }
INLINE f64v divide_f64(f64v a, f64v b) { return SSE_2("divpd", a, b); }
#else
INLINE f64v add_f64(f64v a, f64v b) { return with_first_nan(a + b, a, b, b); }
INLINE f64v subtract_f64(f64v a, f64v b) { return with_first_nan(a - b, a, b, b); }
INLINE f64v multiply_f64(f64v a, f64v b) { return with_first_nan(a * b, a, b, b); }
INLINE f64v divide_f64(f64v a, f64v b) { return with_first_nan(a / b, a, b, b); }
#endif
INLINE f64v sqrt_f64(f64v a) { return with_first_nan(roots(a), a, a, a); }
INLINE f64v fma_f64(f64v a, f64v b, f64v c) { return with_first_nan(fused(a, b, c), a, b, c); }

INLINE double integral(double a, enum rounding rounding)
{
    return rounding == TO_NEAREST ? __builtin_rint(a)
           : rounding == DOWNWARD ? __builtin_floor(a)
           : rounding == UPWARD ? __builtin_ceil(a)
                                : __builtin_trunc(a);
}

INLINE f32v integral_f32(f32v a, enum rounding rounding)
{
    BY_ELEMENT(f32v, (float)integral(a[k], rounding));
}
INLINE f64v integral_f64(f64v a, enum rounding rounding)
{
    return with_first_nan((f64v){integral(a[0], rounding), integral(a[1], rounding)}, a, a, a);
}

INLINE f64v signed_to_doubles(u32v a, uint32_t half) { BY_ELEMENT(f64v, (int32_t)a[2 * half + k]); }
INLINE u32v doubles_to_signed(f64v first, f64v second)
{
    return (u32v)(i32v){first[0], first[1], second[0], second[1]};
}

INLINE uint32_t lanes_where(u32v truth, uint32_t chunk)
{
#ifdef __SSE2__
    return (uint32_t)__builtin_ia32_movmskps((f32v)truth) << CHUNK_LANES * chunk;
#else
    uint32_t lanes;
    __asm__("addv %s0, %1.4s" : "=w"(lanes) : "w"(truth & splat(1) << lane_numbers(chunk)));
    return lanes;
#endif
}

#endif
#endif

INLINE uint32_t lanes_differing(u32v a, u32v b, uint32_t chunk)
{
#if CHUNK_LANES == 16
    return UNSIGNED_LANES(a, X86_DIFFERENT, b, chunk);
#else
    return lanes_where((u32v)(a == b), chunk) ^ CHUNK_MASK << CHUNK_LANES * chunk;
#endif
}

INLINE bool any_bit(u32v a)
{
#if CHUNK_LANES == 8
    typedef long long quads __attribute__((vector_size(32)));
    return !__builtin_ia32_ptestz256((quads)a, (quads)a);
#else
    return lanes_differing(a, splat(0), 0);
#endif
}

INLINE u32v truth_of(uint32_t lanes, uint32_t chunk) { return in_lanes(lanes, chunk, splat(~0u), splat(0)); }

INLINE u32v multiply_high(u32v a, u32v b, bool is_signed)
{
    const u64v even = multiply_low_halves((u64v)a, (u64v)b, is_signed);
    const u64v odd = multiply_low_halves((u64v)a >> 32, (u64v)b >> 32, is_signed);
    return (u32v)(even >> 32 | odd >> 32 << 32);
}

/* From a whole row. An index is below 32. */
INLINE u32v pick_lane(const u32v row[CHUNKS], u32v index)
{
#if CHUNK_LANES == 16
    return pick(row[0], row[1], index);
#elif CHUNK_LANES == 8
#ifndef __clang__
    /* A shuffle by a constant distance takes each chunk from two. */
    const uint32_t first = index[0] / 8, last = index[7] / 8;
    if (__builtin_constant_p(first + last)) {
        bool is_in_two = true;
        EACH_IN (k, 8)
            is_in_two &= index[k] / 8 == first || index[k] / 8 == last;
#define PICKED(k) (index[k] % 8 + (index[k] / 8 == first ? 0 : 8))
        if (is_in_two)
            return SHUFFLE(row[first], row[last], PICKED);
    }
#endif
    return choose(index << 27, pick(row[2], row[3], index), pick(row[0], row[1], index));
#else
    BY_ELEMENT(u32v, ((const uint32_t *)row)[index[k]]);
#endif
}

/* A chunk of elements of one or two bytes, to and from memory. gcc takes many steps over a conversion. */
INLINE u32v widen_elements(const uint8_t *from, uint32_t size)
{
#if CHUNK_LANES > 4
    u32v words;
    if (size == 1)
        __asm__("vpmovzxbd %1, %0" : "=v"(words) : "m"(*(const u8v *)from));
    else
        __asm__("vpmovzxwd %1, %0" : "=v"(words) : "m"(*(const u16v *)from));
    return words;
#else
    return size == 1 ? __builtin_convertvector(*(const u8v *)from, u32v)
                     : __builtin_convertvector(*(const u16v *)from, u32v);
#endif
}

INLINE void narrow_elements(uint8_t *to, u32v words, uint32_t size)
{
#if CHUNK_LANES == 16
    if (size == 1)
        __asm__("vpmovdb %1, %0" : "=m"(*(u8v *)to) : "v"(words));
    else
        __asm__("vpmovdw %1, %0" : "=m"(*(u16v *)to) : "v"(words));
#else
    if (size == 1)
        *(u8v *)to = __builtin_convertvector(__builtin_convertvector(words, u16v), u8v);
    else
        *(u16v *)to = __builtin_convertvector(words, u16v);
#endif
}
