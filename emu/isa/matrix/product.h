/* The arithmetic of the tensor cores, on 8x8 tiles.
 *
 * Floating-point products are exact. A step takes several of them and the running sum, cuts each toward zero
 * at a fixed distance below the largest exponent among them, adds them exactly and rounds once. */
#ifndef EMU_ISA_MATRIX_PRODUCT_H
#define EMU_ISA_MATRIX_PRODUCT_H

#include "ptx_parser/float_format.h"
#include "ptx_parser/keywords.h"

uint32_t element_bits(enum element element);
const struct float_format *element_format(enum element element);
static inline bool is_integer_element(enum element element) { return element >= ELEMENT_S8; }
static inline bool is_signed_element(enum element element)
{
    return element == ELEMENT_S8 || element == ELEMENT_S4;
}

enum { TILE = 8, QUARTERS = 4, LINE_BYTES = 16 };
enum { MOST_DEPTH = 8, MOST_TERMS = 128, MOST_A_PANELS = 4, MOST_B_PANELS = 32, MOST_SUM_WORDS = 128 };

/* One register of all lanes. Of a factor, that is LINE_BYTES of each of eight lines in turn. */
struct matrix_block {
    _Alignas(32) uint32_t words[TILE * QUARTERS];
};

/* Eight rows of A, or eight columns of B, as blocks along k. */
struct panel {
    const struct matrix_block *blocks[MOST_DEPTH];
    const struct matrix_block
        *scales; /* if the product has any: those of each line, as f32, in blocks likewise */
};

struct accumulation {
    uint32_t step;        /* products */
    uint32_t fraction;    /* bits that are kept below the largest exponent */
    uint32_t result_bits; /* of an f32 result's fraction */
    /* Cards without 8-bit units widen to f16, take the even pairs and then the odd ones, and add C last. */
    bool through_f16;
};

/* Factors of 4 or 6 bits come as e4m3 (factor.h). */
struct product {
    enum element a, b, c, d;
    uint32_t k;
    uint32_t scale_count; /* for each line, each over an equal part of k; or 0 */
    struct accumulation accumulation;
    bool saturate, differing_bits; /* .satfinite, and .xor rather than .and */
    enum ptx_round round;          /* of f64 */
};

struct accumulation accumulation_of(uint32_t compute_capability, enum element a, uint32_t k,
                                    bool asynchronous, bool sparse);

/* The running sum is f16 only if both C and D are. */
static inline enum element sum_element(const struct product *product)
{
    return product->c == product->d ? product->d : ELEMENT_F32;
}

/* Tile j * a_count + i of D is that of C, plus a[i] x b[j]. A tile is two blocks, of its even and of its odd
 * columns; or if it is of f16, one block of pairs. */
struct multiplication {
    const struct product *product;
    uint32_t a_count, b_count;
    struct panel a[MOST_A_PANELS], b[MOST_B_PANELS];
    const struct matrix_block *c[MOST_SUM_WORDS];
    struct matrix_block d[MOST_SUM_WORDS];
};

/* All give the same bits. */
typedef void multiplier(struct multiplication *work);

/* The plain meaning. */
multiplier multiply_tiles;
void multiply_tile(struct multiplication *work, uint32_t i, uint32_t j);

#endif
