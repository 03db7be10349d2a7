/* A finding as JSON. docs/findings.md describes the fields. */
#ifndef REPORT_RECORD_H
#define REPORT_RECORD_H

#include <jansson.h>

#include "base/text.h"
#include "report/place.h"

/* Paths and PTX can be in any encoding, but JSON cannot: a stray byte becomes U+FFFD. NULL gives null. */
json_t *string_value(const char *text);
json_t *number_value(uint64_t number);

/* Appends JSON and a newline; `flags` are those of json_dumps. */
void add_json(struct text *out, const json_t *json, size_t flags);

json_t *record_of_finding(const struct located_finding *located);

/* Sets a record aside, naming the rule that did. */
void record_suppress(json_t *record, uint32_t rule_line, const char *rule);
/* Likewise, for one that a test expects. */
void record_mark_expected(json_t *record);
void record_add_count(json_t *record, uint64_t count);

/* Of a record or any other object; empty if it has no such string. */
const char *record_string(const json_t *record, const char *key);
uint64_t record_count(const json_t *record);
bool record_is_error(const json_t *record);
bool record_is_incomplete(const json_t *record);
bool record_is_suppressed(const json_t *record);

#endif
