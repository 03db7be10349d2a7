#include "native_rig.h"

#include <stdio.h>
#include <string.h>

#include "emu/operand.h"

enum { BLOCKS = 3, MOST_THREADS = 128 };

struct outcome {
    uint32_t words[BLOCKS * MOST_THREADS], finding_count, line, thread;
    uint8_t memory[MEMORY_BYTES], unwritten[4 * BLOCKS * MOST_THREADS];
    enum emu_status status;
};

static void run(enum emu_native native, uint64_t program, const char *ptx, struct outcome *outcome)
{
    static const uint32_t lanes[] = {16, 8, 4, 16, 8, 16, 4}, threads[] = {MOST_THREADS, 64, 80};
    struct rig rig;
    rig_open(&rig, (struct emu_settings){
                       .native = native,
                       .native_lanes = lanes[program % COUNT_OF(lanes)],
                       .checks = program % 5 < 2 ? 0 : EMU_CHECK_INIT | (program % 2 ? EMU_CHECK_RACE : 0),
                       .keep_going = true});
    rig_load_text(&rig, ptx);
    const uint64_t out = rig_allocate(&rig, sizeof outcome->words), in = rig_allocate(&rig, MEMORY_BYTES);
    uint8_t *bytes = emu_resolve_range(rig.engine, &(struct emu_range){in, MEMORY_BYTES, .write = true});
    uint8_t unwritten[MEMORY_BYTES];
    for (uint32_t i = 0; i < MEMORY_BYTES; i++) {
        bytes[i] = (uint8_t)(i % 4 ? i % 61 == 0 : i * 7);
        unwritten[i] = program % 5 == 4 && i % 700 == 350;
    }
    emu_mark_unwritten(in, MEMORY_BYTES, unwritten);
    outcome->status =
        rig_launch(&rig, BLOCKS, threads[program % COUNT_OF(threads)], out, in, (uint32_t)program % 5);
    memcpy(outcome->words, rig_bytes(out), sizeof outcome->words);
    memcpy(outcome->memory, rig_bytes(in), MEMORY_BYTES);
    memset(outcome->unwritten, 0, sizeof outcome->unwritten);
    emu_find_unwritten(out, sizeof outcome->words, outcome->unwritten);
    outcome->finding_count = rig.finding_count;
    outcome->line = rig.first.line;
    outcome->thread = rig.first.thread;
    rig_close(&rig);
}

void compare_with_interpreter(uint64_t program, struct text ptx)
{
    static struct outcome interpreted, compiled;
    run(EMU_NATIVE_NEVER, program, ptx.chars, &interpreted);
    run(EMU_NATIVE_ALWAYS, program, ptx.chars, &compiled);
    assert_int_equal(interpreted.status, EMU_OK);
    if (memcmp(&interpreted, &compiled, sizeof compiled) != 0)
        fprintf(stderr, "program %u:\n%s\n", (unsigned)program, ptx.chars);
    assert_memory_equal(&interpreted, &compiled, sizeof compiled);
    text_free(&ptx);
}
