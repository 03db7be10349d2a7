/* Seeded programs that compiled code and the interpreter must run alike, to the order of their atomics and
 * the count of their clocks. They are full of what the native tier reasons about: values that are uniform or
 * affine, branches and loops that do or do not diverge, and accesses of every size and pattern, some of them
 * bad.
 *
 * usage: native_programs [COUNT [FIRST]] */
#include <stdlib.h>
#include <string.h>

#include "native_rig.h"

enum { VARIABLES = 7, STATEMENTS = 40, DEEPEST = 3 };

static uint64_t program_count = 8, first_program;

static uint32_t variable(struct writer *w) { return below(w, VARIABLES); }

/* Into %r2, by a few steps that mostly keep it uniform or affine. */
static void write_value(struct writer *w)
{
    if (below(w, 3))
        text_printf(&w->ptx, "mov.u32 %%r2, %s;",
                    ONE_OF(w, "%tid_x", "%tid_x", "%r0", "%laneid", "%n", "%ctaid.x", "%c0", "%c1", "96"));
    else
        text_printf(&w->ptx, "mov.u32 %%r2, %%v%u;", variable(w));
    for (uint32_t steps = below(w, 4); steps; steps--) {
        text_printf(&w->ptx, "%s",
                    ONE_OF(w, "add.u32", "sub.u32", "mul.lo.u32", "and.b32", "or.b32", "xor.b32", "shl.b32",
                           "shr.u32", "shr.s32"));
        text_printf(
            &w->ptx, " %%r2, %%r2, %s;",
            ONE_OF(w, "1", "2", "5", "7", "27", "31", "32", "124", "-32", "%n", "%c0", "%tid_x", "%v0"));
    }
}

static void write_condition(struct writer *w)
{
    write_value(w);
    if (!below(w, 4)) /* so that it wraps among the lanes */
        text_printf(&w->ptx, "add.u32 %%r2, %%r2, %s;", ONE_OF(w, "-20", "0x7fffffec"));
    text_printf(&w->ptx, "setp.%s", ONE_OF(w, "lt", "le", "gt", "ge", "ne", "eq"));
    text_printf(&w->ptx, below(w, 2) ? ".s32 %%p0, %%r2, %s;" : ".u32 %%p0, %s, %%r2;",
                ONE_OF(w, "0", "1", "16", "40", "-1", "0x7fffffff", "%n", "%v1"));
}

/* Into %r2: the place of a thread in a tile of a few columns, or of its row there. */
static void write_place_in_tile(struct writer *w)
{
    const uint32_t log_width = 2 + below(w, 3), columns = below(w, 3) ? (1u << log_width) - 1 : 0;
    text_printf(&w->ptx, "shr.u32 %%r2, %%tid_x, %u; and.b32 %%r3, %%tid_x, %u;", log_width, columns);
    text_printf(&w->ptx, "mad.lo.u32 %%r2, %%r2, %s, %%r3;", ONE_OF(w, "0", "5", "17", "%n"));
    text_printf(&w->ptx, "add.u32 %%r2, %%r2, %s;", ONE_OF(w, "1", "%n", "%ctaid.x", "230"));
}

static void write_atomic(struct writer *w)
{
    const bool is_shared = below(w, 2), is_pair = !below(w, 3);
    const char *operation = is_pair
                                ? ONE_OF(w, "add.u64", "min.s64", "max.u64", "exch.b64", "cas.b64", "add.f64")
                                : ONE_OF(w, "add.u32", "add.f32", "min.u32", "max.s32", "and.b32", "or.b32",
                                         "xor.b32", "exch.b32", "cas.b32", "inc.u32", "dec.u32");
    const uint32_t v = variable(w);
    write_value(w);
    text_printf(&w->ptx, "and.b32 %%r2, %%r2, %s; mul.wide.u32 %%rd2, %%r2, 8; add.s64 %%rd2, %%rd2, %s;",
                ONE_OF(w, "3", "255", "1023"), is_shared ? "%shared" : "%pointer");
    text_printf(&w->ptx, "mov.b32 %%r3, %%v%u; mov.b64 %%rd3, {%%r3, %%r4};", v);
    const char *data = is_pair ? "%rd3" : "%r3";
    text_printf(&w->ptx, "atom%s.%s %s, [%%rd2], %s%s;", is_shared ? ".shared" : "", operation, data, data,
                !starts_with(operation, "cas") ? ""
                : is_pair                      ? ", 0x100000007"
                                               : ", %r0");
    if (below(w, 4))
        text_printf(&w->ptx, is_pair ? "mov.b64 {%%v%u, %%r4}, %%rd3;" : "mov.b32 %%v%u, %%r3;", v);
}

