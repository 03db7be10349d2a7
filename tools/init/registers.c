/* The shadows of a warp's registers. Only rows that hold something undefined have any, and they lose it as
 * soon as their value is dead, so that the warp can go back to the ordinary handlers. */
#include <stdlib.h>

#include "tools/init/state.h"

static const struct emu_kernel *kernel_of(const struct warp_shadow *s) { return s->warp->launch->kernel; }

static bool is_predicate_at(const struct emu_kernel *kernel, uint32_t at)
{
    return at < kernel->pool_start[POOL_SCRATCH];
}

/* Numbers the predicates, which come first in a warp, and then the rows. */
static uint32_t slot_of(const struct emu_kernel *kernel, uint32_t at)
{
    return is_predicate_at(kernel, at) ? at / 4 : kernel->pool_start[POOL_SCRATCH] / 4 + at / ROW_BYTES;
}

static struct shadow_row *row_of(const struct warp_shadow *s, const struct value *value)
{
    return s->row_count ? s->row_at[slot_of(kernel_of(s), value->at)] : NULL;
}

static struct shadow_row *add_row(struct warp_shadow *s, uint32_t at)
{
    const struct emu_kernel *kernel = kernel_of(s);
    if (!s->row_at)
        s->row_at = must_calloc(slot_of(kernel, kernel->pool_start[POOL_LOCAL]), sizeof(struct shadow_row *));
    if (s->row_count == s->rows.count)
        ARRAY_PUSH(s->rows, must_calloc(1, sizeof(struct shadow_row)));
    struct shadow_row *added = s->rows.items[s->row_count++];
    added->at = at;
    added->lanes = 0;
    added->routine = NULL;
    return s->row_at[slot_of(kernel, at)] = added;
}

/* Going down through the rows, this can be done to each in turn. */
static void keep_lanes(struct warp_shadow *s, size_t index, uint32_t lanes)
{
    struct shadow_row *kept = s->rows.items[index];
    kept->lanes &= lanes;
    if (kept->lanes)
        return;
    s->row_at[slot_of(kernel_of(s), kept->at)] = NULL;
    s->rows.items[index] = s->rows.items[--s->row_count];
    s->rows.items[s->row_count] = kept;
}

void forget_registers(struct warp_shadow *s)
{
    while (s->row_count)
        keep_lanes(s, s->row_count - 1, 0);
    s->saved.count = 0;
    s->undecided = s->watched = 0;
}

void drop_exited_lanes(struct warp_shadow *s)
{
    for (size_t i = s->row_count; i--;)
        keep_lanes(s, i, s->warp->live);
}

uint32_t shadowed_lanes(const struct warp_shadow *s, const struct value *value)
{
    const struct shadow_row *found = row_of(s, value);
    return found ? found->lanes : 0;
}

uint32_t shadowed_among(const struct warp_shadow *s, struct value *const *values, uint32_t count)
{
    uint32_t lanes = 0;
    for (uint32_t i = 0; s->row_count && i < count; i++)
        lanes |= shadowed_lanes(s, values[i]);
    return lanes & s->warp->active;
}

struct shadow shadow_of(const struct warp_shadow *s, const struct value *value, uint32_t lane)
{
    const struct shadow_row *found = row_of(s, value);
    return found && (found->lanes >> lane & 1) ? found->by_lane[lane] : (struct shadow){0};
}

struct shadow merged_shadow_of(const struct warp_shadow *s, struct value *const *values, uint32_t count,
                               uint32_t lane)
{
    struct shadow merged = {0};
    for (uint32_t i = 0; i < count; i++)
        merged = merge_shadows(merged, shadow_of(s, values[i], lane));
    return merged;
}

void set_shadow(struct warp_shadow *s, const struct value *value, uint32_t lane, struct shadow shadow)
{
    struct shadow_row *found = row_of(s, value);
    shadow.bits &= value->is_predicate ? 1 : UINT32_MAX;
    if (shadow.bits) {
        found = found ? found : add_row(s, value->at);
        found->lanes |= 1u << lane;
        found->by_lane[lane] = shadow;
    } else if (found) {
        found->lanes &= ~(1u << lane);
    }
}

void clear_shadows(struct warp_shadow *s, struct value *const *values, uint32_t count, uint32_t lanes)
{
    for (uint32_t i = 0; s->row_count && i < count; i++) {
        struct shadow_row *found = row_of(s, values[i]);
        if (found)
            found->lanes &= ~lanes;
    }
}

/* Which rows are dead */

struct lifetime {
    uint32_t at, first, last;
};

