/* Loads and stores whose addresses may vary in any way. They go by chunks if their shape there promises that,
 * together with the loads of adjacent words, or else by their layout. */
#include "emu/native/access_site.h"

struct name rows_of_highs(struct generator *g, const struct access_site *site)
{
    return site->form == FORM_WIDE ? rows_of(g, &site->insn->sources[SOURCE_HIGH], 1) : name_printf("0");
}

/* The call that serves any addresses, unless `first_try` has. Gives the rows that a load is then in. */
static struct name call_for_any(struct generator *g, const struct access_site *site, const char *first_try)
{
    const struct name words = rows_of(g, &site->word, 1), highs = rows_of_highs(g, site);
    const struct name rows = site->stores ? rows_of(g, &site->insn->sources[SOURCE_DATA], site->words)
                                          : name_printf("(spare + %u * CHUNKS)", g->spare_rows);
    emit(g, "u32v *const moved%u = %s;\n", ++g->names, rows.text);
    const struct name moved = name_printf("moved%u", g->names);
    struct text refusal = {0};
    if (first_try)
        text_printf(&refusal, "!%s, %s) && ", first_try, moved.text);
    emit_side_exit(g, "%s!%s(%s, %s, %s, %s)", text_string(&refusal), helper_for(g, site, "ACCESS").text,
                   site->arguments.text, words.text, highs.text, moved.text);
    text_free(&refusal);
    return moved;
}

/* Each try is a call that lacks only its last argument, the rows; or is empty. The first is in line. */
static void access_with_tries(struct generator *g, const struct access_site *site, struct text *first_try,
                              struct text *second_try)
{
    if (first_try->length) {
        /* What is first made within the braces would be out of scope after them. */
        vector_of(g, site->word);
        vector_of(g, site->insn->sources[SOURCE_HIGH]);
        const struct name rows = declare_rows(g, site);
        emit(g, "if (UNLIKELY(!%s, %s))) {\n", first_try->chars, rows.text);
        const struct name moved = call_for_any(g, site, second_try->chars);
        if (!site->stores)
            emit(g, "EACH_IN(k, %u * CHUNKS) %s[k] = %s[k];\n", site->words, rows.text, moved.text);
        emit(g, "}\n");
        define_loaded(g, rows);
    } else {
        define_loaded(g, call_for_any(g, site, second_try->chars));
    }
    text_free(first_try);
    text_free(second_try);
}

static struct name array_of(struct generator *g, const struct value *value)
{
    const struct name vector = vector_of(g, value), array = name_printf("rows%u", ++g->names);
    emit(g, "const u32v %s[] = {", array.text);
    emit_chunks(g, "%s, ", vector.text);
    emit(g, "};\n");
    return array;
}

static void access_chunks(struct generator *g, const struct access_site *site, uint32_t stride)
{
    const struct shared_work *earlier = work_for(g, g->step, SHARES_CHUNK_STARTS);
    const uint32_t starts = earlier ? earlier->name : share_work(g, site, SHARES_CHUNK_STARTS);
    if (!earlier) {
        const struct name words = array_of(g, site->word),
                          highs = array_of(g, site->insn->sources[SOURCE_HIGH]);
        emit(g, "const struct chunk_starts c%u = find_chunk_starts(%s, %s, %s, %u), kept%u = c%u;\n", starts,
             site->kind.text, words.text, highs.text, stride, starts, starts);
    }
    const uint32_t scale = access_scale_of(site->insn);
    const struct name grouped =
        place_in_group(g, site, name_printf("c%u.least", starts), name_printf("c%u.high", starts),
                       name_printf("c%u.spread", starts));
    struct text in_line = {0}, call = {0};
    if (*grouped.text)
        text_printf(&in_line, "move_chunks(%s, %s, c%u, %u, %d", site->kind.text, grouped.text, starts, scale,
                    stride != 0);
    else if (site->is_inline)
        text_printf(&in_line, "access_chunks(%s, SITE(%s), c%u, %u, %d", site->kind.text,
                    site->arguments.text, starts, scale, stride != 0);
    if (*grouped.text || !site->is_inline)
        text_printf(&call, "%s(%s, &kept%u, %d", helper_for(g, site, "CHUNKS").text, site->arguments.text,
                    starts, stride != 0);
    access_with_tries(g, site, &in_line, &call);
}

