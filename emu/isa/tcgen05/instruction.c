#include "emu/isa/tcgen05/instruction.h"

enum { NO_ELEMENT = -1, STORED_BYTES = 32, LONG_K = 96, CARD_WITH_LONG_K = 103 };

static uint32_t field(uint32_t descriptor, uint32_t position, uint32_t bits)
{
    return descriptor >> position & ((1u << bits) - 1);
}

static const struct kind_encoding {
    int8_t factors[8], sums[4]; /* by their codes */
    uint32_t reserved;
    const char *factor_rule, *sum_rule;
} * encoding_of(enum product_kind kind)
{
    enum { X = NO_ELEMENT, PLAIN = 1 << 6 | 1 << 23 | 1 << 29, SATURATES = 1 << 3, NEGATES = 3 << 13 };
    enum { SCALED = 3 | SATURATES | 1 << 6 | 7 << 24, TRANSPOSES = 3 << 15 };
#define NARROW                                                                        \
    {                                                                                 \
        ELEMENT_E4M3, ELEMENT_E5M2, X, ELEMENT_E2M3, ELEMENT_E3M2, ELEMENT_E2M1, X, X \
    }
#define TYPES "the types of A and B (bits 7 to 9, and 10 to 12) must be "
#define NARROW_RULE TYPES "0 (e4m3), 1 (e5m2), 3 (e2m3), 4 (e3m2) or 5 (e2m1)"
#define SUM "the type of D (bits 4 and 5) must be "
    static const struct kind_encoding encodings[] = {
        [KIND_F16] = {{ELEMENT_F16, ELEMENT_BF16, X, X, X, X, X, X},
                      {ELEMENT_F16, ELEMENT_F32, X, X},
                      PLAIN | SATURATES,
                      TYPES "0 (f16) or 1 (bf16)",
                      SUM "0 (f16) or 1 (f32)"},
        [KIND_TF32] = {{X, X, ELEMENT_TF32, X, X, X, X, X},
                       {X, ELEMENT_F32, X, X},
                       PLAIN | SATURATES,
                       TYPES "2 (tf32)",
                       SUM "1 (f32)"},
        [KIND_I8] = {{ELEMENT_U8, ELEMENT_S8, X, X, X, X, X, X},
                     {X, X, ELEMENT_S32, X},
                     PLAIN | NEGATES,
                     TYPES "0 (u8) or 1 (s8)",
                     SUM "2 (s32)"},
        [KIND_F8F6F4] = {NARROW,
                         {ELEMENT_F16, ELEMENT_F32, X, X},
                         PLAIN | SATURATES,
                         NARROW_RULE,
                         SUM "0 (f16) or 1 (f32)"},
        [KIND_MXF8F6F4] = {NARROW, .reserved = SCALED | 1u << 31, NARROW_RULE},
        [KIND_MXF4] = {{X, ELEMENT_E2M1, X, X, X, X, X, X},
                       .reserved = SCALED | TRANSPOSES,
                       TYPES "1 (e2m1)"},
    };
#undef NARROW
#undef TYPES
#undef NARROW_RULE
#undef SUM
    return &encodings[kind == KIND_MXF4NVF4 ? KIND_MXF4 : kind];
}

static const char *fault_in_shape(const struct mma_instruction *in, const struct ptx_keywords *keywords)
{
    const bool sparse = keywords->matrix.sparse, scaled = in->product.scale_count,
               paired = keywords->cta_group == 2;
    if (keywords->tcgen05.weight_stationary) {
        if (in->m != 32 && in->m != 64 && in->m != 128)
            return "M (bits 24 to 28, in units of 16) must be 32, 64 or 128";
        return in->n == 64 || in->n == 128 || (in->n == 256 && !sparse)
                   ? NULL
                   : "N (bits 17 to 22, in units of 8) must be 64 or 128, or if A is dense 256";
    }
    const uint32_t rows = in->m >> paired;
    if (rows != 64 && rows != 128)
        return paired ? "M (bits 24 to 28, in units of 16) must be 128 or 256, for both blocks together"
                      : "M (bits 24 to 28, in units of 16) must be 64 or 128";
    if (rows != 128 && (keywords->tcgen05.shifts_a || (scaled && (sparse || !paired))))
        return "M (bits 24 to 28, in units of 16) must be 128 for each block, in this form of the "
               "instruction";
    if (!in->n || in->n > 256 || in->n % (TILE << paired))
        return paired ? "N (bits 17 to 22, in units of 8) must be a multiple of 16, from 16 to 256"
                      : "N (bits 17 to 22, in units of 8) must be from 8 to 256";
    const bool needs_whole_chunks = (in->b.transposed && element_bits(in->product.b) == 8) ||
                                    (keywords->matrix.kind == KIND_I8 && (paired || in->n > 32));
    return needs_whole_chunks && in->n % (2 * TILE << paired)
               ? "N (bits 17 to 22, in units of 8) must be a multiple of 16 for each block, with these 8-bit "
                 "factors"
               : NULL;
}

