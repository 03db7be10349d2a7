/* Pure instructions: once, as scalars, where their sources do not vary; else for each chunk. */
#include "emu/isa/scalar/scalar.h"
#include "emu/isa/warp/linear.h"
#include "emu/isa/warp/special.h"
#include "emu/native/forms.h"
#include "emu/native/generator.h"
#include "emu/simd/half_mode.h"

static const struct native_form *form_of(const struct generator *g, const struct insn *insn)
{
    return native_form_of(insn, g->target.chunk_lanes == 16);
}

static bool is_comparison(const struct insn *insn)
{
    const uint64_t types = T_INT32 | T_INT64 | T(B32) | T(B64) | T(F32) | T(F64) | T(F16) | T(BF16);
    return insn->kind == INSN_COMPUTE && insn->ptx.opcode == OP_setp && ptx_type_in(insn->ptx.type, types);
}

static bool adds_words_with_carry(const struct insn *insn)
{
    const enum ptx_opcode opcode = insn->ptx.opcode;
    return ptx_type_in(insn->ptx.type, T_INT32) &&
           (opcode == OP_add_cc || opcode == OP_addc || opcode == OP_sub_cc || opcode == OP_subc ||
            opcode == OP_mad_cc || opcode == OP_madc);
}

static bool gives_uniform(struct generator *g, const struct insn *insn)
{
    return is_uniform(shape_of_result(&g->plan, insn, insn->result_count - 1));
}

enum treatment treatment_of_pure(struct generator *g, const struct insn *insn)
{
    if (insn->kind == INSN_SPECIAL)
        return insn->special.id == SPECIAL_CTAID && insn->result_count == 1 && !insn->results[0]->is_predicate
                   ? WRITTEN_INLINE
                   : WRITTEN_AS_CALL;
    if (insn->kind == INSN_LINEAR || is_comparison(insn) || adds_words_with_carry(insn))
        return WRITTEN_INLINE;
    const struct native_form *form = form_of(g, insn);
    if (!form || !(form->vector || form->gives == GIVES_BITS || gives_uniform(g, insn)))
        return WRITTEN_AS_CALL;
    return form->unless || assumes_no_wrap(&g->plan, insn) ? WRITTEN_GUARDED : WRITTEN_INLINE;
}

/* Expressions */

/* A word that varies cannot count for the base of a result that does not. */
static struct name base_of(struct generator *g, const struct value *value)
{
    return shape_of(&g->plan, value).varies && !value->is_predicate ? name_printf("0u") : scalar_of(g, value);
}

static struct name pair_of(struct generator *g, const struct insn *insn, uint32_t operand)
{
    struct value *const *words = operand_of(insn, operand);
    const struct name low = base_of(g, words[0]);
    const struct name high = insn->wide_operands >> operand & 1 ? base_of(g, words[1]) : name_printf("0");
    return name_printf("pair_of(%s, %s)", low.text, high.text);
}

static struct name float_of(struct generator *g, const struct insn *insn, uint32_t operand)
{
    const struct ptx_instruction *ptx = &insn->ptx;
    if ((ptx->second_type ? ptx->second_type : ptx->type) == PTX_F32)
        return number_of(g, insn->sources[operand], ptx_has(ptx, M_FTZ));
    const struct name widened = widened_half_of(g, insn->sources[operand], 0);
    if (*widened.text && !(half_mode_of(ptx) & (HALF_IS_BFLOAT | HALF_FTZ)))
        return name_printf("(f32v)%s", widened.text);
    const struct name bits = vector_of(g, insn->sources[operand]);
    return name_printf("(f32v)%s", new_vector(g, "half_input(%u, %s)", half_mode_of(ptx), bits.text).text);
}

static const char *rounding_of(const struct ptx_instruction *ptx)
{
    const enum ptx_round round = ptx->modifiers.round;
    return round == PTX_TOWARD_ZERO ? "TOWARD_ZERO"
           : round == PTX_DOWN      ? "DOWNWARD"
           : round == PTX_UP        ? "UPWARD"
                                    : "TO_NEAREST";
}

static bool is_half_power_of_two(const struct value *value)
{
    return value->kind == VALUE_CONSTANT && !(value->constant & 0x3ff);
}

enum reading { AS_SCALARS, AS_VECTORS, AS_SECOND_HALF };

