/* Loads and stores, checked against the instruction's bounds cache as the vector handlers do. Whatever
 * fails here has had no effect, and is left to the interpreter.
 *
 * The generator defines FOLLOWS_VALUES if the init check is on, and HAS_EVENTS if any access has an event.
 */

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
    const struct native_host *host;
    const struct op *op; /* its first */
    uint32_t lanes;
};

#define KIND(...) ((struct access_kind){__VA_ARGS__})
#define SITE(cache_offset, number) ((struct site){warp, caches + (cache_offset), host, OP(number), active})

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
        !site.host->observe_run((struct warp *)site.warp, site.op, site.lanes, address, stride))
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
    if (!bytes)
        __builtin_unreachable();
    return bytes;
}

/* Far enough ahead to hide memory's latency when warp after warp streams through an array, or when one
 * strides through it. */
INLINE void prefetch_run(struct access_kind kind, uint8_t *cache, const uint8_t *run, bool in_loop)
{
    enum { DISTANCE = 1024, STRIDES_AHEAD = 8, LONG_STRIDE = 32 << 10, CACHE_LINE = 64 };
    if (kind.form == FORM_SHARED)
        return;
    const int64_t stride = in_loop ? run - CACHE(const uint8_t *, LAST_SEEN) : 0;
    if (in_loop)
        CACHE(const uint8_t *, LAST_SEEN) = run;
    const uint8_t *ahead = run + (stride < LONG_STRIDE ? DISTANCE : STRIDES_AHEAD * stride);
    EACH_IN(line, (32 * kind.size + CACHE_LINE - 1) / CACHE_LINE)
    __builtin_prefetch(ahead + line * CACHE_LINE);
}

/* The lanes access consecutive elements, and lane 0 would have this word. Gives where that would be; or NULL.
 */
