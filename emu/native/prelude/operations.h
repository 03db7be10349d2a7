/* What generated code computes besides the formulas that it shares with the vector handlers. */

/* For values that are uniform. */

INLINE uint64_t pair_of(uint32_t low, uint32_t high) { return (uint64_t)high << 32 | low; }
INLINE uint64_t shift_word_left(uint64_t a, uint32_t n) { return n < 64 ? a << n : 0; }
INLINE uint64_t shift_word_right(uint64_t a, uint32_t n) { return n < 64 ? a >> n : 0; }
INLINE int64_t shift_signed_word_right(int64_t a, uint32_t n) { return a >> (n < 64 ? n : 63); }
INLINE uint64_t unsigned_quotient(uint64_t a, uint64_t b) { return b ? a / b : ~0ull; }
INLINE uint64_t unsigned_remainder(uint64_t a, uint64_t b) { return b ? a % b : ~0ull; }
INLINE uint64_t signed_quotient(int64_t a, int64_t b)
{
    return !b ? ~0ull : b == -1 ? -(uint64_t)a : (uint64_t)(a / b);
}
INLINE uint64_t signed_remainder(int64_t a, int64_t b)
{
    return !b ? ~0ull : b == -1 ? 0 : (uint64_t)(a % b);
}

/* For values that are affine: lane 0 has `base`, and each has `stride` more than the last. */

INLINE bool wraps(uint32_t base, uint32_t stride, bool is_signed)
{
    return (base ^ (is_signed ? SIGN : 0)) > UINT32_MAX - 31 * stride;
}

/* Those that have risen by less than `distance`. */
INLINE uint32_t lanes_short_of(int64_t distance, uint32_t stride)
{
    if (distance > 31 * (int64_t)stride)
        return ALL_LANES;
    return distance <= 0 ? 0 : (1u << ((uint32_t)distance + stride - 1) / stride) - 1;
}

INLINE uint32_t lanes_below(uint32_t base, uint32_t stride, int64_t bound)
{
    const int64_t range = 1ll << 32;
    const uint32_t lanes = lanes_short_of(bound - base, stride);
    if (LIKELY(!wraps(base, stride, false)))
        return lanes;
    return lanes | (lanes_short_of(range + bound - base, stride) & ~lanes_short_of(range - base, stride));
}

/* Those that compare with the bound in one of the ways that are set. */
INLINE uint32_t lanes_on_line(uint32_t base, uint32_t stride, uint32_t bound, bool is_signed, bool less,
                              bool equal, bool greater)
{
    if (less == greater && less != equal && LIKELY(bound - base > 31 * stride))
        return equal ? 0 : ALL_LANES;
    const uint32_t bias = is_signed ? SIGN : 0, below = lanes_below(base ^ bias, stride, bound ^ bias),
                   up_to = lanes_below(base ^ bias, stride, (int64_t)(bound ^ bias) + 1);
    return (greater ? ALL_LANES : 0) ^ (equal != greater ? up_to : 0) ^ (less != equal ? below : 0);
}

/* Integers */

INLINE f64v unsigned_to_doubles(u32v a, uint32_t half) { return signed_to_doubles(a ^ SIGN, half) + 0x1p31; }

/* A double holds the quotient of two words closely enough for its integer part to be right. Dividing by 0 or
 * 1 gives any number. */
INLINE u32v rough_quotient(u32v a, u32v b)
{
    b = max_unsigned(b, splat(2));
    return doubles_to_signed(unsigned_to_doubles(a, 0) / unsigned_to_doubles(b, 0),
                             unsigned_to_doubles(a, 1) / unsigned_to_doubles(b, 1));
}

INLINE u32v divide_unsigned(u32v a, u32v b)
{
    return where((u32v)(b == 1), a, rough_quotient(a, b)) | (u32v)(b == 0);
}

INLINE u32v divide_signed(u32v a, u32v b)
{
    const u32v negative = (u32v)((i32v)(a ^ b) >> 31);
    return ((divide_unsigned(max_signed(a, -a), max_signed(b, -b)) ^ negative) - negative) | (u32v)(b == 0);
}

/* As `bits` wide. */
INLINE u32v sign_extended(u32v a, uint32_t bits) { return (u32v)((i32v)(a << (32 - bits)) >> (32 - bits)); }
INLINE u32v clamped(u32v a, int32_t least, int32_t greatest)
{
    return min_signed(max_signed(a, splat(least)), splat(greatest));
}

INLINE u32v byte_of(u32v a, uint32_t k, bool is_signed)
{
    return is_signed ? sign_extended(a >> 8 * k, 8) : a >> 8 * k & 0xff;
}

INLINE u32v dot_product(u32v a, u32v b, bool a_is_signed, bool b_is_signed)
{
    u32v sum = {0};
    EACH_IN (k, 4)
        sum += byte_of(a, k, a_is_signed) * byte_of(b, k, b_is_signed);
    return sum;
}

