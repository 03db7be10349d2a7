/* An element of D is undefined if anything in its row of A or its column of B is, or what it adds to. */
#include "emu/isa/scalar/scalar.h"
#include "emu/isa/tcgen05/mma.h"
#include "emu/state/launch.h"

static struct cell_shadow *shadow_at(const struct mma *mma, const struct tensor_cells *cells, uint32_t lane,
                                     uint32_t column)
{
    return &tensor_memory_in(mma->by->warp, cells->rank)->shadows[cells->lane + lane][cells->column + column];
}

/* The first undefined term gives a sum its origin. Only the bits of the mask count. */
static void add_term(const struct mma *mma, struct cell_shadow *sum, struct cell_shadow term, uint32_t mask)
{
    const struct issuer *by = mma->by;
    if (!sum->bits && (term.bits & mask))
        *sum = by->warp->launch->definedness->multiply(by->warp, by->op, by->lane, term);
}

static void add_shared_line(const struct mma *mma, struct cell_shadow *sum,
                            struct matrix_block (*panels)[MOST_STORED_DEPTH], uint32_t line, uint32_t depth,
                            struct cell_shadow undefined)
{
    for (uint32_t i = 0; undefined.bits && i < depth * QUARTERS; i++) {
        uint32_t bits;
        memcpy(&bits, byte_of_line(panels[line / TILE], line % TILE, i * sizeof bits), sizeof bits);
        add_term(mma, sum, (struct cell_shadow){bits, undefined.origin}, UINT32_MAX);
    }
}

static void add_scales(const struct mma *mma, struct cell_shadow *sum, const struct mma_factor *factor,
                       const struct tensor_cells *cells, uint32_t line, uint32_t stride)
{
    const uint64_t mask = low_bits(8ull * mma->is.product.scale_count) << 8 * factor->first_scale;
    for (uint32_t i = 0; i < 2 && mask >> 32 * i; i++)
        add_term(mma, sum, *shadow_at(mma, cells, line % WARP_SIZE, line / WARP_SIZE + i * stride),
                 (uint32_t)(mask >> 32 * i));
}

static struct cell_shadow shadow_of_row(struct mma *mma, const struct mma_part *part, uint32_t row)
{
    struct cell_shadow sum = {0};
    add_shared_line(mma, &sum, mma->a[part->block], part->first_row + row, mma->is.a.form.depth,
                    mma->undefined_a);
    for (uint32_t column = 0; column < part->a.column_count; column++)
        add_term(mma, &sum, *shadow_at(mma, &part->a, row, column), UINT32_MAX);
    const uint32_t columns = part->metadata.column_count, half = row & TILE ? 0xffff0000 : 0xffff;
    for (uint32_t i = 0; columns && i < 2; i++)
        add_term(mma, &sum,
                 columns == 2 ? *shadow_at(mma, &part->metadata, row, i)
                              : *shadow_at(mma, &part->metadata, (row & ~TILE) + i * TILE, 0),
                 columns == 2 ? UINT32_MAX : half);
    add_scales(mma, &sum, &mma->is.a, &part->scales_a, row, scale_stride(mma->rows));
    return sum;
}

void follow_part(struct mma *mma, const struct mma_part *part)
{
    struct cell_shadow columns[MOST_B_PANELS * TILE] = {0};
    uint32_t any_column = 0;
    for (uint32_t n = 0; n < part->d.column_count; n++) {
        add_shared_line(mma, &columns[n], mma->b, part->first_column + n, mma->is.b.form.depth,
                        mma->undefined_b);
        add_scales(mma, &columns[n], &mma->is.b, &part->scales_b, n, scale_stride(part->d.column_count));
        any_column |= columns[n].bits;
    }
    const bool adds = mma->sources[MMA_ADDS_D],
               stays_defined = adds && !any_column && cells_are_defined(mma->by->warp, &part->d);
    const uint32_t mask = mma->is.product.d == ELEMENT_F16 ? UINT16_MAX : UINT32_MAX;
    EACH_LANE (row, ~disabled_rows(mma, part) & (uint32_t)low_bits(mma->part_rows)) {
        const struct cell_shadow of_row = shadow_of_row(mma, part, row);
        struct cell_shadow *d = shadow_at(mma, &part->d, row, 0);
        for (uint32_t n = 0; (of_row.bits || !stays_defined) && n < part->d.column_count; n++) {
            struct cell_shadow sum = of_row.bits ? of_row : columns[n];
            if (adds)
                add_term(mma, &sum, d[n], mask);
            d[n] = sum;
        }
    }
}
