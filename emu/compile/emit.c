/* Turns instructions into ops: picks each one's handler and resolves its operands. */
#include <stdlib.h>
#include <string.h>

#include "emu/compile/compile.h"
#include "emu/compile/compiler.h"
#include "emu/isa/device_runtime/builtins.h"
#include "emu/isa/scalar/scalar.h"
#include "emu/isa/warp/control.h"
#include "emu/isa/warp/linear.h"
#include "emu/isa/warp/memory.h"
#include "emu/isa/warp/special.h"
#include "emu/memory/bounds_cache.h"
#include "emu/memory/observed_access.h"
#include "emu/simd/vector.h"
#include "emu/state/observer.h"

enum { LONGEST_CHAIN_OF_TAIL_CALLS = 256 };

struct patch {
    size_t op;
    const struct basic_block *target;
};

struct emitter {
    struct compiler *compiler;
    ARRAY(struct op) ops;
    ARRAY(struct patch) patches;
    size_t chain_start;
    bool next_is_fused; /* so that no op may come before it */
};

#define ON_HANDLER(opcode, function) handler function; // NOLINT(readability-redundant-declaration)
#include "ptx_parser/forms.def"

handler *plain_handler_of(const struct insn *insn)
{
    static handler *const by_opcode[PTX_OPCODE_COUNT] = {
#define ON_HANDLER(opcode, function) [OP_##opcode] = function,
#include "ptx_parser/forms.def"
    };
    /* For what has no handler in the table of forms. */
    static handler *const by_kind[INSN_KIND_COUNT] = {
        [INSN_COMPUTE] = exec_scalar,          [INSN_CARRY] = exec_scalar,
        [INSN_SPECIAL] = exec_special,         [INSN_LINEAR] = exec_linear,
        [INSN_SUMMARY] = exec_summary,         [INSN_ARGUMENT] = exec_argument,
        [INSN_BUILTIN] = exec_builtin,         [INSN_STATEMENT] = exec_observe_statement,
        [INSN_CALL] = exec_call_any,           [INSN_JUMP] = exec_jump,
        [INSN_BRANCH] = exec_branch,           [INSN_SWITCH] = exec_switch,
        [INSN_EXIT_IF] = exec_exit_if,         [INSN_EXIT] = exec_exit,
        [INSN_RETURN] = exec_return,           [INSN_TRAP] = exec_trap,
        [INSN_UNSUPPORTED] = exec_unsupported, [INSN_UNDEFINED] = exec_undefined,
    };
    return by_kind[insn->kind] ? by_kind[insn->kind] : by_opcode[insn->ptx.opcode];
}

static struct op *add_op(struct emitter *e, handler *run, const struct insn *insn)
{
    struct op op = {.run = run, .insn = insn};
    for (uint32_t i = 0; insn && i < insn->result_count; i++) {
        if (i < COUNT_OF(op.d))
            op.d[i] = insn->results[i]->at;
        if (insn->results[i]->pool != POOL_SCRATCH)
            op.keep = ALL_LANES;
    }
    for (uint32_t i = 0; insn && i < insn->source_count && i < COUNT_OF(op.s); i++)
        op.s[i] = insn->sources[i]->at;
    ARRAY_PUSH(e->ops, op);
    return &e->ops.items[e->ops.count - 1];
}

static void set_target_of_last_op(struct emitter *e, const struct basic_block *target)
{
    ARRAY_PUSH(e->patches, (struct patch){e->ops.count - 1, target});
}

static void emit_access_event(struct emitter *e, const struct insn *insn)
{
    const struct compiler *compiler = e->compiler;
    struct op *op = add_op(e, exec_observe_access, insn);
    op->access.bounds_cache = compiler->kernel->bounds_cache_bytes;
    if (compiler->vectorize && !compiler->observe_accesses)
        compiler->vectorize(op);
}

