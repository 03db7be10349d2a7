#include "gdbstub/elf.h"

#include <dwarf.h>

#include "gdbstub/bytes.h"
#include "gdbstub/debug_info.h"
#include "gdbstub/machine.h"

enum file_section { TEXT = 1, DATA, INFO, ABBREV, LINE, LOC, FRAME, SYMBOLS, NAMES, SECTION_COUNT };

static const char *const section_names[SECTION_COUNT] = {
    "",           ".text",        ".data",   ".debug_info", ".debug_abbrev", ".debug_line",
    ".debug_loc", ".debug_frame", ".symtab", ".strtab"};

/* .data follows .text at once, in the file as in memory. */
struct file {
    uint64_t start;
    struct text sections[SECTION_COUNT];
};

static void open_file(struct file *file, uint64_t start)
{
    *file = (struct file){.start = start};
    text_append(&file->sections[SYMBOLS], (const char *)&(Elf64_Sym){0}, sizeof(Elf64_Sym));
    put_byte(&file->sections[NAMES], 0);

    struct text *frame = &file->sections[FRAME];
    const size_t common = begin_length(frame);
    put_fixed(frame, UINT32_MAX, 4); /* a CIE */
    put_byte(frame, 1);              /* version */
    text_append_terminated(frame, "");
    put_unsigned(frame, 1); /* the units of code and of data */
    put_signed(frame, -8);
    put_byte(frame, MACHINE_DWARF_RETURN_ADDRESS);
    pad_to(frame, 8);
    end_length(frame, common);
}

static void add_symbol(struct file *file, const char *name, enum file_section section, uint64_t address,
                       uint64_t size)
{
    const Elf64_Sym symbol = {.st_name = (uint32_t)file->sections[NAMES].length,
                              .st_info = ELF64_ST_INFO(STB_GLOBAL, section == TEXT ? STT_FUNC : STT_OBJECT),
                              .st_shndx = section,
                              .st_value = address,
                              .st_size = size};
    text_append_terminated(&file->sections[NAMES], name);
    text_append(&file->sections[SYMBOLS], (const char *)&symbol, sizeof symbol);
}

static void add_function(struct file *file, const char *name, uint64_t start, uint64_t end,
                         uint32_t frame_bytes, bool outermost)
{
    add_symbol(file, name, TEXT, start, end - start);
    struct text *frame = &file->sections[FRAME];
    const size_t description = begin_length(frame);
    put_fixed(frame, 0, 4); /* the CIE's offset */
    put_fixed(frame, start, 8);
    put_fixed(frame, end - start, 8);
    put_byte(frame, DW_CFA_def_cfa);
    put_unsigned(frame, MACHINE_DWARF_SP);
    put_unsigned(frame, frame_bytes);
    put_byte(frame, outermost ? DW_CFA_undefined : DW_CFA_offset | MACHINE_DWARF_RETURN_ADDRESS);
    put_unsigned(frame, outermost ? MACHINE_DWARF_RETURN_ADDRESS : 1);
    pad_to(frame, 8);
    end_length(frame, description);
}

static void add_debug_info(struct file *file, struct debug_sections sections)
{
    file->sections[INFO] = sections.info;
    file->sections[ABBREV] = sections.abbreviations;
    file->sections[LINE] = sections.lines;
    file->sections[LOC] = sections.locations;
}

static void describe_sections(struct file *file, Elf64_Shdr headers[SECTION_COUNT])
{
    for (enum file_section i = TEXT; i < SECTION_COUNT; i++) {
        headers[i] = (Elf64_Shdr){
            .sh_name = (uint32_t)file->sections[NAMES].length, .sh_type = SHT_PROGBITS, .sh_addralign = 1};
        text_append_terminated(&file->sections[NAMES], section_names[i]);
    }
    headers[TEXT].sh_flags = SHF_ALLOC | SHF_EXECINSTR;
    headers[TEXT].sh_addr = file->start;
    headers[DATA].sh_flags = SHF_ALLOC | SHF_WRITE;
    headers[DATA].sh_addr = file->start + file->sections[TEXT].length;
    headers[SYMBOLS].sh_type = SHT_SYMTAB;
    headers[SYMBOLS].sh_link = NAMES;
    headers[SYMBOLS].sh_info = 1;
    headers[SYMBOLS].sh_entsize = sizeof(Elf64_Sym);
    headers[NAMES].sh_type = SHT_STRTAB;
}

