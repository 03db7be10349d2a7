/* nvcc links NVIDIA's runtime into each program and library by default, where no preloading can replace it.
 * So we overwrite its entry points with jumps to ours, before the constructors that register kernels run. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/mapped_file.h"
#include "report/library_code.h"
#include "runtime/api/fronts/entry_points.h"
#include "runtime/process/handle.h"
#include "runtime/process/last_error.h"
#include "runtime/process/process.h"
#include "runtime/redirect/compilers.h"
#include "runtime/redirect/runtime_calls.h"
#include "runtime/redirect/shared_libraries.h"
#include "runtime/redirect/static_libraries.h"
#include "runtime/redirect/xla_dnn.h"

#ifdef __x86_64__
/* Calls ptxemu_enter_runtime(%r10d) and goes on to %r11 with the caller's arguments and return address. No
 * entry point takes a floating-point argument. The return address cannot tell the copy, because of tail
 * calls. */
__attribute__((naked, no_sanitize("address", "thread"), no_instrument_function)) static void
enter_and_jump(void)
{
    __asm__("push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9; push %r11\n"
            "mov %r10d, %edi\n"
            "call ptxemu_enter_runtime@PLT\n"
            "pop %r11; pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi\n"
            "jmp *%r11");
}
#else
/* The same, with w9 and x17. gcc has no naked functions for AArch64. */
__attribute__((visibility("hidden"))) void enter_and_jump(void);
__asm__(".pushsection .text; .balign 4; enter_and_jump:\n"
        "hint 34\n" /* bti c */
        "stp x29, x30, [sp, -96]!; stp x8, x17, [sp, 80]\n"
        "stp x0, x1, [sp, 16]; stp x2, x3, [sp, 32]; stp x4, x5, [sp, 48]; stp x6, x7, [sp, 64]\n"
        "mov w0, w9\n"
        "bl ptxemu_enter_runtime\n"
        "ldp x0, x1, [sp, 16]; ldp x2, x3, [sp, 32]; ldp x4, x5, [sp, 48]; ldp x6, x7, [sp, 64]\n"
        "ldp x8, x17, [sp, 80]; ldp x29, x30, [sp], 96\n"
        "br x17\n"
        ".popsection");
#endif

static bool is_program(const struct loaded_object *object) { return object->path[0] == '\0'; }

static const char *name_of(const struct loaded_object *object)
{
    return is_program(object) ? program_invocation_name : object->path;
}

/* Takes over `words`: a message, then a line of detail. */
static void report(struct text *words, bool is_error)
{
    char *detail = strrchr(words->chars, '\n');
    *detail++ = '\0';
    const struct finding finding = {.kind = FINDING_UNSUPPORTED,
                                    .severity = is_error ? FINDING_ERROR : FINDING_WARNING,
                                    .message = words->chars,
                                    .detail = detail};
    finding_report(process_log(), &finding);
    text_free(words);
}

/* A library may be loaded and never used, so only the program's trouble is an error. */
static void redirect_runtime(const struct loaded_object *object, const struct static_copy *runtime)
{
    const char *problem = runtime->state == COPY_STRIPPED ? STRIPPED_RUNTIME_PROBLEM : NULL;
    if (runtime->state == COPY_LOCATED) {
        const redirections calls = runtime_redirections(object, runtime);
        problem = patch_functions(object, &calls, (struct patch_thunk){enter_and_jump, runtime_copy_add()});
        free(calls.items);
    }
    if (!problem)
        return;
    struct text words = {0};
    explain_static_runtime(&words, name_of(object), problem);
    report(&words, is_program(object));
}

/* Python programs load their packages' libraries whether or not they use them. A copy that is not to be
 * replaced still runs on a card for which it has PTX. */
