/* Checks a whole warp's access at once, against the instruction's bounds cache. Whatever fails here goes to
 * the plain handler, which allows it lane by lane or reports it. */
#ifndef EMU_SIMD_SPAN_H
#define EMU_SIMD_SPAN_H

#include "emu/ir/windows.h"
#include "emu/isa/warp/linear.h"
#include "emu/memory/bounds_cache.h"
#include "emu/simd/simd.h"
#include "emu/state/block.h"

/* How an op's addresses are given. */
enum address_form { FORM_SHARED, FORM_WIDE, FORM_INDEXED, FORM_COUNT, FORM_NONE = FORM_COUNT };

static inline enum address_form address_form_of(const struct insn *insn)
{
    const struct access *access = &insn->access;
    const enum ptx_space space = insn->ptx.modifiers.space;
    if (access->addressing != ADDRESS_NARROW)
        return access->addressing == ADDRESS_WIDE ? FORM_WIDE : access->scale ? FORM_INDEXED : FORM_NONE;
    const bool shared = insn->sources[SOURCE_HIGH]->constant == WINDOW_SHARED &&
                        (space == PTX_SHARED || space == PTX_GENERIC);
    return shared ? FORM_SHARED : FORM_NONE;
}

/* One access. A handler serves one kind only, so the first fields are constants. */
struct addresses {
    enum address_form form;
    uint32_t size;
    enum insn_kind kind;
    uint32_t lanes; /* the running ones */
    struct bounds_cache *bounds_cache;
    const u32v *words, *highs;
};

INLINE struct bounds_cache *bounds_cache_of(const struct warp *warp, const struct op *op)
{
    return (struct bounds_cache *)(warp->bounds_caches + op->access.bounds_cache);
}

INLINE struct addresses read_addresses(const struct warp *warp, const struct op *op, enum address_form form,
                                       uint32_t size, enum insn_kind kind, uint32_t lanes)
{
    return (struct addresses){form,
                              size,
                              kind,
                              lanes,
                              bounds_cache_of(warp, op),
                              chunks(warp, op->s[form == FORM_INDEXED ? SOURCE_INDEX : SOURCE_LOW]),
                              chunks(warp, op->s[SOURCE_HIGH])};
}

INLINE bool is_whole(const struct addresses *at)
{
    return __builtin_constant_p(at->lanes) && at->lanes == ALL_LANES;
}
INLINE uint32_t word_of(const struct addresses *at, uint32_t lane)
{
    return ((const uint32_t *)at->words)[lane];
}
/* The steps from one element to the next. */
INLINE uint32_t element_steps(const struct addresses *at) { return at->form == FORM_INDEXED ? 1 : at->size; }

INLINE uint32_t first_step(const struct addresses *at)
{
    return word_of(at, first_lane(at->lanes)) - at->bounds_cache->lowest;
}

INLINE bool is_unfreed(const struct addresses *at)
{
    return at->form == FORM_SHARED ||
           LIKELY(atomic_load_explicit(at->bounds_cache->key, memory_order_relaxed));
}

/* Whether the bounds cache covers the first lane's address. */
INLINE bool hits_cache(const struct addresses *at)
{
    const struct bounds_cache *bounds_cache = at->bounds_cache;
    return LIKELY(first_step(at) < bounds_cache->steps) &&
           (at->form != FORM_WIDE ||
            LIKELY(((const uint32_t *)at->highs)[first_lane(at->lanes)] == bounds_cache->high)) &&
           is_unfreed(at);
}

/* Not zero for a lane whose address has another upper half than the cache's. */
INLINE u32v in_other_4_gib(const struct addresses *at, uint32_t chunk)
{
    if (at->form != FORM_WIDE)
        return splat(0);
    return at->highs[chunk] ^ at->bounds_cache->high;
}

INLINE u32v if_running(const struct addresses *at, uint32_t chunk, u32v a)
{
    if (is_whole(at))
        return a;
    return only_in(at->lanes, chunk, a);
}

