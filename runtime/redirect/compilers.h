/* A cubin from NVRTC or nvJitLink holds its PTX only if it has line information. So we stand in front of the
 * calls that take their options, and ask for it; and of the one that takes source text, to keep that. */
#ifndef RUNTIME_REDIRECT_COMPILERS_H
#define RUNTIME_REDIRECT_COMPILERS_H

#include "base/arena.h"
#include "runtime/redirect/loaded_object.h"

/* Programs that are linked with those libraries find our exports first. This is for those that use dlsym.
 * Call it for each object as it loads, with the loader's lock held. */
void compilers_interpose(const struct loaded_object *object);

/* The option to pass on in place of this one, which may be NULL. Whoever links compilers.c defines it. */
const char *compiler_option_for_card(struct arena *arena, const char *option);

#endif
