/* Finds the stretches of segments that are faster with one lane after another, as scalar code.
 *
 * In a loop over the rows of a sparse matrix, or the edges of a graph, each lane walks memory of its own for
 * a number of rounds of its own. As vectors, every load is then a gather and many lanes are idle. A stretch
 * only computes and loads, so the order of its lanes cannot show. */
#include "emu/native/serial.h"

enum { LONGEST_STRIDE = 64 }; /* in bytes */

/* In steps. Arithmetic is several times as fast in vectors. */
enum { LONGEST_STRETCH = 400, MOST_BETWEEN_LOOPS = 48, MOST_FOR_A_LOOP = 4, MOST_FOR_A_GATHER = 8 };

static const struct segment *segment_at(const struct plan *plan, uint32_t index)
{
    return &plan->segments.items[index];
}

uint32_t step_in_loop(const struct plan *plan, struct segment_range loop, struct value *const words[2])
{
    const uint32_t count = words[1] ? 2 : 1;
    const struct value *low = words[0], *high = words[count - 1];
    const struct insn *update = NULL;
    for (const struct step *step = first_step_in(plan, loop); step < end_of_steps(plan, loop); step++) {
        if (!writes_to(step->insn, low) && !writes_to(step->insn, high))
            continue;
        if (update)
            return 0;
        update = step->insn;
    }
    if (!update || update->kind != INSN_COMPUTE || update->ptx.opcode != OP_add ||
        !ptx_type_in(update->ptx.type, T_INT32 | T_INT64) || update->ptx.modifiers.classes ||
        update->result_count != count || update->results[0] != low || update->results[count - 1] != high ||
        update->sources[0] != low || update->sources[count - 1] != high)
        return 0;
    struct value *const *term = operand_of(update, 1);
    return term[0]->kind != VALUE_CONSTANT ||
                   (count == 2 && (term[1]->kind != VALUE_CONSTANT || term[1]->constant))
               ? 0
               : term[0]->constant;
}

uint32_t stride_in_loop(const struct plan *plan, struct segment_range loop, const struct insn *load)
{
    struct value *const words[] = {varying_word_of(load),
                                   access_form_of(load) == FORM_WIDE ? load->sources[SOURCE_HIGH] : NULL};
    const uint32_t step = step_in_loop(plan, loop, words);
    const uint64_t bytes = (uint64_t)step * access_scale_of(load);
    return bytes <= LONGEST_STRIDE && bytes % load->access.size == 0 ? step : 0;
}

static bool is_worth_it(struct plan *plan, struct segment_range loop)
{
    const struct step *first = first_step_in(plan, loop), *end = end_of_steps(plan, loop);
    if (end - first > LONGEST_STRETCH)
        return false;
    plan->effort_left -= (end - first) * (end - first);
    bool is_uneven = false, has_walk = false;
    for (uint32_t i = loop.first; i < loop.end; i++)
        is_uneven |= diverges(plan, segment_at(plan, i)) && segment_at(plan, i)->successor_count &&
                     (i + 1 == loop.end || segment_at(plan, i)->successors[0] >= loop.end);
    uint32_t gathers = 0;
    for (const struct step *step = first; step < end; step++) {
        if (step->insn->kind != INSN_LOAD || !likely_shape_in_chunk(plan, varying_word_of(step->insn)).varies)
            continue;
        const uint32_t size = step->insn->access.size, stride = stride_in_loop(plan, loop, step->insn);
        has_walk |= stride != 0;
        /* Vector code is quick with the adjacent words of an unrolled loop. */
        gathers += size != 4 || stride * access_scale_of(step->insn) <= size;
    }
    return is_uneven && has_walk && end - first <= MOST_FOR_A_LOOP + MOST_FOR_A_GATHER * (int64_t)gathers;
}

