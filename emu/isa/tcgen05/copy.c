/* tcgen05.cp and shift; and commit, which they and mma complete through. */
#include "emu/isa/async/mbarrier.h"
#include "emu/isa/tcgen05/access.h"
#include "emu/isa/warp/effect.h"
#include "emu/state/cluster.h"
#include "emu/state/observer.h"

/* Each quarter of the lanes gets `lanes` rows of the source, from its own first one. */
struct copy_shape {
    uint32_t rows, bytes, lanes;
    uint32_t first_rows[WARPGROUP];
};

static const struct copy_shape *shape_of(const struct tcgen05_plan *plan)
{
    static const struct copy_shape shapes[] = {
        [SHAPE_128X256] = {128, 32, WARP_SIZE, {0, 32, 64, 96}},
        [SHAPE_128X128] = {128, 16, WARP_SIZE, {0, 32, 64, 96}},
        [SHAPE_64X128_02_13] = {64, 16, WARP_SIZE, {0, 32, 0, 32}},
        [SHAPE_64X128_01_23] = {64, 16, WARP_SIZE, {0, 0, 32, 32}},
        [SHAPE_32X128] = {32, 16, WARP_SIZE, {0, 0, 0, 0}},
        [SHAPE_4X256] = {4, 32, 1, {0, 1, 2, 3}},
    };
    return &shapes[plan->keywords.tcgen05.shape];
}

/* The rows have the undefined bits while it is issued, and else the data. */
static void copy_rows(const struct issuer *by, struct matrix_block (*rows)[MOST_STORED_DEPTH], uint32_t row,
                      const struct tensor_cells *to, uint32_t origin)
{
    struct tensor_memory *memory = tensor_memory_in(by->warp, to->rank);
    for (uint32_t lane = to->lane; lane < to->lane + to->lane_count; lane++, row++) {
        for (uint32_t i = 0; i < to->column_count; i++) {
            uint32_t word;
            memcpy(&word, byte_of_line(rows[row / TILE], row % TILE, i * sizeof word), sizeof word);
            if (by->op)
                memory->shadows[lane][to->column + i] = (struct cell_shadow){word, word ? origin : 0};
            else
                memory->cells[lane][to->column + i] = word;
        }
    }
}

/* Checks it while it is issued, and else carries it out. */
static bool copy_in(const struct issuer *by, const struct tensor_operation *operation)
{
    const struct tcgen05_plan *plan = operation->insn->plan.tcgen05;
    const struct copy_shape *shape = shape_of(plan);
    const uint32_t first_rank = first_rank_of(by->warp, plan), address = operation->sources[0];
    for (uint32_t rank = first_rank; rank < first_rank + plan->keywords.cta_group; rank++) {
        struct matrix_block rows[TENSOR_LANES / TILE][MOST_STORED_DEPTH];
        struct cell_shadow undefined = {0};
        const struct shared_matrix source = {.name = "the source",
                                             .descriptor = source_descriptor(operation, 1),
                                             .rank = rank,
                                             .line_count = shape->rows,
                                             .line_bytes = shape->bytes,
                                             .element_bytes = 1,
                                             .packed_bits = plan->keywords.matrix.packed_bits,
                                             .undefined = &undefined};
        if (!read_shared_matrix(by, &source, rows, 0))
            return false;
        for (uint32_t quarter = 0; quarter < WARPGROUP; quarter++) {
            const struct tensor_cells to = {rank, lane_of_address(address) + quarter * WARP_SIZE,
                                            shape->lanes, column_of_address(address),
                                            shape->bytes / sizeof(uint32_t)};
            if (by->op && !reach_cells(by, &to, INTENT_WRITE, "the copy"))
                return false;
            if (!by->op || by->warp->marks)
                copy_rows(by, rows, shape->first_rows[quarter], &to, undefined.origin);
        }
    }
    return true;
}

static void carry_out_copy(const struct tensor_operation *operation)
{
    copy_in(&(struct issuer){operation->warp, NULL, operation->lane}, operation);
}