static struct name meaning_of(struct generator *g, const struct insn *insn, char letter, enum reading reading)
{
    const struct ptx_instruction *ptx = &insn->ptx;
    const uint32_t half = reading == AS_SECOND_HALF;
    switch (letter) {
    case 'a' ... 'f': return (reading == AS_SCALARS ? base_of : vector_of)(g, insn->sources[letter - 'a']);
    case 'A' ... 'C': return pair_of(g, insn, (uint32_t)(letter - 'A'));
    case 'x' ... 'z': return float_of(g, insn, (uint32_t)(letter - 'x'));
    case 'X' ... 'Z': return doubles_of(g, operand_of(insn, (uint32_t)(letter - 'X')), half);
    case '1' ... '2': return doubles_of(g, insn->sources, letter == '2');
    case 'p': return scalar_of(g, insn->sources[2]);
    case 'n':
        return name_printf("%d",
                           is_half_power_of_two(insn->sources[0]) || is_half_power_of_two(insn->sources[1]));
    case 'h': return name_printf("%u", half);
    case 'r': return name_printf("%s", rounding_of(ptx));
    case 'm': return name_printf("%u", half_mode_of(ptx));
    case 's': return name_printf("%d", is_signed(ptx->type));
    case 't': return name_printf("%d", is_signed(ptx->second_type));
    case 'w': return name_printf("%u", ptx_type_bits(ptx->type));
    case 'v': return name_printf("%u", ptx_type_bits(ptx->second_type));
    default: return name_printf("%d", ptx->modifiers.mode == PTX_CLAMP);
    }
}

/* Declares a variable for an expression as forms.h describes it. */
static struct name evaluate(struct generator *g, const struct insn *insn, const char *pattern,
                            enum reading reading)
{
    struct text expression = {0};
    for (const char *c = pattern; *c; c++) {
        if (*c == '$')
            text_printf(&expression, "%s", meaning_of(g, insn, *++c, reading).text);
        else
            text_append(&expression, c, 1);
    }
    const struct name name = reading != AS_SCALARS ? new_vector(g, "%s", expression.chars)
                                                   : new_scalar(g, "uint64_t", "%s", expression.chars);
    text_free(&expression);
    return name;
}

/* Results */

static struct name word_of(struct name pair, uint32_t word)
{
    return name_printf("(uint32_t)(%s >> %u)", pair.text, 32 * word);
}

/* Sources that are uniform give vectors whose lanes and chunks are all alike. */
static void define_vector(struct generator *g, uint32_t result, struct held forms)
{
    if (is_uniform(shape_of_result(&g->plan, g->step->insn, result)) && !*forms.scalar.text) {
        if (*forms.number.text)
            forms.vector = new_vector(g, "canonical((f32v)%s)", forms.number.text);
        forms.scalar = new_scalar(g, "uint32_t", "%s[0]", first_chunk(forms.vector).text);
    }
    define(g, result, forms);
}

static bool is_16(const struct value *value)
{
    return value->kind == VALUE_CONSTANT && value->constant == 16;
}

/* Halves that are only packed, unpacked or chosen need not be widened again. */
static void pass_on_halves(struct generator *g, const struct insn *insn, struct held *result)
{
    struct value *const *sources = insn->sources;
    if (insn->wide_operands)
        return;
    if (insn->ptx.opcode == OP_shr && is_16(sources[1])) {
        result->halves[0] = widened_half_of(g, sources[0], 1);
    } else if (insn->ptx.opcode == OP_bfi && is_16(sources[2]) && is_16(sources[3])) {
        result->halves[0] = widened_half_of(g, sources[1], 0);
        result->halves[1] = widened_half_of(g, sources[0], 0);
    } else if (insn->ptx.opcode == OP_selp && sources[0]->kind == VALUE_CONSTANT &&
               sources[1]->kind == VALUE_CONSTANT) {
        const struct name truth = vector_of(g, sources[2]);
        result->halves[0] =
            new_vector(g, "where(%s, %s, %s)", truth.text, widened_half_of(g, sources[0], 0).text,
                       widened_half_of(g, sources[1], 0).text);
    }
}

static void write_half(struct generator *g, const struct insn *insn, struct name result)
{
    const uint32_t mode = half_mode_of(&insn->ptx);
    struct held forms = {.vector = new_vector(g, "half_output(%u, (f32v)%s)", mode, result.text)};
    if (!(mode & ~HALF_KEEPS_NAN))
        forms.halves[0] = new_vector(g, "rounded_to_half((f32v)%s)", result.text);
    define_vector(g, 0, forms);
}

