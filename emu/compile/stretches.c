/* Finds the accesses to shared memory that cannot race, so that observers need not hear of them.
 *
 * A stretch is all the code that can run between one __syncthreads() and the next. A load cannot race if no
 * stretch that it is in can store to shared memory, and nor can an atomic whose stretches have only atomics.
 */
#include <stdlib.h>

#include "emu/compile/optimizer.h"

enum shared_use {
    USE_READ = 1,
    USE_UPDATE = 2,
    USE_WRITE = 4,
    USE_FENCE = 8, /* with which an atomic can order other memory */
    USE_ANY = 15,
};

static bool ends_stretch(const struct insn *insn)
{
    return insn->kind == INSN_BARRIER && insn->ptx.opcode != OP_bar_arrive &&
           is_constant(insn->sources[SOURCE_THREADS]) && !insn->sources[SOURCE_THREADS]->constant;
}

static bool is_surely_shared(const struct insn *insn)
{
    return insn->access.addressing == ADDRESS_NARROW && insn->sources[SOURCE_HIGH]->constant == WINDOW_SHARED;
}

static uint32_t use_by_access(const struct insn *insn)
{
    const enum ptx_space space = insn->ptx.modifiers.space;
    const enum ptx_order order = insn->ptx.modifiers.order;
    const bool may_be_shared = insn->access.addressing == ADDRESS_NARROW
                                   ? is_surely_shared(insn)
                                   : space == PTX_GENERIC || space == PTX_SHARED;
    if (!may_be_shared)
        return 0;
    if (insn->kind == INSN_LOAD)
        return USE_READ;
    return insn->kind == INSN_ATOMIC && (order == PTX_ORDER_WEAK || order == PTX_RELAXED) ? USE_UPDATE
                                                                                          : USE_WRITE;
}

static uint32_t use_by(const struct insn *insn)
{
    switch (insn->kind) {
    case INSN_LOAD:
    case INSN_STORE:
    case INSN_ATOMIC: return use_by_access(insn);
    case INSN_FENCE: return USE_FENCE;
    case INSN_CALL: return USE_ANY;
    case INSN_EFFECT:
        return insn->ptx.opcode == OP_stmatrix || insn->ptx.opcode == OP_wmma_store ? USE_WRITE : USE_READ;
    default: return 0;
    }
}

/* Whether all that it does to shared memory, if anything, is done by its own block before the next barrier.
 */
static bool stays_in_stretch(const struct insn *insn)
{
    if (insn->kind != INSN_EFFECT && insn->kind != INSN_WAIT)
        return true;
    switch (insn->ptx.opcode) {
    case OP_ldmatrix:
    case OP_stmatrix:
    case OP_movmatrix:
    case OP_wmma_load:
    case OP_wmma_store:
    case OP_mma:
    case OP_mma_quad:
    case OP_mma_f64:
    case OP_tex:
    case OP_grid_wait:
    case OP_grid_trigger: return true;
    default: return false;
    }
}

static bool barriers_divide_all_accesses(const struct emu_kernel *kernel)
{
    for (size_t i = 0; i < kernel->routines.count; i++) {
        const struct routine *routine = kernel->routines.items[i];
        for (size_t k = 0; k < routine->blocks.count; k++)
            for (uint32_t n = 0; n < routine->blocks.items[k]->insn_count; n++)
                if (!stays_in_stretch(routine->blocks.items[k]->insns[n]))
                    return false;
    }
    return !kernel->info.names_blocks;
}

/* Sets of enum shared_use, for the start of a block. */
struct block_uses {
    uint32_t ahead;  /* from there to the next barriers */
    uint32_t around; /* in all the stretches that it is in */
};

static uint32_t uses_ahead(const struct basic_block *block, uint32_t from, const struct block_uses *uses)
{
    uint32_t found = 0;
    for (uint32_t i = from; i < block->insn_count; i++) {
        if (ends_stretch(block->insns[i]))
            return found;
        found |= use_by(block->insns[i]);
    }
    for (uint32_t i = 0; i < block->successor_count; i++)
        found |= uses[block->successors[i]->number].ahead;
    return found;
}

static bool add_uses(uint32_t *set, uint32_t more)
{
    const bool grows = more & ~*set;
    *set |= more;
    return grows;
}

/* Returns whether that adds to what is known of its successors. */
static bool judge_block(const struct basic_block *block, struct block_uses *uses)
{
    uint32_t around = uses[block->number].around;
    for (uint32_t i = 0; i < block->insn_count; i++) {
        struct insn *insn = block->insns[i];
        if (ends_stretch(insn))
            around = uses_ahead(block, i + 1, uses);
        else if (is_access(insn) && is_surely_shared(insn))
            insn->access.cannot_race =
                insn->kind == INSN_LOAD ? !(around & (USE_UPDATE | USE_WRITE)) : around == USE_UPDATE;
    }
    bool grows = false;
    for (uint32_t i = 0; i < block->successor_count; i++)
        grows |= add_uses(&uses[block->successors[i]->number].around, around);
    return grows;
}

/* The first barrier that a block leads to by some way forwards; or NULL. */
static const struct insn *next_barrier(const struct basic_block *block, const struct insn **by_block)
{
    for (uint32_t i = 0; i < block->insn_count; i++)
        if (ends_stretch(block->insns[i]))
            return block->insns[i];
    const struct insn *found = NULL;
    for (uint32_t i = 0; i < block->successor_count && !found; i++)
        found = by_block[block->successors[i]->number];
    return found;
}

/* Warps that a branch sends to different barriers are in different stretches from then on. A loop's own
 * branches are taken to go the same way in all warps. */
static bool barriers_may_be_mispaired(const struct routine *routine)
{
    const struct insn **by_block = (const struct insn **)must_calloc(routine->blocks.count, sizeof(void *));
    bool may = false;
    for (size_t i = routine->blocks.count; i-- && !may;) {
        const struct basic_block *block = routine->blocks.items[i];
        const struct insn *branch = terminator_of(block);
        by_block[i] = next_barrier(block, by_block);
        if (branch->kind != INSN_BRANCH || (is_invariant(branch->sources[0]) && branch->sources[0]->uniform))
            continue;
        const struct basic_block *one = block->successors[0], *other = block->successors[1];
        may = one->number > i && other->number > i && one->loop_depth >= block->loop_depth &&
              other->loop_depth >= block->loop_depth && by_block[one->number] && by_block[other->number] &&
              by_block[one->number] != by_block[other->number];
    }
    free((void *)by_block);
    return may;
}

void find_raceless_accesses(struct compiler *compiler, struct routine *routine)
{
    if (!compiler->locate_accesses || !routine->function->is_kernel ||
        !barriers_divide_all_accesses(compiler->kernel) || barriers_may_be_mispaired(routine))
        return;
    struct block_uses *uses = must_calloc(routine->blocks.count, sizeof *uses);
    for (bool grows = true; grows;) {
        grows = false;
        for (size_t i = routine->blocks.count; i--;)
            grows |= add_uses(&uses[i].ahead, uses_ahead(routine->blocks.items[i], 0, uses));
    }
    uses[0].around = uses[0].ahead;
    for (bool grows = true; grows;) {
        grows = false;
        for (size_t i = 0; i < routine->blocks.count; i++)
            grows |= judge_block(routine->blocks.items[i], uses);
    }
    free(uses);
}
