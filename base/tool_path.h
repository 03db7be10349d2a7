/* Finding the compilers that the user has installed. */
#ifndef BASE_TOOL_PATH_H
#define BASE_TOOL_PATH_H

#include "base/text.h"

/* Looks in PATH, then in the bin folders of CUDA_HOME, CUDA_PATH and /usr/local/cuda. */
bool tool_find(const char *name, struct text *path);

#endif
