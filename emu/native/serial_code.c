/* Writes a serial stretch as a function, which runs one lane after another through it. Nothing changes until
 * all have come through, so at anything unusual it gives up, and the vector code runs instead. */
#include <stdlib.h>

#include "emu/native/serial.h"

static bool compares_numbers(const struct insn *insn)
{
    return insn->kind == INSN_COMPUTE && insn->ptx.opcode == OP_setp &&
           ptx_type_in(insn->ptx.type, T_INT32 | T_INT64 | T(B32) | T(B64) | T(F32) | T(F64));
}

/* See struct access_shortcut. */
static bool may_be_told_late(const struct insn *load)
{
    return access_form_of(load) != FORM_SHARED && load->access.size >= 4;
}

bool has_serial_form(const struct generator *g, const struct step *step)
{
    const struct insn *insn = step->insn;
    if (insn->kind == INSN_LOAD)
        return treatment_of_access(step) == WRITTEN_GUARDED &&
               (!has_event(g, step) || may_be_told_late(insn));
    const struct native_form *form = native_form_of(insn, false);
    return form ? form->scalar != NULL : compares_numbers(insn);
}

/* Arithmetic */

static struct name number_operand(const struct serial_writer *w, const struct insn *insn, uint32_t operand)
{
    const struct name number = lane_number(w, operand_of(insn, operand), words_in_operand(insn, operand));
    return ptx_has(&insn->ptx, M_FTZ) ? name_printf("flushed(%s)", number.text) : number;
}

static struct name meaning_of(const struct serial_writer *w, const struct insn *insn, char letter)
{
    const uint32_t operand = (uint32_t)(letter - 'A');
    switch (letter) {
    case 'a' ... 'f': return lane_bits(w, &insn->sources[letter - 'a'], 1);
    case 'A' ... 'C':
        return name_printf("(uint64_t)%s",
                           lane_bits(w, operand_of(insn, operand), words_in_operand(insn, operand)).text);
    default: return number_operand(w, insn, (uint32_t)(letter - (letter < 'x' ? 'X' : 'x')));
    }
}

static struct name evaluate(const struct serial_writer *w, const struct insn *insn, const char *type,
                            const char *pattern)
{
    struct text expression = {0};
    for (const char *c = pattern; *c; c++) {
        if (*c == '$')
            text_printf(&expression, "%s", meaning_of(w, insn, *++c).text);
        else
            text_append(&expression, c, 1);
    }
    const struct name name = new_scalar(w->g, type, "%s", expression.chars);
    text_free(&expression);
    return name;
}

static struct name comparison_of(const struct insn *insn)
{
    const enum ptx_type type = insn->ptx.type;
    const uint32_t relations = insn->ptx.modifiers.relations;
    const char *operands = ptx_type_class(type) == PTX_FLOAT ? "$x, $y"
                           : type == PTX_S32                 ? "(int32_t)$a, (int32_t)$b"
                           : type == PTX_S64                 ? "(int64_t)$A, (int64_t)$B"
                                                             : "$A, $B";
    return name_printf("-COMPARE(%s, %d, %d, %d, %d)", operands, !!(relations & PTX_LESS),
                       !!(relations & PTX_EQUAL), !!(relations & PTX_GREATER), !!(relations & PTX_UNORDERED));
}

static void write_computation(const struct serial_writer *w, const struct insn *insn)
{
    const struct native_form *form = native_form_of(insn, false);
    if (!form || form->gives == GIVES_WORDS || form->gives == GIVES_BITS) {
        set_lane_bits(w, insn->results, insn->result_count,
                      evaluate(w, insn, "uint64_t", form ? form->scalar : comparison_of(insn).text));
        return;
    }
    const struct name number =
        evaluate(w, insn, form->gives == GIVES_FLOAT ? "float" : "double", form->scalar);
    set_lane_number(w, insn->results, insn->result_count,
                    ptx_has(&insn->ptx, M_FTZ) ? name_printf("flushed(%s)", number.text) : number);
}

void write_lane_steps(const struct serial_writer *w, uint32_t segment, struct segment_range loop)
{
    const struct segment_range own = {segment, segment + 1};
    for (const struct step *step = first_step_in(&w->g->plan, own); step < end_of_steps(&w->g->plan, own);
         step++) {
        if (step->insn->kind == INSN_LOAD)
            write_lane_load(w, step);
        else if (!is_terminator(step->insn))
            write_computation(w, step->insn);
        if (loop.end)
            write_cursors(w, loop, COMPUTED, step->insn);
    }
}

/* Control. A loop is named by its last segment, and `rounds` counts how often the lane has come there. */

