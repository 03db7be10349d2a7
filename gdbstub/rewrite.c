/* Copies nvcc's entries, with addresses, files and locations translated. */
#include <dwarf.h>
#include <stdlib.h>

#include "debugger/names.h"
#include "debugger/scope.h"
#include "debugger/types.h"
#include "gdbstub/bytes.h"
#include "gdbstub/fp8_view.h"
#include "gdbstub/unit.h"
#include "ptx_parser/source.h"

enum { DEEPEST_NESTING = 1000 };

static struct dwarf_label *label_of(struct compile_unit *unit, const struct dwarf_entry *entry)
{
    /* The key must differ from a function's address and from any name, so it takes in the tag. */
    return label_for(unit, &entry->offset, sizeof entry->offset + sizeof entry->tag);
}

static void copy_number(struct compile_unit *unit, const struct dwarf_attribute *attribute)
{
    if (attribute->name == DW_AT_decl_file || attribute->name == DW_AT_call_file) {
        const char *path = ptx_source_file(unit->image->module, (uint32_t)attribute->value);
        dwarf_number(&unit->writer, attribute->name, DW_FORM_udata,
                     path ? lines_file_number(&unit->lines, path) : 0);
    } else {
        const uint32_t form = attribute->form == DW_FORM_flag_present ? DW_FORM_flag : attribute->form;
        dwarf_number(&unit->writer, attribute->name, form, attribute->value);
    }
}

static void copy_string(struct compile_unit *unit, const struct dwarf_entry *entry,
                        const struct dwarf_attribute *attribute)
{
    const bool is_linkage =
        attribute->name == DW_AT_linkage_name || attribute->name == DW_AT_MIPS_linkage_name;
    if (is_linkage && (entry->tag == DW_TAG_variable || !is_worth_demangling(attribute->string)))
        return;
    if (is_linkage || attribute->name != DW_AT_name || strncmp(attribute->string, "_Z", 2) != 0) {
        dwarf_string(&unit->writer, attribute->name, attribute->string);
        return;
    }
    char *name = unqualified_name(attribute->string);
    dwarf_string(&unit->writer, attribute->name, name);
    free(name);
}

static void copy_attribute(struct compile_unit *unit, const struct dwarf_entry *entry,
                           const struct dwarf_attribute *attribute)
{
    switch (attribute->kind) {
    case DWARF_NUMBER: copy_number(unit, attribute); break;
    case DWARF_STRING: copy_string(unit, entry, attribute); break;
    case DWARF_BLOCK:
        dwarf_block(&unit->writer, attribute->name, DW_FORM_block,
                    attribute->section->bytes + attribute->block_offset, attribute->value);
        break;
    case DWARF_REFERENCE:
        if (attribute->entry && attribute->entry->parent)
            dwarf_refer(&unit->writer, attribute->name, label_of(unit, attribute->entry));
        break;
    case DWARF_ADDRESS: {
        const uint64_t address = image_label(unit->image, attribute->symbol);
        if (address && entry->tag != DW_TAG_subprogram)
            dwarf_number(&unit->writer, attribute->name, DW_FORM_addr, address);
    }
    }
}

static bool is_replaced(uint32_t name)
{
    return name == DW_AT_location || name == DW_AT_frame_base || name == DW_AT_address_class ||
           name == DW_AT_sibling || name == DW_AT_ranges || name == DW_AT_calling_convention;
}

/* The array is as long as the launch made it. */
static const struct dwarf_label *
add_dynamic_array(struct compile_unit *unit, const struct dwarf_entry *variable, struct debug_location size)
{
    const struct debug_type *array = type_of_entry(&unit->writer.arena, variable);
    const struct dwarf_attribute *element =
        array->kind == TYPE_ARRAY ? dwarf_find(array->entry, DW_AT_type, DWARF_REFERENCE) : NULL;
    if (!element || !element->entry || !array->target->size || array->target->entry == array->entry)
        return NULL;
    struct text count = {0};
    size.base += sizeof(uint64_t);
    write_expression(&count, &size);
    put_byte(&count, DW_OP_constu);
    put_unsigned(&count, array->target->size);
    put_byte(&count, DW_OP_div);
    struct dwarf_label *label = dwarf_new_label(&unit->writer);
    dwarf_begin(&unit->writer, DW_TAG_array_type, true, label);
    dwarf_refer(&unit->writer, DW_AT_type, label_of(unit, element->entry));
    dwarf_begin(&unit->writer, DW_TAG_subrange_type, false, NULL);
    dwarf_block(&unit->writer, DW_AT_count, DW_FORM_exprloc, count.chars, count.length);
    dwarf_end_children(&unit->writer);
    text_free(&count);
    return label;
}

static void add_small_float(struct compile_unit *unit, struct dwarf_label *label, const char *name,
                            enum ptx_type type)
{
    struct dwarf_label *base = dwarf_new_label(&unit->writer);
    add_base_type(&unit->writer, base, type == PTX_BF16 ? "__bf16" : "_Float16", DW_ATE_float, 2);
    dwarf_begin(&unit->writer, DW_TAG_typedef, false, label);
    dwarf_string(&unit->writer, DW_AT_name, name);
    dwarf_refer(&unit->writer, DW_AT_type, base);
}

