/* Follows each register back from its uses, so the cost is that of its own live range.
 * Where thousands live across thousands of blocks, the later ones are taken to live through whole loops.
 * An instruction reads at its position and writes at the one after. */
#include <stdlib.h>

#include "emu/compile/compiler.h"

enum { STEPS_PER_INSTRUCTION = 64 };

/* Lists of blocks, linked through one array. 0 ends a list. */
struct block_link {
    uint32_t block, next;
};

struct trace {
    uint32_t defined_in, exposed_in; /* lists */
    uint32_t defined_at, first_defining_block;
};

struct liveness {
    struct routine *routine;
    ARRAY(struct block_link) links;
    struct trace *traces;
    uint32_t *predecessors;      /* a list for each block */
    uint32_t *defines, *reached; /* for each block, the last register that did */
    uint32_t *loop_first,
        *loop_last; /* for each block, the ends of the outermost loop around it, or itself */
    ARRAY(uint32_t) pending;
    int64_t steps_left;
};

/* Blocks are added in order, so a list that has the current one starts with it. */
static bool list_starts_with(const struct liveness *live, uint32_t list, uint32_t block)
{
    return list && live->links.items[list].block == block;
}

static void add_to(struct liveness *live, uint32_t *list, uint32_t block)
{
    if (list_starts_with(live, *list, block))
        return;
    ARRAY_PUSH(live->links, (struct block_link){block, *list});
    *list = (uint32_t)live->links.count - 1;
}

static void cover(struct value *value, uint32_t position)
{
    value->first = position < value->first ? position : value->first;
    value->last = position > value->last ? position : value->last;
}

static void scan_insn(struct liveness *live, const struct insn *insn, uint32_t block,
                      uint32_t last_suspension)
{
    for (uint32_t i = 0; i < insn->source_count; i++) {
        struct value *value = insn->sources[i];
        if (value->kind != VALUE_REGISTER)
            continue;
        struct trace *trace = &live->traces[value->number];
        value->uses++;
        cover(value, insn->position);
        if (i < SOURCE_DATA && is_poll(insn)) /* which looks at its address afterwards */
            cover(value, insn->position + 1);
        if (!list_starts_with(live, trace->defined_in, block))
            add_to(live, &trace->exposed_in, block);
        value->persistent |= trace->exposed_in || trace->defined_at <= last_suspension;
    }
    for (uint32_t i = 0; i < insn->result_count; i++) {
        struct value *value = insn->results[i];
        if (value->kind != VALUE_REGISTER)
            continue;
        if (!value->definitions++)
            live->traces[value->number].first_defining_block = block;
        value->persistent |= may_suspend(insn);
        cover(value, insn->position + 1);
        live->traces[value->number].defined_at = insn->position + 1;
        add_to(live, &live->traces[value->number].defined_in, block);
    }
}

static void scan_blocks(struct liveness *live)
{
    uint32_t position = 0, last_suspension = 0;
    for (uint32_t number = 0; number < live->routine->blocks.count; number++) {
        struct basic_block *block = live->routine->blocks.items[number];
        for (uint32_t i = 0; i < block->successor_count; i++)
            add_to(live, &live->predecessors[block->successors[i]->number], number);
        for (uint32_t i = 0; i < block->insn_count; i++) {
            struct insn *insn = block->insns[i];
            insn->block = block;
            insn->position = position += 2;
            last_suspension = may_suspend(insn) ? position : last_suspension;
            scan_insn(live, insn, number, last_suspension);
            live->steps_left += STEPS_PER_INSTRUCTION;
        }
    }
}

static void find_loops(struct liveness *live)
{
    const uint32_t count = (uint32_t)live->routine->blocks.count;
    for (uint32_t number = count, first = count, last = 0; number--;) {
        const struct basic_block *block = live->routine->blocks.items[number];
        if (number < first)
            first = last = number;
        for (uint32_t i = 0; i < block->successor_count; i++)
            first = (uint32_t)min_u64(first, block->successors[i]->number);
        live->loop_last[number] = last;
    }
    for (uint32_t number = 0; number < count; number++)
        live->loop_first[number] = number && live->loop_last[number - 1] == live->loop_last[number]
                                       ? live->loop_first[number - 1]
                                       : number;
}

static void cover_loops(const struct liveness *live, struct value *value, uint32_t list)
{
    struct basic_block *const *blocks = live->routine->blocks.items;
    for (; list; list = live->links.items[list].next) {
        const uint32_t block = live->links.items[list].block;
        cover(value, blocks[live->loop_first[block]]->insns[0]->position - 1);
        cover(value, terminator_of(blocks[live->loop_last[block]])->position);
    }
}

static void live_into(struct liveness *live, uint32_t block, uint32_t stamp)
{
    if (live->reached[block] != stamp) {
        live->reached[block] = stamp;
        ARRAY_PUSH(live->pending, block);
    }
}

static void trace_back(struct liveness *live, struct value *value)
{
    const struct block_link *links = live->links.items;
    struct basic_block *const *blocks = live->routine->blocks.items;
    const struct trace *trace = &live->traces[value->number];
    if (live->steps_left < 0 && trace->exposed_in) {
        cover_loops(live, value, trace->defined_in);
        cover_loops(live, value, trace->exposed_in);
        value->stable = false;
        return;
    }
    /* No definition can have run before this block. A guarded one would be live from the entry otherwise. */
    const uint32_t stamp = value->number + 1, floor = live->loop_first[trace->first_defining_block];
    bool may_be_undefined = false;
    for (uint32_t at = trace->defined_in; at; at = links[at].next)
        live->defines[links[at].block] = stamp;
    for (uint32_t at = trace->exposed_in; at; at = links[at].next)
        live_into(live, links[at].block, stamp);
    while (live->pending.count) {
        const uint32_t block = live->pending.items[--live->pending.count];
        may_be_undefined |= block < floor || !block;
        if (block < floor || !value->definitions)
            continue;
        live->steps_left--;
        cover(value, blocks[block]->insns[0]->position - 1);
        for (uint32_t at = live->predecessors[block]; at; at = links[at].next) {
            cover(value, terminator_of(blocks[links[at].block])->position);
            if (live->defines[links[at].block] != stamp)
                live_into(live, links[at].block, stamp);
        }
    }
    value->stable = value->definitions == 1 && !may_be_undefined;
}

void find_liveness(struct routine *routine)
{
    const size_t blocks = routine->blocks.count;
    uint32_t *by_block = must_calloc(5 * blocks, sizeof *by_block);
    struct liveness live = {.routine = routine,
                            .traces = must_calloc(routine->values.count, sizeof *live.traces),
                            .predecessors = by_block,
                            .defines = by_block + blocks,
                            .reached = by_block + 2 * blocks,
                            .loop_first = by_block + 3 * blocks,
                            .loop_last = by_block + 4 * blocks};
    ARRAY_PUSH(live.links, (struct block_link){0});
    for (size_t i = 0; i < routine->values.count; i++) {
        struct value *value = routine->values.items[i];
        value->first = UINT32_MAX;
        value->last = value->uses = value->definitions = 0;
        value->persistent = false;
    }
    scan_blocks(&live);
    find_loops(&live);
    for (size_t i = 0; i < routine->values.count; i++)
        trace_back(&live, routine->values.items[i]);
    free(by_block);
    free(live.traces);
    free(live.links.items);
    free(live.pending.items);
}
