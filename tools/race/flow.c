#include "tools/race/flow.h"

#include <stdlib.h>

#include "emu/api/tensor_memory.h"
#include <string.h>

/* Of a value. A register with several definitions has the marks of all. */
enum {
    FORMS_STORED_ADDRESS = 1,
    DECIDES_BRANCH = 2,
    COMES_FROM_VOLATILE = 4,
};

enum { MOST_PASSES = 16 };

struct marked_value {
    const struct value *value;
    uint32_t marks;
};

struct flow_analysis {
    struct kernel_flow *flow;
    ARRAY(const struct insn *) insns;
    struct map marked; /* by value */
    struct arena arena;
    bool changed;
};

static uint32_t marks_of(const struct flow_analysis *a, struct value *const *values, uint32_t count)
{
    uint32_t marks = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct marked_value *marked = map_get(&a->marked, (const void *)&values[i], sizeof(void *));
        marks |= marked ? marked->marks : 0;
    }
    return marks;
}

/* As the upper half of an address. */
static bool may_locate_variable(uint32_t word)
{
    return word >= WINDOW_END && is_device_address((uint64_t)word << 32);
}

static void mark(struct flow_analysis *a, struct value *const *values, uint32_t count, uint32_t marks)
{
    for (uint32_t i = 0; marks && i < count; i++) {
        if (values[i]->kind == VALUE_CONSTANT) {
            a->flow->stores_to_variables |=
                (marks & FORMS_STORED_ADDRESS) && may_locate_variable(values[i]->constant);
            continue;
        }
        struct marked_value *marked = map_get(&a->marked, (const void *)&values[i], sizeof(void *));
        if (!marked) {
            marked = arena_copy(&a->arena, &(struct marked_value){values[i], 0}, sizeof *marked);
            map_put(&a->marked, (const void *)&marked->value, sizeof(void *), marked);
        }
        a->changed |= (marks & ~marked->marks) != 0;
        marked->marks |= marks;
        /* Such a row can also be written through memory. */
        a->flow->stores_anywhere |= values[i]->kind == VALUE_FIXED && values[i]->pool != POOL_TRANSFER &&
                                    (marks & FORMS_STORED_ADDRESS);
    }
}

static bool is_volatile(const struct insn *insn, enum insn_kind kind)
{
    return insn->kind == kind && insn->ptx.modifiers.order == PTX_VOLATILE &&
           insn->ptx.modifiers.space != PTX_LOCAL;
}

static void mark_sources_of_effect(struct flow_analysis *a, const struct insn *insn)
{
    switch (insn->ptx.opcode) {
    case OP_bulk_store:
    case OP_wmma_store: mark(a, insn->sources, 2, FORMS_STORED_ADDRESS); break;
    case OP_tensor_store:
    case OP_tensormap_replace:
    case OP_tensormap_copy:
    case OP_sust:
    case OP_sured: a->flow->stores_anywhere = true; break;
    default: break;
    }
}

static void mark_stored_address(struct flow_analysis *a, const struct insn *store)
{
    mark(a, &store->sources[SOURCE_HIGH], 1, FORMS_STORED_ADDRESS);
    a->flow->stores_to_variables |= may_locate_variable((uint32_t)(store->access.offset >> 32));
}

static void mark_uses(struct flow_analysis *a, const struct insn *insn)
{
    const enum ptx_space space = insn->ptx.modifiers.space;
    if (insn->kind == INSN_BRANCH || insn->kind == INSN_EXIT_IF || insn->kind == INSN_SWITCH)
        mark(a, insn->sources, 1, DECIDES_BRANCH);
    else if (insn->kind == INSN_EFFECT)
        mark_sources_of_effect(a, insn);
    else if (is_access(insn) && insn->kind != INSN_LOAD && space != PTX_SHARED && space != PTX_LOCAL)
        mark_stored_address(a, insn);
}

static bool passes_values_on(const struct insn *insn)
{
    return is_pure(insn) || insn->kind == INSN_COLLECTIVE || insn->kind == INSN_BARRIER;
}

