#include "tools/race/filters.h"

#include <stdlib.h>

#include "emu/api/tool.h"

enum { MOST_BLOCKS_BETWEEN = 3 };

typedef ARRAY(const struct value *) value_list;

static bool reads_any(const struct insn *insn, const value_list *values)
{
    for (uint32_t i = 0; i < insn->source_count; i++)
        for (size_t k = 0; k < values->count; k++)
            if (insn->sources[i] == values->items[k])
                return true;
    return false;
}

/* The branch that ends its block. */
static bool decides_branch(const struct insn *load)
{
    const struct basic_block *block = load->block;
    value_list derived = {0};
    for (uint32_t i = 0; i < block->insn_count; i++) {
        const struct insn *insn = block->insns[i];
        if (insn == load || (is_pure(insn) && reads_any(insn, &derived)))
            for (uint32_t k = 0; k < insn->result_count; k++)
                ARRAY_PUSH(derived, insn->results[k]);
    }
    const bool decides = reads_any(block->insns[block->insn_count - 1], &derived);
    free((void *)derived.items);
    return decides;
}

/* An unrolled loop has several copies of one atomic. */
static bool has_atomic_like(const struct basic_block *block, const struct insn *atomic)
{
    for (uint32_t i = 0; i < block->insn_count; i++) {
        const struct insn *insn = block->insns[i];
        if (insn->kind == INSN_ATOMIC && insn->ptx.modifiers.operation == atomic->ptx.modifiers.operation &&
            insn->ptx.type == atomic->ptx.type)
            return true;
    }
    return false;
}

static bool leads_to_atomic_like(const struct basic_block *block, const struct insn *atomic, uint32_t steps)
{
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const struct basic_block *next = block->successors[i];
        if (next->number > block->number &&
            (has_atomic_like(next, atomic) || (steps && leads_to_atomic_like(next, atomic, steps - 1))))
            return true;
    }
    return false;
}

static bool filters(const struct site *load, const struct site *atomic)
{
    return load->is.is_plain_load && load->depth && atomic->depth && atomic->calls[0]->kind == INSN_ATOMIC &&
           decides_branch(load->calls[0]) &&
           leads_to_atomic_like(load->calls[0]->block, atomic->calls[0], MOST_BLOCKS_BETWEEN);
}

bool are_filter_and_atomic(const struct site *a, const struct site *b)
{
    return filters(a, b) || filters(b, a);
}
