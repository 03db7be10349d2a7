/* Where the numeric check's findings begin. From there they travel as undefined values do. */
#include <math.h>

#include "tools/init/state.h"

bool is_finite_in(const struct float_format *format, uint64_t bits)
{
    const uint64_t special = format->has_infinity ? exponent_mask(format) : sign_bit(format) - 1;
    return (bits & special) != special;
}

struct shadow born_not_finite(struct warp_shadow *s, const struct op *op, uint32_t lanes, enum ptx_type type,
                              uint64_t bits)
{
    const bool is_nan = isnan(float_decode(format_of(type), bits & low_bits(ptx_type_bits(type))));
    const bool is_half = type == PTX_F16 && !is_nan;
    const struct finding finding = {
        .kind = FINDING_NUMERIC,
        .severity = FINDING_WARNING,
        .message = is_nan ? "finite values give a NaN" : "finite values give an infinity",
        .detail = is_half ? "the result is in half precision, whose greatest number is 65504" : NULL};
    const uint32_t origin = origin_in_code(s, op, lanes, &finding);
    return origin ? (struct shadow){UINT32_MAX, origin | ORIGIN_NOT_FINITE} : (struct shadow){0};
}

struct shadow born_of_division(struct warp_shadow *s, const struct op *op, uint32_t lanes)
{
    static const struct finding finding = {.kind = FINDING_NUMERIC,
                                           .severity = FINDING_WARNING,
                                           .message = "integer division by zero",
                                           .detail = "a card does not trap, and the result is unspecified"};
    const uint32_t origin = origin_in_code(s, op, lanes, &finding);
    return computed_from((struct shadow){origin != 0, origin | ORIGIN_DIVISION});
}

/* In all formats of 16 bits or more, the exponent has at least these bits of the top half. */
bool holds_not_finite(uint32_t word, struct shadow shadow)
{
    const uint32_t exponent = 0x7c00, ones = word & shadow.bits;
    return (ones & exponent) == exponent || (ones >> 16 & exponent) == exponent;
}

/* Matrix products */

/* A double is judged by its upper word. */
static bool word_is_finite(enum element element, uint32_t word, uint32_t index)
{
    const struct float_format *format = element_format(element);
    const uint32_t bits = element_bits(element);
    if (bits == 64)
        return index % 2 == 0 || is_finite_in(format, (uint64_t)word << 32);
    bool finite = true;
    for (uint32_t shift = 0; shift < 32; shift += bits)
        finite &= is_finite_in(format, word >> shift);
    return finite;
}

static bool factor_is_finite(struct warp *warp, const struct op *op, enum matrix matrix)
{
    enum { WARP_ROWS = 16 };
    const struct mma_plan *plan = op->insn->plan.mma;
    const bool is_a = matrix == MATRIX_A;
    const struct fragment *fragment = is_a ? &plan->a : &plan->b;
    const struct shared_factor *shared = is_a ? &plan->shared_a : &plan->shared_b;
    const uint32_t source = is_a ? plan->a_at : plan->b_at;
    struct matrix_block blocks[MOST_B_PANELS * MOST_DEPTH];
    if (shared->used && !read_shared_blocks(warp, op, source, fragment, shared->transposed,
                                            is_a ? warp->index % WARPGROUP * WARP_ROWS : 0, blocks))
        return false;
    bool finite = true;
    for (uint32_t i = 0; i < (shared->used ? fragment->panels * fragment->depth : fragment->words); i++) {
        const uint32_t *words = shared->used ? blocks[i].words : source_row(warp, op, source + i);
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            finite &= word_is_finite(is_a ? plan->product.a : plan->product.b, words[lane], i);
    }
    return finite;
}

/* The lanes in which a word of D has stopped being finite. */
static uint32_t overflowing_lanes(const struct warp *warp, const struct op *op, const uint32_t *sums,
                                  uint32_t word)
{
    const struct mma_plan *plan = op->insn->plan.mma;
    const uint32_t *before = source_row(warp, op, word * plan->c.words / plan->d.words);
    uint32_t lanes = 0;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        lanes |= (uint32_t)(!word_is_finite(plan->product.d, sums[lane], word) &&
                            word_is_finite(plan->product.c, before[lane], word))
                 << lane;
    return lanes;
}

void check_product(struct warp_shadow *s, const struct op *op, const uint32_t (*results)[WARP_SIZE],
                   struct shadow (*shadows)[WARP_SIZE])
{
    const enum element element = op->insn->plan.mma->product.d;
    const enum ptx_type type = element == ELEMENT_F16 ? PTX_F16 : element == ELEMENT_F64 ? PTX_F64 : PTX_F32;
    struct shadow born = {0};
    for (uint32_t word = 0; !is_integer_element(element) && word < op->insn->result_count; word++) {
        const uint32_t lanes = overflowing_lanes(s->warp, op, results[word], word);
        if (lanes && !born.bits) {
            const uint32_t sum = results[word][first_lane(lanes)];
            const bool is_upper_half = type == PTX_F16 && is_finite_in(format_of(type), sum);
            if (!factor_is_finite(s->warp, op, MATRIX_A) || !factor_is_finite(s->warp, op, MATRIX_B))
                return;
            born = born_not_finite(s, op, lanes, type,
                                   type == PTX_F64 ? (uint64_t)sum << 32
                                   : is_upper_half ? sum >> 16
                                                   : sum);
        }
        EACH_LANE (lane, lanes)
            shadows[word][lane] = shadows[word][lane].bits ? shadows[word][lane] : born;
    }
}
