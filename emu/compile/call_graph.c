/* Finds all that a kernel can call, and gives its variables their places. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "emu/compile/compiler.h"
#include "emu/compile/components.h"
#include "emu/state/cluster.h"
#include "emu/state/engine.h"
#include "emu/state/observer.h"
#include "models/model.h"

enum { FRAME_ALIGN = 16, WINDOW_BYTES = OFFSET_MASK + 1 };

bool is_call(const struct ptx_statement *statement)
{
    return !strncmp(statement->opcode, "call", 4) && (!statement->opcode[4] || statement->opcode[4] == '.');
}

bool read_call(const struct ptx_statement *statement, struct call_shape *shape)
{
    const struct ptx_operand *next = statement->operands, *end = next + statement->operand_count;
    *shape = (struct call_shape){0};
    if (next < end && next->kind == PTX_OPERAND_LIST) {
        shape->results = next->items;
        shape->result_count = next++->count;
    }
    if (next == end || (next->kind != PTX_OPERAND_FUNCTION && next->kind != PTX_OPERAND_REGISTER))
        return false;
    shape->target = next++;
    const bool only_targets = next + 1 == end && shape->target->kind == PTX_OPERAND_REGISTER;
    if (next < end && next->kind == PTX_OPERAND_LIST && !only_targets) {
        shape->arguments = next->items;
        shape->argument_count = next++->count;
    }
    shape->hint = next < end ? next++ : NULL;
    return next == end;
}

static bool same_sizes(const struct ptx_variable *const *a, const struct ptx_variable *const *b,
                       uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (align_up(a[i]->size, 4) != align_up(b[i]->size, 4))
            return false;
    return true;
}

static bool call_may_reach(const struct call_shape *shape, const struct ptx_function *function)
{
    if (function->is_kernel || function->definition != function || function->error ||
        function->parameter_count != shape->argument_count || function->result_count != shape->result_count)
        return false;
    if (!shape->hint || shape->hint->kind != PTX_OPERAND_PROTOTYPE)
        return true;
    const struct ptx_function *prototype = shape->hint->function;
    return prototype->parameter_count == function->parameter_count &&
           prototype->result_count == function->result_count &&
           same_sizes(prototype->parameters, function->parameters, function->parameter_count) &&
           same_sizes(prototype->results, function->results, function->result_count);
}

struct routine *routine_of(const struct compiler *compiler, const struct ptx_function *definition)
{
    return map_get(&compiler->routines, &definition, sizeof(void *));
}

static struct routine *add_routine(struct compiler *compiler, const struct ptx_function *definition)
{
    struct routine *routine = routine_of(compiler, definition);
    if (routine)
        return routine;
    routine = ARENA_NEW(compiler->arena, struct routine, 1);
    routine->function = definition;
    routine->number = (uint32_t)compiler->kernel->routines.count;
    routine->address = program_address_of(compiler->kernel->program, definition);
    if (!definition->is_kernel) {
        routine->link = new_register(compiler, routine, false);
        routine->link->pinned = true;
    }
    map_put(&compiler->routines, &routine->function, sizeof(void *), routine);
    ARRAY_PUSH(compiler->kernel->routines, routine);
    return routine;
}

struct placement *placement_of(struct compiler *compiler, const struct ptx_variable *variable)
{
    variable = variable->definition ? variable->definition : variable;
    struct placement *placement = map_get(&compiler->placements, &variable, sizeof(void *));
    if (!placement) {
        placement = ARENA_NEW(compiler->arena, struct placement, 1);
        placement->variable = variable;
        map_put(&compiler->placements, &placement->variable, sizeof(void *), placement);
        ARRAY_PUSH(compiler->variables, placement);
    }
    return placement;
}

static void note_variables(struct compiler *compiler, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_VARIABLE)
        placement_of(compiler, operand->variable)->address_taken = true;
    if (operand->kind != PTX_OPERAND_ADDRESS && operand->kind != PTX_OPERAND_VECTOR)
        return;
    for (const struct ptx_operand *item = operand->items; item < operand->items + operand->count; item++)
        if (item->kind == PTX_OPERAND_VARIABLE)
            placement_of(compiler, item->variable)->address_taken |= operand->kind == PTX_OPERAND_VECTOR;
}

static void describe_signature(struct text *key, const struct call_shape *shape)
{
    text_printf(key, "%u %u", shape->argument_count, shape->result_count);
    if (!shape->hint || shape->hint->kind != PTX_OPERAND_PROTOTYPE)
        return;
    const struct ptx_function *prototype = shape->hint->function;
    for (uint32_t i = 0; i < prototype->parameter_count; i++)
        text_printf(key, " %" PRIu64, align_up(prototype->parameters[i]->size, 4));
    text_printf(key, ":");
    for (uint32_t i = 0; i < prototype->result_count; i++)
        text_printf(key, " %" PRIu64, align_up(prototype->results[i]->size, 4));
}

static struct call_targets *find_targets(struct compiler *compiler, const struct call_shape *shape)
{
    const struct emu_program *program = compiler->kernel->program;
    struct call_targets *targets = ARENA_NEW(compiler->arena, struct call_targets, 1);
    ARRAY(struct routine *) found = {0};
    for (uint32_t i = 0; i < program->callable_count; i++) {
        if (call_may_reach(shape, program->callables[i])) {
            ARRAY_PUSH(found, add_routine(compiler, program->callables[i]));
            found.items[targets->count++]->called = true;
        }
    }
    targets->routines = arena_copy(compiler->arena, found.items, found.count * sizeof(struct routine *));
    free(found.items);
    return targets;
}

struct call_targets *targets_of(struct compiler *compiler, const struct call_shape *shape)
{
    struct text key = {0};
    describe_signature(&key, shape);
    struct call_targets *targets = map_get(&compiler->call_targets, key.chars, key.length);
    if (!targets) {
        targets = find_targets(compiler, shape);
        map_put(&compiler->call_targets, arena_copy(compiler->arena, key.chars, key.length), key.length,
                targets);
    }
    text_free(&key);
    return targets;
}

static void note_callees(struct compiler *compiler, struct routine *caller, const struct call_shape *shape)
{
    if (shape->target->kind == PTX_OPERAND_FUNCTION) {
        const struct ptx_function *definition = shape->target->function->definition;
        if (definition && !definition->is_kernel)
            ARRAY_PUSH(caller->callees, add_routine(compiler, definition));
        return;
    }
    struct call_targets *targets = targets_of(compiler, shape);
    for (uint32_t i = 0; i < targets->count && targets->scanned_for != caller; i++)
        ARRAY_PUSH(caller->callees, targets->routines[i]);
    targets->scanned_for = caller;
}

static bool scan_routine(struct compiler *compiler, struct routine *routine)
{
    const struct ptx_function *function = routine->function;
    if (function->error) {
        text_printf(&compiler->error, "%s", function->error);
        return compile_error(compiler, function, function->statement_count, function->span, NULL);
    }
    for (const struct ptx_statement *s = function->statements;
         s < function->statements + function->statement_count; s++) {
        struct call_shape shape;
        const enum ptx_opcode opcode = ptx_instruction_of(&compiler->checker, function->module, s)->opcode;
        routine->uses_alloca |= opcode == OP_alloca;
        compiler->kernel->makes_calls |= opcode == OP_call;
        const struct ptx_keywords *keywords = ptx_keywords_of(&compiler->checker, function->module, s);
        compiler->kernel->info.uses_pairs |= keywords->cta_group == 2;
        compiler->uses_mapa |= opcode == OP_mapa || compiler->kernel->info.uses_pairs;
        compiler->kernel->info.names_blocks |= compiler->uses_mapa || keywords->copy.multicast;
        compiler->uses_descriptors |= takes_descriptor(opcode);
        if (opcode == OP_call && read_call(s, &shape))
            note_callees(compiler, routine, &shape);
        for (uint32_t i = 0; i < s->operand_count; i++)
            note_variables(compiler, &s->operands[i]);
    }
    return true;
}

static void order_routines(struct emu_kernel *kernel)
{
    const size_t count = kernel->routines.count;
    struct routine **found = kernel->routines.items, **ordered = must_calloc(count, sizeof(struct routine *));
    struct digraph graph = {0};
    for (size_t i = 0; i < count; i++) {
        graph_add_node(&graph);
        for (size_t j = 0; j < found[i]->callees.count; j++)
            graph_add_edge(&graph, found[i]->callees.items[j]->number);
    }
    uint32_t *order = must_calloc(count, sizeof *order);
    graph_split_region(&graph, 0, order);
    for (size_t i = 0; i < count; i++) {
        ordered[count - 1 - i] = found[order[i]];
        found[order[i]]->component = graph.nodes.items[order[i]].region;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < found[i]->callees.count; j++)
            kernel->info.recursive |= found[i]->recursive |=
                found[i]->callees.items[j]->component == found[i]->component;
    kernel->routines.items = ordered;
    kernel->routines.capacity = count;
    free(found);
    free(order);
    graph_free(&graph);
}

uint64_t stack_along_calls(const struct emu_kernel *kernel, enum row_pool pool)
{
    uint64_t *starts = must_calloc(kernel->routines.count + 1, sizeof *starts), total = 0;
    for (size_t i = kernel->routines.count; i--;) {
        struct routine *routine = kernel->routines.items[i];
        const uint64_t end = starts[routine->component] + routine->slot_count[pool];
        routine->first_slot[pool] = (uint32_t)min_u64(starts[routine->component], UINT32_MAX);
        for (size_t j = 0; j < routine->callees.count; j++) {
            const uint32_t component = routine->callees.items[j]->component;
            if (component != routine->component)
                starts[component] = max_u64(starts[component], end);
        }
        total = max_u64(total, end);
    }
    free(starts);
    return total;
}

/* An object that the window cannot hold gets no bytes; such a kernel is over every card's limits. */
uint32_t add_object(struct compiler *compiler, enum window window, uint64_t offset, uint64_t size,
                    const struct ptx_variable *variable)
{
    const uint32_t index = window - WINDOW_SHARED;
    const bool fits = offset < WINDOW_BYTES && size <= WINDOW_BYTES - offset;
    /* The last shared tag is kept for dynamic memory. */
    const size_t tags =
        window == WINDOW_SHARED ? compiler->shared_tags - (variable && variable->definition) : STATIC_TAGS;
    const uint32_t tag = compiler->objects[index].count < tags ? (uint32_t)compiler->objects[index].count : 0;
    const struct object object = {tag << TAG_SHIFT | (fits ? (uint32_t)offset : 0), fits ? (uint32_t)size : 0,
                                  variable};
    if (tag || !compiler->objects[index].count)
        ARRAY_PUSH(compiler->objects[index], object);
    return object.start;
}

