/* Writes a function for each region: its entries, and the flow of lanes between its segments.
 *
 * Segment N has the label `at_N`, and the mask `parked_N` if lanes may wait there. A segment of a later
 * region has only the mask. Register N, if it does not vary, is the variable `rN`. */
#include <stdlib.h>
#include <string.h>

#include "emu/isa/warp/barrier.h"
#include "emu/native/generator.h"

struct region {
    uint32_t first, end;   /* segments */
    ARRAY(uint32_t) masks; /* the segments that have one, rising */
};

static const struct segment *segment_at(const struct generator *g, uint32_t index)
{
    return &g->plan.segments.items[index];
}

static void list_masks(const struct generator *g, struct region *region)
{
    const size_t count = g->plan.segments.count;
    bool *is_target = must_calloc(count, sizeof *is_target);
    for (uint32_t i = region->first; i < region->end; i++)
        for (uint32_t k = 0; k < segment_at(g, i)->successor_count; k++)
            is_target[segment_at(g, i)->successors[k]] = true;
    for (uint32_t i = region->first; i < count; i++)
        if (i < region->end ? segment_at(g, i)->parked_from != NEVER_PARKED : is_target[i])
            ARRAY_PUSH(region->masks, i);
    free(is_target);
}

/* No lanes are running after this segment: the lowest that are parked go on. */
static void emit_switch(struct generator *g, const struct region *region, uint32_t after)
{
    emit(g, "{\nactive = 0;\n");
    for (size_t i = 0; i < region->masks.count && region->masks.items[i] < region->end; i++) {
        const uint32_t index = region->masks.items[i];
        if (index > after && may_be_parked(segment_at(g, index), after + 1))
            emit(g, "if (parked_%u) goto at_%u;\n", index, index);
    }
    emit(g, "goto finish;\n}\n");
}

/* All the running lanes go forward. */
static void emit_jump(struct generator *g, const struct region *region, uint32_t from, uint32_t to)
{
    if (to < region->end && (to == from + 1 || !may_be_parked(segment_at(g, to), from + 1))) {
        emit(g, "goto at_%u;\n", to);
        return;
    }
    emit(g, "{\nparked_%u |= active;\n", to);
    emit_switch(g, region, from);
    emit(g, "}\n");
}

/* The interpreter deals with the end of a turn, and with a loop that starts in an earlier region. */
static void write_way_back(struct generator *g, const struct region *region, uint32_t index,
                           struct name taken)
{
    const uint32_t target = segment_at(g, index)->successors[0];
    emit_side_exit(g, "%s", target < region->first ? "true" : "FIELD(int32_t, warp, WARP_FUEL) <= 1");
    if (target < region->first)
        return;
    emit(g, "WORD(WARP_FUEL)--;\nif (LIKELY(%s)) {\n", taken.text);
    if (diverges(&g->plan, segment_at(g, index)))
        emit(g, "parked_%u |= active & ~%s;\nactive = %s;\n", index + 1, taken.text, taken.text);
    emit(g, "goto %s_%u;\n}\n", index < segment_at(g, target)->serial_end ? "again" : "at", target);
}

static struct name lanes_taking_branch(struct generator *g)
{
    const struct name truth = scalar_of(g, g->step->insn->sources[0]);
    const bool is_inverted = g->plan.kernel->ops[g->step->op].branch.invert;
    return new_scalar(g, "uint32_t", "%s%s & active", is_inverted ? "~" : "", truth.text);
}

