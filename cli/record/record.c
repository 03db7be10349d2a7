/* `ptxemu record`: runs a program on a real card, with a library in it that records each launch. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/common/child.h"
#include "cli/common/commands.h"
#include "cli/common/complain.h"
#include "cli/common/output_file.h"
#include "cli/common/preload.h"
#include "cli/common/program.h"
#include "cli/common/scratch.h"
#include "validation/capture/control.h"
#include "validation/format/container.h"
#include "validation/format/writer.h"
#include "validation/probes/driver.h"

static bool has_card(void)
{
    struct driver driver = {0};
    char problem[256];
    return driver_find_card(&driver, problem, sizeof problem) ||
           complain("%s; 'ptxemu record' needs one, and 'ptxemu run' does not", problem);
}

static const struct output_kind recording_kind = {
    .noun = "recording", .flag = "-o", .signature = RECORDING_SIGNATURE};

static bool check_error(const char *path, int error)
{
    return !error || complain("cannot record to '%s': %s", path, strerror(error));
}

/* The program writes to a draft, so that a run which records nothing leaves an earlier recording alone. */
static bool create_draft(struct whole_file *file, const char *path, struct text *draft)
{
    if (!output_may_replace(&recording_kind, path) || !check_error(path, whole_file_open(file, path)))
        return false;
    if (file->method == WHOLE_FILE_STREAM)
        return complain("cannot record to '%s': it is not a file", path);
    if (file->method == WHOLE_FILE_IN_PLACE) {
        text_printf(draft, "%s", file->path);
        return check_error(path, truncate(file->path, 0) == 0 ? 0 : errno);
    }
    const int descriptor = whole_file_draft(file, draft);
    return check_error(path, descriptor >= 0 && close(descriptor) == 0 ? 0 : errno);
}

static struct capture_control *share_control(struct arena *arena, const char *scratch, const char *draft,
                                             const struct command_settings *chosen)
{
    const char *path = arena_printf(arena, "%s/control", scratch);
    struct capture_control *control = capture_control_map(path);
    if (!control) {
        complain("cannot make %s: %s", path, strerror(errno));
        return NULL;
    }
    snprintf(control->draft, sizeof control->draft, "%s", draft);
    control->first = chosen->launches[0];
    control->last = chosen->launches[1] ? chosen->launches[1] : UINT64_MAX;
    setenv(CAPTURE_VARIABLE, path, true);
    setenv(CAPTURE_KERNEL_VARIABLE, chosen->kernel ? chosen->kernel : "", true);
    return control;
}

static bool explain_emptiness(const struct capture_control *control, const char *kernel)
{
    if (control->launches)
        return complain("no launch was recorded: there were only %" PRIu64 " to choose from",
                        (uint64_t)control->launches);
    if (kernel)
        return complain("no launch was recorded: no kernel that was launched has '%s' in its name", kernel);
    return complain("no launch was recorded");
}

/* Leaves the files of all the processes in the draft. */
static void join_files(struct arena *arena, const struct capture_control *control, const char *path,
                       bool has_crashed)
{
    const uint32_t count = control->processes;
    const char **files = ARENA_NEW(arena, const char *, count);
    for (uint32_t i = 0; i < count; i++)
        files[i] = capture_file(arena, control, i);
    check_error(path, recording_join(files, count, !has_crashed && !control->failed));
    for (uint32_t i = 1; i < count; i++)
        unlink(files[i]);
}

/* Keeps what a crash has cut short too, for its finished launches. True if the recording is whole. */
static bool keep_recording(const struct whole_file *file, const char *path, const char *draft)
{
    struct text text = {0};
    struct recording *recording = recording_open(draft, &text);
    const bool kept = recording ? check_error(path, rename(draft, file->path) == 0 ? 0 : errno)
                                : complain("%s", text.chars);
    const bool is_whole = kept && !recording->cut_short;
    if (kept) {
        origin_describe(&recording->origin, &text);
        print_safely(stderr, "ptxemu: recorded %zu launch%s in %s%s, on %s\n", recording->launches.count,
                     recording->launches.count == 1 ? "" : "es", path, is_whole ? "" : " (cut short)",
                     text.chars);
    }
    if (recording)
        recording_close(recording);
    text_free(&text);
    return is_whole;
}

static int record(const struct command_line *line)
{
    const char *output = line->settings.command.recording;
    char **words = line->operands.items;
    if (!output) {
        complain("no file to record to; usage: %s", record_command.usage);
        return STATUS_WRONG_CALL;
    }
    struct arena arena = {0};
    struct whole_file file = {0};
    struct text draft = {0};
    int wait_status = 0, verdict = STATUS_WRONG_CALL;
    const char *path = has_card() ? program_find(&arena, words[0]) : NULL;
    const char *scratch = path && program_accepts_preload(path) ? scratch_create(&arena) : NULL;
    const struct capture_control *control =
        scratch && preload_recorder(&arena, scratch) && create_draft(&file, output, &draft)
            ? share_control(&arena, scratch, draft.chars, &line->settings.command)
            : NULL;
    if (control && child_run(path, words, STDOUT_FILENO, &wait_status)) {
        if (control->without_ptx)
            fprintf(stderr,
                    "ptxemu: left out: %" PRIu64 " launches of libraries' own kernels, which have no PTX\n",
                    (uint64_t)control->without_ptx);
        if (control->processes)
            join_files(&arena, control, output, WIFSIGNALED(wait_status));
        const bool is_whole = control->processes ? keep_recording(&file, output, draft.chars)
                                                 : explain_emptiness(control, line->settings.command.kernel);
        verdict = is_whole ? EXIT_SUCCESS : STATUS_FOUND_ERROR;
    }
    if (draft.length && file.method == WHOLE_FILE_RENAME)
        unlink(draft.chars);
    text_free(&draft);
    whole_file_close(&file);
    scratch_remove(scratch);
    arena_free(&arena);
    return wait_status ? child_pass_on_status(wait_status) : verdict;
}

const struct command record_command = {
    .name = "record",
    .summary = "record a program's launches on a real GPU",
    .usage = "ptxemu record -o RECORDING [OPTIONS] PROGRAM [ARG...]",
    .description = "Runs a CUDA program on this machine's GPU and records each kernel launch: its PTX,\n"
                   "shape, arguments, and memory before and after. 'ptxemu diff RECORDING' replays them\n"
                   "anywhere.",
    .notes =
        "The exit status is the program's, or 1 if that is 0 and the recording is empty or cut short.\n\n"
        "examples:\n"
        "$ ptxemu record -o app.rec ./app\n"
        "$ ptxemu record -o step.rec --kernel softmax --launches 1-3 python train.py",
    .taker = FOR_RECORD,
    .operand_rule = OPERANDS_END_OPTIONS,
    .first_operand = "program to record",
    .run = record,
};