/* The type to give an fp8 variable or array, whose locations are changed to suit; or NULL for any other. */
static const struct dwarf_label *view_as_halves(struct compile_unit *unit, const struct debug_type *type,
                                                location_list *locations)
{
    const bool is_array = type->kind == TYPE_ARRAY && type->target->size;
    const struct dwarf_label *element = is_array ? view_as_halves(unit, type->target, locations) : NULL;
    if (!element && (type->kind != TYPE_FLOAT || type->size != 1 || small_float_of(type->entry) == PTX_B8))
        return NULL;
    struct dwarf_label *label = dwarf_new_label(&unit->writer);
    if (element) {
        dwarf_begin(&unit->writer, DW_TAG_array_type, true, label);
        dwarf_refer(&unit->writer, DW_AT_type, element);
        dwarf_begin(&unit->writer, DW_TAG_subrange_type, false, NULL);
        dwarf_number(&unit->writer, DW_AT_count, DW_FORM_udata, type->size / type->target->size);
        dwarf_end_children(&unit->writer);
        return label;
    }
    add_small_float(unit, label, small_float_of(type->entry) == PTX_E4M3X2 ? "e4m3_as_half" : "e5m2_as_half",
                    PTX_F16);
    for (size_t i = 0; i < locations->count; i++)
        locations->items[i].view = fp8_view_start(small_float_of(type->entry));
    return label;
}

/* A parameter keeps its type, by which gdb passes it in a call. */
static const struct dwarf_label *replace_type(struct compile_unit *unit, const struct dwarf_entry *entry,
                                              location_list *locations)
{
    if (locations->count && locations->items->dynamic_size)
        return add_dynamic_array(unit, entry, *locations->items);
    bool in_memory =
        locations->count && entry->tag == DW_TAG_variable && dwarf_find(entry, DW_AT_type, DWARF_REFERENCE);
    for (size_t i = 0; i < locations->count; i++)
        in_memory &= locations->items[i].kind == LOCATION_MEMORY;
    return in_memory ? view_as_halves(unit, type_of_entry(&unit->writer.arena, entry), locations) : NULL;
}

/* gdb ties a watchpoint to one thread if its expression needs a frame, and `watch out[5]` must see them all.
 * A kernel's frame is always in the same place, so its arguments can do without. */
static void detach_from_frame(const struct debug_function *kernel, struct debug_location *location)
{
    if (location->in_frame && !location->start) {
        location->in_frame = false;
        location->base += DEBUG_STACK_TOP - kernel->frame_bytes;
    }
}

static bool is_float_base(const struct dwarf_entry *entry)
{
    const struct dwarf_attribute *type = dwarf_find(entry, DW_AT_type, DWARF_REFERENCE);
    return type && type->entry && small_float_of(type->entry) != PTX_B8;
}

static void begin_entry(struct compile_unit *unit, const struct dwarf_entry *entry,
                        const struct debug_function *function, bool has_children)
{
    location_list locations = {0};
    read_locations(unit->image, function, entry, &locations);
    if (locations.count && entry->tag == DW_TAG_formal_parameter && function && function->ptx->is_kernel &&
        entry->parent == function->entry)
        detach_from_frame(function, locations.items);
    const struct dwarf_label *type = replace_type(unit, entry, &locations);
    dwarf_begin(&unit->writer,
                is_base_class(entry) && !is_float_base(entry) ? DW_TAG_inheritance : entry->tag, has_children,
                label_of(unit, entry));
    for (uint32_t i = 0; i < entry->attribute_count; i++) {
        if (type && entry->attributes[i].name == DW_AT_type)
            dwarf_refer(&unit->writer, DW_AT_type, type);
        else if (!is_replaced(entry->attributes[i].name))
            copy_attribute(unit, entry, &entry->attributes[i]);
    }
    add_location(unit, &locations);
    free(locations.items);
    /* So that `finish` takes rax for the address of a structure, whatever its size. */
    if (entry->tag == DW_TAG_structure_type || entry->tag == DW_TAG_class_type ||
        entry->tag == DW_TAG_union_type)
        dwarf_number(&unit->writer, DW_AT_calling_convention, DW_FORM_data1, DW_CC_pass_by_reference);
}

/* gdb has these two formats, by these names, and then casts and computes with them. */
static bool rewrite_as_float(struct compile_unit *unit, const struct dwarf_entry *entry)
{
    const enum ptx_type type = small_float_of(entry);
    if (type != PTX_F16 && type != PTX_BF16)
        return false;
    add_small_float(unit, label_of(unit, entry), entry_name(entry), type);
    return true;
}

