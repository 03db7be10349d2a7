/* The entries that we synthesise: functions that nvcc did not describe, PTX registers, and built-in
 * variables.
 */
#include "gdbstub/debug_info.h"

#include <dwarf.h>
#include <stdlib.h>

#include "debugger/names.h"
#include "emu/api/debug.h"
#include "gdbstub/bytes.h"
#include "gdbstub/machine.h"
#include "gdbstub/unit.h"
#include "ptx_parser/source.h"

struct dwarf_label *label_for(struct compile_unit *unit, const void *key, size_t size)
{
    struct dwarf_label *label = map_get(&unit->labels, key, size);
    if (!label)
        map_put(&unit->labels, key, size, label = dwarf_new_label(&unit->writer));
    return label;
}

void write_expression(struct text *out, const struct debug_location *location)
{
    if (location->kind == LOCATION_CONSTANT) {
        put_byte(out, DW_OP_constu);
        put_unsigned(out, location->base);
        put_byte(out, DW_OP_stack_value);
        return;
    }
    put_byte(out, location->in_frame ? DW_OP_fbreg : DW_OP_addr);
    if (location->in_frame)
        put_signed(out, (int64_t)location->base);
    else
        put_fixed(out, location->base, 8);
    if (location->indirect)
        put_byte(out, DW_OP_deref);
    if (location->offset) {
        put_byte(out, DW_OP_plus_uconst);
        put_unsigned(out, location->offset);
    }
    if (location->view) {
        put_byte(out, DW_OP_lit2);
        put_byte(out, DW_OP_mul);
        put_byte(out, DW_OP_plus_uconst);
        put_unsigned(out, location->view);
    }
}

static void add_one_location(struct dwarf_writer *writer, const struct debug_location *location)
{
    struct text expression = {0};
    write_expression(&expression, location);
    dwarf_block(writer, DW_AT_location, DW_FORM_exprloc, expression.chars, expression.length);
    text_free(&expression);
}

void add_location(struct compile_unit *unit, const location_list *list)
{
    if (!list->count)
        return;
    if (!list->items->start) {
        add_one_location(&unit->writer, list->items);
        return;
    }
    struct text *out = &unit->locations;
    dwarf_number(&unit->writer, DW_AT_location, DW_FORM_sec_offset, out->length);
    for (const struct debug_location *location = list->items; location < list->items + list->count;
         location++) {
        put_fixed(out, location->start - unit->image->start, 8);
        put_fixed(out, location->end - unit->image->start, 8);
        const size_t size_at = out->length;
        put_fixed(out, 0, 2);
        write_expression(out, location);
        out->chars[size_at] = (char)(out->length - size_at - 2);
    }
    text_append(out, (const char[16]){0}, 16);
}

static void add_bounds(struct dwarf_writer *writer, uint64_t start, uint64_t end)
{
    dwarf_number(writer, DW_AT_low_pc, DW_FORM_addr, start);
    dwarf_number(writer, DW_AT_high_pc, DW_FORM_addr, end);
}

void add_function_attributes(struct compile_unit *unit, const struct debug_function *function)
{
    static const uint8_t stack_pointer[] = {DW_OP_breg0 + MACHINE_DWARF_SP, 0};
    add_bounds(&unit->writer, function->start, function->end);
    dwarf_block(&unit->writer, DW_AT_frame_base, DW_FORM_exprloc, stack_pointer, sizeof stack_pointer);
}

bool is_worth_demangling(const char *mangled) { return !strstr(mangled, "_INTERNAL_"); }

size_t open_namespaces(struct compile_unit *unit, const char *mangled, const char **plain)
{
    char *name = qualified_name(mangled);
    const char *rest = name;
    size_t count = 0;
    for (size_t length; (length = leading_scope(rest)); rest += length + strlen("::"), count++) {
        dwarf_begin(&unit->writer, DW_TAG_namespace, true, NULL);
        if (*rest != '(') /* else anonymous */
            dwarf_string(&unit->writer, DW_AT_name, arena_string(&unit->writer.arena, rest, length));
    }
    *plain = arena_printf(&unit->writer.arena, "%s", rest);
    free(name);
    return count;
}

