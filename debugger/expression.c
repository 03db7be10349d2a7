/* Parses an expression, and gives each part its type. */
#include "debugger/expression.h"

#include <ctype.h>
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "debugger/names.h"
#include "emu/api/debug.h"

enum { MOST_NODES = 500, DEEPEST_BASES = 32, MOST_BASES = 10000 };

struct expression_parser {
    struct arena *arena;
    const struct debug_scope *scope;
    const char *at;
    uint32_t nodes, bases; /* so far; damaged DWARF can make a type its own base */
    struct text *error;
};

__attribute__((format(printf, 2, 3))) static const struct expression *fail(struct expression_parser *p,
                                                                           const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(p->error, format, arguments);
    va_end(arguments);
    return NULL;
}

static const struct expression *new_node(struct arena *arena, struct expression node)
{
    const struct expression *made = arena_copy(arena, &node, sizeof node);
    if (node.type->kind != TYPE_REFERENCE)
        return made;
    return new_node(arena, (struct expression){NODE_UNARY, '*', node.type->target, .left = made});
}

static bool accept(struct expression_parser *p, const char *token)
{
    p->at += strspn(p->at, " \t");
    const bool found = starts_with(p->at, token);
    p->at += found ? strlen(token) : 0;
    return found;
}

static const char *read_name(struct expression_parser *p)
{
    const char *start = p->at += strspn(p->at, " \t");
    for (p->at += *p->at == '%'; isalnum((unsigned char)*p->at) || *p->at == '_' || starts_with(p->at, "::");)
        p->at += 1 + (*p->at == ':');
    return arena_string(p->arena, start, (size_t)(p->at - start));
}

static const struct expression *variable_in(struct arena *arena, const struct debug_scope *scope,
                                            const struct debug_image *image,
                                            const struct dwarf_entry *variable)
{
    struct expression node = {.kind = NODE_VARIABLE, .type = type_of_entry(arena, variable)};
    location_list list = {0};
    read_locations(image, variable->parent->parent ? scope->function : NULL, variable, &list);
    for (size_t i = 0; i < list.count; i++)
        if (!list.items[i].start || (list.items[i].start <= scope->pc && scope->pc < list.items[i].end))
            node.location = list.items[i];
    free(list.items);
    uint64_t size;
    if (node.location.dynamic_size && node.type->kind == TYPE_ARRAY && node.type->target->size &&
        debug_read(scope->target, scope->thread, node.location.base + sizeof size, &size, sizeof size))
        node.type = array_of(arena, node.type->target, size / node.type->target->size);
    return new_node(arena, node);
}

const struct expression *expression_of_variable(struct arena *arena, const struct debug_scope *scope,
                                                const struct dwarf_entry *variable)
{
    return variable_in(arena, scope, scope->function->image, variable);
}

static const struct expression *find_local(struct expression_parser *p, const char *name)
{
    entry_list variables = {0};
    scope_variables(p->scope, &variables);
    const struct expression *found = NULL;
    for (size_t i = 0; i < variables.count && !found; i++)
        if (!strcmp(entry_name(variables.items[i]), name))
            found = expression_of_variable(p->arena, p->scope, variables.items[i]);
    free(variables.items);
    return found;
}

static const struct expression *find_global(struct expression_parser *p, const struct debug_image *image,
                                            const char *name)
{
    const struct dwarf_tree *tree = image->tree;
    for (size_t i = 0; i < tree->entry_count; i++) {
        const struct dwarf_entry *entry = tree->entries[i];
        if (entry->tag == DW_TAG_variable && entry->parent && !entry->parent->parent && entry_name(entry) &&
            (!strcmp(entry_name(entry), name) || name_matches(entry_name(entry), name)))
            return variable_in(p->arena, p->scope, image, entry);
    }
    return NULL;
}

static const struct expression *in_memory(struct expression_parser *p, const struct debug_type *type,
                                          uint64_t base, bool in_frame)
{
    return new_node(p->arena,
                    (struct expression){NODE_VARIABLE, .type = type,
                                        .location = {LOCATION_MEMORY, .in_frame = in_frame, .base = base}});
}

