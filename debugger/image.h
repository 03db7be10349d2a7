/* A loaded module, laid out as if it were ordinary code: each statement has an address, and each call a frame
 * in memory that holds its PTX registers. Immutable, but for the marks. */
#ifndef DEBUGGER_IMAGE_H
#define DEBUGGER_IMAGE_H

#include "base/alloc.h"
#include "emu/emu.h"
#include "ptx_parser/dwarf_tree.h"

/* Addresses that exist only for a debugger. They lie just below the device's, which Linux leaves unused too.
 * What those from DEBUG_BUILTINS on hold depends on the thread that looks. */
#define DEBUG_SPACE_START 0x2b0000000000u
#define DEBUG_EXPECTED_CODE                                                         \
    0x2c0000000000u /* modules that were read from the program's file before it ran \
                     */
#define DEBUG_CODE_START 0x2d0000000000u
#define DEBUG_BUILTINS 0x2f0000000000u
#define DEBUG_TENSOR_MEMORY 0x2f0800000000u
#define DEBUG_RESULT 0x2f1000000000u /* what the last call returned */
#define DEBUG_STACK_BOTTOM 0x2f2000000000u
#define DEBUG_UNASSIGNED DEBUG_STACK_BOTTOM /* where a variable is until it has a place */
#define DEBUG_STACK_TOP 0x2f8000000000u

/* What lies at DEBUG_BUILTINS: these as three words each, and then warpSize. */
#define DEBUG_BUILTIN_VECTORS                          \
    {                                                  \
        "threadIdx", "blockIdx", "blockDim", "gridDim" \
    }
enum { DEBUG_VECTOR_BYTES = 12, DEBUG_WARP_SIZE_OFFSET = 4 * DEBUG_VECTOR_BYTES };

enum {
    STATEMENT_BYTES = 8,
    MID_STATEMENT = 4,
    REGISTER_BYTES = 16,
    VARIABLE_ENTRY_BYTES = 16, /* an address and a size */
    DEEPEST_SOURCE = 64,
};

enum statement_mark {
    MARK_BREAKPOINT = 1,
    MARK_LAST = 2,         /* may end the thread */
    MARK_IRREVERSIBLE = 4, /* changes something that the history does not record */
    MARK_ENTRY = 8,        /* where a kernel's body starts */
    MARK_EFFECT = 16,      /* may write memory other than as a store or an atomic */
    MARK_PROLOGUE = 32,    /* the first of a function whose variables have yet to get values */
};

/* From its stack pointer up, a frame holds the registers, the address of each variable, the bytes of the
 * parameters, and the return address. */
struct debug_function {
    struct {
        const struct emu_program *program;
        const struct ptx_function *ptx;
    }; /* a key */
    const struct debug_image *image;
    const struct dwarf_entry *entry; /* or NULL */
    uint64_t start, end;             /* the last place is the epilogue's */
    uint64_t body;                   /* where the arguments have been loaded */
    uint32_t variables_offset, parameters_offset, frame_bytes;
    bool has_source;
    bool opaque; /* a library routine among functions with source, to be stepped over */
    uint8_t *marks;
};

struct debug_image {
    const struct emu_program *program;
    const struct ptx_module *module;
    uint64_t start, code_end;
    uint64_t variable_table, end; /* an entry for each of the module's variables */
    bool is_expected;             /* see debug_expect_image */
    const struct dwarf_tree *tree;
    bool is_synthetic; /* the tree is not nvcc's, but from plain_variables.h */
    ARRAY(struct debug_function) functions;
    struct map labels; /* to their addresses */
    struct arena arena;
};

/* Tells the image of a module from others. */
struct image_place {
    uint64_t digest, start, code_end;
};

uint64_t module_digest(const struct ptx_module *module);

/* Leaves a byte for each statement unused after the code. The layout does not depend on `program`, which is
 * NULL if the module is not loaded. */
struct debug_image *image_create(const struct emu_program *program, const struct ptx_module *module,
                                 uint64_t start);
void image_free(struct debug_image *image);

/* These give NULL or 0 where there is none. */
const struct debug_function *image_function_at(const struct debug_image *image, uint64_t pc);
uint64_t image_address(const struct debug_image *image, const struct dwarf_entry *entry, uint32_t attribute);
uint64_t image_label(const struct debug_image *image, const char *name);

static inline uint32_t statement_at(const struct debug_function *function, uint64_t pc)
{
    return (uint32_t)((pc - function->start) / STATEMENT_BYTES);
}

/* The parameters, and then the locals. NULL after the last. */
const struct ptx_variable *function_variable(const struct debug_function *function, uint32_t index);
/* Where a frame has the bytes of that parameter. */
uint32_t parameter_offset(const struct debug_function *function, uint32_t index);

/* The source positions of an address, innermost first; at least one, and at most DEEPEST_SOURCE. */
size_t function_source(const struct debug_function *function, uint64_t pc, struct finding_frame *frames);
/* Appends the PTX at an address, on one line. */
void function_text(const struct debug_function *function, uint64_t pc, struct text *out);

#endif
