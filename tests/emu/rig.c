#include "rig.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "models/model.h"
#include "tools/tools.h"

static void note_finding(void *self, const struct finding *finding)
{
    struct rig *rig = self;
    if (rig->finding_count++)
        return;
    rig->first = (struct seen_finding){
        .kind = finding->kind,
        .thread_count = finding->thread_count,
        .buffer_size = finding->buffer ? finding->buffer->size : 0,
        .offset = finding->buffer ? (int64_t)(finding->address - finding->buffer->start) : 0,
        .block = finding->block[0],
        .thread = finding->thread[0],
        .line = finding->frame_count ? finding->frames->line : 0,
        .frame_count = (uint32_t)finding->frame_count};
    struct text text = {0};
    text_printf(&text, "%s\n%s\n", finding->message, finding->detail ? finding->detail : "");
    for (size_t i = 0; i < finding->operand_count; i++)
        text_printf(&text, "%s = %s\n", finding->operands[i].name, finding->operands[i].value);
    snprintf(rig->first.text, sizeof rig->first.text, "%s", text.chars);
    text_free(&text);
}

void rig_open(struct rig *rig, struct emu_settings settings)
{
    struct text errors = {0};
    *rig = (struct rig){.model = gpu_model_open("h100", &errors), .resident_blocks = 264};
    assert_non_null(rig->model);
    settings.log = rig->log = finding_log_with_listener(note_finding, rig);
    settings.checks |= EMU_CHECK_MEMORY | EMU_CHECK_SYNC;
    if (getenv("RIG_NATIVE")) /* scripts/test-native */
        settings.native = EMU_NATIVE_ALWAYS;
    settings.workers = settings.workers ? settings.workers : 1;
    rig->engine = emu_engine_create(&settings);
    if (settings.checks & EMU_CHECK_INIT)
        tools_attach(rig->engine);
    rig->device = emu_device_create(rig->engine, rig->model);
}

static void unload(struct rig *rig)
{
    if (rig->program) {
        emu_program_unload(rig->program);
        ptx_module_free(rig->module);
    }
}

void rig_close(struct rig *rig)
{
    unload(rig);
    emu_device_destroy(rig->device);
    emu_engine_destroy(rig->engine);
    finding_log_destroy(rig->log);
    gpu_model_close(rig->model);
}

void rig_load(struct rig *rig, const char *format, ...)
{
    struct text ptx = {0}, errors = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&ptx, format, arguments);
    va_end(arguments);
    unload(rig);
    rig->module = ptx_parse("test.ptx", ptx.chars, ptx.length, &errors);
    if (!rig->module)
        fail_msg("%s", text_string(&errors));
    assert_int_equal(emu_program_load(rig->device, &rig->module, 1, &rig->program), EMU_OK);
    rig->finding_count = 0;
    text_free(&ptx);
}

uint64_t rig_allocate(struct rig *rig, uint64_t size)
{
    uint64_t address = 0;
    assert_int_equal(emu_allocate(rig->device, EMU_MEMORY_DEVICE, size, 0, &address), EMU_OK);
    memset(rig_bytes(address), 0, size);
    return address;
}

void *rig_bytes(uint64_t address)
{
    struct emu_buffer buffer = {0};
    assert_true(emu_find_buffer(address, &buffer));
    return buffer.bytes + (address - buffer.start);
}

struct completion {
    sem_t done;
    enum emu_status status;
};

static void complete(void *self, enum emu_status status)
{
    struct completion *completion = self;
    completion->status = status;
    sem_post(&completion->done);
}

enum emu_status rig_launch(struct rig *rig, uint32_t blocks, uint32_t threads, uint64_t out, uint64_t in,
                           uint32_t n)
{
    const uint64_t arguments[] = {out, in, n};
    struct completion completion = {0};
    struct emu_launch_request request = {.grid = {blocks, 1, 1},
                                         .block = {threads, 1, 1},
                                         .dynamic_shared_bytes = rig->dynamic_shared_bytes,
                                         .arguments = arguments,
                                         .resident_blocks = rig->resident_blocks,
                                         .done = complete,
                                         .self = &completion};
    const enum emu_status status = emu_program_kernel(rig->program, "k", &request.kernel);
    if (status != EMU_OK)
        return status;
    sem_init(&completion.done, 0, 0);
    emu_launch(&request);
    while (sem_wait(&completion.done) != 0)
        continue;
    sem_destroy(&completion.done);
    return completion.status;
}

void expect_words(const char *ptx, uint32_t blocks, uint32_t threads, uint32_t (*expected)(uint32_t thread))
{
    EACH_PATH(path)
    {
        for (uint32_t workers = 1; workers <= 2; workers++) {
            struct rig rig;
            rig_open(&rig, (struct emu_settings){.path = path, .workers = workers, .seed = workers - 1});
            rig_load(&rig, PTX_HEADER "%s", ptx);
            const uint64_t out = rig_allocate(&rig, 4ull * blocks * threads);
            const enum emu_status status =
                rig_launch(&rig, blocks, threads, out, rig_allocate(&rig, 4096), blocks);
            if (status != EMU_OK || rig.finding_count)
                fail_msg("path %d: status %d: %s", path, status, rig.first.text);
            const uint32_t *words = rig_bytes(out);
            for (uint32_t thread = 0; thread < blocks * threads; thread++)
                if (words[thread] != expected(thread))
                    fail_msg("path %d, thread %u: %#x, not %#x", path, thread, words[thread],
                             expected(thread));
            rig_close(&rig);
        }
    }
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no \"%s\" in:\n%s", part, text);
}

uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}