static const struct dwarf_entry *without_qualifiers(const struct dwarf_entry *user)
{
    for (uint32_t depth = 0; user && depth < DEEPEST_NESTING; depth++) {
        const struct dwarf_attribute *type = dwarf_find(user, DW_AT_type, DWARF_REFERENCE);
        user = type ? type->entry : NULL;
        if (user && user->tag != DW_TAG_const_type && user->tag != DW_TAG_volatile_type &&
            user->tag != DW_TAG_typedef)
            return user;
    }
    return NULL;
}

void note_method(struct compile_unit *unit, const struct dwarf_entry *function)
{
    const struct dwarf_entry *first = function->tag == DW_TAG_subprogram ? function->first_child : NULL;
    const struct dwarf_attribute *name = first ? dwarf_find(first, DW_AT_name, DWARF_STRING) : NULL;
    const struct dwarf_entry *owner =
        name && !strcmp(name->string, "this") ? without_qualifiers(without_qualifiers(first)) : NULL;
    if (!owner || !image_address(unit->image, function, DW_AT_low_pc))
        return;
    struct method *method = ARENA_NEW(&unit->writer.arena, struct method, 1);
    *method = (struct method){function, map_get(&unit->methods, &owner->offset, sizeof owner->offset)};
    map_put(&unit->methods, &owner->offset, sizeof owner->offset, method);
}

/* nvcc does not list a class's functions, and gdb finds one to call only there. Constructors and destructors
 * stay out, or gdb would want to use them to pass the class. */
static void declare_method(struct compile_unit *unit, const struct dwarf_entry *owner,
                           const struct dwarf_entry *function)
{
    const char *name = entry_name(function), *class_name = entry_name(owner);
    const size_t length = class_name ? strcspn(class_name, "<") : 0;
    if (!name || *name == '~' ||
        (length && length == strcspn(name, "<") && !strncmp(name, class_name, length)))
        return;
    dwarf_begin(&unit->writer, DW_TAG_subprogram, true, NULL);
    dwarf_number(&unit->writer, DW_AT_declaration, DW_FORM_flag, 1);
    for (const struct dwarf_attribute *each = function->attributes;
         each < function->attributes + function->attribute_count; each++)
        if (each->kind == DWARF_STRING || each->name == DW_AT_type)
            copy_attribute(unit, function, each);
    for (const struct dwarf_entry *child = function->first_child; child; child = child->next_sibling) {
        const struct dwarf_attribute *type = dwarf_find(child, DW_AT_type, DWARF_REFERENCE);
        if (child->tag != DW_TAG_formal_parameter || !type)
            continue;
        dwarf_begin(&unit->writer, DW_TAG_formal_parameter, false, NULL);
        copy_attribute(unit, child, type);
        dwarf_number(&unit->writer, DW_AT_artificial, DW_FORM_flag, child == function->first_child);
    }
    dwarf_end_children(&unit->writer);
}

static void rewrite(struct compile_unit *unit, const struct dwarf_entry *entry,
                    const struct debug_function *function, uint32_t depth)
{
    if (rewrite_as_float(unit, entry))
        return;
    if (entry->tag == DW_TAG_subprogram)
        function = image_function_at(unit->image, image_address(unit->image, entry, DW_AT_low_pc));
    const bool has_code = function && function->entry == entry;
    const struct method *method = map_get(&unit->methods, &entry->offset, sizeof entry->offset);
    const bool has_children = has_code || method || (entry->first_child && depth < DEEPEST_NESTING);
    begin_entry(unit, entry, function, has_children);
    if (has_code) {
        add_function_attributes(unit, function);
        import_registers(unit, function);
    }
    for (const struct dwarf_entry *child = entry->first_child; child && depth < DEEPEST_NESTING;
         child = child->next_sibling)
        rewrite(unit, child, function, depth + 1);
    for (; method; method = method->next)
        declare_method(unit, entry, method->function);
    if (has_code && unit->image->is_synthetic)
        add_inlined_calls(unit, function, function->start, function->end, 1);
    if (has_children)
        dwarf_end_children(&unit->writer);
}

/* nvcc leaves namespaces out, and without them gdb cannot look up a qualified name. */
void rewrite_top_level(struct compile_unit *unit, const struct dwarf_entry *entry)
{
    const struct dwarf_attribute *linkage = dwarf_find(entry, DW_AT_MIPS_linkage_name, DWARF_STRING);
    linkage = linkage ? linkage : dwarf_find(entry, DW_AT_linkage_name, DWARF_STRING);
    const struct dwarf_attribute *name = dwarf_find(entry, DW_AT_name, DWARF_STRING);
    if (entry->tag == DW_TAG_variable) /* whose name is mangled */
        linkage = name && starts_with(name->string, "_ZN") ? name : NULL;
    const bool scoped = linkage && (entry->tag == DW_TAG_subprogram || entry->tag == DW_TAG_variable) &&
                        !dwarf_find(entry, DW_AT_specification, DWARF_REFERENCE);
    const char *plain;
    const size_t namespaces = scoped ? open_namespaces(unit, linkage->string, &plain) : 0;
    rewrite(unit, entry, NULL, 0);
    close_namespaces(unit, namespaces);
}
