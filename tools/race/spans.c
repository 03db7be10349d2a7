/* Holds part of an access against the spans of a line, and records it as another. Only what is plainly in
 * order is decided here. */
#include "tools/race/check.h"

/* Where two spans overlap. */
struct overlap {
    record earlier, own;
    uint32_t first, last;
};

static bool is_by_same_threads(const struct overlap *o)
{
    const uint32_t first = span_thread(o->earlier, o->first), last = span_thread(o->earlier, o->last);
    return first == span_thread(o->own, o->first) && last == span_thread(o->own, o->last) &&
           (first == last || span_shift(o->earlier) == span_shift(o->own));
}

static bool surely_precedes_piece(const struct access_check *c, const struct overlap *o)
{
    const record age = o->earlier - c->bounds.since;
    return age < c->bounds.block_span || (age < c->bounds.own_span && is_by_same_threads(o));
}

static bool precedes_by_clocks(struct access_check *c, const struct overlap *o)
{
    const uint32_t last = span_thread(o->earlier, o->last);
    for (uint32_t thread = span_thread(o->earlier, o->first); thread <= last;
         thread = (thread | (WARP_SIZE - 1)) + 1)
        if (!precedes_whole_warp(c, (o->earlier & ~RECORD_THREAD) | (record)thread << RECORD_THREAD_AT))
            return false;
    return true;
}

enum span_verdict {
    SPAN_KEPT,
    SPAN_REPLACED,
    SPAN_UNORDERED_READ,
    SPAN_NEEDS_CELLS,
};

static enum span_verdict judge(struct access_check *c, const struct overlap *o)
{
    const struct site_kind *is = &c->site->is;
    const bool wrote = o->earlier & RECORD_WRITES, writes = o->own & RECORD_WRITES;
    const enum span_verdict if_ordered = writes || !wrote ? SPAN_REPLACED : SPAN_KEPT;
    if (o->earlier < c->bounds.ordered_before)
        return if_ordered;
    if (!wrote && !writes) {
        const bool is_recent = (o->earlier & ~RECORD_ASYNCHRONOUS) >= c->bounds.begun;
        return surely_precedes_piece(c, o) || (!is_recent && precedes_by_clocks(c, o)) ? SPAN_REPLACED
                                                                                       : SPAN_UNORDERED_READ;
    }
    const bool has_rules_beyond_order = (writes && is->scope) || is->is_noncoherent || is->uses_async_proxy;
    if (has_rules_beyond_order && is_of_own_launch(c, o->earlier)) {
        const bool are_atomics =
            is_device_atomic(c->site) && is_device_atomic(site_in(c->launch->sites, o->earlier));
        return are_atomics && !c->launch->sites->flow.has_volatile_payloads ? SPAN_REPLACED
                                                                            : SPAN_NEEDS_CELLS;
    }
    return surely_precedes_piece(c, o) || precedes_by_clocks(c, o) ? if_ordered : SPAN_NEEDS_CELLS;
}

struct span_list {
    uint32_t count;
    struct span spans[2 * LINE_SPANS + 1];
};

static void add_to_list(struct span_list *list, record span, uint32_t first, uint32_t last)
{
    list->spans[list->count++] = (struct span){span, first, last};
}

/* The warps of a block usually go on where the one before left off. */
static void merge_or_add(struct span_list *list, const struct span *own)
{
    for (struct span *span = list->spans; span < list->spans + list->count; span++) {
        if (span->record == own->record && span->first <= own->last + 1 && own->first <= span->last + 1) {
            span->first = (uint32_t)min_u64(span->first, own->first);
            span->last = (uint32_t)max_u64(span->last, own->last);
            return;
        }
    }
    list->spans[list->count++] = *own;
}

bool add_span(struct access_check *c, struct line *line, const struct span *own)
{
    struct span_list list;
    list.count = 0;
    struct overlap oldest_read = {.first = 1};
    uint32_t old_count = 0;
    for (; old_count < LINE_SPANS && line->spans[old_count]; old_count++) {
        const record earlier = line->spans[old_count];
        const uint32_t first = line->firsts[old_count], last = line->lasts[old_count];
        const struct overlap o = {earlier, own->record, (uint32_t)max_u64(first, own->first),
                                  (uint32_t)min_u64(last, own->last)};
        enum span_verdict verdict = o.first > o.last ? SPAN_KEPT : judge(c, &o);
        if (verdict == SPAN_NEEDS_CELLS)
            return false;
        /* As a word's cells do, it keeps the oldest unordered read and the latest. */
        if (verdict == SPAN_UNORDERED_READ && oldest_read.first <= o.first && o.last <= oldest_read.last)
            verdict = SPAN_REPLACED;
        else if (verdict == SPAN_UNORDERED_READ)
            oldest_read = o;
        if (verdict != SPAN_REPLACED) {
            add_to_list(&list, earlier, first, last);
            continue;
        }
        if (first < o.first)
            add_to_list(&list, earlier, first, o.first - 1);
        if (o.last < last)
            add_to_list(&list, earlier, o.last + 1, last);
    }
    merge_or_add(&list, own);
    if (list.count > LINE_SPANS)
        return false;
    for (uint32_t i = 0; i < list.count; i++) {
        line->spans[i] = list.spans[i].record;
        line->firsts[i] = (uint8_t)list.spans[i].first;
        line->lasts[i] = (uint8_t)list.spans[i].last;
    }
    for (uint32_t i = list.count; i < old_count; i++)
        line->spans[i] = 0;
    return true;
}
