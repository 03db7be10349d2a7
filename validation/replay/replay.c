/* A launch runs once at full speed. Only if its results differ does it run again, watched: to learn what
 * each element is and depends on, how far that can move it, and who wrote the one that is reported. */
#include "validation/replay/replay.h"

#include <stdlib.h>
#include <string.h>

#include "tools/tools.h"
#include "validation/replay/trials.h"

struct replay_machine {
    struct emu_engine *engine;
    struct emu_device *device;
};

struct replayer {
    const struct recording *recording;
    const struct replay_settings *settings;
    struct replay_machine fast, watched;
    struct finding_log *silent_log;
    FILE *null_output;
    struct store_tracker tracker;
    linked_units *codes; /* parsed when first needed */
};

static void ignore_finding(void *self, const struct finding *finding) { (void)self, (void)finding; }

struct replayer *replayer_create(const struct recording *recording, const struct replay_settings *settings)
{
    struct emu_engine *engine = emu_engine_create(&settings->engine);
    if (!engine)
        return NULL;
    tools_attach(engine);
    struct replayer *replayer = must_calloc(1, sizeof *replayer);
    replayer->recording = recording;
    replayer->settings = settings;
    replayer->codes = must_calloc(recording->codes.count + 1, sizeof *replayer->codes);
    replayer->silent_log = finding_log_with_listener(ignore_finding, NULL);
    replayer->null_output = fopencookie(NULL, "w", (cookie_io_functions_t){0});
    replayer->fast.engine = engine;
    replayer->watched.engine = emu_engine_create(&(struct emu_settings){.workers = 1,
                                                                        .seed = settings->engine.seed,
                                                                        .path = settings->engine.path,
                                                                        .log = replayer->silent_log});
    tracker_attach(&replayer->tracker, replayer->watched.engine);
    return replayer;
}

struct emu_engine *replayer_engine(const struct replayer *replayer) { return replayer->fast.engine; }

static void machine_destroy(const struct replay_machine *machine)
{
    if (machine->device)
        emu_device_destroy(machine->device);
    emu_engine_destroy(machine->engine);
}

void replayer_destroy(struct replayer *replayer)
{
    machine_destroy(&replayer->fast);
    machine_destroy(&replayer->watched);
    for (size_t i = 0; i < replayer->recording->codes.count; i++)
        units_free(&replayer->codes[i]);
    finding_log_destroy(replayer->silent_log);
    fclose(replayer->null_output);
    free(replayer->codes);
    free(replayer);
}

static struct replay_run run_on(struct replayer *replayer, struct replay_machine *machine,
                                const struct recorded_launch *launch)
{
    if (!machine->device)
        machine->device = emu_device_create(machine->engine, replayer->settings->model);
    return (struct replay_run){replayer->recording,
                               launch,
                               &replayer->codes[launch->code],
                               replayer->settings->model,
                               machine->engine,
                               machine->device,
                               .keep_neighbours =
                                   !replayer->settings->single_launch && !replayer->recording->origin.probes};
}

static bool execute(const struct replayer *replayer, struct replay_run *run, struct text *error)
{
    const bool ran = run_execute(run, error);
    const bool shown = replayer->settings->single_launch && run->engine == replayer->fast.engine;
    emu_device_flush_output(run->device, shown ? stdout : replayer->null_output,
                            shown ? stderr : replayer->null_output);
    return ran;
}

static void find_writer(struct replayer *replayer, const struct recorded_launch *launch,
                        const struct difference *difference, struct text *detail)
{
    struct replay_run run = run_on(replayer, &replayer->watched, launch);
    if (run_prepare(&run, detail)) {
        tracker_begin(&replayer->tracker, &run, run.buffers[difference->buffer].address + difference->offset);
        if (execute(replayer, &run, detail))
            writer_describe(&replayer->tracker.writer, detail);
        tracker_end(&replayer->tracker);
    }
    run_release(&run);
}

static bool compare_tracked(const struct replayer *replayer, const struct replay_run *run,
                            struct comparison *comparison, struct text *error)
{
    const struct store_tracker *tracker = &replayer->tracker;
    struct variation variation = {0};
    bool compared = compare_run(run, tracker, &variation, replayer->settings->ulps, comparison, error);
    if (compared && comparison->by_agreement[REPLAY_ORDER_DEPENDENT].count)
        compared = trials_run(tracker, replayer->silent_log, &variation, error) &&
                   compare_run(run, tracker, &variation, replayer->settings->ulps, comparison, error);
    variation_free(&variation);
    return compared;
}

static void describe_causes(enum agreement agreement, const struct difference *difference,
                            struct text *detail)
{
    if (!difference->causes)
        return;
    text_printf(detail, "\n  it depends on ");
    causes_describe(difference->causes, detail);
    if (agreement == REPLAY_DIFFERS)
        text_printf(detail,
                    difference->is_other_set
                        ? "; but in trials that only reordered the buffer, and the recording has other values"
                        : "; but in trials that never moved it so far");
}