/* Places either the zero-length arrays or the other static variables, from `end` on. Returns the new end. */
static uint64_t place_static_shared(struct compiler *compiler, uint64_t end, bool zero_length)
{
    for (size_t i = 0; i < compiler->variables.count; i++) {
        struct placement *placement = compiler->variables.items[i];
        const struct ptx_variable *variable = placement->variable;
        if (variable->space != PTX_SHARED || !variable->definition ||
            is_zero_length_shared(variable) != zero_length)
            continue;
        end = align_up(end, variable->align);
        placement->address = add_object(compiler, WINDOW_SHARED, end, variable->size, variable);
        end = min_u64(end + variable->size, UINT32_MAX);
    }
    return end;
}

static void place_shared(struct compiler *compiler)
{
    struct emu_kernel *kernel = compiler->kernel;
    const uint32_t reserved = kernel->program->device->model->reserved_shared_bytes;
    compiler->shared_tags = kernel->info.names_blocks ? 1 << (RANK_SHIFT - TAG_SHIFT) : SHARED_TAGS;
    if (compiler->uses_descriptors && tag_may_reach_descriptor(compiler))
        compiler->shared_tags = 1;
    add_object(compiler, WINDOW_SHARED, 0, 0, NULL);
    /* Zero-length arrays come last, since they reach into the dynamic memory. */
    const uint64_t end = place_static_shared(compiler, place_static_shared(compiler, reserved, false), true);
    uint64_t dynamic_align = 16;
    for (size_t i = 0; i < compiler->variables.count; i++) {
        const struct ptx_variable *variable = compiler->variables.items[i]->variable;
        if (variable->space == PTX_SHARED && !variable->definition)
            dynamic_align = max_u64(dynamic_align, variable->align);
    }
    kernel->info.shared_bytes = (uint32_t)(end - reserved);
    kernel->dynamic_shared_start = (uint32_t)min_u64(align_up(end, dynamic_align), OFFSET_MASK);

    /* All extern arrays are the same memory. */
    uint32_t address = 0;
    for (size_t i = 0; i < compiler->variables.count; i++) {
        struct placement *placement = compiler->variables.items[i];
        if (placement->variable->space != PTX_SHARED || placement->variable->definition)
            continue;
        address = address ? address
                          : add_object(compiler, WINDOW_SHARED, kernel->dynamic_shared_start, 0,
                                       placement->variable);
        placement->address = address;
    }
    kernel->dynamic_shared_tag = address >> TAG_SHIFT;
}

