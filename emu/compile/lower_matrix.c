/* The tensor cores' instructions. The lanes of the warp meet before each. */
#include "emu/compile/effects.h"
#include "emu/isa/matrix/fragment.h"
#include "emu/state/engine.h"
#include "models/model.h"

enum { WMMA_F16_WORDS = 8, WGMMA_WARP_ROWS = 16, LAST_TARGET_TO_CHECK_ALL_LANES = 75 };

static const struct emu_device *device_of(const struct lowering *l)
{
    return l->compiler->kernel->program->device;
}

static enum ptx_type register_type(const struct fragment *fragment)
{
    return fragment->bits == 64 ? PTX_B64 : PTX_B32;
}

static void add_fragment(struct lowering *l, struct sources *sources, uint32_t operand,
                         const struct fragment *fragment)
{
    const enum ptx_type type = register_type(fragment);
    add_vector(l, sources, operand_at(l, operand), type, fragment->words / words_in(type));
}

static void assign_fragment(struct lowering *l, const struct insn *insn, const struct fragment *fragment)
{
    const enum ptx_type type = register_type(fragment);
    assign_vector(l, operand_at(l, 0), insn->results, type, fragment->words / words_in(type));
}

/* wmma of f16 names only the types of D and C. */
static enum element factor_element(const struct matrix_keywords *keywords, enum matrix matrix)
{
    return keywords->type_count == 2 ? ELEMENT_F16 : keywords->types[1 + matrix];
}

static struct product product_of(const struct lowering *l, const struct matrix_keywords *keywords)
{
    const enum element *types = keywords->types;
    const bool warpgroup = keywords->type_count == 3;
    struct product product = {.d = types[0],
                              .a = multiplied_as(factor_element(keywords, MATRIX_A)),
                              .b = multiplied_as(factor_element(keywords, MATRIX_B)),
                              .c = warpgroup ? types[0] : types[keywords->type_count - 1],
                              .k = keywords->k,
                              .scale_count = scale_count_of(keywords, keywords->k >> keywords->sparse),
                              .saturate = ptx_has(&l->checked.instruction, M_SATFINITE),
                              .differing_bits = keywords->differing_bits,
                              .round = l->checked.instruction.modifiers.round};
    product.accumulation = accumulation_of(device_of(l)->model->compute_capability, product.a, product.k,
                                           warpgroup, keywords->sparse);
    return product;
}

static struct mma_plan plan_product(const struct lowering *l, const struct matrix_keywords *keywords)
{
    const bool sparse = keywords->sparse, paired = keywords->kind >= KIND_MXF4;
    const struct product product = product_of(l, keywords);
    const struct fragment a = fragment_of(MATRIX_A, paired ? ELEMENT_E2M1 : product.a, keywords->m,
                                          keywords->k >> sparse),
                          b = fragment_of(MATRIX_B, paired ? ELEMENT_E2M1 : product.b, keywords->n,
                                          keywords->k);
    return (struct mma_plan){
        .product = product,
        .a = a,
        .b = b,
        .c = fragment_of(MATRIX_C, product.c, keywords->m, keywords->n),
        .d = fragment_of(MATRIX_C, product.d, keywords->m, keywords->n),
        .a_form = {factor_element(keywords, MATRIX_A), a.depth, paired, .sparse = sparse},
        .b_form = {factor_element(keywords, MATRIX_B), b.depth, .paired = paired},
        .ue4m3_scales = keywords->ue4m3_scales,
        .a_by_column = keywords->by_column[0],
        .b_by_row = !keywords->by_column[1]};
}

static void add_scales(struct lowering *l, struct sources *sources, struct mma_plan *plan)
{
    plan->scales_at = sources->count;
    for (uint32_t operand = l->statement->operand_count - 4; operand < l->statement->operand_count;
         operand += 2) {
        add_vector(l, sources, operand_at(l, operand), PTX_B32, 1);
        add_vector(l, sources, operand_at(l, operand + 1), PTX_U16, 2);
    }
}