/* Empty if there is none. */
static struct segment_range loop_around(const struct serial_writer *w, uint32_t index)
{
    for (uint32_t latch = index; latch < w->stretch.end; latch++)
        if (goes_back(&w->g->plan, latch) && loop_ending_in(&w->g->plan, latch).first <= index)
            return loop_ending_in(&w->g->plan, latch);
    return (struct segment_range){0};
}

struct name takes_branch(const struct serial_writer *w, uint32_t segment)
{
    const struct plan *plan = &w->g->plan;
    const struct step *branch = last_step(plan, &plan->segments.items[segment]);
    return name_printf("%s%s", plan->kernel->ops[branch->op].branch.invert ? "!" : "!!",
                       lane_bits(w, branch->insn->sources, 1).text);
}

static void emit_goto(const struct serial_writer *w, struct segment_range loop, uint32_t target)
{
    if (loop.end && target >= loop.end)
        emit(w->g, "{\nrounds_%u.lanes[lane] = rounds;\ngoto at_%u;\n}\n", loop.end - 1, target);
    else
        emit(w->g, "goto %s_%u;\n", loop.end && target == loop.first ? "again" : "at", target);
}

static void write_segment(struct serial_writer *w, uint32_t index)
{
    struct generator *g = w->g;
    const struct segment *segment = &g->plan.segments.items[index];
    const struct segment_range loop = loop_around(w, index);
    emit(g, "at_%u: {\n", index);
    if (loop.end && index == loop.first) {
        write_cursors(w, loop, LOOP_ENTERED, NULL);
        emit(g, "rounds = 0;\nagain_%u:;\n", index);
    }
    if (index + 1 == loop.end) {
        emit(g, "if (UNLIKELY(++rounds %% ROUNDS_AHEAD == 0)) {\nif (rounds >= fuel) return false;\n");
        write_cursors(w, loop, ROUNDS_USED, NULL);
        emit(g, "}\n");
    }
    write_lane_steps(w, index, loop);
    if (segment->ending == ENDS_BRANCHING) {
        if (!loop.end)
            write_remainder(w, index);
        emit(g, "if (%s) ", takes_branch(w, index).text);
        emit_goto(w, loop, segment->successors[0]);
    }
    emit_goto(w, loop, segment->successors[segment->successor_count - 1]);
    emit(g, "}\n");
}

static void write_function(struct serial_writer *w, struct name name)
{
    struct generator *g = w->g;
    const struct segment_range stretch = w->stretch;
    emit(g, "\nSERIAL(%s)\n{\nint32_t fuel = WORD(WARP_FUEL);\n", name.text);
    for (uint32_t i = stretch.first; i < stretch.end; i++) {
        group_lane_loads(w, i, loop_around(w, i));
        if (goes_back(&g->plan, i))
            emit(g, "union offsets rounds_%u;\nEACH_CHUNK (i) rounds_%u.chunks[i] = splat(0);\n", i, i);
    }
    move_lane_variables(w, BEFORE_LANES);
    declare_lane_bounds(w);
    declare_cursors_and_logs(w);
    emit(g, "for (size_t lane = 0; lane < 32; lane++) {\nif (!(active >> lane & 1)) continue;\nint32_t "
            "rounds;\n");
    move_lane_variables(w, LANE_STARTS);
    for (uint32_t i = stretch.first; i < stretch.end; i++)
        write_segment(w, i);
    emit(g, "at_%u:;\n", stretch.end);
    move_lane_variables(w, LANE_ENDS);
    emit(g, "}\n");
    for (uint32_t i = stretch.first; i < stretch.end; i++)
        if (goes_back(&g->plan, i))
            emit(g, "fuel -= greatest_of(&rounds_%u, 0);\n", i);
    if (w->remainder)
        emit(g, "note_unevenness(&%s_is_uneven, active, &rounds_%u);\n", name.text, w->remainder);
    move_lane_variables(w, AFTER_LANES);
    emit(g, "if (fuel < 1) return false;\n");
    tell_of_logged_loads(w);
    emit(g, "WORD(WARP_FUEL) = fuel;\n");
    move_lane_variables(w, COMMITTING);
    emit(g, "return true;\n}\nDEFINE_SERIAL(%s, %d)\n", name.text, w->remainder != 0);
}

struct name write_serial_stretch(struct generator *g, struct segment_range stretch)
{
    const size_t count = (size_t)(end_of_steps(&g->plan, stretch) - first_step_in(&g->plan, stretch));
    struct serial_writer w = {g, stretch, .group_of_step = ARENA_NEW(&g->plan.arena, uint32_t, count),
                              .at_bad_address = "return false;"};
    choose_lane_variables(&w);
    struct text *const caller = g->out;
    const struct name name = name_printf("serial_%u", ++g->names);
    g->out = &g->helpers;
    write_function(&w, name);
    g->out = caller;
    free(w.variables.items);
    free(w.groups.items);
    return name;
}
