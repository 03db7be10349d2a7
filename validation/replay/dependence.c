#include "validation/replay/dependence.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct taint {
    uint32_t causes;
    enum ptx_type float_type; /* the kind of float that it holds, if any */
};

struct function_taints {
    const struct ptx_function *function;
    struct taint *registers;
    uint32_t *control; /* for each statement: what decides whether it runs */
    uint32_t *stored;  /* and what all that it does depends on */
};

struct dependence {
    struct function_taints *functions;
    size_t count;
    uint32_t memory[PTX_TEX + 1]; /* by space */
    uint32_t calls;               /* what decides whether any call is made, or what it returns in registers */
    bool changed;
    struct arena arena;
};

static bool has_word(const char *opcode, const char *word)
{
    const size_t length = strlen(word);
    for (const char *at = opcode; (at = strstr(at, word)); at++)
        if ((at == opcode || at[-1] == '.') && strchr(".:", at[length]))
            return true;
    return false;
}

static bool has_any(const char *opcode, const char *const *words)
{
    while (*words && !has_word(opcode, *words))
        words++;
    return *words;
}

#define HAS(opcode, ...) has_any((opcode), (const char *const[]){__VA_ARGS__, NULL})

static enum ptx_type first_type(const char *opcode)
{
    enum ptx_type type = PTX_NO_TYPE;
    while (!type && (opcode = strchr(opcode, '.'))) {
        opcode++;
        type = ptx_type_named(opcode, strcspn(opcode, "."));
    }
    return type;
}

static enum ptx_type float_type(enum ptx_type type)
{
    switch (type) {
    case PTX_F16:
    case PTX_F16X2: return PTX_F16;
    case PTX_BF16:
    case PTX_BF16X2: return PTX_BF16;
    case PTX_F32:
    case PTX_F32X2:
    case PTX_TF32: return PTX_F32;
    case PTX_F64: return PTX_F64;
    default: return PTX_NO_TYPE;
    }
}

static enum ptx_space space_of(const char *opcode)
{
    for (enum ptx_space space = PTX_GLOBAL; space <= PTX_PARAM; space++)
        if (has_word(opcode, ptx_space_name(space)))
            return space;
    return PTX_GENERIC;
}

static bool is_group(const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_ADDRESS || operand->kind == PTX_OPERAND_VECTOR ||
           operand->kind == PTX_OPERAND_LIST || operand->kind == PTX_OPERAND_PAIR;
}

static uint32_t causes_of_special(const char *name)
{
    if (strstr(name, "%clock") || strstr(name, "%globaltimer") || strstr(name, "%pm"))
        return CAUSE_CLOCK;
    return HAS(name, "%smid", "%nsmid", "%warpid", "%gridid") ? CAUSE_SCHEDULE : 0;
}

static void gather(const struct function_taints *f, const struct ptx_operand *operand, struct taint *into)
{
    if (operand->kind == PTX_OPERAND_REGISTER) {
        into->causes |= f->registers[operand->index].causes;
        into->float_type = into->float_type ? into->float_type : f->registers[operand->index].float_type;
    } else if (operand->kind == PTX_OPERAND_SPECIAL) {
        into->causes |= causes_of_special(operand->name);
    }
    for (uint32_t i = 0; is_group(operand) && i < operand->count; i++)
        gather(f, &operand->items[i], into);
}

static void add_causes(struct dependence *d, uint32_t *to, uint32_t causes)
{
    d->changed |= (causes & ~*to) != 0;
    *to |= causes;
}

static void define(struct dependence *d, struct function_taints *f, const struct ptx_operand *operand,
                   struct taint taint)
{
    if (operand->kind == PTX_OPERAND_REGISTER) {
        struct taint *known = &f->registers[operand->index];
        add_causes(d, &known->causes, taint.causes);
        d->changed |= !known->float_type && taint.float_type;
        known->float_type = known->float_type ? known->float_type : taint.float_type;
    }
    for (uint32_t i = 0; is_group(operand) && operand->kind != PTX_OPERAND_ADDRESS && i < operand->count; i++)
        define(d, f, &operand->items[i], taint);
}

/* Control dependence: a branch taints the statements that it skips or repeats, and a return all that
 * propagate it. */
static void propagate_control(struct dependence *d, struct function_taints *f, uint32_t index,
                              uint32_t causes)
{
    const struct ptx_statement *statement = &f->function->statements[index];
    const bool has_label = statement->operand_count && statement->operands[0].kind == PTX_OPERAND_LABEL;
    const uint32_t target = has_label ? statement->operands[0].index : f->function->statement_count;
    for (uint64_t i = min_u64(index, target); causes && i < max_u64(index, target); i++)
        add_causes(d, &f->control[i], causes);
}

static uint32_t causes_in_memory(const struct dependence *d, const struct ptx_statement *statement)
{
    const enum ptx_space space = space_of(statement->opcode);
    const struct ptx_operand *address = &statement->operands[statement->operand_count - 1];
    if (address->kind == PTX_OPERAND_ADDRESS && address->count &&
        address->items->kind == PTX_OPERAND_VARIABLE &&
        address->items->variable->role == PTX_KERNEL_PARAMETER)
        return 0;
    /* Only a strong load is taken to read what this launch wrote to global memory; otherwise every input
     * would be tainted by the outputs. */
    const bool strong = HAS(statement->opcode, "volatile", "relaxed", "acquire", "cg", "cv");
    const uint32_t global = strong ? d->memory[PTX_GLOBAL] | d->memory[PTX_GENERIC] : 0;
    if (space == PTX_GENERIC)
        return global | d->memory[PTX_GENERIC] | d->memory[PTX_SHARED] | d->memory[PTX_LOCAL];
    return space == PTX_GLOBAL ? global : d->memory[space];
}