const struct op *exec_tcgen05_cp(struct warp *warp, const struct op *op)
{
    return issue_operations(warp, op, copy_in, carry_out_copy, NULL);
}

void shift_rows(struct tensor_memory *memory, uint32_t column)
{
    for (uint32_t lane = 0; lane < TENSOR_LANES; lane++)
        if (lane % WARP_SIZE != WARP_SIZE - 1)
            memcpy(&memory->cells[lane][column], &memory->cells[lane + 1][column],
                   SHIFTED_COLUMNS * sizeof(uint32_t));
}

void shift_shadows(const struct warp *warp, uint32_t rank, uint32_t column)
{
    struct tensor_memory *memory = tensor_memory_in(warp, rank);
    for (uint32_t lane = 0; warp->marks && lane < TENSOR_LANES; lane++)
        if (lane % WARP_SIZE != WARP_SIZE - 1)
            memcpy(&memory->shadows[lane][column], &memory->shadows[lane + 1][column],
                   SHIFTED_COLUMNS * sizeof(struct cell_shadow));
}

static bool check_shift(const struct issuer *by, const struct tensor_operation *operation)
{
    const struct tcgen05_plan *plan = operation->insn->plan.tcgen05;
    const uint32_t first_rank = first_rank_of(by->warp, plan), address = operation->sources[0];
    if (lane_of_address(address) % WARP_SIZE)
        return refuse_issue(by, FINDING_MISALIGNED, "misaligned address in tensor memory",
                            "its lane is %u, not a multiple of 32", lane_of_address(address));
    for (uint32_t rank = first_rank; rank < first_rank + plan->keywords.cta_group; rank++) {
        if (!reach_cells(
                by,
                &(struct tensor_cells){rank, 0, TENSOR_LANES, column_of_address(address), SHIFTED_COLUMNS},
                INTENT_ATOMIC, "the shift"))
            return false;
        shift_shadows(by->warp, rank, column_of_address(address));
    }
    return true;
}

static void carry_out_shift(const struct tensor_operation *operation)
{
    const struct tcgen05_plan *plan = operation->insn->plan.tcgen05;
    for (uint32_t i = 0; i < plan->keywords.cta_group; i++)
        shift_rows(tensor_memory_in(operation->warp, first_rank_of(operation->warp, plan) + i),
                   column_of_address(operation->sources[0]));
}

const struct op *exec_tcgen05_shift(struct warp *warp, const struct op *op)
{
    return issue_operations(warp, op, check_shift, carry_out_shift, NULL);
}

static bool commit_to(struct warp *warp, const struct op *op, uint32_t lane, uint64_t address)
{
    const struct tracker *tracker = mbarrier_tracker(warp, op, lane, address);
    if (!tracker)
        return false;
    struct tensor_operation commit = operation_of(warp, op, lane);
    commit.mbarrier = tracker->mbarrier;
    add_operation(&commit);
    observe_phase(SYNC_PRODUCTS_TRACKED, warp, op, 1u << lane, commit.mbarrier);
    warp->block->member->cluster->events++;
    return true;
}

const struct op *exec_tcgen05_commit(struct warp *warp, const struct op *op)
{
    const bool multicast = op->insn->plan.tcgen05->keywords.copy.multicast;
    EACH_LANE (lane, warp->active) {
        const uint64_t address = source_pair(warp, op, 0, lane);
        EACH_LANE (rank, multicast ? (uint16_t)source_row(warp, op, 2)[lane] : 1) {
            if (!commit_to(warp, op, lane, multicast ? address_in_rank(address, rank) : address))
                return NULL;
        }
    }
    return op + 1;
}

const struct op *exec_tcgen05_fence(struct warp *warp, const struct op *op)
{
    observe_sync(&(struct warp_sync){SYNC_TENSOR_ORDER, warp, op->insn, .lanes = warp->active});
    return op + 1;
}
