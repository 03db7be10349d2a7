/* tcgen05.mma. Each quarter of a block's lanes works out its own part of D, and finds in those same lanes
 * whatever else it needs from tensor memory. */
#include "emu/isa/tcgen05/mma.h"

#include <math.h>

#include "emu/isa/scalar/scalar.h"
#include "emu/state/cluster.h"
#include "emu/state/launch.h"
#include "models/model.h"

_Static_assert((int)MMA_SOURCES <= (int)MOST_OPERATION_WORDS, "an operation keeps all its sources");

enum { PANELS_AT_ONCE = MOST_SUM_WORDS / 2 / MOST_A_PANELS };
/* CUTLASS keeps the byte of a scale in the top of its address. */
enum { SCALE_ADDRESS_MASK = (1 << 30) - 1 };

static const char *decode(struct mma *mma, const struct issuer *by, const struct tensor_operation *operation)
{
    mma->by = by;
    mma->undefined_a = mma->undefined_b = (struct cell_shadow){0};
    mma->sources = operation->sources;
    mma->plan = operation->insn->plan.tcgen05;
    const struct ptx_keywords *keywords = &mma->plan->keywords;
    const char *fault = decode_mma_instruction(mma->sources[MMA_INSTRUCTION], mma->plan,
                                               by->warp->launch->device->model->compute_capability, &mma->is);
    if (fault)
        return fault;
    mma->first_rank = first_rank_of(by->warp, mma->plan);
    mma->blocks = keywords->cta_group;
    mma->rows = mma->is.m / mma->blocks;
    const bool splits_columns =
        keywords->tcgen05.weight_stationary || (mma->blocks == 2 && !keywords->matrix.sparse);
    mma->part_count = splits_columns ? TENSOR_LANES / mma->rows : 1;
    mma->part_rows = mma->rows * mma->part_count / WARPGROUP;
    return NULL;
}

static uint64_t source_words(const struct mma *mma, uint32_t source)
{
    return (uint64_t)mma->sources[source + 1] << 32 | mma->sources[source];
}

static struct shared_matrix matrix_of(const struct mma_factor *factor, const char *name, uint64_t descriptor,
                                      uint32_t rank)
{
    const enum element element = factor->form.element;
    const bool is_padded = is_narrow_element(element) && !factor->form.paired;
    return (struct shared_matrix){.name = name,
                                  .descriptor = descriptor,
                                  .rank = rank,
                                  .line_bytes = factor->form.depth * LINE_BYTES,
                                  .element_bytes = element_bits(multiplied_as(element)) / 8,
                                  .packed_bits = !is_padded                ? 0
                                                 : element == ELEMENT_E2M1 ? 4
                                                                           : 6,
                                  .transposed = factor->transposed};
}

/* The descriptor of zero columns, which .ws may have. */
enum { FIRST_SPANS_AT = 32, HAS_ZEROS_AT = 39, ZERO_SPAN_AT = 40, USED_SPAN_AT = 48, COLUMN_SHIFT_AT = 56 };

static void clear_zero_columns(struct mma *mma)
{
    const uint64_t mask = source_words(mma, MMA_ZERO_COLUMNS);
    const uint32_t zeros = (uint8_t)(mask >> ZERO_SPAN_AT) + 1u, used = (uint8_t)(mask >> USED_SPAN_AT) + 1u,
                   width = mma->is.n / mma->part_count;
    for (uint32_t n = 0; (mask >> HAS_ZEROS_AT & 1) && n < mma->is.n; n++) {
        const uint32_t part = n / width, skipped = (uint8_t)(mask >> 8 * part) +
                                                   (mask >> (FIRST_SPANS_AT + part) & 1 ? used : 0);
        for (size_t along = 0; (n % width + skipped) % (used + zeros) >= used && along < mma->is.b.form.depth;
             along++)
            memset(byte_of_line(mma->b[n / TILE], n % TILE, along * LINE_BYTES), 0, LINE_BYTES);
    }
}

/* Each block of a pair has its own rows of A, and half of the columns of B. */
static bool read_shared_factors(struct mma *mma)
{
    for (uint32_t block = 0; block < mma->blocks; block++) {
        struct shared_matrix a = matrix_of(&mma->is.a, "A", source_words(mma, MMA_A),
                                           mma->first_rank + block),
                             b = matrix_of(&mma->is.b, "B", source_words(mma, MMA_B), a.rank);
        a.undefined = &mma->undefined_a;
        b.undefined = &mma->undefined_b;
        a.line_count = mma->rows;
        b.line_count = mma->is.n / mma->blocks;
        b.first_line = source_words(mma, MMA_ZERO_COLUMNS) >> COLUMN_SHIFT_AT & 63;
        if ((mma->plan->a_is_descriptor && !read_shared_matrix(mma->by, &a, mma->a[block], 0)) ||
            !read_shared_matrix(mma->by, &b, mma->b, block * b.line_count))
            return false;
    }
    clear_zero_columns(mma);
    return true;
}

