/* The DWARF that gdb is shown: nvcc's, with locations that the host could have, and what it leaves out. */
#ifndef GDBSTUB_DEBUG_INFO_H
#define GDBSTUB_DEBUG_INFO_H

#include "debugger/image.h"

struct debug_sections {
    struct text info, abbreviations, lines, locations;
};

struct debug_sections describe_image(const struct debug_image *image, const char *listing);
struct debug_sections describe_builtins(void);

#endif
