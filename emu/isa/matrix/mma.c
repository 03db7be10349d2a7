/* mma, wmma.mma and wgmma: gathers the fragments, multiplies, and deals out the result. */
#include <fenv.h>

#include "emu/isa/matrix/fragment.h"
#include "emu/isa/scalar/scalar.h"
#include "emu/isa/warp/effect.h"

enum { WARP_ROWS = 16 };

struct fragment fragment_of(enum matrix matrix, enum element element, uint32_t lines, uint32_t length)
{
    const uint32_t bits = element_bits(element), quarter = matrix == MATRIX_C ? 2 : (32 + bits - 1) / bits;
    return (struct fragment){.matrix = matrix,
                             .bits = bits,
                             .panels = lines / TILE,
                             .depth = length / (QUARTERS * quarter),
                             .quarter = quarter,
                             .words = lines * length * bits / (32 * WARP_SIZE)};
}

static const struct matrix_block *source_block(const struct warp *warp, const struct op *op, uint32_t source)
{
    return (const struct matrix_block *)source_row(warp, op, source);
}

static void find_panels(const struct warp *warp, const struct op *op, uint32_t source,
                        const struct fragment *fragment, struct panel *panels)
{
    for (uint32_t block = 0; block < fragment->panels * fragment->depth; block++) {
        const struct block_place place = place_of_block(fragment, block);
        panels[place.panel].blocks[place.along] = source_block(warp, op, source + block);
    }
}

static void point_panels_at(const struct matrix_block *blocks, const struct fragment *fragment,
                            struct panel *panels)
{
    for (uint32_t i = 0; i < fragment->panels; i++)
        for (uint32_t along = 0; along < fragment->depth; along++)
            panels[i].blocks[along] = blocks++;
}

/* Those of the upper or the lower half of a warp's 16 rows. */
static void read_positions(const struct mma_plan *plan, const uint32_t *metadata, uint32_t half,
                           uint64_t positions[TILE])
{
    const bool wide = plan->a.bits >= 16;
    for (size_t line = 0; line < TILE; line++) {
        const uint32_t *words =
            &metadata[line * QUARTERS + (size_t)plan->selector * plan->a.depth * (wide ? 1 : 2)];
        positions[line] = 0;
        for (size_t along = 0; along < plan->a.depth; along++)
            positions[line] |= wide ? (uint64_t)(uint16_t)(words[along] >> 16 * half) << 16 * along
                                    : (uint64_t)words[2 * along + half] << 32 * along;
    }
}

/* Room for the factors that are not used as they lie in registers. Those have two panels of A, and unless
 * they are in shared memory, one of B. */
struct staged_factors {
    struct matrix_block a[2 * MOST_DEPTH], b[MOST_B_PANELS * MOST_DEPTH];
    struct matrix_block prepared[2][MOST_DEPTH];
    struct matrix_block scales[3][MOST_SCALE_BLOCKS];
};

static bool find_a(struct warp *warp, const struct op *op, struct staged_factors *staged, struct panel *a)
{
    const struct mma_plan *plan = op->insn->plan.mma;
    if (!plan->shared_a.used)
        find_panels(warp, op, plan->a_at, &plan->a, a);
    else if (read_shared_blocks(warp, op, plan->a_at, &plan->a, plan->shared_a.transposed,
                                warp->index % WARPGROUP * WARP_ROWS, staged->a))
        point_panels_at(staged->a, &plan->a, a);
    else
        return false;
    for (uint32_t i = 0; needs_preparing(&plan->a_form) && i < 2; i++) {
        uint64_t positions[TILE];
        if (plan->a_form.sparse)
            read_positions(plan, source_row(warp, op, plan->metadata_at), i, positions);
        prepare_panel(&plan->a_form, positions, &a[i], staged->prepared[i]);
    }
    return true;
}

