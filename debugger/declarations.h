/* What can be told about a variable without debug information. */
#ifndef DEBUGGER_DECLARATIONS_H
#define DEBUGGER_DECLARATIONS_H

#include "ptx_parser/module.h"
#include "report/source_text.h"

struct known_type {
    const char *name;
    uint32_t encoding,
        size; /* of one component. No encoding means a small float, which its name identifies */
};

/* A type such as float4 has components. */
struct declared_type {
    const struct known_type *element; /* or NULL */
    uint32_t components;
};

typedef ARRAY(const char *) string_list;

/* The first type that we know among the words of C++ text. */
struct declared_type type_in_text(const char *text);

/* The element that the function's loads and stores make of a variable, or of what a parameter points to. */
const struct known_type *type_from_uses(const struct ptx_function *function,
                                        const struct ptx_variable *variable);
const struct known_type *type_of_ptx(enum ptx_type type);

/* Appends the parts of the list that follows the parenthesis at `open`. */
void split_parameters(struct arena *arena, const char *open, string_list *parts);

/* Appends the declarations of the parameters of the function that is defined at that line. */
void find_parameters(struct arena *arena, const struct source_text *source, uint32_t line,
                     const char *function, string_list *parameters);
/* The name that a parameter's declaration gives, or NULL. */
const char *declared_name(struct arena *arena, const char *declaration);

/* The first line from `line` on that declares a device variable of this name, or NULL. */
const char *find_declaration(const struct source_text *source, uint32_t line, const char *name);
/* N, if the name is followed by [...][N]; else 0. */
uint64_t declared_columns(const char *declaration, const char *name);

#endif