static void write_ending(struct generator *g, const struct region *region, uint32_t index)
{
    const struct segment *segment = segment_at(g, index);
    if (segment->ending == ENDS_INTERPRETED) {
        const struct insn *insn = g->step->insn;
        if (insn->kind == INSN_EXIT)
            emit(g, "if (LIKELY(active == WORD(WARP_LIVE) && exit_warp(warp))) goto turn_ended;\n");
        else if (insn->kind == INSN_BARRIER && is_plain_barrier(insn) && g->step->end_op == g->step->op + 1)
            emit(g, "if (active == WORD(WARP_LIVE) && wait_at_barrier(warp, OP(%u), %u)) goto turn_ended;\n",
                 g->step->op, insn->sources[SOURCE_BARRIER]->constant);
        emit(g, "LEAVE_AT(%u);\n", g->step->op);
        return;
    }
    const uint32_t target = segment->successors[0];
    const bool has_condition = segment->ending == ENDS_BRANCHING || segment->ending == ENDS_EXITING_IF;
    const struct name taken = has_condition ? lanes_taking_branch(g) : name_printf("true");
    if (segment->ending == ENDS_EXITING_IF) {
        emit(g, "if (%s == WORD(WARP_LIVE) && exit_warp(warp)) goto turn_ended;\n", taken.text);
        emit_side_exit(g, "%s && (%s == active || WORD(WARP_WAITING_COUNT))", taken.text, taken.text);
        emit(g, "if (%s) {\nactive &= ~%s;\nWORD(WARP_LIVE) &= ~%s;\n}\n", taken.text, taken.text,
             taken.text);
    } else if (target <= index) {
        write_way_back(g, region, index, taken);
    } else if (diverges(&g->plan, segment) && target > index + 1) {
        emit(g, "parked_%u |= %s;\nactive &= ~%s;\nif (!active) ", target, taken.text, taken.text);
        emit_switch(g, region, index);
    } else if (segment->ending != ENDS_FALLING) {
        emit(g, "if (%s) ", taken.text);
        emit_jump(g, region, index, target);
    }
    if (index + 1 == region->end && segment->ending != ENDS_JUMPING)
        emit_jump(g, region, index, index + 1);
}

static void find_rows_of_parked(struct generator *g, const struct region *region, uint32_t during)
{
    memset(g->rows_of_parked, 0, sizeof g->rows_of_parked);
    for (size_t i = 0; i < region->masks.count && !segment_at(g, during)->is_converged; i++) {
        const struct segment *parked = segment_at(g, region->masks.items[i]);
        if (region->masks.items[i] <= during || !may_be_parked(parked, during))
            continue;
        for (size_t k = 0; k < g->plan.in_sets.count; k++) {
            const struct value *value = g->plan.in_sets.items[k]->value;
            if (value->pool == POOL_FRAME && value->slot < 64 * COUNT_OF(g->rows_of_parked) &&
                set_has(parked->live, g->plan.in_sets.items[k]))
                g->rows_of_parked[value->slot / 64] |= 1ull << value->slot % 64;
        }
    }
}

/* Its own loop comes back after the attempt. */
static void try_serially(struct generator *g, const struct region *region, struct segment_range stretch)
{
    emit(g, "if (");
    for (uint32_t i = stretch.first + 1; i < stretch.end; i++)
        if (segment_at(g, i)->parked_from != NEVER_PARKED)
            emit(g, "!parked_%u && ", i);
    const struct name function = write_serial_stretch(g, stretch);
    emit(g, "%s(warp, caches, active)) ", function.text);
    emit_jump(g, region, stretch.end - 1, stretch.end);
    emit(g, "again_%u:;\n", stretch.first);
}

static void write_segment(struct generator *g, const struct region *region, uint32_t index)
{
    const struct segment *segment = segment_at(g, index);
    emit(g, "at_%u: {\n", index);
    if (segment->parked_from != NEVER_PARKED) {
        emit(g, "active |= parked_%u;\nparked_%u = 0;\n", index, index);
        /* Lanes that wait at a barrier, say, are in no mask. */
        if (segment->is_converged)
            emit(g, "if (UNLIKELY(active != WORD(WARP_LIVE))) LEAVE_AT(%u);\n", segment->op);
    }
    if (segment->serial_end)
        try_serially(g, region, (struct segment_range){index, segment->serial_end});
    find_rows_of_parked(g, region, index);
    write_steps(g, segment);
    write_ending(g, region, index);
    emit(g, "}\n");
}

/* Entries */

typedef ARRAY(uint32_t) segment_list;

static void take_parked_lanes(struct generator *g, const struct region *region, const segment_list *parked)
{
    const uint32_t end = last_step(&g->plan, segment_at(g, region->end - 1))->end_op;
    emit(g, "if (WORD(WARP_READY_COUNT)) {\nstatic const uint32_t places[] = {");
    for (size_t i = 0; i < parked->count; i++)
        emit(g, "%u, ", segment_at(g, parked->items[i])->op);
    emit(g, "0};\nuint32_t lanes[%zu + 1];\n", parked->count);
    emit(g, "if (!HOST(warp)->take_paths((struct warp *)warp, %u, places, %zu, lanes)) return next;\n", end,
         parked->count);
    for (size_t i = 0; i < parked->count; i++)
        emit(g, "parked_%u = lanes[%zu];\n", parked->items[i], i);
    emit(g, "}\nothers = WORD(WARP_LIVE) & ~active");
    for (size_t i = 0; i < parked->count; i++)
        emit(g, " & ~parked_%u", parked->items[i]);
    emit(g, ";\n");
}

