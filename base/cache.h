/* The user's cache folder, whose files may go at any time between runs. */
#ifndef BASE_CACHE_H
#define BASE_CACHE_H

#include <stdbool.h>

#include "base/text.h"

/* Set by the command: the folder in which kernels that came as strings are kept as files. */
#define CACHE_SOURCES_VARIABLE "PTXEMU_INTERNAL_SOURCES"

/* Appends the path of ours, which need not exist yet. False if the user has no home. */
bool cache_folder(struct text *path);
/* With its parents. Whether it can now be written. */
bool cache_make_folder(const char *path);
/* Makes the file's folder too. A parallel run sees all of the file or none. */
bool cache_store(const char *path, const char *bytes, size_t size);

#endif
