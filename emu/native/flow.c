/* Cuts a routine into segments and regions, and finds what is live between them. */
#include <stdlib.h>
#include <string.h>

#include "emu/native/plan.h"

/* In steps. The compiler's time grows faster than a function does, and after a side exit the interpreter runs
 * on to the next entry. */
enum { LONGEST_SEGMENT = 256, USUAL_REGION = 500, LONGEST_REGION = 1500, BETWEEN_ENTRIES = 128 };

struct facts *facts_of(struct plan *plan, const struct value *value)
{
    if (value->kind == VALUE_REGISTER)
        return &plan->facts[value->number];
    struct facts *facts = map_get(&plan->shared_facts, (const void *)&value, sizeof(struct value *));
    if (!facts) {
        facts = ARENA_NEW(&plan->arena, struct facts, 1);
        const struct shape shape =
            value->kind == VALUE_CONSTANT ? (struct shape){.zeros = ~value->constant} : VARYING;
        *facts = (struct facts){value, NOT_IN_SETS, .has_shape = {true, true}, .shapes = {shape, shape}};
        map_put(&plan->shared_facts, (const void *)&facts->value, sizeof(struct value *), facts);
    }
    return facts;
}

static enum ending ending_of(const struct step *step)
{
    const struct insn *insn = step->insn;
    if (step->is_jump)
        return ENDS_JUMPING;
    if (insn->kind == INSN_BRANCH || insn->kind == INSN_EXIT_IF)
        return insn->kind == INSN_BRANCH ? ENDS_BRANCHING : ENDS_EXITING_IF;
    if (insn->kind == INSN_COLLECTIVE && names_all_lanes(insn))
        return ENDS_FALLING;
    return may_suspend(insn) || is_terminator(insn) ? ENDS_INTERPRETED : ENDS_FALLING;
}

static void add_step(struct plan *plan, struct step step)
{
    const struct segment *last =
        plan->segments.count ? &plan->segments.items[plan->segments.count - 1] : NULL;
    const uint32_t index = (uint32_t)plan->steps.count;
    /* An entry is known by its op, so each segment needs one of its own. */
    if (!last || last->ending != ENDS_FALLING ||
        (index - last->first_step >= LONGEST_SEGMENT && step.op > last->op))
        ARRAY_PUSH(plan->segments,
                   (struct segment){.first_step = index, .op = step.op, .parked_from = NEVER_PARKED});
    ARRAY_PUSH(plan->steps, step);
    struct segment *segment = &plan->segments.items[plan->segments.count - 1];
    segment->end_step = index + 1;
    segment->ending = ending_of(&step);
}

static void add_steps_of_block(struct plan *plan, const struct basic_block *block)
{
    const struct emu_kernel *kernel = plan->kernel;
    uint32_t op = block->first_op;
    for (uint32_t i = 0; i < block->insn_count; i++) {
        const struct insn *insn = block->insns[i];
        uint32_t end = op;
        while (end < kernel->op_count && kernel->ops[end].insn == insn)
            end++;
        if (!is_terminator(insn))
            add_step(plan, (struct step){insn, op, end, false});
        for (uint32_t at = op; is_terminator(insn) && at < end; at++)
            add_step(plan, (struct step){insn, at, at + 1, insn->kind == INSN_JUMP || at > op});
        op = end;
    }
}

static int compare_with_op(const void *op, const void *segment)
{
    return compare_u64(*(const uint32_t *)op, ((const struct segment *)segment)->op);
}

static uint32_t segment_at(const struct plan *plan, uint32_t op)
{
    const struct segment *all = plan->segments.items;
    const struct segment *found = bsearch(&op, all, plan->segments.count, sizeof *all, compare_with_op);
    return (uint32_t)(found - all);
}