static uint32_t scale_columns(const struct mma *mma, const struct mma_factor *factor, uint32_t lines,
                              uint32_t stride)
{
    const bool runs_on = factor->first_scale + mma->is.product.scale_count > sizeof(uint32_t);
    return (lines + WARP_SIZE - 1) / WARP_SIZE + (runs_on ? stride : 0);
}

static struct tensor_cells cells_at(const struct mma *mma, const struct mma_part *part, uint32_t address,
                                    uint32_t columns)
{
    return (struct tensor_cells){mma->first_rank + part->block,
                                 lane_of_address(address) + part->quarter * WARP_SIZE, mma->part_rows,
                                 column_of_address(address), columns};
}

static struct mma_part part_of(const struct mma *mma, uint32_t block, uint32_t quarter)
{
    const struct mma_instruction *is = &mma->is;
    const uint32_t row_parts = WARPGROUP / mma->part_count, columns = is->n / mma->part_count;
    struct mma_part part = {.block = block,
                            .quarter = quarter,
                            .first_row = quarter % row_parts * mma->part_rows,
                            .first_column = quarter / row_parts * columns};
    part.d = cells_at(mma, &part, mma->sources[MMA_D], columns);
    if (!mma->plan->a_is_descriptor)
        part.a = cells_at(mma, &part, mma->sources[MMA_A], is->a.form.depth * QUARTERS);
    if (is->a.form.sparse)
        part.metadata = cells_at(mma, &part, mma->sources[MMA_METADATA] + is->selector,
                                 element_bits(is->product.a) == 8 ? 2 : 1);
    if (is->product.scale_count) {
        part.scales_a = cells_at(
            mma, &part, (mma->sources[MMA_SCALES_A] & SCALE_ADDRESS_MASK) + part.first_row / WARP_SIZE,
            scale_columns(mma, &is->a, WARP_SIZE, scale_stride(mma->rows)));
        part.scales_b = cells_at(mma, &part, mma->sources[MMA_SCALES_B] & SCALE_ADDRESS_MASK,
                                 scale_columns(mma, &is->b, columns, scale_stride(columns)));
    }
    return part;
}

static bool check_part(const struct mma *mma, const struct mma_part *part)
{
    const struct {
        const struct tensor_cells *cells;
        enum intent intent;
        const char *name;
    } operands[] = {
        {&part->a, mma->plan->keywords.tcgen05.shifts_a ? INTENT_ATOMIC : INTENT_READ, "A"},
        {&part->metadata, INTENT_READ, "the metadata"},
        {&part->scales_a, INTENT_READ, "the matrix of A's scales"},
        {&part->scales_b, INTENT_READ, "the matrix of B's scales"},
        {&part->d, mma->sources[MMA_ADDS_D] ? INTENT_ATOMIC : INTENT_WRITE, "D"},
    };
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        const struct tensor_cells *cells = operands[i].cells;
        if (!cells->column_count)
            continue;
        const uint32_t lane = cells->lane - part->quarter * WARP_SIZE;
        if (lane % mma->part_rows || lane >= WARP_SIZE ||
            cells->lane != part->d.lane % WARP_SIZE + part->quarter * WARP_SIZE)
            return refuse_issue(mma->by, FINDING_MISALIGNED, "misaligned address in tensor memory",
                                "%s starts in lane %u, but %s", operands[i].name, lane,
                                mma->part_rows == WARP_SIZE
                                    ? "this shape starts in lane 0"
                                    : "all operands of this shape start in lane 0, or all in lane 16");
        if (!reach_cells(mma->by, cells, operands[i].intent, operands[i].name))
            return false;
    }
    return true;
}

static bool check_mma(const struct issuer *by, const struct tensor_operation *operation)
{
    struct mma mma;
    const char *fault = decode(&mma, by, operation);
    if (fault)
        return refuse_issue(by, FINDING_TRAP, "malformed instruction descriptor", "it is 0x%08x, but %s",
                            operation->sources[MMA_INSTRUCTION], fault);
    for (uint32_t i = 0; i < mma.blocks * WARPGROUP; i++) {
        const struct mma_part part = part_of(&mma, i / WARPGROUP, i % WARPGROUP);
        if (!check_part(&mma, &part))
            return false;
    }
    if (!read_shared_factors(&mma))
        return false;
    for (uint32_t i = 0; by->warp->marks && i < mma.blocks * WARPGROUP; i++) {
        const struct mma_part part = part_of(&mma, i / WARPGROUP, i % WARPGROUP);
        follow_part(&mma, &part);
    }
    for (uint32_t i = 0; mma.plan->keywords.tcgen05.shifts_a && i < mma.blocks; i++)
        shift_shadows(by->warp, mma.first_rank + i, column_of_address(mma.sources[MMA_A]));
    return true;
}