INLINE uint8_t *reach_run(struct access_kind kind, struct site site, uint32_t word, bool in_loop)
{
    uint8_t *const cache = site.cache;
    const uint32_t stride = misalignment(kind) + 1, first = first_lane(site.lanes) * stride;
    const uint32_t step = word + first - CACHE(uint32_t, LOWEST);
    const uint64_t last_step = (uint64_t)step + (last_lane(site.lanes) * stride - first);
    uint8_t *const bytes = CACHE(uint8_t *, ORIGIN) + ((int64_t)step - first) * (kind.size / stride);
    if (UNLIKELY(last_step >= CACHE(uint32_t, STEPS) || (step & misalignment(kind)) ||
                 !is_unfreed(kind, cache) || !tools_allow_run(kind, site, bytes, kind.size)))
        return 0;
    if (!bytes)
        __builtin_unreachable();
    prefetch_run(kind, cache, bytes, in_loop);
    return bytes;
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
    EACH_IN(word, 2)
    {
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

/* For 32 consecutive elements. */
INLINE void read_whole_run(u32v *rows, const uint8_t *bytes, uint32_t size)
{
    EACH_CHUNK (i) {
        if (size == 1)
            rows[i] = __builtin_convertvector(((const u8v *)bytes)[i], u32v);
        else if (size == 2)
            rows[i] = __builtin_convertvector(((const u16v *)bytes)[i], u32v);
        else if (size == 4)
            rows[i] = ((const unaligned_chunk *)bytes)[i];
        else
            words_of_elements(rows, (const unaligned_chunk *)bytes + i * size / 4, size, i);
    }
}

INLINE void write_whole_run(uint8_t *bytes, const u32v *rows, uint32_t size)
{
    EACH_CHUNK (i) {
        if (size == 1)
            ((u8v *)bytes)[i] = __builtin_convertvector(rows[i], u8v);
        else if (size == 2)
            ((u16v *)bytes)[i] = __builtin_convertvector(rows[i], u16v);
        else if (size == 4)
            ((unaligned_chunk *)bytes)[i] = rows[i];
        else
            elements_of_words((unaligned_chunk *)bytes + i * size / 4, rows, size, i);
    }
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

/* Only the elements of `lanes` may be touched. Where the processor cannot mask, they go through `spare`. */
INLINE void read_run(u32v *rows, const uint8_t *bytes, uint32_t lanes, uint32_t size, u32v *spare)
{
#if CHUNK_LANES == 16
    if (size == 4) {
        EACH_CHUNK (i)
            rows[i] = load_lanes(bytes, lanes, i);
        return;
    }
#endif
    if (UNLIKELY(lanes != ALL_LANES)) {
        copy_elements((uint8_t *)spare, bytes, lanes, size);
        bytes = (const uint8_t *)spare;
    }
    read_whole_run(rows, bytes, size);
}

INLINE void write_run(const u32v *rows, uint8_t *bytes, uint32_t lanes, uint32_t size, u32v *spare)
{
#if CHUNK_LANES == 16
    if (size == 4) {
        EACH_CHUNK (i)
            store_lanes(bytes, lanes, i, rows[i]);
        return;
    }
#endif
    write_whole_run(LIKELY(lanes == ALL_LANES) ? bytes : (uint8_t *)spare, rows, size);
    if (UNLIKELY(lanes != ALL_LANES))
        copy_elements(bytes, (const uint8_t *)spare, lanes, size);
}

/* Lanes with any addresses */

union offsets {
    u32v chunks[CHUNKS];
    uint32_t lanes[32];
};

enum pattern { REFUSED, RUN, SAME_ELEMENT, SCATTERED };

/* Gives the lanes' offsets from the origin. A lane that is not running gets that of the first that is. */
INLINE enum pattern find_offsets(struct access_kind kind, struct site site, const u32v *words,
                                 const u32v *highs, union offsets *offsets, uint32_t *first_offset)
{
    uint8_t *const cache = site.cache;
    const uint32_t first = first_lane(site.lanes), lowest = CACHE(uint32_t, LOWEST);
    const uint32_t scale = kind.form == FORM_INDEXED ? CACHE(uint32_t, SCALE) : 1;
    const uint32_t first_step = ((const uint32_t *)words)[first] - lowest;
    *first_offset = first_step * scale;
    u32v greatest = {0}, wrong = {0}, off_run = {0}, apart = {0};
    EACH_CHUNK (i) {
        const u32v step = in_lanes(site.lanes, i, words[i] - lowest, splat(first_step));
        offsets->chunks[i] = step * scale;
        greatest = i ? max_unsigned(greatest, step) : step;
        wrong |= step & misalignment(kind);
        if (kind.form == FORM_WIDE)
            wrong |= in_lanes(site.lanes, i, highs[i] ^ CACHE(uint32_t, HIGH), splat(0));
        const u32v distance = offsets->chunks[i] - *first_offset;
        apart |= distance;
        off_run |= distance ^ lane_numbers(i) * kind.size;
    }
    if (lanes_where((u32v)(greatest >= CACHE(uint32_t, STEPS)) | (u32v)(wrong != 0), 0) ||
        !is_unfreed(kind, cache))
        return REFUSED;
    return !lanes_where((u32v)(off_run != 0), 0) ? RUN
           : !lanes_where((u32v)(apart != 0), 0) ? SAME_ELEMENT
                                                 : SCATTERED;
}

#define SWAPPED_BY_8(k) ((k) ^ (8 % CHUNK_LANES))
#define SWAPPED_BY_4(k) ((k) ^ (4 % CHUNK_LANES))
#define SWAPPED_BY_2(k) ((k) ^ 2)
#define SWAPPED_BY_1(k) ((k) ^ 1)

INLINE uint32_t greatest_of(const union offsets *offsets, uint32_t flipped)
{
    u32v a = offsets->chunks[0] ^ flipped;
    EACH_IN(i, CHUNKS - 1)
    a = max_unsigned(a, offsets->chunks[i + 1] ^ flipped);
    if (CHUNK_LANES > 8)
        a = max_unsigned(a, SHUFFLE(a, a, SWAPPED_BY_8));
    if (CHUNK_LANES > 4)
        a = max_unsigned(a, SHUFFLE(a, a, SWAPPED_BY_4));
    a = max_unsigned(a, SHUFFLE(a, a, SWAPPED_BY_2));
    return max_unsigned(a, SHUFFLE(a, a, SWAPPED_BY_1))[0] ^ flipped;
}

INLINE bool tools_allow(struct access_kind kind, struct site site, enum pattern pattern,
                        const union offsets *offsets, uint32_t first_offset)
{
    uint8_t *const cache = site.cache, *const origin = CACHE(uint8_t *, ORIGIN);
    if ((FOLLOWS_VALUES || kind.has_event) && pattern != SCATTERED)
        return tools_allow_run(kind, site, origin + first_offset, pattern == RUN ? kind.size : 0);
    const uint32_t greatest = FOLLOWS_VALUES || kind.has_event ? greatest_of(offsets, 0) : 0;
#if FOLLOWS_VALUES
    struct marks *marks = CACHE(struct marks *, MARKS);
    const size_t reach = (size_t)greatest + kind.size;
    if (!kind.stores && !marks_lanes_defined(marks, origin, reach, offsets->lanes, site.lanes, kind.size))
        return false;
#endif
    if (kind.has_event &&
        !site.host->observe_lanes((struct warp *)site.warp, site.op, site.lanes, CACHE(uint64_t, ADDRESS),
                                  offsets->lanes, pair_of(greatest_of(offsets, ~0u), greatest)))
        return false;
#if FOLLOWS_VALUES
    if (kind.stores)
        marks_define_lanes(marks, origin, reach, offsets->lanes, site.lanes, kind.size);
#endif
    note_access(kind, site);
    return true;
}

/* Single lanes are cheaper to load than to extract from a register, which compilers would do. */
INLINE void read_from_memory(union offsets *offsets) { __asm__("" : "+m"(*offsets)); }

/* Four bytes for each lane, however few it wants. */
INLINE u32v gather_chunk(const uint8_t *origin, const uint32_t *offsets)
{
#define WORD_OF_LANE(k) FIELD(const uint32_t, origin, offsets[k])
    return (u32v){BY_LANE(WORD_OF_LANE)};
}

/* The lanes of a chunk often stay within two chunks of memory, and then a permutation serves them. */
INLINE bool gather_neighbours(u32v *row, const uint8_t *origin, const union offsets *offsets, uint32_t size)
{
#if CHUNK_LANES > 4
    u32v within[CHUNKS], any = {0};
    EACH_CHUNK (i)
        any |= within[i] = offsets->chunks[i] - (offsets->chunks[i][0] & -CHUNK_BYTES);
    if (lanes_where((u32v)(any >= 2 * CHUNK_BYTES), 0))
        return false;
    EACH_CHUNK (i) {
        const unaligned_chunk *window =
            (const unaligned_chunk *)(origin + (offsets->chunks[i][0] & -CHUNK_BYTES));
        row[i] = pick(window[0], window[1], within[i] >> 2);
        if (size < 4)
            row[i] = row[i] >> (within[i] & 3) * 8 & (UINT32_MAX >> (32 - 8 * size));
    }
    return true;
#else
    return false;
#endif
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

INLINE bool load_any(struct access_kind kind, struct site site, const u32v *words, const u32v *highs,
                     u32v *rows)
{
    uint8_t *const cache = site.cache;
    const uint32_t size = kind.size;
    union offsets offsets;
    uint32_t first_offset;
    const enum pattern pattern = find_offsets(kind, site, words, highs, &offsets, &first_offset);
    if (UNLIKELY(pattern == REFUSED || !tools_allow(kind, site, pattern, &offsets, first_offset)))
        return false;
    const uint8_t *origin = CACHE(const uint8_t *, ORIGIN), *first = origin + first_offset;
    if (pattern == RUN) {
        prefetch_run(kind, cache, first, true);
        read_whole_run(rows, first, size);
        return true;
    }
    if (pattern == SAME_ELEMENT) {
        const word_quad element = read_element(first, size);
        EACH_IN(k, (size + 3) / 4 * CHUNKS)
        rows[k] = splat(element[k / CHUNKS]);
        return true;
    }
    if (size <= 4 && gather_neighbours(rows, origin, &offsets, size))
        return true;
    read_from_memory(&offsets);
    if (size <= 4) {
        EACH_CHUNK (i)
            rows[i] =
                gather_chunk(origin, &offsets.lanes[i * CHUNK_LANES]) & (UINT32_MAX >> (32 - 8 * size) % 32);
    } else {
        u32v elements[4 * CHUNKS];
        _Pragma("GCC unroll 8") for (uint32_t lane = 0; lane < 32; lane++)
            copy_element((uint8_t *)elements + lane * size, origin + offsets.lanes[lane], size);
        read_whole_run(rows, (const uint8_t *)elements, size);
    }
    if (kind.form != FORM_SHARED && site.lanes == ALL_LANES)
        prefetch_next_stretches(cache, &offsets);
    return true;
}

INLINE bool store_any(struct access_kind kind, struct site site, const u32v *words, const u32v *highs,
                      const u32v *rows)
{
    uint8_t *const cache = site.cache;
    const uint32_t size = kind.size, spacing = size < 4 ? 4 : size;
    union offsets offsets;
    uint32_t first_offset;
    const enum pattern pattern = find_offsets(kind, site, words, highs, &offsets, &first_offset);
    if (UNLIKELY(pattern == REFUSED || !tools_allow(kind, site, pattern, &offsets, first_offset)))
        return false;
    uint8_t *origin = CACHE(uint8_t *, ORIGIN);
    if (pattern == RUN) {
        prefetch_run(kind, cache, origin + first_offset, true);
        write_whole_run(origin + first_offset, rows, size);
        return true;
    }
    u32v zipped[4 * CHUNKS];
    if (size > 4)
        write_whole_run((uint8_t *)zipped, rows, size);
    const uint8_t *elements = (const uint8_t *)(size > 4 ? zipped : rows);
    /* As when a block is 8 or 16 threads wide. */
    u32v off_run = {0};
    EACH_CHUNK (i)
        off_run |= (offsets.chunks[i] - offsets.chunks[i][0]) ^ lane_numbers(0) * size;
    if (size >= 4 && site.lanes == ALL_LANES && !lanes_where((u32v)(off_run != 0), 0)) {
        EACH_IN(k, size / 4 * CHUNKS)
        ((unaligned_chunk *)(origin + offsets.chunks[k * 4 / size][0]))[k % (spacing / 4)] =
            ((const u32v *)elements)[k];
        return true;
    }
    read_from_memory(&offsets);
    if (site.lanes == ALL_LANES) {
        _Pragma("GCC unroll 8") for (uint32_t lane = 0; lane < 32; lane++)
            copy_element(origin + offsets.lanes[lane], elements + lane * spacing, size);
    } else {
        EACH_LANE (lane, site.lanes)
            copy_element(origin + offsets.lanes[lane], elements + lane * spacing, size);
    }
    return true;
}

/* The generator asks for those that it calls. */
#define DEFINE_ACCESS(name, function, kind)                                                         \
    OUT_OF_LINE bool name(uint8_t *warp, uint8_t *cache, uint32_t lanes, const u32v *words,         \
                          const u32v *highs, u32v *rows EVENT_PARAMETERS)                           \
    {                                                                                               \
        return function(kind, (struct site){warp, cache, EVENT_FIELDS, lanes}, words, highs, rows); \
    }

#if HAS_EVENTS
#define EVENT_PARAMETERS , const struct native_host *host, const struct op *op
#define EVENT_FIELDS host, op
#define EVENT_ARGUMENTS(number) , host, OP(number)
#else
#define EVENT_PARAMETERS
#define EVENT_FIELDS 0, 0
#define EVENT_ARGUMENTS(number)
#endif