struct row_lifetimes {
    const struct routine *routine;             /* the key */
    uint32_t first_predicate, first_frame_row; /* those below are its callers' */
    size_t count;
    struct lifetime all[]; /* by row, and then by position */
};

static int compare_lifetimes(const void *left, const void *right)
{
    const struct lifetime *a = left, *b = right;
    return a->at != b->at ? compare_u64(a->at, b->at) : compare_u64(a->last, b->last);
}

static struct row_lifetimes *list_lifetimes(struct warp_shadow *s, const struct routine *routine)
{
    struct row_lifetimes *list =
        arena_alloc(&s->facts->arena, sizeof *list + routine->values.count * sizeof *list->all);
    list->routine = routine;
    list->first_predicate = routine->function->is_kernel ? 0 : UINT32_MAX;
    list->first_frame_row =
        kernel_of(s)->pool_start[POOL_FRAME] + routine->first_slot[POOL_FRAME] * ROW_BYTES;
    for (size_t i = 0; i < routine->values.count; i++) {
        const struct value *value = routine->values.items[i];
        if (value->is_predicate)
            list->first_predicate = value->at - 4 * value->slot;
        if (value->pinned)
            list->all[list->count++] = (struct lifetime){value->at, 0, UINT32_MAX};
        else if (value->first <= value->last)
            list->all[list->count++] = (struct lifetime){value->at, value->first, value->last};
    }
    qsort(list->all, list->count, sizeof *list->all, compare_lifetimes);
    return list;
}

static const struct row_lifetimes *lifetimes_in(struct warp_shadow *s, const struct routine *routine)
{
    if (s->lifetimes && s->lifetimes->routine == routine)
        return s->lifetimes;
    pthread_mutex_lock(&s->check->lock);
    struct row_lifetimes *list = map_get(&s->facts->lifetimes, (const void *)&routine, sizeof(void *));
    if (!list) {
        list = list_lifetimes(s, routine);
        map_put(&s->facts->lifetimes, (const void *)&list->routine, sizeof(void *), list);
    }
    pthread_mutex_unlock(&s->check->lock);
    return s->lifetimes = list;
}

static bool is_transfer_at(const struct emu_kernel *kernel, uint32_t at)
{
    return at >= kernel->pool_start[POOL_TRANSFER] && at < kernel->pool_start[POOL_INVARIANT];
}

static bool outlives_routine(const struct emu_kernel *kernel, const struct row_lifetimes *list, uint32_t at)
{
    if (is_predicate_at(kernel, at))
        return at < list->first_predicate;
    return is_transfer_at(kernel, at) || (at >= kernel->pool_start[POOL_FRAME] && at < list->first_frame_row);
}

static struct lifetime lifetime_from(struct warp_shadow *s, const struct routine *routine, uint32_t at,
                                     uint32_t position)
{
    const struct row_lifetimes *list = lifetimes_in(s, routine);
    if (outlives_routine(kernel_of(s), list, at))
        return (struct lifetime){at, 0, UINT32_MAX};
    const struct lifetime wanted = {at, position, position};
    size_t low = 0, high = list->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (compare_lifetimes(&list->all[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < list->count && list->all[low].at == at ? list->all[low]
                                                        : (struct lifetime){at, UINT32_MAX, 0};
}

static bool is_live(struct warp_shadow *s, struct shadow_row *held, const struct routine *routine,
                    uint32_t position)
{
    if (held->routine != routine || position < held->first || position > held->last) {
        const struct lifetime next = lifetime_from(s, routine, held->at, position);
        held->routine = routine;
        held->first = next.first;
        held->last = next.last;
    }
    return held->first <= position;
}

void drop_dead_rows(struct warp_shadow *s, const struct insn *insn)
{
    const struct routine *routine = container_of_insn(insn);
    const uint32_t active = s->warp->active, live = s->warp->live;
    for (size_t i = s->row_count; i--;) {
        struct shadow_row *held = s->rows.items[i];
        const bool is_dead = (held->lanes & active) && !is_live(s, held, routine, insn->position);
        keep_lanes(s, i, is_dead ? live & ~active : live);
    }
}

/* Arguments and results never outlive a basic block, unless it returns them. */
void drop_transfer_rows(struct warp_shadow *s)
{
    const struct emu_kernel *kernel = kernel_of(s);
    for (size_t i = kernel->routines.count > 1 ? s->row_count : 0; i--;)
        if (is_transfer_at(kernel, s->rows.items[i]->at))
            keep_lanes(s, i, ~s->warp->active);
}
