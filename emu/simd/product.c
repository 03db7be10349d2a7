/* The tensor cores' products, a row of a tile at a time. Rows and columns are both taken in the order that
 * transpose_words gives, which is also the one that C comes in. */
#define NEEDS_EIGHT_LANES
#include "emu/isa/tcgen05/tcgen05.h"
#include "emu/isa/warp/effect.h"
#include "emu/simd/blocks.h"

typedef int16_t i16x16 __attribute__((vector_size(32)));

#define SIGN 0x80000000u

/* An exponent is kept as f32 biases it, so that of a term is biased twice. The marks of a zero and of what is
 * not finite outweigh any other, and the second the first. */
enum {
    BIAS = 127,
    MARK_OF_ZERO = -2048,
    MARK_OF_NON_FINITE = 4096,
    MODERATE = 100, /* within this exponent of 1, no f32 below underflows or overflows */
    LEAST_F16_EXPONENT = -14,
    TERMS_THAT_FIT = 16, /* in a count, whatever their values */
    F16_LIMIT = (BIAS + 16) << 23,
    MOST_COUNT = INT32_MAX - (1 << 26) - 256, /* leaves room for the running sum, and for rounding */
};

#ifdef VECTOR_AVX2
INLINE i16x16 larger_halves(i16x16 a, i16x16 b) { return (i16x16)_mm256_max_epi16((__m256i)a, (__m256i)b); }
INLINE u32v absolute(i32v a) { return (u32v)_mm256_abs_epi32((__m256i)a); }
#else
INLINE i16x16 larger_halves(i16x16 a, i16x16 b) { return b ^ ((a ^ b) & (a > b)); }
INLINE u32v absolute(i32v a) { return (u32v)(a ^ a >> 31) - (u32v)(a >> 31); }
#endif

INLINE f32v power_of_two(u32v exponent) { return (f32v)((exponent + BIAS) << 23); }
INLINE u32v magnitude_of(f32v value) { return (u32v)value & ~SIGN; }
INLINE i32v truncated(f32v value) { return __builtin_convertvector(value, i32v); }
INLINE f32v as_floats(i32v value) { return __builtin_convertvector(value, f32v); }

/* A panel, in the order of accumulation. Exponents come two terms to a word. */
struct factors {
    union {
        f32v all;
        float of[TILE];
    } values[MOST_TERMS];
    union {
        i16x16 all;
        uint32_t of[TILE];
    } exponents[MOST_TERMS / 2];
};

/* How a format's bits become an f32. Infinities and NaNs become numbers beyond its largest. */
struct widening {
    uint32_t shift, mask;
    float scale;
    int16_t least, largest; /* an exponent; the upper half of an f32 */
};

INLINE struct widening widening_of(enum element element)
{
    static const struct widening widenings[] = {
        [ELEMENT_F16] = {3, 0x8fffe000, 0x1p112f, BIAS - 14, 0x477f},
        [ELEMENT_BF16] = {0, 0xffff0000, 1, BIAS - 126, 0x7f7f},
        [ELEMENT_TF32] = {0, 0xffffe000, 1, BIAS - 126, 0x7f7f},
        [ELEMENT_E4M3] = {4, 0x87f00000, 0x1p120f, BIAS - 6, 0x43e0},
        [ELEMENT_E5M2] = {3, 0x8fe00000, 0x1p112f, BIAS - 14, 0x4760},
    };
    return widenings[element];
}

/* The element in the top bits of each lane. */
INLINE f32v widen_top(u32v words, const struct widening *how)
{
    return (f32v)((u32v)((i32v)words >> how->shift) & how->mask) * how->scale;
}

