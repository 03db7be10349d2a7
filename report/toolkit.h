/* Tells the user's code from that of the CUDA toolkit and the system. */
#ifndef REPORT_TOOLKIT_H
#define REPORT_TOOLKIT_H

#include <stdbool.h>

/* A toolkit or system header, or a file that nvcc generated. */
bool is_toolkit_source(const char *path);
/* Of those, PyTorch's and our hooks', which say even less of a program than another package's. */
bool is_framework_source(const char *path);

/* For host code without a file name: a function that such headers define, by its mangled or plain name. */
bool is_toolkit_function(const char *name);

bool is_system_library(const char *path);

#endif