static enum agreement explain(struct replayer *replayer, const struct recorded_launch *launch,
                              struct text *detail)
{
    struct replay_run run = run_on(replayer, &replayer->watched, launch);
    struct comparison comparison;
    bool compared = run_prepare(&run, detail);
    if (compared) {
        tracker_begin(&replayer->tracker, &run, 0);
        compared = execute(replayer, &run, detail) && compare_tracked(replayer, &run, &comparison, detail);
        tracker_end(&replayer->tracker);
    }
    const enum agreement agreement = compared ? comparison_agreement(&comparison) : REPLAY_FAILED;
    const bool is_shown = agreement == REPLAY_ORDER_DEPENDENT || agreement == REPLAY_DIFFERS;
    if (is_shown)
        difference_describe(&run, &comparison.by_agreement[agreement], detail);
    run_release(&run);
    if (is_shown) {
        find_writer(replayer, launch, &comparison.by_agreement[agreement], detail);
        if (!replayer->recording->origin.probes)
            describe_causes(agreement, &comparison.by_agreement[agreement], detail);
    } else if (agreement == REPLAY_IDENTICAL) {
        text_printf(detail, "it matches when its blocks run one at a time, and not when they run together");
        return REPLAY_ORDER_DEPENDENT;
    }
    return agreement;
}

static enum agreement judge_ending(const struct recorded_launch *launch, enum emu_status status,
                                   struct text *detail)
{
    if (status == EMU_UNSUPPORTED) {
        text_printf(detail, "it uses something that ptxemu lacks");
        return REPLAY_FAILED;
    }
    if (launch->outcome == LAUNCH_UNFINISHED) {
        text_printf(detail, "the recording has its inputs but no result; in the emulator it %s",
                    status == EMU_OK ? "finishes" : "faults");
        return REPLAY_NOT_COMPARED;
    }
    if (launch->outcome == LAUNCH_FINISHED) {
        text_printf(detail, "it finished when recorded, and faults in the emulator");
        return REPLAY_DIFFERS;
    }
    text_printf(detail, "it failed with %s when recorded, and %s in the emulator", launch->error,
                status == EMU_OK ? "finishes" : "faults");
    return status == EMU_OK ? REPLAY_DIFFERS : REPLAY_FAULTS_TOO;
}

static bool can_replay(const struct recorded_launch *launch, struct text *detail)
{
    if (*launch->obstacle)
        text_printf(detail, "%s", launch->obstacle);
    else if (launch->outcome == LAUNCH_REFUSED)
        text_printf(detail, "it was refused when recorded, with %s", launch->error);
    else if (launch_needs_driver(launch))
        text_printf(detail, "it needs a texture or a tensor map, which 'ptxemu-probe check' can set up");
    return !detail->length;
}

/* At the store that wrote the element, if there is one. */
static void report_mismatch(const struct replayer *replayer, const struct recorded_launch *launch,
                            const struct text *detail)
{
    const struct writer_of_byte *writer = &replayer->tracker.writer;
    struct finding_frame frames[32];
    struct text message = {0};
    text_printf(&message, "%s%sa result differs from the recorded one", launch->label,
                *launch->label ? ": " : "");
    struct finding finding = {.kind = FINDING_MISMATCH,
                              .message = message.chars,
                              .kernel = launch->kernel,
                              .detail = detail->chars,
                              .frames = frames,
                              .is_printed_by_reporter = true};
    if (writer->function) {
        finding.frame_count = statement_frames(writer->function, writer->statement, frames, COUNT_OF(frames));
        finding.thread_count = 1;
        memcpy(finding.block, writer->block, sizeof finding.block);
        memcpy(finding.thread, writer->thread, sizeof finding.thread);
    }
    finding_report(replayer->settings->engine.log, &finding);
    text_free(&message);
}

enum agreement replay_launch(struct replayer *replayer, const struct recorded_launch *launch,
                             struct text *detail)
{
    replayer->tracker.writer.function = NULL;
    if (!can_replay(launch, detail))
        return REPLAY_NOT_COMPARED;
    linked_units *units = &replayer->codes[launch->code];
    if (!units->count &&
        !units_load(replayer->recording, &replayer->recording->codes.items[launch->code], units, detail)) {
        units_free(units);
        return REPLAY_FAILED;
    }
    detail->length = 0; /* of any warnings */
    struct replay_run run = run_on(replayer, &replayer->fast, launch);
    struct comparison comparison;
    enum agreement agreement = REPLAY_FAILED;
    bool needs_explaining = false;
    if (run_prepare(&run, detail) && execute(replayer, &run, detail)) {
        if (run.status != EMU_OK || launch->outcome != LAUNCH_FINISHED) {
            agreement = judge_ending(launch, run.status, detail);
        } else if (compare_run(&run, NULL, NULL, 0, &comparison, detail)) {
            agreement = comparison_agreement(&comparison);
            needs_explaining = agreement != REPLAY_IDENTICAL;
        }
    }
    run_release(&run);
    if (needs_explaining)
        agreement = explain(replayer, launch, detail);
    if (agreement == REPLAY_DIFFERS)
        report_mismatch(replayer, launch, detail);
    return agreement;
}
