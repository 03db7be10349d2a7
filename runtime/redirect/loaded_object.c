#include "runtime/redirect/loaded_object.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/process/handle.h"

static const ElfW(Phdr) * segment_at(const struct loaded_object *object, uintptr_t address, size_t size)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        const uintptr_t offset = address - (object->bias + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz && size <= segment->p_memsz - offset)
            return segment;
    }
    return NULL;
}

const ElfW(Phdr) * object_code_at(const struct loaded_object *object, uintptr_t address, size_t size)
{
    const ElfW(Phdr) *segment = segment_at(object, address, size);
    return segment && segment->p_flags & PF_X ? segment : NULL;
}

struct object_search {
    const void *code;
    struct loaded_object *object;
};

static int try_object(struct dl_phdr_info *info, UNUSED size_t size, void *self)
{
    const struct object_search *search = self;
    *search->object =
        (struct loaded_object){info->dlpi_name, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    return object_code_at(search->object, as_address(search->code), 1) != NULL;
}

bool object_holding(const void *code, struct loaded_object *object)
{
    return dl_iterate_phdr(try_object, &(struct object_search){code, object}) != 0;
}

static const ElfW(Dyn) * dynamic_entry(const struct loaded_object *object, ElfW(Sxword) tag)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        if (object->segments[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = as_pointer(object->bias + object->segments[i].p_vaddr);
        while (entry->d_tag != DT_NULL && entry->d_tag != tag)
            entry++;
        if (entry->d_tag == tag)
            return entry;
    }
    return NULL;
}

static const void *dynamic_table(const struct loaded_object *object, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = dynamic_entry(object, tag);
    if (!entry)
        return NULL;
    /* The loader adds the bias in place, except where the section is read-only. */
    const uintptr_t address = entry->d_un.d_ptr;
    return as_pointer(address < object->bias ? address + object->bias : address);
}

const char *object_soname(const struct loaded_object *object)
{
    const ElfW(Dyn) *entry = dynamic_entry(object, DT_SONAME);
    const char *names = dynamic_table(object, DT_STRTAB);
    return entry && names ? names + entry->d_un.d_val : NULL;
}

/* One more than the greatest symbol that a table of relocations refers to. */
static size_t relocated_bound(const struct loaded_object *object, ElfW(Sxword) table, ElfW(Sxword) size_tag)
{
    const ElfW(Rela) *relocations = dynamic_table(object, table);
    const ElfW(Dyn) *size = dynamic_entry(object, size_tag);
    size_t bound = 0;
    for (size_t i = 0; relocations && size && i < size->d_un.d_val / sizeof *relocations; i++)
        bound = max_u64(bound, ELF64_R_SYM(relocations[i].r_info) + 1);
    return bound;
}

/* How many symbols to look through for the undefined ones. */
static size_t import_bound(const struct loaded_object *object)
{
    /* The second word of the GNU table counts the symbols before the hashed ones; of the old table, all. */
    const uint32_t *hash = dynamic_table(object, DT_GNU_HASH);
    if (!hash)
        hash = dynamic_table(object, DT_HASH);
    /* GNU ld writes 1 if nothing is exported, as is usual for a program on AArch64. */
    if (hash && hash[1] == 1)
        return max_u64(relocated_bound(object, DT_JMPREL, DT_PLTRELSZ),
                       relocated_bound(object, DT_RELA, DT_RELASZ));
    return hash ? hash[1] : 0;
}

bool object_imports(const struct loaded_object *object, const char *name)
{
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    const size_t bound = symbols && names ? import_bound(object) : 0;
    for (size_t i = 0; i < bound; i++)
        if (symbols[i].st_shndx == SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0)
            return true;
    return false;
}

static size_t symbol_count(const struct loaded_object *object)
{
    const uint32_t *hash = dynamic_table(object, DT_HASH);
    if (hash)
        return hash[1];
    if (!(hash = dynamic_table(object, DT_GNU_HASH)))
        return 0;
    /* The table ends with the chain of its last bucket, whose last link is odd. */
    const uint32_t bucket_count = hash[0], unhashed = hash[1], filter_words = hash[2];
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)&hash[4] + filter_words);
    size_t last = 0;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    while (last >= unhashed && !(buckets[bucket_count + last - unhashed] & 1))
        last++;
    return last + 1;
}

static bool overwrite_word(const struct loaded_object *object, const ElfW(Addr) * word, ElfW(Addr) value)
{
    const ElfW(Phdr) *segment = segment_at(object, as_address(word), sizeof *word);
    if (!segment)
        return false;
    const int access =
        PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    void *page = as_pointer(as_address(word) - as_address(word) % (uintptr_t)sysconf(_SC_PAGESIZE));
    if (mprotect(page, 1, access | PROT_WRITE) != 0)
        return false;
    *(ElfW(Addr) *)word = value;
    mprotect(page, 1, access);
    return true;
}

void *object_replace_export(const struct loaded_object *object, const char *name, const void *replacement)
{
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    const size_t count = symbols && names ? symbol_count(object) : 0;
    for (const ElfW(Sym) *symbol = symbols; symbol != symbols + count; symbol++) {
        if (symbol->st_shndx == SHN_UNDEF || strcmp(names + symbol->st_name, name) != 0)
            continue;
        void *function = as_pointer(object->bias + symbol->st_value);
        const bool replaced =
            function != replacement &&
            overwrite_word(object, &symbol->st_value, as_address(replacement) - object->bias);
        return replaced ? function : NULL;
    }
    return NULL;
}

object_exports object_exported_functions(const struct loaded_object *object)
{
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    const size_t count = symbols && names ? symbol_count(object) : 0;
    object_exports exports = {0};
    for (size_t i = 0; i < count; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
            ARRAY_PUSH(exports,
                       (struct object_export){names + symbols[i].st_name, object->bias + symbols[i].st_value,
                                              symbols[i].st_size});
    return exports;
}

/* The loader reads these sizes only after _init has returned. */
void object_skip_constructors(const struct loaded_object *object)
{
    const ElfW(Dyn) *
        sizes[] = {dynamic_entry(object, DT_INIT_ARRAYSZ), dynamic_entry(object, DT_FINI_ARRAYSZ)};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i])
            overwrite_word(object, &sizes[i]->d_un.d_ptr, 0);
}

void object_replace_import(const struct loaded_object *object, const char *name, const void *replacement)
{
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const ElfW(Rela) *relocations = dynamic_table(object, tables[i][0]);
        const ElfW(Dyn) *size = dynamic_entry(object, tables[i][1]);
        for (size_t k = 0; relocations && size && k < size->d_un.d_val / sizeof *relocations; k++)
            if (!strcmp(names + symbols[ELF64_R_SYM(relocations[k].r_info)].st_name, name))
                overwrite_word(object, as_pointer(object->bias + relocations[k].r_offset),
                               as_address(replacement));
    }
}
