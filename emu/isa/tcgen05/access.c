#include "emu/isa/tcgen05/access.h"

#include <inttypes.h>

#include "emu/isa/matrix/descriptor.h"
#include "emu/memory/marked_memory.h"
#include "emu/memory/observed_access.h"
#include "emu/state/cluster.h"
#include "emu/state/fault.h"
#include "emu/state/launch.h"

bool refuse_issue(const struct issuer *by, enum finding_kind kind, const char *message, const char *advice,
                  ...)
{
    struct text detail = {0};
    va_list arguments;
    va_start(arguments, advice);
    text_vprintf(&detail, advice, arguments);
    va_end(arguments);
    warp_fault(by->warp, by->op, 1u << by->lane, EMU_ILLEGAL_INSTRUCTION,
               &(struct finding){.kind = kind, .message = message, .detail = detail.chars});
    text_free(&detail);
    return false;
}

uint32_t first_rank_of(const struct warp *warp, const struct tcgen05_plan *plan)
{
    const uint32_t rank = warp->block->member->rank;
    return plan->keywords.cta_group == 2 ? rank & ~1u : rank;
}

bool check_pair(const struct issuer *by)
{
    const uint32_t size = by->warp->block->member->cluster->size;
    return by->op->insn->plan.tcgen05->keywords.cta_group != 2 || size % 2 == 0 ||
           refuse_issue(
               by, FINDING_TRAP, "an instruction for a pair of blocks is reached outside one",
               "the cluster's size is %u; .cta_group::2 needs an even one, such as __cluster_dims__(2)",
               size);
}

struct tensor_memory *tensor_memory_in(const struct warp *warp, uint32_t rank)
{
    struct cluster_member *member = &warp->block->member->cluster->members[rank];
    if (!member->tensor_memory)
        member->tensor_memory = must_calloc(1, sizeof *member->tensor_memory);
    return member->tensor_memory;
}

static bool refuse_columns(const struct issuer *by, const struct tensor_cells *cells, enum intent intent,
                           const char *what)
{
    const struct tensor_allocator *allocator = &tensor_memory_in(by->warp, cells->rank)->allocator;
    const uint32_t unit = cells->column / UNIT_COLUMNS, unit_bit = unit < TENSOR_UNITS ? 1u << unit : 0;
    const bool freed = allocator->freed & unit_bit;
    /* The allocation that it starts in, or else the nearest below. */
    const uint32_t below = allocator->allocated & (unit_bit ? 2 * unit_bit - 1 : UINT32_MAX);
    struct text message = {0}, detail = {0};
    text_printf(&message,
                freed ? "%s of tensor memory that has been freed" : "out-of-bounds %s of tensor memory",
                intent == INTENT_READ ? "read" : "write");
    text_printf(&detail, "%s has columns %u to %u", what, cells->column,
                cells->column + cells->column_count - 1);
    if (cells->rank != by->warp->block->member->rank)
        text_printf(&detail, " in the other block of the pair");
    if (freed) {
        text_printf(&detail, "; put tcgen05.dealloc after a barrier that follows every use");
    } else if (below) {
        const struct tensor_allocation *near = &allocator->of_unit[last_lane(below)];
        text_printf(&detail, ", but the allocation at ");
        describe_place(&detail, near->warp, 1, near->insn);
        text_printf(&detail, " has %u to %u; allocate more, or correct the address", near->column,
                    near->column + near->column_count - 1);
    } else {
        text_printf(&detail,
                    ", which are not allocated; use the address that tcgen05.alloc stores, after a barrier");
    }
    refuse_issue(by, freed ? FINDING_USE_AFTER_FREE : FINDING_OUT_OF_BOUNDS, message.chars, "%s",
                 detail.chars);
    text_free(&message);
    text_free(&detail);
    return false;
}

void observe_cells(const struct issuer *by, const struct tensor_cells *cells, enum intent intent)
{
    const bool by_warp = ptx_has(&by->op->insn->ptx, M_ALIGNED);
    struct tensor_access access = {by->warp, by->op, by_warp ? ALL_LANES : 1u << by->lane, intent, *cells};
    access.cells.lane_count = (uint32_t)min_u64(cells->lane_count, WARP_SIZE);
    for (; access.cells.lane < cells->lane + cells->lane_count; access.cells.lane += WARP_SIZE)
        NOTIFY(by->warp->launch->observers, on_tensor_access, &access);
}

