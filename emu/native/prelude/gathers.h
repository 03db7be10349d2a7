/* Loads and stores whose lanes may have any addresses. Most keep one layout (interface.h) from warp to warp,
 * so an instruction's bounds cache remembers the last that it learnt. */

union offsets {
    u32v chunks[CHUNKS];
    uint32_t lanes[32];
};

#if FOLLOWS_VALUES
OUT_OF_LINE bool follow_lanes(struct marks *marks, const uint8_t *origin, size_t reach,
                              const uint32_t *offsets, uint32_t lanes, struct access_kind kind)
{
    if (kind.stores)
        marks_define_lanes(marks, origin, reach, offsets, lanes, kind.size);
    return kind.stores || marks_lanes_defined(marks, origin, reach, offsets, lanes, kind.size);
}
#endif

/* As tools_allow_run. No lane's offset from `bytes` is outside `least` and `greatest`. */
INLINE bool tools_allow_lanes(struct access_kind kind, struct site site, uint8_t *bytes,
                              const uint32_t *offsets, uint32_t least, uint32_t greatest)
{
    uint8_t *const cache = site.cache, *const origin = CACHE(uint8_t *, ORIGIN);
#if FOLLOWS_VALUES
    struct marks *marks = CACHE(struct marks *, MARKS);
    const size_t reach = (size_t)greatest + kind.size;
    const bool has_values = !marks || marks_all_defined_below(marks, bytes + reach);
    if (!kind.stores && !has_values && !follow_lanes(marks, bytes, reach, offsets, site.lanes, kind))
        return false;
#endif
    if (kind.has_event &&
        !HOST(site.warp)->observe_lanes((struct warp *)site.warp, site.op, site.lanes,
                                        CACHE(uint64_t, ADDRESS) + (uint64_t)(bytes - origin), offsets,
                                        pair_of(least, greatest)))
        return false;
#if FOLLOWS_VALUES
    if (kind.stores && !has_values)
        follow_lanes(marks, bytes, reach, offsets, site.lanes, kind);
#endif
    note_access(kind, site);
    return true;
}

/* Lane by lane. Every offset can be read, and four bytes at it however few are wanted. */

/* For a constant lane. Two are taken from their vector at once. Single words, read back from memory among the
 * accesses that they lead to, take up to three times as long. */
INLINE size_t offset_of_lane(const u32v *offsets, uint32_t lane)
{
    uint64_t pair = ((u64v)offsets[lane / CHUNK_LANES])[lane % CHUNK_LANES / 2];
    __asm__("" : "+r"(pair));
    return lane % 2 ? pair >> 32 : (uint32_t)pair;
}

#define EACH_OF_32(lane) _Pragma("GCC unroll 32") for (uint32_t lane = 0; lane < 32; lane++)

/* Those of every fourth lane, side by side. */
INLINE u32v quads_of_lanes(const uint8_t *bytes, const u32v *offsets, uint32_t first)
{
#define QUAD_OF_LANE(k) FIELD(const word_quad, bytes, offset_of_lane(offsets, first + (k)))
#if CHUNK_LANES == 4
    return QUAD_OF_LANE(0);
#else
    u32v quads;
#if CHUNK_LANES == 8
    __asm__("vinserti128 $1, %2, %t1, %0" : "=x"(quads) : "x"(QUAD_OF_LANE(0)), "m"(QUAD_OF_LANE(4)));
#else
    __asm__("vinserti32x4 $1, %2, %g1, %0" : "=v"(quads) : "v"(QUAD_OF_LANE(0)), "m"(QUAD_OF_LANE(4)));
    __asm__("vinserti32x4 $2, %1, %0, %0" : "+v"(quads) : "m"(QUAD_OF_LANE(8)));
    __asm__("vinserti32x4 $3, %1, %0, %0" : "+v"(quads) : "m"(QUAD_OF_LANE(12)));
#endif
    return quads;
#endif
}

