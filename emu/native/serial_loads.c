/* The loads of a serial stretch. Their bounds are taken from the caches once, for all lanes.
 *
 * A load that has a stride in its loop gets a *cursor*: a position that is checked for many rounds at a time.
 * Positions count from the base of their array, so that arrays with one index need one cursor, and the loops
 * over one array need one origin. The compiler finds that; registers are what this code is short of. */
#include <inttypes.h>

#include "emu/native/serial.h"

static int64_t distance_between(const struct insn *from, const struct insn *to)
{
    return (int64_t)(to->access.offset - from->access.offset);
}

static uint32_t *group_number_of(const struct serial_writer *w, const struct step *step)
{
    return &w->group_of_step[step - first_step_in(&w->g->plan, w->stretch)];
}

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

static void declare_log(const struct serial_writer *w, uint32_t number)
{
    struct generator *g = w->g;
    const struct load_group *group = &w->groups.items[number];
    const struct insn *first = group->first->insn;
    emit(g, "static const struct logged_load loads_%u[] = {", number);
    for (const struct step *step = group->first; step <= last_step(&g->plan, g->segment); step++)
        if (*group_number_of(w, step) == number + 1)
            emit(g, "{%u, %d, %u}, ", cache_of(g, step),
                 (int32_t)distance_between(first, step->insn) + group->lead, first->access.size);
    emit(g, "{0}};\nstruct load_log log_%u;\nlog_%u.count = 0;\n", number, number);
}

static void emit_telling(const struct serial_writer *w, uint32_t number, const char *condition)
{
    emit(w->g,
         "if (%s && !tell_of_loads(warp, caches, bounds_%u.address, loads_%u, &log_%u)) return false;\n",
         condition, w->groups.items[number].bounds, number, number);
}

void tell_of_logged_loads(const struct serial_writer *w)
{
    for (uint32_t i = 0; i < w->groups.count; i++)
        if (has_event(w->g, w->groups.items[i].first))
            emit_telling(w, i, name_printf("log_%u.count", i).text);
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
        if (group.stride)
            emit(g, "uint64_t cursor_%zu;\n", w->groups.count);
        ARRAY_PUSH(w->groups, group);
        if (has_event(g, step))
            declare_log(w, (uint32_t)w->groups.count - 1);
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

static struct name position_of(const struct serial_writer *w, const struct load_group *group)
{
    const struct insn *insn = group->first->insn;
    struct value *const word = varying_word_of(insn);
    const enum address_form form = access_form_of(insn);
    if (form == FORM_INDEXED)
        return lane_bits(w, &word, 1);
    const struct name base =
        group->base ? group->base->name : name_printf("bounds_%u.address", group->bounds);
    return new_scalar(w->g, form == FORM_WIDE ? "uint64_t" : "uint32_t", "%s - %s + %#" PRIx64 "ull",
                      lane_bits(w, &insn->sources[SOURCE_LOW], form == FORM_WIDE ? 2 : 1).text, base.text,
                      insn->access.offset - group->lead);
}

static void emit_check(struct generator *g, const struct load_group *group, struct name position)
{
    emit(g, "if (is_outside(%s, bounds_%u, %s)) return false;\n", kind_of(group->first->insn, false).text,
         group->bounds, position.text);
}

static struct name place_of(struct generator *g, const struct load_group *group, struct name position)
{
    return new_scalar(g, "const uint8_t *", "bounds_%u.start + (uint64_t)%s * %u", group->bounds,
                      position.text, access_scale_of(group->first->insn));
}

void write_cursors(const struct serial_writer *w, struct segment_range loop, enum cursor_event event,
                   const struct insn *just_written)
{
    struct generator *g = w->g;
    for (size_t i = 0; i < w->groups.count; i++) {
        const struct load_group *group = &w->groups.items[i];
        if (!group->stride || group->first < first_step_in(&g->plan, loop) ||
            group->first >= end_of_steps(&g->plan, loop))
            continue;
        const struct name cursor = name_printf("cursor_%zu", i);
        if (event == LOOP_ENTERED) {
            emit(g, "%s = %s;\n", cursor.text, position_of(w, group).text);
            emit(g, "prefetch_for_next_lanes(%s);\n", place_of(g, group, cursor).text);
        }
        if (event != COMPUTED)
            emit_check(g, group, cursor);
        else if (writes_to(just_written, varying_word_of(group->first->insn)))
            emit(g, "%s += %u;\n", cursor.text, group->stride);
    }
}

static void reach(const struct serial_writer *w, uint32_t number)
{
    struct load_group *group = &w->groups.items[number];
    const struct name position = group->stride ? name_printf("cursor_%u", number) : position_of(w, group);
    if (!group->stride)
        emit_check(w->g, group, position);
    group->place = place_of(w->g, group, position);
    if (has_event(w->g, group->first))
        emit_telling(w, number,
                     name_printf("fills_log(&log_%u, %s * %u)", number, position.text,
                                 access_scale_of(group->first->insn))
                         .text);
}

void write_lane_load(const struct serial_writer *w, const struct step *step)
{
    struct generator *g = w->g;
    const struct insn *insn = step->insn;
    const uint32_t number = *group_number_of(w, step) - 1;
    const struct load_group *group = &w->groups.items[number];
    if (step == group->first)
        reach(w, number);
    const uint32_t size = insn->access.size, words = size < 8 ? 1 : 2;
    for (uint32_t i = 0; i < insn->result_count; i += words)
        set_lane_bits(
            w, &insn->results[i], words,
            new_scalar(g, "uint64_t", "FIELD(const uint%u_t, %s, %d)", size < 8 ? 8 * size : 64,
                       group->place.text,
                       (int32_t)(distance_between(group->first->insn, insn) + group->lead + 4ll * i)));
}