bool reach_cells(const struct issuer *by, const struct tensor_cells *cells, enum intent intent,
                 const char *what)
{
    if (cells->lane + cells->lane_count > TENSOR_LANES)
        return refuse_issue(by, FINDING_OUT_OF_BOUNDS, "an access beyond the 128 lanes of tensor memory",
                            "%s reaches lane %u; an address has its lane in the upper 16 bits", what,
                            cells->lane + cells->lane_count - 1);
    const struct tensor_allocator *allocator = &tensor_memory_in(by->warp, cells->rank)->allocator;
    const uint32_t first = cells->column / UNIT_COLUMNS,
                   last = (cells->column + cells->column_count - 1) / UNIT_COLUMNS;
    if (last >= TENSOR_UNITS || (~allocator->allocated & ((2u << last) - (1u << first))) ||
        allocator->of_unit[first].column != allocator->of_unit[last].column)
        return refuse_columns(by, cells, intent, what);
    observe_cells(by, cells, intent);
    return true;
}

void fill_shadows(const struct warp *warp, const struct tensor_cells *cells, struct cell_shadow shadow)
{
    struct tensor_memory *memory = tensor_memory_in(warp, cells->rank);
    for (uint32_t lane = 0; warp->marks && lane < cells->lane_count; lane++)
        for (uint32_t column = 0; column < cells->column_count; column++)
            memory->shadows[cells->lane + lane][cells->column + column] = shadow;
}

bool cells_are_defined(const struct warp *warp, const struct tensor_cells *cells)
{
    const struct tensor_memory *memory = tensor_memory_in(warp, cells->rank);
    uint32_t bits = 0;
    for (uint32_t lane = 0; warp->marks && lane < cells->lane_count; lane++)
        for (uint32_t column = 0; column < cells->column_count; column++)
            bits |= memory->shadows[cells->lane + lane][cells->column + column].bits;
    return !bits;
}

/* The fields that wgmma's descriptors lack. */
enum { VERSION_AT = 46, IS_ABSOLUTE_AT = 52, RESERVED_AT = 53, SWIZZLE_AT = 61 };
enum { ATOMS_OF_32_MODE = 1, SWIZZLE_128_MODE = 2, SWIZZLE_ROW = 128 };

static const char *fault_in_descriptor(const struct shared_matrix *matrix)
{
    const uint32_t mode = (uint32_t)(matrix->descriptor >> SWIZZLE_AT);
    if ((matrix->descriptor >> VERSION_AT & 7) != 1)
        return "bits 46 to 48 must be 0b001, unlike in wgmma's descriptors: add 1ull << 46";
    if ((uint8_t)(matrix->descriptor >> RESERVED_AT))
        return "bits 53 to 60 must be 0";
    if (mode % 2 && mode != ATOMS_OF_32_MODE)
        return "the swizzle in bits 61 to 63 must be 0 (none), 6 (32 bytes), 4 (64), 2 (128) or 1 (128, in "
               "atoms of 32)";
    if (matrix->transposed && (mode == ATOMS_OF_32_MODE) != (matrix->element_bytes == sizeof(float)))
        return "of transposed matrices, those of tf32 and no others have swizzle 1 (128 bytes, in atoms of "
               "32)";
    if ((matrix->descriptor >> IS_ABSOLUTE_AT & 1) && (mode != SWIZZLE_128_MODE || matrix->transposed))
        return "an absolute leading address (bit 52) needs swizzle 2 (128 bytes) and no transposition";
    return NULL;
}

static struct shared_layout layout_of(const struct shared_matrix *matrix)
{
    if (matrix->descriptor >> SWIZZLE_AT != ATOMS_OF_32_MODE)
        return shared_layout_of(matrix->descriptor, matrix->transposed);
    struct shared_layout layout =
        shared_layout_of(matrix->descriptor | (uint64_t)SWIZZLE_128_MODE << SWIZZLE_AT, matrix->transposed);
    layout.swizzle.atom = 2 * TENSOR_CHUNK;
    layout.atom_runs = matrix->transposed ? TILE / 2 : TILE;
    return layout;
}

struct matrix_reader {
    const struct issuer *by;
    const struct shared_matrix *matrix;
    struct shared_layout layout;
    struct shared_layout continued; /* from byte `continues_at` of each run */
    uint32_t continues_at;
    const uint8_t *shared;
    uint32_t window; /* its size */
};

/* Checks a chunk, and finds its undefined bits. */
static bool reach_chunk(const struct matrix_reader *r, uint32_t at, uint32_t undefined[TENSOR_CHUNK / 4])
{
    const struct issuer *by = r->by;
    if (at + TENSOR_CHUNK <= r->window && !by->warp->launch->observers && !by->warp->marks)
        return true;
    /* A descriptor has no room for a tag, so only the window bounds it. */
    const uint64_t own = window_start(WINDOW_SHARED) | at;
    const uint32_t bits = r->matrix->packed_bits;
    const struct extent extent = {
        r->matrix->rank == by->warp->block->member->rank ? own : address_in_rank(own, r->matrix->rank),
        bits ? TENSOR_CHUNK * bits / 8 : TENSOR_CHUNK, TENSOR_CHUNK, INTENT_READ, PTX_SHARED};
    uint8_t *bytes = reach_extent(by->warp, by->op, by->lane, &extent);
    if (bytes != r->shared + at || marks_defined(marks_at(by->warp, extent.address), bytes, extent.size))
        return bytes != NULL;
    for (size_t i = 0; i < extent.size / 4; i++) {
        const struct extent word = {extent.address + 4 * i, 4, 4, INTENT_READ, PTX_SHARED};
        const struct cell_shadow shadow = by->warp->launch->definedness->read_word(
            &(struct lane_extent){by->warp, by->op, by->lane, &word, bytes + 4 * i});
        undefined[i] = shadow.bits;
        if (!r->matrix->undefined->bits)
            *r->matrix->undefined = shadow;
    }
    return true;
}

