/* Floating-point arithmetic and conversions, held against MPFR on seeded operands. */
#include <math.h>
#include <string.h>

#include "instruction.h"

#include <mpfr.h>

/* Enough for any sum or product of doubles to be exact, and for a quotient to round only once. */
enum { EXACT_BITS = 4400 };

static const struct format {
    enum ptx_type type;
    int32_t exponent_bits, fraction_bits;
} formats[] = {{PTX_F16, 5, 10}, {PTX_BF16, 8, 7}, {PTX_F32, 8, 23}, {PTX_F64, 11, 52}};

static const struct format *const f32 = &formats[2], *const f64 = &formats[3];

static const struct rounding {
    const char *name;
    mpfr_rnd_t mode;
} roundings[] = {{"rn", MPFR_RNDN}, {"rz", MPFR_RNDZ}, {"rm", MPFR_RNDD}, {"rp", MPFR_RNDU}};

struct modifiers {
    mpfr_rnd_t mode;
    bool ftz, sat;
};

static struct rig rig;
static struct trial trial;
static mpfr_t x[3], exact, scratch;

static int32_t bias(const struct format *f) { return (1 << (f->exponent_bits - 1)) - 1; }
static uint64_t sign_of(const struct format *f) { return 1ull << (f->exponent_bits + f->fraction_bits); }
static uint64_t infinity_of(const struct format *f) { return sign_of(f) - (1ull << f->fraction_bits); }
static bool is_nan(const struct format *f, uint64_t bits)
{
    return (bits & (sign_of(f) - 1)) > infinity_of(f);
}

static void decode(mpfr_t to, const struct format *f, uint64_t bits, bool ftz)
{
    const uint64_t one = 1ull << f->fraction_bits, field = (bits & (sign_of(f) - 1)) / one;
    if (is_nan(f, bits))
        mpfr_set_nan(to);
    else if (field * one == infinity_of(f))
        mpfr_set_inf(to, 1);
    else
        mpfr_set_uj_2exp(to,
                         field ? bits % one + one
                         : ftz ? 0
                               : bits % one,
                         (int64_t)(field ? field : 1) - bias(f) - f->fraction_bits, MPFR_RNDN);
    mpfr_setsign(to, to, (bits & sign_of(f)) != 0, MPFR_RNDN);
}

/* Scales the last place to 1, and lets MPFR round to an integer. */
static uint64_t encode(const mpfr_t value, const struct format *f, struct modifiers m)
{
    if (m.sat && (mpfr_nan_p(value) || mpfr_signbit(value)))
        return 0;
    if (m.sat && mpfr_cmp_ui(value, 1) > 0)
        return (uint64_t)bias(f) << f->fraction_bits;
    if (mpfr_nan_p(value))
        return sign_of(f) - 1;
    const uint64_t sign = mpfr_signbit(value) ? sign_of(f) : 0;
    if (!mpfr_regular_p(value))
        return sign | (mpfr_inf_p(value) ? infinity_of(f) : 0);
    const int64_t least = 1 - bias(f),
                  exponent = mpfr_get_exp(value) - 1 > least ? mpfr_get_exp(value) - 1 : least;
    mpfr_mul_2si(scratch, value, f->fraction_bits - exponent, MPFR_RNDN);
    mpfr_rint(scratch, scratch, m.mode);
    mpfr_abs(scratch, scratch, MPFR_RNDN);
    const uint64_t magnitude = exponent > bias(f) ? infinity_of(f)
                                                  : ((uint64_t)(exponent - least) << f->fraction_bits) +
                                                        mpfr_get_uj(scratch, MPFR_RNDN);
    const bool inward = m.mode == MPFR_RNDZ || m.mode == (sign ? MPFR_RNDU : MPFR_RNDD);
    if (magnitude >= infinity_of(f))
        return sign | (infinity_of(f) - inward);
    return sign | (m.ftz && !(magnitude >> f->fraction_bits) ? 0 : magnitude);
}

/* Only doubles' NaNs carry a payload. */
static void expect(uint32_t i, const struct format *f, struct modifiers m, bool any_nan)
{
    const uint64_t expected = encode(exact, f, m);
    if (trial.results[i] != expected &&
        !((any_nan || f == f64) && is_nan(f, expected) && is_nan(f, trial.results[i])))
        trial_fail(&trial, i, expected);
}

static void run(enum ptx_type result, enum ptx_type source, uint32_t count, const char *opcode)
{
    static uint64_t seed;
    trial.result = result;
    for (uint32_t k = 0; k < TRIAL_OPERANDS; k++)
        trial.types[k] = k < count ? source : PTX_NO_TYPE;
    snprintf(trial.text, sizeof trial.text, "%s %.*s", opcode, 4 * (int)count + 2, "%d, %a, %b, %c");
    trial_fill(&trial, seed++);
    trial_run(&rig, &trial);
}

