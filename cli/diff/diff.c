/* `ptxemu diff`: replays recordings, and says where the emulator's results differ. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "cli/common/cards.h"
#include "cli/common/collector.h"
#include "cli/common/commands.h"
#include "cli/common/complain.h"
#include "gdbstub/gdbstub.h"
#include "report/demangle.h"
#include "validation/replay/replay.h"

struct diff {
    struct settings settings;
    uint64_t ulps, launch; /* the latter from 1, or 0 for all */
    size_t compared;       /* launches, over all the recordings */
};

struct launch_counts {
    size_t by_agreement[AGREEMENT_COUNT], repeats;
    struct map shown[AGREEMENT_COUNT]; /* kernels, by name */
};

static const struct {
    const char *heading, *summary;
} wording[AGREEMENT_COUNT] = {
    [REPLAY_IDENTICAL] = {NULL, "identical"},
    [REPLAY_WITHIN_TOLERANCE] = {NULL, "within tolerance"},
    [REPLAY_ORDER_DEPENDENT] = {"order-dependent", "order-dependent"},
    [REPLAY_DIFFERS] = {"differs", "different"},
    [REPLAY_FAULTS_TOO] = {"faults", "faulted both times"},
    [REPLAY_NOT_COMPARED] = {"not compared", "not compared"},
    [REPLAY_FAILED] = {"cannot run", "could not run"},
};

/* The recorded card; or else one of its generation, or the default. */
static const struct gpu_model *recorded_card(const struct origin *origin)
{
    const struct gpu_model *best = NULL;
    for (size_t i = 0; i < gpu_builtin_count(); i++) {
        const struct gpu_model *card = gpu_builtin_open(i);
        const bool better = card->compute_capability == origin->compute_capability &&
                            (!best || strcmp(card->name, origin->card) == 0);
        if (better && best)
            gpu_model_close(best);
        if (better)
            best = card;
        else
            gpu_model_close(card);
    }
    return best;
}

static bool choose_card(const struct diff *diff, const struct origin *origin, card_list *cards)
{
    const char *chosen = getenv(SETTINGS_GPU_VARIABLE);
    const struct gpu_model *recorded = chosen && *chosen ? NULL : recorded_card(origin);
    if (recorded)
        ARRAY_PUSH(*cards, recorded);
    return recorded || cards_open_one(diff->settings.gpu, cards);
}

/* A kernel's later launches of the same agreement are only counted. */
static void report(struct launch_counts *counts, size_t number, const struct recorded_launch *launch,
                   enum agreement agreement, const struct text *detail)
{
    counts->by_agreement[agreement]++;
    const char *key = *launch->label ? launch->label : launch->kernel;
    if (!wording[agreement].heading)
        return;
    if (map_get(&counts->shown[agreement], key, strlen(key))) {
        counts->repeats++;
        return;
    }
    map_put(&counts->shown[agreement], key, strlen(key), counts);
    char *kernel = demangle_briefly(launch->kernel);
    print_safely(stdout, "%s: launch %zu, %s\n  %.*s\n", wording[agreement].heading, number,
                 *launch->label ? launch->label : kernel, (int)detail->length, text_string(detail));
    fflush(stdout);
    free(kernel);
}

static void sum_up(const struct diff *diff, const struct recording *recording, struct launch_counts *counts,
                   size_t count)
{
    if (counts->repeats)
        printf("%zu later launches of these kernels are not shown; --launch N shows one\n", counts->repeats);
    printf("%zu launch%s", count, count == 1 ? "" : "es");
    const char *separator = ":";
    for (size_t i = 0; i < AGREEMENT_COUNT; i++) {
        if (counts->by_agreement[i]) {
            printf("%s %zu %s", separator, counts->by_agreement[i], wording[i].summary);
            separator = ",";
        }
        map_free(&counts->shown[i]);
    }
    if (recording->origin.probes)
        puts(" (every bit counts)");
    else
        printf(" (integers exact, floats within %" PRIu64 " ulp%s)\n", diff->ulps, plural(diff->ulps));
    if (recording->facts.count && !diff->launch)
        printf("%zu answers of the driver are not compared; 'ptxemu-probe check' asks again\n",
               recording->facts.count);
    if (recording->cut_short)
        puts("the recording was cut short: the program may have made more launches");
    fflush(stdout);
}

/* One that the card refused did not run, so there is nothing to miss. The probes have a checker of their own
 * for what a replay cannot set up. */
static void report_if_unchecked(const struct diff *diff, const struct recording *recording,
                                const struct recorded_launch *launch, enum agreement agreement,
                                const struct text *detail)
{
    const bool is_excused = launch->outcome == LAUNCH_REFUSED || recording->origin.probes;
    if (agreement == REPLAY_FAILED || (agreement == REPLAY_NOT_COMPARED && !is_excused))
        finding_report(diff->settings.engine.log, &(struct finding){.kind = FINDING_INCOMPLETE,
                                                                    .message = "a launch was not compared",
                                                                    .kernel = launch->kernel,
                                                                    .detail = detail->chars});
}

static void report_cut_recording(const struct diff *diff, const char *path)
{
    struct text message = {0};
    text_printf(&message, "the recording '%s' was cut short", path);
    finding_report(diff->settings.engine.log,
                   &(struct finding){.kind = FINDING_INCOMPLETE, .message = message.chars});
    text_free(&message);
}

