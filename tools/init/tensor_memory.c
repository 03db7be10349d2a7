/* Tensor memory has a shadow for each cell. The engine keeps those for the operations that work within it. */
#include "tools/init/state.h"

static struct shadow from_cell(struct cell_shadow cell) { return (struct shadow){cell.bits, cell.origin}; }
static struct cell_shadow to_cell(struct shadow word) { return (struct cell_shadow){word.bits, word.origin}; }

/* Gives an origin to a cell that this instruction is the first to read. */
static struct shadow read_cell(struct warp_shadow *s, const struct op *op, uint32_t lane,
                               struct shadow shadow)
{
    static const struct finding loaded = {
        .kind = FINDING_UNINITIALIZED,
        .message = "read of uninitialised tensor memory",
        .detail = "tcgen05.alloc does not clear it, and no instruction has written this cell"};
    static const struct finding multiplied = {
        .kind = FINDING_UNINITIALIZED,
        .message = "product of uninitialised tensor memory",
        .detail = "tcgen05.alloc does not clear it: make enable-input-d false for the first product of a "
                  "sum, and write any A, metadata and scales first"};
    if (!is_unread(shadow))
        return shadow;
    const uint32_t origin =
        origin_in_code(s, op, 1u << lane, op->insn->ptx.opcode == OP_tcgen05_ld ? &loaded : &multiplied);
    return origin ? (struct shadow){shadow.bits, origin} : (struct shadow){0};
}

struct cell_shadow read_word_for_tensors(const struct lane_extent *word)
{
    const struct extent *extent = word->extent;
    const struct piece piece = {word->lane, (uint32_t)extent->size, extent->address, word->bytes,
                                marks_at(word->warp, extent->address)};
    const struct shadow shadow =
        read_piece(shadow_of_warp(word->warp), &(struct reader){word->op, .size = extent->size}, &piece);
    return is_undefined(shadow) ? to_cell(shadow) : (struct cell_shadow){0};
}

struct cell_shadow shadow_of_tensor_sum(struct warp *warp, const struct op *op, uint32_t lane,
                                        struct cell_shadow factor)
{
    return to_cell(computed_from(read_cell(shadow_of_warp(warp), op, lane, from_cell(factor))));
}

static void follow_loaded(struct warp_shadow *s, const struct op *op, uint32_t address, uint32_t thread)
{
    const struct insn *insn = op->insn;
    const struct tcgen05_plan *plan = insn->plan.tcgen05;
    for (uint32_t word = 0; word < plan->words; word++) {
        const struct cell_shadow *cells = shadow_of_moved(s->warp, plan, address, thread, word);
        const struct shadow shadow =
            plan->keywords.tcgen05.halves
                ? merge_shadows((struct shadow){(uint16_t)cells[0].bits, cells[0].origin},
                                (struct shadow){cells[1].bits << 16, cells[1].origin})
                : from_cell(cells[0]);
        set_shadow(s, insn->results[word], thread, read_cell(s, op, thread, shadow));
    }
    if (insn->result_count > plan->words)
        set_shadow(s, insn->results[plan->words], thread,
                   computed_from(merged_shadow_of(s, insn->results, plan->words, thread)));
}

static void follow_stored(struct warp_shadow *s, const struct op *op, uint32_t address, uint32_t thread)
{
    const struct tcgen05_plan *plan = op->insn->plan.tcgen05;
    for (uint32_t word = 0; word < plan->words; word++) {
        struct cell_shadow *cells = shadow_of_moved(s->warp, plan, address, thread, word);
        cells[0] = to_cell(as_read(s, op, 1u << thread, shadow_of(s, op->insn->sources[1 + word], thread)));
        if (plan->keywords.tcgen05.halves) {
            cells[1] = (struct cell_shadow){cells[0].bits >> 16, cells[0].origin};
            cells[0].bits &= UINT16_MAX;
        }
    }
}

const struct op *follow_tensor_move(struct warp_shadow *s, const struct op *op)
{
    struct warp *warp = s->warp;
    require_defined(s, op, op->insn->sources, 1, warp->active, "an address in tensor memory");
    const uint32_t address = *source_row(warp, op, 0);
    warp->following = FOLLOWED;
    const struct op *next = step_op(warp, op);
    warp->following = NOT_FOLLOWED;
    EACH_LANE (thread, next ? ALL_LANES : 0)
        (op->insn->result_count ? follow_loaded : follow_stored)(s, op, address, thread);
    return next;
}