/* Whether the running lanes all have the word `first + lane * stride`. */
INLINE bool follows(const struct addresses *at, uint32_t first, uint32_t stride)
{
    u32v wrong = {0};
    EACH_CHUNK (i)
        wrong |= if_running(
            at, i, ((splat(first) + lane_numbers(i) * stride) ^ at->words[i]) | in_other_4_gib(at, i));
    return all_zero(wrong);
}

INLINE uint32_t spread_of_words(const struct addresses *at)
{
    return word_of(at, last_lane(at->lanes)) - word_of(at, first_lane(at->lanes));
}

/* The origin is null until the bounds cache is first filled. */
INLINE uint8_t *from_origin(const struct addresses *at, size_t offset)
{
    return (uint8_t *)((uintptr_t)at->bounds_cache->origin + offset);
}

INLINE bool run_needs_no_shadow(const struct addresses *at, const uint8_t *bytes)
{
    return at->kind == INSN_STORE ||
           LIKELY(marks_run_defined(at->bounds_cache->marks, bytes, at->lanes, at->size));
}

/* Whether the lanes access consecutive elements, and all 32 would be allowed. Gives lane 0's. */
INLINE bool is_run(const struct addresses *at, uint8_t **bytes)
{
    const uint32_t stride = element_steps(at), first = first_lane(at->lanes);
    const uint32_t word = word_of(at, first) - first * stride, step = word - at->bounds_cache->lowest;
    *bytes = from_origin(at, (size_t)step * (at->size / stride));
    return spread_of_words(at) == (last_lane(at->lanes) - first) * stride &&
           LIKELY(step < at->bounds_cache->run_steps) && LIKELY(step % stride == 0) &&
           LIKELY(follows(at, word, stride)) && is_unfreed(at) && run_needs_no_shadow(at, *bytes);
}

/* The same for a whole warp, whose indices the op of an INSN_LINEAR is about to compute. */
INLINE bool is_linear_run(const struct warp *warp, const struct op *linear, const struct addresses *at,
                          uint8_t **bytes)
{
    const uint32_t step = row(warp, linear->s[SOURCE_BY_THREAD])[0] +
                          warp->block->terms[linear->linear.term] - at->bounds_cache->lowest;
    *bytes = from_origin(at, (size_t)step * at->size);
    return (warp->active & row(warp, linear->s[SOURCE_SUMMARY])[SUMMARY_RUN]) == ALL_LANES &&
           LIKELY(step < at->bounds_cache->run_steps) && is_unfreed(at) && run_needs_no_shadow(at, *bytes);
}

/* The rest need a bounds cache that has been filled. */

INLINE uint32_t scale_of(const struct addresses *at)
{
    return at->form == FORM_INDEXED ? at->bounds_cache->scale : 1;
}

/* Whether all lanes access one allowed element. */
INLINE bool is_uniform(const struct addresses *at, uint8_t **bytes)
{
    *bytes = at->bounds_cache->origin + (size_t)first_step(at) * scale_of(at);
    return !spread_of_words(at) && LIKELY(first_step(at) % element_steps(at) == 0) &&
           follows(at, word_of(at, first_lane(at->lanes)), 0);
}

union offsets {
    u32v chunks[CHUNKS];
    uint32_t lanes[WARP_SIZE];
};

/* Whether all lanes are allowed. Gives their offsets from the origin: 0, which can be read, if not running.
 */
INLINE bool find_offsets(const struct addresses *at, union offsets *offsets)
{
    const u32v last = splat(at->bounds_cache->steps - 1);
    u32v greatest = last, any = {0}, wrong = {0};
    EACH_CHUNK (i) {
        const u32v step = if_running(at, i, at->words[i] - at->bounds_cache->lowest);
        wrong |= if_running(at, i, in_other_4_gib(at, i));
        any |= step;
        offsets->chunks[i] = scale_of(at) == at->size ? step * at->size : step * scale_of(at);
#ifdef VECTOR_AVX2
        greatest = max_unsigned(greatest, step);
#else
        wrong |= is_below(last, step);
#endif
    }
    wrong |= (greatest ^ last) | (any & (element_steps(at) - 1));
    return LIKELY(all_zero(wrong));
}

