/* Loads and stores in which the lanes of each chunk have one element, or consecutive ones. That is so in a
 * tile whose rows are shorter than a warp. None of these has an event. */

struct chunk_starts {
    uint32_t least, high;
    size_t above_least[CHUNKS]; /* with `least`, the words of the chunks' first lanes */
    uint64_t spread;            /* from the least word of any lane to the greatest; or IRREGULAR */
};

/* Looks at idle lanes too. */
INLINE struct chunk_starts find_chunk_starts(struct access_kind kind, const u32v *words, const u32v *highs,
                                             uint32_t stride)
{
    struct chunk_starts starts = {.least = UINT32_MAX, .high = kind.form == FORM_WIDE ? highs[0][0] : 0};
    u32v wrong = {0};
    EACH_CHUNK (i) {
        wrong |= (words[i] - lane_numbers(0) * stride) ^ words[i][0];
        if (kind.form == FORM_WIDE)
            wrong |= highs[i] ^ starts.high;
        starts.least = words[i][0] < starts.least ? words[i][0] : starts.least;
    }
    size_t greatest = 0, all_bits = 0;
    EACH_CHUNK (i) {
        all_bits |= starts.above_least[i] = words[i][0] - starts.least;
        greatest = starts.above_least[i] > greatest ? starts.above_least[i] : greatest;
    }
    const bool is_regular = !any_bit(wrong) & !(all_bits & misalignment(kind));
    starts.spread = is_regular ? (uint64_t)greatest + (CHUNK_LANES - 1) * stride : IRREGULAR;
    return starts;
}

#if FOLLOWS_VALUES
OUT_OF_LINE bool follow_chunks(struct marks *marks, const uint8_t *bytes, struct chunk_starts starts,
                               uint32_t scale, uint32_t size, bool stores)
{
    if (!stores && !marks->chunks)
        marks_advance_in_block(marks);
    for (uint32_t i = 0; i < CHUNKS; i++) {
        const uint8_t *chunk = bytes + starts.above_least[i] * scale;
        if (stores)
            marks_set(marks, chunk, size);
        else if (!marks_look_up(marks, chunk, size))
            return false;
    }
    return true;
}
#endif

/* `bytes` is where the least word leads; false if that is NULL. `are_runs` says which of the two it is. */
INLINE bool move_chunks(struct access_kind kind, uint8_t *bytes, struct chunk_starts starts, uint32_t scale,
                        bool are_runs, u32v *rows)
{
    if (!bytes)
        return false;
    EACH_CHUNK (i) {
        enum { DISTANCE = 256 };
        uint8_t *const chunk = bytes + starts.above_least[i] * scale;
        if (kind.form != FORM_SHARED && are_runs && i % (16 / CHUNK_LANES) == 0)
            __builtin_prefetch(chunk + DISTANCE);
        if (kind.stores)
            write_chunk(chunk, rows, kind.size, i);
        else if (are_runs)
            read_chunk(rows, chunk, kind.size, i);
        else
            EACH_IN (word, (kind.size + 3) / 4)
                rows[word * CHUNKS + i] = splat(kind.size < 4 ? read_element(chunk, kind.size)[0]
                                                              : ((const uint32_t *)chunk)[word]);
    }
    return true;
}

/* False if the lanes are to go one by one. */
INLINE bool access_chunks(struct access_kind kind, struct site site, struct chunk_starts starts,
                          uint32_t scale, bool are_runs, u32v *rows)
{
    uint8_t *const cache = site.cache;
    const uint32_t step = starts.least - CACHE(uint32_t, LOWEST);
    uint8_t *const bytes = CACHE(uint8_t *, ORIGIN) + (size_t)step * scale;
    if (UNLIKELY(step + starts.spread >= CACHE(uint32_t, STEPS)) || UNLIKELY(step & misalignment(kind)) ||
        UNLIKELY(kind.form == FORM_WIDE && starts.high != CACHE(uint32_t, HIGH)) ||
        UNLIKELY(!is_unfreed(kind, cache)) || UNLIKELY(kind.stores && site.lanes != ALL_LANES))
        return false;
#if FOLLOWS_VALUES
    struct marks *marks = CACHE(struct marks *, MARKS);
    if (UNLIKELY(marks && !marks_all_defined_below(marks, bytes + starts.spread * scale + kind.size)) &&
        !follow_chunks(marks, bytes, starts, scale, are_runs ? CHUNK_LANES * kind.size : kind.size,
                       kind.stores))
        return false;
#endif
    note_access(kind, site);
    return move_chunks(kind, not_null(bytes), starts, scale, are_runs, rows);
}

/* For large kernels. */
#define DEFINE_CHUNKS(name, kind)                                                                        \
    OUT_OF_LINE bool name(SITE_PARAMETERS, const struct chunk_starts *starts, bool are_runs, u32v *rows) \
    {                                                                                                    \
        const uint32_t scale = kind.form == FORM_INDEXED ? CACHE(uint32_t, SCALE) : 1;                   \
        return access_chunks(kind, SITE(warp, cache, op, lanes), *starts, scale, are_runs, rows);        \
    }
