/* The unwinding table says where each function starts. Each public call takes the address of its own name,
 * to give it to profilers. The compiler's calls have no name but one, and come in a fixed order before the
 * rest. All this holds from CUDA 12.0 to 13.5, and with two more calls in CUDA 11. */
#include "runtime/binary/stripped_runtime.h"

#include <ctype.h>
#include <string.h>

static const char *const compilers_calls[] = {
    "__cudaRegisterFatBinary",
    "__cudaRegisterFatBinaryEnd",
    "__cudaUnregisterFatBinary",
    "__cudaRegisterVar",
    "__cudaRegisterManagedVar",
    "__cudaRegisterHostVar",
    "__cudaRegisterFunction",
    "__cudaInitModule",
    "__cudaPushCallConfiguration",
    "__cudaPopCallConfiguration",
    "__cudaGetKernel",
    "__cudaLaunchKernel",
    "__cudaLaunchKernel_ptsz",
    "__cudaRegisterUnifiedTable",
};

enum {
    NAMED_CALL = 7,        /* among those */
    FIRST_SHORT_CALL = 11, /* it and the next are each one jump */
    LEAST_PUBLIC_CALLS = 300,
};

/* Relative to the start of .eh_frame_hdr. */
struct unwind_entry {
    int32_t function, description;
};

struct section_bytes {
    uint64_t address;
    struct byte_range bytes;
};

struct image {
    struct section_bytes code, constants, pointers, relocations, unwinding;
    const uint8_t *entries; /* of the unwinding table, by address */
    size_t function_count;
    bool is_arm;
};

static struct section_bytes section_named(Elf *elf, const char *name)
{
    struct elf_section section;
    if (!elf_find_section(elf, name, &section))
        return (struct section_bytes){0};
    return (struct section_bytes){section.header.sh_addr, elf_section_bytes(&section)};
}

/* NULL unless the section has them all. */
static const uint8_t *bytes_at(const struct section_bytes *section, uint64_t address, uint64_t size)
{
    const uint64_t offset = address - section->address;
    return offset < section->bytes.size && size <= section->bytes.size - offset
               ? section->bytes.start + offset
               : NULL;
}