static uint32_t *cell_at(const struct mma *mma, const struct tensor_cells *cells, uint32_t lane,
                         uint32_t column)
{
    const struct cluster *cluster = mma->by->warp->block->member->cluster;
    return &cluster->members[cells->rank].tensor_memory->cells[cells->lane + lane][cells->column + column];
}

/* A factor of bytes has each row's metadata in its lane. A wider one has half of it there and half eight
 * lanes on, beside that of the row which is eight away. */
static uint64_t positions_in_row(const struct mma *mma, const struct tensor_cells *metadata, uint32_t row)
{
    if (metadata->column_count == 2)
        return (uint64_t)*cell_at(mma, metadata, row, 1) << 32 | *cell_at(mma, metadata, row, 0);
    const uint32_t shift = row & TILE ? 16 : 0;
    return (uint16_t)(*cell_at(mma, metadata, row & ~TILE, 0) >> shift) |
           *cell_at(mma, metadata, row | TILE, 0) >> shift << 16;
}

/* Room for a panel that is not used as it was read. */
struct staged_panel {
    struct matrix_block prepared[MOST_DEPTH], scales[MOST_SCALE_BLOCKS];
};

static void read_scales(const struct mma *mma, const struct mma_factor *factor,
                        const struct tensor_cells *cells, uint32_t first_line, uint32_t stride,
                        struct staged_panel *room)
{
    const uint32_t count = mma->is.product.scale_count;
    for (uint32_t i = 0, line = first_line; count && i < TILE; i++, line++) {
        const uint32_t *cell = cell_at(mma, cells, line % WARP_SIZE, line / WARP_SIZE);
        const uint64_t codes =
            cell[0] | (factor->first_scale + count > sizeof *cell ? (uint64_t)cell[stride] << 32 : 0);
        set_scales(room->scales, i, codes >> 8 * factor->first_scale, count, mma->is.ue4m3_scales);
    }
}

static void make_panel(const struct factor_form *form, const struct matrix_block *stored,
                       const uint64_t *positions, struct staged_panel *room, struct panel *panel)
{
    for (uint32_t along = 0; along < form->depth; along++)
        panel->blocks[along] = &stored[along];
    panel->scales = room->scales;
    if (needs_preparing(form))
        prepare_panel(form, positions, panel, room->prepared);
}

static void find_a(struct mma *mma, const struct mma_part *part, struct staged_panel *room,
                   struct panel *panels)
{
    const struct mma_factor *a = &mma->is.a;
    for (uint32_t i = 0; i < mma->part_rows / TILE; i++) {
        struct matrix_block *stored = mma->a[part->block][part->first_row / TILE + i];
        uint64_t positions[TILE];
        for (uint32_t line = 0; line < TILE; line++) {
            for (uint32_t column = 0; column < part->a.column_count; column += QUARTERS)
                memcpy(byte_of_line(stored, line, column * sizeof(uint32_t)),
                       cell_at(mma, &part->a, i * TILE + line, column), LINE_BYTES);
            if (a->form.sparse)
                positions[line] = positions_in_row(mma, &part->metadata, i * TILE + line);
        }
        read_scales(mma, a, &part->scales_a, i * TILE, scale_stride(mma->rows), &room[i]);
        make_panel(&a->form, stored, positions, &room[i], &panels[i]);
    }
}

static uint32_t scaled_down(enum element element, uint32_t bits, uint32_t shift)
{
    const struct float_format *format = element_format(element);
    return (uint32_t)float_encode(format, ldexp(float_decode(format, bits), -(int)shift), PTX_NEAREST_EVEN,
                                  false);
}

