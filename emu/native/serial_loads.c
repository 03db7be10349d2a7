/* Writes the loads of a serial stretch. One that has a stride in its loop gets a *cursor*: a position that is
 * checked for many rounds at a time. */
#include <inttypes.h>

#include "emu/native/serial.h"

static void declare_log(const struct serial_writer *w, uint32_t number)
{
    struct generator *g = w->g;
    const struct load_group *group = &w->groups.items[number];
    const struct insn *first = group->first->insn;
    emit(g, "static const struct logged_load loads_%u[] = {", number);
    for (const struct step *step = group->first; step < end_of_steps(&g->plan, w->stretch); step++)
        if (*group_number_of(w, step) == number + 1)
            emit(g, "{%u, %d, %u}, ", cache_of(g, step),
                 (int32_t)distance_between(first, step->insn) + group->lead, first->access.size);
    emit(g, "{0}};\nstruct load_log log_%u;\nlog_%u.count = 0;\n", number, number);
}

void declare_cursors_and_logs(const struct serial_writer *w)
{
    for (uint32_t i = 0; i < w->groups.count; i++) {
        if (w->groups.items[i].stride)
            emit(w->g, "uint64_t cursor_%u;\n", i);
        if (has_event(w->g, w->groups.items[i].first))
            declare_log(w, i);
    }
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

static void emit_check(const struct serial_writer *w, const struct load_group *group, struct name position)
{
    emit(w->g, "if (is_outside(%s, bounds_%u, %s)) %s\n", kind_of(group->first->insn, false).text,
         group->bounds, position.text, w->at_bad_address);
}

static struct name place_of(struct generator *g, const struct load_group *group, struct name position)
{
    return new_scalar(g, "const uint8_t *", "bounds_%u.start + (uint64_t)%s * %u", group->bounds,
                      position.text, access_scale_of(group->first->insn));
}

static bool is_last_of_array(const struct serial_writer *w, size_t number)
{
    for (size_t i = number + 1; i < w->groups.count; i++)
        if (w->groups.items[i].bounds == w->groups.items[number].bounds)
            return false;
    return true;
}

void write_cursors(const struct serial_writer *w, struct segment_range loop, enum cursor_event event,
                   const struct insn *just_written)
{
    struct generator *g = w->g;
    for (size_t i = 0; i < w->groups.count; i++) {
        const struct load_group *group = &w->groups.items[i];
        if (!group->stride || !is_step_in(&g->plan, loop, group->first))
            continue;
        const struct name cursor = name_printf("cursor_%zu", i);
        if (event == LOOP_ENTERED) {
            emit(g, "%s = %s;\n", cursor.text, position_of(w, group).text);
            if (is_last_of_array(w, i))
                emit(g, "prefetch_for_next_lanes(%s);\n", place_of(g, group, cursor).text);
        }
        if (event != COMPUTED)
            emit_check(w, group, cursor);
        else if (writes_to(just_written, varying_word_of(group->first->insn)))
            emit(g, "%s += %u;\n", cursor.text, group->stride);
    }
}

static void reach(const struct serial_writer *w, uint32_t number)
{
    struct load_group *group = &w->groups.items[number];
    const struct name position = group->stride ? name_printf("cursor_%u", number) : position_of(w, group);
    if (!group->stride)
        emit_check(w, group, position);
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
