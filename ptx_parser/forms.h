/* The table of instruction forms (forms.def), and the matching of an opcode's words against it. */
#ifndef PTX_PARSER_FORMS_H
#define PTX_PARSER_FORMS_H

#include "base/text.h"
#include "ptx_parser/modifiers.h"

enum ptx_opcode {
    OP_none,
#define ON_OPCODE(opcode, is_pure) OP_##opcode,
#include "ptx_parser/forms.def"
    PTX_OPCODE_COUNT
};

/* As forms.def names it. */
const char *ptx_opcode_name(enum ptx_opcode opcode);
/* Whether its results are a function of its operands and the carry flag. */
bool ptx_is_pure(enum ptx_opcode opcode);

/* Sets of types. */
#define T(type) (1ull << PTX_##type)
#define T_INT16 (T(U16) | T(S16))
#define T_INT32 (T(U32) | T(S32))
#define T_INT64 (T(U64) | T(S64))
#define T_INT16X2 (T(U16X2) | T(S16X2))
#define T_SIGNED (T(S16) | T(S32) | T(S64))
#define T_UNSIGNED (T(U16) | T(U32) | T(U64))
#define T_INT (T_SIGNED | T_UNSIGNED)
#define T_ANY_INT (T_INT | T(U8) | T(S8))
#define T_BITS (T(B16) | T(B32) | T(B64))
#define T_FLOAT (T(F32) | T(F64))
#define T_HALF (T(F16) | T(F16X2))
#define T_BFLOAT (T(BF16) | T(BF16X2))
#define T_FP8X2 (T(E4M3X2) | T(E5M2X2))
#define T_FP6_FP4X2 (T(E2M3X2) | T(E3M2X2) | T(E2M1X2))
#define T_NARROWX4 (T(E4M3X4) | T(E5M2X4) | T(E2M3X4) | T(E3M2X4) | T(E2M1X4))
#define T_SCALAR (T_BITS | T_INT | T_FLOAT)
#define T_MEMORY (T_SCALAR | T(B8) | T(U8) | T(S8) | T(B128))
#define T_WITH_INFINITY (T_FLOAT | T(F16) | T(BF16) | T(TF32))
#define T_FLAG (T_INT32 | T(F32) | T(F16) | T(BF16))

static inline bool ptx_type_in(uint32_t type, uint64_t types) { return types >> type & 1; }

struct ptx_form {
    const char *mnemonic, *operands;
    uint64_t types, second_types, required, optional;
    enum ptx_opcode opcode;
    uint32_t least_target;
};

extern const struct ptx_form ptx_forms[];
extern const size_t ptx_form_count;

/* What an opcode's words say. */
struct ptx_instruction {
    struct ptx_modifiers modifiers;
    enum ptx_opcode opcode : 8;
    enum ptx_type type : 8, second_type : 8;
    uint8_t least_target;
};

static inline bool ptx_has(const struct ptx_instruction *instruction, uint64_t classes)
{
    return instruction->modifiers.classes & classes;
}

enum ptx_verdict {
    PTX_VALID,
    PTX_UNKNOWN, /* not in the table: perhaps from a newer ISA, or not implemented */
    PTX_INVALID,
};

/* Finds the form of `opcode` with this many operands. For PTX_INVALID, `why` gets the reason. */
enum ptx_verdict ptx_match_form(const char *opcode, uint32_t operand_count, const struct ptx_form **form,
                                struct ptx_instruction *instruction, struct text *why);

/* The same in another table. */
enum ptx_verdict ptx_match_among(const struct ptx_form *forms, size_t form_count, const char *opcode,
                                 uint32_t operand_count, const struct ptx_form **form,
                                 struct ptx_instruction *instruction, struct text *why);

/* The least and greatest number of operands of a form. */
void ptx_form_arity(const struct ptx_form *form, uint32_t *least, uint32_t *most);

#endif