static const char *fault_in_scales(const struct mma_instruction *in, enum product_kind kind)
{
    const uint32_t count = in->product.scale_count, alignment = count & -count;
    if (in->ue4m3_scales && (kind != KIND_MXF4NVF4 || count < 4))
        return "the type of the scales (bit 23) must be 1 (ue8m0), except with .kind::mxf4nvf4 and .block16";
    return (in->a.first_scale | in->b.first_scale) % alignment
               ? "the first scale of A (bits 29 and 30) and that of B (bits 4 and 5) must be 0, or 2 unless "
                 "a row has four"
               : NULL;
}

const char *decode_mma_instruction(uint32_t descriptor, const struct tcgen05_plan *plan,
                                   uint32_t compute_capability, struct mma_instruction *decoded)
{
    const struct matrix_keywords *keywords = &plan->keywords.matrix;
    const struct kind_encoding *encoding = encoding_of(keywords->kind);
    const bool scaled = keywords->kind >= KIND_MXF8F6F4, paired = keywords->kind >= KIND_MXF4,
               sparse = keywords->sparse, is_long = paired && field(descriptor, 31, 1);
    const int32_t a = (int32_t)encoding->factors[field(descriptor, 7, 3)],
                  b = (int32_t)encoding->factors[field(descriptor, 10, 3)],
                  d = scaled ? ELEMENT_F32 : encoding->sums[field(descriptor, 4, 2)];
    if (a == NO_ELEMENT || b == NO_ELEMENT)
        return encoding->factor_rule;
    if (d == NO_ELEMENT)
        return encoding->sum_rule;
    if (d == ELEMENT_F16 && (a == ELEMENT_BF16 || b == ELEMENT_BF16))
        return "the type of D (bits 4 and 5) must be 1 (f32), for factors of bf16";
    if (descriptor & encoding->reserved)
        return "it sets a bit that is reserved for this .kind";
    if (field(descriptor, 2, 1) != sparse)
        return "bit 2 must be set for tcgen05.mma.sp, and only for that";
    if (is_long && (sparse || compute_capability != CARD_WITH_LONG_K))
        return "K = 96 (bit 31) needs sm_103a and a dense A";
    if (field(descriptor, 15, 1) && !plan->a_is_descriptor)
        return "an A in tensor memory cannot be transposed (bit 15)";

    const uint32_t stored_k = is_long ? LONG_K : STORED_BYTES * 8 / element_bits(multiplied_as(a)) << paired,
                   depth = is_long ? 3 : STORED_BYTES / LINE_BYTES, k = stored_k << sparse;
    *decoded = (struct mma_instruction){
        .product = {.a = multiplied_as(a),
                    .b = multiplied_as(b),
                    .c = d,
                    .d = d,
                    .k = k,
                    .scale_count = scale_count_of(keywords, stored_k),
                    .accumulation = accumulation_of(compute_capability, multiplied_as(a), k, true, sparse),
                    .saturate = field(descriptor, 3, 1)},
        .m = field(descriptor, 24, 5) * 16,
        .n = field(descriptor, 17, 6) * TILE,
        .a = {{a, depth, paired, field(descriptor, 13, 1) != field(descriptor, 14, 1), sparse},
              field(descriptor, 15, 1),
              field(descriptor, 29, 2)},
        .b = {{b, depth << sparse, paired, false, false}, field(descriptor, 16, 1), field(descriptor, 4, 2)},
        .selector = field(descriptor, 0, 2),
        .ue4m3_scales = scaled && !field(descriptor, 23, 1),
    };
    if (sparse && decoded->selector && element_bits(decoded->product.a) == 8)
        return "the sparsity selector (bits 0 and 1) must be 0 for factors of 8 bits or fewer";
    const char *fault = fault_in_shape(decoded, &plan->keywords);
    return fault || !scaled ? fault : fault_in_scales(decoded, keywords->kind);
}