static void close_file(struct file *file, struct text *out)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr segment;
        Elf64_Shdr sections[SECTION_COUNT];
    } headers = {0};
    const uint64_t loaded = file->sections[TEXT].length + file->sections[DATA].length;
    headers.file =
        (Elf64_Ehdr){.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                     .e_type = ET_EXEC,
                     .e_machine = MACHINE_ELF,
                     .e_version = EV_CURRENT,
                     .e_entry = IDLE_FUNCTION,
                     .e_phoff = sizeof headers.file,
                     .e_shoff = sizeof headers.file + sizeof headers.segment,
                     .e_ehsize = sizeof headers.file,
                     .e_phentsize = sizeof headers.segment,
                     .e_phnum = 1,
                     .e_shentsize = sizeof *headers.sections,
                     .e_shnum = SECTION_COUNT,
                     .e_shstrndx = NAMES};
    headers.segment = (Elf64_Phdr){
        PT_LOAD, PF_R | PF_W | PF_X, sizeof headers, file->start, file->start, loaded, loaded, 1};
    describe_sections(file, headers.sections);
    text_append(out, (const char *)&headers, sizeof headers);
    for (enum file_section i = TEXT; i < SECTION_COUNT; i++) {
        headers.sections[i].sh_offset = out->length;
        headers.sections[i].sh_size = file->sections[i].length;
        text_append(out, text_string(&file->sections[i]), file->sections[i].length);
        text_free(&file->sections[i]);
    }
    memcpy(out->chars, &headers, sizeof headers);
}

void executable_code(struct text *code)
{
    for (uint64_t pc = IDLE_FUNCTION; pc < JIT_DESCRIPTOR; pc += STATEMENT_BYTES)
        machine_put_statement(code, pc, pc);
}

void write_executable(struct text *elf)
{
    struct file file;
    open_file(&file, IDLE_FUNCTION);
    executable_code(&file.sections[TEXT]);
    text_append(&file.sections[DATA], (const char[JIT_DESCRIPTOR_BYTES]){0}, JIT_DESCRIPTOR_BYTES);
    add_function(&file, "host_code", IDLE_FUNCTION, JIT_FUNCTION, 8, true);
    add_function(&file, "__jit_debug_register_code", JIT_FUNCTION, JIT_DESCRIPTOR, 8, true);
    add_symbol(&file, "__jit_debug_descriptor", DATA, JIT_DESCRIPTOR, JIT_DESCRIPTOR_BYTES);
    add_debug_info(&file, describe_builtins());
    close_file(&file, elf);
}

/* Each statement is a nop whose operand is a byte named after its PTX, which a disassembly therefore shows.
 */
static void add_statements(struct file *file, const struct debug_function *function)
{
    struct text text = {0};
    for (uint64_t pc = function->start; pc < function->end; pc += STATEMENT_BYTES) {
        const uint64_t label = function->image->code_end + file->sections[DATA].length;
        put_byte(&file->sections[DATA], 0);
        machine_put_statement(&file->sections[TEXT], pc, label);
        text.length = 0;
        function_text(function, pc, &text);
        add_symbol(file, text.chars, DATA, label, 1);
    }
    text_free(&text);
}

void write_module(const struct debug_image *image, const char *listing, struct text *elf, struct text *code)
{
    struct file file;
    open_file(&file, image->start);
    for (size_t i = 0; i < image->functions.count; i++) {
        const struct debug_function *function = &image->functions.items[i];
        add_function(&file, function->ptx->name, function->start, function->end, function->frame_bytes,
                     function->ptx->is_kernel);
        add_statements(&file, function);
    }
    text_append(code, text_string(&file.sections[TEXT]), file.sections[TEXT].length);
    add_debug_info(&file, describe_image(image, listing));
    close_file(&file, elf);
}

bool needs_listing(const struct debug_image *image)
{
    for (size_t i = 0; i < image->functions.count; i++)
        if (!image->functions.items[i].has_source && !image->functions.items[i].opaque)
            return true;
    return false;
}
