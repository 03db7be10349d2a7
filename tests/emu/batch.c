#include "batch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES_PER_TRIAL = PTX_TYPE_COUNT * TRIAL_OPERANDS * 8 };

/* Each type has four operands, which all instructions share. */
static void load_operands(struct batch *batch, enum ptx_type type)
{
    for (uint32_t k = 0; k < TRIAL_OPERANDS && !(batch->loaded_types >> type & 1); k++) {
        const uint32_t place = type * TRIAL_OPERANDS + k;
        const char *holder = register_type(type);
        text_printf(&batch->code, ".reg .%s %%o%u; ld.global.u64 %%x, [%%from+%u];", holder, place,
                    8 * place);
        if (type == PTX_PRED)
            text_printf(&batch->code, "setp.ne.u64 %%o%u, %%x, 0;\n", place);
        else
            text_printf(&batch->code, "or.b64 %%x, %%x, %#" PRIx64 "; cvt.u%s.u64 %%o%u, %%x;\n",
                        ~bits_of_type(type, UINT64_MAX) & 0xa5a5a5a5a5a5a500, holder + 1, place);
    }
    batch->loaded_types |= 1ull << type;
}

void batch_add(struct batch *batch, const struct trial *trial)
{
    struct text *code = &batch->code;
    for (uint32_t k = 0; k < TRIAL_OPERANDS && trial->types[k]; k++)
        load_operands(batch, trial->types[k]);
    text_printf(code, "{ .reg .%s %%d;", register_type(trial->result));
    for (uint32_t k = 0; k < TRIAL_OPERANDS && trial->types[k]; k++) {
        const char name = "abce"[k], *holder = register_type(trial->types[k]);
        text_printf(code, ".reg .%s %%%c; mov.%s %%%c, %%o%u;", holder, name, holder, name,
                    trial->types[k] * TRIAL_OPERANDS + k);
    }
    text_printf(code, "%s;", trial->text);
    if (trial->result == PTX_PRED)
        text_printf(code, "selp.u64 %%x, 1, 0, %%d;");
    else
        text_printf(code, "cvt.u64.u%s %%x, %%d; and.b64 %%x, %%x, %#" PRIx64 ";",
                    register_type(trial->result) + 1, bits_of_type(trial->result, UINT64_MAX));
    text_printf(code, "st.local.u64 [results+%u], %%x; }\n", 8 * batch->count);
    memcpy(batch->texts[batch->count++], trial->text, sizeof trial->text);
}

static uint64_t allocate_operands(struct rig *rig, uint64_t types)
{
    static struct trial trial;
    const uint64_t in = rig_allocate(rig, (uint64_t)TRIALS * BYTES_PER_TRIAL);
    for (enum ptx_type type = 0; type < PTX_TYPE_COUNT; type++) {
        if (!(types >> type & 1))
            continue;
        for (uint32_t k = 0; k < TRIAL_OPERANDS; k++)
            trial.types[k] = type;
        trial_fill(&trial, type);
        for (uint64_t i = 0; i < TRIALS; i++)
            memcpy(rig_bytes(in + i * BYTES_PER_TRIAL + type * sizeof *trial.operands), trial.operands[i],
                   sizeof *trial.operands);
    }
    return in;
}

/* The results stay until the rig is closed. A first round fills the bounds caches, and so is interpreted. */
static const uint64_t *run(const struct batch *batch, struct rig *rig, bool is_uniform)
{
    rig_load(
        rig,
        PTX_HEADER
        ".entry k(.param .u64 out, .param .u64 in, .param .u32 n) {\n"
        ".reg .b32 %%i, %%t; .reg .b64 %%from, %%to, %%x, %%y; .reg .pred %%p; .local .u64 results[%u];\n"
        "mov.u32 %%i, %s; ld.param.u64 %%from, [in]; mad.wide.u32 %%from, %%i, %u, %%from;"
        "ld.param.u64 %%to, [out]; mad.wide.u32 %%to, %%i, %u, %%to; mov.u32 %%t, 0;\n"
        "ROUND: %s add.u32 %%t, %%t, 1; setp.lt.u32 %%p, %%t, 2; @%%p bra ROUND;\n"
        "mov.u64 %%y, results; mov.u32 %%t, 0; COPY: ld.local.u64 %%x, [%%y]; st.global.u64 [%%to], %%x;"
        "add.u64 %%y, %%y, 8; add.u64 %%to, %%to, 8; add.u32 %%t, %%t, 1; setp.lt.u32 %%p, %%t, %u; @%%p bra "
        "COPY; }",
        BATCH_SIZE, is_uniform ? "%ctaid.x" : "%tid.x", BYTES_PER_TRIAL, 8 * batch->count, batch->code.chars,
        batch->count);
    const uint64_t out = rig_allocate(rig, 8ull * TRIALS * batch->count),
                   in = allocate_operands(rig, batch->loaded_types);
    if (rig_launch(rig, is_uniform ? TRIALS : 1, is_uniform ? 1 : TRIALS, out, in, 0) != EMU_OK ||
        rig->finding_count)
        fail_msg("%s", rig->first.text);
    emu_free(rig->engine, in, UINT32_MAX, "free", NULL);
    return rig_bytes(out);
}

void batch_compare(struct batch *batch, struct rig *reference, struct rig *tested)
{
    if (!batch->count)
        return;
    const uint64_t *expected = run(batch, reference, false);
    uint32_t wrong = 0;
    for (int is_uniform = 0; is_uniform < 2; is_uniform++) {
        const uint64_t *found = run(batch, tested, is_uniform);
        for (uint32_t k = 0; k < batch->count; k++) {
            uint32_t at = k;
            while (at < TRIALS * batch->count && found[at] == expected[at])
                at += batch->count;
            if (at < TRIALS * batch->count && ++wrong)
                print_error("%s gives %#" PRIx64 ", not %#" PRIx64 ", in %s trial %u\n", batch->texts[k],
                            found[at], expected[at], is_uniform ? "uniform" : "varying", at / batch->count);
        }
    }
    assert_int_equal(wrong, 0);
    text_free(&batch->code);
    batch->count = 0;
    batch->loaded_types = 0;
}
