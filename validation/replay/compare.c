#include "validation/replay/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "validation/replay/element.h"

/* A card may go this many times as far as any trial did. */
enum { SPREAD_MARGIN = 4 };

struct buffer_comparison {
    const struct replay_run *run;
    const struct store_tracker *tracker;
    uint32_t index;
    const uint8_t *recorded, *emulated;
    uint64_t size, ulps;
    const struct variation *variation;
    bool is_other_set;
};

static enum ptx_type type_at(const struct buffer_comparison *c, uint64_t offset)
{
    const char *name = c->run->launch->buffers[c->index].element;
    const struct store_site *site = tracker_site(c->tracker, c->index, offset);
    const enum ptx_type type = element_type(*name  ? ptx_type_named(name, strlen(name))
                                            : site ? site->value.element
                                                   : PTX_B32);
    return align_up(offset + 1, element_bytes(type)) <= c->size ? type : PTX_B8;
}

static uint16_t site_at(const struct buffer_comparison *c, uint64_t offset)
{
    const struct store_site *site = tracker_site(c->tracker, c->index, offset);
    return site ? (uint16_t)(1 + site - c->tracker->sites.items) : 0;
}

/* Moves `at` past the next element that differs. False if there is none. */
static bool next_difference(const struct buffer_comparison *c, uint64_t *at, struct difference *d)
{
    while (*at < c->size && c->recorded[*at] == c->emulated[*at])
        ++*at;
    if (*at == c->size)
        return false;
    *d = (struct difference){1, c->index, .type = type_at(c, *at)};
    d->offset = *at - *at % element_bytes(d->type);
    d->recorded = element_load(d->type, c->recorded + d->offset);
    d->emulated = element_load(d->type, c->emulated + d->offset);
    *at = d->offset + element_bytes(d->type);
    return true;
}

static struct spread spread_of(const struct difference *d)
{
    if (!element_is_float(d->type)) {
        const uint64_t mask = UINT64_MAX >> (64 - ptx_type_bits(d->type));
        return (struct spread){
            .steps = min_u64((d->recorded - d->emulated) & mask, (d->emulated - d->recorded) & mask)};
    }
    const double distance = fabs(element_value(d->type, d->recorded) - element_value(d->type, d->emulated));
    return (struct spread){isnan(distance) ? INFINITY : distance,
                           element_ulps(d->type, d->recorded, d->emulated)};
}

/* The same for any order of the words. */
static uint64_t digest_of_set(const uint8_t *bytes, uint64_t size)
{
    uint64_t digest = 0;
    for (uint64_t at = 0; at < size; at += sizeof(uint32_t))
        digest += hash_bytes(bytes + at, min_u64(sizeof(uint32_t), size - at));
    return digest;
}

static bool hold_other_sets(const struct buffer_comparison *c)
{
    return digest_of_set(c->recorded, c->size) != digest_of_set(c->emulated, c->size);
}

void variation_add(struct variation *variation, const struct store_tracker *tracker,
                   const struct replay_run *trial)
{
    const struct replay_run *run = tracker->run;
    if (!variation->by_site)
        *variation = (struct variation){must_calloc(tracker->sites.count + 1, sizeof(struct spread)),
                                        must_calloc(run->launch->buffer_count + 1, sizeof(bool))};
    for (uint32_t i = 0; trial->status == EMU_OK && i < run->launch->buffer_count; i++) {
        const struct buffer_comparison c = {run,
                                            tracker,
                                            i,
                                            trial->buffers[i].bytes,
                                            run->buffers[i].bytes,
                                            .size = run->launch->buffers[i].before.size};
        run_restore_pointers(trial, &trial->buffers[i], c.emulated);
        if (memcmp(c.recorded, c.emulated, c.size) == 0)
            continue;
        variation->changes_set[i] |= hold_other_sets(&c);
        struct difference d;
        for (uint64_t at = 0; next_difference(&c, &at, &d);) {
            const struct spread seen = spread_of(&d);
            struct spread *most = &variation->by_site[site_at(&c, d.offset)];
            *most = (struct spread){fmax(most->distance, seen.distance), max_u64(most->steps, seen.steps)};
        }
    }
}

