/* A load, store or atomic as its C is being written. */
#ifndef EMU_NATIVE_ACCESS_SITE_H
#define EMU_NATIVE_ACCESS_SITE_H

#include "emu/native/forms.h"
#include "emu/native/generator.h"

enum address_form { FORM_SHARED, FORM_WIDE, FORM_INDEXED, FORM_NONE };

struct access_site {
    const struct insn *insn;
    enum address_form form;
    struct value *word;
    uint32_t words, cache, event_op;
    bool stores, in_loop, has_event;
    bool is_inline;
    struct name kind, arguments; /* the latter as SITE_PARAMETERS */
};

static inline uint32_t cache_of(const struct generator *g, const struct step *step)
{
    return g->plan.kernel->ops[step->insn->principal_op].access.bounds_cache;
}

/* accesses.c */

enum address_form access_form_of(const struct insn *insn);
/* The part of the address that the bounds cache is about. */
struct value *varying_word_of(const struct insn *insn);
uint32_t access_scale_of(const struct insn *insn);
/* Whether observers are to be told of it. */
bool has_event(const struct generator *g, const struct step *step);
struct name kind_of(const struct insn *insn, bool has_event);
/* Defines a function by one of the prelude's DEFINE_ macros, once for these arguments. */
struct name define_helper(struct generator *g, const char *macro, struct name arguments);

static inline struct name helper_for(struct generator *g, const struct access_site *site, const char *macro)
{
    return define_helper(g, macro, site->kind);
}

/* An array for the rows of the site's elements. That of a store holds them. */
struct name declare_rows(struct generator *g, const struct access_site *site);
void define_loaded(struct generator *g, struct name rows);

/* access_groups.c */

/* The access after `step` in the segment that has the site's varying word and size; or NULL. */
const struct step *next_beside(struct generator *g, const struct access_site *site, const struct step *step);
/* Whether two such differ only in their offsets. */
bool has_same_base(const struct insn *a, const struct insn *b);
const struct shared_work *work_for(const struct generator *g, const struct step *step, uint32_t kind);
/* Gives the number of a variable that the accesses beside the site will use too. */
uint32_t share_work(struct generator *g, const struct access_site *site, uint32_t kind);
/* For a load whose lanes' words are at most `spread` above `word`: where that word leads, if one check has
 * allowed it with others, and else NULL. Empty if it is in no group. */
struct name place_in_group(struct generator *g, const struct access_site *site, struct name word,
                           struct name high, struct name spread);

/* atomics.c */
bool is_compiled_atomic(const struct insn *insn);
void write_atomic(struct generator *g, const struct access_site *site);

/* varying_accesses.c */
struct name rows_of_highs(struct generator *g, const struct access_site *site);
void access_any(struct generator *g, const struct access_site *site);

#endif
