#include "emu/isa/matrix/product.h"

#include <math.h>

#include "emu/isa/scalar/scalar.h"

enum { MOST_FLOAT_TERMS = MOST_DEPTH * LINE_BYTES, DOUBLE_BIAS = 1023 };

uint32_t element_bits(enum element element)
{
    static const uint8_t bits[] = {16, 16, 32, 32, 64, 8, 8, 8, 8, 4, 8, 8, 4, 4, 1, 32};
    return bits[element];
}

const struct float_format *element_format(enum element element)
{
    static const uint8_t types[] = {PTX_F16,    PTX_BF16,   PTX_TF32,   PTX_F32,    PTX_F64,
                                    PTX_E4M3X2, PTX_E5M2X2, PTX_E2M3X2, PTX_E3M2X2, PTX_E2M1X2};
    return format_of(types[element]);
}

/* From Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores". They recorded sm_70, 80, 89, 90 and
 * 100; any other card gets the rule of its nearest relation. */
struct accumulation accumulation_of(uint32_t compute_capability, enum element a, uint32_t k,
                                    bool asynchronous, bool sparse)
{
    struct accumulation rule = compute_capability >= 90   ? (struct accumulation){16, 25, 23, false}
                               : compute_capability >= 75 ? (struct accumulation){8, 24, 23, false}
                                                          : (struct accumulation){4, 23, 23, false};
    if (a == ELEMENT_TF32)
        rule.step /= 2;
    if (a == ELEMENT_E4M3 || a == ELEMENT_E5M2) {
        if (compute_capability >= 90 && compute_capability < 120 && !asynchronous)
            return (struct accumulation){(uint32_t)min_u64(k / 2, 16), 25, 23, true};
        /* Nobody has published records of Blackwell's 8-bit units. They get the precision of its others. */
        rule = compute_capability >= 100 ? (struct accumulation){32, 25, 23, false}
                                         : (struct accumulation){asynchronous ? 32 : 16, 13, 13, false};
    }
    /* A sparse A is expanded, so half of a step's products are its zeros. */
    rule.step = (uint32_t)min_u64(rule.step << sparse, k);
    return rule;
}

/* A subnormal counts as having this exponent. */
static int32_t least_exponent(const struct product *product, enum element element)
{
    const bool widened = product->accumulation.through_f16 && element_bits(element) == 8;
    return 2 - (1 << (element_format(widened ? ELEMENT_F16 : element)->exponent_bits - 1));
}

static uint32_t word_at(const struct panel *panel, uint32_t line, uint32_t word)
{
    return panel->blocks[word / QUARTERS]->words[line * QUARTERS + word % QUARTERS];
}

static uint32_t element_at(const struct panel *panel, uint32_t line, uint32_t k, enum element element)
{
    const uint32_t bits = element_bits(element);
    return (uint32_t)(word_at(panel, line, k * bits / 32) >> k * bits % 32 & low_bits(bits));
}

/* Which k the product at this position in the order of accumulation has. */
static uint32_t term_at(const struct product *product, uint32_t position)
{
    const uint32_t half = product->k / 2;
    if (!product->accumulation.through_f16)
        return position;
    return position < half ? position / 2 * 4 + position % 2 : (position - half) / 2 * 4 + 2 + position % 2;
}

static double value_of(enum element element, uint32_t bits)
{
    const struct float_format *format = element_format(element);
    return float_decode(format, bits >> format->padding_bits << format->padding_bits);
}

struct term {
    double value;
    int32_t exponent;
};

/* A row of A or a column of B, in the order of accumulation. */
struct line {
    struct term at[MOST_FLOAT_TERMS];
};

/* No value here is a subnormal double. */
static struct term term_of(int32_t least, double value)
{
    const int32_t exponent = (int32_t)(bits_of_double(value) >> 52 & 0x7ff) - DOUBLE_BIAS;
    return (struct term){value, exponent > least ? exponent : least};
}

static double scale_at(const struct product *product, const struct panel *panel, uint32_t line, uint32_t k)
{
    const uint32_t index = k * product->scale_count / product->k;
    return product->scale_count
               ? float_from_bits(panel->scales[index / QUARTERS].words[line * QUARTERS + index % QUARTERS])
               : 1;
}

static void read_lines(const struct product *product, enum element element, const struct panel *panel,
                       struct line lines[TILE])
{
    const int32_t least = least_exponent(product, element);
    for (uint32_t line = 0; line < TILE; line++) {
        for (uint32_t n = 0; n < product->k; n++) {
            const struct term scale = term_of(INT16_MIN, scale_at(product, panel, line, n));
            const double value = value_of(element, element_at(panel, line, term_at(product, n), element));
            lines[line].at[n] = term_of(least + scale.exponent, value * scale.value);
        }
    }
}

