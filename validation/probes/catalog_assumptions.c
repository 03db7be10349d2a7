/* Probes of what the ISA leaves open, and where ptxemu has had to choose. docs/architecture.md lists the
 * choices. */
#include <string.h>

#include "validation/probes/catalog.h"

/* T stands for the type, and W for its width. Tame operands are near 1, so that one rounding and two differ
 * often. */
static void add_fusion(struct catalog *catalog, const char *type, const char *width)
{
    static const struct {
        const char *variant, *sums;
    } uses[] = {
        {"a sum", "(add|sub).T %r, %p, %c;"},
        {"the second term", "(add|sub).T %r, %c, %p;"},
        {"negated", "neg.T %p, %p; $add.T %r, %p, %c;"},
        {"a rounding modifier", "add.rn.T %r, %p, %c;"},
        {"two sums", "add.T %s, %p, %a; $add.T %r, %p, %c;"},
        {"also stored", "mov.bW %s, %p; $add.T %r, %p, %c;"},
        {"two products", "mul.T %c, %c, %c; $(add|sub).T %r, %p, %c;"},
        {"another block",
         "setp.ne.u32 %q0, <few, 0; @%q0 bra past; bar.warp.sync %t1; $add.T %r, %p, %c; past:"},
        {"past a fence", "fence.acq_rel.gpu; $add.T %r, %p, %c;"},
        {"guarded", "setp.ne.u32 %q0, <few, 0; @%q0 $add.T %r, %p, %c;"},
    };
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        struct text pattern = {0};
        text_printf(&pattern,
                    ".reg .bW %%a, %%b, %%c, %%p, %%r, %%s; mov.bW %%a, <T_tame; mov.bW %%b, <T_tame; "
                    "mov.bW %%c, <T_tame; mov.bW %%r, 0; mov.bW %%s, 0; mov.u32 %%t1, %%lanemask_eq; "
                    "mul.T %%p, %%a, %%b; %s%s mov.bW >T, %%r; mov.bW >T, %%s;",
                    strchr(uses[i].sums, '$') ? "" : "$", uses[i].sums);
        struct text typed = {0};
        for (const char *c = pattern.chars; *c; c++)
            text_printf(&typed, "%.*s", *c == 'T' || *c == 'W' ? -1 : 1,
                        *c == 'T'   ? type
                        : *c == 'W' ? width
                                    : c);
        catalog_add(catalog, (struct probe_setting){"fusion", .variant = uses[i].variant}, "%s", typed.chars);
        text_free(&typed);
        text_free(&pattern);
    }
}

static void add_fast_math(struct catalog *catalog)
{
    enum { ONE = 0x3f800000, BINADE = 1 << 23, COUNT = 1 << 14 };
    catalog_add(catalog, (struct probe_setting){"fusion", .variant = "a fast division"},
                "div.(approx|full).f32 %%t0, <f32_tame, <f32_tame; add.f32 >f32, %%t0, <f32_tame;");
    catalog_add(
        catalog,
        (struct probe_setting){"assumed", .variant = "by itself", .ramp = {ONE, BINADE / COUNT + 1, COUNT}},
        "mov.b32 %%t0, <f32; $div.(approx|full)(|.ftz).f32 >f32, %%t0, %%t0;");
    catalog_add(catalog,
                (struct probe_setting){"assumed", .variant = "large divisors",
                                       .ramp = {ONE + 124 * BINADE, 4 * BINADE / COUNT, COUNT}},
                "div.(approx|full).f32 >f32, 0f7e000001, <f32;");
    catalog_add(catalog,
                (struct probe_setting){"assumed", .variant = "large angles",
                                       .ramp = {ONE, 32 * BINADE / COUNT + 1, COUNT}},
                "(sin|cos).approx.f32 >f32, <f32;");
}

void catalog_add_assumptions(struct catalog *catalog)
{
    static const char *const types[][2] = {{"f32", "32"},   {"f64", "64"},  {"f16", "16"},
                                           {"f16x2", "32"}, {"bf16", "16"}, {"bf16x2", "32"}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        add_fusion(catalog, types[i][0], types[i][1]);
    add_fast_math(catalog);

    const struct probe_setting one_word = {"assumed", "all lanes, one word", .shape = SHAPE_WARP};
    catalog_add(catalog, one_word, "st(|.global|.volatile.global).(u8|u32) [&b32_tame], %%lane;");
    catalog_add(catalog, one_word, "st(|.volatile).shared.(u8|u32) [#b32_tame], %%lane;");
    catalog_add(catalog, one_word, "atom.(exch.b32|add.u32) >b32, [&b32_tame], %%lane;");
    catalog_add(catalog, one_word, "atom.shared.(exch.b32|add.u32) >b32, [#b32_tame], %%lane;");
    catalog_add(catalog, (struct probe_setting){"assumed", "some lanes, four words", .shape = SHAPE_WARP},
                "mov.u32 %%t0, #b32_tame; mad.lo.u32 %%t0, <few, 4, %%t0; setp.ne.u32 %%q0, <few, 0; "
                "@%%q0 $st.shared.u32 [%%t0], %%lane;");
    catalog_add(catalog, (struct probe_setting){"assumed", .variant = "from a lane outside the mask"},
                "setp.lt.u32 %%q0, %%lane, 16; @%%q0 $shfl.sync.(down|bfly|idx).b32 >b32|>pred, <b32_tame, "
                "16, 31, 0xffff;");
}

/* Each may fault or hang a card, which costs a new context. */
void catalog_add_hazards(struct catalog *catalog)
{
    catalog_add(catalog, (struct probe_setting){"hazard", .variant = "from a lane that has exited"},
                "setp.ge.u32 %%q0, %%lane, 16; mov.b32 %%t0, <b32_tame; @%%q0 exit; "
                "$shfl.sync.(down|idx).b32 >b32|>pred, %%t0, 16, 31, -1;");
    /* The second warp writes the word before its barrier, and the first reads it after its own. */
    catalog_add(
        catalog, (struct probe_setting){"hazard", "warps at different barriers", .shape = SHAPE_WARPGROUP},
        "mov.u32 %%t1, #b32_tame; setp.lt.u32 %%q0, %%thread, 32; @%%q0 bra other; st.shared.u32 [%%t1], 7; "
        "$bar.sync 0; bra joined; other: bar.sync 0; ld.shared.u32 >b32, [%%t1]; joined:");
    catalog_add(catalog, (struct probe_setting){"hazard", "on local memory", .shape = SHAPE_WARP},
                ".local .align 8 .b8 cell[8]; st.local.u32 [cell], <b32_tame; cvta.local.u64 %%u0, cell; "
                "mad.wide.u32 %%u0, >u32, 1, %%u0; $atom.(add.u32|exch.b32) >b32, [%%u0], 1; ld.local.u32 "
                ">b32, [cell];");
}
