#include "instruction.h"

#include <inttypes.h>
#include <string.h>

static uint32_t fraction_bits(enum ptx_type type)
{
    return type == PTX_F64                        ? 52
           : type == PTX_F32 || type == PTX_F32X2 ? 23
           : type == PTX_F16 || type == PTX_F16X2 ? 10
                                                  : 7;
}

static uint32_t element_bits(enum ptx_type type)
{
    return ptx_type_bits(type) / (strstr(ptx_type_name(type), "x2") ? 2 : 1);
}

static uint64_t float_operand(enum ptx_type type, uint64_t *state)
{
    const uint32_t bits = element_bits(type), fraction = fraction_bits(type);
    if (bits < 16)
        return next_random(state);
    const uint64_t top = (1ull << (bits - 1 - fraction)) - 1, bias = top / 2, all = (1ull << fraction) - 1;
    /* Near the limits of each narrower format and of each integer type, too. */
    const int64_t powers[] = {-149, -127, -126, -25, -24, -15, -14, -10, -7, -1, 0,   7,
                              8,    15,   16,   23,  24,  31,  32,  52,  63, 64, 126, 127};
    const uint64_t exponents[] = {0,
                                  0,
                                  1,
                                  top - 1,
                                  top,
                                  bias + next_random(state) % 8 - 4,
                                  bias + next_random(state) % 16,
                                  next_random(state),
                                  bias + (uint64_t)powers[next_random(state) % COUNT_OF(powers)]};
    const uint64_t tail = next_random(state) % fraction;
    const uint64_t fractions[] = {0,
                                  0,
                                  1,
                                  all,
                                  all / 2 + 1,
                                  next_random(state),
                                  next_random(state),
                                  (next_random(state) | 1) << tail,
                                  all << tail};
    return (next_random(state) & 1) << (bits - 1) |
           (exponents[next_random(state) % COUNT_OF(exponents)] & top) << fraction |
           (fractions[next_random(state) % COUNT_OF(fractions)] & all);
}

static uint64_t integer_operand(enum ptx_type type, uint64_t *state)
{
    const uint64_t sign = 1ull << (element_bits(type) - 1), power = 1ull << next_random(state) % 64;
    const uint64_t choices[] = {0,
                                1,
                                UINT64_MAX,
                                sign,
                                sign - 1,
                                power,
                                power - 1,
                                -power,
                                power + power / 0x1000000,
                                next_random(state) % 70,
                                next_random(state) % 70,
                                next_random(state) % 300,
                                next_random(state),
                                next_random(state),
                                next_random(state) % power};
    return choices[next_random(state) % COUNT_OF(choices)];
}

static uint64_t operand(enum ptx_type type, uint64_t *state)
{
    uint64_t value = 0;
    for (uint32_t at = 0; at < ptx_type_bits(type); at += element_bits(type)) {
        const uint64_t element =
            ptx_type_class(type) == PTX_FLOAT ? float_operand(type, state) : integer_operand(type, state);
        value |= (element & (UINT64_MAX >> (64 - element_bits(type)))) << at;
    }
    return value;
}

void trial_fill(struct trial *trial, uint64_t seed)
{
    for (uint32_t i = 0; i < TRIALS; i++) {
        uint64_t *operands = trial->operands[i];
        for (uint32_t k = 0; k < TRIAL_OPERANDS; k++)
            operands[k] = operand(trial->types[k], &seed);
        if (trial->types[0] == trial->types[1] && next_random(&seed) % 8 == 0)
            operands[1] = bits_of_type(trial->types[0], operands[0] + next_random(&seed) % 3 - 1);
    }
}

const char *register_type(enum ptx_type type)
{
    return type == PTX_PRED            ? "pred"
           : ptx_type_bits(type) <= 16 ? "b16"
           : ptx_type_bits(type) == 32 ? "b32"
                                       : "b64";
}

/* Narrow registers are cut from dirty wide ones, and the instruction runs once for each half of a divided
 * warp, so that a handler that trusts upper bits or ignores the mask is caught. */
static void write_kernel(const struct trial *trial, struct text *ptx)
{
    text_printf(ptx,
                PTX_HEADER
                ".entry k(.param .u64 out, .param .u64 in, .param .u32 n) {\n"
                ".reg .b32 %%i, %%t; .reg .b64 %%from, %%to, %%x; .reg .pred %%p; .reg .%s %%d;\n"
                "mov.u32 %%i, %%tid.x; ld.param.u64 %%from, [in]; mad.wide.u32 %%from, %%i, 32, %%from;\n",
                register_type(trial->result));
    for (uint32_t k = 0; k < TRIAL_OPERANDS && trial->types[k]; k++) {
        const char name = "abce"[k], *type = register_type(trial->types[k]);
        text_printf(ptx, ".reg .%s %%%c; ld.global.u64 %%x, [%%from+%u];\n", type, name, 8 * k);
        if (trial->types[k] == PTX_PRED)
            text_printf(ptx, "setp.ne.u64 %%%c, %%x, 0;\n", name);
        else
            text_printf(ptx, "or.b64 %%x, %%x, %#" PRIx64 "; cvt.u%s.u64 %%%c, %%x;\n",
                        ~bits_of_type(trial->types[k], UINT64_MAX) & 0xa5a5a5a5a5a5a500, type + 1, name);
    }
    text_printf(ptx,
                "mul.lo.u32 %%t, %%i, %%i; and.b32 %%t, %%t, 0x10010; setp.eq.u32 %%p, %%t, 0;\n"
                "@!%%p bra SECOND; %s;\nSECOND: @%%p bra DONE; %s;\nDONE:\n",
                trial->text, trial->text);
    if (trial->result == PTX_PRED)
        text_printf(ptx, "selp.u64 %%x, 1, 0, %%d;\n");
    else
        text_printf(ptx, "cvt.u64.u%s %%x, %%d;\n", register_type(trial->result) + 1);
    text_printf(ptx,
                "ld.param.u64 %%to, [out]; mad.wide.u32 %%to, %%i, 8, %%to; st.global.u64 [%%to], %%x;\n}\n");
}

void trial_run(struct rig *rig, struct trial *trial)
{
    struct text ptx = {0};
    write_kernel(trial, &ptx);
    rig_load_text(rig, ptx.chars);
    text_free(&ptx);
    const uint64_t in = rig_allocate(rig, sizeof trial->operands),
                   out = rig_allocate(rig, sizeof trial->results);
    memcpy(rig_bytes(in), trial->operands, sizeof trial->operands);
    if (rig_launch(rig, 1, TRIALS, out, in, 0) != EMU_OK)
        fail_msg("%s: %s", trial->text, rig->first.text);
    const uint64_t *results = rig_bytes(out);
    for (uint32_t i = 0; i < TRIALS; i++)
        trial->results[i] = bits_of_type(trial->result, results[i]);
    emu_free(rig->engine, in, UINT32_MAX, "free", NULL);
    emu_free(rig->engine, out, UINT32_MAX, "free", NULL);
}

void trial_fail(const struct trial *trial, uint32_t index, uint64_t expected)
{
    const uint64_t *x = trial->operands[index];
    fail_msg("%s of %#" PRIx64 ", %#" PRIx64 ", %#" PRIx64 ", %#" PRIx64 " gives %#" PRIx64 ", not %#" PRIx64,
             trial->text, x[0], x[1], x[2], x[3], trial->results[index], expected);
}
