/* C expressions over a frame's variables, built-in variables and PTX registers. Names are looked up once, so
 * that a condition is cheap enough to judge for every thread of a grid. */
#ifndef DEBUGGER_EXPRESSION_H
#define DEBUGGER_EXPRESSION_H

#include "debugger/location.h"
#include "debugger/scope.h"
#include "debugger/types.h"

enum node_kind { NODE_CONSTANT, NODE_VARIABLE, NODE_MEMBER, NODE_UNARY, NODE_BINARY };

/* An operator of two characters. One of one character is that character. */
#define OPERATOR(first, second) ((first) << 8 | (second))

enum { CAST = '(' };

struct expression {
    enum node_kind kind;
    int symbol;
    const struct debug_type *type;
    const struct debug_type *common; /* to which the operands are converted; NULL for pointer arithmetic */
    const struct expression *left, *right;
    struct debug_value constant;
    struct debug_location location;
    struct member member;
};

/* These give NULL or false, with a sentence in `error`. */
const struct expression *expression_parse(struct arena *arena, const struct debug_scope *scope,
                                          const char *text, struct text *error);
const struct expression *expression_of_variable(struct arena *arena, const struct debug_scope *scope,
                                                const struct dwarf_entry *variable);

/* In any thread whose frame, at `scope->sp`, stands where the one did that it was parsed for. */
bool expression_evaluate(const struct expression *expression, const struct debug_scope *scope,
                         struct debug_value *value, struct text *error);

/* Of a breakpoint at `pc`, for the thread that is there. The second is false on an error too. */
const struct expression *condition_parse(struct arena *arena, struct debug_target *target, uint64_t pc,
                                         const char *text, struct text *error);
bool condition_is_true(const struct expression *condition, struct debug_target *target,
                       struct debug_thread thread, struct text *error);

/* Parses, evaluates and prints; or prints what is wrong. */
bool expression_print(const struct debug_scope *scope, const char *text, char format, struct text *out);

#endif
