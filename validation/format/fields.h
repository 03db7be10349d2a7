/* The fields of each kind of record. One function describes a record, for writing and for reading. */
#ifndef VALIDATION_FORMAT_FIELDS_H
#define VALIDATION_FORMAT_FIELDS_H

#include "validation/format/recording.h"

struct fields {
    struct text *out; /* when writing, which leaves the value as it is; else NULL */

    const uint8_t *next;
    size_t left;
    struct arena *arena;
    const struct recording *so_far; /* whose chunks and codes may be referred to */
    bool malformed;
};

void fields_origin(struct fields *fields, struct origin *origin);
void fields_code(struct fields *fields, struct recorded_code *code);
void fields_launch(struct fields *fields, struct recorded_launch *launch);
/* These two are of a launch whose own fields are filled in. */
void fields_handles(struct fields *fields, struct recorded_launch *launch);
void fields_result(struct fields *fields, struct recorded_launch *launch);
void fields_fact(struct fields *fields, struct recorded_fact *fact);

#endif
