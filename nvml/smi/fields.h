/* What `nvidia-smi --query-gpu` can be asked about a card. */
#ifndef NVML_SMI_FIELDS_H
#define NVML_SMI_FIELDS_H

#include "base/text.h"
#include "nvml/nvml.h"

struct field {
    const char *names; /* with spaces between them; the first heads the column */
    const char *unit;  /* or NULL */
    /* NULL for a reading or a setting that only a real card has. */
    void (*read)(nvmlDevice_t device, struct text *value);
};

/* The last has no names. A name may be a pattern, which stands for a family of fields. */
extern const struct field fields[];

/* NULL if there is none of that name. */
const struct field *field_find(const char *name);
/* Appends the heading for a field that was asked for by `name`. */
void field_heading(const struct field *field, const char *name, struct text *out);

#endif