static void link_segment(struct plan *plan, uint32_t index)
{
    struct segment *segment = &plan->segments.items[index];
    const struct step *last = last_step(plan, segment);
    const struct basic_block *block = last->insn->block;
    const bool is_table = last->insn->kind == INSN_SWITCH;
    uint32_t *next = segment->successors =
        ARENA_NEW(&plan->arena, uint32_t, is_table ? block->successor_count : 2);
    const struct op *ops = plan->kernel->ops;
    if (segment->ending == ENDS_JUMPING || segment->ending == ENDS_BRANCHING)
        *next++ = segment_at(plan, (uint32_t)(ops[last->op].branch.target - ops));
    for (uint32_t i = 0; is_table && i < block->successor_count; i++)
        *next++ = segment_at(plan, block->successors[i]->first_op);
    if (segment->ending == ENDS_INTERPRETED ? !is_terminator(last->insn) : segment->ending != ENDS_JUMPING)
        *next++ = index + 1;
    segment->successor_count = (uint32_t)(next - segment->successors);
}

/* A region ends outside all loops if it can, and else in as few as it can. */
static void cut_regions(struct plan *plan)
{
    struct segment *segments = plan->segments.items;
    const uint32_t count = (uint32_t)plan->segments.count;
    int32_t *depth = must_calloc(count + 1, sizeof *depth); /* of loops around the start of each */
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t k = 0; k < segments[i].successor_count; k++) {
            depth[segments[i].successors[k] + 1] += segments[i].successors[k] <= i;
            depth[i + 1] -= segments[i].successors[k] <= i;
        }
    }
    for (uint32_t i = 1; i < count; i++)
        depth[i] += depth[i - 1];
    for (uint32_t first = 0, region = 0, end; first < count; first = end, region++) {
        uint32_t best = 0;
        for (end = first + 1; end < count; end++) {
            const uint32_t size = segments[end].first_step - segments[first].first_step;
            if (size >= USUAL_REGION && (!best || depth[end] < depth[best]))
                best = end;
            if (best && (!depth[best] || size >= LONGEST_REGION))
                break;
        }
        end = end < count ? best : end;
        for (uint32_t i = first; i < end; i++)
            segments[i].region = region;
    }
    free(depth);
}

static bool leaves_region(const struct segment *from, const struct segment *to)
{
    return from->ending == ENDS_INTERPRETED || from->region != to->region;
}

static void choose_entries(struct plan *plan)
{
    struct segment *segments = plan->segments.items;
    segments[0].is_entry = true;
    for (uint32_t i = 0; i < plan->segments.count; i++)
        for (uint32_t k = 0; k < segments[i].successor_count; k++)
            segments[segments[i].successors[k]].is_entry |=
                segments[i].successors[k] <= i ||
                leaves_region(&segments[i], &segments[segments[i].successors[k]]);
    for (uint32_t i = 0, latest = 0; i < plan->segments.count; i++) {
        segments[i].is_entry |= segments[i].first_step - latest >= BETWEEN_ENTRIES;
        latest = segments[i].is_entry ? segments[i].first_step : latest;
    }
}

/* Liveness */

/* Only a value that some segment reads before it writes it can be live between segments. */
static void number_exposed_values(struct plan *plan)
{
    uint32_t *written_in = must_calloc(plan->routine->values.count + 1, sizeof *written_in);
    for (uint32_t i = 0; i < plan->segments.count; i++) {
        const struct segment *segment = &plan->segments.items[i];
        for (uint32_t at = segment->first_step; at < segment->end_step; at++) {
            const struct insn *insn = plan->steps.items[at].insn;
            for (uint32_t k = 0; k < insn->source_count && !plan->steps.items[at].is_jump; k++) {
                const struct value *value = insn->sources[k];
                if (value->kind != VALUE_REGISTER || written_in[value->number] == i + 1 ||
                    plan->facts[value->number].bit != NOT_IN_SETS)
                    continue;
                plan->facts[value->number].bit = (uint32_t)plan->in_sets.count;
                ARRAY_PUSH(plan->in_sets, &plan->facts[value->number]);
            }
            for (uint32_t k = 0; k < insn->result_count; k++)
                if (insn->results[k]->kind == VALUE_REGISTER)
                    written_in[insn->results[k]->number] = i + 1;
        }
    }
    free(written_in);
}

