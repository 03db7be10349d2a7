#include "emu/isa/warp/control.h"

#include <inttypes.h>

#include "emu/isa/warp/barrier.h"
#include "emu/isa/warp/barrier_divergence.h"
#include "emu/isa/warp/collective.h"
#include "emu/isa/warp/memory.h"
#include "emu/state/block.h"
#include "emu/state/definedness.h"
#include "emu/state/fault.h"
#include "emu/state/lane_stack.h"
#include "emu/state/launch.h"

const struct op *exec_next(__attribute__((unused)) struct warp *warp, const struct op *op) { return op + 1; }

const struct op *exec_stop(__attribute__((unused)) struct warp *warp,
                           __attribute__((unused)) const struct op *op)
{
    return NULL;
}

const struct op *exec_jump(struct warp *warp, const struct op *op)
{
    return warp_jump(warp, op->branch.target);
}

const struct op *exec_jump_back(struct warp *warp, const struct op *op)
{
    return burn_fuel(warp, op->branch.target);
}

const struct op *exec_branch(struct warp *warp, const struct op *op)
{
    return branch_on(warp, op, predicate(warp, op->s[0]));
}

const struct op *exec_branch_back(struct warp *warp, const struct op *op)
{
    return burn_fuel(warp, exec_branch(warp, op));
}

/* Ends some lanes of the running path; any others go on after `op`. */
static const struct op *warp_exit(struct warp *warp, uint32_t lanes, const struct op *op)
{
    warp->live &= ~lanes;
    warp->active &= ~lanes;
    check_exit_beside_barrier(warp, op);
    if (!warp->live) {
        warp->block->live &= ~(1u << warp->index);
        if (warp->block->busy_barriers)
            barrier_recount(warp->block);
        return NULL;
    }
    /* Lanes that have gone are no longer waited for. */
    if (warp->waiting_count) {
        collective_settle(warp);
        barrier_settle(warp);
    }
    return warp->active ? warp_jump(warp, op + 1) : warp_switch(warp);
}

const struct op *exec_exit(struct warp *warp, const struct op *op)
{
    struct block *block = warp->block;
    if (warp->idle | block->busy_barriers)
        return warp_exit(warp, warp->active, op);
    warp->live = warp->active = 0;
    block->live &= ~(1u << warp->index);
    return NULL;
}

const struct op *exec_exit_if(struct warp *warp, const struct op *op)
{
    const uint32_t leaving = (predicate(warp, op->s[0]) ^ op->branch.invert) & warp->active;
    return leaving ? warp_exit(warp, leaving, op) : warp_jump(warp, op + 1);
}

static uint32_t lanes_equal_to(const uint32_t *words, uint32_t word)
{
    uint32_t differ = 0, equal = 0;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        differ |= words[lane] ^ word;
    for (uint32_t lane = 0; differ && lane < WARP_SIZE; lane++)
        equal |= (uint32_t)(words[lane] == word) << lane;
    return differ ? equal : ALL_LANES;
}

static const struct op *first_op_of(const struct warp *warp, const struct basic_block *block)
{
    return warp->launch->kernel->ops + block->first_op;
}

const struct op *exec_switch(struct warp *warp, const struct op *op)
{
    const struct basic_block *block = op->insn->block;
    const uint32_t *indices = row(warp, op->s[0]);
    uint32_t wild = 0;
    EACH_LANE (lane, warp->active)
        wild |= (uint32_t)(indices[lane] >= block->successor_count) << lane;
    if (wild) {
        char message[96];
        snprintf(message, sizeof message, "branch to entry %u of a list of %u targets",
                 indices[first_lane(wild)], block->successor_count);
        return warp_fault(warp, op, wild, EMU_INVALID_PC,
                          &(struct finding){.kind = FINDING_OUT_OF_BOUNDS, .message = message});
    }
    for (uint32_t rest = warp->active; rest;) {
        const uint32_t index = indices[first_lane(rest)], lanes = rest & lanes_equal_to(indices, index);
        warp_add_ready(warp, first_op_of(warp, block->successors[index]), lanes);
        rest &= ~lanes;
    }
    return burn_fuel(warp, warp_switch(warp));
}

static uint32_t op_number(const struct warp *warp, const struct op *op)
{
    return (uint32_t)(op - warp->launch->kernel->ops);
}

/* A direct call that cannot recurse: op->d[0] is the callee's link. */
const struct op *exec_call(struct warp *warp, const struct op *op)
{
    fill_row(warp, op->d[0], op_number(warp, op), warp->idle ? warp->active : ALL_LANES);
    return burn_fuel(warp, op->branch.target);
}

/* What a recursive call keeps on a card's stack, apart from local variables: at least a return address. */
static uint64_t saved_bytes(const struct insn *call)
{
    enum { RETURN_ADDRESS_BYTES = 8 };
    return max_u64(call->routine->saved_bytes, RETURN_ADDRESS_BYTES);
}

static void save_registers(struct warp *warp, const struct insn *insn, uint32_t lane)
{
    const struct call_site *call = insn->call;
    struct lane_stack *stack = warp_stack(warp, lane);
    stack->depth++;
    stack->saved_bytes += saved_bytes(insn);
    for (uint32_t i = 0; i < call->saved_count; i++) {
        const uint32_t *words = row(warp, call->saved[i]->at);
        ARRAY_PUSH(stack->saved, call->saved[i]->is_predicate ? *words >> lane & 1 : words[lane]);
    }
}

