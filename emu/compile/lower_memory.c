/* Loads, stores, atomics, addresses and the stack. */
#include <string.h>

#include "emu/compile/effects.h"
#include "emu/isa/scalar/scalar.h"

enum { MOST_WORDS = 8, MOST_ELEMENTS = 8 };

struct address {
    struct value *low, *high;
    enum addressing addressing;
    uint64_t offset;
};

static enum window window_of(enum ptx_space space)
{
    return space == PTX_SHARED  ? WINDOW_SHARED
           : space == PTX_LOCAL ? WINDOW_LOCAL
           : space == PTX_PARAM ? WINDOW_PARAM
                                : WINDOW_CONST;
}

static const struct ptx_operand *base_of(const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_ADDRESS ? operand->items : operand;
}

static struct address address_in(struct lowering *l, const struct ptx_operand *operand, enum ptx_space space)
{
    const struct ptx_operand *base = base_of(operand);
    if (base->kind == PTX_OPERAND_VARIABLE) {
        const struct words address = variable_address(l, base);
        const bool narrow =
            address.at[1]->kind == VALUE_CONSTANT && is_object_window(address.at[1]->constant);
        return (struct address){address.at[0], address.at[1], narrow ? ADDRESS_NARROW : ADDRESS_WIDE, 0};
    }
    const enum ptx_type type =
        base->kind == PTX_OPERAND_REGISTER ? l->routine->function->registers[base->index].type : PTX_U32;
    const bool short_register = ptx_type_bits(type) < 64;
    struct words value =
        base->kind == PTX_OPERAND_REGISTER ? register_words(l, base->index) : wide_literal(l, 0);
    value = resize(l, value, ptx_type_bits(type) == 16 ? PTX_U16 : short_register ? PTX_U32 : PTX_U64, 64);
    if (space == PTX_PARAM && short_register && !l->routine->function->is_kernel)
        space = PTX_LOCAL;
    const bool may_be_remote = l->checked.keywords.shared_cluster || l->checked.keywords.cta_group;
    if (space == PTX_SHARED && l->compiler->kernel->info.uses_pairs && !may_be_remote)
        value.at[0] = without_rank(l, value.at[0]); /* for the vector handlers */
    if (space == PTX_SHARED || space == PTX_LOCAL ||
        (short_register && (space == PTX_CONST || space == PTX_PARAM)))
        return (struct address){value.at[0], literal(l, window_of(space)), ADDRESS_NARROW, base->value};
    return (struct address){value.at[0], value.at[1], ADDRESS_WIDE, base->value};
}

static struct address read_address(struct lowering *l, const struct ptx_operand *operand)
{
    return address_in(l, operand, l->checked.instruction.modifiers.space);
}

struct words generic_address(struct lowering *l, const struct ptx_operand *operand, enum ptx_space space)
{
    const struct address address = address_in(l, operand, space);
    const struct words base = {{address.low, address.high}};
    if (address.addressing == ADDRESS_WIDE)
        return add_offset(l, base, address.offset, PTX_U64);
    return (struct words){{add_offset(l, base, address.offset, PTX_U32).at[0], address.high}};
}

static struct insn *add_access(struct lowering *l, enum insn_kind kind, const struct ptx_instruction *ptx,
                               struct address address, uint32_t size, struct value *const *data,
                               uint32_t data_count)
{
    struct insn *insn = append(
        l, new_insn(l->compiler, kind, kind == INSN_STORE ? 0 : (size + 3) / 4, SOURCE_DATA + data_count));
    insn->ptx = *ptx;
    insn->access = (struct access){.addressing = address.addressing, .size = size, .offset = address.offset};
    insn->sources[SOURCE_LOW] = address.low;
    insn->sources[SOURCE_HIGH] = address.high;
    insn->sources[SOURCE_INDEX] = literal(l, 0);
    for (uint32_t i = 0; i < data_count; i++)
        insn->sources[SOURCE_DATA + i] = data[i];
    for (uint32_t i = 0; i < insn->result_count; i++)
        insn->results[i] = temporary(l, false);
    return insn;
}

