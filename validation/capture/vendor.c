#include "validation/capture/vendor.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/arena.h"
#include "base/tool_path.h"
#include "report/source_text.h"

static void *_Atomic library;
static _Atomic uint32_t library_abi;

void capture_warn(const char *format, ...)
{
    struct text message = {0}, printable = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    add_printable_lines(&printable, message.chars);
    fprintf(stderr, "ptxemu: warning: %s\n", text_string(&printable));
    text_free(&printable);
    text_free(&message);
}

static void *find_library(uint32_t abi)
{
    struct arena arena = {0};
    struct text nvcc = {0};
    const char *name = arena_printf(&arena, "libcudart.so.%u", abi);
    char *compiler = tool_find("nvcc", &nvcc) ? realpath(nvcc.chars, NULL) : NULL;
    const char *const roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"),
                                 compiler ? dirname(dirname(compiler)) : NULL, "/usr/local/cuda"};
    void *found = dlopen(name, RTLD_NOW);
    for (size_t i = 0; i < 2 * COUNT_OF(roots) && !found; i++)
        if (roots[i / 2])
            found = dlopen(arena_printf(&arena, "%s/%s/%s", roots[i / 2], i % 2 ? "lib" : "lib64", name),
                           RTLD_NOW);
    free(compiler);
    text_free(&nvcc);
    arena_free(&arena);
    return found;
}

bool vendor_open(uint32_t abi)
{
    if (!library) {
        library = find_library(abi);
        if (library)
            library_abi = abi;
    }
    return library_abi == abi;
}

bool vendor_is_open(void) { return library != NULL; }

void *hook_named(const char *name)
{
    Dl_info self;
    void *ours = dladdr((void *)hook_named, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return ours ? dlsym(ours, name) : NULL;
}

void *vendor_function(const char *name)
{
    if (starts_with(name, "cu") && !starts_with(name, "cuda"))
        return driver_function(name);
    /* A program that was linked with -cudart shared has loaded the one that it wants. */
    if (!library)
        vendor_open(dlopen("libcudart.so.12", RTLD_LAZY | RTLD_NOLOAD) ? 12 : 13);
    return library ? dlsym(library, name) : NULL;
}