/* Of a + b + carry. Carries are truths. */
INLINE u32v carry_out(u32v a, u32v b, u32v carry)
{
    return is_below(a + b, a) | (carry & (u32v)(a + b == ~0u));
}

/* Floating point */

INLINE f32v unsigned_to_float(u32v a)
{
    return __builtin_convertvector((i32v)(a >> 16), f32v) * 65536 +
           __builtin_convertvector((i32v)(a & 0xffff), f32v);
}

/* A pair that is too long for a double is made odd at its 53rd bit, so that it is rounded only once. */
INLINE f32v pair_to_float(u32v low, u32v high, bool is_signed)
{
    const u32v is_long = (u32v)((high + (is_signed << 21)) >> (21 + is_signed) != 0);
    low = where(is_long, (low | ((low & 0x7ff) + 0x7ff)) & ~0x7ff, low);
    f64v halves[2];
    EACH_IN (half, 2)
        halves[half] =
            (is_signed ? signed_to_doubles(high, half) : unsigned_to_doubles(high, half)) * 0x1p32 +
            unsigned_to_doubles(low, half);
    return to_singles(halves[0], halves[1]);
}

INLINE f32v rounded_to_half(f32v x)
{
#ifdef CONVERTS_HALVES
    return X86_1(f32v, "vcvtph2ps", X86_1(half_chunk, "vcvtps2ph $0,", x));
#else
    return convert_from_half(narrow_to_half((u32v)x));
#endif
}

/* Each is long enough to be worth a call. */
OUT_OF_LINE __attribute__((const)) f32v ex2_f32(f32v x) { return power_of_two_f32(x); }
OUT_OF_LINE __attribute__((const)) f32v lg2_f32(f32v x) { return IN_DOUBLES(x, approximate_lg2); }
OUT_OF_LINE __attribute__((const)) f32v sin_f32(f32v x) { return IN_DOUBLES(x, approximate_sin); }
OUT_OF_LINE __attribute__((const)) f32v cos_f32(f32v x) { return IN_DOUBLES(x, approximate_cos); }
OUT_OF_LINE __attribute__((const)) f32v tanh_f32(f32v x) { return IN_DOUBLES(x, approximate_tanh); }

INLINE f64v extreme_double(f64v x, f64v y, bool least)
{
    const u32v both = least ? (u32v)x | (u32v)y : (u32v)x & (u32v)y;
    const u32v x_wins = (u32v)(least ? x < y : x > y) | (u32v)(y != y);
    const u32v number = where((u32v)(x == y), both, where(x_wins, (u32v)x, (u32v)y));
    return (f64v)where((u32v)(x != x) & (u32v)(y != y), (u32v)((u64v)x | 1ull << 51), number);
}

/* The .approx.ftz forms give the upper word of the canonical NaN. */
INLINE f64v gross_result(f64v x)
{
    return (f64v)where((u32v)(x != x), (u32v)((u64v){0} + ((uint64_t)CANONICAL_NAN << 32)), (u32v)gross(x));
}

/* Of integers. A NaN gives the least. */
INLINE f64v within_signed(f64v x)
{
    return WHERE(x > INT32_MAX, all_of(INT32_MAX), WHERE(x > -0x1p31, x, all_of(-0x1p31)));
}

/* Shuffles */

enum shuffle_mode { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };

INLINE u32v wanted_lane(enum shuffle_mode mode, u32v lane, u32v b, u32v bounds)
{
    const u32v distance = b & 31, segment = bounds >> 8 & 31;
    return mode == SHUFFLE_UP          ? lane - distance
           : mode == SHUFFLE_DOWN      ? lane + distance
           : mode == SHUFFLE_BUTTERFLY ? lane ^ distance
                                       : (lane & segment) | (distance & ~segment);
}

INLINE u32v lane_is_in_range(enum shuffle_mode mode, u32v lane, u32v wanted, u32v bounds)
{
    const u32v segment = bounds >> 8 & 31;
    const i32v limit = (i32v)((lane & segment) | (bounds & 31 & ~segment));
    return (u32v)(mode == SHUFFLE_UP ? (i32v)wanted >= limit : (i32v)wanted <= limit);
}

/* For each lane, those that have the same word. */
OUT_OF_LINE void match_words(u32v *result, const u32v *words, uint32_t lanes)
{
    u32v found[CHUNKS] = {0};
    for (uint32_t rest = lanes, equal; rest; rest &= ~equal) {
        const uint32_t word = ((const uint32_t *)words)[first_lane(rest)];
        equal = ALL_LANES;
        EACH_CHUNK (i)
            equal &= ~lanes_differing(words[i], splat(word), i);
        EACH_CHUNK (i)
            found[i] = where((u32v)(words[i] == word), splat(equal & lanes), found[i]);
    }
    EACH_CHUNK (i)
        result[i] = found[i];
}