INLINE void gather_quads(u32v *rows, const uint8_t *bytes, const u32v *offsets, uint32_t chunk)
{
    u32v quads[4];
    EACH_IN (k, 4)
        quads[k] = quads_of_lanes(bytes, offsets + chunk, k);
    const u32v low[] = {SHUFFLE(quads[0], quads[1], LOW_WORDS_ZIPPED),
                        SHUFFLE(quads[2], quads[3], LOW_WORDS_ZIPPED)};
    const u32v high[] = {SHUFFLE(quads[0], quads[1], HIGH_WORDS_ZIPPED),
                         SHUFFLE(quads[2], quads[3], HIGH_WORDS_ZIPPED)};
    rows[chunk] = SHUFFLE(low[0], low[1], LOW_PAIRS_ZIPPED);
    rows[CHUNKS + chunk] = SHUFFLE(low[0], low[1], HIGH_PAIRS_ZIPPED);
    rows[2 * CHUNKS + chunk] = SHUFFLE(high[0], high[1], LOW_PAIRS_ZIPPED);
    rows[3 * CHUNKS + chunk] = SHUFFLE(high[0], high[1], HIGH_PAIRS_ZIPPED);
}

/* A broadcast from memory and a blend take fewer steps than an insertion. */
#define BLEND(a, b, which) (u32v) __builtin_ia32_blendps256((f32v)(a), (f32v)(b), which)
#define BROADCAST(text, element)                            \
    ({                                                      \
        u32v all;                                           \
        __asm__(text " %1, %0" : "=x"(all) : "m"(element)); \
        all;                                                \
    })

INLINE u32v gather_words(const uint8_t *bytes, const u32v *offsets)
{
#define WORD_OF_LANE(k) FIELD(const uint32_t, bytes, offset_of_lane(offsets, k))
#if CHUNK_LANES == 8
#define TWO_FROM(k) \
    BLEND(BROADCAST("vbroadcastss", WORD_OF_LANE(k)), BROADCAST("vbroadcastss", WORD_OF_LANE(k + 1)), 0xaa)
    return BLEND(BLEND(TWO_FROM(0), TWO_FROM(2), 0xcc), BLEND(TWO_FROM(4), TWO_FROM(6), 0xcc), 0xf0);
#else
    return (u32v){BY_LANE(WORD_OF_LANE)};
#endif
}

/* For half of a chunk's lanes. */
INLINE u32v gather_pairs(const uint8_t *bytes, const u32v *offsets, uint32_t first)
{
#define PAIR_OF_LANE(k) FIELD(const uint64_t, bytes, offset_of_lane(offsets, first + (k)))
#if CHUNK_LANES == 16
    return (u32v)(u64v){FOUR_FROM(PAIR_OF_LANE, 0), FOUR_FROM(PAIR_OF_LANE, 4)};
#elif CHUNK_LANES == 8
#define TWO_PAIRS_FROM(k) \
    BLEND(BROADCAST("vbroadcastsd", PAIR_OF_LANE(k)), BROADCAST("vbroadcastsd", PAIR_OF_LANE(k + 1)), 0xcc)
    return BLEND(TWO_PAIRS_FROM(0), TWO_PAIRS_FROM(2), 0xf0);
#else
    return (u32v)(u64v){PAIR_OF_LANE(0), PAIR_OF_LANE(1)};
#endif
}

INLINE void gather(u32v *rows, const uint8_t *bytes, const u32v *offsets, uint32_t size)
{
    EACH_CHUNK (i) {
        if (size <= 4) {
            rows[i] = gather_words(bytes, offsets + i) & (UINT32_MAX >> (32 - 8 * size) % 32);
        } else if (size == 8) {
            const unaligned_chunk pairs[] = {gather_pairs(bytes, offsets + i, 0),
                                             gather_pairs(bytes, offsets + i, CHUNK_LANES / 2)};
            words_of_elements(rows, pairs, size, i);
        } else {
            gather_quads(rows, bytes, offsets, i);
        }
    }
}

