/* Validates a statement against the table of forms. */
#ifndef PTX_PARSER_INSTRUCTION_H
#define PTX_PARSER_INSTRUCTION_H

#include "base/map.h"
#include "ptx_parser/forms.h"
#include "ptx_parser/keywords.h"
#include "ptx_parser/module.h"

enum { PTX_MAX_OPERANDS = 10 };

struct ptx_checked {
    struct ptx_instruction instruction;
    struct ptx_keywords keywords;
    /* For each operand, its letter in forms.def and the type that it is read or written as. */
    char roles[PTX_MAX_OPERANDS];
    uint8_t types[PTX_MAX_OPERANDS];
};

/* Remembers the opcodes that it has matched. A zeroed value is ready. Not thread-safe. */
struct ptx_checker {
    struct map matches;
    struct arena arena;
};

/* For PTX_INVALID, a diagnostic is appended to `errors`. */
enum ptx_verdict ptx_check_statement(struct ptx_checker *checker, const struct ptx_function *function,
                                     const struct ptx_statement *statement, struct ptx_checked *checked,
                                     struct text *errors);
/* Its opcode is OP_none if the statement fits no form. The operands are counted, but not checked. */
const struct ptx_instruction *ptx_instruction_of(struct ptx_checker *checker, const struct ptx_module *module,
                                                 const struct ptx_statement *statement);
/* All zero if it fits no form. */
const struct ptx_keywords *ptx_keywords_of(struct ptx_checker *checker, const struct ptx_module *module,
                                           const struct ptx_statement *statement);
void ptx_checker_free(struct ptx_checker *checker);

/* Whether an operand can be read, or written, as one value of `type`; if not, `errors` says why.
 * `relaxed` lets a wider register hold it. */
bool ptx_check_value(const struct ptx_function *function, const struct ptx_operand *operand,
                     enum ptx_type type, bool written, bool relaxed, struct text *errors);

/* The type of an operand with this letter in forms.def. */
enum ptx_type ptx_role_type(char role, const struct ptx_instruction *instruction);

static inline bool ptx_role_is_result(char role)
{
    return role == 'd' || role == 'D' || role == 'n' || role == 'p' || role == 'v';
}

#endif
