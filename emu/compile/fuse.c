/* The last rewriting of optimised code, into forms that take fewer steps to run. */
#include <string.h>

#include "emu/compile/optimizer.h"
#include "emu/isa/warp/linear.h"
#include "emu/memory/observed_access.h"

/* An index becomes an offset by a power of two, as a rule. */
static void shift_instead_of_multiplying(struct compiler *compiler, struct insn *insn)
{
    const uint32_t factor = is_constant(insn->sources[1]) ? insn->sources[1]->constant : 0;
    if (factor < 2 || factor > INT32_MAX || (factor & (factor - 1)))
        return;
    insn->ptx.opcode = OP_shl_wide;
    insn->sources[1] = constant_word(compiler, (uint32_t)__builtin_ctz(factor));
}

/* Instructions with the same factors share a term. */
static uint32_t place_term(struct compiler *compiler, const struct insn *linear)
{
    struct value *const *factors = &linear->sources[SOURCE_FACTORS];
    uint32_t *count = &compiler->kernel->term_count, place = 0;
    while (place < *count && memcmp(compiler->term_factors[place], factors, 3 * sizeof(struct value *)) != 0)
        place++;
    if (place == *count && place < MOST_BLOCK_TERMS)
        compiler->term_factors[(*count)++] = factors;
    return place;
}

static uint32_t mirrored(uint32_t relations)
{
    return (relations & PTX_EQUAL) | (relations & PTX_LESS ? PTX_GREATER : 0) |
           (relations & PTX_GREATER ? PTX_LESS : 0);
}

/* Where a summary can decide the next instruction for the whole warp, the row need never be computed. */
static void fuse_linear(struct insn *linear, struct insn *next)
{
    struct value **source = decisive_source(next);
    if (!source || *source != linear->results[0] || (*source)->uses != 1 ||
        linear->sources[SOURCE_SUMMARY]->kind != VALUE_INVARIANT || linear->linear.term == MOST_BLOCK_TERMS ||
        is_poll(next)) /* which looks at its address afterwards */
        return;
    linear->linear.fused = next;
    if (next->kind == INSN_COMPUTE) {
        const bool on_left = source == &next->sources[0];
        const uint32_t relations = next->ptx.modifiers.relations;
        linear->linear.bound = next->sources[on_left ? 1 : 0];
        linear->linear.relations = on_left ? relations : mirrored(relations);
    }
}

void fuse_instructions(struct compiler *compiler, struct routine *routine)
{
    for (size_t i = 0; i < routine->blocks.count; i++) {
        const struct basic_block *block = routine->blocks.items[i];
        for (uint32_t k = 0; k + 1 < block->insn_count; k++) {
            struct insn *insn = block->insns[k];
            if (is_plain(insn, OP_mul_wide)) {
                shift_instead_of_multiplying(compiler, insn);
            } else if (insn->kind == INSN_LINEAR) {
                insn->linear.term = place_term(compiler, insn);
                if (!compiler->locate_accesses || !has_access_event(block->insns[k + 1]))
                    fuse_linear(insn, block->insns[k + 1]);
            }
        }
    }
}