/* A product is an offset, and never the pointer to which that is added. */
static bool is_product(const struct insn *insn)
{
    const enum ptx_opcode opcode = insn->ptx.opcode;
    return insn->kind == INSN_COMPUTE &&
           (opcode == OP_mul_lo || opcode == OP_mul_wide || opcode == OP_shl || opcode == OP_shl_wide);
}

static void pass_backwards(struct flow_analysis *a, const struct insn *insn)
{
    if (passes_values_on(insn))
        mark(a, insn->sources, insn->source_count,
             marks_of(a, insn->results, insn->result_count) &
                 (is_product(insn) ? DECIDES_BRANCH : DECIDES_BRANCH | FORMS_STORED_ADDRESS));
}

static void pass_forwards(struct flow_analysis *a, const struct insn *insn)
{
    if (is_volatile(insn, INSN_LOAD))
        mark(a, insn->results, insn->result_count, COMES_FROM_VOLATILE);
    else if (passes_values_on(insn))
        mark(a, insn->results, insn->result_count,
             marks_of(a, insn->sources, insn->source_count) & COMES_FROM_VOLATILE);
}

static void note_source_of_address(struct kernel_flow *flow, const struct insn *insn)
{
    if (insn->kind == INSN_ARGUMENT)
        ARRAY_PUSH(flow->stored_arguments, insn->argument.offset & ~7u);
    else if (insn->kind == INSN_BUILTIN || (is_access(insn) && ptx_type_bits(insn->ptx.type) >= 64))
        flow->stores_anywhere = true;
}

static bool is_in_loop(const struct insn *insn)
{
    return insn->block->loop_depth || loops_to_itself(insn->block);
}

static bool has_call_in_loop(const struct flow_analysis *a)
{
    for (size_t i = 0; i < a->insns.count; i++)
        if (a->insns.items[i]->kind == INSN_CALL && is_in_loop(a->insns.items[i]))
            return true;
    return false;
}

static bool may_signal(const struct insn *insn)
{
    if (insn->kind == INSN_FENCE)
        return insn->ptx.opcode != OP_fence_proxy;
    if (!is_access(insn) || !is_strong(insn))
        return false;
    return orders_as(insn, PTX_RELEASE) ||
           (insn->kind != INSN_ATOMIC && insn->ptx.modifiers.space != PTX_SHARED);
}

static void conclude(const struct flow_analysis *a)
{
    struct kernel_flow *flow = a->flow;
    const bool callees_may_loop = has_call_in_loop(a);
    bool loads_payload = false, stores_payload = false;
    for (size_t i = 0; i < a->insns.count; i++) {
        const struct insn *insn = a->insns.items[i];
        const uint32_t marks = marks_of(a, insn->results, insn->result_count);
        if (marks & FORMS_STORED_ADDRESS)
            note_source_of_address(flow, insn);
        /* A ticket often reaches its branch through shared memory. */
        if (is_poll(insn) && ((marks & DECIDES_BRANCH) || insn->kind == INSN_ATOMIC))
            flow->roles[insn->number] |= ROLE_FLAG;
        if (is_poll(insn) && (marks & DECIDES_BRANCH) &&
            (is_in_loop(insn) || (callees_may_loop && is_in_callee(insn))))
            flow->roles[insn->number] |= ROLE_POLL;
        else
            loads_payload |= is_volatile(insn, INSN_LOAD);
        flow->may_poll |=
            is_poll(insn) && (insn->kind == INSN_LOAD || (flow->roles[insn->number] & ROLE_POLL));
        if (is_volatile(insn, INSN_STORE)) {
            stores_payload = true;
            if (marks_of(a, insn->sources + SOURCE_DATA, insn->source_count - SOURCE_DATA) &
                COMES_FROM_VOLATILE)
                flow->roles[insn->number] |= ROLE_UPDATE;
        }
        flow->signals |= may_signal(insn);
        if (insn->ptx.opcode == OP_tcgen05_fence)
            *(insn->plan.tcgen05->keywords.tcgen05.fences_before ? &flow->fences_tensors_before
                                                                 : &flow->fences_tensors_after) = true;
        flow->fences_proxy |= insn->ptx.opcode == OP_fence_proxy;
        flow->fences_global_proxy |=
            insn->ptx.opcode == OP_fence_proxy && insn->ptx.modifiers.space != PTX_SHARED;
    }
    flow->has_volatile_payloads = loads_payload && stores_payload;
}

