/* Groups the loads of a serial stretch, and takes their bounds from the caches once, for all lanes.
 *
 * This code is short of registers. So a load's *position* counts from the base of its array: the compiler
 * then finds that arrays with one index have one position, and the loops over one array have one set of
 * bounds. */
#include "emu/native/serial.h"

static struct load_group gather_group(const struct serial_writer *w, const struct step *first)
{
    enum { FARTHEST = 1 << 10 };
    const struct insn *insn = first->insn;
    const struct access_site site = {
        .insn = insn, .form = access_form_of(insn), .word = varying_word_of(insn)};
    struct load_group group = {first, .bounds = (uint32_t)w->groups.count};
    for (const struct step *step = first; step; step = next_beside(w->g, &site, step)) {
        const int64_t distance = distance_between(insn, step->insn);
        if (distance < -FARTHEST || distance > FARTHEST || distance % insn->access.size ||
            !has_same_base(insn, step->insn) || *group_number_of(w, step))
            continue;
        *group_number_of(w, step) = group.bounds + 1;
        group.least = distance < group.least ? (int32_t)distance : group.least;
        group.greatest = distance > group.greatest ? (int32_t)distance : group.greatest;
    }
    if (site.form != FORM_INDEXED) {
        group.lead = -group.least;
        group.greatest -= group.least;
        group.least = 0;
    }
    return group;
}

/* Shared bounds are narrowed for the farthest reach of any group. That suits walks, which seldom come to the
 * ends, but not gathers. */
static bool can_share_bounds(const struct generator *g, const struct load_group *a,
                             const struct load_group *b)
{
    const struct insn *x = a->first->insn, *y = b->first->insn;
    const bool have_one_array = access_form_of(x) == FORM_INDEXED
                                    ? access_form_of(y) == FORM_INDEXED && has_same_base(x, y) &&
                                          x->access.scale == y->access.scale && !distance_between(x, y)
                                    : a->base && a->base == b->base;
    return have_one_array && x->access.size == y->access.size &&
           x->ptx.modifiers.space == y->ptx.modifiers.space &&
           has_event(g, a->first) == has_event(g, b->first) &&
           (a->stride ? b->stride : !b->stride && a->least == b->least && a->greatest == b->greatest);
}

void group_lane_loads(struct serial_writer *w, uint32_t segment, struct segment_range loop)
{
    struct generator *g = w->g;
    g->segment = &g->plan.segments.items[segment];
    for (const struct step *step = &g->plan.steps.items[g->segment->first_step];
         step <= last_step(&g->plan, g->segment); step++) {
        const struct insn *insn = step->insn;
        if (insn->kind != INSN_LOAD || *group_number_of(w, step))
            continue;
        struct load_group group = gather_group(w, step);
        group.stride = loop.end ? stride_in_loop(&g->plan, loop, insn) : 0;
        group.base = access_form_of(insn) == FORM_WIDE ? base_of(w, insn->sources[SOURCE_LOW]) : NULL;
        for (size_t i = 0; i < w->groups.count; i++)
            group.bounds =
                can_share_bounds(g, &w->groups.items[i], &group) ? w->groups.items[i].bounds : group.bounds;
        ARRAY_PUSH(w->groups, group);
    }
}

/* Any of the groups may have been the one to run, and so to fill its cache. */
static void declare_shared_bounds(const struct serial_writer *w, uint32_t number)
{
    struct generator *g = w->g;
    struct load_group all = w->groups.items[number];
    const struct name kind = kind_of(all.first->insn, has_event(g, all.first));
    emit(g, "const uint8_t *cache_%u = caches + %u;\n", number, cache_of(g, all.first));
    for (const struct load_group *group = &w->groups.items[number + 1];
         group < w->groups.items + w->groups.count; group++) {
        if (group->bounds != number)
            continue;
        emit(g, "if (!is_usable(%s, cache_%u)) cache_%u = caches + %u;\n", kind.text, number, number,
             cache_of(g, group->first));
        all.least = group->least < all.least ? group->least : all.least;
        all.greatest = group->greatest > all.greatest ? group->greatest : all.greatest;
        all.stride = group->stride > all.stride ? group->stride : all.stride;
    }
    emit(g, "const struct lane_bounds bounds_%u = lane_bounds_of(%s, cache_%u, %s, %u, %d, %d, %u);\n",
         number, kind.text, number, all.base ? name_printf("&%s", all.base->name.text).text : "0",
         access_scale_of(all.first->insn), -all.least, all.greatest, all.stride);
}

void declare_lane_bounds(const struct serial_writer *w)
{
    for (uint32_t i = 0; i < w->groups.count; i++)
        if (w->groups.items[i].bounds == i)
            declare_shared_bounds(w, i);
}
