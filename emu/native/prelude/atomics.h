/* Atomics, checked as loads of any addresses are. */

/* With no branch. Lanes that are not running update a spare word. */
INLINE void update_most_in_shared(const struct atomic *x, enum update update, uint32_t size,
                                  const u32v *offsets)
{
    uint64_t spare = 0;
    EACH_OF_32 (lane) {
        const uintptr_t own = (uintptr_t)x->bytes + offset_of_lane(offsets, lane),
                        runs = (int32_t)(x->lanes << (31 - lane)) >> 31;
        void *const target = (void *)((uintptr_t)&spare + ((own - (uintptr_t)&spare) & runs));
        uint64_t value = 0;
        __builtin_memcpy(&value, target, size);
        note_old(x, lane, size, value);
        value = updated(x, update, size, lane, value);
        __builtin_memcpy(target, &value, size);
    }
}

/* `operands` and `olds` are rows, one after another. `poll` is the op that would follow to tell the scheduler
 * what was seen, or NULL. */
INLINE bool update_lanes(struct access_kind kind, enum update update, struct site site, const u32v *words,
                         const u32v *highs, const u32v *operands, u32v *olds, const struct op *poll)
{
    uint8_t *const cache = site.cache;
    union offsets offsets;
    if (UNLIKELY(!find_steps(kind, site, words, highs, &offsets)))
        return false;
    EACH_CHUNK (i)
        offsets.chunks[i] *= kind.form == FORM_INDEXED ? CACHE(uint32_t, SCALE) : 1;
    if (UNLIKELY(!tools_allow_offsets(kind, site, &offsets)))
        return false;
    const uint32_t *const rows = (const uint32_t *)operands;
    const struct atomic x = {CACHE(uint8_t *, ORIGIN),
                             offsets.lanes,
                             {rows, rows + 32, rows + 64, rows + 96},
                             site.lanes,
                             kind.form == FORM_SHARED || !CACHE(uint32_t, IS_OUTSIDE),
                             (uint32_t *)olds};
    enum { MOST_LANES = 21 };
    if (kind.form == FORM_SHARED && __builtin_popcount(site.lanes) >= MOST_LANES)
        update_most_in_shared(&x, update, kind.size, offsets.chunks);
    else
        update_either(&x, update, kind.size);
    if (poll)
        HOST(site.warp)->note_poll((struct warp *)site.warp, poll, site.lanes,
                                   CACHE(uint64_t, ADDRESS) + offsets.lanes[first_lane(site.lanes)], x.olds);
    return true;
}

/* An addition with no result. */
INLINE bool add_in_shared(struct access_kind kind, struct site site, const u32v *words, const u32v *terms)
{
    uint8_t *const origin = FIELD(uint8_t *, site.cache, CACHE_ORIGIN);
    union offsets offsets;
    if (UNLIKELY(!find_steps(kind, site, words, 0, &offsets) || !tools_allow_offsets(kind, site, &offsets)))
        return false;
    const uint32_t *term = (const uint32_t *)terms;
    u32v other_terms = {0};
    EACH_CHUNK (i)
        other_terms |= terms[i] ^ *term;
    if (site.lanes == ALL_LANES && !any_bit(other_terms)) {
        const uint32_t same = *term;
        EACH_OF_32 (lane)
            FIELD(uint32_t, origin, offset_of_lane(offsets.chunks, lane)) += same;
    } else {
        EACH_LANE (lane, site.lanes)
            FIELD(uint32_t, origin, offsets.lanes[lane]) += term[lane];
    }
    return true;
}

#define DEFINE_ATOMIC(name, kind, update)                                                                    \
    OUT_OF_LINE bool name(SITE_PARAMETERS, const u32v *words, const u32v *highs, const u32v *operands,       \
                          u32v *olds, const struct op *poll)                                                 \
    {                                                                                                        \
        return update_lanes(kind, update, SITE(warp, cache, op, lanes), words, highs, operands, olds, poll); \
    }

#define DEFINE_ADD(name, kind)                                                   \
    OUT_OF_LINE bool name(SITE_PARAMETERS, const u32v *words, const u32v *terms) \
    {                                                                            \
        return add_in_shared(kind, SITE(warp, cache, op, lanes), words, terms);  \
    }