void variation_free(struct variation *variation)
{
    free(variation->by_site);
    free(variation->changes_set);
}

/* The distance binds where sums cancel, and the steps where values differ in size. Rounding to a narrow type
 * can hide an approximation in every trial, so it may always move a float by one step. */
static bool is_within_spread(const struct buffer_comparison *c, struct difference *d)
{
    const struct spread seen = spread_of(d), most = c->variation->by_site[site_at(c, d->offset)];
    if (d->causes & CAUSE_APPROXIMATION && element_is_float(d->type) && seen.steps == 1)
        return true;
    d->is_other_set = most.steps && c->is_other_set;
    return most.steps && !d->is_other_set && seen.distance <= SPREAD_MARGIN * most.distance &&
           (double)seen.steps <= SPREAD_MARGIN * (double)most.steps;
}

static enum agreement judge(const struct buffer_comparison *c, struct difference *d)
{
    if (c->run->recording->origin.probes)
        return REPLAY_DIFFERS;
    if (element_is_float(d->type)) {
        const double a = element_value(d->type, d->recorded), b = element_value(d->type, d->emulated);
        if (isnan(a) || isnan(b) ? isnan(a) && isnan(b)
                                 : element_ulps(d->type, d->recorded, d->emulated) <= c->ulps)
            return REPLAY_WITHIN_TOLERANCE;
    }
    const bool is_explained =
        d->causes & UNTESTABLE_CAUSES || (d->causes && (!c->variation->by_site || is_within_spread(c, d)));
    return is_explained ? REPLAY_ORDER_DEPENDENT : REPLAY_DIFFERS;
}

/* Where atomics choose the addresses, the card may have written what the emulator did not. */
static uint32_t causes_without_store(const struct store_tracker *tracker, uint32_t buffer, uint64_t size)
{
    uint32_t causes = 0;
    for (uint64_t at = 0; at < size; at++) {
        const struct store_site *site = tracker_site(tracker, buffer, at);
        causes |= site ? site->value.causes : 0;
    }
    return causes;
}

static void compare_elements(struct buffer_comparison *c, struct comparison *comparison)
{
    const uint32_t unwritten = causes_without_store(c->tracker, c->index, c->size);
    c->is_other_set = c->variation->by_site && !c->variation->changes_set[c->index] && hold_other_sets(c);
    struct difference d;
    for (uint64_t at = 0; next_difference(c, &at, &d);) {
        const struct store_site *site = tracker_site(c->tracker, c->index, d.offset);
        d.causes = site ? site->value.causes : unwritten;
        struct difference *first = &comparison->by_agreement[judge(c, &d)];
        if (first->count++ == 0)
            *first = d;
    }
}

bool compare_run(const struct replay_run *run, const struct store_tracker *tracker,
                 const struct variation *variation, uint64_t ulps, struct comparison *comparison,
                 struct text *error)
{
    *comparison = (struct comparison){0};
    for (uint32_t i = 0; i < run->launch->buffer_count; i++) {
        const struct placed_buffer *buffer = &run->buffers[i];
        const struct content *after = &buffer->recorded->after;
        uint8_t *recorded = recording_load(run->recording, after, error);
        if (!recorded)
            return false;
        run_restore_pointers(run, buffer, recorded);
        const bool differs = memcmp(recorded, buffer->bytes, after->size) != 0;
        if (differs && tracker)
            compare_elements(&(struct buffer_comparison){run, tracker, i, recorded, buffer->bytes,
                                                         after->size, .ulps = ulps, .variation = variation},
                             comparison);
        free(recorded);
        if (differs && !tracker) {
            comparison->by_agreement[REPLAY_DIFFERS] = (struct difference){.count = 1, .buffer = i};
            break;
        }
    }
    return true;
}

enum agreement comparison_agreement(const struct comparison *comparison)
{
    enum agreement worst = REPLAY_DIFFERS;
    while (worst > REPLAY_IDENTICAL && !comparison->by_agreement[worst].count)
        worst--;
    return worst;
}
