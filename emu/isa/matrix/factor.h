/* What is done to a factor between where it is stored and the product (product.h). */
#ifndef EMU_ISA_MATRIX_FACTOR_H
#define EMU_ISA_MATRIX_FACTOR_H

#include "emu/isa/matrix/product.h"

/* Elements of 6 bits are in the low bits of a byte, and those of 4 bits in its middle unless they are paired.
 */
struct factor_form {
    enum element element;
    uint32_t depth; /* blocks, as it is stored */
    bool paired;    /* two elements of e2m1 fill a byte */
    bool negated, sparse;
};

enum { E2M1_SHIFT = 2 };

static inline bool is_narrow_element(enum element element)
{
    return element >= ELEMENT_E2M3 && element <= ELEMENT_E2M1;
}
/* e4m3 holds every value of the narrower formats. */
static inline enum element multiplied_as(enum element element)
{
    return is_narrow_element(element) ? ELEMENT_E4M3 : element;
}

static inline bool needs_preparing(const struct factor_form *form)
{
    return is_narrow_element(form->element) || form->negated || form->sparse;
}

/* Widens, negates and expands a panel, as its form asks, into `room`. A sparse line keeps two of each four
 * units, and two bits of its `positions` for each say which. */
void prepare_panel(const struct factor_form *form, const uint64_t positions[TILE], struct panel *panel,
                   struct matrix_block room[MOST_DEPTH]);

/* Spreads 16 elements of 4 or 6 bits to the low bits of a byte each. */
void spread_elements(const uint8_t *packed, uint32_t bits, uint8_t spread[LINE_BYTES]);

enum { MOST_SCALE_BLOCKS = 2 };

/* For each line of a product, of which A has this many elements stored. */
static inline uint32_t scale_count_of(const struct matrix_keywords *keywords, uint32_t stored_k)
{
    enum { DEFAULT_BLOCK = 32 };
    if (keywords->kind < KIND_MXF8F6F4 || keywords->scale_count)
        return keywords->scale_count;
    return stored_k / (keywords->scale_block ? keywords->scale_block : DEFAULT_BLOCK);
}

/* Gives a line of a panel its scales, from the low bytes of `codes`: ue4m3, or else ue8m0. */
void set_scales(struct matrix_block scales[MOST_SCALE_BLOCKS], uint32_t line, uint64_t codes, uint32_t count,
                bool ue4m3);

/* A byte of a line, among consecutive blocks. */
static inline uint8_t *byte_of_line(struct matrix_block *blocks, size_t line, size_t byte)
{
    return (uint8_t *)&blocks[byte / LINE_BYTES] + line * LINE_BYTES + byte % LINE_BYTES;
}

#endif
