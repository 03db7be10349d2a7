/* Writes the steps of one segment. */
#include <stdlib.h>

#include "emu/isa/warp/control.h"
#include "emu/native/generator.h"

static enum treatment treatment_of(struct generator *g, const struct step *step)
{
    const struct insn *insn = step->insn;
    const struct segment *segment = g->segment;
    if (step == last_step(&g->plan, segment) && segment->ending != ENDS_FALLING) {
        const bool loops = goes_back(&g->plan, (uint32_t)(segment - g->plan.segments.items));
        return segment->ending == ENDS_INTERPRETED           ? WRITTEN_AS_CALL
               : loops || segment->ending == ENDS_EXITING_IF ? WRITTEN_GUARDED
                                                             : WRITTEN_INLINE;
    }
    if (is_pure(insn))
        return treatment_of_pure(g, insn);
    if (is_access(insn) && is_fixed_local(g, insn))
        return insn->kind == INSN_LOAD ? WRITTEN_GUARDED : WRITTEN_INLINE;
    if (is_access(insn))
        return treatment_of_access(step);
    if (insn->kind == INSN_UNDEFINED)
        return WRITTEN_GUARDED;
    return insn->kind == INSN_COLLECTIVE ? treatment_of_collective(insn) : WRITTEN_AS_CALL;
}

static bool is_live_after(const struct generator *g, const struct facts *facts)
{
    for (uint32_t k = 0; k < g->segment->successor_count; k++)
        if (set_has(g->plan.segments.items[g->segment->successors[k]].live, facts))
            return true;
    return facts->value->kind != VALUE_REGISTER;
}

/* Counts, for each result in turn from the last, the side exits at which it is live. A call counts as many.
 */
static void find_fates(struct generator *g, const enum treatment *treatments, uint32_t *end_of_fates)
{
    const struct segment *segment = g->segment;
    uint32_t exits = 0;
    for (uint32_t at = segment->end_step; at-- > segment->first_step;) {
        const struct step *step = &g->plan.steps.items[at];
        for (uint32_t k = step->insn->result_count; k--;) {
            struct facts *facts = facts_of(&g->plan, step->insn->results[k]);
            const bool is_last = facts->redefined_in != g->epoch || facts->value->kind == VALUE_FIXED;
            *--end_of_fates = is_last && is_live_after(g, facts) ? MANY_EXITS
                              : facts->used_in == g->epoch       ? exits - facts->exits_after_use
                                                                 : 0;
            facts->redefined_in = g->epoch;
            facts->used_in = 0;
        }
        for (uint32_t k = 0; k < step->insn->source_count && !step->is_jump; k++) {
            struct facts *facts = facts_of(&g->plan, step->insn->sources[k]);
            facts->exits_after_use = facts->used_in == g->epoch ? facts->exits_after_use : exits;
            facts->used_in = g->epoch;
        }
        const enum treatment treatment = treatments[at - segment->first_step];
        exits += treatment == WRITTEN_AS_CALL ? MANY_EXITS : treatment == WRITTEN_GUARDED;
    }
}

static void emit_call(struct generator *g, uint32_t op)
{
    if (g->plan.kernel->handlers[op] == exec_next)
        return;
    emit(g, "CALL(%u);\n", op);
    ARRAY_PUSH(g->stops, op + 1);
    g->calls++;
}

static void write_calls(struct generator *g, const struct step *step)
{
    if (step->insn->kind == INSN_COLLECTIVE)
        emit_side_exit(g, "active != WORD(WARP_LIVE)");
    for (uint32_t op = step->op; op < step->end_op; op++)
        emit_call(g, op);
    for (uint32_t k = 0; k < step->insn->result_count; k++)
        define_from_row(g, k);
}

static void write_undefined(struct generator *g, const struct insn *insn)
{
    emit_side_exit(g, "%s%s & active", insn->undefined_when ? "" : "~", scalar_of(g, insn->sources[0]).text);
    if (insn->result_count)
        define_from_row(g, 0);
}

void write_steps(struct generator *g, const struct segment *segment)
{
    const struct step *steps = &g->plan.steps.items[segment->first_step];
    const uint32_t count = segment->end_step - segment->first_step;
    g->segment = segment;
    g->epoch++;
    g->owed.count = g->shared.count = 0;
    enum treatment *treatments = must_calloc(count, sizeof *treatments);
    size_t results = 0;
    for (uint32_t i = 0; i < count; i++) {
        treatments[i] = treatment_of(g, &steps[i]);
        results += steps[i].insn->result_count;
    }
    uint32_t *fates = must_calloc(results + 1, sizeof *fates);
    find_fates(g, treatments, fates + results);
    g->exits_crossed = fates;
    for (uint32_t i = 0; i < count - (segment->ending != ENDS_FALLING); i++) {
        const struct insn *insn = steps[i].insn;
        g->step = &steps[i];
        g->spare_rows = 0;
        if (treatments[i] == WRITTEN_AS_CALL)
            write_calls(g, &steps[i]);
        else if (is_pure(insn))
            write_pure(g, insn);
        else if (is_access(insn) && is_fixed_local(g, insn))
            write_fixed_local(g, insn);
        else if (is_access(insn))
            write_access(g, &steps[i]);
        else if (insn->kind == INSN_UNDEFINED)
            write_undefined(g, insn);
        else
            write_collective(g, insn);
        g->exits_crossed += insn->result_count;
    }
    g->step = &steps[count - 1];
    g->exits_crossed = NULL;
    free(treatments);
    free(fates);
}