/* Loads beside each other have one layout, which is matched once. */
static void load_matched(struct generator *g, const struct access_site *site)
{
    const struct shared_work *earlier = work_for(g, g->step, SHARES_MATCH);
    const uint32_t match = earlier ? earlier->name : share_work(g, site, SHARES_MATCH);
    if (!earlier) {
        const struct name words = rows_of(g, &site->word, 1), highs = rows_of_highs(g, site);
        emit(g, "const struct match m%u = match_layout(%s, caches + %u, active, %s, %s);\n", match,
             site->kind.text, site->cache, words.text, highs.text);
    }
    struct text in_line = {0}, call = {0};
    if (site->is_inline)
        text_printf(&in_line, "load_matched(%s, SITE(%s), m%u, %u", site->kind.text, site->arguments.text,
                    match, access_scale_of(site->insn));
    else
        text_printf(&call, "%s(%s, &m%u", helper_for(g, site, "MATCHED").text, site->arguments.text, match);
    access_with_tries(g, site, &in_line, &call);
}

enum { MOST_ADJACENT = 4 };

/* Finds later loads of the words around the site's, with nothing before them that could change memory.
 * `around` has the site's in the middle. */
static void find_adjacent(struct generator *g, const struct access_site *site, const struct step **around)
{
    const struct insn *insn = site->insn;
    const struct step *end = g->step;
    while (end < last_step(&g->plan, g->segment) &&
           (is_pure(end->insn) || (end->insn->kind == INSN_LOAD && !is_strong(end->insn))))
        end++;
    for (const struct step *step = g->step; step && step < end; step = next_beside(g, site, step)) {
        const struct insn *other = step->insn;
        const uint64_t distance = other->access.offset - insn->access.offset + 4ull * (MOST_ADJACENT - 1);
        if (distance % 4 == 0 && distance / 4 < 2 * MOST_ADJACENT - 1 && !around[distance / 4] &&
            !work_for(g, step, SHARES_LOAD) && has_same_base(other, insn))
            around[distance / 4] = step;
    }
}

/* False if the site's word has no neighbour to be loaded with. */
static bool load_adjacent(struct generator *g, const struct access_site *site)
{
    struct text refusal = {0};
    if (!work_for(g, g->step, SHARES_LOAD)) {
        const struct step *around[2 * MOST_ADJACENT] = {0};
        find_adjacent(g, site, around);
        uint32_t first = MOST_ADJACENT - 1, end = MOST_ADJACENT;
        while (first && around[first - 1])
            first--;
        while (end - first < MOST_ADJACENT && around[end])
            end++;
        if (end - first == 1)
            return false;
        const uint32_t name = ++g->names, cache = cache_of(g, around[first]);
        for (uint32_t i = first; i < end; i++)
            ARRAY_PUSH(g->shared,
                       (struct shared_work){around[i], SHARES_LOAD, name, .word = i - first, .cache = cache});
        const struct name words = rows_of(g, &site->word, 1), highs = rows_of_highs(g, site);
        emit(g, "struct adjacent_words a%u;\n", name);
        text_printf(&refusal, "!%s(warp, caches + %u, 0, active, caches + %u, %u, %s, %s, &a%u) || ",
                    helper_for(g, site, "ADJACENT").text, cache, cache_of(g, around[end - 1]), end - first,
                    words.text, highs.text, name);
    }
    const struct shared_work *own = work_for(g, g->step, SHARES_LOAD);
    emit_side_exit(g, "%s(%d && !observe_adjacent(SITE(warp, caches + %u, OP(%u), active), &a%u, %u))",
                   text_string(&refusal), site->has_event, own->cache, site->event_op, own->name, own->word);
    text_free(&refusal);
    define_loaded(g, name_printf("(a%u.rows + %u * CHUNKS)", own->name, own->word));
    return true;
}

void access_any(struct generator *g, const struct access_site *site)
{
    const uint32_t size = site->insn->access.size;
    const struct shape shape = likely_shape_in_chunk(&g->plan, site->word);
    const bool is_chunked =
        !shape.varies &&
        (shape.stride ? (uint64_t)shape.stride * access_scale_of(site->insn) == size : !site->stores);
    if (is_chunked && !site->has_event)
        access_chunks(g, site, shape.stride);
    else if (!is_chunked && !site->stores && size == 4 && load_adjacent(g, site))
        return;
    else if (!site->stores && (work_for(g, g->step, SHARES_MATCH) || next_beside(g, site, g->step)))
        load_matched(g, site);
    else
        define_loaded(g, call_for_any(g, site, NULL));
}
