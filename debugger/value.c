/* Reads, writes and prints the values of types.h. */
#include <dwarf.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "debugger/names.h"
#include "debugger/types.h"
#include "ptx_parser/float_format.h"

enum { MOST_PRINTED = 200, DEEPEST_PRINTED = 20 };

struct debug_value member_of(const struct debug_value *structure, const struct member *member)
{
    return (struct debug_value){.type = member->type,
                                .in_memory = true,
                                .address = structure->address + member->offset,
                                .shift = member->shift,
                                .bits = member->bits};
}

static uint64_t extend(uint64_t value, uint64_t bits, const struct debug_type *type)
{
    const uint64_t unused = 64 - bits;
    const bool is_signed = type->kind == TYPE_SIGNED || type->kind == TYPE_ENUM;
    return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

/* Of a TYPE_FLOAT. */
static const struct float_format *format_of_type(const struct debug_type *type)
{
    const enum ptx_type small = type->entry ? small_float_of(type->entry) : PTX_B8;
    return format_of(small != PTX_B8                ? small
                     : type->size == sizeof(double) ? PTX_F64
                     : type->size == 2              ? PTX_F16
                                                    : PTX_F32);
}

static uint64_t encode(const struct debug_type *type, double real)
{
    return float_encode(format_of_type(type), real, PTX_NEAREST_EVEN, type->size == 1);
}

bool value_load(struct debug_target *target, struct debug_thread thread, struct debug_value *value)
{
    const struct debug_type *type = value->type;
    uint64_t bits = 0;
    if (!value->in_memory)
        return true;
    if (debug_read(target, thread, value->address, &bits, type->size) != type->size)
        return false;
    value->integer = extend(bits >> value->shift, value->bits ? value->bits : 8 * type->size, type);
    value->real = type->kind == TYPE_FLOAT ? float_decode(format_of_type(type), bits) : 0;
    return true;
}

struct debug_value value_convert(const struct debug_value *value, const struct debug_type *type)
{
    const bool from_float = value->type->kind == TYPE_FLOAT;
    struct debug_value result = {.type = type};
    if (type->kind == TYPE_FLOAT) {
        result.real = from_float                           ? value->real
                      : value->type->kind == TYPE_UNSIGNED ? (double)value->integer
                                                           : (double)(int64_t)value->integer;
        result.real = float_decode(format_of_type(type), encode(type, result.real));
    } else if (type->kind == TYPE_BOOL) {
        result.integer = from_float ? value->real != 0 : value->integer != 0;
    } else {
        result.integer =
            extend(from_float ? (uint64_t)llrint(trunc(value->real)) : value->integer, 8 * type->size, type);
    }
    return result;
}

bool value_store(struct debug_target *target, struct debug_thread thread, const struct debug_value *to,
                 const struct debug_value *from)
{
    const struct debug_value converted = value_convert(from, to->type);
    const size_t size = to->type->size;
    uint64_t bits = converted.integer, old = 0;
    if (to->type->kind == TYPE_FLOAT)
        bits = encode(to->type, converted.real);
    if (to->bits) {
        const uint64_t mask = UINT64_MAX >> (64 - to->bits) << to->shift;
        debug_read(target, thread, to->address, &old, size);
        bits = (old & ~mask) | (bits << to->shift & mask);
    }
    return debug_write(target, thread, to->address, &bits, size) == size;
}

struct printer {
    struct debug_target *target;
    struct debug_thread thread;
    char format;
    size_t left;
    struct text *out;
    struct arena arena;
};

static bool print_enumerator(const struct debug_value *value, struct text *out)
{
    for (const struct dwarf_entry *each = value->type->entry->first_child; each; each = each->next_sibling) {
        const struct dwarf_attribute *number = dwarf_find(each, DW_AT_const_value, DWARF_NUMBER);
        const struct dwarf_attribute *name = dwarf_find(each, DW_AT_name, DWARF_STRING);
        if (number && name && extend(number->value, 8 * value->type->size, value->type) == value->integer) {
            char *plain = unqualified_name(name->string);
            text_printf(out, "%s", plain);
            free(plain);
            return true;
        }
    }
    return false;
}

static void print_scalar(const struct printer *printer, const struct debug_value *value)
{
    const struct debug_type *type = value->type;
    if (type->kind == TYPE_FLOAT)
        text_printf(printer->out, "%.*g",
                    type->size < sizeof(float)    ? 5
                    : type->size == sizeof(float) ? 9
                                                  : 17,
                    value->real);
    else if (printer->format == 'x' || type->kind == TYPE_POINTER)
        text_printf(printer->out, "0x%" PRIx64, extend(value->integer, 8 * type->size, &type_unsigned));
    else if (type->kind == TYPE_BOOL && value->integer <= 1)
        text_printf(printer->out, value->integer ? "true" : "false");
    else if (type->kind != TYPE_ENUM || !print_enumerator(value, printer->out))
        text_printf(printer->out, type->kind == TYPE_UNSIGNED ? "%" PRIu64 : "%" PRId64, value->integer);
}

static void print(struct printer *printer, struct debug_value value, uint32_t depth);

static bool part_of(struct printer *printer, const struct debug_type *type, size_t index, struct member *part)
{
    if (type->kind == TYPE_STRUCTURE)
        return type_member(&printer->arena, type, index, part);
    *part = (struct member){.type = type->target, .offset = index * type->target->size};
    return part->offset < type->size;
}

static void print_parts(struct printer *printer, const struct debug_value *value, uint32_t depth)
{
    struct member part;
    text_printf(printer->out, "{");
    for (size_t i = 0; part_of(printer, value->type, i, &part); i++) {
        if (!printer->left || depth == DEEPEST_PRINTED) {
            printer->left -= printer->left > 0; /* or a type that holds itself twice would take for ever */
            text_printf(printer->out, "...");
            break;
        }
        text_printf(printer->out, "%s%s%s", i ? ", " : "", part.name ? part.name : "",
                    part.name ? " = " : "");
        print(printer, member_of(value, &part), depth + 1);
    }
    text_printf(printer->out, "}");
}

static void print(struct printer *printer, struct debug_value value, uint32_t depth)
{
    const enum type_kind kind = value.type->kind;
    if (kind == TYPE_ARRAY || kind == TYPE_STRUCTURE) {
        printer->left -= printer->left && !value.type->size;
        print_parts(printer, &value, depth);
        return;
    }
    printer->left -= printer->left > 0;
    if (kind == TYPE_VOID)
        text_printf(printer->out, "<void>");
    else if (value.in_memory &&
             debug_is_unassigned(printer->target, printer->thread, value.address, value.type->size))
        text_printf(printer->out, "<unassigned>");
    else if (!value_load(printer->target, printer->thread, &value))
        text_printf(printer->out, "<cannot access memory at 0x%" PRIx64 ">", value.address);
    else if (kind == TYPE_REFERENCE)
        text_printf(printer->out, "@0x%" PRIx64, value.integer);
    else
        print_scalar(printer, &value);
}

void value_print(struct debug_target *target, struct debug_thread thread, struct debug_value value,
                 char format, struct text *out)
{
    struct printer printer = {
        .target = target, .thread = thread, .format = format, .left = MOST_PRINTED, .out = out};
    print(&printer, value, 0);
    arena_free(&printer.arena);
}