/* Some are repeated with small offsets, as in an unrolled loop. */
static void write_access(struct writer *w)
{
    static const char *const types[] = {"u8", "u16", "u32", "v2.u32", "v4.u32"};
    const uint32_t log_size = below(w, 2) ? 2 : below(w, COUNT_OF(types)), place = below(w, 4);
    const char *const space = place < 2 ? ".global" : place == 2 ? ".shared" : "";
    (below(w, 3) ? write_value : write_place_in_tile)(w);
    if (below(w, 4))
        text_printf(&w->ptx, "and.b32 %%r2, %%r2, 255;");
    text_printf(&w->ptx, "mul.wide.s32 %%rd2, %%r2, %u; add.s64 %%rd2, %%rd2, %s;",
                (below(w, 5) ? 1u : 3u) << log_size,
                place == 0   ? "%in"
                : place == 2 ? "%shared"
                             : "%pointer");
    const bool loads = below(w, 3);
    for (uint32_t count = below(w, 2) ? 1 : 2 + below(w, 4); count; count--) {
        const uint32_t offset = (count > 1 ? below(w, 5) : 0) << log_size;
        char data[48];
        snprintf(data, sizeof data,
                 log_size < 3    ? "%%v%u"
                 : log_size == 3 ? "{%%v%u, %%r4}"
                                 : "{%%r4, %%v%u, %%r5, %%r6}",
                 variable(w));
        if (loads)
            text_printf(&w->ptx, "ld%s.%s %s, [%%rd2 + %u];", space, types[log_size], data, offset);
        else
            text_printf(&w->ptx, "st%s.%s [%%rd2 + %u], %s;", space, types[log_size], offset, data);
    }
}

static const char *const widenings[] = {
    "cvt.s64.s32 %rd3, %r2;", "cvt.u64.u32 %rd3, %r2;", "mul.wide.s32 %rd3, %r2, 12;",
    "mad.wide.u32 %rd3, %r2, 8, %in; sub.u64 %rd3, %rd3, %in;", "mov.b64 %rd3, {%r2, %n};"};
static const char *const wide_steps[] = {"",
                                         "add.u64 %rd3, %rd3, 0xffffff80;",
                                         "sub.s64 %rd3, %rd3, 64;",
                                         "shl.b64 %rd3, %rd3, 3;",
                                         "mul.lo.u64 %rd3, %rd3, 4;",
                                         "mul.lo.u64 %rd3, %rd3, 0x100000003;",
                                         "shr.s64 %rd3, %rd3, 5;",
                                         "shr.u64 %rd3, %rd3, 1;",
                                         "add.u64 %rd3, %rd3, %rd3;"};

/* From %rd3, into %r2. */
static void write_narrowing(struct writer *w)
{
    text_printf(&w->ptx, "setp.%s %%p0, %%rd3, ", ONE_OF(w, "lt.s64", "ge.u64", "ne.u64", "gt.s64"));
    text_printf(
        &w->ptx,
        "%s; mov.b64 {%%r2, %%r3}, %%rd3; mad.lo.u32 %%r2, %%r3, 7, %%r2; @%%p0 add.u32 %%r2, %%r2, 1;",
        ONE_OF(w, "40", "-7", "0x100000010"));
}

/* Into %r2, by way of 64 bits. Their high word is mostly uniform. */
static void write_pairs(struct writer *w)
{
    write_value(w);
    text_printf(&w->ptx, "add.u32 %%r2, %%r2, %s;", ONE_OF(w, "0", "0", "-20", "0x7fffffec"));
    text_printf(&w->ptx, "%s", widenings[below(w, COUNT_OF(widenings))]);
    for (uint32_t steps = below(w, 3); steps; steps--)
        text_printf(&w->ptx, "%s", wide_steps[below(w, COUNT_OF(wide_steps))]);
    write_narrowing(w);
}

