/* A finding in words. */
#ifndef REPORT_WORDING_H
#define REPORT_WORDING_H

#include "base/text.h"
#include "report/place.h"

/* Appends all the lines that the user sees. */
void word_finding(struct text *out, const struct located_finding *located, bool colour);

/* Writes them to stderr. */
void finding_print(const struct located_finding *located);

/* A line for each frame. `stack` may be NULL. */
void word_host_stack(struct text *out, const struct host_stack *stack);

/* "out-of-bounds write of 4 bytes in scale(float*, int)" */
void word_headline(struct text *out, const struct finding *finding);

/* Whole lines: how the address stands to its buffer, then the finding's own detail. */
void word_explanation(struct text *out, const struct located_finding *located, const char *indent);

#endif
