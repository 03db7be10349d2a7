/* Every spelling of every pure form gives the same bits from the AVX2, portable and plain handlers, and from
 * native code.
 *
 * usage: twins [LANES], to compile every spelling for vectors that wide; else a sample, for the widest */
#include <stdlib.h>
#include <string.h>

#include "batch.h"
#include "emu/native/forms.h"
#include "ptx_parser/instruction.h"

static uint32_t native_lanes;

struct sweep {
    void (*visit)(struct sweep *sweep, const char *opcode);
    struct rig rigs[EMU_PATH_PLAIN + 1];
    const struct ptx_form *form;
    uint32_t spellings;
    struct trial trial;
    struct ptx_instruction what;
    struct batch batch;
    const struct native_form *last_compiled;
};

static bool reads_carry(enum ptx_opcode opcode)
{
    return opcode == OP_addc || opcode == OP_subc || opcode == OP_madc;
}

/* Takes the operands' types from the validator. False if the spelling is not this form's. */
static bool describe(struct sweep *sweep, const char *opcode)
{
    const struct ptx_form *form;
    struct ptx_instruction what;
    struct text why = {0};
    uint32_t least, most;
    ptx_form_arity(sweep->form, &least, &most);
    const uint32_t count =
        strstr(opcode, ".and") || strstr(opcode, ".or") || strstr(opcode, ".xor") ? most : least;
    const bool valid = ptx_match_form(opcode, count, &form, &what, &why) == PTX_VALID && form == sweep->form;
    text_free(&why);
    if (!valid || count > TRIAL_OPERANDS + 1)
        return false;
    sweep->what = what;
    struct trial *trial = &sweep->trial;
    memset(trial->types, 0, sizeof trial->types);
    /* What reads the carry gets one that depends on its operands, and passes its own on. */
    const char *type = strrchr(opcode, '.');
    const bool narrow = ptx_type_bits(what.type) == 16; /* nothing of that width sets the carry */
    char before[48] = "", after[48] = "";
    if (reads_carry(what.opcode))
        snprintf(before, sizeof before, "add.cc%s %s; ", narrow ? ".u32" : type,
                 narrow ? "_, -1, 1" : "%d, %a, %a");
    if (ptx_has(&what, M_CC))
        snprintf(after, sizeof after, "; addc%s %%d, %%d, %%d", type);
    snprintf(trial->text, sizeof trial->text, "%s%s %.*s%s", before, opcode, 4 * (int)count - 2,
             "%d, %a, %b, %c, %e", after);
    const char *role = form->operands;
    for (uint32_t i = 0; i < count; i++, role += strcspn(role, ",") + 1)
        *(i ? &trial->types[i - 1] : &trial->result) = ptx_role_type(role[*role == '?'], &what);
    return true;
}

static void compare_paths(struct sweep *sweep, const char *opcode)
{
    static uint64_t plain[TRIALS];
    if (!describe(sweep, opcode))
        return;
    struct trial *trial = &sweep->trial;
    trial_fill(trial, sweep->spellings++);
    trial_run(&sweep->rigs[EMU_PATH_PLAIN], trial);
    memcpy(plain, trial->results, sizeof plain);
    for (enum emu_path path = EMU_PATH_BEST; path < EMU_PATH_PLAIN; path++) {
        trial_run(&sweep->rigs[path], trial);
        for (uint32_t i = 0; i < TRIALS; i++)
            if (trial->results[i] != plain[i])
                trial_fail(trial, i, plain[i]);
    }
}

static void compile_spelling(struct sweep *sweep, const char *opcode)
{
    enum { SAMPLE = 37 };
    if (!describe(sweep, opcode))
        return;
    /* The sample has a spelling for each row of the table. */
    const struct native_form *form =
        native_form_of(&(struct insn){.kind = INSN_COMPUTE, .ptx = sweep->what}, true);
    if (native_lanes || sweep->spellings++ % SAMPLE == 0 || (form && form != sweep->last_compiled))
        batch_add(&sweep->batch, &sweep->trial);
    sweep->last_compiled = form ? form : sweep->last_compiled;
    if (sweep->batch.count == BATCH_SIZE)
        batch_compare(&sweep->batch, &sweep->rigs[EMU_PATH_PLAIN], &sweep->rigs[EMU_PATH_BEST]);
}