/* Compiled code passes halves from one instruction to the next without narrowing them. */
static void write_halves(struct writer *w)
{
    const uint32_t v = variable(w);
    text_printf(&w->ptx, "mad.lo.u32 %%r2, %%r0, 0x9e3779b1, %%v%u; mov.b32 %%r3, 0xfc003555;", v);
    for (uint32_t count = 3; count; count--)
        text_printf(&w->ptx, "%s",
                    ONE_OF(w, "add.f16x2 %r2, %r2, %r3;", "mul.rn.f16x2 %r3, %r2, %r2;",
                           "max.NaN.f16x2 %r2, %r2, %r3;", "fma.rn.ftz.f16x2 %r2, %r2, %r3, %r2;",
                           "fma.rn.bf16x2 %r3, %r2, %r2, %r3;",
                           "mov.b32 {%h0, %h1}, %r2; cvt.f32.f16 %r3, %h1; cvt.rn.f16x2.f32 %r2, %r3, %r2;"));
    text_printf(&w->ptx, "xor.b32 %%v%u, %%r2, %%r3;", v);
}

static void write_collective(struct writer *w, uint32_t depth)
{
    const uint32_t v = variable(w);
    const char *mask = depth ? "%r3" : "-1";
    write_condition(w);
    text_printf(&w->ptx, "activemask.b32 %%r3;");
    switch (below(w, 5)) {
    case 0: text_printf(&w->ptx, "vote.sync.ballot.b32 %%v%u, %%p0, %s;", v, mask); break;
    case 1: text_printf(&w->ptx, "match.any.sync.b32 %%v%u, %%r2, %s;", v, mask); break;
    case 2: text_printf(&w->ptx, "redux.sync.add.u32 %%v%u, %%r2, %s;", v, mask); break;
    default:
        text_printf(&w->ptx, "shfl.sync.%s.b32 %%v%u|%%p0, %%r2, ", ONE_OF(w, "up", "down", "bfly", "idx"),
                    v);
        text_printf(&w->ptx, "%s, ", ONE_OF(w, "1", "16", "%n", "%v2"));
        text_printf(&w->ptx, "%s, %s; @%%p0 add.u32 %%v%u, %%v%u, 1;", ONE_OF(w, "31", "0", "0x181f"), mask,
                    v, v);
    }
}

static void write_statements(struct writer *w, uint32_t depth, uint32_t count);

/* A long one runs out of fuel, and so lets other warps in. */
static void write_loop(struct writer *w, uint32_t depth) // NOLINT(misc-no-recursion)
{
    const uint32_t label = w->labels++;
    write_value(w);
    text_printf(&w->ptx,
                "and.b32 %%e%u, %%r2, 3; add.u32 %%e%u, %%e%u, %u; mov.u32 %%c%u, 0;\nLOOP%u:", depth, depth,
                depth, !depth && !below(w, 4) ? 4200 : 1, depth, label);
    write_statements(w, depth + 1, 1 + below(w, 4));
    if (!below(w, 3)) {
        write_condition(w);
        text_printf(&w->ptx, "@%%p0 bra END%u;", label);
    }
    text_printf(&w->ptx,
                "add.u32 %%c%u, %%c%u, 1; setp.lt.u32 %%p0, %%c%u, %%e%u; @%%p0 bra LOOP%u;\nEND%u:", depth,
                depth, depth, depth, label, label);
}

static void write_if(struct writer *w, uint32_t depth) // NOLINT(misc-no-recursion)
{
    const uint32_t label = w->labels++;
    write_condition(w);
    text_printf(&w->ptx, "@%%p0 bra ELSE%u;", label);
    write_statements(w, depth + 1, 1 + below(w, 3));
    text_printf(&w->ptx, "bra END%u;\nELSE%u:", label, label);
    write_statements(w, depth + 1, below(w, 3));
    text_printf(&w->ptx, "END%u:", label);
}

