/* Unrolled loops use one address with many offsets. Such accesses of a segment share what they can. */
#include "emu/native/access_site.h"

const struct step *next_beside(struct generator *g, const struct access_site *site, const struct step *step)
{
    const struct insn *insn = site->insn;
    struct value *const *base = &insn->sources[SOURCE_LOW];
    if (site->word->kind == VALUE_FIXED || base[0]->kind == VALUE_FIXED || base[1]->kind == VALUE_FIXED)
        return NULL;
    while (step < last_step(&g->plan, g->segment) && !writes_to(step->insn, site->word) &&
           !writes_to(step->insn, base[0]) && !writes_to(step->insn, base[1])) {
        const struct insn *other = (++step)->insn;
        if (other->kind == insn->kind && treatment_of_access(step) == WRITTEN_GUARDED &&
            access_form_of(other) == site->form && other->access.size == insn->access.size &&
            other->access.scale == insn->access.scale && varying_word_of(other) == site->word &&
            (site->form != FORM_WIDE || other->sources[SOURCE_HIGH] == base[1]))
            return step;
    }
    return NULL;
}

const struct shared_work *work_for(const struct generator *g, const struct step *step, uint32_t kind)
{
    for (size_t i = 0; i < g->shared.count; i++)
        if (g->shared.items[i].step == step && g->shared.items[i].kind == kind)
            return &g->shared.items[i];
    return NULL;
}

uint32_t share_work(struct generator *g, const struct access_site *site, uint32_t kind)
{
    const uint32_t name = ++g->names;
    for (const struct step *step = g->step; (step = next_beside(g, site, step));)
        ARRAY_PUSH(g->shared, (struct shared_work){.step = step, .kind = kind, .name = name});
    return name;
}

bool has_same_base(const struct insn *a, const struct insn *b)
{
    return a->sources[SOURCE_LOW] == b->sources[SOURCE_LOW] &&
           a->sources[SOURCE_HIGH] == b->sources[SOURCE_HIGH] &&
           a->access.signed_index == b->access.signed_index && a->access.cannot_race == b->access.cannot_race;
}

/* Finds the later loads that one check can cover with the site's, and how far they reach. A handler could
 * take a value from memory, so none may run among them. */
static uint32_t form_group(struct generator *g, const struct access_site *site, uint32_t name, int32_t *least,
                           int32_t *greatest)
{
    enum { FARTHEST = 1 << 20 };
    const struct insn *insn = site->insn;
    const struct step *end = g->step;
    while (end < last_step(&g->plan, g->segment) &&
           (is_pure(end->insn) || (is_access(end->insn) && treatment_of_access(end) == WRITTEN_GUARDED)))
        end++;
    uint32_t count = 0;
    for (const struct step *step = g->step; step && step < end; step = next_beside(g, site, step)) {
        const uint64_t distance = step->insn->access.offset - insn->access.offset;
        if (distance + FARTHEST > 2ull * FARTHEST || distance % insn->access.size ||
            !has_same_base(step->insn, insn) || work_for(g, step, SHARES_CHECK))
            continue;
        ARRAY_PUSH(g->shared, (struct shared_work){step, SHARES_CHECK, name, .distance = (int32_t)distance});
        *least = (int32_t)distance < *least ? (int32_t)distance : *least;
        *greatest = (int32_t)distance > *greatest ? (int32_t)distance : *greatest;
        count++;
    }
    return count;
}

struct name place_in_group(struct generator *g, const struct access_site *site, struct name word,
                           struct name high, struct name spread)
{
    enum { FEWEST_MEMBERS = 3 };
    if (site->stores || site->has_event)
        return (struct name){0};
    if (!work_for(g, g->step, SHARES_CHECK)) {
        const size_t before = g->shared.count;
        int32_t least = 0, greatest = 0;
        if (form_group(g, site, ++g->names, &least, &greatest) < FEWEST_MEMBERS) {
            g->shared.count = before;
            return (struct name){0};
        }
        emit(g, "uint8_t *const group%u = reach_group(%s, caches + %u, %s, %s, %s, %u, %d, %d);\n", g->names,
             site->kind.text, site->cache, word.text, high.text, spread.text, access_scale_of(site->insn),
             -least, greatest);
    }
    const struct shared_work *own = work_for(g, g->step, SHARES_CHECK);
    return name_printf("IN_GROUP(group%u, %d)", own->name, own->distance);
}
