/* Between tensor memory and registers. A load is complete at once, since a use of its registers waits for it
 * on a card too. A store arrives when its warp waits. */
#include "emu/isa/scalar/scalar.h"
#include "emu/isa/tcgen05/access.h"
#include "emu/isa/warp/effect.h"
#include "emu/state/cluster.h"
#include "emu/state/fault.h"

struct cell {
    uint32_t lane, column;
};

/* Where a register of a thread belongs, from the instruction's address. */
static inline struct cell cell_of(const struct tcgen05_plan *plan, uint32_t thread, uint32_t word)
{
    const uint32_t line = thread / QUARTERS, quarter = thread % QUARTERS,
                   width = plan->keywords.tcgen05.halves ? 2 : 1;
    switch (plan->keywords.tcgen05.shape) {
    case SHAPE_16X32X2:
        return (struct cell){thread % HALF_WARP, word * width + thread / HALF_WARP * plan->split};
    case SHAPE_16X64: return (struct cell){line + quarter % 2 * TILE, (word * 2 + quarter / 2) * width};
    case SHAPE_16X128: return (struct cell){line + word % 2 * TILE, (word / 2 * 4 + quarter) * width};
    case SHAPE_16X256:
        return (struct cell){line + word / 2 % 2 * TILE, (word / 4 * 8 + quarter * 2 + word % 2) * width};
    default: return (struct cell){thread, word * width};
    }
}

/* A warp that names the lanes of another reaches its own. */
static uint32_t first_lane_at(const struct warp *warp, const struct tcgen05_plan *plan, uint32_t address)
{
    const uint32_t own = warp->index * WARP_SIZE % TENSOR_LANES;
    return plan->keywords.tcgen05.shape == SHAPE_32X32 ? own : own + (lane_of_address(address) & HALF_WARP);
}

struct cell_shadow *shadow_of_moved(const struct warp *warp, const struct tcgen05_plan *plan,
                                    uint32_t address, uint32_t thread, uint32_t word)
{
    const struct cell cell = cell_of(plan, thread, word);
    return &warp->block->member->tensor_memory->shadows[first_lane_at(warp, plan, address) + cell.lane]
                                                       [column_of_address(address) + cell.column];
}

/* All that the instruction touches: one rectangle, or for the shape 16x32bx2 two. */
struct footprint {
    struct tensor_cells parts[2];
    uint32_t count;
};

static void report_foreign_lanes(struct warp *warp, const struct op *op, uint32_t lane, uint32_t count,
                                 uint32_t own)
{
    char detail[200];
    snprintf(detail, sizeof detail,
             "it names lanes %u to %u, but warp %u has %u to %u; add (warp %% 4 * 32) << 16 to the "
             "allocation's address",
             lane, lane + count - 1, warp->index, own, own + WARP_SIZE - 1);
    warp_report(warp, op, ALL_LANES,
                &(struct finding){.kind = FINDING_OUT_OF_BOUNDS,
                                  .message = "a warp reaches outside its own lanes of tensor memory",
                                  .detail = detail});
}

static bool find_footprint(struct warp *warp, const struct op *op, enum intent intent,
                           struct footprint *footprint)
{
    const struct issuer by = {warp, op, 0};
    const struct tcgen05_plan *plan = op->insn->plan.tcgen05;
    const enum move_shape shape = plan->keywords.tcgen05.shape;
    const uint32_t *addresses = source_row(warp, op, 0);
    if (!require_whole_warp(warp, op))
        return false;
    for (uint32_t lane = 1; lane < WARP_SIZE; lane++)
        if (addresses[lane] != addresses[0])
            return refuse_issue(&(struct issuer){warp, op, lane}, FINDING_WARP_MASK,
                                "the lanes of a warp give different addresses in tensor memory",
                                "all must give that of the warp's first lane, 0x%x, not 0x%x", addresses[0],
                                addresses[lane]);
    const uint32_t lanes = shape == SHAPE_32X32 ? WARP_SIZE : HALF_WARP,
                   named = lane_of_address(addresses[0]), own = warp->index * WARP_SIZE % TENSOR_LANES;
    if (named < own || named + lanes > own + WARP_SIZE)
        report_foreign_lanes(warp, op, named, lanes, own);
    else if (named % lanes)
        return refuse_issue(&by, FINDING_MISALIGNED, "misaligned address in tensor memory",
                            "its lane is %u, not a multiple of 16", named);
    footprint->count = shape == SHAPE_16X32X2 ? 2 : 1;
    const uint32_t columns =
        (plan->words << plan->keywords.tcgen05.halves) * (WARP_SIZE / lanes) / footprint->count;
    for (uint32_t i = 0; i < footprint->count; i++) {
        footprint->parts[i] =
            (struct tensor_cells){warp->block->member->rank, first_lane_at(warp, plan, addresses[0]), lanes,
                                  column_of_address(addresses[0]) + i * plan->split, columns};
        if (!reach_cells(&by, &footprint->parts[i], intent, "the access"))
            return false;
    }
    return true;
}

