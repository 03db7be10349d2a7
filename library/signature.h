/* What is known of a kernel's parameters: from its mangled name if it has one, and from its PTX. */
#ifndef LIBRARY_SIGNATURE_H
#define LIBRARY_SIGNATURE_H

#include "library/number.h"
#include "ptx_parser/module.h"

enum parameter_form {
    PARAMETER_POINTER,
    PARAMETER_NUMBER,
    PARAMETER_STRUCT,
    PARAMETER_INTEGER, /* of either sign; with 8 bytes, perhaps a pointer */
    PARAMETER_BITS,    /* anything of its size */
};

struct parameter {
    const struct ptx_variable *variable;
    const char *spelling; /* "float const*" or ".u64" */
    enum parameter_form form;
    const struct number_type *type; /* of the number, or of what it points to or consists of; or NULL */
    uint32_t lanes;                 /* 4 for float4; 1 for a plain number; 0 if there is no type */
};

/* One for each. */
const struct parameter *signature_read(struct arena *arena, const struct ptx_function *kernel);

#endif
