#include "debugger/declarations.h"

#include <ctype.h>
#include <dwarf.h>
#include <stdlib.h>

/* Each comes before any that begins it. */
static const struct known_type known_types[] = {
    {"float", DW_ATE_float, 4},
    {"double", DW_ATE_float, 8},
    {"int", DW_ATE_signed, 4},
    {"unsigned long", DW_ATE_unsigned, 8},
    {"unsigned short", DW_ATE_unsigned, 2},
    {"unsigned char", DW_ATE_unsigned_char, 1},
    {"unsigned", DW_ATE_unsigned, 4},
    {"long", DW_ATE_signed, 8},
    {"short", DW_ATE_signed, 2},
    {"char", DW_ATE_signed_char, 1},
    {"bool", DW_ATE_boolean, 1},
    {"size_t", DW_ATE_unsigned, 8},
    {"int8_t", DW_ATE_signed_char, 1},
    {"uint8_t", DW_ATE_unsigned_char, 1},
    {"int16_t", DW_ATE_signed, 2},
    {"uint16_t", DW_ATE_unsigned, 2},
    {"int32_t", DW_ATE_signed, 4},
    {"uint32_t", DW_ATE_unsigned, 4},
    {"int64_t", DW_ATE_signed, 8},
    {"uint64_t", DW_ATE_unsigned, 8},
    {"uint", DW_ATE_unsigned, 4},
    {"uchar", DW_ATE_unsigned_char, 1},
    {"__half", 0, 2},
    {"half", 0, 2},
    {"__nv_bfloat16", 0, 2},
    {"nv_bfloat16", 0, 2},
    {"__nv_fp8_e4m3", 0, 1},
    {"__nv_fp8_e5m2", 0, 1},
};

static bool is_name_character(char c) { return isalnum((unsigned char)c) || c == '_'; }

static const char *find_word(const char *text, const char *word)
{
    for (const char *at = text; *word && (at = strstr(at, word)); at++)
        if ((at == text || !is_name_character(at[-1])) && !is_name_character(at[strlen(word)]))
            return at;
    return NULL;
}

struct declared_type type_in_text(const char *text)
{
    for (const char *at = text; *at && !strchr("<[(=", *at); at++) {
        for (size_t i = 0; i < COUNT_OF(known_types) && (at == text || !is_name_character(at[-1])); i++) {
            if (!starts_with(at, known_types[i].name))
                continue;
            const char *end = at + strlen(known_types[i].name);
            const bool is_vector = *end >= '2' && *end <= '4';
            if (!is_name_character(end[is_vector]))
                return (struct declared_type){&known_types[i], is_vector ? (uint32_t)(*end - '0') : 1};
        }
    }
    return (struct declared_type){0};
}

/* nvcc writes .u32 for an int too, and most are. */
const struct known_type *type_of_ptx(enum ptx_type type)
{
    const uint32_t bits = ptx_type_bits(type);
    return type_in_text(type == PTX_F32    ? "float"
                        : type == PTX_F64  ? "double"
                        : type == PTX_F16  ? "__half"
                        : type == PTX_BF16 ? "__nv_bfloat16"
                        : bits >= 64       ? "long"
                        : bits == 32       ? "int"
                        : bits == 16       ? "unsigned short"
                                           : "unsigned char")
        .element;
}

/* Uses */

static bool names(const struct ptx_operand *operand, const struct ptx_variable *variable, const bool *derived)
{
    if (operand->kind == PTX_OPERAND_ADDRESS && operand->count)
        operand = operand->items;
    return operand->kind == PTX_OPERAND_VARIABLE
               ? operand->variable == variable
               : operand->kind == PTX_OPERAND_REGISTER && derived[operand->index];
}

static bool has_register(const struct ptx_statement *statement, uint32_t index)
{
    for (uint32_t i = 0; i < statement->operand_count; i++)
        if (statement->operands[i].kind == PTX_OPERAND_REGISTER && statement->operands[i].index == index)
            return true;
    return false;
}

static enum ptx_type last_type_of(const struct ptx_statement *statement)
{
    const char *dot = strrchr(statement->opcode, '.');
    enum ptx_type type = 0;
    while (dot && type < PTX_TYPE_COUNT && strcmp(dot + 1, ptx_type_name(type)) != 0)
        type++;
    return dot && type < PTX_TYPE_COUNT ? type : PTX_B8;
}

