/* For code that runs one lane at a time. A macro here may return false from its function, to give up. */

#define SERIAL(name)              \
    static bool name##_is_uneven; \
    INLINE bool name##_for(uint8_t *warp, uint8_t *caches, uint32_t active, bool is_uneven)

/* Two copies, since one with both ways has too few registers. They give the same results. */
#define DEFINE_SERIAL(name, has_remainder)                                           \
    OUT_OF_LINE bool name(uint8_t *warp, uint8_t *caches, uint32_t active)           \
    {                                                                                \
        return has_remainder && __atomic_load_n(&name##_is_uneven, __ATOMIC_RELAXED) \
                   ? name##_for(warp, caches, active, true)                          \
                   : name##_for(warp, caches, active, false);                        \
    }

#define WORD_OF(at, lane) ((const uint32_t *)(warp + (at)))[lane]
#define TRUTH_OF(at, lane) -(WORD(at) >> (lane)&1)

INLINE uint64_t with_word(uint64_t pair, bool is_high, uint32_t word)
{
    return is_high ? pair_of((uint32_t)pair, word) : pair_of(word, (uint32_t)(pair >> 32));
}

INLINE void commit_words(uint8_t *warp, uint32_t at, uint32_t lanes, const u32v *words)
{
    EACH_CHUNK (i)
        ROW(at)[i] = in_lanes(lanes, i, words[i], ROW(at)[i]);
}

INLINE void commit_truths(uint8_t *warp, uint32_t at, uint32_t lanes, const u32v *truths)
{
    EACH_CHUNK (i)
        WORD(at) ^= (WORD(at) ^ lanes_where(truths[i], i)) & lanes & CHUNK_MASK << CHUNK_LANES * i;
}

#define COMPARE(a, b, less, equal, greater, unordered)                       \
    (uint32_t)((less && a < b) || (equal && a == b) || (greater && a > b) || \
               (unordered && (a != a || b != b)))

/* Floating point. Which NaN a result would be is left to the vector code. */

typedef float float32_t;
typedef double float64_t;

#define REINTERPRET(from, to, value) \
    ((union {                        \
         from given;                 \
         to taken;                   \
     }){value}                       \
         .taken)
#define BITS_OF(width, number)                                  \
    ({                                                          \
        if (UNLIKELY(__builtin_isnan(number)))                  \
            return false;                                       \
        REINTERPRET(float##width##_t, uint##width##_t, number); \
    })

INLINE bool has_nan(uint32_t lanes, const u32v *singles)
{
    EACH_CHUNK (i)
        if (UNLIKELY(lanes_where(is_nan(singles[i]), i) & lanes))
            return true;
    return false;
}

INLINE float number_32(uint32_t bits) { return REINTERPRET(uint32_t, float, bits); }
INLINE double number_64(uint64_t bits) { return REINTERPRET(uint64_t, double, bits); }
INLINE float flushed(float x)
{
    return UNLIKELY(__builtin_fabsf(x) < 0x1p-126f) ? __builtin_copysignf(0, x) : x;
}

/* Loads */

/* An address that rises with each round of a loop is checked for so many at a time. */
enum { ROUNDS_AHEAD = 32 };

/* A *position* is an index, or else the distance of an address from a base. Those from 0 up to `count`
 * elements are allowed. */
struct lane_bounds {
    const uint8_t *start;    /* where position 0 leads */
    uint64_t address, count; /* the former is the generic one of `start` */
};

INLINE bool is_usable(struct access_kind kind, const uint8_t *cache)
{
    return CACHE(uint32_t, STEPS) && is_unfreed(kind, cache) &&
           (!kind.has_event || CACHE(const void *, SHORTCUT));
}

/* Other loads reach so many bytes below and above a position. Without a base, the lowest address is one. */
INLINE struct lane_bounds lane_bounds_of(struct access_kind kind, const uint8_t *cache, const uint64_t *base,
                                         uint32_t scale, uint32_t below, uint32_t above, uint32_t stride)
{
    const uintptr_t origin = CACHE(uintptr_t, ORIGIN);
    const int64_t element = misalignment(kind) + 1, first = (below + scale - 1) / scale,
                  zero = kind.form == FORM_INDEXED ? -CACHE(uint32_t, LOWEST)
                         : base                    ? *base - CACHE(uint64_t, ADDRESS)
                                                   : first;
    int64_t end = (int64_t)CACHE(uint32_t, STEPS) - (above + scale - 1) / scale;
#if FOLLOWS_VALUES
    const struct marks *marks = CACHE(const struct marks *, MARKS);
    if (marks &&
        !marks_all_defined_below(marks, (const uint8_t *)origin + (end - 1) * scale + above + kind.size))
        end = 0;
#endif
    end -= (ROUNDS_AHEAD + 1) * stride;
    struct lane_bounds bounds = {(const uint8_t *)(origin + (uint64_t)zero * scale),
                                 CACHE(uint64_t, ADDRESS) + (uint64_t)zero * scale,
                                 first <= zero && zero < end && zero % element == 0 && is_usable(kind, cache)
                                     ? (end - zero + element - 1) / element
                                     : 0};
    /* Or the compiler would work them out again for each lane. */
    __asm__("" : "+r"(bounds.start), "+r"(bounds.count));
    return bounds;
}

/* The rotation makes a misaligned position vast. */
INLINE bool is_outside(struct access_kind kind, struct lane_bounds bounds, uint64_t position)
{
    const uint64_t shift = __builtin_popcount(misalignment(kind));
    return UNLIKELY((position >> shift | position << -shift % 64) >= bounds.count);
}

/* The next lanes are likely to go on where this one ends. */
INLINE void prefetch_for_next_lanes(const uint8_t *place) { __builtin_prefetch(place + 1024); }

/* A guess for the next warp, on any worker. It is seldom written, so that they do not fight for it. */
INLINE void note_unevenness(bool *is_uneven, uint32_t lanes, const union offsets *rounds)
{
    uint32_t others = 0;
    EACH_CHUNK (i)
        others |= lanes_where((u32v)(rounds->chunks[i] != rounds->lanes[first_lane(lanes)]), i);
    const bool now = __builtin_popcount(others & lanes) > 32 / 4;
    if (UNLIKELY(now != __atomic_load_n(is_uneven, __ATOMIC_RELAXED)))
        __atomic_store_n(is_uneven, now, __ATOMIC_RELAXED);
}

/* Observers hear of loads in batches, and only by their shortcuts. */

enum { LOG_ROWS = 8 };

/* Where the first load of a group has been, as offsets from the start of its bounds. */
struct load_log {
    union offsets rows[LOG_ROWS];
    uint32_t count;
};

/* One of the group. A zeroed one ends them. */
struct logged_load {
    uint32_t cache;
    int32_t distance;
    uint32_t size;
};

INLINE bool fills_log(struct load_log *log, uint32_t offset)
{
    ((uint32_t *)log->rows)[log->count++] = offset;
    return UNLIKELY(log->count == 32 * LOG_ROWS);
}

/* Empties the log. */
OUT_OF_LINE bool tell_of_loads(uint8_t *warp, const uint8_t *caches, uint64_t address,
                               const struct logged_load *loads, struct load_log *log)
{
    for (uint32_t first = 0; first < log->count; first += 32) {
        union offsets *const row = &log->rows[first / 32];
        const uint32_t lanes = log->count - first < 32 ? (1u << (log->count - first)) - 1 : ALL_LANES;
        EACH_CHUNK (i)
            row->chunks[i] = in_lanes(lanes, i, row->chunks[i], splat(row->lanes[0]));
        const uint64_t range = pair_of(greatest_of(row, ~0u), greatest_of(row, 0));
        for (const struct logged_load *load = loads; load->size; load++)
            if (!HOST(warp)->take_shortcut(
                    FIELD(struct access_shortcut *, caches, load->cache + CACHE_SHORTCUT), lanes, load->size,
                    address + load->distance, row->lanes, range))
                return false;
    }
    log->count = 0;
    return true;
}