static bool read_chunk(const struct matrix_reader *r, uint32_t run, uint32_t byte,
                       uint8_t chunk[TENSOR_CHUNK])
{
    const uint32_t bits = r->matrix->packed_bits,
                   at = byte < r->continues_at ? chunk_offset(&r->layout, run, byte)
                                               : chunk_offset(&r->continued, run, byte - r->continues_at);
    uint32_t undefined[TENSOR_CHUNK / 4] = {0};
    if (r->by->op && !reach_chunk(r, at, undefined))
        return false;
    const uint8_t *from =
        !r->by->op && at + TENSOR_CHUNK <= r->window ? r->shared + at : (const uint8_t *)undefined;
    if (!bits) {
        memcpy(chunk, from, TENSOR_CHUNK);
        return true;
    }
    spread_elements(from, bits, chunk);
    for (size_t i = 0; bits == 4 && i < TENSOR_CHUNK; i++)
        chunk[i] = (uint8_t)(chunk[i] << E2M1_SHIFT);
    return true;
}

static bool read_transposed(const struct matrix_reader *r, struct matrix_block (*panels)[MOST_STORED_DEPTH],
                            uint32_t first)
{
    const struct shared_matrix *matrix = r->matrix;
    const uint32_t size = matrix->element_bytes, each = TENSOR_CHUNK / size,
                   end = matrix->first_line + matrix->line_count;
    for (uint32_t k = 0; k * size < matrix->line_bytes; k++) {
        for (uint32_t line = matrix->first_line / each * each; line < end; line += each) {
            uint8_t chunk[TENSOR_CHUNK];
            if (!read_chunk(r, k, line * size, chunk))
                return false;
            for (uint32_t i = 0; i < each; i++) {
                const uint32_t index = line + i - matrix->first_line, place = first + index;
                if (index < matrix->line_count)
                    memcpy(byte_of_line(panels[place / TILE], place % TILE, (size_t)k * size),
                           &chunk[(size_t)i * size], size);
            }
        }
    }
    return true;
}

bool read_shared_matrix(const struct issuer *by, const struct shared_matrix *matrix,
                        struct matrix_block (*panels)[MOST_STORED_DEPTH], uint32_t first)
{
    const char *fault = by->op ? fault_in_descriptor(matrix) : NULL;
    if (fault)
        return refuse_issue(by, FINDING_TRAP, "malformed matrix descriptor",
                            "that of %s is 0x%016" PRIx64 ", but %s", matrix->name, matrix->descriptor,
                            fault);
    struct matrix_reader r = {.by = by,
                              .matrix = matrix,
                              .layout = layout_of(matrix),
                              .continues_at = UINT32_MAX,
                              .shared = by->warp->block->member->cluster->members[matrix->rank].block->shared,
                              .window = by->warp->launch->windows[0].objects[0].size};
    if (matrix->descriptor >> IS_ABSOLUTE_AT & 1) {
        r.continues_at = SWIZZLE_ROW - r.layout.start % SWIZZLE_ROW;
        r.continued = r.layout;
        r.continued.start = r.layout.along_runs;
    }
    if (matrix->transposed)
        return read_transposed(&r, panels, first);
    for (uint32_t i = 0, place = first; i < matrix->line_count; i++, place++)
        for (uint32_t byte = 0; byte < matrix->line_bytes; byte += TENSOR_CHUNK)
            if (!read_chunk(&r, matrix->first_line + i, byte,
                            byte_of_line(panels[place / TILE], place % TILE, byte)))
                return false;
    return true;
}

const struct op *issue_operations(struct warp *warp, const struct op *op,
                                  bool (*check)(const struct issuer *, const struct tensor_operation *),
                                  void (*carry_out)(const struct tensor_operation *), multiplier *multiply)
{
    EACH_LANE (lane, warp->active) {
        const struct issuer by = {warp, op, lane};
        struct tensor_operation operation = operation_of(warp, op, lane);
        operation.carry_out = carry_out;
        operation.multiply = multiply;
        if (!check_pair(&by) || !check(&by, &operation))
            return NULL;
        add_operation(&operation);
    }
    return op + 1;
}
