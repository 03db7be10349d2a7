/* The init check's rules for pure instructions, held to what they promise: a byte of a result that is said to
 * have a value is the same whatever the undefined bits of the operands hold. */
#include <string.h>

#include "emu/operand.h"
#include "rig.h"

enum { THREADS = 256, OPERAND_BYTES = 16, REFILLS = 12 };

/* The operands are %r1 to %r4, or the pairs %rd1 and %rd2 of those; the result is %r4. */
static const char *const instructions[] = {
    "and.b32 %r4, %r1, %r2;",
    "or.b32 %r4, %r1, %r2;",
    "xor.b32 %r4, %r1, %r2;",
    "lop3.b32 %r4, %r1, %r2, %r3, 0xb4;",
    "brev.b32 %r4, %r1;",
    "and.b32 %r2, %r2, 31; shl.b32 %r4, %r1, %r2;",
    "and.b32 %r2, %r2, 31; shr.s32 %r4, %r1, %r2;",
    "shf.l.wrap.b32 %r4, %r1, %r2, %r3;",
    "prmt.b32 %r4, %r1, %r2, %r3;",
    "bfe.s32 %r4, %r1, 5, 11;",
    "bfi.b32 %r4, %r1, %r2, 7, 14;",
    "cvt.s32.s8 %r4, %r1;",
    "add.u32 %r4, %r1, %r2;",
    "sub.u32 %r4, %r1, %r2;",
    "neg.s32 %r4, %r1;",
    "add.cc.u32 %r5, %r1, %r2; addc.u32 %r4, %r3, 0;",
    "sub.cc.u32 %r5, %r1, %r2; subc.u32 %r4, %r3, 0;",
    "add.u64 %rd3, %rd1, %rd2; mov.b64 {%r5, %r4}, %rd3;",
    "mul.lo.u32 %r4, %r1, %r2;",
    "mad.lo.u32 %r4, %r1, %r2, %r3;",
    "mad.lo.u32 %r4, %r1, 256, %r3;",
    "mul.wide.s32 %rd3, %r1, %r2; mov.b64 {%r5, %r4}, %rd3;",
    "mul.hi.u32 %r4, %r1, %r2;",
    "min.s32 %r4, %r1, %r2;",
    "max.u32 %r4, %r1, %r2;",
    "clz.b32 %r4, %r1;",
    "popc.b32 %r4, %r1;",
    "rem.u32 %r4, %r1, 5;",
    "setp.eq.u32 %p1, %r1, %r2; selp.u32 %r4, %r3, 0, %p1;",
    "setp.lt.s32 %p1, %r1, %r2; selp.u32 %r4, 1, 0, %p1;",
    "setp.ge.u64 %p1, %rd1, %rd2; selp.u32 %r4, 1, 0, %p1;",
    "setp.lt.u32 %p1, %r1, %r2; mov.u32 %r4, 1; @%p1 bra JOIN; mul.hi.u32 %r4, %r3, 9; JOIN:",
    "setp.lt.u32 %p1, %tid_x, 77; selp.u32 %r4, %r1, %r2, %p1;",
    "min.f32 %r4, %r1, %r2;",
    "shfl.sync.idx.b32 %r4, %r1, %r2, 31, -1;",
    "setp.lt.u32 %p1, %r1, %r2; vote.sync.ballot.b32 %r4, %p1, -1;",
};

/* Zeros and ones hide more than random bytes do. */
static uint8_t likely_byte(uint64_t *seed)
{
    const uint64_t random = next_random(seed);
    return random % 4 == 0 ? 0 : random % 4 == 1 ? 0xff : (uint8_t)(random >> 8);
}

static void check_instruction(struct rig *rig, const char *instruction, uint64_t *seed)
{
    rig_load(rig,
             PTX_HEADER
             "%s mad.wide.u32 %%in, %%r0, 16, %%in; ld.global.v4.u32 {%%r1, %%r2, %%r3, %%r4}, [%%in];"
             "mov.b64 %%rd1, {%%r1, %%r2}; mov.b64 %%rd2, {%%r3, %%r4}; %s %s }",
             KERNEL_OPENING, instruction, STORE("%r4"));
    uint8_t undefined[OPERAND_BYTES * THREADS], first[4 * THREADS], result_undefined[sizeof first];
    const uint64_t in = rig_allocate(rig, sizeof undefined), out = rig_allocate(rig, sizeof first);
    uint8_t *operands =
        emu_resolve_range(rig->engine, &(struct emu_range){in, sizeof undefined, .write = true});
    for (size_t i = 0; i < sizeof undefined; i++) {
        operands[i] = likely_byte(seed);
        undefined[i] = next_random(seed) % 6 == 0;
    }
    emu_mark_unwritten(in, sizeof undefined, undefined);
    assert_int_equal(rig_launch(rig, 1, THREADS, out, in, 0), EMU_OK);
    assert_true(emu_find_unwritten(out, sizeof first, result_undefined));
    assert_non_null(memchr(result_undefined, 0, sizeof first));
    memcpy(first, rig_bytes(out), sizeof first);
    for (uint32_t refill = 0; refill < REFILLS; refill++) {
        for (size_t i = 0; i < sizeof undefined; i++)
            operands[i] = undefined[i] ? likely_byte(seed) : operands[i];
        assert_int_equal(rig_launch(rig, 1, THREADS, out, in, 0), EMU_OK);
        for (size_t i = 0; i < sizeof first; i++)
            if (!result_undefined[i] && first[i] != ((const uint8_t *)rig_bytes(out))[i])
                fail_msg("byte %zu of thread %zu depends on undefined bits in: %s", i % 4, i / 4,
                         instruction);
    }
    assert_int_equal(rig->finding_count, 0);
}

static void defined_bytes_do_not_depend_on_undefined_ones(void **state)
{
    (void)state;
    EACH_PATH(path)
    {
        struct rig rig;
        rig_open(&rig, (struct emu_settings){.path = path, .checks = EMU_CHECK_INIT});
        uint64_t seed = 1;
        for (size_t i = 0; i < COUNT_OF(instructions); i++)
            check_instruction(&rig, instructions[i], &seed);
        rig_close(&rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(defined_bytes_do_not_depend_on_undefined_ones)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
