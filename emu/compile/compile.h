/* From a function of PTX to a kernel that can run. */
#ifndef EMU_COMPILE_COMPILE_H
#define EMU_COMPILE_COMPILE_H

#include "emu/ir/kernel.h"
#include "emu/state/warp.h"

/* Always gives a kernel; a failure is reported and kept in its status. */
struct emu_kernel *kernel_compile(struct emu_program *program, const struct ptx_function *function);
void kernel_free(struct emu_kernel *kernel);

/* For all but a terminator or a call, to which emit.c may give a quicker one. */
handler *plain_handler_of(const struct insn *insn);

/* Compiles it afresh, and appends the IR of its routines as the named pass of kernel.c leaves them. */
void kernel_list(struct text *out, struct emu_program *program, const struct ptx_function *function,
                 const char *pass);

#endif