/* How far from the origin a lane can go. */
INLINE size_t reach_of(const struct addresses *at)
{
    return (size_t)(at->bounds_cache->steps - 1) * scale_of(at) + at->size;
}

INLINE bool lanes_are_defined(const struct addresses *at, const union offsets *offsets)
{
    struct marks *marks = at->bounds_cache->marks;
    return !marks || LIKELY(marks_lanes_defined(marks, at->bounds_cache->origin, reach_of(at), offsets->lanes,
                                                at->lanes, at->size));
}

/* For the proof that a spin can never end. */
INLINE void note_store(struct warp *warp, const struct addresses *at)
{
    if (at->form != FORM_SHARED)
        warp->block->outside_events += at->bounds_cache->is_outside;
}

INLINE uint32_t result_row(const struct op *op, uint32_t word)
{
    return word < COUNT_OF(op->d) ? op->d[word] : op->insn->results[word]->at;
}

INLINE const uint32_t *data_row(const struct warp *warp, const struct op *op, uint32_t word)
{
    return row(warp, SOURCE_DATA + word < COUNT_OF(op->s) ? op->s[SOURCE_DATA + word]
                                                          : op->insn->sources[SOURCE_DATA + word]->at);
}

enum { CACHE_LINE = 64 };

/* Far enough ahead to hide memory's latency when warp after warp streams through an array, or when one
 * strides through it. */
INLINE void prefetch_run(const struct op *op, const uint8_t *run, const struct addresses *at)
{
    enum { DISTANCE = 1024, STRIDES_AHEAD = 8, LONG_STRIDE = 32 << 10 };
    if (at->form == FORM_SHARED)
        return;
    uintptr_t ahead = (uintptr_t)run + DISTANCE;
    if (op->access.in_loop) {
        const intptr_t stride = (intptr_t)((uintptr_t)run - at->bounds_cache->last_seen);
        ahead = stride < LONG_STRIDE ? ahead : (uintptr_t)run + STRIDES_AHEAD * (uintptr_t)stride;
        at->bounds_cache->last_seen = (uintptr_t)run;
    }
    for (uint32_t offset = 0; offset < WARP_SIZE * at->size; offset += CACHE_LINE)
        __builtin_prefetch((const void *)(ahead + offset));
}

/* For a load or a store that may be in local memory. */
handler VARIANT(access_local);
/* For an access that misses its bounds cache: refills that and tries again, or hands the access on. */
handler VARIANT(refill_bounds_cache);
handler VARIANT(linear);

/* The macros below define NAME_handlers from the inline functions NAME_run, NAME_irregular and
 * NAME_scattered. A whole warp needs no masks, which saves a third of the instructions. */