static void place_arguments(struct compiler *compiler)
{
    const struct ptx_function *function = compiler->kernel->info.function;
    add_object(compiler, WINDOW_PARAM, 0, function->parameter_bytes, NULL);
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const struct ptx_variable *parameter = function->parameters[i];
        placement_of(compiler, parameter)->address =
            add_object(compiler, WINDOW_PARAM, parameter->offset, parameter->size, parameter);
    }
}

bool lives_in_local_memory(const struct placement *placement)
{
    const struct ptx_variable *variable = placement->variable;
    return variable->space == PTX_LOCAL ||
           (variable->space == PTX_PARAM && variable->role != PTX_KERNEL_PARAMETER &&
            placement->address_taken);
}

static void gather_locals(struct compiler *compiler)
{
    struct emu_kernel *kernel = compiler->kernel;
    for (size_t i = 0; i < compiler->variables.count; i++) {
        struct placement *placement = compiler->variables.items[i];
        const struct ptx_variable *variable = placement->variable;
        if (!lives_in_local_memory(placement))
            continue;
        struct routine *owner =
            routine_of(compiler, variable->function ? variable->function : kernel->info.function);
        if (!owner->locals)
            owner->locals_on_stack = owner->recursive || local_may_escape(compiler, owner->function);
        placement->next_local = owner->locals;
        owner->locals = placement;
        const uint64_t room =
            align_up(variable->size, FRAME_ALIGN) + (variable->align > FRAME_ALIGN ? variable->align : 0);
        if (owner->locals_on_stack) {
            kernel->recursive_bytes =
                (uint32_t)min_u64(kernel->recursive_bytes + room + FRAME_ALIGN, OFFSET_MASK);
            owner->recursive_bytes = (uint32_t)min_u64(owner->recursive_bytes + room, OFFSET_MASK);
        } else {
            owner->slot_count[POOL_LOCAL] =
                (uint32_t)min_u64(owner->slot_count[POOL_LOCAL] + room / 4, UINT32_MAX / 4);
        }
    }
}