static void restore_registers(struct warp *warp, const struct insn *insn, uint32_t lane)
{
    const struct call_site *call = insn->call;
    struct lane_stack *stack = warp_stack(warp, lane);
    stack->depth--;
    stack->saved_bytes -= saved_bytes(insn);
    stack->saved.count -= call->saved_count;
    for (uint32_t i = 0; i < call->saved_count; i++) {
        const uint32_t word = stack->saved.items[stack->saved.count + i];
        if (call->saved[i]->is_predicate)
            set_predicate(warp, call->saved[i]->at, word << lane, 1u << lane);
        else
            row(warp, call->saved[i]->at)[lane] = word;
    }
}

static const struct routine *callee_of(const struct warp *warp, const struct op *op, uint32_t lane)
{
    const struct call_site *call = op->insn->call;
    if (call->callee)
        return call->callee;
    const uint64_t address = pair(warp, op->s[0], op->s[1], lane);
    for (uint32_t i = 0; i < call->candidate_count; i++)
        if (call->candidates[i]->address == address)
            return call->candidates[i];
    return NULL;
}

static const struct op *fault_bad_callee(struct warp *warp, const struct op *op, uint32_t lanes)
{
    const struct emu_program *program = warp->launch->kernel->program;
    const uint64_t address = pair(warp, op->s[0], op->s[1], first_lane(lanes));
    const uint64_t index = (address - program->first_callable) / FUNCTION_SPACING;
    const struct ptx_function *function =
        index < program->callable_count && address % FUNCTION_SPACING == 0 ? program->callables[index] : NULL;
    struct finding finding = {.kind = FINDING_INVALID_ADDRESS,
                              .message = "call through a bad function pointer"};
    struct text detail = {0};
    if (!function)
        text_printf(
            &detail, "0x%" PRIx64 " is not the address of a device function%s", address,
            address ? "; one taken on the host, as in the vtable of an object built there, is of no use here"
                    : "");
    else
        text_printf(&detail, "it points at %s, which %s", function->name,
                    !function->definition ? "has no PTX"
                    : function->is_kernel ? "is a kernel"
                                          : "has another signature");
    finding.detail = detail.chars;
    warp_fault(warp, op, lanes, EMU_INVALID_PC, &finding);
    text_free(&detail);
    return NULL;
}

/* A call that is indirect, may recurse, or both. */
const struct op *exec_call_any(struct warp *warp, const struct op *op)
{
    const struct call_site *call = op->insn->call;
    const struct routine *callees[WARP_SIZE];
    uint32_t wild = 0, overflowing = 0;
    EACH_LANE (lane, warp->active) {
        callees[lane] = callee_of(warp, op, lane);
        wild |= (uint32_t)!callees[lane] << lane;
        if (call->recursive && lane_stack_used(warp_stack(warp, lane)) > warp->launch->stack_bytes)
            overflowing |= 1u << lane;
    }
    if (wild)
        return fault_bad_callee(warp, op, wild);
    if (overflowing)
        return fault_stack_overflow(warp, op, overflowing,
                                    lane_stack_used(warp_stack(warp, first_lane(overflowing))));
    EACH_LANE (lane, warp->active) {
        if (call->recursive)
            save_registers(warp, op->insn, lane);
        row(warp, callees[lane]->link->at)[lane] = op_number(warp, op);
        warp_add_ready(warp, first_op_of(warp, callees[lane]->blocks.items[0]), 1u << lane);
    }
    return burn_fuel(warp, warp_switch(warp));
}

const struct op *exec_return(struct warp *warp, const struct op *op)
{
    const uint32_t *links = row(warp, op->s[0]);
    for (uint32_t rest = warp->active; rest;) {
        const uint32_t link = links[first_lane(rest)], lanes = rest & lanes_equal_to(links, link);
        const struct op *call = warp->launch->kernel->ops + link;
        if (call->insn->call->recursive)
            EACH_LANE (lane, lanes)
                restore_registers(warp, call->insn, lane);
        if (lanes == warp->active)
            return warp_jump(warp, call + 1);
        warp_add_ready(warp, call + 1, lanes);
        rest &= ~lanes;
    }
    return warp_switch(warp);
}

const struct op *exec_undefined(struct warp *warp, const struct op *op)
{
    return undefined_lanes(warp, op) ? warp_side_exit(warp, op) : op + 1;
}

const struct op *exec_trap(struct warp *warp, const struct op *op)
{
    return warp_fault(warp, op, warp->active, EMU_LAUNCH_FAILURE,
                      &(struct finding){.kind = FINDING_TRAP, .message = "trap"});
}

const struct op *exec_unsupported(struct warp *warp, const struct op *op)
{
    const struct ptx_statement *statement = statement_of(op->insn);
    struct text detail = {0};
    text_printf(&detail, "on line %u of %s", statement->span.line, op->insn->routine->function->module->name);
    const struct finding finding = {
        .kind = FINDING_UNSUPPORTED, .message = op->insn->problem, .detail = detail.chars};
    warp_fault(warp, op, warp->active, EMU_UNSUPPORTED, &finding);
    text_free(&detail);
    return NULL;
}
