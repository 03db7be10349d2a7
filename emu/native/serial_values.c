/* The C variables of one lane, in a serial stretch. */
#include "emu/native/serial.h"

static struct lane_variable *variable_of(const struct serial_writer *w, const struct value *value)
{
    for (size_t i = 0; i < w->variables.count; i++)
        if (w->variables.items[i].words[0] == value || w->variables.items[i].words[1] == value)
            return &w->variables.items[i];
    return NULL;
}

static void add_variable(struct serial_writer *w, struct value *low, struct value *high)
{
    if (low->kind == VALUE_CONSTANT || variable_of(w, low) ||
        (high && (high == low || high->kind == VALUE_CONSTANT || variable_of(w, high))))
        return;
    ARRAY_PUSH(w->variables,
               (struct lane_variable){{low, high}, .name = name_printf("x%zu", w->variables.count)});
}

static void note_pairs(struct serial_writer *w, const struct insn *insn)
{
    if (insn->kind != INSN_COMPUTE)
        return;
    if (insn->result_count == 2)
        add_variable(w, insn->results[0], insn->results[1]);
    EACH_LANE (operand, insn->wide_operands) {
        struct value *const *words = operand_of(insn, operand);
        if (is_invariant(words[0]) && is_invariant(words[1]))
            add_variable(w, words[0], words[1]);
    }
}

/* NULL unless it has just these words. */
static struct lane_variable *whole_variable(const struct serial_writer *w, struct value *const *words,
                                            uint32_t count)
{
    struct lane_variable *variable = variable_of(w, words[0]);
    return variable && variable->words[0] == words[0] && variable->words[1] == (count == 2 ? words[1] : NULL)
               ? variable
               : NULL;
}

static void note_words(struct serial_writer *w, const struct insn *insn)
{
    for (uint32_t i = 0; i < insn->source_count; i++)
        add_variable(w, insn->sources[i], NULL);
    for (uint32_t i = 0; i < insn->result_count; i++) {
        add_variable(w, insn->results[i], NULL);
        variable_of(w, insn->results[i])->is_written = true;
    }
    const struct native_form *form = native_form_of(insn, false);
    struct lane_variable *result = form && form->gives != GIVES_WORDS && form->gives != GIVES_BITS
                                       ? whole_variable(w, insn->results, insn->result_count)
                                       : NULL;
    if (result)
        result->is_float = true;
}

void choose_lane_variables(struct serial_writer *w)
{
    const struct step *first = first_step_in(&w->g->plan, w->stretch),
                      *end = end_of_steps(&w->g->plan, w->stretch);
    for (const struct step *step = first; step < end; step++)
        note_pairs(w, step->insn);
    for (const struct step *step = first; step < end; step++)
        note_words(w, step->insn);
}

static uint32_t width_of(const struct lane_variable *variable) { return variable->words[1] ? 64 : 32; }

static struct name bits_of(const struct lane_variable *variable)
{
    return variable->is_float ? name_printf("BITS_OF(%u, %s)", width_of(variable), variable->name.text)
                              : variable->name;
}

struct name lane_bits(const struct serial_writer *w, struct value *const *words, uint32_t count)
{
    const struct lane_variable *whole = whole_variable(w, words, count);
    if (whole)
        return bits_of(whole);
    struct name parts[2];
    for (uint32_t i = 0; i < count; i++) {
        const struct lane_variable *variable = variable_of(w, words[i]);
        parts[i] = variable ? name_printf("(uint32_t)(%s >> %d)", bits_of(variable).text,
                                          32 * (variable->words[1] == words[i]))
                            : name_printf("%#xu", words[i]->constant);
    }
    return count == 1 ? parts[0]
                      : new_scalar(w->g, "uint64_t", "pair_of(%s, %s)", parts[0].text, parts[1].text);
}

struct name lane_number(const struct serial_writer *w, struct value *const *words, uint32_t count)
{
    const struct lane_variable *whole = whole_variable(w, words, count);
    return whole && whole->is_float
               ? whole->name
               : name_printf("number_%u(%s)", 32 * count, lane_bits(w, words, count).text);
}

static void assign_bits(struct generator *g, const struct lane_variable *variable, const char *bits)
{
    if (variable->is_float)
        emit(g, "%s = number_%u(%s);\n", variable->name.text, width_of(variable), bits);
    else
        emit(g, "%s = %s;\n", variable->name.text, bits);
}

void set_lane_bits(const struct serial_writer *w, struct value *const *words, uint32_t count,
                   struct name bits)
{
    struct generator *g = w->g;
    const struct lane_variable *whole = whole_variable(w, words, count);
    if (whole)
        assign_bits(g, whole, bits.text);
    for (uint32_t i = 0; i < count && !whole; i++) {
        const struct lane_variable *variable = variable_of(w, words[i]);
        const struct name changed = new_scalar(g, "uint64_t", "with_word(%s, %d, %s >> %u)",
                                               variable->words[1] ? bits_of(variable).text : "0",
                                               variable->words[1] == words[i], bits.text, 32 * i);
        assign_bits(g, variable, changed.text);
    }
}

