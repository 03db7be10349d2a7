/* Moves fragments to and from memory: ldmatrix, stmatrix, movmatrix, wmma.load and wmma.store. */
#include "emu/isa/matrix/fragment.h"
#include "emu/isa/warp/effect.h"
#include "emu/memory/access.h"
#include "emu/memory/marked_memory.h"
#include "emu/state/observer.h"

enum { MOST_RUNS = 32 };

void transpose_block(struct matrix_block *block)
{
    uint16_t given[TILE][TILE], turned[TILE][TILE];
    memcpy(given, block, sizeof given);
    for (uint32_t i = 0; i < TILE; i++)
        for (uint32_t j = 0; j < TILE; j++)
            turned[j][i] = given[i][j];
    memcpy(block, turned, sizeof turned);
}

static void copy_block(void *to, const void *from, bool transposed)
{
    memmove(to, from, ROW_BYTES);
    if (transposed)
        transpose_block(to);
}

static bool reach_lines(struct warp *warp, const struct op *op, enum intent intent, uint8_t *lines[WARP_SIZE])
{
    const struct ldmatrix_plan *plan = op->insn->plan.ldmatrix;
    const uint32_t size = plan->packed_bits ? LINE_BYTES * plan->packed_bits / 8 : LINE_BYTES;
    if (!require_whole_warp(warp, op))
        return false;
    for (uint32_t lane = 0; lane < (plan->checks_all_lanes ? WARP_SIZE : plan->count * TILE); lane++) {
        const struct extent line = {source_pair(warp, op, MOVE_ADDRESS, lane), size, LINE_BYTES, intent,
                                    PTX_SHARED};
        if (!(lines[lane] = reach_extent(warp, op, lane, &line)))
            return false;
    }
    return true;
}

static void load_bytes(struct warp *warp, const struct op *op, uint8_t *const lines[WARP_SIZE])
{
    const struct ldmatrix_plan *plan = op->insn->plan.ldmatrix;
    uint8_t rows[WARP_SIZE][LINE_BYTES];
    for (uint32_t i = 0; i < plan->count * TILE; i++) {
        if (plan->packed_bits)
            spread_elements(lines[i], plan->packed_bits, rows[i]);
        else
            memcpy(rows[i], lines[i], LINE_BYTES);
    }
    /* A transposed matrix is 16 x 16, and takes two registers. */
    for (uint32_t n = 0; n < plan->count; n++) {
        uint8_t(*to)[LINE_BYTES] = (void *)result_row(warp, op, n);
        for (uint32_t line = 0; line < TILE; line++)
            for (uint32_t i = 0; i < LINE_BYTES; i++)
                to[line][i] = plan->transposed ? rows[n / 2 * LINE_BYTES + i][n % 2 * TILE + line]
                                               : rows[n * TILE + line][i];
    }
}

/* A lane has two columns of a row in the upper half of a 16 x 8 matrix, then two in the lower. */
static void store_bytes(const struct warp *warp, const struct op *op, uint8_t *const lines[WARP_SIZE])
{
    for (uint32_t n = 0; n < op->insn->plan.ldmatrix->count; n++)
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            for (uint32_t i = 0; i < sizeof(uint32_t); i++)
                lines[n * TILE + lane % QUARTERS * 2 + i % 2][i / 2 * TILE + lane / QUARTERS] =
                    (uint8_t)(source_row(warp, op, MOVE_DATA + n)[lane] >> 8 * i);
}

const struct op *exec_ldmatrix(struct warp *warp, const struct op *op)
{
    const struct ldmatrix_plan *plan = op->insn->plan.ldmatrix;
    uint8_t *lines[WARP_SIZE];
    if (!reach_lines(warp, op, INTENT_READ, lines))
        return NULL;
    if (plan->of_bytes) {
        load_bytes(warp, op, lines);
        return op + 1;
    }
    for (uint32_t n = 0; n < plan->count; n++) {
        struct matrix_block block;
        for (size_t line = 0; line < TILE; line++)
            memcpy(&block.words[line * QUARTERS], lines[n * TILE + line], LINE_BYTES);
        copy_block(result_row(warp, op, n), &block, plan->transposed);
    }
    return op + 1;
}

const struct op *exec_stmatrix(struct warp *warp, const struct op *op)
{
    const struct ldmatrix_plan *plan = op->insn->plan.ldmatrix;
    uint8_t *lines[WARP_SIZE];
    if (!reach_lines(warp, op, INTENT_WRITE, lines))
        return NULL;
    if (plan->of_bytes) {
        store_bytes(warp, op, lines);
        return op + 1;
    }
    for (uint32_t n = 0; n < plan->count; n++) {
        struct matrix_block block;
        copy_block(&block, source_row(warp, op, MOVE_DATA + n), plan->transposed);
        for (size_t line = 0; line < TILE; line++)
            memcpy(lines[n * TILE + line], &block.words[line * QUARTERS], LINE_BYTES);
    }
    return op + 1;
}

const struct op *exec_movmatrix(struct warp *warp, const struct op *op)
{
    if (!require_whole_warp(warp, op))
        return NULL;
    copy_block(result_row(warp, op, 0), source_row(warp, op, 0), true);
    return op + 1;
}

