/* The parts of a function's name that people type. Strings that are returned are to be freed. */
#ifndef DEBUGGER_NAMES_H
#define DEBUGGER_NAMES_H

#include <stdbool.h>
#include <stddef.h>

/* "maths::twice<int>", and "twice<int>" */
char *qualified_name(const char *mangled);
char *unqualified_name(const char *mangled);

/* Cuts a demangled name short of its parameters. */
void drop_parameters(char *name);

/* The length of "maths" in a qualified name; 0 if it has no scope. */
size_t leading_scope(const char *name);

/* Whether the names are of one function, though host and device may mangle it differently. */
bool is_same_function(const char *mangled, const char *other);

/* Scopes and template arguments may be left out of `typed`. */
bool name_matches(const char *mangled, const char *typed);

#endif
