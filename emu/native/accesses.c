/* Loads and stores. Where the shapes say that lanes have one element or consecutive ones, the check is a few
 * scalar instructions in line. The others are in varying_accesses.c. */
#include "emu/isa/warp/control.h"
#include "emu/memory/observed_access.h"
#include "emu/native/access_site.h"

enum { WIDEST_ACCESS = 16 };

/* A check in line takes the compiler as long as a dozen other instructions. */
enum { MOST_CHECKS_IN_LINE = 72 };

static const char *const form_names[] = {"FORM_SHARED", "FORM_WIDE", "FORM_INDEXED"};

/* Only the vector handlers fill a bounds cache, so these are their forms. */
enum address_form access_form_of(const struct insn *insn)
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
    const bool is_simple = insn->kind == INSN_ATOMIC ? is_compiled_atomic(insn)
                                                     : !is_strong(insn) && insn->access.size <= WIDEST_ACCESS;
    return is_simple && access_form_of(insn) != FORM_NONE ? WRITTEN_GUARDED : WRITTEN_AS_CALL;
}

struct value *varying_word_of(const struct insn *insn)
{
    return insn->sources[access_form_of(insn) == FORM_INDEXED ? SOURCE_INDEX : SOURCE_LOW];
}

uint32_t access_scale_of(const struct insn *insn)
{
    return access_form_of(insn) == FORM_INDEXED ? insn->access.scale : 1;
}

static uint32_t event_op_of(const struct generator *g, const struct step *step)
{
    return step->op + (g->plan.kernel->handlers[step->op] == exec_next);
}

bool has_event(const struct generator *g, const struct step *step)
{
    return event_op_of(g, step) < step->insn->principal_op;
}

struct name kind_of(const struct insn *insn, bool has_event)
{
    return name_printf("KIND(%s, %u, %d, %d)", form_names[access_form_of(insn)], insn->access.size,
                       insn->kind == INSN_STORE, has_event);
}

struct name define_helper(struct generator *g, const char *macro, struct name arguments)
{
    const struct name key = name_printf("%s %s", macro, arguments.text);
    struct name *both = map_get(&g->helper_names, key.text, strlen(key.text));
    if (!both) {
        both = ARENA_NEW(&g->plan.arena, struct name, 2);
        both[0] = name_printf("%s_%u", macro, ++g->names);
        both[1] = key;
        map_put(&g->helper_names, both[1].text, strlen(key.text), both);
        text_printf(&g->helpers, "DEFINE_%s(%s, %s)\n", macro, both->text, arguments.text);
    }
    return *both;
}

