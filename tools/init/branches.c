/* A branch on an undefined value is reported, unless all that it decides is what some registers hold.
 *
 * Whether `x > 0 ? x : 0` is a branch or a selection is the compiler's choice, and -G changes it; so does the
 * slow path of a division or a sine. Such a branch is treated as a selection: where its sides meet again, the
 * registers that either of them writes become undefined. */
#include <stdlib.h>

#include "tools/init/state.h"

enum { MOST_INSNS = 1 << 14 };

/* The blocks between a branch and the first that all its paths reach. */
struct region {
    const struct insn *branch;      /* the key */
    const struct basic_block *join; /* NULL if the region does more than compute */
    const struct value **written;   /* those that are live there */
    size_t written_count;
};

struct search {
    uint32_t insns_left;
    ARRAY(const struct value *) written;
};

static bool only_computes(struct search *search, const struct insn *insn, bool in_callee);

static bool callee_only_computes(struct search *search, const struct call_site *call)
{
    if (!call->callee || call->callee->recursive)
        return false;
    for (size_t i = 0; i < call->callee->blocks.count; i++) {
        const struct basic_block *block = call->callee->blocks.items[i];
        for (uint32_t k = 0; k < block->insn_count; k++)
            if (!only_computes(search, block->insns[k], true))
                return false;
    }
    return true;
}

/* A callee's generic store is mostly to its caller's variable. It is looked at when it happens. */
static bool may_be_local_store(const struct insn *insn, bool in_callee)
{
    const struct value *high = insn->sources[SOURCE_HIGH];
    return high->kind == VALUE_CONSTANT ? high->constant == WINDOW_LOCAL
                                        : in_callee && insn->ptx.modifiers.space == PTX_GENERIC;
}

static bool only_computes(struct search *search, const struct insn *insn, bool in_callee)
{
    if (!search->insns_left--)
        return false;
    switch (insn->kind) {
    case INSN_LOAD:
    case INSN_STATEMENT:
    case INSN_UNDEFINED:
    case INSN_JUMP:
    case INSN_BRANCH:
    case INSN_SWITCH: return true;
    case INSN_STORE: return may_be_local_store(insn, in_callee);
    case INSN_CALL: return callee_only_computes(search, insn->call);
    case INSN_RETURN: return in_callee;
    default: return is_pure(insn);
    }
}

static bool add_block(struct search *search, const struct basic_block *block)
{
    for (uint32_t i = 0; i < block->insn_count; i++) {
        const struct insn *insn = block->insns[i];
        if (!only_computes(search, insn, false))
            return false;
        for (uint32_t k = 0; k < insn->result_count; k++)
            if (insn->results[k]->kind == VALUE_REGISTER)
                ARRAY_PUSH(search->written, insn->results[k]);
    }
    return true;
}

/* Blocks are laid out after all that lead to them. A branch that can come round again decides a loop. */
static const struct basic_block *find_join(struct search *search, const struct insn *branch, bool *reached)
{
    struct basic_block *const *blocks = container_of_insn(branch)->blocks.items;
    const uint32_t first = branch->block->number;
    reached[first] = true;
    for (uint32_t number = first, furthest = first;; number++) {
        if (number == furthest && number > first)
            return blocks[number];
        if (!reached[number])
            continue;
        if (number > first && !add_block(search, blocks[number]))
            return NULL;
        for (uint32_t i = 0; i < blocks[number]->successor_count; i++) {
            const uint32_t next = blocks[number]->successors[i]->number;
            if (next <= first || (next < number && !reached[next]))
                return NULL;
            reached[next] = true;
            furthest = next > furthest ? next : furthest;
        }
    }
}

static struct region *describe_region(struct arena *arena, const struct insn *branch)
{
    struct region *region = ARENA_NEW(arena, struct region, 1);
    struct search search = {.insns_left = MOST_INSNS};
    bool *reached = must_calloc(container_of_insn(branch)->blocks.count, sizeof *reached);
    region->branch = branch;
    region->join = find_join(&search, branch, reached);
    for (size_t i = 0; region->join && i < search.written.count; i++) {
        const struct value *value = search.written.items[i];
        const uint32_t position = region->join->insns[0]->position;
        if (value->first <= position && position <= value->last)
            search.written.items[region->written_count++] = value;
    }
    if (region->written_count)
        region->written =
            arena_copy(arena, (const void *)search.written.items, region->written_count * sizeof(void *));
    free((void *)search.written.items);
    free(reached);
    return region;
}

static const struct region *region_of(struct warp_shadow *s, const struct insn *branch)
{
    pthread_mutex_lock(&s->check->lock);
    struct region *region = map_get(&s->facts->regions, (const void *)&branch, sizeof(void *));
    if (!region) {
        region = describe_region(&s->facts->arena, branch);
        map_put(&s->facts->regions, (const void *)&region->branch, sizeof(void *), region);
    }
    pthread_mutex_unlock(&s->check->lock);
    return region;
}

const struct op *follow_branch(struct warp_shadow *s, const struct op *op)
{
    const struct insn *insn = op->insn;
    const uint32_t lanes = shadowed_among(s, insn->sources, 1) & ~s->undecided;
    const struct region *region = lanes ? region_of(s, insn) : NULL;
    if (region && !region->join)
        require_defined(s, op, insn->sources, 1, lanes, "a branch");
    EACH_LANE (lane, region && region->join ? lanes : 0) {
        s->conditions[lane] =
            computed_from(as_read(s, op, lanes >> lane << lane, shadow_of(s, insn->sources[0], lane)));
        s->regions[lane] = region;
        s->undecided |= (uint32_t)(s->conditions[lane].bits != 0) << lane;
    }
    return step_op(s->warp, op);
}

void leave_regions(struct warp_shadow *s, const struct op *op)
{
    EACH_LANE (lane, s->undecided & s->warp->active) {
        const struct region *region = s->regions[lane];
        if (op != s->warp->launch->kernel->ops + region->join->first_op)
            continue;
        for (size_t i = 0; i < region->written_count; i++)
            set_shadow(s, region->written[i], lane, s->conditions[lane]);
        s->undecided &= ~(1u << lane);
    }
}
