#include "cli/common/collector.h"

#include <signal.h>

#include "cli/common/commands.h"
#include "cli/common/complain.h"
#include "cli/common/scratch.h"
#include "report/output.h"
#include "report/record.h"
#include "report/sarif.h"
#include "report/spool.h"
#include "report/suppressions.h"
#include "tools/profile/present.h"
#include "tools/profile/store.h"

static const struct output_kind report_kind = {.noun = "report",
                                               .flag = "--report",
                                               .variable = SETTINGS_REPORT_VARIABLE,
                                               .extension = ".json",
                                               .signature = REPORT_SIGNATURE};
static const struct output_kind sarif_kind = {.noun = "SARIF log",
                                              .flag = "--sarif",
                                              .variable = SETTINGS_SARIF_VARIABLE,
                                              .extension = ".sarif",
                                              .signature = SARIF_SIGNATURE,
                                              .common_name = "ptxemu"};
static const struct output_kind page_kind = {.noun = "page",
                                             .flag = "--html",
                                             .variable = SETTINGS_HTML_VARIABLE,
                                             .extension = ".html",
                                             .signature = PAGE_SIGNATURE};

/* The outputs */

static bool write_json(struct output_file *output, const json_t *json)
{
    struct text text = {0};
    add_json(&text, json, JSON_INDENT(2));
    const bool written = output_write(output, &text);
    text_free(&text);
    return written;
}

static bool write_report(struct collector *collector, const struct run_summary *summary,
                         const struct profile *profile)
{
    json_t *report = summary_as_report(summary);
    if (collector->report.in_folder) {
        json_t *words = json_array();
        for (char *const *word = collector->command; *word; word++)
            json_array_append_new(words, string_value(*word));
        json_object_set_new(report, "command", words);
    }
    if (profile)
        json_object_set_new(report, "profile", profile_as_json(profile));
    if (profile && profile->library_calls.count)
        json_object_set_new(report, "library_calls", library_calls_as_json(profile));
    const bool written = write_json(&collector->report, report);
    json_decref(report);
    return written;
}

/* What other runs have added so far, if they share it. NULL if that is not a log of ours. */
static json_t *load_sarif(const struct output_file *output)
{
    struct text head = {0};
    const bool is_new = !output_is_shared(output) || (!whole_file_head(output->name, &head) && !head.length);
    text_free(&head);
    json_t *log = is_new ? sarif_create(PTXEMU_VERSION) : json_load_file(output->name, 0, NULL);
    if (sarif_is_ours(log))
        return log;
    json_decref(log);
    return NULL;
}

/* `summary` is NULL at the start of the run. */
static bool write_sarif(struct collector *collector, const struct run_summary *summary)
{
    struct output_file *output = &collector->sarif;
    if (output_is_shared(output) && !output_check_error(output, whole_file_lock(&output->file, true)))
        return false;
    json_t *log = load_sarif(output);
    if (log && summary)
        sarif_end_run(log, collector->command[0], summary);
    else if (log)
        sarif_begin_run(log, collector->command[0]);
    const bool written =
        log ? write_json(output, log)
            : complain("cannot add to '%s': it is not a SARIF log of ptxemu's", output->name);
    json_decref(log);
    if (output_is_shared(output))
        whole_file_unlock(&output->file);
    return written;
}

static bool write_page(struct collector *collector, const struct run_summary *summary,
                       const struct profile *profile)
{
    struct text text = {0};
    profile_as_page(&text, profile, basename(collector->command[0]), summary_is_complete(summary));
    const bool written = output_write(&collector->page, &text);
    text_free(&text);
    return written;
}

/* Before the run */

static bool is_regular_file(const struct output_file *output)
{
    return output->name && output->file.method != WHOLE_FILE_STREAM;
}

/* So that neither an earlier run's result nor an empty file is what a killed run leaves. */
static bool write_placeholders(struct collector *collector)
{
    struct run_summary unfinished = summary_of_unfinished_run();
    bool written = true;
    if (is_regular_file(&collector->report) && !write_report(collector, &unfinished, NULL)) {
        output_close(&collector->report);
        written = false;
    }
    if (is_regular_file(&collector->sarif) && !write_sarif(collector, NULL)) {
        output_close(&collector->sarif);
        written = false;
    }
    if (is_regular_file(&collector->page) && !write_page(collector, &unfinished, &(struct profile){0})) {
        output_close(&collector->page);
        written = false;
    }
    summary_free(&unfinished);
    return written;
}

/* The processes get the text, not the path: that may be a pipe, or be out of their reach. */
static bool pass_on_suppressions(const struct collector *collector, const char *path)
{
    const struct spool *outer = spool_outer(collector->spool);
    struct suppressions own = {0};
    struct text error = {0};
    bool passed = !path || suppressions_read(&own, path, &error) || complain("%s", error.chars);
    const char *text = path ? own.text : outer ? spool_suppressions(outer) : NULL;
    if (text && !spool_set_suppressions(collector->spool, text))
        passed = complain("there is no room for the suppressions; is `ulimit -f` set?");
    unsetenv(SETTINGS_SUPPRESS_VARIABLE);
    suppressions_free(&own);
    text_free(&error);
    return passed;
}