INLINE void scatter(uint8_t *bytes, const u32v *offsets, const u32v *rows, uint32_t lanes, uint32_t size)
{
    const uint32_t spacing = size < 4 ? 4 : size;
    u32v zipped[4 * CHUNKS];
    if (size > 4)
        write_whole_run((uint8_t *)zipped, rows, size);
    const uint8_t *elements = (const uint8_t *)(size > 4 ? zipped : rows);
    if (lanes == ALL_LANES) {
        EACH_OF_32 (lane)
            copy_element(bytes + offset_of_lane(offsets, lane), elements + lane * spacing, size);
    } else {
        union offsets in_memory;
        EACH_CHUNK (i)
            in_memory.chunks[i] = offsets[i];
        EACH_LANE (lane, lanes)
            copy_element(bytes + in_memory.lanes[lane], elements + lane * spacing, size);
    }
}

/* With a layout */

struct match {
    const struct lane_layout *layout; /* NULL if the lanes do not have it */
    uint32_t least, high;             /* the word that its step 0 stands for, and the upper half of all */
};

INLINE struct match match_layout(struct access_kind kind, const uint8_t *cache, uint32_t lanes,
                                 const u32v *words, const u32v *highs)
{
    const struct lane_layout *layout = CACHE(const struct lane_layout *, LAYOUT);
    if (!layout || (lanes & ~layout->key.lanes))
        return (struct match){0};
    const uint32_t first = first_lane(lanes), least = ((const uint32_t *)words)[first] - layout->steps[first];
    const uint32_t high = kind.form == FORM_WIDE ? ((const uint32_t *)highs)[first] : 0;
    uint32_t wrong = 0;
    EACH_CHUNK (i) {
        const u32v apart = words[i] - ((const u32v *)layout->steps)[i];
        wrong |= lanes_differing(apart, splat(least), i);
        if (kind.form == FORM_WIDE)
            wrong |= lanes_differing(highs[i], splat(high), i);
    }
    return (struct match){wrong & lanes ? 0 : layout, least, high};
}

/* Gives where step 0 is; or NULL. */
INLINE uint8_t *reach_layout(struct access_kind kind, struct site site, struct match match, uint32_t scale)
{
    uint8_t *const cache = site.cache;
    const struct lane_layout *layout = match.layout;
    const uint32_t step = match.least - CACHE(uint32_t, LOWEST);
    uint8_t *const bytes = CACHE(uint8_t *, ORIGIN) + (size_t)step * scale;
    if (UNLIKELY((uint64_t)step + layout->last_step >= CACHE(uint32_t, STEPS) ||
                 (step & misalignment(kind)) ||
                 (kind.form == FORM_WIDE && match.high != CACHE(uint32_t, HIGH)) || !is_unfreed(kind, cache)))
        return 0;
    const bool is_regular =
        (kind.has_event || (FOLLOWS_VALUES && kind.stores)) && (layout->is_run || !layout->last_step);
    const uint32_t stride = layout->last_step ? kind.size : 0;
    if (UNLIKELY(is_regular
                     ? !tools_allow_run(kind, site, bytes - first_lane(layout->key.lanes) * stride, stride)
                     : !tools_allow_lanes(kind, site, bytes, layout->offsets, 0, layout->last_step * scale)))
        return 0;
    return not_null(bytes);
}

/* The lanes of each chunk are within one window, which is two chunks of memory, or within two in a row. */
INLINE void read_windows(u32v *rows, const uint8_t *bytes, const struct lane_layout *layout, uint32_t size,
                         uint32_t count)
{
#if CHUNK_LANES > 4
    EACH_CHUNK (i) {
        const unaligned_chunk *first = (const unaligned_chunk *)(bytes + layout->windows[i]);
        const unaligned_chunk *second = (const unaligned_chunk *)(bytes + layout->second_windows[i]);
        const u32v within = ((const u32v *)layout->within)[i];
        EACH_IN (word, (size + 3) / 4) {
            const u32v index = (within >> 2) + word;
            u32v found = pick(first[0], first[1], index);
            if (count == 2)
                found = where((u32v)(within >= 2 * CHUNK_BYTES), pick(second[0], second[1], index), found);
            rows[word * CHUNKS + i] =
                size < 4 ? found >> (within & 3) * 8 & (UINT32_MAX >> (32 - 8 * size) % 32) : found;
        }
    }
#endif
}