static const struct expression *find_builtin(struct expression_parser *p, const char *name)
{
    static const char *const vectors[] = DEBUG_BUILTIN_VECTORS;
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        if (!strcmp(name, vectors[i]))
            return in_memory(p, &type_vector, DEBUG_BUILTINS + i * DEBUG_VECTOR_BYTES, false);
    if (!strcmp(name, "warpSize"))
        return in_memory(p, &type_int, DEBUG_BUILTINS + DEBUG_WARP_SIZE_OFFSET, false);
    if (!strcmp(name, "tensor_memory"))
        return in_memory(p, array_of(p->arena, array_of(p->arena, &type_float, TENSOR_COLUMNS), TENSOR_LANES),
                         DEBUG_TENSOR_MEMORY, false);
    if (!strcmp(name, "true") || !strcmp(name, "false"))
        return new_node(p->arena, (struct expression){.type = &type_bool,
                                                      .constant = {&type_bool, .integer = *name == 't'}});
    const struct debug_function *function = p->scope->function;
    const int64_t index = function ? register_named(function->ptx, name) : -1;
    return index < 0 ? NULL
                     : in_memory(p, type_of_register(p->arena, function->ptx->registers[index].type),
                                 (uint64_t)index * REGISTER_BYTES, true);
}

static bool find_member(struct expression_parser *p, const struct debug_type *type, const char *name,
                        uint32_t depth, struct member *found)
{
    struct member member;
    for (size_t i = 0; depth < DEEPEST_BASES && type_member(p->arena, type, i, &member); i++) {
        if (member.name && !strcmp(member.name, name)) {
            *found = member;
            return true;
        }
        if (!member.name && p->bases++ < MOST_BASES && find_member(p, member.type, name, depth + 1, found)) {
            found->offset += member.offset;
            return true;
        }
    }
    return false;
}

static const struct expression *find_in_this(struct expression_parser *p, const char *name)
{
    const struct expression *self = find_local(p, "this");
    struct member member;
    if (!self || self->type->kind != TYPE_POINTER || !find_member(p, self->type->target, name, 0, &member))
        return NULL;
    self = new_node(p->arena, (struct expression){NODE_UNARY, '*', self->type->target, .left = self});
    return new_node(p->arena,
                    (struct expression){NODE_MEMBER, .type = member.type, .left = self, .member = member});
}

static const struct expression *parse_name(struct expression_parser *p)
{
    const char *name = read_name(p);
    if (!*name)
        return fail(p, "A syntax error in expression, near `%s'.", p->at);
    if (!strcmp(name, "ptx") && accept(p, "."))
        name = arena_printf(p->arena, "%%%s", read_name(p));
    const struct expression *found = find_local(p, name);
    found = found ? found : find_in_this(p, name);
    found = found ? found : find_builtin(p, name);
    if (!found && p->scope->function)
        found = find_global(p, p->scope->function->image, name);
    for (size_t i = 0; !found && i < debug_image_count(p->scope->target); i++)
        found = find_global(p, debug_image(p->scope->target, i), name);
    return found ? found : fail(p, "No symbol \"%s\" in current context.", name);
}

static const struct expression *parse_number(struct expression_parser *p)
{
    char *integer_end, *real_end;
    struct debug_value value = {.integer = strtoull(p->at, &integer_end, 0),
                                .real = strtod(p->at, &real_end)};
    const bool is_real = real_end > integer_end;
    p->at = is_real ? real_end : integer_end;
    const char *suffix = isalpha((unsigned char)*p->at) ? read_name(p) : "";
    if (suffix[strspn(suffix, is_real ? "fF" : "uUlL")])
        return fail(p, "Invalid number.");
    const bool wide = strpbrk(suffix, "lL") || value.integer > INT32_MAX;
    value.type = is_real                 ? (*suffix ? &type_float : &type_double)
                 : strpbrk(suffix, "uU") ? (wide ? &type_unsigned_long : &type_unsigned)
                                         : (wide ? &type_long : &type_int);
    return new_node(p->arena,
                    (struct expression){.type = value.type, .constant = value_convert(&value, value.type)});
}