static int add(mpfr_rnd_t mode) { return mpfr_add(exact, x[0], x[1], mode); }
static int sub(mpfr_rnd_t mode) { return mpfr_sub(exact, x[0], x[1], mode); }
static int mul(mpfr_rnd_t mode) { return mpfr_mul(exact, x[0], x[1], mode); }
static int fused(mpfr_rnd_t mode) { return mpfr_fma(exact, x[0], x[1], x[2], mode); }
static int divide(mpfr_rnd_t mode) { return mpfr_div(exact, x[0], x[1], mode); }
static int rcp(mpfr_rnd_t mode) { return mpfr_ui_div(exact, 1, x[0], mode); }
static int root(mpfr_rnd_t mode) { return mpfr_sqrt(exact, x[0], mode); }
static int least(mpfr_rnd_t mode) { return mpfr_min(exact, x[0], x[1], mode); }
static int greatest(mpfr_rnd_t mode) { return mpfr_max(exact, x[0], x[1], mode); }
static int absolute(mpfr_rnd_t mode) { return mpfr_abs(exact, x[0], mode); }
static int negate(mpfr_rnd_t mode) { return mpfr_neg(exact, x[0], mode); }

static const struct operation {
    const char *name;
    int (*compute)(mpfr_rnd_t mode);
    uint32_t operands;
    bool rounds, everywhere; /* takes .sat and the 16-bit types */
} operations[] = {
    {"add", add, 2, true, true},       {"sub", sub, 2, true, true},     {"mul", mul, 2, true, true},
    {"fma", fused, 3, true, true},     {"div", divide, 2, true, false}, {"rcp", rcp, 1, true, false},
    {"sqrt", root, 1, true, false},    {"min", least, 2, false, true},  {"max", greatest, 2, false, true},
    {"abs", absolute, 1, false, true}, {"neg", negate, 1, false, true},
};

static void check_operation(const struct operation *op, const struct format *f, const struct rounding *r,
                            struct modifiers m)
{
    char opcode[48];
    snprintf(opcode, sizeof opcode, "%s%s%s%s%s.%s", op->name, op->rounds ? "." : "",
             op->rounds ? r->name : "", m.ftz ? ".ftz" : "", m.sat ? ".sat" : "", ptx_type_name(f->type));
    run(f->type, f->type, op->operands, opcode);
    for (uint32_t i = 0; i < TRIALS; i++) {
        for (uint32_t k = 0; k < op->operands; k++)
            decode(x[k], f, trial.operands[i][k], m.ftz);
        op->compute(m.mode);
        expect(i, f, m, false);
    }
}

static void arithmetic_is_correctly_rounded(void **state)
{
    (void)state;
    for (const struct operation *op = operations; op < operations + COUNT_OF(operations); op++) {
        for (const struct format *f = op->everywhere ? formats : f32; f <= f64; f++) {
            const bool has_flags = f->type == PTX_F16 || f == f32;
            for (size_t r = 0; r < (op->rounds && f >= f32 ? COUNT_OF(roundings) : 1); r++)
                for (uint32_t flags = 0; flags < (!has_flags                     ? 1
                                                  : op->rounds && op->everywhere ? 4
                                                                                 : 2);
                     flags++)
                    check_operation(op, f, &roundings[r],
                                    (struct modifiers){roundings[r].mode, flags & 1, flags & 2});
        }
    }
}

/* Each product is a hair less than half of the last place of its term, and a double cannot hold that hair. */
static void a_fused_sum_is_not_rounded_twice(void **state)
{
    (void)state;
    trial = (struct trial){"fma.rn.f32 %d, %a, %b, %c", PTX_F32, .types = {PTX_F32, PTX_F32, PTX_F32}};
    uint64_t seed = 0;
    for (uint32_t i = 0; i < TRIALS; i++) {
        const uint32_t hair = 1 + i % 50,
                       term = (uint32_t)next_random(&seed) & (i % 3 ? 0xbfffffff : 0x807fffff);
        const uint32_t field = (uint32_t)max_u64(term >> 23 & 0xff, 1), both = field + 127 - 24;
        trial.operands[i][0] = (both / 2 << 23) + hair;
        trial.operands[i][1] = ((both - both / 2) << 23) - 2 * hair;
        trial.operands[i][2] = term;
    }
    EACH_PATH(path)
    {
        struct rig on_path;
        rig_open(&on_path, (struct emu_settings){.path = path});
        trial_run(&on_path, &trial);
        rig_close(&on_path);
        for (uint32_t i = 0; i < TRIALS; i++) {
            for (uint32_t k = 0; k < 3; k++)
                decode(x[k], f32, trial.operands[i][k], false);
            fused(MPFR_RNDN);
            expect(i, f32, (struct modifiers){.mode = MPFR_RNDN}, false);
        }
    }
}