/* A cell has one element of D, whatever its type. */
static void load_tile(const struct mma *mma, const uint32_t *corner, struct matrix_block *tile)
{
    const bool halves = mma->is.product.d == ELEMENT_F16;
    for (size_t line = 0; line < TILE; line++) {
        uint32_t row[TILE];
        memcpy(row, &corner[line * TENSOR_COLUMNS], sizeof row);
        for (size_t i = 0; mma->plan->d_shift && i < TILE; i++)
            row[i] = scaled_down(mma->is.product.d, row[i], mma->plan->d_shift);
        for (size_t i = 0; halves && i < QUARTERS; i++)
            tile->words[line * QUARTERS + i] = (uint16_t)row[2 * i] | row[2 * i + 1] << 16;
        for (size_t i = 0; !halves && i < QUARTERS; i++) {
            tile[0].words[line * QUARTERS + i] = row[2 * i];
            tile[1].words[line * QUARTERS + i] = row[2 * i + 1];
        }
    }
}

static void store_tile(const struct mma *mma, const struct matrix_block *tile, uint32_t disabled,
                       uint32_t *corner)
{
    const bool halves = mma->is.product.d == ELEMENT_F16;
    EACH_LANE (line, (uint8_t)~disabled) {
        uint32_t row[TILE];
        for (size_t i = 0, word = (size_t)line * QUARTERS; i < QUARTERS; i++, word++) {
            row[2 * i] = halves ? (uint16_t)tile->words[word] : tile[0].words[word];
            row[2 * i + 1] = halves ? tile->words[word] >> 16 : tile[1].words[word];
        }
        memcpy(&corner[(size_t)line * TENSOR_COLUMNS], row, sizeof row);
    }
}

/* For the panels that `work` has, the first of B's being at this column of the part. */
static void multiply_into(const struct mma *mma, const struct mma_part *part, uint32_t column,
                          struct multiplication *work, multiplier *multiply)
{
    static const struct matrix_block zeros;
    struct matrix_block c[MOST_SUM_WORDS];
    const size_t each = mma->is.product.d == ELEMENT_F16 ? 1 : 2;
    const uint32_t tiles = work->a_count * work->b_count, adds = mma->sources[MMA_ADDS_D],
                   disabled = disabled_rows(mma, part);
    for (size_t i = 0; i < tiles * each; i++)
        work->c[i] = adds ? &c[i] : &zeros;
    for (uint32_t j = 0, tile = 0; adds && j < work->b_count; j++)
        for (uint32_t i = 0; i < work->a_count; i++, tile++)
            load_tile(mma, cell_at(mma, &part->d, i * TILE, column + j * TILE), &c[tile * each]);
    multiply(work);
    for (uint32_t j = 0, tile = 0; j < work->b_count; j++)
        for (uint32_t i = 0; i < work->a_count; i++, tile++)
            store_tile(mma, &work->d[tile * each], disabled >> i * TILE,
                       cell_at(mma, &part->d, i * TILE, column + j * TILE));
}

static void multiply_part(struct mma *mma, const struct mma_part *part, multiplier *multiply)
{
    struct staged_panel a[MOST_A_PANELS], b[PANELS_AT_ONCE];
    struct multiplication work;
    work.product = &mma->is.product;
    work.a_count = mma->part_rows / TILE;
    find_a(mma, part, a, work.a);
    for (uint32_t column = 0; column < part->d.column_count; column += work.b_count * TILE) {
        work.b_count = (uint32_t)min_u64((part->d.column_count - column) / TILE, PANELS_AT_ONCE);
        for (uint32_t j = 0; j < work.b_count; j++) {
            read_scales(mma, &mma->is.b, &part->scales_b, column + j * TILE,
                        scale_stride(part->d.column_count), &b[j]);
            make_panel(&mma->is.b.form, mma->b[(part->first_column + column) / TILE + j], NULL, &b[j],
                       &work.b[j]);
        }
        multiply_into(mma, part, column, &work, multiply);
    }
}

static void carry_out_mma(const struct tensor_operation *operation)
{
    const struct issuer by = {operation->warp, NULL, operation->lane};
    struct mma mma;
    if (decode(&mma, &by, operation) || !read_shared_factors(&mma))
        return;
    for (uint32_t block = 0; block < mma.blocks; block++) {
        for (uint32_t quarter = 0; quarter < WARPGROUP; quarter++) {
            const struct mma_part part = part_of(&mma, block, quarter);
            multiply_part(&mma, &part, operation->multiply);
        }
        if (mma.plan->keywords.tcgen05.shifts_a)
            shift_rows(tensor_memory_in(by.warp, mma.first_rank + block),
                       column_of_address(mma.sources[MMA_A]));
    }
}

const struct op *issue_tcgen05_mma(struct warp *warp, const struct op *op, multiplier *multiply)
{
    return issue_operations(warp, op, check_mma, carry_out_mma, multiply);
}

const struct op *exec_tcgen05_mma(struct warp *warp, const struct op *op)
{
    return issue_tcgen05_mma(warp, op, multiply_tiles);
}
