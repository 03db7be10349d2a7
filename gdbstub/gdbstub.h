/* Lets a stock gdb, or the console, debug this process's kernels. */
#ifndef GDBSTUB_GDBSTUB_H
#define GDBSTUB_GDBSTUB_H

#include "emu/emu.h"

/* An arranged address that begins so is the bridge of `ptxemu gdb`, which listens. */
#define GDBSTUB_BRIDGE_PREFIX "bridge:"

/* Listens on a socket path or on ":PORT" of loopback, and returns once a debugger of the same user has
 * connected and let the program go on. The engine must have one worker and no program yet.
 *
 * With `arranged`, the ptxemu command is about to connect: nothing is printed, and only the first process of
 * a run is debugged. False, with one line in `problem`, if the address cannot be used. */
bool gdbstub_start(struct emu_engine *engine, const char *address, bool arranged, struct text *problem);

/* For `info cuda devices`, in the order of their numbers. */
void gdbstub_note_device(const struct emu_device *device);
enum gdbstub_state { GDBSTUB_ABSENT, GDBSTUB_RUNNING, GDBSTUB_STOPPED };

enum gdbstub_state gdbstub_state(void);
/* A CUDA call is about to return this, and the debugger may want to stop there. */
void gdbstub_note_failure(const char *call, const char *error, bool is_error);

#endif