INLINE void set_pair(struct factors *factors, size_t pair, u32v first, u32v second,
                     const struct widening *how, uint32_t bits)
{
    u32v values[] = {(u32v)widen_top(first, how), (u32v)widen_top(second, how)};
    for (size_t i = 0; i < 2; i++) {
        factors->values[2 * pair + i].all = (f32v)values[i];
        if (bits == 32) /* the upper half of the least subnormals is zero */
            values[i] |= (values[i] & 0xe000) << 3;
    }
    const i16x16 upper = (i16x16)((values[0] >> 16 & 0x7fff) | (values[1] & 0x7fff0000));
    factors->exponents[pair].all = larger_halves(upper >> 7, (i16x16){0} + how->least) |
                                   ((upper == 0) & MARK_OF_ZERO) |
                                   ((upper > how->largest) & MARK_OF_NON_FINITE);
}

INLINE void decode_floats(const struct product *product, enum element element, uint32_t bits,
                          const struct panel *panel, struct factors *factors)
{
    struct widening how = widening_of(element);
    const bool split = bits == 8 && product->accumulation.through_f16;
    if (split)
        how.least = BIAS + LEAST_F16_EXPONENT;
    for (size_t along = 0; along * LINE_BYTES * 8 < (size_t)product->k * bits; along++) {
        u32v words[QUARTERS];
        transpose_words((const u32v *)panel->blocks[along], words);
        EACH_CHUNK (i) {
            const size_t n = along * QUARTERS + i;
            if (bits == 8) {
                set_pair(factors, split ? n : 2 * n, words[i] << 24, words[i] << 16, &how, bits);
                set_pair(factors, split ? product->k / 4 + n : 2 * n + 1, words[i] << 8, words[i], &how,
                         bits);
            } else if (bits == 16) {
                set_pair(factors, n, words[i] << 16, words[i], &how, bits);
            } else if (i % 2) {
                set_pair(factors, n / 2, words[i - 1], words[i], &how, bits);
            }
        }
    }
}

/* Sums of these small integers are exact in floats, which multiply faster. */
INLINE void decode_integers(const struct product *product, enum element element, uint32_t bits,
                            const struct panel *panel, struct factors *factors)
{
    const int32_t mask = is_signed_element(element) ? -1 : (1 << bits) - 1;
    for (uint32_t along = 0, n = 0; n < product->k; along++) {
        u32v words[QUARTERS];
        transpose_words((const u32v *)panel->blocks[along], words);
        EACH_CHUNK (i)
            for (uint32_t end = bits; end <= 32; end += bits)
                factors->values[n++].all = as_floats((i32v)(words[i] << (32 - end)) >> (32 - bits) & mask);
    }
}

INLINE i16x16 in_both_halves(u32v low) { return (i16x16)((low & 0xffff) | low << 16); }

static void apply_scales(const struct product *product, enum element element, const struct panel *panel,
                         struct factors *factors)
{
    const size_t pairs = product->k / product->scale_count / 2;
    u32v scales[QUARTERS];
    for (size_t n = 0; n < product->scale_count; n++) {
        if (n % QUARTERS == 0)
            transpose_words((const u32v *)&panel->scales[n / QUARTERS], scales);
        const u32v scale = scales[n % QUARTERS], exponent = (scale >> 23 & 0xff) - BIAS;
        const i16x16 least = in_both_halves(exponent) + widening_of(element).least,
                     is_nan = (i16x16)(exponent == BIAS + 1),
                     is_extreme = (i16x16)((exponent + MODERATE > 2 * MODERATE) & (scale != 0));
        for (size_t pair = n * pairs; pair < (n + 1) * pairs; pair++) {
            const u32v first = (u32v)(factors->values[2 * pair].all *= (f32v)scale),
                       second = (u32v)(factors->values[2 * pair + 1].all *= (f32v)scale);
            const i16x16 upper = (i16x16)((first >> 16 & 0x7fff) | (second & 0x7fff0000)),
                         unscaled = factors->exponents[pair].all,
                         for_plain_path =
                             is_nan | (unscaled >= MARK_OF_NON_FINITE) | (is_extreme & (unscaled > 0)),
                         scaled = larger_halves(upper >> 7, least) | ((upper == 0) & MARK_OF_ZERO);
            factors->exponents[pair].all = (scaled & ~for_plain_path) | (MARK_OF_NON_FINITE & for_plain_path);
        }
    }
}

