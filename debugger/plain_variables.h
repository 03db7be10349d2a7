/* The variables of a module that was not compiled with -G: kernels' arguments, and those in shared, constant
 * and global memory. PTX has their places. Names and types come from mangled names, from the source where
 * -lineinfo says which that is, and from how the code uses them. */
#ifndef DEBUGGER_PLAIN_VARIABLES_H
#define DEBUGGER_PLAIN_VARIABLES_H

#include "debugger/image.h"

/* As nvcc would describe them, except that a location is the variable's PTX name, as a DWARF_ADDRESS, and
 * that a function's name is the label of its start. It lives in the image's arena. */
const struct dwarf_tree *describe_plain_variables(struct debug_image *image);

#endif