INLINE void prefetch_layout(struct access_kind kind, uint8_t *cache, const uint8_t *bytes,
                            const struct lane_layout *layout)
{
    enum { DISTANCE = 256 };
    if (kind.form != FORM_SHARED && layout->is_run)
        prefetch_run(kind, cache, bytes, true);
    else if (kind.form != FORM_SHARED)
        EACH_CHUNK (i)
            __builtin_prefetch(bytes + layout->windows[i] + DISTANCE);
}

INLINE void load_with_layout(u32v *rows, const uint8_t *bytes, const struct lane_layout *layout,
                             uint32_t size)
{
    if (layout->chunks_are_runs && layout->key.lanes == ALL_LANES) {
        EACH_CHUNK (i)
            read_chunk(rows, bytes + layout->runs[i], size, i);
        return;
    }
    if (CHUNK_LANES > 4 && layout->window_count == 1)
        read_windows(rows, bytes, layout, size, 1);
    else if (CHUNK_LANES > 4 && layout->window_count == 2)
        read_windows(rows, bytes, layout, size, 2);
    else
        gather(rows, bytes, (const u32v *)layout->offsets, size);
}

INLINE void store_with_layout(uint8_t *bytes, const u32v *rows, const struct lane_layout *layout,
                              uint32_t lanes, uint32_t size)
{
    if (layout->chunks_are_runs && lanes == ALL_LANES) {
        EACH_CHUNK (i)
            write_chunk(bytes + layout->runs[i], rows, size, i);
#if CHUNK_LANES > 4
    } else if (layout->chunks_are_runs && size == 4) {
        EACH_CHUNK (i)
            store_lanes(bytes + layout->runs[i] - i * CHUNK_BYTES, lanes, i, rows[i]);
#endif
    } else {
        scatter(bytes, (const u32v *)layout->offsets, rows, lanes, size);
    }
}

/* For loads from one address with several offsets, which share a match. False if they are to go one by one.
 */
INLINE bool load_matched(struct access_kind kind, struct site site, struct match match, uint32_t scale,
                         u32v *rows)
{
    if (CHUNK_LANES == 4 || UNLIKELY(!match.layout || match.layout->window_count > (kind.size > 8 ? 2 : 1)))
        return false;
    const uint8_t *bytes = reach_layout(kind, site, match, scale);
    if (UNLIKELY(!bytes))
        return false;
    if (kind.size > 8 && match.layout->window_count == 2)
        read_windows(rows, bytes, match.layout, kind.size, 2);
    else
        read_windows(rows, bytes, match.layout, kind.size, 1);
    return true;
}

/* Without a layout */

/* Gives the lanes' steps from the origin. A lane that is not running gets that of the first that is. */
INLINE bool find_steps(struct access_kind kind, struct site site, const u32v *words, const u32v *highs,
                       union offsets *steps)
{
    uint8_t *const cache = site.cache;
    u32v own[CHUNKS], own_highs[CHUNKS], greatest = {0}, wrong = {0};
    EACH_CHUNK (i) {
        own[i] = words[i];
        own_highs[i] = kind.form == FORM_WIDE ? highs[i] ^ CACHE(uint32_t, HIGH) : splat(0);
    }
    if (site.lanes != ALL_LANES) {
        const uint32_t first = ((const uint32_t *)words)[first_lane(site.lanes)];
        EACH_CHUNK (i) {
            own[i] = in_lanes(site.lanes, i, own[i], splat(first));
            own_highs[i] = in_lanes(site.lanes, i, own_highs[i], splat(0));
        }
    }
    EACH_CHUNK (i) {
        const u32v step = steps->chunks[i] = own[i] - CACHE(uint32_t, LOWEST);
        greatest = i ? max_unsigned(greatest, step) : step;
        wrong |= (step & misalignment(kind)) | (kind.form == FORM_WIDE ? own_highs[i] : splat(0));
    }
    const u32v last = splat(CACHE(uint32_t, STEPS) - 1);
    return CACHE(uint32_t, STEPS) && !any_bit((max_unsigned(greatest, last) ^ last) | wrong) &&
           is_unfreed(kind, cache);
}