static void decode_panel(const struct product *product, enum element element, const struct panel *panel,
                         struct factors *factors)
{
    switch (element) {
    case ELEMENT_F16:
    case ELEMENT_BF16: decode_floats(product, element, 16, panel, factors); break;
    case ELEMENT_TF32: decode_floats(product, ELEMENT_TF32, 32, panel, factors); break;
    case ELEMENT_E4M3:
    case ELEMENT_E5M2: decode_floats(product, element, 8, panel, factors); break;
    case ELEMENT_S8:
    case ELEMENT_U8: decode_integers(product, element, 8, panel, factors); break;
    default: decode_integers(product, element, 4, panel, factors);
    }
    if (product->scale_count)
        apply_scales(product, element, panel, factors);
}

/* Elements of f16 come to the top of their lanes. */
INLINE void read_tile(const struct multiplication *work, size_t tile, bool halves, u32v rows[TILE])
{
    EACH_CHUNK (i) {
        const u32v odd = ((const u32v *)work->c[halves ? tile : 2 * tile + 1])[i],
                   even = halves ? odd << 16 : ((const u32v *)work->c[2 * tile])[i];
        rows[i] = first_lines(even, odd);
        rows[CHUNKS + i] = second_lines(even, odd);
    }
}

INLINE void write_tile(struct multiplication *work, size_t tile, bool halves, const u32v rows[TILE])
{
    EACH_CHUNK (i) {
        const u32v even = first_lines(rows[i], rows[CHUNKS + i]),
                   odd = second_lines(rows[i], rows[CHUNKS + i]);
        if (halves) {
            ((u32v *)&work->d[tile])[i] = even | odd << 16;
        } else {
            ((u32v *)&work->d[2 * tile])[i] = even;
            ((u32v *)&work->d[2 * tile + 1])[i] = odd;
        }
    }
}

static void multiply_integers(struct multiplication *work, size_t tile, const struct factors *a,
                              const struct factors *b)
{
    f32v sums[TILE] = {0};
    for (uint32_t n = 0; n < work->product->k; n++)
        EACH_LINE(i)
    sums[i] += a->values[n].of[i] * b->values[n].all;
    u32v rows[TILE];
    read_tile(work, tile, false, rows);
    const uint32_t saturates = work->product->saturate ? SIGN : 0;
    EACH_LINE(i)
    {
        const u32v added = (u32v)truncated(sums[i]), sum = rows[i] + added;
        rows[i] = choose((rows[i] ^ sum) & (added ^ sum) & saturates, (u32v)((i32v)sum >> 31) ^ SIGN, sum);
    }
    write_tile(work, tile, false, rows);
}

/* The greatest of what must stay within bounds for a tile's arithmetic to be exact in 32-bit lanes. */
struct extremes {
    u32v exponent, count, f16;
};

INLINE bool are_moderate(const struct extremes *seen)
{
    return all_zero(
        (u32v)((seen->exponent > 2 * MODERATE) | (seen->count > MOST_COUNT) | (seen->f16 >= F16_LIMIT)));
}

INLINE f32v round_to_f16(f32v value, struct extremes *seen)
{
    const u32v magnitude = magnitude_of(value);
    const f32v shifter =
        power_of_two(max_unsigned(magnitude >> 23, splat(BIAS + LEAST_F16_EXPONENT)) - BIAS + 13);
    const u32v rounded = (u32v)(((f32v)magnitude + shifter) - shifter);
    seen->f16 = max_unsigned(seen->f16, rounded);
    return (f32v)(rounded | ((u32v)value & SIGN));
}

INLINE u32v encode_f16(f32v value)
{
    return (u32v)((f32v)magnitude_of(value) * 0x1p-112f) >> 13 | ((u32v)value >> 16 & 0x8000);
}

