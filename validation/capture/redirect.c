/* A static CUDA runtime cannot be wrapped, so all its entry points are made to jump elsewhere: to our hooks
 * where there is one, and else straight to the shared runtime. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/mapped_file.h"
#include "runtime/api/fronts/entry_points.h"
#include "runtime/redirect/compilers.h"
#include "runtime/redirect/runtime_calls.h"
#include "validation/capture/vendor.h"

static const char *redirect_all(const struct loaded_object *object, redirections *found)
{
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        struct redirection redirection = found->items[i];
        const struct runtime_call *call = (const struct runtime_call *)redirection.target;
        if (!vendor_open(call->abi))
            return "recording needs the shared libcudart of the same major version, and it was not found; "
                   "set CUDA_HOME";
        void *target = vendor_function(call->name), *hook = hook_named(call->name);
        redirection.target = (void (*)(void))(hook ? hook : target);
        if (target)
            found->items[kept++] = redirection;
    }
    found->count = kept;
    return patch_functions(object, found, (struct patch_thunk){0});
}

/* NVIDIA's own libraries are stripped, and keep their runtimes. */
static void redirect(const struct loaded_object *object)
{
    const bool is_program = !*object->path;
    struct mapped_file file;
    if (!object_imports(object, "mkfifo") || !object_imports(object, "shmget") ||
        strstr(object->path, "libcudart.so") ||
        mapped_file_open(&file, is_program ? "/proc/self/exe" : object->path) != NULL)
        return;
    Elf *elf = elf_open_bytes(file.bytes, file.size);
    struct static_copies copies = static_copies_find(elf, object->path);
    const bool located = copies.runtime.state == COPY_LOCATED && (is_program || copies.has_symbols);
    redirections found = runtime_redirections(object, &copies.runtime);
    static_copies_free(&copies);
    const char *problem = located ? redirect_all(object, &found) : NULL;
    if (problem)
        capture_warn("the launches of %s are not recorded: %s",
                     is_program ? program_invocation_name : object->path, problem);
    free(found.items);
    elf_end(elf);
    mapped_file_close(&file);
}

const char *compiler_option_for_card(UNUSED struct arena *arena, const char *option) { return option; }

/* Each object's _init calls this before its constructors: see runtime/redirect/redirect.c. */
EXPORTED void __gmon_start__(void);

__attribute__((no_sanitize("address"))) void __gmon_start__(void)
{
#ifdef __SANITIZE_ADDRESS__
    extern void __asan_init(void);
    __asan_init();
#endif
    const int saved_errno = errno;
    struct loaded_object object;
    if (object_holding(__builtin_return_address(0), &object)) {
        /* When the emulator stands in, this tells its runtime to leave the patching to the hook. */
        void (*next)(void) = (void (*)(void))dlsym(RTLD_NEXT, "__gmon_start__");
        if (next)
            next();
        compilers_interpose(&object);
        redirect(&object);
    }
    errno = saved_errno;
}