/* An access may have an untyped .b32, and then the arithmetic on its register tells. */
static enum ptx_type type_of_access(const struct ptx_function *function, const struct ptx_statement *access,
                                    const struct ptx_operand *data)
{
    const enum ptx_type type = last_type_of(access);
    data = data->kind == PTX_OPERAND_VECTOR && data->count ? data->items : data;
    for (uint32_t i = 0; data->kind == PTX_OPERAND_REGISTER && i < function->statement_count; i++) {
        const struct ptx_statement *statement = &function->statements[i];
        if (!has_register(statement, data->index) || starts_with(statement->opcode, "cvt"))
            continue;
        const enum ptx_type used = last_type_of(statement);
        if (ptx_type_class(used) == PTX_FLOAT && ptx_type_bits(used) == ptx_type_bits(type))
            return used;
    }
    return type;
}

const struct known_type *type_from_uses(const struct ptx_function *function,
                                        const struct ptx_variable *variable)
{
    bool *derived = must_calloc(function->register_count + 1ull, sizeof *derived); /* from its address */
    const struct known_type *type = NULL;
    for (uint32_t i = 0; i < function->statement_count && !type; i++) {
        const struct ptx_statement *statement = &function->statements[i];
        const struct ptx_operand *operands = statement->operands;
        const bool is_store = starts_with(statement->opcode, "st.");
        const bool is_access =
            is_store || starts_with(statement->opcode, "atom") ||
            (starts_with(statement->opcode, "ld.") && !starts_with(statement->opcode, "ld.param"));
        if (statement->operand_count < 2)
            continue;
        if (is_access && names(&operands[!is_store], variable, derived))
            type = type_of_ptx(type_of_access(function, statement, &operands[is_store]));
        const bool passes_address =
            starts_with(statement->opcode, "mov") || starts_with(statement->opcode, "cvta") ||
            starts_with(statement->opcode, "add") || starts_with(statement->opcode, "ld.param");
        const uint32_t first = passes_address                          ? 1
                               : starts_with(statement->opcode, "mad") ? 3
                                                                       : statement->operand_count;
        for (uint32_t k = first; k < statement->operand_count && operands->kind == PTX_OPERAND_REGISTER; k++)
            derived[operands->index] |= names(&operands[k], variable, derived);
    }
    free(derived);
    return type;
}

/* Source text */

void split_parameters(struct arena *arena, const char *open, string_list *parts)
{
    const char *start = open + 1;
    size_t depth = 0;
    for (const char *at = start; *at; at++) {
        if (!depth && (*at == ',' || *at == ')')) {
            if (at > start + strspn(start, " \t"))
                ARRAY_PUSH(*parts, arena_string(arena, start, (size_t)(at - start)));
            if (*at == ')')
                return;
            start = at + 1;
        }
        depth += strchr("(<[{", *at) != NULL;
        depth -= depth && strchr(")>]}", *at);
    }
}

static void append_without_comments(struct text *text, const char *line, bool *in_comment)
{
    for (const char *at = line; *at && (*in_comment || !starts_with(at, "//")); at++) {
        const bool switches = starts_with(at, *in_comment ? "*/" : "/*");
        if (!switches && !*in_comment)
            text_append(text, at, 1);
        *in_comment ^= switches;
        at += switches;
    }
    text_append(text, " ", 1);
}

void find_parameters(struct arena *arena, const struct source_text *source, uint32_t line,
                     const char *function, string_list *parameters)
{
    enum { LONGEST_HEAD = 64 };
    struct text head = {0};
    bool in_comment = false;
    for (uint32_t i = 0; i < LONGEST_HEAD && source_text_line(source, line + i); i++)
        append_without_comments(&head, source_text_line(source, line + i), &in_comment);
    const char *name = find_word(text_string(&head), function), *open = name ? strchr(name, '(') : NULL;
    if (open)
        split_parameters(arena, open, parameters);
    text_free(&head);
}

const char *declared_name(struct arena *arena, const char *declaration)
{
    const char *end = declaration + strcspn(declaration, "=[");
    while (end > declaration && isspace((unsigned char)end[-1]))
        end--;
    const char *start = end;
    while (start > declaration && is_name_character(start[-1]))
        start--;
    const char *name = arena_string(arena, start, (size_t)(end - start));
    const bool follows_type = start > declaration + strspn(declaration, " \t");
    return *name && follows_type && !starts_with(name, "__restrict") ? name : NULL;
}

const char *find_declaration(const struct source_text *source, uint32_t line, const char *name)
{
    for (const char *text; (text = source_text_line(source, line)); line++)
        if ((strstr(text, "__shared__") || strstr(text, "__constant__") || strstr(text, "__device__")) &&
            find_word(text, name))
            return text;
    return NULL;
}

uint64_t declared_columns(const char *declaration, const char *name)
{
    const char *rows = find_word(declaration, name) + strlen(name),
               *columns = *rows == '[' ? strchr(rows, ']') : NULL;
    char *end;
    const uint64_t count = columns && columns[1] == '[' ? strtoull(columns + 2, &end, 0) : 0;
    return count && *end == ']' && end[1] != '[' ? count : 0;
}
