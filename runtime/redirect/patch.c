#include "runtime/redirect/patch.h"

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/process/handle.h"
#include "runtime/redirect/jumps.h"

const char *patch_functions(const struct loaded_object *object, const redirections *functions,
                            struct patch_thunk thunk)
{
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < functions->count; i++) {
        const struct redirection *function = &functions->items[i];
        start = min_u64(start, function->address);
        end = max_u64(end, function->address + function->room);
    }
    if (!object_code_at(object, start, end - start))
        return "its symbols do not match its code";
    start -= start % (uintptr_t)sysconf(_SC_PAGESIZE);
    if (mprotect(as_pointer(start), end - start, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return "this system does not let code be changed";
    const bool written = jumps_write(functions, thunk);
    mprotect(as_pointer(start), end - start, PROT_READ | PROT_EXEC);
    return written ? NULL : "one of its functions is too short to hold a jump";
}
