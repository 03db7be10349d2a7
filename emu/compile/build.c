/* Reading operands, computing and assigning, for the files that lower statements. */
#include <stdlib.h>

#include "emu/compile/lowering.h"
#include "emu/isa/scalar/scalar.h"
#include "emu/isa/warp/special.h"
#include "emu/state/engine.h"
#include "ptx_parser/float_format.h"

struct insn *append(struct lowering *l, struct insn *insn)
{
    insn->routine = l->routine;
    insn->statement = l->index;
    ARRAY_PUSH(l->insns, insn);
    return insn;
}

void rewrite_block_with(struct compiler *compiler, struct routine *routine, struct basic_block *block,
                        rewriter *rewrite, void *self)
{
    struct lowering l = {.compiler = compiler, .routine = routine};
    bool changed = false;
    for (uint32_t i = 0; i < block->insn_count; i++) {
        l.index = block->insns[i]->statement;
        l.first_insn = l.insns.count;
        if (rewrite(&l, block->insns[i], self))
            changed = true;
        else
            ARRAY_PUSH(l.insns, block->insns[i]);
    }
    if (changed) {
        block->insns = arena_copy(compiler->arena, l.insns.items, l.insns.count * sizeof(struct insn *));
        block->insn_count = (uint32_t)l.insns.count;
    }
    free(l.insns.items);
}

bool lowering_error(struct lowering *l, struct ptx_span span, const char *message)
{
    return compile_error(l->compiler, l->routine->function, l->index, span, "%s", message);
}

bool operand_fits(struct lowering *l, const struct ptx_operand *operand, enum ptx_type type, bool written,
                  bool relaxed)
{
    return ptx_check_value(l->routine->function, operand, type, written, relaxed, &l->compiler->error) ||
           compile_error(l->compiler, l->routine->function, l->index, operand->span, NULL);
}

struct value *temporary(struct lowering *l, bool is_predicate)
{
    struct value *value = new_register(l->compiler, l->routine, is_predicate);
    value->temporary = true;
    return value;
}

struct value *literal(struct lowering *l, uint32_t bits) { return constant_word(l->compiler, bits); }

struct words wide_literal(struct lowering *l, uint64_t bits)
{
    return (struct words){
        {literal(l, (uint32_t)bits), literal(l, (uint32_t)(bits >> 32)), literal(l, 0), literal(l, 0)}};
}

struct words compute(struct lowering *l, enum insn_kind kind, const struct ptx_instruction *ptx,
                     enum ptx_type result, const struct words *operands, const uint8_t *types, uint32_t count)
{
    uint32_t source_count = 0;
    for (uint32_t i = 0; i < count; i++)
        source_count += words_in(types[i]);
    struct insn *insn = append(l, new_insn(l->compiler, kind, words_in(result), source_count));
    insn->ptx = *ptx;
    struct value **next = insn->sources;
    for (uint32_t i = 0; i < count; i++) {
        insn->wide_operands |= (words_in(types[i]) == 2) << i;
        for (uint32_t word = 0; word < words_in(types[i]); word++)
            *next++ = operands[i].at[word];
    }
    struct words value = {0};
    for (uint32_t word = 0; word < insn->result_count; word++)
        value.at[word] = insn->results[word] = temporary(l, result == PTX_PRED);
    return value;
}

struct value *compute_word(struct lowering *l, enum ptx_opcode opcode, enum ptx_type type, struct value *a,
                           struct value *b, struct value *c)
{
    struct value *const sources[] = {a, b, c}, *result = temporary(l, type == PTX_PRED || opcode == OP_setp);
    append(l, new_compute(l->compiler, opcode, type, result, sources, c ? 3 : b ? 2 : 1));
    return result;
}

struct value *compare(struct lowering *l, enum ptx_type type, uint32_t relations, struct value *a,
                      struct value *b)
{
    struct value *truth = compute_word(l, OP_setp, type, a, b, NULL);
    l->insns.items[l->insns.count - 1]->ptx.modifiers.relations = (uint8_t)relations;
    return truth;
}

struct value *extract_bits(struct lowering *l, struct value *word, uint32_t position, uint32_t bits,
                           bool is_signed)
{
    if (!position && !is_signed)
        return compute_word(l, OP_and, PTX_B32, word, literal(l, (uint32_t)low_bits(bits)), NULL);
    return compute_word(l, OP_bfe, is_signed ? PTX_S32 : PTX_U32, word, literal(l, position),
                        literal(l, bits));
}

