/* Gives a parsed expression its value. */
#include <inttypes.h>

#include "debugger/expression.h"

struct evaluator {
    const struct debug_scope *scope;
    struct text *error;
};

static bool evaluate(const struct evaluator *e, const struct expression *node, struct debug_value *value);

static bool fail(const struct evaluator *e, const char *message)
{
    text_printf(e->error, "%s", message);
    return false;
}

static bool cannot_access(const struct evaluator *e, uint64_t address)
{
    text_printf(e->error, "Cannot access memory at address 0x%" PRIx64, address);
    return false;
}

/* An array stands for its address. */
static bool load(const struct evaluator *e, const struct expression *node, struct debug_value *value)
{
    if (!evaluate(e, node, value))
        return false;
    if (node->type->kind != TYPE_ARRAY)
        return value_load(e->scope->target, e->scope->thread, value) || cannot_access(e, value->address);
    value->integer = value->address;
    return true;
}

static bool locate_place(const struct evaluator *e, const struct expression *node, struct debug_value *value)
{
    return evaluate(e, node, value) && (value->in_memory || fail(e, "That value is not in memory."));
}

static bool evaluate_variable(const struct evaluator *e, const struct expression *node,
                              struct debug_value *value)
{
    const struct debug_location *location = &node->location;
    if (location->kind == LOCATION_CONSTANT && node->type->kind > TYPE_FLOAT) {
        *value = value_convert(&(struct debug_value){&type_long, .integer = location->base}, node->type);
        return true;
    }
    if (location->kind != LOCATION_MEMORY)
        return fail(e, "<optimized out>");
    uint64_t address = location->base + (location->in_frame ? e->scope->sp : 0);
    if (location->indirect &&
        !debug_read(e->scope->target, e->scope->thread, address, &address, sizeof address))
        return cannot_access(e, address);
    *value =
        (struct debug_value){.type = node->type, .in_memory = true, .address = address + location->offset};
    return true;
}

static bool is_true(const struct debug_value *value) { return value_convert(value, &type_bool).integer; }

static bool evaluate_unary(const struct evaluator *e, const struct expression *node,
                           struct debug_value *value)
{
    struct debug_value operand;
    if (node->symbol == '&' ? !locate_place(e, node->left, &operand) : !load(e, node->left, &operand))
        return false;
    *value = (struct debug_value){.type = node->type};
    switch (node->symbol) {
    case '&': value->integer = operand.address; return true;
    case CAST: *value = value_convert(&operand, node->type); return true;
    case '!': value->integer = !is_true(&operand); return true;
    case '*':
        value->in_memory = true;
        value->address = operand.integer;
        return true;
    default:
        value->integer = node->symbol == '-' ? -operand.integer : ~operand.integer;
        value->real = -operand.real;
        *value = value_convert(value, node->type);
        return true;
    }
}

static bool compare(int symbol, const struct debug_value *a, const struct debug_value *b)
{
    const enum type_kind kind = a->type->kind;
    const bool equal = kind == TYPE_FLOAT ? a->real == b->real : a->integer == b->integer;
    if (symbol == OPERATOR('=', '=') || symbol == OPERATOR('!', '='))
        return equal == (symbol == OPERATOR('=', '='));
    if (symbol == '>' || symbol == OPERATOR('>', '='))
        return compare(symbol == '>' ? '<' : OPERATOR('<', '='), b, a);
    const bool less = kind == TYPE_FLOAT    ? a->real < b->real
                      : kind == TYPE_SIGNED ? (int64_t)a->integer < (int64_t)b->integer
                                            : a->integer < b->integer;
    return less || (equal && symbol != '<');
}

static uint64_t combine_integers(int symbol, uint64_t a, uint64_t b, bool is_signed)
{
    switch (symbol) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return !is_signed ? a / b : b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
    case '%': return a - b * combine_integers('/', a, b, is_signed);
    case '&': return a & b;
    case '|': return a | b;
    case '^': return a ^ b;
    case OPERATOR('<', '<'): return a << b % 64;
    default: return is_signed ? (uint64_t)((int64_t)a >> b % 64) : a >> b % 64;
    }
}

