#include "cli/common/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cache.h"
#include "base/text.h"
#include "cli/common/complain.h"
#include "cli/common/scratch.h"
#include "options/settings.h"

static const char *const libraries[] = {"libptxemu-runtime.so", "libcudart.so.13", "libcudart.so.12",
                                        "libcuda.so.1"};

static bool holds_libraries(struct arena *arena, const char *folder)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (access(arena_printf(arena, "%s/%s", folder, libraries[i]), R_OK) != 0)
            return false;
    return true;
}

/* Beside the command's own folder, so that an installation can be moved. */
const char *preload_find_libraries(struct arena *arena)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self) {
        complain("cannot find my own file through /proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    const char *folder = arena_printf(arena, "%s/lib/ptxemu", dirname(dirname(self)));
    free(self);
    if (holds_libraries(arena, folder))
        return folder;
    complain("the runtime libraries are missing from %s; build or install ptxemu again", folder);
    return NULL;
}

/* The same folder, under a name that the loader can take. */
static const char *libraries_for_loader(struct arena *arena, const char *scratch)
{
    const char *folder = preload_find_libraries(arena);
    if (!folder || !strpbrk(folder, LOADER_SPECIAL_CHARACTERS))
        return folder;
    const char *link = arena_printf(arena, "%s/lib", scratch);
    if (symlink(folder, link) == 0)
        return link;
    complain("cannot make the link %s: %s", link, strerror(errno));
    return NULL;
}

/* Adds an entry to a list, unless it is NULL or empty. */
static void add_entry(struct text *list, const char *entry)
{
    if (entry && *entry)
        text_printf(list, "%s%s", list->length ? ":" : "", entry);
}

static void prepend(const char *variable, const char *entry)
{
    struct text list = {0};
    add_entry(&list, entry);
    add_entry(&list, getenv(variable));
    setenv(variable, list.chars, true);
    text_free(&list);
}

/* If we are built with AddressSanitizer then so are our libraries, and its runtime must be loaded first. */
static const char *own_sanitizer(void)
{
    const void *entry = dlsym(RTLD_NEXT, "__asan_init");
    Dl_info library;
    return entry && dladdr(entry, &library) ? library.dli_fname : NULL;
}

/* An nvcc that the program starts now finds a card, so -arch=native makes only a cubin. That holds its PTX if
 * it has line information. */
static void keep_ptx_in_builds(struct arena *arena)
{
    const char *flags = getenv("NVCC_APPEND_FLAGS");
    if (!flags || !strstr(flags, "-lineinfo"))
        setenv("NVCC_APPEND_FLAGS", arena_printf(arena, "%s -lineinfo", flags ? flags : ""), true);
}

/* Without a home that can be written, nothing outlives the run. */
static const char *kernel_cache(struct arena *arena, const char *scratch)
{
    struct text folder = {0};
    const char *kept = cache_folder(&folder) ? arena_printf(arena, "%s/kernels-v1", folder.chars) : NULL;
    text_free(&folder);
    return kept && cache_make_folder(kept) ? kept : scratch;
}

/* What Python's packages compile under ptxemu differs from what they compile for a card, and they would not
 * notice. */
static void move_python_caches(struct arena *arena, const char *cache)
{
    static const struct {
        const char *variable, *name;
    } caches[] = {{"CUPY_CACHE_DIR", "cupy"},         {"NUMBA_CACHE_DIR", "numba"},
                  {"PYCUDA_CACHE_DIR", "pycuda"},     {"TORCHINDUCTOR_CACHE_DIR", "torchinductor"},
                  {"TRITON_CACHE_DIR", "triton"},     {"WARP_CACHE_PATH", "warp"},
                  {CACHE_SOURCES_VARIABLE, "sources"}};
    for (size_t i = 0; i < COUNT_OF(caches); i++)
        setenv(caches[i].variable, arena_printf(arena, "%s/%s", cache, caches[i].name), true);
    unsetenv("TRITON_DISABLE_LINE_INFO");
}

/* Whatever else the packages need is done by the sitecustomize.py in our folder. */
static void prepare_python(struct arena *arena, const char *folder, const char *scratch)
{
    move_python_caches(arena, kernel_cache(arena, scratch));
    setenv("TRITON_LIBCUDA_PATH", folder, true);
    /* CuPy then compiles its reductions and scans for this card, and leaves its built-in CUB alone. */
    setenv("CUPY_ACCELERATORS", "", false);
    /* The PTX in a cubin has lost its variables. */
    if (getenv(SETTINGS_ARRANGED_VARIABLE))
        setenv("CUPY_COMPILE_WITH_PTX", "1", false);
    prepend("PYTHONPATH", arena_printf(arena, "%s/python", folder));
}

bool preload_runtime(struct arena *arena, const char *scratch)
{
    const char *folder = libraries_for_loader(arena, scratch);
    if (!folder)
        return false;

    /* The user's come first, so that one that wraps CUDA calls wraps ours. */
    struct text preload = {0};
    add_entry(&preload, own_sanitizer());
    add_entry(&preload, getenv("LD_PRELOAD"));
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        add_entry(&preload, arena_printf(arena, "%s/%s", folder, libraries[i]));
    setenv("LD_PRELOAD", preload.chars, true);
    text_free(&preload);

    /* For the math libraries, and for those that open libcuda.so, which is not the name of anything loaded.
     */
    prepend("LD_LIBRARY_PATH", folder);
    /* For nvidia-smi. Without a PATH, programs are looked for in the usual places, and that must stay so. */
    if (getenv("PATH"))
        prepend("PATH", arena_printf(arena, "%s/bin", folder));

    /* So that an allocator of the program's can declare its pools to us. */
    setenv("NVTX_INJECTION64_PATH", arena_printf(arena, "%s/%s", folder, libraries[0]), false);

    keep_ptx_in_builds(arena);
    prepare_python(arena, folder, scratch);

    /* A program built with AddressSanitizer would refuse to start behind any other library. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    return true;
}

bool preload_recorder(struct arena *arena, const char *scratch)
{
    const char *folder = libraries_for_loader(arena, scratch);
    if (!folder)
        return false;
    /* Ours comes first, so that it wraps the emulator's runtime when that stands in for a card. */
    struct text preload = {0};
    add_entry(&preload, own_sanitizer());
    add_entry(&preload, arena_printf(arena, "%s/libptxemu-capture.so", folder));
    add_entry(&preload, getenv("LD_PRELOAD"));
    setenv("LD_PRELOAD", preload.chars, true);
    text_free(&preload);

    /* A kernel that was compiled earlier may have no PTX. */
    keep_ptx_in_builds(arena);
    move_python_caches(arena, scratch);
    unsetenv(CACHE_SOURCES_VARIABLE); /* a replay could not show those files */
    return true;
}