struct value *insert_bits(struct lowering *l, struct value *field, struct value *word, uint32_t position,
                          uint32_t bits)
{
    struct value *const sources[] = {field, word, literal(l, position), literal(l, bits)},
                        *result = temporary(l, false);
    append(l, new_compute(l->compiler, OP_bfi, PTX_B32, result, sources, COUNT_OF(sources)));
    return result;
}

struct words resize(struct lowering *l, struct words value, enum ptx_type type, uint32_t bits)
{
    if (bits <= ptx_type_bits(type))
        return value;
    if (ptx_type_bits(type) < 32)
        value.at[0] = extract_bits(l, value.at[0], 0, ptx_type_bits(type), is_signed(type));
    for (uint32_t word = words_in(type); word < bits / 32; word++)
        value.at[word] = is_signed(type)
                             ? compute_word(l, OP_shr, PTX_S32, value.at[word - 1], literal(l, 31), NULL)
                             : literal(l, 0);
    return value;
}

void pack(struct lowering *l, const struct words *elements, uint32_t count, enum ptx_type type,
          struct value **words)
{
    const uint32_t bits = ptx_type_bits(type);
    for (uint32_t i = 0; i < count; i++) {
        struct value **word = &words[i * bits / 32];
        if (i * bits % 32)
            *word = insert_bits(l, elements[i].at[0], *word, i * bits % 32, bits);
        else
            memcpy(word, elements[i].at, words_in(type) * sizeof(struct value *));
    }
}

struct words unpack(struct lowering *l, struct value *const *words, uint32_t index, enum ptx_type type)
{
    const uint32_t position = index * ptx_type_bits(type);
    struct words value = {0};
    memcpy(value.at, &words[position / 32], words_in(type) * sizeof(struct value *));
    if (position % 32)
        value.at[0] = compute_word(l, OP_shr, PTX_U32, value.at[0], literal(l, position % 32), NULL);
    return value;
}

struct words register_words(struct lowering *l, uint32_t index)
{
    const enum ptx_type type = l->routine->function->registers[index].type;
    struct value **words = &l->routine->registers[(size_t)index * REGISTER_WORDS];
    struct words value = {0};
    for (uint32_t word = 0; word < words_in(type); word++) {
        if (!words[word]) {
            words[word] = new_register(l->compiler, l->routine, type == PTX_PRED);
            words[word]->pinned = !l->compiler->optimize;
        }
        value.at[word] = words[word];
    }
    return value;
}

struct words add_offset(struct lowering *l, struct words value, uint64_t offset, enum ptx_type type)
{
    if (!offset || type == PTX_PRED || ptx_type_bits(type) > 64)
        return value;
    const uint8_t sum = words_in(type) == 2 ? PTX_U64 : PTX_U32;
    const struct words operands[] = {value, wide_literal(l, offset)};
    return compute(l, INSN_COMPUTE, &(struct ptx_instruction){.opcode = OP_add, .type = sum}, sum, operands,
                   (uint8_t[]){sum, sum}, 2);
}

static uint64_t constant_bits(const struct ptx_operand *operand, enum ptx_type type)
{
    if (operand->kind == PTX_OPERAND_INTEGER && type != PTX_F32 && type != PTX_F64)
        return operand->value;
    const uint32_t bits = ptx_type_bits(type);
    const enum ptx_type from = operand->kind == PTX_OPERAND_F32 ? PTX_F32 : PTX_F64;
    const enum ptx_type to = bits == 64         ? PTX_F64
                             : bits == 32       ? PTX_F32
                             : type == PTX_BF16 ? PTX_BF16
                                                : PTX_F16;
    if (operand->kind != PTX_OPERAND_INTEGER && from == to)
        return operand->value;
    const double value = operand->kind == PTX_OPERAND_INTEGER ? (double)(int64_t)operand->value
                                                              : float_decode(format_of(from), operand->value);
    return float_encode(format_of(to), value, PTX_NEAREST_EVEN, false);
}

static struct words read_special(struct lowering *l, const struct ptx_operand *operand, enum ptx_type type)
{
    struct insn *insn = append(l, new_insn(l->compiler, INSN_SPECIAL, words_in(type) > 1 ? 2 : 1, 0));
    insn->special.id = special_named(operand->name, &insn->special.word);
    if (insn->special.id == SPECIAL_NONE)
        l->unsupported = arena_printf(
            l->compiler->arena, "'%s' is neither declared nor a supported special register", operand->name);
    struct words value = wide_literal(l, 0);
    for (uint32_t word = 0; word < insn->result_count; word++)
        value.at[word] = insn->results[word] = temporary(l, type == PTX_PRED);
    return value;
}