struct words read_reference(struct lowering *l, const struct ptx_operand *operand)
{
    if (operand->variable->type == PTX_SAMPLERREF)
        l->unsupported =
            arena_printf(l->compiler->arena, "unsupported separate sampler '%s'", operand->variable->name);
    const struct insn *load = add_access(l, INSN_LOAD, &(struct ptx_instruction){.opcode = OP_ld},
                                         address_in(l, operand, PTX_GENERIC), sizeof(uint64_t), NULL, 0);
    return (struct words){{load->results[0], load->results[1]}};
}

/* A function's parameters are registers unless their address is taken. */
static struct value **parameter_register(struct lowering *l, const struct ptx_variable *variable,
                                         uint32_t index)
{
    struct placement *placement = placement_of(l->compiler, variable);
    if (lives_in_local_memory(placement))
        return NULL;
    if (!placement->words)
        placement->words = ARENA_NEW(l->compiler->arena, struct value *, (variable->size + 3) / 4);
    if (!placement->words[index]) {
        placement->words[index] = new_register(l->compiler, l->routine, false);
        placement->words[index]->pinned = !l->compiler->optimize && variable->role != PTX_PLAIN;
    }
    return &placement->words[index];
}

static struct address parameter_address(struct lowering *l, const struct ptx_variable *variable,
                                        uint32_t index)
{
    const struct words address =
        variable_address(l, &(struct ptx_operand){.variable = variable, .value = 4ull * index});
    return (struct address){address.at[0], address.at[1], ADDRESS_NARROW, 0};
}

struct value *read_parameter_word(struct lowering *l, const struct ptx_variable *variable, uint32_t index)
{
    struct value **word = parameter_register(l, variable, index);
    return word ? *word
                : add_access(l, INSN_LOAD, &(struct ptx_instruction){.opcode = OP_ld},
                             parameter_address(l, variable, index), 4, NULL, 0)
                      ->results[0];
}

void write_parameter_word(struct lowering *l, const struct ptx_variable *variable, uint32_t index,
                          struct value *value)
{
    struct value **word = parameter_register(l, variable, index);
    if (word)
        assign_value(l, *word, value);
    else
        add_access(l, INSN_STORE, &(struct ptx_instruction){.opcode = OP_st},
                   parameter_address(l, variable, index), 4, &value, 1);
}

static uint32_t element_count(const struct lowering *l)
{
    return l->checked.instruction.modifiers.vector ? l->checked.instruction.modifiers.vector : 1;
}

uint32_t access_size(const struct lowering *l)
{
    return element_count(l) * ptx_type_bits(l->checked.instruction.type) / 8;
}

static bool names_parameter_in_registers(struct lowering *l, const struct ptx_operand *base)
{
    return base->kind == PTX_OPERAND_VARIABLE && base->variable->space == PTX_PARAM &&
           base->variable->role != PTX_KERNEL_PARAMETER &&
           !lives_in_local_memory(placement_of(l->compiler, base->variable));
}

static bool check_parameter_access(struct lowering *l, const struct ptx_operand *base)
{
    const uint64_t size = access_size(l), room = align_up(base->variable->size, 4);
    if (room > MOST_PARAMETER_BYTES)
        return lowering_error(l, base->span, "a parameter of more than 64 KiB is not supported");
    if (base->value > room || size > room - base->value)
        return lowering_error(l, base->span, "this access is outside the parameter");
    return base->value % min_u64(size, 4) == 0 || lowering_error(l, base->span, "this access is misaligned");
}

uint32_t read_data(struct lowering *l, const struct ptx_operand *operand, struct value **words)
{
    struct words elements[MOST_ELEMENTS];
    for (uint32_t i = 0; i < element_count(l); i++)
        elements[i] = read_operand(l, element(operand, i), l->checked.instruction.type);
    pack(l, elements, element_count(l), l->checked.instruction.type, words);
    return (access_size(l) + 3) / 4;
}

