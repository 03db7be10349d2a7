/* Copies small functions into their callers. A -G build is mostly such calls, and the addresses of locals
 * that it passes become constants this way. Each function's locals keep the place that they have as a callee.
 */
#include <stdlib.h>
#include <string.h>

#include "emu/compile/compiler.h"

enum { LARGEST_CALLEE = 256, MOST_COPIED = 1 << 19 }; /* instructions; the latter for a whole kernel */

/* One call that is being replaced. */
struct splice {
    struct compiler *compiler;
    struct routine *caller;
    const struct insn *call;
    struct value **values;           /* by the callee's numbers */
    struct basic_block **blocks;     /* likewise */
    const struct inlining *inlining; /* the latest that was made */
    ARRAY(struct value *) transfers;
};

static bool is_worth_copying(const struct compiler *compiler, const struct insn *insn)
{
    const struct routine *callee = insn->kind == INSN_CALL ? insn->call->callee : NULL;
    return callee && !callee->recursive && !callee->locals_on_stack && callee->size <= LARGEST_CALLEE &&
           compiler->inlined_size < MOST_COPIED;
}

static bool is_transfer(const struct value *value)
{
    return value->kind == VALUE_FIXED && value->pool == POOL_TRANSFER;
}

static struct value *copy_value(struct splice *s, struct value *value)
{
    if (value->kind != VALUE_REGISTER)
        return value;
    if (!s->values[value->number])
        s->values[value->number] = new_register(s->compiler, s->caller, value->is_predicate);
    return s->values[value->number];
}

static struct insn *copy_insn(struct splice *s, const struct insn *original)
{
    struct insn *insn = new_insn(s->compiler, original->kind, original->result_count, original->source_count);
    struct value **results = insn->results, **sources = insn->sources;
    memcpy(insn, original, sizeof *insn);
    insn->results = results;
    insn->sources = sources;
    for (uint32_t i = 0; i < insn->result_count; i++)
        results[i] = copy_value(s, original->results[i]);
    for (uint32_t i = 0; i < insn->source_count; i++)
        sources[i] = copy_value(s, original->sources[i]);
    if (!s->inlining || s->inlining->within != original->inlined)
        s->inlining = arena_copy(s->compiler->arena, &(struct inlining){s->call, original->inlined},
                                 sizeof *s->inlining);
    insn->inlined = s->inlining;
    return insn;
}

static void end_with_jump(struct splice *s, struct basic_block *block, struct basic_block *to)
{
    struct insn *last = terminator_of(block), *jump = new_insn(s->compiler, INSN_JUMP, 0, 0);
    jump->routine = last->routine;
    jump->statement = last->statement;
    jump->inlined = last->inlined;
    block->insns[block->insn_count - 1] = jump;
    block->successors = arena_copy(s->compiler->arena, &to, sizeof(struct basic_block *));
    block->successor_count = 1;
}

static void copy_block(struct splice *s, const struct basic_block *original)
{
    struct basic_block *block = s->blocks[original->number];
    block->insn_count = original->insn_count;
    block->insns = ARENA_NEW(s->compiler->arena, struct insn *, block->insn_count);
    for (uint32_t i = 0; i < block->insn_count; i++)
        block->insns[i] = copy_insn(s, original->insns[i]);
    block->successor_count = original->successor_count;
    block->successors = ARENA_NEW(s->compiler->arena, struct basic_block *, block->successor_count);
    for (uint32_t i = 0; i < block->successor_count; i++)
        block->successors[i] = s->blocks[original->successors[i]->number];
}

/* Has the instructions use a register wherever they use a row of the call's arguments or results. */
static void bypass_transfers(struct splice *s, struct insn **insns, uint32_t count, bool written)
{
    for (struct insn **insn = insns; insn < insns + count; insn++) {
        struct value **values = written ? (*insn)->results : (*insn)->sources;
        for (uint32_t i = 0; i < (written ? (*insn)->result_count : (*insn)->source_count); i++) {
            if (!is_transfer(values[i]))
                continue;
            while (s->transfers.count <= values[i]->slot)
                ARRAY_PUSH(s->transfers, new_register(s->compiler, s->caller, false));
            values[i] = s->transfers.items[values[i]->slot];
        }
    }
}

/* Control is to go from the end of one block to the start of another. Transfer rows are written only for the
 * next call or return, and read only before the next call. */
static void join(struct splice *s, struct basic_block *from, struct basic_block *to)
{
    uint32_t first = from->insn_count - 1, count = 0;
    while (first && from->insns[first - 1]->kind != INSN_CALL)
        first--;
    while (count < to->insn_count && to->insns[count]->kind != INSN_CALL)
        count++;
    s->transfers.count = 0;
    bypass_transfers(s, from->insns + first, from->insn_count - first, true);
    bypass_transfers(s, to->insns, count, false);
    end_with_jump(s, from, to);
}

/* Replaces the call at this index. Returns the block that has the rest. */
static struct basic_block *splice_in(struct compiler *compiler, struct routine *caller,
                                     struct basic_block *block, uint32_t index)
{
    const struct routine *callee = block->insns[index]->call->callee;
    struct splice s = {compiler, caller, block->insns[index],
                       .values = must_calloc(callee->values.count, sizeof(struct value *)),
                       .blocks = must_calloc(callee->blocks.count, sizeof(struct basic_block *))};
    for (size_t i = 0; i < callee->blocks.count; i++)
        s.blocks[i] = new_block(compiler, caller);
    struct basic_block *rest = new_block(compiler, caller);
    *rest = (struct basic_block){block->insns + index + 1, block->insn_count - index - 1, block->successors,
                                 block->successor_count, .number = rest->number};
    block->insn_count = index + 1;
    for (size_t i = 0; i < callee->blocks.count; i++)
        copy_block(&s, callee->blocks.items[i]);
    join(&s, block, s.blocks[0]);
    for (size_t i = 0; i < callee->blocks.count; i++)
        if (terminator_of(s.blocks[i])->kind == INSN_RETURN)
            join(&s, s.blocks[i], rest);
    compiler->inlined_size += callee->size;
    free(s.values);
    free(s.blocks);
    free(s.transfers.items);
    return rest;
}

void inline_calls(struct compiler *compiler, struct routine *routine)
{
    const size_t own_blocks = routine->blocks.count;
    for (size_t i = 0; i < own_blocks; i++) {
        struct basic_block *block = routine->blocks.items[i];
        for (uint32_t k = 0; k < block->insn_count;) {
            if (is_worth_copying(compiler, block->insns[k])) {
                block = splice_in(compiler, routine, block, k);
                k = 0;
            } else {
                k++;
            }
        }
    }
}

static void mark_callees(const struct routine *routine)
{
    for (size_t i = 0; i < routine->blocks.count; i++) {
        const struct basic_block *block = routine->blocks.items[i];
        for (uint32_t k = 0; k < block->insn_count; k++)
            if (block->insns[k]->kind == INSN_CALL && block->insns[k]->call->callee)
                block->insns[k]->call->callee->called = true;
    }
}

void drop_uncalled(struct emu_kernel *kernel)
{
    for (size_t i = kernel->routines.count; i--;) {
        struct routine *routine = kernel->routines.items[i];
        if (routine->called || routine->recursive || routine->function->is_kernel)
            mark_callees(routine);
        else
            routine->blocks.count = routine->values.count = 0;
    }
}