#define ACCESS_VARIANT(name, kind, form, size, lanes, variant)                               \
    __attribute__((noinline)) HANDLER(name##_scattered_##variant)                            \
    {                                                                                        \
        const struct addresses at = read_addresses(warp, op, form, size, kind, lanes);       \
        return name##_scattered(warp, op, &at);                                              \
    }                                                                                        \
    __attribute__((noinline)) HANDLER(name##_irregular_##variant)                            \
    {                                                                                        \
        const struct addresses at = read_addresses(warp, op, form, size, kind, lanes);       \
        return hits_cache(&at) ? name##_irregular(warp, op, &at, name##_scattered_##variant) \
                               : VARIANT(refill_bounds_cache)(warp, op);                     \
    }                                                                                        \
    __attribute__((noinline)) HANDLER(name##_##variant)                                      \
    {                                                                                        \
        const struct addresses at = read_addresses(warp, op, form, size, kind, lanes);       \
        uint8_t *bytes;                                                                      \
        return LIKELY(is_run(&at, &bytes)) ? name##_run(warp, op, &at, bytes)                \
                                           : name##_irregular_##variant(warp, op);           \
    }

#define ACCESS_HANDLER(name, kind, form, size)                                        \
    ACCESS_VARIANT(name, kind, FORM_##form, size, ALL_LANES, whole_##form##_##size)   \
    ACCESS_VARIANT(name, kind, FORM_##form, size, warp->active, part_##form##_##size) \
    HANDLER(name##_##form##_##size)                                                   \
    {                                                                                 \
        const bool whole = warp->active == ALL_LANES;                                 \
        if ((kind) == INSN_LOAD && !LIKELY(!bounds_cache_of(warp, op)->gathers))      \
            return whole ? name##_scattered_whole_##form##_##size(warp, op)           \
                         : name##_scattered_part_##form##_##size(warp, op);           \
        return LIKELY(whole) ? name##_whole_##form##_##size(warp, op)                 \
                             : name##_part_##form##_##size(warp, op);                 \
    }

#define ACCESS_SIZE(name, kind, size)                                                                  \
    ACCESS_HANDLER(name, kind, SHARED, size)                                                           \
    ACCESS_HANDLER(name, kind, WIDE, size)                                                             \
    ACCESS_HANDLER(name, kind, INDEXED, size)                                                          \
    HANDLER(name##_LINEAR_##size)                                                                      \
    {                                                                                                  \
        const struct addresses at = read_addresses(warp, op + 1, FORM_INDEXED, size, kind, ALL_LANES); \
        uint8_t *bytes;                                                                                \
        return is_linear_run(warp, op, &at, &bytes) ? name##_run(warp, op + 1, &at, bytes)             \
                                                    : VARIANT(linear)(warp, op);                       \
    }

#define ACCESS_ROW(prefix)                                          \
    {                                                               \
        prefix##_1, prefix##_2, prefix##_4, prefix##_8, prefix##_16 \
    }

#define ACCESS_HANDLERS(name, kind)                                                       \
    ACCESS_SIZE(name, kind, 1)                                                            \
    ACCESS_SIZE(name, kind, 2)                                                            \
    ACCESS_SIZE(name, kind, 4)                                                            \
    ACCESS_SIZE(name, kind, 8)                                                            \
    ACCESS_SIZE(name, kind, 16)                                                           \
    const struct access_handlers VARIANT(name##_handlers) = {                             \
        {ACCESS_ROW(name##_SHARED), ACCESS_ROW(name##_WIDE), ACCESS_ROW(name##_INDEXED)}, \
        ACCESS_ROW(name##_LINEAR)};

enum { ACCESS_SIZE_COUNT = 5 };

/* By the logarithm of the size. */
struct access_handlers {
    handler *by_form[FORM_COUNT][ACCESS_SIZE_COUNT];
    handler *with_linear[ACCESS_SIZE_COUNT]; /* for the INSN_LINEAR that is fused with it */
};

extern const struct access_handlers VARIANT(load_handlers), VARIANT(store_handlers);

static inline uint32_t size_class_of(const struct insn *insn)
{
    return (uint32_t)__builtin_ctz(insn->access.size);
}

/* For a load or a store. NULL if none of them serves it. */
static inline const struct access_handlers *access_handlers_of(const struct insn *insn)
{
    /* x86 reads and writes each aligned element of a vector whole, and keeps loads and stores in order. */
#ifdef VECTOR_AVX2
    const bool vectors_are_atomic = true;
#else
    const bool vectors_are_atomic = false;
#endif
    const enum address_form form = address_form_of(insn);
    if (form == FORM_NONE || size_class_of(insn) >= ACCESS_SIZE_COUNT ||
        (is_strong(insn) && form != FORM_SHARED && !vectors_are_atomic))
        return NULL;
    return insn->kind == INSN_LOAD ? &VARIANT(load_handlers) : &VARIANT(store_handlers);
}

#endif