/* Leaves if a source wraps, as the instruction takes it, or if the low word does. The low word of a sign's
 * extension is the source. */
static void check_no_wrap(struct generator *g, const struct insn *insn, struct name result, struct shape low)
{
    const bool is_sign = insn->result_count == 1;
    struct text wraps = {0};
    text_printf(&wraps, "wraps(%s, %u, false)",
                (is_sign ? scalar_of(g, insn->sources[0]) : word_of(result, 0)).text,
                (is_sign ? shape_of(&g->plan, insn->sources[0]) : low).stride);
    for (uint32_t operand = 0, i = 0; i < insn->source_count; operand++) {
        const bool is_wide = insn->wide_operands >> operand & 1;
        const uint32_t stride = shape_of(&g->plan, insn->sources[i]).stride;
        if (stride)
            text_printf(&wraps, " || wraps(%s, %u, %d)", scalar_of(g, insn->sources[i]).text, stride,
                        !is_wide && is_signed(insn->ptx.type));
        i += 1 + is_wide;
    }
    emit_side_exit(g, "%s", wraps.chars);
    text_free(&wraps);
}

static void write_words(struct generator *g, const struct insn *insn, const struct native_form *form)
{
    struct held words[2] = {0};
    const struct shape low = shape_of_result(&g->plan, insn, 0);
    const struct name scalar =
        form->scalar && !low.varies ? evaluate(g, insn, form->scalar, AS_SCALARS) : (struct name){0};
    if (assumes_no_wrap(&g->plan, insn))
        check_no_wrap(g, insn, scalar, low);
    for (uint32_t word = 0; word < insn->result_count; word++) {
        const struct shape shape = shape_of_result(&g->plan, insn, word);
        if (*scalar.text && !shape.varies)
            words[word] = (struct held){.scalar = word_of(scalar, word), .stride = shape.stride};
        else
            words[word].vector = evaluate(g, insn, word ? form->high : form->vector, AS_VECTORS);
    }
    pass_on_halves(g, insn, words);
    for (uint32_t word = 0; word < insn->result_count; word++)
        define_vector(g, word, words[word]);
}

static void write_form(struct generator *g, const struct insn *insn, const struct native_form *form)
{
    if (form->unless)
        emit_side_exit(g, "%s & active", lanes_of(g, evaluate(g, insn, form->unless, AS_VECTORS)).text);
    if (form->gives == GIVES_WORDS) {
        write_words(g, insn, form);
        return;
    }
    const struct name result = form->gives == GIVES_BITS ? evaluate(g, insn, form->scalar, AS_SCALARS)
                                                         : evaluate(g, insn, form->vector, AS_VECTORS);
    const bool flushes = ptx_has(&insn->ptx, M_FTZ);
    if (form->gives == GIVES_BITS)
        define(g, 0, (struct held){.scalar = word_of(result, 0)});
    else if (form->gives == GIVES_DOUBLE)
        define_doubles(g, result, evaluate(g, insn, form->vector, AS_SECOND_HALF));
    else if (form->gives == GIVES_FLOAT)
        define_vector(g, 0,
                      (struct held){.number = flushes ? new_vector(g, "flush(%s)", result.text) : result,
                                    .is_flushed = flushes});
    else
        write_half(g, insn, result);
}

/* Comparisons */

/* Of two numbers, as C has it for scalars and for vectors. */
static struct name relation_between(const char *a, const char *b, uint32_t relations, bool is_float)
{
    static const char *const operators[] = {
        [PTX_LESS] = "<",    [PTX_LESS | PTX_EQUAL] = "<=",    [PTX_EQUAL] = "==",
        [PTX_GREATER] = ">", [PTX_GREATER | PTX_EQUAL] = ">=", [PTX_LESS | PTX_GREATER] = "!="};
    enum { ORDERED = PTX_LESS | PTX_EQUAL | PTX_GREATER };
    const bool holds_for_nan = is_float && (relations & PTX_UNORDERED);
    relations = (holds_for_nan ? ~relations : relations) & ORDERED;
    const char *inversion = holds_for_nan ? "~" : "";
    if (relations == ORDERED)
        return name_printf("%s((%s == %s) & (%s == %s))", inversion, a, a, b, b);
    if (is_float && relations == (PTX_LESS | PTX_GREATER))
        return name_printf("%s((%s < %s) | (%s > %s))", inversion, a, b, a, b);
    return name_printf("%s(%s %s %s)", inversion, a, operators[relations], b);
}

