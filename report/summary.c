#include "report/summary.h"

#include <inttypes.h>

#include "report/output.h"
#include "report/record.h"
#include "report/source_text.h"
#include "report/spool.h"
#include "report/wording.h"

enum { REPORT_VERSION = 1 };

void summary_add_incomplete(struct run_summary *summary, enum finding_severity severity, const char *message,
                            const char *detail, bool print)
{
    const struct finding finding = {
        .kind = FINDING_INCOMPLETE, .severity = severity, .message = message, .detail = detail};
    const struct located_finding located = {.finding = &finding};
    json_array_append_new(summary->records, record_of_finding(&located));
    if (print)
        finding_print(&located);
}

struct run_summary summary_create(const struct spool *spool)
{
    struct run_summary summary = {.repeated = json_array()};
    summary.records = spool ? spool_read(spool, summary.repeated) : json_array();
    return summary;
}

void summary_mark_unfinished(struct run_summary *summary)
{
    summary->cut_short = true;
    summary_add_incomplete(summary, FINDING_ERROR, "the run has not ended, or was killed", NULL, false);
}

struct run_summary summary_of_unfinished_run(void)
{
    struct run_summary summary = summary_create(NULL);
    summary_mark_unfinished(&summary);
    return summary;
}

void summary_free(struct run_summary *summary)
{
    json_decref(summary->records);
    json_decref(summary->repeated);
}

struct totals {
    size_t errors, warnings, suppressed;
    bool incomplete;
};

static struct totals totals_of(const struct run_summary *summary)
{
    struct totals totals = {.incomplete = summary->cut_short};
    for (size_t i = 0; i < json_array_size(summary->records); i++) {
        const json_t *record = json_array_get(summary->records, i);
        if (record_is_suppressed(record)) {
            totals.suppressed++;
        } else if (record_is_error(record)) {
            totals.errors++;
            totals.incomplete |= record_is_incomplete(record);
        } else {
            totals.warnings++;
        }
    }
    return totals;
}

size_t summary_errors(const struct run_summary *summary) { return totals_of(summary).errors; }

bool summary_is_complete(const struct run_summary *summary) { return !totals_of(summary).incomplete; }

json_t *summary_as_report(const struct run_summary *summary)
{
    json_t *findings = json_array(), *suppressed = json_array();
    for (size_t i = 0; i < json_array_size(summary->records); i++) {
        json_t *record = json_array_get(summary->records, i);
        json_array_append(record_is_suppressed(record) ? suppressed : findings, record);
    }
    json_t *report = json_pack("{si so}", "version", REPORT_VERSION, "findings", findings);
    if (json_array_size(suppressed))
        json_object_set(report, "suppressed", suppressed);
    if (!summary_is_complete(summary))
        json_object_set_new(report, "incomplete", json_true());
    if (summary->card_unused)
        json_object_set_new(report, "card_unused", json_true());
    if (summary->status)
        json_object_set_new(report, "status", json_integer(summary->status));
    json_decref(suppressed);
    return report;
}

void word_repeats(struct text *out, const struct run_summary *summary)
{
    for (size_t i = 0; i < json_array_size(summary->repeated); i++) {
        const json_t *record = json_array_get(summary->repeated, i);
        if (record_is_suppressed(record))
            continue;
        const char *file = record_string(record, "file");
        const json_int_t line = json_integer_value(json_object_get(record, "line"));
        text_printf(out, "ptxemu: %" PRIu64 " times in all: ", record_count(record));
        if (line) {
            text_printf(out, "%s at ", record_string(record, "kind"));
            add_printable(out, relative_to_working_folder(file));
            text_printf(out, ":%" JSON_INTEGER_FORMAT, line);
        } else {
            add_printable(out, record_string(record, "message"));
        }
        text_printf(out, "\n");
    }
}

void word_totals(struct text *out, const struct run_summary *summary)
{
    const struct totals totals = totals_of(summary);
    if (totals.suppressed)
        text_printf(out, "ptxemu: %zu finding%s suppressed\n", totals.suppressed, plural(totals.suppressed));
    if (!totals.errors && summary->card_unused)
        text_printf(out, "ptxemu: note: the program never used the emulated card, so nothing was checked\n");
    if (!totals.errors)
        return;
    text_printf(out, "ptxemu: %zu error%s", totals.errors, plural(totals.errors));
    if (totals.warnings)
        text_printf(out, " and %zu warning%s", totals.warnings, plural(totals.warnings));
    text_printf(out, " found%s\n", totals.incomplete ? "; not all of the program was checked" : "");
}