/* Widens it until lanes enter only at its first segment, and leave only for the one after its last. */
static bool enclose(struct plan *plan, struct segment_range *stretch)
{
    const uint32_t region = segment_at(plan, stretch->first)->region;
    for (bool has_grown = true; has_grown && plan->effort_left > 0;) {
        const struct segment_range before = *stretch;
        for (uint32_t i = 0; i < plan->segments.count; i++, plan->effort_left--) {
            for (uint32_t k = 0; k < segment_at(plan, i)->successor_count; k++) {
                const uint32_t to = segment_at(plan, i)->successors[k];
                const bool starts_inside = i >= stretch->first && i < stretch->end;
                if (starts_inside ? to < stretch->first
                                  : i >= stretch->end && to > stretch->first && to < stretch->end)
                    return false;
                if (starts_inside && to > stretch->end)
                    stretch->end = to;
                else if (i < stretch->first && to > stretch->first && to < stretch->end)
                    stretch->first = i;
            }
        }
        has_grown = stretch->first != before.first || stretch->end != before.end;
    }
    return plan->effort_left > 0 && stretch->end < plan->segments.count &&
           segment_at(plan, stretch->first)->region == region &&
           segment_at(plan, stretch->end - 1)->region == region;
}

static bool is_entered_midway(const struct plan *plan, uint32_t from, struct segment_range loop)
{
    for (; from < loop.first; from++)
        if (segment_at(plan, from)->successors[0] > loop.first &&
            segment_at(plan, from)->successors[0] < loop.end)
            return true;
    return false;
}

/* A warp burns as much fuel in a loop as its longest lane does, unless loops overlap. */
static bool has_suitable_flow(struct plan *plan, struct segment_range stretch)
{
    int64_t between_loops = end_of_steps(plan, stretch) - first_step_in(plan, stretch);
    if (between_loops > LONGEST_STRETCH)
        return false;
    for (uint32_t i = stretch.first, free_from = i; i < stretch.end; i++) {
        if (segment_at(plan, i)->ending == ENDS_EXITING_IF || segment_at(plan, i)->ending == ENDS_INTERPRETED)
            return false;
        if (!goes_back(plan, i))
            continue;
        const struct segment_range loop = loop_ending_in(plan, i);
        if (loop.first < free_from || is_entered_midway(plan, stretch.first, loop) ||
            !is_worth_it(plan, loop))
            return false;
        free_from = loop.end;
        between_loops -= end_of_steps(plan, loop) - first_step_in(plan, loop);
    }
    return between_loops <= MOST_BETWEEN_LOOPS;
}

/* A result must be one that later code takes from its row. */
static bool has_suitable_steps(struct generator *g, struct segment_range stretch)
{
    struct plan *plan = &g->plan;
    for (const struct step *step = first_step_in(plan, stretch); step < end_of_steps(plan, stretch); step++) {
        if (!is_terminator(step->insn) && !has_serial_form(g, step))
            return false;
        for (uint32_t k = 0; k < step->insn->result_count; k++) {
            const struct value *result = step->insn->results[k];
            if (result->kind != VALUE_REGISTER ||
                (set_has(segment_at(plan, stretch.end)->live, facts_of(plan, result)) &&
                 !shape_of(plan, result).varies))
                return false;
        }
    }
    return true;
}

static bool make_serial(struct generator *g, struct segment_range *stretch)
{
    if (!enclose(&g->plan, stretch) || !has_suitable_flow(&g->plan, *stretch) ||
        !has_suitable_steps(g, *stretch))
        return false;
    for (uint32_t i = stretch->first; i < stretch->end; i++)
        g->plan.segments.items[i].serial_end = i == stretch->first ? stretch->end : 0;
    return true;
}

void find_serial_stretches(struct generator *g)
{
    struct plan *plan = &g->plan;
    struct segment_range latest = {0};
    for (uint32_t i = 0; i < plan->segments.count && plan->effort_left > 0; i++) {
        if (i < latest.end || !goes_back(plan, i) || segment_at(plan, i)->ending == ENDS_INTERPRETED ||
            !is_worth_it(plan, loop_ending_in(plan, i)))
            continue;
        /* An unrolled loop comes with another for the remainder. */
        struct segment_range both = {latest.first, i + 1}, own = loop_ending_in(plan, i);
        if (latest.end && make_serial(g, &both))
            latest = both;
        else if (make_serial(g, &own))
            latest = own;
    }
}
