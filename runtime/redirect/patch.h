/* Overwriting the start of functions with jumps. */
#ifndef RUNTIME_REDIRECT_PATCH_H
#define RUNTIME_REDIRECT_PATCH_H

#include "base/alloc.h"
#include "runtime/redirect/loaded_object.h"

/* One of NVIDIA's functions, and ours that takes its place. */
struct redirection {
    uintptr_t address;
    size_t room; /* bytes that may be overwritten */
    void (*target)(void);
};

typedef ARRAY(struct redirection) redirections;

/* Code to jump to on the way, with `argument` in %r10d and the target in %r11; on AArch64, in w9 and x17. A
 * zeroed value is none. */
struct patch_thunk {
    void (*code)(void);
    uint32_t argument;
};

/* Patches all or none. No thread may be running them.
 * Returns what went wrong, or NULL. */
const char *patch_functions(const struct loaded_object *object, const redirections *functions,
                            struct patch_thunk thunk);

#endif