static bool is_pointer(const struct debug_type *type)
{
    return type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY;
}

static bool is_operand(const struct debug_type *type) { return type->kind >= TYPE_FLOAT || is_pointer(type); }

static const struct debug_type *common_type(const struct debug_type *a, const struct debug_type *b)
{
    if (a->kind == TYPE_FLOAT || b->kind == TYPE_FLOAT) {
        const bool wide = (a->kind == TYPE_FLOAT && a->size == 8) || (b->kind == TYPE_FLOAT && b->size == 8);
        return wide ? &type_double : &type_float;
    }
    if (is_pointer(a) || is_pointer(b))
        return &type_unsigned_long;
    const uint64_t size = max_u64(max_u64(a->size, b->size), 4);
    const bool is_unsigned =
        (a->kind == TYPE_UNSIGNED && a->size == size) || (b->kind == TYPE_UNSIGNED && b->size == size);
    return size == 4 ? (is_unsigned ? &type_unsigned : &type_int)
                     : (is_unsigned ? &type_unsigned_long : &type_long);
}

static const struct expression *unary(struct expression_parser *p, int symbol,
                                      const struct expression *operand)
{
    if (!operand)
        return NULL;
    const struct debug_type *type = operand->type;
    if (symbol == '*' && (!is_pointer(type) || type->target->kind == TYPE_VOID))
        return fail(p, "Attempt to take contents of a non-pointer value.");
    if (symbol != '&' && (!is_operand(type) || (symbol == '~' && type->kind == TYPE_FLOAT)))
        return fail(p, "The operand of `%c' has the wrong type.", symbol);
    type = symbol == '*'   ? type->target
           : symbol == '&' ? pointer_to(p->arena, type)
           : symbol == '!' ? &type_bool
                           : common_type(type, type);
    return new_node(p->arena, (struct expression){NODE_UNARY, symbol, type, .left = operand});
}

static const struct expression *binary(struct expression_parser *p, int symbol, bool is_test,
                                       const struct expression *left, const struct expression *right)
{
    if (!left || !right)
        return NULL;
    if (symbol == '@' && (right->kind != NODE_CONSTANT || right->type->kind == TYPE_FLOAT))
        return fail(p, "`@' needs a whole number on its right.");
    if (symbol == '@')
        return new_node(p->arena,
                        (struct expression){NODE_MEMBER, .left = left,
                                            .type = array_of(p->arena, left->type, right->constant.integer)});
    if (!is_operand(left->type) || !is_operand(right->type))
        return fail(p, "A structure cannot be an operand.");
    struct expression node = {NODE_BINARY, symbol, .common = common_type(left->type, right->type),
                              .left = left, .right = right};
    node.type = is_test ? &type_bool : symbol == '=' ? left->type : node.common;
    if (symbol == '=' && left->type->kind == TYPE_ARRAY)
        return fail(p, "An array cannot be assigned to.");
    if (node.common->kind == TYPE_FLOAT && !is_test && (symbol > 0xff || !strchr("+-*/=", symbol)))
        return fail(p, "That operator needs integers.");
    if ((symbol == '+' || symbol == '-') && is_pointer(left->type)) {
        if (right->type->kind == TYPE_FLOAT)
            return fail(p, "An offset must be an integer.");
        node.common = NULL;
        node.type = is_pointer(right->type) ? &type_long : pointer_to(p->arena, left->type->target);
    }
    return new_node(p->arena, node);
}

static const struct expression *parse_member(struct expression_parser *p, const struct expression *left)
{
    if (left->type->kind == TYPE_POINTER && !(left = unary(p, '*', left)))
        return NULL;
    const char *name = read_name(p);
    struct member member;
    if (left->type->kind != TYPE_STRUCTURE || !find_member(p, left->type, name, 0, &member))
        return fail(p, "There is no member named %s.", name);
    return new_node(p->arena,
                    (struct expression){NODE_MEMBER, .type = member.type, .left = left, .member = member});
}

static const struct expression *parse_binary(struct expression_parser *p, uint32_t least_rank);