static double add_aligned(const struct term *terms, uint32_t count, uint32_t fraction)
{
    int32_t largest = INT32_MIN;
    double sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        sum += terms[i].value;
        if (terms[i].value != 0 && terms[i].exponent > largest)
            largest = terms[i].exponent;
    }
    if (!isfinite(sum) || largest == INT32_MIN)
        return sum;
    const double scale = ldexp(1, (int32_t)fraction - largest);
    int64_t units = 0;
    for (uint32_t i = 0; i < count; i++)
        units += (int64_t)(terms[i].value * scale);
    return (double)units / scale;
}

static double to_nearest(enum element element, double value)
{
    return value_of(element, (uint32_t)float_encode(element_format(element), value, PTX_NEAREST_EVEN, false));
}

static double round_step(const struct product *product, double sum)
{
    if (sum_element(product) == ELEMENT_F16 || !(fabs(sum) < 0x1p128))
        return to_nearest(sum_element(product), sum);
    const uint32_t dropped = 23 - product->accumulation.result_bits;
    return float_from_bits(float_encode(format_of(PTX_F32), sum, PTX_TOWARD_ZERO, false) >> dropped
                                                                                                << dropped);
}

static uint32_t float_dot(const struct product *product, const struct line *a, const struct line *b,
                          uint32_t c)
{
    const struct accumulation *rule = &product->accumulation;
    double sum = rule->through_f16 ? 0 : value_of(product->c, c);
    for (uint32_t first = 0; first < product->k; first += rule->step) {
        struct term terms[MOST_FLOAT_TERMS + 1];
        for (uint32_t n = 0; n < rule->step; n++) {
            const struct term x = a->at[first + n], y = b->at[first + n];
            terms[n] = (struct term){x.value * y.value, x.exponent + y.exponent};
        }
        terms[rule->step] = term_of(least_exponent(product, sum_element(product)), sum);
        sum = round_step(product, add_aligned(terms, rule->step + 1, rule->fraction));
    }
    if (rule->through_f16)
        sum += value_of(product->c, c);
    return (uint32_t)float_encode(element_format(product->d), sum, PTX_NEAREST_EVEN, false);
}

static int64_t integer_at(const struct panel *panel, uint32_t line, uint32_t k, enum element element)
{
    return (int64_t)extend(element_at(panel, line, k, element), element_bits(element),
                           is_signed_element(element));
}

static uint32_t integer_dot(const struct product *product, const struct panel *a, uint32_t i,
                            const struct panel *b, uint32_t j, uint32_t c)
{
    int64_t sum = (int32_t)c;
    if (product->a == ELEMENT_B1) {
        for (uint32_t word = 0; word < product->k / 32; word++) {
            const uint32_t x = word_at(a, i, word), y = word_at(b, j, word);
            sum += __builtin_popcount(product->differing_bits ? x ^ y : x & y);
        }
    } else {
        for (uint32_t k = 0; k < product->k; k++)
            sum += integer_at(a, i, k, product->a) * integer_at(b, j, k, product->b);
    }
    if (product->saturate)
        sum = sum > INT32_MAX ? INT32_MAX : sum < INT32_MIN ? INT32_MIN : sum;
    return (uint32_t)sum;
}

void multiply_tile(struct multiplication *work, uint32_t i, uint32_t j)
{
    const struct product *product = work->product;
    const size_t tile = j * work->a_count + i;
    const bool integers = is_integer_element(product->a);
    struct line rows[TILE], columns[TILE];
    if (!integers) {
        read_lines(product, product->a, &work->a[i], rows);
        read_lines(product, product->b, &work->b[j], columns);
    }
    for (uint32_t lane = 0; lane < TILE * QUARTERS; lane++) {
        uint32_t sums[2];
        for (uint32_t odd = 0; odd < 2; odd++) {
            const uint32_t c = product->c == ELEMENT_F16 ? work->c[tile]->words[lane] >> 16 * odd & UINT16_MAX
                                                         : work->c[2 * tile + odd]->words[lane];
            const uint32_t line = lane / QUARTERS, column = lane % QUARTERS * 2 + odd;
            sums[odd] = integers ? integer_dot(product, &work->a[i], line, &work->b[j], column, c)
                                 : float_dot(product, &rows[line], &columns[column], c);
        }
        if (product->d == ELEMENT_F16) {
            work->d[tile].words[lane] = sums[0] | sums[1] << 16;
        } else {
            work->d[2 * tile].words[lane] = sums[0];
            work->d[2 * tile + 1].words[lane] = sums[1];
        }
    }
}

void multiply_tiles(struct multiplication *work)
{
    for (uint32_t j = 0; j < work->b_count; j++)
        for (uint32_t i = 0; i < work->a_count; i++)
            multiply_tile(work, i, j);
}
