/* The machine code of a redirection. Each processor has a file of its own. */
#ifndef RUNTIME_REDIRECT_JUMPS_H
#define RUNTIME_REDIRECT_JUMPS_H

#include "runtime/redirect/patch.h"

/* Over functions that are writable. False, with nothing written, if one is too short. */
bool jumps_write(const redirections *functions, struct patch_thunk thunk);

#endif
