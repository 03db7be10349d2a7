#include "emu/isa/matrix/factor.h"

#include <pthread.h>

#include "emu/isa/scalar/scalar.h"

enum { NARROW_FORMATS = ELEMENT_E2M1 - ELEMENT_E2M3 + 1, NARROW_CODES = 64 };

static uint8_t as_e4m3[NARROW_FORMATS][NARROW_CODES];
static float ue8m0_values[UINT8_MAX + 1], ue4m3_values[UINT8_MAX + 1];
static pthread_once_t tables_once = PTHREAD_ONCE_INIT;

static void fill_tables(void)
{
    const struct float_format *e4m3 = element_format(ELEMENT_E4M3);
    for (enum element element = ELEMENT_E2M3; element <= ELEMENT_E2M1; element++) {
        for (uint32_t code = 0; code < NARROW_CODES; code++) {
            const double value =
                float_decode(element_format(element), element == ELEMENT_E2M1 ? code >> E2M1_SHIFT : code);
            as_e4m3[element - ELEMENT_E2M3][code] =
                (uint8_t)float_encode(e4m3, value, PTX_NEAREST_EVEN, true);
        }
    }
    for (uint32_t code = 0; code <= UINT8_MAX; code++) {
        ue8m0_values[code] = (float)scale_value(code);
        ue4m3_values[code] = (float)float_decode(e4m3, code & INT8_MAX);
    }
}

void set_scales(struct matrix_block scales[MOST_SCALE_BLOCKS], uint32_t line, uint64_t codes, uint32_t count,
                bool ue4m3)
{
    pthread_once(&tables_once, fill_tables);
    for (uint32_t n = 0; n < count; n++, codes >>= 8)
        scales[n / QUARTERS].words[line * QUARTERS + n % QUARTERS] =
            bits_of_float((ue4m3 ? ue4m3_values : ue8m0_values)[(uint8_t)codes]);
}

void spread_elements(const uint8_t *packed, uint32_t bits, uint8_t spread[LINE_BYTES])
{
    for (size_t half = 0; half < 2; half++) {
        uint64_t elements = 0;
        memcpy(&elements, packed + half * bits, bits);
        for (size_t n = 0; n < LINE_BYTES / 2; n++, elements >>= bits)
            *spread++ = (uint8_t)(elements & low_bits(bits));
    }
}

static void widen_panel(const struct factor_form *form, const struct panel *panel, struct matrix_block *to)
{
    pthread_once(&tables_once, fill_tables);
    const uint8_t *table = as_e4m3[form->element - ELEMENT_E2M3];
    for (size_t along = 0; along < form->depth; along++) {
        const uint8_t *from = (const uint8_t *)panel->blocks[along];
        for (size_t line = 0; line < TILE; line++) {
            for (size_t byte = along * LINE_BYTES; byte < (along + 1) * LINE_BYTES; byte++, from++) {
                if (!form->paired) {
                    *byte_of_line(to, line, byte) = table[*from % NARROW_CODES];
                    continue;
                }
                uint8_t *pair = byte_of_line(to, line, 2 * byte);
                pair[0] = table[*from % 16 << E2M1_SHIFT];
                pair[1] = table[*from / 16 << E2M1_SHIFT];
            }
        }
    }
}

static void negate_blocks(struct matrix_block *blocks, uint32_t count, uint32_t bits)
{
    const uint32_t signs = (uint32_t)(UINT32_MAX / low_bits(bits)) << (bits - 1);
    for (uint32_t along = 0; along < count; along++)
        for (uint32_t word = 0; word < TILE * QUARTERS; word++)
            blocks[along].words[word] ^= signs;
}

static void expand_blocks(struct matrix_block *kept, uint32_t count, size_t unit,
                          const uint64_t positions[TILE], struct matrix_block *dense)
{
    memset(dense, 0, 2 * sizeof *dense * count);
    for (size_t line = 0; line < TILE; line++) {
        for (size_t n = 0; n * unit < (size_t)count * LINE_BYTES; n++) {
            const uint8_t *from = byte_of_line(kept, line, n * unit);
            uint8_t *to = byte_of_line(dense, line, (n / 2 * 4 + (positions[line] >> 2 * n) % 4) * unit);
            to[0] |= from[0];
            to[unit - 1] |= from[unit - 1];
        }
    }
}

void prepare_panel(const struct factor_form *form, const uint64_t positions[TILE], struct panel *panel,
                   struct matrix_block room[MOST_DEPTH])
{
    struct matrix_block kept[MOST_DEPTH / 2], *blocks = form->sparse ? kept : room;
    const uint32_t bits = element_bits(multiplied_as(form->element)), count = form->depth << form->paired;
    if (is_narrow_element(form->element))
        widen_panel(form, panel, blocks);
    else
        for (uint32_t along = 0; along < count; along++)
            blocks[along] = *panel->blocks[along];
    if (form->negated)
        negate_blocks(blocks, count, bits);
    if (form->sparse)
        expand_blocks(kept, count, bits >= 16 || form->paired ? 2 : 1, positions, room);
    for (uint32_t along = 0; along < count << form->sparse; along++)
        panel->blocks[along] = &room[along];
}