void set_lane_number(const struct serial_writer *w, struct value *const *words, uint32_t count,
                     struct name number)
{
    const struct lane_variable *whole = whole_variable(w, words, count);
    if (whole)
        emit(w->g, "%s = %s;\n", whole->name.text, number.text);
    else
        set_lane_bits(w, words, count, name_printf("BITS_OF(%u, %s)", 32 * count, number.text));
}

static bool is_live_at(struct plan *plan, uint32_t segment, const struct value *value)
{
    return value->kind != VALUE_REGISTER ||
           set_has(plan->segments.items[segment].live, facts_of(plan, value));
}

bool is_result_of(const struct serial_writer *w, struct segment_range range,
                  const struct lane_variable *variable)
{
    struct plan *plan = &w->g->plan;
    for (const struct step *step = first_step_in(plan, range); step < end_of_steps(plan, range); step++)
        for (uint32_t k = 0; k < 2 && variable->words[k]; k++)
            if (writes_to(step->insn, variable->words[k]) && is_live_at(plan, range.end, variable->words[k]))
                return true;
    return false;
}

static void load_variable(struct generator *g, const struct lane_variable *variable, uint32_t segment,
                          const char *lane)
{
    struct name words[] = {{"0"}, {"0"}};
    for (uint32_t i = 0; i < 2 && variable->words[i]; i++)
        if (is_live_at(&g->plan, segment, variable->words[i]))
            words[i] = name_printf("%s_OF(%u, %s)", variable->words[i]->is_predicate ? "TRUTH" : "WORD",
                                   variable->words[i]->at, lane);
    emit(g, "%s%u_t ", variable->is_float ? "float" : "uint", width_of(variable));
    assign_bits(g, variable, name_printf("pair_of(%s, %s)", words[0].text, words[1].text).text);
}

static bool is_same_in_all_lanes(struct plan *plan, const struct lane_variable *variable)
{
    for (uint32_t i = 0; i < 2 && variable->words[i]; i++)
        if (!is_uniform(shape_of(plan, variable->words[i])))
            return false;
    return !variable->is_written;
}

/* The first in the stretch that gives it and another word; or NULL. */
static const struct insn *maker_of_pair(const struct serial_writer *w, const struct value *low)
{
    const struct plan *plan = &w->g->plan;
    for (const struct step *step = first_step_in(plan, w->stretch); step < end_of_steps(plan, w->stretch);
         step++)
        if (step->insn->kind == INSN_COMPUTE && step->insn->result_count == 2 &&
            step->insn->results[0] == low)
            return step->insn;
    return NULL;
}

static const struct insn *maker_but_for_constant(const struct serial_writer *w, const struct value *low)
{
    const struct insn *maker = maker_of_pair(w, low);
    return maker && maker->ptx.opcode == OP_add && operand_of(maker, 1)[0]->kind == VALUE_CONSTANT
               ? maker_of_pair(w, maker->sources[0])
               : maker;
}

static bool is_product(const struct insn *insn)
{
    return insn &&
           (insn->ptx.opcode == OP_shl || insn->ptx.opcode == OP_shl_wide || insn->ptx.opcode == OP_mul_wide);
}

const struct lane_variable *base_of(const struct serial_writer *w, const struct value *low)
{
    const struct insn *sum = maker_but_for_constant(w, low);
    for (uint32_t i = 0; sum && sum->ptx.opcode == OP_add && i < 2; i++) {
        const struct lane_variable *term = whole_variable(w, operand_of(sum, i), 2);
        if (term && is_same_in_all_lanes(&w->g->plan, term) &&
            is_product(maker_but_for_constant(w, operand_of(sum, !i)[0])))
            return term;
    }
    return NULL;
}

/* Singles are looked at for NaNs together, which is cheaper. */
static void move_result(const struct serial_writer *w, struct value *value, enum serial_phase phase)
{
    struct generator *g = w->g;
    const struct lane_variable *whole = whole_variable(w, &value, 1);
    const bool is_single = whole && whole->is_float;
    if (phase == BEFORE_LANES)
        emit(g, "union offsets result_%u;\n", value->number);
    else if (phase == LANE_ENDS && is_single)
        emit(g, "((float *)result_%u.lanes)[lane] = %s;\n", value->number, whole->name.text);
    else if (phase == LANE_ENDS)
        emit(g, "result_%u.lanes[lane] = %s;\n", value->number, lane_bits(w, &value, 1).text);
    else if (phase == AFTER_LANES && is_single)
        emit(g, "if (has_nan(active, result_%u.chunks)) return false;\n", value->number);
    else if (phase == COMMITTING)
        emit(g, "commit_%s(warp, %u, active, result_%u.chunks);\n", value->is_predicate ? "truths" : "words",
             value->at, value->number);
}

void move_lane_variables(const struct serial_writer *w, enum serial_phase phase)
{
    struct generator *g = w->g;
    for (size_t i = 0; i < w->variables.count; i++) {
        const struct lane_variable *variable = &w->variables.items[i];
        if (phase == (is_same_in_all_lanes(&g->plan, variable) ? BEFORE_LANES : LANE_STARTS))
            load_variable(g, variable, w->stretch.first,
                          phase == BEFORE_LANES ? "first_lane(active)" : "lane");
        for (uint32_t k = 0; k < 2 && variable->is_written && variable->words[k]; k++)
            if (is_live_at(&g->plan, w->stretch.end, variable->words[k]))
                move_result(w, variable->words[k], phase);
    }
}