void close_namespaces(struct compile_unit *unit, size_t count)
{
    while (count--)
        dwarf_end_children(&unit->writer);
}

void add_base_type(struct dwarf_writer *writer, struct dwarf_label *label, const char *name,
                   uint32_t encoding, uint32_t size)
{
    dwarf_begin(writer, DW_TAG_base_type, false, label);
    dwarf_string(writer, DW_AT_name, name);
    dwarf_number(writer, DW_AT_encoding, DW_FORM_data1, encoding);
    dwarf_number(writer, DW_AT_byte_size, DW_FORM_data1, size);
}

static void add_member(struct dwarf_writer *writer, const char *name, const struct dwarf_label *type,
                       uint64_t offset)
{
    dwarf_begin(writer, DW_TAG_member, false, NULL);
    dwarf_string(writer, DW_AT_name, name);
    dwarf_refer(writer, DW_AT_type, type);
    dwarf_number(writer, DW_AT_data_member_location, DW_FORM_udata, offset);
}

static void add_variable(struct dwarf_writer *writer, const char *name, const struct dwarf_label *type,
                         struct debug_location location)
{
    location.kind = LOCATION_MEMORY;
    dwarf_begin(writer, DW_TAG_variable, false, NULL);
    dwarf_string(writer, DW_AT_name, name);
    dwarf_refer(writer, DW_AT_type, type);
    dwarf_number(writer, DW_AT_external, DW_FORM_flag, 1);
    add_one_location(writer, &location);
}

static void add_register_types(struct compile_unit *unit)
{
    for (enum ptx_type type = 0; type < PTX_TYPE_COUNT; type++) {
        const uint32_t encoding = type == PTX_PRED                     ? DW_ATE_boolean
                                  : type == PTX_F32 || type == PTX_F64 ? DW_ATE_float
                                  : ptx_type_class(type) == PTX_SIGNED ? DW_ATE_signed
                                                                       : DW_ATE_unsigned;
        unit->register_types[type] = dwarf_new_label(&unit->writer);
        add_base_type(&unit->writer, unit->register_types[type],
                      arena_printf(&unit->writer.arena, "ptx_%s", ptx_type_name(type)), encoding,
                      (uint32_t)max_u64(ptx_type_bits(type) / 8, 1));
    }
}

void import_registers(struct compile_unit *unit, const struct debug_function *function)
{
    dwarf_begin(&unit->writer, DW_TAG_imported_module, false, NULL);
    dwarf_refer(&unit->writer, DW_AT_import, label_for(unit, &function->start, sizeof function->start));
}

/* In a namespace, `ptx` stays out of `info locals`. */
static void add_registers(struct compile_unit *unit, const struct debug_function *function)
{
    struct dwarf_writer *writer = &unit->writer;
    struct dwarf_label *type = dwarf_new_label(writer);
    dwarf_begin(writer, DW_TAG_namespace, true, label_for(unit, &function->start, sizeof function->start));
    dwarf_string(writer, DW_AT_name,
                 arena_printf(&writer->arena, "__ptx_%llx", (unsigned long long)function->start));
    dwarf_begin(writer, DW_TAG_structure_type, true, type);
    dwarf_number(writer, DW_AT_byte_size, DW_FORM_udata, function->variables_offset);
    for (uint32_t i = 0; i < function->ptx->register_count; i++) {
        const struct ptx_register *reg = &function->ptx->registers[i];
        add_member(writer, reg->name + (*reg->name == '%'), unit->register_types[reg->type],
                   (uint64_t)i * REGISTER_BYTES);
    }
    dwarf_end_children(writer);
    add_variable(writer, "ptx", type, (struct debug_location){.in_frame = true});
    dwarf_end_children(writer);
}

