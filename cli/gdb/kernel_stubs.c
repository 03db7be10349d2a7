/* Finds the host functions that stand for kernels. nvcc makes each call one that is named "__device_stub_"
 * and the kernel's mangled name. */
#include <elfutils/libdwfl.h>
#include <stdlib.h>

#include "base/map.h"
#include "cli/gdb/bridge.h"
#include "debugger/names.h"

#define STUB_PREFIX "__device_stub_"

struct file_kernels {
    size_t count;
    const char **names;
};

struct address_answer {
    uint64_t address; /* a key */
    const char *kernel;
};

struct kernel_stubs {
    Dwfl *files;
    struct map answers; /* so that a breakpoint is taken out as it was put in */
    struct arena arena;
};

static int find_no_debug_file(UNUSED Dwfl_Module *module, UNUSED void **data, UNUSED const char *name,
                              UNUSED Dwarf_Addr base, UNUSED const char *file, UNUSED const char *link,
                              UNUSED GElf_Word crc, UNUSED char **found)
{
    return -1;
}

/* The symbol is "_Z", the length of its name, the name, and the parameters. */
static const char *kernel_in_symbol(struct arena *arena, const char *symbol)
{
    const char *name = strstr(symbol, STUB_PREFIX "_Z"), *digits = name;
    while (name && digits > symbol && digits[-1] >= '0' && digits[-1] <= '9')
        digits--;
    const size_t length = name && digits < name ? strtoul(digits, NULL, 10) : 0;
    if (length <= strlen(STUB_PREFIX) || length > strlen(name))
        return NULL;
    return arena_string(arena, name + strlen(STUB_PREFIX), length - strlen(STUB_PREFIX));
}

static const struct file_kernels *kernels_of(struct arena *arena, Dwfl_Module *file)
{
    void **kept;
    dwfl_module_info(file, &kept, NULL, NULL, NULL, NULL, NULL, NULL);
    if (*kept)
        return *kept;
    ARRAY(const char *) names = {0};
    for (int i = dwfl_module_getsymtab(file); i-- > 0;) {
        GElf_Sym symbol;
        const char *name = dwfl_module_getsym(file, i, &symbol, NULL);
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && (name = kernel_in_symbol(arena, name)))
            ARRAY_PUSH(names, name);
    }
    const struct file_kernels kernels = {
        names.count,
        (const char **)arena_copy(arena, (void *)names.items, names.count * sizeof *names.items)};
    free((void *)names.items);
    return *kept = arena_copy(arena, &kernels, sizeof kernels);
}

static const char *find_kernel(struct kernel_stubs *stubs, pid_t process, uint64_t address)
{
    dwfl_report_begin(stubs->files);
    dwfl_linux_proc_report(stubs->files, process);
    dwfl_report_end(stubs->files, NULL, NULL);
    Dwfl_Module *file = dwfl_addrmodule(stubs->files, address);
    const struct file_kernels *kernels = file ? kernels_of(&stubs->arena, file) : NULL;
    const char *function = kernels && kernels->count ? dwfl_module_addrname(file, address) : NULL;
    for (size_t i = 0; function && i < kernels->count; i++)
        if (is_same_function(function, kernels->names[i]))
            return kernels->names[i];
    return NULL;
}

const char *kernel_stub_at(struct bridge *bridge, uint64_t address)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = find_no_debug_file};
    if (!bridge->kernel_stubs) {
        bridge->kernel_stubs = must_calloc(1, sizeof *bridge->kernel_stubs);
        bridge->kernel_stubs->files = dwfl_begin(&callbacks);
    }
    struct kernel_stubs *stubs = bridge->kernel_stubs;
    struct address_answer *answer = map_get(&stubs->answers, &address, sizeof address);
    if (!answer) {
        answer = ARENA_NEW(&stubs->arena, struct address_answer, 1);
        *answer = (struct address_answer){address, find_kernel(stubs, bridge->inferior.process, address)};
        map_put(&stubs->answers, &answer->address, sizeof address, answer);
    }
    return answer->kernel;
}

void kernel_stubs_forget(struct bridge *bridge)
{
    struct kernel_stubs *stubs = bridge->kernel_stubs;
    if (!stubs)
        return;
    dwfl_end(stubs->files);
    map_free(&stubs->answers);
    arena_free(&stubs->arena);
    free(stubs);
    bridge->kernel_stubs = NULL;
}