static struct name compare_pairs(struct generator *g, const struct insn *insn)
{
    switch (insn->ptx.modifiers.relations & ~PTX_UNORDERED) {
    case PTX_EQUAL: return evaluate(g, insn, "($a == $c) & ($b == $d)", AS_VECTORS);
    case PTX_LESS | PTX_GREATER: return evaluate(g, insn, "($a != $c) | ($b != $d)", AS_VECTORS);
    case PTX_LESS: return evaluate(g, insn, "pair_is_less($a, $b, $c, $d, $s)", AS_VECTORS);
    case PTX_GREATER: return evaluate(g, insn, "pair_is_less($c, $d, $a, $b, $s)", AS_VECTORS);
    case PTX_LESS | PTX_EQUAL: return evaluate(g, insn, "~pair_is_less($c, $d, $a, $b, $s)", AS_VECTORS);
    default: return evaluate(g, insn, "~pair_is_less($a, $b, $c, $d, $s)", AS_VECTORS);
    }
}

/* AVX-512 compares into bits. The tables give its number for each set of relations. */
static struct name compare_into_bits(struct generator *g, const struct insn *insn)
{
    static const uint8_t of_integers[] = {[1] = 1, 0, 2, 6, 4, 5};
    static const uint8_t of_floats[] = {11, 1, 0, 2, 14, 12, 13, 7, 3, 9, 8, 10, 6, 4, 5, 15};
    const uint32_t relations = insn->ptx.modifiers.relations;
    const bool is_float = ptx_type_class(insn->ptx.type) == PTX_FLOAT;
    const struct name a = meaning_of(g, insn, is_float ? 'x' : 'a', AS_VECTORS);
    const struct name b = meaning_of(g, insn, is_float ? 'y' : 'b', AS_VECTORS);
    return lanes_by(g, "%s_LANES(%s, %u, %s, #)",
                    is_float                    ? "FLOAT"
                    : is_signed(insn->ptx.type) ? "SIGNED"
                                                : "UNSIGNED",
                    a.text, is_float ? of_floats[relations] : of_integers[relations & ~PTX_UNORDERED],
                    b.text);
}

/* Of an integer that rises with the lane and one that is uniform. False if they are not such. */
static bool compare_with_line(struct generator *g, const struct insn *insn, struct held *truth)
{
    enum { ORDERED = PTX_LESS | PTX_EQUAL | PTX_GREATER };
    const bool is_wide = insn->wide_operands, has_sign = is_signed(insn->ptx.type);
    const uint32_t side = is_uniform(shape_of(&g->plan, insn->sources[0]));
    struct value *const *line = operand_of(insn, side), *const *bound = operand_of(insn, 1 - side);
    const struct shape shape = shape_of(&g->plan, line[0]);
    if (ptx_type_class(insn->ptx.type) == PTX_FLOAT || shape.varies || !shape.stride ||
        shape.stride > UINT32_MAX / WARP_SIZE || !is_uniform(shape_of(&g->plan, bound[0])) ||
        (is_wide && !(is_uniform(shape_of(&g->plan, line[1])) && is_uniform(shape_of(&g->plan, bound[1])))))
        return false;
    const uint32_t relations = insn->ptx.modifiers.relations & ORDERED;
    const bool less = relations & (side ? PTX_GREATER : PTX_LESS),
               greater = relations & (side ? PTX_LESS : PTX_GREATER);
    const struct name base = scalar_of(g, line[0]), limit = scalar_of(g, bound[0]);
    truth->scalar =
        new_scalar(g, "uint32_t", "lanes_on_line(%s, %#xu, %s, %d, %d, %d, %d)", base.text, shape.stride,
                   limit.text, has_sign && !is_wide, less, !!(relations & PTX_EQUAL), greater);
    if (is_wide) {
        const struct name high = scalar_of(g, line[1]), other = scalar_of(g, bound[1]);
        const char *cast = has_sign ? "(int32_t)" : "";
        truth->scalar =
            new_scalar(g, "uint32_t", "%s == %s ? %s : %s%s < %s%s ? -%d : -%d", high.text, other.text,
                       truth->scalar.text, cast, high.text, cast, other.text, less, greater);
    }
    return true;
}

