/* The pure instructions that compiled code does itself, each as C. Any other calls its handler. */
#ifndef EMU_NATIVE_FORMS_H
#define EMU_NATIVE_FORMS_H

#include "emu/ir/ir.h"

/* In an expression, a letter after $ stands for a source:
 *
 *   a to f    a word, in order, or a predicate's truths. In a scalar expression, a base or a predicate's bits
 *   p         the bits of the third source, which is a predicate
 *   x, y, z   an operand as f32v: flushed if the instruction says .ftz, and widened if it is a half
 *   X, Y, Z   an operand as f64v. The expression is then made twice, for each half of a chunk
 *   1, 2      the first operand as f64v, by half
 *   A, B, C   in a scalar expression, an operand as uint64_t
 *
 * And these for the instruction: h the half in hand, r its rounding, m its mode as formulas.h has it, s and t
 * whether its types are signed, w and v their widths, k whether it says .clamp, and n whether a factor is
 * a constant f16 with no fraction. */
enum result_kind {
    GIVES_WORDS,  /* one expression for each */
    GIVES_FLOAT,  /* an f32v, to be flushed for .ftz and made canonical */
    GIVES_HALF,   /* an f32v, to be rounded to the instruction's type */
    GIVES_DOUBLE, /* an f64v */
    GIVES_BITS,   /* a predicate, from the scalar expression */
};

struct native_form {
    enum ptx_opcode opcode;
    uint64_t types, second_types; /* the latter 0 for any */
    uint64_t required, allowed;   /* classes of modifiers */
    enum result_kind gives;
    const char *vector, *high;
    const char *scalar; /* of the whole result, for one lane or for sources that do not vary; may be NULL */
    const char *unless; /* a truth: if a lane has it, the interpreter runs the instruction */
    bool needs_avx512;
};

static inline uint32_t words_in_operand(const struct insn *insn, uint32_t operand)
{
    return 1 + (insn->wide_operands >> operand & 1);
}

static inline struct value *const *operand_of(const struct insn *insn, uint32_t operand)
{
    return &insn->sources[operand +
                          (uint32_t)__builtin_popcount(insn->wide_operands & ((1u << operand) - 1))];
}

/* NULL if there is none. Comparisons have none, being too regular to need one. */
const struct native_form *native_form_of(const struct insn *insn, bool has_avx512);

#endif
