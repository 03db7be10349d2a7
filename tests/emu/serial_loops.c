/* Seeded loops in which each lane walks memory for a number of rounds of its own, as compiled code may run
 * them one lane at a time. Some run out of bounds or of fuel, are misaligned, or meet NaNs and unwritten
 * bytes.
 *
 * usage: serial_loops [COUNT [FIRST]] */
#include <stdlib.h>

#include "native_rig.h"

static uint64_t program_count = 13, first_program;

/* On the word that was loaded last, %x. */
static void write_arithmetic(struct writer *w)
{
    text_printf(
        &w->ptx, "%s",
        ONE_OF(w, "mad.lo.u32 %sum, %sum, 31, %x;", "mul.wide.s32 %rd3, %x, -77; add.s64 %long, %long, %rd3;",
               "cvt.rn.f32.s32 %r3, %x; fma.rn.f32 %single, %r3, 0f3dcccccd, %single;",
               "cvt.rn.f32.s32 %r3, %x; div.rn.f32 %r3, %r3, %r3; add.f32 %single, %single, %r3;",
               "neg.f32 %r3, %x; sub.ftz.f32 %single, %r3, %single;",
               "mul.f32 %r3, %x, %single; xor.b32 %sum, %sum, %r3;",
               "cvt.rn.f64.s32 %rd3, %x; fma.rn.f64 %double, %rd3, 0d3fb999999999999a, %double;",
               "cvt.f64.f32 %rd3, %single; div.rn.f64 %rd3, %rd3, %double; sub.f64 %double, %double, %rd3;",
               "mov.b64 {%r3, %r4}, %double; add.u32 %r3, %r3, %x; mov.b64 %double, {%r3, %r4};",
               "setp.lt.s32 %seen, %sum, %x; selp.b32 %sum, %x, %sum, %seen;",
               "abs.f32 %r3, %x; setp.geu.f32 %p0, %r3, %single; xor.pred %seen, %seen, %p0;",
               "setp.ne.f64 %p0, %double, 0d3ff0000000000000; @%p0 add.u32 %sum, %sum, %x;",
               "mul.wide.s32 %rd3, %x, -3; max.u64 %rd3, %rd3, 9; min.s64 %long, %long, %rd3;",
               "setp.gt.u64 %seen, %long, 0x100000000; shr.s64 %long, %long, 1;"));
}

struct walk {
    const char *space, *base;
    uint32_t log_size, loads;
    bool by_index, gathers, descends;
    bool spoils_index; /* from element %end on */
};

static void write_load(struct writer *w, const struct walk *walk, uint32_t number)
{
    static const char *const types[] = {"u8 %x", "u16 %x", "u32 %x", "v2.u32 {%x, %r5}",
                                        "v4.u32 {%r5, %x, %r6, %r7}"};
    const uint32_t label = w->labels++;
    text_printf(&w->ptx, "ld%s.%s, [%%place%u + %u];", walk->space, types[walk->log_size], label - number - 1,
                (walk->descends ? walk->loads - 1 - number : number) << walk->log_size);
    if (walk->gathers)
        text_printf(
            &w->ptx,
            "and.b32 %%r3, %%x, 255; %s mov.u32 %%index%u, %%r3; mul.wide.s32 %%offset%u, %%index%u, 4;"
            "add.s64 %%place%u, %%in, %%offset%u; ld.global.u32 %%x, [%%place%u];",
            walk->spoils_index ? "setp.lt.s32 %p0, %k, %end; selp.b32 %r3, %r3, -1, %p0;" : "", label, label,
            label, label, label, label);
    write_arithmetic(w);
}

static void write_rounds(struct writer *w, const struct walk *walk, uint32_t label, bool may_break)
{
    if (walk->by_index)
        text_printf(&w->ptx, "LOOP%u:", label);
    text_printf(&w->ptx, "mul.wide.s32 %%offset%u, %%k, %u; add.s64 %%place%u, %s, %%offset%u;", label,
                1 << walk->log_size, label, walk->base, label);
    if (!walk->by_index)
        text_printf(&w->ptx, "LOOP%u:", label);
    for (uint32_t i = 0; i < walk->loads; i++)
        write_load(w, walk, i);
    if (may_break)
        text_printf(&w->ptx, "setp.eq.u32 %%p0, %%x, 28; @%%p0 bra END%u;", label);
    if (!walk->by_index)
        text_printf(&w->ptx, "add.s64 %%place%u, %%place%u, %u;", label, label,
                    walk->loads << walk->log_size);
    text_printf(&w->ptx, "add.s32 %%k, %%k, %u;", walk->loads);
}

