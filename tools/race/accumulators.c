#include "tools/race/accumulators.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_COMMITS = 8 };

/* A place in the code, on a path from the product. */
struct walk_point {
    const struct basic_block *block;
    uint32_t index;
    uint32_t commits; /* on the way there; or MOST_COMMITS + 1, once the product has been waited for */
};

enum { AWAITED = MOST_COMMITS + 1 };

struct product_walk {
    const struct insn *product;
    ARRAY(struct walk_point) unfinished, waits;
    struct map visited, accumulators; /* both are sets */
    struct arena arena;
    ARRAY(const struct insn *) uses; /* NULL for one that a path also reaches after a wait */
};

/* False if it was there already. */
static bool add_to_set(struct product_walk *w, struct map *set, const void *key, size_t size)
{
    if (map_get(set, key, size))
        return false;
    void *kept = arena_copy(&w->arena, key, size);
    map_put(set, kept, size, kept);
    return true;
}

static void add_results(struct product_walk *w, const struct insn *insn)
{
    for (uint32_t i = 0; i < insn->result_count; i++)
        add_to_set(w, &w->accumulators, (const void *)&insn->results[i], sizeof(void *));
}

static bool has_accumulator(const struct product_walk *w, struct value *const *values, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (map_get(&w->accumulators, (const void *)&values[i], sizeof(void *)))
            return true;
    return false;
}

/* Compilers write these freely, and ptxas gives both sides one register. */
static bool only_moves(const struct insn *insn)
{
    return insn->kind == INSN_COMPUTE && (insn->ptx.opcode == OP_mov || insn->ptx.opcode == OP_selp);
}

/* The compiler, and not the program, chooses to keep accumulators in local memory, as it always does under
 * -G. ptxas then waits for the product itself. */
static bool is_spill(const struct insn *insn)
{
    const enum ptx_space space = insn->ptx.modifiers.space;
    return insn->kind == INSN_STORE && space != PTX_GLOBAL && space != PTX_SHARED;
}

/* False where the path need not be followed further. */
static bool step_in_flight(struct product_walk *w, struct walk_point *at)
{
    const struct insn *insn = at->block->insns[at->index];
    if (insn->ptx.opcode == OP_wgmma_commit)
        return ++at->commits <= MOST_COMMITS;
    if (insn->ptx.opcode == OP_wgmma_wait && insn->sources[0]->constant < at->commits) {
        ARRAY_PUSH(w->waits, (struct walk_point){at->block, at->index, AWAITED});
        return false;
    }
    if (insn->kind == INSN_CALL)
        return false;
    if (!has_accumulator(w, insn->sources, insn->source_count))
        return !has_accumulator(w, insn->results, insn->result_count);
    if (only_moves(insn)) {
        add_results(w, insn);
        return true;
    }
    /* A product that goes on adding to them is judged by itself. */
    if (insn->ptx.opcode != OP_wgmma && !is_spill(insn))
        ARRAY_PUSH(w->uses, insn);
    return false;
}

static bool step_after_wait(struct product_walk *w, const struct walk_point *at)
{
    for (size_t i = 0; i < w->uses.count; i++)
        if (w->uses.items[i] == at->block->insns[at->index])
            w->uses.items[i] = NULL;
    return true;
}

static void follow_paths(struct product_walk *w)
{
    while (w->unfinished.count) {
        struct walk_point at = w->unfinished.items[--w->unfinished.count];
        while (at.index < at.block->insn_count && at.block->insns[at.index] != w->product &&
               (at.commits == AWAITED ? step_after_wait(w, &at) : step_in_flight(w, &at)))
            at.index++;
        for (uint32_t i = 0; at.index == at.block->insn_count && i < at.block->successor_count; i++) {
            const struct walk_point next = {at.block->successors[i], 0, at.commits};
            if (add_to_set(w, &w->visited, &next, sizeof next))
                ARRAY_PUSH(w->unfinished, next);
        }
    }
}

const struct insn *find_early_use(const struct insn *product)
{
    struct product_walk w = {.product = product};
    struct walk_point start = {.block = product->block};
    while (start.block->insns[start.index++] != product) {
    }
    add_results(&w, product);
    ARRAY_PUSH(w.unfinished, start);
    follow_paths(&w);
    for (size_t i = 0; w.uses.count && i < w.waits.count; i++)
        ARRAY_PUSH(w.unfinished, w.waits.items[i]);
    follow_paths(&w);
    const struct insn *use = NULL;
    for (size_t i = 0; !use && i < w.uses.count; i++)
        use = w.uses.items[i];
    free(w.unfinished.items);
    free(w.waits.items);
    free((void *)w.uses.items);
    map_free(&w.visited);
    map_free(&w.accumulators);
    arena_free(&w.arena);
    return use;
}
