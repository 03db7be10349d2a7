#include "library/signature.h"

#include <stdlib.h>
#include <string.h>

#include "library/kernel_name.h"

/* As the demangler spells them. `stem` and a digit name CUDA's vector of that many. */
static const struct {
    const char *name, *stem, *type;
} known_types[] = {
    {"bool", NULL, "bool"},
    {"char", NULL, "i8"},
    {"signed char", "char", "i8"},
    {"unsigned char", "uchar", "u8"},
    {"short", "short", "i16"},
    {"unsigned short", "ushort", "u16"},
    {"int", "int", "i32"},
    {"unsigned int", "uint", "u32"},
    {"unsigned int", "dim", "u32"},
    {"long", "long", "i64"},
    {"unsigned long", "ulong", "u64"},
    {"long long", "longlong", "i64"},
    {"unsigned long long", "ulonglong", "u64"},
    {"float", "float", "f32"},
    {"double", "double", "f64"},
    {"__half", "__half", "f16"},
    {"__nv_bfloat16", "__nv_bfloat16", "bf16"},
    {"__nv_fp8_e4m3", NULL, "e4m3"},
    {"__nv_fp8_e5m2", NULL, "e5m2"},
};

/* 0 if the name is not the stem and one digit. */
static uint32_t lanes_in(const char *name, const char *stem)
{
    const size_t length = stem ? strlen(stem) : 0;
    const bool is_vector = stem && strlen(name) == length + 1 && strncmp(name, stem, length) == 0;
    return is_vector && strchr("1234", name[length]) ? (uint32_t)(name[length] - '0') : 0;
}

static void find_type(struct arena *arena, struct parameter *parameter)
{
    const char *spelling = parameter->spelling;
    if (strchr(spelling, '*') != strrchr(spelling, '*'))
        return;
    char *name = arena_string(arena, spelling, strcspn(spelling, "*&"));
    static const char *const endings[] = {" const", " volatile", " ("};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (strstr(name, endings[i]))
            *strstr(name, endings[i]) = '\0';
    for (size_t i = 0; i < COUNT_OF(known_types) && !parameter->lanes; i++) {
        parameter->lanes = strcmp(name, known_types[i].name) == 0 ? 1 : lanes_in(name, known_types[i].stem);
        if (parameter->lanes)
            parameter->type = number_type_named(known_types[i].type);
    }
}

static struct parameter describe(struct arena *arena, const struct ptx_variable *variable,
                                 const char *spelling)
{
    struct parameter parameter = {.variable = variable, .spelling = spelling};
    const enum ptx_type_class class = ptx_type_class(variable->type);
    const bool is_array = 8 * variable->size != ptx_type_bits(variable->type);
    find_type(arena, &parameter);
    if (!is_array && variable->size == sizeof(uint64_t) && strpbrk(spelling, "*&")) {
        parameter.form = PARAMETER_POINTER;
    } else if (parameter.type && parameter.type->size == variable->size) {
        parameter.form = PARAMETER_NUMBER;
    } else if (is_array) {
        parameter.form = PARAMETER_STRUCT;
    } else if (class == PTX_FLOAT && (parameter.type = number_type_named(ptx_type_name(variable->type)))) {
        parameter.form = PARAMETER_NUMBER;
    } else {
        parameter.form = class == PTX_SIGNED || class == PTX_UNSIGNED ? PARAMETER_INTEGER : PARAMETER_BITS;
    }
    return parameter;
}

/* Up to the comma or the parenthesis that ends the first type in a list. */
static size_t type_length(const char *list)
{
    size_t length = 0;
    for (int depth = 0; list[length] && (depth > 0 || !strchr(",)", list[length])); length++)
        depth += (strchr("(<{", list[length]) != NULL) - (strchr(")>}", list[length]) != NULL);
    return length;
}

const struct parameter *signature_read(struct arena *arena, const struct ptx_function *kernel)
{
    char *signature = kernel_signature(kernel);
    const char *last = strrchr(signature, ')');
    const char *list = last ? opening_bracket(signature, last) : NULL;
    ARRAY(const char *) spellings = {0};
    while (list && *list && list < last) {
        list += 1 + (list[1] == ' ');
        ARRAY_PUSH(spellings, arena_string(arena, list, type_length(list)));
        list += type_length(list);
    }
    struct parameter *parameters = ARENA_NEW(arena, struct parameter, kernel->parameter_count);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const struct ptx_variable *variable = kernel->parameters[i];
        parameters[i] = describe(arena, variable,
                                 spellings.count == kernel->parameter_count
                                     ? spellings.items[i]
                                     : arena_printf(arena, ".%s", ptx_type_name(variable->type)));
    }
    free((void *)spellings.items);
    free(signature);
    return parameters;
}
