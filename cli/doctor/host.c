/* How a program and its libraries reach CUDA, and which of their calls we lack. */
#include <stdlib.h>
#include <string.h>

#include "base/mapped_file.h"
#include "cli/common/child.h"
#include "cli/common/complain.h"
#include "cli/common/program.h"
#include "cli/doctor/doctor.h"
#include "cli/doctor/replacements.h"
#include "runtime/binary/static_copies.h"

static const struct missing_call {
    const char *symbol, *name;
} missing_calls[] = {
#define CHECKED(...)
#define DIRECT(...)
#define ABSENT(symbol, name) {#symbol, name},
#include "runtime/abi/calls.def"
#define CHECKED(...)
#define DIRECT(...)
#define ABSENT(symbol, name) {#symbol, name},
#include "base/text.h"
#include "runtime/abi/driver_calls.def"
};

/* What a file's symbols say. */
struct linkage {
    struct examination *examination;
    bool imports_runtime, imports_driver;
    struct text missing; /* names, with commas between */
};

static bool is_call_of(const char *name, const char *prefix)
{
    return starts_with(name, prefix) && name[strlen(prefix)] >= 'A' && name[strlen(prefix)] <= 'Z';
}

static void add_missing(struct linkage *linkage, const char *name)
{
    text_printf(&linkage->missing, "%s%s", linkage->missing.length ? ", " : "", name);
}

static void note_use(struct linkage *linkage, const char *symbol)
{
    for (size_t i = 0; i < COUNT_OF(missing_calls); i++)
        if (strcmp(missing_calls[i].symbol, symbol) == 0)
            add_missing(linkage, missing_calls[i].name);
    if (replacement_lacks(linkage->examination, symbol))
        add_missing(linkage, symbol);
}

/* Of a static runtime's calls, the linker makes local those that the program uses. */
static void note_symbol(struct linkage *linkage, uint32_t table, const GElf_Sym *symbol, const char *name)
{
    const bool is_import = table == SHT_DYNSYM && symbol->st_shndx == SHN_UNDEF;
    const bool is_function =
        table == SHT_SYMTAB && symbol->st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol->st_info) == STT_FUNC;
    const bool is_local = is_function && GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    linkage->imports_runtime |= is_import && is_call_of(name + strspn(name, "_"), "cuda");
    linkage->imports_driver |= is_import && is_call_of(name, "cu");
    if ((is_import && starts_with(name, "cu")) || (is_local && is_call_of(name, "cuda")))
        note_use(linkage, name);
}

static struct linkage read_linkage(struct examination *examination, Elf *elf, bool with_static_calls)
{
    struct linkage linkage = {.examination = examination};
    for (struct elf_section section = {0}; elf_next_section(elf, &section);) {
        const uint32_t table = section.header.sh_type;
        Elf_Data *data = (table == SHT_SYMTAB && with_static_calls) || table == SHT_DYNSYM
                             ? elf_getdata(section.handle, NULL)
                             : NULL;
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(elf, section.header.sh_link, symbol.st_name);
            note_symbol(&linkage, table, &symbol, name ? name : "");
        }
    }
    return linkage;
}

static void remark_on_problem(struct examination *examination, enum health health, struct text *words)
{
    remark(examination, health, "%s", words->chars);
    text_free(words);
}

static void examine_static_copies(struct examination *examination, const struct static_copies *copies,
                                  const char *name)
{
    struct text words = {0};
    if (copies->runtime.state == COPY_LOCATED)
        remark(examination, HEALTH_OK, "%s has a static CUDA runtime, which ptxemu can replace", name);
    if (copies->runtime.state == COPY_STRIPPED) {
        explain_static_runtime(&words, name, STRIPPED_RUNTIME_PROBLEM);
        remark_on_problem(examination, HEALTH_ERROR, &words);
    }
    for (size_t i = 0; i < VENDOR_LIBRARY_COUNT; i++)
        if (copies->libraries[i].state == COPY_LOCATED)
            remark(examination, HEALTH_OK, "%s has a static %s, which %s", name, vendor_libraries[i].name,
                   vendor_libraries[i].treatment == LIBRARY_REPLACED ? "ptxemu can replace"
                                                                     : "runs from its PTX");
    const struct vendor_library *stripped = static_copies_stripped_library(copies);
    if (stripped) {
        explain_static_library(&words, stripped, name, STRIPPED_LIBRARY_PROBLEM);
        remark_on_problem(examination, HEALTH_ERROR, &words);
    }
}

static void remark_on_missing(struct examination *examination, struct linkage *linkage, const char *name)
{
    if (linkage->missing.length)
        remark(examination, HEALTH_WARNING,
               "%s refers to calls that are not supported: %s\neach returns an error and gives a finding if "
               "it is made",
               name, linkage->missing.chars);
    text_free(&linkage->missing);
}

static void examine_calls(struct examination *examination, Elf *elf, const struct static_copies *copies,
                          const char *name)
{
    struct linkage linkage = read_linkage(examination, elf, true);
    const bool is_static = copies->runtime.state != COPY_ABSENT;
    examine_static_copies(examination, copies, name);
    if (linkage.imports_runtime && !is_static)
        remark(examination, HEALTH_OK, "%s uses the shared CUDA runtime", name);
    if (linkage.imports_driver)
        remark(examination, HEALTH_OK,
               "%s uses the driver API; code that it loads as it runs is not examined", name);
    remark_on_missing(examination, &linkage, name);
    examination->uses_cuda |= is_static || linkage.imports_runtime || linkage.imports_driver;
}

