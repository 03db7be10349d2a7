/* Calls. Arguments and results travel through the transfer rows, word by word. */
#include <stdlib.h>
#include <string.h>

#include "emu/compile/lowering.h"
#include "emu/isa/device_runtime/builtins.h"
#include "emu/memory/address_space.h"
#include "emu/state/engine.h"

struct word_list {
    ARRAY(struct value *) words;
};

static uint32_t parameter_words(const struct ptx_variable *formal)
{
    return formal->type == PTX_PRED ? 1
                                    : (uint32_t)((min_u64(formal->size, MOST_PARAMETER_BYTES + 4) + 3) / 4);
}

static uint32_t formal_elements(const struct ptx_variable *formal)
{
    return formal->type == PTX_PRED ? 1
                                    : (uint32_t)min_u64(formal->size * 8 / ptx_type_bits(formal->type), 5);
}

/* A formal as an operand of its own function. `items` has room for a vector register's elements. */
static struct ptx_operand own_operand(const struct ptx_variable *formal, struct ptx_operand items[4])
{
    if (formal->space != PTX_REG)
        return (struct ptx_operand){.kind = PTX_OPERAND_VARIABLE, .variable = formal, .span = formal->span};
    const uint32_t count = (uint32_t)min_u64(formal_elements(formal), 4);
    for (uint32_t i = 0; i < count; i++)
        items[i] = (struct ptx_operand){
            .kind = PTX_OPERAND_REGISTER, .index = formal->reg + i, .span = formal->span};
    return (struct ptx_operand){
        .kind = PTX_OPERAND_VECTOR, .items = items, .count = count, .span = formal->span};
}

static bool is_parameter(const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_VARIABLE && operand->variable->space == PTX_PARAM &&
           operand->variable->role != PTX_KERNEL_PARAMETER;
}

static bool check_actual(struct lowering *l, const struct ptx_operand *actual,
                         const struct ptx_variable *formal, bool written)
{
    if (formal->size > MOST_PARAMETER_BYTES)
        return lowering_error(l, actual->span, "a parameter of more than 64 KiB is not supported");
    const uint32_t count = actual->kind == PTX_OPERAND_VECTOR ? actual->count : 1;
    if (is_parameter(actual) ? parameter_words(actual->variable) != parameter_words(formal)
                             : count != formal_elements(formal) || count > 4)
        return lowering_error(l, actual->span, "this differs in size from the function's parameter");
    for (uint32_t i = 0; i < count && !is_parameter(actual); i++)
        if (!operand_fits(l, element(actual, i), formal->type, written, true))
            return false;
    return true;
}

static void read_actual(struct lowering *l, const struct ptx_operand *actual,
                        const struct ptx_variable *formal, struct word_list *list)
{
    if (!check_actual(l, actual, formal, false))
        return;
    struct value *packed[4 * REGISTER_WORDS] = {0};
    if (!is_parameter(actual)) {
        struct words elements[4] = {0};
        for (uint32_t i = 0; i < formal_elements(formal); i++)
            elements[i] = read_operand(l, element(actual, i), formal->type);
        pack(l, elements, formal_elements(formal), formal->type, packed);
        if (formal->type == PTX_PRED)
            packed[0] = compute_word(l, OP_selp, PTX_B32, literal(l, 1), literal(l, 0), packed[0]);
    }
    for (uint32_t i = 0; i < parameter_words(formal); i++)
        ARRAY_PUSH(list->words,
                   is_parameter(actual) ? read_parameter_word(l, actual->variable, i) : packed[i]);
}

static void write_actual(struct lowering *l, const struct ptx_operand *actual,
                         const struct ptx_variable *formal, struct value *const *words)
{
    if (!check_actual(l, actual, formal, true))
        return;
    if (is_parameter(actual)) {
        for (uint32_t i = 0; i < parameter_words(formal); i++)
            write_parameter_word(l, actual->variable, i, words[i]);
    } else if (formal->type == PTX_PRED) {
        assign(l, element(actual, 0),
               one_word(compare(l, PTX_B32, PTX_LESS | PTX_GREATER, words[0], literal(l, 0))), PTX_PRED);
    } else {
        for (uint32_t i = formal_elements(formal); i--;)
            assign(l, element(actual, i), unpack(l, words, i, formal->type), formal->type);
    }
}