#define SWAPPED_BY_8(k) ((k) ^ (8 % CHUNK_LANES))
#define SWAPPED_BY_4(k) ((k) ^ (4 % CHUNK_LANES))
#define SWAPPED_BY_2(k) ((k) ^ 2)
#define SWAPPED_BY_1(k) ((k) ^ 1)

/* With all bits `flipped`, the least. */
INLINE uint32_t greatest_of(const union offsets *offsets, uint32_t flipped)
{
    u32v a = offsets->chunks[0] ^ flipped;
    EACH_IN (i, CHUNKS - 1)
        a = max_unsigned(a, offsets->chunks[i + 1] ^ flipped);
    if (CHUNK_LANES > 8)
        a = max_unsigned(a, SHUFFLE(a, a, SWAPPED_BY_8));
    if (CHUNK_LANES > 4)
        a = max_unsigned(a, SHUFFLE(a, a, SWAPPED_BY_4));
    a = max_unsigned(a, SHUFFLE(a, a, SWAPPED_BY_2));
    return max_unsigned(a, SHUFFLE(a, a, SWAPPED_BY_1))[0] ^ flipped;
}

INLINE bool tools_allow_offsets(struct access_kind kind, struct site site, const union offsets *offsets)
{
    const uint32_t least = kind.has_event ? greatest_of(offsets, ~0u) : 0;
    const uint32_t greatest = kind.has_event || FOLLOWS_VALUES ? greatest_of(offsets, 0) : 0;
    return tools_allow_lanes(kind, site, FIELD(uint8_t *, site.cache, CACHE_ORIGIN), offsets->lanes, least,
                             greatest);
}

/* Learns a layout once a few of its lanes have kept their distances for some misses in a row. */
INLINE void note_layout(struct access_kind kind, struct site site, const union offsets *steps, uint32_t scale)
{
    enum { REPEATS = 3, COUNT_BITS = 2 };
    uint8_t *const cache = site.cache;
    const uint32_t *lanes = steps->lanes;
    const uint32_t sample = (lanes[1] + 61 * lanes[14] + 4099 * lanes[31] - 4161 * lanes[0] + site.lanes)
                            << COUNT_BITS;
    const uint32_t repeats = CACHE(uint32_t, SAMPLE) - sample;
    CACHE(uint32_t, SAMPLE) = sample + (repeats < REPEATS ? repeats + 1 : 0);
    if (UNLIKELY(repeats == REPEATS - 1))
        CACHE(const struct lane_layout *, LAYOUT) =
            HOST(site.warp)->layout_of(lanes, (struct layout_key){site.lanes, kind.size, scale, CHUNK_LANES});
}

/* Lanes that each walk a short stretch of their own, as along the rows of a sparse matrix, leave the
 * processor no pattern to follow. The next warp's stretches come after these. */
INLINE void prefetch_next_stretches(uint8_t *cache, const union offsets *offsets)
{
    enum { LONGEST_SPAN = 16 << 10, PAIR_OF_LINES = 128 };
    const uint32_t span = offsets->lanes[31] - offsets->lanes[0];
    const uintptr_t start = CACHE(uintptr_t, ORIGIN) + offsets->lanes[31], end = start + span;
    if (span > LONGEST_SPAN)
        return;
    uintptr_t next =
        CACHE(uintptr_t, LAST_SEEN) - start <= 2 * LONGEST_SPAN ? CACHE(uintptr_t, LAST_SEEN) : start;
    for (; next < end; next += PAIR_OF_LINES)
        __builtin_prefetch((const void *)next);
    CACHE(uintptr_t, LAST_SEEN) = next;
}