static bool find_b(struct warp *warp, const struct op *op, struct staged_factors *staged, struct panel *b)
{
    const struct mma_plan *plan = op->insn->plan.mma;
    if (!plan->shared_b.used) {
        find_panels(warp, op, plan->b_at, &plan->b, b);
        if (needs_preparing(&plan->b_form))
            prepare_panel(&plan->b_form, NULL, b, staged->b);
        return true;
    }
    point_panels_at(staged->b, &plan->b, b);
    return read_shared_blocks(warp, op, plan->b_at, &plan->b, plan->shared_b.transposed, 0, staged->b);
}

/* A quad of lanes has the scales of its line in each panel: in two of its lanes for A, and in one for B. */
static bool find_scales(struct warp *warp, const struct op *op, uint32_t source, uint32_t panel_count,
                        struct panel *panels, struct matrix_block (*room)[MOST_SCALE_BLOCKS])
{
    const struct mma_plan *plan = op->insn->plan.mma;
    const uint32_t count = plan->product.scale_count,
                   byte = (uint16_t)*source_row(warp, op, source + SCALE_BYTE),
                   thread = (uint16_t)*source_row(warp, op, source + SCALE_THREAD);
    if (byte % count || byte >= sizeof(uint32_t) || thread >= QUARTERS / panel_count)
        return fault_illegal(
            warp, op, 0, FINDING_TRAP,
            "scales are selected by {%u, %u}, not a multiple of %u below 4 and a thread below %u", byte,
            thread, count, QUARTERS / panel_count);
    const uint32_t *data = source_row(warp, op, source + SCALE_DATA);
    for (uint32_t i = 0; i < panel_count; i++) {
        for (uint32_t line = 0; line < TILE; line++)
            set_scales(room[i], line, data[line * QUARTERS + thread * panel_count + i] >> 8 * byte, count,
                       plan->ue4m3_scales);
        panels[i].scales = room[i];
    }
    return true;
}

bool run_mma(struct warp *warp, const struct op *op, multiplier *multiply)
{
    static const struct matrix_block zeros;
    const struct mma_plan *plan = op->insn->plan.mma;
    struct staged_factors staged;
    struct multiplication work;
    work.product = &plan->product;
    work.a_count = plan->a.panels;
    work.b_count = plan->b.panels;
    if (!require_whole_warp(warp, op) || !find_a(warp, op, &staged, work.a) ||
        !find_b(warp, op, &staged, work.b))
        return false;
    if (plan->product.scale_count &&
        (!find_scales(warp, op, plan->scales_at, 2, work.a, staged.scales) ||
         !find_scales(warp, op, plan->scales_at + SCALE_SOURCES, 1, work.b, &staged.scales[2])))
        return false;
    const bool adds = !plan->shared_b.used || (*source_row(warp, op, op->insn->source_count - 1u) & 1);
    for (uint32_t word = 0; word < plan->c.words; word++)
        work.c[word] = adds ? source_block(warp, op, word) : &zeros;
    multiply(&work);
    for (uint32_t word = 0; word < plan->d.words; word++)
        memcpy(result_row(warp, op, word), &work.d[word], ROW_BYTES);
    return true;
}

const struct op *exec_mma(struct warp *warp, const struct op *op)
{
    return run_mma(warp, op, multiply_tiles) ? op + 1 : NULL;
}

/* Element `n` of D in a lane: fused, in the order of k. */
static uint64_t double_dot(const struct warp *warp, const struct op *op, uint32_t n, uint32_t lane)
{
    const struct mma_plan *plan = op->insn->plan.mma;
    const struct ptx_instruction fused = {.opcode = OP_fma, .type = PTX_F64};
    const uint32_t line = lane / QUARTERS, column = lane % QUARTERS * 2 + n % 2;
    uint64_t sum = source_pair(warp, op, 2 * n, lane);
    for (uint32_t k = 0; k < plan->product.k; k++) {
        const uint32_t along = k / QUARTERS;
        const uint64_t a = source_pair(warp, op, plan->a_at + 2 * (along * plan->a.panels + n / 2),
                                       line * QUARTERS + k % QUARTERS),
                       b = source_pair(warp, op, plan->b_at + 2 * along, column * QUARTERS + k % QUARTERS);
        sum = eval_fma(&fused, (struct operands){.a = a, .b = b, .c = sum});
    }
    return sum;
}

