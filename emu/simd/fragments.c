/* ldmatrix, wmma.load and wmma.store, checked once for the whole warp. The plain handlers get whatever is
 * unusual, and the stores that observers must hear of. */
#define NEEDS_EIGHT_LANES
#include "emu/isa/warp/effect.h"
#include "emu/memory/marked_memory.h"
#include "emu/memory/observed_access.h"
#include "emu/simd/blocks.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"

INLINE u32v load_lines(const uint8_t *first, const uint8_t *second)
{
#ifdef VECTOR_AVX2
    return (u32v)_mm256_loadu2_m128i((const __m128i_u *)second, (const __m128i_u *)first);
#else
    u32v both;
    memcpy(&both, first, LINE_BYTES);
    memcpy((uint8_t *)&both + LINE_BYTES, second, LINE_BYTES);
    return both;
#endif
}

INLINE void load_block(const uint8_t *const lines[TILE], u32v block[CHUNKS])
{
    EACH_CHUNK (i)
        block[i] = load_lines(lines[2ull * i], lines[2ull * i + 1]);
}

/* Of 16-bit elements. Joining the halves of neighbouring lines leaves only whole words to move. */
INLINE void load_transposed_block(const uint8_t *const lines[TILE], u32v block[CHUNKS])
{
    u32v joined[CHUNKS];
    EACH_CHUNK (i) {
        const u32v first = load_lines(lines[2ull * i], lines[2ull * i]),
                   second = load_lines(lines[2ull * i + 1], lines[2ull * i + 1]);
        const u32v column = {0, 0, 0, 0, 16, 16, 16, 16};
        joined[i] = (first >> column & UINT16_MAX) | second >> column << 16;
    }
    transpose_words(joined, block);
}

HANDLER(ldmatrix)
{
    const struct ldmatrix_plan *plan = op->insn->plan.ldmatrix;
    const struct object_table *variables = &warp->launch->windows[0];
    const uint32_t *addresses = row(warp, op->s[MOVE_ADDRESS]), tag = addresses[0] >> TAG_SHIFT;
    if (warp->active != ALL_LANES || tag >= variables->count || variables->objects[tag].size < LINE_BYTES)
        return exec_ldmatrix(warp, op);
    const struct object *variable = &variables->objects[tag];
    const uint32_t checked = plan->checks_all_lanes ? CHUNKS : plan->count;
    u32v wrong = {0}, offsets[CHUNKS];
    for (uint32_t n = 0; n < checked; n++) {
        const u32v low = chunks(warp, op->s[MOVE_ADDRESS])[n],
                   high = chunks(warp, op->s[MOVE_ADDRESS + 1])[n];
        wrong |= (u32v)(low - variable->start > variable->size - LINE_BYTES) | low % LINE_BYTES |
                 (high ^ WINDOW_SHARED);
        offsets[n] = low & OFFSET_MASK;
    }
    const size_t reach = (variable->start & OFFSET_MASK) + variable->size;
    const uint32_t named = ALL_LANES >> (WARP_SIZE - plan->count * TILE);
    if (!all_zero(wrong) ||
        !marks_lanes_defined(warp->marks, warp->shared, reach, (const uint32_t *)offsets, named, LINE_BYTES))
        return exec_ldmatrix(warp, op);
    if (warp->launch->observers)
        observe_scattered((struct checked_access){warp, op, named, INTENT_READ, LINE_BYTES,
                                                  .base = window_start(WINDOW_SHARED) | tag << TAG_SHIFT,
                                                  .offsets = (const uint32_t *)offsets});
    for (uint32_t n = 0; n < plan->count; n++) {
        const uint8_t *lines[TILE];
        EACH_LINE(i)
        lines[i] = warp->shared + offsets[n][i];
        if (plan->transposed)
            load_transposed_block(lines, (u32v *)result_row(warp, op, n));
        else
            load_block(lines, (u32v *)result_row(warp, op, n));
    }
    return run_next(warp, op);
}