static uint32_t causes_of_arithmetic(const char *opcode)
{
    return HAS(opcode, "approx", "full")    ? CAUSE_APPROXIMATION
           : has_word(opcode, "activemask") ? CAUSE_SCHEDULE
                                            : 0;
}

/* Sums and extremes of integers come out the same in any order. */
static uint32_t causes_of_atomic_store(const char *opcode)
{
    if (HAS(opcode, "exch", "cas"))
        return CAUSE_ATOMIC;
    return float_type(first_type(opcode)) && has_word(opcode, "add") ? CAUSE_FLOAT_ATOMIC : 0;
}

static void propagate(struct dependence *d, struct function_taints *f, uint32_t index)
{
    const struct ptx_statement *statement = &f->function->statements[index];
    const char *opcode = statement->opcode;
    const bool is_store = statement->operand_count && statement->operands[0].kind == PTX_OPERAND_ADDRESS;
    const bool is_jump = HAS(opcode, "bra", "brx", "ret", "exit"), is_call = has_word(opcode, "call");
    struct taint control = {.causes = f->control[index] | (f->function->is_kernel ? 0 : d->calls)},
                 sources = {0};
    if (statement->guard)
        gather(f, statement->guard, &control);
    for (uint32_t i = !is_store && !is_jump; i < statement->operand_count; i++)
        gather(f, &statement->operands[i], &sources);

    const bool is_atomic =
        starts_with(opcode, "atom.") || starts_with(opcode, "red.") || starts_with(opcode, "cp.reduce.");
    const bool is_load =
        statement->operand_count > 1 && (starts_with(opcode, "ld") || has_word(opcode, "load"));
    struct taint result = {control.causes | sources.causes | causes_of_arithmetic(opcode),
                           float_type(first_type(opcode))};
    result.causes |= is_load ? causes_in_memory(d, statement) : 0;
    /* These read shared memory by an address or a descriptor that is not their last operand. */
    if (starts_with(opcode, "cp.") || HAS(opcode, "mma_async", "tcgen05"))
        result.causes |= d->memory[PTX_SHARED] | d->memory[PTX_GENERIC];
    add_causes(d, &f->stored[index], result.causes | (is_atomic ? causes_of_atomic_store(opcode) : 0));
    if (is_store || is_atomic)
        add_causes(d, &d->memory[space_of(opcode)], f->stored[index]);
    if (is_call)
        add_causes(d, &d->calls, f->stored[index]);
    if (is_jump)
        propagate_control(d, f, index, f->stored[index]);
    else if (statement->operand_count && !is_store) {
        result.causes |= is_atomic ? CAUSE_ATOMIC : 0;
        if (!result.float_type && HAS(opcode, "mov", "selp", "shfl"))
            result.float_type = sources.float_type;
        define(d, f, &statement->operands[0], result);
    }
}

struct dependence *dependence_find(const struct ptx_function *const *functions, size_t count)
{
    struct dependence *d = must_calloc(1, sizeof *d);
    d->functions = ARENA_NEW(&d->arena, struct function_taints, count);
    d->count = count;
    for (size_t i = 0; i < count; i++)
        d->functions[i] = (struct function_taints){
            functions[i], ARENA_NEW(&d->arena, struct taint, functions[i]->register_count),
            ARENA_NEW(&d->arena, uint32_t, functions[i]->statement_count),
            ARENA_NEW(&d->arena, uint32_t, functions[i]->statement_count)};
    do {
        d->changed = false;
        for (size_t i = 0; i < count; i++)
            for (uint32_t index = 0; index < functions[i]->statement_count; index++)
                propagate(d, &d->functions[i], index);
    } while (d->changed);
    return d;
}

void dependence_free(struct dependence *dependence)
{
    arena_free(&dependence->arena);
    free(dependence);
}

struct stored_value dependence_of_store(const struct dependence *dependence,
                                        const struct ptx_function *function, uint32_t statement)
{
    const struct function_taints *f = dependence->functions;
    while (f->function != function)
        f++;
    const struct ptx_statement *store = &function->statements[statement];
    const enum ptx_type type = first_type(store->opcode);
    struct taint data = {.float_type = float_type(type)};
    /* Compilers store halves, and sometimes all floats, as plain bits. */
    if (store->operand_count > 1 && starts_with(store->opcode, "st."))
        gather(f, &store->operands[1], &data);
    const bool is_float = data.float_type && ptx_type_bits(data.float_type) <= ptx_type_bits(type);
    return (struct stored_value){is_float ? data.float_type : type, f->stored[statement]};
}

void causes_describe(uint32_t causes, struct text *out)
{
    static const char *const names[] = {
        "approximate instructions", "the order of floating-point atomics", "the order of atomics", "a clock",
        "how warps are scheduled",
    };
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (causes >> i & 1) {
            text_printf(out, "%s%s", separator, names[i]);
            separator = "; ";
        }
    }
}