/* With no actuals, the formals are the running function's own. */
static struct word_list read_actuals(struct lowering *l, const struct ptx_operand *actuals,
                                     const struct ptx_variable *const *formals, uint32_t count)
{
    struct word_list list = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct ptx_operand items[4];
        const struct ptx_operand actual = actuals ? actuals[i] : own_operand(formals[i], items);
        read_actual(l, &actual, formals[i], &list);
    }
    return list;
}

static void send(struct lowering *l, const struct ptx_operand *actuals,
                 const struct ptx_variable *const *formals, uint32_t count)
{
    const struct word_list list = read_actuals(l, actuals, formals, count);
    for (uint32_t i = 0; i < list.words.count; i++)
        assign_value(l, fixed_row(l->compiler, POOL_TRANSFER, i), list.words.items[i]);
    free(list.words.items);
}

static void receive(struct lowering *l, const struct ptx_operand *actuals,
                    const struct ptx_variable *const *formals, uint32_t count)
{
    for (uint32_t i = 0, first = 0; i < count; first += parameter_words(formals[i++])) {
        struct word_list list = {0};
        for (uint32_t word = 0; word < parameter_words(formals[i]); word++)
            ARRAY_PUSH(list.words, fixed_row(l->compiler, POOL_TRANSFER, first + word));
        struct ptx_operand items[4];
        const struct ptx_operand actual = actuals ? actuals[i] : own_operand(formals[i], items);
        if (list.words.count)
            write_actual(l, &actual, formals[i], list.words.items);
        free(list.words.items);
    }
}

static const struct finding_frame *call_site_frame(const struct lowering *l)
{
    struct finding_frame frames[32];
    return immortal_frame(finding_user_frame(
        frames, statement_frames(l->routine->function, l->index, frames, COUNT_OF(frames))));
}

static uint32_t limits_used_by(enum builtin builtin)
{
    if (builtin == BUILTIN_MALLOC || builtin == BUILTIN_FREE)
        return 1u << EMU_LIMIT_HEAP;
    return builtin == BUILTIN_PRINTF ? 1u << EMU_LIMIT_PRINTF : 0;
}

static void lower_builtin(struct lowering *l, const struct call_shape *shape,
                          const struct ptx_function *declared)
{
    const struct builtin_signature *builtin = builtin_named(declared->name);
    if (!builtin) {
        l->unsupported = arena_printf(
            l->compiler->arena, "the function '%s' is defined in no module with PTX, and is not built in",
            declared->name);
        return;
    }
    const struct word_list list =
        read_actuals(l, shape->arguments, declared->parameters, shape->argument_count);
    if (list.words.count != builtin->argument_words || shape->result_count > 1 ||
        (shape->result_count && parameter_words(declared->results[0]) != builtin->result_words)) {
        lowering_error(l, shape->target->span,
                       "this built-in function is declared with the wrong parameters");
    } else {
        struct insn *insn =
            append(l, new_insn(l->compiler, INSN_BUILTIN, builtin->result_words, builtin->argument_words));
        struct value *results[2];
        insn->builtin.signature = builtin;
        l->compiler->kernel->info.limits_used |= limits_used_by(builtin->id);
        l->compiler->kernel->info.launches_kernels |= !strcmp(builtin->name, "LaunchDeviceV2");
        insn->builtin.place = builtin->id >= BUILTIN_MALLOC ? call_site_frame(l) : NULL;
        for (uint32_t i = 0; i < list.words.count; i++)
            insn->sources[i] = list.words.items[i];
        for (uint32_t i = 0; i < insn->result_count; i++)
            results[i] = insn->results[i] = temporary(l, false);
        if (shape->result_count)
            write_actual(l, shape->results, declared->results[0], results);
    }
    free(list.words.items);
}