/* Returns whether that marks more of the blocks. */
static bool mark_after_trigger(struct kernel_flow *flow, const struct basic_block *block, bool *reached)
{
    bool is_after = reached[block->number], grows = false;
    for (uint32_t i = 0; i < block->insn_count; i++) {
        is_after |= block->insns[i]->ptx.opcode == OP_grid_trigger;
        if (is_after && (is_access(block->insns[i]) || block->insns[i]->kind == INSN_EFFECT))
            flow->roles[block->insns[i]->number] |= ROLE_AFTER_TRIGGER;
    }
    for (uint32_t i = 0; is_after && i < block->successor_count; i++) {
        grows |= !reached[block->successors[i]->number];
        reached[block->successors[i]->number] = true;
    }
    return grows;
}

static void find_accesses_after_trigger(struct kernel_flow *flow, const struct routine *kernel)
{
    bool *reached = must_calloc(kernel->blocks.count, sizeof *reached);
    for (bool grows = true; grows;) {
        grows = false;
        for (size_t i = 0; i < kernel->blocks.count; i++)
            grows |= mark_after_trigger(flow, kernel->blocks.items[i], reached);
    }
    free(reached);
}

static void list_insns(struct flow_analysis *a, const struct emu_kernel *kernel)
{
    for (const struct op *op = kernel->setup; op->insn; op++)
        ARRAY_PUSH(a->insns, op->insn);
    for (size_t i = 0; i < kernel->routines.count; i++) {
        const struct routine *routine = kernel->routines.items[i];
        for (size_t k = 0; k < routine->blocks.count; k++)
            for (uint32_t n = 0; n < routine->blocks.items[k]->insn_count; n++)
                ARRAY_PUSH(a->insns, routine->blocks.items[k]->insns[n]);
    }
}

void flow_analyse(struct kernel_flow *flow, const struct emu_kernel *kernel)
{
    *flow = (struct kernel_flow){.roles = must_calloc(kernel->numbered_insns + 1, 1)};
    struct flow_analysis a = {.flow = flow, .changed = true};
    list_insns(&a, kernel);
    bool has_volatile = false;
    for (size_t i = 0; i < a.insns.count; i++) {
        mark_uses(&a, a.insns.items[i]);
        has_volatile |= is_volatile(a.insns.items[i], INSN_LOAD);
    }
    for (uint32_t pass = 0; a.changed && pass < MOST_PASSES; pass++) {
        a.changed = false;
        for (size_t i = a.insns.count; i--;)
            pass_backwards(&a, a.insns.items[i]);
        for (size_t i = 0; has_volatile && i < a.insns.count; i++)
            pass_forwards(&a, a.insns.items[i]);
    }
    flow->stores_anywhere |= a.changed;
    conclude(&a);
    find_accesses_after_trigger(flow, kernel->routines.items[kernel->routines.count - 1]);
    free((void *)a.insns.items);
    map_free(&a.marked);
    arena_free(&a.arena);
}

void flow_free(struct kernel_flow *flow)
{
    free(flow->roles);
    free(flow->stored_arguments.items);
}

bool flow_only_reads(const struct kernel_flow *flow, const struct launch *launch, const struct buffer *buffer)
{
    const enum emu_memory_kind kind = buffer->is.kind;
    if (kind == EMU_MEMORY_CONST_VARIABLE)
        return true;
    const bool is_variable = kind == EMU_MEMORY_GLOBAL_VARIABLE || kind == EMU_MEMORY_MANAGED_VARIABLE;
    if (flow->stores_anywhere || (is_variable && flow->stores_to_variables))
        return false;
    for (size_t i = 0; i < flow->stored_arguments.count; i++) {
        const uint32_t offset = flow->stored_arguments.items[i];
        uint64_t pointer;
        if (offset + sizeof pointer > launch->kernel->info.function->parameter_bytes)
            continue;
        memcpy(&pointer, launch->arguments + offset, sizeof pointer);
        if (buffer_holds(buffer, pointer, 0) || buffer_in_table(pointer) == buffer)
            return false;
    }
    return true;
}
