#include "emu/native/toolchain.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cache.h"
#include "base/map.h"
#include "base/mapped_file.h"
#include "base/tool_path.h"
#include "emu/native/hidden_process.h"
#include "emu/native/module_cache.h"

#define SOURCE_FILE "kernel.c"
#define MODULE_FILE "kernel.so"

enum { MOST_ARGUMENTS = 40, MOST_QUOTED_BYTES = 600 };

struct build {
    const struct toolchain *toolchain;
    uint64_t key;
    struct text folder, temporary; /* the latter as a variable */
    const char *arguments[MOST_ARGUMENTS], *environment[4];
    struct hidden_process *process;
};

static uint32_t widest_chunk(const struct emu_settings *settings)
{
#ifdef __x86_64__
    const uint32_t most = settings->path != EMU_PATH_BEST ? 4
                          : settings->native_lanes        ? settings->native_lanes
                                                          : 16;
    /* Every processor with these has F16C too. */
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                          __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    if (most >= 16 && has_avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        return 16;
    if (most >= 8 && has_avx2)
        return 8;
#else
    (void)settings;
#endif
    return 4;
}

static void keep_variable(struct text *kept, const char *name)
{
    const char *value = getenv(name);
    text_printf(kept, "%s=%s", name, value ? value : "");
}

void toolchain_find(struct toolchain *toolchain, const struct emu_settings *settings)
{
    static const char *const usual[] = {"gcc", "clang", "cc"};
    *toolchain = (struct toolchain){.chunk_lanes = widest_chunk(settings)};
    struct text found = {0};
    if (settings->compiler && strchr(settings->compiler, '/'))
        text_printf(&found, "%s", settings->compiler);
    else if (settings->compiler)
        tool_find(settings->compiler, &found);
    for (size_t i = 0; !settings->compiler && !found.length && i < COUNT_OF(usual); i++)
        tool_find(usual[i], &found);
    /* It runs in another folder. */
    char *here = found.length && found.chars[0] != '/' ? getcwd(NULL, 0) : NULL;
    if (found.length)
        text_printf(&toolchain->compiler, "%s%s%s", here ? here : "", here ? "/" : "", found.chars);
    free(here);
    text_free(&found);
    if (cache_folder(&toolchain->cache))
        text_printf(&toolchain->cache, "/native");
    keep_variable(&toolchain->search_path, "PATH");
    keep_variable(&toolchain->library_path, "LD_LIBRARY_PATH");
}

void toolchain_free(struct toolchain *toolchain)
{
    text_free(&toolchain->compiler);
    text_free(&toolchain->cache);
    text_free(&toolchain->search_path);
    text_free(&toolchain->library_path);
}

/* Ends the list with NULL. No flag depends on the processor's model, so the list tells modules apart. */
static void list_arguments(const struct toolchain *toolchain, const char *arguments[MOST_ARGUMENTS])
{
    static const char *const common[] = {"-std=gnu11",
                                         "-O2",
                                         "-fPIC",
                                         "-shared",
                                         "-nostdlib",
                                         "-pipe",
                                         "-w",
                                         "-fno-strict-aliasing",
                                         "-ffp-contract=off",
                                         "-fno-math-errno",
                                         "-fno-trapping-math",
                                         "-fno-stack-protector",
                                         "-fno-tree-vectorize",
                                         "--param=builtin-expect-probability=99",
                                         "-o",
                                         MODULE_FILE,
                                         SOURCE_FILE};
    static const char *const avx2[] = {"-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2", "-mpopcnt"};
    static const char *const avx512[] = {"-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq"};
    *arguments++ = toolchain->compiler.chars;
    for (size_t i = 0; i < COUNT_OF(common); i++)
        *arguments++ = common[i];
    for (size_t i = 0; toolchain->chunk_lanes >= 8 && i < COUNT_OF(avx2); i++)
        *arguments++ = avx2[i];
    for (size_t i = 0; toolchain->chunk_lanes == 16 && i < COUNT_OF(avx512); i++)
        *arguments++ = avx512[i];
#ifdef __x86_64__
    if (toolchain->chunk_lanes == 4 && __builtin_cpu_supports("sse4.2"))
        *arguments++ = "-msse4.2";
#else
    *arguments++ = "-mno-outline-atomics"; /* which would need libgcc */
#endif
    if (toolchain->chunk_lanes == 4)
        *arguments++ = "-lm"; /* for fma and rounding */
    *arguments = NULL;
}

/* Of the source, the command, and the size and age of the compiler. */
uint64_t toolchain_key(const struct toolchain *toolchain, const struct text *source)
{
    struct stat compiler = {0};
    stat(toolchain->compiler.chars, &compiler);
    const char *arguments[MOST_ARGUMENTS];
    list_arguments(toolchain, arguments);
    struct text all = {0};
    text_printf(&all, "%jx %jd %jd", (uintmax_t)hash_bytes(source->chars, source->length),
                (intmax_t)compiler.st_size, (intmax_t)compiler.st_mtime);
    for (const char **argument = arguments; *argument; argument++)
        text_printf(&all, "\n%s", *argument);
    const uint64_t key = hash_bytes(all.chars, all.length);
    text_free(&all);
    return key;
}

static bool write_source(const struct build *build, const struct text *source)
{
    struct text path = {0};
    text_printf(&path, "%s/" SOURCE_FILE, build->folder.chars);
    const bool is_written = cache_store(path.chars, source->chars, source->length);
    text_free(&path);
    return is_written;
}

struct build *build_start(const struct toolchain *toolchain, const struct text *source, bool is_urgent,
                          struct text *problem)
{
    struct build *build = must_calloc(1, sizeof *build);
    *build = (struct build){.toolchain = toolchain, .key = toolchain_key(toolchain, source)};
    const char *cache = text_string(&toolchain->cache);
    if (!*cache || !module_cache_open_workspace(cache, &build->folder) || !write_source(build, source)) {
        text_printf(problem, "the cache folder '%s' cannot be written, or is not the user's alone", cache);
        build_free(build);
        return NULL;
    }
    list_arguments(toolchain, build->arguments);
    /* With so few variables, it loads none of our libraries. */
    text_printf(&build->temporary, "TMPDIR=%s", build->folder.chars);
    memcpy((void *)build->environment,
           (const char *[]){toolchain->search_path.chars, build->temporary.chars,
                            toolchain->library_path.chars, NULL},
           sizeof build->environment);
    build->process = hidden_process_start(
        &(struct hidden_command){build->arguments, build->environment, build->folder.chars, !is_urgent});
    if (build->process)
        return build;
    text_printf(problem, "the compiler could not be started");
    build_free(build);
    return NULL;
}

bool build_has_ended(struct build *build) { return hidden_process_has_ended(build->process); }

static bool read_product(const struct build *build, const char *name, struct mapped_file *file)
{
    struct text path = {0};
    text_printf(&path, "%s/%s", build->folder.chars, name);
    const bool is_read = !mapped_file_open(file, path.chars);
    text_free(&path);
    return is_read;
}

const struct native_entry *build_load(struct build *build, struct text *problem)
{
    const struct toolchain *toolchain = build->toolchain;
    const struct native_entry *entries = NULL;
    struct mapped_file file = {0};
    if (!hidden_process_succeeded(build->process) || !read_product(build, MODULE_FILE, &file)) {
        const bool has_spoken = read_product(build, HIDDEN_PROCESS_LOG, &file);
        text_printf(problem, "%s failed%s%.*s", toolchain->compiler.chars, has_spoken ? ": " : "",
                    (int)min_u64(file.size, MOST_QUOTED_BYTES), has_spoken ? file.bytes : "");
    } else if (!module_cache_store(toolchain->cache.chars, build->key, file.bytes, file.size) ||
               !(entries = module_cache_load(toolchain->cache.chars, build->key))) {
        text_printf(problem, "the module could not be stored in '%s' and loaded from there",
                    toolchain->cache.chars);
    }
    mapped_file_close(&file);
    return entries;
}

void build_free(struct build *build)
{
    if (build->process)
        hidden_process_free(build->process);
    if (build->folder.length)
        remove_flat_folder(build->folder.chars);
    text_free(&build->folder);
    text_free(&build->temporary);
    free(build);
}
