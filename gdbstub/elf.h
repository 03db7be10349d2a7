/* The ELF files that gdb is shown. They exist only in memory, and libelf writes only to a file. */
#ifndef GDBSTUB_ELF_H
#define GDBSTUB_ELF_H

#include "debugger/image.h"

#define IDLE_FUNCTION DEBUG_SPACE_START
#define JIT_FUNCTION (IDLE_FUNCTION + 0x10)
#define JIT_DESCRIPTOR (IDLE_FUNCTION + 0x20)

enum { JIT_DESCRIPTOR_BYTES = 24, JIT_VERSION = 1 };

/* From IDLE_FUNCTION up to JIT_DESCRIPTOR. */
void executable_code(struct text *code);

/* The two functions, the JIT descriptor, and threadIdx and its kin. */
void write_executable(struct text *elf);

/* `listing` is where gdb will find the PTX. `code` gets the bytes from image->start on. */
void write_module(const struct debug_image *image, const char *listing, struct text *elf, struct text *code);

/* Whether some of its functions have no source lines, so that its PTX stands in. */
bool needs_listing(const struct debug_image *image);

#endif