/* Reads its base from the lanes that will need it, and checks that they all agree. */
static void load_scalar(struct generator *g, const struct facts *facts, uint32_t entry,
                        const segment_list *parked)
{
    struct text lanes = {0};
    if (set_has(segment_at(g, entry)->needed, facts))
        text_printf(&lanes, " | active");
    for (size_t i = 0; i < parked->count; i++)
        if (set_has(segment_at(g, parked->items[i])->needed, facts))
            text_printf(&lanes, " | parked_%u", parked->items[i]);
    const struct value *value = facts->value;
    if (lanes.length && value->is_predicate)
        emit(g, "LOAD_PREDICATE(r%u, %u, 0%s);\n", value->number, value->at, lanes.chars);
    else if (lanes.length)
        emit(g, "LOAD_SCALAR(r%u, %u, 0%s, %#xu, %#xu);\n", value->number, value->at, lanes.chars,
             facts->shapes[IN_WARP].stride, facts->shapes[IN_WARP].zeros);
    text_free(&lanes);
}

static void write_entry(struct generator *g, const struct region *region, uint32_t index)
{
    const struct segment *segment = segment_at(g, index);
    segment_list parked = {0};
    for (size_t i = 0; i < region->masks.count && region->masks.items[i] < region->end; i++)
        if (region->masks.items[i] > index && may_be_parked(segment_at(g, region->masks.items[i]), index))
            ARRAY_PUSH(parked, region->masks.items[i]);
    emit(g, "case %u:\nnext = OP(%u);\n", segment->op, segment->op);
    if (segment->is_converged)
        emit(g, "if (UNLIKELY(active != WORD(WARP_LIVE))) return next;\n");
    else
        take_parked_lanes(g, region, &parked);
    for (size_t i = 0; i < g->plan.in_sets.count; i++)
        if (!shape_of(&g->plan, g->plan.in_sets.items[i]->value).varies)
            load_scalar(g, g->plan.in_sets.items[i], index, &parked);
    emit(g, "if (UNLIKELY(wrong)) goto leave;\ngoto at_%u;\n", index);
    free(parked.items);
}

static void emit_parking(struct generator *g, const struct region *region)
{
    emit(g, "if (0");
    for (size_t i = 0; i < region->masks.count; i++)
        emit(g, " | parked_%u", region->masks.items[i]);
    emit(g, ") {\n");
    for (size_t i = 0; i < region->masks.count; i++)
        emit(g, "PARK(%u, parked_%u);\n", segment_at(g, region->masks.items[i])->op, region->masks.items[i]);
    emit(g, "}\n");
}

static void write_region(struct generator *g, const struct region *region, struct text *entries)
{
    const uint32_t name = segment_at(g, region->first)->op;
    emit(g, "\nREGION(region_%u)\n{\nREGION_VARIABLES(%u);\n", name, MOST_SPARE_ROWS);
    for (size_t i = 0; i < region->masks.count; i++)
        emit(g, "uint32_t parked_%u = 0;\n", region->masks.items[i]);
    for (size_t i = 0; i < g->plan.in_sets.count; i++)
        if (!shape_of(&g->plan, g->plan.in_sets.items[i]->value).varies)
            emit(g, "uint32_t r%u;\n", g->plan.in_sets.items[i]->value->number);
    emit(g, "dispatch:\nswitch (number) {\ndefault: return OP(number);\n");
    for (uint32_t i = region->first; i < region->end; i++) {
        if (!segment_at(g, i)->is_entry)
            continue;
        write_entry(g, region, i);
        text_printf(entries, "{%u, region_%u},\n", segment_at(g, i)->op, name);
    }
    emit(g, "}\n");
    for (uint32_t i = region->first; i < region->end; i++)
        write_segment(g, region, i);
    emit(g, "turn_ended:\nTAKE_NEXT_TURN();\nleave:\nset_active(warp, active);\nstop:\nfinish:\n");
    emit_parking(g, region);
    emit(g, "return active ? next : HOST(warp)->next_path((struct warp *)warp);\n}\n");
    g->plan.effort_left -= (int64_t)(g->plan.in_sets.count + g->plan.segments.count);
}

void write_regions(struct generator *g, struct text *entries)
{
    for (uint32_t first = 0, end = 0; first < g->plan.segments.count; first = end) {
        while (end < g->plan.segments.count && segment_at(g, end)->region == segment_at(g, first)->region)
            end++;
        struct region region = {.first = first, .end = end};
        list_masks(g, &region);
        write_region(g, &region, entries);
        free(region.masks.items);
    }
}
