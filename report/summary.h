/* A whole run: how it ended and what it found, as the JSON report and as the last lines on stderr. */
#ifndef REPORT_SUMMARY_H
#define REPORT_SUMMARY_H

#include <jansson.h>

#include "base/text.h"
#include "report/finding.h"

/* How every report starts. */
#define REPORT_SIGNATURE "{\"version\": 1, \"findings\": ["

struct run_summary {
    json_t *records;  /* suppressed ones too */
    json_t *repeated; /* those that happened again after they were printed */
    int status;       /* the program's exit status, if it has one */
    bool cut_short;   /* it was never started, was ended by a signal, or has yet to end */
    bool card_unused; /* none of its processes allocated memory or launched a kernel */
};

struct spool;

/* With the records of the spool, which may be NULL. */
struct run_summary summary_create(const struct spool *spool);
/* What stands in the output files until the run has ended, and stays there if it never does. */
struct run_summary summary_of_unfinished_run(void);
void summary_free(struct run_summary *summary);

/* Adds a finding of kind `incomplete`, to which no suppression applies. `detail` may be NULL. */
void summary_add_incomplete(struct run_summary *summary, enum finding_severity severity, const char *message,
                            const char *detail, bool print);
/* Says in the summary that the run has not ended. */
void summary_mark_unfinished(struct run_summary *summary);

/* Suppressed ones do not count. */
size_t summary_errors(const struct run_summary *summary);
/* Whether all of the program was run, and checked as asked. */
bool summary_is_complete(const struct run_summary *summary);

json_t *summary_as_report(const struct run_summary *summary);

/* A line for each finding that was printed once and happened again, with its count. */
void word_repeats(struct text *out, const struct run_summary *summary);
/* For when the findings themselves have scrolled away, or their stream was redirected. */
void word_totals(struct text *out, const struct run_summary *summary);

#endif