static void write_statements(struct writer *w, uint32_t depth, uint32_t count) // NOLINT(misc-no-recursion)
{
    for (; count && w->statements_left; count--) {
        w->statements_left--;
        const uint32_t v = variable(w), kind = below(w, depth < DEEPEST ? 20 : 15);
        if (kind == 4) {
            write_halves(w);
        } else if (kind < 4) {
            (below(w, 3) ? write_value : write_pairs)(w);
            text_printf(&w->ptx, kind < 3 ? "mov.u32 %%v%u, %%r2;" : "add.u32 %%v%u, %%v3, %%r2;", v);
        } else if (kind < 9) {
            (below(w, 4) ? write_access : write_atomic)(w);
        } else if (kind < 11) {
            write_collective(w, depth);
        } else if (kind == 11) {
            text_printf(&w->ptx,
                        below(w, 2) ? "atom.global.add.u32 %%v%u, [%%in], 1;" : "mov.u32 %%v%u, %%clock;", v);
        } else if (kind == 12) {
            text_printf(&w->ptx, "call (%%v%u), triangle, (%%v4);", v);
        } else if (kind == 13) {
            text_printf(&w->ptx, "%s",
                        depth ? ONE_OF(w, "add.u64 %pointer, %in, 16;", "cvta.shared.u64 %pointer, %shared;")
                              : "bar.sync 0;");
        } else if (kind == 14) {
            write_condition(w);
            text_printf(&w->ptx,
                        below(w, 4) ? "selp.u32 %%v%u, %%r2, %%v5, %%p0;"
                                    : "@%%p0 st.global.u32 [%%at], %%v%u; @%%p0 exit;",
                        v);
        } else {
            (kind < 18 ? write_if : write_loop)(w, depth);
        }
        text_printf(&w->ptx, "\n");
    }
}

static struct text program_text(uint64_t program)
{
    struct writer w = {.seed = program << 32, .statements_left = STATEMENTS};
    text_printf(&w.ptx, "%s",
                PTX_HEADER
                ".func (.reg .u32 r) triangle(.reg .u32 a) { .reg .pred p; .reg .u32 b; and.b32 r, a, 3; "
                "setp.eq.u32 p, r, 0;"
                "@p ret; sub.u32 b, r, 1; call (b), triangle, (b); add.u32 r, r, b; }\n" KERNEL_OPENING);
    text_printf(
        &w.ptx,
        ".reg .b32 %%v<%u>, %%c<%u>, %%e<%u>; .reg .b64 %%shared, %%pointer; .shared .align 16 .b8 s[%u];"
        "mov.u64 %%shared, s; mov.u64 %%pointer, %%in; mov.u32 %%c0, 0; mov.u32 %%c1, 0;"
        "mov.u32 %%r4, %%r0; not.b32 %%r5, %%r0; mov.u32 %%r6, 6;\n",
        VARIABLES, DEEPEST, DEEPEST, MEMORY_BYTES);
    for (uint32_t v = 0; v < VARIABLES; v++) {
        text_printf(&w.ptx, "mov.u32 %%v%u, ", v);
        text_printf(&w.ptx, "%s;", ONE_OF(&w, "%n", "%r0", "%tid_x", "64"));
    }
    write_statements(&w, 0, STATEMENTS);
    text_printf(&w.ptx, "add.u32 %%r2, %%r4, %%r5; add.u32 %%r2, %%r2, %%r6;");
    for (uint32_t v = 0; v < VARIABLES; v++)
        text_printf(&w.ptx, "mad.lo.u32 %%r2, %%r2, 31, %%v%u;", v);
    text_printf(&w.ptx, "%s }", STORE("%r2"));
    return w.ptx;
}

/* Gives each result in a scratch register a new register, as a compiler does. One that holds all kinds of
 * values in turn would count as varying throughout. No scratch value is live across a label. */
