/* Loads and stores. Where the shapes say that lanes have one element or consecutive ones, the check is a few
 * scalar instructions in line. Any other calls a function of prelude/accesses.h, which looks for a pattern.
 */
#include "emu/isa/warp/control.h"
#include "emu/memory/observed_access.h"
#include "emu/native/generator.h"

enum { WIDEST_ACCESS = 16, SIZE_CLASSES = 5 };
enum address_form { FORM_SHARED, FORM_WIDE, FORM_INDEXED, FORM_NONE };

static const char *const form_names[] = {"FORM_SHARED", "FORM_WIDE", "FORM_INDEXED"};

/* Only the vector handlers fill a bounds cache, so these are their forms. */
static enum address_form form_of(const struct insn *insn)
{
    const struct access *access = &insn->access;
    const enum ptx_space space = insn->ptx.modifiers.space;
    if (access->addressing != ADDRESS_NARROW)
        return access->addressing == ADDRESS_WIDE ? FORM_WIDE : access->scale ? FORM_INDEXED : FORM_NONE;
    const bool is_shared = insn->sources[SOURCE_HIGH]->constant == WINDOW_SHARED &&
                           (space == PTX_SHARED || space == PTX_GENERIC);
    return is_shared ? FORM_SHARED : FORM_NONE;
}

enum treatment treatment_of_access(const struct step *step)
{
    const struct insn *insn = step->insn;
    const bool is_simple =
        insn->kind != INSN_ATOMIC && !is_strong(insn) && insn->access.size <= WIDEST_ACCESS;
    return is_simple && form_of(insn) != FORM_NONE ? WRITTEN_GUARDED : WRITTEN_AS_CALL;
}

struct access_site {
    const struct insn *insn;
    enum address_form form;
    struct value *word; /* the part of the address that the bounds cache is about */
    uint32_t words, cache, event_op;
    bool stores, in_loop, has_event;
    struct name kind;
};

static void access_element(struct generator *g, const struct access_site *site)
{
    const struct insn *insn = site->insn;
    const uint32_t size = insn->access.size;
    const struct name word = scalar_of(g, site->word), high = scalar_of(g, insn->sources[SOURCE_HIGH]);
    const struct name bytes = new_scalar(g, "uint8_t *", "reach_element(%s, SITE(%u, %u), %s, %s, %u)",
                                         site->kind.text, site->cache, site->event_op, word.text, high.text,
                                         site->form == FORM_INDEXED ? insn->access.scale : 1);
    emit_side_exit(g, "!%s", bytes.text);
    if (site->stores) {
        const struct name data = rows_of(g, &insn->sources[SOURCE_DATA], site->words);
        emit(g, "write_element(%s, %s, last_lane(active), %u);\n", bytes.text, data.text, size);
        return;
    }
    const struct name element = new_scalar(g, "word_quad", "read_element(%s, %u)", bytes.text, size);
    for (uint32_t k = 0; k < insn->result_count; k++)
        define(g, k, (struct held){.scalar = new_scalar(g, "uint32_t", "%s[%u]", element.text, k)});
}

static void define_loaded(struct generator *g, struct name rows)
{
    for (uint32_t k = 0; k < g->step->insn->result_count; k++)
        define(g, k, (struct held){.vector = new_vector(g, "%s[%u * CHUNKS + #]", rows.text, k)});
}

static struct name lanes_in_other_4_gib(struct generator *g, const struct access_site *site)
{
    if (site->form != FORM_WIDE)
        return name_printf("0");
    const struct name high = vector_of(g, site->insn->sources[SOURCE_HIGH]);
    return lanes_of(g,
                    new_vector(g, "%s != FIELD(uint32_t, caches, %u + CACHE_HIGH)", high.text, site->cache));
}

static void access_run(struct generator *g, const struct access_site *site)
{
    const struct insn *insn = site->insn;
    const struct name word = scalar_of(g, site->word), strays = lanes_in_other_4_gib(g, site);
    const struct name bytes =
        new_scalar(g, "uint8_t *", "UNLIKELY(%s & active) ? 0 : reach_run(%s, SITE(%u, %u), %s, %d)",
                   strays.text, site->kind.text, site->cache, site->event_op, word.text, site->in_loop);
    emit_side_exit(g, "!%s", bytes.text);
    const struct name rows = name_printf("rows%u", ++g->names);
    emit(g, "u32v %s[%u * CHUNKS];\n", rows.text, site->words);
    for (uint32_t k = 0; site->stores && k < site->words; k++) {
        const struct name data = vector_of(g, insn->sources[SOURCE_DATA + k]);
        emit_chunks(g, "%s[%u * CHUNKS + #] = %s;\n", rows.text, k, data.text);
    }
    emit(g, "%s_run(%s, %s, active, %u, spare);\n", site->stores ? "write" : "read", rows.text, bytes.text,
         insn->access.size);
    define_loaded(g, rows);
}

static void access_any(struct generator *g, const struct access_site *site)
{
    const struct insn *insn = site->insn;
    const uint32_t size = insn->access.size;
    const uint32_t helper = ((site->form * 2 + site->stores) * 2 + site->has_event) * SIZE_CLASSES +
                            (uint32_t)__builtin_ctz(size);
    if (!(g->defined_helpers >> helper & 1))
        text_printf(&g->helpers, "DEFINE_ACCESS(access_%u, %s_any, %s)\n", helper,
                    site->stores ? "store" : "load", site->kind.text);
    g->defined_helpers |= 1ull << helper;
    const struct name words = rows_of(g, &site->word, 1);
    const struct name highs =
        site->form == FORM_WIDE ? rows_of(g, &insn->sources[SOURCE_HIGH], 1) : name_printf("0");
    const struct name rows = site->stores ? rows_of(g, &insn->sources[SOURCE_DATA], site->words)
                                          : name_printf("(spare + %u * CHUNKS)", g->spare_rows);
    emit_side_exit(g, "!access_%u(warp, caches + %u, active, %s, %s, %s EVENT_ARGUMENTS(%u))", helper,
                   site->cache, words.text, highs.text, rows.text, site->event_op);
    define_loaded(g, rows);
}

void write_access(struct generator *g, const struct step *step)
{
    const struct insn *insn = step->insn;
    const struct emu_kernel *kernel = g->plan.kernel;
    const struct op *op = &kernel->ops[insn->principal_op];
    const enum address_form form = form_of(insn);
    const uint32_t event_op = step->op + (kernel->handlers[step->op] == exec_next);
    const bool has_event = event_op < insn->principal_op, stores = insn->kind == INSN_STORE;
    const struct access_site site = {
        .insn = insn,
        .form = form,
        .word = insn->sources[form == FORM_INDEXED ? SOURCE_INDEX : SOURCE_LOW],
        .words = (insn->access.size + 3) / 4,
        .cache = op->access.bounds_cache,
        .event_op = event_op,
        .has_event = has_event,
        .stores = stores,
        .in_loop = op->access.in_loop,
        .kind = name_printf("KIND(%s, %u, %d, %d)", form_names[form], insn->access.size, stores, has_event)};
    g->has_events |= has_event;
    const struct shape shape = shape_of(&g->plan, site.word);
    const uint64_t stride = (uint64_t)shape.stride * (form == FORM_INDEXED ? insn->access.scale : 1);
    if (is_uniform(shape) && is_uniform(shape_of(&g->plan, insn->sources[SOURCE_HIGH])))
        access_element(g, &site);
    else if (!shape.varies && stride == insn->access.size)
        access_run(g, &site);
    else
        access_any(g, &site);
    if (has_event && may_hold_access_lock(insn))
        emit(g, "end_access(warp);\n");
}