void assign_data(struct lowering *l, const struct ptx_operand *to, struct value *const *words,
                 bool zero_extended)
{
    enum ptx_type type = l->checked.instruction.type;
    if (zero_extended && element_count(l) == 1 && ptx_type_bits(type) < 32 && !is_signed(type))
        type = PTX_U32;
    struct words elements[MOST_ELEMENTS];
    for (uint32_t i = 0; i < element_count(l); i++)
        elements[i] = unpack(l, words, i, type);
    for (uint32_t i = 0; i < element_count(l); i++)
        assign(l, element(to, i), elements[i], type);
}

void lower_load(struct lowering *l)
{
    const struct ptx_operand *to = &l->statement->operands[0], *from = &l->statement->operands[1],
                             *base = base_of(from);
    struct value *words[MOST_WORDS];
    if (!names_parameter_in_registers(l, base)) {
        const struct insn *load =
            add_access(l, INSN_LOAD, &l->checked.instruction, read_address(l, from), access_size(l), NULL, 0);
        memcpy(words, load->results, load->result_count * sizeof(struct value *));
        assign_data(l, to, words, true);
    } else if (check_parameter_access(l, base)) {
        for (uint32_t i = 0; i < (access_size(l) + 3) / 4; i++)
            words[i] = read_parameter_word(l, base->variable, (uint32_t)base->value / 4 + i);
        words[0] = unpack(l, words, base->value % 4, PTX_B8).at[0];
        assign_data(l, to, words, false);
    }
}

void lower_store(struct lowering *l)
{
    const struct ptx_operand *to = &l->statement->operands[0], *base = base_of(to);
    struct value *words[MOST_WORDS] = {0};
    const uint32_t count = read_data(l, &l->statement->operands[1], words);
    if (!names_parameter_in_registers(l, base)) {
        add_access(l, INSN_STORE, &l->checked.instruction, read_address(l, to), access_size(l), words, count);
    } else if (check_parameter_access(l, base)) {
        const uint32_t first = (uint32_t)base->value / 4;
        if (access_size(l) < min_u64(base->variable->size, 4))
            words[0] = insert_bits(l, words[0], read_parameter_word(l, base->variable, first),
                                   base->value % 4 * 8, 8 * access_size(l));
        for (uint32_t i = 0; i < count; i++)
            write_parameter_word(l, base->variable, first + i, words[i]);
    }
}

void lower_atomic(struct lowering *l)
{
    const struct ptx_instruction *ptx = &l->checked.instruction;
    const struct ptx_operand *address = &l->statement->operands[ptx->opcode == OP_atom];
    struct value *words[2 * MOST_WORDS];
    uint32_t count = read_data(l, address + 1, words);
    if (ptx->modifiers.operation == PTX_CAS)
        count += read_data(l, address + 2, words + count);
    struct insn *insn =
        add_access(l, INSN_ATOMIC, ptx, read_address(l, address), access_size(l), words, count);
    memcpy(words, insn->results, insn->result_count * sizeof(struct value *));
    if (ptx->opcode == OP_atom)
        assign_data(l, l->statement->operands, words, false);
    else
        insn->result_count = 0;
}

/* The upper half of the generic form of an address in this space. */
static struct value *generic_high_word(struct lowering *l, enum ptx_space space, struct value *high)
{
    if (space == PTX_GLOBAL)
        return high;
    if (space == PTX_SHARED || space == PTX_LOCAL || (space == PTX_PARAM && l->routine->function->is_kernel))
        return literal(l, window_of(space));
    /* These have their window already, unless they were cut to 32 bits. */
    return compute_word(l, OP_max, PTX_U32, high,
                        literal(l, space == PTX_PARAM ? WINDOW_LOCAL : WINDOW_CONST), NULL);
}

void lower_cvta(struct lowering *l)
{
    const struct ptx_instruction *ptx = &l->checked.instruction;
    const enum ptx_space space = ptx->modifiers.space;
    const bool to_generic = !ptx_has(ptx, M_TO);
    struct words address = resize(l, source(l, 1), ptx->type, 64);
    if (to_generic)
        address.at[1] = generic_high_word(l, space, address.at[1]);
    else if (space == PTX_SHARED || space == PTX_LOCAL)
        address.at[1] = literal(l, 0);
    /* A generic pointer means the same place in every block of a cluster, and equals what mapa gives. */
    if (space == PTX_SHARED && l->compiler->uses_mapa) {
        if (to_generic)
            address.at[0] = with_explicit_rank(l, address.at[0]);
        else if (!l->checked.keywords.shared_cluster && !l->compiler->kernel->info.uses_pairs)
            address.at[0] = without_own_rank(l, address.at[0]);
    }
    assign(l, l->statement->operands, address, ptx->type);
}