static int32_t int32_at(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* libdw finds the function at an address, but cannot list them. */
static void open_unwinding_table(struct image *image)
{
    static const uint8_t version_and_encodings[] = {1, 0x1b, 0x03, 0x3b}; /* as every linker writes them */
    enum { COUNT_OFFSET = 8, HEADER_BYTES = 12 };
    const struct byte_range table = image->unwinding.bytes;
    if (table.size < HEADER_BYTES ||
        memcmp(table.start, version_and_encodings, sizeof version_and_encodings) != 0)
        return;
    image->entries = table.start + HEADER_BYTES;
    image->function_count = min_u64((uint32_t)int32_at(table.start + COUNT_OFFSET),
                                    (table.size - HEADER_BYTES) / sizeof(struct unwind_entry));
}

static uint64_t start_of(const struct image *image, size_t function)
{
    if (function >= image->function_count)
        return image->code.address + image->code.bytes.size;
    return image->unwinding.address +
           (uint64_t)int32_at(image->entries + function * sizeof(struct unwind_entry));
}

static uint64_t room_of(const struct image *image, size_t function)
{
    return start_of(image, function + 1) - start_of(image, function);
}

/* Some linkers leave the value only in the relocation. */
static uint64_t pointer_at(const struct image *image, uint64_t address)
{
    const uint8_t *bytes = bytes_at(&image->pointers, address, sizeof(uint64_t));
    uint64_t value = 0;
    if (bytes)
        memcpy(&value, bytes, sizeof value);
    const struct byte_range relocations = image->relocations.bytes;
    for (size_t i = 0; bytes && !value && i < relocations.size / sizeof(Elf64_Rela); i++) {
        Elf64_Rela relocation;
        memcpy(&relocation, relocations.start + i * sizeof relocation, sizeof relocation);
        if (relocation.r_offset == address)
            value = (uint64_t)relocation.r_addend;
    }
    return value;
}

/* The text there, if it is all of a name such as cudaMalloc. */
static const char *call_name_at(const struct image *image, uint64_t address)
{
    const struct section_bytes *constants = &image->constants;
    const char *text = (const char *)bytes_at(constants, address, 1);
    if (!text || !memchr(text, '\0', constants->address + constants->bytes.size - address) ||
        strpbrk(text, " %("))
        return NULL;
    const char *bare = text + strspn(text, "_");
    return strncmp(bare, "cuda", strlen("cuda")) == 0 && isupper((unsigned char)bare[strlen("cuda")]) ? text
                                                                                                      : NULL;
}

/* The first name of a call that a function takes with `lea NAME(%rip)` or, before CUDA 12.8, with
 * `movq POINTER(%rip)`. Or NULL. */
static const char *name_in_x86(const struct image *image, size_t function)
{
    enum { LEA = 0x8d, MOVQ = 0x7e, OPERAND_MODE = 0xc7, RELATIVE_TO_RIP = 0x05, INSTRUCTION_BYTES = 6 };
    const uint64_t start = start_of(image, function), room = room_of(image, function);
    const uint8_t *code = bytes_at(&image->code, start, room);
    for (uint64_t at = 0; code && at + INSTRUCTION_BYTES <= room; at++) {
        if ((code[at] != LEA && code[at] != MOVQ) || (code[at + 1] & OPERAND_MODE) != RELATIVE_TO_RIP)
            continue;
        const uint64_t target = start + at + INSTRUCTION_BYTES + (uint64_t)int32_at(code + at + 2);
        const char *name = call_name_at(image, code[at] == LEA ? target : pointer_at(image, target));
        if (name)
            return name;
    }
    return NULL;
}

/* Arm's code takes a page, adds the offset of a run of constants, and then that of its own name. So this
 * follows the numbers in registers, and gives the last name that it meets. */
static const char *name_in_arm(const struct image *image, size_t function)
{
    enum { REGISTERS = 32, PAGE_BITS = 12 };
    const uint64_t start = start_of(image, function), room = room_of(image, function);
    const uint8_t *code = bytes_at(&image->code, start, room);
    uint64_t known[REGISTERS] = {0};
    const char *last = NULL;
    for (uint64_t at = 0; code && at + sizeof(uint32_t) <= room; at += sizeof(uint32_t)) {
        const uint32_t word = (uint32_t)int32_at(code + at);
        const uint64_t source = known[word >> 5 & 31], immediate = (word >> 10 & 0xfff)
                                                                   << (word >> 22 & 1) * 12;
        uint64_t *result = &known[word & 31];
        if ((word & 0x9f000000) == 0x90000000) { /* adrp */
            const int64_t pages = (int32_t)(word << 8) >> 13;
            *result = (((start + at) >> PAGE_BITS) + (uint64_t)pages * 4 + (word >> 29 & 3)) << PAGE_BITS;
        } else if ((word & 0xbf800000) == 0x91000000) { /* add or sub, of an immediate */
            *result = source ? source + (word >> 30 & 1 ? -immediate : immediate) : 0;
            const char *name = source ? call_name_at(image, *result) : NULL;
            last = name ? name : last;
        } else if ((word & 0xffc00000) == 0xf9400000) { /* ldr */
            *result = 0;
        }
    }
    return last;
}

static const char *name_in(const struct image *image, size_t function)
{
    return (image->is_arm ? name_in_arm : name_in_x86)(image, function);
}

static bool is_one_jump(const struct image *image, size_t function)
{
    enum { WITH_A_FEW_MOVES = 32 };
    return image->is_arm ? room_of(image, function) <= WITH_A_FEW_MOVES
                         : room_of(image, function) == FUNCTION_ALIGNMENT;
}

static bool compilers_calls_start_at(const struct image *image, size_t first)
{
    if (!is_one_jump(image, first + FIRST_SHORT_CALL) || !is_one_jump(image, first + FIRST_SHORT_CALL + 1))
        return false;
    const char *name = name_in(image, first + NAMED_CALL);
    return name && strcmp(name, compilers_calls[NAMED_CALL]) == 0;
}

static void add_function(const struct image *image, size_t function, const char *name, host_functions *found)
{
    ARRAY_PUSH(*found, (struct host_function){name, start_of(image, function), room_of(image, function)});
}

/* They are consecutive, so what follows them is not the runtime's, whichever calls it may name. */
static bool add_public_calls(const struct image *image, size_t first, host_functions *found)
{
    const size_t count_before = found->count;
    for (size_t function = first; function < image->function_count; function++) {
        const char *name = name_in(image, function);
        if (name)
            add_function(image, function, name, found);
        else if (found->count - count_before >= LEAST_PUBLIC_CALLS)
            break;
    }
    return found->count - count_before >= LEAST_PUBLIC_CALLS;
}

static bool is_cuda_11(const host_functions *public_calls)
{
    for (size_t i = 0; i < public_calls->count; i++)
        if (strcmp(public_calls->items[i].name, "cudaBindTexture") == 0)
            return true;
    return false;
}

/* CUDA 11, which the cuFile of CUDA 12 holds, also registers texture and surface references. */
static void add_compilers_calls(const struct image *image, size_t first, host_functions *found)
{
    enum { REFERENCE_CALLS = 2, AFTER_REFERENCE_CALLS = 6, CALLS_OF_CUDA_11 = 10 };
    const bool is_old = is_cuda_11(found);
    for (size_t i = 0; i < (is_old ? CALLS_OF_CUDA_11 : COUNT_OF(compilers_calls)); i++) {
        const size_t shift = is_old && i < AFTER_REFERENCE_CALLS ? REFERENCE_CALLS : 0;
        add_function(image, first + i - shift, compilers_calls[i], found);
    }
}

bool stripped_runtime_find(Elf *elf, host_functions *found)
{
    GElf_Ehdr header;
    struct image image = {.is_arm = gelf_getehdr(elf, &header) && header.e_machine == EM_AARCH64,
                          .code = section_named(elf, ".text"),
                          .constants = section_named(elf, ".rodata"),
                          .pointers = section_named(elf, ".data.rel.ro"),
                          .relocations = section_named(elf, ".rela.dyn"),
                          .unwinding = section_named(elf, ".eh_frame_hdr")};
    open_unwinding_table(&image);
    for (size_t first = 0; first + COUNT_OF(compilers_calls) < image.function_count; first++) {
        if (!compilers_calls_start_at(&image, first))
            continue;
        if (!add_public_calls(&image, first + COUNT_OF(compilers_calls), found))
            return false;
        add_compilers_calls(&image, first, found);
        return true;
    }
    return false;
}
