/* Symbols for the kernels in a program's file, before it runs. Without them gdb would move a breakpoint on a
 * kernel's line to the next line of host code, and refuse a condition on the kernel's variables. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/gdb/bridge.h"
#include "gdbstub/elf.h"
#include "report/demangle.h"
#include "report/output.h"
#include "runtime/binary/host_file.h"
#include "runtime/binary/module_list.h"

struct preparation {
    struct bridge *bridge;
    uint64_t next_code;
    struct text *paths;
    struct arena arena;
};

bool write_private_file(const char *path, const struct text *contents)
{
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    const bool written = write_text(file, contents);
    close(file);
    return written;
}

/* In a folder of its own, since gdb shows the names of files. NULL on failure. */
static const char *write_file(struct preparation *preparation, const char *name, const struct text *contents)
{
    const char *folder = arena_printf(&preparation->arena, "%s/%u", preparation->bridge->setup->folder,
                                      preparation->bridge->symbol_files++);
    const char *path = arena_printf(&preparation->arena, "%s/%s", folder, basename(name));
    mkdir(folder, S_IRWXU);
    return write_private_file(path, contents) ? path : NULL;
}

static void add_module(struct preparation *preparation, const struct ptx_module *module)
{
    struct debug_image *image = image_create(NULL, module, preparation->next_code);
    const struct text ptx = {.chars = (char *)module->text, .length = module->text_length};
    const char *listing = needs_listing(image) ? write_file(preparation, module->name, &ptx) : NULL;
    struct expected_module expected = {{module_digest(module), image->start, image->code_end}, {0}};
    struct text elf = {0};
    write_module(image, listing ? listing : module->name, &elf, &expected.code);
    const char *path = write_file(preparation, "device-code", &elf);
    if (path) {
        text_printf(preparation->paths, "%s\n", path);
        ARRAY_PUSH(preparation->bridge->modules, expected);
    } else {
        text_free(&expected.code);
    }
    for (uint32_t i = 0; path && i < module->variable_count; i++) {
        const struct ptx_variable *variable = module->variables[i];
        if ((variable->space == PTX_GLOBAL || variable->space == PTX_CONST) && !variable->managed &&
            variable->definition == variable)
            ARRAY_PUSH(
                preparation->bridge->variables,
                (struct expected_variable){demangle(variable->name),
                                           image->variable_table + (uint64_t)VARIABLE_ENTRY_BYTES * i});
    }
    preparation->next_code = image->end;
    text_free(&elf);
    image_free(image);
}

static void add_builtins(struct preparation *preparation)
{
    struct text elf = {0};
    write_executable(&elf);
    const char *path = write_file(preparation, "device", &elf);
    if (path)
        text_printf(preparation->paths, "%s\n", path);
    text_free(&elf);
}

/* What is wrong with the code is reported when the program loads it. */
static void add_binary(struct preparation *preparation, const struct binary *binary)
{
    const struct bridge_setup *setup = preparation->bridge->setup;
    ptx_sources sources = {0};
    module_list units = {0};
    struct text ignored = {0};
    if (binary_select_ptx(binary, setup->card, setup->allow_newer_ptx, &sources, &ignored) == BINARY_OK &&
        code_parse(&sources, &units, &ignored))
        for (size_t i = 0; i < units.count; i++)
            add_module(preparation, units.items[i]);
    code_free(&units);
    ptx_sources_free(&sources);
    text_free(&ignored);
}

void symbols_prepare(struct bridge *bridge, const char *program, struct text *paths)
{
    /* A static library of NVIDIA's has hundreds of modules, built for every card. They can wait to be loaded.
     */
    enum { MANY_CARDS = 6 };
    while (bridge->modules.count)
        text_free(&bridge->modules.items[--bridge->modules.count].code);
    while (bridge->variables.count)
        free(bridge->variables.items[--bridge->variables.count].name);
    host_symbols_forget(bridge);
    struct preparation preparation = {bridge, DEBUG_EXPECTED_CODE, paths, {0}};
    add_builtins(&preparation);
    struct host_file file;
    struct text ignored = {0};
    if (host_file_open(&file, program, &ignored))
        for (size_t i = 0; i < file.binaries.count; i++)
            if (binary_cubin_count(file.binaries.items[i]) < MANY_CARDS)
                add_binary(&preparation, file.binaries.items[i]);
    host_file_close(&file);
    text_free(&ignored);
    arena_free(&preparation.arena);
}