static void access_element(struct generator *g, const struct access_site *site)
{
    const struct insn *insn = site->insn;
    const uint32_t size = insn->access.size;
    const struct name word = scalar_of(g, site->word), high = scalar_of(g, insn->sources[SOURCE_HIGH]);
    const struct name grouped = place_in_group(g, site, word, high, name_printf("0"));
    const struct name bytes =
        site->is_inline && !*grouped.text
            ? new_scalar(g, "uint8_t *", "reach_element(%s, SITE(%s), %s, %s, %u)", site->kind.text,
                         site->arguments.text, word.text, high.text, access_scale_of(insn))
            : new_scalar(g, "uint8_t *", "%s ?: %s(%s, %s, %s)", *grouped.text ? grouped.text : "0",
                         helper_for(g, site, "ELEMENT").text, site->arguments.text, word.text, high.text);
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

void define_loaded(struct generator *g, struct name rows)
{
    for (uint32_t k = 0; k < g->step->insn->result_count; k++)
        define(g, k, (struct held){.vector = new_vector(g, "%s[%u * CHUNKS + #]", rows.text, k)});
}

static struct name lanes_in_other_4_gib(struct generator *g, const struct access_site *site)
{
    if (site->form != FORM_WIDE)
        return name_printf("0");
    const struct value *highs = site->insn->sources[SOURCE_HIGH];
    if (is_uniform(shape_of(&g->plan, highs)))
        return new_scalar(g, "uint32_t", "-(%s != FIELD(uint32_t, caches, %u + CACHE_HIGH))",
                          scalar_of(g, highs).text, site->cache);
    const struct name high = vector_of(g, highs);
    return lanes_by(g, "lanes_differing(%s, splat(FIELD(uint32_t, caches, %u + CACHE_HIGH)), #)", high.text,
                    site->cache);
}

struct name declare_rows(struct generator *g, const struct access_site *site)
{
    const struct name rows = name_printf("rows%u", ++g->names);
    emit(g, "u32v %s[%u * CHUNKS];\n", rows.text, site->words);
    for (uint32_t k = 0; site->stores && k < site->words; k++) {
        const struct name data = vector_of(g, site->insn->sources[SOURCE_DATA + k]);
        emit_chunks(g, "%s[%u * CHUNKS + #] = %s;\n", rows.text, k, data.text);
    }
    return rows;
}

static void access_run(struct generator *g, const struct access_site *site)
{
    const uint32_t size = site->insn->access.size;
    const struct name word = scalar_of(g, site->word), strays = lanes_in_other_4_gib(g, site);
    struct text in_line = {0};
    const struct name grouped =
        place_in_group(g, site, word, name_printf("FIELD(uint32_t, caches, %u + CACHE_HIGH)", site->cache),
                       name_printf("%s & active ? IRREGULAR : %u", strays.text,
                                   (WARP_SIZE - 1) * size / access_scale_of(site->insn)));
    if (*grouped.text)
        text_printf(&in_line, "prefetched(%s, caches + %u, %s, %d) ?: ", site->kind.text, site->cache,
                    grouped.text, site->in_loop);
    else if (site->is_inline)
        text_printf(&in_line, "reach_whole_run(%s, SITE(%s), %s, %d) ?: ", site->kind.text,
                    site->arguments.text, word.text, site->in_loop);
    const struct name bytes =
        new_scalar(g, "uint8_t *", "UNLIKELY(%s & active) ? 0 : %s%s(%s, %s, %d, spare)", strays.text,
                   text_string(&in_line), helper_for(g, site, "RUN").text, site->arguments.text, word.text,
                   site->in_loop);
    text_free(&in_line);
    emit_side_exit(g, "!%s", bytes.text);
    const struct name rows = declare_rows(g, site);
    if (site->stores)
        emit(g, "write_run(%s, %s, active, %u, spare);\n", rows.text, bytes.text, size);
    else
        emit(g, "read_whole_run(%s, %s, %u);\n", rows.text, bytes.text, size);
    define_loaded(g, rows);
}

void count_accesses(struct generator *g)
{
    const struct emu_kernel *kernel = g->plan.kernel;
    for (uint32_t i = 0; i < kernel->op_count; i++) {
        const struct op *op = &kernel->ops[i];
        const bool is_counted = op->insn && is_access(op->insn) && op->insn->principal_op == i;
        g->access_count += is_counted;
        g->accesses_in_loops += is_counted && op->access.in_loop;
    }
}

void write_access(struct generator *g, const struct step *step)
{
    const struct insn *insn = step->insn;
    const struct emu_kernel *kernel = g->plan.kernel;
    const struct op *op = &kernel->ops[insn->principal_op];
    const enum address_form form = access_form_of(insn);
    const uint32_t event_op = event_op_of(g, step);
    const struct access_site site = {
        .insn = insn,
        .form = form,
        .word = varying_word_of(insn),
        .words = (insn->access.size + 3) / 4,
        .cache = op->access.bounds_cache,
        .event_op = event_op,
        .is_inline = !has_event(g, step) &&
                     (op->access.in_loop || g->access_count <= MOST_CHECKS_IN_LINE / 4) &&
                     g->accesses_in_loops <= MOST_CHECKS_IN_LINE,
        .arguments = name_printf("warp, caches + %u, OP(%u), active", op->access.bounds_cache, event_op),
        .has_event = has_event(g, step),
        .stores = insn->kind == INSN_STORE,
        .in_loop = op->access.in_loop,
        .kind = kind_of(insn, has_event(g, step))};
    const struct shape shape = shape_of(&g->plan, site.word);
    const uint64_t stride = (uint64_t)shape.stride * access_scale_of(insn);
    if (insn->kind == INSN_ATOMIC)
        write_atomic(g, &site);
    else if (is_uniform(shape) && is_uniform(shape_of(&g->plan, insn->sources[SOURCE_HIGH])))
        access_element(g, &site);
    else if (!shape.varies && stride == insn->access.size)
        access_run(g, &site);
    else
        access_any(g, &site);
    if (site.has_event && may_hold_access_lock(insn))
        emit(g, "end_access(warp);\n");
}