static struct text with_fresh_registers(struct text ptx)
{
    static const char *const scratch[] = {"%r2", "%r3", "%rd2", "%rd3", "%p0"};
    uint32_t versions[COUNT_OF(scratch)] = {0};
    const char *at = strstr(ptx.chars, KERNEL_OPENING) + strlen(KERNEL_OPENING);
    struct text out = {0};
    text_printf(
        &out, "%.*s%s", (int)(at - ptx.chars), ptx.chars,
        ".reg .b32 %r2_<2000>, %r3_<2000>; .reg .b64 %rd2_<2000>, %rd3_<2000>; .reg .pred %p0_<2000>;");
    while (*at) {
        const char *end = at + strcspn(at, ";"), *results = at + strcspn(at, "%{[@;");
        const char *sources = *results == '[' || *results == '@'
                                  ? at
                                  : results + strcspn(results, *results == '{' ? "}" : ",;");
        bool is_written[COUNT_OF(scratch)] = {0};
        for (; *at && at <= end; at++) {
            text_printf(&out, "%c", *at);
            for (size_t i = 0; i < COUNT_OF(scratch); i++) {
                const size_t length = strlen(scratch[i]);
                if (strncmp(at + 1 - length, scratch[i], length) != 0)
                    continue;
                is_written[i] |= at < sources;
                text_printf(&out, "_%u", versions[i] + (at < sources));
            }
        }
        for (size_t i = 0; i < COUNT_OF(scratch); i++)
            versions[i] += is_written[i];
    }
    text_free(&ptx);
    return out;
}

static void compiled_code_does_what_the_interpreter_does(void **state)
{
    (void)state;
    for (uint64_t program = first_program; program < first_program + program_count; program++)
        compare_with_interpreter(program, program % 8 == 7 ? program_text(program)
                                                           : with_fresh_registers(program_text(program)));
}

/* Each pair of a widening and a step, on lanes that straddle zero and each power of two. A barrier brings the
 * warp back to compiled code, if the pair before has left it. */
static void indices_carry_into_their_high_words(void **state)
{
    (void)state;
    struct writer w = {0};
    text_printf(&w.ptx, "%s",
                PTX_HEADER KERNEL_OPENING
                "mov.u32 %r4, 0; mov.u32 %r5, 0; AGAIN: shl.b32 %r6, 1, %r5; sub.u32 %r6, %r6, 20;\n");
    for (size_t i = 0; i < COUNT_OF(widenings) * COUNT_OF(wide_steps); i++) {
        text_printf(&w.ptx, "bar.sync 0; mov.u32 %%r2, %%laneid; add.u32 %%r2, %%r2, %%r6; %s %s",
                    widenings[i / COUNT_OF(wide_steps)], wide_steps[i % COUNT_OF(wide_steps)]);
        write_narrowing(&w);
        text_printf(&w.ptx, "mad.lo.u32 %%r4, %%r4, 31, %%r2;\n");
    }
    text_printf(&w.ptx, "add.u32 %%r5, %%r5, 1; setp.le.u32 %%p0, %%r5, 32; @%%p0 bra AGAIN; %s }",
                STORE("%r4"));
    compare_with_interpreter(0, with_fresh_registers(w.ptx));
}

/* Were they taken for a spin, the first warp would lose its turn, and so the first tickets. */
static void atomics_that_find_one_value_in_many_places_do_not_spin(void **state)
{
    (void)state;
    struct text ptx = {0};
    text_printf(&ptx, "%s",
                PTX_HEADER KERNEL_OPENING
                ".shared .align 4 .b8 s[256]; mov.u32 %r4, 0; mov.u32 %r5, 0; mov.u32 %r6, s;"
                "AGAIN: xor.b32 %r2, %r4, %r6; atom.shared.or.b32 %r3, [%r2], 0; add.u32 %r5, %r5, %r3;"
                "add.u32 %r4, %r4, 4; setp.lt.u32 %p0, %r4, 256; @%p0 bra AGAIN;"
                "mov.u32 %r7, %clock; atom.global.add.u32 %r8, [%in], 1; mad.lo.u32 %r8, %r7, 999, %r8;"
                "add.u32 %r8, %r8, %r5;" STORE("%r8") "}");
    compare_with_interpreter(0, ptx);
}

int main(int argc, char **argv)
{
    program_count = argc > 1 ? strtoull(argv[1], NULL, 10) : program_count;
    first_program = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compiled_code_does_what_the_interpreter_does),
        cmocka_unit_test(indices_carry_into_their_high_words),
        cmocka_unit_test(atomics_that_find_one_value_in_many_places_do_not_spin)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
