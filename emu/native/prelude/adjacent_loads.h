/* Up to four loads of words that lie side by side, as a structure's members or an unrolled loop's do, are
 * made as one. */

struct adjacent_words {
    u32v rows[4 * CHUNKS];
    union offsets offsets;
    uint32_t least, greatest;
};

/* The site is that of the lowest word, and `last_cache` is the highest's. Tells no event. */
INLINE bool load_adjacent(struct access_kind kind, struct site site, const uint8_t *last_cache,
                          uint32_t count, const u32v *words, const u32v *highs, struct adjacent_words *loaded)
{
    uint8_t *const cache = site.cache, *const origin = CACHE(uint8_t *, ORIGIN);
    const uint32_t scale = kind.form == FORM_INDEXED ? CACHE(uint32_t, SCALE) : 1;
    union offsets steps, last_steps;
    if (UNLIKELY(CACHE(void *, KEY) != FIELD(void *, last_cache, CACHE_KEY) ||
                 !find_steps(kind, site, words, highs, &steps) ||
                 !find_steps(kind, SITE(site.warp, (uint8_t *)last_cache, site.op, site.lanes), words, highs,
                             &last_steps)))
        return false;
    EACH_CHUNK (i)
        loaded->offsets.chunks[i] = steps.chunks[i] * scale;
    loaded->least = kind.has_event ? greatest_of(&loaded->offsets, ~0u) : 0;
    loaded->greatest = kind.has_event || FOLLOWS_VALUES ? greatest_of(&loaded->offsets, 0) : 0;
    if (UNLIKELY(!tools_allow_lanes(KIND(kind.form, 4 * count), site, origin, loaded->offsets.lanes, 0,
                                    loaded->greatest)))
        return false;
    u32v offsets[CHUNKS];
    EACH_CHUNK (i)
        offsets[i] = loaded->offsets.chunks[i];
    gather(loaded->rows, origin, offsets, 16);
    if (kind.form != FORM_SHARED && site.lanes == ALL_LANES)
        prefetch_next_stretches(cache, &loaded->offsets);
    return true;
}

/* The site has the lowest word's cache, and this word's op. */
INLINE bool observe_adjacent(struct site site, const struct adjacent_words *loaded, uint32_t word)
{
    return HOST(site.warp)->observe_lanes((struct warp *)site.warp, site.op, site.lanes,
                                          FIELD(uint64_t, site.cache, CACHE_ADDRESS) + 4 * word,
                                          loaded->offsets.lanes, pair_of(loaded->least, loaded->greatest));
}

#define DEFINE_ADJACENT(name, kind)                                                                        \
    OUT_OF_LINE bool name(SITE_PARAMETERS, const uint8_t *last_cache, uint32_t count, const u32v *words,   \
                          const u32v *highs, struct adjacent_words *loaded)                                \
    {                                                                                                      \
        return load_adjacent(kind, SITE(warp, cache, op, lanes), last_cache, count, words, highs, loaded); \
    }