static bool await_debugger(const struct settings *settings, const struct replayer *replayer)
{
    struct text problem = {0};
    return gdbstub_start(replayer_engine(replayer), settings->gdb, settings->gdb_arranged, &problem) ||
           complain_and_free(&problem);
}

static int replay_all(struct diff *diff, const struct recording *recording, const struct gpu_model *card)
{
    const struct replay_settings settings = {diff->settings.engine, card, diff->ulps,
                                             .single_launch = diff->launch != 0};
    struct replayer *replayer = replayer_create(recording, &settings);
    if (!replayer) {
        complain("there is no address space for device memory; is `ulimit -v` set?");
        return STATUS_WRONG_CALL;
    }
    if (diff->settings.gdb && !await_debugger(&diff->settings, replayer))
        return STATUS_WRONG_CALL;
    const size_t first = diff->launch ? diff->launch - 1 : 0;
    const size_t end = diff->launch ? diff->launch : recording->launches.count;
    struct launch_counts counts = {0};
    for (size_t i = first; i < end; i++) {
        const struct recorded_launch *launch = &recording->launches.items[i];
        struct text detail = {0};
        const enum agreement agreement = replay_launch(replayer, launch, &detail);
        report(&counts, i + 1, launch, agreement, &detail);
        report_if_unchecked(diff, recording, launch, agreement, &detail);
        diff->compared += agreement != REPLAY_NOT_COMPARED && agreement != REPLAY_FAILED;
        text_free(&detail);
    }
    if (!diff->settings.gdb) /* whose stub uses the engine until the process ends */
        replayer_destroy(replayer);
    sum_up(diff, recording, &counts, end - first);
    return counts.by_agreement[REPLAY_FAILED] ? STATUS_FOUND_ERROR : EXIT_SUCCESS;
}

static int diff_file(struct diff *diff, const char *path)
{
    struct text text = {0};
    struct recording *recording = recording_open(path, &text);
    card_list cards = {0};
    int status = STATUS_WRONG_CALL;
    if (!recording) {
        complain("%s", text.chars);
    } else if (diff->launch > recording->launches.count) {
        complain("there is no launch %" PRIu64 ": '%s' has %zu", diff->launch, path,
                 recording->launches.count);
    } else if (choose_card(diff, &recording->origin, &cards)) {
        origin_describe(&recording->origin, &text);
        print_safely(stdout, "%s: %s, recorded on %s\n", path, recording->origin.subject, text.chars);
        fflush(stdout);
        diff->settings.engine.workers = diff->settings.gdb ? 1 : diff->settings.engine.workers;
        diff->settings.engine.log = finding_log_from_environment();
        status = replay_all(diff, recording, cards.items[0]);
        if (recording->cut_short && !diff->launch)
            report_cut_recording(diff, path);
        finding_log_destroy(diff->settings.engine.log);
    }
    fflush(stdout);
    cards_close(&cards);
    if (recording)
        recording_close(recording);
    text_free(&text);
    return status;
}

static int diff_files(const struct command_line *line)
{
    const struct command_settings *own = &line->settings.command;
    if (line->settings.gdb && (!own->launch || line->operands.count > 1)) {
        complain("a debugger takes one launch: give one recording and --launch N");
        return STATUS_WRONG_CALL;
    }
    struct diff diff = {.settings = line->settings, .ulps = own->ulps, .launch = own->launch};
    /* The question here is whether the results agree, and some probes race on purpose. */
    const char *checks = getenv(SETTINGS_CHECK_VARIABLE);
    if (!checks || !*checks)
        diff.settings.engine.checks = EMU_CHECK_MEMORY | EMU_CHECK_SYNC;
    struct arena arena = {0};
    struct collector collector;
    char *const command[] = {line->operands.items[0], NULL};
    const bool opened = collector_open(&collector, &arena, &diff.settings, command);
    uint64_t status = opened ? EXIT_SUCCESS : STATUS_WRONG_CALL;
    for (size_t i = 0; opened && i < line->operands.count; i++)
        status = max_u64(status, (uint64_t)diff_file(&diff, line->operands.items[i]));
    collector_gather(&collector);
    collector.summary.status = (int)status;
    if (status == STATUS_WRONG_CALL)
        collector_note_wrong_call(&collector, "a recording was not replayed");
    else if (!diff.compared && summary_is_complete(&collector.summary))
        summary_add_incomplete(&collector.summary, FINDING_ERROR, "no launch was compared", NULL, true);
    status = max_u64(status, collector_close(&collector) ? EXIT_SUCCESS : STATUS_FOUND_ERROR);
    arena_free(&arena);
    return (int)status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "replay a recording, and say where the results differ",
    .usage = "ptxemu diff [OPTIONS] RECORDING...",
    .description = "Replays each launch that 'ptxemu record' captured, from its recorded inputs, and names\n"
                   "the buffer, element, thread and source line where the results differ.",
    .notes = "The card is the recorded one, unless --gpu is given, and the checks are memory,sync,\n"
             "unless --check is. The exit status is 1 if a launch differs, has an error or is not\n"
             "compared, or if the recording is cut short; it is 2 for a wrong call or an unreadable\n"
             "recording.\n\n"
             "examples:\n"
             "$ ptxemu diff app.rec\n"
             "$ ptxemu diff --ulps 2 --launch 3 --check all app.rec",
    .taker = FOR_DIFF,
    .first_operand = "recording to replay",
    .run = diff_files,
};
