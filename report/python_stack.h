/* The Python frames of the calling thread, in a process whose program is CPython 3.10 or later. */
#ifndef REPORT_PYTHON_STACK_H
#define REPORT_PYTHON_STACK_H

#include "report/finding.h"

/* From the user's innermost frame outwards, however deep in packages the thread is; equal frames get equal
 * numbers. None if reading them could wait for another thread. Not for signal handlers. */
size_t python_stack_capture(uintptr_t *frames, size_t room);
struct finding_frame python_frame(uintptr_t frame);

/* Whether this machine code is the interpreter's own. */
bool python_interpreter_holds(uintptr_t address);

#endif
