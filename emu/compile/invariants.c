/* What is the same in every block of a launch is computed once, when a warp's storage is set up. */
#include <string.h>

#include "emu/compile/optimizer.h"
#include "emu/isa/warp/special.h"

/* Each invariant holds a row in every warp. */
enum { MOST_INVARIANTS = 2048, MOST_SOURCES = 7 };

/* All that decides an invariant's value. */
struct invariant_key {
    struct ptx_modifiers modifiers;
    uint32_t kind, opcode, type, second_type, result_count, is_predicate, detail[2];
    const struct value *sources[MOST_SOURCES];
};

const struct insn *invariant_like(struct compiler *compiler, const struct insn *insn)
{
    const struct ptx_instruction *ptx = &insn->ptx;
    struct invariant_key key = {ptx->modifiers,
                                insn->kind,
                                ptx->opcode,
                                ptx->type,
                                ptx->second_type,
                                insn->result_count,
                                insn->results[0]->is_predicate,
                                {insn->special.id, insn->special.word},
                                {0}};
    memcpy(key.sources, insn->sources, insn->source_count * sizeof(struct value *));
    struct insn *invariant = map_get(&compiler->invariants, &key, sizeof key);
    if (invariant || compiler->setup.count >= MOST_INVARIANTS)
        return invariant;
    invariant = new_insn(compiler, insn->kind, insn->result_count, insn->source_count);
    invariant->ptx = *ptx;
    invariant->wide_operands = insn->wide_operands;
    invariant->special = insn->special;
    bool uniform =
        insn->kind == INSN_SPECIAL ? special_is_uniform(insn->special.id) : insn->kind != INSN_SUMMARY;
    for (uint32_t i = 0; i < insn->source_count; i++)
        uniform &= (invariant->sources[i] = insn->sources[i])->uniform;
    for (uint32_t i = 0; i < insn->result_count; i++) {
        invariant->results[i] = ARENA_NEW(compiler->arena, struct value, 1);
        *invariant->results[i] =
            (struct value){.kind = VALUE_INVARIANT, .is_predicate = key.is_predicate, .uniform = uniform};
    }
    map_put(&compiler->invariants, arena_copy(compiler->arena, &key, sizeof key), sizeof key, invariant);
    ARRAY_PUSH(compiler->setup, invariant);
    return invariant;
}

bool hoist(struct optimizer *o, const struct insn *insn)
{
    if (insn->kind == INSN_LINEAR ||
        (insn->kind == INSN_SPECIAL && !special_is_invariant(insn->special.id)) ||
        is_watched_number(o->compiler, insn))
        return false;
    for (uint32_t i = 0; i < insn->source_count; i++)
        if (!is_invariant(insn->sources[i]))
            return false;
    const struct insn *invariant = invariant_like(o->compiler, insn);
    for (uint32_t i = 0; invariant && i < insn->result_count; i++)
        keep_copy(o, insn->results[i], invariant->results[i]);
    return invariant != NULL;
}
