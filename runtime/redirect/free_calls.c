/* Gets in front of the program's calls of free, once a graph has been given pageable memory. Exporting our
 * own would slow every free of every process, and come between the program and an allocator of its choice. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

#include "runtime/memory/host_frees.h"
#include "runtime/process/handle.h"
#include "runtime/redirect/loaded_object.h"

static void note_and_free(void *block)
{
    if (block)
        host_frees_note(as_address(block), malloc_usable_size(block));
    free(block);
}

/* Ours is left alone, and so are the loader and the C library, which free with their locks held. */
static int intercept_in(struct dl_phdr_info *info, __attribute__((unused)) size_t size,
                        __attribute__((unused)) void *self)
{
    const struct loaded_object object = {info->dlpi_name, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    if (!object_code_at(&object, (uintptr_t)note_and_free, 1) && object_imports(&object, "free"))
        object_replace_import(&object, "free", (const void *)note_and_free);
    return 0;
}

static void intercept(void)
{
    /* An allocator that replaces free alone could not say how large a block is. */
    Dl_info frees, measures;
    if (dladdr((const void *)free, &frees) && dladdr((const void *)malloc_usable_size, &measures) &&
        frees.dli_fbase == measures.dli_fbase)
        dl_iterate_phdr(intercept_in, NULL);
}

__attribute__((constructor)) static void offer_interceptor(void) { host_frees_set_interceptor(intercept); }