static void examine_library_with_ptx(struct examination *examination, Elf *elf,
                                     const struct static_copies *copies, const char *path)
{
    const char *name = vendor_library_at(path)->name;
    if (copies->runtime.state == COPY_STRIPPED)
        examine_static_copies(examination, copies, path);
    else
        remark(examination, HEALTH_OK, "%s runs from its PTX", name);
    struct linkage linkage = read_linkage(examination, elf, false);
    remark_on_missing(examination, &linkage, name);
}

static bool has_static_library(const struct static_copies *copies)
{
    for (size_t i = 0; i < VENDOR_LIBRARY_COUNT; i++)
        if (copies->libraries[i].state != COPY_ABSENT)
            return true;
    return false;
}

/* For a library whose file need not be read, nor even be there. False for any other. */
static bool examine_by_name(struct examination *examination, const char *path)
{
    const struct vendor_library *library = vendor_library_at(path);
    examination->uses_cuda |= library != NULL;
    if (library && library->treatment == LIBRARY_CLOSED)
        remark(examination, HEALTH_ERROR,
               "it needs %s, a closed library that cannot run\n"
               "its calls will fail; leave them out, or use kernels of your own, Thrust or CUB",
               library->name);
    else if (library && library->treatment == LIBRARY_REPLACED && has_replacement(library, path))
        remark(examination, HEALTH_OK, "%s is replaced by ptxemu's own", library->name);
    else
        return false;
    return true;
}

static bool examine_object(struct examination *examination, const char *path, const char *name)
{
    if (examine_by_name(examination, path))
        return true;
    struct mapped_file file;
    const char *problem = mapped_file_open(&file, path);
    if (problem)
        return complain("cannot read '%s': %s", path, problem);
    Elf *elf = elf_open_bytes(file.bytes, file.size);
    struct static_copies copies = static_copies_find(elf, path);
    const struct vendor_library *library = vendor_library_at(path);
    const bool has_ptx = library && library->treatment == LIBRARY_FROM_PTX;
    if (has_ptx)
        examine_library_with_ptx(examination, elf, &copies, path);
    else
        examine_calls(examination, elf, &copies, name);
    const bool holds_library = has_static_library(&copies);
    static_copies_free(&copies);
    elf_end(elf);
    mapped_file_close(&file);
    return has_ptx || examine_device_code(examination, path, name, holds_library);
}

/* Libraries */

static bool is_one_of_ours(const char *name)
{
    return strcmp(name, "libcuda.so.1") == 0 || strcmp(name, "libcudart.so.12") == 0 ||
           strcmp(name, "libcudart.so.13") == 0 || strcmp(name, "libnvidia-ml.so.1") == 0;
}

/* `path` is NULL if the loader cannot find it. */
static bool examine_library(struct examination *examination, const char *name, const char *path)
{
    const struct vendor_library *library = vendor_library_at(name);
    if (is_one_of_ours(name) || examine_by_name(examination, name))
        return true;
    if (starts_with(name, "libcudart.so") ||
        (library && library->treatment == LIBRARY_REPLACED && is_named_for(library, name)))
        remark(examination, HEALTH_ERROR,
               "it needs %s, and ptxemu stands in for CUDA 12 and 13\nbuild it with one of those", name);
    else if (!path)
        remark(examination, HEALTH_ERROR,
               "it needs %s, which cannot be found\nadd its folder to LD_LIBRARY_PATH", name);
    else if (library && library->treatment == LIBRARY_COMPILER)
        remark(examination, HEALTH_OK,
               "it can compile kernels as it runs, with %s; ptxemu will ask for their PTX and lines", name);
    else
        return examine_object(examination, path, name);
    return true;
}

/* ldd loads the files without running them, and prints "\tNAME => PATH (ADDRESS)" or "\tNAME => not found".
 */
static bool examine_libraries(struct examination *examination, const char *path)
{
    const char *ldd = program_search(&examination->arena, "ldd");
    char *const argv[] = {
        "ldd", "--", arena_printf(&examination->arena, "%s%s", strchr(path, '/') ? "" : "./", path), NULL};
    char *rest = ldd ? child_output(&examination->arena, ldd, argv) : NULL;
    if (!ldd)
        remark(examination, HEALTH_WARNING, "its libraries are not examined, since ldd is not on PATH");
    else if (!rest)
        remark(examination, HEALTH_ERROR,
               "ldd cannot load it\nit may be damaged, or built for another system");
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
        char *name = line + strspn(line, "\t");
        if (!arrow && *name != '/')
            continue;
        if (address)
            address[-1] = '\0';
        if (arrow)
            *arrow = '\0';
        const char *found = !address ? NULL : arrow ? arrow + strlen(" => ") : name;
        if (!examine_library(examination, basename(name), found))
            return false;
    }
    return true;
}

bool examine_linked_file(struct examination *examination, const char *path, const char *name)
{
    const bool is_library = strstr(basename(path), ".so");
    const char *obstacle = is_library ? NULL : program_obstacle(path);
    if (obstacle)
        remark(examination, HEALTH_ERROR, "%s: %s", name, obstacle);
    return obstacle || (examine_object(examination, path, name) && examine_libraries(examination, path));
}