/* For each row, the largest exponent among a step's terms; 0 where they are all zero. */
INLINE void align_step(const struct factors *a, const struct factors *b, size_t first, size_t end,
                       const f32v sums[TILE], bool f16_sums, u32v exponents[TILE], struct extremes *seen)
{
    i16x16 largest[TILE];
    EACH_LINE(i)
    {
        const u32v magnitude = magnitude_of(sums[i]), field = magnitude >> 23;
        const u32v exponent = f16_sums ? max_unsigned(field, splat(BIAS + LEAST_F16_EXPONENT)) : field;
        largest[i] = (i16x16)((exponent + BIAS) & ~(u32v)(magnitude == 0));
    }
    for (size_t pair = first / 2; pair < end / 2; pair++)
        EACH_LINE(i)
    largest[i] = larger_halves(largest[i], (i16x16)splat(a->exponents[pair].of[i]) + b->exponents[pair].all);
    EACH_LINE(i)
    {
        const u32v biased = (u32v)larger_halves(largest[i], (i16x16)((u32v)largest[i] << 16)) >> 16;
        exponents[i] = (biased - 2 * BIAS) & ~(u32v)(biased == 0);
        seen->exponent = max_unsigned(seen->exponent, exponents[i] + MODERATE);
    }
}

/* `count` times 2^exponent, rounded as a step's result. */
INLINE f32v round_step(const struct accumulation *rule, i32v count, u32v exponent, bool f16_sums,
                       struct extremes *seen)
{
    const f32v nearest = as_floats(count);
    const i32v kept = (i32v)absolute(truncated(nearest)), whole = (i32v)absolute(count);
    const u32v cut = (u32v)((f32v)((u32v)nearest + (u32v)(kept > whole)) * power_of_two(exponent));
    if (f16_sums) /* a sticky bit keeps the second rounding right */
        return round_to_f16((f32v)(cut | ((u32v)(kept != whole) & 1)), seen);
    return (f32v)(cut & UINT32_MAX << (23 - rule->result_bits));
}

/* Four rows, whose counts and scales then all stay in registers. */
INLINE void count_terms(const struct factors *a, const struct factors *b, size_t first, size_t end,
                        size_t line, const f32v scales[CHUNKS], u32v counts[CHUNKS])
{
    for (size_t n = first; n < end; n += 2) {
        EACH_CHUNK (i)
            counts[i] += (u32v)truncated(a->values[n].of[line + i] * b->values[n].all * scales[i]);
        EACH_CHUNK (i)
            counts[i] += (u32v)truncated(a->values[n + 1].of[line + i] * b->values[n + 1].all * scales[i]);
    }
}

INLINE void add_step(const struct accumulation *rule, const struct factors *a, const struct factors *b,
                     size_t first, size_t line, const u32v *exponents, f32v *sums, bool f16_sums,
                     struct extremes *seen)
{
    /* Half of a step is never more than TERMS_THAT_FIT, not counting the zeros of a sparse A. */
    const size_t end = first + rule->step,
                 middle = rule->step > TERMS_THAT_FIT ? first + rule->step / 2 : end;
    f32v scales[CHUNKS];
    u32v counts[CHUNKS] = {0};
    EACH_CHUNK (i)
        scales[i] = power_of_two(rule->fraction - exponents[i]);
    count_terms(a, b, first, middle, line, scales, counts);
    if (middle < end) {
        u32v rest[CHUNKS] = {0};
        count_terms(a, b, middle, end, line, scales, rest);
        EACH_CHUNK (i) {
            seen->count = max_unsigned(seen->count, absolute((i32v)counts[i]) + absolute((i32v)rest[i]));
            counts[i] += rest[i];
        }
    }
    EACH_CHUNK (i) {
        seen->count = max_unsigned(seen->count, absolute((i32v)counts[i]));
        sums[i] = round_step(rule, (i32v)(counts[i] + (u32v)truncated(sums[i] * scales[i])),
                             exponents[i] - rule->fraction, f16_sums, seen);
    }
}