INLINE bool access_lanes(struct access_kind kind, struct site site, const u32v *words, const u32v *highs,
                         u32v *rows)
{
    uint8_t *const cache = site.cache, *const origin = CACHE(uint8_t *, ORIGIN);
    const uint32_t scale = kind.form == FORM_INDEXED ? CACHE(uint32_t, SCALE) : 1;
    union offsets steps, offsets;
    if (UNLIKELY(!find_steps(kind, site, words, highs, &steps)))
        return false;
    EACH_CHUNK (i)
        offsets.chunks[i] = steps.chunks[i] * scale;
    if (UNLIKELY(!tools_allow_offsets(kind, site, &offsets)))
        return false;
    if (kind.stores)
        scatter(origin, offsets.chunks, rows, site.lanes, kind.size);
    else
        gather(rows, origin, offsets.chunks, kind.size);
    if (!kind.stores && kind.form != FORM_SHARED && site.lanes == ALL_LANES)
        prefetch_next_stretches(cache, &offsets);
    note_layout(kind, site, &steps, scale);
    return true;
}

INLINE bool access_with_layout(struct access_kind kind, struct site site, const u32v *words,
                               const u32v *highs, u32v *rows)
{
    const struct match match = match_layout(kind, site.cache, site.lanes, words, highs);
    uint8_t *bytes = match.layout ? reach_layout(kind, site, match,
                                                 kind.form == FORM_INDEXED ? match.layout->key.scale : 1)
                                  : 0;
    if (!bytes)
        return false;
    prefetch_layout(kind, site.cache, bytes, match.layout);
    if (kind.stores)
        store_with_layout(bytes, rows, match.layout, site.lanes, kind.size);
    else
        load_with_layout(rows, bytes, match.layout, kind.size);
    return true;
}

/* The generator asks for those that it calls. */
#define SITE_PARAMETERS uint8_t *warp, uint8_t *cache, const struct op *op, uint32_t lanes
#define ACCESS_PARAMETERS SITE_PARAMETERS, const u32v *words, const u32v *highs, u32v *rows
#define DEFINE_ACCESS(name, kind)                                                            \
    OUT_OF_LINE bool name##_lanes(ACCESS_PARAMETERS)                                         \
    {                                                                                        \
        return access_lanes(kind, SITE(warp, cache, op, lanes), words, highs, rows);         \
    }                                                                                        \
    OUT_OF_LINE bool name(ACCESS_PARAMETERS)                                                 \
    {                                                                                        \
        return access_with_layout(kind, SITE(warp, cache, op, lanes), words, highs, rows) || \
               name##_lanes(warp, cache, op, lanes, words, highs, rows);                     \
    }

/* For large kernels, and where an event costs a call anyway. */
#define DEFINE_RUN(name, kind)                                                           \
    OUT_OF_LINE uint8_t *name(SITE_PARAMETERS, uint32_t word, bool in_loop, u32v *spare) \
    {                                                                                    \
        return reach_run(kind, SITE(warp, cache, op, lanes), word, in_loop, spare);      \
    }
#define DEFINE_ELEMENT(name, kind)                                                     \
    OUT_OF_LINE uint8_t *name(SITE_PARAMETERS, uint32_t word, uint32_t high)           \
    {                                                                                  \
        const uint32_t scale = kind.form == FORM_INDEXED ? CACHE(uint32_t, SCALE) : 1; \
        return reach_element(kind, SITE(warp, cache, op, lanes), word, high, scale);   \
    }
#define DEFINE_MATCHED(name, kind)                                                               \
    OUT_OF_LINE bool name(SITE_PARAMETERS, const struct match *match, u32v *rows)                \
    {                                                                                            \
        const uint32_t scale = kind.form == FORM_INDEXED ? CACHE(uint32_t, SCALE) : 1;           \
        const uint8_t *bytes =                                                                   \
            match->layout ? reach_layout(kind, SITE(warp, cache, op, lanes), *match, scale) : 0; \
        if (bytes)                                                                               \
            load_with_layout(rows, bytes, match->layout, kind.size);                             \
        return bytes;                                                                            \
    }