const struct op *exec_mma_f64(struct warp *warp, const struct op *op)
{
    const struct mma_plan *plan = op->insn->plan.mma;
    if (!require_whole_warp(warp, op))
        return NULL;
    uint64_t sums[4][WARP_SIZE];
    const uint32_t words = plan->d.words;
    fesetround(host_rounding(plan->product.round));
    for (uint32_t word = 0; word < words; word += 2)
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            sums[word / 2][lane] = double_dot(warp, op, word / 2, lane);
    fesetround(FE_TONEAREST);
    for (uint32_t word = 0; word < words; word++)
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            result_row(warp, op, word)[lane] = (uint32_t)(sums[word / 2][lane] >> word % 2 * 32);
    return op + 1;
}

/* Volta's shape: four products, each shared by two quads of lanes that are 16 apart. */
enum { QUAD_PAIRS = 4, QUAD_FACTORS = 4 };

struct quad_pair {
    struct matrix_block a, b, sums[2];
};

static uint32_t half_in(const struct warp *warp, const struct op *op, uint32_t source, uint32_t lane,
                        uint32_t n)
{
    return source_row(warp, op, source + n / 2)[lane] >> n % 2 * 16 & UINT16_MAX;
}

static void place_quad_factor(struct matrix_block *block, uint32_t lane, uint32_t n, bool across,
                              uint32_t value)
{
    const uint32_t line = lane / 16 * 4 + (across ? n : lane % 4), k = across ? lane % 4 : n;
    block->words[line * QUARTERS + k / 2] |= value << k % 2 * 16;
}

/* Where in its pair's tile a lane's register `n` of C or D belongs. */
static uint32_t *quad_sum(struct quad_pair *pairs, const struct fragment *fragment, uint32_t lane, uint32_t n)
{
    struct matrix_block *sums = pairs[lane / 4 % QUAD_PAIRS].sums;
    if (fragment->bits == 16)
        return &sums->words[(lane / 16 * 4 + lane % 4) * QUARTERS + n];
    const uint32_t line = lane / 16 * 4 + (lane & 1) + (n & 2), column = (n & 5) + (lane & 2);
    return &sums[column % 2].words[line * QUARTERS + column / 2];
}

bool run_mma_quad(struct warp *warp, const struct op *op, multiplier *multiply)
{
    const struct mma_plan *plan = op->insn->plan.mma;
    if (!require_whole_warp(warp, op))
        return false;
    struct quad_pair pairs[QUAD_PAIRS] = {0};
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        struct quad_pair *own = &pairs[lane / 4 % QUAD_PAIRS];
        for (uint32_t n = 0; n < QUAD_FACTORS; n++) {
            place_quad_factor(&own->a, lane, n, plan->a_by_column, half_in(warp, op, plan->a_at, lane, n));
            place_quad_factor(&own->b, lane, n, plan->b_by_row, half_in(warp, op, plan->b_at, lane, n));
        }
        for (uint32_t n = 0; n < plan->c.words; n++)
            *quad_sum(pairs, &plan->c, lane, n) = source_row(warp, op, n)[lane];
    }
    struct multiplication work;
    work.product = &plan->product;
    work.a_count = work.b_count = 1;
    for (struct quad_pair *own = pairs; own < pairs + QUAD_PAIRS; own++) {
        work.a->blocks[0] = &own->a;
        work.b->blocks[0] = &own->b;
        work.c[0] = &own->sums[0];
        work.c[1] = &own->sums[1];
        multiply(&work);
        memcpy(own->sums, work.d, plan->d.bits / 16 * sizeof *work.d);
    }
    for (uint32_t n = 0; n < plan->d.words; n++)
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            result_row(warp, op, n)[lane] = *quad_sum(pairs, &plan->d, lane, n);
    return true;
}

const struct op *exec_mma_quad(struct warp *warp, const struct op *op)
{
    return run_mma_quad(warp, op, multiply_tiles) ? op + 1 : NULL;
}