static bool combine(const struct evaluator *e, const struct expression *node, struct debug_value a,
                    struct debug_value b, struct debug_value *value)
{
    const int symbol = node->symbol;
    *value = (struct debug_value){.type = node->type};
    if (!node->common) {
        const uint64_t stride = max_u64(node->left->type->target->size, 1);
        value->integer = node->type->kind == TYPE_POINTER
                             ? combine_integers(symbol, a.integer, b.integer * stride, false)
                             : combine_integers('/', a.integer - b.integer, stride, true);
        return true;
    }
    a = value_convert(&a, node->common);
    b = value_convert(&b, node->common);
    if (node->type->kind == TYPE_BOOL)
        value->integer = compare(symbol, &a, &b);
    else if (node->type->kind == TYPE_FLOAT)
        value->real = symbol == '+'   ? a.real + b.real
                      : symbol == '-' ? a.real - b.real
                      : symbol == '*' ? a.real * b.real
                                      : a.real / b.real;
    else if ((symbol == '/' || symbol == '%') && !b.integer)
        return fail(e, "Division by zero");
    else
        value->integer = combine_integers(symbol, a.integer, b.integer, node->type->kind == TYPE_SIGNED);
    *value = value_convert(value, node->type);
    return true;
}

static bool evaluate_binary(const struct evaluator *e, const struct expression *node,
                            struct debug_value *value)
{
    struct debug_value left, right;
    if (node->symbol == '=')
        return locate_place(e, node->left, value) && load(e, node->right, &right) &&
               (value_store(e->scope->target, e->scope->thread, value, &right) ||
                cannot_access(e, value->address));
    if (!load(e, node->left, &left))
        return false;
    const bool is_or = node->symbol == OPERATOR('|', '|');
    if (!is_or && node->symbol != OPERATOR('&', '&'))
        return load(e, node->right, &right) && combine(e, node, left, right, value);
    if (is_true(&left) != is_or && !load(e, node->right, &left))
        return false;
    *value = value_convert(&left, &type_bool);
    return true;
}

static bool evaluate(const struct evaluator *e, const struct expression *node, struct debug_value *value)
{
    switch (node->kind) {
    case NODE_CONSTANT: *value = node->constant; return true;
    case NODE_VARIABLE: return evaluate_variable(e, node, value);
    case NODE_UNARY: return evaluate_unary(e, node, value);
    case NODE_BINARY: return evaluate_binary(e, node, value);
    case NODE_MEMBER: break;
    }
    if (!locate_place(e, node->left, value))
        return false;
    *value = member_of(value, &node->member);
    value->type = node->type;
    return true;
}

bool expression_evaluate(const struct expression *expression, const struct debug_scope *scope,
                         struct debug_value *value, struct text *error)
{
    const struct evaluator e = {scope, error};
    return expression->type->kind >= TYPE_FLOAT ? load(&e, expression, value)
                                                : evaluate(&e, expression, value);
}

bool expression_print(const struct debug_scope *scope, const char *text, char format, struct text *out)
{
    struct arena arena = {0};
    struct debug_value value;
    const struct expression *expression = expression_parse(&arena, scope, text, out);
    const bool valid = expression && expression_evaluate(expression, scope, &value, out);
    if (valid)
        value_print(scope->target, scope->thread, value, format, out);
    arena_free(&arena);
    return valid;
}

static bool assigns(const struct expression *node)
{
    return node && ((node->kind == NODE_BINARY && node->symbol == '=') || assigns(node->left) ||
                    assigns(node->right));
}

const struct expression *condition_parse(struct arena *arena, struct debug_target *target, uint64_t pc,
                                         const char *text, struct text *error)
{
    struct finding_frame frames[DEEPEST_SOURCE];
    const struct debug_function *function = debug_function_at(target, pc);
    if (!function) {
        text_printf(error, "The breakpoint's code is not loaded.");
        return NULL;
    }
    const struct debug_scope scope = {.target = target,
                                      .function = function,
                                      .pc = pc,
                                      .outer_calls = function_source(function, pc, frames) - 1};
    const struct expression *condition = expression_parse(arena, &scope, text, error);
    if (!condition || (condition->type->kind >= TYPE_FLOAT && !assigns(condition)))
        return condition;
    text_printf(error, assigns(condition) ? "A condition cannot assign." : "A condition must be a number.");
    return NULL;
}

bool condition_is_true(const struct expression *condition, struct debug_target *target,
                       struct debug_thread thread, struct text *error)
{
    struct debug_frame frame = {0};
    debug_frame(target, thread, 0, &frame);
    const struct debug_scope scope = {.target = target, .thread = thread, .sp = frame.sp};
    struct debug_value value;
    return expression_evaluate(condition, &scope, &value, error) && is_true(&value);
}