/* Each subset of the words from `cursor` on; the matcher discards those that make no sense. */
// NOLINTNEXTLINE(misc-no-recursion)
static void add_modifiers(struct sweep *sweep, const char *opcode, const char *types, size_t cursor,
                          struct ptx_modifiers chosen)
{
    const uint64_t allowed = sweep->form->required | sweep->form->optional;
    char longer[96];
    snprintf(longer, sizeof longer, "%s%s", opcode, types);
    if (!ptx_missing_modifiers(&chosen, sweep->form->required))
        sweep->visit(sweep, longer);
    for (const char *word; (word = ptx_next_modifier(allowed, &cursor));) {
        struct ptx_modifiers more = chosen;
        if (ptx_add_modifier(&more, word, strlen(word), allowed, &(uint32_t){0}) != PTX_WORD_TAKEN)
            continue;
        snprintf(longer, sizeof longer, "%s%s%s", opcode, strstr(sweep->form->mnemonic, word) ? "" : ".",
                 strstr(sweep->form->mnemonic, word) ? "" : word);
        add_modifiers(sweep, longer, types, cursor, more);
    }
}

static void add_types(struct sweep *sweep)
{
    const struct ptx_form *form = sweep->form;
    for (enum ptx_type first = PTX_PRED; first < PTX_TYPE_COUNT; first++) {
        for (enum ptx_type second = 0; second < PTX_TYPE_COUNT && ptx_type_in(first, form->types); second++) {
            char types[32];
            snprintf(types, sizeof types, ".%s%s%s", ptx_type_name(first), second ? "." : "",
                     ptx_type_name(second));
            if (form->second_types ? ptx_type_in(second, form->second_types) : !second)
                add_modifiers(sweep, form->mnemonic, types, 0, (struct ptx_modifiers){0});
        }
    }
}

static void visit_spellings(struct sweep *sweep)
{
    /* set is setp and selp, in a thousand spellings. */
    for (sweep->form = ptx_forms; sweep->form < ptx_forms + ptx_form_count; sweep->form++)
        if (ptx_is_pure(sweep->form->opcode) && sweep->form->opcode != OP_set &&
            strspn(sweep->form->operands, "dDnpaAbquvr|?,") == strlen(sweep->form->operands))
            add_types(sweep);
}

static void all_paths_agree(void **state)
{
    (void)state;
    static struct sweep sweep = {.visit = compare_paths};
    EACH_PATH(path)
    rig_open(&sweep.rigs[path], (struct emu_settings){.path = path});
    visit_spellings(&sweep);
    assert_in_range(sweep.spellings, 2000, 20000);
    EACH_PATH(path)
    rig_close(&sweep.rigs[path]);
}

static void native_code_agrees(void **state)
{
    (void)state;
    static struct sweep sweep = {.visit = compile_spelling};
    struct rig *plain = &sweep.rigs[EMU_PATH_PLAIN], *native = &sweep.rigs[EMU_PATH_BEST];
    rig_open(plain, (struct emu_settings){.path = EMU_PATH_PLAIN});
    rig_open(native, (struct emu_settings){.native = EMU_NATIVE_ALWAYS, .native_lanes = native_lanes});
    visit_spellings(&sweep);
    batch_compare(&sweep.batch, plain, native);
    rig_close(plain);
    rig_close(native);
}

int main(int argc, char **argv)
{
    native_lanes = argc > 1 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
    if (native_lanes)
        cmocka_set_test_filter("native*");
    const struct CMUnitTest tests[] = {cmocka_unit_test(native_code_agrees),
                                       cmocka_unit_test(all_paths_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
