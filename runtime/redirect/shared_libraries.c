#include "runtime/redirect/shared_libraries.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/object_path.h"
#include "base/text.h"
#include "runtime/binary/libraries.h"
#include "runtime/process/call.h"
#include "runtime/process/process.h"
#include "runtime/redirect/patch.h"

enum { CUBLAS_NOT_SUPPORTED = 15, CUFFT_NOT_SUPPORTED = 16, FUNCTION_ALIGNMENT = 16 };

/* The exports of releases that are newer than ours */

/* Grows under the loader's lock. A name is read without one, so none may move. */
static const char *newer_names[4096];
static uint32_t newer_count;

static int refuse_newer_call(uint32_t number)
{
    const char *name = number < COUNT_OF(newer_names) ? newer_names[number] : "a function of a math library";
    refuse_unsupported(name);
    return strstr(name, "cufft") ? CUFFT_NOT_SUPPORTED : CUBLAS_NOT_SUPPORTED;
}

/* For a function that is too short to hold its number. */
static int refuse_unnamed_call(void) { return refuse_newer_call(UINT32_MAX); }

__attribute__((used)) static int (*const named_refusal)(uint32_t) __asm__("named_refusal") =
    refuse_newer_call;

#ifdef __x86_64__
__attribute__((naked, no_sanitize("address", "thread"), no_instrument_function)) static void pass_number(void)
{
    __asm__("mov %r10d, %edi; jmp *named_refusal(%rip)");
}
#else
__attribute__((visibility("hidden"))) void pass_number(void);
__asm__(".pushsection .text; .balign 4; pass_number:\n"
        "hint 34\n" /* bti c */
        "mov w0, w9; adrp x16, named_refusal; ldr x16, [x16, :lo12:named_refusal]; br x16\n"
        ".popsection");
#endif

static const char *patch_newer(const struct loaded_object *object, const char *name,
                               struct redirection function)
{
    function.target = (void (*)(void))refuse_unnamed_call;
    const uint32_t number = newer_count++;
    if (number < COUNT_OF(newer_names))
        newer_names[number] = must_strdup(name);
    return patch_functions(object, &(redirections){&function, 1, 1},
                           (struct patch_thunk){pass_number, number});
}

/* Replacing */

static int compare_addresses(const void *left, const void *right)
{
    const struct object_export *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

/* As no code of the library's will run, a function has all the room up to the next export. */
static size_t room_of(const object_exports *exports, size_t index)
{
    const struct object_export *function = &exports->items[index];
    for (size_t next = index + 1; next < exports->count; next++)
        if (exports->items[next].address != function->address)
            return exports->items[next].address - function->address;
    return align_up(function->size, FUNCTION_ALIGNMENT);
}

/* Returns what went wrong, or NULL. */
static const char *patch_exports(const struct loaded_object *object, void *ours)
{
    object_exports exports = object_exported_functions(object);
    if (exports.count)
        qsort(exports.items, exports.count, sizeof *exports.items, compare_addresses);
    redirections known = {0};
    const char *problem = NULL;
    for (size_t i = 0; i < exports.count && !problem; i++) {
        const char *name = exports.items[i].name;
        const struct redirection function = {exports.items[i].address, room_of(&exports, i),
                                             (void (*)(void))dlsym(ours, name)};
        if (function.target)
            ARRAY_PUSH(known, function);
        else if (strncmp(name + strspn(name, "_"), "cu", strlen("cu")) == 0)
            problem = patch_newer(object, name, function);
    }
    dlerror(); /* or the program would find the failure of our last look-up */
    if (!problem && known.count)
        problem = patch_functions(object, &known, (struct patch_thunk){0});
    free(known.items);
    free(exports.items);
    return problem;
}

static void report(const struct loaded_object *object, const char *problem)
{
    struct text message = {0};
    text_printf(&message, "%s cannot be replaced: %s", object->path, problem);
    const struct finding finding = {
        .kind = FINDING_UNSUPPORTED,
        .severity = FINDING_WARNING,
        .message = message.chars,
        .detail = "its calls will fail; load it by its soname, and with no RPATH (-Wl,--enable-new-dtags)",
    };
    finding_report(process_log(), &finding);
    text_free(&message);
}

/* Ours lie beside the core library. A wheel may have renamed NVIDIA's, as libcublas-3b81d170.so.12. */
static bool find_ours(const char *soname, struct text *path)
{
    const char *core = object_path_at((const void *)newer_names), *suffix = strstr(soname, ".so.");
    if (!core || !suffix)
        return false;
    text_printf(path, "%.*s%.*s%s", (int)(basename(core) - core), core, (int)strcspn(soname, "-."), soname,
                suffix);
    return access(path->chars, F_OK) == 0;
}

static bool may_be_theirs(const struct loaded_object *object, const char *soname)
{
    const struct vendor_library *library = soname ? vendor_library_at(soname) : NULL;
    return library && library->treatment == LIBRARY_REPLACED && !object_imports(object, "ptxemu_math_report");
}

bool shared_library_replace(const struct loaded_object *object)
{
    const char *soname = object_soname(object);
    if (!may_be_theirs(object, soname))
        return false;
    const int saved_errno = errno;
    struct text path = {0};
    const bool has_replacement = find_ours(soname, &path);
    if (has_replacement) {
        void *ours = dlopen(path.chars, RTLD_NOW);
        const char *problem = ours ? patch_exports(object, ours) : dlerror();
        if (problem)
            report(object, problem);
        else
            object_skip_constructors(object);
    }
    text_free(&path);
    errno = saved_errno;
    return has_replacement;
}