static void redirect_libraries(const struct loaded_object *object, const struct static_copies *copies)
{
    const char *problem;
    const struct vendor_library *library = static_libraries_redirect(object, copies, &problem);
    if (!library || is_prebuilt_library(object->path))
        return;
    struct text words = {0};
    explain_static_library(&words, library, name_of(object), problem);
    report(&words, is_program(object) && library->treatment == LIBRARY_REPLACED);
}

/* `library` may be NULL. */
static void note_code(const struct loaded_object *object, const struct vendor_library *library)
{
    for (const ElfW(Phdr) *segment = object->segments; segment < object->segments + object->segment_count;
         segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        const uintptr_t start = object->bias + segment->p_vaddr;
        const struct code_range range = {start, start + segment->p_memsz};
        library_code_forget(range);
        if (library && library->treatment != LIBRARY_REPLACED)
            library_code_add_shared(library->name, range);
    }
}

/* Every process that we are preloaded into pays for this, for each of its objects, so it opens no file.
 * Little besides NVIDIA's runtime needs this odd mixture from the C library, and their other libraries need a
 * runtime. */
static bool may_hold_static_copies(const struct loaded_object *object)
{
    if (!object_imports(object, "dlopen"))
        return false;
    return (object_imports(object, "mkfifo") && object_imports(object, "shmget") &&
            object_imports(object, "pthread_once")) ||
           object_imports(object, "__cudaRegisterFatBinary");
}

static void redirect(const struct loaded_object *object)
{
    compilers_interpose(object);
    xla_dnn_interpose(object);
    const struct vendor_library *library = vendor_library_at(object->path);
    note_code(object, library);
    if (shared_library_replace(object))
        return;
    if ((library && library->treatment != LIBRARY_FROM_PTX) || !may_hold_static_copies(object))
        return;
    const int saved_errno = errno;
    struct mapped_file file;
    if (mapped_file_open(&file, is_program(object) ? "/proc/self/exe" : object->path) == NULL) {
        Elf *elf = elf_open_bytes(file.bytes, file.size);
        struct static_copies copies = static_copies_find(elf, object->path);
        redirect_runtime(object, &copies.runtime);
        redirect_libraries(object, &copies);
        static_copies_free(&copies);
        elf_end(elf);
        mapped_file_close(&file);
    }
    errno = saved_errno;
}

struct object_choice {
    const void *address; /* of code in the one that is wanted; NULL for all that the hook has missed */
    ARRAY(struct loaded_object) objects;
};

static bool hook_works;

static int choose_object(struct dl_phdr_info *info, size_t size, void *self)
{
    (void)size;
    struct object_choice *choice = self;
    const struct loaded_object object = {info->dlpi_name, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    const bool is_wanted = choice->address ? object_code_at(&object, as_address(choice->address), 1) != NULL
                                           : !hook_works || !object_imports(&object, "__gmon_start__");
    if (is_wanted)
        ARRAY_PUSH(choice->objects, object);
    return is_wanted && choice->address;
}

/* After the walk, since redirecting may load a library. */
static void redirect_objects(const void *address)
{
    struct object_choice choice = {.address = address};
    dl_iterate_phdr(choose_object, &choice);
    for (size_t i = 0; i < choice.objects.count; i++)
        redirect(&choice.objects.items[i]);
    free(choice.objects.items);
}

/* Each object's _init calls this hook for profilers, if anything defines it: after relocation and before its
 * constructors, whether it was linked or dlopened. That may be before our own constructors too. */
EXPORTED void __gmon_start__(void);

#ifdef PTXEMU_SANITIZE
void __asan_init(void);
#endif

__attribute__((no_sanitize("address"))) void __gmon_start__(void)
{
#ifdef PTXEMU_SANITIZE
    __asan_init(); /* whose own constructor may be yet to run */
#endif
    hook_works = true;
    redirect_objects(__builtin_return_address(0));
}

/* For a program built with -pg, which has a hook of its own, and for objects without _init. */
__attribute__((constructor)) static void redirect_the_rest(void) { redirect_objects(NULL); }