static size_t begin_named_function(struct compile_unit *unit, const char *mangled, bool has_children,
                                   struct dwarf_label *label)
{
    const char *plain;
    const size_t namespaces = open_namespaces(unit, mangled, &plain);
    dwarf_begin(&unit->writer, DW_TAG_subprogram, has_children, label);
    dwarf_string(&unit->writer, DW_AT_name, plain);
    dwarf_number(&unit->writer, DW_AT_external, DW_FORM_flag, 1);
    if (is_worth_demangling(mangled))
        dwarf_string(&unit->writer, DW_AT_linkage_name, mangled);
    return namespaces;
}

/* The inlined call at an address that is `depth` calls in from the function, and its site. */
static bool inlined_call_at(const struct debug_function *function, uint64_t pc, size_t depth,
                            struct finding_frame *call)
{
    struct finding_frame frames[DEEPEST_SOURCE];
    const size_t count = function_source(function, pc, frames);
    if (depth >= count)
        return false;
    *call = frames[count - depth];
    call->function = frames[count - depth - 1].function;
    return true;
}

static bool is_same_call(const struct finding_frame *a, const struct finding_frame *b)
{
    return a->line == b->line && a->file == b->file && !strcmp(a->function, b->function);
}

/* The optimiser scatters an inlined call, and each stretch of it gets an entry. */
void add_inlined_calls(struct compile_unit *unit, const struct debug_function *function, uint64_t start,
                       uint64_t end, size_t depth)
{
    for (uint64_t pc = start, next; pc < end; pc = next) {
        struct finding_frame call, later;
        next = pc + STATEMENT_BYTES;
        if (!inlined_call_at(function, pc, depth, &call))
            continue;
        while (next < end && inlined_call_at(function, next, depth, &later) && is_same_call(&call, &later))
            next += STATEMENT_BYTES;
        if (!map_get(&unit->labels, call.function, strlen(call.function)))
            ARRAY_PUSH(unit->inlined, call.function);
        dwarf_begin(&unit->writer, DW_TAG_inlined_subroutine, true, NULL);
        dwarf_refer(&unit->writer, DW_AT_abstract_origin,
                    label_for(unit, call.function, strlen(call.function)));
        add_bounds(&unit->writer, pc, next);
        dwarf_number(&unit->writer, DW_AT_call_file, DW_FORM_udata, lines_file_of(&unit->lines, &call));
        dwarf_number(&unit->writer, DW_AT_call_line, DW_FORM_udata, call.line);
        add_inlined_calls(unit, function, pc, next, depth + 1);
        dwarf_end_children(&unit->writer);
    }
}

static void add_undescribed_function(struct compile_unit *unit, const struct debug_function *function)
{
    const size_t namespaces = begin_named_function(unit, function->ptx->name, true, NULL);
    add_function_attributes(unit, function);
    import_registers(unit, function);
    add_inlined_calls(unit, function, function->start, function->end, 1);
    dwarf_end_children(&unit->writer);
    close_namespaces(unit, namespaces);
}

static void add_inlined_functions(struct compile_unit *unit)
{
    for (size_t i = 0; i < unit->inlined.count; i++) {
        const char *name = unit->inlined.items[i];
        const size_t namespaces =
            begin_named_function(unit, name, false, label_for(unit, name, strlen(name)));
        dwarf_number(&unit->writer, DW_AT_inline, DW_FORM_data1, DW_INL_inlined);
        close_namespaces(unit, namespaces);
    }
}

static void begin_unit(struct dwarf_writer *writer, const char *name)
{
    dwarf_open(writer);
    dwarf_begin(writer, DW_TAG_compile_unit, true, NULL);
    /* gdb's `step` trusts the line table about prologues only for a producer that starts so. */
    dwarf_string(writer, DW_AT_producer, "clang or nvcc, by way of ptxemu");
    dwarf_number(writer, DW_AT_language, DW_FORM_data2, DW_LANG_C_plus_plus);
    dwarf_string(writer, DW_AT_name, name);
}

