/* Loads and stores, checked against the instruction's bounds cache as the vector handlers do. Whatever
 * fails here has had no effect, and is left to the interpreter.
 *
 * The generator defines FOLLOWS_VALUES as whether the init check is on. */

#define CACHE(type, field) FIELD(type, cache, CACHE_##field)
#define EACH_LANE(lane, mask) \
    for (uint32_t rest_ = (mask), lane; rest_ && (lane = first_lane(rest_), true); rest_ &= rest_ - 1)

typedef uint32_t word_quad __attribute__((vector_size(16), aligned(1)));

/* How an instruction gives its addresses. An index counts elements, and the others bytes. */
enum address_form { FORM_SHARED, FORM_WIDE, FORM_INDEXED };

/* The same for every instruction of one kind, size and form. */
struct access_kind {
    enum address_form form;
    uint32_t size;
    bool stores, has_event;
};

/* One execution of an instruction. */
struct site {
    uint8_t *warp, *cache;
    const struct op *op; /* its first */
    uint32_t lanes;
};

#define KIND(...) ((struct access_kind){__VA_ARGS__})
#define SITE(...) ((struct site){__VA_ARGS__})

/* So that the compiler drops its caller's test. */
INLINE uint8_t *not_null(uint8_t *bytes)
{
    if (!bytes)
        __builtin_unreachable();
    return bytes;
}

INLINE bool is_unfreed(struct access_kind kind, const uint8_t *cache)
{
    return kind.form == FORM_SHARED || *CACHE(const volatile uint64_t *, KEY);
}

INLINE uint32_t misalignment(struct access_kind kind)
{
    return kind.form == FORM_INDEXED ? 0 : kind.size - 1;
}

/* For the proof that a spin can never end. */
INLINE void note_access(struct access_kind kind, struct site site)
{
    uint8_t *const warp = site.warp, *const cache = site.cache;
    if (kind.stores && kind.form != FORM_SHARED)
        FIELD(uint64_t, BLOCK, BLOCK_OUTSIDE_EVENTS) += CACHE(uint32_t, IS_OUTSIDE);
}

INLINE void end_access(uint8_t *warp)
{
    uint32_t *const lock = FIELD(uint32_t *, BLOCK, BLOCK_ACCESS_LOCK);
    if (lock) {
        __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
        FIELD(uint32_t *, BLOCK, BLOCK_ACCESS_LOCK) = 0;
    }
}

#if FOLLOWS_VALUES
/* For the marks of eight words of a row: `mark` in the byte of each lane that runs. */
INLINE uint64_t marks_of_lanes(uint32_t lanes, uint32_t part, uint32_t mark)
{
    const uint64_t ones = 0x0101010101010101u;
    if (LIKELY(lanes == ALL_LANES))
        return ones * mark;
    return ((((lanes >> 8 * part & 0xff) * ones & 0x8040201008040201u) + 0x7f * ones) >> 7 & ones) * mark;
}

INLINE eight_marks *marks_of_row(uint8_t *warp, uint32_t at)
{
    return (eight_marks *)mark_of(FIELD(const struct marks *, warp, WARP_MARKS), warp + at);
}

OUT_OF_LINE bool rows_are_defined(uint8_t *warp, uint32_t at, uint32_t count, uint32_t lanes, uint32_t mark)
{
    const eight_marks *marks = marks_of_row(warp, at);
    uint64_t missing = 0;
    for (uint32_t row = 0; row < count; row++)
        EACH_IN (part, 4)
            missing |= marks_of_lanes(lanes, part, mark) & ~*marks++;
    return !missing;
}

OUT_OF_LINE void define_rows(uint8_t *warp, uint32_t at, uint32_t count, uint32_t lanes, uint32_t mark)
{
    eight_marks *marks = marks_of_row(warp, at);
    for (uint32_t row = 0; row < count; row++)
        EACH_IN (part, 4)
            *marks++ |= marks_of_lanes(lanes, part, mark);
}

OUT_OF_LINE bool run_is_defined(const struct marks *marks, const uint8_t *bytes, uint32_t lanes, size_t size)
{
    return marks_run_defined(marks, bytes, lanes, size);
}

OUT_OF_LINE void define_run(const struct marks *marks, const uint8_t *bytes, uint32_t lanes, size_t size)
{
    marks_define_run(marks, bytes, lanes, size);
}
#endif