static struct call_site *describe_call(struct lowering *l, const struct call_shape *shape)
{
    struct call_site *call = ARENA_NEW(l->compiler->arena, struct call_site, 1);
    if (shape->target->kind == PTX_OPERAND_FUNCTION) {
        call->callee = routine_of(l->compiler, shape->target->function->definition);
        call->recursive = call->callee->component == l->routine->component;
        return call;
    }
    struct call_targets *targets = targets_of(l->compiler, shape);
    if (targets->lowered_for != l->routine) {
        targets->lowered_for = l->routine;
        targets->recursive = false;
        for (uint32_t i = 0; i < targets->count; i++)
            targets->recursive |= targets->routines[i]->component == l->routine->component;
    }
    call->candidates = targets->routines;
    call->candidate_count = targets->count;
    call->recursive = targets->recursive;
    return call;
}

/* The function whose parameters the operands should match. NULL if an indirect call can reach none. */
static const struct ptx_function *signature_of(const struct call_shape *shape, const struct call_site *call)
{
    if (call->callee)
        return call->callee->function;
    if (shape->hint && shape->hint->kind == PTX_OPERAND_PROTOTYPE)
        return shape->hint->function;
    if (shape->hint && shape->hint->kind == PTX_OPERAND_LIST && shape->hint->count &&
        shape->hint->items->kind == PTX_OPERAND_FUNCTION)
        return shape->hint->items->function;
    return call->candidate_count ? call->candidates[0]->function : NULL;
}

static bool check_counts(struct lowering *l, const struct call_shape *shape,
                         const struct ptx_function *signature)
{
    if (signature->is_kernel)
        return lowering_error(l, shape->target->span, "a kernel cannot be called");
    return (shape->argument_count == signature->parameter_count &&
            shape->result_count == signature->result_count) ||
           lowering_error(l, l->statement->span,
                          "the call has another number of arguments or results than its function");
}

void lower_call(struct lowering *l)
{
    struct call_shape shape;
    if (!read_call(l->statement, &shape)) {
        lowering_error(l, l->statement->span, "expected call (results), function, (arguments)");
        return;
    }
    const struct ptx_function *named =
        shape.target->kind == PTX_OPERAND_FUNCTION ? shape.target->function : NULL;
    if (named && !check_counts(l, &shape, named->definition ? named->definition : named))
        return;
    if (named && !named->definition) {
        lower_builtin(l, &shape, named);
        return;
    }
    if (!named && !operand_fits(l, shape.target, PTX_U64, false, false))
        return;
    struct insn *insn = new_insn(l->compiler, INSN_CALL, 0, named ? 0 : 2);
    insn->call = describe_call(l, &shape);
    const struct ptx_function *signature = signature_of(&shape, insn->call);
    if (signature && !check_counts(l, &shape, signature))
        return;
    if (!named)
        memcpy(insn->sources, register_words(l, shape.target->index).at, 2 * sizeof(struct value *));
    if (signature)
        send(l, shape.arguments, signature->parameters, shape.argument_count);
    append(l, insn);
    l->first_insn = l->insns.count;
    if (signature)
        receive(l, shape.results, signature->results, shape.result_count);
}

void lower_prologue(struct lowering *l)
{
    const struct routine *routine = l->routine;
    if (routine->function->is_kernel)
        return;
    if (routine->locals_on_stack || routine->uses_alloca) {
        l->stack_at_entry = new_register(l->compiler, l->routine, false);
        assign_value(l, l->stack_at_entry, save_stack(l));
    }
    for (struct placement *local = routine->locals; local && routine->locals_on_stack;
         local = local->next_local) {
        const struct ptx_variable *variable = local->variable;
        local->pointer = push_on_stack(l, wide_literal(l, local_size(variable)),
                                       (uint32_t)max_u64(variable->align, 4), variable);
        local->pointer->temporary = false;
        local->pointer->pinned = !l->compiler->optimize;
    }
    receive(l, NULL, routine->function->parameters, routine->function->parameter_count);
}

void lower_epilogue(struct lowering *l)
{
    const struct ptx_function *function = l->routine->function;
    if (function->is_kernel) {
        end_block(l, new_insn(l->compiler, INSN_EXIT, 0, 0), NULL, 0);
        return;
    }
    send(l, NULL, function->results, function->result_count);
    if (l->stack_at_entry)
        restore_stack(l, l->stack_at_entry);
    struct insn *insn = new_insn(l->compiler, INSN_RETURN, 0, 1);
    insn->sources[0] = l->routine->link;
    end_block(l, insn, NULL, 0);
}
