#include "cli/common/compile.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/tool_path.h"
#include "cli/common/child.h"
#include "cli/common/complain.h"

bool is_cuda_source(const char *path) { return fnmatch("*.cu", path, 0) == 0; }

/* 0 if there is none. */
static unsigned long newest_architecture(struct arena *arena, const char *nvcc, uint32_t at_most)
{
    unsigned long newest = 0;
    char *at = child_output(arena, nvcc, (char *const[]){(char *)nvcc, "--list-gpu-code", NULL});
    while (at && (at = strstr(at, "sm_"))) {
        const unsigned long architecture = strtoul(at + strlen("sm_"), &at, 10);
        if (architecture <= at_most && architecture > newest)
            newest = architecture;
    }
    return newest;
}

static bool run_nvcc(struct arena *arena, const char *nvcc, const char *source, const char *output,
                     unsigned long architecture, const char *const *flags)
{
    ARRAY(const char *) words = {0};
    ARRAY_PUSH(words, nvcc);
    if (architecture)
        ARRAY_PUSH(words, arena_printf(arena, "-arch=sm_%lu", architecture));
    for (; *flags; flags++)
        ARRAY_PUSH(words, *flags);
    const char *const files[] = {*source == '-' ? arena_printf(arena, "./%s", source) : source, "-o", output,
                                 NULL};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        ARRAY_PUSH(words, files[i]);
    int status;
    const bool ran = child_run(nvcc, (char *const *)words.items, STDERR_FILENO, &status);
    free((void *)words.items);
    return ran && (status == 0 || complain("nvcc could not compile '%s'", source));
}

bool compile_cuda(const char *source, const char *output, uint32_t compute_capability,
                  const char *const *flags)
{
    if (access(source, R_OK) != 0)
        return complain("cannot read '%s': %s", source, strerror(errno));
    struct text nvcc = {0};
    if (!tool_find("nvcc", &nvcc))
        return complain("compiling '%s' needs nvcc; put it on PATH, or set CUDA_HOME", source);
    struct arena arena = {0};
    const bool compiled = run_nvcc(&arena, nvcc.chars, source, output,
                                   newest_architecture(&arena, nvcc.chars, compute_capability), flags);
    arena_free(&arena);
    text_free(&nvcc);
    return compiled;
}

const char *compile_program(struct arena *arena, const char *source, const char *folder,
                            uint32_t compute_capability, bool for_debugging)
{
    const char *name = basename(source);
    const char *program =
        arena_printf(arena, "%s/%.*s.out", folder, (int)(strlen(name) - strlen(".cu")), name);
    const char *const flags[] = {for_debugging ? "-G" : "-lineinfo", "-g", NULL};
    return compile_cuda(source, program, compute_capability, flags) ? program : NULL;
}