static void reduce_loaded(struct warp *warp, const struct op *op, uint32_t words)
{
    const struct ptx_instruction *ptx = &op->insn->ptx;
    for (uint32_t thread = 0; thread < WARP_SIZE; thread++) {
        uint64_t extreme = result_row(warp, op, 0)[thread];
        for (uint32_t word = 1; word < words; word++) {
            const uint32_t next = result_row(warp, op, word)[thread];
            extreme = ptx->type == PTX_F32
                          ? extreme_of_floats(&ptx->modifiers, extreme, next)
                          : combine_integers(ptx->modifiers.operation, ptx->type, extreme, next);
        }
        result_row(warp, op, words)[thread] = (uint32_t)extreme;
    }
}

const struct op *exec_tcgen05_ld(struct warp *warp, const struct op *op)
{
    const struct tcgen05_plan *plan = op->insn->plan.tcgen05;
    struct footprint footprint;
    if (!find_footprint(warp, op, INTENT_READ, &footprint))
        return NULL;
    for (uint32_t i = 0; warp->following == NOT_FOLLOWED && i < footprint.count; i++)
        if (!cells_are_defined(warp, &footprint.parts[i]))
            return warp_side_exit(warp, op);
    const struct tensor_memory *memory = warp->block->member->tensor_memory;
    for (uint32_t word = 0; word < plan->words; word++) {
        uint32_t *to = result_row(warp, op, word);
        for (uint32_t thread = 0; thread < WARP_SIZE; thread++) {
            const struct cell cell = cell_of(plan, thread, word);
            const uint32_t *from =
                &memory->cells[footprint.parts->lane + cell.lane][footprint.parts->column + cell.column];
            to[thread] = plan->keywords.tcgen05.halves ? (uint16_t)from[0] | from[1] << 16 : from[0];
        }
    }
    if (op->insn->result_count > plan->words)
        reduce_loaded(warp, op, plan->words);
    return op + 1;
}

static void note_unwaited(struct tensor_memory *memory, const struct warp *warp,
                          const struct tensor_cells *cells)
{
    for (uint32_t lane = cells->lane; lane < cells->lane + cells->lane_count; lane += HALF_WARP)
        for (uint32_t column = cells->column; column < cells->column + cells->column_count; column++)
            memory->allocator.unwaited[warp->index][lane / HALF_WARP % 2][column / 64] |= 1ull << column % 64;
}

const struct op *exec_tcgen05_st(struct warp *warp, const struct op *op)
{
    const struct tcgen05_plan *plan = op->insn->plan.tcgen05;
    struct footprint footprint;
    if (!find_footprint(warp, op, INTENT_WRITE, &footprint))
        return NULL;
    struct tensor_memory *memory = warp->block->member->tensor_memory;
    for (uint32_t word = 0; word < plan->words; word++) {
        const uint32_t *from = source_row(warp, op, 1 + word);
        for (uint32_t thread = 0; thread < WARP_SIZE; thread++) {
            const struct cell cell = cell_of(plan, thread, word);
            uint32_t *to =
                &memory->stored[footprint.parts->lane + cell.lane][footprint.parts->column + cell.column];
            to[0] = from[thread];
            if (plan->keywords.tcgen05.halves) {
                to[0] &= UINT16_MAX;
                to[1] = from[thread] >> 16;
            }
        }
    }
    for (uint32_t i = 0; i < footprint.count; i++) {
        note_unwaited(memory, warp, &footprint.parts[i]);
        fill_shadows(warp, &footprint.parts[i], (struct cell_shadow){0});
    }
    return op + 1;
}

static void complete_stores(struct tensor_memory *memory, const struct warp *warp)
{
    for (uint32_t half = 0; half < 2; half++) {
        const uint32_t first = warp->index * WARP_SIZE % TENSOR_LANES + half * HALF_WARP;
        for (uint32_t group = 0; group < TENSOR_COLUMNS / 64; group++) {
            uint64_t *columns = &memory->allocator.unwaited[warp->index][half][group];
            for (; *columns; *columns &= *columns - 1) {
                const uint32_t column = group * 64 + (uint32_t)__builtin_ctzll(*columns);
                for (uint32_t lane = first; lane < first + HALF_WARP; lane++)
                    memory->cells[lane][column] = memory->stored[lane][column];
            }
        }
    }
}

const struct op *exec_tcgen05_wait(struct warp *warp, const struct op *op)
{
    struct tensor_memory *memory = warp->block->member->tensor_memory;
    if (memory && op->insn->plan.tcgen05->keywords.tcgen05.waits_for_stores)
        complete_stores(memory, warp);
    return exec_tcgen05_fence(warp, op);
}