static void place_locals(struct compiler *compiler)
{
    struct emu_kernel *kernel = compiler->kernel;
    gather_locals(compiler);
    const uint64_t bytes = 4 * stack_along_calls(kernel, POOL_LOCAL);
    kernel->info.local_bytes = (uint32_t)min_u64(bytes, UINT32_MAX);
    compiler->pool_size[POOL_LOCAL] = (uint32_t)min_u64(bytes, WINDOW_BYTES) / 4;
    add_object(compiler, WINDOW_LOCAL, 0, min_u64(bytes, WINDOW_BYTES), NULL);
    for (size_t i = 0; i < kernel->routines.count; i++) {
        const struct routine *routine = kernel->routines.items[i];
        uint64_t end = 4ull * routine->first_slot[POOL_LOCAL];
        for (struct placement *local = routine->locals; local && !routine->locals_on_stack;
             local = local->next_local) {
            end = align_up(end, max_u64(local->variable->align, FRAME_ALIGN));
            local->address =
                add_object(compiler, WINDOW_LOCAL, end, local_size(local->variable), local->variable);
            end += local->variable->size;
        }
    }
    /* With the tags that whole variables have left. */
    for (size_t i = kernel->routines.count; i--;) {
        struct routine *routine = kernel->routines.items[i];
        for (const struct placement *local = routine->locals; local && !routine->locals_on_stack;
             local = local->next_local)
            if (is_depot(local->variable))
                divide_frame(compiler, routine, local);
    }
}