/* The tools' part in an access whose lanes are `stride` apart: 0, or its size. Lane 0 would have `bytes`. */
INLINE bool tools_allow_run(struct access_kind kind, struct site site, uint8_t *bytes, uint32_t stride)
{
    uint8_t *const cache = site.cache;
#if FOLLOWS_VALUES
    const struct marks *marks = CACHE(const struct marks *, MARKS);
    const bool has_values = !marks || marks_all_defined_below(marks, bytes + 31 * stride + kind.size);
    if (!kind.stores && !has_values && !run_is_defined(marks, bytes, stride ? site.lanes : 1, kind.size))
        return false;
#endif
    const uint64_t address = CACHE(uint64_t, ADDRESS) + (uint64_t)(bytes - CACHE(uint8_t *, ORIGIN));
    if (kind.has_event &&
        !HOST(site.warp)->observe_run((struct warp *)site.warp, site.op, site.lanes, address, stride))
        return false;
#if FOLLOWS_VALUES
    if (kind.stores && !has_values)
        define_run(marks, bytes, stride ? site.lanes : 1, kind.size);
#endif
    note_access(kind, site);
    return true;
}

/* All lanes access one element. `high` counts for FORM_WIDE only. NULL if they may not. */
INLINE uint8_t *reach_element(struct access_kind kind, struct site site, uint32_t word, uint32_t high,
                              uint32_t scale)
{
    uint8_t *const cache = site.cache;
    const uint32_t step = word - CACHE(uint32_t, LOWEST);
    uint8_t *const bytes = CACHE(uint8_t *, ORIGIN) + (size_t)step * scale;
    if (UNLIKELY(step >= CACHE(uint32_t, STEPS) || (step & misalignment(kind)) ||
                 (kind.form == FORM_WIDE && high != CACHE(uint32_t, HIGH)) || !is_unfreed(kind, cache) ||
                 !tools_allow_run(kind, site, bytes, 0)))
        return 0;
    return not_null(bytes);
}

/* Far enough ahead to hide memory's latency when warp after warp streams through an array, or when one
 * strides through it. */
INLINE void prefetch_run(struct access_kind kind, uint8_t *cache, const uint8_t *run, bool in_loop)
{
    enum { DISTANCE = 1024, NEXT_WARPS = 256, STRIDES_AHEAD = 3, LONG_STRIDE = 32 << 10, CACHE_LINE = 64 };
    if (kind.form == FORM_SHARED)
        return;
    const int64_t stride = in_loop ? run - CACHE(const uint8_t *, LAST_SEEN) : 0;
    if (in_loop)
        CACHE(const uint8_t *, LAST_SEEN) = run;
    const bool is_long = stride >= LONG_STRIDE;
    EACH_IN (line, (32 * kind.size + CACHE_LINE - 1) / CACHE_LINE) {
        __builtin_prefetch(run + (is_long ? NEXT_WARPS : DISTANCE) + line * CACHE_LINE);
        if (is_long)
            __builtin_prefetch(run + STRIDES_AHEAD * stride + line * CACHE_LINE);
    }
}

/* The lanes access consecutive elements, and lane 0 would have this word. Gives where that would be; or NULL,
 * also if an idle lane would be out of bounds. */
INLINE uint8_t *reach_whole_run(struct access_kind kind, struct site site, uint32_t word, bool in_loop)
{
    uint8_t *const cache = site.cache;
    const uint32_t step = word - CACHE(uint32_t, LOWEST);
    uint8_t *const bytes = CACHE(uint8_t *, ORIGIN) + (size_t)step * (kind.size / (misalignment(kind) + 1));
    if (UNLIKELY(step >= CACHE(uint32_t, RUN_STEPS)) || UNLIKELY(step & misalignment(kind)) ||
        UNLIKELY(!is_unfreed(kind, cache)) || UNLIKELY(!tools_allow_run(kind, site, bytes, kind.size)))
        return 0;
    prefetch_run(kind, cache, bytes, in_loop);
    return not_null(bytes);
}

/* One check for several loads of one address with different offsets, none of which has an event. */

#define IRREGULAR (1ull << 32) /* a spread that no check allows */