void lower_isspacep(struct lowering *l)
{
    const struct ptx_operand *operand = &l->statement->operands[1];
    const enum ptx_space space = l->checked.instruction.modifiers.space;
    const bool short_register = operand->kind == PTX_OPERAND_REGISTER &&
                                l->routine->function->registers[operand->index].type != PTX_PRED &&
                                ptx_type_bits(l->routine->function->registers[operand->index].type) == 32;
    const enum ptx_type type = short_register ? PTX_U32 : PTX_U64;
    if (!operand_fits(l, operand, type, false, false))
        return;
    const struct words address = resize(l, read_operand(l, operand, type), type, 64);
    struct value *high = address.at[1], *truth;
    if (space == PTX_GLOBAL) {
        /* Neither shared, local nor constant. */
        struct value *window = compute_word(l, OP_sub, PTX_U32, high, literal(l, WINDOW_SHARED), NULL);
        truth =
            compute_word(l, OP_and, PTX_PRED,
                         compare(l, PTX_U32, PTX_GREATER, window, literal(l, WINDOW_LOCAL - WINDOW_SHARED)),
                         compare(l, PTX_U32, PTX_LESS | PTX_GREATER, high, literal(l, WINDOW_CONST)), NULL);
    } else {
        truth = compare(l, PTX_U32, PTX_EQUAL, high, literal(l, window_of(space)));
    }
    if (space == PTX_SHARED && !l->checked.keywords.shared_cluster && l->compiler->uses_mapa)
        truth = compute_word(l, OP_and, PTX_PRED, truth, is_in_own_block(l, address.at[0]), NULL);
    assign(l, l->statement->operands, one_word(truth), PTX_PRED);
}

struct value *push_on_stack(struct lowering *l, struct words size, uint32_t align,
                            const struct ptx_variable *variable)
{
    struct insn *insn = append(l, new_insn(l->compiler, INSN_ALLOCA, 1, 2));
    insn->ptx.opcode = OP_alloca;
    insn->alloca.variable = variable;
    insn->alloca.align = align;
    insn->sources[0] = size.at[0];
    insn->sources[1] = size.at[1];
    return insn->results[0] = temporary(l, false);
}

void lower_alloca(struct lowering *l)
{
    const struct ptx_operand *operands = l->statement->operands;
    const uint64_t align = l->statement->operand_count > 2 ? operands[2].value : 8;
    if (!align || align > 1 << 23 || (align & (align - 1))) {
        lowering_error(l, operands[2].span, "expected a power of two, at most 2^23");
        return;
    }
    const struct words size = resize(l, source(l, 1), l->checked.instruction.type, 64);
    assign(l, operands, one_word(push_on_stack(l, size, (uint32_t)max_u64(align, 8), NULL)), PTX_U32);
}

struct value *save_stack(struct lowering *l)
{
    struct insn *insn = append(l, new_insn(l->compiler, INSN_STACK_SAVE, 1, 0));
    insn->ptx.opcode = OP_stacksave;
    return insn->results[0] = temporary(l, false);
}

void restore_stack(struct lowering *l, struct value *saved)
{
    struct insn *insn = append(l, new_insn(l->compiler, INSN_STACK_RESTORE, 0, 1));
    insn->ptx.opcode = OP_stackrestore;
    insn->sources[0] = saved;
}

void lower_stack_save(struct lowering *l) { assign(l, operand_at(l, 0), one_word(save_stack(l)), PTX_U32); }
void lower_stack_restore(struct lowering *l) { restore_stack(l, source(l, 0).at[0]); }

/* A policy is opaque, and only ever a hint. */
void lower_createpolicy(struct lowering *l) { assign(l, operand_at(l, 0), wide_literal(l, 0), PTX_B64); }
void lower_hint(__attribute__((unused)) struct lowering *l) {}