static bool can_observe_by_lines(const struct warp *warp, const struct extent *first, uint64_t stride)
{
    return first->intent == INTENT_READ && !((first->address | first->size | stride) % LINE_BYTES) &&
           stride < UINT32_MAX / WARP_SIZE && !warp->launch->kernel->info.names_blocks;
}

static void observe_lines(struct warp *warp, const struct op *op, const struct extent *first, uint32_t stride)
{
    struct piece_batch batch = {
        .access = {warp, op, .intent = INTENT_READ, .size = LINE_BYTES, .base = first->address}};
    for (uint32_t run = 0; run < op->insn->plan.wmma->run_count; run++)
        for (uint32_t at = 0; at < first->size; at += LINE_BYTES)
            batch_add(&batch, run * stride + at);
    batch_flush(&batch);
}

/* Where the host has the matrix, if the lanes agree on it and may reach all of it. */
INLINE uint8_t *locate_matrix(struct warp *warp, const struct op *op, enum intent intent)
{
    const struct wmma_plan *plan = op->insn->plan.wmma;
    u32v differences = {0};
    for (uint32_t source = 0; source < MOVE_DATA; source++)
        EACH_CHUNK (i)
            differences |= chunks(warp, op->s[source])[i] ^ *row(warp, op->s[source]);
    const uint64_t stride = wmma_stride(warp, op);
    const struct extent first = wmma_first_run(warp, op, intent);
    struct extent all = first;
    const bool is_observed = extents_are_observed(warp);
    if (warp->active != ALL_LANES || !all_zero(differences) || (stride & (all.align - 1)) ||
        (is_observed && !can_observe_by_lines(warp, &first, stride)))
        return NULL;
    all.size += (plan->run_count - 1) * stride;
    uint8_t *bytes = locate_extent(warp, &all);
    if (!bytes || !follow_runs(warp, &first, bytes, plan->run_count, stride))
        return NULL;
    if (is_observed)
        observe_lines(warp, op, &first, (uint32_t)stride);
    return bytes;
}

/* How a block lies in memory, and how many registers it makes. */
enum arrangement { LINES, LINES_OF_PAIRS, RUNS_OF_HALVES, RUNS_OF_WORDS };

INLINE void load_arranged(enum arrangement arrangement, const uint8_t *from, uint64_t stride, u32v *first,
                          u32v *second)
{
    const uint8_t *runs[TILE];
    EACH_LINE(i)
    runs[i] = from + (arrangement == RUNS_OF_WORDS ? i % QUARTERS : i) * stride;
    if (arrangement == LINES) {
        load_block(runs, first);
    } else if (arrangement == RUNS_OF_HALVES) {
        load_transposed_block(runs, first);
    } else if (arrangement == RUNS_OF_WORDS) {
        u32v words[QUARTERS];
        EACH_CHUNK (i)
            words[i] = permute(load_unaligned(runs[i]), (u32v){0, 2, 4, 6, 1, 3, 5, 7});
        transpose_words(words, first);
    } else {
        EACH_CHUNK (i) {
            const uint8_t *upper = runs[2ull * i], *lower = runs[2ull * i + 1];
            const struct pairs pairs = {
                {(u64v)load_lines(upper, lower), (u64v)load_lines(upper + LINE_BYTES, lower + LINE_BYTES)}};
            first[i] = low_halves(pairs);
            second[i] = high_halves(pairs);
        }
    }
}

INLINE uint64_t offset_of_block(enum arrangement arrangement, struct block_place place, uint64_t stride)
{
    switch (arrangement) {
    case LINES: return place.panel * stride * TILE + (uint64_t)place.along * LINE_BYTES;
    case LINES_OF_PAIRS: return place.panel * stride * TILE + 2ull * place.along * LINE_BYTES;
    case RUNS_OF_HALVES: return place.along * stride * TILE + 2ull * place.panel * TILE;
    default: return place.along * stride * QUARTERS + 4ull * place.panel * TILE;
    }
}