static void write_comparison(struct generator *g, const struct insn *insn)
{
    const enum ptx_type type = insn->ptx.type;
    const uint32_t relations = insn->ptx.modifiers.relations;
    struct held truth = {0};
    if (compare_with_line(g, insn, &truth)) {
        define(g, 0, truth);
        return;
    }
    if (g->target.chunk_lanes == 16 && !insn->wide_operands && !gives_uniform(g, insn)) {
        truth.scalar = compare_into_bits(g, insn);
    } else if (type == PTX_F64) {
        const struct name pattern = relation_between("$X", "$Y", relations, true);
        const struct name first = evaluate(g, insn, pattern.text, AS_VECTORS);
        truth.vector = new_vector(g, "low_words(%s, %s)", first.text,
                                  evaluate(g, insn, pattern.text, AS_SECOND_HALF).text);
    } else if (ptx_type_class(type) == PTX_FLOAT) {
        truth.vector = evaluate(g, insn, relation_between("$x", "$y", relations, true).text, AS_VECTORS);
    } else if (gives_uniform(g, insn)) {
        const char *cast = type == PTX_S32 ? "(int32_t)" : type == PTX_S64 ? "(int64_t)" : "";
        const struct name pattern = relation_between(name_printf("-(%s$A", cast).text,
                                                     name_printf("%s$B)", cast).text, relations, false);
        truth.scalar = word_of(evaluate(g, insn, pattern.text, AS_SCALARS), 0);
    } else if (insn->wide_operands) {
        truth.vector = compare_pairs(g, insn);
    } else {
        const bool has_sign = type == PTX_S32;
        const struct name pattern =
            relation_between(has_sign ? "(i32v)$a" : "$a", has_sign ? "(i32v)$b" : "$b", relations, false);
        truth.vector = evaluate(g, insn, pattern.text, AS_VECTORS);
    }
    define_vector(g, 0, truth);
}

/* The rest */

/* As with_carry in emu/isa/scalar/integer.c. */
static void write_with_carry(struct generator *g, const struct insn *insn)
{
    const enum ptx_opcode opcode = insn->ptx.opcode;
    const bool multiplies = opcode == OP_mad_cc || opcode == OP_madc,
               subtracts = opcode == OP_sub_cc || opcode == OP_subc;
    const char *product = insn->ptx.modifiers.mode == PTX_HI ? "multiply_high($a, $b, $s)" : "$a * $b";
    const struct name left = evaluate(g, insn, multiplies ? product : "$a", AS_VECTORS);
    const struct name right = evaluate(g, insn, multiplies ? "$c" : subtracts ? "~$b" : "$b", AS_VECTORS);
    const struct name carry = opcode == OP_addc || opcode == OP_subc || opcode == OP_madc
                                  ? vector_of(g, insn->sources[insn->source_count - 1])
                                  : name_printf("splat(-%d)", subtracts);
    const struct name result = insn->kind == INSN_CARRY
                                   ? new_vector(g, "carry_out(%s, %s, %s)", left.text, right.text, carry.text)
                                   : new_vector(g, "%s + %s - %s", left.text, right.text, carry.text);
    define_vector(g, 0, (struct held){.vector = result});
}

static void write_linear(struct generator *g, const struct insn *insn)
{
    struct name term = name_printf("FIELD(uint32_t, BLOCK, BLOCK_TERMS + %u)", 4 * insn->linear.term);
    if (insn->linear.term == MOST_BLOCK_TERMS)
        term = evaluate(g, insn, "BLOCK_ID(0) * $c + BLOCK_ID(1) * $d + BLOCK_ID(2) * $e", AS_SCALARS);
    const struct value *by_thread = insn->sources[SOURCE_BY_THREAD];
    const struct shape shape = shape_of(&g->plan, by_thread);
    struct held forms = {.stride = shape.stride};
    if (shape.varies)
        forms.vector = new_vector(g, "%s + (uint32_t)%s", vector_of(g, by_thread).text, term.text);
    else
        forms.scalar = new_scalar(g, "uint32_t", "%s + %s", scalar_of(g, by_thread).text, term.text);
    define(g, 0, forms);
}

void write_pure(struct generator *g, const struct insn *insn)
{
    if (insn->kind == INSN_SPECIAL)
        define(g, 0, (struct held){.scalar = new_scalar(g, "uint32_t", "BLOCK_ID(%u)", insn->special.word)});
    else if (insn->kind == INSN_LINEAR)
        write_linear(g, insn);
    else if (is_comparison(insn))
        write_comparison(g, insn);
    else if (adds_words_with_carry(insn))
        write_with_carry(g, insn);
    else if (insn->ptx.opcode == OP_mov)
        define_as_copy(g, insn->sources[0]);
    else
        write_form(g, insn, form_of(g, insn));
}