static const struct expression *parse_until(struct expression_parser *p, const char *closer)
{
    const struct expression *inner = parse_binary(p, 0);
    return !inner || accept(p, closer) ? inner : fail(p, "A syntax error in expression, near `%s'.", p->at);
}

static bool has_room(struct expression_parser *p)
{
    return ++p->nodes < MOST_NODES || fail(p, "The expression is too long.");
}

/* NULL if what follows is no cast. "$float" is what gdb has for the formats that it cannot cast. */
static const struct debug_type *accept_cast(struct expression_parser *p)
{
    static const struct {
        const char *text;
        const struct debug_type *type;
    } casts[] = {{"(float)", &type_float},
                 {"(double)", &type_double},
                 {"(int)", &type_int},
                 {"(unsigned)", &type_unsigned},
                 {"(unsigned int)", &type_unsigned},
                 {"(long)", &type_long},
                 {"(size_t)", &type_unsigned_long},
                 {"$float", &type_double}};
    for (size_t i = 0; i < COUNT_OF(casts); i++)
        if (accept(p, casts[i].text))
            return casts[i].type;
    return NULL;
}

static const struct expression *parse_unary(struct expression_parser *p)
{
    if (!has_room(p))
        return NULL;
    const struct debug_type *cast = accept_cast(p);
    if (cast) {
        const struct expression *operand = parse_unary(p);
        if (operand && !is_operand(operand->type))
            return fail(p, "A structure cannot be an operand.");
        return operand ? new_node(p->arena, (struct expression){NODE_UNARY, CAST, cast, .left = operand})
                       : NULL;
    }
    for (const char *symbol = "-!~*&"; *symbol; symbol++)
        if (accept(p, (const char[]){*symbol, '\0'}))
            return unary(p, *symbol, parse_unary(p));
    const struct expression *left = accept(p, "(")                   ? parse_until(p, ")")
                                    : isdigit((unsigned char)*p->at) ? parse_number(p)
                                                                     : parse_name(p);
    while (left && has_room(p)) {
        if (accept(p, "["))
            left = unary(p, '*', binary(p, '+', false, left, parse_until(p, "]")));
        else if (accept(p, ".") || accept(p, "->"))
            left = parse_member(p, left);
        else
            return left;
    }
    return NULL;
}

static const struct expression *parse_binary(struct expression_parser *p, uint32_t least_rank)
{
    /* Each comes before any that begins it. */
    static const struct {
        const char *token;
        uint32_t rank;
        bool is_test;
    } operators[] = {{"||", 1, true},  {"&&", 2, true},  {"==", 6, true},  {"!=", 6, true},
                     {"<=", 7, true},  {">=", 7, true},  {"<<", 8, false}, {">>", 8, false},
                     {"=", 0, false},  {"|", 3, false},  {"^", 4, false},  {"&", 5, false},
                     {"<", 7, true},   {">", 7, true},   {"@", 9, false},  {"+", 10, false},
                     {"-", 10, false}, {"*", 11, false}, {"/", 11, false}, {"%", 11, false}};
    const struct expression *left = parse_unary(p);
    while (left) {
        const char *before = p->at;
        size_t i = 0;
        while (i < COUNT_OF(operators) && !accept(p, operators[i].token))
            i++;
        if (i == COUNT_OF(operators) || operators[i].rank < least_rank) {
            p->at = before;
            break;
        }
        const char *token = operators[i].token;
        left = binary(p, token[1] ? OPERATOR(token[0], token[1]) : token[0], operators[i].is_test, left,
                      parse_binary(p, operators[i].rank + 1));
    }
    return left;
}

const struct expression *expression_parse(struct arena *arena, const struct debug_scope *scope,
                                          const char *text, struct text *error)
{
    struct expression_parser p = {.arena = arena, .scope = scope, .at = text, .error = error};
    const struct expression *whole = parse_binary(&p, 0);
    p.at += strspn(p.at, " \t");
    return whole && *p.at ? fail(&p, "A syntax error in expression, near `%s'.", p.at) : whole;
}