bool collector_open(struct collector *collector, struct arena *arena, const struct settings *settings,
                    char *const *command)
{
    *collector = (struct collector){.outer_scratch = getenv(RUN_FOLDER_VARIABLE),
                                    .spool = spool_create(),
                                    .command = command,
                                    .profiles = settings->engine.profile};
    bool opened = output_open(&collector->report, &report_kind, settings->report, command[0], arena);
    opened &= output_open(&collector->sarif, &sarif_kind, settings->sarif, command[0], arena);
    opened &= output_open(&collector->page, &page_kind, settings->html, command[0], arena);
    opened &= write_placeholders(collector);
    return opened && pass_on_suppressions(collector, settings->suppress) &&
           (collector->scratch = scratch_create(arena)) &&
           setenv(RUN_FOLDER_VARIABLE, collector->scratch, true) == 0;
}

/* After it */

void collector_gather(struct collector *collector)
{
    /* After `| head`, or with stderr at its limit, we have yet to tidy up and pass on the status. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    collector->summary = summary_create(collector->spool);
    if (spool_lost_errors(collector->spool))
        summary_add_incomplete(
            &collector->summary, FINDING_ERROR, "some errors were printed, but not recorded",
            "there were too many, or their process was cut off from the ptxemu command", true);
}

void collector_note_wrong_call(struct collector *collector, const char *message)
{
    collector->is_quiet = true;
    collector->profiles = false;
    collector->summary.status = STATUS_WRONG_CALL;
    summary_add_incomplete(&collector->summary, FINDING_ERROR, message, NULL, false);
}

/* If the run is incomplete already, that is most likely of the same process. */
static void note_unfinished_launches(struct collector *collector)
{
    struct text detail = {0};
    spool_name_unfinished_users(collector->spool, &detail);
    if (detail.length && summary_is_complete(&collector->summary)) {
        text_printf(&detail, ": killed, or ended by _exit or exec\n"
                             "call cudaDeviceSynchronize and cudaGetLastError first, or end with exit");
        summary_add_incomplete(&collector->summary, FINDING_ERROR,
                               "a process ended before all its launches had run", detail.chars, true);
    }
    text_free(&detail);
}

static void gather_profile(struct collector *collector, struct profile *profile)
{
    struct profile_store store;
    profile_store_open(&store, collector->scratch);
    const bool is_whole =
        profile_store_load(&store, profile) && !spool_lost_profile(collector->spool) &&
        !(collector->profiles && collector->scratch && access(collector->scratch, F_OK) != 0);
    profile_store_close(&store);
    profile_rank(profile);
    if (!is_whole)
        summary_add_incomplete(&collector->summary, FINDING_ERROR, "the profile lacks some launches",
                               "their counts could not be kept in the temporary folder", true);
}

static void pass_up(const struct collector *collector, const struct profile *profile)
{
    struct spool *outer = spool_outer(collector->spool);
    if (!outer)
        return;
    if (!collector->summary.card_unused)
        spool_note_card_use(outer);
    const json_t *records = collector->summary.records;
    for (size_t i = 0; i < json_array_size(records); i++)
        spool_add_record(outer, json_array_get(records, i), &(bool){false});
    struct profile_store store;
    profile_store_open(&store, collector->outer_scratch);
    for (size_t i = 0; i < profile->kernels.count; i++)
        profile_store_save(&store, profile->kernels.items[i]);
    if (store.failed)
        spool_note_lost_profile(outer);
    profile_store_close(&store);
}

bool collector_close(struct collector *collector)
{
    const struct run_summary *summary = &collector->summary;
    struct profile profile = {0};
    note_unfinished_launches(collector);
    gather_profile(collector, &profile);
    const bool has_profile = collector->profiles || profile.kernels.count;
    struct text text = {0};
    if (has_profile)
        profile_as_text(&text, &profile, wants_colour());
    write_text(STDERR_FILENO, &text);
    pass_up(collector, &profile);

    bool written = !collector->report.name || write_report(collector, summary, has_profile ? &profile : NULL);
    written &= !collector->sarif.name || write_sarif(collector, summary);
    written &= !collector->page.name || write_page(collector, summary, &profile);
    output_close(&collector->report);
    output_close(&collector->sarif);
    output_close(&collector->page);

    text.length = 0;
    word_repeats(&text, summary);
    if (!collector->is_quiet)
        word_totals(&text, summary);
    write_text(STDERR_FILENO, &text);
    const bool passed = written && !summary_errors(summary);
    text_free(&text);
    summary_free(&collector->summary);
    profile_free(&profile);
    scratch_remove(collector->scratch);
    return passed;
}
