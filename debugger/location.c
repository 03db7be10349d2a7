#include "debugger/location.h"

#include <dwarf.h>
#include <string.h>

#include "emu/api/debug.h"
#include "ptx_parser/source.h"

int64_t register_named(const struct ptx_function *function, const char *name)
{
    for (uint32_t i = 0; i < function->register_count; i++)
        if (!strcmp(function->registers[i].name, name))
            return i;
    return -1;
}

/* A register's number is its name, read as a big-endian integer. */
static struct debug_location locate_register(const struct debug_function *function, uint64_t number)
{
    char name[sizeof number + 1] = {0}, *first = name + sizeof number;
    for (; number; number >>= 8)
        *--first = (char)number;
    const int64_t index = function ? register_named(function->ptx, first) : -1;
    return (struct debug_location){.kind = index < 0 ? LOCATION_NOWHERE : LOCATION_MEMORY,
                                   .in_frame = true,
                                   .base = (uint64_t)index * REGISTER_BYTES};
}

static struct debug_location locate_static(const struct debug_image *image,
                                           const struct ptx_variable *variable)
{
    for (uint32_t i = 0; i < image->module->variable_count; i++)
        if (image->module->variables[i] == variable)
            return (struct debug_location){.kind = LOCATION_MEMORY,
                                           .indirect = true,
                                           .base = image->variable_table + VARIABLE_ENTRY_BYTES * (uint64_t)i,
                                           .dynamic_size =
                                               variable->space == PTX_SHARED && !variable->definition};
    return (struct debug_location){0};
}

static struct debug_location locate_symbol(const struct debug_image *image,
                                           const struct debug_function *function, const char *name)
{
    const struct ptx_variable *variable;
    for (uint32_t i = 0; function && (variable = function_variable(function, i)); i++) {
        if (strcmp(variable->name, name) != 0)
            continue;
        if (variable->space != PTX_LOCAL && variable->space != PTX_PARAM)
            return locate_static(image, variable);
        return (struct debug_location){.kind = LOCATION_MEMORY,
                                       .in_frame = true,
                                       .indirect = true,
                                       .base = function->variables_offset + 8ull * i};
    }
    for (uint32_t i = 0; i < image->module->variable_count; i++)
        if (!strcmp(image->module->variables[i]->name, name))
            return locate_static(image, image->module->variables[i]);
    return (struct debug_location){0};
}

static struct debug_location read_expression(const struct debug_image *image,
                                             const struct debug_function *function,
                                             struct dwarf_cursor cursor)
{
    struct debug_location location = {0};
    while (cursor.offset < cursor.end) {
        const uint64_t operation = dwarf_read_fixed(&cursor, 1);
        const char *symbol = ptx_section_symbol_at(cursor.section, cursor.offset);
        switch (operation) {
        case DW_OP_addr:
            location = symbol ? locate_symbol(image, function, symbol) : (struct debug_location){0};
            location.offset = dwarf_read_fixed(&cursor, 8);
            break;
        case DW_OP_regx: location = locate_register(function, dwarf_read_unsigned(&cursor)); break;
        case DW_OP_bregx:
            location = locate_register(function, dwarf_read_unsigned(&cursor));
            location.indirect = true;
            location.offset = (uint64_t)dwarf_read_signed(&cursor);
            break;
        case DW_OP_plus_uconst: location.offset += dwarf_read_unsigned(&cursor); break;
        case DW_OP_constu:
        case DW_OP_consts:
            location = (struct debug_location){.kind = LOCATION_CONSTANT,
                                               .base = operation == DW_OP_constu
                                                           ? dwarf_read_unsigned(&cursor)
                                                           : (uint64_t)dwarf_read_signed(&cursor)};
            break;
        case DW_OP_stack_value:
            if (location.kind != LOCATION_CONSTANT && (!location.in_frame || location.offset))
                return (struct debug_location){0};
            location.indirect = false; /* the register holds the value itself */
            break;
        default:
            if (operation < DW_OP_lit0 || operation > DW_OP_lit31)
                return (struct debug_location){0};
            location = (struct debug_location){.kind = LOCATION_CONSTANT, .base = operation - DW_OP_lit0};
        }
    }
    return cursor.overran ? (struct debug_location){0} : location;
}

static uint64_t read_label(const struct debug_image *image, struct dwarf_cursor *cursor)
{
    const char *name = ptx_section_symbol_at(cursor->section, cursor->offset);
    dwarf_read_fixed(cursor, 8);
    return image_label(image, name);
}

static void add_location(location_list *list, struct debug_location location, uint64_t start, uint64_t end)
{
    location.start = start;
    location.end = end;
    if (location.kind != LOCATION_NOWHERE && start < end)
        ARRAY_PUSH(*list, location);
}

void read_locations(const struct debug_image *image, const struct debug_function *function,
                    const struct dwarf_entry *entry, location_list *list)
{
    const struct dwarf_attribute *named = dwarf_find(entry, DW_AT_location, DWARF_ADDRESS);
    if (named && named->symbol) {
        add_location(list, locate_symbol(image, function, named->symbol), 0, UINT64_MAX);
        return;
    }
    const struct dwarf_attribute *block = dwarf_find(entry, DW_AT_location, DWARF_BLOCK);
    if (block) {
        add_location(list, read_expression(image, function, dwarf_block_cursor(block)), 0, UINT64_MAX);
        return;
    }
    const struct dwarf_attribute *offset = dwarf_find(entry, DW_AT_location, DWARF_NUMBER);
    const struct ptx_section *section =
        offset ? ptx_find_section(ptx_debug_sections(image->module), ".debug_loc") : NULL;
    if (!section || offset->value > section->size)
        return;
    struct dwarf_cursor cursor = {.section = section, .offset = offset->value, .end = section->size};
    uint64_t first = UINT64_MAX;
    for (;;) {
        const uint64_t start = read_label(image, &cursor), end = read_label(image, &cursor);
        const uint64_t size = dwarf_read_fixed(&cursor, 2);
        if (!start || cursor.overran || size > cursor.end - cursor.offset)
            break;
        first = min_u64(first, start);
        struct dwarf_cursor expression = cursor;
        expression.end = cursor.offset += size;
        add_location(list, read_expression(image, function, expression), start, end);
    }
    if (function && entry->tag == DW_TAG_variable && first < function->end)
        add_location(list, (struct debug_location){LOCATION_MEMORY, .base = DEBUG_UNASSIGNED},
                     function->start, first);
}