static void emit_insn(struct emitter *e, struct insn *insn)
{
    struct compiler *compiler = e->compiler;
    if (is_copy(insn) && insn->results[0]->at == insn->sources[0]->at)
        return;
    if (e->ops.count - e->chain_start >= LONGEST_CHAIN_OF_TAIL_CALLS && !e->next_is_fused) {
        add_op(e, exec_next, insn);
        e->chain_start = e->ops.count;
    }
    if (!is_pure(insn))
        insn->number = compiler->kernel->numbered_insns++;
    const bool is_located = compiler->locate_accesses && has_access_event(insn);
    if (is_located || (is_access(insn) && compiler->observe_accesses))
        emit_access_event(e, insn);
    if (insn->kind == INSN_EFFECT && compiler->observe_effects)
        add_op(e, exec_observe_effect, insn);
    insn->principal_op = (uint32_t)e->ops.count;
    struct op *op = add_op(e, plain_handler_of(insn), insn);
    if (insn->kind == INSN_UNDEFINED)
        op->branch.invert = insn->undefined_when ? 0 : ALL_LANES;
    e->next_is_fused = insn->kind == INSN_LINEAR && insn->linear.fused;
    if (insn->kind == INSN_LINEAR) {
        op->linear.term = insn->linear.term;
        if (insn->linear.term < MOST_BLOCK_TERMS)
            compiler->kernel->term_ops[insn->linear.term] = (uint32_t)e->ops.count - 1;
    }
    if (is_access(insn)) {
        op->access.bounds_cache = compiler->kernel->bounds_cache_bytes;
        op->access.in_loop = insn->block->loop_depth || loops_to_itself(insn->block);
        compiler->kernel->bounds_cache_bytes += sizeof(struct bounds_cache);
    }
    if (insn->kind == INSN_CALL && insn->call->callee && !insn->call->recursive) {
        op->run = exec_call;
        op->d[0] = insn->call->callee->link->at;
        set_target_of_last_op(e, insn->call->callee->blocks.items[0]);
    }
    if (compiler->vectorize)
        compiler->vectorize(op);
    if (is_located && may_hold_access_lock(insn))
        add_op(e, exec_end_access, insn);
    if (is_poll(insn)) {
        add_op(e, exec_polled, insn);
        compiler->kernel->polls |= insn->ptx.modifiers.space != PTX_SHARED;
    }
}

static void emit_jump(struct emitter *e, const struct basic_block *from, const struct basic_block *to)
{
    add_op(e, to->number > from->number ? exec_jump : exec_jump_back, terminator_of(from));
    set_target_of_last_op(e, to);
}

static void emit_terminator(struct emitter *e, const struct basic_block *block)
{
    struct insn *insn = terminator_of(block);
    struct basic_block *const *next = block->successors;
    insn->principal_op = (uint32_t)e->ops.count;
    if (insn->kind == INSN_JUMP) {
        /* Where paths can meet, even a fall through must look for one that waits. */
        if (next[0]->number != block->number + 1 || next[0]->predecessor_count > 1)
            emit_jump(e, block, next[0]);
        return;
    }
    if (insn->kind != INSN_BRANCH && insn->kind != INSN_EXIT_IF) {
        add_op(e, plain_handler_of(insn), insn);
        return;
    }
    struct op *op = add_op(e, plain_handler_of(insn), insn);
    const struct basic_block *otherwise = next[0];
    if (insn->kind == INSN_EXIT_IF) {
        op->branch.invert = insn->exit_when ? 0 : ALL_LANES;
    } else {
        /* Where the true side comes next, the op branches to the false side. */
        const bool inverted = next[0]->number == block->number + 1;
        const struct basic_block *taken = inverted ? next[1] : next[0];
        otherwise = inverted ? next[0] : next[1];
        op->branch.invert = inverted ? ALL_LANES : 0;
        op->run = taken->number > block->number ? exec_branch : exec_branch_back;
        set_target_of_last_op(e, taken);
    }
    if (otherwise->number != block->number + 1)
        emit_jump(e, block, otherwise);
}

void emit_kernel(struct compiler *compiler)
{
    struct emu_kernel *kernel = compiler->kernel;
    struct emitter e = {.compiler = compiler};
    for (size_t i = 0; i < compiler->setup.count; i++)
        if (compiler->setup.items[i])
            emit_insn(&e, compiler->setup.items[i]);
    add_op(&e, exec_stop, NULL);
    for (size_t i = 0; i < kernel->routines.count; i++) {
        const struct routine *routine = kernel->routines.items[i];
        for (size_t k = 0; k < routine->blocks.count; k++) {
            struct basic_block *block = routine->blocks.items[k];
            block->first_op = (uint32_t)e.ops.count;
            for (uint32_t n = 0; n + 1 < block->insn_count; n++)
                emit_insn(&e, block->insns[n]);
            emit_terminator(&e, block);
        }
    }
    struct op *ops = must_aligned_alloc(sizeof *ops, e.ops.count * sizeof *ops);
    memcpy(ops, e.ops.items, e.ops.count * sizeof *ops);
    for (size_t i = 0; i < e.patches.count; i++)
        ops[e.patches.items[i].op].branch.target = ops + e.patches.items[i].target->first_op;
    kernel->op_count = (uint32_t)e.ops.count;
    kernel->handlers = ARENA_NEW(compiler->arena, handler *, e.ops.count);
    for (size_t i = 0; i < e.ops.count; i++)
        kernel->handlers[i] = ops[i].run;
    kernel->setup = kernel->ops = ops;
    kernel->entry = ops + kernel->routines.items[kernel->routines.count - 1]->blocks.items[0]->first_op;
    free(e.ops.items);
    free(e.patches.items);
}
