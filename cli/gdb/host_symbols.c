/* Finds what stands for device code in the host's. nvcc gives a kernel a host function of the same name,
 * which calls one that is named "__device_stub_" and the kernel's mangled name. It gives a device variable an
 * unused static one. */
#include <elfutils/libdwfl.h>
#include <stdlib.h>

#include "base/map.h"
#include "cli/gdb/bridge.h"
#include "debugger/names.h"
#include "report/demangle.h"

#define STUB_PREFIX "__device_stub_"

struct file_kernels {
    size_t count;
    const char **names;
};

struct address_answer {
    uint64_t address; /* a key */
    const char *kernel;
};

struct shadow {
    uint64_t start, size;
    size_t variable;
};

struct host_symbols {
    Dwfl *files;
    ARRAY(struct shadow) shadows;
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

static void list_files(struct host_symbols *symbols, pid_t process)
{
    dwfl_report_begin(symbols->files);
    dwfl_linux_proc_report(symbols->files, process);
    dwfl_report_end(symbols->files, NULL, NULL);
}

static const char *find_kernel(struct host_symbols *symbols, pid_t process, uint64_t address)
{
    list_files(symbols, process);
    Dwfl_Module *file = dwfl_addrmodule(symbols->files, address);
    const struct file_kernels *kernels = file ? kernels_of(&symbols->arena, file) : NULL;
    const char *function = kernels && kernels->count ? dwfl_module_addrname(file, address) : NULL;
    for (size_t i = 0; function && i < kernels->count; i++)
        if (is_same_function(function, kernels->names[i]))
            return kernels->names[i];
    return NULL;
}

static int find_shadows(Dwfl_Module *file, UNUSED void **kept, const char *path, UNUSED Dwarf_Addr start,
                        void *self)
{
    struct bridge *bridge = self;
    char *program = realpath(text_string(&bridge->inferior.program), NULL);
    for (int i = program && !strcmp(program, path) ? dwfl_module_getsymtab(file) : 0; i-- > 0;) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *mangled = dwfl_module_getsym_info(file, i, &symbol, &address, NULL, NULL, NULL);
        char *name = mangled && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT ? demangle(mangled) : NULL;
        for (size_t k = 0; name && k < bridge->variables.count; k++)
            if (!strcmp(name, bridge->variables.items[k].name))
                ARRAY_PUSH(bridge->host_symbols->shadows, (struct shadow){address, symbol.st_size, k});
        free(name);
    }
    free(program);
    return DWARF_CB_OK;
}

static struct host_symbols *symbols_of(struct bridge *bridge)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = find_no_debug_file};
    if (!bridge->host_symbols) {
        bridge->host_symbols = must_calloc(1, sizeof *bridge->host_symbols);
        bridge->host_symbols->files = dwfl_begin(&callbacks);
        list_files(bridge->host_symbols, bridge->inferior.process);
        if (bridge->variables.count)
            dwfl_getmodules(bridge->host_symbols->files, find_shadows, bridge, 0);
    }
    return bridge->host_symbols;
}

const struct expected_variable *shadowed_variable_at(struct bridge *bridge, uint64_t address,
                                                     uint64_t *offset)
{
    const struct host_symbols *symbols = symbols_of(bridge);
    for (size_t i = 0; i < symbols->shadows.count; i++)
        if ((*offset = address - symbols->shadows.items[i].start) < symbols->shadows.items[i].size)
            return &bridge->variables.items[symbols->shadows.items[i].variable];
    return NULL;
}

const char *kernel_stub_at(struct bridge *bridge, uint64_t address)
{
    struct host_symbols *symbols = symbols_of(bridge);
    struct address_answer *answer = map_get(&symbols->answers, &address, sizeof address);
    if (!answer) {
        answer = ARENA_NEW(&symbols->arena, struct address_answer, 1);
        *answer = (struct address_answer){address, find_kernel(symbols, bridge->inferior.process, address)};
        map_put(&symbols->answers, &answer->address, sizeof address, answer);
    }
    return answer->kernel;
}

void host_symbols_forget(struct bridge *bridge)
{
    struct host_symbols *symbols = bridge->host_symbols;
    if (!symbols)
        return;
    dwfl_end(symbols->files);
    free(symbols->shadows.items);
    map_free(&symbols->answers);
    arena_free(&symbols->arena);
    free(symbols);
    bridge->host_symbols = NULL;
}
