#include "tools/race/clock.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/alloc.h"

struct clock {
    uint64_t first; /* it is about 1 << bits agents from this one */
    uint32_t bits;
    uint32_t epoch;  /* holds for all of them */
    uint32_t latest; /* the greatest epoch in it */
    _Atomic uint32_t references;
    uint64_t digest;          /* of its contents */
    _Atomic uint64_t covered; /* the digest of a clock that it has been found to include */
    struct clock *halves[2];  /* each lies anywhere within its half */
};

static struct clock *keep(struct clock *clock)
{
    if (clock)
        atomic_fetch_add_explicit(&clock->references, 1, memory_order_relaxed);
    return clock;
}

static void drop(struct clock *clock)
{
    if (!clock || atomic_fetch_sub_explicit(&clock->references, 1, memory_order_acq_rel) > 1)
        return;
    drop(clock->halves[0]);
    drop(clock->halves[1]);
    free(clock);
}

static bool spans(const struct clock *clock, uint64_t agent)
{
    return (agent ^ clock->first) >> clock->bits == 0;
}
static uint32_t half_of(const struct clock *clock, uint64_t agent) { return agent >> (clock->bits - 1) & 1; }

bool clock_knows_all(const struct clock *clock, uint64_t first, uint32_t bits, uint32_t epoch)
{
    for (; clock && clock->bits >= bits && epoch < clock->latest && spans(clock, first);
         clock = clock->halves[half_of(clock, first)])
        if (epoch < clock->epoch)
            return true;
    return false;
}

static uint64_t mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * 0x9e3779b97f4a7c15u;
    return digest ^ digest >> 32;
}

/* The epoch that holds throughout one half of a node of so many bits. */
static uint32_t epoch_throughout(const struct clock *half, uint32_t bits)
{
    return half && half->bits + 1 == bits ? half->epoch : 0;
}

/* Takes the references to the halves. */
static struct clock *make(uint64_t first, uint32_t bits, uint32_t epoch, struct clock *low,
                          struct clock *high)
{
    epoch = (uint32_t)max_u64(epoch, min_u64(epoch_throughout(low, bits), epoch_throughout(high, bits)));
    struct clock *clock = must_realloc(NULL, 1, sizeof *clock);
    *clock = (struct clock){first, bits, epoch, epoch, 1, .halves = {low, high}};
    clock->digest = mix(mix(mix(1, first), bits), epoch);
    for (uint32_t i = 0; i < 2; i++) {
        const struct clock *half = clock->halves[i];
        if (half && half->latest <= epoch) {
            clock_clear(&clock->halves[i]);
        } else if (half) {
            clock->latest = (uint32_t)max_u64(clock->latest, half->latest);
            clock->digest = mix(clock->digest, half->digest);
        }
    }
    return clock;
}

static struct clock *join_apart(struct clock *a, struct clock *b)
{
    const uint32_t bits = 64 - (uint32_t)__builtin_clzll(a->first ^ b->first);
    const bool in_order = a->first < b->first;
    return make(a->first >> bits << bits, bits, 0, keep(in_order ? a : b), keep(in_order ? b : a));
}

static bool is_seen_to_include(const struct clock *a, const struct clock *b)
{
    return a->digest == b->digest || atomic_load_explicit(&a->covered, memory_order_relaxed) == b->digest ||
           (a->bits >= b->bits && spans(a, b->first) && a->epoch >= b->latest);
}

static struct clock *join(struct clock *a, struct clock *b);

/* `a` spans all that `b` does. */
static struct clock *join_nested(struct clock *a, struct clock *b)
{
    const bool alike = a->bits == b->bits;
    const uint32_t epoch = alike && b->epoch > a->epoch ? b->epoch : a->epoch;
    struct clock *halves[2];
    for (uint32_t i = 0; i < 2; i++)
        halves[i] = join(a->halves[i], alike ? b->halves[i] : half_of(a, b->first) == i ? b : NULL);
    struct clock *const candidates[] = {a, alike ? b : a};
    for (uint32_t i = 0; i < 2; i++) {
        struct clock *same = candidates[i];
        if (same->epoch == epoch && same->halves[0] == halves[0] && same->halves[1] == halves[1]) {
            drop(halves[0]);
            drop(halves[1]);
            return keep(same);
        }
    }
    return make(a->first, a->bits, epoch, halves[0], halves[1]);
}

/* Gives a new reference. */
static struct clock *join(struct clock *a, struct clock *b)
{
    if (!b || (a && is_seen_to_include(a, b)))
        return keep(a);
    if (!a || is_seen_to_include(b, a))
        return keep(b);
    struct clock *wide = a->bits >= b->bits ? a : b, *narrow = wide == a ? b : a;
    struct clock *joined = spans(wide, narrow->first) ? join_nested(wide, narrow) : join_apart(a, b);
    atomic_store_explicit(&joined->covered, (joined == b ? a : b)->digest, memory_order_relaxed);
    return joined;
}

void clock_join(struct clock **into, struct clock *from)
{
    if (!from || *into == from)
        return;
    struct clock *joined = join(*into, from);
    drop(*into);
    *into = joined;
}

void clock_advance(struct clock **into, uint64_t first, uint32_t bits, uint32_t epoch)
{
    struct clock *leaf = make(first, bits, epoch, NULL, NULL);
    clock_join(into, leaf);
    drop(leaf);
}

/* `lanes` has a bit for each of 1 << bits agents. */
static struct clock *of_lanes(uint64_t first, uint32_t bits, uint64_t lanes, uint32_t epoch)
{
    if (!lanes)
        return NULL;
    if (lanes == (1ull << (1u << bits)) - 1 || !bits)
        return make(first, bits, epoch, NULL, NULL);
    const uint32_t half = 1u << (bits - 1);
    struct clock *low = of_lanes(first, bits - 1, lanes & ((1ull << half) - 1), epoch),
                 *high = of_lanes(first + half, bits - 1, lanes >> half, epoch);
    return !low ? high : !high ? low : make(first, bits, 0, low, high);
}

void clock_advance_lanes(struct clock **into, uint64_t first, uint32_t lanes, uint32_t epoch)
{
    enum { LANE_BITS = 5 };
    struct clock *some = of_lanes(first, LANE_BITS, lanes, epoch);
    clock_join(into, some);
    drop(some);
}

void clock_clear(struct clock **into)
{
    drop(*into);
    *into = NULL;
}
