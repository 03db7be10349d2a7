/* The loads of a serial stretch. Their bounds are taken from the caches once, for all lanes.
 *
 * A load that has a stride in its loop gets a *cursor*: a host pointer, which is checked for many rounds at a
 * time. */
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
    return group;
}

/* As those of one array do in an unrolled loop, whatever their indices. */
static bool can_share_bounds(const struct load_group *a, const struct load_group *b)
{
    const struct insn *x = a->first->insn, *y = b->first->insn;
    return access_form_of(x) == FORM_INDEXED && access_form_of(y) == FORM_INDEXED && x->block == y->block &&
           has_same_base(x, y) && x->access.scale == y->access.scale && x->access.size == y->access.size &&
           !distance_between(x, y) && a->least == b->least && a->greatest == b->greatest &&
           a->stride == b->stride;
}

static void declare_log(const struct serial_writer *w, uint32_t number)
{
    struct generator *g = w->g;
    const struct load_group *group = &w->groups.items[number];
    const struct insn *first = group->first->insn;
    emit(g, "static const struct logged_load loads_%u[] = {", number);
    for (const struct step *step = group->first; step <= last_step(&g->plan, g->segment); step++)
        if (*group_number_of(w, step) == number + 1)
            emit(g, "{%u, %d, %u}, ", cache_of(g, step), (int32_t)distance_between(first, step->insn),
                 first->access.size);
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

void declare_lane_bounds(struct serial_writer *w, uint32_t segment, struct segment_range loop)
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
        for (size_t i = 0; i < w->groups.count; i++)
            group.bounds =
                can_share_bounds(&w->groups.items[i], &group) ? w->groups.items[i].bounds : group.bounds;
        if (group.bounds == w->groups.count)
            emit(g, "const struct lane_bounds bounds_%u = lane_bounds_of(%s, caches + %u, %u, %d, %d, %u);\n",
                 group.bounds, kind_of(insn, has_event(g, step)).text, cache_of(g, step),
                 access_scale_of(insn), -group.least, group.greatest, group.stride);
        if (group.stride)
            emit(g, "const uint8_t *cursor_%zu;\n", w->groups.count);
        ARRAY_PUSH(w->groups, group);
        if (has_event(g, step))
            declare_log(w, (uint32_t)w->groups.count - 1);
    }
}

/* Checks the address, and gives where it leads. */
static struct name reach(const struct serial_writer *w, const struct load_group *group)
{
    const struct insn *insn = group->first->insn;
    struct value *const word = varying_word_of(insn);
    const bool is_wide = access_form_of(insn) == FORM_WIDE;
    const struct name address = lane_bits(w, is_wide ? &insn->sources[SOURCE_LOW] : &word, 1 + is_wide);
    return new_scalar(w->g, "const uint8_t *", "REACH(%s, bounds_%u, %s, %u)", kind_of(insn, false).text,
                      group->bounds, address.text, access_scale_of(insn));
}

void write_cursors(const struct serial_writer *w, struct segment_range loop, enum cursor_event event,
                   const struct insn *just_written)
{
    struct generator *g = w->g;
    for (size_t i = 0; i < w->groups.count; i++) {
        const struct load_group *group = &w->groups.items[i];
        const struct insn *insn = group->first->insn;
        const uint32_t bytes = group->stride * access_scale_of(insn);
        if (!bytes || group->first < first_step_in(&g->plan, loop) ||
            group->first >= end_of_steps(&g->plan, loop))
            continue;
        if (event == LOOP_ENTERED)
            emit(g, "cursor_%zu = start_cursor(%s);\n", i, reach(w, group).text);
        else if (event == ROUNDS_USED)
            emit(g, "if (cursor_%zu >= bounds_%u.end) return false;\n", i, group->bounds);
        else if (writes_to(just_written, varying_word_of(insn)))
            emit(g, "cursor_%zu += %u;\n", i, bytes);
    }
}

void write_lane_load(const struct serial_writer *w, const struct step *step)
{
    struct generator *g = w->g;
    const struct insn *insn = step->insn;
    const uint32_t number = *group_number_of(w, step) - 1;
    struct load_group *group = &w->groups.items[number];
    if (step == group->first)
        group->place = group->stride ? name_printf("cursor_%u", number) : reach(w, group);
    if (step == group->first && has_event(g, step))
        emit_telling(
            w, number,
            name_printf("fills_log(&log_%u, %s - bounds_%u.start)", number, group->place.text, group->bounds)
                .text);
    const uint32_t size = insn->access.size, words = size < 8 ? 1 : 2;
    for (uint32_t i = 0; i < insn->result_count; i += words)
        set_lane_bits(w, &insn->results[i], words,
                      new_scalar(g, "uint64_t", "FIELD(const uint%u_t, %s, %d)", size < 8 ? 8 * size : 64,
                                 group->place.text,
                                 (int32_t)(distance_between(group->first->insn, insn) + 4ll * i)));
}