static void floats_convert_to_floats(void **state)
{
    (void)state;
    for (const struct format *to = formats; to <= f64; to++) {
        for (const struct format *from = formats; from <= f64; from++) {
            const bool widens = to >= f32 && to > from;
            for (size_t r = 0; r < (widens ? 1 : COUNT_OF(roundings)); r++) {
                char opcode[48];
                snprintf(opcode, sizeof opcode, "cvt%s%s%s.%s.%s", widens ? "" : ".",
                         widens ? "" : roundings[r].name, to == from ? "i" : "", ptx_type_name(to->type),
                         ptx_type_name(from->type));
                run(to->type, from->type, 1, opcode);
                for (uint32_t i = 0; i < TRIALS; i++) {
                    decode(exact, from, trial.operands[i][0], false);
                    if (to == from)
                        mpfr_rint(exact, exact, roundings[r].mode);
                    expect(i, to, (struct modifiers){.mode = roundings[r].mode}, true);
                }
            }
        }
    }
}

static const enum ptx_type integers[] = {PTX_U8,  PTX_S8,  PTX_U16, PTX_S16,
                                         PTX_U32, PTX_S32, PTX_U64, PTX_S64};

static void check_from_integer(const struct format *f, enum ptx_type type, const struct rounding *r)
{
    char opcode[48];
    snprintf(opcode, sizeof opcode, "cvt.%s.%s.%s", r->name, ptx_type_name(f->type), ptx_type_name(type));
    run(f->type, type, 1, opcode);
    for (uint32_t i = 0; i < TRIALS; i++) {
        const uint32_t unused = 64 - ptx_type_bits(type);
        if (ptx_type_class(type) == PTX_SIGNED)
            mpfr_set_sj(exact, (int64_t)(trial.operands[i][0] << unused) >> unused, MPFR_RNDN);
        else
            mpfr_set_uj(exact, trial.operands[i][0], MPFR_RNDN);
        expect(i, f, (struct modifiers){.mode = r->mode}, false);
    }
}

static void check_to_integer(const struct format *f, enum ptx_type type, const struct rounding *r)
{
    char opcode[48];
    snprintf(opcode, sizeof opcode, "cvt.%si.%s.%s", r->name, ptx_type_name(type), ptx_type_name(f->type));
    run(type, f->type, 1, opcode);
    const uint32_t bits = ptx_type_bits(type);
    const int64_t top = INT64_MAX >> (64 - bits);
    for (uint32_t i = 0; i < TRIALS; i++) {
        decode(exact, f, trial.operands[i][0], false);
        /* MPFR saturates at 64 bits. */
        const int64_t number = mpfr_get_sj(exact, r->mode);
        uint64_t expected = ptx_type_class(type) == PTX_SIGNED
                                ? (uint64_t)(number > top    ? top
                                             : number < -top ? -top - 1
                                                             : number)
                                : min_u64(mpfr_get_uj(exact, r->mode), bits_of_type(type, UINT64_MAX));
        if (mpfr_nan_p(exact))
            expected = f == f64 || bits == 64 ? 1ull << (bits - 1) : 0;
        if (trial.results[i] != bits_of_type(type, expected))
            trial_fail(&trial, i, expected);
    }
}

static void floats_convert_to_and_from_integers(void **state)
{
    (void)state;
    for (const struct format *f = formats; f <= f64; f++) {
        /* bf16 has no conversions with 8-bit integers. */
        for (size_t t = f->type == PTX_BF16 ? 2 : 0; t < COUNT_OF(integers); t++) {
            for (size_t r = 0; r < COUNT_OF(roundings); r++) {
                check_from_integer(f, integers[t], &roundings[r]);
                check_to_integer(f, integers[t], &roundings[r]);
            }
        }
    }
}