/* From element %k to %end. */
static void write_loop(struct writer *w, const struct walk *walk)
{
    const uint32_t label = w->labels++;
    text_printf(&w->ptx, "setp.ge.s32 %%p0, %%k, %%end; @%%p0 bra END%u;", label);
    write_rounds(w, walk, label, !below(w, 3));
    text_printf(&w->ptx, "setp.lt.s32 %%p0, %%k, %%end; @%%p0 bra LOOP%u;\nEND%u:", label, label);
}

/* Counts the low bits of %r2, as compilers do. Some only look so, and make a round more in one turn. */
static void write_remainder(struct writer *w, const struct walk *walk)
{
    const uint32_t label = w->labels++;
    const bool counts_up = below(w, 2);
    text_printf(&w->ptx, "and.b32 %%left, %%r2, %s; %s bra END%u; %s %s", ONE_OF(w, "3", "3", "1"),
                ONE_OF(w, "setp.eq.s32 %p0, %left, 0; @%p0", "setp.ne.s32 %p0, %left, 0; @!%p0"), label,
                ONE_OF(w, "", "add.u32 %sum, %sum, 5;",
                       "setp.eq.u32 %p0, %turn, 9; selp.b32 %r3, 1, 0, %p0; add.u32 %left, %left, %r3;"),
                counts_up ? "neg.s32 %left, %left;" : "");
    write_rounds(w, walk, label, false);
    text_printf(&w->ptx, "add.s32 %%left, %%left, %d; setp.ne.s32 %%p0, %%left, 0; @%%p0 bra LOOP%u;\nEND%u:",
                counts_up ? 1 : -1, label, label);
}

/* One loop, or an unrolled one after its remainder. The clock then tells how much fuel they burnt. */
static void write_walk(struct writer *w)
{
    const uint32_t place = below(w, 8);
    struct walk walk = {.space = place == 0   ? ".shared"
                                 : place == 1 ? ""
                                              : ".global",
                        .base = place == 0   ? "%shared"
                                : place == 1 ? "%maybe_odd"
                                : place == 2 ? "%inside"
                                             : "%in",
                        .log_size = below(w, 2) ? 2 : below(w, 5),
                        .loads = 1,
                        .by_index = !below(w, 3),
                        .gathers = below(w, 4),
                        .descends = !below(w, 4)};
    text_printf(
        &w->ptx,
        "add.u32 %%r2, %%r0, %%turn; mul.lo.u32 %%r2, %%r2, 0x9e3779b1;"
        "shr.u32 %%k, %%r2, %s; shr.u32 %%r2, %%r2, 9; and.b32 %%r2, %%r2, %s; add.u32 %%last, %%k, %%r2;",
        ONE_OF(w, "26", "26", "26", "24", "22"), ONE_OF(w, "7", "7", "15", "127"));
    /* One thread a turn goes wrong alone, so that no other lane makes the code give up. */
    text_printf(&w->ptx, "mad.lo.u32 %%r3, %%turn, 13, 40; setp.eq.u32 %%p0, %%r3, %%tid_x;");
    if (!below(w, 3))
        text_printf(&w->ptx,
                    "selp.b32 %%k, %u, %%k, %%p0; selp.b32 %%r2, 7, %%r2, %%p0; add.u32 %%last, %%k, %%r2;",
                    (MEMORY_BYTES >> walk.log_size) - 5);
    if (below(w, 3)) {
        text_printf(&w->ptx, "and.b32 %%end, %%r2, 3; add.u32 %%end, %%end, %%k; selp.b32 %%r3, 1, 0, %%p0; "
                             "sub.u32 %%end, %%end, %%r3;");
        walk.spoils_index = below(w, 2);
        (below(w, 4) ? write_remainder : write_loop)(w, &walk);
        walk.spoils_index = false;
        walk.loads = walk.log_size < 4 ? 4 : 2;
    }
    text_printf(&w->ptx, "mov.u32 %%end, %%last;");
    write_loop(w, &walk);
    text_printf(&w->ptx,
                "mov.u32 %%r2, %%clock; mad.lo.u32 %%r2, %%k, 5, %%r2; xor.b32 %%sum, %%sum, %%r2;"
                "mad.lo.u32 %%hash, %%hash, 31, %%single; @%%seen add.u32 %%hash, %%hash, 1; bar.sync 0;\n");
}