static bool lanes_agree(const struct warp *warp, const struct op *op)
{
    uint32_t differences = 0;
    for (uint32_t source = 0; source < MOVE_DATA; source++) {
        const uint32_t *lanes = source_row(warp, op, source);
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            differences |= lanes[lane] ^ lanes[0];
    }
    return !differences;
}

static bool reach_runs(struct warp *warp, const struct op *op, enum intent intent, uint8_t *runs[MOST_RUNS])
{
    const struct wmma_plan *plan = op->insn->plan.wmma;
    if (!require_whole_warp(warp, op))
        return false;
    if (!lanes_agree(warp, op))
        return fault_illegal(warp, op, 0, FINDING_WARP_MASK,
                             "the lanes of a warp give a matrix different addresses or strides");
    const uint64_t stride = wmma_stride(warp, op);
    const uint32_t count = plan->run_count;
    struct extent run = wmma_first_run(warp, op, intent);
    struct extent all = run;
    all.size += (count - 1) * stride;
    uint8_t *first =
        (stride & (run.align - 1)) || extents_are_observed(warp) ? NULL : locate_extent(warp, &all);
    if (first && !follow_runs(warp, &run, first, count, stride))
        first = NULL;
    for (uint32_t i = 0; i < count; i++, run.address += stride)
        if (!(runs[i] = first ? first + i * stride : reach_extent(warp, op, 0, &run)))
            return false;
    return true;
}

/* A block's lines, one after another. */
struct staged_block {
    uint32_t words[WARP_SIZE * 4];
};

static inline __attribute__((always_inline)) void move_bytes(uint8_t *staged, uint8_t *memory, size_t size,
                                                             bool loading)
{
    memcpy(loading ? staged : memory, loading ? memory : staged, size);
}

/* Sizes that the compiler knows make each copy one instruction. */
static inline __attribute__((always_inline)) void
move_block(const struct wmma_plan *plan, uint8_t *const *runs, uint32_t index, uint8_t *staged, bool loading)
{
    const struct fragment *fragment = &plan->fragment;
    const struct block_place place = place_of_block(fragment, index);
    const size_t length = (size_t)QUARTERS * fragment->quarter, line_bytes = length * fragment->bits / 8,
                 size = fragment->bits / 8;
    for (size_t line = (size_t)place.panel * TILE; line < (place.panel + 1ull) * TILE; line++) {
        for (size_t at = 0; plan->lines_are_contiguous && at < line_bytes;
             at += LINE_BYTES, staged += LINE_BYTES)
            move_bytes(staged, runs[line] + place.along * line_bytes + at, LINE_BYTES, loading);
        for (size_t n = 0; !plan->lines_are_contiguous && n < length; n++, staged += size) {
            uint8_t *memory = runs[place.along * length + n] + line * size;
            switch (size) {
            case 1: move_bytes(staged, memory, 1, loading); break;
            case 2: move_bytes(staged, memory, 2, loading); break;
            case 4: move_bytes(staged, memory, 4, loading); break;
            default: move_bytes(staged, memory, 8, loading);
            }
        }
    }
}

const struct op *exec_wmma_load(struct warp *warp, const struct op *op)
{
    const struct wmma_plan *plan = op->insn->plan.wmma;
    const struct fragment *fragment = &plan->fragment;
    const uint32_t blocks = fragment->panels * fragment->depth,
                   each = fragment->quarter * fragment->bits / 32;
    uint8_t *runs[MOST_RUNS];
    if (!reach_runs(warp, op, INTENT_READ, runs))
        return NULL;
    for (uint32_t index = 0; index < blocks; index++) {
        struct staged_block block;
        move_block(plan, runs, index, (uint8_t *)(each == 1 ? result_row(warp, op, index) : block.words),
                   true);
        for (uint32_t word = 0; each > 1 && word < each; word++) {
            uint32_t *to = result_row(warp, op, index * each + word);
            for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
                to[lane] = block.words[lane * each + word];
        }
    }
    for (uint32_t word = blocks * each; word < fragment->words; word++)
        memcpy(result_row(warp, op, word), result_row(warp, op, word - blocks * each), ROW_BYTES);
    return op + 1;
}

const struct op *exec_wmma_store(struct warp *warp, const struct op *op)
{
    const struct wmma_plan *plan = op->insn->plan.wmma;
    const struct fragment *fragment = &plan->fragment;
    const uint32_t each = fragment->quarter * fragment->bits / 32;
    uint8_t *runs[MOST_RUNS];
    if (!reach_runs(warp, op, INTENT_WRITE, runs))
        return NULL;
    for (uint32_t index = 0; index < fragment->panels * fragment->depth; index++) {
        struct staged_block block;
        for (uint32_t word = 0; word < each; word++) {
            const uint32_t *from = source_row(warp, op, MOVE_DATA + index * each + word);
            for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
                block.words[lane * each + word] = from[lane];
        }
        move_block(plan, runs, index, (uint8_t *)block.words, false);
    }
    return op + 1;
}