static void put_in_set(const struct plan *plan, uint64_t *set, const struct value *value, bool is_in)
{
    const uint32_t bit = value->kind == VALUE_REGISTER ? plan->facts[value->number].bit : NOT_IN_SETS;
    if (bit != NOT_IN_SETS)
        set[bit / 64] = (set[bit / 64] & ~(1ull << bit % 64)) | (uint64_t)is_in << bit % 64;
}

static uint64_t *set_of(const struct segment *segment, bool within_region)
{
    return within_region ? segment->needed : segment->live;
}

static void find_live_at_start(const struct plan *plan, const struct segment *segment, bool within_region,
                               uint64_t *set, size_t words)
{
    memset(set, 0, words * sizeof *set);
    for (uint32_t k = 0; k < segment->successor_count; k++) {
        const struct segment *next = &plan->segments.items[segment->successors[k]];
        for (size_t word = 0; word < words && !(within_region && leaves_region(segment, next)); word++)
            set[word] |= set_of(next, within_region)[word];
    }
    for (uint32_t at = segment->end_step; at-- > segment->first_step;) {
        const struct step *step = &plan->steps.items[at];
        for (uint32_t k = 0; k < step->insn->result_count; k++)
            put_in_set(plan, set, step->insn->results[k], false);
        for (uint32_t k = 0; k < step->insn->source_count && !step->is_jump; k++)
            put_in_set(plan, set, step->insn->sources[k], true);
    }
}

static void solve_liveness(struct plan *plan, bool within_region, size_t words)
{
    uint64_t *set = ARENA_NEW(&plan->arena, uint64_t, words);
    for (bool changed = true; changed && plan->effort_left > 0;) {
        changed = false;
        for (size_t i = plan->segments.count; i--;) {
            const struct segment *segment = &plan->segments.items[i];
            find_live_at_start(plan, segment, within_region, set, words);
            changed |= memcmp(set_of(segment, within_region), set, words * sizeof *set) != 0;
            memcpy(set_of(segment, within_region), set, words * sizeof *set);
            plan->effort_left -=
                (int64_t)(words * segment->successor_count + segment->end_step - segment->first_step);
        }
    }
}

bool plan_flow(struct plan *plan, const struct routine *routine)
{
    enum { EFFORT_PER_WORD = 64 }; /* which bounds memory too */
    plan->routine = routine;
    plan->steps.count = plan->segments.count = plan->in_sets.count = 0;
    plan->facts = ARENA_NEW(&plan->arena, struct facts, routine->values.count);
    for (size_t i = 0; i < routine->values.count; i++)
        plan->facts[i] = (struct facts){.value = routine->values.items[i], .bit = NOT_IN_SETS};
    for (size_t i = 0; i < routine->blocks.count; i++)
        add_steps_of_block(plan, routine->blocks.items[i]);
    for (uint32_t i = 0; i < plan->segments.count; i++)
        link_segment(plan, i);
    cut_regions(plan);
    choose_entries(plan);
    number_exposed_values(plan);
    const size_t words = plan->in_sets.count / 64 + 1;
    if ((plan->effort_left -= (int64_t)(EFFORT_PER_WORD * words * plan->segments.count)) <= 0)
        return false;
    for (size_t i = 0; i < plan->segments.count; i++) {
        plan->segments.items[i].live = ARENA_NEW(&plan->arena, uint64_t, words);
        plan->segments.items[i].needed = ARENA_NEW(&plan->arena, uint64_t, words);
    }
    solve_liveness(plan, false, words);
    solve_liveness(plan, true, words);
    return plan->effort_left > 0;
}

void plan_free(struct plan *plan)
{
    map_free(&plan->shared_facts);
    arena_free(&plan->arena);
    free(plan->steps.items);
    free(plan->segments.items);
    free((void *)plan->in_sets.items);
}