static void add_metadata(struct lowering *l, struct sources *sources, uint32_t operand, struct mma_plan *plan)
{
    /* Each quad of lanes holds the metadata of two rows, or of several alternatives for them. */
    const int32_t alternatives = (plan->a.bits >= 16 ? 4 : 2) / (int32_t)plan->a.depth;
    plan->metadata_at = sources->count;
    add_vector(l, sources, operand_at(l, operand), PTX_B32, 1);
    plan->selector = (uint32_t)immediate(l, operand_at(l, operand + 1), 0, alternatives - 1);
}

static void add_product(struct lowering *l, const struct sources *sources, const struct mma_plan *plan)
{
    struct insn *insn = add_effect(l, sources, plan->d.words);
    insn->plan.mma = KEPT(l, *plan);
    assign_fragment(l, insn, &plan->d);
}

void lower_mma(struct lowering *l)
{
    converge_warp(l);
    const struct matrix_keywords keywords = l->checked.keywords.matrix;
    struct mma_plan plan = plan_product(l, &keywords);
    const bool quad = l->checked.instruction.opcode == OP_mma_quad;
    if (keywords.type_count == 2)
        plan.a.words = plan.b.words = WMMA_F16_WORDS;
    if (quad) {
        plan.a.words = plan.b.words = 2;
        plan.c.words *= 4;
        plan.d.words *= 4;
    }
    struct sources sources = {0};
    add_fragment(l, &sources, 3, &plan.c);
    plan.a_at = sources.count;
    add_fragment(l, &sources, 1, &plan.a);
    plan.b_at = sources.count;
    add_fragment(l, &sources, 2, &plan.b);
    if (keywords.sparse)
        add_metadata(l, &sources, 4, &plan);
    if (plan.product.scale_count)
        add_scales(l, &sources, &plan);
    add_product(l, &sources, &plan);
}

static bool is_negation(struct lowering *l, uint32_t operand)
{
    const int32_t scale = immediate(l, operand_at(l, operand), -1, 1);
    if (!scale)
        lowering_error(l, operand_at(l, operand)->span, "expected 1 or -1");
    return scale < 0;
}

/* The constants from operand `first` on: two signs, then whether each factor in memory is transposed. */
static void read_wgmma_flags(struct lowering *l, uint32_t first, struct mma_plan *plan)
{
    const uint32_t count = l->statement->operand_count;
    if (!is_integer_element(plan->product.a))
        plan->a_form.negated = is_negation(l, first) != is_negation(l, first + 1);
    if (plan->a.bits != 16)
        return;
    if (count != first + 3 + plan->shared_a.used)
        lowering_error(l, l->statement->span, "expected one transpose flag for each descriptor");
    plan->shared_a.transposed = plan->shared_a.used && immediate(l, operand_at(l, count - 2), 0, 1);
    plan->shared_b.transposed = immediate(l, operand_at(l, count - 1), 0, 1);
}

void lower_wgmma(struct lowering *l)
{
    converge_warp(l);
    struct matrix_keywords keywords = l->checked.keywords.matrix;
    if (!keywords.n || keywords.n % TILE || keywords.n > MOST_B_PANELS * TILE) {
        lowering_error(l, l->statement->span, "the shape's n must be a multiple of 8, at most 256");
        return;
    }
    keywords.m = WGMMA_WARP_ROWS;
    struct mma_plan plan = plan_product(l, &keywords);
    plan.shared_a.used = operand_at(l, 1)->kind != PTX_OPERAND_VECTOR;
    plan.shared_b.used = true;
    struct sources sources = {0};
    add_fragment(l, &sources, 0, &plan.c);
    plan.a_at = sources.count;
    if (plan.shared_a.used)
        add_vector(l, &sources, operand_at(l, 1), PTX_B64, 1);
    else
        add_fragment(l, &sources, 1, &plan.a);
    plan.b_at = sources.count;
    add_pair(&sources, source(l, 2));
    if (keywords.sparse)
        add_metadata(l, &sources, 3, &plan);
    const uint32_t scale_d = keywords.sparse ? 5 : 3;
    add_word(&sources, source(l, scale_d).at[0]);
    read_wgmma_flags(l, scale_d + 1, &plan);
    add_product(l, &sources, &plan);
}