/* False if it met a value that is not moderate. `plain_f32` is for the common case that C and D are both f32,
 * and C comes first. */
INLINE bool multiply_floats(struct multiplication *work, size_t tile, const struct factors *a,
                            const struct factors *b, bool plain_f32)
{
    const struct product *product = work->product;
    const struct accumulation rule = product->accumulation;
    const bool f16_c = !plain_f32 && product->c == ELEMENT_F16,
               f16_d = !plain_f32 && product->d == ELEMENT_F16, c_last = !plain_f32 && rule.through_f16;
    const struct widening f16 = widening_of(ELEMENT_F16);
    struct extremes seen = {0};
    u32v rows[TILE], exponents[TILE];
    f32v sums[TILE];
    read_tile(work, tile, f16_c, rows);
    EACH_LINE(i)
    {
        if (f16_c) {
            rows[i] = (u32v)widen_top(rows[i], &f16);
            seen.f16 = max_unsigned(seen.f16, rows[i] & ~SIGN);
        }
        sums[i] = c_last ? (f32v){0} : (f32v)rows[i];
    }
    for (size_t first = 0; first < product->k; first += rule.step) {
        align_step(a, b, first, first + rule.step, sums, f16_c && f16_d, exponents, &seen);
        for (size_t line = 0; line < TILE; line += CHUNKS)
            add_step(&rule, a, b, first, line, &exponents[line], &sums[line], f16_c && f16_d, &seen);
    }
    EACH_LINE(i)
    {
        if (c_last) {
            sums[i] += (f32v)rows[i];
            seen.count |= (u32v)(magnitude_of(sums[i]) > bits_of_float(INFINITY));
        }
        rows[i] = f16_d ? encode_f16(round_to_f16(sums[i], &seen)) : (u32v)sums[i];
    }
    write_tile(work, tile, f16_d, rows);
    return are_moderate(&seen);
}

static void multiply_in_vectors(struct multiplication *work)
{
    const struct product *product = work->product;
    const bool plain_f32 =
        product->c == ELEMENT_F32 && product->d == ELEMENT_F32 && !product->accumulation.through_f16;
    struct factors a[MOST_A_PANELS], b;
    for (uint32_t i = 0; i < work->a_count; i++)
        decode_panel(product, product->a, &work->a[i], &a[i]);
    for (uint32_t j = 0, tile = 0; j < work->b_count; j++) {
        decode_panel(product, product->b, &work->b[j], &b);
        for (uint32_t i = 0; i < work->a_count; i++, tile++) {
            if (is_integer_element(product->a))
                multiply_integers(work, tile, &a[i], &b);
            else if (plain_f32 ? !multiply_floats(work, tile, &a[i], &b, true)
                               : !multiply_floats(work, tile, &a[i], &b, false))
                multiply_tile(work, i, j);
        }
    }
}

HANDLER(mma) { return run_mma(warp, op, multiply_in_vectors) ? op + 1 : NULL; }
HANDLER(mma_quad) { return run_mma_quad(warp, op, multiply_in_vectors) ? op + 1 : NULL; }
HANDLER(tcgen05_mma) { return issue_tcgen05_mma(warp, op, multiply_in_vectors); }

/* Doubles are in the order of join_halves: a vector has two elements of a line, and the same of the next. */
INLINE struct pairs doubles_in(const struct warp *warp, const struct op *op, uint32_t source, uint32_t chunk)
{
    return join_halves(((const u32v *)source_row(warp, op, source))[chunk],
                       ((const u32v *)source_row(warp, op, source + 1))[chunk]);
}

/* One block of B. at[k][odd][half] meets that half of the pairs of C's even or odd columns. */
struct double_columns {
    f64v at[QUARTERS][2][2];
};