struct words variable_address(struct lowering *l, const struct ptx_operand *operand)
{
    const struct placement *placement = placement_of(l->compiler, operand->variable);
    const struct ptx_variable *variable = placement->variable;
    if (variable->space == PTX_GLOBAL || variable->space == PTX_CONST) {
        const uint64_t address = program_address_of(l->compiler->kernel->program, variable);
        if (!address)
            l->unsupported = arena_printf(
                l->compiler->arena, "the variable '%s' is defined in no module with PTX", variable->name);
        return wide_literal(l, address + operand->value);
    }
    const enum window window = variable->space == PTX_SHARED      ? WINDOW_SHARED
                               : lives_in_local_memory(placement) ? WINDOW_LOCAL
                                                                  : WINDOW_PARAM;
    struct words address =
        wide_literal(l, window_start(window) | (uint32_t)(placement->address + operand->value));
    if (placement->pointer)
        address.at[0] = add_offset(l, one_word(placement->pointer), operand->value, PTX_U32).at[0];
    return address;
}

struct words read_operand(struct lowering *l, const struct ptx_operand *operand, enum ptx_type type)
{
    struct words value;
    switch (operand->kind) {
    case PTX_OPERAND_REGISTER:
        value = add_offset(l, register_words(l, operand->index), operand->value, type);
        break;
    case PTX_OPERAND_SPECIAL: value = read_special(l, operand, type); break;
    case PTX_OPERAND_VARIABLE:
        /* In its own space. A parameter keeps its window, which tells a kernel's from a function's. */
        value = variable_address(l, operand);
        if (operand->variable->space == PTX_SHARED || operand->variable->space == PTX_LOCAL)
            value.at[1] = literal(l, 0);
        /* Programs find the even block of their pair by masking a bit of the rank in any shared address. */
        if (operand->variable->space == PTX_SHARED && l->compiler->kernel->info.uses_pairs)
            value.at[0] = with_explicit_rank(l, value.at[0]);
        return value;
    case PTX_OPERAND_FUNCTION: {
        const struct ptx_function *function = operand->function;
        return wide_literal(l, program_address_of(l->compiler->kernel->program,
                                                  function->definition ? function->definition : function));
    }
    default:
        value = type == PTX_PRED ? one_word(constant_predicate(l->compiler, operand->value))
                                 : wide_literal(l, constant_bits(operand, type));
    }
    return operand->negated && type == PTX_PRED
               ? one_word(compute_word(l, OP_not, PTX_PRED, value.at[0], NULL, NULL))
               : value;
}

const struct ptx_operand *element(const struct ptx_operand *operand, uint32_t index)
{
    return operand->kind == PTX_OPERAND_VECTOR ? &operand->items[index] : operand;
}

struct words source(struct lowering *l, uint32_t index)
{
    return read_operand(l, element(&l->statement->operands[index], 0), l->checked.types[index]);
}

static bool mentions(struct value *const *values, uint32_t count, const struct value *value)
{
    for (uint32_t i = 0; i < count; i++)
        if (values[i] == value)
            return true;
    return false;
}

/* Has the instruction that made a temporary write to `to` instead, if nothing since has looked at either. */
static bool redirect(struct lowering *l, struct value *to, struct value *from)
{
    for (size_t i = l->insns.count; from->temporary && to->kind == VALUE_REGISTER && i-- > l->first_insn;) {
        struct insn *insn = l->insns.items[i];
        if (mentions(insn->results, insn->result_count, to))
            return false;
        for (uint32_t k = 0; k < insn->result_count; k++) {
            if (insn->results[k] == from) {
                insn->results[k] = to;
                return true;
            }
        }
        if (mentions(insn->sources, insn->source_count, from) ||
            mentions(insn->sources, insn->source_count, to))
            return false;
    }
    return false;
}

void assign_value(struct lowering *l, struct value *to, struct value *from)
{
    if (!redirect(l, to, from))
        append(l, new_copy(l->compiler, to, from));
}

void assign(struct lowering *l, const struct ptx_operand *to, struct words value, enum ptx_type type)
{
    if (to->kind != PTX_OPERAND_REGISTER)
        return;
    const enum ptx_type held = l->routine->function->registers[to->index].type;
    const struct words target = register_words(l, to->index);
    value = resize(l, value, type, ptx_type_bits(held));
    for (uint32_t word = 0; word < words_in(held); word++)
        assign_value(l, target.at[word], value.at[word]);
}

void assign_with_predicate(struct lowering *l, struct words value, struct value *truth)
{
    const struct ptx_operand *to = l->statement->operands;
    if (to->kind == PTX_OPERAND_PAIR)
        assign(l, &to->items[1], one_word(truth), PTX_PRED);
    assign(l, to->kind == PTX_OPERAND_PAIR ? to->items : element(to, 0), value, l->checked.types[0]);
}
