/* The loop that runs the 0 to 3 rounds which an unrolled loop leaves over.
 *
 * Where their number differs by lane, a processor loses more time in guessing it than they take. There every
 * lane runs all three, keeps what each gave, and picks its own. A round too many only loads and computes, and
 * is left at its first bad address. */
#include "emu/native/serial.h"

enum { MOST_ROUNDS = 3 };

static const struct insn *last_writer(const struct plan *plan, uint32_t segment, const struct value *value)
{
    const struct segment_range range = {segment, segment + 1};
    for (const struct step *step = end_of_steps(plan, range); step-- > first_step_in(plan, range);)
        if (writes_to(step->insn, value))
            return step->insn;
    return NULL;
}

/* The comparison that decides its branch, if that is for equality; or NULL. */
static const struct insn *test_for_equality(const struct plan *plan, uint32_t index)
{
    const struct segment *segment = &plan->segments.items[index];
    const struct insn *test = segment->ending == ENDS_BRANCHING
                                  ? last_writer(plan, index, last_step(plan, segment)->insn->sources[0])
                                  : NULL;
    return test && test->kind == INSN_COMPUTE && test->ptx.opcode == OP_setp &&
                   !(test->ptx.modifiers.relations & PTX_LESS) ==
                       !(test->ptx.modifiers.relations & PTX_GREATER)
               ? test
               : NULL;
}

/* Whether they lead straight to a loop of one segment, and no observer would hear of a round too many. */
static bool can_run_always(const struct serial_writer *w, struct segment_range skipped)
{
    const struct plan *plan = &w->g->plan;
    for (uint32_t i = skipped.first; i < skipped.end; i++) {
        const struct segment *segment = &plan->segments.items[i];
        if (i + 1 == skipped.end ? !test_for_equality(plan, i) || segment->successors[0] != i
                                 : segment->successor_count != 1 || segment->successors[0] != i + 1)
            return false;
    }
    for (size_t i = 0; i < w->groups.count; i++)
        if (is_step_in(plan, skipped, w->groups.items[i].first) && has_event(w->g, w->groups.items[i].first))
            return false;
    return skipped.first < skipped.end;
}

/* The `and` that seems to give the number of rounds; or NULL. The generated code checks that it does. */
static const struct insn *count_of_rounds(const struct plan *plan, uint32_t guard)
{
    const struct insn *test = test_for_equality(plan, guard);
    if (!test || test->sources[1]->kind != VALUE_CONSTANT || test->sources[1]->constant)
        return NULL;
    const struct insn *count = last_writer(plan, guard, test->sources[0]);
    return count && count->kind == INSN_COMPUTE && count->ptx.opcode == OP_and && count->result_count == 1 &&
                   count->sources[1]->kind == VALUE_CONSTANT && count->sources[1]->constant <= MOST_ROUNDS
               ? count
               : NULL;
}

enum moment { AT_GUARD, BEFORE_ROUNDS, ROUND_ENDS, AFTER_ROUNDS };

/* For the variables that later code reads. Those that go up in steps are worked out, as the next loop's
 * addresses would wait for a table. */
static void keep_results(const struct serial_writer *w, struct segment_range skipped, enum moment moment)
{
    struct generator *g = w->g;
    for (size_t i = 0; i < w->variables.count; i++) {
        const struct lane_variable *variable = &w->variables.items[i];
        if (!is_result_of(w, skipped, variable))
            continue;
        const char *x = variable->name.text;
        const uint32_t step =
            variable->is_float
                ? 0
                : step_in_loop(&g->plan, loop_ending_in(&g->plan, skipped.end - 1), variable->words);
        if (moment == AT_GUARD)
            emit(g, "__typeof__(%s) after_%s[%d];\nafter_%s[0] = %s;\n", x, x, MOST_ROUNDS + 1, x, x);
        else if (moment == BEFORE_ROUNDS && step)
            emit(g, "after_%s[1] = %s;\n", x, x);
        else if (moment == ROUND_ENDS && !step)
            emit(g, "after_%s[round + 1] = %s;\n", x, x);
        else if (moment == AFTER_ROUNDS && step)
            emit(g, "%s = own ? after_%s[1] + own * %#xull : after_%s[0];\n", x, x, step, x);
        else if (moment == AFTER_ROUNDS)
            emit(g, "%s = after_%s[own];\n", x, x);
    }
}

void write_remainder(struct serial_writer *w, uint32_t guard)
{
    struct generator *g = w->g;
    const struct segment_range skipped = {guard + 1, g->plan.segments.items[guard].successors[0]};
    const struct insn *count = count_of_rounds(&g->plan, guard);
    if (!count || !can_run_always(w, skipped))
        return;
    const struct segment_range loop = loop_ending_in(&g->plan, skipped.end - 1);
    w->remainder = loop.first;
    emit(g, "if (is_uneven) {\n");
    emit(g, "const uint32_t own = %s;\nif (UNLIKELY(%s != !own)) return false;\n",
         lane_bits(w, count->results, 1).text, takes_branch(w, guard).text);
    keep_results(w, skipped, AT_GUARD);
    for (uint32_t i = skipped.first; i < loop.first; i++)
        write_lane_steps(w, i, (struct segment_range){0});
    keep_results(w, skipped, BEFORE_ROUNDS);

    struct serial_writer in_rounds = *w;
    in_rounds.at_bad_address = "{\nif (round < own) return false;\nbreak;\n}";
    emit(g, "EACH_IN (round, %u) {\nif (!round) {\n", count->sources[1]->constant);
    write_cursors(&in_rounds, loop, LOOP_ENTERED, NULL);
    emit(g, "}\n");
    write_lane_steps(&in_rounds, loop.first, loop);
    emit(g, "if (UNLIKELY(%s != (own != round + 1) && round < own)) return false;\n",
         takes_branch(w, loop.first).text);
    keep_results(w, skipped, ROUND_ENDS);
    emit(g, "}\n");
    keep_results(w, skipped, AFTER_ROUNDS);
    emit(g, "rounds_%u.lanes[lane] = own;\ngoto at_%u;\n}\n", loop.first, loop.end);
}