#if FOLLOWS_VALUES
OUT_OF_LINE bool range_is_defined(struct marks *marks, const uint8_t *from, const uint8_t *end)
{
    enum { WORTH_LOOKING_UP = 8 << 10 };
    if (!marks->chunks)
        marks_advance_in_block(marks);
    return marks_all_defined_below(marks, end) ||
           (end - from <= WORTH_LOOKING_UP && marks_look_up(marks, from, end - from));
}
#endif

/* The cache is the first load's, and the others reach so many bytes below and above that. Gives where `word`
 * leads for the first; or NULL, if they are to be checked one by one. */
INLINE uint8_t *reach_group(struct access_kind kind, uint8_t *cache, uint32_t word, uint32_t high,
                            uint64_t spread, uint32_t scale, uint32_t below, uint32_t above)
{
    const uint32_t step = word - CACHE(uint32_t, LOWEST);
    uint8_t *const bytes = CACHE(uint8_t *, ORIGIN) + (size_t)step * scale;
    if (UNLIKELY(step < (below + scale - 1) / scale) ||
        UNLIKELY(step + spread + (above + scale - 1) / scale >= CACHE(uint32_t, STEPS)) ||
        UNLIKELY(step & misalignment(kind)) ||
        UNLIKELY(kind.form == FORM_WIDE && high != CACHE(uint32_t, HIGH)) ||
        UNLIKELY(!is_unfreed(kind, cache)))
        return 0;
#if FOLLOWS_VALUES
    struct marks *marks = CACHE(struct marks *, MARKS);
    const uint8_t *end = bytes + spread * scale + above + kind.size;
    if (UNLIKELY(marks && !marks_all_defined_below(marks, end)) &&
        !range_is_defined(marks, bytes - below, end))
        return 0;
#endif
    return not_null(bytes);
}

#define IN_GROUP(group, distance) (LIKELY(group) ? not_null((group) + (distance)) : 0)

INLINE uint8_t *prefetched(struct access_kind kind, uint8_t *cache, uint8_t *run, bool in_loop)
{
    if (run)
        prefetch_run(kind, cache, run, in_loop);
    return run;
}

/* Elements as they lie in memory, and the rows that hold their words. */

INLINE void words_of_elements(u32v *rows, const unaligned_chunk *elements, uint32_t size, uint32_t chunk)
{
    if (size == 8) {
        rows[chunk] = evens(elements[0], elements[1]);
        rows[CHUNKS + chunk] = odds(elements[0], elements[1]);
        return;
    }
    const u32v early[] = {evens(elements[0], elements[1]), odds(elements[0], elements[1])};
    const u32v late[] = {evens(elements[2], elements[3]), odds(elements[2], elements[3])};
    EACH_IN (word, 2) {
        rows[word * CHUNKS + chunk] = evens(early[word], late[word]);
        rows[(word + 2) * CHUNKS + chunk] = odds(early[word], late[word]);
    }
}

INLINE void elements_of_words(unaligned_chunk *elements, const u32v *rows, uint32_t size, uint32_t chunk)
{
    const u32v a = rows[chunk], b = rows[CHUNKS + chunk];
    if (size == 8) {
        elements[0] = zip_first(a, b);
        elements[1] = zip_second(a, b);
        return;
    }
    const u32v c = rows[2 * CHUNKS + chunk], d = rows[3 * CHUNKS + chunk];
    elements[0] = zip_first(zip_first(a, c), zip_first(b, d));
    elements[1] = zip_second(zip_first(a, c), zip_first(b, d));
    elements[2] = zip_first(zip_second(a, c), zip_second(b, d));
    elements[3] = zip_second(zip_second(a, c), zip_second(b, d));
}

/* In one piece, as on a card. */
INLINE void copy_element(void *to, const void *from, uint32_t size)
{
    if (size == 16)
        *(word_quad *)to = *(const word_quad *)from;
    else
        __builtin_memcpy(to, from, size);
}

/* For a chunk of consecutive elements, and for 32. */
INLINE void read_chunk(u32v *rows, const uint8_t *bytes, uint32_t size, uint32_t chunk)
{
    if (size < 4)
        rows[chunk] = widen_elements(bytes, size);
    else if (size == 4)
        rows[chunk] = *(const unaligned_chunk *)bytes;
    else
        words_of_elements(rows, (const unaligned_chunk *)bytes, size, chunk);
}

