#include "runtime/redirect/compilers.h"

#include <dlfcn.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "runtime/api/fronts/entry_points.h"
#include "runtime/redirect/kernel_strings.h"

/* What each library calls an internal error. */
enum { NVRTC_FAILURE = 11, LINKER_FAILURE = 6 };

/* nvrtcCompileProgram and nvJitLinkCreate have this form. */
typedef int takes_options(void *subject, int count, const char *const *options);
typedef int takes_sources(void *program, const char *source, const char *name, int count,
                          const char *const *headers, const char *const *header_names);

struct interposer {
    const char *name;
    const void *ours;
    /* In the first library of its kind to be loaded. Programs that open any other call it directly. */
    void *real;
    char *library;
};

/* The recorder has these functions too, and stands in front of the emulator's in tests. */
static bool is_interposer(const void *function)
{
    Dl_info object;
    return dladdr(function, &object) && starts_with(basename(object.dli_fname), "libptxemu-");
}

/* A library that was opened privately has its own dependencies, which only its handle finds. */
static void *find_real(const struct interposer *interposer, const void *caller)
{
    Dl_info object;
    void *handle = dladdr(caller, &object) ? dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *real = handle ? dlsym(handle, interposer->name) : NULL;
    if (handle)
        dlclose(handle);
    if (real && !is_interposer(real))
        return real;
    real = interposer->real ? interposer->real : dlsym(RTLD_NEXT, interposer->name);
    return real == interposer->ours ? NULL : real;
}

static bool asks_for_lines(const char *option)
{
    static const char *const spellings[] = {"-lineinfo", "--generate-line-info", "-G", "--device-debug",
                                            "-g"};
    for (size_t i = 0; option && i < COUNT_OF(spellings); i++)
        if (strcmp(option, spellings[i]) == 0)
            return true;
    return false;
}

static int call_with_lines(takes_options *real, void *subject, int count, const char *const *options)
{
    if (count < 0 || (count > 0 && !options))
        return real(subject, count, options);
    struct arena arena = {0};
    const char **ours = ARENA_NEW(&arena, const char *, (size_t)count + 1);
    bool has_lines = false;
    for (int i = 0; i < count; i++) {
        ours[i] = compiler_option_for_card(&arena, options[i]);
        has_lines |= asks_for_lines(options[i]);
    }
    ours[count] = "-lineinfo";
    const int result = real(subject, count + !has_lines, ours);
    arena_free(&arena);
    return result;
}

static int call_with_kept_sources(takes_sources *real, void *program, const char *source, const char *name,
                                  int count, const char *const *headers, const char *const *header_names)
{
    if (count < 0 || (count > 0 && !(headers && header_names)))
        return real(program, source, name, count, headers, header_names);
    struct arena arena = {0};
    const char **kept = ARENA_NEW(&arena, const char *, (size_t)count);
    for (int i = 0; i < count; i++)
        kept[i] = kernel_string_keep(&arena, header_names[i], headers[i]);
    const int result = real(program, kernel_string_keep(&arena, name, source), name, count,
                            count ? kept : headers, header_names);
    arena_free(&arena);
    return result;
}

EXPORTED takes_sources nvrtcCreateProgram;
static struct interposer for_sources = {.name = "nvrtcCreateProgram",
                                        .ours = (const void *)nvrtcCreateProgram};

int nvrtcCreateProgram(void *program, const char *source, const char *name, int count,
                       const char *const *headers, const char *const *header_names)
{
    takes_sources *real = (takes_sources *)find_real(&for_sources, __builtin_return_address(0));
    return real ? call_with_kept_sources(real, program, source, name, count, headers, header_names)
                : NVRTC_FAILURE;
}

/* nvJitLink's header puts its own release in the name. */
/* clang-format off */
#define LINKER(X, release) X(__nvJitLinkCreate_##release, LINKER_FAILURE)
#define TAKERS_OF_OPTIONS(X) \
    X(nvrtcCompileProgram, NVRTC_FAILURE) X(nvJitLinkCreate, LINKER_FAILURE) \
    LINKER(X, 12_0) LINKER(X, 12_1) LINKER(X, 12_2) LINKER(X, 12_3) LINKER(X, 12_4) \
    LINKER(X, 12_5) LINKER(X, 12_6) LINKER(X, 12_8) LINKER(X, 12_9) \
    LINKER(X, 13_0) LINKER(X, 13_1) LINKER(X, 13_2) LINKER(X, 13_3) LINKER(X, 13_4) LINKER(X, 13_5)
/* clang-format on */

#define DEFINE(function, failure)                                                                       \
    EXPORTED takes_options function;                                                                    \
    static struct interposer for_##function = {.name = #function, .ours = (const void *)(function)};    \
    int function(void *subject, int count, const char *const *options)                                  \
    {                                                                                                   \
        takes_options *real = (takes_options *)find_real(&for_##function, __builtin_return_address(0)); \
        return real ? call_with_lines(real, subject, count, options) : (failure);                       \
    }
TAKERS_OF_OPTIONS(DEFINE)

#define ADDRESS(function, failure) &for_##function,
static struct interposer *const interposers[] = {&for_sources, TAKERS_OF_OPTIONS(ADDRESS)};

void compilers_interpose(const struct loaded_object *object)
{
    if (!strstr(object->path, "libnvrtc") && !strstr(object->path, "libnvJitLink"))
        return;
    for (size_t i = 0; i < COUNT_OF(interposers); i++) {
        struct interposer *interposer = interposers[i];
        if (interposer->library && strcmp(interposer->library, object->path) != 0)
            continue;
        void *real = object_replace_export(object, interposer->name, interposer->ours);
        if (real)
            interposer->real = real;
        if (real && !interposer->library)
            interposer->library = must_strdup(object->path);
    }
}