INLINE const struct op *wmma_load(struct warp *warp, const struct op *op, enum arrangement arrangement)
{
    const struct fragment *fragment = &op->insn->plan.wmma->fragment;
    const uint8_t *matrix = locate_matrix(warp, op, INTENT_READ);
    if (!matrix)
        return exec_wmma_load(warp, op);
    const uint64_t stride = wmma_stride(warp, op);
    const uint32_t blocks = fragment->panels * fragment->depth, each = arrangement == LINES_OF_PAIRS ? 2 : 1;
    for (uint32_t n = 0; n < blocks; n++)
        load_arranged(arrangement, matrix + offset_of_block(arrangement, place_of_block(fragment, n), stride),
                      stride, (u32v *)result_row(warp, op, n * each),
                      (u32v *)result_row(warp, op, n * each + each - 1));
    for (uint32_t word = blocks * each; word < fragment->words; word++) {
        const u32v *from = (const u32v *)result_row(warp, op, word - blocks * each);
        u32v *to = (u32v *)result_row(warp, op, word);
        EACH_CHUNK (i)
            to[i] = from[i];
    }
    return run_next(warp, op);
}

HANDLER(load_by_lines) { return wmma_load(warp, op, LINES); }
HANDLER(load_by_lines_of_pairs) { return wmma_load(warp, op, LINES_OF_PAIRS); }
HANDLER(load_by_runs_of_halves) { return wmma_load(warp, op, RUNS_OF_HALVES); }
HANDLER(load_by_runs_of_words) { return wmma_load(warp, op, RUNS_OF_WORDS); }

HANDLER(store_by_lines_of_pairs)
{
    const struct fragment *fragment = &op->insn->plan.wmma->fragment;
    uint8_t *matrix = locate_matrix(warp, op, INTENT_WRITE);
    if (!matrix)
        return exec_wmma_store(warp, op);
    const uint64_t stride = wmma_stride(warp, op);
    for (uint32_t n = 0; n < fragment->panels * fragment->depth; n++) {
        uint8_t *to = matrix + offset_of_block(LINES_OF_PAIRS, place_of_block(fragment, n), stride);
        const u32v *even = (const u32v *)source_row(warp, op, MOVE_DATA + 2 * n),
                   *odd = (const u32v *)source_row(warp, op, MOVE_DATA + 2 * n + 1);
        EACH_CHUNK (i) {
            const struct pairs pairs = join_halves(even[i], odd[i]);
            const u32v upper = first_lines((u32v)pairs.at[0], (u32v)pairs.at[1]),
                       lower = second_lines((u32v)pairs.at[0], (u32v)pairs.at[1]);
            memcpy(to + 2 * stride * i, &upper, sizeof upper);
            memcpy(to + 2 * stride * i + stride, &lower, sizeof lower);
        }
    }
    return run_next(warp, op);
}

static handler *wmma_mover(const struct wmma_plan *plan, bool loading)
{
    const uint32_t bits = plan->fragment.bits, each = plan->fragment.quarter * bits / 32;
    if (plan->lines_are_contiguous && each == 2)
        return loading ? load_by_lines_of_pairs : store_by_lines_of_pairs;
    if (!loading || each > 1)
        return NULL;
    return plan->lines_are_contiguous ? load_by_lines
           : bits == 16               ? load_by_runs_of_halves
           : bits == 32               ? load_by_runs_of_words
                                      : NULL;
}

void VARIANT(vectorize_ldmatrix)(struct op *op)
{
    if (!op->insn->plan.ldmatrix->of_bytes)
        op->run = ldmatrix;
}

void VARIANT(vectorize_wmma_move)(struct op *op)
{
    handler *mover = wmma_mover(op->insn->plan.wmma, op->insn->ptx.opcode == OP_wmma_load);
    if (mover)
        op->run = mover;
}