static void comparisons_follow_ieee(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        int (*holds)(mpfr_srcptr a, mpfr_srcptr b);
        bool inverted;
    } comparisons[] = {
        {"eq", mpfr_equal_p, false},        {"ne", mpfr_lessgreater_p, false},
        {"lt", mpfr_less_p, false},         {"le", mpfr_lessequal_p, false},
        {"gt", mpfr_greater_p, false},      {"ge", mpfr_greaterequal_p, false},
        {"equ", mpfr_lessgreater_p, true},  {"neu", mpfr_equal_p, true},
        {"ltu", mpfr_greaterequal_p, true}, {"leu", mpfr_greater_p, true},
        {"gtu", mpfr_lessequal_p, true},    {"geu", mpfr_less_p, true},
        {"num", mpfr_unordered_p, true},    {"nan", mpfr_unordered_p, false},
    };
    for (const struct format *f = formats; f <= f64; f++) {
        for (size_t c = 0; c < COUNT_OF(comparisons); c++) {
            char opcode[48];
            snprintf(opcode, sizeof opcode, "setp.%s.%s", comparisons[c].name, ptx_type_name(f->type));
            run(PTX_PRED, f->type, 2, opcode);
            for (uint32_t i = 0; i < TRIALS; i++) {
                decode(x[0], f, trial.operands[i][0], false);
                decode(x[1], f, trial.operands[i][1], false);
                const bool expected = (comparisons[c].holds(x[0], x[1]) != 0) != comparisons[c].inverted;
                if (trial.results[i] != expected)
                    trial_fail(&trial, i, expected);
            }
        }
    }
}

static int reciprocal(mpfr_ptr to, mpfr_srcptr a, mpfr_rnd_t mode) { return mpfr_ui_div(to, 1, a, mode); }

static int reciprocal_root(mpfr_ptr to, mpfr_srcptr a, mpfr_rnd_t mode)
{
    mpfr_sqrt(to, a, mode);
    return reciprocal(to, to, mode);
}

static void approximations_are_within_the_bounds_of_the_isa(void **state)
{
    (void)state;
    static const struct {
        const char *opcode;
        int (*function)(mpfr_ptr to, mpfr_srcptr a, mpfr_rnd_t mode);
        double relative, absolute, domain;
    } functions[] = {
        {"ex2.approx.f32", mpfr_exp2, 0x1p-22, 0x1p-148, INFINITY},
        {"lg2.approx.f32", mpfr_log2, 0x1p-22, 0, INFINITY},
        {"sin.approx.f32", mpfr_sin, 0, 0x1p-21 * M_SQRT2, 2 * M_PI},
        {"cos.approx.f32", mpfr_cos, 0, 0x1p-21 * M_SQRT2, 2 * M_PI},
        {"sin.approx.f32", mpfr_sin, 0, 3.757e-5 /* 2^-14.7 */, 100 * M_PI},
        {"cos.approx.f32", mpfr_cos, 0, 3.757e-5, 100 * M_PI},
        {"tanh.approx.f32", mpfr_tanh, 0x1p-11, 0, INFINITY},
        {"rcp.approx.f32", reciprocal, 0x1p-23, 0x1p-149, INFINITY},
        {"sqrt.approx.f32", mpfr_sqrt, 0x1p-23, 0, INFINITY},
        {"rsqrt.approx.f32", reciprocal_root, 0x1p-23, 0, INFINITY},
    };
    mpfr_t near;
    mpfr_init2(near, 80);
    for (size_t k = 0; k < 8 * COUNT_OF(functions); k++) {
        const size_t which = k % COUNT_OF(functions);
        run(PTX_F32, PTX_F32, 1, functions[which].opcode);
        for (uint32_t i = 0; i < TRIALS; i++) {
            decode(near, f32, trial.operands[i][0], false);
            if (mpfr_number_p(near) && fabs(mpfr_get_d(near, MPFR_RNDN)) > functions[which].domain)
                continue;
            functions[which].function(near, near, MPFR_RNDN);
            const uint64_t rounded = encode(near, f32, (struct modifiers){.mode = MPFR_RNDN});
            decode(x[0], f32, trial.results[i], false);
            const double truth = mpfr_get_d(near, MPFR_RNDN),
                         error = fabs(mpfr_get_d(x[0], MPFR_RNDN) - truth);
            if (trial.results[i] != rounded &&
                !(mpfr_regular_p(near) &&
                  error <= functions[which].absolute + functions[which].relative * fabs(truth)))
                trial_fail(&trial, i, rounded);
        }
    }
    mpfr_clear(near);
}

static int set_up(void **state)
{
    (void)state;
    mpfr_inits2(EXACT_BITS, exact, scratch, (mpfr_ptr)NULL);
    mpfr_inits2(64, x[0], x[1], x[2], (mpfr_ptr)NULL);
    rig_open(&rig, (struct emu_settings){0});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    mpfr_clears(x[0], x[1], x[2], exact, scratch, (mpfr_ptr)NULL);
    mpfr_free_cache();
    rig_close(&rig);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_is_correctly_rounded),
        cmocka_unit_test(a_fused_sum_is_not_rounded_twice),
        cmocka_unit_test(floats_convert_to_floats),
        cmocka_unit_test(floats_convert_to_and_from_integers),
        cmocka_unit_test(comparisons_follow_ieee),
        cmocka_unit_test(approximations_are_within_the_bounds_of_the_isa),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