INLINE void read_columns(const struct warp *warp, const struct op *op, uint32_t source,
                         struct double_columns *columns)
{
    for (uint32_t half = 0; half < 2; half++) {
        const struct pairs first = doubles_in(warp, op, source, 2 * half),
                           second = doubles_in(warp, op, source, 2 * half + 1);
        EACH_CHUNK (k) {
            const u32v x = (u32v)first.at[k / 2], y = (u32v)second.at[k / 2];
            const u32v both =
                k % 2 ? SHUFFLE(x, y, 2, 3, 10, 11, 6, 7, 14, 15) : SHUFFLE(x, y, 0, 1, 8, 9, 4, 5, 12, 13);
            columns->at[k][0][half] = (f64v)first_lines(both, both);
            columns->at[k][1][half] = (f64v)second_lines(both, both);
        }
    }
}

INLINE void fuse_block(struct pairs a, const struct double_columns *b, struct pairs sums[2])
{
    EACH_CHUNK (k) {
        const u32v x = (u32v)a.at[k / 2];
        const f64v factor =
            (f64v)(k % 2 ? SHUFFLE(x, x, 2, 3, 2, 3, 6, 7, 6, 7) : SHUFFLE(x, x, 0, 1, 0, 1, 4, 5, 4, 5));
        EACH_CHUNK (n)
            sums[n / 2].at[n % 2] =
                (u64v)fma_f64(factor, b->at[k][n / 2][n % 2], (f64v)sums[n / 2].at[n % 2]);
    }
}

INLINE const struct op *multiply_doubles(struct warp *warp, const struct op *op, uint32_t panels,
                                         uint32_t depth)
{
    const uint32_t a_at = 4 * panels, b_at = a_at + 2 * panels * depth;
    struct double_columns b[MOST_DEPTH];
    u32v d[2 * 4][CHUNKS], nans = {0};
    for (uint32_t along = 0; along < depth; along++)
        read_columns(warp, op, b_at + 2 * along, &b[along]);
    for (uint32_t panel = 0; panel < panels; panel++) {
        EACH_CHUNK (i) {
            struct pairs sums[] = {doubles_in(warp, op, 4 * panel, i),
                                   doubles_in(warp, op, 4 * panel + 2, i)};
            for (uint32_t along = 0; along < depth; along++)
                fuse_block(doubles_in(warp, op, a_at + 2 * (along * panels + panel), i), &b[along], sums);
            for (size_t odd = 0; odd < 2; odd++) {
                d[4ull * panel + 2 * odd][i] = low_halves(sums[odd]);
                const u32v high = d[4ull * panel + 2 * odd + 1][i] = high_halves(sums[odd]);
                nans = max_unsigned(nans, high << 1);
            }
        }
    }
    /* Which payload a NaN gets is the plain handler's to say. */
    if (warp->active != ALL_LANES || !all_zero((u32v)(nans > 0x7ff00000u << 1)))
        return exec_mma_f64(warp, op);
    for (uint32_t word = 0; word < 4 * panels; word++) {
        u32v *to = (u32v *)result_row(warp, op, word);
        EACH_CHUNK (i)
            to[i] = d[word][i];
    }
    return run_next(warp, op);
}

HANDLER(mma_f64_m8) { return multiply_doubles(warp, op, 1, 1); }
HANDLER(mma_f64_m16) { return multiply_doubles(warp, op, 2, op->mma_depth); }

void VARIANT(vectorize_product)(struct op *op)
{
    const struct mma_plan *plan = op->insn->plan.mma;
    const enum ptx_opcode opcode = op->insn->ptx.opcode;
    if (opcode == OP_tcgen05_mma) {
        op->run = tcgen05_mma;
    } else if (opcode == OP_mma_quad) {
        op->run = mma_quad;
    } else if (opcode != OP_mma_f64) {
        op->run = plan->product.a == ELEMENT_B1 ? op->run : mma;
    } else if (plan->product.round == PTX_NEAREST_EVEN) {
        op->run = plan->a.panels == 1 ? mma_f64_m8 : mma_f64_m16;
        op->mma_depth = plan->a.depth;
    }
}