/* Each turn first burns another amount of fuel. */
static struct text program_text(uint64_t program)
{
    enum { WALKS = 3, TURNS = 12 };
    struct writer w = {.seed = program << 32};
    text_printf(&w.ptx, "%s", PTX_HEADER KERNEL_OPENING);
    text_printf(
        &w.ptx,
        ".reg .b32 %%x, %%k, %%end, %%last, %%left, %%turn, %%sum, %%single, %%hash, %%index<40>; .reg .pred "
        "%%seen;"
        ".reg .b64 %%long, %%double, %%shared, %%inside, %%maybe_odd, %%place<40>, %%offset<40>;"
        ".shared .align 16 .b8 s[%u]; mov.u64 %%shared, s; mul.wide.u32 %%rd2, %%tid_x, 4;"
        "add.u64 %%inside, %%in, 64; add.u64 %%rd2, %%rd2, %%shared; st.shared.u32 [%%rd2], %%r0;"
        "mov.u32 %%turn, 0; mov.u32 %%sum, 0; mov.u32 %%hash, 0; mov.u64 %%long, 1; setp.eq.u32 %%seen, "
        "%%r0, 3;\n"
        "TURN: setp.eq.u32 %%p0, %%turn, 7; selp.b32 %%single, 0xff812345, 0f3f000000, %%p0;"
        "selp.b64 %%double, 0xfff0000000012345, 0d3ff0000000000000, %%p0;"
        "setp.eq.u32 %%p0, %%turn, 6; selp.b64 %%maybe_odd, 1, 0, %%p0; add.u64 %%maybe_odd, %%maybe_odd, "
        "%%in;"
        "mad.lo.u32 %%r2, %%turn, -3, 4100;"
        "bar.sync 0; BURN: sub.u32 %%r2, %%r2, 1; setp.ne.u32 %%p0, %%r2, 0; @%%p0 bra BURN;\n",
        MEMORY_BYTES);
    for (uint32_t i = 0; i < WALKS; i++)
        write_walk(&w);
    text_printf(
        &w.ptx,
        "xor.b64 %%rd2, %%long, %%double; mov.b64 {%%r2, %%r3}, %%rd2; mad.lo.u32 %%r2, %%r3, 7, %%r2;"
        "mad.lo.u32 %%r2, %%sum, 3, %%r2; mad.lo.u32 %%hash, %%hash, 31, %%r2;"
        "add.u32 %%turn, %%turn, 1; setp.lt.u32 %%p0, %%turn, %u; @%%p0 bra TURN; %s }",
        TURNS, STORE("%hash"));
    return w.ptx;
}

static void walks_end_as_in_the_interpreter(void **state)
{
    (void)state;
    for (uint64_t program = first_program; program < first_program + program_count; program++)
        compare_with_interpreter(program, program_text(program));
}

/* Two blocks make up for the odd base, and so fill the bounds cache. The last one's distances from it are
 * aligned. */
static void a_misaligned_base_is_found(void **state)
{
    (void)state;
    struct text ptx = {0};
    text_printf(&ptx, "%s",
                PTX_HEADER KERNEL_OPENING
                ".reg .b32 %k, %left, %sum, %x; .reg .b64 %base, %place, %offset;"
                "add.u64 %base, %in, 1; mov.u32 %sum, 0; and.b32 %left, %r0, 3; and.b32 %k, %r0, 60;"
                "mov.u32 %x, %ctaid.x; setp.lt.u32 %p0, %x, 2; selp.b32 %x, 1, 0, %p0; add.u32 %k, %k, %x;"
                "bar.sync 0; setp.eq.u32 %p0, %left, 0; @%p0 bra REST;"
                "mul.wide.s32 %offset, %k, 3; add.s64 %place, %base, %offset;"
                "FIRST: ld.global.u32 %x, [%place]; add.u32 %sum, %sum, %x; add.s64 %place, %place, 4;"
                "add.s32 %left, %left, -1; setp.ne.u32 %p0, %left, 0; @%p0 bra FIRST;"
                "REST: mul.wide.s32 %offset, %k, 3; add.s64 %place, %base, %offset;"
                "SECOND: ld.global.u32 %x, [%place]; xor.b32 %sum, %sum, %x; add.s64 %place, %place, 4;"
                "add.s32 %k, %k, 1; setp.lt.s32 %p0, %k, 64; @%p0 bra SECOND;" STORE("%sum") "}");
    compare_with_interpreter(0, ptx);
}

int main(int argc, char **argv)
{
    program_count = argc > 1 ? strtoull(argv[1], NULL, 10) : program_count;
    first_program = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    const struct CMUnitTest tests[] = {cmocka_unit_test(walks_end_as_in_the_interpreter),
                                       cmocka_unit_test(a_misaligned_base_is_found)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