/* Whether having it in a kernel could change that kernel's shared memory, or keep it from compiling. */
static bool is_self_contained(const struct ptx_function *function, uint32_t *budget)
{
    if (function->error || !*budget)
        return false;
    --*budget;
    for (const struct ptx_statement *s = function->statements;
         s < function->statements + function->statement_count; s++) {
        struct call_shape shape;
        for (const struct ptx_operand *operand = s->operands; operand < s->operands + s->operand_count;
             operand++) {
            const struct ptx_operand *named =
                operand->kind == PTX_OPERAND_ADDRESS && operand->count ? operand->items : operand;
            if (named->kind == PTX_OPERAND_VARIABLE && named->variable->space == PTX_SHARED)
                return false;
        }
        if (!is_call(s) || !read_call(s, &shape))
            continue;
        const struct ptx_function *callee =
            shape.target->kind == PTX_OPERAND_FUNCTION ? shape.target->function : NULL;
        if (!callee || (callee->definition && !is_self_contained(callee->definition, budget)))
            return false;
    }
    return true;
}

/* A debugger can call the user's functions that the kernel itself does not. */
static void add_debuggers_callees(struct compiler *compiler, struct routine *kernel)
{
    enum { MOST_CALLS = 256 };
    const struct observer *each = compiler->kernel->program->device->engine->observers;
    while (each && !each->take_turn)
        each = each->next;
    const struct ptx_module *module = kernel->function->module;
    for (uint32_t i = 0; each && i < module->function_count; i++) {
        const struct ptx_function *function = module->functions[i];
        if (function->is_kernel || function->definition != function || function->linkage != PTX_VISIBLE ||
            routine_of(compiler, function) || !is_self_contained(function, &(uint32_t){MOST_CALLS}))
            continue;
        ARRAY_PUSH(kernel->callees, add_routine(compiler, function));
        routine_of(compiler, function)->called = true;
    }
}

/* Those that they call are added as it goes. */
static bool scan_routines_from(struct compiler *compiler, size_t first)
{
    for (size_t i = first; i < compiler->kernel->routines.count; i++)
        if (!scan_routine(compiler, compiler->kernel->routines.items[i]))
            return false;
    return true;
}

bool build_call_graph(struct compiler *compiler)
{
    struct emu_kernel *kernel = compiler->kernel;
    add_routine(compiler, kernel->info.function);
    if (!scan_routines_from(compiler, 0))
        return false;
    const size_t own_count = kernel->routines.count;
    add_debuggers_callees(compiler, kernel->routines.items[0]);
    if (!scan_routines_from(compiler, own_count))
        return false;
    order_routines(kernel);
    place_shared(compiler);
    place_arguments(compiler);
    place_locals(compiler);
    for (uint32_t i = 0; i < OBJECT_WINDOWS; i++) {
        const size_t count = compiler->objects[i].count;
        kernel->windows[i] = (struct object_table){
            arena_copy(compiler->arena, compiler->objects[i].items, count * sizeof(struct object)),
            (uint32_t)count};
    }
    return true;
}
