#include "runtime/binary/static_copies.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/binary/stripped_runtime.h"

const struct host_function *static_copy_function(const struct static_copy *copy, const char *name)
{
    for (size_t i = 0; i < copy->functions.count; i++)
        if (strcmp(copy->functions.items[i].name, name) == 0)
            return &copy->functions.items[i];
    return NULL;
}

static bool has_constant(Elf *elf, const char *text)
{
    struct elf_section section;
    const struct byte_range data =
        elf_find_section(elf, ".rodata", &section) ? elf_section_bytes(&section) : (struct byte_range){0};
    return data.size && memmem(data.start, data.size, text, strlen(text));
}

/* Where a function of this name would belong, or NULL. */
static struct static_copy *copy_for(struct static_copies *copies, const char *name)
{
    if (strncmp(name + strspn(name, "_"), "cuda", strlen("cuda")) == 0)
        return &copies->runtime;
    const struct vendor_library *library = vendor_library_of_call(name);
    return library && library->signature ? &copies->libraries[library - vendor_libraries] : NULL;
}

/* Returns whether the table has local functions. */
static bool read_symbols(Elf *elf, const char *table, struct static_copies *copies)
{
    struct elf_section section;
    Elf_Data *data = elf_find_section(elf, table, &section) ? elf_getdata(section.handle, NULL) : NULL;
    GElf_Ehdr header;
    const bool is_x86 = data && gelf_getehdr(elf, &header) && header.e_machine == EM_X86_64;
    bool has_locals = false;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
            continue;
        has_locals |= GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
        const char *name = elf_strptr(elf, section.header.sh_link, symbol.st_name);
        struct static_copy *copy = name ? copy_for(copies, name) : NULL;
        const bool is_padded = is_x86 && symbol.st_value % FUNCTION_ALIGNMENT == 0;
        if (copy)
            ARRAY_PUSH(copy->functions,
                       (struct host_function){name, symbol.st_value,
                                              is_padded ? max_u64(symbol.st_size, FUNCTION_ALIGNMENT)
                                                        : symbol.st_size});
    }
    return has_locals;
}

static enum copy_state locate_runtime(Elf *elf, struct static_copy *runtime)
{
    if (static_copy_function(runtime, "__cudaRegisterFatBinary"))
        return COPY_LOCATED;
    runtime->functions.count = 0;
    if (stripped_runtime_find(elf, &runtime->functions))
        return COPY_LOCATED;
    const bool is_there = has_constant(elf, "cuGetExportTable") && has_constant(elf, "libcuda.so.1") &&
                          has_constant(elf, "cudaErrorCudartUnloading");
    return is_there ? COPY_STRIPPED : COPY_ABSENT;
}

struct static_copies static_copies_find(Elf *elf, const char *path)
{
    struct static_copies copies = {0};
    /* The linker makes local the calls that a program uses, so `strip -x` leaves only the others. */
    copies.has_symbols = read_symbols(elf, ".symtab", &copies);
    if (!copies.has_symbols) {
        static_copies_free(&copies);
        read_symbols(elf, ".dynsym", &copies);
    }
    copies.runtime.state = locate_runtime(elf, &copies.runtime);
    for (size_t i = 0; i < VENDOR_LIBRARY_COUNT && !vendor_library_at(path); i++) {
        const char *signature = vendor_libraries[i].signature;
        const bool is_named = copies.libraries[i].functions.count > 0;
        if (signature && (is_named || !copies.has_symbols) && has_constant(elf, signature))
            copies.libraries[i].state = is_named ? COPY_LOCATED : COPY_STRIPPED;
    }
    return copies;
}

void static_copies_free(struct static_copies *copies)
{
    free(copies->runtime.functions.items);
    for (size_t i = 0; i < VENDOR_LIBRARY_COUNT; i++)
        free(copies->libraries[i].functions.items);
    *copies = (struct static_copies){0};
}

/* cuBLASLt comes with cuBLAS, and cuSPARSE with cuSOLVER. One that we replace matters most. */
const struct vendor_library *static_copies_stripped_library(const struct static_copies *copies)
{
    const struct vendor_library *chosen = NULL;
    for (size_t i = 0; i < VENDOR_LIBRARY_COUNT; i++)
        if (copies->libraries[i].state == COPY_STRIPPED &&
            (!chosen || vendor_libraries[i].treatment == chosen->treatment))
            chosen = &vendor_libraries[i];
    return chosen;
}

void explain_static_runtime(struct text *out, const char *file, const char *problem)
{
    text_printf(out,
                "the CUDA runtime that is linked into %s cannot be replaced: %s\nits CUDA calls will fail%s",
                file, problem, is_prebuilt_library(file) ? "" : "; link it with -cudart shared");
}

void explain_static_library(struct text *out, const struct vendor_library *library, const char *file,
                            const char *problem)
{
    text_printf(out, "the static %s in %s cannot be used: %s\nlink with -l%s in place of -l%s_static",
                library->name, file, problem, library->stem, library->stem);
}