static struct sources move_sources(struct lowering *l, bool loading, struct value *stride)
{
    struct sources sources = {0};
    add_pair(&sources, generic_address(l, operand_at(l, loading), l->checked.instruction.modifiers.space));
    add_word(&sources, stride);
    return sources;
}

void lower_wmma_move(struct lowering *l)
{
    converge_warp(l);
    const bool loading = l->checked.instruction.opcode == OP_wmma_load;
    const struct matrix_keywords keywords = l->checked.keywords.matrix;
    const enum matrix matrix = keywords.role;
    const uint32_t lines = matrix == MATRIX_B ? keywords.n : keywords.m,
                   length = matrix == MATRIX_C ? keywords.n : keywords.k;
    const bool by_lines = keywords.by_column[0] == (matrix == MATRIX_B);
    const uint32_t run_length = by_lines ? length : lines;
    struct wmma_plan plan = {.fragment = fragment_of(matrix, keywords.types[0], lines, length),
                             .lines_are_contiguous = by_lines,
                             .run_count = by_lines ? lines : length,
                             .run_bytes = run_length * element_bits(keywords.types[0]) / 8};
    if (matrix != MATRIX_C && keywords.types[0] == ELEMENT_F16)
        plan.fragment.words = WMMA_F16_WORDS;
    struct sources sources = move_sources(
        l, loading, l->statement->operand_count > 2 ? source(l, 2).at[0] : literal(l, run_length));
    if (!loading)
        add_fragment(l, &sources, 1, &plan.fragment);
    struct insn *insn = add_effect(l, &sources, loading ? plan.fragment.words : 0);
    insn->plan.wmma = KEPT(l, plan);
    if (loading)
        assign_fragment(l, insn, &plan.fragment);
}

void lower_matrix_rows(struct lowering *l)
{
    converge_warp(l);
    const bool loading = l->checked.instruction.opcode == OP_ldmatrix;
    const struct matrix_keywords *keywords = &l->checked.keywords.matrix;
    const struct ldmatrix_plan plan = {
        .count = keywords->m == 2 * TILE ? 2 * keywords->count : keywords->count,
        .transposed = keywords->transposed,
        .of_bytes = l->checked.instruction.type != PTX_B16,
        .packed_bits = keywords->packed_bits,
        .checks_all_lanes = device_of(l)->model->compute_capability <= LAST_TARGET_TO_CHECK_ALL_LANES};
    struct sources sources = move_sources(l, loading, literal(l, 0));
    if (!loading)
        add_vector(l, &sources, operand_at(l, 1), PTX_B32, plan.count);
    struct insn *insn = add_effect(l, &sources, loading ? plan.count : 0);
    insn->plan.ldmatrix = KEPT(l, plan);
    if (loading)
        assign_vector(l, operand_at(l, 0), insn->results, PTX_B32, plan.count);
}

void lower_movmatrix(struct lowering *l)
{
    converge_warp(l);
    struct sources sources = {0};
    add_word(&sources, source(l, 1).at[0]);
    assign_vector(l, operand_at(l, 0), add_effect(l, &sources, 1)->results, PTX_B32, 1);
}

/* A product is complete as soon as it is issued, so nothing is left to wait for but the lanes. */
void lower_wgmma_fence(struct lowering *l) { converge_warp(l); }

void lower_wgmma_group(struct lowering *l)
{
    converge_warp(l);
    lower_ordering(l);
}