INLINE void read_whole_run(u32v *rows, const uint8_t *bytes, uint32_t size)
{
    EACH_CHUNK (i)
        read_chunk(rows, bytes + i * CHUNK_LANES * size, size, i);
}

INLINE void write_chunk(uint8_t *bytes, const u32v *rows, uint32_t size, uint32_t chunk)
{
    if (size < 4)
        narrow_elements(bytes, rows[chunk], size);
    else if (size == 4)
        *(unaligned_chunk *)bytes = rows[chunk];
    else
        elements_of_words((unaligned_chunk *)bytes, rows, size, chunk);
}

INLINE void write_whole_run(uint8_t *bytes, const u32v *rows, uint32_t size)
{
    EACH_CHUNK (i)
        write_chunk(bytes + i * CHUNK_LANES * size, rows, size, i);
}

INLINE word_quad read_element(const uint8_t *bytes, uint32_t size)
{
    if (size == 16)
        return *(const word_quad *)bytes;
    const uint64_t bits = size == 8   ? *(const uint64_t *)bytes
                          : size == 4 ? *(const uint32_t *)bytes
                          : size == 2 ? *(const uint16_t *)bytes
                                      : *bytes;
    return (word_quad){(uint32_t)bits, (uint32_t)(bits >> 32)};
}

INLINE void write_element(uint8_t *bytes, const u32v *rows, uint32_t lane, uint32_t size)
{
    const uint32_t *words = (const uint32_t *)rows + lane;
    if (size == 16)
        *(word_quad *)bytes = (word_quad){words[0], words[32], words[64], words[96]};
    else if (size == 8)
        *(uint64_t *)bytes = pair_of(words[0], words[32]);
    else
        __builtin_memcpy(bytes, words, size);
}

OUT_OF_LINE void copy_elements(uint8_t *to, const uint8_t *from, uint32_t lanes, uint32_t size)
{
    EACH_LANE (lane, lanes) {
        const uint32_t at = lane * size;
        if (size == 16)
            copy_element(to + at, from + at, 16);
        else if (size == 8)
            copy_element(to + at, from + at, 8);
        else if (size == 4)
            copy_element(to + at, from + at, 4);
        else if (size == 2)
            copy_element(to + at, from + at, 2);
        else
            to[at] = from[at];
    }
}

/* As reach_whole_run, whatever idle lanes would do. A load may then have to read a copy, in `spare`. */
INLINE uint8_t *reach_run(struct access_kind kind, struct site site, uint32_t word, bool in_loop, u32v *spare)
{
    uint8_t *const cache = site.cache;
    if (word - CACHE(uint32_t, LOWEST) < CACHE(uint32_t, RUN_STEPS))
        return reach_whole_run(kind, site, word, in_loop);
    const uint32_t stride = misalignment(kind) + 1, first = first_lane(site.lanes) * stride;
    const uint32_t step = word + first - CACHE(uint32_t, LOWEST);
    const uint64_t last_step = (uint64_t)step + (last_lane(site.lanes) * stride - first);
    uint8_t *const bytes = CACHE(uint8_t *, ORIGIN) + ((int64_t)step - first) * (kind.size / stride);
    if (last_step >= CACHE(uint32_t, STEPS) || (step & misalignment(kind)) || !is_unfreed(kind, cache) ||
        !tools_allow_run(kind, site, bytes, kind.size))
        return 0;
    if (kind.stores)
        return bytes;
    copy_elements((uint8_t *)spare, bytes, site.lanes, kind.size);
    return (uint8_t *)spare;
}

/* Only the elements of `lanes` may be touched. Where the processor cannot mask, they go through `spare`. */
INLINE void write_run(const u32v *rows, uint8_t *bytes, uint32_t lanes, uint32_t size, u32v *spare)
{
#if CHUNK_LANES > 4
    if (size == 4 && (CHUNK_LANES == 16 || UNLIKELY(lanes != ALL_LANES))) {
        EACH_CHUNK (i)
            store_lanes(bytes, lanes, i, rows[i]);
        return;
    }
#endif
    write_whole_run(LIKELY(lanes == ALL_LANES) ? bytes : (uint8_t *)spare, rows, size);
    if (UNLIKELY(lanes != ALL_LANES))
        copy_elements(bytes, (const uint8_t *)spare, lanes, size);
}