static void begin_image(struct compile_unit *unit)
{
    const struct debug_image *image = unit->image;
    const char *source = ptx_source_file(image->module, 1);
    const struct dwarf_tree *tree = image->tree;
    const struct dwarf_attribute *folder =
        tree->entry_count ? dwarf_find(tree->entries[0], DW_AT_comp_dir, DWARF_STRING) : NULL;
    begin_unit(&unit->writer, source ? source : unit->lines.listing);
    if (folder)
        dwarf_string(&unit->writer, DW_AT_comp_dir, folder->string);
    dwarf_number(&unit->writer, DW_AT_stmt_list, DW_FORM_sec_offset, 0);
    add_bounds(&unit->writer, image->start, image->code_end);
}

struct debug_sections describe_image(const struct debug_image *image, const char *listing)
{
    struct compile_unit unit = {.image = image, .lines.listing = listing};
    begin_image(&unit);
    add_register_types(&unit);
    const struct dwarf_tree *tree = image->tree;
    for (size_t i = 0; i < tree->entry_count; i++)
        note_method(&unit, tree->entries[i]);
    for (size_t i = 0; i < tree->entry_count; i++)
        if (tree->entries[i]->parent && !tree->entries[i]->parent->parent)
            rewrite_top_level(&unit, tree->entries[i]);
    for (size_t i = 0; i < image->functions.count; i++) {
        const struct debug_function *function = &image->functions.items[i];
        add_registers(&unit, function);
        if (!function->opaque)
            lines_add_function(&unit.lines, function);
        if (!function->opaque && !function->entry)
            add_undescribed_function(&unit, function);
    }
    add_inlined_functions(&unit);
    dwarf_end_children(&unit.writer);
    map_free(&unit.labels);
    map_free(&unit.methods);
    free(unit.inlined.items);
    dwarf_close(&unit.writer);
    return (struct debug_sections){unit.writer.info, unit.writer.abbreviations, lines_finish(&unit.lines),
                                   unit.locations};
}

static void add_tensor_memory(struct dwarf_writer *writer)
{
    static const uint32_t shape[] = {TENSOR_LANES, TENSOR_COLUMNS};
    struct dwarf_label *cell = dwarf_new_label(writer), *cells = dwarf_new_label(writer);
    add_base_type(writer, cell, "float", DW_ATE_float, 4);
    dwarf_begin(writer, DW_TAG_array_type, true, cells);
    dwarf_refer(writer, DW_AT_type, cell);
    for (size_t i = 0; i < COUNT_OF(shape); i++) {
        dwarf_begin(writer, DW_TAG_subrange_type, false, NULL);
        dwarf_number(writer, DW_AT_count, DW_FORM_udata, shape[i]);
    }
    dwarf_end_children(writer);
    add_variable(writer, "tensor_memory", cells, (struct debug_location){.base = DEBUG_TENSOR_MEMORY});
}

struct debug_sections describe_builtins(void)
{
    static const char *const vectors[] = DEBUG_BUILTIN_VECTORS, *const components[] = {"x", "y", "z"};
    struct dwarf_writer writer;
    struct dwarf_label word, integer, vector;
    begin_unit(&writer, "<built-in>");
    add_base_type(&writer, &word, "unsigned int", DW_ATE_unsigned, 4);
    add_base_type(&writer, &integer, "int", DW_ATE_signed, 4);
    dwarf_begin(&writer, DW_TAG_structure_type, true, &vector);
    dwarf_string(&writer, DW_AT_name, "uint3");
    dwarf_number(&writer, DW_AT_byte_size, DW_FORM_udata, DEBUG_VECTOR_BYTES);
    for (size_t i = 0; i < COUNT_OF(components); i++)
        add_member(&writer, components[i], &word, 4 * i);
    dwarf_end_children(&writer);
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        add_variable(&writer, vectors[i], &vector,
                     (struct debug_location){.base = DEBUG_BUILTINS + i * DEBUG_VECTOR_BYTES});
    add_variable(&writer, "warpSize", &integer,
                 (struct debug_location){.base = DEBUG_BUILTINS + DEBUG_WARP_SIZE_OFFSET});
    add_tensor_memory(&writer);
    dwarf_end_children(&writer);
    dwarf_close(&writer);
    return (struct debug_sections){.info = writer.info, .abbreviations = writer.abbreviations};
}
