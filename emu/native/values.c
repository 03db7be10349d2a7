/* The forms of a value: each is made from another, or from the row, when it is first needed. The compiler
 * drops those that end up unused. */
#include <stdio.h>
#include <stdlib.h>

#include "emu/native/generator.h"
#include "ptx_parser/float_format.h"

/* A value that is live across more side exits than this goes to its row at once, which keeps exits small. */
enum { MOST_EXITS_OWED = 2 };

#define FORMAT_INTO(text, format)              \
    do {                                       \
        va_list arguments;                     \
        va_start(arguments, format);           \
        text_vprintf(text, format, arguments); \
        va_end(arguments);                     \
    } while (0)

void emit(struct generator *g, const char *format, ...) { FORMAT_INTO(g->out, format); }

void emit_chunks(struct generator *g, const char *format, ...)
{
    struct text line = {0};
    FORMAT_INTO(&line, format);
    for (uint32_t chunk = 0; chunk < WARP_SIZE / g->target.chunk_lanes; chunk++) {
        text_append(g->out, line.chars, line.length);
        for (char *mark = g->out->chars + g->out->length - line.length; (mark = strchr(mark, '#'));)
            *mark = (char)('0' + chunk);
    }
    text_free(&line);
}

struct name name_printf(const char *format, ...)
{
    struct name name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

struct name new_scalar(struct generator *g, const char *type, const char *format, ...)
{
    const struct name name = name_printf("s%u", ++g->names);
    emit(g, "%s const %s = ", type, name.text);
    FORMAT_INTO(g->out, format);
    emit(g, ";\n");
    return name;
}

struct name new_vector(struct generator *g, const char *format, ...)
{
    struct text expression = {0};
    FORMAT_INTO(&expression, format);
    const bool differs_by_chunk = strchr(expression.chars, '#');
    const struct name name = name_printf("v%u%s", ++g->names, differs_by_chunk ? "_#" : "");
    (differs_by_chunk ? emit_chunks : emit)(g, "const u32v %s = (u32v)(%s);\n", name.text, expression.chars);
    text_free(&expression);
    return name;
}

struct name lanes_by(struct generator *g, const char *format, ...)
{
    struct text expression = {0};
    FORMAT_INTO(&expression, format);
    const struct name lanes = name_printf("s%u", ++g->names);
    emit(g, "const uint32_t %s = 0", lanes.text);
    emit_chunks(g, " | %s", expression.chars);
    emit(g, ";\n");
    text_free(&expression);
    return lanes;
}

struct name lanes_of(struct generator *g, struct name truth)
{
    return lanes_by(g, "lanes_where(%s, #)", truth.text);
}

struct name first_chunk(struct name vector)
{
    for (char *mark = vector.text; (mark = strchr(mark, '#'));)
        *mark = '0';
    return vector;
}

static bool has(struct name form) { return *form.text; }

static struct held *held_of(struct generator *g, const struct value *value)
{
    struct facts *facts = facts_of(&g->plan, value);
    if (!facts->held)
        facts->held = ARENA_NEW(&g->plan.arena, struct held, 1);
    return facts->held;
}

/* At the start of a segment, a value is in its row. A call would have to save vectors, so those that are in
 * their rows are read again after one. */
static struct held *current(struct generator *g, const struct value *value)
{
    struct held *held = held_of(g, value);
    if (held->epoch == g->epoch) {
        if (held->calls != g->calls && value->kind == VALUE_FIXED) /* which a handler may have written */
            *held = (struct held){g->epoch, g->calls, .is_in_row = true};
        else if (held->calls != g->calls && held->is_in_row)
            *held = (struct held){g->epoch, g->calls, held->scalar, held->stride, .is_in_row = true};
        return held;
    }
    *held = (struct held){g->epoch, g->calls, .is_in_row = true};
    const struct shape shape = shape_of(&g->plan, value);
    held->stride = shape.stride;
    if (value->kind == VALUE_CONSTANT)
        held->scalar = name_printf("%#xu", value->constant);
    else if (value->kind == VALUE_REGISTER && !shape.varies)
        held->scalar = new_scalar(g, "uint32_t", "r%u", value->number);
    return held;
}

struct name scalar_of(struct generator *g, const struct value *value)
{
    struct held *held = current(g, value);
    if (has(held->scalar))
        return held->scalar;
    if (!has(held->vector) || !value->is_predicate)
        return held->scalar = new_scalar(g, "uint32_t", "WORD(%u)", value->at);
    return held->scalar = lanes_of(g, held->vector);
}

struct name vector_of(struct generator *g, const struct value *value)
{
    struct held *held = current(g, value);
    if (has(held->vector))
        return held->vector;
    const bool is_same = is_uniform(shape_of(&g->plan, value));
    if (has(held->number))
        held->vector = new_vector(g, "canonical((f32v)%s)", held->number.text);
    else if (value->is_predicate && !is_same)
        held->vector = new_vector(g, "truth_of(%s, #)", scalar_of(g, value).text);
    else if (is_same || (has(held->scalar) && !held->stride))
        held->vector = new_vector(g, "splat(%s)", scalar_of(g, value).text);
    else if (has(held->scalar) && !is_invariant(value))
        held->vector = new_vector(g, "lane_numbers(#) * %#xu + %s", held->stride, held->scalar.text);
    else
        held->vector = new_vector(g, "ROW(%u)[#]", value->at);
    return held->vector;
}

struct name number_of(struct generator *g, const struct value *value, bool flushed)
{
    const struct held *held = current(g, value);
    struct name bits = has(held->number) ? held->number : vector_of(g, value);
    if (flushed && !held->is_flushed)
        bits = new_vector(g, "flush(%s)", bits.text);
    return name_printf("(f32v)%s", bits.text);
}

struct name widened_half_of(struct generator *g, const struct value *value, uint32_t half)
{
    if (value->kind != VALUE_CONSTANT)
        return current(g, value)->halves[half];
    const float number = (float)float_decode(format_of(PTX_F16), value->constant >> 16 * half & 0xffff);
    return name_printf("splat(%#xu)", bits_of_float(number));
}

struct name doubles_of(struct generator *g, struct value *const *words, uint32_t half)
{
    const struct held *low = current(g, words[0]), *high = current(g, words[1]);
    if (low->doubles && low->doubles == high->doubles && !low->is_high && high->is_high)
        return name_printf("(f64v)d%u_%u_#", low->doubles, half);
    const struct name first = vector_of(g, words[0]), second = vector_of(g, words[1]);
    return name_printf("(f64v)%s_doubles(%s, %s)", half ? "second" : "first", first.text, second.text);
}

struct name rows_of(struct generator *g, struct value *const *values, uint32_t count)
{
    if (count == 1 && current(g, values[0])->is_in_row)
        return name_printf("ROW(%u)", values[0]->at);
    const struct name rows = name_printf("rows%u", ++g->names);
    emit(g, "u32v *const %s = spare + %u * CHUNKS;\n", rows.text, g->spare_rows);
    for (uint32_t i = 0; i < count; i++) {
        const struct name vector = vector_of(g, values[i]);
        emit_chunks(g, "%s[%u * CHUNKS + #] = %s;\n", rows.text, i, vector.text);
    }
    g->spare_rows += count;
    return rows;
}

/* Whether lanes that are parked meanwhile may hold anything in its row. */
static bool parked_lanes_use_row(const struct generator *g, const struct value *value)
{
    return value->kind != VALUE_REGISTER || value->pinned ||
           value->slot >= 64 * COUNT_OF(g->rows_of_parked) ||
           (g->rows_of_parked[value->slot / 64] >> value->slot % 64 & 1);
}

static void store_row(struct generator *g, const struct value *value, struct name form, bool is_masked,
                      bool only_for_others)
{
    if (only_for_others)
        emit(g, "if (UNLIKELY(others)) {\n");
    if (is_masked)
        emit_chunks(g, "ROW(%u)[#] = in_lanes(active, #, %s, ROW(%u)[#]);\n", value->at, form.text,
                    value->at);
    if (only_for_others)
        emit(g, "} else {\n");
    if (only_for_others || !is_masked)
        emit_chunks(g, "ROW(%u)[#] = %s;\n", value->at, form.text);
    if (only_for_others)
        emit(g, "}\n");
}

/* Lanes that are elsewhere keep what they have in the row. */
static void store(struct generator *g, const struct value *value, bool is_hot)
{
    const bool is_masked = !g->segment->is_converged && value->pool != POOL_SCRATCH;
    const struct name form = value->is_predicate ? scalar_of(g, value) : vector_of(g, value);
    if (value->is_predicate && is_masked)
        emit(g, "WORD(%u) ^= (WORD(%u) ^ %s) & active;\n", value->at, value->at, form.text);
    else if (value->is_predicate)
        emit(g, "WORD(%u) = %s;\n", value->at, form.text);
    else
        store_row(g, value, form, is_masked, is_masked && is_hot && !parked_lanes_use_row(g, value));
}

void define(struct generator *g, uint32_t result, struct held forms)
{
    const struct value *value = g->step->insn->results[result];
    struct facts *facts = facts_of(&g->plan, value);
    struct held *held = held_of(g, value);
    const uint32_t exits = g->exits_crossed[result];
    *held = forms;
    held->epoch = g->epoch;
    held->calls = g->calls;
    held->exits_owed = 0;
    if (!facts->shapes[IN_WARP].varies && facts->bit != NOT_IN_SETS)
        emit(g, "r%u = %s;\n", value->number, held->scalar.text);
    if (held->is_in_row || !exits)
        return;
    if (exits > MOST_EXITS_OWED) {
        store(g, value, g->step->insn->block->loop_depth || loops_to_itself(g->step->insn->block));
        held->is_in_row = true;
    } else {
        held->exits_owed = exits;
        ARRAY_PUSH(g->owed, facts);
    }
}

void define_doubles(struct generator *g, struct name first, struct name second)
{
    const uint32_t doubles = ++g->names;
    const bool are_uniform = is_uniform(shape_of_result(&g->plan, g->step->insn, 0));
    emit_chunks(g, "const u32v d%u_0_# = %s, d%u_1_# = %s;\n", doubles, first.text, doubles, second.text);
    for (uint32_t word = 0; word < 2; word++) {
        struct held forms = {.doubles = doubles, .is_high = word};
        forms.vector =
            new_vector(g, "%s(%s, %s)", word ? "high_words" : "low_words", first.text, second.text);
        if (are_uniform)
            forms.scalar = new_scalar(g, "uint32_t", "%s[0]", first_chunk(forms.vector).text);
        define(g, word, forms);
    }
}

void define_as_copy(struct generator *g, const struct value *source)
{
    if (source->is_predicate || !shape_of(&g->plan, source).varies)
        scalar_of(g, source);
    else if (!has(current(g, source)->number))
        vector_of(g, source);
    struct held forms = *current(g, source);
    forms.is_in_row &= source->at == g->step->insn->results[0]->at;
    define(g, 0, forms);
}

void define_from_row(struct generator *g, uint32_t result)
{
    const struct value *value = g->step->insn->results[result];
    const struct shape shape = shape_of(&g->plan, value);
    struct held forms = {.stride = shape.stride, .is_in_row = true};
    if (!shape.varies && value->is_predicate)
        forms.scalar = new_scalar(g, "uint32_t", "WORD(%u) & active ? ALL_LANES : 0", value->at);
    else if (!shape.varies)
        forms.scalar = new_scalar(g, "uint32_t", "base_of(ROW(%u), active, %#xu)", value->at, shape.stride);
    define(g, result, forms);
}

void emit_side_exit(struct generator *g, const char *format, ...)
{
    emit(g, "if (UNLIKELY(");
    FORMAT_INTO(g->out, format);
    emit(g, ")) {\n");
    size_t kept = 0;
    for (size_t i = 0; i < g->owed.count; i++) {
        struct facts *facts = g->owed.items[i];
        const struct held before = *facts->held;
        store(g, facts->value, false);
        *facts->held = before; /* what was made here is out of scope after it */
        if (--facts->held->exits_owed)
            g->owed.items[kept++] = facts;
    }
    g->owed.count = kept;
    emit(g, "LEAVE_AT(%u);\n}\n", g->step->op);
}
