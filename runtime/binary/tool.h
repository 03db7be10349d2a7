/* Running one of the toolkit's programs from inside the user's process, and keeping what it said. */
#ifndef RUNTIME_BINARY_TOOL_H
#define RUNTIME_BINARY_TOOL_H

#include <stdbool.h>

#include "base/text.h"

/* Runs arguments[0] with the string `input` as its standard input, and fills the empty `output` with all it
 * prints, also if it fails. A run that succeeded is remembered on disk under XDG_CACHE_HOME, and not made
 * again. */
bool tool_run_cached(const char *const *arguments, const char *input, size_t length, struct text *output);

#endif
